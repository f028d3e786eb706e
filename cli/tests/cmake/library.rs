//! The sample with a library and programs: built, edited and built again, with each generator.

use std::fs;

use serde_json::Value;

use crate::build_tree::BuildTree;
use crate::support::{CLANG, GCC, run};

/// The sample's constants. From them, what it must print follows in closed form.
struct Model {
    stiffness: f64,
    rest_length: f64,
    weight: f64,
}

impl Model {
    const AS_WRITTEN: Self = Self { stiffness: 5.0, rest_length: 1.0, weight: 2.0 };

    fn check(&self, tree: &BuildTree) {
        let force = |length: f64| {
            let stretch = length - self.rest_length;
            self.stiffness * (2.0 * stretch + 4.0 * stretch.powi(3))
        };
        let chain = [2.0 - force(2.0), force(2.0) - force(3.0), force(3.0)];
        let calibration =
            self.stiffness * [2, 4].map(|n| (2.0 - self.rest_length).powi(n)).iter().sum::<f64>();
        let [a, b, c] = chain.map(|slope| self.weight * slope);
        let file = tree.path("apps/fit.cpp");
        let c = c + calibration * 4.0 * 6.0f64.powi(3);
        assert_eq!(tree.output_of("fit"), format!("{a} {b} {c}\n2\n{}\n", file.display()));
        let rate = self.stiffness * (2.0 + 12.0 * (2.0 - self.rest_length).powi(2));
        let changes = format!("{} {} 0", 2.0 + rate, -rate);
        assert_eq!(tree.output_of("probe"), format!("{} {} {}\n{changes}\n", chain[0], chain[1], chain[2]));
    }
}

const NOTHING: [&str; 0] = [];

fn build_and_edit(tree: &BuildTree) -> Model {
    let mut model = Model::AS_WRITTEN;
    tree.build();
    model.check(tree);
    assert_eq!(tree.build(), NOTHING);

    // A header that only the library includes, and through the generator a header of the program's.
    tree.edit("physics/src/spring.h", "1.0", "0.0");
    model.rest_length = 0.0;
    tree.build();
    model.check(tree);

    // A file's first request. The library's build does not depend on its users.
    let request = "#include <cstdio>\n#include \"clad/Differentiator/Differentiator.h\"\n\
                   static const int shown = std::printf(\"%g\\n\", clad::differentiate(penalty).execute(2));\n";
    tree.edit("apps/penalty.cpp", "double penalty", &format!("{request}double penalty"));
    assert_eq!(tree.build(), ["fit", "penalty.grad.cpp.o"]);
    assert!(tree.output_of("fit").starts_with("32\n"));
    tree.edit("apps/penalty.cpp", request, "");

    // A flag, and a unit that has gone missing.
    tree.edit("physics/CMakeLists.txt", "STIFFNESS=5", "STIFFNESS=7");
    model.stiffness = 7.0;
    tree.build();
    model.check(tree);
    let units = tree.path("build/fit.gradsmith").join(tree.config.unwrap_or("out")).join("units");
    fs::remove_file(units.join("apps/fit.grad.cpp")).unwrap();
    assert_eq!(tree.build(), ["fit", "fit.grad.cpp.o"]);
    fs::remove_dir_all(tree.path("build/probe.gradsmith")).unwrap();
    tree.build();
    model.check(tree);
    assert_eq!(tree.build(), NOTHING);
    model
}

#[test]
fn ninja() {
    let tree = BuildTree::copy_of("library");
    tree.configure("Ninja", &[&format!("-DCMAKE_CXX_COMPILER={GCC}")]);
    let model = build_and_edit(&tree);
    assert!(tree.try_build().unwrap().contains("no work to do"));

    let database = fs::read_to_string(tree.path("build/compile_commands.json")).unwrap();
    let entries: Vec<Value> = serde_json::from_str(&database).unwrap();
    let original =
        entries.iter().find(|entry| entry["file"] == tree.path("apps/penalty.cpp").to_str().unwrap());
    let command = original.unwrap()["command"].as_str().unwrap();
    assert!(
        ["-DPOWER=4", "-DWEIGHT=2", "physics/include"].iter().all(|flag| command.contains(flag)),
        "{command}"
    );

    // An error stops this build and the next, at the user's line.
    tree.edit("physics/CMakeLists.txt", "add_gradients(drag)", "");
    for _ in 0..2 {
        let failure = tree.try_build().unwrap_err();
        let error = "chain.cpp:12:18: error: cannot differentiate through `drag`";
        assert!(failure.contains(error) && failure.contains("add_gradients"), "{failure}");
    }
    tree.edit(
        "physics/CMakeLists.txt",
        "add_gradients(physics)",
        "add_gradients(physics)\nadd_gradients(drag)",
    );
    tree.build();
    model.check(&tree);
}

#[test]
#[ignore = "`ci/test --all` runs it"]
fn makefiles_with_a_shared_library() {
    let tree = BuildTree::copy_of("library");
    tree.configure("Unix Makefiles", &["-DBUILD_SHARED_LIBS=ON", &format!("-DCMAKE_CXX_COMPILER={GCC}")]);
    let model = build_and_edit(&tree);

    run(&mut tree.build_command("clean")).unwrap();
    assert!(!tree.path("build/fit.gradsmith/out").exists() && !tree.path("build/fit").exists());
    tree.build();
    model.check(&tree);
}

#[test]
#[ignore = "`ci/test --all` runs it"]
fn ninja_multi_config_with_clang() {
    let mut tree = BuildTree::copy_of("library");
    tree.configure("Ninja Multi-Config", &[&format!("-DCMAKE_CXX_COMPILER={CLANG}")]);
    tree.config = Some("Debug");
    let model = build_and_edit(&tree);

    tree.config = Some("Release");
    tree.build();
    Model { weight: 3.0, ..model }.check(&tree);
    run(&mut tree.build_command("clean")).unwrap();
    assert!(!tree.path("build/fit.gradsmith/Release").exists());
    tree.config = Some("Debug");
    assert_eq!(tree.build(), NOTHING);
    model.check(&tree);
}
