//! The failures that stop a whole run, or the writing of one file.

use std::io;
use std::path::{Path, PathBuf};

use gradsmith_frontend::ExportError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}{}", path.display(), way_out(action, cause))]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "{} is not a C, C++ or CUDA source\n\
         help: name a folder, or a .cpp, .cc, .cxx, .cp, .CPP, .C, .c++, .cu or .c file; \
         flags, objects and libraries go after `--`",
        .0.display()
    )]
    NotASource(PathBuf),
    #[error(
        "no sources were found in {0}\n\
         help: name a source, or a folder with .cpp, .cc, .cxx, .cp, .CPP, .C, .c++ or .cu files"
    )]
    NoSources(String),
    #[error(
        "{} is in the way, and gradsmith did not write it\n\
         help: move it, or choose another folder with --out",
        .0.display()
    )]
    ForeignFile(PathBuf),
    #[error(
        "the path {0:?} cannot be spelled in an #include\n\
         help: rename it to UTF-8 text without quotes, backslashes, control characters or `??`"
    )]
    Unincludable(PathBuf),
    #[error("{} changed during the run\nhelp: run again once nothing is writing to it", .0.display())]
    ChangedMeanwhile(PathBuf),
    #[error("the program would overwrite the source {}\nhelp: give -o another name", .0.display())]
    ProgramIsSource(PathBuf),
    #[error(
        "{problem}\n\
         help: install one (Debian, Ubuntu: sudo apt-get install {package}), or set {variable} to its command"
    )]
    NoCompiler { problem: String, package: &'static str, variable: &'static str },
    #[error(
        "CUDA sources need nvcc, and {0}\n\
         help: install the CUDA toolkit, then set NVCC to its nvcc, put that on PATH, or set CUDA_HOME"
    )]
    NoNvcc(String),
    #[error(
        "{} {problem}\n\
         help: give -p the build folder; CMake writes the file there with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        path.display()
    )]
    Database { path: PathBuf, problem: String },
    #[error(
        "cannot request `{written}`: {problem}\n\
         help: write `model(x, y)`, `ns::model` for all parameters, `other_name=model(x)`, \
         or `hvp of model(x)` for another derivative than the gradient"
    )]
    Request { written: String, problem: String },
    #[error("the function `{name}`, whose derivative is requested, was not found\nhelp: {help}")]
    UnknownFunction { name: String, help: String },
    #[error(
        "`{0}` cannot be the header's name\n\
         help: give a relative path without `..`, outside gradsmith/ and clad/, such as fit/gradients.h"
    )]
    HeaderName(String),
    #[error(
        "{} was written by the CMake package of another version of gradsmith\n\
         help: configure again with -DGradsmith_DIR=\"$(gradsmith cmake-dir)\"",
        .0.display()
    )]
    OtherCmakePackage(PathBuf),
    #[error("the arguments of add_gradients({0}) have changed\nhelp: start the watch again")]
    GradientsChanged(String),
    #[error("{0}\nhelp: or name the sources on the command line")]
    Workspace(String),
    #[error("the flag `{0}` needs a value")]
    FlagWithoutValue(String),
    #[error("{0} has an unclosed quote")]
    UnclosedQuote(String),
    #[error("the response file {0} includes itself")]
    ResponseFileLoop(String),
    #[error("the flags name more than {0} response files, if those are counted that name each other")]
    TooManyResponseFiles(usize),
    #[error("`{compiler}` does not run with the given flags\n{output}")]
    CompilerFailed { compiler: String, output: String },
    #[error("`{0}` does not answer `-E -dM -v` as GCC and Clang do\nhelp: set CXX to one of those")]
    UnknownCompiler(String),
    #[error("Clang cannot parse with the given flags\n{0}")]
    FlagsRejected(String),
    #[error(transparent)]
    Exporter(#[from] ExportError),
    #[error("cannot start worker threads: {0}\nhelp: ask for fewer with -j")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

fn way_out(action: &str, cause: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "\nhelp: make room there, and run again",
        PermissionDenied | ReadOnlyFilesystem if ["create", "lock", "write", "remove"].contains(&action) => {
            "\nhelp: make that folder writable, or choose another"
        }
        _ => "",
    }
}

impl Error {
    /// For `map_err`: says what could not be done to which path.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }
}
