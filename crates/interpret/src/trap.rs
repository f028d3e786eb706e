//! Why a run stops early.

use std::fmt;

use gradsmith_ir::SpotId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trap {
    OutOfFuel,
    TooDeep,
    OutOfBounds,
    UseAfterFree,
    /// It is not the start of a block from that allocator.
    BadFree,
    /// `copy_bytes` was given ranges that overlap.
    OverlappingCopy,
    /// An undefined value decides a branch, a bound or an address.
    Undefined,
    SignedOverflow,
    /// A division by zero, or a shift by too much.
    BadOperand,
    /// The tape does not hold what is taken from it.
    BadTape,
    Failed(String),
    Thrown,
    Unsupported(String),
}

impl Trap {
    pub(crate) fn unsupported<T>(what: impl Into<String>) -> Result<T, Trap> {
        Err(Trap::Unsupported(what.into()))
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Trap::OutOfFuel => "out of fuel",
            Trap::TooDeep => "calls nest too deeply",
            Trap::OutOfBounds => "out of bounds",
            Trap::UseAfterFree => "use after free",
            Trap::BadFree => "not a block of this allocator",
            Trap::OverlappingCopy => "a copy overlaps its source",
            Trap::Undefined => "use of an undefined value",
            Trap::SignedOverflow => "signed overflow",
            Trap::BadOperand => "division by zero, or a shift by too much",
            Trap::BadTape => "the tape holds something else",
            Trap::Thrown => "an exception is thrown",
            Trap::Failed(message) => return write!(out, "failed: {message}"),
            Trap::Unsupported(what) => return write!(out, "the interpreter cannot run {what}"),
        })
    }
}

impl std::error::Error for Trap {}

/// A trap, and the instruction that caused it.
#[derive(Clone, Debug)]
pub struct Stopped {
    pub trap: Trap,
    pub function: String,
    pub operation: String,
    pub at: SpotId,
}

impl fmt::Display for Stopped {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}, at `{}` in `{}`", self.trap, self.operation, self.function)
    }
}

impl std::error::Error for Stopped {}
