//! Requests that take more than one plain sweep. Each stage differentiates the result of the one before, and a
//! driver seeds the last and collects from it.
//!
//! Second derivatives are reverse over forward. That costs the same order of work as forward over reverse, and
//! only forward mode's few operations are ever differentiated again.

mod driver;
mod given;
mod integers;
mod matrices;
mod pushforward;

use cranelift_entity::EntityRef;
use gradsmith_ir::*;
use gradsmith_optimize::optimize_program;
use rustc_hash::FxHashSet;

use crate::{Derivative, sweep_once};
pub(crate) use pushforward::build as build_pushforward;

/// Splices one function into another.
pub(crate) struct Copier<'a>(pub Builder<'a>, pub ValueMap<'a>);

impl<'a> Rewrite<'a> for Copier<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.0, &mut self.1)
    }
}

fn is_in_integer(module: &Module, request: &Request) -> bool {
    matches!(request.recipe.form, Form::Derivative { .. }) && !integers::listed(module, request).is_empty()
}

fn copy_of(Program { module, functions, request }: &Program) -> Program {
    Program { module: module.clone(), functions: functions.clone(), request: request.clone() }
}

/// The sweeps to make, or none if the request is one plain sweep.
fn stages(module: &Module, request: &Request) -> Vec<Mode> {
    match request.recipe.form {
        Form::Derivative { order: 1 }
            if request.recipe.inputs[0].path.is_empty()
                && !module.declarations[request.function].makes_object()
                && !is_in_integer(module, request) =>
        {
            Vec::new()
        }
        Form::Derivative { order } => vec![Mode::Differentiate; order.into()],
        Form::Jacobian | Form::JacobianVector => vec![Mode::Differentiate],
        Form::Hessian { .. } | Form::HessianVector => vec![Mode::Differentiate, Mode::Gradient],
        _ => Vec::new(),
    }
}

/// Adds the declarations of its stages to the program's module.
pub(crate) fn differentiate(
    program: &mut Program,
    is_monitored: bool,
) -> Result<Derivative, Vec<Diagnostic>> {
    if let Some(rule) = program.request.recipe.given {
        return Ok(given::answer(&program.module, &program.request, rule));
    }
    if program.request.recipe.form == Form::Gradient && !program.request.is_by_build {
        return integers::gradient(program, is_monitored);
    }
    let stages = stages(&program.module, &program.request);
    if stages.is_empty() {
        return sweep_once(program, is_monitored);
    }
    let mut stage = copy_of(program);
    if is_in_integer(&stage.module, &stage.request) {
        // A `long double` holds any 64-bit integer.
        integers::add_twins(&mut stage, &program.request.parameters, Ty::LONG_DOUBLE)?;
        let twin = stage.request.parameters.len() - 1;
        stage.request.parameters.drain(..twin);
    }
    let (mut warnings, mut survey, mut level) = (Vec::new(), None, 0);
    let mut derivative = loop {
        let is_last = level + 1 == stages.len();
        stage.request.mode = stages[level];
        stage.request.recipe.stage = Some(Stage { level: level as u8, is_last });
        stage.request.name = format!("{}_stage{}", program.request.name, level + 1);
        let mut derivative = sweep_once(&stage, is_monitored)?;
        survey = survey.or(derivative.survey.take());
        warnings.append(&mut derivative.warnings);
        if is_last {
            break derivative;
        }
        adopt(&mut stage, derivative);
        if level == 0 && !stage.request.recipe.given_slopes.is_empty() {
            let function = given::with_given_slopes(&stage);
            stage.request.function = declare(&mut stage, function);
        }
        optimize_program(&mut stage);
        level += 1;
    };
    warnings.sort();
    warnings.dedup_by(|a, b| a.location == b.location);

    // The last stage stays beside its driver, as a plain derivative is beside its request.
    let (mut module, core) = (stage.module, derivative.entry);
    let beside = Declaration { home: REQUESTER, ..module.declarations[stage.request.function].clone() };
    derivative.functions[core].origin = module.declarations.push(beside);
    derivative.roles[core] =
        if stage.request.mode == Mode::Gradient { Role::Gradient } else { Role::Pushforward };
    let mut driver = driver::build(&module, &program.request, &derivative);
    if module.declarations[driver.origin].makes_object() {
        driver.origin = with_result_by_reference(&mut module, driver.origin);
    }
    if let Err(fault) = verify(&driver) {
        panic!("in a driver: {fault}");
    }
    let entry = derivative.functions.push(driver);
    derivative.roles[entry] = Role::Derivative;
    program.module = module;
    Ok(Derivative { entry, warnings, survey, ..derivative })
}

/// An entry's first parameters are written as its origin's are.
fn with_result_by_reference(module: &mut Module, function: DeclId) -> DeclId {
    let mut declaration = module.declarations[function].clone();
    declaration.parameters = declaration.all_parameters();
    declaration.parameters[0].passing = Passing::Reference;
    declaration.result = Parameter { name: String::new(), ty: Ty::VOID, passing: Passing::Value };
    module.declarations.push(declaration)
}

/// Makes a derivative the program's requested function.
fn adopt(program: &mut Program, derivative: Derivative) {
    let (first, opaque) = (program.functions.len(), rules_that_may_copy(&program.module));
    for (id, mut function) in derivative.functions {
        function.body.walk_mut(&mut |inst| match inst.op {
            Op::Call(callee) => inst.op = Op::Call(FuncId::new(first + callee.index())),
            // A rule is differentiated like any function, and the analysis must see into the others again.
            Op::CallOriginal(callee) if !opaque.contains(&callee) => {
                inst.op = program.module.declarations[callee].body.clone().map_or(inst.op, Op::Call)
            }
            _ => {}
        });
        let declared = declare(program, function);
        if id == derivative.entry {
            program.request.function = declared;
        }
    }
}

/// Adds a function that takes its origin's parameters and some more. No C++ name leads to it.
fn declare(Program { module, functions, .. }: &mut Program, mut function: Function) -> DeclId {
    let original = &module.declarations[function.origin];
    let own = |&value: &Value| Parameter {
        name: function.values.name(value).map_or(String::new(), |name| name.to_string()),
        ty: function.values.ty(value),
        passing: Passing::Value,
    };
    let mut parameters = original.all_parameters();
    parameters.extend(function.body.params[parameters.len()..].iter().map(own));
    let nothing = Parameter { name: String::new(), ty: Ty::VOID, passing: Passing::Value };
    let declaration = Declaration {
        syntax: CallSyntax::Unreachable,
        symbol: None,
        this: None,
        parameters,
        result: match function.body.yields.first().map_or(nothing, own) {
            result if result.ty == original.result.ty => original.result.clone(),
            result => result,
        },
        body: Ok(functions.next_key()),
        ..original.clone()
    };
    let declared = module.declarations.push(declaration);
    function.origin = declared;
    functions.push(function);
    declared
}

/// Only a call from C++ makes the copy of an object that a rule takes by value.
fn rules_that_may_copy(module: &Module) -> FxHashSet<DeclId> {
    let may_be_copy = |parameter: &Parameter| {
        parameter.passing == Passing::Reference
            && !parameter.ty.points_to_const()
            && module.types.record(parameter.ty.pointee()).is_some()
    };
    let rules = module.declarations.values().filter_map(|declaration| match declaration.body {
        Err(Missing::Replaced(Rule::Pushforward(rule))) => Some(rule),
        _ => None,
    });
    rules.filter(|&rule| module.declarations[rule].parameters.iter().any(may_be_copy)).collect()
}
