//! The scout that finds a sparse matrix's pattern: the sweep once more, on both sides of its branches, and unseen.

use gradsmith_analysis::Obstacles;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::batch::{Batching, batch, speculate};
use crate::borders::copy_unseen;

/// The last of its functions is the one that the runtime calls.
pub(super) fn scout(
    module: &Module,
    request: &Request,
    originals: &Functions,
    swept: &Functions,
    driver: Function,
) -> Functions {
    let mut functions = swept.clone();
    let root = functions.push(Function {
        name: format!("{}_pattern", request.name),
        kind: FunctionKind::PatternScout,
        ..driver
    });
    take_in_originals(module, originals, &mut functions, root);
    speculate(module, &mut functions, root);
    let reached = callees_first(&functions, [root]);
    for &id in &reached {
        functions[id] =
            batch(module, &functions[id], Batching::Pattern, Ty::DOUBLE).expect("there is a graph");
    }
    copy_unseen(module, request, &functions, &reached)
}

/// What the sweep leaves to the original would be seen, so it is copied too, where that can be done.
fn take_in_originals(module: &Module, originals: &Functions, functions: &mut Functions, root: FuncId) {
    let obstacles = Obstacles::find(module, originals, &callees_first(originals, originals.keys()));
    let mut copies = FxHashMap::<FuncId, FuncId>::default();
    let mut pending: Vec<(FuncId, bool)> =
        callees_first(functions, [root]).into_iter().map(|id| (id, false)).collect();
    while let Some((id, is_original)) = pending.pop() {
        let mut body = std::mem::take(&mut functions[id].body);
        body.walk_mut(&mut |inst| {
            let original = match inst.op {
                Op::Call(callee) if is_original => callee,
                Op::CallOriginal(callee) => match module.declarations[callee].body {
                    Ok(own) => own,
                    Err(_) => return,
                },
                _ => return,
            };
            inst.op = if obstacles.of(original).is_some() || originals[original].is_kernel() {
                Op::CallOriginal(originals[original].origin)
            } else {
                Op::Call(*copies.entry(original).or_insert_with(|| {
                    pending.push((functions.next_key(), true));
                    functions.push(originals[original].clone())
                }))
            };
        });
        functions[id].body = body;
    }
}
