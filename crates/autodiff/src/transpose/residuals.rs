//! A *residual* is a value of the forward sweep that the reverse sweep uses. Each is pushed at the end of its block,
//! and popped at the start of that block's mirror. That is always right, and the planner improves on it.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::editing::add_like;
use crate::sweeps::Sweeps;

/// A block, by its instruction and its position there. None is the outermost.
type BlockKey = Option<(InstId, usize)>;

pub(super) fn pass_on_stack(module: &Module, sweeps: &mut Sweeps) {
    let Sweeps { forward: Function { body, values, .. }, reverse, is_joined, mirrors, popped } = sweeps;
    let mut homes = FxHashMap::default();
    for_each_block(body, &mut |key, block| {
        let defined = block.params.iter().chain(block.insts.iter().flat_map(|inst| &inst.results));
        homes.extend(defined.filter(|_| key.is_some() || !*is_joined).map(|&value| (value, key)));
    });
    reverse.params.iter().for_each(|param| _ = homes.remove(param));

    let (mut residuals, mut copies) = (FxHashMap::<BlockKey, Vec<Value>>::default(), FxHashMap::default());
    reverse.for_each_use(&mut |value| {
        if let Some(home) = homes.remove(&value) {
            residuals.entry(home).or_default().push(value);
            copies.insert(value, add_like(values, value));
        }
    });
    reverse.replace_uses(&|value| copies.get(&value).copied().unwrap_or(value));
    popped.extend(copies.iter().map(|(&residual, &copy)| (copy, residual)));

    for_each_block(body, &mut |key, block| {
        let pushed = residuals.get(&key).cloned();
        block.insts.extend(pushed.map(|pushed| module.inst(Op::Push, pushed, Vec::new(), Pos::default())));
    });
    for_each_block(reverse, &mut |key, block| {
        let mirrored =
            key.map_or(Some(None), |(id, arm)| mirrors.regions.get(&id).map(|&region| Some((region, arm))));
        let pushed = mirrored.and_then(|key| residuals.get(&key)).into_iter().flatten();
        let pops = pushed
            .rev()
            .map(|residual| module.inst(Op::Pop, Vec::new(), vec![copies[residual]], Pos::default()));
        let start = block.insts.iter().take_while(|inst| matches!(inst.op, Op::Local { .. })).count();
        block.insts.splice(start..start, pops);
    });
}

fn for_each_block(body: &mut Block, visit: &mut impl FnMut(BlockKey, &mut Block)) {
    visit(None, body);
    body.walk_mut(&mut |inst| {
        inst.blocks.iter_mut().enumerate().for_each(|(arm, block)| visit(Some((inst.id, arm)), block))
    });
}
