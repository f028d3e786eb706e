//! Requests that take more than one plain sweep. Each stage differentiates the result of the one before, and a
//! driver seeds the last and collects from it.
//!
//! A Hessian's product is reverse over forward. That costs the same order of work as forward over reverse, and
//! only forward mode's few operations are ever differentiated again.

mod driver;
mod given;
mod integers;
mod matrices;
mod stages;

use gradsmith_ir::*;
use gradsmith_optimize::optimize_program;

use crate::derivative::Derivative;
use crate::sweep::{Options, Transform, sweep};
pub(crate) use stages::{adopt, declare};

fn is_in_integer(module: &Module, request: &Request) -> bool {
    request.recipe.spec.directions == Directions::Picked && !integers::listed(module, request).is_empty()
}

/// Whether the entry of one sweep can seed it, so that it needs no driver.
fn seeds_itself(module: &Module, request: &Request) -> bool {
    let Recipe { spec, inputs, .. } = &request.recipe;
    match spec.directions {
        Directions::None => true,
        Directions::Picked => {
            spec.order == 1
                && inputs[0].path.is_empty()
                && !module.declarations[request.function].makes_object()
                && !is_in_integer(module, request)
        }
        Directions::Given | Directions::Columns(_) => false,
    }
}

/// The derivative with its last sweep stopped after this transform, and not optimised. It has no check for overlaps.
pub fn after_transform(program: &mut Program, transform: Transform) -> Result<Derivative, Vec<Diagnostic>> {
    differentiate(program, Options { is_monitored: false, stop_after: Some(transform) })
}

/// Adds the declarations of its stages to the program's module.
pub(crate) fn differentiate(program: &mut Program, options: Options) -> Result<Derivative, Vec<Diagnostic>> {
    if let Some(rule) = program.request.recipe.given {
        return Ok(given::answer(&program.module, &program.request, rule));
    }
    if program.request.recipe.spec.interface == Interface::Adjoints
        && !program.request.is_by_build
        && options.stop_after.is_none()
    {
        return integers::gradient(program, options);
    }
    if seeds_itself(&program.module, &program.request) {
        return sweep(program, options);
    }
    let spec = program.request.recipe.spec;
    let (mut stages, mut stage) = (spec.sweeps(), program.clone());
    if spec.matrix().is_some() {
        stages.extend(matrices::needs_plain_sweep(program).then_some(Mode::Forward));
        matrices::key_objects(&mut stage);
    }
    let request = stage.request.clone();
    if is_in_integer(&stage.module, &stage.request) {
        // A `long double` holds any 64-bit integer.
        integers::add_twins(&mut stage, &program.request.parameters, Ty::LONG_DOUBLE)?;
        let twin = stage.request.parameters.len() - 1;
        stage.request.parameters.drain(..twin);
    }
    let (mut warnings, mut survey, mut written, mut level) = (Vec::new(), None, None, 0);
    let mut derivative = loop {
        let is_last = level + 1 == stages.len();
        stage.request.mode = stages[level];
        stage.request.recipe.stage = Some(Stage { level: level as u8, is_last, probing: None });
        stage.request.name = format!("{}_stage{}", program.request.name, level + 1);
        let mut derivative =
            sweep(&stage, Options { stop_after: options.stop_after.filter(|_| is_last), ..options })?;
        survey = survey.or(derivative.survey.take());
        written.get_or_insert_with(|| derivative.written.clone());
        warnings.append(&mut derivative.warnings);
        if is_last {
            break derivative;
        }
        adopt(&mut stage, derivative);
        if level == 0 && !stage.request.recipe.given_slopes.is_empty() {
            let function = given::with_given_slopes(&stage);
            stage.request.function = declare(&mut stage, function);
        }
        if spec.matrix().is_some() || spec.gives_all_orders() {
            list_directions(
                &mut stage.request,
                program.module.declarations[request.function].all_parameters().len(),
            );
        }
        optimize_program(&mut stage);
        level += 1;
    };
    derivative.written = written.unwrap_or_default();
    warnings.sort();
    warnings.dedup_by(|a, b| a.location == b.location);
    if options.stop_after == Some(Transform::Linearise) && (spec.is_reversed || spec.matrix().is_some()) {
        program.module = stage.module;
        return Ok(derivative);
    }

    // The last stage stays beside its driver, as a plain derivative is beside its request.
    let (mut module, core) = (stage.module, derivative.entry);
    let beside = Declaration { home: REQUESTER, ..module.declarations[stage.request.function].clone() };
    derivative.functions[core].origin = module.declarations.push(beside);
    derivative.roles[core] =
        if stage.request.mode == Mode::Reverse { Role::Gradient } else { Role::Pushforward };
    let mut driver = match spec.matrix() {
        Some(_) => {
            matrices::drive(&module, &request, &stage.functions, &mut derivative, !options.is_monitored)
        }
        None => driver::build(&module, &program.request, &derivative),
    };
    if module.declarations[driver.origin].makes_object() {
        driver.origin = with_result_by_reference(&mut module, driver.origin);
    }
    debug_verify(&module, &driver, "in a driver");
    let entry = derivative.functions.push(driver);
    derivative.roles[entry] = Role::Derivative;
    let starts_graph =
        |inst: &Inst| matches!(inst.op, Op::Runtime { name, .. } if name.ends_with("graph::start"));
    if derivative.functions[entry].body.any(starts_graph) {
        derivative.stores.push(
            "a graph of the slopes of each value that lasts in memory or from one iteration to the next"
                .into(),
        );
    }
    program.module = module;
    Ok(Derivative { entry, warnings, survey, ..derivative })
}

/// Makes the next sweep differentiate in the directions of the last, which follow the original's `count` parameters.
fn list_directions(Request { parameters, recipe, .. }: &mut Request, count: usize) {
    let direction_of =
        |index: usize| parameters.iter().position(|&own| own == index).map(|position| count + position);
    recipe.keyed.extend(recipe.keyed.iter().filter_map(|&index| direction_of(index)).collect::<Vec<_>>());
    for listed in [&mut recipe.inputs, &mut recipe.outputs] {
        let of_direction =
            |own: &Input| Some(Input { parameter: direction_of(own.parameter)?, ..own.clone() });
        listed.extend(listed.iter().filter_map(of_direction).collect::<Vec<_>>());
    }
    let directions = count..count + parameters.len();
    parameters.retain(|_| recipe.spec.is_higher_order());
    parameters.extend(directions);
}

/// An entry's first parameters are written as its origin's are.
fn with_result_by_reference(module: &mut Module, function: DeclId) -> DeclId {
    let mut declaration = module.declarations[function].clone();
    declaration.parameters = declaration.all_parameters();
    declaration.this = None;
    declaration.parameters[0].passing = Passing::Reference;
    declaration.result = Parameter { name: String::new(), ty: Ty::VOID, passing: Passing::Value };
    module.declarations.push(declaration)
}
