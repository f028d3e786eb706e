//! Lets a header stand among the files, by giving it a source that includes it.

use std::path::{Path, PathBuf};

use gradsmith_diagnostics::Error;
use gradsmith_host::{is_includable, unincludable};
use gradsmith_toolchain::is_header;

use crate::generated::write_generated;

/// Each file once, and for each header a source in `folder`.
pub(crate) fn as_sources(files: &[PathBuf], folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let (mut sources, mut seen) = (Vec::new(), Vec::new());
    for file in files {
        let real = file.canonicalize().map_err(Error::cannot("read", file))?;
        if real.is_dir() {
            return Err(Error::new(format!("{} is a folder", file.display())).help("name each source in it"));
        } else if seen.contains(&real) {
            continue;
        } else if !is_header(file) {
            sources.push(file.clone());
        } else if is_includable(&real) {
            let language = if file.extension() == Some("cuh".as_ref()) { "cu" } else { "cpp" };
            let name = file.file_name().unwrap_or_default().display();
            let source = folder.join(format!("{}-{name}.{language}", seen.len()));
            write_generated(&source, &format!("#include \"{}\"\n", real.display()))?;
            sources.push(source);
        } else {
            return Err(unincludable(&real));
        }
        seen.push(real);
    }
    Ok(sources)
}
