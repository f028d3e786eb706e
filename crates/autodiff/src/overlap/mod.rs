//! Checks at run time that overlaps among the caller's arrays do no harm.
//!
//! A request whose derivative they could spoil is differentiated twice: as it is, and with a *monitor* that follows
//! each access and stops at a harmful one. A *survey* of the ranges that the call will touch picks between the two.
//! If it cannot find them all, the first *tracks* its ranges, and stops at an overlap that the survey did not see.

mod globals;
pub(crate) mod in_place;
mod inspector;
mod monitor;
mod pointers;
pub(crate) mod survey;
mod tracking;

use gradsmith_ir::*;

pub(crate) use globals::ComparedGlobals;
pub(crate) use monitor::Monitor;
pub(crate) use pointers::check_pointers;
pub(crate) use tracking::Tracking;

/// Whether it is a call of the monitor, or of another part of `overlap.h`.
pub(crate) fn is_check(op: Op) -> bool {
    matches!(op, Op::Runtime { name, .. } if name.starts_with("overlap::"))
}
