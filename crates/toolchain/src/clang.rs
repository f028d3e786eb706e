//! Sets Clang up to see a source as the user's compiler does.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use gradsmith_diagnostics::Error;
use gradsmith_frontend::{
    CLANG_VERSION, ExportError, Order, Rejection, UnknownFlag, clang_builtin_headers, compilers_view,
};
use serde::{Deserialize, Serialize};

use crate::compiler::Compiler;
use crate::flags::{Flags, runtime_flags};
use crate::language::Language;
use crate::profile::{Profile, SystemDir};
use crate::scratch::Scratch;

/// A compiler, under the flags that bear on how it sees any source.
#[derive(Serialize, Deserialize)]
pub struct Toolchain {
    pub profile: Profile,
    unknown_to_clang: Vec<UnknownFlag>,
}

impl Toolchain {
    pub fn probe(compiler: &Compiler, scratch: &Scratch) -> Result<Self, Error> {
        let mut toolchain = Self { profile: compiler.profile(scratch.path())?, unknown_to_clang: Vec::new() };
        let empty_source = scratch.path().join("empty");
        fs::write(&empty_source, "").map_err(Error::io("write", &empty_source))?;

        // GCC has hundreds of flags that Clang lacks, and Clang itself is the one list of them that is
        // never out of date. The user's compiler has accepted the flags, so no typo is lost here.
        let query = |toolchain: &Self| {
            let flags = toolchain.known_flags(compiler);
            let language = if compiler.language == Language::C { Language::C } else { Language::Cxx };
            clang_arguments(&toolchain.profile, language, &flags.for_query(language))
        };
        loop {
            let flags = query(&toolchain);
            let Rejection { errors, printed } =
                match scratch.export(&empty_source, Order { flags: &flags, ..Order::default() }) {
                    Ok(_) => return Ok(toolchain),
                    Err(ExportError::Rejected(rejection)) => rejection,
                    Err(error) => return Err(error.into()),
                };
            toolchain.unknown_to_clang.extend(errors.into_iter().filter_map(|error| error.unknown_flag));
            if query(&toolchain) == flags {
                return Err(Error::new(format!("Clang cannot parse with the given flags\n{printed}")));
            }
        }
    }

    fn known_flags(&self, compiler: &Compiler) -> Flags {
        compiler.effective.clone().without(|flag| self.unknown_to_clang.iter().any(|one| is_about(one, flag)))
    }

    pub fn clang_arguments(&self, compiler: &Compiler, runtime_dir: &Path) -> Vec<OsString> {
        let flags = self.known_flags(compiler);
        let arguments =
            clang_arguments(&self.profile, compiler.language, &flags.for_parse(compiler.language));
        let cuda = compiler.nvcc.iter().filter(|_| compiler.language == Language::Cuda);
        let cuda = cuda.flat_map(|nvcc| nvcc.clang_flags());
        runtime_flags(runtime_dir)
            .into_iter()
            .chain(cuda)
            .chain(self.view(compiler))
            .chain(arguments)
            .collect()
    }

    /// False only for the very Clang that parses.
    pub fn has_other_macros(&self, compiler: &Compiler) -> bool {
        let part = |name: &str| Some(self.profile.macros.get(&format!("__clang_{name}__"))?.body.as_str());
        compiler.nvcc.is_some()
            || CLANG_VERSION.split('.').map(Some).ne(["major", "minor", "patchlevel"].map(part))
    }

    /// What gives the program's own files the compiler's macros.
    fn view(&self, compiler: &Compiler) -> Vec<OsString> {
        if !self.has_other_macros(compiler) {
            return Vec::new();
        }
        let given = Vec::from_iter(compiler.effective.macro_names());
        let macros = self.profile.macros.iter().filter(|(name, _)| !given.contains(name));
        let macros =
            Vec::from_iter(macros.map(|(name, own)| (format!("{name}{}", own.parameters), &*own.body)));
        let all = macros.iter().map(|(head, body)| (head.as_str(), *body));
        // The C library passes these on, as `FP_FAST_FMA` and `__STDC_IEC_559__`, and Clang has no such.
        let of_arithmetic = all
            .clone()
            .filter(|(head, _)| head.starts_with("__FP_FAST_") || head.starts_with("__GCC_IEC_559"));
        let mut flags = Vec::from_iter(of_arithmetic.map(|(head, body)| format!("-D{head}={body}").into()));
        flags.extend(compilers_view(all, &self.profile.feature_tests, &compiler.preprocessor()));
        flags
    }

    pub fn system_dirs(&self) -> impl Iterator<Item = &Path> {
        self.profile.system_dirs.iter().map(
            |(SystemDir::Library(dir) | SystemDir::Builtin(dir) | SystemDir::Frameworks(dir))| dir.as_path(),
        )
    }
}

fn clang_arguments(profile: &Profile, language: Language, user_flags: &[&str]) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = vec![
        format!("--target={}", profile.target).into(),
        format!("-std={}", profile.standard).into(),
        "-ferror-limit=0".into(),
        // Some warnings are errors by default, as for narrowing. The compiler and the user's flags decide on those.
        "-Wno-everything".into(),
        // To the exporter, the runtime's headers are not the system's.
        "-DGRADSMITH_SHOW_WARNINGS".into(),
        format!("-x{}", if language == Language::Cuda { "cuda" } else { language.name() }).into(),
    ];
    if !profile.is_clang {
        // GCC's `omp.h` names a deallocator in this attribute, where Clang takes no arguments.
        arguments.push("-D__malloc__(...)=__malloc__".into());
    }
    for &flag in user_flags {
        match flag {
            // The driver would look for a precompiled form of the header, which may be GCC's.
            "-include" => arguments.extend(["-Xclang", "-include", "-Xclang"].map(OsString::from)),
            // Clang accepts GCC's spelling and ignores it, though it changes values.
            "-fsingle-precision-constant" if !profile.is_clang => {
                arguments.extend(["-Xclang".into(), "-cl-single-precision-constant".into()]);
            }
            // The profile has it, by a name that Clang knows.
            _ if flag.starts_with("-std=") => {}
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

/// Whether Clang has refused `flag` for that reason.
fn is_about(unknown: &UnknownFlag, flag: &str) -> bool {
    match unknown {
        UnknownFlag::Whole(whole) => flag == whole,
        UnknownFlag::Value { option, value } => {
            let values = flag.strip_prefix(option.as_str()).filter(|_| option.ends_with('='));
            values.is_some_and(|values| values.split(',').any(|one| one == value))
        }
        UnknownFlag::Cpu(cpu) => flag.strip_prefix("-mtune=") == Some(cpu),
        // GCC's driver adds the usual one for its target.
        UnknownFlag::Abi(abi) => abi == "lp64" && flag == "-mabi=lp64",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_flags_that_clang_does_not_know_are_dropped() {
        let scratch = Scratch::new().unwrap();
        let source = scratch.path().join("empty.cpp");
        fs::write(&source, "").unwrap();
        let strange = ["-fipa-pta", "-fopenmq", "-fsanitize=address,bounds-strict", "-mtune=future"];
        let flags = Vec::from_iter(["--target=x86_64-linux-gnu"].iter().chain(&strange).map(OsString::from));
        let Err(ExportError::Rejected(rejection)) =
            scratch.export(&source, Order { flags: &flags, ..Order::default() })
        else {
            panic!("Clang knows no such processor");
        };
        let unknown = Vec::from_iter(rejection.errors.into_iter().filter_map(|error| error.unknown_flag));
        for flag in strange {
            assert!(unknown.iter().any(|one| is_about(one, flag)), "{flag}");
        }
        for flag in ["-fipa", "-fopenmp", "-fsanitize=address", "-march=future"] {
            assert!(!unknown.iter().any(|one| is_about(one, flag)), "{flag}");
        }
    }
}
