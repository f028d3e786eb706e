//! Why a build failed.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Output;

use crate::program::VERSION;

#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Errors in the sources or the requests, as a compiler prints them.
    #[error("{0}")]
    Diagnostics(String),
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
    #[error("GRADSMITH_EXECUTABLE names {}, which is not gradsmith {VERSION}", .0.display())]
    OtherVersion(PathBuf),
    #[error("gradsmith {VERSION} is not on PATH\nhelp: install it, or name it in GRADSMITH_EXECUTABLE")]
    NotInstalled,
    #[error(
        "{0}\ngradsmith {VERSION} is not on PATH, and could not be built\nhelp: install it, or name it in GRADSMITH_EXECUTABLE"
    )]
    NotBuilt(String),
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    pub(crate) fn failure_of(program: &Path, output: &Output) -> Self {
        let said = String::from_utf8_lossy(&output.stderr);
        Self::Diagnostics(format!("{} gave no answer ({})\n{said}", program.display(), output.status))
    }
}

/// A `main` that returns the error prints this form.
impl std::fmt::Debug for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}
