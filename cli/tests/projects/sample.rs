//! Small projects whose programs check their own derivatives against finite differences.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use walkdir::WalkDir;

use crate::folder::Folder;

/// Checks the gradient of `model`, which another source defines.
pub const MAIN: &str = r#"#include "clad/Differentiator/Differentiator.h"
#include "check.hpp"
double model(double x);
int main() {
  double x = 0.7, dx = 0;
  clad::gradient(model).execute(x, &dx);
  CHECK_SLOPE(dx, x, model(x));
  return check::done();
}
"#;

/// Prints the slope of `model` at 1. It needs `--gradient model`, and is quick to build, as it includes nothing.
pub const SLOPE_PRINTER: &str = r#"extern "C" int printf(const char*, ...);
extern "C" void model_grad(double, double*);
int main() {
  double slope = 0;
  model_grad(1, &slope);
  printf("%g", slope);
}
"#;

const MODEL: &str = "double power(double x);\ndouble model(double x) { return x + power(x); }\n";

/// It has a loop, so it is not inlined, and gets a unit of its own.
pub const POWER: &str = "#include <order.h>
double power(double x) {
  double product = 1;
  for (int i = 0; i < ORDER; ++i) product *= x + i;
  return product;
}
int unrelated() { return 1; }
";

pub const POWER_UNIT: &str = "gradsmith-out/power.grad.cpp";

pub fn project(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(files);
    folder.write("check.hpp", include_str!("../../../fixtures/cases/check.hpp"));
    folder
}

/// `main.cpp` calls `model.cpp`, which calls `power.cpp`. It needs `-Iinclude`.
pub fn chain() -> Folder {
    project(&[
        ("main.cpp", MAIN),
        ("model.cpp", MODEL),
        ("power.cpp", POWER),
        ("include/order.h", "#define ORDER 2\n"),
        ("idle.cpp", "double idle(double x) { return x; }\n"),
    ])
}

/// Builds the program, and has it check itself. Returns the counts of the pass.
#[track_caller]
pub fn build_and_check(folder: &Folder, arguments: &str) -> [u64; 4] {
    let printed = folder.run(&format!("build -o program --json {arguments}"), 0);
    assert_eq!(printed.stderr, "");
    assert_eq!(folder.output_of("program"), "compared 1, failed 0\n");
    printed.counts()
}

/// The text of each unit in the output folder `out`, which a watcher may be changing.
pub fn units(folder: &Folder, out: &str) -> BTreeMap<PathBuf, String> {
    let out = folder.path(out);
    let files = WalkDir::new(&out).into_iter().flatten().map(walkdir::DirEntry::into_path);
    files
        .filter(|path| path.extension() == Some("cpp".as_ref()))
        .filter_map(|path| Some((path.strip_prefix(&out).ok()?.to_owned(), fs::read_to_string(&path).ok()?)))
        .collect()
}

/// The command as a program such as `prlimit` would run it.
pub fn through(program: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(program[0]);
    outer.args(&program[1..]).arg(command.get_program()).args(command.get_args());
    outer.current_dir(command.get_current_dir().unwrap());
    outer
}
