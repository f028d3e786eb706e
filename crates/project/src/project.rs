//! The entry point: the tools of one run, and the passes that it can make.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use gradsmith_emit::Assembly;
use gradsmith_ir::Tuning;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use crate::cache::{Cache, Digest};
use crate::compile::check_program_path;
use crate::derive::DERIVATIVE;
use crate::file_checks::COPY;
use crate::output::OutputFolder;
use crate::parse::TREE;
use crate::pass::Pass;
use crate::plain::{BuildRequest, read_requests};
use crate::preamble::{Preambles, precompile_wanted};
use crate::schedule::{self, Outcome};
use crate::scratch::Scratch;
use crate::snapshot::changed_meanwhile;
use crate::sources::{Sources, find_sources};
use crate::{Compilation, Error, PlainFunction, Plan, Problem, Snapshot, UnitFile};

/// The differentiator recurses over trees as deep as the source nests. Untouched stack costs no memory.
const STACK_BYTES: usize = 512 << 20;
/// A pass is made again if a file was saved during it, but not for ever.
pub(crate) const MOST_PASSES: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Sources, and folders to search for them.
    pub paths: Vec<PathBuf>,
    /// As the user would pass them to a command that compiles and links.
    pub flags: Vec<String>,
    /// `compile_commands.json`, or its folder.
    pub database: Option<PathBuf>,
    /// For some of `paths`: the compiler and flags to go by, whatever else names any.
    pub commands: BTreeMap<PathBuf, Vec<String>>,
    /// Files that these options were read from. A change to one outdates a snapshot.
    pub also_read: Vec<PathBuf>,
    /// Where to make the temporary folder, if not among the system's.
    pub scratch_parent: Option<PathBuf>,
    /// Requests that no source makes: `model(x, y)`, `hvp of ns::model` or `other_name=model(x)`.
    pub gradients: Vec<String>,
    /// The header that declares those, below the include folder; `gradients.h` by default.
    pub header: Option<String>,
    /// How many tasks to run at once; the number of processors by default.
    pub jobs: Option<NonZeroUsize>,
    /// The words that go before each command that compiles.
    pub launcher: Vec<String>,
    /// A folder in which to keep the request header precompiled, which runs and projects may share.
    pub precompiled: Option<PathBuf>,
    /// Central differences may stand in for a function of numbers that has no definition and no rule.
    pub numerical_fallback: bool,
    pub tuning: Tuning,
    /// There will be many passes, so parsed headers are worth keeping.
    pub is_watched: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub activity: &'static str,
    pub done: usize,
    /// It grows as tasks uncover others.
    pub known: usize,
}

pub(crate) type Observer<'a> = &'a (dyn Fn(Progress) + Sync);

pub struct Project {
    pub(crate) options: Options,
    pub(crate) requests: Vec<BuildRequest>,
    pub(crate) workers: ThreadPool,
    pub(crate) scratch: Scratch,
    pub(crate) preambles: Option<Mutex<Preambles>>,
}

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
    fn repeating(mut self, earlier: Self) -> Self {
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

impl Project {
    pub fn open(options: Options) -> Result<Self, Error> {
        let jobs = options.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let workers =
            ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_BYTES).build().map_err(no_threads)?;
        Ok(Self {
            preambles: options.is_watched.then(Mutex::default),
            requests: read_requests(&options)?,
            scratch: options.scratch_parent.as_deref().map_or_else(Scratch::new, Scratch::within)?,
            options,
            workers,
        })
    }

    /// The temporary folder, for removing it if the process is to end abruptly.
    pub fn scratch_dir(&self) -> &Path {
        self.scratch.path()
    }

    /// Brings the folder `out` up to date, and then builds `program` if there is one.
    pub fn generate(&self, out: &Path, program: Option<&Path>, observer: Observer) -> Generation {
        let pass = || self.generate_from(find_sources(&self.options.paths), out, program, observer);
        let mut generation = pass();
        // Watch mode makes its next pass by itself.
        if !self.options.is_watched {
            for _ in 1..MOST_PASSES {
                if generation.snapshot.changed_meanwhile.is_some() {
                    generation = pass().repeating(generation);
                }
            }
            let unsteady = generation.snapshot.changed_meanwhile.as_deref().map(changed_meanwhile);
            generation.error = generation.error.or(unsteady);
        }
        generation
    }

    pub(crate) fn generate_from(
        &self,
        sources: Sources,
        out: &Path,
        program: Option<&Path>,
        observer: Observer,
    ) -> Generation {
        let mut generation = Generation {
            include_dir: OutputFolder::at(out).include_dir(),
            problems: sources.problems.clone(),
            snapshot: Snapshot {
                paths: self.options.paths.clone(),
                sources: sources.clone(),
                ..Snapshot::default()
            },
            ..Generation::default()
        };
        generation.error = on_deep_stack(|| {
            self.require_some(&sources)?;
            program.map(|program| check_program_path(program, &sources.list)).transpose()?;
            let mut pass =
                Pass::new(self, sources, Cache::lock(out)?, generation.include_dir.clone(), observer);
            let result = pass.generate(&OutputFolder::at(out), program, &mut generation);
            generation.snapshot.stamps = pass.files.stamps();
            generation.snapshot.changed_meanwhile = pass.files.find_changed().cloned();
            result
        })
        .err();
        Problem::remove_repeats(&mut generation.problems);
        generation
    }

    /// What `generate` would do in `out`. It writes nothing there.
    pub fn plan(&self, out: &Path, observer: Observer) -> Result<Plan, Error> {
        let (sources, folder) = (find_sources(&self.options.paths), OutputFolder::at(out));
        self.require_some(&sources)?;
        let headers = OutputFolder::at(if folder.has_current_headers() { out } else { self.scratch.path() });
        headers.write_headers()?;
        on_deep_stack(|| {
            let mut problems = sources.problems.clone();
            let mut pass = Pass::new(self, sources, Cache::read_only(out), headers.include_dir(), observer);
            let (outcome, assembly) = pass.derive_all(&folder, &mut problems)?;
            let needless_units =
                if problems.is_empty() { pass.needless_units(&assembly, &folder) } else { Vec::new() };
            Problem::remove_repeats(&mut problems);
            Ok(Plan { problems, needless_units, ..pass.plan(&outcome, &assembly, &folder) })
        })
    }

    /// Precompiles the headers that the next pass is likely to need.
    pub fn warm_up(&self) {
        if let Some(preambles) = &self.preambles {
            self.workers.install(|| precompile_wanted(preambles, &self.scratch));
        }
    }

    fn require_some(&self, sources: &Sources) -> Result<(), Error> {
        let paths: Vec<_> = self.options.paths.iter().map(|path| format!("`{}`", path.display())).collect();
        if sources.list.is_empty() && sources.problems.is_empty() && !paths.is_empty() {
            Err(Error::new(format!("no sources were found in {}", paths.join(", ")))
                .help("name a source, or a folder with .cpp, .cc, .cxx, .cp, .CPP, .C, .c++ or .cu files"))
        } else {
            Ok(())
        }
    }
}

pub fn no_threads(cause: ThreadPoolBuildError) -> Error {
    Error::new(format!("cannot start worker threads: {cause}")).help("ask for fewer with -j")
}

impl Pass<'_> {
    fn derive_all(
        &mut self,
        folder: &OutputFolder,
        problems: &mut Vec<Problem>,
    ) -> Result<(Outcome, Assembly), Error> {
        self.scan()?;
        problems.extend((0..self.scanned.len()).filter_map(|source| self.check_readable(source).err()));
        // Without the header, sources that include it would only add errors of their own.
        let faults = self.prepare_plain_functions()?;
        let mut outcome = if faults.is_empty() { schedule::run(self) } else { Outcome::default() };
        outcome.parsed_by_clang.extend(&self.plain.parsed_by_clang);
        problems.extend(faults);
        problems.extend(std::mem::take(&mut outcome.problems).into_values().flatten());
        let assembly = self.assemble(&mut outcome, folder)?;
        Ok((outcome, assembly))
    }

    fn generate(
        &mut self,
        folder: &OutputFolder,
        program: Option<&Path>,
        generation: &mut Generation,
    ) -> Result<(), Error> {
        folder.remove_drafts();
        folder.write_headers()?;
        let (outcome, assembly) = self.derive_all(folder, &mut generation.problems)?;
        generation.parsed = outcome.parsed_by_clang.len();
        let warnings = outcome.answers.values().flat_map(|answer| &answer.derivation.warnings);
        generation.warnings = warnings.map(Problem::warning).collect();
        Problem::remove_repeats(&mut generation.warnings);
        generation.derived = outcome.derived.len();
        generation.plain_functions = self.plain.all().cloned().collect();
        let by_sources = outcome
            .answers
            .iter()
            .filter(|&(&id, _)| self.plain.answering(id, &outcome.trees[&id.0].tree).is_none());
        generation.requests = by_sources.map(|(_, answer)| answer.at.clone()).collect();
        generation.requests.sort();
        generation.units = self.write_units(&assembly, &outcome, folder, &mut generation.problems);
        generation.headers_found =
            (0..self.scanned.len()).map(|source| self.headers_found(source, &outcome)).collect();
        self.want_preambles(outcome.trees.keys().chain(&outcome.failed).copied().collect());
        if generation.problems.is_empty() {
            generation.removed = self.needless_units(&assembly, folder);
            generation.removed.iter().try_for_each(|unit| folder.remove_unit(unit, &self.sources.root))?;
            self.history = self.history_of(&outcome, &assembly);
            self.cache.prune(&[TREE, DERIVATIVE]);
            self.cache.prune(&[COPY]);
            generation.compilation =
                program.map(|program| self.compile(&generation.units, &outcome, program)).transpose()?;
        }
        self.save_index()
    }
}

fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread
            .map_err(Error::io("start", "a thread".as_ref()))?
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
