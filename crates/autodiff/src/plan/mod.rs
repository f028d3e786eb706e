//! Decides how the reverse sweep gets each residual, in place of the stack on which transposing passes them all.
//!
//! In order of preference, a residual is
//! - made again just before it is used, by running its iteration again (`rerun`): that of a loop whose iterations
//!   are separate, if that costs less (`replay`), or of one with `checkpoints`;
//! - loaded again: from memory that has not changed, from a copy of an array (`copies`), or once the stores that
//!   overwrote it are undone (`undo`);
//! - recomputed, if that is cheap or it is part of a slope;
//! - stored: in a variable, in a buffer that is sized before its loops, or on the stack (`storage`).

mod checkpoints;
mod copies;
mod decisions;
mod deferred;
mod describe;
mod layout;
mod liveness;
mod recall;
mod record;
mod replay;
mod rerun;
mod scratch;
mod storage;
mod touches;
mod undo;

use gradsmith_analysis::Checkpoints;
use gradsmith_ir::*;
use gradsmith_optimize::remove_dead_code_in;
use rustc_hash::FxHashSet;

use crate::context::Context;
use crate::editing::{build_block, move_block};
use crate::linearised::Provenance;
use crate::sweeps::{Mirrors, Sweeps};
use decisions::{Decisions, Rerun};
use layout::Layout;
use rerun::Taken;
use storage::Storage;

/// Returns what is stored, in words.
pub(crate) fn plan(
    context: Context,
    id: FuncId,
    provenance: &Provenance,
    checkpoints: &Checkpoints,
    sweeps: &mut Sweeps,
) -> Vec<String> {
    let module = context.module;
    take_off_stack(sweeps);
    sink_slopes(module, &provenance.slopes, sweeps);
    let decisions = Decisions::make(context, id, provenance, checkpoints, sweeps);
    undo::apply(module, &decisions.undone, sweeps);

    let Sweeps { forward: Function { name, body, values, .. }, reverse, is_joined, mirrors, .. } = sweeps;
    let mut planner = Planner { module, name, values, mirrors, decisions: &decisions, stores: Vec::new() };
    planner.pair(body, reverse, *is_joined);
    planner.stores
}

/// From here on the reverse sweep names the forward sweep's values, in scope or not.
fn take_off_stack(Sweeps { forward, reverse, popped, .. }: &mut Sweeps) {
    for (block, op) in [(&mut forward.body, Op::Push), (reverse, Op::Pop)] {
        block.retain(&mut |inst| inst.op != op);
        block.replace_uses(&|value| popped.get(&value).copied().unwrap_or(value));
    }
    popped.clear();
}

/// A slope costs the same in either sweep, and its operands are more often at hand than it is.
fn sink_slopes(module: &Module, slopes: &FxHashSet<Value>, Sweeps { forward, reverse, .. }: &mut Sweeps) {
    let Function { body, values, .. } = forward;
    let definitions = body.definitions();
    let sunk = |b: &mut Builder, value: &mut Value| {
        *value =
            rebuilt(b, *value, &|part| definitions.get(&part).copied().filter(|_| slopes.contains(&part)));
    };
    let (params, old) = (std::mem::take(&mut reverse.params), std::mem::take(reverse));
    *reverse = build_block(module, values, params, |b| {
        move_block(b, old, &mut |b, inst| inst.args.iter_mut().for_each(|arg| sunk(b, arg)))
    });
}

fn rebuilt<'i>(b: &mut Builder, value: Value, definition: &impl Fn(Value) -> Option<&'i Inst>) -> Value {
    let Some(inst) = definition(value) else { return value };
    let args: Vec<Value> = inst.args.iter().map(|&arg| rebuilt(b, arg, definition)).collect();
    b.value(inst.op, &args, b.ty(value))
}

struct Planner<'p> {
    module: &'p Module,
    name: &'p str,
    values: &'p mut Values,
    mirrors: &'p mut Mirrors,
    decisions: &'p Decisions,
    stores: Vec<String>,
}

impl Planner<'_> {
    /// Makes all that `reverse` uses of `forward` reach it. An iteration that is run again is such a pair too.
    fn pair(&mut self, forward: &mut Block, reverse: &mut Block, is_joined: bool) {
        let Planner { module, decisions, .. } = *self;
        remove_dead_code_in(reverse);
        let moved = rerun::take_iterations(module, self.values, self.mirrors, decisions, forward, reverse);
        let described = self.stores.len();
        self.rerun_in(reverse, &mut { moved });
        copies::apply(module, self.values, &decisions.copies, forward);
        remove_dead_code_in(reverse);

        let layout = Layout::new(
            forward,
            is_joined,
            reverse.params.clone(),
            self.values.intern(Ty::INT, Const::Int(0)),
        );
        let mut residuals = Vec::new();
        reverse.for_each_use(&mut |value| residuals.extend(layout.defines(value).then_some(value)));
        let storage = Storage::choose(&layout, self.values, &decisions.loads, residuals);
        self.stores.splice(
            described..described,
            describe::storage(module, self.values, &storage, &layout, self.name),
        );
        recall::recall(module, self.values, self.mirrors, &layout, &storage, reverse);
        record::record(module, self.values, &layout, &storage, forward);
    }

    fn rerun_in(&mut self, reverse: &mut Block, moved: &mut rerun::Iterations) {
        for mirror in &mut reverse.insts {
            match moved.remove(&mirror.id) {
                None => mirror.blocks.iter_mut().for_each(|nested| self.rerun_in(nested, moved)),
                Some(Taken::Iteration(mut iteration)) => {
                    self.stores.push(describe::rerun(self.module, &mirror.pos, iteration.kind));
                    let params = std::mem::take(&mut mirror.blocks[0].params);
                    self.pair(&mut iteration.body, &mut mirror.blocks[0], true);
                    mirror.blocks[0].params = params;
                    iteration.join(self.module, self.values, mirror);
                }
                Some(Taken::Steps(steps, left_out)) => {
                    self.stores.push(describe::rerun(self.module, &mirror.pos, Rerun::Checkpoint));
                    let noted = &self.decisions.noted;
                    let mut segment =
                        steps.segment(self.module, self.values, self.mirrors, mirror, [noted, &left_out]);
                    self.pair(&mut segment.forward, &mut segment.reverse, true);
                    segment.join(self.module, self.values, mirror);
                }
            }
        }
    }
}
