//! A derivative for constant expressions. It names nothing of the user's, and needs no runtime.

use gradsmith_analysis::CallEffects;
use gradsmith_analysis::refusal::Refusal;
use gradsmith_ir::*;
use gradsmith_optimize::optimize;

use crate::derivative::Derivative;
use crate::nested::plain;
use crate::sweep::Options;
use crate::{borders, composed};

pub(crate) fn differentiate(program: &mut Program) -> Result<Derivative, Vec<Diagnostic>> {
    program.module.declarations.values_mut().for_each(|own| own.home = REQUESTER);
    borders::take_sides(program);
    let mut derivative = composed::differentiate(program, Options::default())?;
    let Program { module, request, .. } = &*program;
    let refuse = |pos: Pos| {
        let message = "with `immediate_mode` a derivative can only compute with numbers and local arrays, and has no tape";
        let help = "use `clad::differentiate` on a function that needs no class, global or allocation, or remove the option";
        vec![Refusal::new(pos, message, help).diagnostic(module, request, &[])]
    };
    let mut stacks = plain::Stacks { execute: request.function, types: Vec::new() };
    for id in callees_first(&derivative.functions, [derivative.entry]) {
        let function = plain::rewrite(module, &derivative.functions[id], &mut stacks, false)
            .map_err(|_| refuse(Pos::at(request.at)))?;
        let (function, mut obstacle) = (optimize(module, function, &CallEffects::default()), None);
        function.body.walk(&mut |inst| {
            if !is_constant_expression(module, &function.values, inst) {
                obstacle.get_or_insert_with(|| inst.pos.clone());
            }
        });
        obstacle.map_or(Ok(()), |pos| Err(refuse(pos)))?;
        derivative.functions[id] = function;
    }
    Ok(derivative)
}

fn is_constant_expression(module: &Module, values: &Values, inst: &Inst) -> bool {
    let is_plain = |&value: &Value| {
        let is_named = |ty: Ty| {
            module.types.record(ty).is_some() || matches!(module.types.def(ty), Some(TypeDef::Enum { .. }))
        };
        !is_named(module.types.element(values.ty(value).innermost()))
            && !matches!(values.constant(value), Some(Const::Global(_) | Const::Function(_)))
    };
    let is_known = match inst.op {
        Op::Convert => !values.ty(inst.args[0]).is_pointer() && !values.ty(inst.result()).is_pointer(),
        Op::Binary(_)
        | Op::Compare(_)
        | Op::Negate
        | Op::Not
        | Op::Select
        | Op::Math(_)
        | Op::Chain
        | Op::Detach
        | Op::Graft
        | Op::SPOIL => true,
        Op::Local { .. } | Op::Index | Op::Decay | Op::Load | Op::Store => true,
        Op::If | Op::For { .. } | Op::Loop { .. } | Op::Call(_) | Op::Fail => true,
        _ => false,
    };
    is_known && inst.args.iter().chain(&inst.results).all(is_plain)
}
