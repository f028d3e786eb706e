//! What went wrong, as data. An [`Error`] stops a run, and a [`Problem`] is reported beside the other results.
//!
//! Their `Display` is the one place where they become text, and nothing reads that text back. This crate prints
//! nothing, and must not know compilers, projects or build systems: each message is worded where it arises.

mod error;
mod excerpt;
mod problem;

pub use error::Error;
pub use problem::Problem;
