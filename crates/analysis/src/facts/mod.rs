//! The answers about a request that the transforms ask for. It knows none of the analyses that find them.

mod key;
mod overlaps;
mod tables;

use cranelift_entity::EntityRef;
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

pub use overlaps::{Accesses, InPlace, Overlaps, Watch};
use tables::{ActivityTables, FunctionTables, InputTables, RuleTables, StorageTables, ThreadTables};
pub use tables::{Infinities, Operand, ShadowAccess, Snapshot};

#[derive(Default)]
pub struct Facts {
    pub(crate) activity: ActivityTables,
    pub(crate) functions: FunctionTables,
    pub(crate) inputs: InputTables,
    pub(crate) storage: StorageTables,
    pub(crate) rules: RuleTables,
    pub(crate) threads: ThreadTables,
    pub overlaps: Overlaps,
    /// The listed parameters that the function writes through.
    pub written: FxHashSet<usize>,
    pub warnings: Vec<Diagnostic>,
}

impl Facts {
    pub fn is_active(&self, function: FuncId, value: Value) -> bool {
        self.activity.active[self.activity.first_node[function] + value.index()]
    }

    pub fn infinities(&self, function: FuncId, value: Value) -> Infinities {
        self.activity.infinities[self.activity.first_node[function] + value.index()]
    }

    /// None if the access has no derivative.
    pub fn shadow_access(&self, inst: &Inst) -> Option<ShadowAccess> {
        self.activity.shadow_accesses.get(&inst.id).copied()
    }

    pub fn regrown(&self, inst: &Inst) -> Option<Ty> {
        self.activity.regrown.get(&inst.id).copied()
    }

    pub fn is_forbidden(&self, inst: &Inst) -> bool {
        self.activity.forbidden.contains(&inst.id)
    }

    pub fn reaches_input(&self, inst: &Inst, argument: usize) -> Option<bool> {
        self.inputs.reaches_input.get(&(inst.id, argument)).copied()
    }

    pub fn is_mixed(&self, inst: &Inst) -> bool {
        self.activity.mixed.contains(&inst.id)
    }

    pub fn is_mirrored(&self, inst: &Inst) -> bool {
        self.activity.mirrored.contains(&inst.id)
    }

    pub fn is_ruled(&self, inst: &Inst) -> bool {
        self.activity.ruled.contains(&inst.id)
    }

    pub fn is_affirmed(&self, inst: &Inst) -> bool {
        self.activity.affirmed.contains(&inst.id)
    }

    /// None unless the instance is a primitive that the library answers.
    pub fn operands(&self, function: FuncId) -> Option<&[Operand]> {
        self.functions.primitives.get(&function).map(Vec::as_slice)
    }

    pub fn snapshot(&self, inst: &Inst, argument: usize) -> Option<Snapshot> {
        self.rules.snapshots.get(&inst.id)?[argument]
    }

    /// The arguments for which the rule needs temporary shadows.
    pub fn tabled_arrays(&self, inst: &Inst) -> &[usize] {
        self.rules.tabled_arrays.get(&inst.id).map_or(&[], Vec::as_slice)
    }

    pub fn workspaces(&self, inst: &Inst) -> &[usize] {
        self.rules.workspaces.get(&inst.id).map_or(&[], Vec::as_slice)
    }

    pub fn compared_globals(&self, inst: &Inst) -> &[GlobalId] {
        self.rules.compared_globals.get(&inst.id).map_or(&[], Vec::as_slice)
    }

    pub fn is_stable(&self, inst: &Inst) -> bool {
        self.storage.stable.contains(&inst.id)
    }

    pub fn steady_loops(&self, inst: &Inst) -> usize {
        self.storage.steady_loops.get(&inst.id).copied().unwrap_or(0)
    }

    pub fn holds_shadow(&self, allocation: &Inst) -> bool {
        self.storage.with_shadow.contains(&allocation.id)
    }

    pub fn is_on_tape(&self, inst: &Inst) -> bool {
        self.storage.on_tape.contains(&inst.id)
    }

    /// What adds to the adjoint of the memory that the instruction reads.
    pub fn addition(&self, inst: &Inst) -> Op {
        match inst.id {
            key if self.threads.of_own_cell.contains(&key) => {
                Op::Runtime { name: "cuda::add_to_own", takes_tape: false }
            }
            key if self.threads.contended.contains(&key) => Op::ADD_SHARED,
            _ => Op::Accumulate,
        }
    }

    pub fn is_written_by_many(&self, inst: &Inst) -> bool {
        self.threads.written_by_many.contains(&inst.id)
    }

    pub fn is_on_gpu(&self, function: FuncId) -> bool {
        self.threads.on_gpu.contains(&function)
    }

    pub fn is_watched(&self, inst: &Inst) -> bool {
        self.storage.watched.contains(&inst.id)
    }

    /// Whether a call of the original will not do.
    pub fn is_derived(&self, function: FuncId) -> bool {
        self.functions.derived.contains(&function)
    }

    pub fn has_reverse_sweep(&self, function: FuncId) -> bool {
        self.functions.with_reverse_sweep.contains(&function)
    }

    /// Whether the instruction itself has a part in the reverse sweep.
    pub fn is_reversed(&self, function: FuncId, values: &Values, inst: &Inst) -> bool {
        let is_active_float = |&value: &Value| values.ty(value).is_float() && self.is_active(function, value);
        match inst.op {
            op if op.synchronises() => self.threads.retraced.contains(&inst.id),
            op if op.is_store() => {
                (values.ty(inst.args[1]).is_float() && self.shadow_access(inst).is_some())
                    || self.is_mixed(inst)
            }
            Op::CallOriginal(_) => self.is_ruled(inst),
            Op::Reallocate | Op::CopyBytes { .. } | Op::FillBytes => self.regrown(inst).is_some(),
            Op::Call(callee) => self.has_reverse_sweep(callee),
            Op::For { .. } | Op::Loop { .. } | Op::Team => inst.carried().iter().any(is_active_float),
            _ => inst.results.iter().any(is_active_float),
        }
    }
}
