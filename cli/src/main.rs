//! The `gradsmith` command: arguments in, text and an exit status out.

mod arguments;
mod doctor;
mod generate;
mod show;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command};
use crate::terminal::Report;

fn main() -> ExitCode {
    let report = match Arguments::parse().command {
        Command::Generate(pass) => generate::generate(&pass),
        Command::Build { program, pass } => generate::build(&pass, &program),
        Command::Show { name, input } => show::show(&name, &input).unwrap_or_else(Report::from),
        Command::Doctor => doctor::doctor().unwrap_or_else(Report::from),
    };
    report.print()
}
