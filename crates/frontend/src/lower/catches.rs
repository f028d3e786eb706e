//! A handler that does more than tidy up is not lowered. So a function with one is differentiated only if nothing in
//! its `try` block can throw, running out of memory aside.

use gradsmith_ir::*;

use super::guards::Trait;

pub(super) fn keep_catchers_compiled(module: &mut Module, functions: &mut Functions) {
    let is_try = |inst: &Inst| inst.op == Op::Guard && inst.args.is_empty();
    let mut catchers: Vec<FuncId> = functions.keys().filter(|&id| functions[id].body.any(is_try)).collect();
    // One that stays compiled may throw, for all that its callers know.
    while !catchers.is_empty() {
        let order = callees_first(functions, catchers.iter().copied());
        let lets_out = |id: &FuncId| !module.declarations[functions[*id].origin].never_throws;
        let throwing = Trait::find(functions, order.iter().copied().filter(lets_out), |function, inst| {
            module.may_throw(inst, &function.values) || matches!(inst.op, Op::Math(math) if math.may_throw())
        });
        let live_try = |id: FuncId| {
            let (function, mut found) = (&functions[id], None);
            let mut examine = |block: &Block| {
                for (start, guard) in block.insts.iter().enumerate().filter(|(_, inst)| is_try(inst)) {
                    let is_inside = |inst: &&Inst| inst.op != Op::Dismiss || inst.args[0] != guard.result();
                    let mut tried = block.insts[start..].iter().take_while(is_inside);
                    found =
                        found.or(tried.any(|inst| throwing.is_in(function, inst)).then_some(guard.pos.spot));
                }
            };
            examine(&function.body);
            function.body.walk(&mut |inst| inst.blocks.iter().for_each(&mut examine));
            Some((id, found?))
        };
        let live: Vec<(FuncId, SpotId)> = catchers.iter().filter_map(|&id| live_try(id)).collect();
        if live.is_empty() {
            return;
        }
        for (id, at) in live {
            catchers.retain(|&other| other != id);
            keep_compiled(module, functions, id, at);
        }
    }
}

fn keep_compiled(module: &mut Module, functions: &mut Functions, id: FuncId, at: SpotId) {
    let origin = functions[id].origin;
    match &mut module.declarations[origin].body {
        Err(_) => module.declarations[origin].replaced_body = None,
        body => *body = Err(Missing::Construct { what: "`try` and `catch`".into(), at }),
    }
    for function in functions.values_mut() {
        function.body.walk_mut(&mut |inst| {
            if inst.op == Op::Call(id) {
                inst.op = Op::CallOriginal(origin);
            }
        });
    }
}
