//! Finds the loads of shared memory, as in a tree reduction, at which each thread of a block has a cell to itself from
//! one barrier to the next.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::divergence::Divergence;
use crate::aliasing::pointers::Pointers;
use crate::definitions::{Definitions, Finished};
use crate::linear::Linear;
use crate::program::scope::Scope;

pub fn find(
    scope: &Scope,
    pointers: &Pointers,
    divergence: &Divergence,
    contended: &FxHashSet<InstId>,
) -> FxHashSet<InstId> {
    let mut found = FxHashSet::default();
    for (id, kernel) in scope.instances.functions.iter().filter(|(_, function)| function.is_kernel()) {
        let mut finder =
            Finder { pointers, contended, since_barrier: Vec::new(), in_company: FxHashSet::default() };
        finder.block(&kernel.body);
        let definitions = Finished::new(scope.module, kernel);
        kernel.body.walk(&mut |load| {
            let key = load.id;
            if load.op != Op::Load || !contended.contains(&key) || finder.in_company.contains(&key) {
                return;
            }
            let (root, offset) = Linear::of_address(&definitions, load.args[0]);
            let is = |value, test: fn(GpuOp) -> bool| matches!(definitions.definition(value), Some((Op::Gpu(op), _)) if test(op));
            let varying: Vec<Value> = offset.terms.into_keys().filter(|&term| divergence.varies(scope.node(id, term))).collect();
            let is_own = matches!(varying[..], [term] if is(term, |op| op == GpuOp::Coordinate(Coordinate::ThreadIdx, 0)));
            found.extend((is_own && is(root, |op| matches!(op, GpuOp::Shared { .. }))).then_some(key));
        });
    }
    found
}

struct Finder<'a> {
    pointers: &'a Pointers,
    contended: &'a FxHashSet<InstId>,
    /// The reads and calls that some thread may have made since the last barrier.
    since_barrier: Vec<&'a Inst>,
    /// Those that may be made along with another read of their memory, or with themselves on another iteration.
    in_company: FxHashSet<InstId>,
}

impl<'a> Finder<'a> {
    fn may_meet(&self, one: &Inst, other: &Inst) -> bool {
        let objects =
            |inst| self.pointers.footprint(inst).reads.iter().map(|&cell| self.pointers.object_of(cell));
        one.op.is_call()
            || other.op.is_call()
            || objects(one).any(|own| objects(other).any(|other| other == own))
    }

    fn block(&mut self, block: &'a Block) {
        for inst in &block.insts {
            if inst.op == Op::BARRIER {
                self.since_barrier.clear();
            } else if matches!(inst.op, Op::Call(_)) || self.contended.contains(&inst.id) {
                let met: Vec<&Inst> = self
                    .since_barrier
                    .iter()
                    .copied()
                    .filter(|earlier| self.may_meet(earlier, inst))
                    .collect();
                self.in_company
                    .extend(met.into_iter().flat_map(|earlier| [earlier, inst].map(|inst| inst.id)));
                self.include(&[inst]);
            }
            // Any thread may skip a block, and a second iteration shows what follows the first.
            for nested in inst.blocks.iter().cycle().take(2) {
                let before = self.since_barrier.clone();
                self.block(nested);
                self.include(&before);
            }
        }
    }

    fn include(&mut self, insts: &[&'a Inst]) {
        for &inst in insts {
            if !self.since_barrier.iter().any(|&known| std::ptr::eq(known, inst)) {
                self.since_barrier.push(inst);
            }
        }
    }
}
