//! One random program: what sets it apart, its text, and the derivatives that are asked of it.

use crate::random::Random;
use crate::requests::{Passing, Requests, Second};
use crate::{general, kernels, placement};

/// Defines a global `carry`, some callees, and `real f(real a, real b, X x, const real* data, int n)`.
/// The text has one statement on each line, which the shrinker relies on, and a paragraph for each definition.
#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    pub text: String,
    /// Whether `real` is `float` rather than `double`.
    pub is_float: bool,
    pub requests: Requests,
}

/// What a writer is to include, or to do without.
#[derive(Clone, Copy)]
pub struct Plan {
    pub writes_x: bool,
    pub passing: Passing,
    pub second: Option<Second>,
    /// So that there is something to put in another file.
    pub needs_callee: bool,
    pub calls_vendor: bool,
    pub has_bulk_copies: bool,
    pub has_checkpoints: bool,
}

impl Plan {
    /// Of a function with the parameters of `f`.
    pub fn head(&self, name: &str) -> String {
        let x = self.passing.parameter_type(self.writes_x);
        format!("real {name}(real a, real b, {x} x, const real* data, int n)")
    }
}

impl Program {
    pub fn generate(seed: u64) -> Self {
        let random = Random::new(seed);
        let is_kernel = seed % 5 >= 3;
        let second = random.one_in(5).then(|| *random.pick(&Second::ALL));
        let has_checkpoints = random.one_in(if second.is_some() { 2 } else { 8 });
        let (has_other_source, has_system_header) = (random.one_in(5), random.one_in(5));
        let plan = Plan {
            writes_x: if has_checkpoints { !random.one_in(3) } else { random.one_in(4) },
            passing: if random.one_in(7) { *random.pick(&Passing::CONTAINERS) } else { Passing::Pointer },
            second,
            needs_callee: has_other_source || has_system_header,
            calls_vendor: has_system_header && random.one_in(2),
            has_bulk_copies: random.one_in(5),
            has_checkpoints,
        };
        let write = if is_kernel { kernels::write } else { general::write };
        let text = format!("real carry;\n\n{}", write(&random, plan));
        let text = placement::scatter(&random, &text, has_other_source, has_system_header);
        let is_float = random.one_in(5);
        let text = if is_float { with_float_literals(&random, &text) } else { text };
        Self { seed, text, is_float, requests: Requests::draw(&random, plan.passing, second) }
    }

    pub fn lines(&self) -> usize {
        self.text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).count()
    }
}

/// Some lines keep their `double` literals, and so mix the two types. None with braces does, as those forbid
/// narrowing.
fn with_float_literals(random: &Random, text: &str) -> String {
    let mut result = String::new();
    for line in text.split_inclusive('\n') {
        if !line.contains('}') && random.one_in(4) {
            result += line;
            continue;
        }
        for token in line.split_inclusive(|part: char| !part.is_alphanumeric() && part != '.') {
            let (word, rest) = token.split_at(token.len() - 1);
            let is_literal = word.contains('.') && word.parse::<f64>().is_ok();
            result.extend([word, if is_literal { "f" } else { "" }, rest]);
        }
    }
    result
}
