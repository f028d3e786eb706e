//! What a comparison of pointers on entry can find: one array under two names, but no shifted one. A survey takes an
//! adjoint that is its own argument for none, and code for the GPU has no survey.

use cranelift_entity::EntitySet;
use gradsmith_ir::*;

use crate::context::Context;

pub(super) fn are_same(b: &mut Builder, one: Value, other: Value) -> Value {
    let [one, other] = [one, other].map(|pointer| b.convert(pointer, Ty::SIZE));
    let (is_same, exists) = (b.compare(Comparison::Eq, one, other), b.convert(one, Ty::BOOL));
    b.binary(BinaryOp::And, is_same, exists)
}

/// `shadows` has the adjoint or the direction that the caller gives for each argument.
pub(crate) fn check_pointers(context: Context, b: &mut Builder, params: &[Value], shadows: &[Option<Value>]) {
    let Context { module, request, instances, facts, .. } = context;
    let (is_first, declaration) = (request.recipe.level() == 0, &module.declarations[request.function]);
    let (declared, body) = (declaration.all_parameters(), &instances.functions[instances.root].body);
    let stop = |b: &mut Builder, conditions: Vec<Value>, fault: &str| {
        let Some(any) = conditions.into_iter().reduce(|any, own| b.binary(BinaryOp::Or, any, own)) else {
            return;
        };
        let reason = format!(
            "the derivative of `{}` may be wrong, as {fault}; pass separate arrays",
            declaration.name
        );
        // Nearly every gradient has this check. With a line in it, each would be made again after an edit to a comment.
        let message = b.string(reason.as_bytes());
        b.when(any, |b| b.effect(Op::Fail, &[message]));
    };

    let (mut shared, has_survey) = (Vec::new(), !facts.overlaps.accesses.watched.is_empty());
    for &[one, other] in facts.overlaps.harmful_pairs.iter().filter(|_| is_first && !has_survey) {
        let mut is_harmful = are_same(b, params[one], params[other]);
        if let Some((one, other)) = shadows[one].zip(shadows[other]) {
            let is_alike = are_same(b, one, other);
            let differs = b.not(is_alike);
            is_harmful = b.binary(BinaryOp::And, is_harmful, differs);
        }
        shared.push(is_harmful);
    }
    stop(b, shared, "it is given one array under two names, and writes to it");

    // A direction is only read, and other drivers make their own adjoints.
    if !context.is_reverse() || !(is_first || request.recipe.spec.takes_shadows()) {
        return;
    }
    let (mut used, mut clashes) = (EntitySet::new(), Vec::new());
    body.for_each_use(&mut |value| _ = used.insert(value));
    let arguments = (0..params.len())
        .filter(|&index| used.contains(body.params[index]) && declared[index].passing != Passing::Object);
    for index in arguments.filter(|&index| declared[index].ty.is_pointer()) {
        let ty = declared[index].ty;
        for adjoint in shadows.iter().flatten().copied().filter(|_| module.types.reaches_float(ty)) {
            // An object may well keep an adjoint in its first member.
            let pointee = |ty: Ty| module.types.element(ty.pointee()).unqualified();
            if pointee(b.ty(adjoint)) == pointee(ty) {
                clashes.push(are_same(b, params[index], adjoint));
            }
        }
    }
    stop(b, clashes, "it is given an adjoint that overlaps an argument");
}
