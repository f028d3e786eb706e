//! A running `gradsmith watch`.

use std::fs::File;
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::folder::Folder;

/// Only there so that a fault fails the test, and does not hang it.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Watcher {
    child: Child,
    logs: Folder,
}

impl Watcher {
    /// Returns after the first pass.
    pub fn start(folder: &Folder, arguments: &str) -> Self {
        let logs = Folder::with(&[]);
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(logs.path(name)).unwrap());
        let mut command = folder.gradsmith(&format!("watch --json {arguments}"));
        let watcher = Self { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), logs };
        watcher.wait_for("the first pass", || !watcher.passes().is_empty());
        watcher
    }

    pub fn passes(&self) -> Vec<Value> {
        let stdout = self.logs.read("stdout");
        let whole_lines = stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn stderr(&self) -> String {
        self.logs.read("stderr")
    }

    #[track_caller]
    pub fn wait_for(&self, what: &str, has_happened: impl Fn() -> bool) {
        let started = Instant::now();
        while !has_happened() {
            assert!(
                started.elapsed() < PATIENCE,
                "missed {what}\n{}{}",
                self.logs.read("stdout"),
                self.stderr()
            );
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Sends what Ctrl-C does, and returns the exit status.
    pub fn interrupt(&mut self) -> Option<i32> {
        if let Ok(None) = self.child.try_wait() {
            kill(Pid::from_raw(self.child.id() as i32), Signal::SIGINT).unwrap();
        }
        self.child.wait().unwrap().code()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.interrupt();
    }
}
