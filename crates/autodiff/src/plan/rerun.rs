//! Moves the body of a loop to its mirror, where each iteration runs just before it is reversed. So nothing is stored
//! across the loop. The forward sweep keeps a copy only if it needs what the loop computes.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::decisions::{Decisions, Rerun};
use super::deferred::{self, Sum};
use super::liveness;
use crate::editing::{add_like, build_block, move_block};
use crate::sweeps::Mirrors;

/// By the id of the mirror.
pub(super) type Iterations = FxHashMap<InstId, Iteration>;

pub(super) struct Iteration {
    pub kind: Rerun,
    /// It yields the next values of `sums`.
    pub body: Block,
    index: Option<Value>,
    sums: Vec<Sum>,
}

/// Takes the bodies of the outermost loops that run again.
pub(super) fn take_iterations(
    module: &Module,
    values: &mut Values,
    mirrors: &Mirrors,
    decisions: &Decisions,
    forward: &mut Block,
    reverse: &mut Block,
) -> Iterations {
    let mut reruns = FxHashMap::default();
    reverse.walk(&mut |mirror| {
        let rerun = mirrors
            .regions
            .get(&mirror.id)
            .and_then(|id| Some((*id, (mirror.id, *decisions.reruns.get(id)?))));
        reruns.extend(rerun);
    });
    if reruns.is_empty() {
        return Iterations::default();
    }
    let mirror_if_replayed =
        |inst: &Inst| reruns.get(&inst.id).filter(|own| own.1 == Rerun::Replay).map(|own| own.0);
    let returned = liveness::sources(forward, forward.yields.clone());
    let sums = deferred::defer_sums(module, values, &mirror_if_replayed, &returned, forward, reverse);

    let mut left_out = FxHashMap::default();
    forward.walk(&mut |inst| {
        let is_left_out = mirror_if_replayed(inst).is_some()
            && (sums.contains_key(&inst.id) || !inst.results.iter().any(|result| returned.contains(result)));
        left_out.extend(is_left_out.then(|| (inst.id, inst.results.clone())));
    });
    let mut taker = Taker {
        module,
        values,
        decisions,
        reruns,
        sums,
        left_out,
        gone: FxHashSet::default(),
        taken: Iterations::default(),
    };
    taker.block(forward);
    let Taker { gone, mut taken, .. } = taker;
    for block in taken.values_mut().map(|iteration| &mut iteration.body).chain([forward]) {
        leave_undefined(values, block, &gone);
    }
    taken
}

struct Taker<'t> {
    module: &'t Module,
    values: &'t mut Values,
    decisions: &'t Decisions,
    /// For each loop that runs again: its mirror, and why.
    reruns: FxHashMap<InstId, (InstId, Rerun)>,
    sums: FxHashMap<InstId, Vec<Sum>>,
    /// The results of the loops that the forward sweep leaves out.
    left_out: FxHashMap<InstId, Vec<Value>>,
    /// The values that have lost their definitions. Only dead code uses them.
    gone: FxHashSet<Value>,
    taken: Iterations,
}

impl Taker<'_> {
    fn block(&mut self, block: &mut Block) {
        block.insts.retain_mut(|inst| {
            let Some(&(mirror, kind)) = self.reruns.get(&inst.id) else {
                inst.blocks.iter_mut().for_each(|nested| self.block(nested));
                return true;
            };
            let (stays, (_, own_params, _)) = (!self.left_out.contains_key(&inst.id), inst.carried_start());
            let mut body = std::mem::take(&mut inst.blocks[0]);
            if stays {
                inst.blocks[0] = self.first_run(inst, &body, kind);
            }
            let (sums, carried) =
                (self.sums.remove(&inst.id).unwrap_or_default(), body.params.split_off(own_params));
            body.yields = sums.iter().map(|sum| body.yields[sum.position]).collect();
            // A segment starts from the values that the first run carried into it.
            let mut unset: FxHashSet<Value> = carried.into_iter().filter(|_| kind == Rerun::Replay).collect();
            sums.iter().for_each(|sum| _ = unset.remove(&sum.carried));
            body.retain(&mut |inner| {
                let is_dropped = self.decisions.once.contains(&inner.id);
                unset.extend(inner.results.iter().filter(|_| is_dropped));
                !is_dropped
            });
            leave_undefined(self.values, &mut body, &unset);
            self.gone.extend(inst.results.iter().filter(|_| !stays));
            self.taken.insert(mirror, Iteration { kind, index: body.params.pop(), body, sums });
            stays
        });
    }

    /// A copy of the body that stores no residual, and gives back the blocks that it takes from the tape.
    fn first_run(&mut self, repeat: &Inst, body: &Block, kind: Rerun) -> Block {
        let (mut copy, mut unset) = (body.clone(), FxHashSet::default());
        copy.retain(&mut |inst| self.left_out.get(&inst.id).map(|results| unset.extend(results)).is_none());
        leave_undefined(self.values, &mut copy, &unset);
        let (mut renamed, carried) = (FxHashMap::default(), &body.params[repeat.carried_start().1..]);
        copy.for_each_definition(&mut |old| {
            renamed.extend((!carried.contains(&old)).then(|| (old, add_like(self.values, old))));
        });
        copy.rename(&|value| renamed.get(&value).copied().unwrap_or(value));

        let (noted, params) = (&self.decisions.noted, std::mem::take(&mut copy.params));
        let mut first_run = build_block(self.module, self.values, params, |b| {
            b.pos = repeat.pos.clone();
            (kind == Rerun::Checkpoint).then(|| b.effect(Op::Notes(NoteOp::Begin), &[]));
            let mark = (kind == Rerun::Checkpoint || takes_blocks(&copy))
                .then(|| b.value(Op::Mark, &[], Ty::VOID.pointer()));
            let yields = move_block(b, copy, &mut |b, inst| match &mut inst.op {
                _ if kind != Rerun::Checkpoint || !noted.contains(&inst.id) => {}
                // An earlier sweep's tangent that is not in the table yet is 0. It gets its entry now, so that the 0
                // is noted: the second run would otherwise find the entry that later code makes, with a later value.
                Op::TableSlot { insert, .. } => *insert = true,
                _ => b.effect(Op::Notes(NoteOp::Touch), &inst.args[..1]),
            });
            mark.into_iter().for_each(|mark| b.effect(Op::Release, &[mark]));
            yields
        });
        self.module.renumber(&mut first_run);
        first_run
    }
}

impl Iteration {
    /// Puts it ahead of the mirror's own instructions.
    pub fn join(self, module: &Module, values: &mut Values, mirror: &mut Inst) {
        let Iteration { kind, mut body, index, sums } = self;
        let reverse = std::mem::take(&mut mirror.blocks[0]);
        let mut params = reverse.params;
        params[0] = index.unwrap_or(params[0]);
        params.splice(1..1, sums.iter().map(|sum| sum.carried));
        let notes = |b: &mut Builder, op| (kind == Rerun::Checkpoint).then(|| b.effect(Op::Notes(op), &[]));
        mirror.blocks[0] = build_block(module, values, params, |b| {
            b.pos = mirror.pos.clone();
            let mark = takes_blocks(&body).then(|| b.value(Op::Mark, &[], Ty::VOID.pointer()));
            notes(b, NoteOp::Rewind);
            body.insts.drain(..).chain(reverse.insts).for_each(|inst| b.place(inst));
            notes(b, NoteOp::Finish);
            mark.into_iter().for_each(|mark| b.effect(Op::Release, &[mark]));
            [body.yields, reverse.yields].concat()
        });
        if let (Op::For { descending, .. }, false) = (&mut mirror.op, sums.is_empty()) {
            *descending = !*descending;
        }
        let (start, ..) = mirror.carried_start();
        mirror.args.splice(start..start, sums.iter().map(|sum| sum.initial));
        mirror.results.splice(0..0, sums.iter().map(|sum| sum.total));
    }
}

fn takes_blocks(block: &Block) -> bool {
    block.any(|inst| matches!(inst.op, Op::Reserve | Op::Allocate(Allocator::Tape | Allocator::Shadow)))
}

fn leave_undefined(values: &mut Values, block: &mut Block, gone: &FxHashSet<Value>) {
    let mut stand_ins = FxHashMap::default();
    block.for_each_use(&mut |value| {
        stand_ins
            .extend(gone.contains(&value).then(|| (value, values.intern(values.ty(value), Const::Undefined))))
    });
    block.replace_uses(&|value| stand_ins.get(&value).copied().unwrap_or(value));
}
