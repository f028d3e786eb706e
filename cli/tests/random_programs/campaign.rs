//! Checks batch after batch, each in the next configuration, and keeps a log from which it can go on.
//!
//! A batch's line is `CONFIGURATION first=SEED programs=N right=N ...`. A line for each failure comes before it.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use crate::configuration::Configuration;
use crate::judge::Judge;
use crate::program::Program;
use crate::verdict::{Kind, Verdict};

struct Batch {
    configuration: String,
    fields: BTreeMap<String, u64>,
}

/// Goes on until the log has `goal` programs. Returns how many of those failed.
pub fn run(log: &Path, first_seed: u64, goal: u64) -> u64 {
    let judge = Judge::trusting();
    loop {
        let batches = read(log);
        let done = sum(&batches, "programs");
        if done >= goal {
            println!("{}", summary(&batches));
            let failures = Kind::ALL.into_iter().filter(|kind| kind.is_failure());
            return failures.map(|kind| sum(&batches, &kind.name())).sum();
        }
        let configuration = Configuration::in_turn(batches.len());
        let first = batches.last().map_or(first_seed, |last| last.fields["first"] + last.fields["programs"]);
        let count = configuration.toolchain.batch_size.min(goal - done);
        let programs: Vec<Program> = (first..first + count).map(Program::generate).collect();
        let entry = entry(configuration, &programs, &judge.verdicts(&programs, configuration));
        print!("{entry}");
        let mut file = OpenOptions::new().create(true).append(true).open(log).unwrap();
        file.write_all(entry.as_bytes()).unwrap();
    }
}

/// A line for each, which starts with `#`.
pub fn failures(configuration: Configuration, programs: &[Program], verdicts: &[Verdict]) -> String {
    let describe = |(program, Verdict { kind, detail }): (&Program, &Verdict)| {
        let cause = detail.lines().find(|line| line.contains("error: ")).or(detail.lines().next());
        format!("# seed {} in {configuration}: {} {}\n", program.seed, kind.name(), cause.unwrap_or_default())
    };
    programs.iter().zip(verdicts).filter(|(_, verdict)| verdict.kind.is_failure()).map(describe).collect()
}

fn entry(configuration: Configuration, programs: &[Program], verdicts: &[Verdict]) -> String {
    let count = |kind| verdicts.iter().filter(|verdict| verdict.kind == kind).count();
    format!(
        "{}{configuration} first={} programs={} {} lines={}\n",
        failures(configuration, programs, verdicts),
        programs[0].seed,
        programs.len(),
        Kind::ALL.map(|kind| format!("{}={}", kind.name(), count(kind))).join(" "),
        programs.iter().map(Program::lines).sum::<usize>(),
    )
}

fn read(log: &Path) -> Vec<Batch> {
    let batch = |line: &str| {
        let (configuration, fields) = line.split_once(' ')?;
        let field = |word: &str| {
            let (name, count) = word.split_once('=')?;
            Some((name.to_owned(), count.parse().ok()?))
        };
        Some(Batch {
            configuration: configuration.into(),
            fields: fields.split(' ').map(field).collect::<Option<_>>()?,
        })
    };
    let text = if log.exists() { fs::read_to_string(log).unwrap() } else { String::new() };
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines
        .map(|line| batch(line).unwrap_or_else(|| panic!("{} has the line {line:?}", log.display())))
        .collect()
}

fn sum<'a>(batches: impl IntoIterator<Item = &'a Batch>, field: &str) -> u64 {
    batches.into_iter().map(|batch| batch.fields[field]).sum()
}

/// A table by toolchain, by what was switched off, and for all.
fn summary(batches: &[Batch]) -> String {
    let mut rows = BTreeMap::<(usize, String), Vec<&Batch>>::new();
    for batch in batches {
        let (toolchain, disabled) = batch.configuration.split_once('/').unwrap();
        for row in [toolchain.into(), format!("{disabled} off"), "total".into()].into_iter().enumerate() {
            rows.entry(row).or_default().push(batch);
        }
    }
    let mut table = format!("{:16}{}\n", "", Kind::ALL.map(|kind| format!("{:>10}", kind.name())).concat());
    for ((_, name), batches) in rows {
        let cells = Kind::ALL.map(|kind| format!("{:10}", sum(batches.iter().copied(), &kind.name())));
        table += &format!("{name:16}{}\n", cells.concat());
    }
    table
}
