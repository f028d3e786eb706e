//! Whole programs: the example, the benchmark kernels, and one whose generated code must be clean.

#[path = "support/build.rs"]
mod build;
mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use build::build_and_run;
use support::{CLANG, GCC, GRADSMITH, in_repository, run};

#[test]
fn the_example_converges() {
    let folder = tempfile::tempdir().unwrap();
    let source = in_repository("examples/fit/fit.cpp");
    let output = build_and_run(&source, folder.path(), GCC, &["-std=c++17", "-O2"])
        .unwrap_or_else(|failure| panic!("{failure}"));
    assert!(output.contains("The fit converged."), "{output}");
}

#[test]
fn some_benchmark_kernels_are_right() {
    check_kernels(GCC, &["gmm", "heat", "tree", "kmeans", "raymarch", "burgers"]);
}

#[test]
#[ignore = "it takes minutes"]
fn every_benchmark_kernel_is_right_with_both_compilers() {
    check_kernels(GCC, &[]);
    check_kernels(CLANG, &[]);
}

/// With no kernel named, it checks all.
fn check_kernels(compiler: &str, kernels: &[&str]) {
    let table = run(Command::new(in_repository("ci/bench"))
        .env("GRADSMITH", GRADSMITH)
        .env("CXX", compiler)
        .args(["--scale", "0.05"])
        .args(kernels))
    .unwrap_or_else(|failure| panic!("{failure}"));
    for row in kernels.iter().chain(&["geometric mean"]) {
        assert!(table.lines().any(|line| line.starts_with(row)), "no row for {row} in\n{table}");
    }
}

#[test]
fn generated_code_is_clean_for_gcc() {
    check_clean(GCC);
}

#[test]
fn generated_code_is_clean_for_clang() {
    check_clean(CLANG);
}

/// Under each standard, the generated code gives no warning, is right, and holds no `goto`.
fn check_clean(compiler: &str) {
    let source = in_repository("fixtures/warnings/constructs.cpp");
    for standard in ["-std=c++14", "-std=c++17", "-std=c++20"] {
        let folder = tempfile::tempdir().unwrap();
        build_and_run(
            &source,
            folder.path(),
            compiler,
            &[standard, "-O2", "-Wall", "-Wextra", "-Werror", "-DGRADSMITH_SHOW_WARNINGS"],
        )
        .unwrap_or_else(|failure| panic!("{failure}"));

        let units = units_under(&folder.path().join("generated"));
        assert_eq!(units.len(), 1, "one source gives one unit");
        let mut words = units[0].split(|c: char| !c.is_alphanumeric() && c != '_');
        assert!(!words.any(|word| word == "goto"), "{standard} gives a goto:\n{}", units[0]);
    }
}

/// The text of every unit in `folder`, at any depth.
fn units_under(folder: &Path) -> Vec<String> {
    let mut units = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            units.extend(units_under(&path));
        } else if path.to_string_lossy().ends_with(".grad.cpp") {
            units.push(fs::read_to_string(path).unwrap());
        }
    }
    units
}

#[test]
fn the_runtime_rounds_alike_under_every_flag_of_gcc() {
    check_exact_arithmetic(GCC);
}

#[test]
fn the_runtime_rounds_alike_under_every_flag_of_clang() {
    check_exact_arithmetic(CLANG);
}

fn check_exact_arithmetic(compiler: &str) {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    for flags in [
        "-ffp-contract=off",
        "-ffast-math",
        "-ffast-math -fno-finite-math-only -march=native",
        "-funsafe-math-optimizations",
        "-ffinite-math-only -ffp-contract=fast -march=native",
        "-DBY_PRAGMA -march=native",
    ] {
        run(Command::new(compiler)
            .args(["-std=c++14", "-O2", "-Wall", "-Wextra", "-Werror"])
            .args(flags.split(' '))
            .arg("-iquote")
            .args(["crates/emit/runtime", "fixtures/runtime/exact_arithmetic.cpp"].map(in_repository))
            .arg("-o")
            .arg(&program))
        .and_then(|_| run(&mut Command::new(&program)))
        .unwrap_or_else(|failure| panic!("with {flags}: {failure}"));
    }
}
