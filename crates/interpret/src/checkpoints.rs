//! What `checkpoints.h` does, by a fixed schedule that makes short loops take every way through the generated code.

use gradsmith_ir::NoteOp;
use rustc_hash::FxHashMap;

use crate::memory::{Byte, Memory};
use crate::{Datum, Trap};

/// In steps: between the checkpoints of a loop's own run, between those of later runs, and in a segment.
const FIRST_GAP: i64 = 5;
const LATER_GAP: i64 = 2;
const SEGMENT: i64 = 2;

/// The bytes that have been touched, as they were found. One that is overwritten first is undefined.
type Note = FxHashMap<u64, Byte>;

#[derive(Default)]
struct Loop {
    checkpoints: Vec<(i64, Note)>,
    /// The steps that are to be reversed next.
    first: i64,
    end: i64,
    at_exit: Option<Note>,
}

#[derive(Default)]
pub(crate) struct Checkpoints(Vec<Loop>);

impl Checkpoints {
    /// `size` is that of what the first argument points to.
    pub fn operation(
        &mut self,
        memory: &mut Memory,
        op: NoteOp,
        args: &[Datum],
        size: u64,
    ) -> Result<Datum, Trap> {
        if op == NoteOp::Start {
            self.0.push(Loop::default());
        }
        let own = self.0.last_mut().ok_or(Trap::BadTape)?;
        match op {
            NoteOp::Start | NoteOp::Taped => {}
            NoteOp::Begins => {
                let (step, gap) =
                    (args[0].integer()?, if own.at_exit.is_some() { LATER_GAP } else { FIRST_GAP });
                let begins = own.checkpoints.last().is_none_or(|last| step - last.0 >= gap);
                own.checkpoints.extend(begins.then(|| (step, Note::default())));
                return Ok(Datum::truth(begins));
            }
            NoteOp::Touch => own.touch(memory, args[0].address()?, size, true)?,
            NoteOp::TouchRows => {
                let [first, last, bytes, rows, saves] = [0, 1, 2, 3, 4].map(|index| args[index].integer());
                let (first, rows, bytes, saves) = (first?, rows?, bytes? as u64, saves? != 0);
                let stride = (last? - first) / (rows - 1).max(1);
                (0..rows)
                    .try_for_each(|row| own.touch(memory, (first + row * stride) as u64, bytes, saves))?
            }
            NoteOp::Stop => own.end = args[0].integer()?,
            NoteOp::Rewind => return own.rewind(memory).map(Datum::Int),
            NoteOp::First => return Ok(Datum::Int(own.first)),
            NoteOp::End => return Ok(Datum::Int(own.end)),
            NoteOp::Finish => {
                own.end = own.first;
                own.checkpoints.pop_if(|last| last.0 == own.first);
                let is_over = own.end == 0;
                let at_exit = self.0.pop_if(|_| is_over).and_then(|own| own.at_exit);
                return restore(memory, &at_exit.unwrap_or_default()).map(|()| Datum::truth(!is_over));
            }
        }
        Ok(Datum::Undefined)
    }
}

impl Loop {
    fn touch(&mut self, memory: &Memory, address: u64, size: u64, saves: bool) -> Result<(), Trap> {
        let (_, note) = self.checkpoints.last_mut().ok_or(Trap::BadTape)?;
        for (address, &byte) in (address..).zip(memory.bytes(address, size)?) {
            note.entry(address).or_insert(byte.filter(|_| saves));
        }
        Ok(())
    }

    fn rewind(&mut self, memory: &mut Memory) -> Result<i64, Trap> {
        let Some((step, note)) = self.checkpoints.last() else { return Ok(0) };
        let at_exit = self.at_exit.get_or_insert_default();
        for &address in note.keys() {
            at_exit.entry(address).or_insert(memory.bytes(address, 1)?[0]);
        }
        self.first = (self.end - SEGMENT).max(*step);
        restore(memory, note).map(|()| *step)
    }
}

fn restore(memory: &mut Memory, note: &Note) -> Result<(), Trap> {
    note.iter().try_for_each(|(&address, &byte)| memory.bytes_mut(address, 1).map(|bytes| bytes[0] = byte))
}
