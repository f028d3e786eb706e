//! An implicit function needs the Jacobian of its residual as plain numbers. Its stand-in seeds the unknowns and probes
//! the residual's values. A forward sweep that has no other input answers those, ahead of the request's own sweeps.

use std::collections::BTreeSet;

use gradsmith_analysis::refusal::Refusal;
use gradsmith_ir::*;
use gradsmith_optimize::optimize_program;

use crate::composed::adopt;
use crate::sweep::{Options, sweep};

/// The table has levels for so many sweeps, from the first on. The request's own have those below.
const DEEPEST: u8 = 4;
const FIRST_LEVEL: u8 = 11;

/// The innermost come first, as an outer residual's slopes need the inner one's.
pub(crate) fn resolve(program: &mut Program) -> Result<(), Vec<Diagnostic>> {
    let mut depths = BTreeSet::new();
    for id in
        callees_first(&program.functions, program.module.declarations[program.request.function].body.clone())
    {
        program.functions[id].body.walk(&mut |inst| {
            if let Op::StandIn(StandInOp::Probe { depth }) = inst.op {
                depths.insert(depth);
            }
        });
    }
    if depths.last().is_some_and(|&depth| depth >= DEEPEST) {
        let refusal = Refusal::new(
            Pos::at(program.request.at),
            format!(
                "cannot differentiate implicit functions that are nested more than {DEEPEST} deep, or in a recursion"
            ),
            "solve for the inner unknowns and the outer ones together",
        );
        return Err(vec![refusal.diagnostic(&program.module, &program.request, &[])]);
    }
    depths.into_iter().try_for_each(|depth| answer(program, depth))
}

fn answer(program: &mut Program, depth: u8) -> Result<(), Vec<Diagnostic>> {
    let request = program.request.clone();
    let stage = Some(Stage { level: FIRST_LEVEL + depth, is_last: false, probing: Some(depth) });
    let recipe =
        Recipe { spec: request.recipe.spec, venue: request.recipe.venue, stage, ..Recipe::default() };
    program.request = Request { mode: Mode::Forward, parameters: Vec::new(), recipe, ..request.clone() };
    let derivative = sweep(program, Options::default())?;
    adopt(program, derivative);
    let body = program.module.declarations[program.request.function].body.clone().expect("it was just made");
    let Function { body: block, values, .. } = &mut program.functions[body];
    // A sweep loads a result that is returned by reference, and will do so again.
    if program.module.declarations[request.function].returned().is_some_and(Ty::is_pointer)
        && !values.ty(block.yields[0]).is_pointer()
    {
        block.yields = block.insts.pop().expect("it ends with that load").args;
    }
    program.functions[body].origin = request.function;
    program.module.declarations[request.function].body = Ok(body);
    program.request = request;
    optimize_program(program);
    Ok(())
}
