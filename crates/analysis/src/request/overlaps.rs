//! Activity takes the memory of each listed parameter to be apart from all other. This finds the accesses whose
//! derivatives would be wrong if the caller's arrays overlapped, for generated code to check at run time.

use crate::{Access, Obstacles};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::Activity;
use super::memory::{CellId, OUTSIDE, ObjectId, Origin};
use super::points_to::Pointers;
use super::timeline::{Time, Timeline};
use super::{Facts, Scope, Site, Step};

/// An instruction that may touch numbers of the caller's.
#[derive(Clone, Copy, Default)]
pub struct Watch {
    /// The result depends on what it reads.
    pub is_useful: bool,
    /// What it writes depends on an input.
    pub is_varied: bool,
    /// The caller may want the derivative of what it writes.
    pub is_output: bool,
}

#[derive(Default)]
pub struct Accesses {
    pub watched: FxHashMap<InstId, Watch>,
    /// The kinds of scalar that are written in the caller's memory. Others can be read ahead of time.
    pub written: Access,
}

#[derive(Default)]
pub struct Overlaps {
    /// None is watched if no overlap could do harm.
    pub accesses: Accesses,
    /// For rules, and the functions that they stand in for.
    pub of_rules: FxHashMap<DeclId, Accesses>,
    /// The locals and allocations that a watched access may touch too.
    pub reused: FxHashSet<InstId>,
    /// A write to a listed parameter leaves its shadow alone, so it is no help that the shadows overlap too.
    pub skips_shadows: bool,
    /// For each argument of a watched instruction: a set of the objects that it may lead to, as the tracker has them.
    pub objects: FxHashMap<InstId, Vec<u64>>,
    /// For each watched load or store whose address always comes from one parameter of the request: that.
    pub parameters: FxHashMap<InstId, usize>,
    /// The parameters that it could do harm to pass the same pointer for.
    pub harmful_pairs: Vec<[usize; 2]>,
    /// The calls with a pullback that may write where another of their arguments points.
    pub in_place: FxHashMap<InstId, InPlace>,
}

pub struct InPlace {
    /// For each argument.
    pub is_written: Vec<bool>,
    /// The function overwrites an output, and the pullback does not clear its adjoint.
    pub leaves_seed: bool,
}

/// Whether the caller may have passed it under another name too.
pub(super) fn is_callers(scope: &Scope, pointers: &Pointers, object: ObjectId) -> bool {
    let root = scope.instances.root;
    let is_copy = || {
        let declared = scope.module.declarations[scope.request.function].all_parameters();
        declared.iter().zip(&scope.instances.functions[root].body.params).any(|(parameter, &value)| {
            parameter.passing == Passing::Object
                && pointers.objects(scope.node(root, value)).any(|own| own == object)
        })
    };
    match pointers.memory.origin(object) {
        Origin::Outside | Origin::BehindGiven { .. } => true,
        Origin::Given { .. } => !is_copy(),
        _ => false,
    }
}

/// For each node: a bit for each parameter that it may be an offset from, through any calls. The last is for all else.
fn parameters_behind(scope: &Scope) -> Vec<u64> {
    let edge = |step: &Step| match *step {
        Step::Pass { from, to } => Some((from, to)),
        Step::Run(site) => (site.inst.op.is_address() || site.inst.op == Op::Convert)
            .then(|| (scope.arg(site, 0), scope.result(site))),
    };
    let edges: Vec<_> =
        scope.steps.iter().filter_map(edge).filter(|&(from, _)| scope.types[from].is_pointer()).collect();
    let (mut sets, root) = (vec![1 << 63; scope.types.len()], scope.instances.root);
    edges.iter().for_each(|&(_, to)| sets[to] = 0);
    for (index, &param) in scope.instances.functions[root].body.params.iter().enumerate() {
        sets[scope.node(root, param)] = 1 << index.min(63);
    }
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for &(from, to) in &edges {
            has_grown |= sets[from] & !sets[to] != 0;
            sets[to] |= sets[from];
        }
    }
    sets
}

/// Activity does not see the globals in a body that has a rule, so they count as an object of their own.
const GLOBALS_OF_RULES: ObjectId = usize::MAX;

fn is_listed(object: ObjectId) -> bool {
    object != OUTSIDE && object != GLOBALS_OF_RULES
}

/// When an object is first written, and when the last read that matters is made.
#[derive(Clone, Copy, Default)]
struct Usage {
    write: Option<Time>,
    varied_write: Option<Time>,
    read: Option<Time>,
}

struct Finder<'a> {
    scope: &'a Scope<'a>,
    pointers: &'a Pointers,
    is_callers: Vec<bool>,
}

impl<'a> Finder<'a> {
    fn new(scope: &'a Scope<'a>, pointers: &'a Pointers) -> Finder<'a> {
        let objects = 0..pointers.memory.objects.len();
        Finder {
            scope,
            pointers,
            is_callers: objects.map(|object| is_callers(scope, pointers, object)).collect(),
        }
    }

    /// The caller's objects in which these cells hold numbers.
    fn with_numbers(&self, cells: &[CellId]) -> Vec<ObjectId> {
        let cells = cells.iter().map(|&cell| self.pointers.memory.cells[cell]);
        let objects = cells.filter(|cell| cell.kinds.overlaps(Access::FLOATS)).map(|cell| cell.target.object);
        objects.filter(|&object| self.is_callers[object]).collect()
    }

    fn written_kinds(&self) -> Access {
        let (scope, pointers) = (self.scope, self.pointers);
        let kinds = |site: Site| {
            let cells = pointers.footprint(site.inst).writes.iter().map(|&cell| pointers.memory.cells[cell]);
            let of_cells = cells.filter(|cell| self.is_callers[cell.target.object]);
            match of_cells.fold(Access::NONE, |all, cell| all.with(cell.kinds_at_any_time())) {
                // Cells do not tell the widths of integers.
                kinds if site.inst.op == Op::Store && kinds != Access::NONE && kinds != Access::ALL => {
                    Access::of(scope.types[scope.arg(site, 1)], &scope.module.types)
                }
                kinds => kinds,
            }
        };
        scope.sites().fold(Access::NONE, |all, site| all.with(kinds(site)))
    }

    fn of_rule(&self) -> Accesses {
        let is_watched = |site: &Site| {
            let footprint = self.pointers.footprint(site.inst);
            [&footprint.reads, &footprint.writes].iter().any(|cells| !self.with_numbers(cells).is_empty())
        };
        let watched = self.scope.sites().filter(is_watched).map(|site| (site.inst.id, Watch::default()));
        Accesses { watched: watched.collect(), written: self.written_kinds() }
    }

    /// As `gradsmith::overlap::Objects` has them.
    fn object_set(&self, site: Site, argument: usize) -> u64 {
        let (memory, direct) = (&self.pointers.memory, self.pointers.objects(self.scope.arg(site, argument)));
        let bit = |object: ObjectId| match memory.origin(object) {
            Origin::Given { .. } => 1 + object / 2 % 31,
            Origin::BehindGiven { .. } => 32 + object / 2 % 29,
            _ => 0,
        };
        let objects = if site.inst.op.is_call() { memory.reachable(direct) } else { direct.collect() };
        objects.into_iter().fold(0, |set, object| set | 1 << bit(object))
    }

    /// The parameters that lead to the object, and are no copies.
    fn parameters_of(&self, object: ObjectId) -> Vec<usize> {
        let (scope, root) = (self.scope, self.scope.instances.root);
        let declared = scope.module.declarations[scope.request.function].all_parameters();
        let leads_to_it = |&index: &usize| {
            let Parameter { ty, passing, .. } = declared[index];
            let direct =
                self.pointers.objects(scope.node(root, scope.instances.functions[root].body.params[index]));
            passing != Passing::Object
                && ty.is_pointer()
                && scope.module.types.reaches_float(ty)
                && self.pointers.memory.reachable(direct).contains(&object)
        };
        (0..declared.len()).filter(leads_to_it).collect()
    }

    fn is_output(&self, object: ObjectId) -> bool {
        let request = self.scope.request;
        is_listed(object) && (request.mode == Mode::Gradient || request.recipe.spec.returns_tangents())
    }

    /// Fills in the watched accesses if any overlap could do harm.
    fn watch(&self, activity: &Activity, facts: &Facts, found: &mut Overlaps) {
        let (scope, pointers) = (self.scope, self.pointers);
        let timeline = Timeline::new(scope.instances);
        let (mut usages, mut own) = (FxHashMap::<ObjectId, Usage>::default(), FxHashSet::default());
        for site in scope.sites() {
            let (inst, key, footprint) = (site.inst, site.inst.id, pointers.footprint(site.inst));
            let (mut reads, mut writes) =
                (self.with_numbers(&footprint.reads), self.with_numbers(&footprint.writes));
            let node = activity.carrier(scope, site);
            let is_varied = node.is_some_and(|node| activity.varied[node]);
            // Only a call's arguments can be followed, and the globals in a body that has a rule.
            if inst.op.is_call() {
                let [reads_global, writes_global] =
                    facts.touches_globals.get(&key).copied().unwrap_or_default();
                let is_given_numbers = |index| {
                    scope.module.types.reaches_float(scope.types[scope.arg(site, index)])
                        && scope.types[scope.arg(site, index)].is_pointer()
                };
                if !(0..inst.args.len()).any(is_given_numbers) {
                    (reads, writes) = Default::default();
                }
                reads.extend(reads_global.then_some(GLOBALS_OF_RULES));
                writes.extend(writes_global.then_some(GLOBALS_OF_RULES));
            }
            reads.retain(|_| node.is_some_and(|node| activity.useful[node]));
            if reads.is_empty() && writes.is_empty() {
                continue;
            }
            let mut time = timeline.of(inst);
            // A call reads and writes many times.
            time.last = time.last.saturating_add(usize::from(inst.op.is_call()));
            let widen = |known: &mut Option<Time>| {
                let other = known.unwrap_or(time);
                *known = Some(Time {
                    first: time.first.min(other.first),
                    last: time.last.max(other.last),
                    ..time
                });
            };
            reads.iter().for_each(|&object| widen(&mut usages.entry(object).or_default().read));
            for &object in &writes {
                let usage = usages.entry(object).or_default();
                widen(&mut usage.write);
                is_varied.then(|| widen(&mut usage.varied_write));
                found.skips_shadows |=
                    is_listed(object) && facts.shadow_access(inst).is_none() && !facts.is_ruled(inst);
            }
            let is_output = writes.iter().any(|&object| self.is_output(object));
            found.accesses.watched.insert(key, Watch { is_useful: !reads.is_empty(), is_varied, is_output });
            found
                .objects
                .insert(key, (0..inst.args.len()).map(|index| self.object_set(site, index)).collect());
            own.extend(footprint.reads.iter().chain(&footprint.writes).map(|&cell| pointers.object_of(cell)));
        }
        let is_harmful = |(&written, writer): (&ObjectId, &Usage), (&other, usage): (&ObjectId, &Usage)| {
            // The arrays that a parameter's pointers lead to are one object.
            let is_many =
                is_listed(written) && matches!(pointers.memory.origin(written), Origin::BehindGiven { .. });
            let write = if is_listed(other) { writer.write } else { writer.varied_write };
            let precedes = |write: Option<Time>, later: Option<Time>| {
                write.zip(later).is_some_and(|(write, later)| write.may_precede(later))
            };
            let updates_input = !is_listed(written)
                && is_listed(other)
                && writer.write.and(writer.read).and(usage.read).is_some();
            (written != other || is_many)
                && (precedes(write, usage.read)
                    || updates_input
                    || (self.is_output(written) && precedes(writer.write, usage.write)))
        };
        let pairs = usages.iter().flat_map(|writer| usages.iter().map(move |other| (writer, other)));
        let harmful: Vec<_> = pairs.filter(|&(writer, other)| is_harmful(writer, other)).collect();
        if harmful.is_empty() {
            return found.accesses.watched.clear();
        }
        let declared = scope.module.declarations[scope.request.function].all_parameters();
        for ((&written, _), (&other, _)) in harmful {
            let (writers, others) = (self.parameters_of(written), self.parameters_of(other));
            // All that is not listed is one object, of which only some parameters can be written through.
            for one in writers.into_iter().filter(|&one| !declared[one].ty.points_to_const()) {
                let others = others.iter().filter(|&&other| other != one);
                found.harmful_pairs.extend(others.map(|&other| [one.min(other), one.max(other)]));
            }
        }
        let behind = parameters_behind(scope);
        for site in scope.sites().filter(|site| site.inst.op == Op::Load || site.inst.op.is_store()) {
            let (key, set) = (site.inst.id, behind[scope.arg(site, 0)]);
            if set.is_power_of_two() && set >> 63 == 0 && found.accesses.watched.contains_key(&key) {
                found.parameters.insert(key, set.trailing_zeros() as usize);
            }
        }
        found.harmful_pairs.sort_unstable();
        found.harmful_pairs.dedup();
        found.accesses.written = self.written_kinds();
        found.reused = pointers
            .allocated
            .iter()
            .filter(|(_, object)| own.contains(*object))
            .map(|(&key, _)| key)
            .collect();
    }
}

/// Only generated code reports to the monitor. What cannot be generated is still called as it is.
pub(super) fn derive_watched_functions(scope: &Scope, facts: &mut Facts) {
    let (functions, order) = (&scope.instances.functions, scope.instances.callees_first());
    let obstacles = Obstacles::find(scope.module, functions, &order);
    let must_stay = |&id: &FuncId| {
        !facts.is_derived(id)
            && (obstacles.of(id).is_some() || functions[id].body.any(|inst| facts.is_forbidden(inst)))
    };
    let staying: FxHashSet<FuncId> =
        callees_first(functions, order.into_iter().filter(must_stay)).into_iter().collect();
    for site in scope.sites().filter(|site| !staying.contains(&site.function)) {
        let key = site.inst.id;
        if facts.overlaps.accesses.watched.contains_key(&key) || facts.overlaps.reused.contains(&key) {
            facts.derived.insert(site.function);
        }
    }
    super::facts::mark_functions(scope, facts);
}

pub(super) fn find(scope: &Scope, pointers: &Pointers, activity: &Activity, facts: &mut Facts) {
    let (recipe, mut found) = (&scope.request.recipe, Overlaps::default());
    // A later sweep has the caller's shadows only in a product.
    if recipe.level() == 0 || recipe.spec.takes_shadows() {
        Finder::new(scope, pointers).watch(activity, facts, &mut found);
    }
    // The host cannot look into the GPU's memory, nor a kernel call the monitor.
    let launches = scope.instances.functions.values().any(Function::is_kernel);
    if recipe.venue != Venue::Host || launches || scope.sites().any(|site| matches!(site.inst.op, Op::Gpu(_)))
    {
        facts.overlaps.harmful_pairs = found.harmful_pairs;
        return;
    }
    for site in scope.sites() {
        let key = site.inst.id;
        let (Op::CallOriginal(callee), Some(rule)) = (site.inst.op, scope.module.rule(site.inst.op)) else {
            continue;
        };
        if let (Rule::Pullback { pullback: Some(pullback), .. }, true) = (rule, facts.is_ruled(site.inst)) {
            found.in_place.extend(
                super::rules::in_place(scope, pointers, site, callee, pullback).map(|own| (key, own)),
            );
        }
        if found.in_place.contains_key(&key) || found.accesses.watched.contains_key(&key) {
            for function in [callee].into_iter().chain(rule.derivative()) {
                if !found.of_rules.contains_key(&function) {
                    let accesses = super::rules::within(scope, function, |scope, pointers| {
                        Finder::new(scope, pointers).of_rule()
                    });
                    found.of_rules.extend(accesses.map(|accesses| (function, accesses)));
                }
            }
        }
    }
    facts.overlaps = found;
}
