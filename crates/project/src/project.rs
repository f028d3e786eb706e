//! The tools of one run, which its passes share.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use gradsmith_diagnostics::Error;
use gradsmith_host::start_workers;
use gradsmith_requests::{BuildRequest, check_header_name, read_requests};
use gradsmith_toolchain::Scratch;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::options::Options;
use crate::preamble::store::{Preambles, precompile_wanted};

/// The differentiator recurses over trees as deep as the source nests. Untouched stack costs no memory.
pub(crate) const STACK_BYTES: usize = 512 << 20;

pub struct Project {
    pub(crate) options: Options,
    pub(crate) requests: Vec<BuildRequest>,
    pub(crate) workers: ThreadPool,
    pub(crate) scratch: Scratch,
    pub(crate) preambles: Option<Mutex<Preambles>>,
}

impl Project {
    pub fn open(options: Options) -> Result<Self, Error> {
        let jobs = options.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let workers = start_workers(ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_BYTES))?;
        options.header.as_deref().map(check_header_name).transpose()?;
        Ok(Self {
            preambles: options.is_watched.then(Mutex::default),
            requests: read_requests(&options.gradients)?,
            scratch: options.scratch_parent.as_deref().map_or_else(Scratch::new, Scratch::within)?,
            options,
            workers,
        })
    }

    /// The temporary folder, for removing it if the process is to end abruptly.
    pub fn scratch_dir(&self) -> &Path {
        self.scratch.path()
    }

    /// Precompiles the headers that the next pass is likely to need.
    pub fn warm_up(&self) {
        if let Some(preambles) = &self.preambles {
            self.workers.install(|| precompile_wanted(preambles, &self.scratch));
        }
    }
}
