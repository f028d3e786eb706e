//! Drops the guards that no exception can pass, and those whose memory the tape frees anyway. A guard keeps its
//! object out of registers.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn drop_needless_guards(module: &Module, request: &Request, functions: &mut Functions) {
    let Ok(root) = module.declarations[request.function].body else { return };
    let order = callees_first(functions, functions.keys());
    let lets_out = |id: &FuncId| !module.declarations[functions[*id].origin].never_throws;
    let throwing = Trait::find(functions, order.iter().copied().filter(lets_out), |function, inst| {
        module.may_throw(inst, &function.values)
    });
    let busy = Trait::find(functions, order.iter().copied(), |function, inst| {
        does_more_than_free(module, function, inst)
    });
    let tape_frees = !hides_blocks_from_tape(module, functions, root);
    let on_gpu = on_gpu(functions, root, request.recipe.venue);
    for id in functions.keys() {
        let function = &functions[id];
        let (mut needed, mut in_teams) = (FxHashSet::default(), FxHashSet::default());
        let mut examine = |block: &Block| {
            let (mut started, mut last_throw) = (FxHashMap::default(), None);
            for (at, inst) in block.insts.iter().enumerate() {
                match inst.op {
                    Op::Guard => {
                        started.insert(inst.result(), at);
                        last_throw = if throwing.is_in(function, inst) { Some(at) } else { last_throw };
                    }
                    Op::Dismiss => {
                        let start = started.get(&inst.args[0]).filter(|&&start| Some(start) < last_throw);
                        let matters =
                            |&start: &usize| !tape_frees || busy.is_in(function, &block.insts[start]);
                        needed.extend(start.is_some_and(matters).then_some(inst.args[0]));
                    }
                    _ if !started.is_empty() && throwing.is_in(function, inst) => last_throw = Some(at),
                    _ => {}
                }
            }
        };
        examine(&function.body);
        function.body.walk_with_teams(0, &mut |inst, teams| {
            inst.blocks.iter().for_each(&mut examine);
            in_teams.extend((teams > 0 && inst.op == Op::Guard).then(|| inst.result()));
        });
        // No exception leaves a team or a kernel.
        needed.retain(|guard| !in_teams.contains(guard) && !on_gpu.contains(&id));
        remove_guards(&mut functions[id].body, &needed);
    }
}

fn remove_guards(block: &mut Block, needed: &FxHashSet<Value>) {
    block.insts.retain_mut(|inst| {
        inst.blocks.iter_mut().for_each(|nested| remove_guards(nested, needed));
        match inst.op {
            Op::Guard => needed.contains(&inst.result()),
            Op::Dismiss => needed.contains(&inst.args[0]),
            _ => true,
        }
    });
}

/// Something that an instruction may do, itself or in its blocks and callees.
pub(super) struct Trait<Test> {
    test: Test,
    functions: FxHashSet<FuncId>,
}

impl<Test: Fn(&Function, &Inst) -> bool> Trait<Test> {
    pub fn find(functions: &Functions, candidates: impl Iterator<Item = FuncId> + Clone, test: Test) -> Self {
        let mut found = Trait { test, functions: FxHashSet::default() };
        loop {
            let before = found.functions.len();
            for id in candidates.clone() {
                let function = &functions[id];
                if function.body.insts.iter().any(|inst| found.is_in(function, inst)) {
                    found.functions.insert(id);
                }
            }
            if found.functions.len() == before {
                return found;
            }
        }
    }

    pub fn is_in(&self, function: &Function, inst: &Inst) -> bool {
        let has_it = |inst: &Inst| match inst.op {
            Op::Call(callee) => self.functions.contains(&callee),
            _ => (self.test)(function, inst),
        };
        has_it(inst) || inst.blocks.iter().any(|block| block.any(has_it))
    }
}

/// What the library's destructors store, they store in their own object.
fn does_more_than_free(module: &Module, function: &Function, inst: &Inst) -> bool {
    let is_local = |address| {
        let mut locals = function.body.insts.iter().take_while(|inst| matches!(inst.op, Op::Local { .. }));
        locals.any(|local| local.result() == address)
    };
    match inst.op {
        Op::Free(Allocator::Cuda(_)) => true,
        Op::Free(_) | Op::Guard | Op::Dismiss => false,
        Op::Store => !module.declarations[function.origin].standard && !is_local(inst.args[0]),
        op => op.has_effect() && !module.never_continues(op),
    }
}

/// The tape frees only ordinary blocks that one thread, and nothing but generated code, can know.
fn hides_blocks_from_tape(module: &Module, functions: &Functions, root: FuncId) -> bool {
    let can_hold_block = |ty: Ty| {
        ty.is_pointer() && !ty.points_to_const() && module.types.contains(ty.pointee(), &mut Ty::is_pointer)
    };
    let (entry, mut hides) = (&functions[root], false);
    // The compiled library may reach all of an object that it is given a member of, such as a string or a link.
    let (mut given_to_library, mut members) = (FxHashSet::default(), FxHashSet::default());
    for function @ Function { body, values, .. } in
        callees_first(functions, [root]).into_iter().map(|id| &functions[id])
    {
        hides |= function.is_parallel();
        body.walk(&mut |inst| {
            let mut pointers = inst.args.iter().filter(|&&arg| values.ty(arg).is_pointer());
            match inst.op {
                Op::Reallocate | Op::Runtime { .. } => hides = true,
                Op::Allocate(Allocator::New) => hides |= inst.args.len() > 1,
                Op::CallOriginal(callee) if module.declarations[callee].effect.is_confined() => {
                    let given = pointers.map(|&arg| values.ty(arg).pointee());
                    given_to_library.extend(given.filter(|&ty| module.types.record(ty).is_some()));
                }
                Op::CallOriginal(_) | Op::CallVirtual(_) | Op::CallIndirect(_) => {
                    hides |= pointers.any(|&arg| !values.is_constant(arg));
                }
                op => {
                    members.extend(matches!(op, Op::Field(_)).then(|| values.ty(inst.result()).pointee()));
                    hides |= pointers
                        .any(|&arg| is_variable(module, values, arg) && can_hold_block(values.ty(arg)));
                }
            }
        });
    }
    hides
        || !given_to_library.is_disjoint(&members)
        || entry.body.params.iter().any(|&param| can_hold_block(entry.values.ty(param)))
}

fn is_variable(module: &Module, values: &Values, address: Value) -> bool {
    let Some(&Const::Global(id)) = values.constant(address) else { return false };
    !module.globals[id].constant && module.globals[id].vtable().is_none()
}
