//! Finds the loops whose iterations the reverse sweep can run by themselves: no residual depends on what one passes to
//! the next, and the memory that they read lasts. If something else needs what such a loop computes, it runs twice, and
//! that must cost less than its tape would.

use std::cell::OnceCell;

use gradsmith_analysis::{Definitions, Escape, Origins, Use, UseKind};
use gradsmith_ir::*;
use gradsmith_optimize::{USUAL_LENGTH, time_of};
use rustc_hash::{FxHashMap, FxHashSet};

use super::decisions::Rerun;
use super::liveness::Liveness;
use super::scratch::is_written_first;

/// What it costs to keep a number and fetch it, in simple instructions. Where each iteration keeps a whole loop's
/// worth, the tape soon outgrows the caches.
const COST_OF_A_NUMBER: f64 = 5.0;
const COST_IN_BULK: f64 = 24.0;

/// Returns for each loop why it runs again, and the stores that it then leaves out.
pub(super) fn find(
    module: &Module,
    origins: &Origins,
    liveness: &Liveness,
    repeatable: &FxHashSet<Value>,
) -> FxHashMap<InstId, (Rerun, FxHashSet<InstId>)> {
    let is_seen = |inst: &Inst| match inst.op.effects().writes {
        Touched::Nothing => false,
        Touched::Scalar(address) | Touched::Within(address) => origins.block(inst.args[address]).is_none(),
        Touched::Anything => !inst.op.synchronises() && !module.never_continues(inst.op),
    };
    let (body, mut found) = (&origins.definitions.function.body, FxHashMap::default());
    let finder = Finder {
        module,
        origins,
        escape: OnceCell::new(),
        liveness,
        operands: liveness.operands_of_slopes(&origins.definitions),
        repeatable,
        has_effects: body.any(is_seen),
    };
    body.walk(&mut |inst| found.extend(finder.rerun(inst).map(|rerun| (inst.id, rerun))));
    found
}

struct Finder<'a, 'o> {
    module: &'o Module,
    origins: &'o Origins<'a>,
    escape: OnceCell<Escape<'a, 'o>>,
    liveness: &'o Liveness,
    operands: FxHashSet<Value>,
    repeatable: &'o FxHashSet<Value>,
    /// The function does something that must not happen if a loop before it throws.
    has_effects: bool,
}

impl Finder<'_, '_> {
    fn rerun(&self, inst: &Inst) -> Option<(Rerun, FxHashSet<InstId>)> {
        let values = self.origins.definitions.values();
        if !matches!(inst.op, Op::For { .. } | Op::Team)
            || inst.results.iter().any(|&own| !values.ty(own).is_float())
        {
            return None;
        }
        let (body, mut inside) = (&inst.blocks[0], FxHashSet::default());
        body.for_each_definition(&mut |value| _ = inside.insert(value));
        let is_made = |origin: &Value| inside.contains(origin) && self.origins.definitions.is_fresh(*origin);
        let is_own = |address| self.origins.all(address).iter().all(is_made);
        // A store that the second run leaves out must not reach a block of the iteration's own.
        let hides_blocks = body.any(|inner| inner.op == Op::Store && values.ty(inner.args[1]).is_pointer());
        let is_foreign = |address| {
            self.origins
                .all(address)
                .iter()
                .all(|origin| !(is_made(origin) || (hides_blocks && inside.contains(origin))))
        };
        let is_repeatable = |inner: &Inst| match inner.op {
            Op::Load | Op::Store if values.ty(inner.args[0]).points_to_volatile() => false,
            Op::Store => {
                is_own(inner.args[0]) || (!values.ty(inner.args[1]).is_pointer() && is_foreign(inner.args[0]))
            }
            Op::Free(_) | Op::Own(_) | Op::Disown => is_own(inner.args[0]),
            Op::TableSlot { insert: false, .. }
            | Op::Load
            | Op::Allocate(_)
            | Op::If
            | Op::For { .. }
            | Op::Loop { .. }
            | Op::Team => true,
            Op::Sync(SyncOp::TeamSize) | Op::Border(BorderOp::Insist) => true,
            Op::BARRIER => inst.is_team(),
            op => op.is_pure() || self.module.never_continues(op),
        };
        if body.any(|inner| !is_repeatable(inner)) {
            return None;
        }

        let (mut is_scratch, mut outputs) = (FxHashMap::default(), FxHashSet::default());
        body.walk(&mut |inner| {
            if inner.op == Op::Store && !is_own(inner.args[0]) {
                let block = self.origins.of(inner.args[0]);
                let test = || self.is_private_to(inst, block) && is_written_first(self.origins, body, block);
                outputs.extend((!*is_scratch.entry(block).or_insert_with(test)).then_some(inner.id));
            }
        });
        let needed = self.liveness.needed_without(body, &outputs);
        let is_lost = |load: &Inst| {
            let lasts = self.repeatable.contains(&load.result()) || is_own(load.args[0]);
            !lasts && is_scratch.get(&self.origins.of(load.args[0])) != Some(&true)
        };
        if inst.carried().iter().any(|sum| needed.contains(sum))
            || body.any(|inner| inner.op == Op::Load && needed.contains(&inner.result()) && is_lost(inner))
        {
            return None;
        }
        let is_wanted = !outputs.is_empty()
            || inst.results.iter().any(|result| self.liveness.needed.contains(result))
            || body.any(|inner| inner.op == Op::Load && is_lost(inner))
            || (self.has_effects && body.any(|inner| self.module.never_continues(inner.op)));
        if !is_wanted {
            return Some((Rerun::Replay, outputs));
        }
        let is_parallel = self.origins.definitions.function.is_parallel();
        (!is_parallel && self.is_cheaper_twice(body, &needed)).then_some((Rerun::Twice, outputs))
    }

    fn is_cheaper_twice(&self, body: &Block, needed: &FxHashSet<Value>) -> bool {
        // What the reverse sweep would recompute anyway costs nothing more.
        let mut kept = Vec::new();
        body.walk(&mut |inst| {
            let is_cheap = match inst.op {
                Op::Load => self.repeatable.contains(&inst.result()),
                Op::Binary(op) => op != BinaryOp::Div,
                op => op.is_pure() && !matches!(op, Op::Math(_)),
            };
            let defined = inst.results.iter().chain(inst.blocks.iter().flat_map(|block| &block.params));
            kept.extend(defined.filter(|value| !is_cheap && self.operands.contains(value)));
        });
        let [work, numbers] = self.weigh(body, needed, &kept.into_iter().collect());
        work < numbers * if numbers >= USUAL_LENGTH { COST_IN_BULK } else { COST_OF_A_NUMBER }
    }

    /// The time to run it again, and how many numbers it would keep.
    fn weigh(&self, block: &Block, needed: &FxHashSet<Value>, kept: &FxHashSet<Value>) -> [f64; 2] {
        let values = self.origins.definitions.values();
        let count = |defined: &[Value]| defined.iter().filter(|value| kept.contains(value)).count() as f64;
        let mut sums = [0.0, count(&block.params)];
        for inst in &block.insts {
            let bounds = matches!(inst.op, Op::For { .. })
                .then(|| values.as_int(inst.args[0]).zip(values.as_int(inst.args[1])));
            let times = match bounds.flatten() {
                Some((low, high)) => high.saturating_sub(low).max(0) as f64,
                None if inst.op.is_loop() => USUAL_LENGTH,
                None => 1.0,
            };
            for nested in inst.blocks.iter().map(|nested| self.weigh(nested, needed, kept)) {
                sums = [0, 1].map(|part| sums[part] + times * nested[part]);
            }
            let runs = inst.results.is_empty() || inst.results.iter().any(|result| needed.contains(result));
            sums = [sums[0] + f64::from(runs) * time_of(inst, values)[0], sums[1] + count(&inst.results)];
        }
        sums
    }

    /// Whether the block lasts until the reverse sweep, nothing after this loop reads it, and none learns its address.
    fn is_private_to(&self, owner: &Inst, block: Value) -> bool {
        let lasts = self.origins.block(block).is_some_and(|made| {
            matches!(made.op, Op::Local { .. } | Op::Allocate(Allocator::Tape | Allocator::Shadow))
        });
        let mut harmless = FxHashSet::default();
        owner.walk(&mut |inner| _ = harmless.insert(inner.id));
        // A constructor may fill the block from its first element.
        let body = &self.origins.definitions.function.body;
        for earlier in body.insts.iter().take_while(|inst| {
            inst.id != owner.id && !inst.blocks.iter().any(|own| own.any(|inner| inner.id == owner.id))
        }) {
            let is_kept = |inner: &Inst| inner.results.iter().any(|result| self.operands.contains(result));
            earlier.walk(&mut |inner| harmless.extend((!is_kept(inner)).then_some(inner.id)));
        }
        let is_private = |used: &Use| match used.kind {
            UseKind::Load => harmless.contains(&used.inst.id),
            UseKind::Merge(into) => self.origins.of(into) == block,
            _ => true,
        };
        let escape = self.escape.get_or_init(|| Escape::new(self.origins));
        lasts && escape.uses_through_merges(block).is_some_and(|uses| uses.iter().all(is_private))
    }
}
