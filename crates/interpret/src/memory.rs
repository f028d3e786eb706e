//! Blocks of bytes, far apart and never used again, so that a stray access finds no block.

use gradsmith_ir::Allocator;

use crate::Trap;

/// None until it is written.
pub(crate) type Byte = Option<u8>;

/// Each block starts in the middle of so many addresses of its own. All stay below 2^48, as the tape's table expects.
const WINDOW: u64 = 1 << 25;
const MOST_BLOCKS: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Caller,
    Stack,
    Heap(Allocator),
    Tape,
}

struct Block {
    owner: Owner,
    /// None once it is freed.
    bytes: Option<Vec<Byte>>,
}

#[derive(Default)]
pub(crate) struct Memory {
    blocks: Vec<Block>,
}

fn start_of(index: usize) -> u64 {
    (index as u64 + 1) * WINDOW + WINDOW / 2
}

/// The index of the block, and the offset in it.
fn locate(address: u64) -> Result<(usize, usize), Trap> {
    let (index, offset) = ((address / WINDOW).checked_sub(1), (address % WINDOW).checked_sub(WINDOW / 2));
    index.zip(offset).map(|(index, offset)| (index as usize, offset as usize)).ok_or(Trap::OutOfBounds)
}

impl Memory {
    pub fn allocate(&mut self, size: u64, owner: Owner, is_zeroed: bool) -> Result<u64, Trap> {
        if size > WINDOW / 4 || self.blocks.len() == MOST_BLOCKS {
            return Trap::unsupported(format!("an allocation of {size} more bytes"));
        }
        self.blocks.push(Block { owner, bytes: Some(vec![is_zeroed.then_some(0); size as usize]) });
        Ok(start_of(self.blocks.len() - 1))
    }

    pub fn free(&mut self, start: u64, owner: Owner) -> Result<(), Trap> {
        self.size(start, owner)?;
        self.blocks[locate(start)?.0].bytes = None;
        Ok(())
    }

    pub fn size(&self, start: u64, owner: Owner) -> Result<u64, Trap> {
        let Ok((index, 0)) = locate(start) else { return Err(Trap::BadFree) };
        let block = self.blocks.get(index).filter(|block| block.owner == owner).ok_or(Trap::BadFree)?;
        Ok(block.bytes.as_ref().ok_or(Trap::UseAfterFree)?.len() as u64)
    }

    pub fn bytes(&self, address: u64, length: u64) -> Result<&[Byte], Trap> {
        let (index, offset) = locate(address)?;
        let bytes =
            self.blocks.get(index).ok_or(Trap::OutOfBounds)?.bytes.as_ref().ok_or(Trap::UseAfterFree)?;
        bytes.get(offset..offset.saturating_add(length as usize)).ok_or(Trap::OutOfBounds)
    }

    pub fn bytes_mut(&mut self, address: u64, length: u64) -> Result<&mut [Byte], Trap> {
        let (index, offset) = locate(address)?;
        let bytes =
            self.blocks.get_mut(index).ok_or(Trap::OutOfBounds)?.bytes.as_mut().ok_or(Trap::UseAfterFree)?;
        bytes.get_mut(offset..offset.saturating_add(length as usize)).ok_or(Trap::OutOfBounds)
    }

    pub fn write(&mut self, address: u64, bytes: &[Byte]) -> Result<(), Trap> {
        self.bytes_mut(address, bytes.len() as u64).map(|place| place.copy_from_slice(bytes))
    }

    /// The ranges may overlap. An empty one may be anywhere.
    pub fn copy(&mut self, to: u64, from: u64, length: u64) -> Result<(), Trap> {
        if length == 0 {
            return Ok(());
        }
        let bytes = self.bytes(from, length)?.to_vec();
        self.write(to, &bytes)
    }

    /// A new block that starts with the contents of the old, which may be null.
    pub fn enlarged(&mut self, old: u64, size: u64, owner: Owner, is_zeroed: bool) -> Result<u64, Trap> {
        let kept = if old == 0 { 0 } else { self.size(old, owner)?.min(size) };
        let new = self.allocate(size, owner, is_zeroed)?;
        self.copy(new, old, kept).map(|()| new)
    }

    pub fn heap_blocks(&self) -> impl Iterator<Item = u64> {
        let is_live =
            |(_, block): &(usize, &Block)| matches!(block, Block { owner: Owner::Heap(_), bytes: Some(_) });
        self.blocks.iter().enumerate().filter(is_live).map(|(index, _)| start_of(index))
    }
}
