//! Runs the cases of Eigen's primitives, BLAS, LAPACK and `gradsmith::implicit`, with each library that they support.

#[path = "support/build.rs"]
mod build;
#[path = "support/cases.rs"]
mod cases;
mod support;
#[path = "support/tools.rs"]
mod tools;

use std::fs;
use std::process::Command;

use build::build_and_run;
use cases::run_cases;
use support::{CLANG, GCC, GRADSMITH, in_repository, run};

/// A stand-in that does not compile is then an error, where a user would get the routine's own body.
const STRICT: &str = "-DGRADSMITH_STRICT_STAND_INS";

fn runner(compiler: &str, flags: &str, cases: &[&str]) -> Command {
    let mut command = run_cases(compiler);
    command.arg(format!("--flags={STRICT} {flags}"));
    command.args(cases.iter().map(|case| in_repository("fixtures/cases").join(case)));
    command
}

fn check(command: &mut Command) {
    run(command).unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn a_sample_of_each_kind() {
    let cases = [
        "matrices/eigen_reused_factorisation.cpp",
        "blas/cblas_alpha_beta.cpp",
        "blas/lapacke_cholesky_in_place.cpp",
        "implicit/implicit_second_derivative.cpp",
    ];
    check(&mut runner(GCC, "-O0", &cases));
}

#[test]
fn a_routine_without_a_rule_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let source = in_repository("fixtures/cases/blas/routines_without_rules.cpp");
    let failure = build_and_run(&source, folder.path(), GCC, &["-lopenblas"]).unwrap_err();
    for words in ["`dgeqp3_`", "`cblas_zgemm`", "GRADSMITH_LENGTHS"] {
        assert!(failure.contains(words), "{failure}");
    }
}

#[test]
fn a_short_adjoint_or_direction_stops_the_call() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("short.cpp");
    let text = r#"
        #include <cblas.h>
        #include "clad/Differentiator/Differentiator.h"
        double f(const double* x) { return cblas_ddot(2, x, 2, x, -2); }
        int main(int count, char** words) {
          double x[3] = {1, 2, 3}, enough[3] = {}, too_few[2] = {};
          if (count == 1) clad::gradient(f).execute(x, enough);
          else if (*words[1] == 'r') clad::gradient(f).execute(x, too_few);
          else gradsmith::jacobian_vector_product(f).execute(x, too_few);
          return enough[0] == 6 && enough[2] == 2 ? 0 : 1;
        }"#;
    fs::write(&source, text).unwrap();
    build_and_run(&source, folder.path(), GCC, &["-lopenblas"]).unwrap_or_else(|failure| panic!("{failure}"));
    for mode in ["reverse", "forward"] {
        let failure = run(Command::new(folder.path().join("program")).arg(mode)).unwrap_err();
        assert!(failure.contains("too few numbers"), "{failure}");
    }
}

#[test]
#[ignore = "`ci/test --all` runs it"]
fn all_cases_with_gcc() {
    check(&mut runner(GCC, "-O0", &["matrices", "blas", "implicit"]));
}

#[test]
#[ignore = "`ci/test --all` runs it"]
fn all_cases_with_clang() {
    check(&mut runner(CLANG, "-O2", &["matrices", "blas", "implicit"]));
}

/// Debian keeps the reference libraries in folders of their own. They come first, so their symbols win.
#[test]
#[ignore = "`ci/test --all` runs it"]
fn the_reference_blas_and_lapack() {
    let architecture = run(Command::new(GCC).arg("-print-multiarch")).unwrap();
    let libraries =
        ["blas", "lapack"].map(|name| format!("/usr/lib/{}/{name}/lib{name}.so.3", architecture.trim()));
    assert!(libraries.iter().all(|library| std::path::Path::new(library).exists()), "{libraries:?}");
    check(runner(GCC, "-O0", &["blas"]).env("LD_PRELOAD", libraries.join(":")));
}

#[test]
#[ignore = "`ci/test --all` runs it"]
fn matrices_with_eigen5() {
    let headers = tools::installed("eigen5").join("include/eigen3");
    // Ahead of the folder that each case names.
    let include = shlex::try_join([format!("-I{}", headers.display()).as_str()]).unwrap();
    let tool = shlex::try_join([GRADSMITH]).unwrap();
    let build = format!("{tool} build {{sources}} --out {{out}} -o {{program}} -- {include} {{flags}}");
    check(runner(GCC, "-O0", &["matrices"]).args(["--build", &build]));
}

#[test]
#[ignore = "`ci/test --all` runs it"]
fn the_gaussian_process_is_fitted() {
    let folder = tempfile::tempdir().unwrap();
    let source = in_repository("examples/gaussian_process/gaussian_process.cpp");
    let output = build_and_run(&source, folder.path(), GCC, &["-std=c++17", "-O1", "-I/usr/include/eigen3"])
        .unwrap_or_else(|failure| panic!("{failure}"));
    assert!(output.contains("The fit converged."), "{output}");
}
