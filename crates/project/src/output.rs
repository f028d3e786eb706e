//! The output folder: where each file goes, and writing that harms no file of the user's.
//!
//! Each file that we write starts with a marker line. A file without one is never replaced or removed.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gradsmith_emit::{RUNTIME_HEADERS, UNIT_MARKER};

use crate::Error;

const HEADER_MARKER: &str = "// A runtime header of gradsmith. Edits will be overwritten.\n";

pub(crate) struct OutputFolder {
    path: PathBuf,
}

impl OutputFolder {
    /// Creates the folder if need be, and brings its runtime headers up to date.
    pub fn prepare(path: &Path) -> Result<Self, Error> {
        fs::create_dir_all(path).map_err(Error::io("create", path))?;
        let folder = Self { path: path.to_owned() };
        for (name, contents) in RUNTIME_HEADERS {
            let text = format!("{HEADER_MARKER}{contents}");
            write_if_changed(&folder.include_dir().join(name), &text, HEADER_MARKER)?;
        }
        Ok(folder)
    }

    pub fn include_dir(&self) -> PathBuf {
        self.path.join("include")
    }

    pub fn unit_path(&self, mirrored_source: &Path) -> PathBuf {
        self.path.join(unit_name(mirrored_source))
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
    let is_named_so =
        path.file_stem().is_some_and(|stem| Path::new(stem).extension() == Some("grad".as_ref()));
    is_named_so && fs::read(path).is_ok_and(|contents| contents.starts_with(UNIT_MARKER.as_bytes()))
}

/// Returns whether the file changed.
pub(crate) fn write_unit(path: &Path, text: &str) -> Result<bool, Error> {
    write_if_changed(path, text, UNIT_MARKER)
}

/// Removes what an earlier run wrote at `path`, if anything.
pub(crate) fn remove_unit(path: &Path) -> Result<(), Error> {
    if is_unit(path) && !path.is_symlink() {
        fs::remove_file(path).map_err(Error::io("remove", path))?;
    }
    Ok(())
}

/// The way from `unit`, which need not exist yet, to the source at the absolute `location`.
pub(crate) fn path_to_source(unit: &Path, location: &Path) -> Result<PathBuf, Error> {
    let unit = std::path::absolute(unit).map_err(Error::io("resolve", unit))?;
    // `..` leaves the real folder, not the link that led there.
    let resolve =
        |ancestor: &Path| Some(ancestor.canonicalize().ok()?.join(unit.strip_prefix(ancestor).ok()?));
    let real_unit = unit.ancestors().skip(1).find_map(resolve);
    let relative = real_unit.and_then(|unit| pathdiff::diff_paths(location, unit.parent()?));
    relative.ok_or_else(|| Error::Unincludable(location.to_owned()))
}

/// An `#include` has no escapes, and before C++17 `??` starts a trigraph in it.
pub(crate) fn is_includable(path: &Path) -> bool {
    let is_special = |character: char| matches!(character, '"' | '\\') || character.is_control();
    path.to_str().is_some_and(|text| !text.contains(is_special) && !text.contains("??"))
}

fn write_if_changed(path: &Path, text: &str, marker: &str) -> Result<bool, Error> {
    if let Ok(metadata) = path.symlink_metadata() {
        let old = metadata.is_file().then(|| fs::read(path)).transpose().map_err(Error::io("read", path))?;
        match old {
            Some(old) if old == text.as_bytes() => return Ok(false),
            Some(old) if old.starts_with(marker.as_bytes()) => {}
            _ => return Err(Error::ForeignFile(path.to_owned())),
        }
    }
    write_by_rename(path, text).map_err(Error::io("write", path))?;
    Ok(true)
}

fn write_by_rename(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // A temporary file is private by default; this one is to be as any other, less the umask.
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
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
