//! Which accesses reach a request's inputs, and which writes a driver must undo before it runs the function again.

use gradsmith_ir::*;

use crate::aliasing::memory::{ObjectId, Origin};
use crate::aliasing::pointers::Pointers;
use crate::escape::objects::ObjectEscape;
use crate::facts::Facts;
use crate::program::scope::Scope;

/// Into the object at its first argument, which lives on. A transfer's model stands for the transfer.
pub fn writes_memory(inst: &Inst) -> bool {
    let effects = inst.op.effects();
    effects.writes.argument().is_some() && !effects.frees && inst.blocks.is_empty()
}

pub fn find(scope: &Scope, pointers: &Pointers, escape: &ObjectEscape, facts: &mut Facts) {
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
    for site in scope.sites().filter(|site| request.recipe.keeps_journal() && writes_memory(site.inst)) {
        let (key, objects) = (site.inst.id, pointers.objects(scope.arg(site, 0)));
        if objects.clone().any(|own| escape.outlives_run(own)) {
            facts.inputs.journaled.insert(key);
            facts.functions.derived.insert(site.function);
            facts.written.extend(request.parameters.iter().filter(|&&index| {
                pointers.objects(scope.parameter(index)).any(|own| objects.clone().any(|other| other == own))
            }));
        }
    }
}
