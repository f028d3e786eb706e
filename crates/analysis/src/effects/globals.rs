//! Which globals a pointer may lead into, and what a function does to globals. To the other analyses they are all one
//! object.

use cranelift_entity::EntityRef;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::tallies::find_tallies;
use crate::access::Access;
use crate::activity::flow;
use crate::aliasing::memory::{Cell, OUTSIDE, ObjectId, Origin, Target, include, kind_of};
use crate::aliasing::pointers::Pointers;
use crate::aliasing::points_to::{touches_bytes, within};
use crate::escape::objects::ObjectEscape;
use crate::program::scope::{Node, Scope, Site, Step};
use crate::program::timeline::Timeline;

/// A place is numbered as an object is: twice the global's number, and one more for all that its pointers lead to.
type Place = ObjectId;

/// Whatever code that we cannot see may name.
pub const ANY: Place = usize::MAX;

/// None for `ANY`.
pub fn global_of(cell: &Cell) -> Option<GlobalId> {
    (cell.target.object != ANY).then(|| GlobalId::new(cell.target.object / 2))
}

pub fn is_behind_pointer(cell: &Cell) -> bool {
    cell.target.object % 2 == 1
}

pub fn may_overlap(module: &Module, one: &Cell, other: &Cell) -> bool {
    let global = |cell| global_of(cell).map(|id| (id, &module.globals[id]));
    // What a container holds is its own, but a plain pointer may lead anywhere.
    let leads_anywhere = |cell, global: &Global| {
        let held = module.types.record(module.types.element(global.address.pointee()));
        is_behind_pointer(cell) && held.is_none_or(|record| record.copies_bitwise)
    };
    one.kinds.overlaps(other.kinds)
        && match (global(one), global(other)) {
            (None, None) => true,
            (None, Some((_, known))) | (Some((_, known)), None) => !known.static_local,
            (Some((id, first)), Some((other_id, second))) => {
                // Each source has its own number for a global that it declares.
                let is_shared = first.source != second.source && !first.static_local && !second.static_local;
                let is_same = id == other_id || (is_shared && first.name == second.name);
                leads_anywhere(one, first)
                    || leads_anywhere(other, second)
                    || (is_same
                        && is_behind_pointer(one) == is_behind_pointer(other)
                        && one.shares_bytes(other))
            }
        }
}

/// The reads and the writes of code with no definition, beyond its arguments.
fn unseen_accesses(effect: Effect) -> [Vec<Cell>; 2] {
    [!effect.is_confined(), effect == Effect::Unknown]
        .map(|does| Vec::from_iter(does.then(|| Cell::whole(ANY, Access::ALL))))
}

/// The places that each pointer may lead to.
#[derive(Default)]
pub struct Places {
    of_pointer: FxHashMap<Node, Vec<Target>>,
    /// Those of the pointers that are stored in each object.
    held: FxHashMap<ObjectId, Vec<Target>>,
    /// For each object whose address is stored in a global.
    escaped: FxHashMap<ObjectId, Vec<Target>>,
}

fn behind(targets: &[Target]) -> Vec<Target> {
    targets.iter().map(|target| Target::anywhere_in(target.object | 1)).collect()
}

fn extend(sets: &mut FxHashMap<usize, Vec<Target>>, key: usize, targets: &[Target]) -> bool {
    targets.iter().filter(|&&target| include(sets.entry(key).or_default(), target)).count() > 0
}

impl Places {
    pub fn find(scope: &Scope, pointers: &Pointers) -> Places {
        let mut places = Places::default();
        for (id, function) in &scope.instances.functions {
            for value in function.values.all() {
                if let Some(&Const::Global(global)) = function.values.constant(value)
                    && scope.module.globals[global].vtable().is_none()
                {
                    places
                        .of_pointer
                        .insert(scope.node(id, value), vec![Target::start_of(2 * global.index())]);
                }
            }
        }
        let mut changed = !places.of_pointer.is_empty();
        while std::mem::take(&mut changed) {
            for step in &scope.steps {
                changed |= match *step {
                    Step::Pass { from, to } => {
                        let targets = places.of_pointer.get(&from).cloned().unwrap_or_default();
                        extend(&mut places.of_pointer, to, &targets)
                    }
                    Step::Run(site) => places.run(scope, pointers, site),
                }
            }
        }
        places
    }

    pub fn escaped(&self, object: ObjectId) -> &[Target] {
        self.escaped.get(&object).map_or(&[], Vec::as_slice)
    }

    /// Where the pointer may lead.
    pub fn at(&self, pointers: &Pointers, pointer: Node) -> Vec<Target> {
        let named = self.of_pointer.get(&pointer);
        let objects = pointers.objects(pointer).filter(|&object| object != OUTSIDE || named.is_none());
        named.into_iter().flatten().chain(objects.flat_map(|object| self.escaped(object))).copied().collect()
    }

    fn loaded(&self, pointers: &Pointers, address: Node) -> Vec<Target> {
        let held = pointers.objects(address).filter_map(|object| self.held.get(&object)).flatten();
        held.copied().chain(behind(&self.at(pointers, address))).collect()
    }

    fn run(&mut self, scope: &Scope, pointers: &Pointers, site: Site) -> bool {
        let inst = site.inst;
        let named = |index| self.of_pointer.get(&scope.arg(site, index)).cloned().unwrap_or_default();
        let pointee = |index| scope.types[scope.arg(site, index)].pointee();
        if matches!(inst.op, Op::CopyBytes { .. }) || (inst.op == Op::Store && pointee(0).is_pointer()) {
            let (address, value) = (scope.arg(site, 0), scope.arg(site, 1));
            let stored = if inst.op == Op::Store { named(1) } else { self.loaded(pointers, value) };
            let (holders, mut changed) = (behind(&self.at(pointers, address)), false);
            pointers.objects(address).for_each(|object| changed |= extend(&mut self.held, object, &stored));
            if inst.op == Op::Store && stored.is_empty() && !holders.is_empty() {
                let is_mutable = |&object: &ObjectId| pointers.memory.origin(object) != Origin::Constant;
                for object in pointers.memory.reachable(pointers.objects(value).filter(is_mutable)) {
                    changed |= extend(&mut self.escaped, object, &holders);
                }
            }
            return changed;
        }
        if inst.results.len() != 1 || !scope.types[scope.result(site)].is_pointer() {
            return false;
        }
        let targets = match inst.op {
            Op::Load => self.loaded(pointers, scope.arg(site, 0)),
            Op::CallOriginal(_) | Op::CallVirtual(_) | Op::CallIndirect(_) => {
                let given: Vec<Target> = (0..inst.args.len()).flat_map(named).collect();
                given.iter().map(|target| Target::anywhere_in(target.object)).chain(behind(&given)).collect()
            }
            _ => {
                let Some(step) = scope.displacement(site) else { return false };
                let moved = |target: Target| Target {
                    offset: target.offset.moved(step, scope.values(site)),
                    ..target
                };
                named(0).into_iter().map(moved).collect()
            }
        };
        extend(&mut self.of_pointer, scope.result(site), &targets)
    }

    /// What the instruction itself reads and writes. For a call that has a rule, that is through its arguments.
    pub fn touched(&self, scope: &Scope, pointers: &Pointers, site: Site) -> [Vec<Cell>; 2] {
        let (inst, module) = (site.inst, scope.module);
        let ty = |index| scope.types[scope.arg(site, index)];
        let at = |index| self.at(pointers, scope.arg(site, index));
        let whole = |targets: Vec<Target>| -> Vec<Cell> {
            targets.iter().map(|target| Cell::whole(target.object, Access::ALL)).collect()
        };
        let scalar = || {
            let (size, kinds) =
                (module.types.size(ty(0).pointee()) as i64, kind_of(ty(0).pointee(), &module.types));
            at(0).into_iter().map(|target| Cell { target, size, kinds }).collect()
        };
        let mut touched = match inst.op {
            Op::Load => [scalar(), Vec::new()],
            op if op.is_store() => [Vec::new(), scalar()],
            op if touches_bytes(inst) => [op.effects().reads, op.effects().writes]
                .map(|touched| touched.argument().map_or(Vec::new(), |index| whole(at(index)))),
            Op::CallOriginal(callee) | Op::CallVirtual(callee) | Op::CallIndirect(callee)
                if !module.never_continues(inst.op) && !pointers.is_fenced(scope, site) =>
            {
                let callee = &module.declarations[callee];
                let (parameters, mut touched) = (callee.all_parameters(), [Vec::new(), Vec::new()]);
                let first = usize::from(matches!(inst.op, Op::CallIndirect(_)));
                for index in first..inst.args.len() {
                    let declared = parameters.get(index - first).map_or(ty(index), |parameter| parameter.ty);
                    if declared.is_pointer()
                        && (declared.pointee() == Ty::VOID || module.types.reaches_float(declared))
                    {
                        let mut cells = whole(at(index));
                        if module.types.contains(declared.pointee(), &mut Ty::is_pointer) {
                            cells.extend(whole(self.loaded(pointers, scope.arg(site, index))));
                        }
                        touched[1].extend(cells.iter().filter(|_| !declared.points_to_const()));
                        touched[0].extend(cells);
                    }
                }
                if module.rule(inst.op).is_none() {
                    let is_direct = matches!(inst.op, Op::CallOriginal(_));
                    let unseen = unseen_accesses(if is_direct { callee.effect } else { Effect::Unknown });
                    touched.iter_mut().zip(unseen).for_each(|(cells, more)| cells.extend(more));
                }
                touched
            }
            _ => Default::default(),
        };
        let is_mutable = |cell: &Cell| {
            is_behind_pointer(cell) || global_of(cell).is_none_or(|id| !module.globals[id].constant)
        };
        touched.iter_mut().for_each(|cells| cells.retain(is_mutable));
        touched
    }
}

/// What a function does to globals, other than through its arguments. To add to a tally is not to read it.
#[derive(Clone, Default)]
pub struct GlobalEffects {
    pub reads: Vec<Cell>,
    /// Those of the reads that no write of its own comes before, as one does in a workspace.
    pub exposed: Vec<Cell>,
    pub writes: Vec<Cell>,
    /// Those of the writes whose values may depend on its arguments.
    pub varied: Vec<Cell>,
    /// Those that stand in no branch, as one that fills a table on the first call does.
    pub unconditional: Vec<Cell>,
    /// The functions whose definitions would tell more.
    pub undefined: Vec<DeclId>,
}

fn add_new<T: Copy + PartialEq>(set: &mut Vec<T>, more: &[T]) {
    more.iter().for_each(|&item| set.extend((!set.contains(&item)).then_some(item)));
}

/// The effects of the rules of a request, and of the functions that they stand in for.
pub struct EffectsOfRules<'a> {
    pub scope: &'a Scope<'a>,
    pub known: FxHashMap<DeclId, GlobalEffects>,
}

impl EffectsOfRules<'_> {
    pub fn of(&mut self, function: DeclId) -> GlobalEffects {
        if !self.known.contains_key(&function) {
            // A function that calls itself adds nothing by that.
            self.known.insert(function, GlobalEffects::default());
            let effects = self.find(function);
            self.known.insert(function, effects);
        }
        self.known[&function].clone()
    }

    fn find(&mut self, function: DeclId) -> GlobalEffects {
        let module = self.scope.module;
        let found = within(self.scope, function, |scope, pointers| self.in_body(scope, pointers));
        found.unwrap_or_else(|| {
            let [reads, writes] = unseen_accesses(module.declarations[function].effect);
            let undefined = reads.iter().map(|_| function).collect();
            GlobalEffects { reads, writes, undefined, ..GlobalEffects::default() }
        })
    }

    pub fn in_body(&mut self, scope: &Scope, pointers: &Pointers) -> GlobalEffects {
        let (places, timeline) = (Places::find(scope, pointers), Timeline::new(scope.instances));
        let activity = flow::solve(scope, pointers, &ObjectEscape::find(scope, pointers));
        let (mut effects, mut tallies) = (GlobalEffects::default(), FxHashMap::default());
        for site in scope.sites() {
            let [mut reads, mut writes] = places.touched(scope, pointers, site);
            let find = || find_tallies(&scope.instances.functions[site.function]);
            let is_load = site.inst.op == Op::Load && !reads.is_empty();
            if is_load && tallies.entry(site.function).or_insert_with(find).contains_key(&site.inst.result())
            {
                continue;
            }
            let mut exposed: Vec<Cell> =
                reads.iter().copied().filter(|cell| cell.target.object != ANY).collect();
            let is_varied = activity.carrier(scope, site).is_some_and(|node| activity.is_varied(node));
            let is_sure = !timeline.of(site.inst).is_conditional;
            let mut varied = writes.clone();
            let mut unconditional = if site.inst.op == Op::Store { writes.clone() } else { Vec::new() };
            if let Op::CallOriginal(callee) = site.inst.op {
                if scope.module.rule(site.inst.op).is_some() {
                    let inner = self.of(callee);
                    reads.extend(inner.reads);
                    exposed.extend(inner.exposed);
                    writes.extend(inner.writes);
                    varied.extend(inner.varied);
                    unconditional.extend(inner.unconditional);
                    add_new(&mut effects.undefined, &inner.undefined);
                } else if reads.iter().any(|cell| cell.target.object == ANY) {
                    add_new(&mut effects.undefined, &[callee]);
                }
            }
            exposed.retain(|read| {
                !effects
                    .unconditional
                    .iter()
                    .any(|own: &Cell| own.target.object == read.target.object && own.shares_bytes(read))
            });
            is_sure.then(|| add_new(&mut effects.unconditional, &unconditional));
            is_varied.then(|| add_new(&mut effects.varied, &varied));
            add_new(&mut effects.reads, &reads);
            add_new(&mut effects.exposed, &exposed);
            add_new(&mut effects.writes, &writes);
        }
        effects
    }
}
