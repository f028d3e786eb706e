//! Builds and runs several programs as one source, and narrows a failure down to one of them.

use std::fs;

use tempfile::TempDir;

use crate::build::build_and_run;
use crate::program::Program;
use crate::support::in_repository;

const MAIN_HEAD: &str = r#"#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "clad/Differentiator/Differentiator.h"
#include "harness.hpp"

namespace plain {
using real = double;
#include "prelude.hpp"
#include "programs.hpp"
}

namespace dual {
using real = oracle::Dual;
#include "prelude.hpp"
#include "programs.hpp"
}
"#;

pub struct Toolchain {
    pub compiler: &'static str,
    pub flags: &'static [&'static str],
}

pub struct Failure<'a> {
    programs: &'a [Program],
    folder: TempDir,
    output: String,
}

/// Halves a failing batch for as long as a half fails alone.
pub fn smallest_failure<'a>(programs: &'a [Program], toolchain: &Toolchain) -> Option<Failure<'a>> {
    let folder = tempfile::Builder::new().prefix("gradsmith-random-").tempdir().unwrap();
    let output = check(programs, toolchain, &folder).err()?;
    let failure = Failure { programs, folder, output };
    if programs.len() == 1 {
        return Some(failure);
    }
    let (front, back) = programs.split_at(programs.len() / 2);
    smallest_failure(front, toolchain).or_else(|| smallest_failure(back, toolchain)).or(Some(failure))
}

impl Failure<'_> {
    pub fn keep_and_describe(self) -> String {
        format!(
            "{}\n{}\nRepeat with GRADSMITH_TEST_SEED={} GRADSMITH_TEST_PROGRAMS={}. The sources are in {}",
            joined_text(self.programs),
            self.output,
            self.programs[0].seed,
            self.programs.len(),
            self.folder.keep().display(),
        )
    }
}

fn check(programs: &[Program], toolchain: &Toolchain, folder: &TempDir) -> Result<String, String> {
    let folder = folder.path();
    for header in ["dual.hpp", "harness.hpp", "prelude.hpp"] {
        fs::copy(in_repository("fixtures/random").join(header), folder.join(header)).unwrap();
    }
    fs::write(folder.join("programs.hpp"), joined_text(programs)).unwrap();
    let checks: String = programs.iter().map(check_call).collect();
    let source = folder.join("main.cpp");
    fs::write(&source, format!("{MAIN_HEAD}\nint main() {{\n{checks}  return harness::done();\n}}\n"))
        .unwrap();
    build_and_run(&source, folder, toolchain.compiler, &[&["-std=c++17", "-w"], toolchain.flags].concat())
}

fn joined_text(programs: &[Program]) -> String {
    programs.iter().map(|program| program.text.as_str()).collect()
}

fn check_call(program: &Program) -> String {
    let Program { namespace, forward_entry, .. } = program;
    format!(
        r#"  harness::check("{namespace}", dual::{namespace}::f, dual::{namespace}::carry, plain::{namespace}::carry,
                 clad::gradient(plain::{namespace}::f, "a, b, x"),
                 clad::differentiate(plain::{namespace}::{forward_entry}, "a"));
"#
    )
}
