//! Calls in different contexts often need the same derivative. Each is kept once.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::Derivatives;

pub(crate) fn merge_equal_functions(derivatives: &mut Derivatives) {
    let mut first_with_text = FxHashMap::default();
    let mut replacement: FxHashMap<FuncId, FuncId> = FxHashMap::default();
    for id in derivatives.in_use() {
        let function = &mut derivatives.functions[id];
        function.body.walk_mut(&mut |inst| {
            if let Op::Call(callee) = &mut inst.op {
                *callee = replacement.get(callee).copied().unwrap_or(*callee);
            }
        });
        let text = print(function).replace(&format!("{:?}", Op::Call(id)), "Recurse");
        replacement.insert(id, *first_with_text.entry((function.origin, text)).or_insert(id));
    }
}
