//! Gradients of C and C++ functions, from a Cargo build script.
//!
//! ```no_run
//! // build.rs
//! gradsmith_build::Build::new().file("cpp/model.cpp").gradient("model", &["x"]).compile("model");
//! ```
//!
//! The crate then declares `model_grad(x: f64, y: f64, d_x: *mut f64)` with
//! `include!(concat!(env!("OUT_DIR"), "/model.rs"));`.

mod build;
mod cargo;
mod cmake_crate;
mod compilers;
mod error;
mod program;

pub use build::Build;
pub use cmake_crate::build_with_cmake;
pub use error::Error;
pub use {cc, cmake};
