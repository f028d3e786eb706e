//! A rule carries derivatives through the arguments and the result of its function, and runs in the reverse sweep
//! with globals as they are by then. This refuses the calls for which that is not enough.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::access::Access;
use crate::activity::flow::Activity;
use crate::aliasing::memory::{Cell, ObjectId, Origin};
use crate::aliasing::pointers::Pointers;
use crate::effects::globals::{
    ANY, EffectsOfRules, GlobalEffects, Places, global_of, is_behind_pointer, may_overlap,
};
use crate::facts::Facts;
use crate::program::scope::{Scope, Site};
use crate::program::timeline::{Time, Timeline};
use crate::refusal::Refusal;

/// A larger global is not worth comparing before and after each call of a function with no definition.
const LARGEST_COMPARED: u64 = 4096;
const WHOLE_CALL: Time = Time { first: 0, last: usize::MAX, is_conditional: false };

/// A read or a write of a global, somewhere in the request.
#[derive(Clone, Copy)]
struct Use {
    cell: Cell,
    time: Time,
    is_varied: bool,
    is_useful: bool,
    /// It is one of the effects of a function that has a rule.
    is_hidden: bool,
    /// It may be made only to fill a table or a cache.
    is_lazy: bool,
}

#[derive(Default)]
struct Uses {
    reads: Vec<Use>,
    writes: Vec<Use>,
}

struct Call<'a> {
    site: Site<'a>,
    callee: DeclId,
    rule: Rule,
    time: Time,
    is_varied: bool,
    is_useful: bool,
    effects: GlobalEffects,
    of_pullback: GlobalEffects,
    /// The places that it is given as arrays with lengths, and whether it may write each. Code with no definition is
    /// taken to reach them in no other way.
    arrays: Vec<(ObjectId, bool)>,
}

/// What the functions that have rules do to globals, which no footprint shows.
#[derive(Default)]
pub struct BehindRules {
    /// Loads of globals that a rule, or a function that has one, may write.
    pub changed_loads: FxHashSet<InstId>,
    /// For each call of such a function: whether its body reads numbers in globals, and whether it writes any.
    pub touches_numbers: FxHashMap<InstId, [bool; 2]>,
}

pub fn check(
    scope: &Scope,
    pointers: &Pointers,
    activity: &Activity,
    facts: &mut Facts,
) -> (BehindRules, Vec<Diagnostic>) {
    let (module, hooks) = (scope.module, &scope.request.recipe.hooks);
    let with_rule = |site: Site<'_>| match site.inst.op {
        Op::CallOriginal(callee) if !hooks.rounded.contains(&callee) => {
            Some((callee, module.rule(site.inst.op)?))
        }
        _ => None,
    };
    if scope.sites().all(|site| with_rule(site).is_none()) {
        return Default::default();
    }
    let (places, timeline) = (Places::find(scope, pointers), Timeline::new(scope.instances));
    let mut of_rules = EffectsOfRules { scope, known: FxHashMap::default() };
    let (mut uses, mut calls) = (Uses::default(), Vec::new());
    for site in scope.sites() {
        let (inst, time) = (site.inst, timeline.of(site.inst));
        let node = activity.carrier(scope, site);
        let (is_varied, is_useful) =
            node.map_or((false, false), |node| (activity.is_varied(node), activity.is_useful(node)));
        let used = |&cell: &Cell| Use { cell, time, is_varied, is_useful, is_hidden: false, is_lazy: false };
        let [reads, writes] = places.touched(scope, pointers, site);
        uses.reads.extend(reads.iter().map(used));
        uses.writes.extend(writes.iter().map(used));
        let Some((callee, rule)) = with_rule(site) else { continue };
        let of_pullback = match rule {
            Rule::Pullback { pullback: Some(pullback), .. } if facts.is_ruled(inst) => of_rules.of(pullback),
            _ => GlobalEffects::default(),
        };
        let mut effects = of_rules.of(callee);
        if let Rule::Pushforward(instead) | Rule::Pullback { forward: RuleForward::Given(instead), .. } = rule
        {
            let own = of_rules.of(instead);
            effects.writes.extend(own.writes.iter().filter(|cell| cell.target.object != ANY));
            effects.varied.extend(own.varied);
        }
        uses.writes.extend(effects.writes.iter().map(|cell| Use {
            is_varied: is_varied && effects.varied.contains(cell),
            is_hidden: true,
            is_lazy: !effects.unconditional.contains(cell) && !effects.varied.contains(cell),
            ..used(cell)
        }));
        let (declaration, mut arrays) = (&module.declarations[callee], Vec::new());
        for &ArrayLength { parameter, .. } in &declaration.lengths {
            let is_writable = !declaration.all_parameters()[parameter].ty.points_to_const();
            let targets = places.at(pointers, scope.arg(site, parameter));
            arrays.extend(targets.iter().map(|target| (target.object, is_writable)));
        }
        calls.push(Call { site, callee, rule, time, is_varied, is_useful, effects, of_pullback, arrays });
    }
    // A listed parameter whose address is put in a global is active on entry, and may be an output.
    for &object in &pointers.inputs {
        let is_useful = pointers.memory.origin(object) != Origin::Given { is_output: false };
        for target in places.escaped(object) {
            let cell = Cell::whole(target.object, Access::FLOATS);
            let own =
                Use { cell, time: WHOLE_CALL, is_varied: true, is_useful, is_hidden: false, is_lazy: false };
            uses.reads.push(own);
            uses.writes.push(own);
        }
    }

    let mut behind = BehindRules::default();
    let mut written: Vec<Cell> = Vec::new();
    for &cell in calls.iter().flat_map(|call| call.effects.writes.iter().chain(&call.of_pullback.writes)) {
        written.extend((!written.contains(&cell)).then_some(cell));
    }
    for site in scope.sites().filter(|site| site.inst.op == Op::Load) {
        let [reads, _] = places.touched(scope, pointers, site);
        if reads.iter().any(|read| written.iter().any(|write| may_overlap(module, read, write))) {
            behind.changed_loads.insert(site.inst.id);
        }
    }

    let mut errors = Vec::new();
    for call in &calls {
        let key = call.site.inst.id;
        let touches = [&call.effects.reads, &call.effects.writes].map(|cells| {
            cells.iter().any(|cell| cell.target.object != ANY && cell.kinds.overlaps(Access::FLOATS))
        });
        behind.touches_numbers.insert(key, touches);
        if scope.request.recipe.venue == Venue::Host && !facts.is_on_gpu(call.site.function) {
            facts.rules.compared_globals.insert(key, compared(module, call, &uses));
        }
        errors.extend(refusal(scope, call, &uses));
    }
    errors.sort();
    errors.dedup_by(|a, b| a.location == b.location);
    (behind, errors)
}

/// In a second derivative, a rule such as `f_darg0` runs just before the original.
pub fn check_given_slopes(scope: &Scope, pointers: &Pointers) -> Option<Diagnostic> {
    let (module, recipe) = (scope.module, &scope.request.recipe);
    let mut of_rules = EffectsOfRules { scope, known: FxHashMap::default() };
    recipe.given_slopes.iter().filter(|_| recipe.level() == 0).find_map(|&(_, rule)| {
        let (written, read) = (of_rules.of(rule).unconditional, of_rules.in_body(scope, pointers).exposed);
        let cell = written.iter().find(|write| read.iter().any(|read| may_overlap(module, read, write)))?;
        let (name, global) =
            (&module.declarations[rule].qualified_name, &module.globals[global_of(cell)?].name);
        let message = format!(
            "cannot apply `{name}` to this request, as it writes `{global}`, which the original reads"
        );
        let refusal =
            Refusal::new(Pos::at(scope.request.at), message, "write a `_pushforward` rule in its place");
        Some(scope.diagnostic(scope.instances.root, refusal))
    })
}

fn floats(cell: &Cell) -> Cell {
    Cell { kinds: cell.kinds.only(Access::FLOATS), ..*cell }
}

/// The reads that would miss a derivative if the call wrote there.
fn later_reads<'a>(call: &'a Call, is_varied: bool, uses: &'a Uses) -> impl Iterator<Item = &'a Use> {
    uses.reads.iter().filter(move |read| {
        read.is_useful && (is_varied || read.is_varied) && call.time.may_precede(read.time)
    })
}

/// A library seldom writes to the user's globals, so with no definition to go by, that is checked at run time.
fn compared(module: &Module, call: &Call, uses: &Uses) -> Vec<GlobalId> {
    let mut globals = Vec::new();
    for write in call.effects.writes.iter().filter(|cell| cell.target.object == ANY).take(1) {
        let reads = later_reads(call, call.is_varied, uses).map(|read| read.cell);
        let reads = reads.filter(|read| !call.arrays.contains(&(read.target.object, true)));
        let at_risk =
            reads.filter(|read| !is_behind_pointer(read) && may_overlap(module, read, &floats(write)));
        globals.extend(at_risk.filter_map(|read| global_of(&read)));
    }
    globals.sort_unstable();
    globals.dedup();
    globals.retain(|&id| {
        let Global { address, access, .. } = &module.globals[id];
        *access != GlobalAccess::Unreachable && module.types.size(address.pointee()) <= LARGEST_COMPARED
    });
    globals
}

fn refusal(scope: &Scope, call: &Call, uses: &Uses) -> Option<Diagnostic> {
    let (module, effects) = (scope.module, &call.effects);
    let name = &module.declarations[call.callee].qualified_name;
    let is_named = |cell: &&Cell| cell.target.object != ANY;
    let spelled = |cell: &Cell| match global_of(cell).map(|id| &module.globals[id].name) {
        Some(global) if is_behind_pointer(cell) => format!("what `{global}` points to"),
        Some(global) => format!("`{global}`"),
        None => "a global".into(),
    };
    let matters = call.rule != Rule::Constant
        && (call.is_useful
            || effects.writes.iter().filter(is_named).any(|cell| cell.kinds.overlaps(Access::FLOATS)));
    let read_varied = uses.writes.iter().find_map(|write| {
        // What one such call leaves for another is all that counts between them.
        let reads = if write.is_hidden { &effects.exposed } else { &effects.reads };
        let is_unknown = write.cell.target.object == ANY;
        let is_at_risk = matters
            && write.is_varied
            && write.time.may_precede(call.time)
            && !(is_unknown && write.is_hidden);
        let is_given = call.arrays.iter().any(|&(place, _)| place == write.cell.target.object);
        let is_read = |read: &&Cell| {
            is_at_risk
                && (is_named(read) || !(is_unknown || is_given))
                && may_overlap(module, &floats(read), &write.cell)
        };
        let read = reads.iter().find(is_read)?;
        Some((if is_named(&read) { *read } else { write.cell }, !is_named(&read)))
    });
    let written_varied = effects.writes.iter().filter(is_named).find(|write| {
        later_reads(call, call.is_varied && effects.varied.contains(write), uses)
            .any(|read| may_overlap(module, &floats(write), &read.cell))
    });
    let outdated = call.of_pullback.exposed.iter().find(|read| {
        let is_later =
            |write: &&Use| is_named(&&write.cell) && !write.is_lazy && call.time.may_precede(write.time);
        uses.writes.iter().filter(is_later).any(|write| may_overlap(module, read, &write.cell))
    });

    const PASS_IT: &str = "pass the value as an argument, or remove the rule";
    let (message, help) = match (read_varied, written_varied, outdated) {
        (Some((cell, false)), ..) => (
            format!(
                "`{name}` reads {}, which may hold a differentiated value that its rule cannot follow",
                spelled(&cell)
            ),
            PASS_IT,
        ),
        (Some((cell, true)), ..) => (
            format!(
                "`{name}` runs code with no definition, which may read the differentiated value in {}",
                spelled(&cell)
            ),
            "give gradsmith the source that defines it, or keep that value in a local",
        ),
        (_, Some(cell), _) => (
            format!(
                "`{name}`, which has a rule or an annotation, writes {}, whose derivative is needed afterwards",
                spelled(cell)
            ),
            PASS_IT,
        ),
        (.., Some(cell)) => (
            format!("the pullback of `{name}` reads {}, which is overwritten after the call", spelled(cell)),
            PASS_IT,
        ),
        _ => return None,
    };
    let diagnostic =
        scope.diagnostic(call.site.function, Refusal::new(call.site.inst.pos.clone(), message, help));
    let undefined = effects.undefined.iter().find_map(|&id| module.declarations[id].symbol.clone());
    Some(Diagnostic { remedy: undefined.map(Remedy::Definition), ..diagnostic })
}
