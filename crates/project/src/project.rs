//! One pass over the sources: parse each, derive what it requests, and write its unit.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::thread;

use gradsmith_frontend::ExportError;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tempfile::TempDir;

use crate::compiler::{Compiler, Profile};
use crate::derive::{DerivativeReport, Unit, UnitOptions, derive_unit};
use crate::flags::Flags;
use crate::guard::catch_panic;
use crate::output::{self, OutputFolder};
use crate::parser::{Parser, scratch_folder};
use crate::sources::{Language, Source, find_sources};
use crate::{Error, Problem};

/// The differentiator recurses over trees as deep as the source nests. Untouched stack costs no memory.
const WORKER_STACK_BYTES: usize = 512 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    /// Sources, and folders to search for them.
    pub paths: Vec<PathBuf>,
    /// As the user would pass them to a command that compiles and links.
    pub flags: Vec<String>,
    /// How many sources to work on at once; the number of processors by default.
    pub jobs: Option<NonZeroUsize>,
}

/// The sources of one run, and the tools to work on them.
pub struct Project {
    pub(crate) sources: Vec<Source>,
    pub(crate) user_flags: Flags,
    pub(crate) compiler: Compiler,
    pub(crate) profile: Profile,
    pub(crate) workers: ThreadPool,
    pub(crate) scratch: TempDir,
    search_problems: Vec<Problem>,
    parser: Parser,
}

/// What one pass did. Everything is in the order of the sources, whatever the number of threads.
#[derive(Default)]
pub struct Generation {
    /// The folder of the runtime headers, which every source needs on its include path.
    pub include_dir: PathBuf,
    /// How many sources Clang parsed.
    pub parsed: usize,
    pub units: Vec<UnitFile>,
    pub derivatives: Vec<Derivative>,
    pub problems: Vec<Problem>,
}

#[derive(Debug)]
pub struct UnitFile {
    pub path: PathBuf,
    /// The source in place of which the unit is compiled.
    pub source: PathBuf,
    /// False if the file was already up to date.
    pub written: bool,
}

pub struct Derivative {
    /// The source that makes the request.
    pub source: PathBuf,
    pub report: DerivativeReport,
}

impl Project {
    pub fn open(options: &Options) -> Result<Self, Error> {
        let (sources, search_problems) = find_sources(&options.paths)?;
        let user_flags = Flags::new(&options.flags)?;
        let compiler = Compiler::find(Language::Cxx, &user_flags)?;
        let profile = compiler.profile()?;
        let scratch = scratch_folder()?;
        let parser = Parser::new(scratch.path(), &profile, &compiler.flags)?;
        let jobs = options.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let threads = jobs.min(sources.len()).max(1);
        let workers = ThreadPoolBuilder::new().num_threads(threads).stack_size(WORKER_STACK_BYTES).build()?;
        Ok(Self { sources, user_flags, compiler, profile, workers, scratch, search_problems, parser })
    }

    /// Brings the folder `out` up to date. A source with errors keeps the unit it had, if any.
    pub fn generate(&self, out: &Path) -> Result<Generation, Error> {
        let folder = OutputFolder::prepare(out)?;
        let sources: Vec<_> = self.sources.iter().filter(|source| source.language == Language::Cxx).collect();
        let outcomes: Vec<_> = self.workers.install(|| {
            sources.par_iter().with_max_len(1).map(|source| self.generate_unit(source, &folder)).collect()
        });

        let mut generation = Generation {
            include_dir: folder.include_dir(),
            parsed: sources.len(),
            problems: self.search_problems.clone(),
            ..Generation::default()
        };
        for outcome in outcomes {
            match outcome {
                Ok(None) => {}
                Ok(Some((unit, reports))) => {
                    let derivative = |report| Derivative { source: unit.source.clone(), report };
                    generation.derivatives.extend(reports.into_iter().map(derivative));
                    generation.units.push(unit);
                }
                Err(problems) => generation.problems.extend(problems),
            }
        }
        Problem::remove_repeats(&mut generation.problems);
        Ok(generation)
    }

    /// Derives all that is requested, and leaves the user's folders alone.
    pub fn derivatives(&self) -> Result<(Vec<Derivative>, Vec<Problem>), Error> {
        let generation = self.generate(&self.scratch.path().join("out"))?;
        Ok((generation.derivatives, generation.problems))
    }

    fn generate_unit(
        &self,
        source: &Source,
        folder: &OutputFolder,
    ) -> Result<Option<(UnitFile, Vec<DerivativeReport>)>, Vec<Problem>> {
        let fail = |error: Error| vec![Problem::in_file(&source.path, error)];
        let path = folder.unit_path(&source.mirrored);
        let include_path = output::path_to_source(&path, &source.location).map_err(fail)?;
        let options = UnitOptions {
            include_path: include_path.to_string_lossy().into_owned(),
            arguments_right_to_left: self.profile.arguments_right_to_left,
        };
        let derived = catch_panic(|| self.derive(source, folder, &options));
        let Some(unit) = derived.map_err(|panic| vec![internal_error(source, &panic)])?? else {
            return output::remove_unit(&path).map(|()| None).map_err(fail);
        };
        if !output::is_includable(&include_path) {
            return Err(fail(Error::Unincludable(include_path)));
        }
        let written = output::write_unit(&path, &unit.text).map_err(fail)?;
        Ok(Some((UnitFile { path, source: source.path.clone(), written }, unit.derivatives)))
    }

    fn derive(
        &self,
        source: &Source,
        folder: &OutputFolder,
        options: &UnitOptions,
    ) -> Result<Option<Unit>, Vec<Problem>> {
        let tree = self.parser.parse(&source.path, &folder.include_dir()).map_err(|error| match error {
            ExportError::Rejected(diagnostics) => vec![Problem::from_compiler(&diagnostics)],
            ExportError::Crashed { .. } | ExportError::Malformed(_) => {
                vec![internal_error(source, &error.to_string())]
            }
            ExportError::ClangMissing(_) | ExportError::CannotRun { .. } => vec![Error::from(error).into()],
        })?;
        derive_unit(&tree, options).map_err(|mut diagnostics| {
            diagnostics.sort();
            diagnostics.iter().map(Problem::from_diagnostic).collect()
        })
    }
}

fn internal_error(source: &Source, cause: &str) -> Problem {
    let help = "this is a bug in gradsmith; please report it, with this source and the flags";
    Problem::in_file(&source.path, format!("internal error: {}\nhelp: {help}", cause.trim_end()))
}
