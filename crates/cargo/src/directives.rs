//! What a build script must tell Cargo.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gradsmith_cargo_task::rerun_if_changed;
use gradsmith_diagnostics::Error;
use gradsmith_project::Generation;

/// The user's variables that gradsmith reads, beyond those that `cc` names itself.
const VARIABLES: &[&str] = &["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CUDA_HOME", "NVCC"];

#[derive(Default)]
pub(crate) struct Directives(pub Vec<String>);

/// Errors, as a compiler prints them.
pub(crate) struct Failure(pub String);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

impl Directives {
    /// What the script itself writes is left out, as it would make each run call for another.
    pub fn rerun_if_changed(&mut self, files: impl IntoIterator<Item = PathBuf>, out_dir: &Path) {
        let out_dir = out_dir.canonicalize().unwrap_or_else(|_| out_dir.to_owned());
        // A link keeps its name, so that Cargo notices if it is pointed elsewhere.
        let in_real_folder =
            |file: PathBuf| Some(file.with_file_name(".").canonicalize().ok()?.join(file.file_name()?));
        let files = files.into_iter().collect::<BTreeSet<_>>().into_iter().filter_map(in_real_folder);
        let files = BTreeSet::from_iter(files.filter(|file| !file.starts_with(&out_dir)));
        self.0.extend(files.iter().map(|file| rerun_if_changed(file)));
        self.0.extend(VARIABLES.iter().map(|variable| format!("cargo::rerun-if-env-changed={variable}")));
    }

    /// Cargo cannot be told of a missing file, which it takes for a change. But in a folder that it is told of, it
    /// passes over a link that leads nowhere, and counts it once it leads to a file.
    pub fn rerun_if_created(
        &mut self,
        files: impl IntoIterator<Item = PathBuf>,
        links: &Path,
        out_dir: &Path,
    ) -> Result<(), Error> {
        _ = fs::remove_dir_all(links);
        fs::create_dir_all(links).map_err(Error::cannot("create", links))?;
        let files: BTreeSet<PathBuf> =
            files.into_iter().filter_map(|file| std::path::absolute(file).ok()).collect();
        for (number, file) in files.iter().filter(|file| !file.starts_with(out_dir)).enumerate() {
            if let Err(cause) = symlink(file, links.join(number.to_string())) {
                // Not every file system has links.
                self.warn(&format!(
                    "a new header that hides another will not be noticed: {}: {cause}",
                    links.display()
                ));
                break;
            }
        }
        // Cargo takes what is newer than the start of the script for a change.
        let aged = fs::File::open(links).and_then(|folder| folder.set_modified(SystemTime::UNIX_EPOCH));
        aged.map_err(Error::cannot("write", links))?;
        self.0.push(rerun_if_changed(links));
        Ok(())
    }

    pub fn warn(&mut self, text: &str) {
        self.0.extend(text.lines().map(|line| format!("cargo::warning={line}")));
    }

    /// The generation, if nothing went wrong in it. Its warnings are taken.
    pub fn check(&mut self, mut generation: Generation) -> Result<Generation, Failure> {
        generation.warnings.iter().for_each(|warning| self.warn(&warning.to_string()));
        match generation.error.take() {
            None if generation.problems.is_empty() => Ok(generation),
            Some(error) if generation.problems.is_empty() => Err(error.into()),
            error => {
                let problems = generation.problems.into_iter().chain(error.map(Into::into));
                Err(Failure(Vec::from_iter(problems.map(|problem| problem.to_string())).join("\n")))
            }
        }
    }
}
