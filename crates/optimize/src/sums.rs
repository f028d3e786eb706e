//! Marks the loops that add several terms to one sum on each iteration. GCC 12.2 vectorises such a loop wrongly, from
//! `-O2` on, if the terms are neighbours in memory and are not added in their order there. The reverse sweep adds them
//! in just the opposite one.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) fn keep_order_of_sums(function: &mut Function) {
    let Function { body, values, .. } = function;
    body.walk_mut(&mut |inst| {
        if inst.op.is_loop() && !inst.is_team() && (carries_chain(inst, values) || accumulates_chain(inst)) {
            inst.op = inst.op.with_hints(|hints| hints.keeps_order = true);
        }
    });
}

/// An inner loop counts as several terms, for the compiler may unroll it.
fn carries_chain(repeat: &Inst, values: &Values) -> bool {
    let body = &repeat.blocks[0];
    // For each partial sum, how many terms it has gained on this iteration.
    let is_number = |value: &&Value| values.ty(**value).is_float();
    let mut terms: FxHashMap<Value, u32> =
        repeat.carried().iter().filter(is_number).map(|&sum| (sum, 0)).collect();
    for inst in &body.insts {
        let gained = match inst.op {
            Op::Binary(BinaryOp::Add | BinaryOp::Sub) => 1,
            Op::If | Op::For { .. } | Op::Loop { .. } | Op::Team => 2,
            _ => continue,
        };
        let mut before = None;
        inst.for_each_use(&mut |value| before = before.max(terms.get(&value).copied()));
        if let Some(before) = before {
            terms.extend(inst.results.iter().filter(is_number).map(|&sum| (sum, before + gained)));
        }
    }
    repeat.yielded(body).iter().any(|next| terms.get(next).is_some_and(|&terms| terms > 1))
}

/// The compiler may keep a sum in a register if its address is the same on each iteration.
fn accumulates_chain(repeat: &Inst) -> bool {
    let body = &repeat.blocks[0];
    let (mut varying, mut terms): (FxHashSet<Value>, usize) = (body.params.iter().copied().collect(), 0);
    for outer in &body.insts {
        outer.walk(&mut |inst| {
            if inst.op == Op::Accumulate && !varying.contains(&inst.args[0]) {
                terms += if outer.op.is_loop() { 2 } else { 1 };
            } else if inst.args.iter().any(|arg| varying.contains(arg)) {
                varying.extend(&inst.results);
            }
        });
    }
    terms > 1
}
