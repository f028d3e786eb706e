//! Finds the `r[i] += term` among a sweep's accesses to tangents. They need not read what the row has had so far.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// Returns those loads and stores. `place_of` gives a slot's parameter and the address of
/// its number.
pub(super) fn find(
    function: &Function,
    place_of: &dyn Fn(Value) -> Option<(usize, Value)>,
) -> FxHashSet<InstId> {
    let (uses, mut found) = (function.body.count_uses(), FxHashSet::default());
    let mut search = |block: &Block| {
        // Each value that is a loaded tangent plus something, with that load and its place.
        let mut sums = FxHashMap::<Value, (InstId, (usize, Value))>::default();
        for inst in &block.insts {
            match (inst.op, &inst.args[..]) {
                (Op::Load, &[slot]) => {
                    sums.extend(place_of(slot).map(|place| (inst.result(), (inst.id, place))))
                }
                (Op::Store, &[slot, stored]) => {
                    let Some(place) = place_of(slot) else { continue };
                    if let Some(&(load, _)) =
                        sums.get(&stored).filter(|own| own.1 == place && uses[stored] == 1)
                    {
                        found.extend([load, inst.id]);
                    }
                    sums.retain(|_, own| own.1.0 != place.0);
                }
                (Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::TANGENT, args) => {
                    let added = if inst.op == Op::Binary(BinaryOp::Sub) { &args[..1] } else { args };
                    let sum =
                        added.iter().filter(|&&arg| uses[arg] == 1).find_map(|arg| sums.get(arg).copied());
                    sums.extend(sum.map(|sum| (inst.result(), sum)));
                }
                _ => {
                    let stores = |inner: &Inst| inner.op == Op::Store && place_of(inner.args[0]).is_some();
                    if inst.blocks.iter().any(|nested| nested.any(stores)) {
                        sums.clear();
                    }
                }
            }
        }
    };
    search(&function.body);
    function.body.walk(&mut |inst| inst.blocks.iter().for_each(&mut search));
    found
}
