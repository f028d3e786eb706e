//! Which heap blocks the tape frees if an exception leaves the derivative, so that their owners need no guards.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::activity::functions::{mark_functions, staying_original};
use crate::aliasing::memory::ObjectId;
use crate::aliasing::pointers::Pointers;
use crate::escape::objects::ObjectEscape;
use crate::facts::Facts;
use crate::program::scope::{Scope, Site};

/// A block qualifies if nobody else can know it, and generated code sees every `free` of it. The functions that
/// allocate and free it for generated code become generated code too.
pub fn watch_allocations(scope: &Scope, pointers: &Pointers, escape: &ObjectEscape, facts: &mut Facts) {
    // Each thread has a tape of its own, and one may free what another has allocated.
    let has_threads =
        !facts.threads.on_gpu.is_empty() || scope.instances.functions.values().any(Function::is_parallel);
    let may_throw =
        |site: Site| scope.module.may_throw(site.inst, scope.values(site)) && !facts.is_forbidden(site.inst);
    if has_threads || !scope.sites().any(may_throw) {
        return;
    }
    let original = staying_original(scope, facts);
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
        .filter(|&object| !escape.may_be_kept(object))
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
            facts.storage.watched.insert(site.inst.id);
            facts.functions.derived.insert(site.function);
        }
    }
    mark_functions(scope, facts);
}
