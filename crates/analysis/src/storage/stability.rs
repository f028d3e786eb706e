//! Which loads the reverse sweep can simply repeat, because nothing overwrites or frees their memory in between.

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::access::Access;
use crate::activity::flow::Activity;
use crate::aliasing::memory::{CellId, OUTSIDE, ObjectId, Origin};
use crate::aliasing::pointers::Pointers;
use crate::escape::objects::{ObjectEscape, moved_from};
use crate::facts::Facts;
use crate::program::scope::{Scope, Site};

type Writes = FxHashMap<ObjectId, Access>;

/// Returns whether anything was new.
fn add(writes: &mut Writes, more: impl IntoIterator<Item = (ObjectId, Access)>) -> bool {
    more.into_iter().fold(false, |changed, (object, kinds)| {
        let known = writes.entry(object).or_default();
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
    activity: &Activity,
    changed_by_rules: &FxHashSet<InstId>,
    facts: &mut Facts,
) -> LastingArguments {
    move_allocations_to_tape(scope, pointers, escape, activity, facts);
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

/// A block that only generated code sees can come from the tape. It then outlives its `free`, costs no call to
/// the allocator, and cannot leak. In a loop that is done only where its shadow takes as much room anyway.
fn move_allocations_to_tape(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    activity: &Activity,
    facts: &mut Facts,
) {
    let root = scope.instances.root;
    let mut repeated = FxHashSet::default();
    scope.instances.functions[root].body.walk(&mut |inst| {
        if inst.op.is_loop() {
            inst.walk(&mut |inner| _ = repeated.insert(inner.id));
        }
    });
    let mut owned = FxHashSet::default();
    for site in
        scope.sites().filter(|site| matches!(site.inst.op, Op::Allocate(_)) && site.inst.args.len() == 1)
    {
        let (key, object) = (site.inst.id, pointers.allocated[&site.inst.id]);
        let runs_once = site.function == root && !repeated.contains(&key);
        if !escape.is_foreign(object) && (runs_once || activity.is_shadowed(scope.result(site))) {
            owned.insert(object);
        }
    }
    let releases: Vec<_> = scope.sites().filter(|site| site.inst.op.effects().frees).collect();
    loop {
        let before = owned.len();
        for &site in &releases {
            let objects = pointers.objects(scope.arg(site, 0));
            let is_ours = site.function == root || facts.is_derived(site.function);
            if !is_ours
                || site.inst.op == Op::Reallocate
                || !objects.clone().all(|object| owned.contains(&object))
            {
                objects.for_each(|object| _ = owned.remove(&object));
            }
        }
        if owned.len() == before {
            break;
        }
    }
    for site in scope.sites() {
        let pointer = match site.inst.op {
            Op::Allocate(_) => scope.result(site),
            Op::Free(_) => scope.arg(site, 0),
            _ => continue,
        };
        if pointers.objects(pointer).any(|object| owned.contains(&object)) {
            facts.storage.on_tape.insert(site.inst.id);
        }
    }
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
        if self.escape.is_foreign(object) { OUTSIDE } else { object }
    }

    fn own_writes(&self, id: FuncId, inst: &Inst) -> Vec<(ObjectId, Access)> {
        match inst.op {
            Op::Call(callee) => {
                let moves = !moved_from(self.scope, self.facts, Site { function: id, inst }).is_empty();
                let within = self.within[callee].iter().map(|(&object, &kinds)| (object, kinds));
                within.chain(moves.then_some((OUTSIDE, Access::ALL))).collect()
            }
            op if op.effects().frees && !self.facts.is_on_tape(inst) => self
                .pointers
                .objects(self.scope.node(id, inst.args[0]))
                .map(|object| (self.merged(object), Access::ALL))
                .collect(),
            _ => {
                let cells =
                    self.pointers.footprint(inst).writes.iter().map(|&cell| self.pointers.memory.cells[cell]);
                cells.map(|cell| (self.merged(cell.target.object), cell.kinds_at_any_time())).collect()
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
                        cells.is_empty() || (self.outlives_its_function(cells) && self.survives(cells, later))
                    };
                    let arguments = &self.pointers.rule_arguments[&inst.id];
                    let lasting = arguments.iter().map(|(near, far)| (lasts(near), lasts(far))).collect();
                    self.lasting.insert(inst.id, lasting);
                }
                Op::Load if self.changed_by_rules.contains(&inst.id) => {}
                Op::Load if self.outlives_its_function(reads) && self.survives(reads, later) => {
                    _ = self.facts.storage.stable.insert(inst.id)
                }
                Op::Load => {
                    let steady = loops.iter().rev().take_while(|writes| self.survives(reads, writes)).count();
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

    fn survives(&self, reads: &[CellId], writes: &Writes) -> bool {
        // A pointer with no known target comes from code that does not run, such as a forbidden call.
        !reads.is_empty()
            && reads.iter().all(|&cell| {
                let cell = self.pointers.memory.cells[cell];
                let kinds = cell.kinds_at_any_time();
                writes.get(&self.merged(cell.target.object)).is_none_or(|written| !written.overlaps(kinds))
            })
    }
}
