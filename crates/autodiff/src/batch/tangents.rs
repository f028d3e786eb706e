//! Tells the tangents of a linearised function from its other numbers.

use cranelift_entity::EntitySet;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// What a marker gives, and all that linear operations, branches and loops make of that.
pub(super) fn find(function: &Function) -> EntitySet<Value> {
    let mut found = EntitySet::new();
    while spread(&function.body, &mut found) {}
    found
}

/// Returns whether a loop has come to carry one more, which takes another look at its body.
fn spread(block: &Block, found: &mut EntitySet<Value>) -> bool {
    let mut is_unfinished = false;
    for inst in &block.insts {
        if inst.op.is_loop() {
            pass(inst.initial(), inst.carried(), found);
        }
        for nested in &inst.blocks {
            is_unfinished |= spread(nested, found);
        }
        match inst.op {
            Op::If => inst.blocks.iter().for_each(|arm| _ = pass(&arm.yields, &inst.results, found)),
            op if op.is_loop() => {
                is_unfinished |= pass(inst.yielded(&inst.blocks[0]), inst.carried(), found);
                pass(inst.carried(), &inst.results, found);
            }
            Op::Batch(BatchOp::Tangent | BatchOp::Bend | BatchOp::Unit) => _ = found.insert(inst.result()),
            Op::Binary(_) | Op::Negate | Op::Chain | Op::Select | Op::Convert | Op::Detach
                if inst.args.iter().any(|&arg| found.contains(arg)) =>
            {
                found.insert(inst.result());
            }
            _ => {}
        }
    }
    is_unfinished
}

fn pass(from: &[Value], to: &[Value], found: &mut EntitySet<Value>) -> bool {
    from.iter().zip(to).fold(false, |grew, (&from, &to)| (found.contains(from) && found.insert(to)) | grew)
}

/// The tangents of a Hessian's sweep that reach nothing but its one row, and only linearly, as the sum of an objective's
/// terms does. Their slopes in the inputs are never asked for.
pub(super) fn of_second_order_only(function: &Function, is_tangent: &EntitySet<Value>) -> FxHashSet<Value> {
    let (mut needed, mut sources, mut is_curved) =
        (function.body.yields.clone(), FxHashMap::<Value, Vec<Value>>::default(), false);
    function.body.walk(&mut |inst| {
        let mut flow = |from: &[Value], to: &[Value]| {
            from.iter().zip(to).for_each(|(&from, &to)| sources.entry(to).or_default().push(from))
        };
        match inst.op {
            Op::If => inst.blocks.iter().for_each(|arm| flow(&arm.yields, &inst.results)),
            op if op.is_loop() => {
                [inst.initial(), inst.yielded(&inst.blocks[0])]
                    .into_iter()
                    .for_each(|from| flow(from, inst.carried()));
                flow(inst.carried(), &inst.results);
            }
            Op::Batch(BatchOp::Row) => {}
            Op::Batch(BatchOp::Bend) => {
                is_curved = true;
                needed.extend(&inst.args);
            }
            _ if inst.results.len() == 1 && is_tangent.contains(inst.result()) => {
                inst.args.iter().for_each(|&arg| flow(&[arg], &inst.results))
            }
            _ => needed.extend(&inst.args),
        }
    });
    let mut unused: FxHashSet<Value> =
        is_tangent.keys().filter(|&own| is_curved && is_tangent.contains(own)).collect();
    while let Some(value) = needed.pop() {
        unused.remove(&value);
        needed.extend(sources.remove(&value).into_iter().flatten());
    }
    unused
}
