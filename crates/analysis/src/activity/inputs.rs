//! Which accesses reach a request's inputs.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::aliasing::memory::{ObjectId, Origin};
use crate::aliasing::pointers::Pointers;
use crate::facts::Facts;
use crate::program::scope::{Scope, Site};

/// Into the object at its first argument, which lives on. A transfer's model stands for the transfer.
pub fn writes_memory(inst: &Inst) -> bool {
    let effects = inst.op.effects();
    effects.writes.argument().is_some() && !effects.frees && inst.blocks.is_empty()
}

pub fn find(scope: &Scope, pointers: &Pointers, facts: &mut Facts) {
    let request = scope.request;
    // A check finds what is passed by value by its place, as its address is that of a copy.
    let is_input = |object: ObjectId| {
        let is_copy = pointers.memory.origin(object) == Origin::Given { is_output: false };
        pointers.inputs.contains(&object) && !(is_copy && request.recipe.is_checked)
    };
    for site in scope.sites() {
        let is_access = site.inst.op == Op::Load || site.inst.op.is_store();
        for index in 0..if facts.is_ruled(site.inst) { site.inst.args.len() } else { is_access.into() } {
            let mut objects = pointers.objects(scope.arg(site, index));
            if objects.clone().any(is_input) {
                facts.inputs.reaches_input.insert((site.inst.id, index), objects.all(is_input));
            }
        }
    }
    let writes = scope.sites().filter(|site| writes_memory(site.inst));
    let mut written: FxHashSet<ObjectId> =
        writes.flat_map(|site| pointers.objects(scope.arg(site, 0))).collect();
    for Site { inst, .. } in scope.sites().filter(|site| facts.is_ruled(site.inst)) {
        let is_tabled = |index| facts.tabled_arrays(inst).contains(&index);
        written.extend(pointers.through_arguments(inst, &pointers.footprint(inst).writes, is_tabled));
    }
    let is_written =
        |&index: &usize| pointers.objects(scope.parameter(index)).any(|own| written.contains(&own));
    facts.written = request.parameters.iter().copied().filter(is_written).collect();
}
