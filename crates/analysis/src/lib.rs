//! Facts about IR, in side tables: aliasing, escape and activity, and the refusals that follow from them.
//! It changes no function, and does no I/O.

mod function;
mod obstacles;
pub mod refusal;
mod request;

pub use function::*;
pub use obstacles::{Obstacle, Obstacles};
pub use request::{
    Accesses, Checkpoints, Facts, Instances, ShadowAccess, Transfer, analyse, find_checkpoints,
    impossible_tests,
};
