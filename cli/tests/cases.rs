//! Runs the acceptance cases of `fixtures/cases`, which check their own derivatives.
//!
//! The `speed` group is also built without each speed pass. With `GRADSMITH_TEST_EACH_PASS` set, every group is.

mod support;

use std::env;
use std::path::Path;
use std::process::Command;

use support::{CLANG, GCC, GRADSMITH, in_repository, run};

/// One test for each group and compiler.
macro_rules! groups {
    ($($group:ident),* $(,)?) => {$(
        mod $group {
            #[test]
            fn gcc() {
                crate::check_group(stringify!($group), crate::GCC);
            }

            #[test]
            fn clang() {
                crate::check_group(stringify!($group), crate::CLANG);
            }
        }
    )*};
}

mod acceptance {
    groups!(
        scalar, control, memory, calls, refusals, forward, project, classes, library, custom, reported,
        speed, modes, openmp
    );

    #[test]
    fn openmp_cases_need_no_openmp() {
        super::check_without_openmp();
    }

    #[test]
    fn openmp_gradients_have_no_races() {
        super::check_for_races();
    }

    #[test]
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
        run(cases_of(group, GCC).arg(format!("--flags={flags}")))
            .unwrap_or_else(|failure| panic!("{failure}"));
    }
}

fn check_without_openmp() {
    let group = in_repository("fixtures/cases/openmp");
    let mut command = runner(GCC, true);
    command.args(["critical_section.cpp", "shared_reads.cpp"].map(|case| group.join(case)));
    run(command.arg("--flags=-fno-openmp")).unwrap_or_else(|failure| panic!("{failure}"));
}

/// Clang's OpenMP runtime tells ThreadSanitizer of its barriers; GCC's does not.
fn check_for_races() {
    let group = in_repository("fixtures/cases/openmp");
    let mut command = runner(CLANG, false);
    command.args(["shared_reads.cpp", "team_size.cpp"].map(|case| group.join(case)));
    let resources = run(Command::new(CLANG).arg("-print-resource-dir")).unwrap();
    command.env("OMP_TOOL_LIBRARIES", Path::new(resources.trim()).join("../../libarcher.so"));
    command.env("TSAN_OPTIONS", "ignore_noninstrumented_modules=1").arg("--flags=-fsanitize=thread");
    run(&mut command).unwrap_or_else(|failure| panic!("{failure}"));
}

fn check_group(group: &str, compiler: &str) {
    let each_pass = group == "speed" || env::var_os("GRADSMITH_TEST_EACH_PASS").is_some();
    run(cases_of(group, compiler).args(each_pass.then_some("--each-pass")))
        .unwrap_or_else(|failure| panic!("{failure}"));
}

fn cases_of(group: &str, compiler: &str) -> Command {
    // One group is built as most users build.
    let mut command = runner(compiler, group != "forward");
    command.arg(in_repository("fixtures/cases").join(group));
    command
}

fn runner(compiler: &str, is_precompiled: bool) -> Command {
    let mut command = Command::new(in_repository("fixtures/run-cases"));
    command.env("GRADSMITH", GRADSMITH).env("CXX", compiler).arg("-v");
    if is_precompiled {
        command.env("GRADSMITH_PRECOMPILED", Path::new(env!("CARGO_TARGET_TMPDIR")).join("precompiled"));
    }
    command
}
