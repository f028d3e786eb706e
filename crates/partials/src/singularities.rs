//! The poles and roots of the operations, and what later operations make of them.

use gradsmith_ir::BinaryOp::{Add, Div, Mul, Sub};
use gradsmith_ir::Math::*;
use gradsmith_ir::Op;

/// Where an operation's slope is infinite.
#[derive(Clone, Copy)]
pub struct Point {
    pub argument: usize,
    /// None stands for 1 and -1.
    pub at: Option<f64>,
}

/// How a number changes next to such a point.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Growth {
    /// It is finite.
    Root,
    Logarithm,
    Pole,
}

impl Growth {
    pub const ALL: [Growth; 3] = [Growth::Root, Growth::Logarithm, Growth::Pole];
}

pub enum Fate {
    Becomes(Growth),
    /// The slope may be 0 there, while the result changes as a smooth function does.
    Cancels,
    /// The result is not a number, or is flat to every order.
    Ends,
}

pub fn point(op: Op) -> Option<Point> {
    let (argument, at) = match op {
        Op::Binary(Div) => (1, Some(0.0)),
        Op::Math(Sqrt | Cbrt | Pow | Log | Log2 | Log10) => (0, Some(0.0)),
        Op::Math(Log1p) => (0, Some(-1.0)),
        Op::Math(Asin | Acos | Acosh | Atanh) => (0, None),
        _ => return None,
    };
    Some(Point { argument, at })
}

/// What an operation may be at its point, to a derivative of this order.
pub fn growths(op: Op, constants: &[Option<f64>], order: usize) -> &'static [Growth] {
    match op {
        Op::Binary(Div) => &[Growth::Pole],
        Op::Math(Log | Log2 | Log10 | Log1p | Atanh) => &[Growth::Logarithm],
        Op::Math(Pow) => match constants[1] {
            None => &[Growth::Root, Growth::Pole],
            Some(power) if power < 0.0 => &[Growth::Pole],
            Some(power) if power < order as f64 && power.fract() != 0.0 => &[Growth::Root],
            Some(_) => &[],
        },
        _ => &[Growth::Root],
    }
}

/// For an argument that grows so, where the others are ordinary numbers.
pub fn fate(growth: Growth, op: Op, index: usize, constants: &[Option<f64>]) -> Fate {
    use Growth::*;
    match (growth, op, index) {
        _ if crate::is_flat(op, index) || op == Op::Select => Fate::Ends,
        (Root, Op::Math(Sin | Cos | Cosh | Hypot | Hypot3 | BesselJ | BesselI | SphBessel), _) => {
            Fate::Cancels
        }
        (Root, Op::Math(Pow), 0) => Fate::Cancels,
        (Root, ..) => Fate::Becomes(Root),
        (Pole, Op::Math(Pow), 0) if constants[1].is_some_and(|power| power > 0.0) => Fate::Becomes(Pole),
        (Pole, Op::Math(Pow), 0) | (Pole, Op::Binary(Div), 1) | (Pole, Op::Math(Atan | Atan2), _) => {
            Fate::Cancels
        }
        (Pole, Op::Math(Sqrt | Cbrt | Hypot | Hypot3), _) => Fate::Becomes(Pole),
        (Pole, Op::Math(Log | Log2 | Log10 | Log1p | Asinh), _) => Fate::Becomes(Logarithm),
        (Logarithm, Op::Math(Exp | Exp2 | Expm1 | Tanh | Cosh), _) | (Logarithm, Op::Math(Pow), 1) => {
            Fate::Cancels
        }
        (_, Op::Binary(Add | Sub | Mul) | Op::Negate | Op::Convert | Op::Graft, _)
        | (_, Op::Math(Fma | Fabs | Fmin | Fmax), _)
        | (_, Op::Binary(Div), 0) => Fate::Becomes(growth),
        _ => Fate::Ends,
    }
}
