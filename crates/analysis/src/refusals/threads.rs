//! What cannot be differentiated in code that many threads run.

use gradsmith_ir::*;

use crate::activity::transfers::Transfer;
use crate::escape::objects::ObjectEscape;
use crate::facts::{Facts, ShadowAccess};
use crate::program::scope::{Scope, Site};
use crate::refusal::{self, Refusal};
use crate::threads::sharing::Threads;

pub fn refusals(
    scope: &Scope,
    escape: &ObjectEscape,
    facts: &Facts,
    threads: &Threads,
) -> Vec<(FuncId, Refusal)> {
    let checker = Checker { scope, escape, facts, threads };
    let mut found: Vec<_> =
        scope.sites().filter_map(|site| Some((site.function, checker.check(site)?))).collect();
    for (id, kernel) in &scope.instances.functions {
        if kernel.is_kernel() && scope.request.mode == Mode::Reverse && facts.has_reverse_sweep(id) {
            let all = checker.needing_order(&kernel.body);
            found.extend(checker.barrier_of_some(id, &kernel.body, Some(all), &mut Vec::new()));
        }
    }
    found
}

struct Checker<'a> {
    scope: &'a Scope<'a>,
    escape: &'a ObjectEscape,
    facts: &'a Facts,
    threads: &'a Threads,
}

impl Checker<'_> {
    fn check(&self, site: Site) -> Option<Refusal> {
        let Checker { scope, escape, facts, threads } = *self;
        let (inst, recipe) = (site.inst, &scope.request.recipe);
        let refuse = |message: &str, help: &str| Some(Refusal::new(inst.pos.clone(), message, help));
        let launches = matches!(inst.op, Op::Call(callee) if scope.instances.functions[callee].is_kernel());
        let (is_on_gpu, is_in_team) = (facts.is_on_gpu(site.function), escape.is_run_by_many(inst));
        if launches
            || matches!(inst.op, Op::Gpu(GpuOp::Copy | GpuOp::Fill) | Op::Allocate(Allocator::Cuda(_)))
        {
            let is_plain = recipe.stage.is_none_or(|stage| stage.is_last && recipe.spec.matrix().is_none());
            if !is_plain || recipe.hooks.finish.is_some() {
                return refuse(
                    "code that uses the GPU has only gradients, first derivatives and their products with a vector",
                    "use `clad::gradient` or `gradsmith::jacobian_vector_product`, and not `gradsmith check`",
                );
            }
            if (is_on_gpu || is_in_team) && facts.is_derived(site.function) {
                return refuse(
                    "cannot differentiate a launch or a CUDA call within a kernel or an OpenMP region",
                    "make it from one thread of the host",
                );
            }
        }
        match inst.op {
            Op::Gpu(GpuOp::Copy | GpuOp::Fill) => {
                let fault = Transfer::of(inst, scope.values(site), facts, scope.request.mode).err()?;
                refuse(
                    &format!("cannot differentiate a CUDA transfer {fault}"),
                    "transfer arrays of `float` or `double`, which are listed parameters or are made in the function",
                )
            }
            _ if is_on_gpu && facts.shadow_access(inst) == Some(ShadowAccess::HashMap) => refuse(
                "this may be a differentiated value, in memory of the GPU's that has no adjoint",
                "list each array that is written in the request, or take it from `cudaMalloc` in the differentiated function",
            ),
            Op::ATOMIC_ADD if inst.results.iter().any(|&before| facts.is_active(site.function, before)) => {
                refuse(
                    "cannot differentiate the value that an atomic addition returns",
                    "read the sum once all threads have added to it",
                )
            }
            Op::BARRIER | Op::Gpu(GpuOp::Shared { .. }) if recipe.venue == Venue::Device => refuse(
                "a derivative that is requested in device code is one thread's, and cannot use shared memory or barriers",
                "request the gradient of the kernel, from the host",
            ),
            _ if scope.request.mode == Mode::Reverse && threads.in_retraced.contains(&inst.id) => {
                self.check_retraced(site)
            }
            _ => None,
        }
    }

    /// The reverse sweep keeps only the order that barriers and `critical` give.
    fn check_retraced(&self, site: Site) -> Option<Refusal> {
        let Checker { scope, facts, .. } = *self;
        let inst = site.inst;
        let refuse = |message: String, help: &str| Some(Refusal::new(inst.pos.clone(), message, help));
        let help = match facts.is_on_gpu(site.function) {
            true => "order the threads with `__syncthreads` and `atomicAdd`",
            false => "order the threads with `barrier`, `critical` and `atomic`",
        };
        match inst.op {
            Op::CallOriginal(id) => {
                let (callee, rule) = (&scope.module.declarations[id], scope.module.rule(inst.op));
                let name = &callee.qualified_name;
                if matches!(rule, Some(Rule::Pullback { .. }))
                    && facts.is_ruled(inst)
                    && facts.addition(inst) == Op::ADD_SHARED
                {
                    return refuse(
                        format!("the pullback of `{name}` would add to adjoints that other threads add to"),
                        "copy its arguments into variables of the thread's own",
                    );
                }
                match &callee.body {
                    Err(Missing::Construct { what, .. })
                        if what.contains("OpenMP") || what.contains("assembly") =>
                    {
                        Some(refusal::without_body(scope.module, id, inst.pos.clone(), false))
                    }
                    _ if callee.effect.orders_threads() => {
                        refuse(format!("cannot retrace the order that `{name}` gives to threads"), help)
                    }
                    _ if callee.effect == Effect::Unknown
                        && !callee.never_returns
                        && rule.is_none_or(|rule| rule == Rule::Constant)
                        && self.threads.passes_derivatives => refuse(
                            format!("cannot retrace the order that `{name}` may give to threads, as its effects are not known"),
                            "give gradsmith its definition, declare it with `__attribute__((pure))` if it changes nothing, or call it outside the region",
                        ).map(|refusal| refusal.unless_defined(refusal::undefined_symbol(callee))),
                    _ => None,
                }
            }
            Op::Load | Op::Store
                if facts.shadow_access(inst).is_some()
                    && scope.types[scope.arg(site, 0)].points_to_volatile() =>
            {
                refuse("cannot retrace the order in which threads use a volatile value".into(), help)
            }
            _ => None,
        }
    }

    fn reaches(&self, inst: &Inst, test: &dyn Fn(&Inst) -> bool) -> bool {
        let functions = &self.scope.instances.functions;
        match inst.op {
            Op::Call(callee) => {
                callees_first(functions, [callee]).into_iter().any(|id| functions[id].body.any(test))
            }
            _ => test(inst),
        }
    }

    /// How many of its instructions are barriers, or reach derivatives in memory that threads share.
    fn needing_order(&self, block: &Block) -> usize {
        let mut count = 0;
        let needs_order = |inst: &Inst| inst.op == Op::BARRIER || self.threads.on_shared.contains(&inst.id);
        block.walk(&mut |inst| count += usize::from(self.reaches(inst, &needs_order)));
        count
    }

    /// Threads that skip a barrier would start their reverse sweep too early, unless they have nothing to retrace.
    /// `all` is the kernel's `needing_order`, while the block runs only once.
    fn barrier_of_some(
        &self,
        id: FuncId,
        block: &Block,
        all: Option<usize>,
        seen: &mut Vec<FuncId>,
    ) -> Option<(FuncId, Refusal)> {
        block.insts.iter().find_map(|inst| {
            if let Op::Call(callee) = inst.op
                && !seen.contains(&callee)
            {
                seen.push(callee);
                return self.barrier_of_some(
                    callee,
                    &self.scope.instances.functions[callee].body,
                    None,
                    seen,
                );
            }
            let all = all.filter(|_| !inst.op.is_loop());
            inst.blocks.iter().find_map(|nested| {
                let mut barrier = None;
                nested.walk(&mut |inner| {
                    barrier = barrier.or(self.reaches(inner, &|own| own.op == Op::BARRIER).then_some(inner))
                });
                let pos = barrier?.pos.clone();
                if !self.threads.divergence.forks(inst) || all == Some(self.needing_order(nested)) {
                    return self.barrier_of_some(id, nested, all, seen);
                }
                Some((
                    id,
                    Refusal::new(
                        pos,
                        "cannot retrace a `__syncthreads` that only some threads of a block may reach",
                        "let all threads reach it, and put the work between barriers under the condition",
                    ),
                ))
            })
        })
    }
}
