//! Ends cleanly on Ctrl-C, `kill` or a closed terminal.

use std::path::PathBuf;
use std::sync::Mutex;
use std::{fs, process};

use gradsmith_diagnostics::Error;
use gradsmith_host::children;
use gradsmith_project::{Options, Project};

/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

static SCRATCH_DIRS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A project whose child processes and temporary files do not outlive an interruption.
pub fn open_project(options: Options) -> Result<Project, Error> {
    let project = Project::open(options)?;
    let mut scratch_dirs = SCRATCH_DIRS.lock().unwrap();
    scratch_dirs.retain(|folder| folder.exists());
    scratch_dirs.push(project.scratch_dir().to_owned());
    // Only the first call sets one, and it serves all.
    let handled = ctrlc::set_handler(move || {
        children::stop_all(|| {
            SCRATCH_DIRS.lock().unwrap().iter().for_each(|folder| _ = fs::remove_dir_all(folder));
            process::exit(INTERRUPTED)
        })
    });
    if handled.is_ok() {
        children::take_charge();
    }
    Ok(project)
}
