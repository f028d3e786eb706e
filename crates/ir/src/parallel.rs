//! The operations of code that many threads run: a team of OpenMP's, or a CUDA kernel.

use crate::{Block, FuncId, Function, FunctionKind, Functions, GlobalId, Inst, Op, callees_first};

/// The arguments that follow a kernel's own in a call: the grid, the block, the bytes of shared memory, the stream, and
/// where its threads leave their tapes.
pub const LAUNCH_ARGUMENTS: usize = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SyncOp {
    /// threads asked for, or 0: how many a team gets.
    TeamSize,
    /// The thread's number and the size of its team, in a function that the team calls.
    Thread,
    Threads,
    Barrier,
    /// One thread at a time runs from here to `Unlock`.
    Lock {
        /// The user asked for an atomic operation, which `AtomicAdd` must not get in the way of.
        is_atomic: bool,
    },
    Unlock,
    /// Under the lock: the number of this turn.
    Ticket,
    /// ticket: takes the lock, once all later turns have been retraced.
    Await,
    /// address, value: the user's own atomic addition. It may give what was there.
    AtomicAdd,
    /// address, value: adds to an adjoint that other threads may be adding to.
    AddShared,
    /// address: reads an adjoint, and so must not overtake an `AddShared`.
    LoadAdjoint,
    /// address: reads an adjoint and clears it, for the first of the threads that wrote the same value there.
    TakeAdjoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GpuOp {
    /// One of CUDA's variables, along an axis.
    Coordinate(Coordinate, u8),
    /// The address of a `__shared__` variable, or of its shadow.
    Shared { variable: GlobalId, is_shadow: bool },
    /// to, from, bytes, [stream]: a copy among the memories of the host and the GPU.
    Copy,
    /// to, byte, bytes, [stream]
    Fill,
    /// address, value: all threads come here at their end, to add to one adjoint.
    AddOverThreads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coordinate {
    ThreadIdx,
    BlockIdx,
    BlockDim,
    GridDim,
}

impl Coordinate {
    pub const ALL: [Coordinate; 4] = [Self::ThreadIdx, Self::BlockIdx, Self::BlockDim, Self::GridDim];

    pub fn spelling(self, axis: u8) -> String {
        let name = ["threadIdx", "blockIdx", "blockDim", "gridDim"][self as usize];
        format!("{name}.{}", char::from(b'x' + axis))
    }
}

/// The memory that the CUDA runtime hands out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Device,
    Managed,
    Pinned,
}

/// Where a derivative runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Venue {
    #[default]
    Host,
    Kernel,
    /// In the thread that calls it, on the GPU.
    Device,
}

impl Op {
    pub const BARRIER: Op = Op::Sync(SyncOp::Barrier);
    pub const ATOMIC_ADD: Op = Op::Sync(SyncOp::AtomicAdd);
    pub const ADD_SHARED: Op = Op::Sync(SyncOp::AddShared);
}

impl Block {
    /// As `walk`, with the number of teams around each instruction.
    pub fn walk_with_teams<'a>(&'a self, teams: usize, visit: &mut impl FnMut(&'a Inst, usize)) {
        for inst in &self.insts {
            visit(inst, teams);
            for block in &inst.blocks {
                block.walk_with_teams(teams + usize::from(inst.is_team()), visit);
            }
        }
    }

    pub fn callees(&self) -> Vec<FuncId> {
        let mut callees = Vec::new();
        self.walk(&mut |inst| {
            if let Op::Call(callee) = inst.op {
                callees.push(callee);
            }
        });
        callees
    }
}

impl Inst {
    pub fn is_team(&self) -> bool {
        self.op == Op::Team
    }
}

impl Function {
    pub fn is_kernel(&self) -> bool {
        self.kind == FunctionKind::Kernel
    }

    pub fn is_parallel(&self) -> bool {
        self.is_kernel() || self.body.any(|inst| matches!(inst.op, Op::Team | Op::Sync(_) | Op::Gpu(_)))
    }
}

/// The functions that run on the GPU, kernels included.
pub fn on_gpu(functions: &Functions, entry: FuncId, venue: Venue) -> Vec<FuncId> {
    let all = callees_first(functions, [entry]).into_iter();
    callees_first(functions, all.filter(|&id| venue != Venue::Host || functions[id].is_kernel()))
}
