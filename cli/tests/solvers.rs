//! The examples that give derivatives to Ceres and Ipopt.

#[path = "support/build.rs"]
mod build;
mod support;

use build::build_and_run;
use support::{CLANG, GCC, in_repository};

#[test]
#[ignore = "`ci/test --all` runs it"]
fn ceres_converges_as_it_does_with_jets() {
    let folder = tempfile::tempdir().unwrap();
    let source = in_repository("examples/bundle_adjustment/bundle_adjustment.cpp");
    let flags = ["-std=c++17", "-O0", "-I/usr/include/eigen3", "-lceres", "-lglog"];
    let output =
        build_and_run(&source, folder.path(), GCC, &flags).unwrap_or_else(|failure| panic!("{failure}"));
    assert!(output.contains("Both converged alike."), "{output}");
}

#[test]
#[ignore = "`ci/test --all` runs it"]
fn ipopt_converges_with_the_exact_hessian() {
    let folder = tempfile::tempdir().unwrap();
    let source = in_repository("examples/optimal_control/optimal_control.cpp");
    let flags = ["-std=c++17", "-O0", "-I/usr/include/coin", "-DHAVE_CSTDDEF", "-lipopt"];
    let output =
        build_and_run(&source, folder.path(), CLANG, &flags).unwrap_or_else(|failure| panic!("{failure}"));
    assert!(output.contains("Both reached the same optimum."), "{output}");
}
