//! `add_gradients()` for a crate that builds its C++ with the `cmake` crate.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process;

use gradsmith_cargo_task::Task;

use crate::program::ask;
use crate::{Error, cargo};

/// Runs `config.build()` so that `find_package(Gradsmith)` works in the project, and returns what that returns.
///
/// The declarations for a target's `GRADIENTS` are written to `OUT_DIR/<target>_gradients.rs`. After errors it fails
/// the build, and ends the script.
pub fn build_with_cmake(config: &mut cmake::Config) -> PathBuf {
    try_build(config).unwrap_or_else(|error| cargo::fail(&error))
}

fn try_build(config: &mut cmake::Config) -> Result<PathBuf, Error> {
    let out_dir = cargo::path_in("OUT_DIR")?;
    let package: PathBuf = ask(&Task::PrepareCmake { out_dir: out_dir.clone() }, Ok)?;
    config.define("Gradsmith_DIR", package);

    // The `cmake` crate reports a failed build by panicking.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let built = panic::catch_unwind(AssertUnwindSafe(|| config.build()));
    panic::set_hook(hook);
    match built {
        Ok(installed) => {
            ask(&Task::NameCmakeInputs { out_dir, build_dir: installed.join("build") }, |()| Ok(installed))
        }
        Err(panic) => {
            let reports: Vec<String> = ask(&Task::CmakeErrors { out_dir }, Ok)?;
            if reports.is_empty() {
                // The cause is among what CMake has printed, which Cargo shows only for a failing status.
                eprintln!(
                    "{}",
                    panic.downcast_ref::<String>().map_or("CMake failed", |message| message.trim())
                );
                process::exit(1);
            }
            Err(Error::Diagnostics(reports.join("\n")))
        }
    }
}
