//! Takes a block from the tape whether or not it is empty. A container's pointer is otherwise a choice between a block and
//! null, which hides from gangs whose memory it is.

use gradsmith_analysis::{Definitions, Finished};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::early::{early, is_known_early};

pub(super) fn takes_block(op: Op) -> bool {
    matches!(op, Op::Allocate(Allocator::Tape | Allocator::Shadow))
}

/// None if no loop could gain.
pub(super) fn take_blocks_early(module: &Module, function: &Function) -> Option<Function> {
    let body = &function.body;
    if !body.any(|inst| inst.op.hints().is_separate) || !body.any(|inst| takes_block(inst.op)) {
        return None;
    }
    let (old, mut observed) = (Finished::new(module, function), FxHashSet::default());
    body.walk(&mut |inst| {
        let is_access = matches!(inst.op, Op::Load | Op::Store | Op::Accumulate) || inst.op.is_address();
        let yields = inst.blocks.iter().flat_map(|block| &block.yields);
        observed.extend(inst.args.iter().skip(is_access.into()).chain(yields).map(|&used| old.root(used).0));
    });
    observed.extend(body.yields.iter().map(|&used| old.root(used).0));
    let (b, map) = (Builder::new(module), ValueMap::new(function));
    Some(Taker { b, map, old: &old, observed, moved: FxHashSet::default() }.run())
}

struct Taker<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    old: &'a Finished<'a>,
    /// The pointers that are used for more than accesses, so that null would be told from a block.
    observed: FxHashSet<Value>,
    moved: FxHashSet<InstId>,
}

impl<'a> Rewrite<'a> for Taker<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if self.moved.contains(&inst.id) {
            return;
        }
        let choices = if inst.op == Op::If { inst.results.len() } else { 0 };
        let taken =
            Vec::from_iter((0..choices).filter_map(|at| Some((inst.results[at], self.take(inst, at)?))));
        self.copy(inst);
        taken.into_iter().for_each(|(result, block)| self.set(result, block));
    }
}

impl<'a> Taker<'a> {
    /// The block that this result of a branch is unless it is null.
    fn take(&mut self, branch: &'a Inst, position: usize) -> Option<Value> {
        let (old, arm, module) = (self.old, &branch.blocks[0], self.b.module);
        let made_here = |value| arm.insts.iter().find(|inst| inst.results == [value]);
        let is_null = old.values().as_int(branch.blocks[1].yields[position]) == Some(0);
        (is_null && !self.observed.contains(&branch.results[position])).then_some(())?;
        let cast = made_here(arm.yields[position]).filter(|inst| inst.op == Op::Convert)?;
        let taking = made_here(cast.args[0]).filter(|inst| takes_block(inst.op))?;
        let mut inside = FxHashSet::default();
        arm.for_each_definition(&mut |value| _ = inside.insert(value));
        if arm.any(|inst| module.never_continues(inst.op) || matches!(inst.op, Op::Mark | Op::Release))
            || !is_known_early(old, taking.args[0], &inside, None)
        {
            return None;
        }
        if self.moved.insert(taking.id) {
            let (condition, bytes) =
                (self.get(branch.args[0]), early(self, old, &inside, taking.args[0], None));
            let zero = self.b.int(self.b.ty(bytes), 0);
            let bytes = self.b.select(condition, bytes, zero);
            let block = self.b.value(taking.op, &[bytes], old.values().ty(taking.result()));
            self.set(taking.result(), block);
        }
        if self.moved.insert(cast.id) {
            self.copy(cast);
        }
        Some(self.get(cast.result()))
    }
}
