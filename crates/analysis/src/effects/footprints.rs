//! What each function may read and write, in terms of its parameters. It is found on the code as lowered, while each
//! access still stands in the operand that makes it.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Frame;
use super::summaries::{Footprint, Summaries};

/// After so many rounds of a recursion, the places behind one root are no longer told apart.
const PATIENT_ROUNDS: usize = 6;

pub struct Footprints<'a> {
    pub summaries: Summaries<'a>,
}

impl<'a> Footprints<'a> {
    pub fn new(module: &'a Module, functions: &'a Functions) -> Self {
        Footprints { summaries: Summaries { module, functions, known: FxHashMap::default() } }
    }

    pub fn of(&mut self, id: FuncId) -> &Footprint {
        let (mut order, mut is_recursive) = (Vec::new(), false);
        self.gather(id, &mut FxHashSet::default(), &mut order, &mut is_recursive);
        for round in 0.. {
            let mut has_grown = false;
            for &id in &order {
                let found = Frame::solve(&self.summaries, id).footprint();
                has_grown |= self
                    .summaries
                    .known
                    .get_mut(&id)
                    .expect("it has been gathered")
                    .add_all(found, round > PATIENT_ROUNDS);
            }
            if !(has_grown && is_recursive) {
                break;
            }
        }
        &self.summaries.known[&id]
    }

    /// What the pointers of one function lead to.
    pub fn frame(&mut self, id: FuncId) -> Frame<'_> {
        self.of(id);
        Frame::solve(&self.summaries, id)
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
        if self.summaries.known.contains_key(&id) {
            return;
        }
        self.summaries.known.insert(id, Footprint::default());
        open.insert(id);
        let mut callees = Vec::new();
        self.summaries.functions[id].body.walk(&mut |inst| callees.extend(self.summaries.body(inst.op)));
        callees.into_iter().for_each(|callee| self.gather(callee, open, order, is_recursive));
        open.remove(&id);
        order.push(id);
    }
}
