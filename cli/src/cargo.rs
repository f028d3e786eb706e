//! The commands that a Cargo build runs.

use std::io;
use std::path::Path;

use gradsmith_diagnostics::Error;

use crate::terminal::{Report, Status};

pub fn task() -> Result<Report, Error> {
    let task = io::read_to_string(io::stdin()).map_err(Error::io("read", "the standard input".as_ref()))?;
    let mut report = Report::default();
    report.say(gradsmith_cargo::reply_to(&task)?);
    Ok(report)
}

pub fn cmake_step(manifest: &Path, out_dir: &Path) -> Report {
    let (mut report, (directives, errors)) =
        (Report::default(), gradsmith_cargo::run_cmake_step(manifest, out_dir));
    directives.iter().for_each(|directive| report.say(directive));
    if let Some(errors) = errors {
        eprintln!("{errors}");
        report.status = Status::Failed;
    }
    report
}
