//! Which instances need generated code, and which a reverse sweep.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::facts::Facts;
use crate::program::obstacles::{Obstacles, statics_of};
use crate::program::scope::Scope;

/// Spreads `derived` and `with_reverse_sweep` from instructions to their functions, and on to the callers.
pub fn mark_functions(scope: &Scope, facts: &mut Facts) {
    let order = scope.instances.callees_first();
    let statics: Vec<Vec<GlobalId>> =
        order.iter().map(|&id| statics_of(scope.module, &scope.instances.functions[id])).collect();
    // The compiler would not know that generated code and an original use the same variable.
    let mut shared = FxHashSet::default();
    loop {
        let before = facts.functions.derived.len() + facts.functions.with_reverse_sweep.len() + shared.len();
        for (&id, statics) in order.iter().zip(&statics) {
            let function = &scope.instances.functions[id];
            let active = || function.values.all().filter(|&value| facts.is_active(id, value));
            let is_reversed = active().any(|value| function.values.ty(value).is_float())
                || function.body.any(|inst| {
                    facts.is_reversed(id, &function.values, inst)
                        || scope.module.message_step(inst.op).is_some()
                });
            // An original would not know of the tasks that wait.
            let has_tasks = scope.module.starts_threads
                && function.body.any(|inst| matches!(inst.op, Op::StandIn(StandInOp::Annex(_))));
            let is_derived = is_reversed
                || has_tasks
                || active().next().is_some()
                || function.callees().iter().any(|&callee| facts.is_derived(callee))
                || statics.iter().any(|own| shared.contains(own));
            shared.extend(statics.iter().copied().filter(|_| is_derived));
            facts.functions.with_reverse_sweep.extend(is_reversed.then_some(id));
            facts.functions.derived.extend(is_derived.then_some(id));
        }
        if before == facts.functions.derived.len() + facts.functions.with_reverse_sweep.len() + shared.len() {
            return;
        }
    }
}

/// The instances that are not derived and that generated code could not stand in for, and all that they call.
pub fn staying_original(scope: &Scope, facts: &Facts) -> FxHashSet<FuncId> {
    let (functions, order) = (&scope.instances.functions, scope.instances.callees_first());
    let obstacles = Obstacles::find(scope.module, functions, &order);
    let stays = |&id: &FuncId| {
        id != scope.instances.root
            && !facts.is_derived(id)
            && (obstacles.of(id).is_some() || functions[id].body.any(|inst| facts.is_forbidden(inst)))
    };
    callees_first(functions, order.iter().copied().filter(stays)).into_iter().collect()
}
