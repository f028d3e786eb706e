//! From C++ source to IR: runs the Clang exporter, and lowers the tree that it writes.

mod exporter;
mod lower;
mod tree;

pub use exporter::*;
pub use lower::{LowerOptions, lower};
pub use tree::Tree;
