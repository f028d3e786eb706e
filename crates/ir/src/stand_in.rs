//! What the stand-ins for libraries are made of. They are C++ of our own, which is lowered in place of a library's code.

/// What a function of ours is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Part {
    /// It exists only as IR.
    StandIn,
    /// Its body is a model in plain loops. The runtime has a function of the same name, which calls a library.
    Primitive(Primitive),
    /// It has no body, changes values, and leaves their tangents as they are. One that `owns` may allocate and free the
    /// memory behind its arguments. The others only borrow it.
    Routine { owns: bool },
    /// No derivative passes through it, or through what it calls.
    Solver,
    /// A function of the runtime's for MPI. It may run again, from a checkpoint.
    Message(MessageStep),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageStep {
    /// These two make a message between two ranks.
    Send,
    Receive,
    /// message, slot, index, number. Each forward sweep doubles the slots.
    Put,
    /// message
    Pass,
    /// message, slot, index: a number.
    Take,
    Other,
}

/// Each takes a `Flow` first. Its first array is its target, and the others are factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Primitive {
    Product,
    Elementwise,
    Scale,
    Solve,
    Permute,
    Reflect,
    OverGaps,
    Invert,
}

impl Primitive {
    /// It adds a product of its factors to its target. The others are linear maps of the target, with fixed factors.
    pub fn accumulates(self) -> bool {
        matches!(self, Primitive::Product | Primitive::Elementwise)
    }
}

/// The bits of a primitive's first argument, as `gradsmith/matrix_view.h` has them.
pub struct Flow;

impl Flow {
    pub const VALUES: i64 = 1;
    pub const TANGENTS: i64 = 2;
    /// A 0 gives 0 even with what is not finite: in the first factor or a map's target, in the second, and in the scale.
    pub const ZEROS_STOP: [i64; 3] = [4, 8, 16];
}

/// Each comment lists the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StandInOp {
    /// a number: whether it depends on an input. An address: whether the result depends on what is written there.
    IsActive,
    /// address: a place for one pointer, which is null at first and belongs to that address until the call ends. Each
    /// number has places of its own.
    Annex(u16),
    /// value, tangent: the value. It has that tangent in the sweep that answers the probes of this depth.
    Seed { depth: u8 },
    /// value: its tangent in that sweep. The depth is that of the probes on the way from the seeds to it.
    Probe { depth: u8 },
    /// value: the value, with no tangent, as a solver reads it. The result must not depend on it.
    Withheld,
}

/// Whether a routine of BLAS or LAPACK could have this name, in C or in Fortran. So could a user's `solve_`.
pub fn is_named_as_blas(name: &str) -> bool {
    let is_fortran = name.starts_with(['s', 'd', 'c', 'z', 'i']) && name.find('_') == Some(name.len() - 1);
    is_fortran || name.starts_with("cblas_") || name.starts_with("LAPACKE_")
}
