//! Drops the guards that no exception can pass, and those whose memory the tape frees anyway. A guard keeps its
//! object out of registers.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn drop_needless_guards(module: &Module, request: &Request, functions: &mut Functions) {
    let Ok(root) = module.declarations[request.function].body else { return };
    if !functions.values().any(|function| function.body.any(|inst| inst.op == Op::Guard)) {
        return;
    }
    let order = callees_first(functions, functions.keys());
    let lets_out = |id: &FuncId| !module.declarations[functions[*id].origin].never_throws;
    let throwing = Trait::find(functions, order.iter().copied().filter(lets_out), |function, inst| {
        module.may_throw(inst, &function.values)
    });
    let allocating = Trait::find(functions, order.iter().copied().filter(lets_out), |_, inst| {
        matches!(inst.op, Op::Allocate(Allocator::New | Allocator::NewArray | Allocator::Eigen))
            || matches!(inst.op, Op::Throw { .. })
            || matches!(inst.op, Op::CallOriginal(id) if module.declarations[id].effect == Effect::RunsOutOfMemory)
    });
    let busy = Trait::find(functions, order.iter().copied(), |function, inst| {
        does_more_than_free(module, function, inst)
    });
    let tape_frees = !hides_blocks_from_tape(module, functions, root);
    let on_gpu = on_gpu(functions, root, request.recipe.venue);
    for id in functions.keys() {
        let function = &functions[id];
        let matters = |guard: &Inst| !tape_frees || busy.is_in(function, guard);
        let mut needed = FxHashSet::default();
        // No exception leaves a kernel.
        if !on_gpu.contains(&id) {
            find_passed(&function.body, &|inst| throwing.is_of(function, inst), &mut |guard| {
                needed.extend(matters(guard).then(|| guard.result()))
            });
            // Every container may run out of memory, and to guard them all would be slow.
            find_passed(&function.body, &|inst| allocating.is_of(function, inst), &mut |guard| {
                needed.extend(busy.is_in(function, guard).then(|| guard.result()))
            });
        }
        remove_guards(&mut functions[id].body, &needed);
    }
}

/// Visits the guards that an exception may pass. Returns whether the block may throw.
fn find_passed(block: &Block, throws: &impl Fn(&Inst) -> bool, visit: &mut impl FnMut(&Inst)) -> bool {
    let (mut started, mut last_throw) = (FxHashMap::default(), None);
    for (at, inst) in block.insts.iter().enumerate() {
        let mut may_throw = throws(inst);
        for nested in &inst.blocks {
            // No exception leaves a team, so no guard in one is needed.
            may_throw |= if inst.is_team() { nested.any(throws) } else { find_passed(nested, throws, visit) };
        }
        match inst.op {
            Op::Guard => _ = started.insert(inst.result(), at),
            Op::Dismiss => {
                let start = started.get(&inst.args[0]).filter(|&&start| Some(start) < last_throw);
                start.inspect(|&&start| visit(&block.insts[start]));
            }
            _ => {}
        }
        last_throw = if may_throw { Some(at) } else { last_throw };
    }
    last_throw.is_some()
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
        self.is_of(function, inst)
            || inst.blocks.iter().any(|block| block.any(|inner| self.is_of(function, inner)))
    }

    pub fn into_functions(self) -> FxHashSet<FuncId> {
        self.functions
    }

    /// Leaves out its blocks.
    fn is_of(&self, function: &Function, inst: &Inst) -> bool {
        match inst.op {
            Op::Call(callee) => self.functions.contains(&callee),
            _ => (self.test)(function, inst),
        }
    }
}

/// What the library's destructors store, they store in their own object.
fn does_more_than_free(module: &Module, function: &Function, inst: &Inst) -> bool {
    // The locals stand first, in the order in which they were made.
    let is_local = |address| {
        let insts = &function.body.insts;
        let locals = &insts[..insts.partition_point(|inst| matches!(inst.op, Op::Local { .. }))];
        locals.binary_search_by_key(&address, Inst::result).is_ok()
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
