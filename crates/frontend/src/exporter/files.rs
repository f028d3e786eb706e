//! Where the exporter and Clang's headers are. A package installs both. A build from source embeds the exporter, and
//! uses the headers of the Clang that it links.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const EXPORTER: &str = "gradsmith-exporter";
/// Below an installation, as `ci/package` lays it out.
const PRIVATE_FOLDER: &str = "lib/gradsmith";

#[cfg(feature = "packaged")]
const EMBEDDED: Option<&[u8]> = None;
#[cfg(not(feature = "packaged"))]
const EMBEDDED: Option<&[u8]> = Some(include_bytes!(env!("GRADSMITH_EXPORTER")));

/// Each header's name and text.
const STAND_INS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/stand_ins.rs"));

/// The folder above `bin/`, if this executable came in a package.
pub fn installation() -> Option<&'static Path> {
    // It is read once, as an upgrade may replace the executable under a running watch.
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        let executable = std::env::current_exe().unwrap_or_default();
        executable.ancestors().nth(2).unwrap_or("/".as_ref()).to_owned()
    });
    cfg!(feature = "packaged").then(|| PREFIX.as_path())
}

pub(super) fn resource_dir() -> PathBuf {
    installation().map_or(env!("GRADSMITH_CLANG_RESOURCE_DIR").into(), |prefix| prefix.join(PRIVATE_FOLDER))
}

/// The folder of `stddef.h` and the intrinsics headers that suit the exporter's Clang.
pub fn clang_builtin_headers() -> PathBuf {
    resource_dir().join("include")
}

pub(super) fn executable(scratch: &Path) -> PathBuf {
    installation().map_or(scratch.to_owned(), |prefix| prefix.join(PRIVATE_FOLDER)).join(EXPORTER)
}

/// Writes what is embedded.
pub(super) fn write(executable: &Path, stand_ins: &Path) -> io::Result<()> {
    if let Some(bytes) = EMBEDDED {
        OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o700)
            .open(executable)?
            .write_all(bytes)?;
    }
    fs::create_dir_all(stand_ins)?;
    STAND_INS.iter().try_for_each(|(name, text)| fs::write(stand_ins.join(name), text))
}
