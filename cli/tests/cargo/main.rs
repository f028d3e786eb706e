//! The Cargo route, with the real Cargo. The expected numbers are worked out from the formulas.

mod bindings;
#[path = "../support/cuda.rs"]
mod cuda;
mod helper;
mod program;
mod sample;
#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "Cargo chooses the compilers here")]
mod support;
mod workspace;
