//! Errors and warnings about the user's input, which are shown as compilers show theirs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use gradsmith_ir::{Diagnostic, Location, Note};

use crate::error::Error;
use crate::excerpt::excerpt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem(Origin);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Own(Box<Message>),
    /// Its text is passed on as it is.
    Compiler {
        printed: String,
        errors: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Message {
    severity: Severity,
    place: Place,
    error: Error,
    notes: Vec<Note>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Nowhere,
    File(PathBuf),
    Line(Location),
}

impl Problem {
    pub fn from_diagnostic(diagnostic: &Diagnostic) -> Self {
        Self::with_severity(diagnostic, Severity::Error)
    }

    pub fn warning(diagnostic: &Diagnostic) -> Self {
        Self::with_severity(diagnostic, Severity::Warning)
    }

    fn with_severity(
        Diagnostic { location, message, notes, help, .. }: &Diagnostic,
        severity: Severity,
    ) -> Self {
        let error = if help.is_empty() { Error::new(message) } else { Error::new(message).help(help) };
        let (place, notes) = (Place::Line(location.clone()), notes.clone());
        Self(Origin::Own(Box::new(Message { severity, place, error, notes })))
    }

    /// What a compiler printed when it failed. That is one error at least.
    pub fn from_compiler(printed: &str, errors: usize) -> Self {
        Self(Origin::Compiler { printed: printed.trim_end().to_owned(), errors: errors.max(1) })
    }

    /// An error that concerns a whole file.
    pub fn in_file(file: &Path, error: Error) -> Self {
        Self::at(Place::File(file.to_owned()), error)
    }

    pub fn internal(source: &Path, cause: &str) -> Self {
        let help = "this is a bug in gradsmith; please report it, with this source and the flags";
        Self::in_file(source, Error::new(format!("internal error: {}", cause.trim_end())).help(help))
    }

    fn at(place: Place, error: Error) -> Self {
        Self(Origin::Own(Box::new(Message { severity: Severity::Error, place, error, notes: Vec::new() })))
    }

    pub fn count_errors(problems: &[Self]) -> usize {
        let errors = |problem: &Self| match &problem.0 {
            Origin::Own(message) => usize::from(message.severity == Severity::Error),
            Origin::Compiler { errors, .. } => *errors,
        };
        problems.iter().map(errors).sum()
    }

    /// An error in a header comes back from each source that includes it, and from each request; once is enough.
    /// If it says what to do, the calls that lead there make no difference.
    pub fn remove_repeats(problems: &mut Vec<Self>) {
        let (mut headings, mut others) = (BTreeSet::new(), BTreeSet::new());
        problems.retain(|problem| match &problem.0 {
            Origin::Own(own) if own.error.has_help() => {
                headings.insert((own.severity, own.place.clone(), own.error.message().to_owned()))
            }
            _ => others.insert(problem.clone()),
        });
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::at(Place::Nowhere, error)
    }
}

/// Without a final line break.
impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Origin::Own(message) => formatter.write_str(message.lines().join("\n").trim_end()),
            Origin::Compiler { printed, .. } => formatter.write_str(printed),
        }
    }
}

impl Message {
    fn lines(&self) -> Vec<String> {
        let severity = match self.severity {
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        let message = self.error.message();
        let mut lines = match &self.place {
            Place::Nowhere => vec![format!("{severity}: {message}")],
            Place::File(file) => vec![format!("{}: {severity}: {message}", file.display())],
            Place::Line(location) => located(location, severity, message),
        };
        lines.extend(self.notes.iter().flat_map(|note| located(&note.location, "note", &note.message)));
        lines.extend(self.error.help_lines());
        lines
    }
}

fn located(location: &Location, severity: &str, message: &str) -> Vec<String> {
    let Location { file, line, column } = location;
    let heading = format!("{file}:{line}:{column}: {severity}: {message}");
    // Clang also names places that are no files, such as `<built-in>`. Those have no excerpt.
    let excerpt = fs::read(file).ok().and_then(|contents| excerpt(&contents, *line, *column));
    [heading].into_iter().chain(excerpt).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diagnostic_has_its_excerpt_then_notes_then_help() {
        let source = tempfile::NamedTempFile::new().unwrap();
        fs::write(&source, "int a;\r\nreturn g(x);\r\n").unwrap();
        let file = source.path().display().to_string();
        let diagnostic = Diagnostic {
            location: Location { file: file.clone(), line: 2, column: 8 },
            message: "g has no body".to_owned(),
            notes: vec![Note {
                location: Location { file: "<built-in>".to_owned(), line: 1, column: 1 },
                message: "called here".to_owned(),
            }],
            help: "define g".to_owned(),
            remedy: None,
        };
        let expected = [
            &format!("{file}:2:8: error: g has no body"),
            "    2 | return g(x);",
            "      |        ^",
            "<built-in>:1:1: note: called here",
            "help: define g",
        ];
        assert_eq!(Problem::from_diagnostic(&diagnostic).to_string(), expected.join("\n"));
    }

    fn refusal(line: u32, help: &str, caller: &str) -> Diagnostic {
        let at = |file: &str| Location { file: file.to_owned(), line, column: 1 };
        Diagnostic {
            location: at("model.h"),
            message: "g has no body".to_owned(),
            notes: vec![Note { location: at(caller), message: "called here".to_owned() }],
            help: help.to_owned(),
            remedy: None,
        }
    }

    #[test]
    fn advice_for_one_place_is_given_once_whatever_calls_lead_there() {
        let left = |diagnostics: [Diagnostic; 2]| {
            let mut problems = Vec::from_iter(diagnostics.iter().map(Problem::from_diagnostic));
            Problem::remove_repeats(&mut problems);
            problems.len()
        };
        assert_eq!(left([refusal(1, "define g", "a.cpp"), refusal(1, "define g", "b.cpp")]), 1);
        assert_eq!(left([refusal(1, "define g", "a.cpp"), refusal(2, "define g", "a.cpp")]), 2);
        assert_eq!(left([refusal(1, "", "a.cpp"), refusal(1, "", "a.cpp")]), 1);
        assert_eq!(left([refusal(1, "", "a.cpp"), refusal(1, "", "b.cpp")]), 2);
    }

    #[test]
    fn the_count_of_errors_does_not_depend_on_their_words() {
        let problems = [
            Problem::warning(&refusal(1, "", "a.cpp")),
            Problem::from_compiler("a.cpp:1:1: error: no\n 1 | f(\"a: error: b\");\n", 1),
            Problem::from_compiler("the linker gave up", 0),
            Error::new("x: error: y\nx: error: z").into(),
        ];
        assert_eq!(problems.map(|problem| Problem::count_errors(&[problem])), [0, 1, 1, 1]);
    }
}
