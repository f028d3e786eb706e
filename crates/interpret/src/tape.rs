//! What `tape.h` keeps, and the tapes of a team's threads.

use rustc_hash::{FxHashMap, FxHashSet};

use gradsmith_ir::*;

use crate::checkpoints::Checkpoints;
use crate::memory::{Memory, Owner};
use crate::{Datum, Trap};

#[derive(Default)]
pub(crate) struct Tape {
    stack: Vec<(Ty, Datum)>,
    blocks: Vec<u64>,
    pub checkpoints: Checkpoints,
}

/// All pointers are alike to the tape.
fn recorded_as(ty: Ty) -> Ty {
    if ty.is_pointer() { Ty::VOID.pointer() } else { ty }
}

impl Tape {
    pub fn push(&mut self, ty: Ty, datum: Datum) {
        self.stack.push((recorded_as(ty), datum));
    }

    pub fn pop(&mut self, ty: Ty) -> Result<Datum, Trap> {
        self.stack.pop().filter(|top| top.0 == recorded_as(ty)).map(|top| top.1).ok_or(Trap::BadTape)
    }

    pub fn keep(&mut self, block: u64) -> Datum {
        self.blocks.push(block);
        Datum::pointer(block)
    }

    pub fn mark(&self) -> u64 {
        self.blocks.len() as u64
    }

    pub fn release(&mut self, memory: &mut Memory, mark: u64) -> Result<(), Trap> {
        if mark > self.mark() {
            return Err(Trap::BadTape);
        }
        self.blocks.drain(mark as usize..).try_for_each(|block| memory.free(block, Owner::Tape))
    }
}

/// A thread's tape is taken up again by the same thread of the next team.
#[derive(Default)]
pub(crate) struct Tapes {
    /// The thread's number in each team that is running, outermost first.
    pub path: Vec<usize>,
    pub team_sizes: Vec<usize>,
    of_caller: Tape,
    of_threads: FxHashMap<Vec<usize>, Tape>,
}

impl Tapes {
    pub fn current(&mut self) -> &mut Tape {
        if self.path.is_empty() {
            &mut self.of_caller
        } else {
            self.of_threads.entry(self.path.clone()).or_default()
        }
    }

    pub fn unread_values(&self) -> usize {
        self.of_threads.values().chain([&self.of_caller]).map(|tape| tape.stack.len()).sum()
    }
}

/// What all threads of a call share.
#[derive(Default)]
pub(crate) struct Lasting {
    /// The place of a derivative, by shadow address and level.
    table: FxHashMap<(u64, u8), u64>,
    pub owned: FxHashSet<u64>,
    /// At the lock.
    pub turns: i64,
}

impl Lasting {
    pub fn slot(
        &mut self,
        memory: &mut Memory,
        [address, shadow]: [u64; 2],
        level: u8,
        insert: bool,
    ) -> Result<u64, Trap> {
        // What has no shadow has its own address in place of one, apart from the top 16 bits.
        if shadow.wrapping_sub(address) << 16 != 0 {
            return Ok(shadow);
        }
        if let Some(&known) = self.table.get(&(shadow, level)) {
            return Ok(known);
        }
        let new = memory.allocate(size_of::<f64>() as u64, Owner::Tape, true)?;
        self.table.extend(insert.then_some(((shadow, level), new)));
        Ok(new)
    }
}
