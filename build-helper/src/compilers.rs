//! The command that `cc` has for each language.

use std::ffi::OsStr;

use gradsmith_cargo_task::{Compiler, FileKind};

use crate::Error;

/// For C or C++.
pub(crate) fn choose(base: &cc::Build, kind: FileKind, cuda_flags: &[String]) -> Result<Compiler, Error> {
    let mut build = base.clone();
    if compiler_of(build.cpp(true))?.nvcc().is_some() {
        // The user has called `cuda(true)`. `cc` then gives nvcc every file, and links the device code of several.
        let is_separable = base.get_files().filter(|file| FileKind::of(file) == FileKind::Cuda).count() > 1;
        return compiler_of(build.flags(cuda_flags).flags(is_separable.then_some("-rdc=true")));
    }
    with_own_standard(build, kind != FileKind::C)
}

fn with_own_standard(mut build: cc::Build, is_cxx: bool) -> Result<Compiler, Error> {
    let is_foreign = |word: &String| word.starts_with("-std=") && word.contains("++") != is_cxx;
    let words = compiler_of(build.cpp(is_cxx))?.words;
    words.iter().filter(|word| is_foreign(word)).for_each(|flag| _ = build.remove_flag(flag));
    // What `cc::Build::std` has set can only be replaced.
    if compiler_of(&build)?.words.iter().any(is_foreign) {
        build.std(if is_cxx { "gnu++17" } else { "gnu17" });
    }
    compiler_of(&build)
}

fn compiler_of(build: &cc::Build) -> Result<Compiler, Error> {
    let text = |word: &OsStr| word.to_owned().into_string().map_err(Error::NotText);
    let tool = build.try_get_compiler()?;
    // Only the whole command has the flags in `CXX`.
    let command = tool.to_command();
    let all = [command.get_program()].into_iter().chain(command.get_args());
    let mut launcher = all.map(text).collect::<Result<Vec<_>, _>>()?;
    let words =
        launcher.split_off(launcher.iter().position(|word| tool.path().as_os_str() == &**word).unwrap_or(0));
    let variables = tool.get_envs().map(|(name, value)| Ok((text(name)?, text(value)?)));
    let environment = variables.collect::<Result<_, Error>>()?;
    Ok(Compiler { launcher, words, environment, is_clang: tool.is_like_clang() })
}
