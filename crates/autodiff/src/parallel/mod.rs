//! The parts of both sweeps that only parallel code has. The reverse sweep of a team or a kernel is the same threads again,
//! each retracing its own steps, with each barrier and each turn at a lock in mirror image.

mod transfers;

use gradsmith_ir::*;

use crate::sweep::{Slot, Sweep};

/// Room for a `gradsmith::cuda::Records`.
const RECORDS_BYTES: i64 = 64;

/// Puts an instance in the form that the analysis expects.
pub(crate) fn prepare(program: &Program, function: &mut Function) {
    if function.is_parallel() {
        let (b, map) = (Builder::new(&program.module), ValueMap::new(function));
        *function = Preparer { b, map, keeps_locals: program.request.mode == Mode::Gradient }.run();
    }
}

struct Preparer<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    /// A thread's locals must last until the reverse sweep.
    keeps_locals: bool,
}

impl<'a> Rewrite<'a> for Preparer<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        match inst.op {
            Op::Local { zeroed } if self.keeps_locals && self.b.depth() > 0 => {
                let ty = self.map.old.values.ty(inst.result());
                let bytes = self.b.int(Ty::SIZE, self.b.types().size(ty.pointee()) as i64);
                let allocator = if zeroed { Allocator::Shadow } else { Allocator::Tape };
                let block = self.b.value(Op::Allocate(allocator), &[bytes], Ty::VOID.pointer());
                let local = self.b.convert(block, ty);
                self.set(inst.result(), local);
            }
            Op::Gpu(GpuOp::Copy | GpuOp::Fill) => {
                let args = self.get_all(&inst.args);
                let model = transfers::model(&mut self.b, inst.op, &args);
                self.b.inst(inst.op, &args, &[], vec![model]);
            }
            _ => self.copy(inst),
        }
    }
}

impl<'a> Sweep<'a> {
    pub(crate) fn atomic_add(&mut self, inst: &'a Inst) {
        if let Some(access_kind) = self.context.facts.shadow_access(inst) {
            let Slot { address, guard } = self.slot(inst, access_kind);
            self.report_access(inst, address);
            if self.is_forward_mode() && self.has_dual(inst.args[1]) {
                let (tangent, always) = (self.dual(inst.args[1]), self.b.bool(true));
                self.b.when(guard.unwrap_or(always), |b| b.effect(Op::ATOMIC_ADD, &[address, tangent]));
            }
        }
        self.copy(inst);
    }

    pub(crate) fn unlock(&mut self, inst: &'a Inst) {
        if !self.is_forward_mode() && self.is_reversed(inst) {
            let ticket = self.b.value(Op::Sync(SyncOp::Ticket), &[], Ty::LONG);
            self.b.values.suggest_name(ticket, Some("turn".into()));
            self.counts.insert(inst.id, ticket);
        }
        self.copy(inst);
    }

    /// What follows the kernel's own arguments and their duals.
    pub(crate) fn launch_arguments(&mut self, inst: &Inst, kernel: FuncId) -> Vec<Value> {
        let mut launch = self.get_all(&inst.args[inst.args.len() - LAUNCH_ARGUMENTS..]);
        if self.context.generated[kernel].pullback.is_some() {
            let bytes = self.b.int(Ty::SIZE, RECORDS_BYTES);
            let records = self.b.value(Op::Allocate(Allocator::Shadow), &[bytes], Ty::VOID.pointer());
            self.b.values.suggest_name(records, Some("records".into()));
            launch[LAUNCH_ARGUMENTS - 1] = records;
        }
        launch
    }
}
