//! Removes instructions, results and carried values that no effect depends on.

use cranelift_entity::EntitySet;
use gradsmith_ir::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub fn remove_dead_code(function: &mut Function) {
    remove_dead_code_in(&mut function.body);
}

pub fn remove_dead_code_in(block: &mut Block) {
    let live = live_values(block, block.yields.clone());
    sweep(block, &live);
}

/// `needed` are values that are used elsewhere.
pub(crate) fn live_values(body: &Block, mut needed: Vec<Value>) -> EntitySet<Value> {
    let mut definitions = FxHashMap::with_capacity_and_hasher(body.size(), FxBuildHasher);
    collect(body, &mut definitions, &mut needed);
    let (mut live, mut running) = (EntitySet::new(), EntitySet::new());
    while let Some(value) = needed.pop() {
        let Some(&(inst, index)) = live.insert(value).then(|| definitions.get(&value)).flatten() else {
            continue;
        };
        if inst.results[index] != value {
            needed.push(inst.results[index]);
            continue;
        }
        if running.insert(inst.result()) {
            needed.extend(control(inst));
        }
        needed.extend(inst.blocks.iter().filter_map(|nested| inst.yielded(nested).get(index)));
        needed.extend(inst.initial().get(index));
    }
    live
}

/// What an instruction needs to run at all, whichever of its results are used.
fn control(inst: &Inst) -> impl Iterator<Item = &Value> {
    let (own_args, _, own_yields) = inst.carried_start();
    inst.args[..own_args]
        .iter()
        .chain(inst.blocks.iter().flat_map(move |nested| &nested.yields[..own_yields]))
}

/// Notes the instruction and the place of each result and carried value, and what effects need. Returns whether the
/// block has an effect.
fn collect<'a>(
    block: &'a Block,
    definitions: &mut FxHashMap<Value, (&'a Inst, usize)>,
    needed: &mut Vec<Value>,
) -> bool {
    let mut any_effect = false;
    for inst in &block.insts {
        let mut has_effect = inst.op.has_effect();
        for nested in &inst.blocks {
            has_effect |= collect(nested, definitions, needed);
        }
        for (index, &result) in inst.results.iter().enumerate() {
            definitions.insert(result, (inst, index));
            if inst.op.is_loop() {
                definitions.insert(inst.carried()[index], (inst, index));
            }
        }
        if has_effect {
            needed.extend(control(inst));
        }
        any_effect |= has_effect;
    }
    any_effect
}

fn sweep(block: &mut Block, live: &EntitySet<Value>) {
    block.insts.retain_mut(|inst| {
        let is_live = |&result: &Value| live.contains(result);
        if inst.blocks.is_empty() || inst.op == Op::Guard {
            inst.blocks.iter_mut().for_each(|destructor| sweep(destructor, live));
            return inst.op.has_effect() || inst.results.iter().any(is_live);
        }
        let kept: Vec<bool> = inst.results.iter().map(is_live).collect();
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
