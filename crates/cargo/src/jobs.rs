//! How many tasks a build script may run at once.

use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::{env, iter};

use jobserver::{Acquired, Client};

// SAFETY: Cargo opens the descriptors that it names, which the script hands down, and they are checked to be pipes.
static JOBSERVER: LazyLock<Option<Client>> =
    LazyLock::new(|| unsafe { Client::from_env_ext(true) }.client.ok());

/// The script's own slot, and those that were free. They go back when this is dropped.
pub(crate) struct Jobs(Vec<Acquired>);

impl Jobs {
    /// It never waits, as two scripts that each waited for the other's slot would hang.
    pub fn take_up_to(wanted: usize) -> Self {
        let allowed = env::var("NUM_JOBS").ok().and_then(|count| count.parse().ok()).unwrap_or(1);
        let free = iter::from_fn(|| JOBSERVER.as_ref()?.try_acquire().ok()?);
        Self(free.take(wanted.min(allowed).saturating_sub(1)).collect())
    }

    pub fn count(&self) -> NonZeroUsize {
        NonZeroUsize::MIN.saturating_add(self.0.len())
    }
}
