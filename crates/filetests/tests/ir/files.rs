//! Runs the files in `fixtures/ir`, whose comments say what to check.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use gradsmith_autodiff::{Derivative, Transform, after_transform};
use gradsmith_ir::*;
use gradsmith_optimize::{PASSES, optimize_program};
use serde_json::Value as Json;

use crate::derivatives;
use crate::programs::{assert_round_trip, caught, program, root, tunings};
use crate::trial::{Code, are_close};

#[test]
fn each_file_passes_its_checks() {
    let failure = |path: PathBuf| {
        let fault = caught(|| check(&fs::read_to_string(&path).unwrap())).err()?;
        Some(format!("{}: {}", path.display(), fault.lines().next().unwrap_or_default()))
    };
    let failures: Vec<String> = files().into_iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn each_pass_has_a_file() {
    let texts: Vec<String> = files().iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let tested: Vec<&str> =
        texts.iter().flat_map(|text| directives(text, "passes")).flat_map(str::split_whitespace).collect();
    let missing: Vec<&str> =
        PASSES.iter().map(|pass| pass.name).filter(|name| !tested.contains(name)).collect();
    assert!(missing.is_empty(), "no file runs {missing:?}");
}

fn files() -> Vec<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> =
        entries(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/ir")).flat_map(entries).collect();
    files.sort();
    files
}

const DIRECTIVES: [&str; 7] = ["passes", "run", "count", "prints", "repeat", "derivatives", "derived"];

/// What follows `// name:` at the start of a line.
fn directives<'t>(text: &'t str, name: &'t str) -> impl Iterator<Item = &'t str> {
    text.lines()
        .filter_map(move |line| Some(line.strip_prefix("// ")?.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn check(text: &str) {
    for (word, _) in text.lines().filter_map(|line| line.strip_prefix("// ")?.split_once(':')) {
        assert!(
            DIRECTIVES.contains(&word) || !word.bytes().all(|byte| byte.is_ascii_lowercase()),
            "what is `{word}:`?"
        );
    }
    let text = &with_repetitions(text);
    let Some(parsed) = well_formed(text) else { return };
    assert_round_trip(&print(&parsed.module, &parsed.functions, parsed.functions.keys()));

    let mut after = program(&parsed, "gradient", Tuning::default());
    for name in directives(text, "passes").flat_map(str::split_whitespace) {
        let pass = PASSES
            .iter()
            .find(|pass| pass.name == name)
            .unwrap_or_else(|| panic!("no pass is called `{name}`"));
        (pass.run)(&mut after, root());
        verify_all(&after.module, &after.functions, [root()])
            .unwrap_or_else(|fault| panic!("after {name}: {fault}"));
    }
    let printed = print(&after.module, &after.functions, [root()]);
    assert_round_trip(&printed);

    let both = [(&parsed.module, &parsed.functions), (&after.module, &after.functions)];
    for line in directives(text, "run") {
        for (when, (module, functions)) in ["before", "after"].into_iter().zip(both) {
            let entry = parsed.function(line.split('(').next().unwrap()).expect("the function to run");
            if let Err(found) = run(Code::of(module, functions, entry), line) {
                panic!("{line}: {when} the passes, {found}\n{printed}");
            }
        }
    }
    for line in directives(text, "count") {
        let path = line.split(' ').next().unwrap();
        let [before, after] = both.map(|(module, functions)| count(module, functions, root(), path));
        assert!(
            line == format!("{path} {before} -> {after}"),
            "{line}: found {before} -> {after}\n{printed}"
        );
    }
    for part in directives(text, "prints") {
        assert!(printed.contains(part), "`{part}` is not printed\n{printed}");
    }
    for line in directives(text, "derived") {
        check_derived(&parsed, line);
    }
    for line in directives(text, "derivatives") {
        for tuning in tunings() {
            let checked =
                derivatives::check(&parsed, tuning, &numbers(line), &mut fastrand::Rng::with_seed(0));
            assert_eq!(checked, Ok(()), "with {tuning:?}");
        }
    }
}

/// `gradient plan: push 0, for/load 2` counts in the derivative after that transform.
fn check_derived(parsed: &Parsed, line: &str) {
    let (head, counts) = line.split_once(": ").expect("counts");
    let (kind, transform) = head.split_once(' ').expect("a kind of request and a transform");
    let transforms =
        [("linearise", Transform::Linearise), ("transpose", Transform::Transpose), ("plan", Transform::Plan)];
    let (_, transform) = transforms.into_iter().find(|own| own.0 == transform).expect("it is a transform");
    let mut program = program(parsed, kind, Tuning::default());
    optimize_program(&mut program);
    let Derivative { functions, entry, .. } = after_transform(&mut program, transform).unwrap();
    let recount = |expected: &str| {
        let path = expected.split(' ').next().unwrap();
        format!("{path} {}", count(&program.module, &functions, entry, path))
    };
    let found = counts.split(", ").map(recount).collect::<Vec<_>>().join(", ");
    assert!(
        found == counts,
        "{line}: found {found}\n{}",
        print_generated(&program.module, &functions, entry)
    );
}

/// `// repeat: 100` stands for so many more copies of the line above it.
fn with_repetitions(text: &str) -> String {
    let mut lines: Vec<&str> = Vec::new();
    for line in text.lines() {
        match line.trim().strip_prefix("// repeat: ") {
            Some(count) => lines.extend(std::iter::repeat_n(lines[lines.len() - 1], count.parse().unwrap())),
            None => lines.push(line),
        }
    }
    lines.join("\n")
}

/// None if the text has errors, which must be just those that its lines are marked with.
fn well_formed(text: &str) -> Option<Parsed> {
    let marked = |(number, line): (u32, &str)| Some((number, line.split_once("// error: ")?.1.to_owned()));
    let expected: BTreeMap<u32, String> = (1..).zip(text.lines()).filter_map(marked).collect();
    let parsed = parse("test.ir", text);
    let found: BTreeMap<u32, String> = match &parsed {
        Err(error) => [(error.line, format!("column {}: {}", error.column, error.message))].into(),
        Ok(Parsed { module, functions }) => {
            let faults = functions.keys().filter_map(|id| verify_all(module, functions, [id]).err());
            faults.map(|fault| (fault.at.map_or(0, |at| module.spots[at].line), fault.message)).collect()
        }
    };
    assert_eq!(found, expected, "the errors by line");
    parsed.ok().filter(|_| found.is_empty())
}

/// `f([1, 2], 3) = 4, [5, 6]` gives the results, and then what the first arrays hold. Or `f(1) traps: out of fuel`.
fn run(code: Code, line: &str) -> Result<(), String> {
    let (args, expected) =
        line.split_once('(').and_then(|(_, rest)| rest.split_once(')')).expect("arguments");
    match (code.run(&numbers(args)), expected.strip_prefix(" traps: ")) {
        (Err(stopped), Some(trap)) if stopped.trap.to_string() == trap => Ok(()),
        (Err(stopped), _) => Err(stopped.to_string()),
        (Ok(outcome), Some(_)) => Err(format!("it gives {outcome:?}")),
        (Ok(outcome), None) => {
            let (expected, found) =
                (numbers(expected.strip_prefix(" = ").expect("`=` or `traps:`")).concat(), outcome.numbers());
            let compared = &found[..expected.len().clamp(outcome.results.len(), found.len())];
            if are_close(compared, &expected, 1e-12) { Ok(()) } else { Err(format!("it gives {outcome:?}")) }
        }
    }
}

fn numbers(list: &str) -> Vec<Vec<f64>> {
    let items: Vec<Json> =
        serde_json::from_str(&format!("[{list}]")).unwrap_or_else(|error| panic!("{list}: {error}"));
    let number = |item: &Json| item.as_f64().expect("a number");
    items
        .iter()
        .map(|item| {
            item.as_array().map_or_else(|| vec![number(item)], |array| array.iter().map(number).collect())
        })
        .collect()
}

/// Among all that the entry reaches. `for/load` counts the loads within a `for`, at any depth.
fn count(module: &Module, functions: &Functions, entry: FuncId, path: &str) -> usize {
    fn within(module: &Module, block: &Block, path: &[&str]) -> usize {
        let in_blocks =
            |inst: &Inst, path| inst.blocks.iter().map(|nested| within(module, nested, path)).sum::<usize>();
        let own = |inst: &Inst| match (mnemonic(module, inst.op) == path[0], path.len()) {
            (true, 1) => 1 + in_blocks(inst, path),
            (true, _) => in_blocks(inst, &path[1..]),
            (false, _) => in_blocks(inst, path),
        };
        block.insts.iter().map(own).sum()
    }
    let path: Vec<&str> = path.split('/').collect();
    callees_first(functions, [entry]).into_iter().map(|id| within(module, &functions[id].body, &path)).sum()
}
