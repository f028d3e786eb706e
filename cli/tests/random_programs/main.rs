//! Compares the derivatives of random C++ functions with dual numbers.
//!
//! Each program comes from one seed. `GRADSMITH_TEST_SEED` is the first seed, and
//! `GRADSMITH_TEST_PROGRAMS` the number of programs for each compiler.

mod batch;
#[path = "../support/build.rs"]
mod build;
mod control;
mod declarations;
mod expressions;
mod kernels;
mod program;
#[path = "../support/random.rs"]
mod random;
mod statements;
#[path = "../support/mod.rs"]
mod support;
mod writer;

use batch::Toolchain;
use program::Program;
use random::setting;
use support::{CLANG, GCC};

const DEFAULT_PROGRAMS: u64 = 50;
/// Programs in one source, which share the time of parsing the standard headers.
const BATCH_SIZE: usize = 25;

#[test]
fn gcc_optimised() {
    check_programs(&Toolchain { compiler: GCC, flags: &["-O1"] }, 0, Program::generate);
}

#[test]
fn clang_sanitized() {
    let flags = &["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];
    check_programs(&Toolchain { compiler: CLANG, flags }, DEFAULT_PROGRAMS, Program::generate);
}

#[test]
fn kernels_in_the_widest_lanes() {
    check_programs(&Toolchain { compiler: GCC, flags: &["-O1", "-march=native"] }, 0, kernels::generate);
}

fn check_programs(toolchain: &Toolchain, default_seed: u64, generate: fn(u64) -> Program) {
    let first = setting("GRADSMITH_TEST_SEED", default_seed);
    let count = setting("GRADSMITH_TEST_PROGRAMS", DEFAULT_PROGRAMS);
    assert!(count > 0, "GRADSMITH_TEST_PROGRAMS must be at least 1");
    let programs: Vec<Program> = (first..first + count).map(generate).collect();
    for batch in programs.chunks(BATCH_SIZE) {
        if let Some(failure) = batch::smallest_failure(batch, toolchain) {
            panic!("{}", failure.keep_and_describe());
        }
    }
}
