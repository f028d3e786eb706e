//! Seeded random expressions whose operands change what the others read. Each derivative must be refused, or be that
//! of the function as the compiler has ordered it. `GRADSMITH_TEST_SEED` and `GRADSMITH_TEST_ROUNDS` choose others.

#[path = "support/folder.rs"]
mod folder;
#[path = "support/random.rs"]
mod random;

use std::process::Command;

use folder::Folder;
use random::{Random, setting};

const FUNCTIONS: usize = 100;

/// Each call changes every variable.
const PRELUDE: &str = r#"#include "clad/Differentiator/Differentiator.h"
#include <cmath>
#include <cstdio>
struct Pair {
  double first, second;
  Pair operator-(Pair other) const { return {first - 2 * other.first, 0}; }
  Pair& operator+=(const Pair& other) { return first += other.first, *this; }
  double operator[](int by) const { return first * by; }
  double operator()(double one, double other) const { return first + one * one - other; }
};
Pair operator*(const Pair& one, const Pair& other) { return {one.first * one.first - other.first, 0}; }
struct State { double input, number, cells[4], out[4]; int count; Pair pair; };
double global;
int counter;
int step(State& s) {
  counter = s.count = (5 * s.count + 3) % 23 + 1;
  s.pair.first = s.cells[0] = s.number = global = 1 + 0.1 * counter * s.input;
  s.cells[1] = s.cells[2] = s.cells[3] = 2 * global;
  return counter;
}
double draw(State& s) { return step(s) * 0.125 + s.input; }
Pair make(State& s) { return {draw(s), 0}; }
Pair& pick(State& s) { return step(s), s.pair; }
double mix(double one, double other) { return one * one - other; }
double mix(Pair one, double other) { return one.first * one.first - other; }
State start(double x) { return global = x, counter = 1, State{x, x, {x, x, x, x}, {}, 1, {x, 0}}; }
double total(const State& s) { return s.out[0] + 2 * s.out[1] + 3 * s.out[2] + 5 * s.out[3] + s.pair.first; }
int wrong = 0;
void check(int number, double slope, double (*function)(double)) {
  const double x = 0.73, h = 1e-6, expected = (function(x + h) - function(x - h)) / (2 * h);
  if (std::fabs(slope - expected) > 1e-5 * (1 + std::fabs(expected) + std::fabs(function(x))))
    ++wrong, std::printf("f%d: %g, should be %g\n", number, slope, expected);
}
"#;

fn real(random: &Random, depth: usize) -> String {
    let (inner, whole) = (|| real(random, depth - 1), || integer(random, depth - 1));
    if depth == 0 || random.one_in(6) {
        let leaves =
            ["draw(s)", "draw(s)", "draw(s)", "draw(s)", "global", "s.number", "s.cells[0]", "alias"];
        return random.pick(&leaves).to_string();
    }
    let constant = random.pick(&["2.0", "0.5", "1.0", "-1.0", "-3.0", "0.0"]);
    match random.below(24) {
        0..10 => format!("({} {} {})", inner(), random.pick(&["+", "+", "-", "*"]), inner()),
        10 => format!("({} / {})", inner(), real(random, 0)),
        11 => format!("({constant} {} {})", random.pick(&["+", "-", "*"]), inner()),
        12 => format!("({} {} {constant})", inner(), random.pick(&["+", "-", "*"])),
        13 | 14 => format!("(-{})", inner()),
        15 => format!("std::{}({})", random.pick(&["sin", "cos", "atan"]), inner()),
        16 => format!(
            "{}({}, {})",
            random.pick(&["mix", "std::hypot", "std::atan2", "pick(s)"]),
            inner(),
            real(random, 0)
        ),
        17 => format!(
            "({} {} {} ? global : 3.0)",
            inner(),
            random.pick(&["<", ">="]),
            real(random, 0) + " * 1.37"
        ),
        18 => format!("(step(s), {})", inner()),
        19 => format!("({} {} {}).first", pair(random), random.pick(&["-", "*"]), pair(random)),
        20 => format!("mix({}, {})", pair(random), inner()),
        21 => format!("{}[{} & 3]", random.pick(&["s.cells", "make(s)", "pick(s)"]), whole()),
        _ => format!("({} * s.input)", integer(random, depth)),
    }
}

fn integer(random: &Random, depth: usize) -> String {
    if depth == 0 || random.one_in(6) {
        return random.pick(&["step(s)", "step(s)", "step(s)", "counter", "s.count"]).to_string();
    }
    let inner = || integer(random, depth - 1);
    match random.below(8) {
        0..5 => format!("({} {} {})", inner(), random.pick(&["+", "+", "-", "*", "^", "|", "<"]), inner()),
        5 => format!("(-{})", inner()),
        _ => format!("({} {})", inner(), random.pick(&["+ 1", "- 2", "* 3", "% 5", "/ 2"])),
    }
}

fn pair(random: &Random) -> &'static str {
    ["make(s)", "pick(s)", "s.pair"][random.below(3)]
}

fn statement(random: &Random) -> String {
    let value = real(random, random.between(1, 3));
    match random.below(8) {
        0 | 1 => format!(
            "s.out[{} & 3] {} {};",
            integer(random, 0),
            random.pick(&["=", "+="]),
            real(random, random.below(2))
        ),
        2 => {
            format!("{} {} {};", random.pick(&["pick(s)", "s.pair"]), random.pick(&["=", "+="]), pair(random))
        }
        _ => format!("s.out[0] = {value};"),
    }
}

/// Each function and its request stand on one line, after the prelude's.
fn source(statements: &[Option<String>]) -> String {
    let (mut text, mut checks) = (PRELUDE.to_owned(), String::new());
    for (number, statement) in statements.iter().enumerate() {
        if let Some(statement) = statement {
            text += &format!(
                "double f{number}(double x) {{ State s = start(x); double& alias = s.number; {statement} return total(s); }} \
                 void check{number}() {{ check({number}, clad::differentiate(f{number}, 0).execute(0.73), f{number}); }}"
            );
            checks += &format!("check{number}(); ");
        }
        text += "\n";
    }
    text + &format!("int main() {{ {checks}return wrong > 0; }}\n")
}

/// Returns the share of the functions that are not refused.
fn accepted_share(compiler: &str, flags: &str) -> f64 {
    let (first, rounds) = (setting("GRADSMITH_TEST_SEED", 0), setting("GRADSMITH_TEST_ROUNDS", 1));
    let mut accepted = 0;
    for seed in first..first + rounds {
        let random = Random::new(seed);
        let mut statements: Vec<_> = (0..FUNCTIONS).map(|_| Some(statement(&random))).collect();
        let folder = Folder::with(&[("main.cpp", &source(&statements))]);
        let build = || folder.gradsmith(&format!("build main.cpp -o program -- {flags}"));
        let errors = String::from_utf8(build().env("CXX", compiler).output().unwrap().stderr).unwrap();
        for error in errors.lines().filter(|line| line.contains(": error: ")) {
            assert!(error.contains("in an order that the compiler chooses"), "{errors}");
            let line: usize = error.split(':').nth(1).unwrap().parse().unwrap();
            statements[line - 1 - PRELUDE.lines().count()] = None;
        }
        folder.write("main.cpp", &source(&statements));
        folder::run(build().env("CXX", compiler), 0);
        let output = Command::new(folder.path("program")).output().unwrap();
        let described = |line: &str| {
            let number: usize = line[1..line.find(':').unwrap()].parse().unwrap();
            format!("{line} for {}\n", statements[number].as_ref().unwrap())
        };
        let wrong: String = String::from_utf8_lossy(&output.stdout).lines().map(described).collect();
        assert!(output.status.success(), "seed {seed}, {compiler} {flags}:\n{wrong}");
        accepted += statements.iter().flatten().count();
    }
    accepted as f64 / (FUNCTIONS as f64 * rounds as f64)
}

#[test]
fn gcc_is_followed_in_most_expressions() {
    assert!(accepted_share("g++", "-std=c++17") > 0.5);
}

#[test]
fn gcc_is_followed_or_refused_where_it_regroups() {
    assert!(accepted_share("g++", "-std=c++14 -O1 -ffast-math") > 0.2);
}

#[test]
fn clang_is_always_followed() {
    assert_eq!(accepted_share("clang++-19", "-std=c++17"), 1.0);
}
