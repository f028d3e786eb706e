//! What `gradsmith-build` asks of the `gradsmith` command of its own version: `gradsmith cargo-task` reads a [`Task`]
//! as JSON, and writes a [`Reply`].
//!
//! Every crate that uses gradsmith compiles this one, so it must depend on no other part.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Gives a [`Table`].
    ReadTable { manifest: PathBuf, package: String },
    /// Gives [`Objects`], and writes the bindings.
    Compile(Box<Library>),
    /// Gives the folder for `Gradsmith_DIR`.
    PrepareCmake { out_dir: PathBuf },
    /// Gives the errors of the build's steps.
    CmakeErrors { out_dir: PathBuf },
    /// Gives nothing but directives.
    NameCmakeInputs { out_dir: PathBuf, build_dir: PathBuf },
}

#[derive(Serialize, Deserialize)]
pub struct Reply<Answer> {
    /// Lines for Cargo. They must follow those that link the library.
    pub directives: Vec<String>,
    /// An error is text, as a compiler prints it.
    pub answer: Result<Answer, String>,
}

/// `[package.metadata.gradsmith]`. Paths start at the package's folder.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Table {
    pub files: Vec<PathBuf>,
    pub includes: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub flags: Vec<String>,
    pub cuda_flags: Vec<String>,
    pub std: Option<String>,
    pub gradients: Vec<String>,
    pub header: Option<String>,
    pub exact_order: bool,
    pub numerical_fallback: bool,
}

/// What a build script has chosen, beside the compilers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choices {
    pub files: Vec<PathBuf>,
    pub cuda_flags: Vec<String>,
    pub gradients: Vec<String>,
    pub header: Option<String>,
    pub exact_order: bool,
    pub numerical_fallback: bool,
    /// If they were read from it.
    pub manifest: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct Library {
    pub name: String,
    pub out_dir: PathBuf,
    pub choices: Choices,
    /// If there is a file for it.
    pub c: Option<Compiler>,
    pub cxx: Compiler,
}

#[derive(Serialize, Deserialize)]
pub struct Objects {
    pub paths: Vec<PathBuf>,
    pub need_cxx_library: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Compiler {
    pub launcher: Vec<String>,
    /// The program and its flags.
    pub words: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub is_clang: bool,
}

impl Compiler {
    /// The word that names it, if this is nvcc.
    pub fn nvcc(&self) -> Option<&String> {
        let is_nvcc = |word: &&String| word.rsplit('/').next().is_some_and(|name| name.starts_with("nvcc"));
        self.words.iter().take_while(|word| !word.starts_with('-')).find(is_nvcc)
    }
}

/// Which compiler takes a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    /// Or assembly.
    C,
    Cxx,
    Cuda,
}

impl FileKind {
    pub fn of(path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("c" | "s" | "S") => Self::C,
            Some("cu") => Self::Cuda,
            _ => Self::Cxx,
        }
    }
}

/// The directive. A path that cannot be written on one line comes out as a missing one, which always reruns the script.
pub fn rerun_if_changed(path: &Path) -> String {
    format!("cargo::rerun-if-changed={}", path.to_string_lossy().replace('\n', " "))
}
