//! Finds and checks the rules for a whole derivative, which have its name: `f_grad`, `f_darg0` and the like.

use gradsmith_ir::*;

use super::requests::Fault;
use crate::link::Linked;
use crate::tree::Mention;

pub(super) fn find(linked: &Linked, module: &Module, request: &mut Request) -> Result<(), Fault> {
    let (function, spec) = (&module.declarations[request.function], request.recipe.spec);
    let rules =
        linked.target().into_iter().flat_map(|target| &target.mentions).filter_map(|mention| match mention {
            Mention::WholeRule(index) => Some(index),
            _ => None,
        });
    let named = |name: &str| {
        rules
            .clone()
            .map(|&index| linked.id((REQUESTER, index)))
            .find(|&id| module.declarations[id].name == name)
    };
    // An object's storage would be one more parameter.
    if let Some(rule) = named(&request.name).filter(|_| function.makes_object()) {
        return Err(unusable(&module.declarations[rule], "write a `_pushforward` rule in its place"));
    }
    let result = function.result.ty.innermost();
    if let Some(rule) = named(&request.name).filter(|_| !spec.estimates_error) {
        let adjoint = |&index: &usize| match function.parameters[index].ty {
            ty if ty.is_pointer() => ty.unqualified(),
            ty => ty.pointer(),
        };
        let (further, returned) = match (spec.interface, spec.directions) {
            (Interface::Adjoints | Interface::Vector, _) => {
                (request.parameters.iter().map(adjoint).collect(), Ty::VOID)
            }
            (Interface::Arguments, _) => (Vec::new(), result),
            (Interface::List, Directions::Columns(Matrix::Hessian { .. })) => {
                (vec![result.pointer()], Ty::VOID)
            }
            (Interface::List, _) => {
                return Err(unusable(
                    &module.declarations[rule],
                    "remove it, or write a `_pushforward` rule",
                ));
            }
        };
        check(&module.declarations[rule], function, &further, returned)?;
        request.recipe.given = Some(rule);
    } else if spec.is_higher_order() {
        for &index in
            request.parameters.iter().filter(|&&index| function.all_parameters()[index].ty.is_float())
        {
            let Some(rule) = named(&format!("{}_darg{index}", function.name)) else { continue };
            // The rule runs beside the original, so neither may change what the other reads.
            if function.parameters.iter().any(|own| own.ty.is_pointer() && !own.ty.points_to_const()) {
                return Err(unusable(&module.declarations[rule], "write a `_pushforward` rule in its place"));
            }
            check(&module.declarations[rule], function, &[], result)?;
            request.recipe.given_slopes.push((index, rule));
        }
    }
    Ok(())
}

fn check(rule: &Declaration, function: &Declaration, further: &[Ty], returned: Ty) -> Result<(), Fault> {
    let fits = rule.parameters[function.parameters.len()..]
        .iter()
        .map(|own| (own.ty, own.passing))
        .eq(further.iter().map(|&ty| (ty, Passing::Value)));
    let is_usable = fits && rule.result.ty == returned && rule.syntax != CallSyntax::Unreachable;
    is_usable
        .then_some(())
        .ok_or_else(|| unusable(rule, "give it the parameters and the result of `execute`"))
}

fn unusable(rule: &Declaration, help: &str) -> Fault {
    (format!("cannot apply `{}` to this request", rule.qualified_name), help.into())
}
