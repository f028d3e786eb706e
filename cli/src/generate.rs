//! `gradsmith generate` and `gradsmith build`.

use std::path::Path;

use gradsmith_project::{Error, Generation, Project};

use crate::arguments::Pass;
use crate::terminal::{Report, Status};

pub fn generate(pass: &Pass) -> Report {
    let (generation, mut report) = run(pass, None);
    if !pass.json {
        describe(&generation, &mut report);
    }
    report
}

pub fn build(pass: &Pass, program: &Path) -> Report {
    run(pass, Some(program)).1
}

/// The JSON line is printed however the pass ends, so that a reader can always wait for it.
fn run(pass: &Pass, program: Option<&Path>) -> (Generation, Report) {
    let mut generation = Generation::default();
    let mut report = Report::default();
    if let Err(error) = run_steps(pass, program, &mut generation, &mut report) {
        report.add_error(&error);
    }
    if pass.json {
        report.say(serde_json::json!({
            "parsed": generation.parsed,
            "derived": generation.derivatives.len(),
            "written": generation.units.iter().filter(|unit| unit.written).count(),
            "errors": report.errors,
        }));
    }
    (generation, report)
}

fn run_steps(
    pass: &Pass,
    program: Option<&Path>,
    generation: &mut Generation,
    report: &mut Report,
) -> Result<(), Error> {
    let project = Project::open(&pass.input.options())?;
    if let Some(program) = program {
        project.check_program_path(program)?;
    }
    *generation = project.generate(&pass.out)?;
    report.add_problems(&generation.problems);
    if let Some(program) = program.filter(|_| generation.problems.is_empty()) {
        let compilation = project.compile(generation, program)?;
        report.relay(&compilation.warnings);
        report.add_problems(&compilation.problems);
    }
    Ok(())
}

fn describe(generation: &Generation, report: &mut Report) {
    for unit in &generation.units {
        let state = if unit.written { "wrote" } else { "unchanged" };
        report.say(format!("{state} {} (for {})", unit.path.display(), unit.source.display()));
    }
    if report.status != Status::Done {
        return;
    }
    if generation.units.is_empty() {
        report.say("No source requests a derivative, so there is no unit to write.");
    } else {
        let flag = format!("-I{}", generation.include_dir.display());
        // Quoting fails only on a NUL byte, which no path holds.
        let flag = shlex::try_quote(&flag).unwrap_or_default();
        report.say(format!("Compile each unit in place of its source, with {flag}"));
    }
}
