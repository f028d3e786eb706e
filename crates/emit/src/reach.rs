//! How far a derivative goes into an adjoint, where that is a constant. `execute` then need not have it watched.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

/// In bytes, for each of these parameters that is only accessed at constant offsets.
pub(crate) fn constant_reaches(
    types: &Types,
    function: &Function,
    params: &[Value],
) -> FxHashMap<Value, i64> {
    let mut reaches: FxHashMap<Value, i64> = params.iter().map(|&param| (param, 0)).collect();
    // For each address: its parameter, and its offset from that.
    let mut addresses: FxHashMap<Value, (Value, i64)> =
        params.iter().map(|&param| (param, (param, 0))).collect();
    let mut lost = function.body.yields.clone();
    function.body.walk(&mut |inst| {
        lost.extend(inst.blocks.iter().flat_map(|block| &block.yields));
        if matches!(inst.op, Op::Compare(_) | Op::Runtime { name: "lengths::check", .. }) {
            return;
        }
        lost.extend(inst.args.iter().skip(1));
        let Some(&(param, offset)) = inst.args.first().and_then(|base| addresses.get(base)) else { return };
        let pointee = function.values.ty(inst.args[0]).pointee();
        let size = types.size(pointee) as i64;
        let step = match inst.op {
            Op::Load | Op::Store | Op::Accumulate if offset >= 0 => {
                reaches.entry(param).and_modify(|reach| *reach = offset.saturating_add(size).max(*reach));
                return;
            }
            Op::Index => function.values.as_int(inst.args[1]).map(|count| count.saturating_mul(size)),
            Op::Field(index) => Some(types.field(pointee, index).offset as i64),
            Op::View(bytes) => Some(bytes.into()),
            Op::Decay => Some(0),
            _ => None,
        };
        match step {
            Some(step) => _ = addresses.insert(inst.result(), (param, offset.saturating_add(step))),
            None => lost.push(inst.args[0]),
        }
    });
    for (param, _) in lost.iter().filter_map(|value| addresses.get(value)) {
        reaches.remove(param);
    }
    reaches
}
