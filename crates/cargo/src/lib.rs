//! What a Cargo package asks of gradsmith in its manifest, for its build script and for the `gradsmith` command.
//!
//! It prints nothing, and must not know `cc` or the variables and directives of a build script.

mod generated;
mod headers;
mod manifest;

pub use generated::write_generated;
pub use headers::as_sources;
pub use manifest::{Package, Table, Workspace};
