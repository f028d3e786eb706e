//! A product with an adjoint needs its test for zero only where the slope is not finite. Such a slope spoils whatever
//! is computed from it, so a loop can test a few of its outcomes in place of each product.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use super::analyse::Stream;

/// What testing costs beside one operation for each witness.
const COST_OF_A_TEST: usize = 3;

/// Empty if that is no less work.
pub(super) fn witnesses(body: &Block, streams: &[Stream], wide: &FxHashSet<Value>) -> Vec<Value> {
    let is_product = |inst: &&Inst| inst.op == Op::Chain && wide.contains(&inst.result());
    let products: Vec<&Inst> = body.insts.iter().filter(is_product).collect();
    let adjoints: FxHashSet<Value> = products.iter().map(|product| product.args[0]).collect();
    let written = body.insts.iter().filter(|inner| inner.results.is_empty()).map(|write| write.args[1]);
    let outcomes: Vec<Value> =
        written.chain(body.yields.iter().copied()).filter(|value| wide.contains(value)).collect();
    let spoilers: Vec<FxHashSet<Value>> = outcomes.iter().map(|&outcome| spoilers(body, outcome)).collect();

    let (mut unseen, mut chosen) = (products.clone(), Vec::new());
    loop {
        let seen_by = |number: &usize| {
            unseen.iter().filter(|product| spoilers[*number].contains(&product.args[1])).count()
        };
        let Some(best) = (0..outcomes.len()).max_by_key(seen_by).filter(|best| seen_by(best) > 0) else {
            break;
        };
        unseen.retain(|product| !spoilers[best].contains(&product.args[1]));
        chosen.push(outcomes[best]);
    }
    // The others pass through a choice, which may drop them. It is enough that what they do reach is a number.
    let mut reached: FxHashSet<Value> = unseen.iter().map(|product| product.result()).collect();
    for inner in &body.insts {
        if inner.args.iter().any(|arg| reached.contains(arg)) {
            if matches!(inner.op, Op::Compare(_) | Op::Math(_)) {
                return Vec::new();
            }
            reached.extend(&inner.results);
        }
    }
    chosen.iter().for_each(|witness| _ = reached.remove(witness));
    chosen.extend(outcomes.into_iter().filter(|outcome| reached.remove(outcome)));
    if can_wait(streams) && products.len() + adjoints.len() > chosen.len() + COST_OF_A_TEST {
        chosen
    } else {
        Vec::new()
    }
}

/// Whether the writes of an iteration can wait for a test at its end.
pub(super) fn can_wait(streams: &[Stream]) -> bool {
    streams.iter().all(|stream| {
        let mut after_a_write = stream.accesses.iter().skip_while(|access| access.1.op == Op::Load);
        after_a_write.all(|access| access.1.op != Op::Load)
    })
}

/// The values that are all finite if the outcome is.
fn spoilers(body: &Block, outcome: Value) -> FxHashSet<Value> {
    let mut found = FxHashSet::from_iter([outcome]);
    for inst in body.insts.iter().rev() {
        if inst.results.iter().any(|result| found.contains(result)) {
            match inst.op {
                Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) | Op::Negate | Op::Chain => {
                    found.extend(&inst.args)
                }
                _ => {}
            }
        }
    }
    found
}
