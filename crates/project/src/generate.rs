//! The passes that a project can make, stage by stage.

use std::path::Path;
use std::thread;

use gradsmith_diagnostics::{Error, Problem};
use gradsmith_emit::Assembly;
use gradsmith_host::changed_meanwhile;
use gradsmith_sources::{Sources, find_sources};

use crate::cache::Cache;
use crate::compile::check_program_path;
use crate::derive::DERIVATIVE;
use crate::file_checks::COPY;
use crate::generation::Generation;
use crate::output::{OutputFolder, is_unit};
use crate::parse::TREE;
use crate::pass::Pass;
use crate::plan::Plan;
use crate::progress::Observer;
use crate::project::{Project, STACK_BYTES};
use crate::schedule::{self, Outcome};
use crate::snapshot::Snapshot;

/// A pass is made again if a file was saved during it, but not for ever.
pub const MOST_PASSES: usize = 4;

impl Project {
    /// Brings the folder `out` up to date, and then builds `program` if there is one.
    pub fn generate(&self, out: &Path, program: Option<&Path>, observer: Observer) -> Generation {
        let pass = || self.generate_from(find_sources(&self.options.paths, is_unit), out, program, observer);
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

    /// One pass, over sources that a build system has listed or a search has found.
    pub fn generate_from(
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
        let (sources, folder) = (find_sources(&self.options.paths, is_unit), OutputFolder::at(out));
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

impl Pass<'_> {
    fn derive_all(
        &mut self,
        folder: &OutputFolder,
        problems: &mut Vec<Problem>,
    ) -> Result<(Outcome, Assembly), Error> {
        self.scan()?;
        problems.extend((0..self.scanned.len()).filter_map(|source| self.check_readable(source).err()));
        // Without the header, sources that include it would only add errors of their own.
        let mut searched = Vec::new();
        let faults = self.prepare_plain_functions(&mut searched)?;
        let mut outcome = if faults.is_empty() { schedule::run(self) } else { Outcome::default() };
        outcome.parsed_by_clang.extend(searched);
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
