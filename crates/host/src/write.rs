//! Writing that leaves no half of a file, and harms no file of the user's.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use gradsmith_diagnostics::Error;
use tempfile::NamedTempFile;

/// What a file is called until it is whole. A killed run leaves such files behind.
const DRAFT_PREFIX: &str = ".gradsmith-draft-";

/// Returns whether the file changed. One that does not start with `marker` is never replaced.
pub fn write_if_changed(path: &Path, text: &str, marker: &str) -> Result<bool, Error> {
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

/// For a file that can only be ours. It keeps its time if it has these bytes already.
pub fn replace_if_changed(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    write_by_rename(path, bytes).map_err(Error::io("write", path))
}

pub fn write_by_rename(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = draft_of(path)?;
    // Its own errors would name the draft.
    draft.as_file_mut().write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}

/// An empty file with the same ending, to be renamed to `path`. No child of an earlier run can be writing to it.
pub fn draft_of(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let ending = Path::new("draft").with_extension(path.extension().unwrap_or_default());
    let mut builder = tempfile::Builder::new();
    builder.prefix(DRAFT_PREFIX).suffix(&ending);
    builder.make_in(folder, |draft| File::create_new(draft))
}

/// An editor or Git may have given the file a byte-order mark, or other line ends.
pub fn has_marker(bytes: &[u8], marker: &str) -> bool {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).starts_with(marker.trim_end().as_bytes())
}

pub fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()))
}
