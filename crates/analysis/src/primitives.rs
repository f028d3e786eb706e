//! Which primitives the library can answer. The others are differentiated from their models, like any function.

use gradsmith_ir::*;

use crate::definitions::{Definitions, Finished};
use crate::facts::{Facts, Operand, ShadowAccess};
use crate::program::scope::Scope;

pub fn find(scope: &Scope, is_monitored: bool, facts: &mut Facts) {
    let recipe = &scope.request.recipe;
    // A batch has nodes in place of tangents, and hooks are told of each access.
    if recipe.is_batched() || recipe.hooks.finish.is_some() {
        return;
    }
    for site in scope.sites() {
        let Op::Call(callee) = site.inst.op else { continue };
        let model = &scope.instances.functions[callee];
        if scope.module.declarations[model.origin].primitive().is_none()
            || scope.values(site).as_int(site.inst.args[0]).is_none()
            || facts.is_on_gpu(callee)
        {
            continue;
        }
        let needs_loops = |inst: &Inst| {
            let is_tabled = facts.shadow_access(inst) == Some(ShadowAccess::HashMap);
            (is_monitored && facts.overlaps.accesses.watched.contains_key(&inst.id))
                || (is_tabled && (scope.request.mode == Mode::Forward || recipe.level() > 0))
                || facts.is_mixed(inst)
                || facts.addition(inst) != Op::Accumulate
                || facts.is_written_by_many(inst)
        };
        if !model.body.any(needs_loops) {
            let operands = operands(scope.module, model, facts);
            facts.functions.primitives.insert(callee, operands);
        }
    }
}

fn operands(module: &Module, model: &Function, facts: &Facts) -> Vec<Operand> {
    let (definitions, params) = (Finished::new(module, model), &model.body.params);
    let is_array = |&position: &usize| {
        let ty = model.values.ty(params[position]);
        ty.is_pointer() && ty.pointee().is_float()
    };
    let operand = |position| Operand { position, access: None, lasts: true };
    let mut operands: Vec<Operand> = (0..params.len()).filter(is_array).map(operand).collect();
    model.body.walk(&mut |inst| {
        let (Op::Load | Op::Store) = inst.op else { return };
        let root = definitions.root(inst.args[0]).0;
        if let Some(operand) = operands.iter_mut().find(|operand| params[operand.position] == root) {
            operand.access = operand.access.or(facts.shadow_access(inst));
            operand.lasts &= facts.is_stable(inst);
        }
    });
    operands
}
