//! Runs a compiler or a linker, and puts the program in its place.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use gradsmith_diagnostics::{Error, Problem};
use gradsmith_host::children;

/// For Clang, whose own limit is 256. Each loop of the original may nest a unit's code some tens of levels further.
pub const DEEP_BRACKETS: &str = "-fbracket-depth=20000";

/// As a linker does, it unlinks an old program, which may be running, and writes through a device.
pub fn install_program(draft: &Path, program: &Path) -> io::Result<()> {
    if program.symlink_metadata().is_ok_and(|old| old.is_file() || old.is_symlink()) {
        fs::remove_file(program)?;
    }
    children::while_none_starts(|| fs::copy(draft, program)).map(drop)
}

/// Runs one step on behalf of `file`, and returns what it printed.
pub fn run_step(command: &mut Command, file: &Path) -> Result<String, Problem> {
    let program = command.get_program().to_string_lossy().into_owned();
    let failure = |message| Problem::in_file(file, Error::new(message));
    let output =
        children::output(command).map_err(|cause| failure(format!("cannot run `{program}`: {cause}")))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    match output.status.code() {
        Some(0) => Ok(printed),
        Some(_) if !printed.trim().is_empty() => {
            // Text is all that every compiler and linker can give.
            let is_error = |line: &&str| line.contains(": error: ") || line.contains(": fatal error: ");
            Err(Problem::from_compiler(&printed, printed.lines().filter(is_error).count()))
        }
        _ => Err(failure(format!("`{program}` failed ({})\n{printed}", output.status))),
    }
}
