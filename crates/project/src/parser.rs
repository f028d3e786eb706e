//! Sets Clang up to see a source as the user's compiler does.

use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

use gradsmith_frontend::{ExportError, Exporter, Tree, clang_builtin_headers};
use tempfile::TempDir;

use crate::Error;
use crate::compiler::{Profile, SystemDir};
use crate::flags::Flags;

pub(crate) struct Parser {
    exporter: Exporter,
    arguments: Vec<OsString>,
}

impl Parser {
    /// `scratch` is where the exporter is put, and must outlive the parser.
    pub fn new(scratch: &Path, profile: &Profile, flags: &Flags) -> Result<Self, Error> {
        let exporter = Exporter::install(scratch)?;
        let empty_source = scratch.join("empty.cpp");
        fs::write(&empty_source, "").map_err(Error::io("write", &empty_source))?;

        // GCC has hundreds of flags that Clang lacks, and Clang itself is the one list of them that is
        // never out of date. The user's compiler has accepted the flags, so no typo is lost here.
        let mut flags = flags.clone();
        loop {
            let query = clang_arguments(profile, &flags.for_query());
            let complaints = match exporter.export(&empty_source, &query) {
                Ok(_) => {
                    return Ok(Self { exporter, arguments: clang_arguments(profile, &flags.for_parse()) });
                }
                Err(ExportError::Rejected(complaints)) => complaints,
                Err(error) => return Err(error.into()),
            };
            flags = flags.without(|flag| is_unknown_to_clang(flag, &complaints));
            if clang_arguments(profile, &flags.for_query()) == query {
                return Err(Error::FlagsRejected(complaints));
            }
        }
    }

    pub fn parse(&self, source: &Path, runtime_dir: &Path) -> Result<Tree, ExportError> {
        self.exporter.export(source, &[&runtime_flags(runtime_dir)[..], &self.arguments].concat())
    }
}

/// These go before the user's flags, so that our headers hide those of an installed Clad.
pub(crate) fn runtime_flags(runtime_dir: &Path) -> [OsString; 2] {
    ["-I".into(), crate::sources::as_operand(runtime_dir).into()]
}

/// A temporary folder for the files of one run.
pub(crate) fn scratch_folder() -> Result<TempDir, Error> {
    TempDir::with_prefix("gradsmith-").map_err(Error::io("create a folder in", &env::temp_dir()))
}

fn clang_arguments(profile: &Profile, user_flags: &[&str]) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = vec![
        format!("--target={}", profile.target).into(),
        format!("-std={}", profile.standard).into(),
        "-ferror-limit=0".into(),
    ];
    if !profile.is_clang {
        // GCC's `omp.h` names a deallocator in this attribute, where Clang takes no arguments.
        arguments.push("-D__malloc__(...)=__malloc__".into());
    }
    for &flag in user_flags {
        match flag {
            // Clang accepts GCC's spelling and ignores it, though it changes values.
            "-fsingle-precision-constant" if !profile.is_clang => {
                arguments.extend(["-Xclang".into(), "-cl-single-precision-constant".into()]);
            }
            _ => arguments.push(flag.into()),
        }
    }
    arguments.push("-nostdinc".into());
    for dir in &profile.system_dirs {
        match dir {
            SystemDir::Library(dir) => arguments.extend(["-isystem".into(), dir.into()]),
            SystemDir::Frameworks(dir) => arguments.extend(["-iframework".into(), dir.into()]),
            // Another compiler's intrinsics do not parse, but it alone may have `omp.h` or `quadmath.h`.
            SystemDir::Builtin(dir) => {
                arguments.extend(["-isystem".into(), clang_builtin_headers().into()]);
                if !profile.is_clang {
                    arguments.extend(["-idirafter".into(), dir.into()]);
                }
            }
        }
    }
    arguments
}

fn is_unknown_to_clang(flag: &str, complaints: &str) -> bool {
    let whole = ["unknown argument: ", "unknown argument ", "unsupported option "];
    let has_unknown_value = flag.split_once('=').is_some_and(|(option, values)| {
        let complaint = |value| format!("unsupported argument '{value}' to option '{option}='");
        let is_unknown_tuning =
            option == "-mtune" && complaints.contains(&format!("unknown target CPU '{values}'"));
        is_unknown_tuning || values.split(',').any(|value| complaints.contains(&complaint(value)))
    });
    has_unknown_value || whole.iter().any(|wording| complaints.contains(&format!("{wording}'{flag}'")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_flags_that_clang_does_not_know_are_dropped() {
        let complaints = "error: unknown argument: '-fipa-pta'\n\
                          error: unknown argument '-fconcept'; did you mean '-fopenmp'?\n\
                          error: unsupported argument 'bounds-strict' to option '-fsanitize='\n\
                          error: unknown target CPU 'future'\n";
        for flag in ["-fipa-pta", "-fconcept", "-fsanitize=address,bounds-strict", "-mtune=future"] {
            assert!(is_unknown_to_clang(flag, complaints), "{flag}");
        }
        for flag in ["-fipa", "-fopenmp", "-fsanitize=address", "-march=future"] {
            assert!(!is_unknown_to_clang(flag, complaints), "{flag}");
        }
    }
}
