//! A pass over a project: it schedules parses and derivations, caches both, and keeps the output folder up to date.
//!
//! [`Project`] is the entry point. Nothing here prints: what is wrong with one source comes back as a problem beside
//! the results of the others. It must not know CMake, Cargo or the command line.

mod cache;
mod compile;
mod derive;
mod doctor;
mod file_checks;
mod generate;
mod generation;
mod guard;
mod history;
mod immediates;
mod listing;
mod macro_checks;
mod options;
mod output;
mod parse;
mod pass;
mod plain;
mod plan;
mod preamble;
mod precompiled;
mod premises;
mod progress;
mod project;
mod runtime;
mod schedule;
mod snapshot;
mod toolchains;
mod units;

pub use cache::{Digest, digest};
pub use compile::Compilation;
pub use doctor::{Check, Finding, check_installation};
pub use file_checks::SOURCES_ARE_CURRENT;
pub use generate::MOST_PASSES;
pub use generation::Generation;
pub use gradsmith_frontend::installation;
pub use gradsmith_ir::{Location, Role, Tuning};
pub use listing::IrStage;
pub use options::Options;
pub use output::{OutputFolder, write_unit};
pub use plan::{Plan, PlanNode, PlannedRequest};
pub use progress::{Observer, Progress};
pub use project::Project;
pub use runtime::runtime_digest;
pub use snapshot::Snapshot;
pub use units::{UnitFile, headers_line};
