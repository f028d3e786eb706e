//! Runs well-formed IR, so that passes and transforms can be tested without a compiler.
//!
//! It means by each operation what the emitted C++ and the runtime's headers do, and traps where those would have
//! undefined behaviour. An undefined value may be copied and computed with, but not decide a branch or an address.
//! There are four lanes, and the threads of a team run in turn. What it cannot run is `Trap::Unsupported`.

mod arithmetic;
mod checkpoints;
mod control;
mod datum;
mod lanes;
mod math;
mod memory;
mod operations;
mod runtime;
mod tape;
mod trap;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

pub use datum::{Datum, LANES};
use memory::{Memory, Owner};
use tape::{Lasting, Tapes};
pub use trap::{Stopped, Trap};

/// Its memory and its tape last from one call to the next.
pub struct Interpreter<'a> {
    module: &'a Module,
    functions: &'a Functions,
    /// Where the bodies of the module's declarations are. For a derivative, those are not its own functions.
    pub originals: &'a Functions,
    /// How many more instructions and iterations may run.
    pub fuel: u64,
    /// The size of a team that asks for none.
    pub threads: usize,
    memory: Memory,
    tapes: Tapes,
    lasting: Lasting,
    /// The address of each string, global and function.
    addresses: FxHashMap<Const, u64>,
    surveyed: Vec<runtime::Extent>,
    depth: usize,
}

impl<'a> Interpreter<'a> {
    pub fn new(module: &'a Module, functions: &'a Functions) -> Interpreter<'a> {
        Interpreter {
            module,
            functions,
            originals: functions,
            fuel: 1_000_000,
            threads: 3,
            memory: Memory::default(),
            tapes: Tapes::default(),
            lasting: Lasting::default(),
            addresses: FxHashMap::default(),
            surveyed: Vec::new(),
            depth: 0,
        }
    }

    pub fn call(&mut self, id: FuncId, args: &[Datum]) -> Result<Vec<Datum>, Stopped> {
        assert_eq!(args.len(), self.functions[id].body.params.len(), "the number of arguments");
        self.depth = 0;
        self.enter(self.functions, id, args)
    }

    /// Gives the address of an array of the caller's, which holds just these scalars.
    pub fn array(&mut self, element: Ty, contents: &[Datum]) -> Result<Datum, Trap> {
        let size = self.module.types.size(element);
        let start = self.memory.allocate(size * contents.len() as u64, Owner::Caller, false)?;
        for (index, &datum) in (0..).zip(contents) {
            self.store(start + index * size, element, datum)?;
        }
        Ok(Datum::pointer(start))
    }

    pub fn read_array(&self, element: Ty, start: Datum, length: usize) -> Result<Vec<Datum>, Trap> {
        let (start, size) = (start.address()?, self.module.types.size(element));
        (0..length as u64).map(|index| self.load(start + index * size, element)).collect()
    }

    /// The blocks of the heap that are not freed, and that the tape would not free.
    pub fn leaked_blocks(&self) -> usize {
        self.memory.heap_blocks().filter(|block| !self.lasting.owned.contains(block)).count()
    }

    /// The values that have been pushed and not popped.
    pub fn unread_values(&self) -> usize {
        self.tapes.unread_values()
    }

    fn load(&self, address: u64, ty: Ty) -> Result<Datum, Trap> {
        let types = &self.module.types;
        Datum::decode(types, ty, self.memory.bytes(address, types.size(ty))?)
    }

    fn store(&mut self, address: u64, ty: Ty, datum: Datum) -> Result<(), Trap> {
        datum.encode(ty, self.memory.bytes_mut(address, self.module.types.size(ty))?)
    }
}
