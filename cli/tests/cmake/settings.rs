//! Settings of real builds that change what CMake hands on.

use crate::build_tree::BuildTree;
use crate::{HEADING, printing_slope_of, tools};

/// The slope of `f` at 3 is 36.
fn with_library(settings: &str) -> BuildTree {
    let tree = BuildTree::empty();
    let targets = "add_library(physics STATIC physics.cpp)\nadd_gradients(physics)\nadd_executable(app app.cpp)\n\
                   target_link_libraries(app PRIVATE physics)\nadd_gradients(app GRADIENTS f)\n";
    tree.write("CMakeLists.txt", &format!("{HEADING}{targets}{settings}\n"));
    tree.write(
        "physics.cpp",
        "struct Spring { double stiffness; int coils; int count() const; } spring{2, 3};\n\
         __attribute__((noinline)) int Spring::count() const { return coils; }\n\
         double energy(double x) { return spring.count() * spring.stiffness * x * x; }\n",
    );
    tree.write(
        "app.cpp",
        &printing_slope_of("double energy(double);\ndouble f(double x) { return energy(x); }"),
    );
    tree
}

fn check(tree: &BuildTree, options: &[&str]) {
    tree.configure("Ninja", options);
    tree.build();
    assert_eq!(tree.output_of("app"), "36");
}

#[test]
fn link_time_optimisation_gives_no_warning() {
    let options = [
        "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON",
        "-DCMAKE_CXX_COMPILER=g++",
        "-DCMAKE_CXX_FLAGS=-O2 -Werror",
    ];
    check(&with_library(""), &options);
}

#[test]
fn a_librarys_computed_constants_are_computed_again() {
    let tree = with_library("set_target_properties(physics app PROPERTIES CXX_STANDARD 17)");
    tree.write(
        "physics.cpp",
        "#include <cmath>\nconst double kTwo = std::sqrt(4.0);\ninline const double kThree = std::cbrt(25 + kTwo);\n\
         struct Law { static inline const float kOne = std::exp(0.0); };\n\
         double energy(double x) { return kTwo * kThree * Law::kOne * x * x; }\n",
    );
    check(&tree, &[]);
}

#[test]
fn objects_may_end_in_obj() {
    check(&with_library(""), &["-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_CXX_COMPILER=g++"]);
}

#[test]
fn a_link_may_be_for_compiling_only_with_cmake4() {
    let mut tree = with_library(
        "add_library(headers INTERFACE)\ntarget_link_libraries(physics PRIVATE $<COMPILE_ONLY:headers>)",
    );
    tree.cmake = tools::installed("cmake4").join("bin/cmake");
    check(&tree, &[]);
}
