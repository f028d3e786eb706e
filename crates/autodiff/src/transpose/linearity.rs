//! Finds all the tangents and the linear instructions, from those that linearising has marked.

use cranelift_entity::EntitySet;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::linearised::LinearPart;

pub(super) struct Linearity {
    tangents: EntitySet<Value>,
    /// The instructions that are linear or hold one, each with the tangents that its blocks use from outside.
    linear: FxHashMap<InstId, Vec<Value>>,
}

impl Linearity {
    pub fn of(body: &Block, part: &LinearPart) -> Linearity {
        let mut linearity = Linearity { tangents: part.tangents.clone(), linear: FxHashMap::default() };
        linearity.block(body, part, &mut Vec::new());
        linearity
    }

    pub fn is_tangent(&self, value: Value) -> bool {
        self.tangents.contains(value)
    }

    pub fn is_linear(&self, inst: &Inst) -> bool {
        self.linear.contains_key(&inst.id)
    }

    pub fn free_tangents(&self, region: &Inst) -> &[Value] {
        &self.linear[&region.id]
    }

    /// Adds to `free` the tangents that the block uses from outside. Returns whether it holds a linear instruction.
    fn block(&mut self, block: &Block, part: &LinearPart, free: &mut Vec<Value>) -> bool {
        let (mut used, mut holds_linear) = (Vec::new(), false);
        for inst in &block.insts {
            if inst.op.is_pure() && inst.args.iter().any(|&arg| self.is_tangent(arg)) {
                self.tangents.insert(inst.result());
            }
            let mut is_linear = inst.op == Op::GivenTranspose
                || part.accesses.contains_key(&inst.id)
                || part.calls.contains_key(&inst.id)
                || inst.results.iter().any(|&result| self.is_tangent(result));
            let mut inner = Vec::new();
            for nested in &inst.blocks {
                is_linear |= self.block(nested, part, &mut inner);
            }
            if is_linear {
                let mut seen = FxHashSet::default();
                inner.retain(|&tangent| seen.insert(tangent));
                used.extend(inst.args.iter().chain(&inner));
                self.linear.insert(inst.id, inner);
                holds_linear = true;
            }
        }
        let results = block.insts.iter().flat_map(|inst| &inst.results);
        let own: FxHashSet<&Value> =
            block.params.iter().chain(results).filter(|&&value| self.is_tangent(value)).collect();
        free.extend(
            used.iter().chain(&block.yields).filter(|&value| self.is_tangent(*value) && !own.contains(value)),
        );
        holds_linear
    }
}
