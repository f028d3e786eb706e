//! Random smooth functions, each written plainly and with kinks and shortcuts, at inputs of 0, 1, -1 and repeats.

#[path = "support/build.rs"]
mod build;
#[path = "support/random.rs"]
mod random;
mod support;

use std::fs;

use random::{Random, setting};
use support::{CLANG, GCC, in_repository};

/// Each row is one function of `U` and `V`: its plain spelling, and then the others.
const SPELLINGS: &[&[&str]] = &[
    &[
        "U",
        "std::max(U, zero) + std::min(U, zero)",
        "U > 0 ? U : -std::fabs(U)",
        "std::copysign(std::fabs(U), U)",
        "std::fdim(U, zero) - std::fdim(zero, U)",
        "U == 0 ? 0 : U",
        "U != 1 ? U : 1",
        "cached(U)",
        "far_positive_part(U, 1) - far_positive_part(-U, 1)",
    ],
    &[
        "U + V",
        "std::fmax(U, V) + std::fmin(V, U)",
        "2 * std::max(U, V) - std::fabs(V - U)",
        "U == 0 ? V : U + V",
        "U == V ? 2 * U : U + V",
        "std::fabs(V) < 1e-12 ? U : U + V",
    ],
    &["U - V", "(U >= V ? 1 : -1) * std::fabs(U - V)", "U == V ? 0 : U - V"],
    &[
        "U * V",
        "std::max(U, V) * std::min(U, V)",
        "U == 0 || V == 0 ? 0 : U * V",
        "U == 1 ? V : U == -1 ? -V : U * V",
        "((U < 0) != (V < 0) ? -1 : 1) * std::fabs(U) * std::fabs(V)",
        "sparse_product(U, V)",
    ],
    &["std::cos(U)", "std::cos(std::fabs(U))", "U ? std::cos(U) : 1"],
    &["std::sin(U)", "U < 0 ? -std::sin(std::fabs(U)) : std::sin(std::fabs(U))"],
    &["std::tanh(U)", "std::copysign(1 - 2 / (1 + std::exp(2 * std::fabs(U))), U)"],
    &[
        "std::log(1 + std::exp(U))",
        "std::fmax(U, zero) + std::log1p(std::exp(-std::fabs(U)))",
        "(U + std::fabs(U)) / 2 + std::log1p(std::exp(std::min(U, -U)))",
    ],
    &[
        "std::log(std::exp(U) + std::exp(V))",
        "std::max(V, U) + std::log1p(std::exp(-std::fabs(U - V)))",
        "std::fmax(U, V) + std::log(std::exp(U - std::fmax(U, V)) + std::exp(V - std::fmax(U, V)))",
    ],
];

/// The two spellings of a function of `x[0]` to `x[2]`.
fn bodies(random: &Random) -> [String; 2] {
    let mut names: Vec<String> = (0..3).map(|index| format!("x[{index}]")).collect();
    let mut bodies = [String::new(), String::new()];
    for step in 0..random.between(2, 6) {
        let (row, operands) = (random.pick(SPELLINGS), [random.pick(&names), random.pick(&names)]);
        for (body, spelling) in
            bodies.iter_mut().zip([row[0], if random.one_in(8) { row[0] } else { *random.pick(&row[1..]) }])
        {
            let value = spelling.replace('U', operands[0]).replace('V', operands[1]);
            *body += &format!("  const double t{step} = {value};\n");
        }
        names.push(format!("t{step}"));
    }
    let terms = names[3..].iter().zip(1..).map(|(name, weight)| format!("{weight} * {name}"));
    let result = terms.collect::<Vec<_>>().join(" + ");
    bodies.map(|body| format!("{body}  return {result};\n"))
}

fn program(seeds: std::ops::Range<u64>) -> String {
    let (mut functions, mut checks) = (String::new(), String::new());
    for seed in seeds {
        let [plain, kinked] = bodies(&Random::new(seed));
        functions += &format!(
            "double plain{seed}(const double* x) {{\n{plain}}}\ndouble kinked{seed}(const double* x) {{\n{kinked}}}\n"
        );
        let check = ["CHECK_GRADIENT", "CHECK_FORWARD", "CHECK_HESSIAN"][seed as usize % 3];
        checks += &format!("  {check}(plain{seed}, kinked{seed});\n");
    }
    format!(
        "#include \"special_inputs.hpp\"\n{functions}int main() {{\n{checks}  return check::done();\n}}\n"
    )
}

#[test]
fn kinked_spellings_have_the_plain_ones_derivatives() {
    let (first, count) = (setting("GRADSMITH_TEST_SEED", 0), setting("GRADSMITH_TEST_PROGRAMS", 24));
    let includes =
        ["cases", "random"].map(|folder| format!("-I{}", in_repository("fixtures").join(folder).display()));
    for (number, start) in (first..first + count).step_by(24).enumerate() {
        let (folder, text) = (tempfile::tempdir().unwrap(), program(start..(start + 24).min(first + count)));
        let source = folder.path().join("special_inputs.cpp");
        fs::write(&source, &text).unwrap();
        let (compiler, level) = [(CLANG, "-O0"), (GCC, "-O2")][number % 2];
        let flags = ["-std=c++17", level, &includes[0], &includes[1]];
        let output = build::build_and_run(&source, folder.path(), compiler, &flags);
        assert!(
            output.as_ref().is_ok_and(|output| output.ends_with("failed 0\n")),
            "{text}\n{}",
            output.unwrap_or_else(|failure| failure)
        );
    }
}
