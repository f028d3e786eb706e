//! Marks the uncounted loops whose counters are read after them. Their last iteration usually leaves a counter as it is.
//! Clang 19, if it can count and vectorise such a loop, steps it there too.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

pub(crate) fn keep_ends_of_loops(function: &mut Function) {
    let (Function { body, values, .. }, mut used) = (function, FxHashSet::default());
    body.for_each_use(&mut |value| _ = used.insert(value));
    let is_read = |result: &Value| used.contains(result) && !values.ty(*result).is_float();
    let has_lanes = |block: &Block| block.any(|inner| matches!(inner.op, Op::Lanes(_)));
    body.walk_mut(&mut |inst| {
        if matches!(inst.op, Op::Loop { .. })
            && inst.results.iter().any(is_read)
            && !has_lanes(&inst.blocks[0])
        {
            inst.op = inst.op.with_hints(|hints| hints.keeps_end = true);
        }
    });
}
