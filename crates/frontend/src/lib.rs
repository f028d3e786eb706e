//! From C++ source to IR: runs the Clang exporter, links the trees that it writes, and lowers them.

mod effects;
mod exporter;
mod graph_limits;
mod lengths;
mod link;
mod lower;
mod parameter_names;
mod signature;
mod tree;

pub use exporter::*;
pub use link::{Finder, Found, Linked, Reference, RequestId, link};
pub use lower::{LowerOptions, lower};
pub use parameter_names::{Fault, ParameterNames};
pub use signature::*;
pub use tree::{Definition, Strength, Tree};
