//! One random program, and the derivatives that are asked of it.

use crate::random::Random;
use crate::{general, kernels};

/// Defines a global `carry`, some callees, and `real f(real a, real b, [const] real* x, const real* data, int n)`.
/// The text has one statement on each line, which the shrinker relies on.
#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    pub text: String,
    /// Which of `a`, `b` and `x` the gradient is in. What is left out tests the activity analysis.
    pub listed: [bool; 3],
    /// 0 for `a`, 1 for `b`, and then the elements of `x`.
    pub forward_input: usize,
}

impl Program {
    pub fn generate(seed: u64) -> Self {
        let random = Random::new(seed);
        let writes_x = random.one_in(4);
        let qualifier = if writes_x { "" } else { "const " };
        let head = format!("real f(real a, real b, {qualifier}real* x, const real* data, int n)");
        let write = if is_kernel(seed) { kernels::write } else { general::write };
        let text = format!("real carry;\n\n{}", write(&random, &head, writes_x));
        let subset = if random.one_in(2) { 0b111 } else { random.between(1, 6) };
        let forward_input = if random.one_in(3) { random.between(2, 7) } else { random.below(2) };
        Self { seed, text, listed: [1, 2, 4].map(|bit| subset & bit != 0), forward_input }
    }

    /// The numbers of the listed parameters, which are also where their adjoints start among the inputs'.
    pub fn listed(&self) -> impl Iterator<Item = usize> {
        (0..3).filter(|&parameter| self.listed[parameter])
    }

    /// A statement, for the arguments of `f` and an array with an adjoint for each input.
    pub fn gradient_call(&self, arguments: &str, adjoints: &str) -> String {
        let names: Vec<&str> = self.listed().map(|parameter| ["a", "b", "x"][parameter]).collect();
        let pointers: String = self.listed().map(|parameter| format!(", {adjoints} + {parameter}")).collect();
        format!("clad::gradient(f, \"{}\").execute({arguments}{pointers});", names.join(", "))
    }

    pub fn forward_call(&self, arguments: &str) -> String {
        let input = match self.forward_input {
            0 => "a".into(),
            1 => "b".into(),
            input => format!("x[{}]", input - 2),
        };
        format!("clad::differentiate(f, \"{input}\").execute({arguments})")
    }

    /// The initialiser of a `harness::Request`.
    pub fn request(&self, number: usize) -> String {
        let [a, b, x] = self.listed;
        format!("{{{number}, {{{a}, {b}, {x}}}, {}}}", self.forward_input)
    }

    pub fn lines(&self) -> usize {
        self.text.lines().filter(|line| !line.is_empty()).count()
    }
}

fn is_kernel(seed: u64) -> bool {
    seed % 5 >= 3
}
