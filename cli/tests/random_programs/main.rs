//! Compares the derivatives of random C++ functions with dual numbers. `docs/testing.md` says how to run more of them.

mod campaign;
mod configuration;
mod general;
mod judge;
mod kernels;
mod program;
#[path = "../support/random.rs"]
mod random;
mod shrink;
mod source;
#[path = "../support/mod.rs"]
mod support;
mod verdict;

use std::ops::Range;
use std::path::Path;
use std::{env, fs};

use configuration::Configuration;
use judge::Judge;
use program::Program;
use random::setting;
use verdict::Kind;

/// One test, as its parts share the judge.
#[test]
fn fixed_set() {
    let judge = Judge::trusting();
    assert_each_verdict_is_given(&judge);
    assert_right(&judge, 0..80, Configuration::named("clang-O0-native/none"));
    assert_right(&judge, 80..100, Configuration::named("clang-sanitized/none"));
    assert_right(&judge, 100..110, Configuration::named("gcc-O2-native/none"));
}

#[test]
#[ignore = "takes an hour"]
fn campaign() {
    let log = env::var("GRADSMITH_TEST_LOG").expect("GRADSMITH_TEST_LOG must name the log");
    let (first, goal) = (setting("GRADSMITH_TEST_SEED", 1000), setting("GRADSMITH_TEST_PROGRAMS", 20_000));
    assert_eq!(campaign::run(Path::new(&log), first, goal), 0, "{log} lists the failures");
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
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random_{}.cpp", shrunk.seed));
    fs::write(&path, shrink::case_file(&shrunk, configuration)).unwrap();
    println!("{}\n{}\nThe case is {}", shrunk.text, verdict_on(&shrunk).detail, path.display());
}

fn chosen_configuration() -> Configuration {
    Configuration::named(env::var("GRADSMITH_TEST_CONFIGURATION").as_deref().unwrap_or("clang-O0/none"))
}

fn assert_right(judge: &Judge, seeds: Range<u64>, configuration: Configuration) {
    let programs: Vec<Program> = seeds.map(Program::generate).collect();
    let verdicts = judge.verdicts(&programs, configuration);
    let failures = campaign::failures(configuration, &programs, &verdicts);
    assert!(failures.is_empty(), "docs/testing.md says how to shrink these:\n{failures}");
    let right = verdicts.iter().filter(|verdict| verdict.kind == Kind::Right).count();
    assert!(10 * right > 8 * programs.len(), "only {right} of {} could be checked", programs.len());
}

fn assert_each_verdict_is_given(judge: &Judge) {
    let bodies = [
        (Kind::Right, "return a * b * x[0];"),
        (Kind::Unchecked, "return a + 1e-9 > a ? a : b;"),
        (Kind::Invalid, "return undeclared;"),
        (Kind::Invalid, "return sizeof(real) * a;"),
        (Kind::Refused, "asm(\"\"); return a * b;"),
        (Kind::Wrong, "return hidden(a + b + x[0]);"),
        (Kind::Crashed, "if (sizeof(real) == sizeof(double)) std::abort(); return a;"),
    ];
    let programs = bodies.map(|(_, body)| {
        let text = format!(
            "real carry;
__attribute__((annotate(\"non_differentiable\"))) real hidden(real y) {{ return y; }}
real f(real a, real b, const real* x, const real* data, int n) {{ {body} }}\n"
        );
        Program { seed: 0, text, listed: [true; 3], forward_input: 0 }
    });
    let verdicts = judge.verdicts(&programs, Configuration::named("clang-O0-native/none"));
    let kinds: Vec<Kind> = verdicts.iter().map(|verdict| verdict.kind).collect();
    assert_eq!(kinds, bodies.map(|(kind, _)| kind), "{verdicts:#?}");
}
