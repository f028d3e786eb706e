//! Activity takes the memory of each listed parameter to be apart from all other. This finds the accesses whose
//! derivatives would be wrong if the caller's arrays overlapped, for generated code to check at run time.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::access::Access;
use crate::activity::flow::Activity;
use crate::activity::functions::{mark_functions, staying_original};
use crate::aliasing::memory::{CellId, OUTSIDE, ObjectId, Offset, Origin};
use crate::aliasing::pointers::Pointers;
use crate::aliasing::points_to::within;
use crate::escape::objects::ObjectEscape;
use crate::facts::{Accesses, Facts, Overlaps, Watch};
use crate::program::scope::{Scope, Site, Step};
use crate::program::timeline::{Time, Timeline};
use crate::rules::arguments::in_place;
use crate::rules::globals::BehindRules;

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
    escape: &'a ObjectEscape,
}

impl<'a> Finder<'a> {
    /// The caller's objects in which these cells hold numbers.
    fn with_numbers(&self, cells: &[CellId]) -> Vec<ObjectId> {
        let cells = cells.iter().map(|&cell| self.pointers.memory.cells[cell]);
        let objects = cells.filter(|cell| cell.kinds.overlaps(Access::FLOATS)).map(|cell| cell.target.object);
        objects.filter(|&object| self.escape.is_callers(object)).collect()
    }

    fn written_kinds(&self) -> Access {
        let (scope, pointers) = (self.scope, self.pointers);
        let kinds = |site: Site| {
            let cells = pointers.footprint(site.inst).writes.iter().map(|&cell| pointers.memory.cells[cell]);
            let of_cells = cells.filter(|cell| self.escape.is_callers(cell.target.object));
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
        let scope = self.scope;
        let declared = scope.module.declarations[scope.request.function].all_parameters();
        let leads_to_it = |&index: &usize| {
            let Parameter { ty, passing, .. } = declared[index];
            let direct = self.pointers.objects(scope.parameter(index));
            passing != Passing::Object
                && ty.is_pointer()
                && scope.module.types.reaches_float(ty)
                && self.pointers.memory.reachable(direct).contains(&object)
        };
        (0..declared.len()).filter(leads_to_it).collect()
    }

    fn is_output(&self, object: ObjectId) -> bool {
        let request = self.scope.request;
        is_listed(object) && (request.mode == Mode::Reverse || request.recipe.spec.returns_tangents())
    }

    /// Fills in the watched accesses if any overlap could do harm.
    fn watch(&self, activity: &Activity, behind_rules: &BehindRules, facts: &Facts, found: &mut Overlaps) {
        let (scope, pointers) = (self.scope, self.pointers);
        let timeline = Timeline::new(scope.instances);
        let (mut usages, mut own) = (FxHashMap::<ObjectId, Usage>::default(), FxHashSet::default());
        for site in scope.sites() {
            let (inst, key, footprint) = (site.inst, site.inst.id, pointers.footprint(site.inst));
            let (mut reads, mut writes) =
                (self.with_numbers(&footprint.reads), self.with_numbers(&footprint.writes));
            let node = activity.carrier(scope, site);
            let is_varied = node.is_some_and(|node| activity.is_varied(node));
            // Only a call's arguments can be followed, and the globals in a body that has a rule.
            if inst.op.is_call() {
                let [reads_global, writes_global] =
                    behind_rules.touches_numbers.get(&key).copied().unwrap_or_default();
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
            reads.retain(|_| node.is_some_and(|node| activity.is_useful(node)));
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
pub fn derive_watched_functions(scope: &Scope, facts: &mut Facts) {
    let staying = staying_original(scope, facts);
    for site in scope.sites().filter(|site| !staying.contains(&site.function)) {
        let key = site.inst.id;
        if facts.overlaps.accesses.watched.contains_key(&key) || facts.overlaps.reused.contains(&key) {
            facts.functions.derived.insert(site.function);
        }
    }
    mark_functions(scope, facts);
}

/// An array is left out, for a call in place would then be slow.
pub fn set_numbers_apart(scope: &Scope, pointers: &Pointers, found: &mut Overlaps) {
    let is_parallel = scope.instances.functions.values().any(Function::is_parallel);
    if scope.request.mode != Mode::Reverse || scope.request.recipe.stage.is_some() || is_parallel {
        return;
    }
    let (mut written, mut others) = (FxHashSet::default(), FxHashSet::default());
    for site in scope.sites() {
        let is_watched = site.inst.op == Op::Store && found.accesses.watched.contains_key(&site.inst.id);
        for target in
            pointers.footprint(site.inst).writes.iter().map(|&cell| pointers.memory.cells[cell].target)
        {
            let is_given = matches!(pointers.memory.origin(target.object), Origin::Given { .. });
            if is_watched && is_given && target.offset == Offset::ZERO { &mut written } else { &mut others }
                .insert(target.object);
        }
    }
    found.lone = &written - &others;
    found.skips_shadows |= !found.lone.is_empty();
}

pub fn find(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    activity: &Activity,
    behind_rules: &BehindRules,
    facts: &mut Facts,
) {
    let (recipe, mut found) = (&scope.request.recipe, Overlaps::default());
    // A later sweep has the caller's shadows only in a product.
    if recipe.level() == 0 || recipe.spec.takes_shadows() {
        Finder { scope, pointers, escape }.watch(activity, behind_rules, facts, &mut found);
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
            found
                .in_place
                .extend(in_place(scope, pointers, escape, site, callee, pullback).map(|own| (key, own)));
        }
        if found.in_place.contains_key(&key) || found.accesses.watched.contains_key(&key) {
            for function in [callee].into_iter().chain(rule.derivative()) {
                if !found.of_rules.contains_key(&function) {
                    let accesses = within(scope, function, |scope, pointers| {
                        Finder { scope, pointers, escape: &ObjectEscape::find(scope, pointers) }.of_rule()
                    });
                    found.of_rules.extend(accesses.map(|accesses| (function, accesses)));
                }
            }
        }
    }
    facts.overlaps = found;
}
