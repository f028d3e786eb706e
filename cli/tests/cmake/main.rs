//! `add_gradients()` with the real CMake, build tools and compilers.

mod build_tree;
#[path = "../support/cuda.rs"]
mod cuda;
mod library;
mod settings;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/tools.rs"]
mod tools;

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use build_tree::BuildTree;
use support::{GRADSMITH, in_repository};

const HEADING: &str =
    "cmake_minimum_required(VERSION 3.22)\nproject(small CXX)\nfind_package(Gradsmith 0.1 REQUIRED)\n";

/// A program that prints the slope of its function `f` at 3.
fn printing_slope_of(f: &str) -> String {
    let main = "int main() { double slope = 0; f_grad(3, &slope); std::printf(\"%g\", slope); }";
    format!("#include <cstdio>\n#include \"app_gradients.h\"\n{f}\n{main}\n")
}

#[test]
fn less_usual_projects_work_through_fetch_content() {
    let tree = BuildTree::copy_of("corners");
    let checkout = format!("-DGRADSMITH_CHECKOUT={}", in_repository("").display());
    tree.configure("Unix Makefiles", &[&checkout, &format!("-DGRADSMITH_EXECUTABLE={GRADSMITH}")]);
    tree.build();
    assert_eq!(tree.output_of("corners"), "compared 2, failed 0\n");

    tree.edit("made.cpp.in", "3 * x", "x * x");
    tree.edit("late.cpp", "x * x", "x / (1 + x)");
    tree.build();
    assert_eq!(tree.output_of("corners"), "compared 2, failed 0\n");

    tree.edit("libraries/hidden.cpp", "void warn", "double rate = 2.5;\nvoid warn");
    tree.edit("libraries/hidden.cpp", "2.5 * x", "rate * x");
    let failure = tree.try_build().unwrap_err();
    assert!(failure.contains("hidden.cpp:8:") && failure.contains("the variable `rate`"), "{failure}");
}

#[test]
fn derivatives_cross_between_cxx_and_cuda_with_nvcc() {
    let nvcc = cuda::nvcc();
    let tree = BuildTree::copy_of("cuda");
    tree.configure("Unix Makefiles", &[&format!("-DCMAKE_CUDA_COMPILER={}", nvcc.display())]);
    // Two charges, each at a distance of 5: the slope in y is -2 * charge * 4 / 5³.
    tree.build();
    assert_eq!(tree.output_of("orbit"), "-0.128 -1.28 6\n");
    tree.edit("field.cu", "CHARGE * rsqrt", "(CHARGE + 1) * rsqrt");
    tree.build();
    assert_eq!(tree.output_of("orbit"), "-0.192 -1.92 6\n");
    assert!(tree.build().is_empty());
}

#[test]
fn the_watch_target_regenerates_and_ends_when_the_requests_change() {
    let tree = BuildTree::empty();
    tree.write(
        "CMakeLists.txt",
        &format!("{HEADING}add_executable(app app.cpp)\nadd_gradients(app GRADIENTS f)\n"),
    );
    tree.write("app.cpp", &printing_slope_of("double f(double x) { return x * x; }"));
    tree.configure("Unix Makefiles", &[]);

    let mut watch =
        tree.build_command("app_watch").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (stdout, (sender, lines)) = (BufReader::new(watch.stdout.take().unwrap()), mpsc::channel());
    thread::spawn(move || stdout.lines().map_while(Result::ok).for_each(|line| _ = sender.send(line)));
    let await_pass =
        || while !lines.recv_timeout(Duration::from_secs(120)).unwrap().contains("1 of 1 unit") {};
    let unit = || fs::read_to_string(tree.path("build/app.gradsmith/out/units/app.grad.cpp")).unwrap();
    await_pass();
    let before = unit();
    tree.edit("app.cpp", "x * x", "x * x * x");
    await_pass();
    let watched = unit();
    tree.build();
    let (built, printed) = (unit(), tree.output_of("app"));

    tree.edit("CMakeLists.txt", "GRADIENTS f", "GRADIENTS f \"other=f(x)\"");
    tree.build();
    let complaint = String::from_utf8(watch.wait_with_output().unwrap().stderr).unwrap();
    assert!(complaint.contains("start the watch again"), "{complaint}");
    assert!(before != watched && watched == built);
    assert_eq!(printed, "27");
}

#[test]
fn a_library_without_the_call_is_differenced_only_if_that_is_asked_for() {
    let tree = BuildTree::named("it's $5 (é)");
    let targets =
        "add_library(plain plain.cpp)\nadd_executable(app app.cpp)\ntarget_link_libraries(app plain)\n";
    tree.write("CMakeLists.txt", &format!("{HEADING}{targets}add_gradients(app GRADIENTS f)\n"));
    tree.write("plain.cpp", "double cube(double x) { return x * x * x; }\n");
    tree.write(
        "app.cpp",
        &printing_slope_of("double cube(double);\ndouble f(double x) { return 2 * cube(x); }"),
    );
    tree.configure("Ninja", &[]);
    assert!(tree.try_build().unwrap_err().contains("cannot differentiate through `cube`"));
    tree.edit("CMakeLists.txt", "GRADIENTS", "NUMERICAL_FALLBACK EXACT_ORDER GRADIENTS");
    assert!(tree.try_build().unwrap().contains("app.cpp:4:33: warning:"));
    assert_eq!(tree.output_of("app"), "54");
}

#[test]
fn mistakes_are_told_at_configure_time() {
    let tree = BuildTree::empty();
    tree.write("app.cpp", "int main() {}\n");
    for (lines, complaint) in [
        ("add_gradients(absent)", "there is no target"),
        ("add_library(headers INTERFACE)\nadd_gradients(headers)", "compiles no sources"),
        ("add_executable(app app.cpp)\nadd_gradients(app \"f(x)\")", "Write add_gradients"),
        // This system has no generator that cannot be served.
        ("add_executable(app app.cpp)\nset(CMAKE_GENERATOR Xcode)\nadd_gradients(app)", "cannot serve"),
    ] {
        tree.write("CMakeLists.txt", &format!("{HEADING}{lines}\n"));
        let failure = tree.try_configure("Ninja", &[]).unwrap_err();
        assert!(failure.split_whitespace().collect::<Vec<_>>().join(" ").contains(complaint), "{failure}");
    }
}

#[test]
fn a_new_header_changes_a_function_and_its_derivative_together() {
    for generator in ["Ninja", "Unix Makefiles"] {
        let tree = BuildTree::empty();
        let lists = "enable_language(C)\ninclude_directories(local defaults)\n\
                     add_library(library library.cpp)\nadd_gradients(library)\n\
                     add_executable(app app.cpp own.cpp plain.c typed.c)\ntarget_link_libraries(app library)\n\
                     set_source_files_properties(typed.c PROPERTIES LANGUAGE CXX)\nadd_gradients(app GRADIENTS f)\n";
        tree.write("CMakeLists.txt", &format!("{HEADING}{lists}"));
        ["local", "defaults"].iter().for_each(|folder| fs::create_dir(tree.path(folder)).unwrap());
        tree.write("defaults/config.h", "#define K 2\n");
        for (file, name, factor) in [
            ("library.cpp", "a", "1"),
            ("own.cpp", "b", "10"),
            ("plain.c", "c", "100"),
            ("typed.c", "d", "1000 * sizeof 'a'"),
        ] {
            tree.write(
                file,
                &format!("#include <config.h>\ndouble {name}(double x) {{ return K * x * {factor}; }}\n"),
            );
        }
        let f = "double a(double), b(double), d(double);\nextern \"C\" double c(double);\n\
                 double f(double x) { return a(x) + b(x) + c(x) + d(x); }";
        tree.write("app.cpp", &printing_slope_of(f).replace("\"%g\", slope", "\"%g %g\", slope, f(1)"));
        tree.configure(generator, &[]);
        tree.build();
        assert_eq!(tree.output_of("app"), "2222 2222");
        tree.write("local/config.h", "#define K 5\n");
        tree.build();
        assert_eq!(tree.output_of("app"), "5555 5555");
        assert_eq!(tree.build(), [""; 0]);
    }
}
