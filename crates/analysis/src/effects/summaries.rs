//! The footprints that have been found so far.

use std::collections::BTreeSet;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::places::{Place, Touch, include};

/// Beyond so many accesses, the places behind one root are no longer told apart.
const MOST_ACCESSES: usize = 256;

/// What a caller can notice. All the blocks that the function allocates are `Root::Heap(0)`.
#[derive(Default)]
pub struct Footprint {
    pub accesses: BTreeSet<Touch>,
    /// Where it stores a pointer, and where that leads.
    pub(super) links: BTreeSet<(Place, Place)>,
    pub(super) returned: Vec<Place>,
}

impl Footprint {
    /// Returns whether it has grown.
    pub(super) fn add_all(&mut self, other: Footprint, is_hasty: bool) -> bool {
        let before = (self.accesses.len(), self.links.len());
        let is_coarse = is_hasty || other.accesses.len().max(other.links.len()) > MOST_ACCESSES;
        let blur = |place: Place| if is_coarse { Place::all_from(place.root) } else { place };
        self.accesses.extend(other.accesses.into_iter().map(|own| Touch { place: blur(own.place), ..own }));
        self.links.extend(other.links.into_iter().map(|(holder, target)| (blur(holder), blur(target))));
        let returns_more = other
            .returned
            .into_iter()
            .fold(false, |more, place| include(&mut self.returned, blur(place)) | more);
        returns_more || before != (self.accesses.len(), self.links.len())
    }
}

pub struct Summaries<'a> {
    pub module: &'a Module,
    pub functions: &'a Functions,
    pub(super) known: FxHashMap<FuncId, Footprint>,
}

impl Summaries<'_> {
    /// The function that a call runs, if it can be seen.
    pub fn body(&self, call: Op) -> Option<FuncId> {
        match call {
            Op::Call(callee) => Some(callee),
            Op::CallOriginal(callee) => {
                let declaration = &self.module.declarations[callee];
                declaration.body.as_ref().ok().copied().or(declaration.replaced_body)
            }
            _ => None,
        }
    }
}
