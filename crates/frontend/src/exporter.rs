//! Runs the C++ exporter as a child process, so that a crash in Clang becomes a message.

mod errors;
mod files;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use gradsmith_ir::Location;
use serde::{Deserialize, Serialize};

pub use self::errors::{ClangError, ExportError, Rejection, UnknownFlag};
pub use self::files::{clang_builtin_headers, installation};
use crate::tree::File;
use crate::{Linked, Tree};

/// The version of the Clang that the exporter is linked to, such as `19.1.7`.
pub const CLANG_VERSION: &str = env!("GRADSMITH_CLANG_VERSION");

/// How the dynamic loader exits when a shared library is missing.
const LOADER_FAILED: i32 = 127;
/// SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGXCPU and SIGXFSZ: no fault of a program's own raises them.
const SENT_FROM_OUTSIDE: [i32; 6] = [1, 2, 9, 15, 24, 25];
/// What LLVM and the C++ library say before they abort for want of memory.
const OUT_OF_MEMORY: [&str; 3] = ["out of memory", "std::bad_alloc", "pthread_create failed"];

/// The exporter's executable, on disk and ready to run.
#[derive(Debug)]
pub struct Exporter {
    executable: PathBuf,
    stand_ins: PathBuf,
}

/// One run of the exporter.
#[derive(Clone, Copy, Default)]
pub struct Order<'a> {
    /// For Clang's driver, and those of [`compilers_view`]. They must choose the language.
    pub flags: &'a [OsString],
    /// The source sees Clang's predefined macros after all, and the layout tells how the compiler's differ.
    pub keeps_clangs_macros: bool,
    /// The symbols whose definitions to export, beside what the source's own requests reach.
    pub wanted: &'a [String],
    /// The qualified names of the functions that the build asks for.
    pub sought: &'a [String],
    /// Bodies are skipped, and so are errors that do not touch those functions.
    pub only_signatures: bool,
    /// Errors are skipped, and only the requests with `immediate_mode` are exported.
    pub only_immediates: bool,
    /// The derivatives for those, as C++.
    pub immediates: &'a str,
    /// Generated code will not include the source.
    pub is_detached: bool,
    /// Generated code will be outside the shared library that holds the source.
    pub is_shared_library: bool,
    pub preamble: Preamble<'a>,
    /// With a preamble to read: it reads the rest of the source only after a byte on its standard input.
    pub waits: bool,
}

/// What to do about the `#include` lines in the first `bytes` of the source. The file must end in `.pch`.
#[derive(Clone, Copy, Default)]
pub enum Preamble<'a> {
    #[default]
    Parse,
    /// And export no tree.
    Write {
        bytes: usize,
        file: &'a Path,
    },
    Read {
        bytes: usize,
        file: &'a Path,
    },
}

#[derive(Debug, Deserialize)]
pub struct Export {
    pub inputs: ExportInputs,
    pub layout: TextLayout,
    pub tree: Option<Tree>,
}

/// Where a tree's functions stand in the text, and which macros that text did not define.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct TextLayout {
    pub files: Vec<String>,
    /// The bodies that matter only to code that runs them, whether they are exported or not.
    pub bodies: Vec<Span>,
    /// One for each of the tree's.
    pub functions: Vec<Option<Span>>,
    pub defines_main: bool,
    /// Those that are built in, or that the implementation's headers have defined by the end of the source.
    pub implementations_macros: Vec<String>,
    /// If Clang's macros were kept: those that are not the compiler's, each with whether both define it.
    pub differences: Vec<(String, bool)>,
}

/// One of a layout's files, and the offsets of a start and an end in it.
pub type Span = (usize, usize, usize);

/// What a parse depends on, by the paths that Clang used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExportInputs {
    /// With the XXH64 of what was read.
    pub read: Vec<(String, u64)>,
    /// Looked for in vain.
    pub absent: Vec<String>,
    /// Those of `read` that are neither the implementation's, nor Eigen's, nor our runtime headers.
    pub program_files: Vec<String>,
    /// The files whose line numbers reach the tree's code. None stands for all.
    pub lines_in_use: Option<Vec<String>>,
}

impl Exporter {
    /// Writes what it needs into `folder`, which must outlive the result. It may be tried again after a failure.
    pub fn install(folder: &Path) -> Result<Self, ExportError> {
        let headers = clang_builtin_headers();
        if !headers.is_dir() {
            return Err(ExportError::ClangMissing(format!("{} does not exist", headers.display())));
        }
        let (executable, stand_ins) = (files::executable(folder), folder.join("stand_ins"));
        match files::write(&executable, &stand_ins) {
            Ok(()) => Ok(Self { executable, stand_ins }),
            Err(cause) => Err(ExportError::CannotRun { executable, cause }),
        }
    }

    pub fn command(&self, source: &Path, order: Order) -> Command {
        let mut command = Command::new(&self.executable);
        command.arg(OsString::from_iter(["--stand-ins=".as_ref(), self.stand_ins.as_os_str()]));
        command.args(order.wanted.iter().map(|symbol| format!("--want={symbol}")));
        command.args(order.sought.iter().map(|name| format!("--seek={name}")));
        command.args(order.only_signatures.then_some("--only-signatures"));
        command.args(order.only_immediates.then_some("--only-immediates"));
        command.args((!order.immediates.is_empty()).then(|| format!("--immediates={}", order.immediates)));
        command.args(order.waits.then_some("--wait"));
        command.args(order.is_detached.then_some("--detached"));
        command.args(order.is_shared_library.then_some("--shared-library"));
        if let Preamble::Write { bytes, .. } | Preamble::Read { bytes, .. } = order.preamble {
            command.arg(format!("--preamble-bytes={bytes}"));
        }
        if let Preamble::Write { file, .. } = order.preamble {
            command.arg(OsString::from_iter(["--precompile-to=".as_ref(), file.as_os_str()]));
        }
        command.arg("--").arg(source).arg("-resource-dir").arg(files::resource_dir());
        command.arg("-w").args(order.flags);
        command.args(order.keeps_clangs_macros.then_some("--keep-clangs-macros"));
        // Errors in Eigen belong at the line that calls it, however it is on the include path.
        command.args(
            ["Eigen/", "eigen3/", "unsupported/Eigen/"]
                .map(|prefix| format!("--system-header-prefix={prefix}")),
        );
        if let Preamble::Read { file, .. } = order.preamble {
            command.args(["-Xclang", "-fno-validate-pch", "-Xclang", "-include-pch", "-Xclang"]).arg(file);
        }
        command
    }

    /// Takes the output of `command`. Reading and dropping a tree recurse as deep as the source nests.
    pub fn read(&self, output: io::Result<Output>) -> Result<Export, ExportError> {
        let output =
            output.map_err(|cause| ExportError::CannotRun { executable: self.executable.clone(), cause })?;
        let stderr = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        match output.status.code() {
            Some(0) => read_export(&output.stdout).map_err(ExportError::Malformed),
            Some(1) if !stderr.is_empty() => {
                // A source that overflows the stack leaves no room to list its error.
                let errors = serde_json::from_slice(&output.stdout).unwrap_or_default();
                Err(ExportError::Rejected(Rejection { errors, printed: stderr }))
            }
            Some(LOADER_FAILED) => Err(ExportError::ClangMissing(stderr)),
            _ if output.status.signal().is_some_and(|signal| SENT_FROM_OUTSIDE.contains(&signal))
                || OUT_OF_MEMORY.iter().any(|words| stderr.contains(words)) =>
            {
                Err(ExportError::Stopped(output.status))
            }
            _ => Err(ExportError::Crashed { status: output.status, stderr }),
        }
    }
}

/// The flags under which the program's files see another compiler's `macros`, each a head and a body.
///
/// Its `feature_tests`, such as `__has_builtin`, are put to the shell command `preprocessor` as they come up.
pub fn compilers_view<'a>(
    macros: impl Iterator<Item = (&'a str, &'a str)>,
    feature_tests: &[String],
    preprocessor: &str,
) -> Vec<OsString> {
    let define = |head: &str, body: &str| format!("-D__gradsmith_compilers_{head}={body}").into();
    let mut flags: Vec<OsString> = macros.map(|(head, body)| define(head, body)).collect();
    flags.extend(feature_tests.iter().map(|test| define(&format!("{test}(...)"), "__gradsmith_answer")));
    flags.push(format!("--compilers-preprocessor={preprocessor}").into());
    flags
}

impl Tree {
    /// The function with this index in the layout is another on the GPU, because of what stands at `place`.
    pub fn mark_as_differing_on_gpu(&mut self, function: usize, place: Location) {
        let known = self.files.iter().position(|file| file.path == place.file);
        let file = known.unwrap_or_else(|| {
            self.files.push(File { path: place.file, system: false, standard: false });
            self.files.len() - 1
        });
        self.functions[function].threading.differs_on_gpu = Some(self.positions.len());
        self.positions.push((file, place.line, place.column));
    }
}

impl Linked {
    /// Each function that the request reaches: the caller's key of a source, and its index in that one's layout.
    pub fn reached(&self) -> impl Iterator<Item = (usize, usize)> {
        let both = self.entities.iter().flat_map(|entity| [entity.declared, entity.defined]);
        both.filter_map(|(source, function)| Some((*self.keys.get(source)?, function)))
    }

    /// The symbols whose definitions here are weak.
    pub fn weak_symbols(&self) -> impl Iterator<Item = &str> {
        let defined = self.entities.iter().map(|entity| self.function(entity.defined));
        defined.filter(|own| own.is_weak && own.body.is_some()).filter_map(|own| own.symbol.as_deref())
    }
}

/// The first number of [`CLANG_VERSION`], by which packages and programs are named.
pub fn clang_major_version() -> &'static str {
    CLANG_VERSION.split_once('.').map_or(CLANG_VERSION, |(major, _)| major)
}

pub(crate) fn read_export(json: &[u8]) -> serde_json::Result<Export> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    deserializer.disable_recursion_limit();
    let export = Export::deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(export)
}
