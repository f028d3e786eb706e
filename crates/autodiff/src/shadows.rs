//! Storage for shadows, and operations on whole ones.

use gradsmith_ir::*;

/// A larger shadow would strain a stack that the original just fits in.
const LARGEST_ON_STACK: u64 = 16 << 10;

pub(crate) fn derivative_name(name: Option<&Name>) -> Option<Name> {
    name.map(|name| format!("d_{name}").into())
}

/// Zeroed storage for the shadow of an object, which lasts until the function returns.
pub(crate) fn local_shadow(b: &mut Builder, pointer: Ty) -> Value {
    if b.types().size(pointer.pointee()) > LARGEST_ON_STACK {
        return lasting_shadow(b, pointer);
    }
    b.value(Op::Local { zeroed: true }, &[], pointer.unqualified())
}

/// The same, until the whole derivative returns.
pub(crate) fn lasting_shadow(b: &mut Builder, pointer: Ty) -> Value {
    let bytes = b.int(Ty::SIZE, b.types().size(pointer.pointee()) as i64);
    let block = b.value(Op::Allocate(Allocator::Shadow), &[bytes], Ty::VOID.pointer());
    b.convert(block, pointer.unqualified())
}

/// Adds each float of one shadow to the same float of another.
pub(crate) fn add_floats(b: &mut Builder, add: Op, to: Value, from: Value) {
    for_each_scalar(b, [to, from], Ty::is_float, |b, to, from| {
        let adjoint = b.load(from);
        b.effect(add, &[to, adjoint]);
    });
}

pub(crate) fn clear_floats(b: &mut Builder, object: Value) {
    for_each_scalar(b, [object; 2], Ty::is_float, |b, part, _| b.zero_part(part));
}

pub(crate) fn for_each_scalar(
    b: &mut Builder,
    objects: [Value; 2],
    is_wanted: fn(Ty) -> bool,
    visit: impl Fn(&mut Builder, Value, Value),
) {
    b.for_each_part(&objects, &mut |b, parts| {
        let ty = b.ty(parts[0]).pointee();
        if is_wanted(ty) {
            return visit(b, parts[0], parts[1]);
        }
        // A class with virtual bases arrives whole. A union is visited once for each offset.
        let Some(record) = b.types().record(ty) else { return };
        for (index, field) in (0..).zip(&record.fields) {
            if b.types().contains(field.ty, &mut { is_wanted }) {
                let fields = [b.field(parts[0], index), b.field(parts[1], index)];
                for_each_scalar(b, fields, is_wanted, &visit as &dyn Fn(&mut Builder, Value, Value));
                if record.is_union {
                    break;
                }
            }
        }
    });
}
