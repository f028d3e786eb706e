//! What the transforms of one sweep share.

use cranelift_entity::SecondaryMap;
use gradsmith_analysis::{Facts, Instances};
use gradsmith_ir::*;

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub module: &'a Module,
    pub request: &'a Request,
    pub instances: &'a Instances,
    pub facts: &'a Facts,
    pub generated: &'a SecondaryMap<FuncId, Generated>,
    pub overlap_check: OverlapCheck,
}

/// What is generated for one instance: the function that runs it, and its pullback.
#[derive(Clone, Copy, Default)]
pub(crate) struct Generated {
    pub runs: Option<FuncId>,
    pub pullback: Option<FuncId>,
    pub is_recursive: bool,
}

/// What the forward sweep does about overlaps among the caller's arrays.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OverlapCheck {
    None,
    /// It finds the bounds of its accesses, and compares them at its end.
    Tracked,
    /// It reports each access.
    Monitored,
}

impl Context<'_> {
    /// Whether the linearisation is to be transposed, rather than run.
    pub fn is_reverse(&self) -> bool {
        self.request.mode == Mode::Reverse
    }

    /// Whether its result is not differentiated again.
    pub fn is_last_sweep(&self) -> bool {
        !self.request.recipe.is_nested && self.request.recipe.stage.is_none_or(|stage| stage.is_last)
    }

    /// Whether the slopes of its slopes are needed, by itself or by the next.
    pub fn needs_next_order(&self) -> bool {
        !self.is_last_sweep() || self.request.recipe.is_curved()
    }
}
