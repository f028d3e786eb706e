//! `plan` and `watch` with no arguments, in a Cargo workspace.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{GRADSMITH, run};

fn manifest(name: &str, gradients: &str) -> String {
    format!(
        "[package]\nname = \"{name}\"\nedition = \"2024\"\n\n[package.metadata.gradsmith]\n\
         files = [\"cpp/f.h\"]\ndefines = [\"NAME=f\"]\ngradients = [{gradients}]\n"
    )
}

/// Both packages have an `f`, which only a pass for each tells apart.
fn workspace() -> TempDir {
    let root = TempDir::with_prefix("with space").unwrap();
    fs::write(root.path().join("Cargo.toml"), "[workspace]\nresolver = \"3\"\nmembers = [\"a\", \"b\"]\n")
        .unwrap();
    for (name, body) in [("a", "x * y"), ("b", "x / y")] {
        for (file, text) in [
            ("Cargo.toml", manifest(name, "\"f(x)\"")),
            ("src/lib.rs", String::new()),
            ("cpp/f.h", format!("inline double NAME(double x, double y) {{ return {body}; }}\n")),
        ] {
            let path = root.path().join(name).join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
    }
    root
}

fn gradsmith(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(GRADSMITH);
    command.args(arguments).current_dir(folder).env_remove("CARGO_TARGET_DIR");
    command
}

struct Stopped(Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        // A kill would leave its temporary folders.
        _ = Command::new("kill").arg(self.0.id().to_string()).status();
        _ = self.0.wait();
    }
}

#[test]
fn plan_covers_the_workspace_or_the_package_around_it() {
    let root = workspace();
    let plan = |folder: &str| run(&mut gradsmith(&root.path().join(folder), &["plan"]));
    assert!(plan(".").unwrap().ends_with("requests: 2, functions: 2, stale: 2\n"));
    assert!(plan("b/src").unwrap().ends_with("requests: 1, functions: 1, stale: 1\n"));
    fs::write(root.path().join("a/Cargo.toml"), manifest("a", "1")).unwrap();
    assert!(plan("a").unwrap_err().contains("[package.metadata.gradsmith] in "));
}

#[test]
fn watch_follows_sources_and_manifests() {
    let root = workspace();
    let mut watch =
        Stopped(gradsmith(root.path(), &["watch", "--json"]).stdout(Stdio::piped()).spawn().unwrap());
    let (stdout, (sender, lines)) = (BufReader::new(watch.0.stdout.take().unwrap()), mpsc::channel());
    thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
    // Derived, and errors.
    let next = || {
        let pass: Value =
            serde_json::from_str(&lines.recv_timeout(Duration::from_secs(120)).unwrap()).unwrap();
        ["derived", "errors"].map(|count| pass[count].as_u64().unwrap())
    };
    let save = |name: &str, text: &str| {
        fs::write(root.path().join("saved"), text).unwrap();
        fs::rename(root.path().join("saved"), root.path().join(name)).unwrap();
    };
    assert_eq!(next(), [2, 0]);
    save("b/cpp/f.h", "inline double f(double x, double y) { return x - y; }\n");
    assert_eq!(next(), [1, 0]);
    save("a/Cargo.toml", "[package");
    assert_eq!(next(), [0, 1]);
    save("a/Cargo.toml", &manifest("a", "\"f(x)\", \"both=f\""));
    assert_eq!(next(), [1, 0]);
    assert!(
        run(&mut gradsmith(root.path(), &["plan"]))
            .unwrap()
            .ends_with("requests: 3, functions: 3, stale: 0\n")
    );
}
