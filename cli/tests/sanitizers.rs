//! Runs programs under the sanitizers.

#[path = "support/cases.rs"]
mod cases;
mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use cases::run_cases;
use support::{CLANG, GCC, in_repository, run};

const ADDRESSES: &str = "-fsanitize=address,undefined -fno-sanitize-recover=all";

#[test]
fn threads_share_a_gradient() {
    check(&in_repository("fixtures/sanitizers/threads.cpp"), CLANG, "-fsanitize=thread");
}

#[test]
fn threads_of_the_original_have_no_races() {
    check(&in_repository("fixtures/cases/threads/joined_worker_threads.cpp"), CLANG, "-fsanitize=thread");
}

#[test]
#[ignore = "`ci/test --all` runs it"]
fn tasks_have_no_races_in_any_mode() {
    check(&in_repository("fixtures/cases/threads/tasks_in_all_modes.cpp"), CLANG, "-fsanitize=thread");
}

#[test]
fn an_exception_leaks_nothing() {
    check(
        &in_repository("fixtures/sanitizers/exceptions.cpp"),
        GCC,
        &format!("{ADDRESSES} -Wall -Wextra -Werror"),
    );
}

#[test]
fn virtual_calls_and_downcasts_are_clean() {
    check(&in_repository("fixtures/cases/classes/virtual_calls.cpp"), CLANG, ADDRESSES);
    check(&in_repository("fixtures/cases/classes/downcasts.cpp"), GCC, ADDRESSES);
}

/// Those that need none of CUDA, OpenMP and MPI.
#[test]
#[ignore = "`ci/test --all` runs it"]
fn all_cases_are_clean() {
    let entries = fs::read_dir(in_repository("fixtures/cases")).unwrap().map(|entry| entry.unwrap().path());
    let mut command = runner(GCC, &format!("-O1 {ADDRESSES}"));
    command.args(
        entries.filter(|group| {
            group.is_dir() && !["cuda", "openmp", "mpi"].iter().any(|own| group.ends_with(own))
        }),
    );
    command
        .env("GRADSMITH_PRECOMPILED", Path::new(env!("CARGO_TARGET_TMPDIR")).join("precompiled-sanitized"));
    run(&mut command).unwrap_or_else(|failure| panic!("{failure}"));
}

fn check(case: &Path, compiler: &str, flags: &str) {
    run(runner(compiler, flags).arg(case)).unwrap_or_else(|failure| panic!("{failure}"));
}

fn runner(compiler: &str, flags: &str) -> Command {
    let mut command = run_cases(compiler);
    command.arg(format!("--flags={flags}"));
    command
}
