//! Whatever goes wrong in a run, it says why, and the next one gives what a cold run would.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Instant;

use walkdir::WalkDir;

use crate::folder::{Folder, assert_in_order, run};
use crate::random::{Random, setting};
use crate::sample::{SLOPE_PRINTER, through};

const BUILD: &str = "build -o program --json -j 1 --gradient model";

/// Its program prints the slope of `factor * x * x` at 1.
fn parabola() -> Folder {
    let model = format!(
        "#include \"factor.h\"\ndouble model(double x) {{ return FACTOR * x * x; }}\n{SLOPE_PRINTER}"
    );
    Folder::with(&[("model.cpp", &model), ("factor.h", "#define FACTOR 1\n")])
}

/// All but the cache's entries, which hold times.
fn contents(folder: &Folder, out: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    let out = folder.path(out);
    let files = WalkDir::new(&out).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let is_entry = |path: &PathBuf| {
        path.file_stem().is_some_and(|stem| stem.len() == 32) && !path.to_string_lossy().contains("draft")
    };
    files
        .filter(|path| path.is_file() && !is_entry(path))
        .map(|path| (path.strip_prefix(&out).unwrap().to_owned(), fs::read(&path).unwrap()))
        .collect()
}

#[track_caller]
fn assert_recovers(folder: &Folder, slope: usize) {
    folder.run(BUILD, 0);
    assert_eq!(folder.output_of("program"), slope.to_string());
    _ = fs::remove_dir_all(folder.path("cold"));
    folder.run("generate --gradient model --out cold", 0);
    let (warm, cold) = (contents(folder, "gradsmith-out"), contents(folder, "cold"));
    assert!(warm == cold, "{:?} differs from {:?}", warm.keys(), cold.keys());
}

#[test]
fn a_kill_at_any_moment_leaves_nothing_that_the_next_run_trusts() {
    let (random, folder, temporary) =
        (Random::new(setting("GRADSMITH_TEST_SEED", 0)), parabola(), Folder::with(&[]));
    // The loop gives it a unit of its own, which must match the other.
    folder.write(
        "sum.cpp",
        "#include \"factor.h\"\n\
         double sum(double x) { double s = 0; for (int i = 0; i < FACTOR; ++i) s += x * x; return s; }\n",
    );
    folder.edit("model.cpp", "{ return FACTOR * x * x; }", "{ double sum(double); return sum(x); }");
    let started = Instant::now();
    folder.run(BUILD, 0);
    let whole_run = started.elapsed();
    for draft in ["gradsmith-out/include/.gradsmith-draft-a.h", "gradsmith-out/.gradsmith/.gradsmith-draft-a"]
    {
        folder.write(draft, "cut sh");
    }
    let save = || {
        let factor = random.between(2, 9);
        folder.write("factor.h", &format!("#define FACTOR {factor}\n"));
        factor
    };
    for _ in 0..setting("GRADSMITH_TEST_KILLS", 2) {
        let mut factor = save();
        let mut child =
            folder.gradsmith(BUILD).env("TMPDIR", temporary.0.path()).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(whole_run.mul_f64(random.below(1000) as f64 / 1000.0));
        child.kill().unwrap();
        child.wait().unwrap();
        if random.one_in(2) {
            factor = save();
        }
        assert_recovers(&folder, 2 * factor);
        if random.one_in(4) {
            _ = fs::remove_dir_all(folder.path("gradsmith-out/include"));
        }
    }
}

#[test]
fn a_compiler_that_outlives_a_killed_run_cannot_spoil_the_next() {
    let folder = parabola();
    let wait_for = |file: &str| format!("timeout 120 sh -c 'until [ -e {file} ]; do sleep 0.02; done'");
    // It writes its object just after the next run's compiler has.
    folder.write(
        "late",
        &format!(
            "\"$@\"; for object; do :; done; mv \"$object\" old; kill -9 $PPID; {}; cp old \"$object\"; touch done",
            wait_for("go")
        ),
    );
    folder.write("overtaken", &format!("\"$@\" && touch go && {}", wait_for("done")));
    let killed =
        folder.gradsmith(&format!("{BUILD} --launcher 'sh late'")).env("TMPDIR", folder.path("")).status();
    assert_eq!(killed.unwrap().code(), None);
    folder.edit("factor.h", "1", "3");
    folder.run(&format!("{BUILD} --launcher 'sh overtaken'"), 0);
    assert_eq!(folder.output_of("program"), "6");
}

#[test]
fn a_linker_that_outlives_a_killed_run_cannot_spoil_the_next() {
    let folder = parabola();
    folder.write(
        "late",
        "#!/bin/sh\nc++ \"$@\" || exit\ncase \" $* \" in *' -c '*) ;; *'.o '*)\n\
         for output; do :; done; cp \"$output\" old; echo \"$output\" >output; kill -9 $PPID;; esac\n",
    );
    run(Command::new("chmod").arg("+x").arg(folder.path("late")), 0);
    let killed =
        folder.gradsmith(BUILD).env("CXX", folder.path("late")).env("TMPDIR", folder.path("")).status();
    assert_eq!(killed.unwrap().code(), None);
    folder.edit("factor.h", "1", "3");
    folder.run(BUILD, 0);
    let output = fs::read_to_string(folder.path("output")).unwrap();
    fs::copy(folder.path("old"), folder.path(output.trim_end())).unwrap();
    assert_eq!(folder.output_of("program"), "6");
}

#[test]
fn a_save_between_deriving_and_compiling_is_not_built_into_the_program() {
    let folder = parabola();
    let build = |status| folder.run(&format!("{BUILD} --launcher 'sh editor'"), status);
    folder.edit("model.cpp", "printf(\"%g\",", "printf(\"%d %g\", FACTOR,");
    folder.write("editor", "[ ! -e saved ] || mv saved factor.h; exec \"$@\"");
    folder.write("saved", "#define FACTOR 3\n");
    assert_eq!(build(0).json()["compiled"], 2);
    assert_eq!(folder.output_of("program"), "3 6");

    // A save counts even if it is undone at once, and passes are not repeated for ever.
    folder.edit("model.cpp", "%d %g", "%d, %g");
    folder.write("editor", "cp factor.h kept; echo '#define FACTOR 4' >factor.h; mv kept factor.h");
    assert_in_order(&build(1).stderr, &["error: ", "changed during the run", "help: "]);
    assert_eq!(folder.output_of("program"), "3 6");
}

#[test]
fn a_full_disk_and_a_read_only_folder_are_named() {
    let folder = parabola();
    let with_room_for = |bytes: usize| {
        let printed =
            run(&mut through(&["prlimit", &format!("--fsize={bytes}")], &folder.gradsmith(BUILD)), 1);
        assert!(!printed.stderr.contains("internal error"), "{}", printed.stderr);
        printed.stderr
    };
    assert_in_order(
        &with_room_for(100),
        &["cannot write gradsmith-out/include/", "too large", "help: make room"],
    );
    assert_in_order(&with_room_for(200_000), &["gradsmith-exporter: File too large", "help: set TMPDIR"]);
    folder.run("generate --gradient model", 0);
    fs::remove_file(folder.path("gradsmith-out/model.grad.cpp")).unwrap();
    assert_in_order(&with_room_for(100), &["cannot write gradsmith-out/model.grad.cpp: File too large"]);
    assert!(!folder.has("gradsmith-out/model.grad.cpp"));

    let chmod = |mode| run(Command::new("chmod").args(["-R", mode]).arg(folder.path("gradsmith-out")), 0);
    let is_root = folder.path("").metadata().unwrap().uid() == 0;
    let as_anyone: &[&str] = if is_root { &["setpriv", "--bounding-set=-dac_override"] } else { &["env"] };
    chmod("a-w");
    let refused = run(&mut through(as_anyone, &folder.gradsmith(BUILD)), 1);
    chmod("u+w");
    assert_in_order(
        &refused.stderr,
        &["gradsmith-out", "Permission denied", "help: make that folder writable"],
    );
    assert_recovers(&folder, 2);
}

#[test]
fn a_crash_of_clang_or_of_the_compiler_is_told_and_not_kept() {
    let folder = parabola();
    folder.run(BUILD, 0);
    let build = |options: &str| {
        run(&mut through(&["prlimit", "--core=0"], &folder.gradsmith(&format!("{BUILD} {options}"))), 1)
    };
    folder.write("factor.h", "#pragma clang __debug crash\n");
    assert_in_order(&build("").stderr, &["model.cpp: error: ", "Clang crashed (signal: "]);

    folder.write("factor.h", "#define FACTOR 2\n");
    // The last object is still there, and must not be linked.
    assert_in_order(&build("--launcher true").stderr, &[".o", "No such file"]);
    folder.write("crash", "for object; do :; done; echo half >\"$object\"; kill -SEGV $$");
    assert_in_order(&build("--launcher 'sh crash'").stderr, &["model.grad.cpp: error: ", "SIGSEGV"]);
    assert_recovers(&folder, 4);
}
