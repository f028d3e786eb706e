//! Compares the derivatives of random C++ functions with dual numbers. `docs/testing.md` says how to run more of them.

mod campaign;
mod configuration;
mod features;
mod general;
mod judge;
mod kernels;
mod placement;
mod program;
#[path = "../support/random.rs"]
mod random;
mod requests;
mod shrink;
mod source;
#[path = "../support/mod.rs"]
mod support;
mod vendor;
mod verdict;

use std::ops::Range;
use std::path::Path;
use std::{env, thread};

use configuration::Configuration;
use features::FEATURES;
use judge::Judge;
use program::Program;
use random::setting;
use requests::{Passing, Requests, Second};
use verdict::Kind;

/// One test, as its parts share the judge.
#[test]
fn fixed_set() {
    let judge = Judge::trusting();
    assert_each_verdict_is_given(&judge);
    let batches =
        [(0..60, "clang-O0-native/none"), (60..76, "clang-sanitized/none"), (76..84, "gcc-O3/none")];
    let right = batches.map(|(seeds, name)| assert_right(&judge, seeds, Configuration::named(name))).concat();
    for feature in FEATURES {
        assert!(feature.count_in(&right) > 0, "no program that was checked has {}", feature.name);
    }
}

#[test]
#[ignore = "takes an hour"]
fn campaign() {
    let log = env::var("GRADSMITH_TEST_LOG").expect("GRADSMITH_TEST_LOG must name the log");
    let (first, goal) = (setting("GRADSMITH_TEST_SEED", 1000), setting("GRADSMITH_TEST_PROGRAMS", 20_000));
    let processors = thread::available_parallelism().map_or(1, |count| count.get() as u64);
    let threads = setting("GRADSMITH_TEST_THREADS", processors);
    assert_eq!(campaign::run(Path::new(&log), first..first + goal, threads), 0, "{log} lists the failures");
}

#[test]
#[ignore = "repeats what the environment asks for"]
fn batch() {
    let first = setting("GRADSMITH_TEST_SEED", 0);
    let seeds = first..first + setting("GRADSMITH_TEST_PROGRAMS", 1);
    assert_right(&Judge::trusting(), seeds, chosen_configuration());
}

#[test]
#[ignore = "needs a seed that fails"]
fn shrink() {
    let (judge, configuration) = (Judge::strict(), chosen_configuration());
    let program = Program::generate(setting("GRADSMITH_TEST_SEED", 0));
    let verdict_on =
        |program: &Program| judge.verdicts(std::slice::from_ref(program), configuration).remove(0);
    let verdict = verdict_on(&program);
    println!("{}\n{}: {}", program.text, verdict.kind.name(), verdict.detail);
    assert!(
        verdict.kind.is_failure() && verdict.kind != Kind::Invalid,
        "there is no fault of gradsmith's to keep"
    );

    let shrunk = shrink::shrink(program, &|candidates| {
        println!("trying {} candidates", candidates.len());
        judge.verdicts(candidates, configuration).iter().map(|own| own.is_like(&verdict)).collect()
    });
    let path = shrink::write_case(&shrunk, configuration, Path::new(env!("CARGO_TARGET_TMPDIR")));
    println!("{}\n{}\nThe case is {}", shrunk.text, verdict_on(&shrunk).detail, path.display());
}

fn chosen_configuration() -> Configuration {
    Configuration::named(env::var("GRADSMITH_TEST_CONFIGURATION").as_deref().unwrap_or("clang-O0/none"))
}

/// Returns the programs that could be checked.
fn assert_right(judge: &Judge, seeds: Range<u64>, configuration: Configuration) -> Vec<Program> {
    let programs: Vec<Program> = seeds.map(Program::generate).collect();
    let verdicts = judge.verdicts(&programs, configuration);
    let failures = campaign::failures(configuration, &programs, &verdicts);
    assert!(failures.is_empty(), "docs/testing.md says how to shrink these:\n{failures}");
    let count = programs.len();
    let checked = programs.into_iter().zip(verdicts).filter(|(_, verdict)| verdict.kind == Kind::Right);
    let right: Vec<Program> = checked.map(|(program, _)| program).collect();
    assert!(10 * right.len() > 8 * count, "only {} of {count} could be checked", right.len());
    right
}

fn assert_each_verdict_is_given(judge: &Judge) {
    use Kind::*;
    // The slope of this is 0 at the point, and its curvature is not.
    let hidden_curvature = "return hidden(square(a - points::input(0, n)));";
    let samples = [
        (Right, false, None, "return a * b * x[0];"),
        (Unchecked, false, None, "return a + 1e-9 > a ? a : b;"),
        (Invalid, false, None, "return undeclared;"),
        (Invalid, false, None, "return sizeof(real) * a;"),
        (Refused, false, None, "asm(\"\"); return a * b;"),
        (Wrong, false, None, "return hidden(a + b + x[0]);"),
        (Crashed, false, None, "if (sizeof(real) == sizeof(double)) std::abort(); return a;"),
        (Wrong, true, None, "return a + 0.002f * hidden(b);"),
        (Unchecked, true, None, "return sin((a + 100000) - 100000);"),
        (Right, false, None, hidden_curvature),
        (Wrong, false, Some(Second::Product), hidden_curvature),
        (Wrong, false, Some(Second::Hessian), hidden_curvature),
        (Wrong, false, Some(Second::Order), hidden_curvature),
    ];
    let programs = samples.map(|(_, is_float, second, body)| {
        let text = format!(
            "real carry;

__attribute__((annotate(\"non_differentiable\"))) real hidden(real y) {{ return y; }}

real f(real a, real b, const real* x, const real* data, int n) {{ {body} }}\n"
        );
        let requests = Requests { passing: Passing::Pointer, listed: [true; 3], forward_input: 0, second };
        Program { seed: 0, text, is_float, requests }
    });
    let verdicts = judge.verdicts(&programs, Configuration::named("clang-O0-native/none"));
    let kinds: Vec<Kind> = verdicts.iter().map(|verdict| verdict.kind).collect();
    assert_eq!(kinds, samples.map(|(kind, ..)| kind), "{verdicts:#?}");
}
