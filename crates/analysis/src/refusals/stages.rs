//! What the stages of Hessians, Jacobians and higher orders cannot do.

use gradsmith_ir::*;

use crate::activity::flow::Activity;
use crate::activity::inputs::writes_memory;
use crate::aliasing::memory::Origin;
use crate::aliasing::pointers::Pointers;
use crate::escape::objects::ObjectEscape;
use crate::facts::Facts;
use crate::program::scope::{Scope, Site};
use crate::refusal::{self, Refusal};

pub fn check(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    activity: &Activity,
    facts: &Facts,
    site: Site,
) -> Option<Refusal> {
    let (inst, recipe) = (site.inst, &scope.request.recipe);
    let stage = recipe.stage?;
    let refuse = |message: String, help: &str| Some(Refusal::new(inst.pos.clone(), message, help));
    match inst.op {
        Op::Reallocate if !stage.is_last && activity.is_shadowed(scope.result(site)) => {
            refuse("cannot take a second derivative through `realloc`".into(), "use a `std::vector`")
        }
        Op::CallOriginal(callee) if facts.is_ruled(inst) => {
            let callee = &scope.module.declarations[callee];
            let mut objects = pointers.footprint(inst).reads.iter().map(|&cell| pointers.object_of(cell));
            let name = &callee.qualified_name;
            if objects.any(|object| pointers.keyed.contains(&object)) {
                return refuse(
                    format!(
                        "the custom derivative of `{name}` needs the tangent of an array whose length is not known"
                    ),
                    "copy the values into a local first, or use `gradsmith::jacobian_vector_product`",
                );
            }
            let is_number = |own: &Parameter| {
                !own.ty.is_pointer()
                    || (own.passing == Passing::Reference
                        && own.ty.points_to_const()
                        && own.ty.pointee().is_float())
            };
            let is_of_numbers = callee.all_parameters().iter().all(is_number) && callee.result.ty.is_float();
            let has_pullback = matches!(scope.module.rule(inst.op), Some(Rule::Pullback { .. }));
            if has_pullback && scope.request.mode == Mode::Forward {
                return refuse(
                    format!("cannot take a second derivative through a direct call of the rule `{name}`"),
                    "call the function that it is the rule of",
                );
            }
            if scope.request.mode == Mode::Reverse && !is_of_numbers && !has_pullback {
                return refuse(
                    format!(
                        "cannot take a second derivative through `{name}`, which its own pushforward calls"
                    ),
                    "compute the value in the pushforward itself",
                );
            }
            check_repeat(scope, pointers, escape, site)
        }
        _ => check_repeat(scope, pointers, escape, site),
    }
}

/// The heap memory of a string or an exception counts as the outside's, but ends with its owner.
fn writes_only_own_objects(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    site: Site,
    callee: &Declaration,
) -> bool {
    let (types, parameters) = (&scope.module.types, callee.all_parameters());
    let is_harmless = |(index, parameter): (usize, &Parameter)| {
        let is_own = || pointers.objects(scope.arg(site, index)).all(|object| !escape.outlives_run(object));
        !parameter.ty.is_pointer()
            || parameter.ty.points_to_const()
            || (types.record(parameter.ty.pointee()).is_some()
                && !types.reaches_float(parameter.ty)
                && is_own())
    };
    parameters.len() == site.inst.args.len() && parameters.iter().enumerate().all(is_harmless)
}

/// Refuses what cannot be undone before the next column.
fn check_repeat(scope: &Scope, pointers: &Pointers, escape: &ObjectEscape, site: Site) -> Option<Refusal> {
    if !scope.request.recipe.keeps_journal() {
        return None;
    }
    let inst = site.inst;
    let lasts = |object| escape.outlives_run(object);
    let targets = || pointers.objects(scope.arg(site, 0));
    let is_passing = |object| !lasts(object) && pointers.memory.origin(object) != Origin::Constant;
    let writes_lasting =
        || pointers.footprint(inst).writes.iter().any(|&cell| lasts(pointers.object_of(cell)));
    let mut undefined = None;
    let what = match inst.op {
        op if op.effects().frees && targets().any(lasts) => "free or resize the caller's memory".into(),
        _ if writes_memory(inst) && targets().any(lasts) && targets().any(is_passing) => {
            "write through a pointer that leads now to the caller's memory and now to its own".into()
        }
        Op::CallOriginal(id) | Op::CallVirtual(id) if !scope.module.is_fallback(inst.op) => {
            let callee = &scope.module.declarations[id];
            let is_safe = match scope.module.rule(inst.op) {
                Some(_) => !writes_lasting() && !callee.keeps_state,
                None if callee.never_returns => true,
                None => match callee.effect {
                    Effect::Unknown | Effect::Reads | Effect::Draws | Effect::Waits | Effect::Hides => false,
                    Effect::Formats | Effect::Prints | Effect::Writes | Effect::Locks => true,
                    _ => !writes_lasting() || writes_only_own_objects(scope, pointers, escape, site, callee),
                },
            };
            if !is_safe
                && !callee.standard
                && !matches!(callee.body, Err(Missing::Replaced(_) | Missing::Definition))
            {
                return Some(refusal::without_body(
                    scope.module,
                    id,
                    inst.pos.clone(),
                    inst.op != Op::CallOriginal(id),
                ));
            }
            undefined = refusal::undefined_symbol(callee);
            (!is_safe).then(|| format!("call `{}`, whose effects cannot be undone", callee.qualified_name))?
        }
        _ => return None,
    };
    let refusal = Refusal::new(
        inst.pos.clone(),
        format!("a Hessian or Jacobian runs the function once for each input, so it may not {what}"),
        "do that before the call, or use `gradsmith::hessian_vector_product` or `gradsmith::jacobian_vector_product`; declare a function that changes nothing with `__attribute__((pure))`",
    );
    Some(refusal.unless_defined(undefined))
}
