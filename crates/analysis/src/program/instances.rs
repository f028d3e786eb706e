//! The functions of a request, with a copy of the callee for each call. No two share an instruction's id.

use std::cell::LazyCell;

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::obstacles::Obstacles;
use crate::facts::Facts;

pub struct Instances {
    pub functions: Functions,
    /// Nothing calls it: if the requested function is recursive, it calls a copy.
    pub root: FuncId,
    /// The first call of each instance.
    pub callers: SecondaryMap<FuncId, Option<(FuncId, Pos)>>,
    /// Of the rules and the functions that they stand in for, to see what those read and write.
    pub of_rules: FxHashMap<DeclId, Instances>,
}

impl Instances {
    pub fn callees_first(&self) -> Vec<FuncId> {
        callees_first(&self.functions, [self.root])
    }

    /// The instances that are derived, and those that are not but whose original cannot be called: it has no name, or
    /// the call would run a move constructor that the program does not.
    pub fn needing_code(&self, module: &Module, facts: &Facts) -> Vec<FuncId> {
        let (mut needed, mut seen) = (vec![self.root], FxHashSet::default());
        let obstacles = LazyCell::new(|| Obstacles::find(module, &self.functions, &self.callees_first()));
        let mut next = 0;
        while let Some(&id) = needed.get(next) {
            next += 1;
            let is_hidden = |callee: FuncId| {
                let (function, types) = (&self.functions[callee], &module.types);
                let declaration = &module.declarations[function.origin];
                declaration.syntax == CallSyntax::Unreachable
                    || (declaration.moved_objects(types).any(|(_, class)| !class.is_standard)
                        && obstacles.of(callee).is_none()
                        && !function.body.any(|inst| facts.is_forbidden(inst)))
            };
            let callees = self.functions[id].callees().into_iter();
            let callees = callees.filter(|&callee| facts.operands(callee).is_none());
            needed
                .extend(callees.filter(|&callee| {
                    (facts.is_derived(callee) || is_hidden(callee)) && seen.insert(callee)
                }));
        }
        needed
    }

    /// The calls that lead from the root to an instance, outermost first.
    pub fn chain(&self, id: FuncId) -> Vec<(DeclId, Pos)> {
        let Some((caller, pos)) = &self.callers[id] else { return Vec::new() };
        let mut chain = self.chain(*caller);
        chain.push((self.functions[id].origin, pos.clone()));
        chain
    }
}
