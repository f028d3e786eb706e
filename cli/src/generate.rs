//! `gradsmith generate` and `gradsmith build`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::{Duration, Instant};

use gradsmith_project::{Generation, Options};

use crate::arguments::Pass;
use crate::interrupt::open_project;
use crate::progress::with_progress;
use crate::terminal::{Report, Status};

pub fn generate(pass: &Pass) -> Report {
    let (generation, elapsed) = run(pass, pass.input.options(), None);
    let mut report = report(&generation, pass.json);
    if !pass.json {
        if !io::stdout().is_terminal() {
            list_changes(&generation, &mut report);
        }
        report.say(summary(&generation, &report, elapsed));
        advise(&generation, &mut report);
    }
    report
}

pub fn build(pass: &Pass, program: &Path, launcher: Vec<String>) -> Report {
    let (generation, elapsed) = run(pass, Options { launcher, ..pass.input.options() }, Some(program));
    let mut report = report(&generation, pass.json);
    if !pass.json && io::stdout().is_terminal() {
        report.say(summary(&generation, &report, elapsed));
    }
    report
}

fn run(pass: &Pass, options: Options, program: Option<&Path>) -> (Generation, Duration) {
    let started = Instant::now();
    let generation = match open_project(options) {
        Ok(project) => with_progress(|observer| project.generate(&pass.out, program, observer)),
        Err(error) => Generation { error: Some(error), ..Generation::default() },
    };
    (generation, started.elapsed())
}

fn written(generation: &Generation) -> usize {
    generation.units.iter().filter(|unit| unit.written).count()
}

/// The JSON line is printed however the pass ends, so that a reader can always wait for it.
pub fn report(generation: &Generation, as_json: bool) -> Report {
    let mut report = Report::default();
    generation.warnings.iter().for_each(|warning| report.relay(&format!("{warning}\n")));
    report.add_problems(&generation.problems);
    if let Some(compilation) = &generation.compilation {
        report.relay(&compilation.warnings);
        report.add_problems(&compilation.problems);
    }
    generation.error.iter().for_each(|error| report.fail(error.clone()));
    if as_json {
        report.say(serde_json::json!({
            "parsed": generation.parsed,
            "derived": generation.derived,
            "written": written(generation),
            "removed": generation.removed.len(),
            "compiled": generation.compilation.as_ref().map_or(0, |compilation| compilation.compiled),
            "errors": report.errors,
        }));
    }
    report
}

pub fn list_changes(generation: &Generation, report: &mut Report) {
    for unit in generation.units.iter().filter(|unit| unit.written) {
        let relation = if unit.is_detached { "beside" } else { "for" };
        report.say(format!("wrote {} ({relation} {})", unit.path.display(), unit.source.display()));
    }
    generation.removed.iter().for_each(|unit| report.say(format!("removed {}", unit.display())));
}

pub fn summary(generation: &Generation, report: &Report, elapsed: Duration) -> String {
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let mut parts = vec![
        format!("{} parsed", counted(generation.parsed, "source")),
        format!("{} derived", counted(generation.derived, "request")),
        format!("{} of {} written", written(generation), counted(generation.units.len(), "unit")),
    ];
    parts.extend((!generation.removed.is_empty()).then(|| format!("{} removed", generation.removed.len())));
    parts.extend(
        generation.compilation.iter().map(|done| format!("{} compiled", counted(done.compiled, "file"))),
    );
    parts.extend((report.errors > 0).then(|| counted(report.errors, "error")));
    format!("{} in {:.2} s", parts.join(", "), elapsed.as_secs_f64())
}

fn advise(generation: &Generation, report: &mut Report) {
    if report.status == Status::Done && generation.units.is_empty() {
        report.say("No source requests a derivative.");
    } else if report.status == Status::Done && written(generation) == generation.units.len() {
        let flag = format!("-I{}", generation.include_dir.display());
        // Quoting fails only on a NUL byte, which no path holds.
        let flag = shlex::try_quote(&flag).unwrap_or_default();
        let detached = if generation.units.iter().any(|unit| unit.is_detached) {
            " (a detached one beside it)"
        } else {
            ""
        };
        report.say(format!("Compile each unit in place of its source{detached}, with {flag}"));
    }
}
