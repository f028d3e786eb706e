//! Calls in different contexts often need the same derivative. Each is kept once.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

pub(crate) fn merge_equal_functions(functions: &mut Functions, entry: FuncId) {
    let mut first_of_its_kind = FxHashMap::default();
    let mut replacement: FxHashMap<FuncId, FuncId> = FxHashMap::default();
    let (order, mut namesakes) = (callees_first(functions, [entry]), FxHashMap::<_, usize>::default());
    for function in order.iter().map(|&id| &functions[id]) {
        *namesakes.entry((function.origin, function.name.clone())).or_default() += 1;
    }
    for id in order {
        let function = &mut functions[id];
        function.body.walk_mut(&mut |inst| {
            if let Op::Call(callee) = &mut inst.op {
                *callee = replacement.get(callee).copied().unwrap_or(*callee);
            }
        });
        if namesakes[&(function.origin, function.name.clone())] == 1 {
            continue;
        }
        replacement.insert(id, *first_of_its_kind.entry(Structure::of(id, function)).or_insert(id));
    }
}
