//! A failure that stops a whole run, or the work on one file.

use std::path::Path;
use std::{fmt, io};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Error {
    message: String,
    help: Vec<String>,
    is_wrong_usage: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: Vec::new(), is_wrong_usage: false }
    }

    /// The command itself is at fault, so no edit of the sources can mend it.
    pub fn wrong_usage(message: impl Into<String>) -> Self {
        Self { is_wrong_usage: true, ..Self::new(message) }
    }

    /// Adds a way out.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    /// For `map_err`: says what could not be done to which path.
    pub fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::new(format!("cannot {action} {}: {cause}", path.display()))
    }

    /// As [`cannot`](Self::cannot), with help for a folder that is full or closed.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self {
            help: Vec::from_iter(way_out(action, &cause).map(String::from)),
            ..Self::cannot(action, path)(cause)
        }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn is_wrong_usage(&self) -> bool {
        self.is_wrong_usage
    }

    pub(crate) fn has_help(&self) -> bool {
        !self.help.is_empty()
    }

    pub(crate) fn help_lines(&self) -> impl Iterator<Item = String> {
        self.help.iter().map(|help| format!("help: {help}"))
    }
}

fn way_out(action: &str, cause: &io::Error) -> Option<&'static str> {
    use io::ErrorKind::*;
    match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => Some("make room there, and run again"),
        PermissionDenied | ReadOnlyFilesystem if ["create", "lock", "write", "remove"].contains(&action) => {
            Some("make that folder writable, or choose another")
        }
        _ => None,
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.help_lines().try_for_each(|line| write!(formatter, "\n{line}"))
    }
}

impl std::error::Error for Error {}
