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
        let mut read = escape.escaped_or(|made| !ends_with_the_call(made));
        sweep(&origins, &function.body, false, &mut read, &mut unread);
    }
    unread
}

/// Goes backwards; `read` has what may be read later. That includes all that a loop around the block reads,
/// but for the blocks that end with an iteration.
fn sweep(
    origins: &Origins,
    block: &Block,
    is_in_loop: bool,
    read: &mut Reach,
    unread: &mut FxHashSet<InstId>,
) {
    for inst in block.insts.iter().rev() {
        let mut is_within = is_in_loop;
        if inst.op.is_loop() && !is_in_loop {
            let own = released_blocks(&inst.blocks[0]);
            let lasts = |&address: &Value| {
                own.is_empty() || !origins.all(address).iter().all(|origin| own.contains(origin))
            };
            inst.walk(&mut |inner| {
                loaded_from(inner).filter(lasts).into_iter().for_each(|address| read.add(address))
            });
            is_within = own.is_empty();
        }
        loaded_from(inst).into_iter().for_each(|address| read.add(address));
        inst.blocks.iter().for_each(|nested| sweep(origins, nested, is_within, read, unread));
        if matches!(inst.op, Op::Store | Op::Accumulate) && !read.may_contain(inst.args[0]) {
            unread.insert(inst.id);
        }
    }
}

/// Those that a loop's body takes from the tape, and gives back at its end.
fn released_blocks(body: &Block) -> FxHashSet<Value> {
    let mut blocks = FxHashSet::default();
    let Some(release) = body.insts.last().filter(|last| last.op == Op::Release) else { return blocks };
    for inst in body.insts.iter().skip_while(|inst| inst.results != release.args) {
        inst.walk(&mut |inner| {
            let takes = matches!(inner.op, Op::Allocate(Allocator::Tape | Allocator::Shadow));
            blocks.extend(takes.then(|| inner.result()));
        });
    }
    blocks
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
