//! Calls in different contexts often need the same derivative. Each is kept once.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

pub(crate) fn merge_equal_functions(functions: &mut Functions, entry: FuncId) {
    let mut first_with_text = FxHashMap::default();
    let mut replacement: FxHashMap<FuncId, FuncId> = FxHashMap::default();
    for id in callees_first(functions, [entry]) {
        let function = &mut functions[id];
        function.body.walk_mut(&mut |inst| {
            if let Op::Call(callee) = &mut inst.op {
                *callee = replacement.get(callee).copied().unwrap_or(*callee);
            }
        });
        let text = print(function).replace(&format!("{:?}", Op::Call(id)), "Recurse");
        replacement.insert(id, *first_with_text.entry((function.origin, text)).or_insert(id));
    }
}
