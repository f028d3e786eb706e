//! Notes.
use crate::sweep::Sweep;
use gradsmith_ir::*;
impl<'a> Sweep<'a> {
    /// The shadows of pointers and sizes are state too. Those of numbers belong to the reverse sweep.
    pub fn note(&mut self, access: &Inst) {
        let (address, facts) = (access.args[0], self.context.facts);
        let has_state_in_shadow = facts.is_mirrored(access)
            || (self.ty(address).pointee().is_pointer() && facts.shadow_access(access).is_some());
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

    pub fn noted_segment(&mut self, block: &'a Block) -> Vec<Value> {
        self.b.effect(Op::Notes(NoteOp::Begin), &[]);
        let mark = self.b.value(Op::Mark, &[], Ty::VOID.pointer());
        self.is_noting = true;
        let yields = self.splice(block);
        self.is_noting = false;
        self.b.effect(Op::Release, &[mark]);
        yields
    }
}
