//! The command that `cc` has for each language.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use gradsmith_toolchain::nvcc_in_place_of;

use crate::Error;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Language {
    C,
    Cxx,
    Cuda,
}

impl Language {
    fn of(path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("c" | "s" | "S") => Self::C,
            Some("cu") => Self::Cuda,
            _ => Self::Cxx,
        }
    }
}

pub(crate) struct Compiler {
    /// The program and its flags, without any launcher.
    pub words: Vec<String>,
    /// None for an nvcc that stands in for `cc`'s C++ compiler.
    tool: Option<cc::Tool>,
}

impl Compiler {
    fn of(tool: cc::Tool) -> Result<Self, Error> {
        // Only the whole command has the flags in `CXX`.
        let command = tool.to_command();
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let words = words.skip_while(|word| *word != tool.path()).map(OsString::from);
        let words = words.map(|word| word.into_string().map_err(Error::NotText)).collect::<Result<_, _>>()?;
        Ok(Self { words, tool: Some(tool) })
    }

    /// What must follow the words, for `file`. A C++ compiler that the user has chosen would take C for C++.
    pub fn language_flags(file: &Path) -> &'static [&'static str] {
        if file.extension() == Some("c".as_ref()) { &["-x", "c"] } else { &[] }
    }

    pub fn command(&self) -> Command {
        let Some(tool) = &self.tool else {
            let mut command = Command::new(&self.words[0]);
            command.args(&self.words[1..]);
            return command;
        };
        tool.to_command()
    }

    pub fn is_clang(&self) -> bool {
        self.tool.as_ref().is_some_and(cc::Tool::is_like_clang) && self.nvcc().is_none()
    }

    fn nvcc(&self) -> Option<&String> {
        let is_nvcc = |word: &&String| word.rsplit('/').next().is_some_and(|name| name.starts_with("nvcc"));
        self.words.iter().take_while(|word| !word.starts_with('-')).find(is_nvcc)
    }
}

pub(crate) struct Compilers<'a> {
    base: &'a cc::Build,
    cuda_flags: &'a [String],
    chosen: BTreeMap<Language, Compiler>,
}

impl<'a> Compilers<'a> {
    pub fn new(base: &'a cc::Build, cuda_flags: &'a [String]) -> Self {
        Self { base, cuda_flags, chosen: BTreeMap::new() }
    }

    pub fn for_file(&mut self, path: &Path) -> Result<&Compiler, Error> {
        let language = Language::of(path);
        Ok(match self.chosen.entry(language) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(choose(self.base, language, self.cuda_flags)?),
        })
    }

    /// The one that archives and links what these compilers have made.
    pub fn linker(&self) -> cc::Build {
        let has_cxx =
            |(&language, compiler): (_, &Compiler)| language != Language::C || compiler.nvcc().is_some();
        let mut linker = self.base.clone();
        linker.cpp(self.chosen.iter().any(has_cxx));
        linker
    }

    /// The program, if it was run without `cc` knowing, which then does not link CUDA's runtime.
    pub fn own_nvcc(&self) -> Option<PathBuf> {
        let compiler = self.chosen.get(&Language::Cuda).filter(|compiler| compiler.tool.is_none())?;
        which::which(compiler.nvcc().unwrap_or(&compiler.words[0])).ok()
    }
}

fn choose(base: &cc::Build, language: Language, cuda_flags: &[String]) -> Result<Compiler, Error> {
    let mut build = base.clone();
    if Compiler::of(build.cpp(true).try_get_compiler()?)?.nvcc().is_some() {
        // The user has called `cuda(true)`. `cc` then gives nvcc every file, and links the device code of several.
        let is_separable = base.get_files().filter(|file| Language::of(file) == Language::Cuda).count() > 1;
        build.flags(cuda_flags).flags(is_separable.then_some("-rdc=true"));
        return Compiler::of(build.try_get_compiler()?);
    }
    let host = with_own_standard(build, language != Language::C)?;
    if language != Language::Cuda {
        return Ok(host);
    }
    let words = [nvcc_in_place_of(&host.words[0], &host.words[1..])?, cuda_flags.to_vec()].concat();
    Ok(Compiler { words, tool: None })
}

fn with_own_standard(mut build: cc::Build, is_cxx: bool) -> Result<Compiler, Error> {
    let is_foreign = |word: &String| word.starts_with("-std=") && word.contains("++") != is_cxx;
    let words = Compiler::of(build.cpp(is_cxx).try_get_compiler()?)?.words;
    words.iter().filter(|word| is_foreign(word)).for_each(|flag| _ = build.remove_flag(flag));
    // What `cc::Build::std` has set can only be replaced.
    if Compiler::of(build.try_get_compiler()?)?.words.iter().any(is_foreign) {
        build.std(if is_cxx { "gnu++17" } else { "gnu17" });
    }
    Compiler::of(build.try_get_compiler()?)
}
