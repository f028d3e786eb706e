//! Who else can reach a piece of memory: one function's `blocks`, or the `objects` of a whole request.

pub mod blocks;
pub mod objects;
