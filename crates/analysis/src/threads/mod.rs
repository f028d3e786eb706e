//! What the threads of a team or a kernel do to each other's memory.

pub mod divergence;
pub mod own_cells;
pub mod sharing;
