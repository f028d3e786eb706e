//! The command's work for Cargo packages: their tables, the tasks of their build scripts, and the bindings for Rust.
//!
//! It prints nothing, and must not know `cc`.

mod bindings;
mod cmake_crate;
mod directives;
mod generated;
mod headers;
mod jobs;
mod library;
mod manifest;
mod mirrors;
mod objects;
mod tasks;

pub use cmake_crate::run_cmake_step;
pub use manifest::{Package, Workspace};
pub use tasks::reply_to;
