//! Runs the analyses of a request, each after those that it builds on.

use gradsmith_ir::*;

use crate::activity::{flow, functions, inputs, shadows};
use crate::aliasing::points_to;
use crate::escape::objects::ObjectEscape;
use crate::facts::Facts;
use crate::program::instances::Instances;
use crate::program::scope::Scope;
use crate::storage::{heap, stability, unwinding};
use crate::{overlaps, primitives, refusals, rules, threads};

pub fn analyse(
    module: &Module,
    request: &Request,
    instances: &Instances,
    is_monitored: bool,
) -> Result<Facts, Vec<Diagnostic>> {
    let scope = &Scope::new(module, request, instances);
    let pointers = &points_to::solve(scope);
    let mut escape = ObjectEscape::find(scope, pointers);
    let activity = &flow::solve(scope, pointers, &escape);

    let mut facts = Facts::default();
    shadows::find(scope, pointers, &escape, activity, &mut facts);
    inputs::find(scope, pointers, &mut facts);
    functions::mark_functions(scope, &mut facts);
    let threads = threads::sharing::find(scope, pointers, &escape, &mut facts);
    refuse(refusals::checks::refusals(scope, pointers, &escape, activity, &facts, &threads))?;
    let (behind_rules, mut errors) = rules::globals::check(scope, pointers, activity, &mut facts);
    errors.extend(rules::globals::check_given_slopes(scope, pointers));
    refuse(errors)?;

    overlaps::find(scope, pointers, &escape, activity, &behind_rules, &mut facts);
    if is_monitored {
        overlaps::derive_watched_functions(scope, &mut facts);
    } else {
        overlaps::set_numbers_apart(scope, pointers, &mut facts.overlaps);
    }
    if request.recipe.stage.is_none_or(|stage| stage.is_last) {
        escape.note_moves(scope, pointers, &facts);
        unwinding::watch_allocations(scope, pointers, &escape, &mut facts);
    }
    let mut lasting = stability::LastingArguments::default();
    if request.mode == Mode::Reverse {
        escape.note_moves(scope, pointers, &facts);
    }
    heap::find(scope, pointers, &escape, activity, &mut facts);
    if request.mode == Mode::Reverse {
        lasting = stability::find(scope, pointers, &escape, &behind_rules.changed_loads, &mut facts);
    }
    refuse(rules::arguments::plan_snapshots(scope, pointers, &escape, activity, &lasting, &mut facts))?;
    primitives::find(scope, is_monitored, &mut facts);
    Ok(facts)
}

fn refuse(errors: Vec<Diagnostic>) -> Result<(), Vec<Diagnostic>> {
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}
