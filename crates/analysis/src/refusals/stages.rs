//! What the stages of Hessians, Jacobians and higher orders cannot do.

use gradsmith_ir::*;

use crate::activity::flow::Activity;
use crate::aliasing::memory::ObjectId;
use crate::aliasing::pointers::Pointers;
use crate::facts::Facts;
use crate::program::scope::{Scope, Site};
use crate::refusal::Refusal;

/// What a rule reads through the arguments that get no temporary shadow.
pub(super) fn needing_own_shadows(pointers: &Pointers, facts: &Facts, call: &Inst) -> Vec<ObjectId> {
    let needs_own = |index| !facts.tabled_arrays(call).contains(&index);
    pointers.through_arguments(call, &pointers.footprint(call).reads, needs_own)
}

pub fn check(
    scope: &Scope,
    pointers: &Pointers,
    activity: &Activity,
    facts: &Facts,
    site: Site,
) -> Option<Refusal> {
    let (inst, recipe) = (site.inst, &scope.request.recipe);
    let stage = recipe.stage?;
    let refuse = |message: String, help: &str| Some(Refusal::new(inst.pos.clone(), message, help));
    match inst.op {
        op if recipe.spec.matrix().is_some() && scope.module.message_step(op) == Some(MessageStep::Pass) => refuse(
            "a whole Jacobian or Hessian cannot pass through MPI, as the ranks would have to agree on its columns".into(),
            "use `gradsmith::jacobian_vector_product` or `gradsmith::hessian_vector_product`",
        ),
        Op::Reallocate if !stage.is_last && activity.is_shadowed(scope.result(site)) => {
            refuse("cannot take a second derivative through `realloc`".into(), "use a `std::vector`")
        }
        Op::CallOriginal(callee) if facts.is_ruled(inst) => {
            let callee = &scope.module.declarations[callee];
            let objects = needing_own_shadows(pointers, facts, inst);
            let name = &callee.qualified_name;
            if objects.iter().any(|object| pointers.keyed.contains(object)) {
                return refuse(
                    format!(
                        "the custom derivative of `{name}` needs the tangents of an argument's elements, which this request keeps in a table"
                    ),
                    "state the array's length on the rule, as in `GRADSMITH_LENGTHS(\"x[:n]\")`, copy the values into a local first, or use `gradsmith::jacobian_vector_product`",
                );
            }
            let is_of_numbers = callee.is_of_numbers();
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
            let varied =
                (0..inst.args.len()).filter(|&index| facts.is_active(site.function, inst.args[index]));
            if recipe.is_batched() && (!is_of_numbers || (callee.keeps_state && varied.count() > 1)) {
                return refuse(
                    format!(
                        "a Hessian or a Jacobian cannot pass through `{name}`, which a pushforward calls"
                    ),
                    "compute the value and its tangent in the pushforward itself, or use `gradsmith::jacobian_vector_product`",
                );
            }
            None
        }
        _ => None,
    }
}
