//! `add_gradients()` for a crate that builds its C++ with the `cmake` crate.
//!
//! CMake needs a program to run for each target. The build script already holds all of gradsmith, so it serves.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::{env, process};

use gradsmith_cargo::write_generated;
use gradsmith_cmake::{Step, write_package};
use gradsmith_project::{Options, Project};
use gradsmith_toolchain::read_depfile;
use walkdir::WalkDir;

use crate::jobs::Jobs;
use crate::{Error, bindings, cargo};

/// Holds the manifest of a step, when the build script is run as one.
const STEP_VARIABLE: &str = "GRADSMITH_CMAKE_STEP";
/// These are below `OUT_DIR`.
const PACKAGE_FOLDER: &str = "gradsmith-cmake";
const ERRORS_FOLDER: &str = "gradsmith-cmake/errors";

/// Runs `config.build()` so that `find_package(Gradsmith)` works in the project, and returns what that returns.
///
/// The declarations for a target's `GRADIENTS` are written to `OUT_DIR/<target>_gradients.rs`. After errors it fails
/// the build, and ends the script.
pub fn build_with_cmake(config: &mut cmake::Config) -> PathBuf {
    try_build(config).unwrap_or_else(|error| cargo::fail(&error))
}

fn try_build(config: &mut cmake::Config) -> Result<PathBuf, Error> {
    let out_dir = cargo::path_in("OUT_DIR")?;
    let (package, errors) = (out_dir.join(PACKAGE_FOLDER), out_dir.join(ERRORS_FOLDER));
    write_package(&package, &write_program(&package, &out_dir)?)?;
    _ = fs::remove_dir_all(&errors);
    config.define("Gradsmith_DIR", &package);

    // The `cmake` crate reports a failed build by panicking.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let built = panic::catch_unwind(AssertUnwindSafe(|| config.build()));
    panic::set_hook(hook);
    let installed = built.map_err(|panic| {
        let reports = fs::read_dir(&errors).into_iter().flatten().flatten();
        let reports: Vec<String> =
            reports.filter_map(|report| fs::read_to_string(report.path()).ok()).collect();
        if reports.is_empty() {
            // The cause is among what CMake has printed, which Cargo shows only for a failing status.
            eprintln!("{}", panic.downcast_ref::<String>().map_or("CMake failed", |message| message.trim()));
            process::exit(1);
        }
        Error::Diagnostics(reports.join("\n"))
    })?;
    cargo::rerun_if_changed(inputs_of(&installed.join("build"), &out_dir), &out_dir);
    Ok(installed)
}

/// A script that stands for `gradsmith`. It changes with the build script, so that CMake then runs it again.
fn write_program(folder: &Path, out_dir: &Path) -> Result<PathBuf, Error> {
    let executable = env::current_exe().map_err(Error::io("find", "the build script".as_ref()))?;
    let built =
        executable.metadata().and_then(|file| file.modified()).map_err(Error::io("read", &executable))?;
    let quoted = |path: &Path| {
        let text = path.to_str().and_then(|text| shlex::try_quote(text).ok());
        text.map(String::from).ok_or_else(|| Error::NotText(path.into()))
    };
    let script = format!(
        "#!/bin/sh\n# For the build script of {built:?}\n\
         if [ $# != 2 ]; then echo 'error: a Cargo build has no watch target' >&2; exit 2; fi\n\
         OUT_DIR={} {STEP_VARIABLE}=\"$2\" exec {}\n",
        quoted(out_dir)?,
        quoted(&executable)?
    );
    let path = folder.join("gradsmith");
    write_generated(&path, &script)?;
    fs::set_permissions(&path, Permissions::from_mode(0o755)).map_err(Error::io("write", &path))?;
    Ok(path)
}

/// The project's own folder, and the files that the build's depfiles name.
fn inputs_of(build_dir: &Path, out_dir: &Path) -> Vec<PathBuf> {
    let files = WalkDir::new(build_dir).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let rules =
        files.filter(|file| file.extension() == Some("d".as_ref())).filter_map(|file| fs::read(file).ok());
    let read = rules.flat_map(|rule| read_depfile(&rule)).map(PathBuf::from);
    let mut inputs: Vec<PathBuf> = read.filter(|path| path.is_absolute() && path.is_file()).collect();

    let cache = fs::read_to_string(build_dir.join("CMakeCache.txt")).unwrap_or_default();
    let Some(home) = cache.lines().find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="))
    else {
        return inputs;
    };
    // Cargo looks at all that a folder holds, which must not be its own target folder.
    if out_dir.starts_with(home) {
        let entries = fs::read_dir(home).into_iter().flatten().flatten();
        let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        inputs.extend(visible.map(|entry| entry.path()).filter(|path| !out_dir.starts_with(path)));
    } else {
        inputs.push(home.into());
    }
    inputs
}

/// It runs before `main`, as none of the user's script may run a second time.
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static ANSWER_CMAKE: extern "C" fn() = answer_cmake;

extern "C" fn answer_cmake() {
    let (Ok(manifest), Ok(out_dir)) = (cargo::path_in(STEP_VARIABLE), cargo::path_in("OUT_DIR")) else {
        return;
    };
    let Err(error) = run_step(&manifest, &out_dir) else { process::exit(0) };
    eprintln!("{error}");
    _ = write_generated(&out_dir.join(ERRORS_FOLDER).join(process::id().to_string()), &error.to_string());
    process::exit(1)
}

fn run_step(manifest: &Path, out_dir: &Path) -> Result<(), Error> {
    let (step, jobs) = (Step::read(manifest)?, Jobs::take_up_to(usize::MAX));
    let options = Options {
        jobs: Some(jobs.count()),
        scratch_parent: Some(out_dir.join(PACKAGE_FOLDER)),
        ..step.options()
    };
    let declarations = out_dir.join(options.header.as_deref().unwrap_or_default()).with_extension("rs");
    let generation = Error::check(step.run(&Project::open(options)?))?;
    bindings::write(&generation.plain_functions, &declarations)
}
