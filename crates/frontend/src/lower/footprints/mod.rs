//! What each function may read and write, in terms of its parameters. It is found on the code as lowered, while each
//! access still stands in the operand that makes it.

mod frame;
mod places;

use std::collections::BTreeSet;

pub(super) use frame::Frame;
use gradsmith_ir::*;
use places::include;
pub(super) use places::{Access, Place, Root, Scalars, Use};
use rustc_hash::{FxHashMap, FxHashSet};

/// Beyond so many accesses, or rounds of a recursion, the places behind one root are no longer told apart.
const MOST_ACCESSES: usize = 256;
const PATIENT_ROUNDS: usize = 6;

/// What a caller can notice. All the blocks that the function allocates are `Root::Heap(0)`.
#[derive(Default)]
pub(super) struct Footprint {
    pub accesses: BTreeSet<Access>,
    /// Where it stores a pointer, and where that leads.
    links: BTreeSet<(Place, Place)>,
    returned: Vec<Place>,
}

impl Footprint {
    /// Returns whether it has grown.
    fn add_all(&mut self, other: Footprint, is_hasty: bool) -> bool {
        let before = (self.accesses.len(), self.links.len());
        let is_coarse = is_hasty || other.accesses.len().max(other.links.len()) > MOST_ACCESSES;
        let blur = |place: Place| if is_coarse { Place::all_from(place.root) } else { place };
        self.accesses.extend(other.accesses.into_iter().map(|own| Access { place: blur(own.place), ..own }));
        self.links.extend(other.links.into_iter().map(|(holder, target)| (blur(holder), blur(target))));
        let returns_more = other
            .returned
            .into_iter()
            .fold(false, |more, place| include(&mut self.returned, blur(place)) | more);
        returns_more || before != (self.accesses.len(), self.links.len())
    }
}

pub(super) struct Footprints<'a> {
    pub module: &'a Module,
    pub functions: &'a Functions,
    known: FxHashMap<FuncId, Footprint>,
}

impl<'a> Footprints<'a> {
    pub fn new(module: &'a Module, functions: &'a Functions) -> Self {
        Footprints { module, functions, known: FxHashMap::default() }
    }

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

    pub fn of(&mut self, id: FuncId) -> &Footprint {
        let (mut order, mut is_recursive) = (Vec::new(), false);
        self.gather(id, &mut FxHashSet::default(), &mut order, &mut is_recursive);
        for round in 0.. {
            let mut has_grown = false;
            for &id in &order {
                let found = Frame::solve(self, id).footprint();
                has_grown |= self
                    .known
                    .get_mut(&id)
                    .expect("it has been gathered")
                    .add_all(found, round > PATIENT_ROUNDS);
            }
            if !(has_grown && is_recursive) {
                break;
            }
        }
        &self.known[&id]
    }

    /// What the pointers of one function lead to.
    pub fn frame(&mut self, id: FuncId) -> Frame<'_> {
        self.of(id);
        Frame::solve(self, id)
    }

    /// Lists the functions that have not been examined yet, each after its callees.
    fn gather(
        &mut self,
        id: FuncId,
        open: &mut FxHashSet<FuncId>,
        order: &mut Vec<FuncId>,
        is_recursive: &mut bool,
    ) {
        *is_recursive |= open.contains(&id);
        if self.known.contains_key(&id) {
            return;
        }
        self.known.insert(id, Footprint::default());
        open.insert(id);
        let mut callees = Vec::new();
        self.functions[id].body.walk(&mut |inst| callees.extend(self.body(inst.op)));
        callees.into_iter().for_each(|callee| self.gather(callee, open, order, is_recursive));
        open.remove(&id);
        order.push(id);
    }
}
