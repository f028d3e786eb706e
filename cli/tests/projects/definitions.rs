//! Which sources are parsed, with which flags, and whose definition is taken.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::folder::{Folder, assert_in_order, run};
use crate::sample::{MAIN, build_and_check, chain, project};

const SQUARE: &str = "double model(double x) { return x * x; }\n";
const INVERSE: &str = "double model(double x) { return 1 / x; }\n";

#[test]
fn what_only_looks_like_a_request_is_not_parsed() {
    let source =
        "// clad::gradient(f)\nauto text = \"clad::gradient(f)\";\n#if 0\nclad::gradient(f);\n#endif\n";
    assert_eq!(Folder::with(&[("a.cpp", source)]).run("generate --json", 0).counts(), [0, 0, 0, 0]);
}

#[test]
fn two_definitions_are_named_until_folders_tell_their_programs_apart() {
    let folder = project(&[("a/main.cpp", MAIN), ("a/model.cpp", SQUARE), ("b/model.cpp", INVERSE)]);
    let printed = folder.run("generate -- -I.", 1);
    assert_in_order(
        &printed.stderr,
        &["a/main.cpp:6:", "error: `model`", "a/model.cpp, b/model.cpp", "help: "],
    );

    folder.write("b/main.cpp", MAIN);
    folder.run("generate -- -I.", 0);
    for name in ["a", "b"] {
        link_and_check(&folder, &[&format!("{name}/main.cpp"), &format!("{name}/model.cpp")]);
    }
}

#[test]
fn programs_share_the_unit_of_a_library_but_not_their_callbacks() {
    let library = "double hook(double x);
        double squares(double x) { for (int i = 0; i < 2; ++i) x *= x; return x; }
        double model(double x) { for (int i = 0; i < 2; ++i) x = hook(squares(x)); return x; }";
    let folder = project(&[
        ("a.cpp", &format!("{MAIN}double hook(double x) {{ return 2 * x; }}")),
        ("b.cpp", &format!("{MAIN}double hook(double x) {{ return 1 / (1 + x); }}")),
        ("library.cpp", library),
    ]);
    assert_eq!(folder.run("generate --json", 0).counts(), [3, 2, 3, 0]);
    for main in ["a.cpp", "b.cpp"] {
        link_and_check(&folder, &[main, "library.cpp"]);
    }
}

/// As the user's own build would: each source is replaced by its unit, if it has one.
fn link_and_check(folder: &Folder, sources: &[&str]) {
    let inputs = sources.iter().map(|&source| {
        let unit = format!("gradsmith-out/{}", source.replace(".cpp", ".grad.cpp"));
        if folder.has(&unit) { unit } else { source.to_owned() }
    });
    let flags = ["-I.", "-Igradsmith-out/include", "-Wall", "-Wextra", "-Werror", "-o", "program"];
    run(Command::new("c++").args(inputs).args(flags).current_dir(&folder.0), 0);
    assert_eq!(folder.output_of("program"), "compared 1, failed 0\n");
}

#[test]
fn a_definition_that_a_flag_renames_is_found() {
    let folder = project(&[("main.cpp", MAIN), ("model.cpp", &SQUARE.replace("model", "generic"))]);
    build_and_check(&folder, "-- -Dgeneric=model");
}

#[test]
fn a_definition_that_a_macro_names_is_found_for_a_static_callback() {
    let model = "double twice(double (*step)(double), double x);
        static double square(double x) { return x * x; }
        double model(double x) { return twice(square, x); }";
    let library = "#define API(name) name\ndouble API(twice)(double (*step)(double), double x) { return step(step(x)); }";
    let main = MAIN.replace("double model", "extern \"C\" double model");
    build_and_check(&project(&[("main.cpp", &main), ("model.c", model), ("library.c", library)]), "");
}

#[test]
fn a_definition_that_a_macro_names_is_found_though_no_error_names_it() {
    let header = "typedef struct { double* data; } View;\n#define API(name) name\n";
    let model = "View view_of(double* data);
        double model(double x) { double own[2] = {x, x * x}; return view_of(own).data[1]; }";
    let library = "View API(view_of)(double* data) { View view = {data}; return view; }";
    let main = MAIN.replace("double model", "extern \"C\" double model");
    let [model, library] = [model, library].map(|code| format!("{header}{code}"));
    build_and_check(&project(&[("main.cpp", &main), ("model.c", &model), ("library.c", &library)]), "");
}

#[test]
fn a_table_is_sought_first_where_its_name_is_spelled() {
    let header = "struct Method { double (*step)(double); };\nextern const Method* quick;\n";
    let table = "static double square(double x) { return x * x; }
        static const Method own = {square};
        const Method* quick = &own;";
    let folder = project(&[
        ("main.cpp", &format!("{MAIN}{header}double model(double x) {{ return quick->step(x); }}")),
        ("quick.cpp", &format!("{header}{table}")),
        ("other.cpp", "#define DEFINE(n) int other_##n() { return n; }\nDEFINE(1)\n"),
    ]);
    assert_eq!(build_and_check(&folder, "")[0], 2);
}

#[test]
fn the_static_state_of_a_c_source_is_refused_with_the_way_out() {
    let source = "static double scale = 1;\nvoid set(double value) { scale = value; }\n\
                  double model(double x) { return scale * x; }\n";
    let main = MAIN.replace("double model", "extern \"C\" double model");
    let folder = project(&[("main.cpp", &main), ("model.c", source)]);
    let parts = ["model.c:3:33: error: ", "`scale`", "main.cpp:6:", "help: ", "`static`"];
    assert_in_order(&folder.run("generate", 1).stderr, &parts);
    folder.edit("model.c", "static ", "");
    build_and_check(&folder, "");
}

#[test]
fn cmakes_database_gives_each_source_its_flags_and_its_target() {
    let lists = r#"cmake_minimum_required(VERSION 3.21)
        project(fit CXX)
        add_executable(fit main.cpp "my model.cpp")
        add_library(rival rival.cpp)
        set_source_files_properties("my model.cpp" PROPERTIES
            COMPILE_DEFINITIONS "GAIN=(1 + 2)" COMPILE_OPTIONS "-fipa-pta;@${CMAKE_SOURCE_DIR}/more.rsp")"#;
    let folder = project(&[
        ("CMakeLists.txt", lists),
        ("more.rsp", "-DOFFSET=4"),
        ("main.cpp", MAIN),
        ("my model.cpp", "double model(double x) { return GAIN * x / (x + OFFSET); }"),
        ("rival.cpp", INVERSE),
    ]);
    let arguments = ["-S.", "-Bbuild", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_CXX_COMPILER=g++"];
    run(Command::new("cmake").args(arguments).current_dir(&folder.0), 0);
    assert_eq!(folder.run("generate -p build --json", 0).counts(), [2, 1, 1, 0]);
    folder.write("more.rsp", "-DOFFSET=5");
    assert_eq!(build_and_check(&folder, "-p build main.cpp 'my model.cpp'"), [1, 1, 1, 0]);
}

#[test]
fn a_bad_database_or_source_is_named() {
    let folder = chain();
    let failure = |arguments| folder.run(arguments, 1).stderr;
    assert_in_order(&failure("generate -p build"), &["build/compile_commands.json cannot be read"]);
    for text in ["[{", r#"[{"directory": ".", "file": "main.cpp"}]"#] {
        folder.write("build/compile_commands.json", text);
        assert_in_order(&failure("generate -p build"), &["error: build/compile_commands.json "]);
    }
    // Permissions would not stop root.
    fs::remove_file(folder.path("main.cpp")).unwrap();
    symlink("gone.cpp", folder.path("main.cpp")).unwrap();
    assert_in_order(&failure("generate"), &["main.cpp: error: cannot be read"]);
}
