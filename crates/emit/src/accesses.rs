//! The loads, stores and subscripts for which plain C++ would promise the compiler more than the IR does. To the IR,
//! memory is bytes and an index is pointer arithmetic.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(crate) struct Accesses {
    /// Elements that may lie beyond the array that they are counted from, in a larger object.
    pub beyond_array: FxHashSet<Value>,
    /// Addresses at which the object may have another type, or less alignment, than the access.
    pub untyped: FxHashSet<Value>,
    /// The address of each loaded `bool` or enumerator. A copied member may hold no valid value.
    pub sources: FxHashMap<Value, Value>,
}

impl Accesses {
    pub fn find(types: &Types, function: &Function) -> Accesses {
        let (values, definitions) = (&function.values, function.definitions());
        let (ranges, mut found) = (IntegerRanges::new(types, function), Accesses::default());
        let mut within_untyped = FxHashSet::default();
        let is_variable = |address: Value| {
            values.is_constant(address)
                || definitions.get(&address).is_some_and(|made| matches!(made.op, Op::Local { .. }))
        };
        function.body.walk(&mut |inst| {
            let Some(&base) = inst.args.first().filter(|&&base| values.ty(base).is_pointer()) else { return };
            let pointee = values.ty(base).pointee();
            if inst.op.is_address() || inst.op == Op::Convert {
                let is_loose =
                    types.record(pointee).is_some_and(|record| record.is_union) || types.is_packed(pointee);
                within_untyped.extend((is_loose || within_untyped.contains(&base)).then(|| inst.result()));
            }
            if inst.op == Op::Index
                && let Some(decay) = definitions.get(&base).filter(|made| made.op == Op::Decay)
                && let Some((_, length)) = types.array(values.ty(decay.args[0]).pointee())
            {
                let index = ranges.of(inst.args[1]);
                let is_inside = *index.start() >= 0 && *index.end() < length.into();
                found.beyond_array.extend((!is_inside && !is_variable(decay.args[0])).then(|| inst.result()));
            }
            if !matches!(inst.op, Op::Load | Op::Store | Op::Accumulate)
                || values.ty(base).points_to_volatile()
            {
                return;
            }
            if within_untyped.contains(&base) || types.is_stand_in(pointee) {
                found.untyped.insert(base);
            }
            if inst.op == Op::Load && matches!(types.def(pointee), Some(TypeDef::Bool | TypeDef::Enum { .. }))
            {
                found.sources.insert(inst.result(), base);
            }
        });
        found
    }
}
