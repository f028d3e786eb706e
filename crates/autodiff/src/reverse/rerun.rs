//! An iteration that runs in the reverse sweep, just before it is reversed: for the first time if its loop is replayed, and for
//! the second if it has checkpoints.

use gradsmith_ir::*;

use super::{Reverser, describe, free_values, reverse_block};

/// An old value, with what stands for it and for its dual.
type Binding = (Value, Value, Option<Value>);

impl<'a> Reverser<'_, 'a> {
    /// As `mirror`.
    pub(super) fn rerun(
        &mut self,
        inst: &'a Inst,
        index: Value,
        entering: (&[Value], &[Value]),
        leaving: &[Value],
    ) -> Block {
        let (body, is_replayed) = (&inst.blocks[0], self.sweep.replayed.contains(&inst.id));
        let mut inputs = free_values(inst, |value| !self.old().is_constant(value));
        self.sweep.b.open_for(inst.op);
        if !is_replayed {
            let number = self.sweep.block_numbers[&std::ptr::from_ref(body)];
            self.recall.enter(&mut self.sweep.b, number, Some(index));
            inputs.extend(&body.params);
        }
        let binding = |old: Value| (old, self.sweep.get(old), self.sweep.duals.get(&old).copied());
        let before: Vec<Binding> = inputs.into_iter().map(binding).collect();
        let recalled =
            |&(old, new, dual): &Binding| (old, self.recalled(new), dual.map(|dual| self.recalled(dual)));
        let recalled: Vec<Binding> = before.iter().map(recalled).collect();
        if self.stores.is_none() {
            self.sweep.b.close(Vec::new(), Vec::new());
            return Block::default();
        }

        self.bind(&recalled);
        let (sweep, stores) = (&mut *self.sweep, self.stores.as_mut().expect("it was tested"));
        stores.push(describe::rerun(sweep.b.module, &inst.pos, is_replayed));
        if is_replayed {
            sweep.map.insert(body.params[0], index);
            sweep.leave_undefined(inst.carried());
        }
        sweep.blocks_so_far = 1;
        sweep.b.open();
        let was_rerun = std::mem::replace(&mut sweep.is_rerun, true);
        sweep.splice(body);
        sweep.is_rerun = was_rerun;
        let forward = sweep.b.close(Vec::new(), Vec::new());
        let seeds: Vec<(Value, Value)> = entering.0.iter().copied().zip(entering.1.iter().copied()).collect();
        let (forward, back) = reverse_block(sweep, (body, forward), true, &seeds, leaving, stores);
        self.bind(&before);

        let b = &mut self.sweep.b;
        let takes_blocks = forward
            .any(|inner| matches!(inner.op, Op::Reserve | Op::Allocate(Allocator::Tape | Allocator::Shadow)));
        let mark = takes_blocks.then(|| b.value(Op::Mark, &[], Ty::VOID.pointer()));
        let notes = |b: &mut Builder, op| (!is_replayed).then(|| b.effect(Op::Notes(op), &[]));
        notes(b, NoteOp::Rewind);
        forward.insts.into_iter().chain(back.insts).for_each(|inner| b.append(inner));
        notes(b, NoteOp::Finish);
        mark.into_iter().for_each(|mark| b.effect(Op::Release, &[mark]));
        b.close(Vec::new(), back.yields)
    }

    fn bind(&mut self, bindings: &[Binding]) {
        for &(old, new, dual) in bindings {
            self.sweep.map.insert(old, new);
            self.sweep.duals.extend(dual.map(|dual| (old, dual)));
        }
    }
}
