//! Whole blocks of memory: each that is active gets a shadow, which is grown, copied and cleared along with it.

use gradsmith_ir::*;

use crate::duals::Duals;
use crate::shadows::{add_floats, lasting_shadow, local_shadow};

pub(super) fn local<'a>(duals: &mut Duals<'a>, inst: &'a Inst) {
    duals.copy(inst);
    if duals.is_active(inst.result()) {
        // A pullback runs after its forward pass has returned.
        let outlives_call = duals.context.is_reverse() && duals.id != duals.context.instances.root;
        let ty = duals.ty(inst.result());
        let shadow = if outlives_call { lasting_shadow } else { local_shadow }(&mut duals.b, ty);
        duals.set_dual(inst.result(), shadow);
    }
}

pub(super) fn allocate<'a>(duals: &mut Duals<'a>, inst: &'a Inst, allocator: Allocator) {
    let (facts, args, ty) =
        (duals.context.facts, duals.get_all(&inst.args), duals.ty(inst.result()).unqualified());
    let (on_tape, shadow) = match allocator {
        Allocator::Cuda(space) => (Allocator::CudaTape(space), Allocator::CudaShadow(space)),
        Allocator::Shadow => (Allocator::Shadow, Allocator::Shadow),
        _ => (Allocator::Tape, Allocator::Shadow),
    };
    let block = duals.declare(&inst.results);
    let op = Op::Allocate(if facts.is_on_tape(inst) { on_tape } else { allocator });
    let half = facts.holds_shadow(inst).then(|| padded(&mut duals.b, args[0]));
    let asked = half.map_or_else(|| args.clone(), |half| vec![duals.b.add(half, half)]);
    duals.b.replace(inst, op, asked, block.clone(), Vec::new());
    if facts.is_watched(inst) && !facts.is_on_tape(inst) {
        duals.b.effect(Op::Own(allocator), &block);
    }
    if let Some(half) = half {
        let shadow = second_half(&mut duals.b, block[0], half);
        duals.set_dual(inst.result(), shadow);
    } else if duals.is_active(inst.result()) {
        let shadow = duals.b.value(Op::Allocate(shadow), &args[..1], ty);
        duals.set_dual(inst.result(), shadow);
    }
}

/// Whole cache lines, and at least one. A size that no allocator can give stays one.
fn padded(b: &mut Builder, bytes: Value) -> Value {
    let (bytes, most) = (b.convert(bytes, Ty::SIZE), b.int(Ty::SIZE, 1 << 60));
    let is_possible = b.compare(Comparison::Lt, bytes, most);
    let bytes = b.select(is_possible, bytes, most);
    let last = b.with_number(BinaryOp::Or, bytes, 63);
    b.with_number(BinaryOp::Add, last, 1)
}

/// Zeroed, and null if the block is.
fn second_half(b: &mut Builder, block: Value, half: Value) -> Value {
    let is_given = b.convert(block, Ty::BOOL);
    let then = b.block(|b| {
        let first = b.convert(block, Ty::CHAR.pointer());
        let (start, zero) = (b.index(first, half), b.int(Ty::INT, 0));
        b.effect(Op::FillBytes, &[start, zero, half]);
        vec![b.convert(start, b.ty(block))]
    });
    let otherwise = b.block(|b| vec![b.int(b.ty(block), 0)]);
    b.branch(is_given, then, otherwise)[0]
}

pub(super) fn free<'a>(duals: &mut Duals<'a>, inst: &'a Inst, allocator: Allocator) {
    let facts = duals.context.facts;
    if facts.is_on_tape(inst) {
        // The original may count on `cudaFree` to wait for the GPU.
        if let Allocator::Cuda(_) = allocator {
            duals.b.runtime("cuda::synchronize", false, &[], Ty::VOID);
        }
        return;
    }
    if facts.is_watched(inst) {
        let block = duals.get(inst.args[0]);
        duals.b.effect(Op::Disown, &[block]);
    }
    duals.copy(inst);
}

pub(super) fn reallocate<'a>(duals: &mut Duals<'a>, inst: &'a Inst) {
    duals.copy(inst);
    if !duals.is_active(inst.result()) {
        return;
    }
    let (before, bytes, ty) = (duals.dual(inst.args[0]), duals.get(inst.args[1]), duals.ty(inst.result()));
    let after = duals.b.value(Op::Regrow, &[before, bytes], ty.unqualified());
    duals.set_dual(inst.result(), after);
    let Some(element) = duals.context.facts.regrown(inst) else { return };
    duals.give_transposed_effect(|b| {
        let [old_size, new_size] = [before, after].map(|block| b.value(Op::BlockSize, &[block], Ty::SIZE));
        let grew = b.compare(Comparison::Lt, old_size, new_size);
        let bytes = b.select(grew, old_size, new_size);
        let (zero, count) =
            (b.int(Ty::SIZE, 0), b.with_number(BinaryOp::Div, bytes, b.types().size(element) as i64));
        let firsts = [before, after].map(|block| b.convert(block, element.pointer()));
        b.count(zero, count, false, |b, index| {
            let [old, new] = firsts.map(|first| b.index(first, index));
            add_floats(b, Op::Accumulate, old, new);
        });
    });
}

/// Analysis lets a derivative pass only through the copy or the clearing of a whole union.
pub(super) fn write_bytes<'a>(duals: &mut Duals<'a>, inst: &'a Inst) {
    let facts = duals.context.facts;
    if facts.shadow_access(inst).is_some() {
        let args @ [to, from, _] =
            [duals.dual(inst.args[0]), duals.dual(inst.args[1]), duals.get(inst.args[2])];
        duals.b.effect(inst.op, &args);
        match facts.regrown(inst) {
            None => {}
            Some(_) if inst.op == Op::FillBytes => duals.give_transposed_effect(|b| b.zero_part(to)),
            Some(number) => {
                let bytes = duals.map.old.values.as_int(inst.args[2]).expect("a union has a size");
                duals.give_transposed_effect(|b| {
                    move_adjoints(b, facts.addition(inst), [to, from], number, bytes)
                });
            }
        }
    }
    duals.copy(inst);
}

/// Words that hold a pointer are added up too. The reverse sweep clears them before it takes them for numbers.
fn move_adjoints(b: &mut Builder, add: Op, shadows: [Value; 2], number: Ty, bytes: i64) {
    for offset in (0..bytes).step_by(b.types().size(number) as usize) {
        let [copy, source] = shadows.map(|shadow| {
            let word = b.view(shadow, offset, Ty::CHAR);
            b.convert(word, number.pointer())
        });
        let adjoint = b.load(copy);
        b.zero_part(copy);
        b.effect(add, &[source, adjoint]);
    }
}
