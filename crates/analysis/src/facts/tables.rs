//! The side tables, grouped by the analysis that fills them.

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// How a load or store reaches the shadow of its address. Memory with no shadow has its own address in place
/// of one, which stays recognisable through pointer arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShadowAccess {
    Direct,
    /// The memory may have no shadow, and then holds nothing active. A pointer in a caller's adjoint may be null.
    IfPresent,
    /// The memory may have no shadow and yet hold active values: a global, or a caller's workspace.
    HashMap,
}

/// The memory around an argument, to keep a copy of.
#[derive(Clone, Copy, Hash)]
pub struct Snapshot {
    pub start: Value,
    /// None for an array with a stated length, and for a block on the heap, which is as large as its shadow.
    pub bytes: Option<u64>,
}

/// An array of a primitive.
#[derive(Clone, Copy, Hash)]
pub struct Operand {
    /// Among the arguments.
    pub position: usize,
    /// None if it has no derivative here.
    pub access: Option<ShadowAccess>,
    /// Its values stay as they are until the reverse sweep.
    pub lasts: bool,
}

/// Why the derivative of a float, its tangent or in reverse mode its adjoint, may be infinite at an ordinary input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Infinities {
    /// It has passed an infinite slope, as that of `sqrt(0)`.
    pub by_slope: bool,
    /// It is the tangent of what has overflowed, as `exp(800)` does.
    pub by_overflow: bool,
    /// It is the tangent of what has a pole, as `1 / 0` does.
    pub by_pole: bool,
}

#[derive(Default)]
pub struct ActivityTables {
    /// Where the values of each instance start in `active`.
    pub first_node: SecondaryMap<FuncId, usize>,
    /// Floats that depend on an input and matter to the result, and pointers that need a shadow.
    pub active: Vec<bool>,
    /// Laid out like `active`.
    pub infinities: Vec<Infinities>,
    pub shadow_accesses: FxHashMap<InstId, ShadowAccess>,
    /// For each active `realloc`, the type of its elements; for each active copy of a union, that of its numbers.
    pub regrown: FxHashMap<InstId, Ty>,
    /// Calls through pointers that must not be made, as their target has no derivative.
    pub forbidden: FxHashSet<InstId>,
    /// Stores to memory that holds now a pointer and now a number, whose shadow must be cleared in between.
    pub mixed: FxHashSet<InstId>,
    /// Stores of integers that a rule may look for in an adjoint, and so go to the shadow too.
    pub mirrored: FxHashSet<InstId>,
    /// Calls whose rule is applied.
    pub ruled: FxHashSet<InstId>,
    /// The questions of stand-ins whether something is active, to which the answer is yes.
    pub affirmed: FxHashSet<InstId>,
}

/// Any analysis may add to these, and then calls `mark_functions`.
#[derive(Default)]
pub struct FunctionTables {
    /// Those for which a call of the original will not do.
    pub derived: FxHashSet<FuncId>,
    pub with_reverse_sweep: FxHashSet<FuncId>,
    /// The primitives that the library answers, with their arrays. The target comes first.
    pub primitives: FxHashMap<FuncId, Vec<Operand>>,
}

#[derive(Default)]
pub struct InputTables {
    /// The arguments of accesses and rules that may point to an input, and whether they surely do.
    pub reaches_input: FxHashMap<(InstId, usize), bool>,
}

#[derive(Default)]
pub struct StorageTables {
    /// Loads that give the same value again in the reverse sweep.
    pub stable: FxHashSet<InstId>,
    /// For each other load: how many of the loops around it, from the innermost, leave its memory alone.
    pub steady_loops: FxHashMap<InstId, usize>,
    /// Allocations that the tape takes over, and the frees that this makes needless.
    pub on_tape: FxHashSet<InstId>,
    /// Allocations that hold their shadows too.
    pub with_shadow: FxHashSet<InstId>,
    /// Allocations that the tape frees if an exception passes, and the frees that may end them before.
    pub watched: FxHashSet<InstId>,
}

#[derive(Default)]
pub struct RuleTables {
    /// For each argument of a call whose rule is applied: what to keep a copy of.
    pub snapshots: FxHashMap<InstId, Vec<Option<Snapshot>>>,
    /// For each such call: its arrays with stated lengths whose derivatives may be in the table.
    pub tabled_arrays: FxHashMap<InstId, Vec<usize>>,
    /// For each such call: its other arrays whose derivatives would be lost if a caller's adjoint had none for them.
    pub workspaces: FxHashMap<InstId, Vec<usize>>,
    /// For each such call that runs code with no definition: the globals that it must leave as they are.
    pub compared_globals: FxHashMap<InstId, Vec<GlobalId>>,
}

#[derive(Default)]
pub struct ThreadTables {
    /// Reads of memory that other threads may be reading too.
    pub contended: FxHashSet<InstId>,
    /// Those of them that no other thread of a block with one dimension makes at the same place and time.
    pub of_own_cell: FxHashSet<InstId>,
    /// Stores that several threads may make to one place, of what should be the same value.
    pub written_by_many: FxHashSet<InstId>,
    /// The barriers and locks that the reverse sweep has too.
    pub retraced: FxHashSet<InstId>,
    pub on_gpu: FxHashSet<FuncId>,
}
