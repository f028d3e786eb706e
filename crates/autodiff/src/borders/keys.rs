//! What tells the runs of one test apart, the same in a scout as in a derivative that takes them in another order.

use gradsmith_analysis::{Definitions, Finished};
use gradsmith_ir::*;

/// A scout's team has one thread, so a key must not depend on how a loop is shared out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    /// All threads run the same iterations, if there are threads.
    None,
    /// Each thread takes a part, and the index counts through all of them.
    Part,
    /// It hands out parts, and its index says nothing.
    Rounds,
    /// The user shares it out by the threads' numbers.
    ByHand,
}

pub(super) fn sharing(definitions: &Finished, inst: &Inst, thread: Option<Value>) -> Sharing {
    let is_thread = |value: Value| {
        Some(value) == thread || matches!(definitions.definition(value), Some((Op::Sync(SyncOp::Thread), _)))
    };
    if !inst.args.iter().any(|&arg| comes_from(definitions, arg, &is_thread, 16)) {
        return Sharing::None;
    }
    let body = &inst.blocks[0];
    let is_part = |inner: &Inst| {
        matches!(inner.op, Op::For { .. })
            && comes_from(definitions, inner.args[0], &|value| value == body.params[0], 16)
            && comes_from(definitions, inner.args[0], &is_thread, 16)
    };
    match inst.op {
        Op::For { .. } if !definitions.values().is_constant(inst.args[0]) => Sharing::Part,
        Op::For { .. } if body.insts.iter().any(is_part) => Sharing::Rounds,
        _ => Sharing::ByHand,
    }
}

fn comes_from(definitions: &Finished, value: Value, test: &dyn Fn(Value) -> bool, depth: usize) -> bool {
    let is_integer_work =
        |(op, _): &(Op, &[Value])| depth > 0 && op.is_pure() && !definitions.values().ty(value).is_float();
    test(value)
        || definitions
            .definition(value)
            .filter(is_integer_work)
            .is_some_and(|(_, args)| args.iter().any(|&arg| comes_from(definitions, arg, test, depth - 1)))
}
