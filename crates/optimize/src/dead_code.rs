//! Removes instructions, results and carried values that no effect depends on.

use cranelift_entity::EntitySet;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

pub fn remove_dead_code(function: &mut Function) {
    remove_dead_code_in(&mut function.body);
}

pub fn remove_dead_code_in(block: &mut Block) {
    let live = live_values(block, block.yields.clone());
    sweep(block, &live);
}

/// `needed` are values that are used elsewhere.
pub(crate) fn live_values(body: &Block, mut needed: Vec<Value>) -> EntitySet<Value> {
    let mut needs = FxHashMap::default();
    collect(body, &mut needs, &mut needed);
    let mut live = EntitySet::new();
    while let Some(value) = needed.pop() {
        if live.insert(value) {
            needed.extend(needs.get(&value).into_iter().flatten());
        }
    }
    live
}

/// Notes what each value needs and what effects need. Returns whether the block has an effect.
fn collect(block: &Block, needs: &mut FxHashMap<Value, Vec<Value>>, needed: &mut Vec<Value>) -> bool {
    let mut any_effect = false;
    for inst in &block.insts {
        let mut has_effect = inst.op.has_effect();
        for nested in &inst.blocks {
            has_effect |= collect(nested, needs, needed);
        }
        let (own_args, _, own_yields) = inst.carried_start();
        let mut control = inst.args[..own_args].to_vec();
        control.extend(inst.blocks.iter().flat_map(|nested| &nested.yields[..own_yields]));
        for (index, &result) in inst.results.iter().enumerate() {
            let mut sources = control.clone();
            sources.extend(inst.blocks.iter().filter_map(|nested| inst.yielded(nested).get(index)));
            if inst.op.is_loop() {
                sources.push(inst.initial()[index]);
                needs.insert(inst.carried()[index], vec![result]);
            }
            needs.insert(result, sources);
        }
        if has_effect {
            needed.extend(control);
        }
        any_effect |= has_effect;
    }
    any_effect
}

fn sweep(block: &mut Block, live: &EntitySet<Value>) {
    block.insts.retain_mut(|inst| {
        let kept: Vec<bool> = inst.results.iter().map(|&result| live.contains(result)).collect();
        if inst.blocks.is_empty() || inst.op == Op::Guard {
            inst.blocks.iter_mut().for_each(|destructor| sweep(destructor, live));
            return inst.op.has_effect() || kept.contains(&true);
        }
        let filter = |values: &mut Vec<Value>, start: usize| {
            let mut keep = std::iter::repeat_n(&true, start).chain(&kept);
            values.retain(|_| keep.next() != Some(&false));
        };
        let (args, params, yields) = inst.carried_start();
        filter(&mut inst.args, args);
        filter(&mut inst.results, 0);
        for nested in &mut inst.blocks {
            filter(&mut nested.params, params);
            filter(&mut nested.yields, yields);
            sweep(nested, live);
        }
        // With no results, whatever is left inside is there for an effect.
        !inst.results.is_empty() || inst.blocks.iter().any(|nested| nested.any(|inner| inner.op.has_effect()))
    });
}
