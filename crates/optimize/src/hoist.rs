//! Moves out of a loop the invariant values that would otherwise be stored on every trip, or would keep the
//! size of a buffer from being known before the loop. The rest is left to the C++ compiler.

use cranelift_entity::EntitySet;
use gradsmith_ir::*;

pub(crate) fn hoist_invariants(mut function: Function) -> Function {
    hoist_in(&mut function.body, &function.values);
    function
}

fn hoist_in(block: &mut Block, values: &Values) {
    for mut inst in std::mem::take(&mut block.insts) {
        inst.blocks.iter_mut().for_each(|nested| hoist_in(nested, values));
        if inst.op.is_loop() {
            block.insts.extend(take_invariants(&mut inst.blocks[0], values));
        }
        block.insts.push(inst);
    }
}

fn take_invariants(body: &mut Block, values: &Values) -> Vec<Inst> {
    let mut varying = EntitySet::new();
    varying.extend(body.params.iter().copied());
    for inst in &body.insts {
        if !can_run_early(inst, values) || inst.args.iter().any(|&arg| varying.contains(arg)) {
            varying.extend(inst.results.iter().copied());
        }
    }
    let mut wanted = EntitySet::new();
    for inst in body.insts.iter().rev() {
        let is_invariant = inst.results.first().is_some_and(|&result| !varying.contains(result));
        match inst.op {
            Op::For { .. } => wanted.extend(inst.args[..2].iter().copied()),
            Op::Reserve => wanted.extend(inst.args.iter().copied()),
            _ if is_invariant && (wanted.contains(inst.result()) || is_costly(inst, values)) => {
                wanted.extend(inst.args.iter().chain(&inst.results).copied());
            }
            // The size of a slice of a buffer.
            _ if inst.results.first().is_some_and(|&result| values.ty(result) == Ty::LONG) => {
                wanted.extend(inst.args.iter().copied())
            }
            _ => {}
        }
    }
    let moves = |inst: &Inst| {
        inst.results.first().is_some_and(|&result| wanted.contains(result) && !varying.contains(result))
    };
    let (moved, kept) = std::mem::take(&mut body.insts).into_iter().partition(moves);
    body.insts = kept;
    moved
}

fn is_costly(inst: &Inst, values: &Values) -> bool {
    values.ty(inst.result()).is_float() && matches!(inst.op, Op::Binary(BinaryOp::Div) | Op::Math(_))
}

/// Whether it cannot trap or throw, and so may run even if its loop does not.
fn can_run_early(inst: &Inst, values: &Values) -> bool {
    let Some(ty) = inst.results.first().map(|&result| values.ty(result)) else { return false };
    match inst.op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem) => {
            ty.is_float() || values.as_int(inst.args[1]).is_some_and(|divisor| divisor > 0)
        }
        Op::Binary(BinaryOp::Shl | BinaryOp::Shr) => values.is_constant(inst.args[1]),
        Op::Convert => ty.is_float() || !values.ty(inst.args[0]).is_float(),
        Op::Math(math) => !math.may_throw(),
        op => op.is_pure() && !op.is_address(),
    }
}
