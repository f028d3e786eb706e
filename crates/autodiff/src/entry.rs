//! Assembles the sweeps into functions: the one that answers the request, and those for its callees.

use gradsmith_ir::*;

use crate::sweep::{Sweep, derivative_name};
use crate::{Context, replay, reverse};

/// The original's parameters, then for a gradient one pointer for each listed parameter.
pub(crate) fn build(mut sweep: Sweep, stores: &mut Vec<String>) -> Function {
    let context @ Context { request, .. } = sweep.context;
    if context.request.mode == Mode::Differentiate && context.request.recipe.stage.is_some() {
        return crate::composed::build_pushforward(sweep);
    }
    let (old, declaration) = (sweep.map.old, &context.module.declarations[request.function]);
    sweep.b.pos = Pos::at(declaration.at);
    let mut params = sweep.declare(&old.body.params);
    let mut by_value = Vec::new();
    for (index, (&param, declared)) in old.body.params.iter().zip(&declaration.all_parameters()).enumerate() {
        let is_listed = request.parameters.contains(&index);
        if request.mode == Mode::Differentiate && is_listed {
            seed_tangent(&mut sweep, param);
            continue;
        }
        let adjoint = is_listed.then(|| {
            sweep
                .b
                .values
                .add(adjoint_type(declared, sweep.b.types()), derivative_name(old.values.name(param)))
        });
        params.extend(adjoint);
        match adjoint {
            _ if !context.facts.is_active(sweep.id, param) => {}
            Some(adjoint) if declared.ty.is_float() => by_value.push((param, adjoint)),
            Some(adjoint) if declared.passing != Passing::Object => sweep.set_dual(param, adjoint),
            // The function works on a copy, so the caller's adjoint is no seed. It is added to at the end.
            _ => {
                shadow_copy(&mut sweep, param, adjoint);
                by_value.extend(adjoint.map(|adjoint| (param, adjoint)));
            }
        }
    }

    sweep.check_pointers(&params);
    let name = request.name.clone();
    if request.mode == Mode::Differentiate {
        sweep.splice(&old.body);
        sweep.check_tracked();
        let tangent = sweep.dual(old.body.yields[0]);
        return sweep.b.finish(name, old.origin, old.kind, params, vec![tangent]);
    }
    let returned = old.body.yields.first().map(|&result| old.values.ty(result));
    let weight = returned.filter(|_| request.recipe.form == Form::VectorJacobian).map(|ty| {
        params.push(sweep.b.values.add(ty.qualified_pointer(true, false), Some("weight".into())));
        sweep.b.load(params[params.len() - 1])
    });
    let returns = matches!(request.recipe.form, Form::ValueAndGradient | Form::VectorJacobian);
    // A replayed iteration computes no result, and gives up its memory before a driver or a hook could read it.
    // Nor would a check for overlaps see its accesses in time.
    if !returns
        && !context.is_monitored
        && !context.is_tracked
        && request.recipe.keyed.is_empty()
        && request.recipe.hooks.finish.is_none()
    {
        sweep.replayed = replay::replayed_loops(context);
    }
    let forward = forward_block(&mut sweep, params.clone(), returns);
    let seeds: Vec<(Value, Value)> = active_floats(&sweep, &old.body.yields)
        .into_iter()
        .map(|result| (result, weight.unwrap_or_else(|| sweep.b.number(old.values.ty(result), 1))))
        .collect();
    let (floats, objects): (Vec<_>, Vec<_>) =
        by_value.into_iter().partition(|&(param, _)| old.values.ty(param).is_float());
    let wanted: Vec<Value> = floats.iter().map(|&(param, _)| param).collect();
    let (forward, back) = reverse::add_reverse_sweep(&mut sweep, forward, &seeds, &wanted, stores);
    forward.insts.into_iter().chain(back.insts).for_each(|inst| sweep.b.append(inst));
    let add = if old.is_kernel() { Op::Gpu(GpuOp::AddOverThreads) } else { Op::Accumulate };
    for ((_, adjoint), gradient) in floats.into_iter().zip(back.yields) {
        sweep.b.effect(add, &[adjoint, gradient]);
    }
    for (param, adjoint) in objects {
        let shadow = sweep.dual(param);
        reverse::add_floats(&mut sweep.b, add, adjoint, shadow);
    }
    request.recipe.hooks.finish.into_iter().for_each(|hook| sweep.b.effect(Op::CallOriginal(hook), &[]));
    sweep.b.finish(name, old.origin, old.kind, params, forward.yields)
}

/// Gives an object that is passed by value a shadow, with the pointers of its adjoint, or else with its own.
pub(crate) fn shadow_copy(sweep: &mut Sweep, param: Value, adjoint: Option<Value>) {
    let object = sweep.get(param);
    let shadow = sweep.new_shadow(sweep.b.ty(object));
    sweep.set_dual(param, shadow);
    for_each_scalar(&mut sweep.b, [shadow, adjoint.unwrap_or(object)], Ty::is_pointer, |b, to, from| {
        b.copy_part(to, from)
    });
}

fn adjoint_type(parameter: &Parameter, types: &Types) -> Ty {
    match parameter.ty {
        ty if !ty.is_pointer() => ty.pointer(),
        ty if types.is_function(ty.pointee()) => Ty::VOID.pointer(),
        ty => ty.unqualified(),
    }
}

fn seed_tangent(sweep: &mut Sweep, param: Value) {
    let ty = sweep.map.old.values.ty(param);
    let mut dual = sweep.b.number(ty.innermost(), 1);
    if ty.is_pointer() {
        let shadow = sweep.new_shadow(ty);
        sweep.b.store(shadow, dual);
        dual = shadow;
    }
    sweep.set_dual(param, dual);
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
        // A class with bit-fields or virtual bases arrives whole. A union is visited once for each offset.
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

fn active_floats(sweep: &Sweep, values: &[Value]) -> Vec<Value> {
    values
        .iter()
        .copied()
        .filter(|&value| {
            sweep.map.old.values.ty(value).is_float() && sweep.context.facts.is_active(sweep.id, value)
        })
        .collect()
}

/// The forward sweep as a block of its own.
fn forward_block(sweep: &mut Sweep, params: Vec<Value>, returns: bool) -> Block {
    let body = &sweep.map.old.body;
    sweep.b.open();
    let mut yields = sweep.splice(body);
    sweep.check_tracked();
    for &result in &body.yields {
        if sweep.has_dual(result) {
            yields.push(sweep.dual(result));
        }
    }
    sweep.b.close(params, if returns { yields } else { Vec::new() })
}

/// The function that runs a callee, and its pullback if it has one.
///
/// The first takes the original's parameters and then their duals, and returns its result and then the dual.
/// The pullback takes the adjoint of the result, and returns those of the floats that were passed by value.
pub(crate) fn build_callee(mut sweep: Sweep, stores: &mut Vec<String>) -> (Function, Option<Function>) {
    let (context, id, old) = (sweep.context, sweep.id, sweep.map.old);
    let mut params = sweep.declare(&old.body.params);
    for &param in &old.body.params {
        if sweep.has_dual(param) {
            params.push(sweep.declare_dual(param));
        }
    }
    let mut forward = forward_block(&mut sweep, params, true);
    let mut pullback = None;
    if context.generated[id].pullback.is_some() {
        let results = active_floats(&sweep, &old.body.yields).into_iter();
        let seeds: Vec<(Value, Value)> = results
            .map(|result| (result, sweep.b.values.add(old.values.ty(result), Some("d_result".into()))))
            .collect();
        let wanted = active_floats(&sweep, &old.body.params);
        let (recording, mut body) = reverse::add_reverse_sweep(&mut sweep, forward, &seeds, &wanted, stores);
        forward = recording;
        body.params = seeds.into_iter().map(|(_, seed)| seed).collect();
        pullback = Some(Function {
            name: format!("{}_pullback", old.name),
            origin: old.origin,
            kind: old.kind,
            body,
            values: sweep.b.values.clone(),
        });
    }
    let suffix = match context.request.mode {
        _ if !context.facts.is_derived(id) => "copy",
        Mode::Gradient => "forward",
        Mode::Differentiate => "pushforward",
    };
    forward.insts.into_iter().for_each(|inst| sweep.b.append(inst));
    let runs = sweep.b.finish(
        format!("{}_{suffix}", old.name),
        old.origin,
        old.kind,
        forward.params,
        forward.yields,
    );
    if let Some(Function { body, .. }) = &mut pullback {
        // The builder has put the locals of both in the first. Each drops those that it does not use.
        let locals = runs.body.insts.iter().filter(|inst| matches!(inst.op, Op::Local { .. }));
        body.insts.splice(0..0, locals.cloned());
    }
    (runs, pullback)
}
