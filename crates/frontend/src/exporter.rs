//! Runs the embedded C++ exporter as a child process, so that a crash in Clang becomes a message.

use std::ffi::OsString;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use serde::Deserialize;

use crate::Tree;

/// The version of the Clang that the exporter is linked to, such as `19.1.7`.
pub const CLANG_VERSION: &str = env!("GRADSMITH_CLANG_VERSION");

const RESOURCE_DIR: &str = env!("GRADSMITH_CLANG_RESOURCE_DIR");
const EXECUTABLE: &[u8] = include_bytes!(env!("GRADSMITH_EXPORTER"));

/// How the dynamic loader exits when a shared library is missing.
const LOADER_FAILED: i32 = 127;

/// The exporter's executable, on disk and ready to run.
#[derive(Debug)]
pub struct Exporter {
    executable: PathBuf,
}

impl Exporter {
    /// Writes the executable into `folder`, which must not hold one yet and must outlive the result.
    pub fn install(folder: &Path) -> Result<Self, ExportError> {
        let headers = clang_builtin_headers();
        if !headers.is_dir() {
            return Err(ExportError::ClangMissing(format!("{} does not exist", headers.display())));
        }
        let executable = folder.join("gradsmith-exporter");
        let file = OpenOptions::new().write(true).create_new(true).mode(0o700).open(&executable);
        match file.and_then(|mut file| file.write_all(EXECUTABLE)) {
            Ok(()) => Ok(Self { executable }),
            Err(cause) => Err(ExportError::CannotRun { executable, cause }),
        }
    }

    /// Parses `source` as C++. Reading and dropping a tree recurse as deep as the source nests.
    pub fn export(&self, source: &Path, flags: &[OsString]) -> Result<Tree, ExportError> {
        let output = Command::new(&self.executable)
            .arg(source)
            .args(["-resource-dir", RESOURCE_DIR, "-w", "-x", "c++"])
            .args(flags)
            .output()
            .map_err(|cause| ExportError::CannotRun { executable: self.executable.clone(), cause })?;
        let stderr = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        match output.status.code() {
            Some(0) => Ok(read_tree(&output.stdout)?),
            Some(1) if !stderr.is_empty() => Err(ExportError::Rejected(stderr)),
            Some(LOADER_FAILED) => Err(ExportError::ClangMissing(stderr)),
            _ => Err(ExportError::Crashed { status: output.status, stderr }),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// The source or the flags have errors; holds Clang's diagnostics as it printed them.
    #[error("{0}")]
    Rejected(String),
    #[error("Clang crashed ({status})\n{stderr}")]
    Crashed { status: ExitStatus, stderr: String },
    #[error("the exporter's output cannot be read: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error(
        "gradsmith was built with Clang {CLANG_VERSION}, which is missing: {0}\n\
         help: install it (Debian, Ubuntu: sudo apt-get install clang-{major}), or build gradsmith again",
        major = clang_major_version()
    )]
    ClangMissing(String),
    #[error(
        "cannot set up and run {}: {cause}\n\
         help: set TMPDIR to a folder in which programs may be written and run",
        executable.display()
    )]
    CannotRun { executable: PathBuf, cause: io::Error },
}

/// The first number of [`CLANG_VERSION`], by which packages and programs are named.
pub fn clang_major_version() -> &'static str {
    CLANG_VERSION.split_once('.').map_or(CLANG_VERSION, |(major, _)| major)
}

/// The folder of `stddef.h` and the intrinsics headers that suit the exporter's Clang.
pub fn clang_builtin_headers() -> PathBuf {
    Path::new(RESOURCE_DIR).join("include")
}

fn read_tree(json: &[u8]) -> serde_json::Result<Tree> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    deserializer.disable_recursion_limit();
    let tree = Tree::deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(tree)
}
