//! Files that are generated below Cargo's target folder.

use std::fs;
use std::path::Path;

use gradsmith_diagnostics::Error;

/// It keeps its time if it has this text already, so that nothing is built again.
pub(crate) fn write_generated(path: &Path, text: &str) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(Error::cannot("create", folder))?;
    fs::write(path, text).map_err(Error::cannot("write", path))
}
