//! The functions that answer one request.

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

pub struct Derivative {
    pub functions: Functions,
    pub roles: SecondaryMap<FuncId, Role>,
    pub entry: FuncId,
    /// What it keeps for the reverse sweep, in words.
    pub stores: Vec<String>,
    pub warnings: Vec<Diagnostic>,
    /// For a Hessian or Jacobian: the listed parameters that the function writes through.
    pub(crate) written: FxHashSet<usize>,
    /// If an overlap among the caller's arrays could spoil it: what tells whether there may be one.
    pub(crate) survey: Option<Function>,
    /// These two wait for `finish_entry`.
    pub(crate) scouts: Option<crate::borders::Scouts>,
    pub(crate) pattern: Option<Functions>,
}
