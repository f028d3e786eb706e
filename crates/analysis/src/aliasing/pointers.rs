//! What points-to analysis finds for a whole request: where each pointer may point, and what each instruction touches.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::*;
use crate::access::Access;
use crate::program::scope::{Node, Scope};

/// The kinds of scalar that a function touches where a parameter points, and beyond.
pub type KindsTouched = [Access; 2];

/// The cells that one instruction may read and write.
#[derive(Clone, Default)]
pub struct Footprint {
    pub reads: Vec<CellId>,
    pub writes: Vec<CellId>,
}

/// The cells that an argument points to, and those beyond.
type ArgumentCells = (Vec<CellId>, Vec<CellId>);

#[derive(Default)]
pub struct Pointers {
    pub memory: Memory,
    pub targets: Vec<Vec<Target>>,
    pub(super) footprints: FxHashMap<InstId, Footprint>,
    /// The object that each allocation makes.
    pub allocated: FxHashMap<InstId, ObjectId>,
    /// The `__shared__` variables.
    pub block_shared: FxHashMap<Option<GlobalId>, ObjectId>,
    /// All annexes with one number and type are one object.
    pub(super) annexes: FxHashMap<(u16, Option<Ty>), ObjectId>,
    /// The objects that hold the request's inputs.
    pub inputs: Vec<ObjectId>,
    /// Those of them whose derivatives are in the table.
    pub keyed: Vec<ObjectId>,
    /// The listed containers that have no shadow.
    pub tabled: Vec<ObjectId>,
    /// The entries of the table that earlier sweeps use.
    pub(super) table: Option<ObjectId>,
    /// The objects whose pointers the compiled library sets, which it cannot do for their shadows.
    pub linked_by_library: FxHashSet<ObjectId>,
    /// For each call that has a rule, and each argument.
    pub rule_arguments: FxHashMap<InstId, Vec<ArgumentCells>>,
    /// For each such callee: it may write through the pointers that its arguments hold.
    pub writes_beyond: FxHashMap<Op, Vec<bool>>,
    pub(super) changed: bool,
}

impl Pointers {
    pub fn footprint(&self, inst: &Inst) -> &Footprint {
        static NOTHING: Footprint = Footprint { reads: Vec::new(), writes: Vec::new() };
        self.footprints.get(&inst.id).unwrap_or(&NOTHING)
    }

    pub fn objects(&self, pointer: Node) -> impl Iterator<Item = ObjectId> + Clone {
        self.targets[pointer].iter().map(|target| target.object)
    }

    pub fn object_of(&self, cell: CellId) -> ObjectId {
        self.memory.cells[cell].target.object
    }

    /// The objects among these cells of a call with a rule that the chosen arguments lead to.
    pub fn through_arguments(
        &self,
        call: &Inst,
        cells: &[CellId],
        is_chosen: impl Fn(usize) -> bool,
    ) -> Vec<ObjectId> {
        let arguments =
            self.rule_arguments[&call.id].iter().enumerate().filter(|&(index, _)| is_chosen(index));
        let reached = arguments.flat_map(|(_, (near, far))| near.iter().chain(far));
        reached.filter(|cell| cells.contains(cell)).map(|&cell| self.object_of(cell)).collect()
    }

    /// What the root writes, or else reads, through each parameter.
    pub(super) fn touched_through_parameters(&self, inner: &Scope, writes: bool) -> Vec<KindsTouched> {
        let instances = inner.instances;
        let mut kinds = vec![Access::NONE; self.memory.objects.len()];
        for site in inner.sites() {
            let footprint = self.footprint(site.inst);
            for &cell in if writes { &footprint.writes } else { &footprint.reads } {
                let known = &mut kinds[self.object_of(cell)];
                *known = known.with(self.memory.cells[cell].kinds_at_any_time());
            }
        }
        let through = |&param: &Value| {
            let near: Vec<_> = self.objects(inner.node(instances.root, param)).collect();
            let mut far = self.memory.reachable(near.iter().copied());
            far.retain(|&object| {
                matches!(self.memory.origin(object), Origin::Outside | Origin::BehindGiven { .. })
            });
            [near, far]
                .map(|objects| objects.iter().fold(Access::NONE, |all, &object| all.with(kinds[object])))
        };
        instances.functions[instances.root].body.params.iter().map(through).collect()
    }

    pub(super) fn flow(&mut self, targets: impl IntoIterator<Item = Target>, to: Node) {
        for target in targets {
            self.changed |= include(&mut self.targets[to], target);
        }
    }

    pub(super) fn store(&mut self, targets: &[Target], cell: CellId) {
        if self.memory.cells[cell].kinds.overlaps(Access::POINTER) {
            for &target in targets {
                self.changed |= include(&mut self.memory.stored[cell], target);
            }
        }
    }
}
