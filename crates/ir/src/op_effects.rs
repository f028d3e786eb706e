//! What each operation does beside giving its results. Passes ask here, and keep no lists of operations.

use crate::{Allocator, BatchOp, BorderOp, GpuOp, LaneOp, NoteOp, Op, StandInOp, SyncOp};

/// Those of an operation itself. What its blocks do comes on top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub purity: Purity,
    pub reads: Touched,
    pub writes: Touched,
    /// The position of the argument that says how many bytes it touches, from each of its addresses on.
    pub byte_count: Option<usize>,
    /// Its second argument flows to the memory that it writes.
    pub stores_argument: bool,
    /// Its result is storage that no other pointer leads to.
    pub allocates: bool,
    /// It ends the block at its first argument.
    pub frees: bool,
    pub uses_tape: bool,
    /// What other threads have written may be seen from here on, and the other way round.
    pub synchronises: bool,
    /// It may throw, or end the program. Running out of memory does not count, nor do the runtime's own checks.
    pub may_not_return: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purity {
    /// The result depends on the arguments alone, and nothing else happens.
    Pure,
    /// It stays in its place, but may go if nothing uses its results.
    Removable,
    /// It must run even if nothing uses its results.
    Required,
}

/// The memory that an operation may read or write. What only the tape can reach does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touched {
    Nothing,
    /// The one scalar that the argument at this position points to.
    Scalar(usize),
    /// Any part of the object that the argument at this position points into.
    Within(usize),
    Anything,
}

impl Touched {
    /// The position of the argument that leads there.
    pub fn argument(self) -> Option<usize> {
        match self {
            Touched::Scalar(position) | Touched::Within(position) => Some(position),
            Touched::Nothing | Touched::Anything => None,
        }
    }
}

impl Effects {
    /// The positions of the arguments through which it reads or writes.
    pub fn addresses(self) -> impl Iterator<Item = usize> {
        let (read, written) = (self.reads.argument(), self.writes.argument());
        written.into_iter().chain(read.filter(|_| read != written))
    }

    /// The position of the address, if it reads or writes just the scalar there.
    pub fn scalar_address(self) -> Option<usize> {
        match (self.reads, self.writes) {
            (Touched::Scalar(position), Touched::Nothing) | (Touched::Nothing, Touched::Scalar(position)) => {
                Some(position)
            }
            (Touched::Scalar(read), Touched::Scalar(written)) if read == written => Some(read),
            _ => None,
        }
    }
}

const PURE: Effects = Effects {
    purity: Purity::Pure,
    reads: Touched::Nothing,
    writes: Touched::Nothing,
    byte_count: None,
    stores_argument: false,
    allocates: false,
    frees: false,
    uses_tape: false,
    synchronises: false,
    may_not_return: false,
};
const REMOVABLE: Effects = Effects { purity: Purity::Removable, ..PURE };
const REQUIRED: Effects = Effects { purity: Purity::Required, ..PURE };
const ON_TAPE: Effects = Effects { uses_tape: true, ..REQUIRED };
const ON_ALL_MEMORY: Effects = Effects { reads: Touched::Anything, writes: Touched::Anything, ..REQUIRED };
const UPDATE: Effects = Effects { reads: Touched::Scalar(0), writes: Touched::Scalar(0), ..REQUIRED };

impl Op {
    /// No arm may be a wildcard, so that the compiler asks about each new operation.
    #[inline]
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn effects(self) -> Effects {
        use Touched::{Anything, Scalar, Within};
        match self {
            Op::Binary(_)
            | Op::Compare(_)
            | Op::Negate
            | Op::Not
            | Op::Convert
            | Op::Select
            | Op::Math(_)
            | Op::Chain
            | Op::Detach
            | Op::Graft
            | Op::Index
            | Op::Field(_)
            | Op::Decay
            | Op::View(_)
            | Op::Displace
            | Op::Distance => PURE,

            Op::Local { .. } | Op::Array(_) => Effects { allocates: true, ..REMOVABLE },
            Op::Allocate(Allocator::Tape | Allocator::Shadow) | Op::Reserve => {
                Effects { allocates: true, uses_tape: true, ..REMOVABLE }
            }
            Op::Allocate(Allocator::CudaTape(_) | Allocator::CudaShadow(_)) => {
                Effects { allocates: true, ..ON_TAPE }
            }
            Op::Allocate(
                Allocator::Malloc
                | Allocator::New
                | Allocator::NewArray
                | Allocator::Eigen
                | Allocator::Exception
                | Allocator::Endless
                | Allocator::Cuda(_),
            ) => Effects { allocates: true, ..REQUIRED },
            Op::Free(_) => Effects { frees: true, ..REQUIRED },
            // The new block may lie where the old one did.
            Op::Reallocate => {
                Effects { reads: Within(0), writes: Within(0), allocates: true, frees: true, ..REQUIRED }
            }
            Op::Load => Effects { reads: Scalar(0), ..REMOVABLE },
            Op::Store => Effects { writes: Scalar(0), stores_argument: true, ..REQUIRED },
            Op::Accumulate | Op::Sync(SyncOp::AtomicAdd | SyncOp::AddShared) => {
                Effects { stores_argument: true, ..UPDATE }
            }
            Op::CopyBytes { .. } | Op::Gpu(GpuOp::Copy) => {
                Effects { reads: Within(1), writes: Within(0), byte_count: Some(2), ..REQUIRED }
            }
            Op::FillBytes | Op::Gpu(GpuOp::Fill) => {
                Effects { writes: Within(0), byte_count: Some(2), ..REQUIRED }
            }

            Op::Call(_) | Op::CallOriginal(_) | Op::CallVirtual(_) | Op::CallIndirect(_) => {
                Effects { may_not_return: true, ..ON_ALL_MEMORY }
            }
            Op::Runtime { takes_tape, .. } => Effects { uses_tape: takes_tape, ..ON_ALL_MEMORY },
            Op::Throw { .. } | Op::Fail => Effects { reads: Anything, may_not_return: true, ..REQUIRED },
            // The destructor must look at memory as the exception finds it, not as it is known to be here.
            Op::Guard => ON_ALL_MEMORY,
            Op::Dismiss => Effects { reads: Anything, ..REQUIRED },

            Op::GivenTranspose => ON_ALL_MEMORY,
            Op::If | Op::For { .. } | Op::Loop { .. } => REMOVABLE,
            Op::Team => Effects { uses_tape: true, ..REMOVABLE },

            Op::Push | Op::Pop | Op::Release | Op::Own(_) | Op::Disown | Op::Redirect(_) => ON_TAPE,
            Op::Mark => Effects { uses_tape: true, ..REMOVABLE },
            Op::BlockSize => REMOVABLE,
            Op::Regrow => Effects { reads: Within(0), allocates: true, ..ON_TAPE },
            // Whoever has the slot may read the shadow through it.
            Op::TableSlot { .. } => Effects { reads: Scalar(1), ..ON_TAPE },
            Op::Notes(
                NoteOp::Start | NoteOp::Begins | NoteOp::Stop | NoteOp::First | NoteOp::End | NoteOp::Taped,
            ) => ON_TAPE,
            Op::Notes(NoteOp::TouchRows) => Effects { reads: Within(0), ..ON_TAPE },
            Op::Notes(NoteOp::Touch) => Effects { reads: Scalar(0), ..ON_TAPE },
            Op::Notes(NoteOp::Rewind | NoteOp::Finish) => Effects { uses_tape: true, ..ON_ALL_MEMORY },

            Op::Lanes(
                LaneOp::Whole
                | LaneOp::Most
                | LaneOp::Blend
                | LaneOp::IsClear
                | LaneOp::AreFinite
                | LaneOp::Sum
                | LaneOp::Shift { .. }
                | LaneOp::Apart,
            ) => REMOVABLE,
            Op::Lanes(
                LaneOp::Count
                | LaneOp::CountOfFloats
                | LaneOp::Numbers
                | LaneOp::Spread
                | LaneOp::Lane
                | LaneOp::With
                | LaneOp::Live
                | LaneOp::Largest
                | LaneOp::AsFloat,
            ) => PURE,
            Op::Lanes(LaneOp::FetchEarlier) => REQUIRED,
            Op::Lanes(LaneOp::Load { .. }) => Effects { reads: Within(0), ..REMOVABLE },
            Op::Lanes(LaneOp::Store { .. }) => {
                Effects { writes: Within(0), stores_argument: true, ..REQUIRED }
            }
            Op::Lanes(LaneOp::Accumulate { .. } | LaneOp::AccumulateLast { .. }) => {
                Effects { reads: Within(0), writes: Within(0), stores_argument: true, ..REQUIRED }
            }

            Op::Batch(BatchOp::Tangent | BatchOp::Bend | BatchOp::Unit | BatchOp::Slope) => PURE,
            Op::Batch(BatchOp::Row | BatchOp::AddToRow) => ON_TAPE,

            // What scouts find depends on the input alone.
            Op::Border(BorderOp::Side) => Effects { uses_tape: true, ..PURE },
            Op::Border(BorderOp::Place | BorderOp::Spoil) => PURE,
            Op::Border(BorderOp::Insist) => REQUIRED,
            Op::Border(BorderOp::Keep) => ON_TAPE,

            Op::StandIn(
                StandInOp::IsActive | StandInOp::Seed { .. } | StandInOp::Probe { .. } | StandInOp::Withheld,
            ) => PURE,
            Op::StandIn(StandInOp::Annex(_)) => Effects { uses_tape: true, ..REMOVABLE },

            Op::Sync(SyncOp::TeamSize) => REQUIRED,
            Op::Sync(SyncOp::Thread | SyncOp::Threads | SyncOp::Ticket) => ON_TAPE,
            Op::Sync(SyncOp::Barrier | SyncOp::Lock { .. } | SyncOp::Unlock) => {
                Effects { synchronises: true, ..ON_ALL_MEMORY }
            }
            Op::Sync(SyncOp::Await) => Effects { synchronises: true, uses_tape: true, ..ON_ALL_MEMORY },
            Op::Sync(SyncOp::LoadAdjoint) => Effects { reads: Scalar(0), ..REQUIRED },
            Op::Sync(SyncOp::TakeAdjoint) => UPDATE,

            Op::Gpu(GpuOp::Coordinate(..) | GpuOp::Shared { .. }) => PURE,
            // It may wait for the other threads of its block.
            Op::Gpu(GpuOp::AddOverThreads) => ON_ALL_MEMORY,
        }
    }

    pub fn is_pure(self) -> bool {
        self.effects().purity == Purity::Pure
    }

    /// It must run even if nothing uses its results. A branch, a loop or a team must if something in it does.
    pub fn has_effect(self) -> bool {
        self.effects().purity == Purity::Required
    }

    /// Its second argument flows to the memory at its first.
    pub fn is_store(self) -> bool {
        self.effects().stores_argument
    }

    pub fn uses_tape(self) -> bool {
        self.effects().uses_tape
    }

    pub fn synchronises(self) -> bool {
        self.effects().synchronises
    }
}
