//! Operators and conversions, on scalars or lane by lane.

use std::array::from_fn;

use gradsmith_ir::*;

use crate::{Datum, Trap};

/// The number that an integer of this type stands for.
pub(crate) fn exact(types: &Types, ty: Ty, number: i64) -> i128 {
    if types.is_signed(ty) { number.into() } else { (number as u64).into() }
}

pub(crate) fn binary(types: &Types, op: BinaryOp, ty: Ty, left: Datum, right: Datum) -> Result<Datum, Trap> {
    use BinaryOp::*;
    let real = |left: f64, right: f64| [left + right, left - right, left * right, left / right][op as usize];
    Ok(match (op, left, right) {
        (_, Datum::Int(left), Datum::Int(right)) => Datum::Int(integer(types, op, ty, left, right)?),
        (_, Datum::Float(left), Datum::Float(right)) => Datum::rounded(ty, real(left, right)),
        (_, Datum::Lanes(left), Datum::Lanes(right)) => {
            Datum::lanes(ty, |lane| real(left[lane], right[lane]))
        }
        (_, Datum::Mask(left), Datum::Mask(right)) => Datum::Mask(from_fn(|lane| match op {
            And => left[lane] & right[lane],
            Or => left[lane] | right[lane],
            Add => left[lane].wrapping_add(right[lane]),
            _ => left[lane] ^ right[lane],
        })),
        // A choice between truths is folded to these, so one side may settle them.
        (And, Datum::Int(0), _) | (And, _, Datum::Int(0)) => Datum::Int(0),
        (Or, Datum::Int(1), _) | (Or, _, Datum::Int(1)) if ty == Ty::BOOL => Datum::Int(1),
        (Div | Rem, _, Datum::Undefined) if types.integer(ty).is_some() => return Err(Trap::Undefined),
        _ => Datum::Undefined,
    })
}

fn integer(types: &Types, op: BinaryOp, ty: Ty, left: i64, right: i64) -> Result<i64, Trap> {
    use BinaryOp::*;
    // Narrow types are promoted to `int`, and converted back.
    let (bits, is_signed) = types.integer(ty).expect("it is an integer");
    let [a, b] = [left, right].map(|number| exact(types, ty, number));
    let result = match op {
        Div | Rem if b == 0 => return Err(Trap::BadOperand),
        Shl | Shr if !(0..bits.max(32).into()).contains(&right) => return Err(Trap::BadOperand),
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div => a / b,
        Rem => a % b,
        Shl => a << right,
        Shr => a >> right,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
    };
    let may_wrap = !is_signed || bits < 32 || op == Shl || (types.signed_overflow_wraps && op != Div);
    if may_wrap || types.range(ty).contains(&result) {
        Ok(types.wrap(ty, result as i64))
    } else {
        Err(Trap::SignedOverflow)
    }
}

pub(crate) fn negate(types: &Types, ty: Ty, operand: Datum) -> Result<Datum, Trap> {
    match operand {
        Datum::Float(number) => Ok(Datum::Float(-number)),
        Datum::Lanes(numbers) => Ok(Datum::Lanes(numbers.map(|number| -number))),
        _ => binary(types, BinaryOp::Sub, ty, Datum::Int(0), operand),
    }
}

pub(crate) fn not(operand: Datum) -> Datum {
    match operand {
        Datum::Int(truth) => Datum::truth(truth == 0),
        Datum::Mask(truths) => Datum::Mask(truths.map(|truth| !truth)),
        _ => Datum::Undefined,
    }
}

/// `ty` is that of the operands.
pub(crate) fn compare(types: &Types, comparison: Comparison, ty: Ty, left: Datum, right: Datum) -> Datum {
    match (left, right) {
        (Datum::Int(left), Datum::Int(right)) => {
            Datum::truth(comparison.holds(exact(types, ty, left), exact(types, ty, right)))
        }
        (Datum::Float(left), Datum::Float(right)) => Datum::truth(comparison.holds(left, right)),
        (Datum::Lanes(left), Datum::Lanes(right)) => {
            Datum::mask(|lane| comparison.holds(left[lane], right[lane]))
        }
        (Datum::Mask(left), Datum::Mask(right)) => {
            Datum::mask(|lane| comparison.holds(left[lane], right[lane]))
        }
        _ => Datum::Undefined,
    }
}

pub(crate) fn select(condition: Datum, then: Datum, otherwise: Datum) -> Datum {
    match (condition, then, otherwise) {
        (Datum::Int(0), ..) => otherwise,
        (Datum::Int(_), ..) => then,
        (Datum::Mask(truths), Datum::Lanes(then), Datum::Lanes(otherwise)) => {
            Datum::Lanes(from_fn(|lane| if truths[lane] != 0 { then[lane] } else { otherwise[lane] }))
        }
        (Datum::Mask(truths), Datum::Mask(then), Datum::Mask(otherwise)) => {
            Datum::Mask(from_fn(|lane| if truths[lane] != 0 { then[lane] } else { otherwise[lane] }))
        }
        _ => Datum::Undefined,
    }
}

pub(crate) fn chain(ty: Ty, derivative: Datum, slope: Datum) -> Datum {
    let product =
        |derivative: f64, slope: f64| if derivative == 0.0 { derivative } else { derivative * slope };
    match (derivative, slope) {
        (Datum::Float(0.0), _) => derivative,
        (Datum::Float(derivative), Datum::Float(slope)) => Datum::rounded(ty, derivative * slope),
        (Datum::Lanes(derivatives), Datum::Lanes(slopes)) => {
            Datum::lanes(ty, |lane| product(derivatives[lane], slopes[lane]))
        }
        _ => Datum::Undefined,
    }
}

pub(crate) fn convert(types: &Types, from: Ty, to: Ty, operand: Datum) -> Datum {
    match operand {
        Datum::Int(number) if to == Ty::FLOAT => Datum::Float((exact(types, from, number) as f32).into()),
        Datum::Int(number) if to.is_float() => Datum::Float(exact(types, from, number) as f64),
        Datum::Int(number) => Datum::Int(types.wrap(to, number)),
        Datum::Float(number) if to.is_float() => Datum::rounded(to, number),
        Datum::Float(number) if to == Ty::BOOL => Datum::truth(number != 0.0),
        Datum::Float(number) if !number.is_nan() && types.range(to).contains(&(number as i128)) => {
            Datum::Int(number as i128 as i64)
        }
        _ => Datum::Undefined,
    }
}
