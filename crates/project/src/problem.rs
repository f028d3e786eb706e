//! Errors in the user's input, rendered as compilers render theirs.

use std::collections::HashSet;
use std::fmt;
use std::fs;
use std::path::Path;

use gradsmith_ir::{Diagnostic, Location};
use unicode_width::UnicodeWidthStr;

use crate::Error;

/// In bytes to either side of the caret. A generated source may have megabytes on one line.
const EXCERPT_REACH: usize = 160;

/// Text for the user, without a final line break, and how many errors it reports.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    text: String,
    errors: usize,
}

impl Problem {
    pub fn count_errors(problems: &[Self]) -> usize {
        problems.iter().map(|problem| problem.errors).sum()
    }

    pub(crate) fn from_diagnostic(diagnostic: &Diagnostic) -> Self {
        Self::with_severity(diagnostic, "error")
    }

    pub(crate) fn warning(diagnostic: &Diagnostic) -> Self {
        Self { errors: 0, ..Self::with_severity(diagnostic, "warning") }
    }

    fn with_severity(diagnostic: &Diagnostic, severity: &str) -> Self {
        let mut lines = located(&diagnostic.location, severity, &diagnostic.message);
        for note in &diagnostic.notes {
            lines.extend(located(&note.location, "note", &note.message));
        }
        if !diagnostic.help.is_empty() {
            lines.push(format!("help: {}", diagnostic.help));
        }
        Self { text: lines.join("\n"), errors: 1 }
    }

    /// What a compiler printed when it failed.
    pub(crate) fn from_compiler(output: &str) -> Self {
        let errors =
            output.lines().filter(|line| line.contains(": error: ") || line.contains(": fatal error: "));
        Self { text: output.trim_end().to_owned(), errors: errors.count().max(1) }
    }

    /// An error that concerns a whole file.
    pub(crate) fn in_file(file: &Path, message: impl fmt::Display) -> Self {
        Self { text: format!("{}: error: {message}", file.display()).trim_end().to_owned(), errors: 1 }
    }

    pub(crate) fn internal(source: &Path, cause: &str) -> Self {
        let help = "this is a bug in gradsmith; please report it, with this source and the flags";
        Self::in_file(source, format!("internal error: {}\nhelp: {help}", cause.trim_end()))
    }

    /// An error in a header comes back from each source that includes it, and from each request; once is enough.
    pub(crate) fn remove_repeats(problems: &mut Vec<Self>) {
        let mut seen = HashSet::new();
        problems.retain(|problem| {
            let whole = problem.errors > 1 || !problem.text.contains("\nhelp: ");
            seen.insert(
                if whole { &problem.text } else { problem.text.lines().next().unwrap_or_default() }
                    .to_owned(),
            )
        });
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self { text: format!("error: {error}").trim_end().to_owned(), errors: 1 }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

fn located(location: &Location, severity: &str, message: &str) -> Vec<String> {
    let Location { file, line, column } = location;
    let heading = format!("{file}:{line}:{column}: {severity}: {message}");
    // Clang also names places that are no files, such as `<built-in>`. Those have no excerpt.
    let excerpt = fs::read(file).ok().and_then(|contents| excerpt(&contents, *line, *column));
    [heading].into_iter().chain(excerpt).collect()
}

/// The numbered line, and a caret under the byte at `column`.
fn excerpt(contents: &[u8], line: u32, column: u32) -> Option<String> {
    let ends_line = |&at: &usize| {
        contents[at] == b'\n' || (contents[at] == b'\r' && contents.get(at + 1) != Some(&b'\n'))
    };
    let mut starts = [0].into_iter().chain((0..contents.len()).filter(ends_line).map(|at| at + 1));
    let start = starts.nth(line.checked_sub(1)? as usize)?;
    let bytes = &contents[start..starts.next().unwrap_or(contents.len())];
    let caret = Some(column.checked_sub(1)? as usize).filter(|&caret| caret <= bytes.len())?;
    let first = caret.saturating_sub(EXCERPT_REACH);
    let (before_caret, bytes) = (&bytes[first..caret], &bytes[first..bytes.len().min(caret + EXCERPT_REACH)]);
    let printable = |bytes| {
        String::from_utf8_lossy(bytes)
            .replace('\u{feff}', "")
            .replace('\t', "    ")
            .replace(char::is_control, " ")
    };
    let number = format!("{line:>5}");
    let margin = " ".repeat(number.len());
    let indent = " ".repeat(printable(before_caret).width());
    Some(format!("{number} | {}\n{margin} | {indent}^", printable(bytes).trim_end()))
}

#[cfg(test)]
mod tests {
    use gradsmith_ir::Note;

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
            undefined: None,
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

    #[test]
    fn the_caret_allows_for_tabs_and_multibyte_characters() {
        assert_eq!(excerpt("\tα = x;".as_bytes(), 1, 7).unwrap(), "    1 |     α = x;\n      |         ^");
    }

    #[test]
    fn any_line_end_counts_and_a_long_line_is_cut() {
        for text in ["a\nb\nc = x;\n", "a\r\nb\r\nc = x;\r\n", "a\rb\rc = x;\r"] {
            assert_eq!(excerpt(text.as_bytes(), 3, 3).unwrap(), "    3 | c = x;\n      |   ^");
        }
        assert!(excerpt(&[b'x'; 100_000], 1, 50_000).unwrap().len() < 4 * EXCERPT_REACH);
    }

    #[test]
    fn a_position_outside_the_file_has_no_excerpt() {
        for (line, column) in [(0, 1), (1, 0), (2, 1), (1, 9)] {
            assert_eq!(excerpt(b"int a;", line, column), None);
        }
    }
}
