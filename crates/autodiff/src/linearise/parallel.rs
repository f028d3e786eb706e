//! The operations of teams and kernels. The reverse sweep runs on the same threads, with each barrier and each turn
//! at a lock in mirror image.

use gradsmith_analysis::Transfer;
use gradsmith_ir::*;

use super::accesses;
use crate::context::Context;
use crate::duals::Duals;

pub(super) fn sync<'a>(duals: &mut Duals<'a>, inst: &'a Inst, op: SyncOp) {
    let context = duals.context;
    let is_retraced =
        context.is_reverse() && context.facts.is_reversed(duals.id, &duals.map.old.values, inst);
    match op {
        SyncOp::AtomicAdd => return accesses::atomic_add(duals, inst),
        SyncOp::Barrier if is_retraced => duals.give_transposed_effect(|b| b.effect(Op::BARRIER, &[])),
        SyncOp::Lock { .. } if is_retraced => {
            duals.give_transposed_effect(|b| b.effect(Op::Sync(SyncOp::Unlock), &[]))
        }
        SyncOp::Unlock if is_retraced => {
            let ticket = duals.b.value(Op::Sync(SyncOp::Ticket), &[], Ty::LONG);
            duals.b.values.suggest_name(ticket, Some("turn".into()));
            duals.give_transposed_effect(|b| b.effect(Op::Sync(SyncOp::Await), &[ticket]));
        }
        SyncOp::Barrier
        | SyncOp::Lock { .. }
        | SyncOp::Unlock
        | SyncOp::TeamSize
        | SyncOp::Thread
        | SyncOp::Threads => {}
        SyncOp::Ticket | SyncOp::Await | SyncOp::AddShared | SyncOp::LoadAdjoint | SyncOp::TakeAdjoint => {
            unreachable!("{op:?} belongs to a reverse sweep")
        }
    }
    duals.copy(inst);
}

pub(super) fn gpu<'a>(duals: &mut Duals<'a>, inst: &'a Inst, op: GpuOp) {
    match op {
        GpuOp::Copy | GpuOp::Fill => transfer(duals, inst),
        GpuOp::Shared { variable, .. } if duals.is_active(inst.result()) => {
            duals.copy(inst);
            let ty = duals.ty(inst.result()).unqualified();
            let shadow = duals.b.value(Op::Gpu(GpuOp::Shared { variable, is_shadow: true }), &[], ty);
            duals.set_dual(inst.result(), shadow);
        }
        GpuOp::Shared { .. } | GpuOp::Coordinate(..) => duals.copy(inst),
        GpuOp::AddOverThreads => unreachable!("it belongs to a reverse sweep"),
    }
}

/// The model that the instruction holds has served the analysis, and is left out.
fn transfer(duals: &mut Duals, inst: &Inst) {
    let (Context { facts, request, .. }, args) = (duals.context, duals.get_all(&inst.args));
    if let Some(transfer) =
        Transfer::of(inst, &duals.map.old.values, facts, request.mode).expect("it was checked")
    {
        let (ty, to_shadow) = (transfer.number.pointer(), duals.dual(inst.args[0]));
        let (to_shadow, null) = (duals.b.convert(to_shadow, ty), duals.b.int(ty, 0));
        let [from, from_shadow] =
            if transfer.has_source { [args[1], duals.dual(inst.args[1])] } else { [null; 2] };
        let places = [args[0], to_shadow, from, from_shadow];
        if duals.context.is_reverse() {
            let args = [&places, &args[2..3]].concat();
            duals.give_transposed_effect(|b| _ = b.runtime("cuda::copy_back", false, &args, Ty::VOID));
        } else {
            duals.b.runtime("cuda::copy_tangents", true, &[&places, &args[2..]].concat(), Ty::VOID);
        }
    }
    duals.b.effect(inst.op, &args);
}
