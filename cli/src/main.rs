//! The `gradsmith` command: arguments in, text and an exit status out.

mod arguments;
mod cargo;
mod check;
mod cmake;
mod completions;
mod doctor;
mod generate;
mod interrupt;
mod plan;
mod progress;
mod show;
mod terminal;
mod watch;
mod watch_loop;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command};
use crate::terminal::Report;

/// Passes make and drop many small lists, which costs the system's allocator a third of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    gradsmith_host::children::survive_file_size_limit();
    let report = match Arguments::parse().command {
        Command::Generate(pass) => generate::generate(&pass),
        Command::Build { program, launcher, pass } => {
            generate::build(&pass, &program, launcher.unwrap_or_default().0)
        }
        Command::Watch { exec, pass } => watch::watch(&pass, exec.as_deref()).unwrap_or_else(Report::from),
        Command::Plan { format, out, input } => plan::plan(format, &out, &input).unwrap_or_else(Report::from),
        Command::Show { name, ir, input } => show::show(&name, ir, &input).unwrap_or_else(Report::from),
        Command::Check { arguments, input } => check::check(&input, &arguments).unwrap_or_else(Report::from),
        Command::CmakeDir { out } => cmake::cmake_dir(out).unwrap_or_else(Report::from),
        Command::CmakeStep { manifest, watch } => {
            cmake::cmake_step(&manifest, watch).unwrap_or_else(Report::from)
        }
        Command::CargoDir => cargo::cargo_dir().unwrap_or_else(Report::from),
        Command::CargoTask => cargo::task().unwrap_or_else(Report::from),
        Command::CargoCmakeStep { manifest, out_dir } => cargo::cmake_step(&manifest, &out_dir),
        Command::Completions { shell } => completions::completions(shell),
        Command::Doctor => doctor::doctor().unwrap_or_else(Report::from),
    };
    report.print()
}
