//! `gradsmith cmake-dir`, and `gradsmith cmake-step`, which CMake's builds run.

use std::env;
use std::path::{self, Path, PathBuf};

use gradsmith_cmake::{INSTALLED_FOLDER, Step, usual_package_folder, write_package};
use gradsmith_diagnostics::Error;
use gradsmith_project::{Generation, Options, Project, Snapshot, installation};

use crate::generate::report;
use crate::interrupt::open_project;
use crate::progress::with_progress;
use crate::terminal::Report;
use crate::watch_loop::{Watched, keep_generating};

pub fn cmake_dir(out: Option<PathBuf>) -> Result<Report, Error> {
    let executable = env::current_exe().map_err(Error::io("find", "gradsmith's own executable".as_ref()))?;
    let mut report = Report::default();
    let installed = installation().map(|prefix| prefix.join(INSTALLED_FOLDER));
    if let Some(folder) = installed.filter(|folder| out.is_none() && folder.is_dir()) {
        report.say(folder.display());
        return Ok(report);
    }
    match out.or_else(|| usual_package_folder(&executable)).and_then(|folder| path::absolute(folder).ok()) {
        Some(folder) => {
            write_package(&folder, &executable)?;
            report.say(folder.display());
        }
        None => report.fail(
            Error::new("there is no home folder to keep the CMake package in")
                .help("name a folder with --out"),
        ),
    }
    Ok(report)
}

pub fn cmake_step(manifest: &Path, is_watched: bool) -> Result<Report, Error> {
    let step = Step::read(manifest)?;
    let project = open_project(Options { is_watched, ..step.options() })?;
    if is_watched {
        return Ok(keep_generating(&mut (step, project), false, None));
    }
    Ok(report(&step.run(&project), false))
}

impl Watched for (Step, Project) {
    fn generate(&mut self) -> (Generation, Vec<Snapshot>) {
        let mut generation = with_progress(|observer| self.0.refresh(&self.1, observer));
        let snapshot = std::mem::take(&mut generation.snapshot);
        (generation, vec![snapshot])
    }

    fn warm_up(&self) {
        self.1.warm_up();
    }
}
