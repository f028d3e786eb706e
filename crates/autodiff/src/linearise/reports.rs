//! Tells the runtime which of its inputs a derivative uses, if it estimates errors or is being checked.

use gradsmith_ir::*;

use crate::duals::Duals;
use crate::shadows::for_each_scalar;

/// As `gradsmith::watch::Sight` numbers them.
const INPUT: i64 = 0;
const PERHAPS_LOCAL: i64 = 1;
const FIRST_OF_ARRAY: i64 = 2;

/// Whether the argument is sure to point to an input, if it may. A report must not be differentiated again.
fn reported_input(duals: &Duals, inst: &Inst, index: usize) -> Option<bool> {
    let is_last = duals.context.is_last_sweep();
    duals.context.facts.reaches_input(inst, index).filter(|_| is_last)
}

/// For a load or a store, whose derivative is at `slot`.
pub(super) fn access(duals: &mut Duals, inst: &Inst, slot: Value) {
    let Some(is_certain) = reported_input(duals, inst, 0) else { return };
    let address = duals.get(inst.args[0]);
    touch(
        &mut duals.b,
        &duals.context.request.recipe.hooks,
        [address, slot],
        if is_certain { INPUT } else { PERHAPS_LOCAL },
    );
}

/// For a call whose rule reads and writes what no load or store shows. `counts` has the lengths that it states.
pub(super) fn arguments(duals: &mut Duals, inst: &Inst, callee: DeclId, counts: &[Option<Value>]) {
    let (module, hooks) = (duals.context.module, &duals.context.request.recipe.hooks);
    for (index, parameter) in module.declarations[callee].all_parameters().iter().enumerate() {
        let Some(is_certain) = reported_input(duals, inst, index) else { continue };
        let sight = match parameter.passing {
            _ if !is_certain => PERHAPS_LOCAL,
            Passing::Value if counts[index].is_none() => FIRST_OF_ARRAY,
            _ => INPUT,
        };
        let objects = [duals.get(inst.args[index]), duals.dual(inst.args[index])];
        if hooks.touch.is_empty() || parameter.ty.pointee() == Ty::VOID {
            continue;
        }
        if let Some(count) = counts[index] {
            let is_tabled = duals.context.facts.tabled_arrays(inst).contains(&index);
            let op = Op::TableSlot { insert: false, level: duals.context.request.recipe.level() };
            duals.b.for_each_element(&objects, count, false, &mut |b, parts| {
                let ty = b.ty(parts[0]).unqualified();
                if ty.pointee().is_float() {
                    let slot = if is_tabled { b.value(op, parts, ty) } else { parts[1] };
                    touch(b, hooks, [parts[0], slot], sight);
                }
            });
        } else {
            let exists = duals.b.convert(objects[0], Ty::BOOL);
            duals.b.when(exists, |b| {
                for_each_scalar(b, objects, Ty::is_float, |b, number, shadow| {
                    touch(b, hooks, [number, shadow], sight)
                })
            });
        }
    }
}

fn touch(b: &mut Builder, hooks: &Hooks, [address, slot]: [Value; 2], sight: i64) {
    let fits =
        |&&hook: &&DeclId| b.module.declarations[hook].parameters[0].ty.pointee() == b.ty(address).pointee();
    if let Some(&hook) = hooks.touch.iter().find(fits) {
        let sight = b.int(Ty::INT, sight);
        b.effect(Op::CallOriginal(hook), &[address, slot, sight]);
    }
}
