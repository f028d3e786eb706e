//! The heap blocks that only generated code sees, and so may be obtained in another way.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::activity::flow::Activity;
use crate::aliasing::memory::ObjectId;
use crate::aliasing::pointers::Pointers;
use crate::escape::objects::ObjectEscape;
use crate::facts::Facts;
use crate::program::scope::{Scope, Site};

/// In reverse mode such a block comes from the tape. It then outlives its `free`, costs no call to the allocator, and
/// cannot leak. In a loop that is done only where its shadow takes as much room anyway.
///
/// In forward mode one that is made many times holds its shadow too, so that both are freed together.
pub fn find(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    activity: &Activity,
    facts: &mut Facts,
) {
    let (root, recipe) = (scope.instances.root, &scope.request.recipe);
    let mut repeated = FxHashSet::default();
    scope.instances.functions[root].body.walk(&mut |inst| {
        if inst.op.is_loop() {
            inst.walk(&mut |inner| _ = repeated.insert(inner.id));
        }
    });
    let runs_once = |site: Site| site.function == root && !repeated.contains(&site.inst.id);
    let is_shadowed = |site: Site| activity.is_shadowed(scope.result(site));
    let block_of = |site: &Site| match site.inst.op {
        Op::Allocate(_) => Some(scope.result(*site)),
        Op::Free(_) => Some(scope.arg(*site, 0)),
        _ => None,
    };
    if scope.request.mode == Mode::Reverse {
        let owned = owned(scope, pointers, escape, facts, |site| runs_once(site) || is_shadowed(site));
        let is_owned = |site: &Site| {
            block_of(site)
                .is_some_and(|pointer| pointers.objects(pointer).any(|object| owned.contains(&object)))
        };
        facts.storage.on_tape.extend(scope.sites().filter(is_owned).map(|site| site.inst.id));
    } else if recipe.stage.is_none_or(|stage| stage.is_last)
        && !recipe.is_batched()
        && facts.threads.on_gpu.is_empty()
    {
        let owned = owned(scope, pointers, escape, facts, |_| true);
        let holds_shadow = |&site: &Site| {
            matches!(
                site.inst.op,
                Op::Allocate(Allocator::Malloc | Allocator::New | Allocator::NewArray | Allocator::Eigen)
            ) && owned.contains(&pointers.allocated[&site.inst.id])
                && !runs_once(site)
                && is_shadowed(site)
        };
        facts.storage.with_shadow.extend(scope.sites().filter(holds_shadow).map(|site| site.inst.id));
    }
}

/// Those of the chosen allocations that are freed by generated code alone, and never mixed up with others there.
fn owned(
    scope: &Scope,
    pointers: &Pointers,
    escape: &ObjectEscape,
    facts: &Facts,
    is_chosen: impl Fn(Site) -> bool,
) -> FxHashSet<ObjectId> {
    let allocations =
        scope.sites().filter(|site| matches!(site.inst.op, Op::Allocate(_)) && site.inst.args.len() == 1);
    let objects = allocations.filter(|&site| is_chosen(site)).map(|site| pointers.allocated[&site.inst.id]);
    let mut owned: FxHashSet<ObjectId> = objects.filter(|&object| !escape.is_foreign(object)).collect();
    let releases: Vec<_> = scope.sites().filter(|site| site.inst.op.effects().frees).collect();
    loop {
        let before = owned.len();
        for &site in &releases {
            let objects = pointers.objects(scope.arg(site, 0));
            let is_ours = site.function == scope.instances.root || facts.is_derived(site.function);
            if !is_ours
                || site.inst.op == Op::Reallocate
                || !objects.clone().all(|object| owned.contains(&object))
            {
                objects.for_each(|object| _ = owned.remove(&object));
            }
        }
        if owned.len() == before {
            return owned;
        }
    }
}
