//! A copy of a sample crate, and the real Cargo at work in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{GRADSMITH, in_repository, run};

/// All samples share one target folder, which outlives the run, so the helper is compiled for them only once.
fn shared(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cargo samples").join(name)
}

pub struct Sample {
    pub folder: PathBuf,
}

impl Sample {
    /// The package and its example are renamed to `name`, and nothing of an earlier build of them is left.
    pub fn copy(fixture: &str, name: &str) -> Self {
        let sample = Self { folder: shared(name) };
        _ = fs::remove_dir_all(&sample.folder);
        let source = in_repository("fixtures/cargo").join(fixture);
        let files =
            run(Command::new("git").args(["ls-files", "-co", "--exclude-standard"]).current_dir(&source));
        for file in files.unwrap().lines() {
            let copy = if file.starts_with("examples/") { &format!("examples/{name}.rs") } else { file };
            sample.write(copy, &fs::read_to_string(source.join(file)).unwrap());
        }
        sample.edit("Cargo.toml", &format!("name = \"{fixture}\""), &format!("name = \"{name}\""));
        sample.edit(
            &format!("examples/{name}.rs"),
            &format!("{}::", fixture.replace('-', "_")),
            &format!("{name}::"),
        );
        sample.edit("Cargo.toml", "../../../build-helper", in_repository("build-helper").to_str().unwrap());
        // With the same versions as the tests themselves, every crate is at hand.
        sample.write("Cargo.lock", &fs::read_to_string(in_repository("Cargo.lock")).unwrap());
        run(&mut sample.cargo(&["clean", "--package", name])).unwrap();
        sample
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.folder.join(name)).unwrap();
        assert!(text.contains(old), "{name} has no {old:?}");
        self.write(name, &text.replace(old, new));
    }

    pub fn cargo(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command.args(arguments).args(["--offline", "--color=never"]).current_dir(&self.folder);
        command.env("CARGO_TARGET_DIR", shared("target")).env("RUST_BACKTRACE", "1");
        command.env("GRADSMITH_EXECUTABLE", GRADSMITH);
        command
    }

    pub fn example(&self) -> Command {
        self.cargo(&["run", "--example", self.folder.file_name().unwrap().to_str().unwrap()])
    }

    /// What the example prints. The build must give no warning.
    #[track_caller]
    pub fn output(&self) -> String {
        output_of(&mut self.example())
    }

    #[track_caller]
    pub fn errors(&self) -> String {
        let errors = run(&mut self.example()).unwrap_err();
        assert!(!errors.contains("panicked") && !errors.contains("backtrace"), "{errors}");
        errors
    }

    #[track_caller]
    pub fn assert_fresh(&self) {
        let log = String::from_utf8(self.example().arg("--verbose").output().unwrap().stderr).unwrap();
        assert!(log.contains("Finished") && !log.contains("Dirty") && !log.contains("Compiling"), "{log}");
    }
}

#[track_caller]
pub fn output_of(cargo: &mut Command) -> String {
    let output = cargo.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !log.contains("warning"), "{log}");
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}
