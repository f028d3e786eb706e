//! A temporary project, and what the real binary prints in it.

#![allow(dead_code, reason = "each test program uses a part")]

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub struct Folder(pub TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} has no {old:?}");
        self.write(name, &self.read(name).replace(old, new));
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn gradsmith(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gradsmith"));
        command.args(shlex::split(arguments).unwrap()).current_dir(&self.0);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str, status: i32) -> Printed {
        run(&mut self.gradsmith(arguments), status)
    }

    #[track_caller]
    pub fn output_of(&self, program: &str) -> String {
        run(&mut Command::new(self.path(program)), 0).stdout
    }
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    /// Parsed, derived, written, errors.
    pub fn counts(&self) -> [u64; 4] {
        ["parsed", "derived", "written", "errors"].map(|field| self.json()[field].as_u64().unwrap())
    }

    pub fn json(&self) -> Value {
        assert_eq!(self.stdout.lines().count(), 1, "{}", self.stdout);
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[track_caller]
pub fn run(command: &mut Command, status: i32) -> Printed {
    let Output { status: actual, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert_eq!(actual.code(), Some(status), "{command:?}\n{stdout}{stderr}");
    Printed { stdout, stderr }
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { panic!("no {part:?} in its place in:\n{text}") };
        rest = after;
    }
}
