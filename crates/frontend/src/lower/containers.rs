//! The listed parameters whose adjoints cannot be their shadows, as the two may be laid out differently.

use gradsmith_ir::*;

use super::requests::Fault;
use crate::tree;

pub(super) fn has_nodes(types: &Types, ty: Ty) -> bool {
    types.reaches(ty, |part| types.record(part).is_some_and(|record| record.has_float_nodes))
}

pub(super) fn declare(
    target: &tree::Target,
    module: &mut Module,
    request: &Request,
) -> Result<Vec<Container>, Fault> {
    let (function, Recipe { spec, venue, .. }) = (&module.declarations[request.function], &request.recipe);
    let (all, first) = (function.all_parameters(), usize::from(function.result.passing == Passing::Object));
    let is_served = spec.sweeps() == [Mode::Reverse] && spec.matrix().is_none() && *venue == Venue::Host;
    let mut containers = Vec::new();
    for &parameter in &request.parameters {
        let is_tabled = has_nodes(&module.types, all[parameter].ty);
        let pairing = target.containers.iter().find(|(index, _)| first + index == parameter);
        let help = match pairing {
            Some((_, pairing)) if is_served => {
                let result =
                    Parameter { name: String::new(), ty: Ty::VOID.pointer(), passing: Passing::Value };
                let finder = module.declarations.push(Declaration {
                    syntax: CallSyntax::Free(format!("gradsmith::keyed::finder<{pairing}>")),
                    system: true,
                    standard: true,
                    effect: Effect::Computes,
                    ..Declaration::made_up("finder", request.at, REQUESTER, Vec::new(), result)
                });
                containers.push(Container { parameter, finder, is_tabled });
                continue;
            }
            _ if !is_tabled => continue,
            Some(_) => "ask for a gradient, or pass the values in a vector or an array",
            None => {
                "pass a map, a list or a deque by reference, in no class that has pointers to numbers; or list only the other parameters"
            }
        };
        let name = &all[parameter].name;
        return Err((
            format!(
                "cannot differentiate in `{name}`, as the adjoint of a list, deque, set or map may be laid out in another order"
            ),
            help.into(),
        ));
    }
    Ok(containers)
}
