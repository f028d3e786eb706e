//! Which loads the reverse sweep can simply repeat, because nothing overwrites or frees their memory in between.

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::access::Access;
use crate::aliasing::memory::{CellId, OUTSIDE, ObjectId, Origin};
use crate::aliasing::pointers::Pointers;
use crate::escape::objects::{ObjectEscape, moved_from};
use crate::facts::Facts;
use crate::program::scope::{Scope, Site};

/// Stands for all the numbers that the survey of overlaps sets apart.
const LONE: ObjectId = ObjectId::MAX;
/// Stands for the request's own objects that others may have kept. No parameter can point to one.
const KEPT: ObjectId = ObjectId::MAX - 1;

/// An object, and in one of the request's own, which cell. So a member that is written spoils no other.
type Place = (ObjectId, Option<CellId>);
type Writes = FxHashMap<Place, Access>;

/// Returns whether anything was new.
fn add(writes: &mut Writes, more: impl IntoIterator<Item = (Place, Access)>) -> bool {
    more.into_iter().fold(false, |changed, (place, kinds)| {
        let known = writes.entry(place).or_default();
        std::mem::replace(known, known.with(kinds)) != *known || changed
    })
}

/// For each argument of a call whose rule is applied: whether what it points to, and what lies beyond, lasts until the
/// reverse sweep.
pub type LastingArguments = FxHashMap<InstId, Vec<(bool, bool)>>;

/// `changed_by_rules` has the loads of globals that are written behind a rule.
pub fn find(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    changed_by_rules: &FxHashSet<InstId>,
    facts: &mut Facts,
) -> LastingArguments {
    let mut finder = Finder {
        scope,
        pointers,
        facts,
        escape,
        changed_by_rules,
        lasting: LastingArguments::default(),
        within: SecondaryMap::new(),
        after: SecondaryMap::new(),
        changed: true,
    };
    let order = scope.instances.callees_first();
    while std::mem::take(&mut finder.changed) {
        for &id in &order {
            let writes = finder.writes_in(id, &scope.instances.functions[id].body.insts);
            finder.changed |= add(&mut finder.within[id], writes);
        }
    }
    finder.changed = true;
    while std::mem::take(&mut finder.changed) {
        finder.facts.storage.stable.clear();
        for &id in order.iter().rev() {
            let mut later = finder.after[id].clone();
            finder.walk_back(id, &scope.instances.functions[id].body, &mut later, &mut Vec::new());
        }
    }
    // Between two turns at a lock, another thread may write from outside the loop.
    if scope.sites().any(|site| matches!(site.inst.op, Op::Sync(SyncOp::Lock { .. }))) {
        finder.facts.storage.steady_loops.clear();
    }
    finder.lasting
}

struct Finder<'a> {
    scope: &'a Scope<'a>,
    pointers: &'a Pointers,
    facts: &'a mut Facts,
    escape: &'a ObjectEscape,
    changed_by_rules: &'a FxHashSet<InstId>,
    lasting: LastingArguments,
    /// What each function and its callees write.
    within: SecondaryMap<FuncId, Writes>,
    /// What may be written after each function has returned.
    after: SecondaryMap<FuncId, Writes>,
    changed: bool,
}

impl Finder<'_> {
    /// Foreign objects may overlap each other, so they count as one.
    fn merged(&self, object: ObjectId) -> ObjectId {
        match self.pointers.memory.origin(object) {
            _ if !self.escape.is_foreign(object) => object,
            Origin::Heap => KEPT,
            _ => OUTSIDE,
        }
    }

    fn has_cells(&self, object: ObjectId) -> bool {
        !self.escape.is_foreign(object) && self.pointers.memory.origin(object) == Origin::Heap
    }

    fn own_writes(&self, id: FuncId, inst: &Inst) -> Vec<(Place, Access)> {
        match inst.op {
            Op::Call(callee) => {
                let moves = !moved_from(self.scope, self.facts, Site { function: id, inst }).is_empty();
                let within = self.within[callee].iter().map(|(&place, &kinds)| (place, kinds));
                within.chain(moves.then_some(((OUTSIDE, None), Access::ALL))).collect()
            }
            op if op.effects().frees && !self.facts.is_on_tape(inst) => self
                .pointers
                .objects(self.scope.node(id, inst.args[0]))
                .map(|object| ((self.merged(object), None), Access::ALL))
                .collect(),
            _ => {
                let place = |id: CellId| match self.pointers.object_of(id) {
                    object if self.facts.overlaps.lone.contains(&object) => (LONE, None),
                    object => (self.merged(object), self.has_cells(object).then_some(id)),
                };
                let cells = self.pointers.footprint(inst).writes.iter();
                cells.map(|&id| (place(id), self.pointers.memory.cells[id].kinds_at_any_time())).collect()
            }
        }
    }

    fn writes_in(&self, id: FuncId, insts: &[Inst]) -> Writes {
        let mut writes = Writes::default();
        insts
            .iter()
            .for_each(|inst| inst.walk(&mut |inner| _ = add(&mut writes, self.own_writes(id, inner))));
        writes
    }

    /// `loops` has what each loop around the block writes.
    fn walk_back(&mut self, id: FuncId, block: &Block, later: &mut Writes, loops: &mut Vec<Writes>) {
        for inst in block.insts.iter().rev() {
            let (outer_loops, reads) = (loops.len(), &self.pointers.footprint(inst).reads);
            match inst.op {
                Op::CallOriginal(_) if self.facts.is_ruled(inst) => {
                    let lasts = |cells: &[CellId]| {
                        cells.is_empty()
                            || (self.outlives_its_function(cells) && self.survives(inst, cells, later))
                    };
                    let arguments = &self.pointers.rule_arguments[&inst.id];
                    let lasting = arguments.iter().map(|(near, far)| (lasts(near), lasts(far))).collect();
                    self.lasting.insert(inst.id, lasting);
                }
                Op::Load if self.changed_by_rules.contains(&inst.id) => {}
                Op::Load if self.outlives_its_function(reads) && self.survives(inst, reads, later) => {
                    _ = self.facts.storage.stable.insert(inst.id)
                }
                Op::Load => {
                    let steady =
                        loops.iter().rev().take_while(|writes| self.survives(inst, reads, writes)).count();
                    self.facts.storage.steady_loops.insert(inst.id, steady);
                }
                Op::Call(callee) => self.changed |= add(&mut self.after[callee], later.clone()),
                op if op.is_loop() => {
                    loops.push(self.writes_in(id, std::slice::from_ref(inst)));
                    add(later, loops[outer_loops].clone());
                }
                _ => {}
            }
            inst.blocks.iter().for_each(|nested| self.walk_back(id, nested, later, loops));
            loops.truncate(outer_loops);
            add(later, self.own_writes(id, inst));
        }
    }

    fn outlives_its_function(&self, cells: &[CellId]) -> bool {
        let mut origins =
            cells.iter().map(|&cell| self.pointers.memory.origin(self.pointers.object_of(cell)));
        !origins.any(|origin| matches!(origin, Origin::Local(owner) if owner != self.scope.instances.root))
    }

    fn survives(&self, inst: &Inst, reads: &[CellId], writes: &Writes) -> bool {
        // A pointer with no known target comes from code that does not run, such as a forbidden call.
        !reads.is_empty()
            && reads.iter().all(|&cell| {
                let cell = self.pointers.memory.cells[cell];
                let (object, overlaps) = (cell.target.object, &self.facts.overlaps);
                let spares_place =
                    |key| writes.get(&key).is_none_or(|written| !written.overlaps(cell.kinds_at_any_time()));
                let (spares, memory) = (|object| spares_place((object, None)), &self.pointers.memory);
                let others = if self.has_cells(object) { &memory.objects[object].cells[..] } else { &[] };
                let mut shared = others.iter().filter(|&&other| memory.cells[other].shares_bytes(&cell));
                let is_surveyed = inst.op == Op::Load
                    && overlaps.accesses.watched.contains_key(&inst.id)
                    && self.escape.is_callers(object)
                    && !overlaps.lone.contains(&object);
                let is_given = matches!(memory.origin(object), Origin::Given { .. });
                shared.all(|&other| spares_place((object, Some(other))))
                    && match self.escape.is_foreign(object) {
                        true => {
                            spares(OUTSIDE) && (is_given || spares(KEPT)) && (is_surveyed || spares(LONE))
                        }
                        false => spares(object),
                    }
            })
    }
}
