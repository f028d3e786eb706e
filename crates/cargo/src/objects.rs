//! Compiles sources and units with a build script's compilers.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use gradsmith_cargo_task::{Compiler, FileKind, Library, Objects};
use gradsmith_diagnostics::Error;
use gradsmith_host::{as_operand, start_workers};
use gradsmith_project::SOURCES_ARE_CURRENT;
use gradsmith_toolchain::{DEEP_BRACKETS, is_source, nvcc_in_place_of, read_depfile};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::directives::{Directives, Failure};
use crate::jobs::Jobs;

pub(crate) struct Compilers<'a> {
    library: &'a Library,
    /// For CUDA sources that `cc` does not know of.
    own_nvcc: Option<Compiler>,
}

/// What must follow a compiler's words, for `file`. A C++ compiler that the user has chosen would take C for C++.
pub(crate) fn language_flags(file: &Path) -> &'static [&'static str] {
    if file.extension() == Some("c".as_ref()) { &["-x", "c"] } else { &[] }
}

impl<'a> Compilers<'a> {
    pub fn new(library: &'a Library, sources: &[PathBuf]) -> Result<Self, Error> {
        let (host, mut own_nvcc) = (&library.cxx, None);
        if host.nvcc().is_none() && sources.iter().any(|source| FileKind::of(source) == FileKind::Cuda) {
            let words =
                [nvcc_in_place_of(&host.words[0], &host.words[1..])?, library.choices.cuda_flags.clone()];
            own_nvcc = Some(Compiler { words: words.concat(), ..Compiler::default() });
        }
        Ok(Self { library, own_nvcc })
    }

    pub fn for_file(&self, path: &Path) -> &Compiler {
        let special = match FileKind::of(path) {
            FileKind::C => &self.library.c,
            FileKind::Cuda => &self.own_nvcc,
            FileKind::Cxx => &None,
        };
        special.as_ref().unwrap_or(&self.library.cxx)
    }

    /// Also returns the files that the compilers read.
    pub fn compile(
        &self,
        inputs: &[&Path],
        include_dir: &Path,
        folder: &Path,
        directives: &mut Directives,
    ) -> Result<(Objects, Vec<PathBuf>), Failure> {
        let (folder, mut paths, mut commands) = (folder.join("objects"), Vec::new(), Vec::new());
        fs::create_dir_all(&folder).map_err(Error::cannot("create", &folder))?;
        for (number, input) in inputs.iter().enumerate() {
            let object =
                folder.join(format!("{number}-{}.o", input.file_name().unwrap_or_default().display()));
            commands.push(self.command(input, include_dir, &object));
            paths.push(object);
        }
        run_all(commands, directives)?;
        if let Some(nvcc) = &self.own_nvcc {
            link_cuda_runtime(nvcc.nvcc().unwrap_or(&nvcc.words[0]), directives);
        }
        // Plain assembly has no depfile.
        let rules = paths.iter().filter_map(|object| fs::read(object.with_extension("d")).ok());
        let read = rules.flat_map(|rule| read_depfile(&rule)).map(PathBuf::from);
        let read = read.chain(inputs.iter().map(PathBuf::from)).collect();
        let is_cxx =
            |input: &&Path| FileKind::of(input) != FileKind::C || self.for_file(input).nvcc().is_some();
        Ok((Objects { paths, need_cxx_library: inputs.iter().any(is_cxx) }, read))
    }

    fn command(&self, input: &Path, include_dir: &Path, object: &Path) -> Command {
        let compiler = self.for_file(input);
        let mut words = compiler.launcher.iter().chain(&compiler.words);
        let mut command = Command::new(words.next().expect("there is a program"));
        command.args(words).envs(compiler.environment.iter().cloned());
        command.args(
            (compiler.is_clang && compiler.nvcc().is_none() && is_source(input)).then_some(DEEP_BRACKETS),
        );
        command
            .arg("-I")
            .arg(include_dir)
            .args(["-MD", "-MT", "object", "-MF"])
            .arg(object.with_extension("d"));
        command.arg(format!("-D{SOURCES_ARE_CURRENT}")).args(language_flags(input));
        command.arg("-c").arg(as_operand(input)).arg("-o").arg(object);
        command
    }
}

/// Runs them all, even after a failure, so that one build reports every error.
fn run_all(mut commands: Vec<Command>, directives: &mut Directives) -> Result<(), Failure> {
    let jobs = Jobs::take_up_to(commands.len());
    let workers = start_workers(ThreadPoolBuilder::new().num_threads(jobs.count().get()))?;
    let outputs: Vec<_> =
        workers.install(|| commands.par_iter_mut().with_max_len(1).map(Command::output).collect());
    let mut errors = String::new();
    for (command, output) in commands.iter().zip(outputs) {
        let output = output.map_err(Error::cannot("run", command.get_program().as_ref()))?;
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() {
            directives.warn(&printed);
        } else if printed.trim().is_empty() {
            errors += &format!("{} failed ({})\n", command.get_program().display(), output.status);
        } else {
            errors += &printed;
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(Failure(errors)) }
}

/// A distribution's toolkit has it among the system's libraries.
fn link_cuda_runtime(nvcc: &str, directives: &mut Directives) {
    let nvcc = which::which(nvcc).unwrap_or_else(|_| nvcc.into());
    let toolkit = nvcc.canonicalize().unwrap_or(nvcc).with_file_name("..");
    let arch = env::var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();
    let folders = [&format!("targets/{arch}-linux/lib"), "lib64", "lib"].map(|folder| toolkit.join(folder));
    if let Some(folder) = folders.iter().find(|folder| folder.join("libcudart_static.a").exists()) {
        directives.0.push(format!("cargo::rustc-link-search=native={}", folder.display()));
    }
    directives.0.push("cargo::rustc-link-lib=cudart_static".into());
}
