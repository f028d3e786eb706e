//! Statements such as `count += 2;`, whose load goes nowhere but back to where it came from.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

pub struct Tally {
    /// The value that is stored.
    pub sum: Value,
    /// What was there is the first operand, so two such statements give the same in either order.
    pub commutes: bool,
}

/// By the loaded value.
pub fn find_tallies(function: &Function) -> FxHashMap<Value, Tally> {
    let (definitions, mut uses) = (function.definitions(), FxHashMap::<Value, usize>::default());
    function.body.for_each_use(&mut |value| *uses.entry(value).or_default() += 1);
    let only_for_this = |value: Value| definitions.get(&value).filter(|_| uses[&value] == 1);
    let mut found = FxHashMap::default();
    function.body.walk(&mut |store| {
        let (Op::Store, &[address, sum]) = (store.op, &store.args[..]) else { return };
        let Some(Inst { op: Op::Binary(BinaryOp::Add | BinaryOp::Sub), args, .. }) = only_for_this(sum)
        else {
            return;
        };
        for (position, &operand) in args.iter().enumerate() {
            if only_for_this(operand).is_some_and(|load| load.op == Op::Load && load.args[0] == address) {
                found.insert(operand, Tally { sum, commutes: position == 0 });
            }
        }
    });
    found
}
