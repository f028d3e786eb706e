//! Builds one source with `gradsmith build` and runs the program.

use std::path::Path;
use std::process::Command;

use crate::support::{GRADSMITH, run};

/// Returns what the program printed. The generated code is left in `folder/generated`.
pub fn build_and_run(source: &Path, folder: &Path, compiler: &str, flags: &[&str]) -> Result<String, String> {
    let program = folder.join("program");
    run(Command::new(GRADSMITH)
        .env("CXX", compiler)
        .arg("build")
        .arg(source)
        .arg("--out")
        .arg(folder.join("generated"))
        .arg("-o")
        .arg(&program)
        .arg("--")
        .args(flags))?;
    run(&mut Command::new(program))
}
