//! Why a build failed.

use std::io;
use std::path::{Path, PathBuf};

use gradsmith_project::Generation;

#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Errors in the sources or the requests, as a compiler prints them.
    #[error("{0}")]
    Diagnostics(String),
    #[error(transparent)]
    Project(#[from] gradsmith_diagnostics::Error),
    #[error(transparent)]
    Cc(#[from] cc::Error),
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{0} is not set\nhelp: call this from a build script that Cargo runs")]
    NotInBuildScript(&'static str),
    #[error(
        "there are no sources\nhelp: name them with `.file(..)`, or under `files` in [package.metadata.gradsmith]"
    )]
    NoFiles,
    #[error("`{0}` cannot be the name of a library\nhelp: use letters, digits, `_` and `-`")]
    LibraryName(String),
    #[error("the compiler's command has a word that is not UTF-8: {0:?}")]
    NotText(std::ffi::OsString),
}

impl Error {
    /// The generation, if nothing went wrong in it. Its warnings go to Cargo.
    pub(crate) fn check(mut generation: Generation) -> Result<Generation, Self> {
        generation.warnings.iter().for_each(|warning| crate::cargo::warn(&warning.to_string()));
        match generation.error.take() {
            None if generation.problems.is_empty() => Ok(generation),
            Some(error) if generation.problems.is_empty() => Err(error.into()),
            error => {
                let problems = generation.problems.into_iter().chain(error.map(Into::into));
                Err(Self::Diagnostics(Vec::from_iter(problems.map(|problem| problem.to_string())).join("\n")))
            }
        }
    }

    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }
}

/// A `main` that returns the error prints this form.
impl std::fmt::Debug for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}
