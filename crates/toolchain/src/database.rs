//! Reads `compile_commands.json`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use gradsmith_diagnostics::Error;
use serde::Deserialize;

use crate::language::Language;

#[derive(Deserialize)]
struct Written {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

pub struct Entry {
    pub directory: PathBuf,
    /// The compiler and its flags, without the source.
    pub words: Vec<String>,
}

impl Entry {
    pub fn object(&self) -> Option<PathBuf> {
        Some(self.directory.join(self.words.iter().skip_while(|word| *word != "-o").nth(1)?))
    }

    pub fn words_without_object(&self) -> Vec<String> {
        let at = self.words.iter().position(|word| word == "-o").unwrap_or(self.words.len());
        [&self.words[..at], self.words.get(at + 2..).unwrap_or_default()].concat()
    }

    /// CMake and Meson keep a target's objects in a folder that is named after it.
    pub fn target(&self) -> Option<PathBuf> {
        let object = self.object()?;
        let is_target =
            |folder: &&Path| folder.extension().is_some_and(|ending| ending == "dir" || ending == "p");
        object.ancestors().skip(1).find(is_target).map(Path::to_owned)
    }
}

/// The first entry of each source, by its real path.
pub struct Database(BTreeMap<PathBuf, Entry>);

/// `-p` takes the file, or its folder.
pub fn database_path(given: &Path) -> PathBuf {
    let is_file = given.extension() == Some("json".as_ref()) && !given.is_dir();
    if is_file { given.to_owned() } else { given.join("compile_commands.json") }
}

/// Each entry, after the file that it compiles.
pub fn read_entries(path: &Path) -> Result<Vec<(PathBuf, Entry)>, Error> {
    let fault = |problem: String| bad_database(path, &problem);
    let text = fs::read_to_string(path).map_err(|cause| fault(format!("cannot be read: {cause}")))?;
    let written: Vec<Written> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| fault(format!("is malformed: {cause}")))?;
    let mut entries = Vec::new();
    for Written { directory, file, command, arguments } in written {
        let directory = path.with_file_name(directory);
        // CMake escapes a dollar sign for the shell and then for the build tool.
        let split = || shlex::split(&command?.replace("\\$$", "\\$"));
        let mut words = arguments.or_else(split).unwrap_or_default();
        let source = directory.join(&file);
        let is_source = |word: &String| {
            let is_same = |real: PathBuf| source.canonicalize().is_ok_and(|source| source == real);
            Path::new(word).file_name() == file.file_name()
                && (directory.join(word) == source || directory.join(word).canonicalize().is_ok_and(is_same))
        };
        // A map of C++20 modules is written only as the build runs.
        let is_module_map = |word: &String| word.starts_with('@') && word.ends_with(".modmap");
        words.retain(|word| !is_source(word) && !is_module_map(word) && word != "--");
        if words.is_empty() {
            return Err(fault(format!("has no well-formed command for {}", file.display())));
        }
        entries.push((source, Entry { directory, words }));
    }
    Ok(entries)
}

pub fn bad_database(path: &Path, problem: &str) -> Error {
    Error::new(format!("{} {problem}", path.display()))
        .help("give -p the build folder; CMake writes the file there with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
}

impl Database {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut entries = BTreeMap::new();
        for (source, entry) in read_entries(path)? {
            // Generated sources may not exist yet.
            if let Ok(real) = source.canonicalize() {
                entries.entry(real).or_insert(entry);
            }
        }
        Ok(Self(entries))
    }

    pub fn entry(&self, real: &Path) -> Option<&Entry> {
        self.0.get(real)
    }

    /// For a source that is not listed: that of the nearest one in its language.
    pub fn nearest(&self, real: &Path, language: Language) -> Option<&Entry> {
        real.ancestors().skip(1).find_map(|folder| {
            let within = self.0.range(folder.to_owned()..).take_while(|(other, _)| other.starts_with(folder));
            let alike = within.filter(|(other, _)| Language::of(other) == Some(language));
            alike.min_by_key(|(other, _)| other.components().count()).map(|(_, entry)| entry)
        })
    }
}

#[cfg(test)]
mod tests {
    use gradsmith_fuzz::{damaged, each_round};

    use super::*;

    #[test]
    fn a_damaged_database_is_refused_or_gives_each_source_a_program() {
        let text = br#"[{"directory": "/b", "file": "a.c", "command": "cc -o a.dir/a.o a.c"},
                        {"directory": "/b", "file": "b.c", "arguments": ["cc", "b.c"]}]"#;
        let folder = tempfile::tempdir().unwrap();
        let path = database_path(folder.path());
        each_round(|random| {
            _ = fs::remove_file(&path);
            fs::write(&path, damaged(random, text)).unwrap();
            for (_, entry) in read_entries(&path).unwrap_or_default() {
                assert!(!entry.words.is_empty() && entry.words_without_object().len() <= entry.words.len());
            }
        });
        fs::write(&path, r#"[{"directory": "/b", "file": "b.c", "arguments": ["b.c"]}]"#).unwrap();
        assert_eq!(
            read_entries(&path).err(),
            Some(bad_database(&path, "has no well-formed command for b.c"))
        );
    }
}
