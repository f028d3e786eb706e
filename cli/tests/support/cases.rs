//! Starts `fixtures/run-cases`.

use std::process::Command;

use crate::support::{GRADSMITH, in_repository};

pub fn run_cases(compiler: &str) -> Command {
    let mut command = Command::new(in_repository("fixtures/run-cases"));
    command.env("GRADSMITH", GRADSMITH).env("CXX", compiler).arg("-v");
    command
}
