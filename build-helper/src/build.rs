//! The builder, and the steps of one build.

use std::ffi::OsStr;
use std::path::Path;

use gradsmith_cargo_task::{Choices, FileKind, Library, Objects, Table, Task};

use crate::program::ask;
use crate::{Error, cargo, compilers};

/// Compiles C and C++ sources, with their derivatives, into a static library that the crate links.
#[derive(Clone, Debug, Default)]
pub struct Build {
    /// Its own list of files is not looked at again.
    cc: cc::Build,
    choices: Choices,
}

/// Takes over the files, the compiler and every setting. Do not compile the `cc::Build` as well.
impl From<cc::Build> for Build {
    fn from(cc: cc::Build) -> Self {
        Self {
            choices: Choices { files: cc.get_files().map(Path::to_owned).collect(), ..Choices::default() },
            cc,
        }
    }
}

/// For the end of a chain of `cc`'s own calls.
impl From<&mut cc::Build> for Build {
    fn from(cc: &mut cc::Build) -> Self {
        cc.clone().into()
    }
}

impl Build {
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts from `[package.metadata.gradsmith]` in the crate's manifest. An error fails the build.
    pub fn from_metadata() -> Self {
        Self::try_from_metadata().unwrap_or_else(|error| cargo::fail(&error))
    }

    pub fn try_from_metadata() -> Result<Self, Error> {
        let manifest = cargo::path_in("CARGO_MANIFEST_PATH")?;
        let package = cargo::path_in("CARGO_PKG_NAME")?.to_string_lossy().into_owned();
        let table: Table = ask(&Task::ReadTable { manifest: manifest.clone(), package }, Ok)?;

        let choices = Choices {
            files: table.files,
            cuda_flags: table.cuda_flags,
            gradients: table.gradients,
            header: table.header,
            exact_order: table.exact_order,
            numerical_fallback: table.numerical_fallback,
            manifest: Some(manifest),
        };
        let mut build = Self { cc: cc::Build::new(), choices };
        build.cc.includes(table.includes).flags(table.flags);
        table.defines.iter().for_each(|definition| _ = build.define(definition, None));
        table.std.iter().for_each(|std| _ = build.std(std));
        Ok(build)
    }

    /// A source, whose extension tells its language, or a header that defines a requested function.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.files([path])
    }

    pub fn files(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) -> &mut Self {
        self.choices.files.extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
        self
    }

    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.cc.include(folder);
        self
    }

    pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
        self.cc.define(name, value);
        self
    }

    pub fn flag(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.cc.flag(flag);
        self
    }

    /// One of nvcc's own, such as `-arch=sm_80`. The other flags reach `.cu` files too, translated.
    pub fn cuda_flag(&mut self, flag: &str) -> &mut Self {
        self.choices.cuda_flags.push(flag.to_owned());
        self
    }

    /// Such as `c++17` or `c11`. It goes only to the sources of its own language.
    pub fn std(&mut self, standard: &str) -> &mut Self {
        self.flag(format!("-std={standard}"))
    }

    /// Defines `<function>_grad`, with an adjoint for each of `parameters`, or with none listed, for each that can
    /// have a derivative.
    pub fn gradient(&mut self, function: &str, parameters: &[&str]) -> &mut Self {
        let list = if parameters.is_empty() { String::new() } else { format!("({})", parameters.join(", ")) };
        self.request(&format!("{function}{list}"))
    }

    /// As [`gradient`](Self::gradient), under a name of your choice. A second gradient of one function needs one.
    pub fn gradient_named(&mut self, name: &str, function: &str, parameters: &[&str]) -> &mut Self {
        self.gradient(&format!("{name}={function}"), parameters)
    }

    /// A request as the manifest has it, such as `"hvp of model(x)"` or `"loss=value_and_grad of ns::model"`.
    ///
    /// With lengths, as in `"loss(x[:n], const data[:n])"`, the binding is a safe function on slices.
    pub fn request(&mut self, request: &str) -> &mut Self {
        self.choices.gradients.push(request.to_owned());
        self
    }

    /// What the sources include to call the gradients themselves; `gradients.h` by default.
    pub fn header(&mut self, name: &str) -> &mut Self {
        self.choices.header = Some(name.to_owned());
        self
    }

    /// Keeps the order of the original's sums, and the library's own `exp` and `tanh`.
    pub fn exact_order(&mut self, is_on: bool) -> &mut Self {
        self.choices.exact_order = is_on;
        self
    }

    /// Lets central differences stand in, with a warning, for a function that has no definition and no rule.
    pub fn numerical_fallback(&mut self, is_on: bool) -> &mut Self {
        self.choices.numerical_fallback = is_on;
        self
    }

    /// Builds and links the library, and writes its declarations to `OUT_DIR/<library>.rs`.
    ///
    /// After errors it hands them to Cargo, which fails the build, and ends the script.
    pub fn compile(&self, library: &str) {
        self.try_compile(library).unwrap_or_else(|error| cargo::fail(&error));
    }

    pub fn try_compile(&self, library: &str) -> Result<(), Error> {
        if library.is_empty() || !library.chars().all(|one| one.is_alphanumeric() || matches!(one, '_' | '-'))
        {
            return Err(Error::LibraryName(library.to_owned()));
        } else if self.choices.files.is_empty() {
            return Err(Error::NoFiles);
        }
        let compiler = |kind| compilers::choose(&self.cc, kind, &self.choices.cuda_flags);
        let has_c = self.choices.files.iter().any(|file| FileKind::of(file) == FileKind::C);
        let task = Task::Compile(Box::new(Library {
            name: library.to_owned(),
            out_dir: cargo::path_in("OUT_DIR")?,
            choices: self.choices.clone(),
            c: has_c.then(|| compiler(FileKind::C)).transpose()?,
            cxx: compiler(FileKind::Cxx)?,
        }));
        // A `cc::Build` cannot give up its files, whose place units must take. So it only archives and links.
        ask(&task, |Objects { paths, need_cxx_library }| {
            let mut linker = self.cc.clone();
            let archive = linker.cpp(need_cxx_library).try_create_archive(library, &paths)?;
            Ok(cc::try_emit_link_directives(&linker, archive)?)
        })
    }
}
