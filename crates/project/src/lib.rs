//! Everything between the command line and the differentiator: sources, compilers and the output folder.
//!
//! [`Project`] is the entry point. Nothing here prints: what is wrong with one source comes back as a
//! [`Problem`] beside the results of the others, and what stops a whole run is an [`Error`].

mod compile;
mod compiler;
mod derive;
mod doctor;
mod error;
mod flags;
mod guard;
mod output;
mod parser;
mod problem;
mod project;
mod sources;

pub use compile::Compilation;
pub use derive::DerivativeReport;
pub use doctor::{Check, Finding, check_installation};
pub use error::Error;
pub use problem::Problem;
pub use project::{Derivative, Generation, Options, Project, UnitFile};
