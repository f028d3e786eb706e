//! Moves the body of a loop to its mirror, where each iteration runs just before it is reversed. So nothing is stored
//! across the loop. The forward sweep keeps a copy only if it needs what the loop computes.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::checkpoints::Steps;
use super::decisions::{Decisions, Rerun};
use super::deferred::{self, Sum};
use super::liveness;
use crate::editing::{add_like, build_block, move_block};
use crate::sweeps::Mirrors;

/// By the id of the mirror.
pub(super) type Iterations = FxHashMap<InstId, Taken>;

pub(super) enum Taken {
    Iteration(Iteration),
    /// With the loops that a run with no residuals leaves out.
    Steps(Steps, FxHashSet<InstId>),
}

pub(super) struct Iteration {
    pub kind: Rerun,
    /// It yields the next values of `sums`.
    pub body: Block,
    index: Option<Value>,
    sums: Vec<Sum>,
    has_outputs: bool,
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

    let mut left_out = FxHashSet::default();
    forward.walk(&mut |inst| {
        let is_left_out = mirror_if_replayed(inst).is_some()
            && (sums.contains_key(&inst.id) || !inst.results.iter().any(|result| returned.contains(result)));
        left_out.extend(is_left_out.then_some(inst.id));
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
        locals: Vec::new(),
    };
    taker.block(forward);
    let Taker { gone, mut taken, locals, .. } = taker;
    forward.insts.splice(0..0, locals);
    let bodies = taken.values_mut().map(|taken| match taken {
        Taken::Iteration(iteration) => &mut iteration.body,
        Taken::Steps(steps, _) => &mut steps.body,
    });
    for block in bodies.chain([forward]) {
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
    /// The loops that the forward sweep leaves out.
    left_out: FxHashSet<InstId>,
    /// The values that have lost their definitions. Only dead code uses them.
    gone: FxHashSet<Value>,
    taken: Iterations,
    locals: Vec<Inst>,
}

impl Taker<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut inst in std::mem::take(&mut block.insts) {
            match self.reruns.get(&inst.id).copied() {
                None => {
                    inst.blocks.iter_mut().for_each(|nested| self.block(nested));
                    block.insts.push(inst);
                }
                Some((mirror, Rerun::Checkpoint)) => block.insts.extend(self.take_steps(inst, mirror)),
                Some((mirror, kind)) => block.insts.extend(self.take_iteration(inst, mirror, kind)),
            }
        }
    }

    /// Returns what the forward sweep keeps.
    fn take_steps(&mut self, mut repeat: Inst, mirror: InstId) -> Vec<Inst> {
        let (module, decisions, mut body) =
            (self.module, self.decisions, std::mem::take(&mut repeat.blocks[0]));
        let copy = fresh_copy(self.values, &body, &self.left_out, &[]);
        leave_out(self.values, &mut body, &|inst| decisions.once.contains(&inst.id));
        let (steps, locals) = Steps::new(module, self.values, &repeat, body, &decisions.needed);
        let first_run = steps.first_run(module, self.values, copy, &decisions.noted);
        self.locals.extend(locals);
        self.taken.insert(mirror, Taken::Steps(steps, self.left_out.clone()));
        first_run
    }

    /// Returns the loop, if the forward sweep keeps it.
    fn take_iteration(&mut self, mut repeat: Inst, mirror: InstId, kind: Rerun) -> Option<Inst> {
        let (stays, (_, own_params, _)) = (!self.left_out.contains(&repeat.id), repeat.carried_start());
        let (outputs, mut body) =
            (&self.decisions.outputs[&repeat.id], std::mem::take(&mut repeat.blocks[0]));
        if stays {
            repeat.blocks[0] = self.first_run(&repeat, &body);
        }
        let (sums, carried) =
            (self.sums.remove(&repeat.id).unwrap_or_default(), body.params.split_off(own_params));
        body.yields = sums.iter().map(|sum| body.yields[sum.position]).collect();
        let unset = carried.into_iter().filter(|&own| sums.iter().all(|sum| sum.carried != own));
        leave_undefined(self.values, &mut body, &unset.collect());
        leave_out(self.values, &mut body, &|inst| {
            self.decisions.once.contains(&inst.id) || outputs.contains(&inst.id)
        });
        self.gone.extend(repeat.results.iter().filter(|_| !stays));
        let iteration =
            Iteration { kind, index: body.params.pop(), body, sums, has_outputs: !outputs.is_empty() };
        self.taken.insert(mirror, Taken::Iteration(iteration));
        stays.then_some(repeat)
    }

    /// A copy of the body that stores no residual, and gives back the blocks that it takes from the tape.
    fn first_run(&mut self, repeat: &Inst, body: &Block) -> Block {
        let mut copy =
            fresh_copy(self.values, body, &self.left_out, &body.params[repeat.carried_start().1..]);
        let params = std::mem::take(&mut copy.params);
        let mut first_run = build_block(self.module, self.values, params, |b| {
            b.pos = repeat.pos.clone();
            let mark = takes_blocks(&copy).then(|| b.value(Op::Mark, &[], Ty::VOID.pointer()));
            let yields = move_block(b, copy, &mut |_, _| {});
            mark.into_iter().for_each(|mark| b.effect(Op::Release, &[mark]));
            yields
        });
        self.module.renumber(&mut first_run);
        first_run
    }
}

/// A copy without some loops, which defines new values but for those that are `kept`. The ids are the old ones.
pub(super) fn fresh_copy(
    values: &mut Values,
    body: &Block,
    left_out: &FxHashSet<InstId>,
    kept: &[Value],
) -> Block {
    let (mut copy, mut renamed) = (body.clone(), FxHashMap::default());
    leave_out(values, &mut copy, &|inst| left_out.contains(&inst.id));
    copy.for_each_definition(&mut |old| {
        renamed.extend((!kept.contains(&old)).then(|| (old, add_like(values, old))))
    });
    copy.rename(&|value| renamed.get(&value).copied().unwrap_or(value));
    copy
}

fn leave_out(values: &mut Values, block: &mut Block, is_left_out: &impl Fn(&Inst) -> bool) {
    let mut unset = FxHashSet::default();
    block.retain(&mut |inst| {
        unset.extend(inst.results.iter().filter(|_| is_left_out(inst)));
        !is_left_out(inst)
    });
    leave_undefined(values, block, &unset);
}

impl Iteration {
    /// Puts it ahead of the mirror's own instructions.
    pub fn join(self, module: &Module, values: &mut Values, mirror: &mut Inst) {
        let Iteration { mut body, index, sums, has_outputs, .. } = self;
        let reverse = std::mem::take(&mut mirror.blocks[0]);
        let mut params = reverse.params;
        params[0] = index.unwrap_or(params[0]);
        params.splice(1..1, sums.iter().map(|sum| sum.carried));
        mirror.blocks[0] = build_block(module, values, params, |b| {
            b.pos = mirror.pos.clone();
            let mark = takes_blocks(&body).then(|| b.value(Op::Mark, &[], Ty::VOID.pointer()));
            body.insts.drain(..).chain(reverse.insts).for_each(|inst| b.place(inst));
            mark.into_iter().for_each(|mark| b.effect(Op::Release, &[mark]));
            [body.yields, reverse.yields].concat()
        });
        mirror.op = mirror.op.with_hints(|hints| hints.is_separate = !has_outputs);
        if let (Op::For { descending, .. }, false) = (&mut mirror.op, sums.is_empty()) {
            *descending = !*descending;
        }
        let (start, ..) = mirror.carried_start();
        mirror.args.splice(start..start, sums.iter().map(|sum| sum.initial));
        mirror.results.splice(0..0, sums.iter().map(|sum| sum.total));
    }
}

pub(super) fn takes_blocks(block: &Block) -> bool {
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
