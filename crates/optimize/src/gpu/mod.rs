//! What kernels need once they are derivatives: zeroed shadows of shared memory, a way to hand back sums, and callees
//! of their own.

mod additions;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::checked;

pub(crate) fn finish_kernels(module: &Module, functions: &mut Functions, entry: FuncId, venue: Venue) {
    if venue == Venue::Host {
        part_from_host(functions, entry);
    }
    let order = callees_first(functions, [entry]);
    let kernels: Vec<FuncId> = order.iter().copied().filter(|&id| functions[id].is_kernel()).collect();
    for &id in &kernels {
        let refined = checked(module, "additions", additions::refine(module, functions, id));
        let finished = finish(module, functions, id, &refined);
        functions[id] = finished;
    }
    for id in order {
        if functions[id].callees().iter().any(|callee| kernels.contains(callee)) {
            let map = ValueMap::new(&functions[id]);
            let fetching = Fetcher { b: Builder::new(module), map, kernels: &kernels }.run();
            functions[id] = fetching;
        }
    }
}

/// A function that both the host and a kernel call is written twice, as their tapes differ.
fn part_from_host(functions: &mut Functions, entry: FuncId) {
    let (mut on_host, mut pending) = (FxHashSet::default(), vec![entry]);
    while let Some(id) = pending.pop() {
        if !functions[id].is_kernel() && on_host.insert(id) {
            pending.extend(functions[id].callees());
        }
    }
    let on_gpu = on_gpu(functions, entry, Venue::Host);
    let twin =
        |&id: &FuncId| (id, if on_host.contains(&id) { functions.push(functions[id].clone()) } else { id });
    let twins: FxHashMap<FuncId, FuncId> = on_gpu.iter().map(twin).collect();
    for &id in twins.values() {
        functions[id].body.walk_mut(&mut |inst| {
            if let Op::Call(callee) = &mut inst.op {
                *callee = twins[callee];
            }
        });
    }
}

struct Finisher<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    /// Threads that have skipped a barrier must not wait for the others at the end.
    may_leave_early: bool,
}

impl<'a> Rewrite<'a> for Finisher<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if inst.op != Op::Gpu(GpuOp::AddOverThreads) {
            return self.copy(inst);
        }
        let args = self.get_all(&inst.args);
        self.add_over_threads(&args);
    }
}

impl Finisher<'_> {
    fn add_over_threads(&mut self, args: &[Value]) {
        if self.b.values.as_float(args[1]) != Some(0.0) {
            let name = if self.may_leave_early { "cuda::add_over_warp" } else { "cuda::add_over_block" };
            self.b.runtime(name, false, args, Ty::VOID);
        }
    }
}

/// A kernel has no results: it takes the address of their sums over its threads.
fn finish(module: &Module, functions: &Functions, id: FuncId, kernel: &Function) -> Function {
    let reached = callees_first(functions, [id]);
    let has = |test: &dyn Fn(&Inst) -> bool| reached.iter().any(|&id| functions[id].body.any(test));
    let may_wait = |inst: &Inst| inst.op == Op::BARRIER || matches!(inst.op, Op::Call(_));
    let may_leave_early = has(&|inst| inst.op == Op::BARRIER)
        && has(&|inst| inst.op == Op::If && inst.blocks.iter().any(|arm| arm.any(may_wait)));
    let mut finisher = Finisher { b: Builder::new(module), map: ValueMap::new(kernel), may_leave_early };
    let mut params = finisher.declare(&kernel.body.params);

    let (mut shadows, b) = (Vec::new(), &mut finisher.b);
    b.pos = Pos::at(module.declarations[kernel.origin].at);
    for &id in &reached {
        functions[id].body.walk(&mut |inst| match inst.op {
            Op::Gpu(GpuOp::Shared { variable, is_shadow: true }) if !shadows.contains(&variable) => {
                shadows.push(variable)
            }
            _ => {}
        });
    }
    for &variable in &shadows {
        let ty = module.globals[variable].address;
        let shadow = b.value(Op::Gpu(GpuOp::Shared { variable, is_shadow: true }), &[], ty);
        match module.types.size(ty.pointee()) {
            0 => b.runtime("cuda::clear_dynamic_shadow", false, &[], Ty::VOID),
            bytes => {
                let bytes = b.int(Ty::INT, bytes as i64);
                b.runtime("cuda::clear_shadow", false, &[shadow, bytes], Ty::VOID)
            }
        };
    }
    (!shadows.is_empty()).then(|| b.effect(Op::BARRIER, &[]));

    let results = finisher.splice(&kernel.body);
    if !results.is_empty() {
        params.push(finisher.b.values.add(Ty::DOUBLE.pointer(), Some("sums".into())));
    }
    for (position, result) in (0..).zip(results) {
        let b = &mut finisher.b;
        let position = b.int(Ty::INT, position);
        let args = [b.index(params[params.len() - 1], position), b.convert(result, Ty::DOUBLE)];
        finisher.add_over_threads(&args);
    }
    finisher.b.finish_like(kernel, params, Vec::new())
}

struct Fetcher<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    kernels: &'a [FuncId],
}

impl<'a> Rewrite<'a> for Fetcher<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if inst.results.is_empty() || !matches!(inst.op, Op::Call(callee) if self.kernels.contains(&callee)) {
            return self.copy(inst);
        }
        let (mut args, b) = (self.get_all(&inst.args), &mut self.b);
        let count = b.int(Ty::INT, inst.results.len() as i64);
        let sums =
            b.runtime("cuda::zeroed_sums", true, &[count], Ty::DOUBLE.pointer()).expect("it has a type");
        b.values.suggest_name(sums, Some("sums".into()));
        args.insert(args.len() - LAUNCH_ARGUMENTS, sums);
        b.effect(inst.op, &args);
        for (position, &result) in (0..).zip(&inst.results) {
            let position = self.b.int(Ty::INT, position);
            let address = self.b.index(sums, position);
            let sum = self.b.runtime("cuda::fetch", false, &[address], Ty::DOUBLE).expect("it has a type");
            let sum = self.b.convert(sum, self.map.old.values.ty(result));
            self.set(result, sum);
        }
    }
}
