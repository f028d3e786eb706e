//! The compiler and flags of each source.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gradsmith_diagnostics::Error;
use gradsmith_host::as_operand;
use gradsmith_toolchain::{
    Compiler, Database, Flags, Language, Macros, Toolchain, consult_driver, database_path,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::files::Files;
use crate::source::Source;

#[derive(Clone)]
pub struct Settings {
    pub compiler: Compiler,
    pub toolchain: OnceLock<Arc<Toolchain>>,
    pub initial_macros: OnceLock<Macros>,
    /// They hold each of the compiler's macros, and so take a while to make.
    pub clang_arguments: OnceLock<Vec<OsString>>,
    /// The compilation database has an entry for this very source.
    pub is_listed: bool,
    /// What tells its target apart from the build's others.
    pub target: Option<PathBuf>,
    /// Its target is a shared library, and not the one that the units are for.
    pub is_shared_library: bool,
}

impl Settings {
    pub fn new(compiler: Compiler) -> Self {
        Self {
            compiler,
            toolchain: OnceLock::new(),
            initial_macros: OnceLock::new(),
            clang_arguments: OnceLock::new(),
            is_listed: false,
            target: None,
            is_shared_library: false,
        }
    }

    pub fn initial_macros(&self, toolchain: &Toolchain, runtime_dir: &Path) -> Result<&Macros, Error> {
        if let Some(known) = self.initial_macros.get() {
            return Ok(known);
        }
        let macros = self.compiler.initial_macros(toolchain.profile.is_clang, runtime_dir)?;
        Ok(self.initial_macros.get_or_init(|| macros))
    }
}

/// What the user has said of how the sources are compiled.
pub struct BuildCommands<'a> {
    pub flags: &'a [String],
    /// `compile_commands.json`, or its folder.
    pub database: Option<&'a Path>,
    /// For some sources: the compiler and flags to go by, whatever else names any.
    pub commands: &'a BTreeMap<PathBuf, Vec<String>>,
}

/// One for each source. Notes in `files` what they were read from.
pub fn settings_of(
    sources: &[Source],
    given: BuildCommands,
    files: &Files,
) -> Result<Vec<Arc<Settings>>, Error> {
    let path = given.database.map(database_path);
    let named_files = given.flags.iter().filter_map(|flag| flag.strip_prefix('@')).map(PathBuf::from);
    path.iter().cloned().chain(named_files).for_each(|path| _ = files.look(path));
    let database = path.as_deref().map(Database::read).transpose()?;
    let user_flags = Flags::new(given.flags)?;

    let mut defaults = FxHashMap::<Language, Arc<Settings>>::default();
    let mut all = Vec::new();
    let commands: FxHashMap<_, _> =
        given.commands.iter().map(|(path, words)| (as_operand(path), words)).collect();
    let mut commanded = FxHashMap::<_, Arc<Settings>>::default();
    for source in sources {
        if let Some(&words) = commands.get(&source.path) {
            let settings = match commanded.entry((source.language, words)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Arc::new(Settings::new(Compiler::exactly(
                    source.language,
                    words,
                    "".as_ref(),
                )?))),
            };
            settings.compiler.flags.response_files.iter().for_each(|path| _ = files.look(path));
            all.push(Arc::clone(settings));
            continue;
        }
        let entry = database.as_ref().and_then(|database| {
            let real = source.location.canonicalize().ok()?;
            let own = database.entry(&real).map(|entry| (entry, true));
            own.or_else(|| Some((database.nearest(&real, source.language)?, false)))
        });
        let settings = match (entry, defaults.get(&source.language)) {
            (Some((entry, is_listed)), _) => {
                let compiler =
                    Compiler::from_command(source.language, &entry.words, &entry.directory, &user_flags)?;
                Arc::new(Settings {
                    is_listed,
                    target: entry.target().filter(|_| is_listed),
                    ..Settings::new(compiler)
                })
            }
            (None, Some(default)) => Arc::clone(default),
            (None, None) => {
                let default = Arc::new(Settings::new(Compiler::find(source.language, &user_flags)?));
                Arc::clone(defaults.entry(source.language).or_insert(default))
            }
        };
        settings.compiler.flags.response_files.iter().for_each(|path| _ = files.look(path));
        all.push(settings);
    }
    Ok(all)
}

/// The same settings, with each compiler's effective flags and language. A source follows that language.
///
/// The drivers are asked in every pass, for nothing tells when a wrapper or a spec file would answer otherwise.
pub fn consult_drivers(sources: &mut [Source], settings: &[Arc<Settings>]) -> Vec<Arc<Settings>> {
    // Sources that are compiled alike go by the first of them.
    let (mut firsts, mut samples) = (FxHashMap::default(), Vec::new());
    for (index, (source, settings)) in sources.iter().zip(settings).enumerate() {
        let compiler = &settings.compiler;
        let flags = [Language::C, Language::Cxx].map(|language| compiler.flags.for_compile(language));
        let language = (compiler.language, compiler.flags.language(), source.path.extension());
        samples.push(*firsts.entry((compiler.to_string(), flags, language, &compiler.nvcc)).or_insert(index));
    }
    let ask =
        |(_, index): (_, usize)| (index, consult_driver(&settings[index].compiler, &sources[index].path));
    let answers: FxHashMap<_, _> = firsts.into_par_iter().map(ask).collect();

    let mut shared = FxHashMap::default();
    let settle = |((source, settings), sample): ((&mut Source, &Arc<Settings>), usize)| {
        let (language, effective) = &answers[&sample];
        if source.unit.is_none() && *language != settings.compiler.language {
            (source.language, source.is_detached) = (*language, *language == Language::C);
        }
        let settled = shared.entry((Arc::as_ptr(settings), sample)).or_insert_with(|| {
            let mut settled = Settings::clone(settings);
            (settled.compiler.language, settled.compiler.effective) = (*language, effective.clone());
            Arc::new(settled)
        });
        Arc::clone(settled)
    };
    sources.iter_mut().zip(settings).zip(samples).map(settle).collect()
}
