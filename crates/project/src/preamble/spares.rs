//! Exporters that have loaded a preamble, and wait for the next save of a source that has just been saved.

use std::process::Command;

use gradsmith_host::children::Waiting;

use crate::cache::Digest;

/// Each holds some 100 MB.
const MOST_SPARES: usize = 3;

/// The most recent is the last.
#[derive(Default)]
pub(super) struct Spares(Vec<Spare>);

struct Spare {
    preamble: Digest,
    command: Command,
    /// None until the pass has ended.
    process: Option<Waiting>,
}

impl Spares {
    /// The one that runs this command, if there is one. Either way there will be one after this pass.
    pub fn take(&mut self, preamble: Digest, command: Command) -> Option<Waiting> {
        let known = self.0.iter().position(|spare| spare.command.get_args().eq(command.get_args()));
        let process = known.and_then(|index| self.0.remove(index).process);
        self.0.push(Spare { preamble, command, process: None });
        process
    }

    pub fn keep_with(&mut self, is_ready: impl Fn(Digest) -> bool) {
        self.0.retain(|spare| is_ready(spare.preamble));
    }

    pub fn start(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(MOST_SPARES));
        for spare in self.0.iter_mut().filter(|spare| spare.process.is_none()) {
            spare.process = Waiting::start(&mut spare.command).ok();
        }
    }
}
