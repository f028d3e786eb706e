//! What generated code must check of the caller's arrays, which may overlap.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::access::Access;
use crate::aliasing::memory::ObjectId;

/// An instruction that may touch numbers of the caller's.
#[derive(Clone, Copy, Default)]
pub struct Watch {
    /// The result depends on what it reads.
    pub is_useful: bool,
    /// What it writes depends on an input.
    pub is_varied: bool,
    /// The caller may want the derivative of what it writes.
    pub is_output: bool,
}

#[derive(Default)]
pub struct Accesses {
    pub watched: FxHashMap<InstId, Watch>,
    /// The kinds of scalar that are written in the caller's memory. Others can be read ahead of time.
    pub written: Access,
}

#[derive(Default)]
pub struct Overlaps {
    /// None is watched if no overlap could do harm.
    pub accesses: Accesses,
    /// For rules, and the functions that they stand in for.
    pub of_rules: FxHashMap<DeclId, Accesses>,
    /// The locals and allocations that a watched access may touch too.
    pub reused: FxHashSet<InstId>,
    /// A write to a listed parameter leaves its shadow alone, so it is no help that the shadows overlap too.
    pub skips_shadows: bool,
    /// The listed numbers that are written, such as a total. Any overlap with one is left to the monitored twin, so the
    /// plain derivative may take the other watched loads to last.
    pub lone: FxHashSet<ObjectId>,
    /// For each argument of a watched instruction: a set of the objects that it may lead to, as the tracker has them.
    pub objects: FxHashMap<InstId, Vec<u64>>,
    /// For each watched load or store whose address always comes from one parameter of the request: that.
    pub parameters: FxHashMap<InstId, usize>,
    /// The parameters that it could do harm to pass the same pointer for.
    pub harmful_pairs: Vec<[usize; 2]>,
    /// The calls with a pullback that may write where another of their arguments points.
    pub in_place: FxHashMap<InstId, InPlace>,
}

pub struct InPlace {
    /// For each argument.
    pub is_written: Vec<bool>,
    /// The function overwrites an output, and the pullback does not clear its adjoint.
    pub leaves_seed: bool,
}
