//! Ends cleanly on Ctrl-C, `kill` or a closed terminal.

use std::{fs, process};

use gradsmith_project::{Error, Options, Project, children};

/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// A project whose child processes and temporary files do not outlive an interruption.
pub fn open_project(options: Options) -> Result<Project, Error> {
    let project = Project::open(options)?;
    let scratch = project.scratch_dir().to_owned();
    let handled = ctrlc::set_handler(move || {
        children::stop_all(|| {
            _ = fs::remove_dir_all(&scratch);
            process::exit(INTERRUPTED)
        })
    });
    if handled.is_ok() {
        children::take_charge();
    }
    Ok(project)
}
