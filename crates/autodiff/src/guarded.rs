//! Answers a request. If arrays that overlap could spoil its derivative, it gets a monitored twin, and a survey that
//! picks between the two.

use cranelift_entity::{EntityRef, EntitySet};
use gradsmith_analysis::CallEffects;
use gradsmith_ir::*;
use gradsmith_optimize::optimize;

use crate::derivative::Derivative;
use crate::editing::{declare_like, inline};
use crate::sweep::Options;
use crate::{borders, composed, nested, probes};

/// Adds the declarations that the derivative needs to the program's module.
pub fn differentiate(program: &mut Program) -> Result<Derivative, Vec<Diagnostic>> {
    nested::resolve(program);
    if program.request.recipe.is_immediate {
        return crate::immediate::differentiate(program);
    }
    let scouts = borders::take_sides(program);
    probes::resolve(program)?;
    let mut plain = Derivative { scouts, ..with_resized_containers(program)? };
    let Some(survey) = plain.survey.take() else { return Ok(plain) };
    let mut monitored = composed::differentiate(program, Options { is_monitored: true, stop_after: None })?;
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
    let entry = choose(module, request, &plain.functions[plain.entry], &survey, Some(moved(monitored.entry)));
    debug_verify(module, &entry, "after the survey");
    plain.functions[plain.entry] = entry;
    crate::merge::merge_equal_functions(&mut plain.functions, plain.entry);
    Ok(plain)
}

/// A shadow is much faster than the table, so a container loses its own only if some container is resized.
fn with_resized_containers(program: &mut Program) -> Result<Derivative, Vec<Diagnostic>> {
    let errors = match composed::differentiate(program, Options::default()) {
        Err(errors) if errors.iter().any(|own| own.remedy == Some(Remedy::Table)) => errors,
        outcome => return outcome,
    };
    let declared = program.module.declarations[program.request.function].all_parameters();
    let may_change = |own: &&mut Container| {
        let Parameter { ty, passing, .. } = declared[own.parameter];
        let is_mutable = |part| program.module.types.record(part).is_some_and(|record| record.has_mutable);
        !own.is_tabled && passing != Passing::Object && (!ty.points_to_const() || is_mutable(ty.pointee()))
    };
    match program
        .request
        .recipe
        .containers
        .iter_mut()
        .filter(may_change)
        .map(|own| own.is_tabled = true)
        .count()
    {
        0 => Err(errors),
        _ => composed::differentiate(program, Options::default()),
    }
}

/// The entry that calls `monitored` if the survey asks for it, and else does what `plain` does. With none, it stops.
pub(crate) fn choose(
    module: &Module,
    request: &Request,
    plain: &Function,
    survey: &Function,
    monitored: Option<FuncId>,
) -> Function {
    let mut b = Builder::new(module);
    b.pos = Pos::at(request.at);
    let (params, mut used) = (declare_like(&mut b, plain, &plain.body.params), EntitySet::new());
    plain.body.for_each_use(&mut |value| _ = used.insert(value));
    let (count, listed) =
        (module.declarations[request.function].all_parameters().len(), request.parameters.len());
    // Where the caller's directions and adjoints start. The driver of any other request makes its own.
    let spec = request.recipe.spec;
    let directions = (spec.directions == Directions::Given).then_some(count);
    let adjoints = (spec.is_reversed && spec.takes_shadows())
        .then(|| count + listed * usize::from(directions.is_some()));
    let starts = [directions, adjoints];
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
            let shadow = start
                .zip(position)
                .filter(|_| b.ty(argument).is_pointer() && request.recipe.tabled(index).is_none());
            args.push(shadow.map_or(zero, |(start, position)| {
                let [from, to] =
                    [argument, passed[start + position]].map(|pointer| b.convert(pointer, Ty::SIZE));
                let (is_given, distance) = (b.convert(to, Ty::BOOL), b.sub(to, from));
                b.select(is_given, distance, zero)
            }));
        }
    }
    let overlaps = inline(&mut b, survey, &args)[0];
    let types: Vec<Ty> = plain.body.yields.iter().map(|&result| plain.values.ty(result)).collect();
    let then = b.block(|b| match monitored {
        Some(monitored) => b.inst(Op::Call(monitored), &passed, &types, Vec::new()),
        None => {
            b.fail("a nested derivative is given arrays that overlap; pass separate ones");
            types.iter().map(|&ty| b.undefined(ty)).collect()
        }
    });
    let otherwise = b.block(|b| inline(b, plain, &params));
    let results = b.branch(overlaps, then, otherwise);
    let mut entry = b.finish_like(plain, params, results);
    gradsmith_optimize::remove_dead_code(&mut entry);
    entry
}
