//! What `gradsmith::implicit` needs beyond its stand-in: a solver that no derivative passes through, and an order for
//! the probes of its residual.

use gradsmith_analysis::Obstacles;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// Gives each solver copies of all that it calls, in which no number has a derivative.
pub(super) fn detach_solvers(module: &mut Module, functions: &mut Functions) {
    let runs_solver = |id: &FuncId| module.declarations[functions[*id].origin].part == Some(Part::Solver);
    let roots: Vec<FuncId> = functions.keys().filter(runs_solver).collect();
    if roots.is_empty() {
        return;
    }
    let reached = callees_first(functions, roots.iter().copied());
    let obstacles = Obstacles::find(module, functions, &reached);
    // Such a call stops a derivative that cannot follow it, as that of a request's `execute` would.
    let mut opaque = with_callers(functions, &reached, |id| {
        obstacles.of(id).is_some() || functions[id].body.any(|inst| module.is_fallback(inst.op))
    });
    opaque.retain(|&id| {
        let own = &module.declarations[functions[id].origin];
        own.syntax != CallSyntax::Unreachable
            && !own.standard
            && own.moved_objects(&module.types).next().is_none()
    });
    let mut detacher =
        Detacher { module, functions, opaque, copies: FxHashMap::default(), marked: FxHashMap::default() };
    for root in roots {
        let copy = detacher.copy(root);
        detacher.functions[root] = detacher.functions[copy].clone();
    }
}

struct Detacher<'a> {
    module: &'a mut Module,
    functions: &'a mut Functions,
    /// Those that are better called as they are compiled.
    opaque: FxHashSet<FuncId>,
    copies: FxHashMap<FuncId, FuncId>,
    marked: FxHashMap<DeclId, DeclId>,
}

impl Detacher<'_> {
    fn copy(&mut self, original: FuncId) -> FuncId {
        if let Some(&copy) = self.copies.get(&original) {
            return copy;
        }
        let mut function = self.functions[original].clone();
        let copy = self.functions.push(function.clone());
        self.copies.insert(original, copy);
        function.body.walk_mut(&mut |inst| inst.op = self.redirected(inst.op));
        let (b, map) = (Builder::new(self.module), ValueMap::new(&function));
        let mut function = WithDetachedLoads { b, map }.run();
        let declaration = Declaration { body: Ok(copy), ..self.module.declarations[function.origin].clone() };
        function.origin = self.module.declarations.push(declaration);
        self.functions[copy] = function;
        copy
    }

    fn redirected(&mut self, op: Op) -> Op {
        match op {
            Op::Call(callee) if self.opaque.contains(&callee) => {
                self.as_constant(self.functions[callee].origin)
            }
            Op::Call(callee) => Op::Call(self.copy(callee)),
            Op::CallOriginal(callee) => {
                let own = &self.module.declarations[callee];
                let is_harmless =
                    own.never_returns || own.part.is_some() || (own.standard && own.effect.is_confined());
                if is_harmless || own.syntax == CallSyntax::Unreachable {
                    op
                } else {
                    self.as_constant(callee)
                }
            }
            _ => op.without_checkpoints(),
        }
    }

    /// A call of it as if it were marked as having no derivative.
    fn as_constant(&mut self, callee: DeclId) -> Op {
        let declarations = &mut self.module.declarations;
        Op::CallOriginal(*self.marked.entry(callee).or_insert_with(|| {
            let body = Err(Missing::Replaced(Rule::Constant));
            declarations.push(Declaration { body, replaced_body: None, ..declarations[callee].clone() })
        }))
    }
}

/// A solver takes no number by value, so each that it meets has been loaded.
struct WithDetachedLoads<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
}

impl<'a> Rewrite<'a> for WithDetachedLoads<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        match inst.op {
            Op::StandIn(StandInOp::IsActive) => {
                let no = self.b.bool(false);
                return self.set(inst.result(), no);
            }
            _ => self.copy(inst),
        }
        if inst.op == Op::Load && self.map.old.values.ty(inst.result()).is_float() {
            let loaded = self.get(inst.result());
            let detached = self.b.value(Op::StandIn(StandInOp::Withheld), &[loaded], self.b.ty(loaded));
            self.set(inst.result(), detached);
        }
    }
}

/// Each rank would seed its own unknowns at once, and so mix up the columns of the Jacobian.
pub(super) fn refuse_residuals_with_messages(module: &mut Module, functions: &mut Functions) {
    let has_messages = |own: &FuncId| functions[*own].body.any(|inst| module.message_step(inst.op).is_some());
    let is_refused =
        |&id: &FuncId| probes(&functions[id]) && callees_first(functions, [id]).iter().any(has_messages);
    let refused: FxHashMap<FuncId, DeclId> =
        functions.keys().filter(is_refused).map(|id| (id, functions[id].origin)).collect();
    for &origin in refused.values() {
        let own = &mut module.declarations[origin];
        own.body = Err(Missing::Construct {
            what: "an implicit function whose residual uses MPI".into(),
            at: own.at,
        });
    }
    for function in functions.values_mut().filter(|_| !refused.is_empty()) {
        function.body.walk_mut(&mut |inst| {
            if let Op::Call(callee) = inst.op
                && let Some(&origin) = refused.get(&callee)
            {
                inst.op = Op::CallOriginal(origin);
            }
        });
    }
}

fn probes(function: &Function) -> bool {
    function.body.any(|inst| matches!(inst.op, Op::StandIn(StandInOp::Probe { .. })))
}

/// Gives the seeds and probes of each function a depth: one more than that of any which it reaches.
pub(super) fn rank_probes(functions: &mut Functions) {
    let probing: Vec<FuncId> = functions.keys().filter(|&id| probes(&functions[id])).collect();
    let mut depths = FxHashMap::<FuncId, u8>::default();
    for id in callees_first(functions, probing.iter().copied()).into_iter().filter(|id| probing.contains(id))
    {
        let inner =
            callees_first(functions, functions[id].callees()).into_iter().filter(|own| probing.contains(own));
        // One that has no depth yet is in a recursion.
        let own = inner
            .map(|own| depths.get(&own).map_or(u8::MAX, |depth| depth.saturating_add(1)))
            .max()
            .unwrap_or(0);
        depths.insert(id, own);
        functions[id].body.walk_mut(&mut |inst| {
            if let Op::StandIn(StandInOp::Seed { depth } | StandInOp::Probe { depth }) = &mut inst.op {
                *depth = own;
            }
        });
    }
}
