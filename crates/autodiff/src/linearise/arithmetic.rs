//! Pure operations: the tangent of a number from the table of partials, and the shadow of an address.

use gradsmith_ir::*;
use gradsmith_partials::{self as partials, Term};

use crate::duals::Duals;

pub(super) fn pure<'a>(duals: &mut Duals<'a>, inst: &'a Inst) {
    if inst.op == Op::Border(BorderOp::Piece)
        && duals.context.request.recipe.stage.is_none_or(|own| own.is_last)
    {
        let value = duals.get(inst.args[0]);
        duals.set(inst.result(), value);
    } else {
        duals.copy(inst);
    }
    let (result, ty) = (inst.result(), duals.ty(inst.result()));
    if !duals.is_active(result) {
        return;
    }
    let mut args = duals.get_all(&inst.args);
    let dual = if inst.op == Op::Select {
        let (then, otherwise) = (duals.dual(inst.args[1]), duals.dual(inst.args[2]));
        duals.b.value(Op::Select, &[args[0], then, otherwise], ty.unqualified())
    } else if ty.is_pointer() {
        args[0] = duals.dual(inst.args[0]);
        duals.b.value(inst.op, &args, ty.unqualified())
    } else {
        let first = duals.b.values.next_value();
        let tangent = tangent(duals, inst, &args);
        duals
            .provenance
            .slopes
            .extend((first.as_u32()..duals.b.values.next_value().as_u32()).map(Value::from_u32));
        tangent
    };
    duals.set_dual(result, dual);
}

fn tangent(duals: &mut Duals, inst: &Inst, args: &[Value]) -> Value {
    let (result, ty) = (duals.get(inst.result()), duals.ty(inst.result()));
    let constants: Vec<Option<f64>> = args.iter().map(|&arg| duals.b.values.as_float(arg)).collect();
    let is_square = inst.op == Op::Binary(BinaryOp::Mul) && inst.args[0] == inst.args[1];
    let mut sum = None;
    for (index, &arg) in inst.args.iter().enumerate().skip(usize::from(is_square)) {
        if !duals.is_active(arg) || partials::is_flat(inst.op, index) {
            continue;
        }
        let (tangent, b) = (duals.dual(arg), &mut duals.b);
        let tangent = b.convert(tangent, ty);
        let term =
            partials::slope(inst.op, index, &constants).apply(b, tangent, ty, &mut |term| match *term {
                Term::Arg(index) => Some(args[index]),
                Term::Result => Some(result),
                _ => None,
            });
        let term = if is_square { b.with_number(BinaryOp::Mul, term, 2) } else { term };
        sum = Some(sum.map_or(term, |sum| b.add(sum, term)));
    }
    sum.expect("an active result has an active argument")
}
