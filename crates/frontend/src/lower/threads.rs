//! What lowering a function alone cannot know: whether a team or the GPU runs it, and how others use locks and atomics.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::Lowered;
use super::tables::Translation;
use super::tasks::conflict_with_tasks;
use crate::link::Linked;
use crate::tree::{PositionIndex, Threading};

type Bodies = [(DeclId, Lowered<Function>)];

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
