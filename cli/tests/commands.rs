//! The commands as a user meets them: the real binary, Clang and compiler, on tiny projects.

#[path = "support/folder.rs"]
mod folder;

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::Command;

use folder::{Folder, assert_in_order, run};

/// Prints the slope of x² at 3.
const SQUARE: &str = r#"#include "clad/Differentiator/Differentiator.h"
#include <cstdio>
namespace model {
double square(double x) { return x * x; }
}
int main() {
  double slope = 0;
  clad::gradient(model::square).execute(3.0, &slope);
  std::printf("%g\n", slope);
}
"#;

const NO_REQUEST: &str = "int main() {}\n";
/// It looks like a request, so it is parsed.
const NOT_CXX: &str = "int broken = clad::gradient;\n";

#[test]
fn build_makes_a_program_that_computes_the_gradient() {
    let folder = Folder::with(&[("model.cpp", SQUARE)]);
    let printed = folder.run("build -o bin/fit -- -Wall -Wextra -lm", 0);
    assert_eq!(printed.stderr, "");
    assert_eq!(folder.output_of("bin/fit"), "6\n");
    assert_eq!(folder.read("model.cpp"), SQUARE);
}

#[test]
fn build_links_c_sources_and_libraries_and_passes_flags_on() {
    let main =
        "#include <cstdio>\n#include \"parts.h\"\nint main() { std::printf(\"%d\", c() + archived() + N); }";
    let folder = Folder::with(&[
        ("app/main.cc", main),
        ("app/part.c", "int c(void) { int class = 100; return class; }"),
        ("headers/parts.h", "extern \"C\" int c(); extern \"C\" int archived();"),
        ("archived.c", "int archived(void) { return 20; }"),
    ]);
    run(Command::new("cc").args(["-c", "archived.c"]).current_dir(&folder.0), 0);
    run(Command::new("ar").args(["rcs", "libarchived.a", "archived.o"]).current_dir(&folder.0), 0);
    let printed = folder.run("build app -o sum -- -larchived -L . -std=c++17 -Werror -I headers -DN=3", 0);
    assert_eq!(printed.stderr, "");
    assert_eq!(folder.output_of("sum"), "123");
}

#[test]
fn build_reports_a_failed_link() {
    let folder = Folder::with(&[("main.cpp", "int absent(); int main() { return absent(); }")]);
    let printed = folder.run("build -o program --json", 1);
    assert_in_order(&printed.stderr, &["absent"]);
    assert_ne!(printed.json()["errors"], 0);
    assert!(!folder.has("program"));
}

#[test]
fn build_does_not_overwrite_a_source() {
    let folder = Folder::with(&[("main.cpp", NO_REQUEST), ("main.h", "")]);
    symlink("main.cpp", folder.path("link")).unwrap();
    for program in ["main.cpp", "./main.cpp", "link", "main.h"] {
        assert_in_order(&folder.run(&format!("build -o {program}"), 2).stderr, &["would overwrite"]);
    }
    assert_eq!(folder.read("main.cpp"), NO_REQUEST);
}

#[test]
fn a_generated_unit_compiles_as_generate_says() {
    let folder = Folder::with(&[("my src/model.cpp", SQUARE)]);
    let unit = "gradsmith-out/my src/model.grad.cpp";
    assert_in_order(&folder.run("generate", 0).stdout, &["wrote", unit, "-Igradsmith-out/include"]);
    assert_in_order(&folder.read(unit), &["#include \"../../my src/model.cpp\""]);
    run(Command::new("c++").args(["-Igradsmith-out/include", unit, "-o", "fit"]).current_dir(&folder.0), 0);
    assert_eq!(folder.output_of("fit"), "6\n");
}

#[test]
fn a_unit_is_written_only_when_it_differs_and_goes_with_its_request() {
    let folder = Folder::with(&[("model.cpp", SQUARE)]);
    let inode = || fs::metadata(folder.path("model.grad.cpp")).unwrap().ino();
    let generate = || folder.run("generate --out . --json", 0).counts();
    assert_eq!(generate(), [1, 1, 1, 0]);
    let first = inode();
    assert_eq!(generate(), [0, 0, 0, 0]);
    assert_eq!(inode(), first);

    folder.write("model.cpp", NO_REQUEST);
    assert_eq!(generate(), [0, 0, 0, 0]);
    assert!(!folder.has("model.grad.cpp"));
}

#[test]
fn sources_of_one_name_get_a_unit_each_even_outside_the_working_folder() {
    let folder = Folder::with(&[("a/m.cpp", SQUARE), ("a/m.cc", SQUARE), ("b/m.CPP", SQUARE)]);
    let mut command = folder.gradsmith("generate . m.cpp ../b/m.CPP --out ../out --json");
    assert_eq!(run(command.current_dir(folder.path("a")), 0).json()["written"], 3);
    for unit in ["out/a/m.grad.cpp", "out/a/m.grad.cc", "out/b/m.grad.CPP"] {
        assert!(folder.has(unit), "{unit}");
    }
}

#[test]
fn hidden_folders_and_build_trees_are_not_searched() {
    let folder = Folder::with(&[
        ("-main.cpp", SQUARE),
        (".git/a.cpp", NOT_CXX),
        ("build/CMakeCache.txt", ""),
        ("build/a.cpp", NOT_CXX),
        ("plain.c", NOT_CXX),
    ]);
    symlink("nowhere", folder.path("compile_commands.json")).unwrap();
    assert_eq!(folder.run("generate --json", 0).json()["parsed"], 1);
}

#[test]
fn one_run_reports_the_errors_of_all_sources_in_order() {
    let unknown_parameter = SQUARE.replace("(model::square)", "(model::square, \"nope\")");
    let folder = Folder::with(&[("a.cpp", &unknown_parameter), ("b.cpp", NOT_CXX), ("c.cpp", SQUARE)]);
    let printed = folder.run("generate --json -j 3", 1);
    let parts =
        ["a.cpp:8:", ": error: ", "nope", "    8 |   clad::gradient", "^", "help: ", "b.cpp:1:14: error: "];
    assert_in_order(&printed.stderr, &parts);
    assert_eq!(printed.counts(), [3, 1, 1, 2]);
    assert!(!folder.has("gradsmith-out/a.grad.cpp") && folder.has("gradsmith-out/c.grad.cpp"));
}

#[test]
fn a_line_that_clang_quotes_is_not_counted_as_an_error() {
    let folder = Folder::with(&[("a.cpp", &SQUARE.replace("x * x", r#"nope("a.cpp: error: ")"#))]);
    assert_eq!(folder.run("generate --json", 1).json()["errors"], 1);
}

#[test]
fn files_of_the_users_in_the_output_folder_are_left_alone() {
    let header = "vendor/include/clad/Differentiator/Differentiator.h";
    let folder = Folder::with(&[("model.cpp", SQUARE), ("out/model.grad.cpp", "mine"), (header, "mine")]);
    for out in ["out", "vendor"] {
        assert_in_order(
            &folder.run(&format!("generate model.cpp --out {out}"), 1).stderr,
            &["is in the way"],
        );
    }
    folder.write("model.cpp", NO_REQUEST);
    folder.run("generate model.cpp --out out", 0);
    assert_eq!([folder.read("out/model.grad.cpp"), folder.read(header)], ["mine", "mine"]);
}

#[test]
fn a_source_that_cannot_be_included_is_refused() {
    let folder = Folder::with(&[("a\"b.cpp", SQUARE)]);
    assert_in_order(&folder.run("generate", 1).stderr, &["cannot be spelled in an #include", "help: rename"]);
    assert!(!folder.has("gradsmith-out/a\"b.grad.cpp"));
}

#[test]
fn bad_paths_are_named() {
    let folder = Folder::with(&[("docs/notes.txt", "")]);
    let printed = folder.run("generate absent.cpp docs/notes.txt", 1);
    assert_in_order(
        &printed.stderr,
        &["cannot read absent.cpp", "docs/notes.txt is not a C, C++ or CUDA source"],
    );
    assert_in_order(&folder.run("generate docs", 1).stderr, &["no sources were found in `docs`"]);
    symlink("..", folder.path("docs/up")).unwrap();
    assert_in_order(&folder.run("generate", 1).stderr, &["docs/up: error: this link leads back"]);
}

#[test]
fn clang_parses_what_gcc_would_compile() {
    let source = "#include <omp.h>\nnamespace clad { int gradient; }\n#include <cstddef>\n\
                  static_assert(__cplusplus == 201402L && sizeof(1.0) == sizeof(float), \"\");";
    let folder = Folder::with(&[("main.cpp", source)]);
    let flags = "-fopenmp -fipa-pta -fno-gnu-unique -Wlogical-op -Werror -fsingle-precision-constant -MD -lm";
    let mut command = folder.gradsmith(&format!("generate -- {flags}"));
    assert_eq!(run(command.env("CXX", "g++ -std=c++14"), 0).stderr, "");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2, "only the output folder is new");
}

#[test]
fn a_mistyped_flag_is_an_error() {
    let folder = Folder::with(&[("main.cpp", NO_REQUEST)]);
    assert_in_order(&folder.run("generate -- -fopnemp", 1).stderr, &["given flags", "-fopnemp"]);
}

#[test]
fn show_prints_the_ir_after_each_stage() {
    let source = "#include <clad/Differentiator/Differentiator.h>\n\
                  double power(double x, int n) { double y = 1; for (int i = 0; i < n; ++i) y *= x; return y; }\n\
                  auto gradient = clad::gradient(power, \"x\");\n";
    let folder = Folder::with(&[("model.cpp", source)]);
    let stages: [(&str, &[&str], &str); 6] = [
        ("--ir=lower", &["function @power(", "= local", "loop {"], "for %"),
        ("--ir=optimise", &["function @power(", "for %i in 0..%n"], "local"),
        ("--ir=linearise", &["%d_x: double)", "for %i", "chain"], "for_descending"),
        (
            "--ir=transpose",
            &["function @power_grad_0(", "for %i", "push", "for_descending", "pop"],
            "reserve",
        ),
        ("--ir=plan", &["function @power_grad_0(", "reserve", "for_descending"], "push"),
        ("--ir", &["function @power_grad_0(", "reserve", "for_descending", "accumulate %d_x"], "push"),
    ];
    for (flag, present, absent) in stages {
        let text = folder.run(&format!("show power {flag} model.cpp"), 0).stdout;
        assert_in_order(&text, present);
        assert!(!text.contains(absent), "{text}");
        let parsed = gradsmith_ir::parse("shown.ir", &text).unwrap();
        gradsmith_ir::verify_all(&parsed.module, &parsed.functions, parsed.functions.keys()).unwrap();
    }
    assert_in_order(&folder.run("show power --ir=emit", 2).stderr, &["emit", "lower", "final"]);
}

#[test]
fn show_prints_a_derivative_by_any_of_its_names_and_writes_nothing() {
    let folder = Folder::with(&[("model.cpp", SQUARE)]);
    let shown = folder.run("show square_grad", 0).stdout;
    assert_in_order(&shown, &["derivative of model::square", "square_grad", "for the reverse sweep"]);
    for name in ["square", "model::square"] {
        assert_eq!(folder.run(&format!("show {name} model.cpp"), 0).stdout, shown);
    }
    assert_in_order(&folder.run("show cube", 1).stderr, &["`cube`", "square_grad (of model::square)"]);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}

#[test]
fn doctor_lists_what_it_found() {
    let printed = Folder::with(&[]).run("doctor", 0);
    assert_in_order(&printed.stdout, &["ok      Clang", "ok      C++ compiler", "ok      C++ headers"]);
}

#[test]
fn a_missing_compiler_comes_with_what_to_install() {
    let folder = Folder::with(&[("main.cpp", NO_REQUEST)]);
    let doctor = run(folder.gradsmith("doctor").env_remove("CXX").env("PATH", folder.path("empty")), 1);
    assert_in_order(&doctor.stdout, &["no C++ compiler was found", "apt-get install g++"]);
    let build = run(folder.gradsmith("build -o program --json").env("CXX", "./absent++"), 1);
    assert_in_order(&build.stderr, &["`./absent++`, named by CXX", "apt-get install g++"]);
    assert_eq!(build.json()["errors"], 1);
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::with(&[]);
    for arguments in ["", "derive", "build", "show", "generate -j 0", "generate -O2"] {
        assert_in_order(&folder.run(arguments, 2).stderr, &["--help"]);
    }
}

#[test]
fn a_closed_stdout_is_no_error() {
    let folder = Folder::with(&[("main.cpp", NO_REQUEST)]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(run(folder.gradsmith("generate").stdout(writer), 0).stderr, "");
}

#[test]
fn a_precompiled_header_serves_other_output_folders_and_follows_its_inputs() {
    let source = "#include \"clad/Differentiator/Differentiator.h\"\n\
                  double f(double x) { return kFactor * x * x; }\n\
                  int main() { std::printf(\"%g\", clad::differentiate(f).execute(3)); }\n";
    // It has no guard, so it must be read only once.
    let folder = Folder::with(&[("a.cpp", source), ("forced.h", "constexpr double kFactor = 1;\n")]);
    let build = |out: &str, status| {
        folder.run(
            &format!("build a.cpp -o a --json --out {out} --precompiled kept -- -include forced.h"),
            status,
        )
    };
    let precompiled = || {
        let files =
            std::fs::read_dir(folder.path("kept/.gradsmith")).unwrap().map(|entry| entry.unwrap().path());
        files.filter(|path| path.extension().is_some_and(|ending| ending == "pch" || ending == "gch")).count()
    };
    for out in ["first", "second"] {
        build(out, 0);
        assert_eq!((folder.output_of("a"), precompiled()), ("6".into(), 2));
    }
    assert_eq!(build("second", 0).json()["compiled"], 0);
    folder.run("generate a.cpp --out plain -- -include forced.h", 0);
    assert_eq!(folder.read("second/a.grad.cpp"), folder.read("plain/a.grad.cpp"));

    folder.edit("forced.h", "1", "2");
    build("second", 0);
    assert_eq!((folder.output_of("a"), precompiled()), ("12".into(), 4));

    for entry in std::fs::read_dir(folder.path("kept/.gradsmith")).unwrap().map(|entry| entry.unwrap().path())
    {
        if entry.extension().is_some_and(|ending| ending != "inputs") {
            std::fs::write(entry, "damaged").unwrap();
        }
    }
    folder.edit("a.cpp", "x * x", "x");
    build("second", 0);
    assert_eq!(folder.output_of("a"), "2");
    let remade = fs::read_dir(folder.path("kept/.gradsmith")).unwrap().flatten();
    assert_eq!(remade.filter(|entry| entry.metadata().unwrap().len() > 1 << 20).count(), 2);
    folder.edit("a.cpp", "kFactor", "kAbsent");
    assert!(build("second", 1).stderr.starts_with("a.cpp:2:29: error:"));
}
