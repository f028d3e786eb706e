//! Keeps what the function overwrites of its caller's, since a scout starts from the beginning.

use gradsmith_analysis::{Borders, Definitions, Finished, Linear};
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

const KEEP: Op = Op::Border(BorderOp::Keep);

pub(super) fn keep<'a>(pass: &mut impl Rewrite<'a>, write: &Inst) {
    let (args, b) = (pass.get_all(&write.args), pass.parts().0);
    let bytes = match write.op.effects().byte_count {
        Some(position) => b.convert(args[position], Ty::LONG),
        None => b.int(Ty::LONG, b.types().size(b.ty(args[0]).pointee()) as i64),
    };
    b.effect(KEEP, &[args[0], bytes]);
}

/// Keeps all that a counted loop is about to write side by side, which leaves its body fit for lanes. Returns those
/// writes.
pub(super) fn keep_ahead<'a>(
    pass: &mut impl Rewrite<'a>,
    old: &Finished,
    borders: &Borders,
    inst: &Inst,
) -> Vec<InstId> {
    let (body, mut inside, mut kept) = (&inst.blocks[0], FxHashSet::default(), Vec::new());
    let mut writes =
        body.insts.iter().filter(|own| own.op.is_store() && borders.overwrites.contains(&own.id)).peekable();
    if writes.peek().is_none() || body.any(|inner| inner.op.effects().may_not_return) {
        return kept;
    }
    body.for_each_definition(&mut |value| _ = inside.insert(value));
    let (index, bounds) = (body.params[0], pass.get_all(&inst.args[..2]));
    for write in writes {
        let (root, offset) = Linear::of_address(old, write.args[0]);
        let size = old.types.size(old.values().ty(write.args[1])) as i64;
        let is_fixed = |value: &Value| *value == index || !inside.contains(value);
        if offset.terms.get(&index) != Some(&size)
            || inside.contains(&root)
            || !offset.terms.keys().all(is_fixed)
        {
            continue;
        }
        if let Some(first) = in_first_iteration(pass, old, &inside, (index, bounds[0]), write.args[0]) {
            let b = pass.parts().0;
            let count = b.iteration_count(bounds[0], bounds[1]);
            let count = b.convert(count, Ty::LONG);
            let bytes = b.with_number(BinaryOp::Mul, count, size);
            b.effect(KEEP, &[first, bytes]);
            kept.push(write.id);
        }
    }
    kept
}

fn in_first_iteration<'a>(
    pass: &mut impl Rewrite<'a>,
    old: &Finished,
    inside: &FxHashSet<Value>,
    index: (Value, Value),
    value: Value,
) -> Option<Value> {
    if value == index.0 {
        return Some(index.1);
    }
    if !inside.contains(&value) {
        return Some(pass.get(value));
    }
    let (op, args) = old.definition(value).filter(|(op, _)| op.is_pure())?;
    let args: Option<Vec<Value>> =
        args.iter().map(|&arg| in_first_iteration(pass, old, inside, index, arg)).collect();
    Some(pass.parts().0.value(op, &args?, old.values().ty(value)))
}
