//! Finds the pointers that a loop carries, and that stay as they are on the assumption that all do. After `u = next` on
//! vectors of one size, the branch that would reallocate is then seen to be dead.

use gradsmith_analysis::CallEffects;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::simplify::simplify;

/// It takes a number for a carried value, its first value and its next. No such call is left in a function.
const PROBE: Op = Op::Runtime { name: "settled", takes_tape: false };
const MOST_TRIALS: usize = 3;

/// None if there is none.
pub(crate) fn settle_pointers(
    module: &Module,
    function: &Function,
    effects: &CallEffects,
) -> Option<Function> {
    let mut assumed = Vec::new();
    function.body.walk(&mut |inst| {
        if inst.op.is_loop() && inst.blocks[0].any(|inner| matches!(inner.op, Op::Allocate(_))) {
            assumed.extend(inst.carried().iter().filter(|&&own| function.values.ty(own).is_pointer()));
        }
    });
    for _ in 0..MOST_TRIALS {
        if assumed.is_empty() {
            break;
        }
        let failed = failures(module, function, effects, &assumed);
        if failed.is_empty() {
            let mut settled = function.clone();
            for_each_carried(&mut settled.body, &assumed, &mut |inst, position, _| {
                let (own_yields, carried) = (inst.carried_start().2, inst.carried()[position]);
                inst.blocks[0].yields[own_yields + position] = carried;
            });
            return Some(settled);
        }
        assumed.retain(|own| !failed.contains(own));
    }
    None
}

/// Visits each with its loop, its position there, and its number among the chosen.
fn for_each_carried(body: &mut Block, chosen: &[Value], visit: &mut impl FnMut(&mut Inst, usize, usize)) {
    body.walk_mut(&mut |inst| {
        for position in 0..if inst.op.is_loop() { inst.results.len() } else { 0 } {
            if let Some(number) = chosen.iter().position(|&own| own == inst.carried()[position]) {
                visit(inst, position, number);
            }
        }
    });
}

fn failures(
    module: &Module,
    function: &Function,
    effects: &CallEffects,
    assumed: &[Value],
) -> FxHashSet<Value> {
    let (mut trial, mut first) = (function.clone(), FxHashMap::default());
    let Function { body, values, .. } = &mut trial;
    for_each_carried(body, assumed, &mut |inst, position, number| {
        let (initial, next) = (inst.initial()[position], inst.yielded(&inst.blocks[0])[position]);
        let args = vec![values.intern(Ty::INT, Const::Int(number as i64)), initial, next];
        first.extend([(inst.carried()[position], initial), (inst.results[position], initial)]);
        inst.blocks[0].insts.push(module.inst(PROBE, args, Vec::new(), Pos::default()));
    });
    body.replace_uses(&|value| {
        std::iter::successors(Some(value), |own| first.get(own).copied()).last().unwrap_or(value)
    });
    let trial = simplify(module, &simplify(module, &trial, effects), effects);
    let mut failed = FxHashSet::default();
    trial.body.walk(&mut |inst| {
        if inst.op == PROBE && inst.args[1] != inst.args[2] {
            failed.extend(trial.values.as_int(inst.args[0]).map(|number| assumed[number as usize]));
        }
    });
    failed
}
