//! Finds the sources that the user's paths stand for, and the name of each in the output folder.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gradsmith_diagnostics::{Error, Problem};
use gradsmith_host::as_operand;
use gradsmith_toolchain::Language;
use walkdir::{DirEntry, WalkDir};

use crate::settings::Settings;
use crate::source::Source;

/// A folder that holds one of these was made by CMake, Cargo or Meson.
const BUILD_TREE_SIGNS: &[&str] = &["CMakeCache.txt", "CACHEDIR.TAG", "meson-private"];

#[derive(Clone, Default)]
pub struct Sources {
    /// Sorted, and each once.
    pub list: Vec<Source>,
    /// One for each, if a build system has settled them.
    pub settings: Vec<Arc<Settings>>,
    /// The folder that the output folder mirrors.
    pub root: PathBuf,
    /// Every folder that was searched.
    pub searched: Vec<PathBuf>,
    /// What could not be read.
    pub problems: Vec<Problem>,
}

/// Generated files are no sources, even if the user names them.
pub fn find_sources(paths: &[PathBuf], is_generated: fn(&Path) -> bool) -> Sources {
    let working_dir = std::env::current_dir().unwrap_or_default();
    let mut search = Search::default();
    for path in paths {
        if let Err(error) = search.add(path) {
            search.problems.push(error.into());
        }
    }
    let Search { mut sources, folders, searched, problems } = search;
    sources.retain(|source| !is_generated(&source.path));
    let root = mirror_root(&working_dir, &folders);
    for source in &mut sources {
        source.mirrored = source.location.components().skip(root.components().count()).collect();
    }
    sources.sort_by(|a, b| a.location.cmp(&b.location));
    let mut seen = HashSet::new();
    sources.retain(|source| seen.insert(source.location.canonicalize().unwrap_or(source.location.clone())));
    Sources { list: sources, settings: Vec::new(), root: root.to_owned(), searched, problems }
}

#[derive(Default)]
struct Search {
    sources: Vec<Source>,
    /// The real location of each folder that the user named, or named a file in.
    folders: Vec<PathBuf>,
    searched: Vec<PathBuf>,
    problems: Vec<Problem>,
}

impl Search {
    fn add(&mut self, path: &Path) -> Result<(), Error> {
        if path.metadata().map_err(Error::io("read", path))?.is_dir() {
            return self.add_folder(path);
        }
        let (Some(language), Some(name)) = (Language::of(path), path.file_name()) else {
            return Err(Error::new(format!("{} is not a C, C++ or CUDA source", path.display())).help(
                "name a folder, or a .cpp, .cc, .cxx, .cp, .CPP, .C, .c++, .cu or .c file; \
                 flags, objects and libraries go after `--`",
            ));
        };
        let folder = path.with_file_name(".").canonicalize().map_err(Error::io("read", path))?;
        self.add_source(path, folder.join(name), language);
        self.folders.push(folder);
        Ok(())
    }

    fn add_folder(&mut self, path: &Path) -> Result<(), Error> {
        let folder = path.canonicalize().map_err(Error::io("read", path))?;
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry)) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => self.searched.push(entry.into_path()),
                Ok(entry) => {
                    if let Some(language) = Language::of(entry.path()).filter(|_| entry.file_type().is_file())
                    {
                        let within: PathBuf =
                            entry.path().components().skip(path.components().count()).collect();
                        self.add_source(entry.path(), folder.join(within), language);
                    }
                }
                Err(error) => self.problems.extend(walk_problem(&error, path)),
            }
        }
        self.folders.push(folder);
        Ok(())
    }

    fn add_source(&mut self, path: &Path, location: PathBuf, language: Language) {
        self.sources.push(Source {
            path: as_operand(path),
            location,
            mirrored: PathBuf::new(),
            language,
            is_detached: language == Language::C,
            unit: None,
        });
    }
}

pub fn is_skipped(entry: &DirEntry) -> bool {
    let is_build_tree = || {
        // A build in the source folder leaves CMake's own test programs in `CMakeFiles`.
        entry.file_name() == "CMakeFiles"
            || BUILD_TREE_SIGNS.iter().any(|sign| entry.path().join(sign).exists())
    };
    is_hidden(entry.file_name())
        || ["CVS", "_darcs"].iter().any(|name| entry.file_name() == *name)
        || (entry.file_type().is_dir() && is_build_tree())
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// None for what cannot have been a source: a hidden entry, or a dangling link of another name.
fn walk_problem(error: &walkdir::Error, root: &Path) -> Option<Problem> {
    let path = error.path().unwrap_or(root);
    if error.depth() > 0 && path.file_name().is_some_and(is_hidden) {
        return None;
    }
    match error.io_error() {
        Some(cause) if cause.kind() == io::ErrorKind::NotFound && Language::of(path).is_none() => None,
        Some(cause) => Some(Problem::in_file(path, Error::new(format!("cannot be read: {cause}")))),
        None => Some(Problem::in_file(path, Error::new("this link leads back to a folder that holds it"))),
    }
}

/// The folder that the output folder mirrors. The working folder is preferred, because then a unit's
/// place does not depend on which other sources are named.
fn mirror_root<'a>(working_dir: &'a Path, folders: &'a [PathBuf]) -> &'a Path {
    let holds_all = |root: &&Path| folders.iter().all(|folder| folder.starts_with(root));
    let candidates = folders.iter().flat_map(|folder| folder.ancestors());
    [working_dir].into_iter().chain(candidates).find(holds_all).unwrap_or(working_dir)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root_of(folders: &[&str]) -> PathBuf {
        let folders: Vec<_> = folders.iter().map(PathBuf::from).collect();
        mirror_root(Path::new("/home/app"), &folders).to_owned()
    }

    #[test]
    fn the_working_folder_is_mirrored_when_it_holds_every_path() {
        assert_eq!(root_of(&["/home/app/src/a", "/home/app/src/b"]), Path::new("/home/app"));
    }

    #[test]
    fn otherwise_the_deepest_folder_that_holds_them_all_is_mirrored() {
        assert_eq!(root_of(&["/lib/src"]), Path::new("/lib/src"));
        assert_eq!(root_of(&["/home/app/src", "/home/application"]), Path::new("/home"));
        assert_eq!(root_of(&["/home/app", "/lib"]), Path::new("/"));
    }
}
