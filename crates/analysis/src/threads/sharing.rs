//! Which memory the threads of a team or a kernel share, and which of their barriers and locks the reverse sweep needs.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::divergence::{self, Divergence};
use crate::access::Access;
use crate::activity::functions::mark_functions;
use crate::aliasing::pointers::Pointers;
use crate::escape::objects::ObjectEscape;
use crate::facts::Facts;
use crate::program::scope::{Scope, Site};

#[derive(Default)]
pub struct Threads {
    /// The instructions that are run by a team or kernel that has a reverse sweep.
    pub in_retraced: FxHashSet<InstId>,
    /// Those that reach a derivative in memory that other threads can reach.
    pub on_shared: FxHashSet<InstId>,
    /// A thread may read a differentiated value that another has written.
    pub passes_derivatives: bool,
    pub divergence: Divergence,
}

pub fn find(scope: &Scope, pointers: &Pointers, escape: &ObjectEscape, facts: &mut Facts) -> Threads {
    let (functions, mut threads) = (&scope.instances.functions, Threads::default());
    facts.threads.on_gpu =
        on_gpu(functions, scope.instances.root, scope.request.recipe.venue).into_iter().collect();
    if !functions.values().any(Function::is_parallel) {
        return threads;
    }
    threads.divergence = divergence::find(scope, pointers, escape, &facts.threads.on_gpu);
    threads.in_retraced = retrace(scope, facts);

    let mut exclusive = FxHashSet::default();
    functions.values().for_each(|function| find_exclusive(&function.body, &mut exclusive));
    let before_team = defined_before_their_team(scope);
    for site @ Site { inst, function } in scope.sites() {
        let (key, footprint) = (inst.id, pointers.footprint(inst));
        let is_shared =
            |cells: &[usize]| cells.iter().any(|&cell| escape.is_shared(pointers.object_of(cell), inst));
        if is_shared(&footprint.reads) && !exclusive.contains(&key) {
            facts.threads.contended.insert(key);
        }
        let writes_shared = is_shared(&footprint.writes);
        if (writes_shared || is_shared(&footprint.reads))
            && facts.is_reversed(function, scope.values(site), inst)
        {
            threads.on_shared.insert(key);
        }
        if inst.op == Op::Store && writes_shared {
            let is_same = match facts.threads.on_gpu.contains(&function) {
                true => !threads.divergence.varies(scope.arg(site, 0)),
                false => before_team.contains(&key),
            };
            facts.threads.written_by_many.extend(is_same.then_some(key));
        }
    }
    threads.passes_derivatives = passes_derivatives(scope, pointers, &threads);
    facts.threads.of_own_cell =
        super::own_cells::find(scope, pointers, &threads.divergence, &facts.threads.contended);
    threads
}

fn passes_derivatives(scope: &Scope, pointers: &Pointers, threads: &Threads) -> bool {
    let shared = || scope.sites().filter(|site| threads.on_shared.contains(&site.inst.id));
    let written: FxHashSet<_> = shared().flat_map(|site| &pointers.footprint(site.inst).writes).collect();
    let mut read = shared().flat_map(|site| &pointers.footprint(site.inst).reads);
    read.any(|&cell| pointers.memory.overlapping(cell, Access::FLOATS).any(|other| written.contains(&other)))
}

/// Visits what a team or kernel runs, callees included.
fn walk_region<'a>(scope: &Scope<'a>, body: &'a Block, visit: &mut impl FnMut(Option<FuncId>, &'a Inst)) {
    body.walk(&mut |inst| visit(None, inst));
    for id in callees_first(&scope.instances.functions, body.callees()) {
        scope.instances.functions[id].body.walk(&mut |inst| visit(Some(id), inst));
    }
}

fn retrace(scope: &Scope, facts: &mut Facts) -> FxHashSet<InstId> {
    let functions = &scope.instances.functions;
    let teams =
        scope.sites().filter(|site| site.inst.is_team()).map(|site| (site.function, &site.inst.blocks[0]));
    let kernels = functions.iter().filter(|(_, function)| function.is_kernel());
    let regions: Vec<(FuncId, &Block)> =
        teams.chain(kernels.map(|(id, kernel)| (id, &kernel.body))).collect();
    let mut in_retraced = FxHashSet::default();
    loop {
        let before = (in_retraced.len(), facts.functions.derived.len());
        for &(id, body) in &regions {
            let is_reversed = body.any(|inst| facts.is_reversed(id, &functions[id].values, inst));
            let is_generated = facts.is_derived(id) || functions[id].is_kernel();
            walk_region(scope, body, &mut |callee, inst| {
                let key = inst.id;
                in_retraced.extend(is_reversed.then_some(key));
                facts.threads.retraced.extend((is_reversed && inst.op.synchronises()).then_some(key));
                // The original's lock and shared memory are not ours.
                let is_ours =
                    matches!(inst.op, Op::Sync(SyncOp::Lock { .. }) | Op::Gpu(GpuOp::Shared { .. }));
                facts.functions.derived.extend(callee.filter(|_| is_generated && is_ours));
            });
        }
        mark_functions(scope, facts);
        if before == (in_retraced.len(), facts.functions.derived.len()) {
            return in_retraced;
        }
    }
}

/// The loads of what their thread also writes before it next meets the others, none of which may then touch it.
fn find_exclusive(block: &Block, found: &mut FxHashSet<InstId>) {
    let may_meet = |inst: &Inst| inst.op.synchronises() || inst.op.is_call() || inst.is_team();
    let phases =
        block.insts.split(|inst| may_meet(inst) || inst.blocks.iter().any(|nested| nested.any(may_meet)));
    for phase in phases {
        let written: FxHashSet<Value> =
            phase.iter().filter(|inst| inst.op == Op::Store).map(|inst| inst.args[0]).collect();
        for inst in phase.iter().filter(|_| !written.is_empty()) {
            inst.walk(&mut |load| {
                found.extend((load.op == Op::Load && written.contains(&load.args[0])).then_some(load.id))
            });
        }
    }
    block.insts.iter().flat_map(|inst| &inst.blocks).for_each(|nested| find_exclusive(nested, found));
}

/// The stores in a team whose address all its threads have.
fn defined_before_their_team(scope: &Scope) -> FxHashSet<InstId> {
    let mut found = FxHashSet::default();
    for team in scope.sites().filter(|site| site.inst.is_team()) {
        let (body, mut inside) = (&team.inst.blocks[0], FxHashSet::default());
        body.for_each_definition(&mut |value| _ = inside.insert(value));
        body.walk(&mut |inst| {
            found.extend((inst.op == Op::Store && !inside.contains(&inst.args[0])).then_some(inst.id))
        });
    }
    found
}
