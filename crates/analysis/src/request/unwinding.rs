//! Which heap blocks the tape frees if an exception leaves the derivative, so that their owners need no guards.

use crate::Obstacles;
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::memory::ObjectId;
use super::points_to::Pointers;
use super::stability::foreign_by;
use super::{Facts, Scope, Site};

/// A block qualifies if nobody else can know it, and generated code sees every `free` of it. The functions that
/// allocate and free it for generated code become generated code too.
pub(super) fn watch_allocations(scope: &Scope, pointers: &Pointers, facts: &mut Facts) {
    // Each thread has a tape of its own, and one may free what another has allocated.
    let has_threads =
        !facts.on_gpu.is_empty() || scope.instances.functions.values().any(Function::is_parallel);
    let may_throw =
        |site: Site| scope.module.may_throw(site.inst, scope.values(site)) && !facts.is_forbidden(site.inst);
    if has_threads || !scope.sites().any(may_throw) {
        return;
    }
    let keeping = scope.sites().filter(|&site| site.inst.op.is_call() && !only_counts(scope, site));
    let (is_foreign, original) =
        (foreign_by(keeping, scope, pointers, facts), staying_original(scope, facts));
    let blocks = |site: Site| {
        let pointer =
            if let Op::Allocate(_) = site.inst.op { scope.result(site) } else { scope.arg(site, 0) };
        pointers.objects(pointer)
    };
    let (root, is_free) = (scope.instances.root, |site: &Site| matches!(site.inst.op, Op::Free(_)));
    let mut watched: FxHashSet<ObjectId> = scope
        .sites()
        .filter(|site| is_free(site) && (site.function == root || facts.is_derived(site.function)))
        .flat_map(blocks)
        .filter(|&object| !is_foreign[object])
        .collect();
    for site in scope.sites() {
        if site.inst.op == Op::Reallocate || (is_free(&site) && original.contains(&site.function)) {
            blocks(site).for_each(|object| _ = watched.remove(&object));
        }
    }
    for site in scope.sites().filter(|site| !original.contains(&site.function)) {
        let is_heap = match site.inst.op {
            Op::Allocate(Allocator::New) => site.inst.args.len() == 1,
            op => matches!(
                op,
                Op::Free(_) | Op::Allocate(Allocator::Malloc | Allocator::NewArray | Allocator::Eigen)
            ),
        };
        if is_heap && blocks(site).any(|object| watched.contains(&object)) {
            facts.watched.insert(site.inst.id);
            facts.derived.insert(site.function);
        }
    }
    super::facts::mark_functions(scope, facts);
}

/// An atomic operation on an integer, as on a `shared_ptr`'s counts, keeps no address.
fn only_counts(scope: &Scope, site: Site) -> bool {
    let Op::CallOriginal(callee) = site.inst.op else { return false };
    matches!(scope.module.declarations[callee].effect, Effect::Atomic { .. })
        && (0..site.inst.args.len()).all(|index| {
            scope.module.types.integer(scope.types[scope.arg(site, index)].innermost()).is_some()
        })
}

/// The instances that are not derived and that generated code could not stand in for, and all that they call.
fn staying_original(scope: &Scope, facts: &Facts) -> FxHashSet<FuncId> {
    let (functions, order) = (&scope.instances.functions, scope.instances.callees_first());
    let obstacles = Obstacles::find(scope.module, functions, &order);
    let stays = |&id: &FuncId| {
        id != scope.instances.root
            && !facts.is_derived(id)
            && (obstacles.of(id).is_some() || functions[id].body.any(|inst| facts.is_forbidden(inst)))
    };
    callees_first(functions, order.iter().copied().filter(stays)).into_iter().collect()
}
