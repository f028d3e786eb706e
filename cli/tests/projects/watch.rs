//! `gradsmith watch`.

use std::fs;

use serde_json::json;

use crate::folder::Folder;
use crate::sample::{POWER, POWER_UNIT, chain, units};
use crate::watcher::Watcher;

/// Makes a change, and waits until the watcher's units are new, and those that `generate` gives.
#[track_caller]
fn follows(watcher: &Watcher, folder: &Folder, arguments: &str, change: impl FnOnce()) {
    let before = units(folder, "gradsmith-out");
    change();
    folder.run(&format!("generate --out expected {arguments}"), 0);
    let expected = units(folder, "expected");
    assert_ne!(before, expected);
    watcher.wait_for("the change", || units(folder, "gradsmith-out") == expected);
}

/// One that has ended stays listed, as Z, until it is collected.
fn is_alive(id: &str) -> bool {
    fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

#[test]
fn it_follows_saves_moves_bursts_and_headers_outside_the_root() {
    let (folder, outside) = (chain(), Folder::with(&[("order.h", "#define ORDER 2\n")]));
    let arguments = &format!("-- -Inew/headers -I'{}'", outside.0.path().display());
    let watcher = Watcher::start(&folder, arguments);
    let rename = |from, to| fs::rename(folder.path(from), folder.path(to)).unwrap();

    for sum in ["x - i", "x + 2 * i"] {
        follows(&watcher, &folder, arguments, || {
            folder.write("power.cpp~", &POWER.replace("x + i", sum));
            rename("power.cpp~", "power.cpp");
        });
    }
    follows(&watcher, &folder, arguments, || outside.edit("order.h", "2", "3"));
    follows(&watcher, &folder, arguments, || folder.write("new/headers/order.h", "#define ORDER 4\n"));
    follows(&watcher, &folder, arguments, || {
        fs::create_dir_all(folder.path("deep/down")).unwrap();
        rename("power.cpp", "deep/down/power.cpp");
    });
    follows(&watcher, &folder, arguments, || {
        fs::remove_dir_all(folder.path("deep")).unwrap();
        (0..200).for_each(|number| folder.write(&format!("deep/down/{number}.cpp"), "static int unused;"));
        folder.write("deep/down/power.cpp", POWER);
    });
    follows(&watcher, &folder, arguments, || folder.edit("deep/down/power.cpp", "x + i", "x / (1 + i)"));
    follows(&watcher, &folder, arguments, || fs::remove_file(folder.path("main.cpp")).unwrap());
}

#[test]
fn it_follows_the_compilation_database() {
    let folder = chain();
    let configure = |order: u32| {
        let entry = |file, flags: &str| json!({"directory": "..", "file": file, "command": format!("c++ {flags} -c {file}")});
        let entries = [entry("main.cpp", ""), entry("power.cpp", &format!("-Iinclude -DORDER={order}"))];
        folder.write("build/compile_commands.json", &json!(entries).to_string());
    };
    folder.write("include/order.h", "");
    folder.write("build/CMakeCache.txt", "");
    configure(2);
    let watcher = Watcher::start(&folder, "-p build");
    folder.write("build/compile_commands.json", "[");
    watcher.wait_for("the error", || watcher.stderr().contains("compile_commands.json is malformed"));
    follows(&watcher, &folder, "-p build", || configure(3));
}

#[test]
fn a_broken_save_keeps_the_units_and_exec_runs_after_good_passes_until_ctrl_c() {
    let folder = chain();
    folder.write("runs", "");
    let mut watcher = Watcher::start(&folder, "--exec 'sleep 600 & echo $! >> runs; wait' -- -Iinclude");
    let runs = || folder.read("runs").lines().map(String::from).collect::<Vec<_>>();
    watcher.wait_for("the command", || runs().len() == 1);

    let good = units(&folder, "gradsmith-out");
    folder.edit("power.cpp", "x + i", "x + typo");
    watcher.wait_for("the error", || watcher.stderr().contains("power.cpp:4:50: error: "));
    watcher.wait_for("its count", || watcher.passes().last().unwrap()["errors"] == 1);
    assert_eq!(units(&folder, "gradsmith-out"), good);
    assert!(runs().len() == 1 && is_alive(&runs()[0]));

    let old = folder.read(POWER_UNIT);
    folder.edit("power.cpp", "x + typo", "x - i");
    watcher.wait_for("the second run", || runs().len() == 2);
    assert_ne!(folder.read(POWER_UNIT), old);

    assert_eq!(watcher.interrupt(), Some(130));
    watcher.wait_for("the end of all commands", || !runs().iter().any(|id| is_alive(id)));
}

#[test]
fn ctrl_c_also_ends_the_compilers_of_a_build_that_exec_started() {
    let folder = chain();
    folder.write("compilers", "");
    folder.write("slow", "echo $$ >> compilers; exec sleep 600");
    let tool = shlex::try_quote(env!("CARGO_BIN_EXE_gradsmith")).unwrap();
    folder.write("build", &format!("{tool} build -o program -j 4 --launcher 'sh slow' -- -Iinclude"));
    let mut watcher = Watcher::start(&folder, "--exec 'sh build' -- -Iinclude");
    watcher.wait_for("the compilers", || folder.read("compilers").lines().count() == 4);
    watcher.interrupt();
    watcher.wait_for("their end", || !folder.read("compilers").lines().any(is_alive));
}
