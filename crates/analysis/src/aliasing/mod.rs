//! Which accesses may touch the same memory.
//!
//! Within one function, at any stage, `query` answers from `origins` and `by_type`. Over a whole request, where
//! pointers must be followed through memory and calls, `points_to` fills in `pointers`.

pub mod by_type;
pub mod callbacks;
pub mod memory;
pub mod opaque;
pub mod origins;
pub mod pointers;
pub mod points_to;
pub mod query;
