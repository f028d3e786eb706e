//! Reads `compile_commands.json`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::Error;
use crate::sources::Language;

#[derive(Deserialize)]
struct Written {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

pub(crate) struct Entry {
    pub directory: PathBuf,
    /// The compiler and its flags, without the source.
    pub words: Vec<String>,
}

impl Entry {
    /// CMake and Meson keep a target's objects in a folder that is named after it.
    pub fn target(&self) -> Option<PathBuf> {
        let object = self.directory.join(self.words.iter().skip_while(|word| *word != "-o").nth(1)?);
        let is_target =
            |folder: &&Path| folder.extension().is_some_and(|ending| ending == "dir" || ending == "p");
        object.ancestors().skip(1).find(is_target).map(Path::to_owned)
    }
}

/// The first entry of each source, by its real path.
pub(crate) struct Database(BTreeMap<PathBuf, Entry>);

/// `-p` takes the file, or its folder.
pub(crate) fn database_path(given: &Path) -> PathBuf {
    let is_file = given.extension() == Some("json".as_ref()) && !given.is_dir();
    if is_file { given.to_owned() } else { given.join("compile_commands.json") }
}

impl Database {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let fault = |problem: String| Error::Database { path: path.to_owned(), problem };
        let text = fs::read_to_string(path).map_err(|cause| fault(format!("cannot be read: {cause}")))?;
        let written: Vec<Written> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| fault(format!("is malformed: {cause}")))?;
        let mut entries = BTreeMap::new();
        for Written { directory, file, command, arguments } in written {
            let directory = path.with_file_name(directory);
            let words = arguments.or_else(|| shlex::split(&command?)).filter(|words| !words.is_empty());
            let mut words =
                words.ok_or_else(|| fault(format!("has no well-formed command for {}", file.display())))?;
            // Generated sources may not exist yet.
            let Ok(source) = directory.join(&file).canonicalize() else { continue };
            let is_source = |word: &String| {
                Path::new(word).file_name() == file.file_name()
                    && directory.join(word).canonicalize().is_ok_and(|real| real == source)
            };
            words.retain(|word| !is_source(word) && word != "--");
            entries.entry(source).or_insert(Entry { directory, words });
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
