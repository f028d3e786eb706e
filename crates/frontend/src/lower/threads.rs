//! What lowering a function alone cannot know: whether a team or the GPU runs it, and how others use locks and atomics.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::tables::Translation;
use super::{Lowered, Lowerer};
use crate::link::Linked;
use crate::tree::{PositionIndex, Threading};

type Bodies = [(DeclId, Lowered<Function>)];

/// What it does to the one lock that stands for all.
fn mutex_step(function: &Declaration) -> Option<SyncOp> {
    match function.name.trim_start_matches("__gthrw_") {
        "pthread_mutex_lock" if function.standard => Some(SyncOp::Lock { is_atomic: false }),
        "pthread_mutex_unlock" if function.standard => Some(SyncOp::Unlock),
        _ => None,
    }
}

pub(super) fn note_own_threads(module: &mut Module) {
    module.starts_threads =
        module.declarations.values().any(|own| own.qualified_name == "gradsmith::team::this_thread");
    for function in module.declarations.values_mut().filter(|_| module.starts_threads) {
        if mutex_step(function).is_some() {
            (function.effect, function.part) = (Effect::Draws, Some(Part::Routine { owns: false }));
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn in_team(&mut self, threads: Value, function: Value, argument: Value) {
        let Some(&Const::Function(callee)) = self.b.values.constant(function) else {
            unreachable!("the stand-in names it")
        };
        // What a derivative reports to is made for one thread.
        let (op, args) = match self.hooks.finish {
            Some(_) => (Op::counted(false), vec![self.b.int(Ty::INT, 0), threads]),
            None => (Op::Team, vec![threads]),
        };
        let thread = self.b.values.add(Ty::INT, Some("thread".into()));
        self.b.open_for(op);
        self.emit_call(Op::CallOriginal, callee, vec![argument, thread]);
        let body = self.b.close(vec![thread], Vec::new());
        self.b.inst(op, &args, &[], vec![body]);
    }

    /// The user's mutex is locked too, as other code may use it.
    pub(super) fn use_of_mutex(&mut self, function: DeclId, args: &[Value]) -> Option<Option<Value>> {
        let step =
            mutex_step(&self.b.module.declarations[function]).filter(|_| self.b.module.starts_threads)?;
        (step != SyncOp::Unlock).then(|| self.b.effect(Op::Sync(step), &[]));
        let status = self.emit_call(Op::CallOriginal, function, args.to_vec());
        (step == SyncOp::Unlock).then(|| self.b.effect(Op::Sync(step), &[]));
        Some(status)
    }
}

/// A task starts only when it is joined, so nothing else may wait for it.
fn conflict_with_tasks(module: &Module, id: DeclId, function: &Function) -> Option<Missing> {
    let mut conflict = None;
    function.body.walk(&mut |inst| {
        let what = match inst.op {
            Op::Team if module.declarations[id].part.is_none() => {
                "OpenMP together with `std::thread` or `std::async`"
            }
            Op::CallOriginal(callee)
                if module
                    .declarations
                    .get(callee)
                    .is_some_and(|own| own.effect == Effect::Waits && !own.name.starts_with("__")) =>
            {
                "threads that wait for each other, other than by `join` or `get`"
            }
            _ => return,
        };
        conflict.get_or_insert(Missing::Construct { what: what.into(), at: inst.pos.spot });
    });
    conflict
}

pub(super) fn adapt(
    module: &Module,
    linked: &Linked,
    translations: &[Translation],
    request: &Request,
    bodies: &mut Bodies,
) {
    let (mut in_teams, mut on_gpu, mut has_locked_atomics) = (Vec::new(), Vec::new(), false);
    on_gpu.extend((request.recipe.venue == Venue::Device).then_some(request.function));
    for (id, function) in bodies.iter().filter_map(|(id, body)| Some((*id, body.as_ref().ok()?))) {
        on_gpu.extend(function.is_kernel().then_some(id));
        function.body.walk_with_teams(0, &mut |inst, teams| match inst.op {
            Op::CallOriginal(callee) if teams > 0 => in_teams.push(callee),
            Op::Sync(SyncOp::Lock { is_atomic }) => has_locked_atomics |= is_atomic,
            _ => {}
        });
    }
    for (id, body) in bodies.iter_mut().filter(|_| module.starts_threads) {
        if let Some(conflict) = body.as_ref().ok().and_then(|own| conflict_with_tasks(module, *id, own)) {
            *body = Err(conflict);
        }
    }
    type Hazard = fn(&Threading) -> Option<PositionIndex>;
    let hazards: [(Vec<DeclId>, Hazard, &str); 2] = [
        (
            in_teams,
            |own| own.thread_local,
            if module.starts_threads {
                "a thread-local variable in a thread"
            } else {
                "a thread-local variable in an OpenMP region"
            },
        ),
        (on_gpu, |own| own.differs_on_gpu, "code for the GPU that tests `__CUDA_ARCH__`"),
    ];
    for (roots, hazard, what) in hazards {
        for id in
            reached(bodies, roots).into_iter().filter(|id| (id.as_u32() as usize) < linked.entities.len())
        {
            let (defined, body) = (linked.entity(id).defined, &mut bodies[id.as_u32() as usize].1);
            if let Some(at) = hazard(&linked.function(defined).threading).filter(|_| body.is_ok()) {
                *body = Err(Missing::Construct { what: what.into(), at: translations[defined.0].spot(at) });
            }
        }
    }
    for function in bodies.iter_mut().filter_map(|(_, body)| body.as_mut().ok()) {
        has_locked_atomics.then(|| add_under_lock(module, &mut function.body, &mut function.values));
    }
}

fn reached(bodies: &Bodies, mut pending: Vec<DeclId>) -> FxHashSet<DeclId> {
    let mut found = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if let Some((_, Ok(function))) = bodies.get(id.as_u32() as usize).filter(|_| found.insert(id)) {
            function.body.walk(&mut |inst| {
                if let Op::CallOriginal(callee) = inst.op {
                    pending.push(callee);
                }
            });
        }
    }
    found
}

/// An addition must keep its place among the other atomic operations on its variable.
fn add_under_lock(module: &Module, block: &mut Block, values: &mut Values) {
    for mut inst in std::mem::take(&mut block.insts) {
        inst.blocks.iter_mut().for_each(|nested| add_under_lock(module, nested, values));
        let (Op::ATOMIC_ADD, &[address, amount], []) = (inst.op, &inst.args[..], &inst.results[..]) else {
            block.insts.push(inst);
            continue;
        };
        let [before, after] = [(); 2].map(|()| values.add(values.ty(amount), None));
        let steps = [
            (Op::Sync(SyncOp::Lock { is_atomic: true }), vec![], vec![]),
            (Op::Load, vec![address], vec![before]),
            (Op::Binary(BinaryOp::Add), vec![before, amount], vec![after]),
            (Op::Store, vec![address, after], vec![]),
            (Op::Sync(SyncOp::Unlock), vec![], vec![]),
        ];
        block.insts.extend(steps.map(|(op, args, results)| module.inst(op, args, results, inst.pos.clone())));
    }
}
