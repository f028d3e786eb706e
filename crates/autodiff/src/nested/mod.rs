//! A call of `execute` in the differentiated code becomes a call of that request's derivative, in plain IR.

pub(crate) mod plain;

use cranelift_entity::EntityRef;
use gradsmith_ir::*;
use gradsmith_optimize::optimize_program;
use rustc_hash::FxHashMap;

use crate::composed::{self, adopt};
use crate::sweep::Options;
use crate::{borders, guarded, probes};

/// One that cannot be derived stays a call with no body, which is refused only if a derivative has to pass it.
pub(crate) fn resolve(program: &mut Program) {
    let mut pending = std::mem::take(&mut program.request.recipe.nested);
    let is_parallel = program.functions.values().any(Function::is_parallel);
    resolve_among(program, &mut pending, is_parallel);
}

/// Each is taken out before its own turn, so one that executes itself finds nothing.
fn resolve_among(program: &mut Program, pending: &mut Vec<Nested>, is_parallel: bool) {
    let mut has_changed = false;
    while let Some(place) = pending.iter().position(|own| reaches(program, Op::CallOriginal(own.execute))) {
        let (nested, outer) = (pending.remove(place), program.request.clone());
        let answer = answer(program, &nested, pending, is_parallel);
        program.request = outer;
        let body = answer.map(|function| program.functions.push(function));
        for function in program.functions.values_mut() {
            function.body.walk_mut(&mut |inst| match body {
                Ok(body) if inst.op == Op::CallOriginal(nested.execute) => inst.op = Op::Call(body),
                _ => {}
            });
        }
        has_changed |= body.is_ok();
        program.module.declarations[nested.execute].body = body.map_err(|cause| Missing::UnusableRule {
            problem: format!("cannot differentiate this nested request, as {cause}"),
            help: "write that derivative by hand, or ask for a higher derivative in one request".into(),
            at: None,
        });
    }
    has_changed.then(|| optimize_program(program));
}

fn reaches(Program { module, functions, request }: &Program, op: Op) -> bool {
    let reached = callees_first(functions, module.declarations[request.function].body.clone());
    reached.into_iter().any(|id| functions[id].body.any(|inst| inst.op == op))
}

/// The body of `execute`, or what stands in the way.
fn answer(
    program: &mut Program,
    nested: &Nested,
    pending: &mut Vec<Nested>,
    is_parallel: bool,
) -> Result<Function, String> {
    let Nested { execute, function, parameters, name, recipe } = nested.clone();
    let (function, mode) = (private_copy(program, function)?, recipe.spec.sweeps()[0]);
    if recipe.spec.matrix().is_some() || recipe.spec.estimates_error {
        return Err("it is for a whole matrix or an estimate".into());
    }
    program.request = Request { function, parameters, name, recipe, mode, ..program.request.clone() };
    optimize_program(program);
    resolve_among(program, pending, is_parallel);
    let refused = |errors: Vec<Diagnostic>| format!("its own derivative is refused: {}", errors[0].message);
    borders::take_sides(program);
    probes::resolve(program).map_err(refused)?;
    let mut derivative = composed::differentiate(program, Options::default()).map_err(refused)?;
    let (module, entry) = (&program.module, derivative.entry);
    if let Some(survey) = derivative.survey.take() {
        derivative.functions[entry] =
            guarded::choose(module, &program.request, &derivative.functions[entry], &survey, None);
    }
    let reached = callees_first(&derivative.functions, [entry]);
    let is_tracked = reached.iter().any(|&id| derivative.functions[id].body.any(plain::is_tracking));
    let mut stacks = plain::Stacks { execute, types: Vec::new() };
    for &id in &reached {
        derivative.functions[id] =
            plain::rewrite(module, &derivative.functions[id], &mut stacks, is_parallel)?;
    }
    adopt(program, derivative);
    let entry = program.module.declarations[program.request.function].body.clone().expect("it was just made");
    call_from_execute(&program.module, execute, entry, &program.functions[entry], is_tracked)
        .ok_or_else(|| "`execute` is given something else than a pointer or an array for each adjoint".into())
}

/// The passes edit functions in place, and the outer request may call the same ones.
fn private_copy(program: &mut Program, function: DeclId) -> Result<DeclId, String> {
    let Program { module, functions, .. } = program;
    let root = module.declarations[function]
        .body
        .clone()
        .map_err(|_| "its function has a rule, or no body".to_owned())?;
    let reached = callees_first(functions, [root]);
    let copies: FxHashMap<FuncId, FuncId> =
        reached.iter().copied().zip((functions.len()..).map(FuncId::new)).collect();
    for id in reached {
        let mut copy = functions[id].clone();
        copy.body.walk_mut(&mut |inst| {
            if let Op::Call(callee) = &mut inst.op {
                *callee = copies[callee];
            }
        });
        let home = REQUESTER;
        copy.origin = module.declarations.push(Declaration {
            body: Ok(copies[&id]),
            home,
            ..module.declarations[copy.origin].clone()
        });
        functions.push(copy);
    }
    Ok(functions[copies[&root]].origin)
}

/// `execute` takes its object, the original's arguments, and a reference to each further one.
fn call_from_execute(
    module: &Module,
    execute: DeclId,
    id: FuncId,
    entry: &Function,
    is_tracked: bool,
) -> Option<Function> {
    let (declaration, mut b) = (&module.declarations[execute], Builder::new(module));
    b.pos = Pos::at(declaration.at);
    let declared = declaration.all_parameters();
    let params: Vec<Value> = declared.iter().map(|own| b.values.add(own.ty, None)).collect();
    let results: Vec<Ty> = entry.body.yields.iter().map(|&own| entry.values.ty(own)).collect();
    if declaration.makes_object()
        || params.len() != entry.body.params.len() + 1
        || results != declaration.returned().as_slice()
    {
        return None;
    }
    let mut args = Vec::new();
    for (&given, &param) in params[1..].iter().zip(&entry.body.params) {
        let wanted = entry.values.ty(param);
        let fits = |ty: Ty| {
            ty.is_pointer() && module.types.element(ty.pointee()) == module.types.element(wanted.pointee())
        };
        let arg = match b.ty(given) {
            ty if !wanted.is_pointer() || ty == wanted || fits(ty) => given,
            ty if ty.is_pointer() && fits(ty.pointee()) => b.load(given),
            _ => return None,
        };
        let is_array = b.ty(arg).is_pointer()
            && module.types.array(b.ty(arg).pointee()).is_some()
            && module.types.array(wanted.pointee()).is_none();
        let arg = if is_array { b.decay(arg) } else { arg };
        args.push(b.convert(arg, wanted));
    }
    if is_tracked {
        let request = b.int(Ty::INT, execute.as_u32().into());
        b.runtime("overlap::start_nested", false, &[request], Ty::VOID);
    }
    let results = b.inst(Op::Call(id), &args, &results, Vec::new());
    Some(b.finish("execute".into(), execute, FunctionKind::Plain, params, results))
}
