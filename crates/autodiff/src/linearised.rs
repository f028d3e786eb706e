//! A function with its tangents beside it, and the side tables that tell the two apart.

use cranelift_entity::EntitySet;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// It takes the original's parameters and then the duals of the active ones, and likewise for its results.
pub(crate) struct Linearised<'a> {
    pub function: Function,
    pub linear: LinearPart,
    pub provenance: Provenance<'a>,
}

/// What transposing needs to know. Pure operations on tangents, and each `GivenTranspose`, are linear too.
#[derive(Default)]
pub(crate) struct LinearPart {
    /// The tangents that no pure operation defines.
    pub tangents: EntitySet<Value>,
    /// For each load, store or addition of a tangent: the operation by which its transpose reaches that memory.
    pub accesses: FxHashMap<InstId, Op>,
    /// Those whose callee has a pullback.
    pub calls: FxHashMap<InstId, LinearCall>,
    /// The positions of the tangents among the function's results.
    pub results: Vec<usize>,
    /// The parameters that its pullback takes too.
    pub passed_again: Vec<Value>,
}

pub(crate) struct LinearCall {
    pub pullback: FuncId,
    /// The positions of the tangents among its arguments.
    pub tangents: Vec<usize>,
    pub passed_again: Vec<Value>,
}

/// Why the rest is there. The original's own instructions have kept their ids.
#[derive(Default)]
pub(crate) struct Provenance<'a> {
    /// The values that are computed only as parts of slopes.
    pub slopes: FxHashSet<Value>,
    /// Those of the original that only choose between the pieces of a kink.
    pub choices: FxHashSet<Value>,
    /// For each access to a pointer or an integer in a shadow: the original's access that it stands beside.
    pub shadow_accesses: FxHashMap<InstId, &'a Inst>,
    /// What observers have added, which must run only once.
    pub checks: FxHashSet<InstId>,
}

impl<'a> Provenance<'a> {
    /// The instruction whose facts hold for this one.
    pub fn original(&self, inst: &'a Inst) -> &'a Inst {
        self.shadow_accesses.get(&inst.id).copied().unwrap_or(inst)
    }
}
