//! Tests that need no compiler: they run IR in the interpreter. `docs/testing.md` describes them.

mod derivatives;
mod edits;
mod files;
mod folding;
mod generator;
mod programs;
mod random;
mod trial;
