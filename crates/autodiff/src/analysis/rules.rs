//! A pullback sees its references as they were before the call, and its arrays as they were after it. Those that
//! change later are copied.

use gradsmith_ir::*;

use super::{Facts, InstKey, Scope};
use crate::refusal::Refusal;

pub(super) fn plan_snapshots(scope: &Scope, facts: &mut Facts) -> Vec<Diagnostic> {
    let (module, mut errors) = (scope.module, Vec::new());
    for site in scope.sites() {
        let (key, inst) = (InstKey::of(site.inst), site.inst);
        let (Op::CallOriginal(callee), true) = (inst.op, facts.is_ruled(inst)) else { continue };
        let callee = &module.declarations[callee];
        if module.rule(inst.op) == Some(Rule::Numerical) {
            let message =
                format!("the derivative of `{}` is taken by central differences", callee.qualified_name);
            let help = "give gradsmith its definition, or write a custom derivative";
            facts
                .warnings
                .push(scope.diagnostic(site.function, Refusal::new(inst.pos.clone(), message, help)));
        }
        let (Some(Rule::Pullback { pullback: Some(_), .. }), Some(lasting)) =
            (module.rule(inst.op), facts.lasting_arguments.get(&key))
        else {
            continue;
        };
        let makes_object =
            callee.result.passing == Passing::Object || callee.syntax == CallSyntax::Constructor;
        let mut snapshots = Vec::new();
        for (index, (parameter, &(near_lasts, far_lasts))) in
            callee.all_parameters().iter().zip(lasting).enumerate()
        {
            let is_output = (index == 0 && makes_object) || !parameter.ty.is_pointer();
            let size = match parameter.passing {
                _ if is_output => None,
                Passing::Value if near_lasts => None,
                Passing::Value => {
                    rest_of_local(&scope.instances.functions[site.function], inst.args[index], &module.types)
                }
                _ if near_lasts && parameter.ty.points_to_const() => None,
                _ if module.types.contains(parameter.ty.pointee(), &mut Ty::is_pointer) && near_lasts => None,
                _ => Some(module.types.size(parameter.ty.pointee())),
            };
            if !is_output && !(far_lasts && (near_lasts || size.is_some())) {
                let message = format!(
                    "the pullback of `{}` needs what `{}` points to, which is overwritten or freed afterwards",
                    callee.qualified_name, parameter.name
                );
                let help = "pass memory that stays as it is until the requested function returns";
                errors.push(scope.diagnostic(site.function, Refusal::new(inst.pos.clone(), message, help)));
            }
            snapshots.push(size);
        }
        facts.snapshots.insert(key, snapshots);
    }
    facts.warnings.sort();
    facts.warnings.dedup_by(|a, b| a.location == b.location);
    errors
}

/// The bytes from an address to the end of the local that it lies in.
fn rest_of_local(function: &Function, mut address: Value, types: &Types) -> Option<u64> {
    let (definitions, mut offset) = (function.definitions(), 0);
    loop {
        let inst = definitions.get(&address)?;
        let pointee = function.values.ty(*inst.args.first().unwrap_or(&address)).pointee();
        offset += match inst.op {
            Op::Local { .. } => return types.size(pointee).checked_sub(offset),
            Op::Decay => 0,
            Op::Field(index) => types.field(pointee, index).offset,
            Op::Index => u64::try_from(function.values.as_int(inst.args[1])?).ok()? * types.size(pointee),
            _ => return None,
        };
        address = inst.args[0];
    }
}
