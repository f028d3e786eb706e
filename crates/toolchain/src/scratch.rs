//! The temporary folder of one run, and the exporter that is put there when it is first needed.

use std::env;
use std::path::Path;
use std::sync::{Arc, Mutex};

use gradsmith_diagnostics::Error;
use gradsmith_frontend::{Export, ExportError, Exporter, Order};
use gradsmith_host::children;
use tempfile::TempDir;

pub struct Scratch {
    folder: TempDir,
    exporter: Mutex<Option<Arc<Exporter>>>,
}

impl Scratch {
    pub fn new() -> Result<Self, Error> {
        Self::within(&env::temp_dir())
    }

    pub fn within(parent: &Path) -> Result<Self, Error> {
        let folder =
            TempDir::with_prefix_in("gradsmith-", parent).map_err(Error::io("create a folder in", parent))?;
        Ok(Self { folder, exporter: Mutex::default() })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn export(&self, source: &Path, order: Order) -> Result<Export, ExportError> {
        let exporter = self.exporter()?;
        exporter.read(children::output(&mut exporter.command(source, order)))
    }

    pub fn exporter(&self) -> Result<Arc<Exporter>, ExportError> {
        Ok(Arc::clone(match &mut *self.exporter.lock().unwrap() {
            Some(installed) => installed,
            none => none.insert(Arc::new(children::while_none_starts(|| Exporter::install(self.path()))?)),
        }))
    }
}
