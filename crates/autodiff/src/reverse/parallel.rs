//! The reverse sweep through barriers, locks, atomic additions and transfers.

use gradsmith_ir::*;

use super::Reverser;

impl Reverser<'_, '_> {
    pub(super) fn parallel(&mut self, inst: &Inst) {
        match inst.op {
            Op::BARRIER => self.sweep.b.effect(Op::BARRIER, &[]),
            Op::Sync(SyncOp::Unlock) => {
                let ticket = self.recalled(self.sweep.counts[&inst.id]);
                self.sweep.b.effect(Op::Sync(SyncOp::Await), &[ticket]);
            }
            Op::Sync(SyncOp::Lock { .. }) => self.sweep.b.effect(Op::Sync(SyncOp::Unlock), &[]),
            Op::ATOMIC_ADD if self.is_active(inst.args[1]) => self.store(inst),
            Op::Gpu(GpuOp::Copy | GpuOp::Fill) => self.transfer(inst),
            _ => {}
        }
    }

    fn transfer(&mut self, inst: &Inst) {
        let Some((ty, places)) = self.sweep.transferred(inst) else { return };
        let [to, to_shadow, from, from_shadow] = places.map(|place| self.recalled(place));
        let (bytes, b) = (self.primal(inst.args[2]), &mut self.sweep.b);
        let to_shadow = b.convert(to_shadow, ty);
        b.runtime("cuda::copy_back", false, &[to, to_shadow, from, from_shadow, bytes], Ty::VOID);
    }
}
