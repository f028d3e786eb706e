//! Compiles sources and units into a static library, and has Cargo link it.
//!
//! A `cc::Build` cannot give up its files, and units must take their place. So `cc` supplies the commands, and then
//! archives and links, while the commands are run here.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use gradsmith_host::{as_operand, start_workers};
use gradsmith_project::SOURCES_ARE_CURRENT;
use gradsmith_toolchain::{DEEP_BRACKETS, is_source, read_depfile};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::compilers::{Compiler, Compilers};
use crate::jobs::Jobs;
use crate::{Error, cargo};

/// Returns the files that the compilers read.
pub(crate) fn build(
    compilers: &mut Compilers,
    library: &str,
    inputs: &[&Path],
    include_dir: &Path,
    folder: &Path,
) -> Result<Vec<PathBuf>, Error> {
    let (folder, mut objects, mut commands) = (folder.join("objects"), Vec::new(), Vec::new());
    fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
    for (number, input) in inputs.iter().enumerate() {
        let object = folder.join(format!("{number}-{}.o", input.file_name().unwrap_or_default().display()));
        let compiler = compilers.for_file(input)?;
        let mut command = compiler.command();
        command.args((compiler.is_clang() && is_source(input)).then_some(DEEP_BRACKETS));
        command
            .arg("-I")
            .arg(include_dir)
            .args(["-MD", "-MT", "object", "-MF"])
            .arg(object.with_extension("d"));
        command.arg(format!("-D{SOURCES_ARE_CURRENT}")).args(Compiler::language_flags(input));
        command.arg("-c").arg(as_operand(input)).arg("-o").arg(&object);
        commands.push(command);
        objects.push(object);
    }
    run_all(commands)?;

    let linker = compilers.linker();
    cc::try_emit_link_directives(&linker, linker.try_create_archive(library, &objects)?)?;
    compilers.own_nvcc().iter().for_each(|nvcc| link_cuda_runtime(nvcc));
    // Plain assembly has no depfile.
    let rules = objects.iter().filter_map(|object| fs::read(object.with_extension("d")).ok());
    let read = rules.flat_map(|rule| read_depfile(&rule)).map(PathBuf::from);
    Ok(read.chain(inputs.iter().map(PathBuf::from)).collect())
}

/// Runs them all, even after a failure, so that one build reports every error.
fn run_all(mut commands: Vec<Command>) -> Result<(), Error> {
    let jobs = Jobs::take_up_to(commands.len());
    let workers = start_workers(ThreadPoolBuilder::new().num_threads(jobs.count().get()))?;
    let outputs: Vec<_> =
        workers.install(|| commands.par_iter_mut().with_max_len(1).map(Command::output).collect());
    let mut errors = String::new();
    for (command, output) in commands.iter().zip(outputs) {
        let output = output.map_err(Error::io("run", command.get_program().as_ref()))?;
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() {
            cargo::warn(&printed);
        } else if printed.trim().is_empty() {
            errors += &format!("{} failed ({})\n", command.get_program().display(), output.status);
        } else {
            errors += &printed;
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(Error::Diagnostics(errors)) }
}

/// A distribution's toolkit has it among the system's libraries.
fn link_cuda_runtime(nvcc: &Path) {
    let toolkit = nvcc.canonicalize().unwrap_or_else(|_| nvcc.to_owned()).with_file_name("..");
    let arch = env::var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();
    let folders = [&format!("targets/{arch}-linux/lib"), "lib64", "lib"].map(|folder| toolkit.join(folder));
    if let Some(folder) = folders.iter().find(|folder| folder.join("libcudart_static.a").exists()) {
        println!("cargo::rustc-link-search=native={}", folder.display());
    }
    println!("cargo::rustc-link-lib=cudart_static");
}
