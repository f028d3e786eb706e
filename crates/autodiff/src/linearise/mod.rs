//! Linearises a function: the original's instructions, each once, and beside them a program that is linear in the
//! tangents. Run as it is, that is forward mode.

mod accesses;
mod arithmetic;
mod bends;
mod blocks;
mod calls;
mod messages;
mod parallel;
mod primitives;
mod relative;
mod reports;
mod rule_arrays;
mod rules;
mod slopes;
mod stand_ins;

use gradsmith_ir::*;

use crate::context::Context;
use crate::duals::{Duals, Observer};
use crate::linearised::Linearised;

pub(crate) fn linearise<'a>(
    context: Context<'a>,
    id: FuncId,
    observers: Vec<Box<dyn Observer<'a> + 'a>>,
) -> Linearised<'a> {
    let (old, mut lineariser) =
        (&context.instances.functions[id], Lineariser { duals: Duals::new(context, id), observers });
    let active =
        |values: &'a [Value]| values.iter().copied().filter(|&value| context.facts.is_active(id, value));

    let mut params = lineariser.declare(&old.body.params);
    params.extend(active(&old.body.params).map(|param| lineariser.duals.declare_dual(param)));
    old.body.params.iter().for_each(|&param| lineariser.duals.mark_dual(param));
    let mut results = lineariser.splice(&old.body);
    lineariser.observe(|observer, duals| observer.finish(duals));

    let mut duals = lineariser.duals;
    // The adjoint of a container that is passed by value is no seed.
    let is_seeded = |own: &&Container| {
        let all = context.module.declarations[context.request.function].all_parameters();
        id == context.instances.root && own.is_tabled && all[own.parameter].passing != Passing::Object
    };
    for container in context.request.recipe.containers.iter().filter(is_seeded) {
        duals.give_transposed_effect(|b| {
            let number = b.int(Ty::INT, container.parameter as i64);
            b.runtime("keyed::seed", true, &[number], Ty::VOID);
        });
    }
    for result in active(&old.body.yields) {
        duals.linear.results.extend(old.values.ty(result).is_float().then_some(results.len()));
        results.push(duals.dual(result));
    }
    let is_tangent = |position: usize| duals.linear.tangents.contains(params[position]);
    duals.linear.passed_again = calls::passed_again(&duals, id, &params, is_tangent);

    let Duals { b, map, linear, mut provenance, .. } = duals;
    // A slope may have turned out to be something that the original computes too.
    old.values
        .all()
        .filter_map(|value| map.get(value))
        .for_each(|value| _ = provenance.slopes.remove(&value));
    provenance.slopes.extend(&provenance.choices);
    Linearised { function: b.finish_like(old, params, results), linear, provenance }
}

struct Lineariser<'a> {
    duals: Duals<'a>,
    observers: Vec<Box<dyn Observer<'a> + 'a>>,
}

impl<'a> Rewrite<'a> for Lineariser<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        self.duals.parts()
    }

    fn inst(&mut self, inst: &'a Inst) {
        self.observe(|observer, duals| observer.before(duals, inst));
        self.apply_rule(inst);
        self.observe(|observer, duals| observer.after(duals, inst));
    }
}

impl<'a> Lineariser<'a> {
    fn observe(&mut self, mut act: impl FnMut(&mut dyn Observer<'a>, &mut Duals<'a>)) {
        let Lineariser { duals, observers } = self;
        let (depth, before) = (duals.b.depth(), duals.b.insts_at(duals.b.depth()).len());
        observers.iter_mut().for_each(|observer| act(observer.as_mut(), duals));
        // The original's own code may come to share what is pure.
        let added = duals.b.insts_at(depth)[before..].iter().filter(|inst| !inst.op.is_pure());
        duals.provenance.checks.extend(added.map(|inst| inst.id));
    }

    fn apply_rule(&mut self, inst: &'a Inst) {
        let duals = &mut self.duals;
        if let Some(step) = duals.context.module.message_step(inst.op) {
            return messages::step(duals, inst, step);
        }
        match inst.op {
            Op::If | Op::For { .. } | Op::Loop { .. } | Op::Team | Op::Guard => self.region(inst),
            Op::Binary(_)
            | Op::Compare(_)
            | Op::Negate
            | Op::Not
            | Op::Convert
            | Op::Select
            | Op::Math(_)
            | Op::Chain
            | Op::Detach
            | Op::Graft
            | Op::Index
            | Op::Field(_)
            | Op::Decay
            | Op::View(_)
            | Op::Displace
            | Op::Distance
            | Op::Border(BorderOp::Side | BorderOp::Place | BorderOp::Spoil) => arithmetic::pure(duals, inst),
            Op::StandIn(op) => stand_ins::answer(duals, inst, op),
            Op::Load => accesses::load(duals, inst),
            Op::Store => accesses::store(duals, inst),
            Op::TableSlot { .. } => accesses::earlier_slot(duals, inst),
            Op::Local { .. } => blocks::local(duals, inst),
            Op::Allocate(allocator) => blocks::allocate(duals, inst, allocator),
            Op::Free(allocator) => blocks::free(duals, inst, allocator),
            Op::Reallocate => blocks::reallocate(duals, inst),
            Op::CopyBytes { .. } | Op::FillBytes => blocks::write_bytes(duals, inst),
            Op::Call(callee) => match duals.context.facts.operands(callee) {
                Some(operands) => primitives::call(duals, inst, callee, operands),
                None => calls::call(duals, inst, callee),
            },
            Op::CallOriginal(callee) if duals.context.facts.is_ruled(inst) => {
                rules::call(duals, inst, callee)
            }
            Op::CallVirtual(_) | Op::CallIndirect(_) => calls::call_unknown(duals, inst),
            Op::Sync(op) => parallel::sync(duals, inst, op),
            Op::Gpu(op) => parallel::gpu(duals, inst, op),
            // Analysis has refused a derivative that would pass through one of these.
            Op::CallOriginal(_)
            | Op::Throw { .. }
            | Op::Fail
            | Op::Dismiss
            | Op::Own(_)
            | Op::Disown
            | Op::BlockSize
            | Op::Border(BorderOp::Insist | BorderOp::Keep)
            | Op::Runtime { .. } => duals.copy(inst),
            Op::Accumulate
            | Op::Array(_)
            | Op::Push
            | Op::Pop
            | Op::Reserve
            | Op::Mark
            | Op::Release
            | Op::Regrow
            | Op::Batch(_)
            | Op::Notes(_)
            | Op::Lanes(_)
            | Op::Redirect(_)
            | Op::GivenTranspose => unreachable!("{:?} is made only after the last linearisation", inst.op),
        }
    }

    /// Each active value that a branch or a loop passes on has its dual passed after all the others.
    fn region(&mut self, inst: &'a Inst) {
        let is_loop = inst.op.is_loop();
        let joined = if is_loop { inst.carried() } else { &inst.results };
        let active: Vec<usize> =
            (0..joined.len()).filter(|&index| self.duals.is_active(joined[index])).collect();
        let (mut args, mut blocks) = (self.get_all(&inst.args), Vec::new());
        // A destructor looks at shadows too.
        for &watched in inst.args.iter().filter(|_| inst.op == Op::Guard) {
            if self.duals.is_active(watched)
                && (self.duals.ty(watched).is_pointer() || !self.duals.context.is_reverse())
            {
                args.push(self.duals.dual(watched));
            }
        }
        for block in &inst.blocks {
            let mut params = self.declare(&block.params);
            for &index in active.iter().filter(|_| is_loop) {
                args.push(self.duals.dual(inst.initial()[index]));
                params.push(self.duals.declare_dual(inst.carried()[index]));
            }
            self.duals.b.open_for(inst.op);
            let mut yields = self.splice(block);
            yields.extend(active.iter().map(|&index| self.duals.dual(inst.yielded(block)[index])));
            blocks.push(self.duals.b.close(params, yields));
        }
        let mut results = self.declare(&inst.results);
        results.extend(active.iter().map(|&index| self.duals.declare_dual(inst.results[index])));
        self.duals.b.pos = inst.pos.clone();
        let is_last = self.duals.context.is_last_sweep();
        self.duals.b.replace(
            inst,
            if is_last { inst.op.without_checkpoints() } else { inst.op },
            args,
            results,
            blocks,
        );
    }
}
