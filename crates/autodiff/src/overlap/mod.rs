//! Checks at run time that overlaps among the caller's arrays do no harm.
//!
//! A request whose derivative they could spoil is differentiated twice: as it is, and with a *monitor* that follows
//! each access and stops at a harmful one. A *survey* of the ranges that the call will touch picks between the two.
//! If it cannot find them all, the first *tracks* its ranges, and stops at an overlap that the survey did not see.

mod in_place;
mod inspector;
mod monitor;
mod pointers;
pub(crate) mod survey;
mod tracking;

use cranelift_entity::{EntityRef, EntitySet};
use gradsmith_analysis::CallEffects;
use gradsmith_ir::*;
use gradsmith_optimize::optimize;

use crate::Derivative;
use crate::composed::{self, Copier};
pub(crate) use tracking::Tracking;

/// Whether it is a call of the monitor, or of another part of `overlap.h`.
pub(crate) fn is_check(op: Op) -> bool {
    matches!(op, Op::Runtime { name, .. } if name.starts_with("overlap::"))
}

/// Adds the declarations that the derivative needs to the program's module.
pub fn differentiate(program: &mut Program) -> Result<Derivative, Vec<Diagnostic>> {
    let mut plain = composed::differentiate(program, false)?;
    let Some(survey) = plain.survey.take() else { return Ok(plain) };
    let mut monitored = composed::differentiate(program, true)?;
    let (Program { module, request, .. }, first) = (program, plain.functions.len());
    let survey = optimize(module, survey, &CallEffects::default());

    let entry = &mut monitored.functions[monitored.entry];
    entry.name += "_monitored";
    entry.origin = module
        .declarations
        .push(Declaration { home: REQUESTER, ..module.declarations[entry.origin].clone() });
    let moved = |id: FuncId| FuncId::new(first + id.index());
    for (id, mut function) in monitored.functions {
        function.body.walk_mut(&mut |inst| {
            if let Op::Call(callee) = &mut inst.op {
                *callee = moved(*callee);
            }
        });
        plain.functions.push(function);
        plain.roles[moved(id)] = monitored.roles[id];
    }
    let entry = choose(module, request, &plain.functions[plain.entry], &survey, moved(monitored.entry));
    if let Err(fault) = verify(&entry) {
        panic!("after the survey: {fault}");
    }
    plain.functions[plain.entry] = entry;
    crate::merge::merge_equal_functions(&mut plain.functions, plain.entry);
    Ok(plain)
}

/// The entry that calls `monitored` if the survey asks for it, and else does what `plain` does.
fn choose(
    module: &Module,
    request: &Request,
    plain: &Function,
    survey: &Function,
    monitored: FuncId,
) -> Function {
    let mut copier = Copier(Builder::new(module), ValueMap::new(plain));
    copier.0.pos = Pos::at(request.at);
    let (params, mut used) = (copier.declare(&plain.body.params), EntitySet::new());
    plain.body.for_each_use(&mut |value| _ = used.insert(value));
    let Copier(mut b, map) = copier;
    let (count, listed) =
        (module.declarations[request.function].all_parameters().len(), request.parameters.len());
    // Where the caller's directions and adjoints start. The driver of any other form makes its own.
    let starts = match request.recipe.form {
        Form::Derivative { .. } | Form::Hessian { .. } | Form::Jacobian => [None, None],
        Form::JacobianVector => [Some(count), None],
        Form::HessianVector => [Some(count), Some(count + listed)],
        _ => [None, Some(count)],
    };
    // An adjoint that is not used may be missing, and must not seem to be needed.
    let passed = |(index, &old): (usize, &Value)| {
        if index < count || used.contains(old) { params[index] } else { b.number(plain.values.ty(old), 0) }
    };
    let passed: Vec<Value> = plain.body.params.iter().enumerate().map(passed).collect();
    let mut args = Vec::new();
    for (index, &argument) in params[..count].iter().enumerate() {
        let position = request.parameters.iter().position(|&own| own == index);
        args.push(argument);
        for start in starts {
            let zero = b.int(Ty::SIZE, 0);
            let shadow = start.zip(position).filter(|_| b.ty(argument).is_pointer());
            args.push(shadow.map_or(zero, |(start, position)| {
                let [from, to] =
                    [argument, passed[start + position]].map(|pointer| b.convert(pointer, Ty::SIZE));
                let (is_given, distance) = (b.convert(to, Ty::BOOL), b.sub(to, from));
                b.select(is_given, distance, zero)
            }));
        }
    }
    let mut copier = Copier(b, ValueMap::new(survey));
    copier.set_all(&survey.body.params, &args);
    let overlaps = copier.splice(&survey.body)[0];

    let mut copier = Copier(copier.0, map);
    let types: Vec<Ty> = plain.body.yields.iter().map(|&result| plain.values.ty(result)).collect();
    let then = copier.0.block(|b| b.inst(Op::Call(monitored), &passed, &types, Vec::new()));
    copier.0.open();
    let results = copier.splice(&plain.body);
    let otherwise = copier.0.close(Vec::new(), results);
    let results = copier.0.branch(overlaps, then, otherwise);
    let mut entry = copier.0.finish_like(plain, params, results);
    gradsmith_optimize::remove_dead_code(&mut entry);
    entry
}
