//! What each operation does.

use gradsmith_ir::*;

use crate::control::{Exit, Frame};
use crate::memory::Owner;
use crate::{Datum, Interpreter, Trap, arithmetic, math};

impl<'a> Interpreter<'a> {
    /// Returns the result. Calls and operations with blocks, which may have several, leave theirs in `results`.
    pub(crate) fn operation(
        &mut self,
        frame: &mut Frame<'a>,
        inst: &'a Inst,
        args: &[Datum],
        results: &mut Vec<Datum>,
    ) -> Result<Datum, Exit> {
        let (types, values) = (&self.module.types, &frame.function.values);
        let type_of = |index: usize| values.ty(inst.args[index]);
        let ty = inst.results.first().map_or(Ty::VOID, |&result| values.ty(result));
        let address = |index: usize| args[index].address();
        let moved = |bytes: i64| {
            args[0].integer().map_or(Datum::Undefined, |start| Datum::Int(start.wrapping_add(bytes)))
        };
        let done = |()| Datum::Undefined;
        let mut several = |all| {
            *results = all;
            Datum::Undefined
        };
        let (memory, lasting) = (&mut self.memory, &mut self.lasting);
        Ok(match inst.op {
            Op::Binary(op) => arithmetic::binary(types, op, ty, args[0], args[1])?,
            Op::Compare(comparison) => arithmetic::compare(types, comparison, type_of(0), args[0], args[1]),
            Op::Negate => arithmetic::negate(types, ty, args[0])?,
            Op::Not => arithmetic::not(args[0]),
            Op::Convert => arithmetic::convert(types, type_of(0), ty, args[0]),
            Op::Select => arithmetic::select(args[0], args[1], args[2]),
            Op::Math(function) => math::call(function, ty, args)?,
            Op::Chain => arithmetic::chain(ty, args[0], args[1]),
            Op::Detach | Op::Decay => args[0],
            // There are no scouts here, so each test goes as it is written.
            Op::Border(BorderOp::Side | BorderOp::Spoil) | Op::Graft => args[0],
            Op::StandIn(_) => Trap::unsupported("a part of a stand-in")?,
            Op::Border(BorderOp::Place) => Datum::Int(0),
            Op::Border(BorderOp::Insist | BorderOp::Keep) => Datum::Undefined,

            Op::Index => args[1]
                .integer()
                .map_or(Datum::Undefined, |count| moved(count.wrapping_mul(types.size(ty.pointee()) as i64))),
            Op::Field(index) => moved(types.field(type_of(0).pointee(), index).offset as i64),
            Op::View(bytes) => moved(bytes.into()),
            Op::Distance => match (args[0], args[1]) {
                (Datum::Int(end), Datum::Int(start)) => Datum::Int(
                    types.wrap(ty, end.wrapping_sub(start) / types.size(type_of(0).pointee()).max(1) as i64),
                ),
                _ => Datum::Undefined,
            },

            Op::Local { zeroed } => {
                Datum::pointer(memory.allocate(types.size(ty.pointee()), Owner::Stack, zeroed)?)
            }
            Op::Array(length) => Datum::pointer(memory.allocate(
                u64::from(length) * types.size(ty.pointee()),
                Owner::Stack,
                false,
            )?),
            Op::Allocate(allocator) => self.allocate(allocator, address(0)?)?,
            Op::Free(_) if address(0)? == 0 => Datum::Undefined,
            Op::Free(allocator) => done(memory.free(address(0)?, Owner::Heap(allocator))?),
            Op::Own(_) => {
                lasting.owned.insert(address(0)?);
                Datum::Undefined
            }
            Op::Disown => {
                lasting.owned.remove(&address(0)?);
                Datum::Undefined
            }
            Op::Reallocate => {
                let (old, heap) = (address(0)?, Owner::Heap(Allocator::Malloc));
                let new = memory.enlarged(old, address(1)?, heap, false)?;
                (old != 0).then(|| memory.free(old, heap)).transpose()?;
                Datum::pointer(new)
            }
            Op::Load | Op::Sync(SyncOp::LoadAdjoint) => self.load(address(0)?, ty)?,
            Op::Store => done(self.store(address(0)?, type_of(1), args[1])?),
            Op::Accumulate | Op::Sync(SyncOp::AtomicAdd | SyncOp::AddShared) => {
                self.accumulate(address(0)?, type_of(1), args[1])?
            }
            Op::CopyBytes { may_overlap } => {
                let [to, from, size] = [address(0)?, address(1)?, address(2)?];
                // Compilers copy an object onto itself with `memcpy`.
                if !may_overlap && (1..size).contains(&to.abs_diff(from)) {
                    return Err(Trap::OverlappingCopy.into());
                }
                done(memory.copy(to, from, size)?)
            }
            Op::FillBytes if address(2)? == 0 => Datum::Undefined,
            Op::FillBytes => {
                let byte = args[1].integer().ok().map(|byte| byte as u8);
                memory.bytes_mut(address(0)?, address(2)?)?.fill(byte);
                Datum::Undefined
            }

            Op::Call(callee) => several(self.call_within(frame.functions, callee, args)?),
            Op::CallOriginal(callee) => several(self.call_original(callee, args)?),
            Op::CallIndirect(_) => {
                let target = address(0)?;
                match self.addresses.iter().find(|known| *known.1 == target) {
                    Some((&Const::Function(callee), _)) => several(self.call_original(callee, &args[1..])?),
                    _ => return Err(Trap::OutOfBounds.into()),
                }
            }
            Op::CallVirtual(_) | Op::Displace => Trap::unsupported("what needs a virtual table")?,
            // Nothing catches, so the destructors that an exception would run are left out.
            Op::Throw { .. } => return Err(Trap::Thrown.into()),
            Op::Guard => Datum::truth(false),
            Op::Fail => {
                let bytes =
                    (address(0)?..).map_while(|at| memory.bytes(at, 1).ok()?[0].filter(|&byte| byte != 0));
                return Err(Trap::Failed(String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into()).into());
            }

            Op::If => several(self.branch(frame, inst, args[0])?),
            Op::For { descending, .. } => several(self.counted_loop(frame, inst, args, descending)?),
            Op::Team => several(self.team(frame, &inst.blocks[0], args)?),
            Op::Loop { .. } => several(self.uncounted_loop(frame, &inst.blocks[0], args)?),

            Op::Push => {
                let tape = self.tapes.current();
                args.iter().enumerate().for_each(|(index, &arg)| tape.push(type_of(index), arg));
                Datum::Undefined
            }
            Op::Pop => self.tapes.current().pop(ty)?,
            Op::Reserve => {
                self.allocate(Allocator::Tape, address(0)?.saturating_mul(types.size(ty.pointee())))?
            }
            Op::Mark => Datum::pointer(self.tapes.current().mark()),
            Op::Release => done(self.tapes.current().release(memory, address(0)?)?),
            Op::Regrow => {
                self.tapes.current().keep(memory.enlarged(address(0)?, address(1)?, Owner::Tape, true)?)
            }
            Op::BlockSize if address(0)? == 0 => Datum::Int(0),
            Op::BlockSize => Datum::Int(memory.size(address(0)?, Owner::Tape)? as i64),
            Op::TableSlot { insert, level } => {
                Datum::pointer(lasting.slot(memory, [address(0)?, address(1)?], level, insert)?)
            }
            Op::Batch(_) => Trap::unsupported("a tangent for all directions")?,
            Op::Notes(op) => {
                let size = if op == NoteOp::Touch { types.size(type_of(0).pointee()) } else { 0 };
                self.tapes.current().checkpoints.operation(memory, op, args, size)?
            }

            Op::Lanes(op) => self.lane_operation(op, args, inst.args.first().map(|_| type_of(0)), ty)?,

            Op::Sync(SyncOp::TeamSize) => {
                Datum::Int(Some(args[0].integer()?).filter(|&asked| asked > 0).unwrap_or(self.threads as i64))
            }
            Op::Sync(SyncOp::Thread) => Datum::Int(self.tapes.path.last().map_or(0, |&thread| thread as i64)),
            Op::Sync(SyncOp::Threads) => {
                Datum::Int(self.tapes.team_sizes.last().map_or(1, |&size| size as i64))
            }
            Op::Sync(SyncOp::Barrier) if self.tapes.team_sizes.last().is_some_and(|&size| size > 1) => {
                Trap::unsupported("a barrier in a team of several threads")?
            }
            Op::Sync(SyncOp::Ticket) => {
                lasting.turns += 1;
                Datum::Int(lasting.turns)
            }
            Op::Sync(SyncOp::Await) if args[0].integer()? == lasting.turns => {
                lasting.turns -= 1;
                Datum::Undefined
            }
            Op::Sync(SyncOp::Await) => Trap::unsupported("a wait for the turn of another thread")?,
            Op::Sync(SyncOp::TakeAdjoint) => {
                let taken = self.load(address(0)?, ty)?;
                self.store(address(0)?, ty, Datum::Float(0.0)).map(|()| taken)?
            }
            Op::Dismiss | Op::Sync(SyncOp::Barrier | SyncOp::Lock { .. } | SyncOp::Unlock) => {
                Datum::Undefined
            }

            Op::GivenTranspose => Trap::unsupported("a linear map of which only the transpose is given")?,
            Op::Gpu(_) => Trap::unsupported("code for the GPU")?,
            Op::Redirect(_) => Trap::unsupported("a loop that threads plan together")?,
            Op::Runtime { name, .. } => self.runtime_call(name, args)?,
        })
    }

    fn allocate(&mut self, allocator: Allocator, size: u64) -> Result<Datum, Trap> {
        match allocator {
            Allocator::Malloc
            | Allocator::New
            | Allocator::NewArray
            | Allocator::Eigen
            | Allocator::Exception => {
                self.memory.allocate(size, Owner::Heap(allocator), false).map(Datum::pointer)
            }
            Allocator::Tape | Allocator::Shadow => {
                let block = self.memory.allocate(size, Owner::Tape, allocator == Allocator::Shadow)?;
                Ok(self.tapes.current().keep(block))
            }
            Allocator::Endless => Trap::unsupported("an array with no end"),
            Allocator::Cuda(_) | Allocator::CudaTape(_) | Allocator::CudaShadow(_) => {
                Trap::unsupported("an allocation by CUDA")
            }
        }
    }

    /// Returns what was there.
    pub(crate) fn accumulate(&mut self, address: u64, ty: Ty, amount: Datum) -> Result<Datum, Trap> {
        let before = self.load(address, ty)?;
        let sum = arithmetic::binary(&self.module.types, BinaryOp::Add, ty, before, amount)?;
        self.store(address, ty, sum).map(|()| before)
    }
}
