//! Worker threads.

use gradsmith_diagnostics::Error;
use rayon::{ThreadPool, ThreadPoolBuilder};

pub fn start_workers(builder: ThreadPoolBuilder) -> Result<ThreadPool, Error> {
    builder.build().map_err(|cause| {
        Error::new(format!("cannot start worker threads: {cause}")).help("ask for fewer with -j")
    })
}
