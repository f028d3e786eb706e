//! The output folder: where each file goes, and writing that harms no file of the user's.
//!
//! Each file that we write starts with a marker line. A file without one is never replaced or removed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use gradsmith_emit::UNIT_MARKER;
use tempfile::NamedTempFile;
use walkdir::{DirEntry, WalkDir};

use crate::Error;
use crate::cache::CACHE_FOLDER;
use crate::runtime::{HEADER_MARKER, RUNTIME_FILES};
use crate::sources::{Source, is_skipped};

/// What a file is called until it is whole. A killed run leaves such files behind.
pub(crate) const DRAFT_PREFIX: &str = ".gradsmith-draft-";

pub(crate) struct OutputFolder {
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

    pub fn write_headers(&self) -> Result<(), Error> {
        self.headers().try_for_each(|(path, text)| write_if_changed(&path, text, HEADER_MARKER).map(drop))
    }

    pub fn has_current_headers(&self) -> bool {
        self.headers().all(|(path, text)| fs::read(path).is_ok_and(|old| old == text.as_bytes()))
    }

    pub fn unit_path(&self, source: &Source) -> PathBuf {
        if let Some(expected) = &source.unit {
            return expected.clone();
        }
        let mut detached = source.mirrored.clone().into_os_string();
        detached.push(".detached.cpp");
        self.path.join(if source.is_detached { detached.into() } else { unit_name(&source.mirrored) })
    }

    /// Those that are there now.
    pub fn units(&self) -> impl Iterator<Item = PathBuf> {
        self.files().filter(|path| is_unit(path))
    }

    /// Only for the run that holds the folder's lock.
    pub fn remove_drafts(&self) {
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
    pub fn remove_unit(&self, path: &Path, root: &Path) -> Result<(), Error> {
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

/// An editor or Git may have given the file a byte-order mark, or other line ends.
pub(crate) fn has_marker(bytes: &[u8], marker: &str) -> bool {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).starts_with(marker.trim_end().as_bytes())
}

pub(crate) fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()))
}

pub(crate) fn has_lost_its_source(unit: &Path) -> bool {
    let source = |text: String| Some(unit.with_file_name(text.lines().nth(1)?.split('"').nth(1)?));
    read_unit(unit).and_then(source).is_some_and(|source| !source.exists())
}

/// Returns whether the file changed. `location` is that of its source.
pub(crate) fn write_unit(path: &Path, location: &Path, text: &str) -> Result<bool, Error> {
    let way = path_to_source(path, location)?;
    if !is_includable(&way) {
        return Err(unincludable(&way));
    }
    write_if_changed(path, text, UNIT_MARKER)
}

/// The way from `unit`, which need not exist yet, to the source at the absolute `location`.
pub(crate) fn path_to_source(unit: &Path, location: &Path) -> Result<PathBuf, Error> {
    let unit = std::path::absolute(unit).map_err(Error::io("resolve", unit))?;
    // `..` leaves the real folder, not the link that led there.
    let resolve =
        |ancestor: &Path| Some(ancestor.canonicalize().ok()?.join(unit.strip_prefix(ancestor).ok()?));
    let real_unit = unit.ancestors().skip(1).find_map(resolve);
    let relative = real_unit.and_then(|unit| pathdiff::diff_paths(location, unit.parent()?));
    relative.ok_or_else(|| unincludable(location))
}

/// An `#include` has no escapes, and before C++17 `??` starts a trigraph in it.
pub fn is_includable(path: &Path) -> bool {
    let is_special = |character: char| matches!(character, '"' | '\\') || character.is_control();
    path.to_str().is_some_and(|text| !text.contains(is_special) && !text.contains("??"))
}

pub fn unincludable(path: &Path) -> Error {
    Error::new(format!("the path {path:?} cannot be spelled in an #include"))
        .help("rename it to UTF-8 text without quotes, backslashes, control characters or `??`")
}

pub(crate) fn write_if_changed(path: &Path, text: &str, marker: &str) -> Result<bool, Error> {
    if let Ok(metadata) = path.symlink_metadata() {
        let old = metadata.is_file().then(|| fs::read(path)).transpose().map_err(Error::io("read", path))?;
        match old {
            Some(old) if old == text.as_bytes() => return Ok(false),
            Some(old) if has_marker(&old, marker) => {}
            // A power cut can leave a file of ours cut short, or filled with zeros.
            Some(old) if marker.as_bytes().starts_with(&old) || old.iter().all(|&byte| byte == 0) => {}
            _ => {
                let message = format!("{} is in the way, and gradsmith did not write it", path.display());
                return Err(Error::new(message).help("move it, or choose another folder with --out"));
            }
        }
    }
    write_by_rename(path, text.as_bytes()).map_err(Error::io("write", path))?;
    Ok(true)
}

pub(crate) fn write_by_rename(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = draft_of(path)?;
    // Its own errors would name the draft.
    draft.as_file_mut().write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}

/// An empty file with the same ending, to be renamed to `path`. No child of an earlier run can be writing to it.
pub(crate) fn draft_of(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let ending = Path::new("draft").with_extension(path.extension().unwrap_or_default());
    let mut builder = tempfile::Builder::new();
    builder.prefix(DRAFT_PREFIX).suffix(&ending);
    builder.make_in(folder, |draft| File::create_new(draft))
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

    #[test]
    fn the_way_to_a_source_starts_from_the_units_real_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("far/away")).unwrap();
        std::os::unix::fs::symlink("far/away", root.join("out")).unwrap();
        let way = path_to_source(&root.join("out/src/a.grad.cpp"), &root.join("src/a.cpp")).unwrap();
        assert_eq!(way, Path::new("../../../src/a.cpp"));
    }

    #[test]
    fn only_some_paths_can_be_included() {
        assert!(is_includable(Path::new("../my files/modèle's.cpp")));
        for path in ["a\"b.cpp", "a\\b.cpp", "a\nb.cpp", "what??/a.cpp"] {
            assert!(!is_includable(Path::new(path)), "{path}");
        }
    }
}
