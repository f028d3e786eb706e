//! The derivative is that of the program that the compiler builds, however that is told what to do.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::folder::{Folder, assert_in_order, run};
use crate::sample::SLOPE_PRINTER;

const GCC: &str = "g++";
const CLANG: &str = "clang++-19";

const SCALED: &str = "#ifndef SCALE\n#define SCALE 1\n#endif\ndouble model(double x) { return SCALE * x; }\n";

fn project(model: &str) -> Folder {
    Folder::with(&[("main.cpp", SLOPE_PRINTER), ("model.cpp", model), ("three/scale.h", "#define SCALE 3\n")])
}

fn build(folder: &Folder, compiler: &str, arguments: &str) -> Command {
    let mut command = folder.gradsmith(&format!("build -o program --gradient model {arguments}"));
    command.env("CXX", compiler);
    command
}

#[track_caller]
fn slope(folder: &Folder, build: &mut Command) -> String {
    assert_eq!(run(build, 0).stderr, "");
    folder.output_of("program")
}

/// Its flags come from a file, so that the script itself never changes.
fn wrap(folder: &Folder, compiler: &str, flags: &str) -> &'static str {
    folder.write("flags", flags);
    if !folder.has("wrapper") {
        // A script that this process wrote could still be open in another test's child, and then would not run.
        folder.write("wrapper.sh", &format!("#!/bin/sh\nexec {compiler} $(cat flags) \"$@\"\n"));
        run(Command::new("cp").args(["wrapper.sh", "wrapper"]).current_dir(&folder.0), 0);
        fs::set_permissions(folder.path("wrapper"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    "./wrapper"
}

#[test]
fn flags_for_the_preprocessor_alone_are_followed() {
    for compiler in [GCC, CLANG] {
        let folder = project(SCALED);
        for (flags, expected) in [
            ("-Wp,-include,three/scale.h", "3"),
            ("-Wp,-I.,-DSCALE=4", "4"),
            ("-Xpreprocessor -D -Xpreprocessor SCALE=5", "5"),
            ("--define-macro=SCALE=6", "6"),
        ] {
            assert_eq!(
                slope(&folder, &mut build(&folder, compiler, &format!("-- {flags}"))),
                expected,
                "{flags}"
            );
        }
    }
}

#[test]
fn what_a_wrapper_adds_is_followed() {
    let model = "#if __has_include(<scale.h>)\n#include <scale.h>\n#endif\n#ifndef SCALE\n#define SCALE 1\n#endif
        enum Small { one };
        double model(double x) { return (SCALE + (char(-1) > 0) * 10 + sizeof(Small) * 100 + __cplusplus / 202000 * 1000) * x; }";
    for compiler in [GCC, CLANG] {
        let folder = project(model);
        folder.write("two/scale.h", "#define SCALE 2\n");
        for (added, given, expected) in [
            ("-DSCALE=5 -std=c++17", "", "405"),
            ("-DSCALE=6 -std=c++17", "", "406"),
            ("-DSCALE=6 -std=c++17", "-USCALE", "401"),
            ("-Ithree -funsigned-char -fshort-enums -std=c++20", "-Itwo", "1113"),
            ("-include three/scale.h -std=c++17", "", "403"),
        ] {
            let mut build = build(&folder, wrap(&folder, compiler, added), &format!("-- {given}"));
            assert_eq!(slope(&folder, &mut build), expected, "{compiler} {added} {given}");
        }
    }
}

#[test]
fn spec_files_configuration_files_and_the_environment_are_followed() {
    let folder = project(&format!("#if __has_include(<scale.h>)\n#include <scale.h>\n#endif\n{SCALED}"));
    for scale in ["4", "5"] {
        folder.write("own.specs", &format!("*cpp:\n+ -DSCALE={scale}\n"));
        assert_eq!(slope(&folder, &mut build(&folder, GCC, "-- -specs=own.specs")), scale);
    }
    folder.write("own.cfg", "-DSCALE=6\n");
    assert_eq!(slope(&folder, &mut build(&folder, CLANG, "-- --config=./own.cfg")), "6");
    assert_eq!(slope(&folder, build(&folder, GCC, "").env("CPATH", "three")), "3");
}

#[test]
fn a_c_file_is_read_as_cxx_if_it_is_compiled_as_that() {
    let folder = Folder::with(&[
        ("main.cpp", SLOPE_PRINTER),
        ("model.c", "double model(double x) { return sizeof('a') * x; }\n"),
    ]);
    assert_eq!(slope(&folder, &mut build(&folder, GCC, "")), "4");
    assert_eq!(slope(&folder, &mut build(&folder, GCC, "-- -x c++")), "1");
    assert_eq!(slope(&folder, build(&folder, GCC, "").env("CC", GCC)), "1");
    for (command, expected) in [("gcc -x c++", "1"), (CLANG, "1"), ("g++ -x c", "4")] {
        let entry =
            format!(r#"[{{"directory": ".", "file": "model.c", "command": "{command} -w -c model.c"}}]"#);
        folder.write("compile_commands.json", &entry);
        assert_eq!(slope(&folder, build(&folder, "", "-p .").env_remove("CC")), expected, "{command}");
    }
}

#[test]
fn a_header_that_a_macro_names_may_be_hidden_by_a_new_one() {
    let main = SLOPE_PRINTER
        .replace("slope);\n}", "slope * 10 + model(1));\n}")
        .replace("int main", "double model(double);\nint main");
    let folder = project("double gain(double);\ndouble model(double x) { return gain(x); }\n");
    folder.write("main.cpp", &main);
    folder.write(
        "gain.cpp",
        "#define NAME <scale.h>\n#include NAME\ndouble gain(double x) { return SCALE * x; }\n",
    );
    assert_eq!(slope(&folder, &mut build(&folder, GCC, "-- -Itwo -Ithree")), "33");
    folder.write("two/scale.h", "#define SCALE 2\n");
    assert_eq!(slope(&folder, &mut build(&folder, GCC, "-- -Itwo -Ithree")), "22");
}

const WEAK: &str =
    "__attribute__((weak)) double gain(double x) { return x; }\ndouble model(double x) { return gain(x); }\n";
const STRONG: &str = "double gain(double x) { return 3 * x; }\n";

#[test]
fn a_weak_function_is_overridden_from_a_librarys_header() {
    let folder = project(WEAK);
    folder.write("vendor/gain.h", STRONG);
    folder.write("vendored.cpp", "#include <gain.h>\n");
    assert_eq!(slope(&folder, &mut build(&folder, GCC, "-- -isystem vendor")), "3");
}

#[test]
fn a_weak_function_is_not_overridden_from_another_program() {
    let folder = Folder::with(&[
        ("main.cpp", &format!("{WEAK}{SLOPE_PRINTER}")),
        ("tool.cpp", &format!("{STRONG}#ifndef AS_LIBRARY\nint main() {{}}\n#endif\n")),
    ]);
    folder.run("generate --gradient model", 0);
    let compile = ["-Igradsmith-out/include", "gradsmith-out/main.grad.cpp", "-o", "program"];
    run(Command::new(GCC).args(compile).current_dir(&folder.0), 0);
    assert_eq!(folder.output_of("program"), "1");
    assert_eq!(slope(&folder, &mut build(&folder, GCC, "-- -DAS_LIBRARY")), "3");
}

#[test]
fn an_object_that_overrides_a_weak_function_is_refused() {
    let folder = project(WEAK);
    for (text, object) in [(STRONG, "strong.o"), (&*format!("__attribute__((weak)) {STRONG}"), "weak.o")] {
        folder.write("gain.txt", text);
        run(Command::new(GCC).args(["-c", "-xc++", "gain.txt", "-o", object]).current_dir(&folder.0), 0);
    }
    let printed = run(&mut build(&folder, GCC, "-- strong.o"), 1);
    assert_in_order(&printed.stderr, &["strong.o: error: ", "weak function", "gain", "help: "]);
    assert!(!folder.has("program"));
    assert_eq!(slope(&folder, &mut build(&folder, GCC, "-- weak.o")), "1");
}
