//! Runs the acceptance cases of `fixtures/cases`, which check their own derivatives.

mod support;

use std::process::Command;

use support::{CLANG, GCC, GRADSMITH, in_repository, run};

/// One test for each group and compiler.
macro_rules! groups {
    ($($group:ident),* $(,)?) => {$(
        mod $group {
            #[test]
            fn gcc() {
                super::check_group(stringify!($group), super::GCC);
            }

            #[test]
            fn clang() {
                super::check_group(stringify!($group), super::CLANG);
            }
        }
    )*};
}

groups!(
    scalar, control, memory, calls, refusals, forward, project, classes, library, custom, reported, speed,
    modes
);

#[test]
fn speed_cases_are_right_without_the_speed_passes() {
    run(cases_of("speed", GCC).env("GRADSMITH_DISABLE", "replay,snapshots,extremes,lanes"))
        .unwrap_or_else(|failure| panic!("{failure}"));
}

/// Each gradient that these execute is compared with forward mode, at the same arguments.
#[test]
fn forward_and_reverse_agree() {
    let cases = in_repository("fixtures/cases");
    let header = cases.join("both_directions.hpp").display().to_string();
    let flags = shlex::try_join(["-DGRADSMITH_CHECK", "-include", &header]).unwrap();
    for group in ["scalar", "control", "memory"] {
        run(cases_of(group, GCC).arg(format!("--flags={flags}")))
            .unwrap_or_else(|failure| panic!("{failure}"));
    }
}

fn check_group(group: &str, compiler: &str) {
    run(&mut cases_of(group, compiler)).unwrap_or_else(|failure| panic!("{failure}"));
}

fn cases_of(group: &str, compiler: &str) -> Command {
    let mut command = Command::new(in_repository("fixtures/run-cases"));
    command
        .env("GRADSMITH", GRADSMITH)
        .env("CXX", compiler)
        .arg(in_repository("fixtures/cases").join(group))
        .arg("-v");
    command
}
