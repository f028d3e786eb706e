//! Rules for a whole derivative, such as `f_grad` or `f_darg0` in `clad::custom_derivatives`.

use gradsmith_ir::*;

use crate::derivative::Derivative;
use crate::editing::declare_like;

/// The request's answer is one call of the rule, which has the parameters that an answer has.
pub(super) fn answer(module: &Module, request: &Request, rule: DeclId) -> Derivative {
    let (declaration, mut b) = (&module.declarations[rule], Builder::new(module));
    b.pos = Pos::at(declaration.at);
    let params: Vec<Value> = declaration
        .parameters
        .iter()
        .map(|own| b.values.add(own.ty, Some(own.name.as_str().into())))
        .collect();
    let results = b.inst(Op::CallOriginal(rule), &params, declaration.returned().as_slice(), Vec::new());
    let (mut functions, mut roles) = (Functions::new(), cranelift_entity::SecondaryMap::new());
    let entry = functions.push(b.finish(
        request.name.clone(),
        request.function,
        FunctionKind::Plain,
        params,
        results,
    ));
    roles[entry] = Role::Derivative;
    Derivative {
        functions,
        roles,
        entry,
        stores: Vec::new(),
        warnings: Vec::new(),
        written: Default::default(),
        survey: None,
        scouts: None,
        pattern: None,
    }
}

/// The first forward stage, with the slopes in some parameters taken from their rules.
pub(super) fn with_given_slopes(Program { module, functions, request }: &Program) -> Function {
    let stage = module.declarations[request.function].body.clone().expect("it has been derived");
    let (old, mut b) = (&functions[stage], Builder::new(module));
    b.pos = Pos::at(request.at);
    let params = declare_like(&mut b, old, &old.body.params);
    let (count, ty) = (params.len() - request.parameters.len(), old.values.ty(old.body.yields[0]));
    let (mut args, mut terms) = (params.clone(), Vec::new());
    for (dual, parameter) in (count..).zip(&request.parameters) {
        let Some(&(_, rule)) = request.recipe.given_slopes.iter().find(|(own, _)| own == parameter) else {
            continue;
        };
        let call = module.declarations[rule].body.clone().map_or(Op::CallOriginal(rule), Op::Call);
        let (slope, tangent) =
            (b.inst(call, &params[..count], &[ty], Vec::new())[0], b.convert(params[dual], ty));
        terms.push(b.value(Op::Chain, &[tangent, slope], ty));
        args[dual] = b.number(b.ty(params[dual]), 0);
    }
    let mut results = b.inst(Op::Call(stage), &args, &vec![ty; old.body.yields.len()], Vec::new());
    results[0] = terms.into_iter().fold(results[0], |sum, term| b.add(sum, term));
    b.finish(old.name.clone(), request.function, FunctionKind::Plain, params, results)
}
