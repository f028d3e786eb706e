//! The forward sweep: the original's instructions, each once, with a dual beside each active value. A pointer's
//! dual is the address of its shadow. In forward mode a float has one too, its tangent.

mod accesses;

use gradsmith_analysis::Finished;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Context;
use crate::overlap::Tracking;
use crate::rewind::{Restored, find_restored};
use crate::rules::Ruled;
use crate::snapshots::{Stencils, find_stencils};
pub(crate) use accesses::{Loads, Slot};
use gradsmith_analysis::{Checkpoints, find_checkpoints};
use gradsmith_partials::{self as partials, Term};

/// A larger shadow would strain a stack that the original just fits in.
const LARGEST_SHADOW_ON_STACK: u64 = 16 << 10;

pub(crate) struct Sweep<'a> {
    pub context: Context<'a>,
    pub id: FuncId,
    pub b: Builder<'a>,
    pub map: ValueMap<'a>,
    pub duals: FxHashMap<Value, Value>,
    pub slots: FxHashMap<InstId, Slot>,
    /// How often each `Loop` that the reverse sweep passes has run, and the ticket of each `Unlock`.
    pub counts: FxHashMap<InstId, Value>,
    pub loads: Loads,
    pub old: Finished<'a>,
    pub stencils: Stencils<'a>,
    /// For each load of a stencil: the copy that it reads, and the element with which that starts.
    pub copied: FxHashMap<InstId, (Value, Value)>,
    /// The loops that are left to the reverse sweep.
    pub replayed: FxHashSet<InstId>,
    pub checkpoints: Checkpoints,
    /// This is the first run of a loop with checkpoints, which takes notes and stores nothing.
    pub is_noting: bool,
    /// This is the second run, which the monitor must not see.
    pub is_rerun: bool,
    pub tracking: Tracking<'a>,
    pub restored: Restored,
    /// For each store that the reverse sweep undoes: the address, and what was there.
    pub overwritten: FxHashMap<InstId, [Value; 2]>,
    /// For each old block, the number that `Layout` will give the new one.
    pub block_numbers: FxHashMap<*const Block, usize>,
    pub blocks_so_far: usize,
    /// What each call passes, duals included.
    pub arguments: FxHashMap<InstId, Vec<Value>>,
    /// What the reverse sweep needs of each call that has a rule.
    pub ruled: FxHashMap<InstId, Ruled>,
}

impl<'a> Rewrite<'a> for Sweep<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if self.replayed.contains(&inst.id) {
            return self.leave_undefined(&inst.results);
        }
        if matches!(inst.op, Op::Gpu(GpuOp::Copy | GpuOp::Fill)) {
            return self.transfer(inst);
        }
        let is_tracked = self.context.is_tracked && !self.is_rerun;
        let (depth, before) = (self.b.depth(), self.b.insts_at(self.b.depth()).len());
        if is_tracked {
            self.track(inst);
        }
        if inst.blocks.is_empty() {
            self.simple(inst)
        } else {
            self.take_snapshots(inst)
        }
        for added in &self.b.insts_at(depth)[before..] {
            added.walk(&mut |inner| self.blocks_so_far += inner.blocks.len());
        }
        if !inst.blocks.is_empty() {
            self.block_numbers.extend(inst.blocks.iter().map(std::ptr::from_ref).zip(self.blocks_so_far..));
            self.blocks_so_far += inst.blocks.len();
            self.region(inst);
        }
        if is_tracked {
            self.report_tracked(inst);
        }
    }
}

impl<'a> Sweep<'a> {
    pub fn leave_undefined(&mut self, old: &[Value]) {
        for &value in old {
            let undefined = self.b.undefined(self.ty(value));
            self.set(value, undefined);
            self.duals.insert(value, undefined);
        }
    }

    fn simple(&mut self, inst: &'a Inst) {
        let facts = self.context.facts;
        if facts.is_journaled(inst) {
            self.remember(inst);
        }
        if self.is_noting && self.checkpoints.noted.contains(&inst.id) {
            self.note(inst);
        }
        let is_monitored = self.context.is_monitored && !self.is_rerun;
        if is_monitored {
            self.monitor(inst);
        }
        match inst.op {
            op if self.is_rerun && crate::overlap::is_check(op) => self.leave_undefined(&inst.results),
            Op::Call(callee) => self.call(inst, callee),
            Op::Load => self.load(inst),
            Op::Store => self.store(inst),
            Op::ATOMIC_ADD => self.atomic_add(inst),
            Op::Sync(SyncOp::Unlock) => self.unlock(inst),
            // The original may count on `cudaFree` to wait for the GPU.
            Op::Free(Allocator::Cuda(_)) if facts.is_on_tape(inst) => {
                self.b.runtime("cuda::synchronize", false, &[], Ty::VOID);
            }
            Op::Free(_) if facts.is_on_tape(inst) => {}
            Op::Free(_) if facts.is_watched(inst) => {
                let block = self.get(inst.args[0]);
                self.b.effect(Op::Disown, &[block]);
                self.copy(inst);
            }
            Op::CallOriginal(callee) if self.context.module.rule(inst.op).is_some() => {
                let before = self.digest_globals(inst);
                if facts.is_ruled(inst) {
                    self.call_with_rule(inst, callee)
                } else {
                    self.copy(inst)
                }
                self.require_unchanged_globals(inst, callee, before);
            }
            Op::CopyBytes { .. } | Op::FillBytes if facts.shadow_access(inst).is_some() => {
                let args = [self.dual(inst.args[0]), self.dual(inst.args[1]), self.get(inst.args[2])];
                self.b.effect(inst.op, &args);
                self.copy(inst);
            }
            Op::CallIndirect(_) | Op::CallVirtual(_) if facts.is_forbidden(inst) => {
                self.b.fail(match inst.op {
                    Op::CallVirtual(_) => "this virtual call reached a class that has no derivative; give gradsmith the source that defines it",
                    _ => "this call through a pointer reached a function that has no derivative; take its address in the source that makes the request",
                });
                self.leave_undefined(&inst.results);
            }
            _ => {
                if facts.is_on_tape(inst) && inst.op != Op::Allocate(Allocator::Shadow) {
                    let bytes = self.get(inst.args[0]);
                    let allocator = match inst.op {
                        Op::Allocate(Allocator::Cuda(space)) => Allocator::CudaTape(space),
                        _ => Allocator::Tape,
                    };
                    let block = self.b.value(Op::Allocate(allocator), &[bytes], Ty::VOID.pointer());
                    self.set(inst.result(), block);
                } else if matches!(inst.op, Op::Local { .. }) && self.restored.blocks.contains(&inst.result())
                {
                    // What its first store overwrites is read.
                    let block = self.b.value(Op::Local { zeroed: true }, &[], self.ty(inst.result()));
                    self.set(inst.result(), block);
                } else if let (Op::TableSlot { level, .. }, true) = (inst.op, self.is_noting) {
                    self.noted_table_slot(inst, level);
                } else {
                    self.copy(inst);
                    if let (Op::Allocate(allocator), true) = (inst.op, facts.is_watched(inst)) {
                        let block = self.get(inst.result());
                        self.b.effect(Op::Own(allocator), &[block]);
                    }
                }
                if let Some(&result) = inst.results.first().filter(|&&result| self.has_dual(result)) {
                    let dual = if self.ty(result).is_pointer() {
                        self.shadow_pointer(inst)
                    } else {
                        self.tangent(inst)
                    };
                    self.set_dual(result, dual);
                }
            }
        }
        if is_monitored || (self.context.is_tracked && !self.is_rerun) {
            self.forget_old_object(inst);
        }
    }
}

pub(crate) fn derivative_name(name: Option<&Name>) -> Option<Name> {
    name.map(|name| format!("d_{name}").into())
}

impl<'a> Sweep<'a> {
    pub fn new(context: Context<'a>, id: FuncId) -> Sweep<'a> {
        let stencils = find_stencils(context, id);
        Sweep {
            context,
            id,
            b: Builder::new(context.module),
            map: ValueMap::new(&context.instances.functions[id]),
            duals: FxHashMap::default(),
            slots: FxHashMap::default(),
            counts: FxHashMap::default(),
            loads: Loads::default(),
            old: Finished::new(context.module, &context.instances.functions[id]),
            checkpoints: find_checkpoints(
                context.module,
                context.request,
                context.instances,
                context.facts,
                id,
            ),
            is_noting: false,
            is_rerun: false,
            tracking: Tracking::plan(context, id),
            restored: find_restored(context, id, &stencils),
            overwritten: FxHashMap::default(),
            stencils,
            copied: FxHashMap::default(),
            replayed: FxHashSet::default(),
            block_numbers: FxHashMap::default(),
            blocks_so_far: 1,
            arguments: FxHashMap::default(),
            ruled: FxHashMap::default(),
        }
    }

    pub fn ty(&self, old: Value) -> Ty {
        self.map.old.values.ty(old)
    }

    pub fn is_forward_mode(&self) -> bool {
        self.context.request.mode == Mode::Differentiate
    }

    fn has_dual_in(&self, function: FuncId, value: Value) -> bool {
        let is_pointer = self.context.instances.functions[function].values.ty(value).is_pointer();
        self.context.facts.is_active(function, value) && (is_pointer || self.is_forward_mode())
    }

    pub fn has_dual(&self, old: Value) -> bool {
        self.has_dual_in(self.id, old)
    }

    /// An inactive float has the tangent 0, and a pointer with no shadow stands for its own.
    pub fn dual(&mut self, old: Value) -> Value {
        match self.duals.get(&old) {
            Some(&dual) => dual,
            None if self.ty(old).is_pointer() || self.map.old.values.is_undefined(old) => self.get(old),
            None => self.b.number(self.ty(old), 0),
        }
    }

    pub fn set_dual(&mut self, old: Value, dual: Value) {
        self.b.values.suggest_name(dual, derivative_name(self.map.old.values.name(old)));
        self.duals.insert(old, dual);
    }

    /// A new parameter or result for the dual of an old value.
    pub fn declare_dual(&mut self, old: Value) -> Value {
        let dual = self.b.values.add(self.ty(old).unqualified(), None);
        self.set_dual(old, dual);
        dual
    }

    /// Zeroed storage for the shadow of an object.
    pub fn new_shadow(&mut self, pointer: Ty) -> Value {
        let size = self.b.types().size(pointer.pointee());
        // A callee's shadows must outlive its forward pass.
        if size <= LARGEST_SHADOW_ON_STACK
            && (self.is_forward_mode() || self.id == self.context.instances.root)
        {
            return self.b.value(Op::Local { zeroed: true }, &[], pointer.unqualified());
        }
        let bytes = self.b.int(Ty::SIZE, size as i64);
        let block = self.b.value(Op::Allocate(Allocator::Shadow), &[bytes], Ty::VOID.pointer());
        self.b.convert(block, pointer.unqualified())
    }

    fn shadow_pointer(&mut self, inst: &Inst) -> Value {
        let ty = self.ty(inst.result()).unqualified();
        let mut args = self.get_all(&inst.args);
        match inst.op {
            Op::Local { .. } => return self.new_shadow(ty),
            Op::Gpu(GpuOp::Shared { variable, .. }) => {
                return self.b.value(Op::Gpu(GpuOp::Shared { variable, is_shadow: true }), &[], ty);
            }
            Op::Allocate(Allocator::Cuda(space)) => {
                return self.b.value(Op::Allocate(Allocator::CudaShadow(space)), &args, ty);
            }
            Op::Allocate(_) => return self.b.value(Op::Allocate(Allocator::Shadow), &args[..1], ty),
            // The slot is the earlier sweep's shadow, or else an entry of the table, which has no shadow.
            Op::TableSlot { .. } => {
                let (slot, shadow) = (self.get(inst.result()), self.dual(inst.args[1]));
                let is_shadow = self.b.compare(Comparison::Eq, slot, args[1]);
                return self.b.select(is_shadow, shadow, slot);
            }
            Op::Select => (args[1], args[2]) = (self.dual(inst.args[1]), self.dual(inst.args[2])),
            _ => args[0] = self.dual(inst.args[0]),
        }
        self.b.value(if inst.op == Op::Reallocate { Op::Regrow } else { inst.op }, &args, ty)
    }

    fn tangent(&mut self, inst: &Inst) -> Value {
        let (args, result, ty) = (self.get_all(&inst.args), self.get(inst.result()), self.ty(inst.result()));
        if inst.op == Op::Select {
            let (then, otherwise) = (self.dual(inst.args[1]), self.dual(inst.args[2]));
            return self.b.select(args[0], then, otherwise);
        }
        let constants: Vec<Option<f64>> = args.iter().map(|&arg| self.b.values.as_float(arg)).collect();
        let mut sum = None;
        for (index, &arg) in inst.args.iter().enumerate() {
            if self.has_dual(arg) && !partials::is_flat(inst.op, index) {
                let tangent = self.dual(arg);
                let tangent = self.b.convert(tangent, ty);
                let term = partials::slope(inst.op, index, &constants).apply(
                    &mut self.b,
                    tangent,
                    ty,
                    &mut |_, term| match *term {
                        Term::Arg(index) => Some(args[index]),
                        Term::Result => Some(result),
                        _ => None,
                    },
                );
                sum = Some(sum.map_or(term, |sum| self.b.add(sum, term)));
            }
        }
        sum.expect("an active result has an active argument")
    }

    fn call(&mut self, inst: &'a Inst, callee: FuncId) {
        let target = &self.context.instances.functions[callee];
        let mut args = self.get_all(&inst.args[..target.body.params.len()]);
        for (&param, &arg) in target.body.params.iter().zip(&inst.args) {
            if self.has_dual_in(callee, param) {
                args.push(self.dual(arg));
            }
        }
        if target.is_kernel() {
            args.extend(self.launch_arguments(inst, callee));
        }
        let mut results = self.declare(&inst.results);
        for (&yielded, &result) in target.body.yields.iter().zip(&inst.results) {
            if self.has_dual_in(callee, yielded) {
                results.push(self.declare_dual(result));
            }
        }
        self.arguments.insert(inst.id, args.clone());
        let op = self.context.generated[callee].runs.map_or(Op::CallOriginal(target.origin), Op::Call);
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, op, args, results, Vec::new());
    }

    /// Whether the reverse sweep has anything to do in or for the instruction.
    pub fn is_reversed(&self, inst: &Inst) -> bool {
        if inst.op == Op::Guard {
            return false;
        }
        let own = |inst: &Inst| {
            self.context.facts.is_reversed(self.id, &self.map.old.values, inst)
                || self.restored.stores.contains(&inst.id)
        };
        own(inst) || inst.blocks.iter().any(|block| block.any(own))
    }

    fn region(&mut self, inst: &'a Inst) {
        let is_loop = inst.op.is_loop();
        let joined = if is_loop { inst.carried() } else { &inst.results };
        let with_dual: Vec<usize> = (0..joined.len()).filter(|&index| self.has_dual(joined[index])).collect();
        let counts_iterations =
            matches!(inst.op, Op::Loop { .. }) && !self.is_forward_mode() && self.is_reversed(inst);
        let new_counter =
            |b: &mut Builder| counts_iterations.then(|| b.values.add(Ty::LONG, Some("iterations".into())));

        let mut args = self.get_all(&inst.args);
        // A destructor looks at shadows too.
        if inst.op == Op::Guard {
            args.extend(inst.args.iter().filter_map(|arg| self.duals.get(arg)));
        }
        let mut blocks = Vec::new();
        for block in &inst.blocks {
            let mut params = self.declare(&block.params);
            for &index in with_dual.iter().filter(|_| is_loop) {
                args.push(self.dual(inst.initial()[index]));
                params.push(self.declare_dual(inst.carried()[index]));
            }
            self.b.open_for(inst.op);
            let has_checkpoints = self.checkpoints.loops.contains(&inst.id) && self.is_reversed(inst);
            let mut yields = if has_checkpoints { self.noted_segment(block) } else { self.splice(block) };
            yields.extend(with_dual.iter().map(|&index| self.dual(inst.yielded(block)[index])));
            if let Some(counter) = new_counter(&mut self.b) {
                args.push(self.b.int(Ty::LONG, 0));
                params.push(counter);
                yields.push(self.b.with_number(BinaryOp::Add, counter, 1));
            }
            blocks.push(self.b.close(params, yields));
        }
        let mut results = self.declare(&inst.results);
        results.extend(with_dual.iter().map(|&index| self.declare_dual(inst.results[index])));
        if let Some(counter) = new_counter(&mut self.b) {
            results.push(counter);
            self.counts.insert(inst.id, counter);
        }
        self.b.pos = inst.pos.clone();
        let is_last = self.context.request.recipe.stage.is_none_or(|stage| stage.is_last);
        let op = if is_last { inst.op.without_checkpoints() } else { inst.op };
        self.b.replace(inst, op, args, results, blocks);
    }
}
