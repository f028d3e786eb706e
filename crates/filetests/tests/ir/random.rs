//! Seeded random programs: each pass must keep their meaning, and their derivatives must be right.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use gradsmith_ir::*;
use gradsmith_optimize::{PASSES, optimize_program, prepare_for_compiler};

use crate::programs::{assert_round_trip, caught, program, root, tunings};
use crate::trial::{Code, are_close};
use crate::{derivatives, generator};

#[test]
fn passes_keep_the_meaning() {
    let mut chaotic = Vec::new();
    for_each_program(|parsed, point, seed| {
        assert_round_trip(&print(&parsed.module, &parsed.functions, [root()]));
        let original = Code::of(&parsed.module, &parsed.functions, root());
        let evaluate = |point: &[Vec<f64>]| original.run(point).expect("it is well defined").numbers();
        let (expected, mut nudged) = (evaluate(point), point.to_vec());
        // Such a program would amplify the rounding of a reordered sum beyond any tolerance.
        nudged
            .iter_mut()
            .flatten()
            .filter(|number| number.fract() != 0.0)
            .for_each(|number| *number *= 1.0 + 1e-14);
        if !are_close(&evaluate(&nudged), &expected, 1e-9) {
            return chaotic.push(seed);
        }
        let compare = |what: &str, Program { module, functions, .. }: &Program| {
            verify_all(module, functions, [root()]).unwrap_or_else(|fault| panic!("after {what}: {fault}"));
            let found = Code::of(module, functions, root()).run(point).map(|outcome| outcome.numbers());
            let is_right = found.as_ref().is_ok_and(|found| are_close(found, &expected, 1e-9));
            assert!(
                is_right,
                "after {what}: {found:?}, and not {expected:?}\n{}",
                print(module, functions, [root()])
            );
        };
        let mut whole = program(parsed, "gradient", Tuning::default());
        // Most passes look for what only the others bring out, so each also runs on the result of all.
        for earlier in ["", "the pipeline and "] {
            for pass in PASSES {
                let mut alone = whole.clone();
                (pass.run)(&mut alone, root());
                compare(&format!("{earlier}{}", pass.name), &alone);
            }
            optimize_program(&mut whole);
            compare("the pipeline", &whole);
        }
        prepare_for_compiler(&whole.module, &mut whole.functions, root(), &Recipe::default());
        compare("the last passes", &whole);
    });
    println!("these were too chaotic to compare: {chaotic:?}");
    assert!(chaotic.len() <= seeds().count().div_ceil(100), "too many programs were skipped");
}

#[test]
fn derivatives_are_right() {
    let (mut skipped, tunings) = (BTreeMap::<_, Vec<u64>>::new(), tunings());
    for_each_program(|parsed, point, seed| {
        let tuning = tunings[if seed % 2 == 0 { 0 } else { 1 + (seed as usize / 2) % (tunings.len() - 1) }];
        if let Err(reason) = derivatives::check(parsed, tuning, point, &mut Rng::with_seed(seed)) {
            skipped.entry(reason).or_default().push(seed);
        }
    });
    let count: usize = skipped.values().map(Vec::len).sum();
    println!("{count} of {} programs were not checked in full: {skipped:?}", seeds().count());
    assert!(count <= seeds().count().div_ceil(20), "too many programs were skipped");
}

fn seeds() -> Range<u64> {
    let number = |name, usual| std::env::var(name).map_or(usual, |text: String| text.parse().expect(name));
    let first = number("GRADSMITH_TEST_SEED", 0);
    first..first + number("GRADSMITH_TEST_PROGRAMS", 400)
}

/// A program that fails is saved, in the form of a file for `fixtures/ir`.
fn for_each_program(mut check: impl FnMut(&Parsed, &[Vec<f64>], u64)) {
    let mut failures = Vec::new();
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let (text, point) = (generator::program(&mut random), generator::point(&mut random));
        if let Err(fault) = caught(|| check(&parse("random.ir", &text).expect("it parses"), &point, seed)) {
            let (path, args) =
                (format!("{}/random_{seed}.ir", env!("CARGO_TARGET_TMPDIR")), format!("{point:?}"));
            std::fs::write(&path, format!("// derivatives: {}\n\n{text}", &args[1..args.len() - 1])).unwrap();
            failures.push(format!("{path}: {}", fault.lines().next().unwrap_or_default()));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
