//! `gradsmith check`: builds the program so that it compares its derivatives with finite differences, runs it, and
//! sums up what it has reported.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use gradsmith_diagnostics::Error;
use gradsmith_host::children;
use gradsmith_project::Location;
use gradsmith_requests::PlainFunction;

use crate::arguments::Input;
use crate::interrupt::open_project;
use crate::progress::with_progress;
use crate::terminal::{Report, Status};

/// What the program has said of one request, over all its executions.
#[derive(Default)]
struct Findings {
    agreed: f64,
    /// With its relative error.
    worst: Option<(f64, String)>,
    unchecked: BTreeSet<String>,
}

pub fn check(input: &Input, arguments: &[String]) -> Result<Report, Error> {
    let mut options = input.options();
    options.flags.push("-DGRADSMITH_CHECK".into());
    let project = open_project(options)?;
    let [out, program, log] = ["checked", "program", "report"].map(|name| project.scratch_dir().join(name));
    let generation = with_progress(|observer| project.generate(&out, Some(&program), observer));
    let mut report = crate::generate::report(&generation, false);
    if report.status != Status::Done {
        return Ok(report);
    }
    if generation.requests.is_empty() {
        report.fail(Error::new("no source requests a derivative, so there is nothing to check"));
        return Ok(report);
    }

    // Our own stdout has only the verdicts.
    let mut command = Command::new(&program);
    command.args(arguments).env("GRADSMITH_CHECK_REPORT", &log).stdin(Stdio::null()).stdout(io::stderr());
    let ended = fs::write(&log, "").and_then(|()| children::wait(children::spawn(&mut command)?));
    let (status, lines) = match ended.and_then(|status| Ok((status, fs::read(&log)?))) {
        Ok(outcome) => outcome,
        Err(cause) => {
            report.fail(Error::new(format!("cannot run the program: {cause}")));
            return Ok(report);
        }
    };
    let mut requests: Vec<(&Location, Findings)> =
        generation.requests.iter().map(|at| (at, Findings::default())).collect();
    requests.dedup_by_key(|(at, _)| (at.file.clone(), at.line));
    for line in String::from_utf8_lossy(&lines).lines() {
        note(&mut requests, line);
    }
    summarise(&requests, &generation.plain_functions, &mut report);
    if !status.success() {
        report.fail(Error::new(format!("the program ended with {status}")));
    }
    Ok(report)
}

/// A line that `gradsmith/check_comparison.h` wrote. The compiler may count a request's last line as its own.
fn note(requests: &mut [(&Location, Findings)], line: &str) -> Option<()> {
    let [verdict, weight, number, text, file] = line.splitn(5, '\t').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (weight, number, file): (f64, u32, _) =
        (weight.parse().ok()?, number.parse().ok()?, Path::new(file).canonicalize().ok()?);
    let is_there =
        |at: &Location| at.line <= number && Path::new(&at.file).canonicalize().is_ok_and(|own| own == file);
    let (_, findings) = requests.iter_mut().rfind(|(at, _)| is_there(at))?;
    match verdict {
        "right" => findings.agreed += weight,
        "wrong" if findings.worst.as_ref().is_some_and(|(worst, _)| *worst >= weight) => {}
        "wrong" => findings.worst = Some((weight, text.into())),
        _ => _ = findings.unchecked.insert(text.into()),
    }
    Some(())
}

fn summarise(requests: &[(&Location, Findings)], by_build: &[PlainFunction], report: &mut Report) {
    let (mut right, mut wrong) = (0, 0);
    for (Location { file, line, .. }, Findings { agreed, worst, unchecked }) in requests {
        let mut say = |text: String| report.say(format!("{file}:{line}: {text}"));
        match worst {
            Some((_, text)) => {
                wrong += 1;
                say(format!("wrong: {text}"))
            }
            None if *agreed > 0.0 => {
                right += 1;
                say(format!("right in {agreed} component{}", if *agreed == 1.0 { "" } else { "s" }))
            }
            None if unchecked.is_empty() => say("not checked: the program did not call its `execute`".into()),
            None => {}
        }
        unchecked.iter().for_each(|reason| say(format!("not checked: {reason}")));
    }
    for PlainFunction { name, .. } in by_build {
        report.say(format!("{name}: not checked: the build requests it, so it has no `execute`"));
    }
    let unchecked = requests.len() + by_build.len() - right - wrong;
    report.say(format!("{right} right, {wrong} wrong, {unchecked} not checked"));
    if wrong > 0 {
        report.status = Status::Failed;
    }
}
