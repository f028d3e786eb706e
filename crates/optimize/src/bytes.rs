//! Turns `memcpy`, `memmove` and `memset` of typed memory into loads and stores, which every mode knows.

use std::ops::Range;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// For each untyped pointer, such as `calloc` returns, the first type that it is cast to.
pub(crate) fn typed_views(function: &Function) -> FxHashMap<Value, Ty> {
    let mut views = FxHashMap::default();
    function.body.walk(&mut |inst| {
        if inst.op == Op::Convert && is_untyped(function.values.ty(inst.args[0])) {
            let view = function.values.ty(inst.result());
            if view.is_pointer() {
                views.entry(inst.args[0]).or_insert(view);
            }
        }
    });
    views
}

fn is_untyped(ty: Ty) -> bool {
    ty.is_pointer() && ty.pointee() == Ty::VOID
}

/// Returns false, having written nothing that matters, if it has to stay an operation on bytes.
pub(crate) fn expand(b: &mut Builder, op: Op, args: &[Value], views: &[Option<Ty>]) -> bool {
    let pointers = if op == Op::FillBytes { 1 } else { 2 };
    if op == Op::FillBytes && b.values.as_int(args[1]) != Some(0) {
        return false;
    }
    let mut firsts: Vec<Value> =
        args[..pointers].iter().zip(views).map(|(&pointer, &view)| first_element(b, pointer, view)).collect();
    if let [to, from] = firsts[..] {
        firsts = vec![typed_like(b, to, from), typed_like(b, from, to)];
    }
    let runs: Vec<Option<Members>> = firsts.iter().map(|&first| mixed_members(b, first, args[2])).collect();
    if runs.iter().any(Option::is_some) {
        return runs.into_iter().collect::<Option<Vec<_>>>().is_some_and(|runs| expand_members(b, &runs));
    }
    let Some(element) = common_element(b, &firsts, args[2]) else { return false };
    for first in &mut firsts {
        *first = b.convert(*first, element.pointer());
    }
    let count = element_count(b, args[2], b.types().size(element) as i64);
    let run = |b: &mut Builder, descending| {
        b.for_each_element(&firsts, count, descending, &mut write_part);
        Vec::new()
    };
    if op == (Op::CopyBytes { may_overlap: true }) {
        let moves_up = b.compare(Comparison::Gt, firsts[0], firsts[1]);
        let (down, up) = (b.block(|b| run(b, true)), b.block(|b| run(b, false)));
        b.branch(moves_up, down, up);
    } else {
        run(b, false);
    }
    true
}

fn write_part(b: &mut Builder, parts: &[Value]) {
    match *parts {
        [to, from] => b.copy_part(to, from),
        _ => b.zero_part(parts[0]),
    }
}

/// Neighbouring members of one object.
struct Members {
    object: Value,
    fields: Range<u32>,
    /// The last is covered to its end, and nothing lies between them but padding.
    are_whole: bool,
}

/// Those that the bytes cover, if they start at one member and run on into one of another type.
fn mixed_members(b: &Builder, first: Value, bytes: Value) -> Option<Members> {
    let (types, mut member) = (b.types(), first);
    while let Some((Op::Decay, &[array])) = b.definition(member) {
        member = array;
    }
    let (Op::Field(start), &[object]) = b.definition(member)? else { return None };
    let record = types.record(b.ty(object).pointee()).filter(|record| !record.is_union)?;
    let later = &record.fields[start as usize..];
    let end = later[0].offset.checked_add_signed(b.values.as_int(bytes)?)?;
    let covered =
        &later[..later.iter().take_while(|field| (later[0].offset..end).contains(&field.offset)).count()];
    let last = covered.last()?;
    let mut scalars = FxHashSet::default();
    for field in covered {
        types.contains(field.ty, &mut |part| {
            scalars.extend((!types.is_aggregate(part)).then_some(part));
            false
        });
    }
    (covered.len() > 1 && scalars.len() > 1).then(|| Members {
        object,
        fields: start..start + covered.len() as u32,
        are_whole: !record.is_irregular && (last.offset + types.size(last.ty)..=record.size).contains(&end),
    })
}

fn expand_members(b: &mut Builder, runs: &[Members]) -> bool {
    let shape = |run: &Members| (b.ty(run.object).unqualified(), run.fields.clone());
    if !runs.iter().all(|run| run.are_whole && shape(run) == shape(&runs[0])) {
        return false;
    }
    for index in runs[0].fields.clone() {
        let members: Vec<Value> = runs.iter().map(|run| b.field(run.object, index)).collect();
        b.for_each_part(&members, &mut write_part);
    }
    true
}

fn first_element(b: &mut Builder, pointer: Value, view: Option<Ty>) -> Value {
    let mut typed = match (b.definition(pointer), view) {
        (Some((Op::Convert, &[source])), _) if b.ty(source).is_pointer() => source,
        (_, Some(view)) => b.convert(pointer, view),
        _ => pointer,
    };
    while b.types().array(b.ty(typed).pointee()).is_some() {
        typed = b.decay(typed);
    }
    typed
}

/// A block that is only ever copied to and from has no type of its own, and is aligned for any.
fn typed_like(b: &mut Builder, pointer: Value, other: Value) -> Value {
    let is_block = matches!(b.definition(pointer), Some((Op::Allocate(_) | Op::Reallocate, _)));
    if is_block && is_untyped(b.ty(pointer)) {
        b.convert(pointer, b.ty(other).pointee().pointer())
    } else {
        pointer
    }
}

/// The type to copy by: the one that all point to, or the one floating type that all consist of.
fn common_element(b: &Builder, firsts: &[Value], bytes: Value) -> Option<Ty> {
    let types = b.types();
    let pointees: Vec<Ty> = firsts.iter().map(|&first| b.ty(first).pointee()).collect();
    let is_irregular =
        &mut |part| types.record(part).is_some_and(|record| record.is_irregular || record.is_union);
    if pointees.iter().any(|&ty| {
        types.contains(ty, is_irregular)
            || !types.contains(ty, &mut |part| part.is_float() || part.is_pointer())
    }) {
        return None;
    }
    let divides = |ty: Ty| b.values.as_int(bytes).is_none_or(|bytes| bytes % types.size(ty) as i64 == 0);
    if pointees.iter().all(|ty| ty.unqualified() == pointees[0].unqualified()) && divides(pointees[0]) {
        return Some(pointees[0]);
    }
    let consists_of =
        |ty: Ty, scalar: Ty| !types.contains(ty, &mut |part| part != scalar && !types.is_aggregate(part));
    [Ty::DOUBLE, Ty::FLOAT, Ty::LONG_DOUBLE]
        .into_iter()
        .find(|&scalar| divides(scalar) && pointees.iter().all(|&ty| consists_of(ty, scalar)))
}

fn element_count(b: &mut Builder, bytes: Value, size: i64) -> Value {
    if let Some((Op::Binary(BinaryOp::Mul), &[left, right])) = b.definition(bytes) {
        for (factor, count) in [(left, right), (right, left)] {
            if let Some(factor) = b.values.as_int(factor).filter(|factor| factor % size == 0) {
                return b.with_number(BinaryOp::Mul, count, factor / size);
            }
        }
    }
    let remainder = b.with_number(BinaryOp::Rem, bytes, size);
    let splits_element = b.convert(remainder, Ty::BOOL);
    b.when(splits_element, |b| b.fail("this copies or clears part of an element, which has no derivative"));
    b.with_number(BinaryOp::Div, bytes, size)
}
