//! What a function does beside computing its result, for calls that we cannot see into.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// It may read and write all that its arguments reach and every mutable global, keep what it is given, use
    /// files, and wait for other threads.
    Unknown,
    /// It may read all of that, and changes nothing.
    Observes,

    // The rest touch no memory of the program's but what their arguments reach.
    /// It does the same whenever it is given the same.
    Computes,
    /// It finds an element of a map, or adds it. Two such calls give the same in either order.
    Indexes,
    /// It writes text into memory, or sets how a stream does. A second call does no harm.
    Formats,
    /// It writes to the terminal.
    Prints,
    /// It writes to the stream or file that it is given.
    Writes,
    /// It reads from a stream or a file.
    Reads,
    /// It gives another answer each time, as a clock or a generator does.
    Draws,
    /// It passes numbers on where we cannot follow: as bits, or to another process.
    Hides,
    /// It keeps lists of objects for a library's own checks. No number or address that matters comes from those.
    Registers,
    /// It takes or releases a lock.
    Locks,
    /// It waits for other threads, or lets them go on.
    Waits,
    /// On the one object that it is given. `orders` says that threads may take turns by it.
    Atomic {
        orders: bool,
    },
    LocatesErrno,
    TestsFloatFlags,
    ClearsFloatFlags,
    SetsRounding,
    /// `setjmp` and `longjmp`.
    Jumps,
    /// It throws to say so.
    RunsOutOfMemory,
}

impl Effect {
    /// It touches no memory of the program's but what its arguments reach.
    pub fn is_confined(self) -> bool {
        !matches!(self, Effect::Unknown | Effect::Observes)
    }

    pub fn is_output(self) -> bool {
        matches!(self, Effect::Formats | Effect::Prints | Effect::Writes)
    }

    pub fn orders_threads(self) -> bool {
        matches!(self, Effect::Locks | Effect::Waits | Effect::Atomic { orders: true })
    }
}
