//! Cuts a failing program down for as long as it fails in the same way.

mod case_file;
mod edits;

use std::cmp::Reverse;

pub use case_file::write_case;
use edits::Edit;

use crate::program::Program;

/// The most candidates that are built together.
const BATCH_SIZE: usize = 150;

/// `still_fail` judges many programs at once, as that costs little more than judging one.
pub fn shrink(mut program: Program, still_fail: &dyn Fn(&[Program]) -> Vec<bool>) -> Program {
    program = simplify_requests(program, still_fail);
    // Statements come first, as one of them takes many expressions with it.
    let stages = [edits::of_statements, edits::of_expressions];
    while let Some(smaller) =
        stages.iter().find_map(|stage| improve(&program, stage(&program.text), still_fail))
    {
        program = smaller;
    }
    program
}

/// Finite differences are sharper in `double`, and for first derivatives.
fn simplify_requests(mut program: Program, still_fail: &dyn Fn(&[Program]) -> Vec<bool>) -> Program {
    let steps: [fn(&mut Program) -> bool; 2] =
        [|own| own.requests.second.take().is_some(), |own| std::mem::take(&mut own.is_float)];
    for step in steps {
        let mut simpler = program.clone();
        if step(&mut simpler) && still_fail(std::slice::from_ref(&simpler))[0] {
            program = simpler;
        }
    }
    program
}

/// Tries each edit alone, and then more and more of the harmless ones together.
fn improve(
    program: &Program,
    mut edits: Vec<Edit>,
    still_fail: &dyn Fn(&[Program]) -> Vec<bool>,
) -> Option<Program> {
    let edited = |edits: &[Edit]| Program { text: edits::apply(&program.text, edits), ..program.clone() };
    edits.sort_by_key(|edit| Reverse(edit.saving()));
    edits.chunks(BATCH_SIZE).find_map(|edits| {
        let singles: Vec<Program> = edits.chunks(1).map(edited).collect();
        let mut harmless: Vec<Edit> = Vec::new();
        for (edit, fails) in edits.iter().zip(still_fail(&singles)) {
            if fails && !harmless.iter().any(|other| other.overlaps(edit)) {
                harmless.push(edit.clone());
            }
        }
        let best_single = edited(harmless.get(..1)?);
        let together: Vec<Program> = (2..=harmless.len()).map(|count| edited(&harmless[..count])).collect();
        let last =
            if together.is_empty() { None } else { still_fail(&together).iter().rposition(|&fails| fails) };
        Some(last.map_or(best_single, |last| together[last].clone()))
    })
}

#[test]
fn keeps_only_what_the_failure_needs() {
    let text = "real unused(real u) { return u; }

real f(real a, real b) {
  real v = cos(b) + 2;
  for (int i = 0; i < 3; ++i) {
    if (a > b) {
      b = 0.5 * (a - fmax(atan(a * b), sin(b + 1)));
    }
    v *= a;
  }
  return v + b;
}
";
    let fails = |Program { text, .. }: &Program| text.contains("real f(") && text.contains("atan(a * b)");
    let program = Program { text: text.into(), ..Program::generate(0) };
    let shrunk = shrink(program, &|programs| programs.iter().map(fails).collect());
    assert_eq!(
        shrunk.text.split_whitespace().collect::<Vec<_>>().join(" "),
        "real f(real b) { b = atan(a * b); }"
    );
}
