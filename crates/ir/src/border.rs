//! The operations by which tests on a border choose as the input's neighbours do. Each comment lists the arguments.

use crate::{Comparison, Math, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BorderOp {
    /// the test's outcome, whether its operands are on the border, its kind, its line, and what `Place` takes: the
    /// outcome that the derivative is to go by.
    Side,
    /// a side: it must be asked for, even if no derivative goes by it.
    Insist,
    /// integers: a key for one run of a test or a call, from its number, its caller's key and the loops' iterations.
    Place,
    /// address, bytes: notes what the caller had there, for a scout to read.
    Keep,
    /// an operation's result, its argument, a side: that result. If the side is true, the argument is at a pole or a root,
    /// and gets the adjoint NaN even where the result's is 0.
    Spoil,
}

impl BorderOp {
    /// Where the arguments of `Place` start among those of `Side`.
    pub const PLACES: usize = 4;
}

impl Op {
    /// For an inequality or a kink as it is written: whether it breaks a tie as if its first operand had risen.
    pub fn breaks_tie_upwards(self) -> Option<bool> {
        match self {
            Op::Math(Math::Fabs | Math::Fmax) | Op::Compare(Comparison::Lt | Comparison::Ge) => Some(true),
            Op::Math(Math::Fmin | Math::Fdim) | Op::Compare(Comparison::Gt | Comparison::Le) => Some(false),
            _ => None,
        }
    }
}
