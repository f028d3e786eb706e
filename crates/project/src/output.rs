//! The output folder: where each file goes, and which files are ours.
//!
//! Each file that we write starts with a marker line. A file without one is never replaced or removed.

use std::fs;
use std::path::{Path, PathBuf};

use gradsmith_diagnostics::Error;
use gradsmith_emit::UNIT_MARKER;
use gradsmith_host::{has_marker, is_draft, is_includable, path_to_source, unincludable, write_if_changed};
use gradsmith_sources::{Source, is_skipped};
use walkdir::{DirEntry, WalkDir};

use crate::cache::{CACHE_FOLDER, Cache};
use crate::runtime::{HEADER_MARKER, RUNTIME_FILES};

pub struct OutputFolder {
    path: PathBuf,
}

impl OutputFolder {
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned() }
    }

    pub fn include_dir(&self) -> PathBuf {
        self.path.join("include")
    }

    pub fn headers(&self) -> impl Iterator<Item = (PathBuf, &'static str)> {
        RUNTIME_FILES.iter().map(|(name, text)| (self.include_dir().join(name), text.as_str()))
    }

    pub(crate) fn write_headers(&self) -> Result<(), Error> {
        self.headers().try_for_each(|(path, text)| write_if_changed(&path, text, HEADER_MARKER).map(drop))
    }

    pub(crate) fn has_current_headers(&self) -> bool {
        self.headers().all(|(path, text)| fs::read(path).is_ok_and(|old| old == text.as_bytes()))
    }

    pub(crate) fn unit_path(&self, source: &Source) -> PathBuf {
        if let Some(expected) = &source.unit {
            return expected.clone();
        }
        let mut detached = source.mirrored.clone().into_os_string();
        detached.push(".detached.cpp");
        self.path.join(if source.is_detached { detached.into() } else { unit_name(&source.mirrored) })
    }

    /// Waits until no other run is at work here, and keeps them out until the result is dropped.
    pub fn lock(&self) -> Result<impl Sized + use<>, Error> {
        Cache::lock(&self.path)
    }

    /// Those that are there now.
    pub(crate) fn units(&self) -> impl Iterator<Item = PathBuf> {
        self.files().filter(|path| is_unit(path))
    }

    /// Only for the run that holds the folder's lock.
    pub(crate) fn remove_drafts(&self) {
        self.files().filter(|path| is_draft(path)).for_each(|path| _ = fs::remove_file(path));
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let is_another_output =
            |entry: &DirEntry| entry.file_type().is_dir() && entry.path().join(CACHE_FOLDER).exists();
        let is_ours = move |entry: &DirEntry| {
            entry.depth() == 0 || is_draft(entry.path()) || !(is_skipped(entry) || is_another_output(entry))
        };
        let files = WalkDir::new(&self.path).sort_by_file_name().into_iter().filter_entry(is_ours).flatten();
        files.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path)
    }

    /// With the folders that it leaves empty, unless they may be the user's.
    pub(crate) fn remove_unit(&self, path: &Path, root: &Path) -> Result<(), Error> {
        fs::remove_file(path).map_err(Error::io("remove", path))?;
        if self.path.canonicalize().is_ok_and(|out| !root.starts_with(out)) {
            _ = path
                .ancestors()
                .skip(1)
                .take_while(|&folder| folder != self.path)
                .try_for_each(fs::remove_dir);
        }
        Ok(())
    }
}

/// The extension is kept, so that `model.cpp` and `model.cc` get a unit each.
fn unit_name(source: &Path) -> PathBuf {
    let mut name = source.with_extension("grad").into_os_string();
    name.push(".");
    name.push(source.extension().unwrap_or_default());
    name.into()
}

pub(crate) fn is_unit(path: &Path) -> bool {
    let kind = path.file_stem().and_then(|stem| Path::new(stem).extension());
    kind.is_some_and(|kind| kind == "grad" || kind == "detached") && read_unit(path).is_some()
}

pub(crate) fn read_unit(path: &Path) -> Option<String> {
    let bytes = fs::read(path).ok().filter(|bytes| has_marker(bytes, UNIT_MARKER))?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

pub(crate) fn has_lost_its_source(unit: &Path) -> bool {
    let source = |text: String| Some(unit.with_file_name(text.lines().nth(1)?.split('"').nth(1)?));
    read_unit(unit).and_then(source).is_some_and(|source| !source.exists())
}

/// Returns whether the file changed. `location` is that of its source.
pub fn write_unit(path: &Path, location: &Path, text: &str) -> Result<bool, Error> {
    let way = path_to_source(path, location)?;
    if !is_includable(&way) {
        return Err(unincludable(&way));
    }
    write_if_changed(path, text, UNIT_MARKER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_keeps_its_sources_folders_and_extension() {
        for (source, unit) in [
            ("model.cpp", "model.grad.cpp"),
            ("a/model.cc", "a/model.grad.cc"),
            ("v1.2.c++", "v1.2.grad.c++"),
        ] {
            assert_eq!(unit_name(Path::new(source)), Path::new(unit));
        }
    }
}
