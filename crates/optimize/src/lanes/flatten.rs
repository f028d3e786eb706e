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
                if can_always_run(&inner, values) {
                    flatten(module, values, inner, None, insts)
                } else {
                    insts.push(inner)
                }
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

/// `runs` says whether the original would come here. Where it would not, no test is on its border.
fn flatten(module: &Module, values: &mut Values, mut inst: Inst, runs: Option<Value>, out: &mut Vec<Inst>) {
    let pos = inst.pos.clone();
    let logic = |values: &mut Values, out: &mut Vec<Inst>, op: Op, args: Vec<Value>| {
        let result = values.add(Ty::BOOL, None);
        out.push(module.inst(op, args, vec![result], pos.clone()));
        result
    };
    let and_runs = |values: &mut Values, out: &mut Vec<Inst>, truth: Value| {
        runs.map_or(truth, |runs| logic(values, out, Op::Binary(BinaryOp::And), vec![runs, truth]))
    };
    if inst.op == Op::SIDE {
        inst.args[1] = and_runs(values, out, inst.args[1]);
    }
    if inst.op != Op::If {
        return out.push(inst);
    }
    let mut choices = Vec::new();
    for (arm, is_else) in inst.blocks.into_iter().zip([false, true]) {
        let is_taken = arm.any(|inner| inner.op == Op::SIDE).then(|| {
            let truth = if is_else { logic(values, out, Op::Not, inst.args.clone()) } else { inst.args[0] };
            and_runs(values, out, truth)
        });
        arm.insts.into_iter().for_each(|inner| flatten(module, values, inner, is_taken, out));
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
