//! Makes sure that no object or library among the flags overrides a weak function that a derivative was made from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use gradsmith_diagnostics::{Error, Problem};
use gradsmith_host::children;

/// Runs `link` again for its cross references. `objects` are those of the sources.
pub fn find_overrides(link: &mut Command, weak: &BTreeSet<String>, objects: &[PathBuf]) -> Vec<Problem> {
    // Not every linker has the table.
    let table = children::output(link.arg("-Wl,--cref,--no-demangle")).map(|output| output.stdout);
    let table = String::from_utf8_lossy(table.as_deref().unwrap_or_default());
    // A symbol's first file is the one that defines it.
    let definitions = table.lines().filter_map(|line| line.split_once(' '));
    let problem = |(symbol, file): (&str, &str)| {
        let file = weak.contains(symbol).then(|| Path::new(file.trim()))?;
        // What link-time optimisation has made is gone by now.
        let is_input = file.exists() || file.to_string_lossy().contains(".a(");
        let message =
            format!("it overrides the weak function `{symbol}`, whose default has been differentiated");
        let error = Error::new(message).help("give gradsmith its source instead");
        (is_input && objects.iter().all(|object| object != file)).then(|| Problem::in_file(file, error))
    };
    definitions.filter_map(problem).collect()
}
