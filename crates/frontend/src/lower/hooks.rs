//! The calls by which a derivative reports the numbers that it rounds and reads. Each rounding is an identity with a
//! pullback, so reverse mode needs to know nothing of errors.

use gradsmith_ir::*;

use super::Lowerer;

const FLOATS: [Ty; 3] = [Ty::FLOAT, Ty::DOUBLE, Ty::LONG_DOUBLE];

pub(super) fn declare(module: &mut Module, request: &Request) -> Hooks {
    let mut hooks = Hooks::default();
    let estimates = request.recipe.spec.estimates_error;
    if !(estimates || (request.recipe.is_checked && request.recipe.spec.takes_shadows())) {
        return hooks;
    }
    let text = Ty::CHAR.qualified_pointer(true, false);
    let mut add = |name: &str, parameters: &[Ty], result: Ty, body: Missing| {
        let parameter = |&ty: &Ty| Parameter { name: String::new(), ty, passing: Passing::Value };
        let qualified_name = format!("gradsmith::watch::{name}");
        module.declarations.push(Declaration {
            syntax: CallSyntax::Free(qualified_name.clone()),
            qualified_name,
            system: true,
            standard: true,
            effect: Effect::Formats,
            overloaded: true,
            body: Err(body),
            ..Declaration::made_up(
                name,
                request.at,
                REQUESTER,
                parameters.iter().map(parameter).collect(),
                parameter(&result),
            )
        })
    };
    for ty in FLOATS {
        let pullback =
            Some(add("rounded_pullback", &[ty, text, ty, ty.pointer(), text], Ty::VOID, Missing::Definition));
        let rule = Rule::Pullback { forward: RuleForward::Original, pullback, state: None };
        hooks.rounded.extend(estimates.then(|| add("rounded", &[ty, text], ty, Missing::Replaced(rule))));
        let address = ty.qualified_pointer(true, true);
        hooks.touch.push(add("touch", &[address, address, Ty::INT], Ty::VOID, Missing::Definition));
    }
    hooks.finish = Some(add("finish", &[], Ty::VOID, Missing::Definition));
    hooks
}

impl Lowerer<'_> {
    /// The value that the user's code stores at `address`, marked as rounded if the request estimates errors.
    pub(super) fn rounded(&mut self, address: Value, value: Value) -> Value {
        let (ty, module) = (self.b.ty(value), self.b.module);
        let hook = self.hooks.rounded.iter().find(|&&hook| module.declarations[hook].result.ty == ty);
        let Some(&hook) = hook
            .filter(|_| self.source.standard_name.is_none() && self.source.part.is_none() && !self.is_exact)
        else {
            return value;
        };
        // A copy of a variable is exact, unless it narrows.
        let source = match self.b.definition(value) {
            Some((Op::Convert, &[source]))
                if module.types.size(self.b.ty(source)) <= module.types.size(ty) =>
            {
                source
            }
            _ => value,
        };
        if let Some((Op::Load, &[variable])) = self.b.definition(source)
            && matches!(self.b.definition(variable), Some((Op::Local { .. }, _)))
        {
            return value;
        }
        let mut named = address;
        while self.b.values.name(named).is_none()
            && let Some((_, &[base, ..])) = self.b.definition(named)
        {
            named = base;
        }
        let name = self.b.values.name(named).map_or("return_expr".into(), Name::clone);
        let name = self.b.string(name.as_bytes());
        self.b.value(Op::CallOriginal(hook), &[value, name], ty)
    }
}
