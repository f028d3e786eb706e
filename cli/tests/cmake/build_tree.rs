//! A copy of a sample project, and the real CMake at work on it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use tempfile::TempDir;

use crate::support::{GRADSMITH, in_repository, run};

pub struct BuildTree {
    folder: TempDir,
    /// For a generator with several.
    pub config: Option<&'static str>,
    pub cmake: PathBuf,
}

impl BuildTree {
    pub fn empty() -> Self {
        Self::named("with space")
    }

    pub fn named(start: &str) -> Self {
        Self { folder: TempDir::with_prefix(start).unwrap(), config: None, cmake: "cmake".into() }
    }

    pub fn copy_of(sample: &str) -> Self {
        let tree = Self::empty();
        let sample = in_repository("fixtures/cmake").join(sample).join(".");
        run(Command::new("cp").arg("-R").arg(sample).arg(tree.path(""))).unwrap();
        tree
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "{name} has no `{old}`");
        self.write(name, &text.replace(old, new));
    }

    pub fn cmake(&self) -> Command {
        let mut command = Command::new(&self.cmake);
        command.current_dir(self.path(""));
        command
    }

    pub fn try_configure(&self, generator: &str, options: &[&str]) -> Result<String, String> {
        let package = run(Command::new(GRADSMITH).args(["cmake-dir", "--out"]).arg(self.path("package")))?;
        let package = format!("-DGradsmith_DIR={}", package.trim_end());
        run(self.cmake().args(["-B", "build", "-G", generator, &package]).args(options))
    }

    pub fn configure(&self, generator: &str, options: &[&str]) {
        self.try_configure(generator, options).unwrap_or_else(|failure| panic!("{failure}"));
    }

    pub fn build_command(&self, target: &str) -> Command {
        let mut command = self.cmake();
        command.args(["--build", "build", "-j", "2", "--target", target]);
        command.args(self.config.iter().flat_map(|config| ["--config", config]));
        command
    }

    pub fn try_build(&self) -> Result<String, String> {
        run(&mut self.build_command("all"))
    }

    /// Returns the names of the objects and programs that it made anew.
    pub fn build(&self) -> Vec<String> {
        let before = self.products();
        let log = self.try_build().unwrap_or_else(|failure| panic!("{failure}"));
        assert!(!log.contains("warning"), "{log}");
        let made = self.products().into_iter().filter(|(path, time)| before.get(path) != Some(time));
        let mut names: Vec<_> =
            made.map(|(path, _)| path.file_name().unwrap().to_str().unwrap().into()).collect();
        names.sort();
        names
    }

    /// What a program that has been built prints.
    pub fn output_of(&self, program: &str) -> String {
        let folder = self.path("build").join(self.config.unwrap_or_default());
        run(&mut Command::new(folder.join(program))).unwrap_or_else(|failure| panic!("{failure}"))
    }

    fn products(&self) -> BTreeMap<PathBuf, SystemTime> {
        let patterns = "-type f ( -name *.o -o -name *.a -o -name *.gch -o -perm -u=x )".split(' ');
        let found = run(Command::new("find").arg(self.path("build")).args(patterns)).unwrap();
        let with_time = |path: &Path| (path.to_owned(), path.metadata().unwrap().modified().unwrap());
        found.lines().map(Path::new).map(with_time).collect()
    }
}
