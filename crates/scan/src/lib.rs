//! Tells cheaply, from the bytes of one C, C++ or CUDA file, what Clang would have to parse.
//!
//! It does no I/O, and errs towards "may".

mod branches;
mod includes;
mod lexer;
mod outline;
mod premises;
#[cfg(test)]
mod properties;
mod splices;
mod tokens;

pub use includes::{Include, leading_includes, opening_include};
pub use outline::{Definition, Outline, read_outline};
pub use premises::{Ambient, Cause, Dependence, FunctionSpan, Premise, Premises, ProgramFile, Test};
pub use tokens::{Digest, Tokens, identifiers, macro_names, mentions, read_tokens};
