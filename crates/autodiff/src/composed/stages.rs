//! Makes the result of one sweep the program that the next one differentiates.

use cranelift_entity::EntityRef;
use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::derivative::Derivative;

/// Makes a derivative the program's requested function.
pub(crate) fn adopt(program: &mut Program, derivative: Derivative) {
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
pub(crate) fn declare(Program { module, functions, .. }: &mut Program, mut function: Function) -> DeclId {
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
        part: None,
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
