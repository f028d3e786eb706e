//! What a build script learns from Cargo, and tells it.

use std::path::{Path, PathBuf};
use std::{env, process};

use crate::Error;

pub(crate) fn path_in(variable: &'static str) -> Result<PathBuf, Error> {
    env::var_os(variable).map(PathBuf::from).ok_or(Error::NotInBuildScript(variable))
}

pub(crate) fn rerun_if_changed(path: &Path) {
    println!("{}", gradsmith_cargo_task::rerun_if_changed(path));
}

/// Cargo fails the build on these lines. A failing status would bury them in a dump of all that was printed.
pub(crate) fn fail(error: &Error) -> ! {
    error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    process::exit(0)
}
