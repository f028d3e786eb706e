//! Removes the parameters and results that a recursive function only passes to and from itself, such as a total
//! that its gradient has no use for.

use gradsmith_ir::*;

use crate::dead_code::{live_values, remove_dead_code};

/// Which of a function's parameters and results stay.
#[derive(Clone, PartialEq)]
struct Kept {
    params: Vec<bool>,
    results: Vec<bool>,
}

fn keep(values: &mut Vec<Value>, kept: &[bool]) {
    let mut kept = kept.iter();
    values.retain(|_| kept.next() == Some(&true));
}

pub(crate) fn trim_recursive_functions(functions: &mut Functions, entry: FuncId) {
    let order = callees_first(functions, [entry]);
    for &id in order.iter().rev().filter(|&&id| id != entry) {
        if !functions[id].callees().contains(&id) {
            continue;
        }
        let callers: Vec<FuncId> =
            order.iter().copied().filter(|&caller| functions[caller].callees().contains(&id)).collect();
        let kept = in_use(functions, id, &callers);
        keep(&mut functions[id].body.params, &kept.params);
        keep(&mut functions[id].body.yields, &kept.results);
        for caller in callers {
            let Function { body, values, .. } = &mut functions[caller];
            let mut dropped = Vec::new();
            body.walk_mut(&mut |call| {
                if call.op == Op::Call(id) {
                    dropped.extend(
                        call.results.iter().zip(&kept.results).filter(|entry| !entry.1).map(|entry| *entry.0),
                    );
                    keep(&mut call.args, &kept.params);
                    keep(&mut call.results, &kept.results);
                }
            });
            // Only dead code uses them.
            let stand_ins: Vec<Value> =
                dropped.iter().map(|&value| values.intern(values.ty(value), Const::Undefined)).collect();
            body.replace_uses(&|value| {
                dropped.iter().position(|&other| other == value).map_or(value, |at| stand_ins[at])
            });
            remove_dead_code(&mut functions[caller]);
        }
    }
}

fn in_use(functions: &Functions, id: FuncId, callers: &[FuncId]) -> Kept {
    let own = &functions[id].body;
    let mut kept = Kept { params: vec![false; own.params.len()], results: vec![false; own.yields.len()] };
    loop {
        let before = kept.clone();
        for &caller in callers {
            let mut body = functions[caller].body.clone();
            body.walk_mut(&mut |call| {
                if call.op == Op::Call(id) {
                    keep(&mut call.args, &before.params);
                }
            });
            if caller == id {
                keep(&mut body.yields, &before.results);
            }
            let live = live_values(&body, body.yields.clone());
            let note = |kept: &mut [bool], values: &[Value]| {
                kept.iter_mut().zip(values).for_each(|(kept, &value)| *kept |= live.contains(value))
            };
            body.walk(&mut |call| {
                note(&mut kept.results, if call.op == Op::Call(id) { &call.results } else { &[] })
            });
            note(&mut kept.params, if caller == id { &body.params } else { &[] });
        }
        if kept == before {
            return kept;
        }
    }
}
