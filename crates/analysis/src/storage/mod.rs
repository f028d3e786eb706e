//! What the reverse sweep can find again in memory, and which memory the tape looks after.

pub mod checkpoints;
pub mod heap;
pub mod stability;
pub mod unwinding;
