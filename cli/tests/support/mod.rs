//! Runs the built `gradsmith`, and the programs it builds, as a user would.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const GRADSMITH: &str = env!("CARGO_BIN_EXE_gradsmith");
pub const GCC: &str = "g++";
pub const CLANG: &str = "clang++-19";

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the package is in a workspace").join(path)
}

/// The command's standard output if it succeeds, and otherwise all that it printed.
pub fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        return Ok(stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(format!("{command:?} ended with {}\n{stdout}{stderr}", output.status))
}
