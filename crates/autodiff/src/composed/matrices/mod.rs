//! The drivers of Jacobians and Hessians. One forward sweep stands for all directions, so the original runs once.
//!
//! `columns` is tried first, and gives plain arithmetic for a few inputs. `graph` serves every other function and size,
//! and the sparse matrices, whose `pattern` a scout finds.

mod additions;
mod arrays;
mod columns;
mod graph;
mod layout;
mod pattern;

use gradsmith_analysis::CallEffects;
use gradsmith_ir::*;
use gradsmith_optimize::optimize;

use super::driver::Driver;
use crate::batch::{Batching, batch};
use crate::derivative::Derivative;

/// In instructions. Longer straight-line code would take longer to compile than it saves.
const LARGEST_IN_COLUMNS: usize = 20_000;

/// A rule on arrays takes one direction, and any rule gives only a first derivative. So a plain forward sweep comes
/// first, which makes their bodies a part of the function, and the batched one differentiates that in its direction.
pub(super) fn needs_plain_sweep(program: &Program) -> bool {
    let Recipe { spec, given_slopes, .. } = &program.request.recipe;
    let is_beyond_slopes =
        |own: &Declaration| spec.is_higher_order() || !own.is_of_numbers() || own.keeps_state;
    !given_slopes.is_empty() || calls_rule(program, is_beyond_slopes)
}

fn calls_rule(Program { module, functions, request }: &Program, test: impl Fn(&Declaration) -> bool) -> bool {
    let is_such = |inst: &Inst| match (inst.op, module.rule(inst.op)) {
        (Op::CallOriginal(callee), Some(rule)) => {
            rule != Rule::Constant && test(&module.declarations[callee])
        }
        _ => false,
    };
    let reached = callees_first(functions, module.declarations[request.function].body.clone());
    reached.into_iter().any(|id| functions[id].body.any(is_such))
}

/// An object of numbers is treated as an array is, unless a rule may need its shadow.
pub(super) fn key_objects(program: &mut Program) {
    if !calls_rule(program, |_| true) {
        let Recipe { inputs, outputs, keyed, .. } = &mut program.request.recipe;
        let is_flat = |own: &&Input| matches!(own.path[..], [Step::Numbers(_)]) && !own.lies_behind();
        keyed.extend(inputs.iter().chain(outputs.iter()).filter(is_flat).map(|own| own.parameter));
    }
}

/// Batches the functions of the last sweep, and returns their driver. `originals` are those that it has swept.
pub(super) fn drive(
    module: &Module,
    request: &Request,
    originals: &Functions,
    derivative: &mut Derivative,
    finds_pattern: bool,
) -> Function {
    let (reached, matrix) =
        (callees_first(&derivative.functions, [derivative.entry]), request.recipe.spec.matrix());
    let has_marker = |own: &Function, test: &dyn Fn(Ty) -> bool| {
        own.body.any(|inst| inst.op == Op::TANGENT && test(own.values.ty(inst.result())))
    };
    let is_long =
        reached.iter().any(|&id| has_marker(&derivative.functions[id], &|ty| ty == Ty::LONG_DOUBLE));
    let real = if is_long { Ty::LONG_DOUBLE } else { Ty::DOUBLE };
    let tidied = |function| optimize(module, function, &CallEffects::default());
    let is_sparse = matrix.is_some_and(Matrix::is_sparse);

    let callees = &reached[..reached.len() - 1];
    if !is_sparse
        && !callees.iter().any(|&id| has_marker(&derivative.functions[id], &|_| true))
        && let Some(driver) = columns::driver(Driver::new(module, request, derivative))
        && let Some(batched) = batch(module, &tidied(driver), Batching::Columns, real)
        && batched.body.size() <= LARGEST_IN_COLUMNS
    {
        return batched;
    }
    if is_sparse && finds_pattern {
        let driver =
            tidied(graph::driver(Driver::new(module, request, derivative), Batching::Pattern, Ty::DOUBLE));
        derivative.pattern = Some(pattern::scout(module, request, originals, &derivative.functions, driver));
    }
    let in_graph =
        |function: &Function, batching| batch(module, function, batching, real).expect("there is a graph");
    let driver = Driver::new(module, request, derivative);
    let batching = if matrix == Some(Matrix::SparseHessian) && !driver.has_directions() {
        Batching::Sums
    } else {
        Batching::Graph
    };
    let driver = in_graph(&tidied(graph::driver(driver, batching, real)), batching);
    for &id in callees {
        derivative.functions[id] = in_graph(&derivative.functions[id], Batching::Graph);
    }
    driver
}
