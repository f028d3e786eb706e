//! CMake's `add_gradients()`: the package in `cmake/`, and the step that a build runs for a target.
//!
//! The package runs `EXECUTABLE cmake-step MANIFEST`, which must be answered with [`Step::run`]. This crate
//! prints nothing, and must not know Cargo or the command line.

mod files;
mod manifest;
mod package;
mod sources;
mod step;

pub use package::{INSTALLED_FOLDER, usual_package_folder, write_package};
pub use step::Step;
