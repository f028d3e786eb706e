//! Runs the acceptance cases of `fixtures/cases`, which check their own derivatives.
//!
//! The ignored tests build each whole group, at several levels of optimisation, and the `speed` group without each speed pass.
//! With `GRADSMITH_TEST_EACH_PASS` set, every group is built without each.

#[path = "support/cases.rs"]
mod cases;
mod support;

use std::env;
use std::path::Path;
use std::process::Command;

use cases::run_cases;
use support::{CLANG, GCC, in_repository, run};

/// Their containers and libraries take g++ too long to optimise in every run.
const HEAVY_GROUPS: [&str; 10] =
    ["classes", "library", "custom", "modes", "edges", "jacobians", "language", "boost", "threads", "mpi"];

/// The usual run takes every so many cases of each group. `ci/test --all` takes all.
const SAMPLED_EVERY: usize = 4;
const SAMPLED_WITH_CLANG: [&str; 5] = ["scalar", "calls", "classes", "language", "openmp"];

/// One test for each group, compiler and level.
macro_rules! groups {
    ($($group:ident),*) => {$(
        mod $group {
            #[test]
            fn sample() {
                crate::check_sample(stringify!($group));
            }

            #[test]
            #[ignore = "`ci/test --all` runs it"]
            fn gcc() {
                crate::check_with_gcc(stringify!($group));
            }

            #[test]
            #[ignore = "`ci/test --all` runs it"]
            fn clang() {
                crate::check_with_clang(stringify!($group));
            }

            #[test]
            #[ignore = "`ci/test --all` runs it"]
            fn other_levels() {
                crate::check_other_levels(stringify!($group));
            }
        }
    )*};
}

mod acceptance {
    groups!(
        scalar, control, memory, forward, project, speed, storage, calls, refusals, classes, custom,
        reported, modes, soundness, range, edges, jacobians, library, language, boost, openmp, threads, mpi
    );

    #[test]
    #[ignore = "`ci/test --all` runs it"]
    fn eigen_at_special_matrices() {
        super::check_group("special_matrices", super::GCC, "-O0", false);
    }

    #[test]
    #[ignore = "`ci/test --all` runs it"]
    fn the_heat_problem_is_inverted_on_three_ranks() {
        super::check_heat_inversion();
    }

    #[test]
    fn openmp_cases_need_no_openmp() {
        super::check_without_openmp();
    }

    #[test]
    fn openmp_gradients_have_no_races() {
        super::check_for_races();
    }

    #[test]
    #[ignore = "`ci/test --all` runs it"]
    fn speed_cases_pass_with_clang_without_each_pass() {
        super::check_group("speed", super::CLANG, "-O0", true);
    }

    #[test]
    #[ignore = "`ci/test --all` runs it"]
    fn forward_and_reverse_agree() {
        super::check_both_directions();
    }
}

/// Each gradient that these execute is compared with forward mode, at the same arguments.
fn check_both_directions() {
    let cases = in_repository("fixtures/cases");
    let header = cases.join("both_directions.hpp").display().to_string();
    let flags =
        shlex::try_join(["-DGRADSMITH_CHECK", "-DGRADSMITH_OWN_EXAMINER", "-include", &header]).unwrap();
    for group in ["scalar", "control", "memory"] {
        run(cases_of(group, GCC, "-O0").arg(format!("--flags={flags}")))
            .unwrap_or_else(|failure| panic!("{failure}"));
    }
}

/// The example fails if its misfit does not fall.
fn check_heat_inversion() {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) =
        (in_repository("examples/heat_inversion/heat_inversion.cpp"), folder.path().join("heat"));
    let mut build = Command::new(support::GRADSMITH);
    build.current_dir(&folder).env("CXX", "mpicxx").arg("build").arg(source).arg("-o").arg(&program);
    run(build.args(["--", "-std=c++17", "-O1"])).unwrap_or_else(|failure| panic!("{failure}"));
    let flags = "--oversubscribe --allow-run-as-root --mca btl self,vader --mca oob_tcp_if_include lo -n 3";
    let output = run(Command::new("mpirun").args(flags.split(' ')).arg(program))
        .unwrap_or_else(|failure| panic!("{failure}"));
    assert!(output.contains("The misfit fell from 0.236041"), "{output}");
}

fn check_without_openmp() {
    let group = in_repository("fixtures/cases/openmp");
    let mut command = runner(GCC, "-O0", true);
    command.args(["critical_section.cpp", "shared_reads.cpp"].map(|case| group.join(case)));
    run(command.arg("--flags=-fno-openmp")).unwrap_or_else(|failure| panic!("{failure}"));
}

/// Clang's OpenMP runtime tells ThreadSanitizer of its barriers; GCC's does not.
fn check_for_races() {
    let group = in_repository("fixtures/cases/openmp");
    let mut command = runner(CLANG, "-O0", false);
    command.args(["shared_reads.cpp", "team_size.cpp"].map(|case| group.join(case)));
    let resources = run(Command::new(CLANG).arg("-print-resource-dir")).unwrap();
    command.env("OMP_TOOL_LIBRARIES", Path::new(resources.trim()).join("../../libarcher.so"));
    command.env("TSAN_OPTIONS", "ignore_noninstrumented_modules=1").arg("--flags=-fsanitize=thread");
    run(&mut command).unwrap_or_else(|failure| panic!("{failure}"));
}

/// The usual one and the other. Undefined behaviour in generated code shows only when it is optimised.
fn levels_of_gcc(group: &str) -> [&'static str; 2] {
    if HEAVY_GROUPS.contains(&group) { ["-O0", "-O2"] } else { ["-O2", "-O0"] }
}

fn check_sample(group: &str) {
    let (compiler, level) =
        if SAMPLED_WITH_CLANG.contains(&group) { (CLANG, "-O0") } else { (GCC, levels_of_gcc(group)[0]) };
    run(cases_of(group, compiler, level).arg(format!("--every={SAMPLED_EVERY}")))
        .unwrap_or_else(|failure| panic!("{failure}"));
}

fn check_with_gcc(group: &str) {
    check_group(group, GCC, levels_of_gcc(group)[0], false);
}

fn check_with_clang(group: &str) {
    check_group(group, CLANG, "-O0", false);
}

fn check_group(group: &str, compiler: &str, level: &str, without_each_pass: bool) {
    let each_pass = without_each_pass || env::var_os("GRADSMITH_TEST_EACH_PASS").is_some();
    run(cases_of(group, compiler, level).args(each_pass.then_some("--each-pass")))
        .unwrap_or_else(|failure| panic!("{failure}"));
}

fn check_other_levels(group: &str) {
    check_group(group, GCC, levels_of_gcc(group)[1], group == "speed");
    check_group(group, GCC, "-O3", false);
    check_group(group, CLANG, "-O3", false);
}

fn cases_of(group: &str, compiler: &str, level: &str) -> Command {
    // One group is built as most users build.
    let mut command = runner(compiler, level, group != "forward");
    command.arg(in_repository("fixtures/cases").join(group));
    command
}

fn runner(compiler: &str, level: &str, is_precompiled: bool) -> Command {
    let mut command = run_cases(compiler);
    command.arg(level);
    if is_precompiled {
        // One folder keeps too few headers for all the levels.
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("precompiled{level}"));
        command.env("GRADSMITH_PRECOMPILED", folder);
    }
    command
}
