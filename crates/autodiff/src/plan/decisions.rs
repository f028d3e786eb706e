//! What is run again and what is loaded again. It is decided on the whole forward sweep, before any of it is changed.

use gradsmith_analysis::{Checkpoints, Origins};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::copies::{self, Copies};
use super::liveness::Liveness;
use super::replay;
use super::undo::{self, Undone};
use crate::context::{Context, OverlapCheck};
use crate::linearised::Provenance;
use crate::overlap::is_check;
use crate::sweeps::Sweeps;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rerun {
    /// The iterations do not depend on each other.
    Replay,
    /// Nor do they, as far as the residuals go. But the forward sweep needs the loop too.
    Twice,
    /// The iterations run again in segments, each from a checkpoint.
    Checkpoint,
}

/// How long the memory that each load reads stays as it is. Loads are named by their results.
#[derive(Default)]
pub(super) struct Loads {
    /// Those that the reverse sweep may repeat.
    pub repeatable: FxHashSet<Value>,
    /// For others: for how many of the loops around them.
    pub steady_loops: FxHashMap<Value, usize>,
}

#[derive(Default)]
pub(super) struct Decisions {
    pub reruns: FxHashMap<InstId, Rerun>,
    /// The instructions whose memory a checkpoint must hold.
    pub noted: FxHashSet<InstId>,
    /// Those that an iteration leaves out when it runs again.
    pub once: FxHashSet<InstId>,
    /// For each loop that runs twice: the stores that only its first run makes.
    pub outputs: FxHashMap<InstId, FxHashSet<InstId>>,
    /// What the residuals, the effects and the path depend on.
    pub needed: FxHashSet<Value>,
    pub copies: Copies,
    pub undone: Undone,
    pub loads: Loads,
}

impl Decisions {
    pub fn make(
        context: Context,
        id: FuncId,
        provenance: &Provenance,
        checkpoints: &Checkpoints,
        sweeps: &Sweeps,
    ) -> Decisions {
        let Context { module, request, facts, .. } = context;
        let (forward, mut decisions) = (&sweeps.forward, Decisions::default());
        forward.body.walk(&mut |inst| {
            let original = provenance.original(inst);
            let is_earlier_slot =
                matches!(inst.op, Op::TableSlot { level, .. } if level < request.recipe.level());
            decisions
                .noted
                .extend((checkpoints.noted.contains(&original.id) || is_earlier_slot).then_some(inst.id));
            decisions
                .once
                .extend((provenance.checks.contains(&inst.id) || is_check(inst.op)).then_some(inst.id));
            if inst.op == Op::Load && !forward.values.ty(inst.args[0]).points_to_volatile() {
                decisions.loads.repeatable.extend(facts.is_stable(original).then(|| inst.result()));
                decisions.loads.steady_loops.insert(inst.result(), facts.steady_loops(original));
            }
        });
        if !forward.body.any(|inst| inst.op.is_loop()) {
            return decisions;
        }

        let (origins, liveness) =
            (Origins::new(module, forward), Liveness::of(&forward.body, &sweeps.reverse));
        let Decisions { reruns, once, outputs, copies, undone, loads, .. } = &mut decisions;
        reruns.extend(checkpoints.loops.iter().map(|&id| (id, Rerun::Checkpoint)));
        // A replayed iteration gives up its memory before a hook could read it. Nor would a check for
        // overlaps see its accesses in time.
        let is_observed =
            context.overlap_check != OverlapCheck::None || request.recipe.hooks.finish.is_some();
        if module.tuning.replay && sweeps.is_joined && !is_observed {
            for (id, (rerun, stores)) in replay::find(module, &origins, &liveness, &loads.repeatable) {
                reruns.insert(id, rerun);
                outputs.insert(id, stores);
            }
        }

        let mut saved = liveness.operands_of_slopes(&origins.definitions);
        saved.retain(|value| !loads.repeatable.contains(value));
        if module.tuning.snapshots && !facts.is_on_gpu(id) {
            *copies = copies::find(&origins, &saved, &loads.steady_loops, once, &|inst| {
                reruns.contains_key(&inst.id)
            });
            loads.repeatable.extend(copies.values().flatten().flat_map(copies::Stencil::loads));
            saved.retain(|value| !loads.repeatable.contains(value));
        }
        // A segment leaves memory as it found it, and not wound back. One thread might wind back what another has
        // still to read.
        if module.tuning.rewind && checkpoints.loops.is_empty() && !forward.is_parallel() {
            *undone = undo::find(&origins, &saved, sweeps.is_joined);
            loads.repeatable.extend(&undone.loads);
            // A second run would not find what those stores overwrote.
            reruns.retain(|id, _| outputs[id].is_disjoint(&undone.stores));
        }
        decisions.needed = liveness.needed;
        decisions
    }
}
