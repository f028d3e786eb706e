//! Replaces the branches of a loop's body with choices between values, so that each lane can go its own way.

use gradsmith_ir::*;

use super::analyse::has_lane_form;

/// `is_chosen` is asked with each loop's index.
pub(super) fn flatten_loops(module: &Module, function: &mut Function, is_chosen: impl Fn(Value) -> bool) {
    let Function { body, values, .. } = function;
    body.walk_mut(&mut |inst| {
        if matches!(inst.op, Op::For { .. }) && is_chosen(inst.blocks[0].params[0]) {
            let insts = &mut inst.blocks[0].insts;
            for inner in std::mem::take(insts) {
                if can_always_run(&inner, values) { flatten(module, inner, insts) } else { insts.push(inner) }
            }
        }
    });
}

fn can_always_run(inst: &Inst, values: &Values) -> bool {
    match inst.op {
        Op::If => inst.blocks.iter().flat_map(|arm| &arm.insts).all(|inner| can_always_run(inner, values)),
        _ => has_lane_form(inst, values),
    }
}

fn flatten(module: &Module, inst: Inst, out: &mut Vec<Inst>) {
    if inst.op != Op::If {
        return out.push(inst);
    }
    let mut choices = Vec::new();
    for arm in inst.blocks {
        arm.insts.into_iter().for_each(|inner| flatten(module, inner, out));
        choices.push(arm.yields);
    }
    out.extend(inst.results.iter().enumerate().map(|(position, &result)| Inst {
        id: module.new_inst_id(),
        op: Op::Select,
        args: vec![inst.args[0], choices[0][position], choices[1][position]],
        results: vec![result],
        blocks: Vec::new(),
        pos: inst.pos.clone(),
    }));
}
