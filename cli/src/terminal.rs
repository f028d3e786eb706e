//! What a command has to say, and the one place where it is printed.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use gradsmith_diagnostics::{Error, Problem};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Done = 0,
    Failed = 1,
    WrongUsage = 2,
}

#[derive(Debug, Default)]
pub struct Report {
    stdout: String,
    stderr: String,
    pub status: Status,
    pub errors: usize,
}

impl Report {
    /// Adds a line to stdout.
    pub fn say(&mut self, line: impl Display) {
        self.stdout += &format!("{line}\n");
    }

    /// Passes on what another program printed.
    pub fn relay(&mut self, warnings: &str) {
        self.stderr += warnings;
    }

    pub fn fail(&mut self, error: Error) {
        let status = if error.is_wrong_usage() { Status::WrongUsage } else { Status::Failed };
        self.add_problems(&[error.into()]);
        self.status = status;
    }

    pub fn add_problems(&mut self, problems: &[Problem]) {
        for problem in problems {
            self.stderr += &format!("{problem}\n");
            self.status = Status::Failed;
        }
        self.errors += Problem::count_errors(problems);
    }

    pub fn print(self) -> ExitCode {
        // There is nowhere to report a failure to write to stderr.
        let complain = |text: &str| drop(io::stderr().write_all(text.as_bytes()));
        complain(&self.stderr);
        match io::stdout().write_all(self.stdout.as_bytes()) {
            // A reader such as `head` may leave early.
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                complain(&format!("error: cannot write to stdout: {cause}\n"));
                ExitCode::FAILURE
            }
            _ => ExitCode::from(self.status as u8),
        }
    }
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        let mut report = Self::default();
        report.fail(error);
        report
    }
}
