//! Removes stores to a function's own memory that no later load can read.

use gradsmith_analysis::{Escape, Origins, Reach};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

pub(crate) fn remove_unread_stores(module: &Module, mut function: Function) -> Function {
    let unread = find_unread(module, &function);
    if !unread.is_empty() {
        remove(&mut function.body, &unread);
    }
    function
}

fn find_unread(module: &Module, function: &Function) -> FxHashSet<InstId> {
    let ends_with_the_call = |made: &Inst| {
        matches!(made.op, Op::Local { .. } | Op::Allocate(Allocator::Tape | Allocator::Shadow) | Op::Reserve)
    };
    let mut unread = FxHashSet::default();
    if function.body.any(ends_with_the_call) {
        let origins = Origins::new(module, function);
        let escape = Escape::new(&origins);
        sweep(&function.body, false, &mut escape.escaped_or(|made| !ends_with_the_call(made)), &mut unread);
    }
    unread
}

/// Goes backwards; `read` has what may be read later. That includes all that a loop around the block reads.
fn sweep(block: &Block, is_in_loop: bool, read: &mut Reach, unread: &mut FxHashSet<InstId>) {
    for inst in block.insts.iter().rev() {
        if inst.op.is_loop() && !is_in_loop {
            inst.walk(&mut |inner| loaded_from(inner).into_iter().for_each(|address| read.add(address)));
        }
        loaded_from(inst).into_iter().for_each(|address| read.add(address));
        inst.blocks.iter().for_each(|nested| sweep(nested, is_in_loop || inst.op.is_loop(), read, unread));
        if matches!(inst.op, Op::Store | Op::Accumulate) && !read.may_contain(inst.args[0]) {
            unread.insert(inst.id);
        }
    }
}

/// An accumulation reads only for the sake of what it writes.
fn loaded_from(inst: &Inst) -> Option<Value> {
    inst.op
        .effects()
        .reads
        .argument()
        .filter(|_| inst.op != Op::Accumulate)
        .map(|position| inst.args[position])
}

fn remove(block: &mut Block, unread: &FxHashSet<InstId>) {
    block.insts.retain_mut(|inst| {
        inst.blocks.iter_mut().for_each(|nested| remove(nested, unread));
        !unread.contains(&inst.id)
    });
}
