//! Everything between the command line and the differentiator: sources, compilers and the output folder.
//!
//! [`Project`] is the entry point. Nothing here prints: what is wrong with one source comes back as a
//! [`Problem`] beside the results of the others, and what stops a whole run is an [`Error`].

mod cache;
pub mod children;
pub mod cmake;
mod command;
mod compile;
mod compiler;
mod database;
mod definitions;
mod depfile;
mod derive;
mod doctor;
mod driver;
mod file_checks;
mod files;
mod flags;
#[cfg(test)]
mod fuzz;
mod guard;
mod includes;
mod macro_checks;
mod nvcc;
mod output;
mod parse;
mod pass;
mod plain;
mod plan;
mod preamble;
mod precompiled;
mod premises;
mod project;
mod response_file;
mod runtime;
mod scan;
mod schedule;
mod scratch;
mod settings;
mod snapshot;
mod sources;
mod toolchain;
mod units;
mod weak;

use gradsmith_diagnostics::{Error, Problem};

pub use compile::{Compilation, DEEP_BRACKETS, is_header};
pub use depfile::read_depfile;
pub use doctor::{Check, Finding, check_installation};
pub use file_checks::SOURCES_ARE_CURRENT;
pub use gradsmith_frontend::{FieldShape, RecordShape, Shape};
pub use gradsmith_ir::{Location, Role, Tuning};
pub use nvcc::nvcc_in_place_of;
pub use output::{is_includable, unincludable};
pub use plain::{DEFAULT_HEADER, PlainFunction, PlainParameter};
pub use plan::{Plan, PlanNode, PlannedRequest};
pub use project::{Generation, Options, Progress, Project, no_threads};
pub use snapshot::{Snapshot, changed_meanwhile};
pub use sources::{as_operand, is_source};
pub use units::UnitFile;
