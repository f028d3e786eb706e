//! Which `gradsmith` a build script runs.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::sample::{Sample, output_of};
use crate::support::{GRADSMITH, run};

const OUTPUT: &str = "slope (242, -60), lowest point (1.0000, 1.0000)\nbend (442, -80)";

fn write_script(sample: &Sample, name: &str, body: &str) {
    sample.write(name, &format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(sample.folder.join(name), Permissions::from_mode(0o755)).unwrap();
}

/// With these folders of the sample on `PATH`, and no other gradsmith.
fn example_with(sample: &Sample, folders: &[&str]) -> Command {
    let usual = env::var_os("PATH").unwrap();
    let others = env::split_paths(&usual).filter(|folder| !Path::new(folder).join("gradsmith").exists());
    let path = env::join_paths(folders.iter().map(|folder| sample.folder.join(folder)).chain(others));
    let mut command = sample.example();
    command.env_remove("GRADSMITH_EXECUTABLE").env("PATH", path.unwrap());
    command
}

#[test]
fn an_installed_one_serves_if_it_has_the_same_version() {
    let sample = Sample::copy("minimise", "installed");
    write_script(&sample, "old/gradsmith", "echo gradsmith 0.1.0");
    write_script(&sample, "new/gradsmith", &format!("echo \"$1\" >>\"$0.log\"; exec '{GRADSMITH}' \"$@\""));
    assert_eq!(output_of(&mut example_with(&sample, &["old", "new"])), OUTPUT);
    let asked = fs::read_to_string(sample.folder.join("new/gradsmith.log")).unwrap();
    assert_eq!(asked, "--version\ncargo-task\ncargo-task\n");

    let errors = run(sample.example().env("GRADSMITH_EXECUTABLE", sample.folder.join("old/gradsmith")));
    assert!(errors.unwrap_err().contains("old/gradsmith, which is not gradsmith "));
}

#[test]
#[ignore = "`ci/test --all` runs it"]
fn without_one_it_is_built_from_the_checkout() {
    let sample = Sample::copy("minimise", "unaided");
    assert_eq!(output_of(&mut example_with(&sample, &[])), OUTPUT);
    let log =
        String::from_utf8(example_with(&sample, &[]).arg("--verbose").output().unwrap().stderr).unwrap();
    assert!(log.contains("Finished") && !log.contains("Dirty"), "{log}");
}
