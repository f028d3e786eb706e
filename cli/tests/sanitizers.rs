//! Runs programs under the sanitizers. With `GRADSMITH_TEST_SANITIZE_ALL` set, every case that needs neither CUDA
//! nor OpenMP is run under them too.

mod support;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use support::{CLANG, GCC, GRADSMITH, in_repository, run};

const ADDRESSES: &str = "-fsanitize=address,undefined -fno-sanitize-recover=all";

#[test]
fn threads_share_a_gradient() {
    check(&in_repository("fixtures/sanitizers/threads.cpp"), CLANG, "-fsanitize=thread");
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
fn cases_are_clean() {
    let cases = in_repository("fixtures/cases");
    if env::var_os("GRADSMITH_TEST_SANITIZE_ALL").is_none() {
        check(&cases.join("classes/virtual_calls.cpp"), CLANG, ADDRESSES);
        return check(&cases.join("classes/downcasts.cpp"), GCC, ADDRESSES);
    }
    for group in fs::read_dir(cases).unwrap().map(|entry| entry.unwrap().path()) {
        if group.is_dir() && !group.ends_with("cuda") && !group.ends_with("openmp") {
            check(&group, GCC, &format!("-O1 {ADDRESSES}"));
        }
    }
}

fn check(cases: &Path, compiler: &str, flags: &str) {
    run(Command::new(in_repository("fixtures/run-cases"))
        .env("GRADSMITH", GRADSMITH)
        .env("CXX", compiler)
        .arg(cases)
        .args(["-v", &format!("--flags={flags}")]))
    .unwrap_or_else(|failure| panic!("{failure}"));
}
