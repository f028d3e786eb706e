//! The compiler and flags of each source.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::Error;
use crate::compiler::{Compiler, Macros};
use crate::database::{Database, database_path};
use crate::files::Files;
use crate::flags::Flags;
use crate::project::Options;
use crate::sources::{Language, Source, as_operand};
use crate::toolchain::Toolchain;

#[derive(Clone)]
pub(crate) struct Settings {
    pub compiler: Compiler,
    pub toolchain: OnceLock<Arc<Toolchain>>,
    pub initial_macros: OnceLock<Macros>,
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

/// One for each source. Notes in `files` what they were read from.
pub(crate) fn settings_of(
    sources: &[Source],
    options: &Options,
    files: &Files,
) -> Result<Vec<Arc<Settings>>, Error> {
    let path = options.database.as_deref().map(database_path);
    let named_files = options.flags.iter().filter_map(|flag| flag.strip_prefix('@')).map(PathBuf::from);
    path.iter().cloned().chain(named_files).for_each(|path| _ = files.look(path));
    options.also_read.iter().for_each(|path| _ = files.look(path));
    let database = path.as_deref().map(Database::read).transpose()?;
    let user_flags = Flags::new(&options.flags)?;

    let mut defaults = FxHashMap::<Language, Arc<Settings>>::default();
    let mut all = Vec::new();
    let commands: FxHashMap<_, _> =
        options.commands.iter().map(|(path, words)| (as_operand(path), words)).collect();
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
