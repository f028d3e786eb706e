//! Checks batch after batch, each in the next configuration, and keeps a log from which it can go on.
//!
//! A batch's line is `CONFIGURATION first=SEED programs=N right=N ... float=N ...`. A line for each failure comes
//! before it. A seed's configuration depends only on the first seed, so batches may end in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use crate::configuration::Configuration;
use crate::features::FEATURES;
use crate::judge::Judge;
use crate::program::Program;
use crate::verdict::{Kind, Verdict};

struct Batch {
    configuration: String,
    fields: BTreeMap<String, u64>,
}

/// Checks those of the seeds that the log lacks. Returns how many programs in the log failed.
pub fn run(log: &Path, seeds: Range<u64>, threads: u64) -> u64 {
    let judge = Judge::trusting();
    let pending = Mutex::new(pending(seeds, &read(log)).into_iter());
    let next = || pending.lock().unwrap().next();
    let file = Mutex::new(OpenOptions::new().create(true).append(true).open(log).unwrap());
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some((configuration, seeds)) = next() {
                    let programs: Vec<Program> = seeds.map(Program::generate).collect();
                    let entry = entry(configuration, &programs, &judge.verdicts(&programs, configuration));
                    print!("{entry}");
                    file.lock().unwrap().write_all(entry.as_bytes()).unwrap();
                }
            });
        }
    });
    let batches = read(log);
    println!("{}\n{}", summary(&batches), coverage(&batches));
    Kind::ALL.into_iter().filter(|kind| kind.is_failure()).map(|kind| sum(&batches, &kind.name())).sum()
}

/// The log may have the start of a batch, from a run for fewer programs.
fn pending(mut seeds: Range<u64>, logged: &[Batch]) -> Vec<(Configuration, Range<u64>)> {
    let seeds_of = |Batch { fields, .. }: &Batch| fields["first"]..fields["first"] + fields["programs"];
    let done: BTreeSet<u64> = logged.iter().flat_map(seeds_of).collect();
    let mut pending = Vec::new();
    for configuration in (0..).map(Configuration::in_turn) {
        if seeds.is_empty() {
            break;
        }
        let end = seeds.end.min(seeds.start + configuration.toolchain.batch_size);
        let first = (seeds.start..end).find(|seed| !done.contains(seed));
        pending.extend(first.map(|first| (configuration, first..end)));
        seeds.start = end;
    }
    pending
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
    // A feature counts only where its derivatives were compared.
    let right =
        || programs.iter().zip(verdicts).filter(|(_, own)| own.kind == Kind::Right).map(|both| both.0);
    format!(
        "{}{configuration} first={} programs={} {} lines={} {}\n",
        failures(configuration, programs, verdicts),
        programs[0].seed,
        programs.len(),
        Kind::ALL.map(|kind| format!("{}={}", kind.name(), count(kind))).join(" "),
        programs.iter().map(Program::lines).sum::<usize>(),
        FEATURES.map(|feature| format!("{}={}", feature.name, feature.count_in(right()))).join(" "),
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

fn coverage(batches: &[Batch]) -> String {
    let rows = FEATURES.map(|feature| format!("{:26}{:10}\n", feature.name, sum(batches, feature.name)));
    format!("{:26}{:>10}\n{}", "programs with", "right", rows.concat())
}

#[test]
fn resumes_with_the_seeds_that_the_log_lacks() {
    let plan = |seeds, logged: &[Batch]| -> Vec<_> {
        pending(seeds, logged).into_iter().map(|(own, seeds)| (own.to_string(), seeds)).collect()
    };
    let logged = |first, programs| Batch {
        configuration: String::new(),
        fields: [("first".into(), first), ("programs".into(), programs)].into(),
    };
    let mut expected = plan(7..2000, &[]);
    assert!(expected.iter().flat_map(|(_, seeds)| seeds.clone()).eq(7..2000));

    let (_, whole) = expected.remove(1);
    expected[0].1.start += 5;
    assert_eq!(plan(7..2000, &[logged(whole.start, whole.end - whole.start), logged(7, 5)]), expected);
}
