//! The operations. Each comment lists the arguments.

use crate::{BatchOp, BorderOp, DeclId, FuncId, GpuOp, Math, Space, StandInOp, SyncOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Two values of the result's type; a shift's count has its own.
    Binary(BinaryOp),
    Compare(Comparison),
    Negate,
    Not,
    /// Any conversion between scalars, as a C cast does it.
    Convert,
    /// condition, if true, if false
    Select,
    Math(Math),
    /// derivative, slope: their product, but 0 for a derivative of 0 even if the slope is not finite.
    Chain,
    /// value: the same, with no derivative.
    Detach,
    /// value, source: the value, with the derivatives of the source.
    Graft,

    /// pointer, number of elements
    Index,
    /// pointer to a record
    Field(u32),
    /// pointer to an array: the address of its first element.
    Decay,
    /// pointer: so many bytes on, where an object of the result's type is.
    View(i32),
    /// pointer, bytes: the same, where those are known only at run time.
    Displace,
    /// end, start: the number of elements between two pointers.
    Distance,

    /// Storage for the whole call, or for one thread. These stand first in a function, or in a block that owns them.
    Local {
        zeroed: bool,
    },
    /// Storage for so many scalars, until its block ends. Only the last passes make these.
    Array(u32),
    /// bytes, [alignment]
    Allocate(Allocator),
    /// pointer, [alignment]
    Free(Allocator),
    /// pointer: the tape frees this block if the call ends before `Disown`.
    Own(Allocator),
    /// pointer
    Disown,
    /// pointer, bytes
    Reallocate,
    /// address
    Load,
    /// address, value
    Store,
    /// address, value to add
    Accumulate,
    /// to, from, bytes
    CopyBytes {
        may_overlap: bool,
    },
    /// to, byte, bytes
    FillBytes,

    /// [storage for a result of class type,] [this,] arguments. Objects and references are pointers.
    Call(FuncId),
    /// The same, for a call to the user's own function, by its name.
    CallOriginal(DeclId),
    CallVirtual(DeclId),
    /// function pointer, scalar or reference arguments; the declaration gives the signature.
    CallIndirect(DeclId),
    /// [the value, or the address of an object if `object`]. An object in an `Exception` block is followed by its
    /// type's information, and by whether it is a `std::exception`.
    Throw {
        object: bool,
    },
    /// An object, and all else that its destructor looks at. The block holds the destructor, which runs only if an
    /// exception passes before `Dismiss`. The result names the guard: lifetimes overlap without nesting, so what it
    /// protects cannot be a block.
    Guard,
    /// A guard's result, in the guard's own block.
    Dismiss,
    /// message: stops the program.
    Fail,

    /// condition. Two blocks, which yield the results.
    If,
    /// low, high, initial values. The block takes the index and the carried values, and yields the next
    /// ones. The index takes each value from `low` up to but without `high`, in either order.
    For {
        descending: bool,
        hints: LoopHints,
    },
    /// initial values. The block takes the carried values and yields whether to run again, then the next
    /// ones. It runs at least once.
    Loop {
        hints: LoopHints,
    },
    /// threads, initial sums. All threads run the block at once. It takes the thread's number and the sums, only adds
    /// to those, and yields them. Its locals are the thread's own.
    Team,

    /// tangents: a linear map that is known only by its transpose, as a user's pullback is. The block takes the
    /// adjoints of the results, and yields those of the arguments. It exists only between linearising and transposing.
    GivenTranspose,

    /// values: puts them on the tape, in order.
    Push,
    Pop,
    /// count: room on the tape for so many values.
    Reserve,
    /// The end of the blocks that have been taken from the tape so far.
    Mark,
    /// mark: gives back the blocks taken since.
    Release,
    /// shadow block, bytes: a larger block that starts with the same contents.
    Regrow,
    /// shadow block: its bytes.
    BlockSize,
    /// address, shadow address: the latter if they differ, else an entry of the table keyed by address.
    TableSlot {
        insert: bool,
        /// Each sweep of a higher derivative has entries of its own.
        level: u8,
    },

    /// On the checkpoints from which a loop runs again.
    Notes(NoteOp),

    /// On several iterations of a loop at once. Only the last pass makes these.
    Lanes(LaneOp),

    Batch(BatchOp),
    Border(BorderOp),
    StandIn(StandInOp),
    Sync(SyncOp),
    Gpu(GpuOp),
    /// pointer: where this thread adds in place of there, for one group of a loop's additions.
    Redirect(u32),
    /// A call of a function of the runtime, which may write anything. No analysis meets these.
    Runtime {
        name: &'static str,
        takes_tape: bool,
    },
}

/// How a loop is to be stored and compiled. None of it changes what the loop computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopHints {
    /// The user asks for checkpoints in place of a record of each iteration.
    pub checkpoints: bool,
    /// Some compilers would vectorise its sums wrongly.
    pub keeps_order: bool,
    /// Some compilers would vectorise it and get its last values wrong.
    pub keeps_end: bool,
    /// Its iterations meet only in sums and additions to memory. Any other memory that one writes is scratch, which each
    /// would find the same at its start. This one is a promise.
    pub is_separate: bool,
    /// It goes through the lanes, and is to be written out.
    pub over_lanes: bool,
}

impl LoopHints {
    pub const NONE: LoopHints = LoopHints {
        checkpoints: false,
        keeps_order: false,
        keeps_end: false,
        is_separate: false,
        over_lanes: false,
    };
}

/// As `gradsmith/checkpoints.h` has them. The steps of a loop are numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NoteOp {
    /// the number of steps, or -1 if that is not known: a loop starts its own run.
    Start,
    /// step: whether a checkpoint begins there.
    Begins,
    /// address: notes the scalar that is there, if it has not been touched since the checkpoint.
    Touch,
    /// first row, last row, bytes in each, rows, whether their contents are needed: the same for those.
    TouchRows,
    /// the number of steps: the loop's own run is over.
    Stop,
    /// Puts memory as the last checkpoint found it, and gives the step there.
    Rewind,
    /// The steps that are to be reversed next, from the first up to the end.
    First,
    End,
    /// Those are on the tape.
    Taped,
    /// Those are reversed. Gives whether more are left. If not, memory is as the loop left it.
    Finish,
}

/// A step is the distance between the lanes' elements in memory. An access may end with the number of iterations that
/// are left, and then leaves the further lanes out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneOp {
    /// iterations: as many of them as fill whole sets of lanes.
    Whole,
    /// iterations: all of them, if the processor can leave lanes out, and otherwise as `Whole`.
    Most,
    /// later lanes, earlier lanes, iterations left: the later ones where there is an iteration.
    Blend,
    /// mask: whether no lane is set.
    IsClear,
    /// lanes: whether all are finite.
    AreFinite,
    /// address on the tape: starts to fetch what was recorded a little earlier.
    FetchEarlier,
    /// The number of lanes.
    Count,
    /// The same for `float`.
    CountOfFloats,
    /// lanes, number: what is in that one.
    Lane,
    /// lanes, number, value: the lanes, with the value in that one.
    With,
    /// mask, number: the same if that lane is set, and else the number of one that is.
    Live,
    /// integers: the largest.
    Largest,
    /// lanes: each rounded to a `float`.
    AsFloat,
    /// 0 in the first lane, 1 in the next, and so on.
    Numbers,
    /// value: it, in every lane.
    Spread,
    Sum,
    /// address
    Load {
        step: i32,
    },
    /// address, lanes
    Store {
        step: i32,
    },
    Accumulate {
        step: i32,
    },
    /// earlier lanes, later lanes: the later ones, behind the last `by` of the earlier.
    Shift {
        by: u8,
    },
    /// address, lanes: adds the last `count` of them to memory.
    AccumulateLast {
        count: u8,
    },
    /// start and end of one range, and of another: whether they share nothing.
    Apart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Allocator {
    Malloc,
    New,
    NewArray,
    Eigen,
    /// For an object that is built where it is thrown from.
    Exception,
    /// Lives until the derivative returns, and is never freed by itself.
    Tape,
    /// The same, zeroed.
    Shadow,
    /// The spare shadow of an array of unknown length. It takes whether it is for tangents, in place of a size.
    Endless,
    Cuda(Space),
    /// As `Tape` and `Shadow`.
    CudaTape(Space),
    CudaShadow(Space),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    const SYMBOLS: [(BinaryOp, &str); 10] = [
        (BinaryOp::Add, "+"),
        (BinaryOp::Sub, "-"),
        (BinaryOp::Mul, "*"),
        (BinaryOp::Div, "/"),
        (BinaryOp::Rem, "%"),
        (BinaryOp::Shl, "<<"),
        (BinaryOp::Shr, ">>"),
        (BinaryOp::And, "&"),
        (BinaryOp::Or, "|"),
        (BinaryOp::Xor, "^"),
    ];

    pub fn symbol(self) -> &'static str {
        Self::SYMBOLS[self as usize].1
    }

    pub fn from_symbol(symbol: &str) -> Option<BinaryOp> {
        Self::SYMBOLS.iter().find(|entry| entry.1 == symbol).map(|entry| entry.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Comparison {
    const SYMBOLS: [(Comparison, &str); 6] = [
        (Comparison::Eq, "=="),
        (Comparison::Ne, "!="),
        (Comparison::Lt, "<"),
        (Comparison::Le, "<="),
        (Comparison::Gt, ">"),
        (Comparison::Ge, ">="),
    ];

    pub fn symbol(self) -> &'static str {
        Self::SYMBOLS[self as usize].1
    }

    pub fn from_symbol(symbol: &str) -> Option<Comparison> {
        Self::SYMBOLS.iter().find(|entry| entry.1 == symbol).map(|entry| entry.0)
    }

    /// The same test with its operands exchanged.
    pub fn mirrored(self) -> Comparison {
        use Comparison::*;
        [Eq, Ne, Gt, Ge, Lt, Le][self as usize]
    }

    /// The opposite test, for operands that cannot be NaN.
    pub fn inverted(self) -> Comparison {
        use Comparison::*;
        [Ne, Eq, Ge, Gt, Le, Lt][self as usize]
    }

    pub fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        [left == right, left != right, left < right, left <= right, left > right, left >= right]
            [self as usize]
    }
}

impl Op {
    pub const SIDE: Op = Op::Border(BorderOp::Side);
    pub const SPOIL: Op = Op::Border(BorderOp::Spoil);
    pub const LOOP: Op = Op::Loop { hints: LoopHints::NONE };

    /// A `For` with no hints.
    pub const fn counted(descending: bool) -> Op {
        Op::For { descending, hints: LoopHints::NONE }
    }

    /// The result points into the same object as the first argument.
    pub fn is_address(self) -> bool {
        matches!(self, Op::Index | Op::Field(_) | Op::Decay | Op::View(_) | Op::Displace)
    }

    /// Its block may run many times, and carries values. A team is a loop whose iterations run at once.
    pub fn is_loop(self) -> bool {
        matches!(self, Op::For { .. } | Op::Loop { .. } | Op::Team)
    }

    pub fn is_call(self) -> bool {
        matches!(self, Op::Call(_) | Op::CallOriginal(_) | Op::CallVirtual(_) | Op::CallIndirect(_))
    }

    /// Each run of its block has locals of its own, which stand first in that block.
    pub fn owns_locals(self) -> bool {
        self == Op::Team
    }

    /// Only `For` and `Loop` have any.
    pub fn hints(self) -> LoopHints {
        match self {
            Op::For { hints, .. } | Op::Loop { hints } => hints,
            _ => LoopHints::NONE,
        }
    }

    /// A `For` or a `Loop` with its hints changed. Any other operation stays as it is.
    pub fn with_hints(mut self, change: impl FnOnce(&mut LoopHints)) -> Op {
        if let Op::For { hints, .. } | Op::Loop { hints } = &mut self {
            change(hints);
        }
        self
    }

    pub fn has_checkpoints(self) -> bool {
        self.hints().checkpoints
    }

    pub fn without_checkpoints(self) -> Op {
        self.with_hints(|hints| hints.checkpoints = false)
    }
}
