//! What a build script learns from Cargo, and tells it.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs, process};

use crate::Error;

/// The user's variables that gradsmith reads, beyond those that `cc` names itself.
const VARIABLES: &[&str] = &["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CUDA_HOME", "NVCC"];

pub(crate) fn path_in(variable: &'static str) -> Result<PathBuf, Error> {
    env::var_os(variable).map(PathBuf::from).ok_or(Error::NotInBuildScript(variable))
}

/// What the script itself writes is left out, as it would make each run call for another.
pub(crate) fn rerun_if_changed(files: impl IntoIterator<Item = PathBuf>, out_dir: &Path) {
    let out_dir = out_dir.canonicalize().unwrap_or_else(|_| out_dir.to_owned());
    // A link keeps its name, so that Cargo notices if it is pointed elsewhere.
    let in_real_folder =
        |file: PathBuf| Some(file.with_file_name(".").canonicalize().ok()?.join(file.file_name()?));
    let files = files.into_iter().collect::<BTreeSet<_>>().into_iter().filter_map(in_real_folder);
    for file in files.filter(|file| !file.starts_with(&out_dir)).collect::<BTreeSet<_>>() {
        name_input(&file);
    }
    VARIABLES.iter().for_each(|variable| println!("cargo::rerun-if-env-changed={variable}"));
}

/// Cargo cannot be told of a missing file, which it takes for a change. But in a folder that it is told of, it passes
/// over a link that leads nowhere, and counts it once it leads to a file.
pub(crate) fn rerun_if_created(
    files: impl IntoIterator<Item = PathBuf>,
    links: &Path,
    out_dir: &Path,
) -> Result<(), Error> {
    _ = fs::remove_dir_all(links);
    fs::create_dir_all(links).map_err(Error::io("create", links))?;
    let files: BTreeSet<PathBuf> =
        files.into_iter().filter_map(|file| std::path::absolute(file).ok()).collect();
    for (number, file) in files.iter().filter(|file| !file.starts_with(out_dir)).enumerate() {
        if let Err(cause) = symlink(file, links.join(number.to_string())) {
            // Not every file system has links.
            warn(&format!(
                "a new header that hides another will not be noticed: {}: {cause}",
                links.display()
            ));
            break;
        }
    }
    // Cargo takes what is newer than the start of this script for a change.
    let aged = fs::File::open(links).and_then(|folder| folder.set_modified(SystemTime::UNIX_EPOCH));
    aged.map_err(Error::io("write", links))?;
    name_input(links);
    Ok(())
}

/// A path that cannot be written on one line comes out as a missing one, which always reruns the script.
fn name_input(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.to_string_lossy().replace('\n', " "));
}

pub(crate) fn warn(text: &str) {
    text.lines().for_each(|line| println!("cargo::warning={line}"));
}

/// Cargo fails the build on these lines. A failing status would bury them in a dump of all that was printed.
pub(crate) fn fail(error: &Error) -> ! {
    error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    process::exit(0)
}
