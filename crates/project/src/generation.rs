//! The report of a pass.

use std::path::PathBuf;

use gradsmith_diagnostics::{Error, Problem};
use gradsmith_requests::PlainFunction;

use crate::cache::Digest;
use crate::compile::Compilation;
use crate::snapshot::Snapshot;
use crate::units::UnitFile;

/// What one pass did. Everything is in the order of the sources, whatever the number of threads.
#[derive(Default)]
pub struct Generation {
    /// The folder of the runtime headers, which every source needs on its include path.
    pub include_dir: PathBuf,
    /// How many sources Clang parsed.
    pub parsed: usize,
    /// How many requests were derived anew.
    pub derived: usize,
    /// Where the requests are, in order. Only in a new output folder are the positions sure to be current.
    pub requests: Vec<gradsmith_ir::Location>,
    pub units: Vec<UnitFile>,
    /// What the units define for the requests in the options.
    pub plain_functions: Vec<PlainFunction>,
    pub removed: Vec<PathBuf>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// If a program was asked for, and there were no problems before.
    pub compilation: Option<Compilation>,
    /// What ended the pass early.
    pub error: Option<Error>,
    pub snapshot: Snapshot,
    /// For each source, a digest of where its headers are.
    pub headers_found: Vec<Digest>,
}

impl Generation {
    /// Adds what a pass over another project did, for a report on both. The snapshot stays this one's.
    pub fn append(&mut self, other: Self) {
        self.parsed += other.parsed;
        self.derived += other.derived;
        self.units.extend(other.units);
        self.removed.extend(other.removed);
        self.problems.extend(other.problems);
        self.warnings.extend(other.warnings);
        match self.error {
            Some(_) => self.problems.extend(other.error.map(Problem::from)),
            None => self.error = other.error,
        }
    }

    /// Counts in the work of a pass that this one has had to repeat.
    pub(crate) fn repeating(mut self, earlier: Self) -> Self {
        self.parsed += earlier.parsed;
        self.derived += earlier.derived;
        for unit in &mut self.units {
            unit.written |= earlier.units.iter().any(|other| other.written && other.path == unit.path);
        }
        self.removed.extend(earlier.removed.into_iter().filter(|unit| !unit.exists()));
        if let (Some(own), Some(earlier)) = (&mut self.compilation, earlier.compilation) {
            own.compiled += earlier.compiled;
            own.warnings.insert_str(0, &earlier.warnings);
        }
        self
    }
}
