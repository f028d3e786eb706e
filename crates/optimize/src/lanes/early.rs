//! Values of a loop that can be computed ahead of it.

use gradsmith_analysis::{Definitions, Finished};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

/// Whether it can be computed ahead of the loop, for any value of the index if that is given. `inside` has the
/// values that the loop defines.
pub(super) fn is_known_early(
    old: &Finished,
    value: Value,
    inside: &FxHashSet<Value>,
    index: Option<Value>,
) -> bool {
    fn within(old: &Finished, value: Value, is_given: &impl Fn(Value) -> bool, steps: &mut usize) -> bool {
        let is_harmless = |op: Op, args: &[Value]| match op {
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) => {
                old.values().as_int(args[1]).is_some_and(|by| by > 0)
            }
            Op::Binary(op) => matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul),
            Op::Convert | Op::Compare(_) => !old.values().ty(args[0]).is_float(),
            Op::Select => !old.values().ty(args[1]).is_float(),
            op => op.is_address() && op != Op::Displace,
        };
        *steps += 1;
        is_given(value)
            || old.definition(value).is_some_and(|(op, args)| {
                *steps < 64
                    && is_harmless(op, args)
                    && args.iter().all(|&arg| within(old, arg, is_given, steps))
            })
    }
    within(old, value, &|own| !inside.contains(&own) || Some(own) == index, &mut 0)
}

/// Computes such a value. `index` has the old index, and the new value for it.
pub(super) fn early<'a>(
    pass: &mut impl Rewrite<'a>,
    old: &Finished,
    inside: &FxHashSet<Value>,
    value: Value,
    index: Option<[Value; 2]>,
) -> Value {
    match (index, old.definition(value)) {
        (Some([index, given]), _) if value == index => given,
        (_, Some((op, args))) if inside.contains(&value) => {
            let args: Vec<Value> = args.iter().map(|&arg| early(pass, old, inside, arg, index)).collect();
            pass.parts().0.value(op, &args, old.values().ty(value))
        }
        _ => pass.get(value),
    }
}
