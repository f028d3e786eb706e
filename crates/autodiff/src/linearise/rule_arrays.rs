//! The arrays of a call whose rule states their lengths.
//!
//! A rule wants a shadow that is laid out like its array. Where the derivatives are in the table, they are loaded into a
//! temporary shadow before the call, and stored back after it. Those accesses are linear, so reverse mode transposes
//! them like any others.

use gradsmith_ir::*;

use crate::duals::Duals;

pub(super) struct Arrays {
    /// For each argument with a length: how many elements it has at this call. A null pointer has none.
    pub counts: Vec<Option<Value>>,
    /// For each argument whose derivatives may be in the table: what the rule gets for its shadow.
    pub shadows: Vec<Option<Value>>,
    temporaries: Vec<Temporary>,
}

#[derive(Clone, Copy)]
struct Temporary {
    argument: usize,
    /// Of the array, of its dual, and of the temporary shadow.
    starts: [Value; 3],
    /// 0 if the array turns out to have a shadow of its own.
    count: Value,
    is_writable: bool,
}

impl Arrays {
    /// Comes before the call.
    pub fn prepare(duals: &mut Duals, inst: &Inst, callee: DeclId) -> Arrays {
        let counts = count_elements(duals, inst, callee);
        let (mut shadows, mut temporaries) = (vec![None; inst.args.len()], Vec::new());
        let declaration = &duals.context.module.declarations[callee];
        for &argument in duals.context.facts.workspaces(inst) {
            let (array, dual) = (duals.get(inst.args[argument]), duals.dual(inst.args[argument]));
            let (b, parameter) = (&mut duals.b, &declaration.all_parameters()[argument].name);
            let (has_none, is_given) = (b.compare(Comparison::Eq, array, dual), b.convert(array, Ty::BOOL));
            let is_lost = b.binary(BinaryOp::And, has_none, is_given);
            let reason = format!(
                "the rule of `{}` needs an adjoint for `{parameter}`; set that pointer in the object's adjoint, or state the array's length with GRADSMITH_LENGTHS",
                declaration.qualified_name
            );
            b.when(is_lost, |b| b.fail(&reason));
        }
        for &argument in duals.context.facts.tabled_arrays(inst) {
            let (array, dual) = (duals.get(inst.args[argument]), duals.dual(inst.args[argument]));
            let (is_own, zero) = (is_storage(&mut duals.b, array, dual), duals.b.int(Ty::LONG, 0));
            let count = duals.b.select(is_own, zero, counts[argument].expect("it has a length"));
            let is_writable = !declaration.all_parameters()[argument].ty.points_to_const();
            temporaries.push(Temporary { argument, starts: [array, dual, dual], count, is_writable });
        }
        allocate(&mut duals.b, &declaration.qualified_name, &mut temporaries);
        for &temporary in &temporaries {
            let (b, [array, dual, start]) = (&mut duals.b, temporary.starts);
            let (is_own, is_given) = (is_storage(b, array, dual), b.convert(array, Ty::BOOL));
            let (dual, null) = (b.convert(dual, b.ty(start)), b.int(b.ty(start), 0));
            let shadow = b.select(is_own, dual, start);
            shadows[temporary.argument] = Some(b.select(is_given, shadow, null));
            move_tangents(duals, temporary, false);
        }
        Arrays { counts, shadows, temporaries }
    }

    /// Comes after the call.
    pub fn finish(self, duals: &mut Duals) {
        for temporary in self.temporaries.into_iter().filter(|own| own.is_writable) {
            move_tangents(duals, temporary, true);
        }
    }
}

pub(super) fn bytes_of(b: &mut Builder, array: Value, count: Value) -> Value {
    let count = b.convert(count, Ty::SIZE);
    b.with_number(BinaryOp::Mul, count, b.types().size(b.ty(array).pointee()) as i64)
}

/// Stops at a length that is negative, or for which the caller's adjoint or direction is known to be too short.
fn count_elements(duals: &mut Duals, inst: &Inst, callee: DeclId) -> Vec<Option<Value>> {
    let (context, args) = (duals.context, duals.get_all(&inst.args));
    let (declaration, mut counts) = (&context.module.declarations[callee], vec![None; args.len()]);
    for ArrayLength { parameter, elements } in &declaration.lengths {
        let (dual, b) = (duals.dual(inst.args[*parameter]), &mut duals.b);
        let (count, zero) = (elements.build(b, &args), b.int(Ty::LONG, 0));
        let is_negative = b.compare(Comparison::Lt, count, zero);
        let reason =
            format!("`{}` is given an array whose stated length is negative", declaration.qualified_name);
        b.when(is_negative, |b| b.fail(&reason));
        let is_given = b.convert(args[*parameter], Ty::BOOL);
        let count = b.select(is_given, count, zero);
        let recipe = &context.request.recipe;
        if context.facts.reaches_input(inst, *parameter).is_some()
            && recipe.spec.takes_shadows()
            && recipe.venue == Venue::Host
            && !context.facts.is_on_gpu(duals.id)
        {
            b.runtime("lengths::require", false, &[dual, count], Ty::VOID);
        }
        counts[*parameter] = Some(count);
    }
    counts
}

/// As `Tape::is_storage`.
fn is_storage(b: &mut Builder, array: Value, dual: Value) -> Value {
    let [from, to] = [array, dual].map(|pointer| b.convert(pointer, Ty::SIZE));
    let distance = b.sub(to, from);
    let within = b.with_number(BinaryOp::Shl, distance, 16);
    b.convert(within, Ty::BOOL)
}

/// Arrays that start together share a temporary shadow, as they share their derivatives.
fn allocate(b: &mut Builder, name: &str, temporaries: &mut [Temporary]) {
    let range = |own: &Temporary| {
        let (low, bytes) = (b.convert(own.starts[1], Ty::SIZE), bytes_of(b, own.starts[0], own.count));
        (low, bytes, b.ty(own.starts[0]).unqualified())
    };
    let ranges: Vec<(Value, Value, Ty)> = temporaries.iter().map(range).collect();
    let are_same = |b: &mut Builder, one: usize, other: usize| match ranges[one].2 == ranges[other].2 {
        true => b.compare(Comparison::Eq, ranges[one].0, ranges[other].0),
        false => b.bool(false),
    };
    for (own, &(low, bytes, ty)) in ranges.iter().enumerate() {
        let mut room = bytes;
        for (later, &(other_low, other_bytes, _)) in ranges.iter().enumerate().skip(own + 1) {
            let (is_same, is_longer) =
                (are_same(b, own, later), b.compare(Comparison::Lt, room, other_bytes));
            let grows = b.binary(BinaryOp::And, is_same, is_longer);
            room = b.select(grows, other_bytes, room);
            if temporaries[own].is_writable || temporaries[later].is_writable {
                let meet = meet(b, [low, bytes], [other_low, other_bytes]);
                let differ = b.not(is_same);
                let is_shifted = b.binary(BinaryOp::And, meet, differ);
                let reason = format!(
                    "`{name}` is given arrays that overlap, and do not start together; pass separate arrays"
                );
                b.when(is_shifted, |b| b.fail(&reason));
            }
        }
        let block = b.value(Op::Allocate(Allocator::Shadow), &[room], Ty::VOID.pointer());
        let mut start = b.convert(block, ty);
        for earlier in (0..own).filter(|&earlier| ranges[earlier].2 == ty) {
            let is_same = are_same(b, earlier, own);
            start = b.select(is_same, temporaries[earlier].starts[2], start);
        }
        temporaries[own].starts[2] = start;
    }
}

/// Whether two ranges, each a start and a number of bytes, have a byte in common.
fn meet(b: &mut Builder, one: [Value; 2], other: [Value; 2]) -> Value {
    let [first, second] = [(one, other), (other, one)].map(|([low, bytes], [start, own_bytes])| {
        let offset = b.sub(start, low);
        let (is_within, is_any) = (b.compare(Comparison::Lt, offset, bytes), b.convert(own_bytes, Ty::BOOL));
        b.binary(BinaryOp::And, is_within, is_any)
    });
    b.binary(BinaryOp::Or, first, second)
}

fn move_tangents(duals: &mut Duals, temporary: Temporary, is_to_table: bool) {
    let op = Op::TableSlot { insert: is_to_table, level: duals.context.request.recipe.level() };
    let Duals { b, linear, .. } = duals;
    let mut note = |b: &mut Builder, transposed: Op| {
        let id = b.insts_at(b.depth()).last().expect("an access has been built").id;
        linear.accesses.insert(id, transposed);
    };
    let mut tangents = Vec::new();
    b.for_each_element(&temporary.starts, temporary.count, false, &mut |b, parts| {
        if b.ty(parts[0]).pointee().is_float() {
            let slot = b.value(op, &parts[..2], b.ty(parts[2]));
            let [from, to] = if is_to_table { [parts[2], slot] } else { [slot, parts[2]] };
            let tangent = b.load(from);
            note(b, Op::Accumulate);
            b.store(to, tangent);
            note(b, Op::Load);
            tangents.push(tangent);
        }
    });
    tangents.into_iter().for_each(|tangent| _ = linear.tangents.insert(tangent));
}
