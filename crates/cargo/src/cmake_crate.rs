//! `add_gradients()` in a project that a build script runs. Each of its steps also writes bindings.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, process};

use gradsmith_cmake::{Step, write_package};
use gradsmith_diagnostics::Error;
use gradsmith_host::Stamp;
use gradsmith_project::{Options, Project};
use gradsmith_toolchain::read_depfile;
use walkdir::WalkDir;

use crate::bindings;
use crate::directives::{Directives, Failure};
use crate::generated::write_generated;
use crate::jobs::Jobs;

/// These are below `OUT_DIR`.
const PACKAGE_FOLDER: &str = "gradsmith-cmake";
const ERRORS_FOLDER: &str = "gradsmith-cmake/errors";

/// Returns the package's folder.
pub(crate) fn prepare(out_dir: &Path) -> Result<PathBuf, Error> {
    let package = out_dir.join(PACKAGE_FOLDER);
    write_package(&package, &write_program(&package, out_dir)?)?;
    _ = fs::remove_dir_all(out_dir.join(ERRORS_FOLDER));
    Ok(package)
}

pub(crate) fn errors(out_dir: &Path) -> Vec<String> {
    let reports = fs::read_dir(out_dir.join(ERRORS_FOLDER)).into_iter().flatten().flatten();
    reports.filter_map(|report| fs::read_to_string(report.path()).ok()).collect()
}

/// A script that stands for `gradsmith`. It changes with that, so that CMake then runs it again.
fn write_program(folder: &Path, out_dir: &Path) -> Result<PathBuf, Error> {
    let executable = env::current_exe().map_err(Error::io("find", "gradsmith's own executable".as_ref()))?;
    let quoted = |path: &Path| {
        let text = path.to_str().and_then(|text| shlex::try_quote(text).ok());
        text.map(String::from).ok_or_else(|| Error::new(format!("the path {} is not UTF-8", path.display())))
    };
    let script = format!(
        "#!/bin/sh\n# For the executable of {:?}\n\
         if [ $# != 2 ]; then echo 'error: a Cargo build has no watch target' >&2; exit 2; fi\n\
         exec {} cargo-cmake-step \"$2\" {}\n",
        Stamp::of(&executable),
        quoted(&executable)?,
        quoted(out_dir)?
    );
    let path = folder.join("gradsmith");
    write_generated(&path, &script)?;
    fs::set_permissions(&path, Permissions::from_mode(0o755)).map_err(Error::io("write", &path))?;
    Ok(path)
}

/// The project's own folder, and the files that the build's depfiles name.
pub(crate) fn inputs_of(build_dir: &Path, out_dir: &Path) -> Vec<PathBuf> {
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

/// Returns lines for Cargo, and the errors. Those are also left for the build script, as CMake's log buries them.
pub fn run_cmake_step(manifest: &Path, out_dir: &Path) -> (Vec<String>, Option<String>) {
    let mut directives = Directives::default();
    let errors = run_step(manifest, out_dir, &mut directives).err().map(|Failure(text)| text);
    if let Some(text) = &errors {
        _ = write_generated(&out_dir.join(ERRORS_FOLDER).join(process::id().to_string()), text);
    }
    (directives.0, errors)
}

fn run_step(manifest: &Path, out_dir: &Path, directives: &mut Directives) -> Result<(), Failure> {
    let (step, jobs) = (Step::read(manifest)?, Jobs::take_up_to(usize::MAX));
    let options = Options {
        jobs: Some(jobs.count()),
        scratch_parent: Some(out_dir.join(PACKAGE_FOLDER)),
        is_for_rust: true,
        ..step.options()
    };
    let declarations = out_dir.join(options.header.as_deref().unwrap_or_default()).with_extension("rs");
    let generation = directives.check(step.run(&Project::open(options)?))?;
    Ok(bindings::write(&generation.plain_functions, &declarations, directives)?)
}
