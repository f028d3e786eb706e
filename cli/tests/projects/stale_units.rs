//! A unit that the user's own build compiles holds the right derivatives, or does not compile.

use std::process::Command;

use crate::folder::{Folder, run};
use crate::sample::SLOPE_PRINTER;

const COMPILERS: [&str; 2] = ["g++", "clang++-19"];

const MODEL: &str = r#"#include "gain.h"
#ifdef __clang__
#define QUICK inline __attribute__((always_inline, nodebug))
#else
#define QUICK inline
#endif
double offset(double x);
QUICK double shape(double x) {
#if LEVEL > 2
  x *= 100;
#endif
  return GAIN * x;
}
double model(double x) { return shape(x) + offset(x); }
void report() {
#ifdef VERBOSE
  printf("déjà vu");
#endif
}
"#;

/// The slope is `GAIN + 10`. `offset` is inlined, so its source has no unit.
fn project() -> Folder {
    Folder::with(&[
        ("main.cpp", &format!("{SLOPE_PRINTER}{MODEL}")),
        ("gain.h", "#pragma once\n#ifndef GAIN\n#define GAIN 2\n#endif\n"),
        ("offset.cpp", "double offset(double x) {\n#ifdef FLAT\n  x = 0;\n#endif\n  return 10 * x;\n}\n"),
    ])
}

fn generate(folder: &Folder, compiler: &str, flags: &str) {
    run(folder.gradsmith(&format!("generate --gradient model -- {flags}")).env("CXX", compiler), 0);
}

/// The slope, or the errors.
fn compile(folder: &Folder, compiler: &str, flags: &str) -> Result<String, String> {
    let inputs = "-std=c++14 -Wall -Wextra -pedantic -Werror -Igradsmith-out/include gradsmith-out/main.grad.cpp offset.cpp";
    let mut command = Command::new(compiler);
    command.args(shlex::split(&format!("{inputs} {flags} -o program")).unwrap());
    let output = command.current_dir(&folder.0).output().unwrap();
    let errors = || String::from_utf8_lossy(&output.stderr).into_owned();
    output.status.success().then(|| folder.output_of("program")).ok_or_else(errors)
}

#[track_caller]
fn assert_refused(result: Result<String, String>, complaint: &str) {
    assert!(result.as_ref().is_err_and(|errors| errors.contains(complaint)), "{result:?}");
}

#[test]
fn only_the_macros_that_a_derivative_depends_on_must_stay() {
    let folder = project();
    generate(&folder, "g++", "");
    assert_eq!(compile(&folder, "clang++-19", "-DVERBOSE -DLEVEL=1 -DNDEBUG -O1").unwrap(), "12");
    for (flag, name) in [("-DGAIN=5", "GAIN"), ("-DLEVEL=3", "LEVEL"), ("-DFLAT", "FLAT")] {
        assert_refused(compile(&folder, "g++", flag), &format!("gradsmith: {name} has changed"));
    }
    for compiler in COMPILERS {
        generate(&folder, compiler, r#"'-DGAIN=(sizeof("\"") + 0.5)'"#);
        assert_eq!(compile(&folder, compiler, r#"'-DGAIN=(sizeof("\"") + 0.5)'"#).unwrap(), "12.5");
        for flag in ["", "-DGAIN=2.75"] {
            assert_refused(compile(&folder, compiler, flag), "gradsmith: GAIN has changed");
        }
    }
}

#[test]
fn a_formula_for_one_compiler_is_not_compiled_by_the_other() {
    let folder = project();
    folder.write(
        "gain.h",
        "#ifdef __clang__\nconstexpr int GAIN = 3;\n#else\nconstexpr int GAIN = 2;\n#endif\n",
    );
    generate(&folder, "g++", "");
    assert_refused(compile(&folder, "clang++-19", ""), "gradsmith: __clang__ has changed");
}

#[test]
fn an_edit_of_any_length_calls_for_generating_again() {
    for (compiler, complaint) in
        COMPILERS.into_iter().zip(["has_changed_so_generate_again", "has changed, so generate again"])
    {
        let folder = project();
        for (file, old, new) in
            [("main.cpp", "GAIN * x", "GAIN * x * 7"), ("gain.h", "2", "3"), ("offset.cpp", "10", "20")]
        {
            generate(&folder, compiler, "");
            folder.edit(file, old, new);
            assert_refused(compile(&folder, compiler, ""), complaint);
        }
        generate(&folder, compiler, "");
        assert_eq!(compile(&folder, compiler, "-g").unwrap(), "41");
        let program = std::fs::read(folder.path("program")).unwrap();
        assert!(!String::from_utf8_lossy(&program).contains("#ifndef GAIN"));

        // A unit that an error has left as it was is not vouched for.
        folder.edit("gain.h", "GAIN 3", "GAIN 4");
        run(folder.gradsmith("generate --gradient model -- -Dshape=1").env("CXX", compiler), 1);
        assert_refused(compile(&folder, compiler, ""), complaint);
    }
}

#[test]
fn gcc_notices_that_it_finds_another_header() {
    let folder = project();
    std::fs::remove_file(folder.path("gain.h")).unwrap();
    folder.write("two/gain.h", "#define GAIN 2\n");
    folder.write("three/gain.h", "#define GAIN 3\n");
    generate(&folder, "g++", "-Itwo");
    assert_eq!(compile(&folder, "g++", "-Itwo -Ithree").unwrap(), "12");
    assert_refused(compile(&folder, "g++", "-Ithree -Itwo"), "has_changed_so_generate_again");
}

#[test]
fn a_copy_of_the_project_compiles_whatever_its_times_are() {
    let (folder, copy) = (project(), Folder::with(&[]));
    run(Command::new("touch").args(["-d", "yesterday", "main.cpp"]).current_dir(&folder.0), 0);
    generate(&folder, "g++", "");
    run(Command::new("cp").arg("-R").arg(folder.path(".")).arg(copy.path("")), 0);
    run(Command::new("touch").args(["-d", "last week", "gain.h"]).current_dir(&copy.0), 0);
    for compiler in COMPILERS {
        assert_eq!(compile(&copy, compiler, "").unwrap(), "12");
    }
}
