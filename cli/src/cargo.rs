//! `gradsmith cargo-dir`, and the commands that a Cargo build runs.

use std::io;
use std::path::Path;

use gradsmith_diagnostics::Error;
use gradsmith_project::installation;

use crate::terminal::{Report, Status};

pub fn cargo_dir() -> Result<Report, Error> {
    let in_checkout = || Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("build-helper");
    let folder =
        installation().map_or_else(in_checkout, |prefix| prefix.join("share/gradsmith/gradsmith-build"));
    if !folder.is_dir() {
        return Err(Error::new(format!("the crate is no longer in {}", folder.display()))
            .help("depend on gradsmith-build by the URL of gradsmith's repository"));
    }
    let mut report = Report::default();
    report.say(folder.display());
    Ok(report)
}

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
