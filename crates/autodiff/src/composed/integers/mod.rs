//! A derivative in an integer. Sums, products and exact quotients of integers mean the same for real numbers, so each
//! gets a real twin to be differentiated. A test, an index, a size and a quotient that truncates have slope 0.

mod twins;

use cranelift_entity::EntityRef;
use gradsmith_analysis::{ActiveIntegers, CallEffects};
use gradsmith_ir::*;
use gradsmith_optimize::{optimize, optimize_program};

use super::stages::declare;
use crate::derivative::Derivative;
use crate::editing::{declare_like, inline};
use crate::sweep::{Options, sweep};

/// The listed parameters that are signed integers.
pub(super) fn listed(module: &Module, request: &Request) -> Vec<usize> {
    let declared = module.declarations[request.function].all_parameters();
    let is_integer = |&index: &usize| module.types.is_signed(declared[index].ty);
    request.parameters.iter().copied().filter(is_integer).collect()
}

/// Makes the requested function take a real twin of each of these parameters, after its own, and lists those too.
/// Returns whether anything depends on them.
pub(super) fn add_twins(
    program: &mut Program,
    integers: &[usize],
    real: Ty,
) -> Result<bool, Vec<Diagnostic>> {
    // The sweep will say why there is no body.
    let Ok(body) = program.module.declarations[program.request.function].body else { return Ok(false) };
    // A recursive call must not reach the version whose result is replaced.
    let root = program
        .functions
        .push(Function { origin: program.request.function, ..program.functions[body].clone() });
    let Program { module, functions, request } = &*program;
    let inputs: Vec<Value> = integers.iter().map(|&index| functions[root].body.params[index]).collect();
    let flow = ActiveIntegers::find(module, functions, root, &inputs)
        .map_err(|refusal| vec![refusal.diagnostic(module, request, &[])])?;
    let mut changed = callees_first(functions, [root]);
    changed.retain(|&id| id == root || flow.touches(id));
    let versions = (functions.len()..).zip(&changed).map(|(new, &old)| (old, FuncId::new(new))).collect();
    let rewrite = |&id: &FuncId| {
        twins::with_twins(
            module,
            &functions[id],
            id,
            &flow,
            &versions,
            real,
            (id == root).then_some(&inputs[..]),
        )
    };
    let (rewritten, count) =
        (changed.iter().map(rewrite).collect::<Vec<_>>(), functions[root].body.params.len());
    let matters = flow.touches(root);
    for function in rewritten {
        // The root comes last.
        program.request.function = declare(program, function);
    }
    program.request.parameters.extend(count..count + integers.len());
    Ok(matters)
}

/// A gradient that also adds to the adjoints of integers. Where that cannot be done, they are left as they are.
pub(super) fn gradient(program: &mut Program, options: Options) -> Result<Derivative, Vec<Diagnostic>> {
    let (mut integers, module) = (listed(&program.module, &program.request), &program.module);
    let declared = module.declarations[program.request.function].all_parameters();
    integers.retain(|&index| !matches!(module.types.def(declared[index].ty), Some(TypeDef::Enum { .. })));
    if integers.is_empty() || program.request.recipe.venue == Venue::Kernel {
        return sweep(program, options);
    }
    let mut twinned = program.clone();
    let attempt = add_twins(&mut twinned, &integers, Ty::DOUBLE).and_then(|matters| {
        matters
            .then(|| {
                optimize_program(&mut twinned);
                sweep(&twinned, options)
            })
            .transpose()
    });
    let mut derivative = match attempt {
        Ok(Some(derivative)) => derivative,
        Ok(None) => return sweep(program, options),
        Err(obstacles) => {
            let mut plain = sweep(program, options)?;
            let warning = obstacles.into_iter().next().filter(|_| program.request.recipe.names_integer);
            plain.warnings.extend(warning.map(|obstacle| Diagnostic {
                message: format!("{}; the adjoints of integers are left unchanged", obstacle.message),
                ..obstacle
            }));
            return Ok(plain);
        }
    };
    let entry =
        without_twins(&twinned.module, &program.request, &derivative.functions[derivative.entry], &integers);
    derivative.functions[derivative.entry] = optimize(&twinned.module, entry, &CallEffects::default());
    program.module = twinned.module;
    Ok(derivative)
}

/// The twinned gradient takes the arguments, the twins, the adjoints, and those of the twins. The request's has no
/// twins.
fn without_twins(module: &Module, request: &Request, gradient: &Function, integers: &[usize]) -> Function {
    let mut b = Builder::new(module);
    b.pos = Pos::at(request.at);
    let count = module.declarations[request.function].all_parameters().len();
    let (arguments, rest) = gradient.body.params.split_at(count);
    let adjoints = &rest[integers.len()..][..request.parameters.len()];
    let [arguments, adjoints] = [arguments, adjoints].map(|params| declare_like(&mut b, gradient, params));
    let (mut twins, mut slopes, zero) = (Vec::new(), Vec::new(), b.number(Ty::DOUBLE, 0));
    for &index in integers {
        let slope = b.local(Ty::DOUBLE, None);
        twins.push(b.convert(arguments[index], Ty::DOUBLE));
        b.store(slope, zero);
        slopes.push(slope);
    }
    inline(&mut b, gradient, &[&arguments[..], &twins, &adjoints, &slopes].concat());
    let of_integers = request.parameters.iter().zip(&adjoints).filter(|(index, _)| integers.contains(index));
    for ((_, &adjoint), slope) in of_integers.zip(slopes) {
        let is_given = b.convert(adjoint, Ty::BOOL);
        b.when(is_given, |b| add_if_it_fits(b, adjoint, slope));
    }
    b.finish(
        gradient.name.clone(),
        request.function,
        gradient.kind,
        [arguments, adjoints].concat(),
        Vec::new(),
    )
}

fn add_if_it_fits(b: &mut Builder, adjoint: Value, slope: Value) {
    let ty = b.ty(adjoint).pointee();
    let [before, slope] = [adjoint, slope].map(|address| {
        let value = b.load(address);
        b.convert(value, Ty::LONG_DOUBLE)
    });
    let sum = b.add(before, slope);
    let size = b.value(Op::Math(Math::Fabs), &[sum], Ty::LONG_DOUBLE);
    let limit = b.float(Ty::LONG_DOUBLE, 2_f64.powi(8 * b.types().size(ty) as i32 - 1));
    let fits = b.compare(Comparison::Lt, size, limit);
    b.when(fits, |b| {
        let whole = b.convert(sum, ty);
        b.store(adjoint, whole);
    });
}
