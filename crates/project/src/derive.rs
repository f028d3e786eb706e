//! From one source's tree to the text of its unit: lower, optimise, differentiate, emit.

use gradsmith_autodiff::{Entry, differentiate};
use gradsmith_emit::{Answer, AnswerText, Source, emit_unit};
use gradsmith_frontend::{LowerOptions, Tree, lower};
use gradsmith_ir::Diagnostic;
use gradsmith_optimize::optimize_program;

pub(crate) struct UnitOptions {
    /// The way from the unit to its source.
    pub include_path: String,
    pub arguments_right_to_left: bool,
}

pub(crate) struct Unit {
    pub text: String,
    pub derivatives: Vec<DerivativeReport>,
}

/// What `gradsmith show` tells about a derivative.
pub struct DerivativeReport {
    pub name: String,
    /// The qualified name of the function that it is the derivative of.
    pub original: String,
    /// With that of its callees.
    pub code: String,
    /// What it keeps for the way back, in words.
    pub stores: Vec<String>,
}

/// None if the source requests nothing.
pub(crate) fn derive_unit(tree: &Tree, options: &UnitOptions) -> Result<Option<Unit>, Vec<Diagnostic>> {
    let (mut program, mut errors) =
        lower(tree, LowerOptions { arguments_right_to_left: options.arguments_right_to_left });
    optimize_program(&mut program);
    let derivatives = differentiate(&program).unwrap_or_else(|refusals| {
        errors.extend(refusals);
        Default::default()
    });
    if !errors.is_empty() {
        return Err(errors);
    }
    if derivatives.entries.is_empty() {
        return Ok(None);
    }
    let answers: Vec<Answer> = derivatives
        .entries
        .iter()
        .map(|entry| Answer { request: &entry.request, function: entry.function })
        .collect();
    let source = Source { include_path: &options.include_path, macros: &tree.macros };
    let unit = emit_unit(&program.module, &derivatives.functions, &answers, &source);
    let report = |(AnswerText { name, code }, entry): (AnswerText, &Entry)| DerivativeReport {
        name,
        original: program.module.declarations[entry.request.function].qualified_name.clone(),
        code,
        stores: entry.stores.clone(),
    };
    let mut reports: Vec<DerivativeReport> = Vec::new();
    for report in unit.answers.into_iter().zip(&derivatives.entries).map(report) {
        if reports.iter().all(|earlier| earlier.name != report.name) {
            reports.push(report);
        }
    }
    Ok(Some(Unit { text: unit.text, derivatives: reports }))
}
