//! A request's IR as text, after one stage of the pipeline.

use gradsmith_autodiff::{Transform, after_transform, differentiate};
use gradsmith_frontend::{Linked, LowerOptions, lower};
use gradsmith_ir::{Diagnostic, Program, print, print_generated};
use gradsmith_optimize::{optimize_program, prepare_for_compiler};

use crate::derive::{Answer, Attempt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IrStage {
    Lower,
    Optimise,
    Linearise,
    Transpose,
    Plan,
    /// What is emitted.
    Final,
}

/// The cache keeps no IR, so an answered request is derived again.
pub(crate) fn with_listing(
    attempt: Attempt,
    linked: &Linked,
    options: LowerOptions,
    stage: Option<IrStage>,
) -> Attempt {
    match (attempt, stage) {
        (Attempt::Answered(answer), Some(stage)) => {
            match lower(linked, options)
                .map_err(|error| vec![*error])
                .and_then(|program| listing(program, stage))
            {
                Ok(text) => Attempt::Answered(Box::new(Answer { listing: Some(text), ..*answer })),
                Err(errors) => Attempt::Refused(errors),
            }
        }
        (attempt, _) => attempt,
    }
}

fn listing(mut program: Program, stage: IrStage) -> Result<String, Vec<Diagnostic>> {
    if stage != IrStage::Lower {
        optimize_program(&mut program);
    }
    let mut derivative = match stage {
        IrStage::Lower | IrStage::Optimise => {
            let Program { module, functions, request } = &program;
            return Ok(print(module, functions, module.declarations[request.function].body.clone()));
        }
        IrStage::Linearise => after_transform(&mut program, Transform::Linearise)?,
        IrStage::Transpose => after_transform(&mut program, Transform::Transpose)?,
        IrStage::Plan => after_transform(&mut program, Transform::Plan)?,
        IrStage::Final => differentiate(&mut program)?,
    };
    if stage == IrStage::Final {
        prepare_for_compiler(
            &program.module,
            &mut derivative.functions,
            derivative.entry,
            &program.request.recipe,
        );
    }
    Ok(print_generated(&program.module, &derivative.functions, derivative.entry))
}
