//! Lets requests share what a stage makes of a function that they all reach.
//!
//! Each request has a module of its own, which numbers types, declarations and the rest in its own way. So a [`Key`]
//! numbers them by first use and holds what they are, and a result is relocated to the module that asks for it.

mod key;
mod numbering;
mod relocate;

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

pub use key::Key;
pub use relocate::{Relocate, Table};

/// In instructions, of the functions that the results were made from. Beyond this, all are forgotten.
const CAPACITY: usize = 2_000_000;

/// Whoever comes first fills it, and the others wait for that.
type Slot = Arc<OnceLock<Box<dyn Any + Send + Sync>>>;

/// The results of stages, for any number of modules and threads.
#[derive(Default)]
pub struct Memo(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    by_digest: FxHashMap<u128, Slot>,
    size: usize,
}

impl Memo {
    fn slot(&self, digest: u128, size: usize) -> Slot {
        let mut slots = self.0.lock().expect("nothing panics under this lock");
        if !slots.by_digest.contains_key(&digest) {
            if slots.size + size > CAPACITY {
                *slots = Slots::default();
            }
            slots.size += size;
        }
        Arc::clone(slots.by_digest.entry(digest).or_default())
    }
}

impl fmt::Debug for Memo {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Memo").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
