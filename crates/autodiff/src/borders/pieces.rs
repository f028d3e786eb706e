//! The two pieces of `fabs`, `fmin`, `fmax` and `fdim`, and the comparison that picks one; and where a pole lies.

use gradsmith_ir::*;
use gradsmith_partials::singularities::Point;

pub(super) struct Question {
    pub comparison: Comparison,
    pub left: Value,
    pub right: Value,
}

pub(super) fn question(b: &mut Builder, math: Math, args: &[Value]) -> Question {
    let comparison = match math {
        Math::Fabs => Comparison::Lt,
        Math::Fmin => Comparison::Le,
        Math::Fmax => Comparison::Ge,
        _ => Comparison::Gt,
    };
    let right = args.get(1).copied().unwrap_or_else(|| b.number(b.ty(args[0]), 0));
    Question { comparison, left: args[0], right }
}

/// The function's own value, with the slope of the piece that this answer to its question picks.
pub(super) fn with_piece(b: &mut Builder, math: Math, args: &[Value], answer: Value) -> Value {
    let (x, y, ty) = (args[0], args[args.len() - 1], b.ty(args[0]));
    let value = b.value(Op::Math(math), args, ty);
    let piece = match math {
        Math::Fabs => negated_if(b, answer, x),
        Math::Fmin | Math::Fmax => {
            let other_is_nan = b.compare(Comparison::Ne, y, y);
            let is_first = b.binary(BinaryOp::Or, answer, other_is_nan);
            b.select(is_first, x, y)
        }
        _ => {
            let (excess, zero) = (b.sub(x, y), b.number(ty, 0));
            b.select(answer, excess, zero)
        }
    };
    b.value(Op::Graft, &[value, piece], ty)
}

/// The nearest to this argument.
pub(super) fn place_of_pole(b: &mut Builder, point: Point, argument: Value) -> Value {
    let ty = b.ty(argument);
    let place = b.float(ty, point.at.unwrap_or(1.0));
    if point.at.is_some() { place } else { b.value(Op::Math(Math::Copysign), &[place, argument], ty) }
}

pub(super) fn negated_if(b: &mut Builder, condition: Value, value: Value) -> Value {
    let [minus, plus] = [-1, 1].map(|sign| b.number(b.ty(value), sign));
    let sign = b.select(condition, minus, plus);
    b.mul(value, sign)
}
