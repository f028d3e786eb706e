//! What the stages of one pass over the sources share.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use gradsmith_diagnostics::{Error, Problem};
use gradsmith_requests::PlainFunctions;
use gradsmith_sources::{
    BuildCommands, FileMemory, Files, Inventory, Scanned, Settings, Source, Sources, consult_drivers, scan,
    settings_of,
};
use gradsmith_toolchain::{Language, Toolchain};
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::history::History;
use crate::options::Options;
use crate::progress::Observer;
use crate::project::Project;
use crate::toolchains::{ToolchainMemory, Toolchains};

const INDEX: &str = "index";

#[derive(Default, Serialize, Deserialize)]
struct Index {
    files: FileMemory,
    toolchains: ToolchainMemory,
    history: History,
}

pub(crate) struct Pass<'a> {
    pub project: &'a Project,
    pub observer: Observer<'a>,
    pub sources: Sources,
    /// The folder of the runtime headers.
    pub runtime_dir: PathBuf,
    pub cache: Cache,
    pub files: Files,
    pub history: History,
    pub plain: PlainFunctions,
    toolchains: Toolchains,
    /// These two have one entry for each source, once the pass has scanned.
    pub settings: Vec<Arc<Settings>>,
    pub scanned: Vec<Scanned>,
}

impl<'a> Pass<'a> {
    pub fn new(
        project: &'a Project,
        sources: Sources,
        cache: Cache,
        runtime_dir: PathBuf,
        observer: Observer<'a>,
    ) -> Self {
        let Index { files, toolchains, history } = cache.load(0, INDEX).unwrap_or_default();
        let (files, toolchains) = (Files::new(files), Toolchains::new(toolchains));
        Self {
            project,
            observer,
            sources,
            runtime_dir,
            cache,
            files,
            history,
            plain: PlainFunctions::default(),
            toolchains,
            settings: Vec::new(),
            scanned: Vec::new(),
        }
    }

    pub fn scan(&mut self) -> Result<(), Error> {
        let sources = &mut self.sources.list;
        let settings = match &self.sources.settings[..] {
            [] => {
                let Options { flags, database, commands, also_read, .. } = &self.project.options;
                also_read.iter().for_each(|path| _ = self.files.look(path));
                settings_of(
                    sources,
                    BuildCommands { flags, database: database.as_deref(), commands },
                    &self.files,
                )?
            }
            settled => settled.to_vec(),
        };
        self.settings = self.project.workers.install(|| consult_drivers(sources, &settings));
        let sources = &self.sources.list;
        // A mistyped flag is an error even if nothing is to be parsed.
        if let Some(first) = sources.iter().position(|source| source.language == Language::Cxx) {
            self.toolchain(&self.settings[first])?;
        }
        self.scanned = self.project.workers.install(|| scan(sources, &self.settings, &self.files));
        if let Some(preambles) = &self.project.preambles {
            preambles.lock().unwrap().drop_outdated(&self.files, &self.project.scratch);
        }
        Ok(())
    }

    pub fn inventory(&self) -> Inventory<'_> {
        Inventory {
            sources: &self.sources.list,
            settings: &self.settings,
            scanned: &self.scanned,
            files: &self.files,
        }
    }

    pub fn toolchain(&self, settings: &Settings) -> Result<Arc<Toolchain>, Error> {
        if let Some(known) = settings.toolchain.get() {
            return Ok(Arc::clone(known));
        }
        let toolchain = self.toolchains.get(&settings.compiler, &self.project.scratch)?;
        Ok(Arc::clone(settings.toolchain.get_or_init(|| toolchain)))
    }

    pub fn check_readable(&self, source: usize) -> Result<(), Problem> {
        let Source { path, location, .. } = &self.sources.list[source];
        let unreadable = |cause: &str| Error::new(format!("cannot be read: {cause}"));
        let error = match self.files.tokens(location) {
            Some(tokens) if !tokens.is_wide_text => return Ok(()),
            Some(_) => unreadable("it is saved as UTF-16 or UTF-32").help("save it as UTF-8"),
            None => unreadable(
                &File::open(path).err().map_or("it changed meanwhile".into(), |cause| cause.to_string()),
            ),
        };
        Err(Problem::in_file(path, error))
    }

    pub fn save_index(&mut self) -> Result<(), Error> {
        let history = std::mem::take(&mut self.history);
        self.cache.store(
            0,
            INDEX,
            &Index { files: self.files.memory(), toolchains: self.toolchains.memory(), history },
        )
    }
}
