//! Why the exporter gave no tree.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{fmt, io};

use gradsmith_diagnostics::{Error, Problem};
use gradsmith_ir::Location;
use serde::{Deserialize, Serialize};

use super::{CLANG_VERSION, clang_major_version, installation};

#[derive(Debug)]
pub enum ExportError {
    Rejected(Rejection),
    Crashed { status: ExitStatus, stderr: String },
    Stopped(ExitStatus),
    Malformed(serde_json::Error),
    ClangMissing(String),
    CannotRun { executable: PathBuf, cause: io::Error },
}

/// The source or the flags have errors.
#[derive(Debug)]
pub struct Rejection {
    pub errors: Vec<ClangError>,
    /// The same with Clang's notes and excerpts. It is only for the user to read.
    pub printed: String,
}

#[derive(Debug, Deserialize)]
pub struct ClangError {
    location: Option<Location>,
    /// A constant expression has reached a request with `immediate_mode`.
    #[serde(default)]
    pub lacks_immediate: bool,
    is_fatal: bool,
    message: String,
    pub unknown_flag: Option<UnknownFlag>,
}

/// A part of the command line that Clang does not know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum UnknownFlag {
    Whole(String),
    /// The option ends in `=`, and the value is one item of its list.
    Value {
        option: String,
        value: String,
    },
    Cpu(String),
    Abi(String),
}

impl ExportError {
    /// For a report on `source`, beside those on other sources.
    pub fn into_problem(self, source: &Path) -> Problem {
        match self {
            Self::Rejected(Rejection { errors, printed }) => Problem::from_compiler(
                &printed,
                errors.iter().filter(|error| error.location.is_some()).count(),
            ),
            Self::Crashed { .. } | Self::Malformed(_) => {
                Problem::internal(source, Error::from(self).message())
            }
            Self::Stopped(_) => Problem::in_file(source, self.into()),
            Self::ClangMissing(_) | Self::CannotRun { .. } => Error::from(self).into(),
        }
    }
}

impl From<ExportError> for Error {
    fn from(error: ExportError) -> Self {
        match error {
            ExportError::Rejected(rejection) => Self::new(rejection.printed),
            ExportError::Crashed { status, stderr } => {
                Self::new(format!("Clang crashed ({status})\n{stderr}"))
            }
            ExportError::Stopped(status) => {
                Self::new(format!("Clang was stopped ({status}), or ran out of memory"))
                    .help("run fewer tasks at once with -j, or raise the limits on memory and time")
            }
            ExportError::Malformed(cause) => {
                Self::new(format!("the exporter's output cannot be read: {cause}"))
            }
            ExportError::ClangMissing(cause) if installation().is_some() => {
                Self::new(format!("a part of gradsmith is missing: {cause}"))
                    .help("install it again; to run it from another folder, make a link to it and no copy")
            }
            ExportError::ClangMissing(cause) => Self::new(format!(
                "gradsmith was built with Clang {CLANG_VERSION}, which is missing: {cause}"
            ))
            .help(format!(
                "install it (Debian, Ubuntu: sudo apt-get install clang-{}), or build gradsmith again",
                clang_major_version()
            )),
            ExportError::CannotRun { executable, cause } => Self::cannot("set up and run", &executable)(
                cause,
            )
            .help("set TMPDIR to a folder that has room, and in which programs may be written and run"),
        }
    }
}

/// The one line with which Clang heads it.
impl fmt::Display for ClangError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Location { file, line, column }) = &self.location {
            write!(formatter, "{file}:{line}:{column}: ")?;
        }
        write!(formatter, "{}error: {}", if self.is_fatal { "fatal " } else { "" }, self.message)
    }
}
