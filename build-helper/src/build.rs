//! The builder, and the steps of one build.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use gradsmith_cargo::{Workspace, as_sources};
use gradsmith_host::changed_meanwhile;
use gradsmith_project::{Generation, Options, Project, Tuning};
use gradsmith_toolchain::is_source;

use crate::compilers::{Compiler, Compilers};
use crate::jobs::Jobs;
use crate::{Error, bindings, cargo, library};

/// Compiles C and C++ sources, with their derivatives, into a static library that the crate links.
#[derive(Clone, Debug, Default)]
pub struct Build {
    /// Its own list of files is not looked at again.
    cc: cc::Build,
    files: Vec<PathBuf>,
    cuda_flags: Vec<String>,
    gradients: Vec<String>,
    header: Option<String>,
    exact_order: bool,
    numerical_fallback: bool,
    manifest: Option<PathBuf>,
}

/// Takes over the files, the compiler and every setting. Do not compile the `cc::Build` as well.
impl From<cc::Build> for Build {
    fn from(cc: cc::Build) -> Self {
        Self { files: cc.get_files().map(Path::to_owned).collect(), cc, ..Self::default() }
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
        let name = cargo::path_in("CARGO_PKG_NAME")?;
        let packages = Workspace::of(&manifest)?.packages;
        let package = packages.iter().find(|package| *package.name == *name.as_os_str());
        let table = package.ok_or(Error::NotInBuildScript("CARGO_PKG_NAME"))?.table()?;

        let mut build = Self {
            cuda_flags: table.cuda_flags,
            gradients: table.gradients,
            header: table.header,
            exact_order: table.exact_order,
            numerical_fallback: table.numerical_fallback,
            manifest: Some(manifest),
            ..Self::default()
        };
        build.files(table.files).cc.includes(table.includes).flags(table.flags);
        table.defines.iter().for_each(|definition| _ = build.define(definition, None));
        table.std.iter().for_each(|std| _ = build.std(std));
        Ok(build)
    }

    /// A source, whose extension tells its language, or a header that defines a requested function.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.files([path])
    }

    pub fn files(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) -> &mut Self {
        self.files.extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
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
        self.cuda_flags.push(flag.to_owned());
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
    /// The kinds are `grad`, `value_and_grad`, and the products `jvp`, `vjp` and `hvp`.
    pub fn request(&mut self, request: &str) -> &mut Self {
        self.gradients.push(request.to_owned());
        self
    }

    /// What the sources include to call the gradients themselves; `gradients.h` by default.
    pub fn header(&mut self, name: &str) -> &mut Self {
        self.header = Some(name.to_owned());
        self
    }

    /// Keeps the order of the original's sums, and the library's own `exp` and `tanh`.
    pub fn exact_order(&mut self, is_on: bool) -> &mut Self {
        self.exact_order = is_on;
        self
    }

    /// Lets central differences stand in, with a warning, for a function that has no definition and no rule.
    pub fn numerical_fallback(&mut self, is_on: bool) -> &mut Self {
        self.numerical_fallback = is_on;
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
        } else if self.files.is_empty() {
            return Err(Error::NoFiles);
        }
        let out_dir = cargo::path_in("OUT_DIR")?;
        let folder = out_dir.join(format!("gradsmith-{library}"));
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        let sources = as_sources(&self.files, &folder.join("headers"))?;
        let mut compilers = Compilers::new(&self.cc, &self.cuda_flags);
        let generation = self.generate(&sources, &mut compilers, &folder)?;

        let read = library::build(
            &mut compilers,
            library,
            &inputs(&sources, &generation),
            &generation.include_dir,
            &folder,
        )?;
        // A unit that was compiled with a newer source than it was made from has the wrong derivatives.
        if let Some(path) = generation.snapshot.changed_file() {
            return Err(changed_meanwhile(path).into());
        }
        bindings::write(&generation.plain_functions, &out_dir.join(format!("{library}.rs")))?;
        cargo::rerun_if_created(generation.snapshot.absent_files(), &folder.join("absent"), &out_dir)?;
        cargo::rerun_if_changed(
            generation.snapshot.files().chain(read).chain(self.manifest.clone()),
            &out_dir,
        );
        Ok(())
    }

    fn generate(
        &self,
        sources: &[PathBuf],
        compilers: &mut Compilers,
        folder: &Path,
    ) -> Result<Generation, Error> {
        // A `cc::Build` may also hold assembly.
        let paths: Vec<PathBuf> = sources.iter().filter(|path| is_source(path)).cloned().collect();
        let commands = paths.iter().map(|path| {
            let mut words = compilers.for_file(path)?.words.clone();
            words.extend(Compiler::language_flags(path).iter().map(|&flag| flag.to_owned()));
            Ok((path.clone(), words))
        });
        let commands = commands.collect::<Result<_, Error>>()?;
        let jobs = Jobs::take_up_to(paths.len().max(self.gradients.len()));
        let project = Project::open(Options {
            paths,
            commands,
            gradients: self.gradients.clone(),
            header: self.header.clone(),
            numerical_fallback: self.numerical_fallback,
            tuning: Tuning { lanes: !self.exact_order, ..Tuning::default() },
            jobs: Some(jobs.count()),
            scratch_parent: Some(folder.to_owned()),
            ..Options::default()
        })?;
        Error::check(project.generate(&folder.join("generated"), None, &|_| {}))
    }
}

/// Each source, or the unit that takes its place, and then the units that go beside their sources.
fn inputs<'a>(sources: &'a [PathBuf], generation: &'a Generation) -> Vec<&'a Path> {
    let (beside, in_place): (Vec<_>, Vec<_>) = generation.units.iter().partition(|unit| unit.is_detached);
    let is_replaced = |source: &Path| {
        in_place.iter().any(|unit| Path::new(".").join(&unit.source) == Path::new(".").join(source))
    };
    let units = in_place.iter().chain(&beside).map(|unit| unit.path.as_path());
    sources.iter().map(PathBuf::as_path).filter(|source| !is_replaced(source)).chain(units).collect()
}
