//! Finds the loops whose iterations the reverse sweep can run by themselves: no residual and no effect depends on what
//! one passes to the next, and the memory that they read lasts.

use std::cell::OnceCell;

use gradsmith_analysis::{Definitions, Escape, Linear, Origins, Use, UseKind};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

pub(super) fn find(
    module: &Module,
    origins: &Origins,
    needed: &FxHashSet<Value>,
    repeatable: &FxHashSet<Value>,
) -> Vec<InstId> {
    let is_seen = |inst: &Inst| match inst.op.effects().writes {
        Touched::Nothing => false,
        Touched::Scalar(address) | Touched::Within(address) => origins.block(inst.args[address]).is_none(),
        Touched::Anything => !inst.op.synchronises() && !module.never_continues(inst.op),
    };
    let (body, mut found) = (&origins.definitions.function.body, Vec::new());
    let finder = Finder {
        module,
        origins,
        escape: OnceCell::new(),
        needed,
        repeatable,
        has_effects: body.any(is_seen),
    };
    body.walk(&mut |inst| found.extend(finder.can_replay(inst).then_some(inst.id)));
    found
}

struct Finder<'a, 'o> {
    module: &'o Module,
    origins: &'o Origins<'a>,
    escape: OnceCell<Escape<'a, 'o>>,
    needed: &'o FxHashSet<Value>,
    repeatable: &'o FxHashSet<Value>,
    /// The function does something that must not happen if a loop before it throws.
    has_effects: bool,
}

impl Finder<'_, '_> {
    fn can_replay(&self, inst: &Inst) -> bool {
        let values = self.origins.definitions.values();
        let is_unneeded = |value: &Value| values.ty(*value).is_float() && !self.needed.contains(value);
        if !matches!(inst.op, Op::For { .. } | Op::Team)
            || !inst.results.iter().chain(inst.carried()).all(is_unneeded)
        {
            return false;
        }
        let (body, mut inside) = (&inst.blocks[0], FxHashSet::default());
        body.for_each_definition(&mut |value| _ = inside.insert(value));
        let is_own =
            |address| self.origins.block(address).is_some_and(|block| inside.contains(&block.result()));
        let mut scratch = FxHashSet::default();
        body.walk(&mut |inner| {
            scratch.extend(
                (inner.op == Op::Store && !is_own(inner.args[0])).then(|| self.origins.of(inner.args[0])),
            )
        });
        let is_repeatable = |inner: &Inst| match inner.op {
            Op::Load => {
                self.repeatable.contains(&inner.result())
                    || is_own(inner.args[0])
                    || scratch.contains(&self.origins.of(inner.args[0]))
            }
            Op::Store => !values.ty(inner.args[1]).is_pointer() || is_own(inner.args[0]),
            Op::Free(_) | Op::Own(_) | Op::Disown => is_own(inner.args[0]),
            Op::TableSlot { insert: false, .. }
            | Op::Allocate(_)
            | Op::If
            | Op::For { .. }
            | Op::Loop { .. }
            | Op::Team => true,
            Op::Sync(SyncOp::TeamSize) | Op::Border(BorderOp::Insist) => true,
            Op::BARRIER => inst.is_team(),
            op if self.module.never_continues(op) => !self.has_effects,
            op => op.is_pure(),
        };
        !body.any(|inner| !is_repeatable(inner))
            && !body.any(|inner| inner.op == Op::Load && values.ty(inner.args[0]).points_to_volatile())
            && scratch
                .iter()
                .all(|&block| self.is_private_to(inst, block) && self.is_overwritten_first(body, block))
    }

    /// Whether the block lasts until the reverse sweep, and nothing but this loop reads it or learns its address.
    fn is_private_to(&self, owner: &Inst, block: Value) -> bool {
        let lasts = self.origins.block(block).is_some_and(|made| {
            matches!(made.op, Op::Local { .. } | Op::Allocate(Allocator::Tape | Allocator::Shadow))
        });
        let mut within = FxHashSet::default();
        owner.walk(&mut |inner| _ = within.insert(inner.id));
        let is_private = |used: &Use| match used.kind {
            UseKind::Load => within.contains(&used.inst.id),
            UseKind::Merge(into) => self.origins.of(into) == block,
            _ => true,
        };
        let escape = self.escape.get_or_init(|| Escape::new(self.origins));
        lasts && escape.uses_through_merges(block).is_some_and(|uses| uses.iter().all(is_private))
    }

    /// Whether all of the block is written before any of it is read.
    fn is_overwritten_first(&self, body: &Block, block: Value) -> bool {
        let reads = |inst: &Inst| inst.op == Op::Load && self.origins.of(inst.args[0]) == block;
        for inst in &body.insts {
            let reads_within = inst.blocks.iter().any(|nested| nested.any(reads));
            if reads(inst)
                || (reads_within
                    && !inst.blocks.iter().all(|nested| self.is_overwritten_first(nested, block)))
            {
                return false;
            }
            if self.fills(inst, block) {
                return true;
            }
        }
        true
    }

    fn fills(&self, inst: &Inst, block: Value) -> bool {
        let (definitions, types) = (&self.origins.definitions, &self.module.types);
        let values = definitions.values();
        let size = match self.origins.block(block) {
            Some(Inst { op: Op::Allocate(_), args, .. }) => Linear::of(definitions, args[0]),
            _ => Linear { constant: types.size(values.ty(block).pointee()) as i64, ..Linear::default() },
        };
        // A loop over as many elements as the block has can only start at its start.
        let writes_each = |store: &Inst| {
            let (root, offset) = Linear::of_address(definitions, store.args[0]);
            let element = types.size(values.ty(store.args[1])) as i64;
            self.origins.of(root) == block
                && offset == Linear::of(definitions, inst.blocks[0].params[0]).times(element)
                && Linear::of(definitions, inst.args[1]).times(element) == size
        };
        matches!(inst.op, Op::For { .. })
            && values.as_int(inst.args[0]) == Some(0)
            && inst.blocks[0].insts.iter().any(|inner| inner.op == Op::Store && writes_each(inner))
    }
}
