//! Loads and stores, and where each finds the tangent of what it touches.

use gradsmith_analysis::ShadowAccess;
use gradsmith_ir::*;

use super::reports;
use crate::duals::Duals;

/// Where the tangent of an accessed float lives.
#[derive(Clone, Copy)]
struct Slot {
    address: Value,
    /// If there is one, the slot exists only when this is true.
    guard: Option<Value>,
}

pub(super) fn load<'a>(duals: &mut Duals<'a>, inst: &'a Inst) {
    duals.copy(inst);
    let Some(access) = duals.context.facts.shadow_access(inst) else { return };
    let dual = if duals.ty(inst.result()).is_pointer() {
        let (value, address) = (duals.get(inst.result()), duals.dual(inst.args[0]));
        let shadow = duals.b.load(address);
        note_shadow_access(duals, inst);
        let is_given = duals.b.convert(shadow, Ty::BOOL);
        if access == ShadowAccess::IfPresent { duals.b.select(is_given, shadow, value) } else { shadow }
    } else {
        let Slot { address, guard } = slot(duals, inst, access);
        guarded(duals, guard, |duals| vec![duals.load_tangent(inst, address)])[0]
    };
    duals.set_dual(inst.result(), dual);
}

/// The shadow is written first, so that where it is the memory itself the original's value stays.
pub(super) fn store<'a>(duals: &mut Duals<'a>, inst: &'a Inst) {
    let (facts, stored) = (duals.context.facts, inst.args[1]);
    match facts.shadow_access(inst) {
        Some(_) if duals.ty(stored).is_pointer() => {
            let (address, shadow) = (duals.dual(inst.args[0]), duals.dual(stored));
            duals.b.store(address, shadow);
            note_shadow_access(duals, inst);
            if facts.is_mixed(inst) {
                duals.give_transposed_effect(|b| b.zero_part(address));
            }
        }
        Some(access) => {
            let Slot { address, guard } = slot(duals, inst, access);
            let take = if facts.is_written_by_many(inst) { Op::Sync(SyncOp::TakeAdjoint) } else { Op::Load };
            guarded(duals, guard, |duals| {
                // No tangent will be there to replace the shadow of a pointer.
                if facts.is_mixed(inst) && duals.context.is_reverse() {
                    duals.b.zero_part(address);
                }
                write_tangent(duals, inst, address, take)
            });
        }
        None if facts.is_mirrored(inst) => {
            let (shadow, value) = (duals.dual(inst.args[0]), duals.get(stored));
            duals.b.store(shadow, value);
            note_shadow_access(duals, inst);
        }
        None => {}
    }
    duals.copy(inst);
}

pub(super) fn atomic_add<'a>(duals: &mut Duals<'a>, inst: &'a Inst) {
    if let Some(access) = duals.context.facts.shadow_access(inst) {
        let Slot { address, guard } = slot(duals, inst, access);
        if duals.is_active(inst.args[1]) {
            guarded(duals, guard, |duals| write_tangent(duals, inst, address, Op::Sync(SyncOp::LoadAdjoint)));
        }
    }
    duals.copy(inst);
}

/// The slot of an earlier sweep is in that sweep's shadow, or else an entry of the table, which has no shadow.
pub(super) fn earlier_slot<'a>(duals: &mut Duals<'a>, inst: &'a Inst) {
    duals.copy(inst);
    if duals.is_active(inst.result()) {
        let [slot, earlier] = [inst.result(), inst.args[1]].map(|old| duals.get(old));
        let (shadow, is_shadow) = (duals.dual(inst.args[1]), duals.b.compare(Comparison::Eq, slot, earlier));
        let dual = duals.b.select(is_shadow, shadow, slot);
        duals.set_dual(inst.result(), dual);
    }
}

fn write_tangent(duals: &mut Duals, inst: &Inst, address: Value, transposed: Op) -> Vec<Value> {
    let tangent = duals.dual(inst.args[1]);
    let tangent = duals.marked(tangent);
    duals.b.effect(inst.op, &[address, tangent]);
    let id = duals.last_id();
    duals.linear.accesses.insert(id, transposed);
    Vec::new()
}

fn note_shadow_access<'a>(duals: &mut Duals<'a>, original: &'a Inst) {
    if !duals.ty(original.args[0]).points_to_volatile() {
        let id = duals.last_id();
        duals.provenance.shadow_accesses.insert(id, original);
    }
}

/// The tangents that `fill` gives, or 0 where there is no slot.
fn guarded<'a>(
    duals: &mut Duals<'a>,
    guard: Option<Value>,
    fill: impl FnOnce(&mut Duals<'a>) -> Vec<Value>,
) -> Vec<Value> {
    let Some(guard) = guard else { return fill(duals) };
    duals.b.open();
    let (tangents, b) = (fill(duals), &mut duals.b);
    let then = b.close(Vec::new(), tangents);
    let otherwise = b.block(|b| then.yields.iter().map(|&tangent| b.number(b.ty(tangent), 0)).collect());
    let results = b.branch(guard, then, otherwise);
    duals.linear.tangents.extend(results.iter().copied());
    results
}

fn slot(duals: &mut Duals, inst: &Inst, access: ShadowAccess) -> Slot {
    let (address, shadow) = (duals.get(inst.args[0]), duals.dual(inst.args[0]));
    let slot = match access {
        ShadowAccess::Direct => Slot { address: shadow, guard: None },
        ShadowAccess::IfPresent => {
            Slot { address: shadow, guard: Some(has_shadow(&mut duals.b, address, shadow)) }
        }
        ShadowAccess::HashMap => {
            let (recipe, insert) =
                (&duals.context.request.recipe, inst.op.is_store() && duals.is_active(inst.args[1]));
            let (op, ty) =
                (Op::TableSlot { insert, level: recipe.level() }, duals.b.ty(address).unqualified());
            Slot { address: duals.b.value(op, &[address, shadow], ty), guard: None }
        }
    };
    reports::access(duals, inst, slot.address);
    slot
}

/// Tested on the pointers that both were derived from, it is the same for a whole loop.
fn has_shadow(b: &mut Builder, mut address: Value, mut shadow: Value) -> Value {
    while let (Some((op, [base, rest @ ..])), Some((shadow_op, [shadow_base, shadow_rest @ ..]))) =
        (b.definition(address), b.definition(shadow))
        && op.is_address()
        && (op, rest) == (shadow_op, shadow_rest)
    {
        (address, shadow) = (*base, *shadow_base);
    }
    b.compare(Comparison::Ne, shadow, address)
}
