//! Work is skipped where it can be, and no change is missed.

use std::fs;
use std::process::{Command, Stdio};

use crate::folder::{Folder, assert_in_order, run};
use crate::sample::{MAIN, POWER_UNIT, build_and_check, chain, project, units};

const GENERATE: &str = "generate --json -- -Iinclude";

#[test]
fn an_edit_costs_only_what_depends_on_it() {
    let folder = chain();
    let generate = || folder.run(GENERATE, 0).counts();
    assert_eq!(generate(), [3, 1, 2, 0]);
    assert_eq!(generate(), [0, 0, 0, 0]);

    folder.edit("power.cpp", "double power", "// Moves the lines.\ndouble power");
    folder.edit("include/order.h", "2", "2  // Quadratic.");
    folder.edit("idle.cpp", "return x", "return -x");
    assert_eq!(generate(), [0, 0, 0, 0]);

    folder.edit("power.cpp", "return 1", "return 2");
    assert_eq!(generate(), [1, 0, 0, 0]);

    let callee = folder.read(POWER_UNIT);
    folder.edit("model.cpp", "x + power", "x * power");
    assert_eq!(generate(), [1, 1, 1, 0]);
    assert_eq!(folder.read(POWER_UNIT), callee);

    fs::remove_file(folder.path(POWER_UNIT)).unwrap();
    assert_eq!(generate(), [0, 0, 1, 0]);

    fs::remove_file(folder.path("main.cpp")).unwrap();
    assert_eq!(folder.run(GENERATE, 0).json()["removed"], 2);
    assert!(units(&folder, "gradsmith-out").is_empty());
}

#[test]
fn a_comment_costs_nothing_for_a_gradient_of_arrays() {
    let folder = Folder::with(&[("model.cpp", "double f(const double* x) { return x[0] * x[1]; }\n")]);
    let generate = || folder.run("generate --json --gradient f", 0).counts();
    assert_eq!(generate(), [1, 1, 1, 0]);
    folder.edit("model.cpp", "double f", "// Moves the lines.\ndouble f");
    assert_eq!(generate(), [0, 0, 0, 0]);
}

#[test]
fn headers_that_change_or_shadow_others_reach_the_program() {
    let folder = chain();
    let build = || build_and_check(&folder, "-- -Inew -Iinclude -Wall -Wextra");
    build();
    folder.edit("include/order.h", "2", "3");
    assert_eq!(build(), [1, 1, 2, 0]);
    // Clang did not look in this folder, which was not there.
    folder.write("new/order.h", "#define ORDER 4\n");
    assert_eq!(build()[1], 1);

    folder.edit("idle.cpp", "return x", "return -x");
    assert_eq!(
        folder.run("build -o program --json -- -Inew -Iinclude -Wall -Wextra", 0).json()["compiled"],
        1
    );
}

#[test]
fn a_failed_assertion_names_the_line_that_it_has_moved_to() {
    let model = "#include <cassert>\ndouble model(double x) {\n  assert(x > 1);\n  return x * x;\n}\n";
    let folder = project(&[("main.cpp", MAIN), ("model.cpp", model)]);
    folder.run("generate", 0);
    folder.edit("model.cpp", "double model", "// A comment.\ndouble model");
    folder.run("build -o program", 0);
    let output = Command::new(folder.path("program")).current_dir(&folder.0).output().unwrap();
    assert_in_order(&String::from_utf8_lossy(&output.stderr), &["model.cpp:4:", "x > 1"]);
}

#[test]
fn runs_at_once_a_damaged_cache_and_another_build_of_the_tool_give_the_same_units() {
    let folder = chain();
    let start = || folder.gradsmith(GENERATE).stdout(Stdio::null()).spawn().unwrap();
    for mut child in [start(), start(), start()] {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(folder.run(GENERATE, 0).counts(), [0, 0, 0, 0]);

    for (number, entry) in fs::read_dir(folder.path("gradsmith-out/.gradsmith")).unwrap().enumerate() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        match (number % 2, bytes.last_mut()) {
            (0, Some(last)) => *last ^= 1,
            _ => bytes.truncate(bytes.len() / 2),
        }
        fs::write(path, bytes).unwrap();
    }
    assert_eq!(folder.run(GENERATE, 0).counts(), [3, 1, 0, 0]);

    // A copy made in this process could still be open in another test's child, and then would not run.
    run(Command::new("cp").arg(env!("CARGO_BIN_EXE_gradsmith")).arg(folder.path("rebuilt")), 0);
    let mut rebuilt = Command::new(folder.path("rebuilt"));
    assert_eq!(run(rebuilt.args(GENERATE.split(' ')).current_dir(&folder.0), 0).counts(), [3, 1, 0, 0]);
}

#[test]
fn a_second_checkout_gets_the_same_units_and_all_its_objects_from_ccache() {
    let cache = Folder::with(&[]);
    let checkouts = [(chain(), 1), (chain(), 4)].map(|(folder, jobs)| {
        folder.edit("model.cpp", "{ return", "{ assert(x > 0); return");
        folder.edit("model.cpp", "double power", "#include <cassert>\ndouble power");
        let mut build = folder.gradsmith(&format!("build -o program -j {jobs} --launcher ccache -- -I"));
        run(build.arg(folder.path("include")).env("CCACHE_DIR", cache.0.path()), 0);
        assert_eq!(folder.output_of("program"), "compared 1, failed 0\n");
        units(&folder, "gradsmith-out")
    });
    assert_eq!(checkouts[0], checkouts[1]);
    let statistics =
        run(Command::new("ccache").arg("--print-stats").env("CCACHE_DIR", cache.0.path()), 0).stdout;
    let count = |names: &[&str]| -> u32 {
        let fields = statistics.lines().filter_map(|line| line.split_once('\t'));
        fields.filter(|(name, _)| names.contains(name)).map(|(_, count)| count.parse::<u32>().unwrap()).sum()
    };
    assert_eq!([count(&["cache_miss"]), count(&["direct_cache_hit", "preprocessed_cache_hit"])], [4, 4]);
}

#[test]
fn a_terminal_gets_progress_and_a_summary_and_a_pipe_gets_plain_lines() {
    let folder = chain();
    // The bar appears only on a long run.
    folder.write("slow", "sleep 0.5; exec \"$@\"");
    let command = "\"$GRADSMITH\" build -o program -j 2 --launcher 'sh slow' -- -Iinclude";
    let mut terminal = Command::new("script");
    terminal.args(["-qec", command, "/dev/null"]).current_dir(&folder.0);
    terminal.env("GRADSMITH", env!("CARGO_BIN_EXE_gradsmith")).env("TERM", "xterm").env("SHELL", "/bin/sh");
    let shown = run(terminal.env_remove("NO_COLOR"), 0).stdout;
    assert_in_order(
        &shown,
        &["compiling [", "/4", "\x1b[2K3 sources parsed, 1 request derived", "4 files compiled"],
    );
    assert_eq!(shown.lines().count(), 1, "{shown}");

    fs::remove_file(folder.path(POWER_UNIT)).unwrap();
    let piped = folder.run("generate -- -Iinclude", 0);
    assert_in_order(&piped.stdout, &["wrote gradsmith-out/power.grad.cpp (for power.cpp)\n", "1 of 2 units"]);
    assert_eq!(piped.stderr, "");
}
