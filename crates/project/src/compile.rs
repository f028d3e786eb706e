//! Compiles the units and the other sources with the user's compilers, where they have changed, and links them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gradsmith_diagnostics::{Error, Problem};
use gradsmith_host::{Stamp, as_operand};
use gradsmith_sources::{Settings, Source};
use gradsmith_toolchain::{
    Compiler, DEEP_BRACKETS, Flags, Language, find_overrides, install_program, is_header, read_depfile,
    run_step, runtime_flags,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cache::{Digest, digest};
use crate::file_checks::SOURCES_ARE_CURRENT;
use crate::pass::Pass;
use crate::progress::Progress;
use crate::schedule::Outcome;
use crate::units::UnitFile;

const RECORD: &str = "compiled";
const OBJECT: &str = "o";
const DEPFILE: &str = "d";

/// What the compilers and the linker said. The program was built if there is no problem.
#[derive(Debug, Default)]
pub struct Compilation {
    /// The output of the steps that succeeded.
    pub warnings: String,
    pub problems: Vec<Problem>,
    /// How many objects were made anew.
    pub compiled: usize,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// How many runs were killed while they compiled this. Their compilers may still be at work, so the number is
    /// part of the object's name.
    abandoned: u64,
    is_compiling: bool,
    command: Digest,
    object: Option<Stamp>,
    read: Vec<(OsString, Option<u64>)>,
}

struct Step<'a> {
    source: usize,
    input: &'a Path,
    settings: &'a Settings,
    earlier: Record,
    object: PathBuf,
}

/// Refuses a name for the program that would destroy a source or a header, ours or not.
pub(crate) fn check_program_path(program: &Path, sources: &[Source]) -> Result<(), Error> {
    let is_named_as_code = |path: &Path| Language::of(path).is_some() || is_header(path);
    let leads_to_code = program.canonicalize().is_ok_and(|real| {
        let is_source = |source: &Source| source.location.canonicalize().is_ok_and(|source| source == real);
        is_named_as_code(&real) || sources.iter().any(is_source)
    });
    if is_named_as_code(program) || leads_to_code {
        return Err(Error::wrong_usage(format!(
            "the program would overwrite the source {}",
            program.display()
        ))
        .help("give -o another name"));
    }
    Ok(())
}

impl Pass<'_> {
    /// Builds `program` from the sources, each replaced or joined by its unit if it has one.
    pub fn compile(
        &self,
        units: &[UnitFile],
        outcome: &Outcome,
        program: &Path,
    ) -> Result<Compilation, Error> {
        // A C compiler that is told to read C++ does not link it.
        let is_cxx = |(source, settings): &(&Source, &Arc<Settings>)| {
            Language::of(&source.path) != Some(Language::C) && settings.compiler.language == Language::Cxx
        };
        let cxx = match self.sources.list.iter().zip(&self.settings).find(is_cxx) {
            Some((_, settings)) => Arc::clone(settings),
            None => Arc::new(Settings::new(Compiler::find(
                Language::Cxx,
                &Flags::new(&self.project.options.flags)?,
            )?)),
        };
        let mut steps = Vec::new();
        for (index, (source, settings)) in self.sources.list.iter().zip(&self.settings).enumerate() {
            let step = |input, settings| self.step(index, input, settings);
            let unit = units.iter().find(|unit| unit.source == source.path);
            steps.extend(unit.map(|unit| step(&unit.path, if unit.is_detached { &cxx } else { settings })));
            steps.extend(unit.is_none_or(|unit| unit.is_detached).then(|| step(&source.path, settings)));
        }
        let done = AtomicUsize::new(0);
        let compile_one = |step: &Step| {
            (self.observer)(Progress {
                activity: "compiling",
                done: done.load(Ordering::Relaxed),
                known: steps.len(),
            });
            let result = self.compile_if_changed(step, self.headers_found(step.source, outcome));
            done.fetch_add(1, Ordering::Relaxed);
            result
        };
        let mut compilation = Compilation::default();
        for result in self
            .project
            .workers
            .install(|| steps.par_iter().with_max_len(1).map(compile_one).collect::<Vec<_>>())
        {
            match result {
                Ok(None) => {}
                Ok(Some(warnings)) => {
                    compilation.compiled += 1;
                    compilation.warnings += &warnings;
                }
                Err(problem) => compilation.problems.push(problem),
            }
        }
        // A unit that was compiled with a newer source than it was made from has the wrong derivatives.
        if compilation.problems.is_empty() && self.files.find_changed().is_none() {
            self.cache.prune(&[RECORD, OBJECT]);
            self.cache.prune_to(0, &[DEPFILE]);
            if let Some(folder) = program.parent() {
                fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
            }
            // A linker takes from a library only what the inputs before it need.
            let objects: Vec<PathBuf> = steps.iter().map(|step| as_operand(&step.object)).collect();
            let mut link = self.command(&cxx, &[])?;
            link.args(&objects).args(cxx.compiler.flags.for_link());
            if let Some(nvcc) = self.settings.iter().find_map(|settings| settings.compiler.nvcc.as_ref()) {
                link = nvcc.link_command(&objects, &cxx.compiler.flags);
            }
            // A linker that outlives a killed run must not write over the next run's program.
            let draft = self.project.scratch.path().join("linked");
            match run_step(link.arg("-o").arg(as_operand(&draft)), program) {
                Ok(warnings) => {
                    compilation.warnings += &warnings;
                    let weak = BTreeSet::from_iter(
                        outcome.answers.values().flat_map(|own| own.weak_symbols.clone()),
                    );
                    if !weak.is_empty() {
                        compilation.problems = find_overrides(&mut link, &weak, &objects);
                    }
                    if compilation.problems.is_empty() {
                        install_program(&draft, program).map_err(Error::io("write", program))?;
                    }
                }
                Err(problem) => compilation.problems.push(problem),
            }
        }
        Ok(compilation)
    }

    fn step<'a>(&self, source: usize, input: &'a Path, settings: &'a Settings) -> Step<'a> {
        let mut earlier: Record = self.cache.load(digest(&input), RECORD).unwrap_or_default();
        earlier.abandoned += u64::from(earlier.is_compiling);
        let object = self.cache.path(digest(&(input, earlier.abandoned)), OBJECT);
        Step { source, input, settings, earlier, object }
    }

    /// What the compiler printed, if it ran.
    fn compile_if_changed(
        &self,
        Step { source, input, settings, earlier, object }: &Step,
        headers_found: Digest,
    ) -> Result<Option<String>, Problem> {
        let key = digest(input);
        let (compiler, launcher) = (&settings.compiler, &self.project.options.launcher);
        let elsewhere =
            compiler.nvcc.as_ref().map(|nvcc| &*nvcc.directory).filter(|dir| *dir != Path::new(""));
        let spell = |path: &Path| {
            elsewhere.and_then(|_| std::path::absolute(path).ok()).unwrap_or_else(|| as_operand(path))
        };
        let (input, object) = (spell(input), spell(object));
        let depfile = object.with_extension(DEPFILE);
        let finish = |command: &mut Command| {
            // g++ warns of `#pragma clad`, and no pragma of the unit's can stop it.
            let has_pragmas = self.scanned[*source].has_clad && compiler.nvcc.is_none();
            command.args(has_pragmas.then_some("-Wno-unknown-pragmas"));
            command.arg(format!("-D{SOURCES_ARE_CURRENT}"));
            if compiler.nvcc.is_none() && Language::of(&input) != Some(compiler.language) {
                command.args(["-x", compiler.language.name()]);
            }
            command.args(["-MD", "-MT", "object", "-MF"]).arg(&depfile);
            command.arg("-c").arg(&input).arg("-o").arg(&object);
        };
        let mut command = self.command(settings, launcher)?;
        command.args(runtime_flags(&self.runtime_dir)).args(compiler.flags.for_compile(compiler.language));
        if let Some(nvcc) = &compiler.nvcc {
            command = nvcc.compile_command(launcher, Some(&self.runtime_dir));
        }
        finish(&mut command);
        // A launcher could neither cache nor send away a command that names a precompiled header.
        let precompiled = launcher.is_empty().then(|| self.precompiled_for(*source)).flatten();
        // With it, ccache serves a second checkout even where the flags hold absolute paths.
        if std::env::var_os("CCACHE_BASEDIR").is_none() && self.sources.root.parent().is_some() {
            command.env("CCACHE_BASEDIR", &self.sources.root);
        }

        let words: Vec<_> = command.get_args().collect();
        let own = digest(&(
            words,
            compiler.identity(),
            // Options also come from files and from the environment.
            (&compiler.nvcc, compiler.effective.for_parse(compiler.language)),
            compiler.flags.for_compile(compiler.language),
            headers_found,
            std::env::current_dir().ok(),
            // A depfile may leave out what was precompiled.
            precompiled.as_ref().map(|precompiled| precompiled.version),
        ));
        let is_unchanged =
            |(path, hash): &(OsString, _)| self.files.look(path).hash.is_some_and(|now| Some(now) == *hash);
        if earlier.object.is_some()
            && (earlier.command, earlier.object) == (own, Stamp::of(&object))
            && earlier.read.iter().all(is_unchanged)
        {
            return Ok(None);
        }
        let mut record = Record { abandoned: earlier.abandoned, is_compiling: true, ..Record::default() };
        self.cache.store(key, RECORD, &record)?;
        // A launcher that fails quietly must not leave these to pass for its work.
        [&object, &depfile].iter().for_each(|old| _ = fs::remove_file(old));
        let started = Stamp::now();
        let quickly = precompiled.and_then(|precompiled| {
            let mut command = self.command_with_precompiled(*source, &precompiled)?;
            finish(&mut command);
            run_step(&mut command, &input).ok()
        });
        let printed = quickly.map_or_else(|| run_step(&mut command, &input), Ok);
        let rule = fs::read(&depfile);
        _ = fs::remove_file(&depfile);
        record.is_compiling = false;
        if let (Ok(_), Ok(rule)) = (&printed, rule) {
            // What was saved since this pass saw it, or while the compiler ran, may not be what that read.
            let hash = |path: &OsString| {
                let seen = self.files.look(path);
                seen.hash.filter(|_| {
                    seen.stamp.is_some_and(|stamp| stamp.is_before(started)) && self.files.is_as_seen(path)
                })
            };
            let found = |path: OsString| elsewhere.unwrap_or(Path::new("")).join(path).into_os_string();
            let read =
                read_depfile(&rule).into_iter().map(found).map(|path| (path.clone(), hash(&path))).collect();
            record = Record { command: own, object: Stamp::of(&object), read, ..record };
        }
        self.cache.store(key, RECORD, &record)?;
        printed.map(Some)
    }

    pub fn command(&self, settings: &Settings, launcher: &[String]) -> Result<Command, Error> {
        let mut command = settings.compiler.command(launcher);
        if self.toolchain(settings)?.profile.is_clang {
            // The user wrote one list of flags, and cannot help that each step ignores some.
            command.args(["-Qunused-arguments", DEEP_BRACKETS]);
        }
        Ok(command)
    }
}
