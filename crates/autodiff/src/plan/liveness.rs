//! Which values of the forward sweep anything has a use for.

use gradsmith_analysis::Definitions;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Liveness {
    /// With the reverse sweep's own values.
    residuals: FxHashSet<Value>,
    /// Those that a residual, an effect, an address or the path taken depends on. The results are not among them.
    pub needed: FxHashSet<Value>,
}

impl Liveness {
    pub fn of(forward: &Block, reverse: &Block) -> Liveness {
        let mut residuals = Vec::new();
        reverse.for_each_use(&mut |value| residuals.push(value));
        let mut liveness =
            Liveness { residuals: residuals.into_iter().collect(), needed: FxHashSet::default() };
        liveness.needed = liveness.needed_without(forward, &FxHashSet::default());
        liveness
    }

    /// What a block needs if it leaves out these stores, and yields nothing.
    pub fn needed_without(&self, block: &Block, stores: &FxHashSet<InstId>) -> FxHashSet<Value> {
        let mut roots = Vec::new();
        block
            .for_each_definition(&mut |value| roots.extend(self.residuals.contains(&value).then_some(value)));
        block.walk(&mut |inst| {
            if !inst.op.is_pure() && !stores.contains(&inst.id) {
                let (args, _, yields) = inst.carried_start();
                roots.extend(
                    inst.args[..args]
                        .iter()
                        .chain(inst.blocks.iter().flat_map(|block| &block.yields[..yields])),
                );
            }
        });
        sources(block, roots)
    }

    /// The residuals that are numbers, and what they are sums and products of.
    pub fn operands_of_slopes(&self, definitions: &impl Definitions) -> FxHashSet<Value> {
        let numbers =
            self.residuals.iter().copied().filter(|&value| definitions.values().ty(value).is_float());
        closure(numbers.collect(), |value| match definitions.definition(value) {
            Some((Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) | Op::Negate, args)) => {
                args.to_vec()
            }
            _ => Vec::new(),
        })
    }
}

/// These values, and all that flows into them other than through memory.
pub(super) fn sources(block: &Block, values: Vec<Value>) -> FxHashSet<Value> {
    let mut sources = FxHashMap::default();
    block.walk(&mut |inst| {
        if inst.op.is_pure() {
            sources.insert(inst.result(), inst.args.clone());
        } else if inst.op == Op::If || inst.op.is_loop() {
            for (position, &result) in inst.results.iter().enumerate() {
                let mut from: Vec<Value> =
                    inst.blocks.iter().map(|block| inst.yielded(block)[position]).collect();
                if inst.op.is_loop() {
                    from.push(inst.initial()[position]);
                    sources.insert(inst.carried()[position], vec![result]);
                }
                sources.insert(result, from);
            }
        }
    });
    closure(values, |value| sources.get(&value).cloned().unwrap_or_default())
}

fn closure(mut pending: Vec<Value>, sources: impl Fn(Value) -> Vec<Value>) -> FxHashSet<Value> {
    let mut reached = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if reached.insert(value) {
            pending.extend(sources(value));
        }
    }
    reached
}
