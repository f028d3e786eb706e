//! Where a derivative becomes infinite although the function is ordinary, and which zeros stop it.
//!
//! Infinity times 0 is NaN, and mostly has to be: `cbrt(x * x * x)` has the slope 1 at 0. But a zero that holds for the
//! neighbouring inputs too gives 0.

use gradsmith_ir::Math::*;
use gradsmith_ir::{BinaryOp, Op};

use crate::{Slope, Term, slope};

/// Whether its slope in this argument, or a higher derivative, may be infinite where its value is finite.
pub fn is_steep(op: Op, index: usize, constants: &[Option<f64>]) -> bool {
    match (op, index) {
        (Op::Math(Pow), 0) => constants[1].is_none_or(|power| power > 0.0 && power.fract() != 0.0),
        (Op::Math(Sqrt | Cbrt | Asin | Acos | Acosh), _) => true,
        (Op::Math(BesselJ | BesselI), 1) | (Op::Math(AssocLegendre), 2) => true,
        _ => false,
    }
}

/// Whether it overflows at ordinary arguments.
pub fn overflows(op: Op) -> bool {
    matches!(op, Op::Math(Exp | Exp2 | Expm1 | Sinh | Cosh | Pow | Tgamma))
}

/// Whether its value may be infinite at a finite value of this argument. Through such a pole a smooth function may
/// pass with any slope, as `1 / (1 + 1 / x)` does at 0.
pub fn has_pole(op: Op, index: usize, constants: &[Option<f64>]) -> bool {
    match (op, index) {
        (Op::Math(Pow), 0) => constants[1].is_none_or(|power| power < 0.0),
        (Op::Binary(BinaryOp::Div), 1) => true,
        (Op::Math(Log | Log2 | Log10 | Log1p | Atanh | Tgamma | Lgamma), _) => true,
        _ => false,
    }
}

/// Whether it makes of a pole something that no division brings back with a slope.
pub fn outgrows_poles(op: Op) -> bool {
    matches!(op, Op::Math(Exp | Exp2 | Expm1 | Sinh | Cosh))
}

/// Another argument: while that is 0, the result does not depend on this one.
pub fn silencer(op: Op, index: usize) -> Option<usize> {
    match (op, index) {
        (Op::Binary(BinaryOp::Mul) | Op::Chain | Op::Math(Fma | Pow | Atan2), 0 | 1) => Some(1 - index),
        (Op::Binary(BinaryOp::Div), 1) => Some(0),
        (Op::Math(Lerp), 1) => Some(2),
        _ => None,
    }
}

/// How many of the arguments, from the first on, make the result 0 by being 0.
pub fn factors(op: Op) -> usize {
    match op {
        Op::Binary(BinaryOp::Mul) | Op::Chain => 2,
        Op::Binary(BinaryOp::Div)
        | Op::Negate
        | Op::Convert
        | Op::SPOIL
        | Op::Math(Sqrt | Cbrt | Fabs | Sin) => 1,
        _ => 0,
    }
}

/// If the result levels off as this argument grows: a factor of the slope that is 0 only when it has.
pub fn saturation(op: Op, index: usize, constants: &[Option<f64>]) -> Option<Term> {
    let levels_off = match (op, index) {
        (Op::Math(Pow), 0) => constants[1].is_none_or(|power| power < 0.0),
        (Op::Binary(BinaryOp::Div) | Op::Math(Pow), 1) => true,
        (Op::Math(Atan | Tanh | Exp | Exp2 | Expm1 | Erf | Erfc), 0) => true,
        _ => false,
    };
    match levels_off.then(|| slope(op, index, constants))? {
        Slope::Times(factor) | Slope::Factors(factor, _) => Some(factor),
        _ => None,
    }
}
