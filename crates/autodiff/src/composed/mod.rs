//! Requests that take more than one plain sweep. Each stage differentiates the result of the one before, and a
//! driver seeds the last and collects from it.
//!
//! Second derivatives are reverse over forward. That costs the same order of work as forward over reverse, and
//! only forward mode's few operations are ever differentiated again.

mod driver;
mod integers;
mod matrices;
mod pushforward;

use cranelift_entity::EntityRef;
use gradsmith_ir::*;
use gradsmith_optimize::optimize_program;
use rustc_hash::FxHashSet;

use crate::{Derivative, sweep_once};
pub(crate) use pushforward::build as build_pushforward;

fn is_in_integer(module: &Module, request: &Request) -> bool {
    let ty = || module.declarations[request.function].all_parameters()[request.parameters[0]].ty;
    matches!(request.recipe.form, Form::Derivative { .. }) && module.types.integer(ty()).is_some()
}

/// Makes the requested function take a real twin of its integer parameter, and be differentiated in that.
fn make_real(program: &mut Program) -> Result<(), Vec<Diagnostic>> {
    let Program { module, functions, request } = &*program;
    // The sweep will say why there is no body.
    let Ok(root) = module.declarations[request.function].body else { return Ok(()) };
    let twinned = integers::with_real_twin(module, &functions[root], request.parameters[0]);
    let mut function = twinned.map_err(|refusal| vec![refusal.diagnostic(module, request, &[])])?;
    function.origin = request.function;
    program.request.parameters = vec![function.body.params.len() - 1];
    program.request.function = declare(program, function);
    Ok(())
}

/// The sweeps to make, or none if the request is one plain sweep.
fn stages(module: &Module, request: &Request) -> Vec<Mode> {
    match request.recipe.form {
        Form::Derivative { order: 1 }
            if request.recipe.inputs[0].path.is_empty() && !is_in_integer(module, request) =>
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
pub fn differentiate(program: &mut Program) -> Result<Derivative, Vec<Diagnostic>> {
    let stages = stages(&program.module, &program.request);
    if stages.is_empty() {
        return sweep_once(program);
    }
    let mut stage = Program {
        module: program.module.clone(),
        functions: program.functions.clone(),
        request: program.request.clone(),
    };
    if is_in_integer(&stage.module, &stage.request) {
        make_real(&mut stage)?;
    }
    let (mut warnings, mut level) = (Vec::new(), 0);
    let mut derivative = loop {
        let is_last = level + 1 == stages.len();
        stage.request.mode = stages[level];
        stage.request.recipe.stage = Some(Stage { level: level as u8, is_last });
        stage.request.name = format!("{}_stage{}", program.request.name, level + 1);
        let mut derivative = sweep_once(&stage)?;
        warnings.append(&mut derivative.warnings);
        if is_last {
            break derivative;
        }
        adopt(&mut stage, derivative);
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
    let driver = driver::build(&module, &program.request, &derivative);
    if let Err(fault) = verify(&driver) {
        panic!("in a driver: {fault}");
    }
    let entry = derivative.functions.push(driver);
    derivative.roles[entry] = Role::Derivative;
    program.module = module;
    Ok(Derivative { entry, warnings, ..derivative })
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
        result: function.body.yields.first().map_or(nothing, own),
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
