//! Loads and stores in the forward sweep, and where each finds the derivative of what it touches.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Sweep;
use crate::Context;
use crate::rewind::OVERWRITTEN;
use gradsmith_analysis::ShadowAccess;

/// Where the derivative of an accessed float lives.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub address: Value,
    /// If there is one, the slot exists only when this is true.
    pub guard: Option<Value>,
}

/// How long the memory that each new load reads stays as it is.
#[derive(Default)]
pub(crate) struct Loads {
    /// Those that may be repeated in the reverse sweep.
    pub stable: FxHashSet<Value>,
    /// For others: for how many of the loops around them.
    pub steady_loops: FxHashMap<Value, usize>,
}

impl<'a> Sweep<'a> {
    pub fn slot(&mut self, inst: &Inst, access_kind: ShadowAccess) -> Slot {
        let (mut address, mut shadow) = (self.get(inst.args[0]), self.dual(inst.args[0]));
        let slot = match access_kind {
            ShadowAccess::Direct => Slot { address: shadow, guard: None },
            ShadowAccess::HashMap => {
                let Context { facts, request: Request { recipe, .. }, .. } = self.context;
                let insert = match inst.op {
                    op if op.is_store() => facts.is_active(self.id, inst.args[1]),
                    // A driver will look for the adjoint.
                    _ => {
                        !self.is_forward_mode()
                            && !recipe.keyed.is_empty()
                            && facts.reaches_input(inst, 0).is_some()
                    }
                };
                Slot {
                    address: self.b.value(
                        Op::TableSlot { insert, level: recipe.level() },
                        &[address, shadow],
                        self.b.ty(address).unqualified(),
                    ),
                    guard: None,
                }
            }
            ShadowAccess::IfPresent => {
                // Tested on the pointers that both were derived from, the guard is the same for a whole loop.
                let own = shadow;
                while let (Some((op, &[base, ..])), Some((shadow_op, &[shadow_base, ..]))) =
                    (self.b.definition(address), self.b.definition(shadow))
                    && op.is_address()
                    && op == shadow_op
                    && self.b.definition(address).map(|(_, args)| &args[1..])
                        == self.b.definition(shadow).map(|(_, args)| &args[1..])
                {
                    (address, shadow) = (base, shadow_base);
                }
                Slot { address: own, guard: Some(self.b.compare(Comparison::Ne, shadow, address)) }
            }
        };
        self.slots.insert(inst.id, slot);
        slot
    }

    pub(super) fn remember(&mut self, inst: &Inst) {
        let bytes = match inst.op {
            op if op.is_store() => self.b.int(Ty::SIZE, self.b.types().size(self.ty(inst.args[1])) as i64),
            _ => self.get(inst.args[2]),
        };
        let address = self.get(inst.args[0]);
        self.b.effect(Op::Remember, &[address, bytes]);
    }

    pub(super) fn load(&mut self, inst: &'a Inst) {
        let copied = self.load_from_snapshot(inst);
        match copied {
            Some(value) => self.set(inst.result(), value),
            None => self.copy(inst),
        }
        let (value, ty) = (self.get(inst.result()), self.ty(inst.result()));
        let is_restored = self.restored.loads.contains(&inst.id);
        let is_stable = (copied.is_some() || is_restored || self.context.facts.is_stable(inst))
            && !self.ty(inst.args[0]).points_to_volatile();
        self.loads.stable.extend(is_stable.then_some(value));
        if !self.ty(inst.args[0]).points_to_volatile() {
            self.loads.steady_loops.insert(value, self.context.facts.steady_loops(inst));
        }
        let Some(access_kind) = self.context.facts.shadow_access(inst) else { return };
        let dual = if ty.is_pointer() {
            let address = self.dual(inst.args[0]);
            let shadow = self.b.load(address);
            self.loads.stable.extend(is_stable.then_some(shadow));
            let is_given = self.b.convert(shadow, Ty::BOOL);
            if access_kind == ShadowAccess::IfPresent {
                self.b.select(is_given, shadow, value)
            } else {
                shadow
            }
        } else {
            let slot = self.slot(inst, access_kind);
            self.report_access(inst, slot.address);
            match slot {
                _ if !self.is_forward_mode() => return,
                Slot { address, guard: None } => self.b.load(address),
                Slot { address, guard: Some(guard) } => {
                    let (then, otherwise) =
                        (self.b.block(|b| vec![b.load(address)]), self.b.block(|b| vec![b.number(ty, 0)]));
                    self.b.branch(guard, then, otherwise)[0]
                }
            }
        };
        self.set_dual(inst.result(), dual);
    }

    /// The shadow is written first, so that where it is the memory itself the original's value stays.
    pub(super) fn store(&mut self, inst: &'a Inst) {
        if self.restored.stores.contains(&inst.id) {
            let address = self.get(inst.args[0]);
            let before = self.b.load(address);
            self.b.values.suggest_name(before, Some(OVERWRITTEN.into()));
            self.overwritten.insert(inst.id, [address, before]);
        }
        if let Some(access_kind) = self.context.facts.shadow_access(inst) {
            let is_pointer = self.ty(inst.args[1]).is_pointer();
            let Slot { address, guard } = if is_pointer {
                Slot { address: self.dual(inst.args[0]), guard: None }
            } else {
                self.slot(inst, access_kind)
            };
            if !is_pointer {
                self.report_access(inst, address);
            }
            if is_pointer || self.is_forward_mode() || self.context.facts.is_mixed(inst) {
                let has_dual = is_pointer || self.is_forward_mode();
                let dual =
                    if has_dual { self.dual(inst.args[1]) } else { self.b.number(self.ty(inst.args[1]), 0) };
                match guard {
                    Some(guard) => self.b.when(guard, |b| b.store(address, dual)),
                    None => self.b.store(address, dual),
                }
            }
        } else if self.context.facts.is_mirrored(inst) {
            let (shadow, value) = (self.dual(inst.args[0]), self.get(inst.args[1]));
            self.b.store(shadow, value);
        }
        self.copy(inst);
    }
}
