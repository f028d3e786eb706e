//! Finds the loops whose stretches can run a second time, on the way back, from notes of what they touched.
//! The forward sweep takes those notes.

use gradsmith_ir::*;
use gradsmith_optimize::Origins;
use rustc_hash::FxHashSet;

use crate::Context;
use crate::analysis::InstKey;
use crate::refusal::Refusal;
use crate::sweep::Sweep;

const PASSES_MEMORY_ON: &str = "one trip may allocate memory that the next one uses";

#[derive(Default)]
pub(crate) struct Checkpoints {
    pub loops: FxHashSet<InstKey>,
    /// The loads and stores in those whose memory has to be noted.
    pub noted: FxHashSet<InstKey>,
    /// For each loop that asks in vain.
    pub warnings: Vec<Diagnostic>,
}

pub(crate) fn find_checkpoints(context: Context, id: FuncId) -> Checkpoints {
    let (function, mut found) = (&context.instances.functions[id], Checkpoints::default());
    if context.request.mode != Mode::Gradient
        || !function.body.any(|inst| matches!(inst.op, Op::Checkpoint { .. }))
    {
        return found;
    }
    let origins = Origins::new(context.module, function);
    let mut nested = FxHashSet::default();
    function.body.walk(&mut |inst| {
        let is_mark = |inner: &Inst| inner.op == Op::Checkpoint { divided: true };
        let is_divided = inst.op.is_loop() && inst.blocks[0].insts.iter().any(is_mark);
        let outcome = match inst.op {
            // A later sweep may have inlined it. The stretch around it is stored whole.
            _ if nested.contains(&InstKey::of(inst)) => return,
            _ if is_divided && id == context.instances.root => noted_accesses(context, &origins, inst),
            // A callee's locals are gone when its loop would run again.
            op if is_divided || op == (Op::Checkpoint { divided: false }) => Err((inst, "its function is recursive, too large, or calls code with no definition")),
            _ => return,
        };
        match outcome {
            Ok(noted) => {
                inst.walk(&mut |inner| _ = nested.insert(InstKey::of(inner)));
                found.loops.insert(InstKey::of(inst));
                found.noted.extend(noted);
            }
            Err((cause, reason)) => {
                let message = format!("a loop that asks for checkpoints is stored whole, as {reason}");
                let help = "the derivative is right all the same; to save the memory, make the state's arrays before the loop, swap them or copy their elements rather than assign them, and move output out of the loop";
                let chain = context.instances.chain(id);
                found.warnings.push(Refusal::new(cause.pos.clone(), message, help).diagnostic(context.module, context.request, &chain));
            }
        }
    });
    found
}

/// Or else the instruction that stands in the way, and why.
fn noted_accesses<'a>(
    context: Context,
    origins: &Origins<'a>,
    stretches: &'a Inst,
) -> Result<Vec<InstKey>, (&'a Inst, &'static str)> {
    let Context { module, request, facts, .. } = context;
    let (function, body) = (origins.definitions.function, &stretches.blocks[0]);
    let (mut inside, mut within) = (FxHashSet::default(), FxHashSet::default());
    body.for_each_definition(&mut |value| _ = inside.insert(value));
    body.walk(&mut |inst| _ = within.insert(InstKey::of(inst)));
    let is_made_inside = |origin: &Value| inside.contains(origin) && origins.block(*origin).is_some();
    let is_own = |address| origins.all(address).iter().all(is_made_inside);
    let is_pointer = |value: Value| function.values.ty(value).is_pointer();
    let allocates = body.any(|inst| matches!(inst.op, Op::Allocate(_)));
    let may_be_own = |pointer| allocates && origins.all(pointer).iter().any(|origin| inside.contains(origin));
    if body.yields.iter().any(|&value| is_pointer(value) && may_be_own(value)) {
        let mut passed =
            body.yields.iter().filter(|&&value| is_pointer(value)).flat_map(|&value| origins.all(value));
        let made = passed.find(is_made_inside).and_then(|origin| origins.block(origin));
        return Err((made.unwrap_or(stretches), PASSES_MEMORY_ON));
    }
    if function.is_parallel() || request.recipe.venue != Venue::Host {
        return Err((stretches, "its function has OpenMP regions or uses the GPU"));
    }
    if request.recipe.hooks.finish.is_some() {
        return Err((stretches, "an estimate of the rounding error needs the values of every trip"));
    }

    let (mut noted, mut obstacle, mut is_after) = (Vec::new(), None, false);
    function.body.walk(&mut |inst| {
        is_after |= inst.op.is_loop() && inst.blocks[0].any(|inner| within.contains(&InstKey::of(inner)));
        let reason = match inst.op {
            Op::Free(_) | Op::Reallocate if !facts.is_on_tape(inst) && !is_own(inst.args[0]) => {
                "memory that it may read is freed here"
            }
            op if op.is_call()
                && is_after
                && !within.contains(&InstKey::of(inst))
                && may_free(context, op) =>
            {
                "memory that it may read may be freed in this call"
            }
            _ if !within.contains(&InstKey::of(inst)) => return,
            Op::Load if facts.is_stable(inst) && !function.values.ty(inst.args[0]).points_to_volatile() => {
                return;
            }
            Op::Load | Op::Store | Op::CopyBytes { .. } | Op::FillBytes
                if inst
                    .args
                    .iter()
                    .take(if matches!(inst.op, Op::CopyBytes { .. }) { 2 } else { 1 })
                    .all(|&address| is_own(address)) =>
            {
                return;
            }
            Op::Load | Op::Store if function.values.ty(inst.args[0]).points_to_volatile() => {
                "it accesses a volatile value here"
            }
            Op::Load | Op::Store if may_be_own(inst.args[0]) => {
                "it cannot be told here whether a trip has allocated this memory"
            }
            Op::Store if (is_pointer(inst.args[1]) && allocates) || facts.is_mixed(inst) => PASSES_MEMORY_ON,
            Op::Load | Op::Store => return noted.push(InstKey::of(inst)),
            Op::CopyBytes { .. } | Op::FillBytes | Op::Reallocate => "it writes raw bytes here",
            op if op.is_call() && !module.never_continues(op) => "this call cannot be made a second time",
            _ => return,
        };
        obstacle.get_or_insert((inst, reason));
    });
    obstacle.map_or(Ok(noted), Err)
}

/// The library frees nothing that it is not given, and is given nothing to free through a constant pointer.
fn may_free(context: Context, call: Op) -> bool {
    let Context { module, instances, facts, .. } = context;
    let frees = |inst: &Inst| match inst.op {
        Op::Free(_) | Op::Reallocate => !facts.is_on_tape(inst),
        Op::Call(_) => false,
        op => op.is_call() && may_free(context, op),
    };
    match call {
        Op::Call(callee) => callees_first(&instances.functions, [callee])
            .into_iter()
            .any(|id| instances.functions[id].body.any(frees)),
        Op::CallOriginal(callee) => {
            let callee = &module.declarations[callee];
            let owns_floats = |parameter: &Parameter| {
                parameter.ty.is_pointer()
                    && !parameter.ty.points_to_const()
                    && module.types.reaches_float(parameter.ty)
            };
            !callee.never_returns
                && (callee.effect == Effect::Unknown || callee.all_parameters().iter().any(owns_floats))
        }
        _ => true,
    }
}

impl<'a> Sweep<'a> {
    /// The shadows of pointers and sizes are state too. Those of numbers belong to the way back.
    pub fn note(&mut self, access: &Inst) {
        let (address, facts) = (access.args[0], self.context.facts);
        let has_state_in_shadow = facts.is_mirrored(access)
            || (self.ty(address).pointee().is_pointer() && facts.road(access).is_some());
        for address in
            [Some(self.get(address)), has_state_in_shadow.then(|| self.dual(address))].into_iter().flatten()
        {
            self.b.effect(Op::Notes(NoteOp::Touch), &[address]);
        }
    }

    /// An earlier sweep's tangent that is not in the table yet is 0. It gets its entry now, so that the 0 is noted:
    /// the second run would otherwise find the entry that later code makes, with a later value.
    pub fn noted_table_slot(&mut self, inst: &Inst, level: u8) {
        let args = self.get_all(&inst.args);
        let slot = self.b.value(Op::TableSlot { insert: true, level }, &args, self.ty(inst.result()));
        self.set(inst.result(), slot);
    }

    pub fn noted_stretch(&mut self, block: &'a Block) -> Vec<Value> {
        self.b.effect(Op::Notes(NoteOp::Begin), &[]);
        let mark = self.b.value(Op::Mark, &[], Ty::VOID.pointer());
        self.is_noting = true;
        let yields = self.splice(block);
        self.is_noting = false;
        self.b.effect(Op::Release, &[mark]);
        yields
    }
}
