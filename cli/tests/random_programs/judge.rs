//! Gives each program of a batch its verdict: first the oracle runs them all, then their derivatives run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use tempfile::TempDir;

use crate::configuration::Configuration;
use crate::program::Program;
use crate::source::{Numbered, ORACLE_HEAD, Project, Source};
use crate::support::{CLANG, GRADSMITH, in_repository, run};
use crate::verdict::{Kind, Verdict, read_verdicts};

const FLAGS: [&str; 2] = ["-std=c++17", "-Wno-everything"];

/// With these the oracle also finds undefined behaviour. A number that was never written is a NaN.
const STRICT_FLAGS: [&str; 5] = [
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
    "-ftrivial-auto-var-init=pattern",
    "-D_GLIBCXX_ASSERTIONS",
    "-Werror=return-type",
];
const SANITIZER_OPTIONS: &str = "max_malloc_fill_size=1000000:malloc_fill_byte=255:symbolize=0";

/// A third of the time of gradsmith and the compilers goes on `malloc` and page faults without these.
const MALLOC_SETTINGS: &str = "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=4000:\
                               glibc.malloc.top_pad=0x4000000:glibc.malloc.hugetlb=1";

type Verdicts = BTreeMap<usize, Verdict>;

pub struct Judge {
    /// The harness and the oracle, compiled once.
    shared: TempDir,
    oracle_flags: &'static [&'static str],
}

/// Where one batch is built.
struct Folders {
    work: TempDir,
    /// In `system_root()`.
    headers: TempDir,
}

impl Judge {
    /// For programs that are well defined by construction.
    pub fn trusting() -> Self {
        Self::new(&[])
    }

    pub fn strict() -> Self {
        Self::new(&STRICT_FLAGS)
    }

    fn new(oracle_flags: &'static [&'static str]) -> Self {
        let judge = Self { shared: scratch_folder(), oracle_flags };
        for name in ["dual", "oracle", "harness"] {
            let mut command = tool(CLANG);
            command.args(FLAGS).args(["-O1", "-c"]).arg(fixtures().join(format!("{name}.cpp")));
            run(command.arg("-o").arg(judge.object(name))).unwrap();
        }
        let head = judge.shared.path().join("head.hpp");
        fs::write(&head, ORACLE_HEAD).unwrap();
        run(judge.oracle_compiler().arg(head).arg("-o").arg(judge.precompiled_head())).unwrap();
        judge
    }

    /// One for each program.
    pub fn verdicts(&self, programs: &[Program], configuration: Configuration) -> Vec<Verdict> {
        fs::create_dir_all(system_root()).unwrap();
        let folders = Folders {
            work: scratch_folder(),
            headers: TempDir::with_prefix_in("batch", system_root()).unwrap(),
        };
        let mut verdicts = Verdicts::new();
        let mut open: Numbered = programs.iter().enumerate().collect();
        self.predict(folders.work.path(), open.clone(), &mut verdicts);
        open.retain(|number, _| !verdicts.contains_key(number));
        self.check(&folders, open, configuration, &mut verdicts);
        assert_eq!(verdicts.len(), programs.len(), "the harness left out a program");
        verdicts.into_values().collect()
    }

    /// Only invalid programs get a verdict here.
    fn predict(&self, folder: &Path, mut programs: Numbered, verdicts: &mut Verdicts) {
        let (source, executable) = (Source::for_oracle(folder, &programs), folder.join("oracle"));
        let mut command = self.oracle_compiler();
        command.arg("-include-pch").arg(self.precompiled_head()).arg("-ferror-limit=0").arg(&source.path);
        command.args(["dual", "oracle", "harness"].map(|name| self.object(name)));
        match run(command.arg("-o").arg(&executable)) {
            Ok(_) => verdicts.extend(read_verdicts(&execute(&executable).unwrap())),
            Err(errors) => {
                let blamed = source.blame(&errors);
                assert!(!blamed.is_empty(), "{errors}");
                set_aside(blamed, Kind::Invalid, &mut programs, verdicts);
                self.predict(folder, programs, verdicts);
            }
        }
    }

    /// A second build in the folder finds the derivatives in the cache.
    fn check(
        &self,
        folders: &Folders,
        mut programs: Numbered,
        configuration: Configuration,
        verdicts: &mut Verdicts,
    ) {
        if programs.is_empty() {
            return;
        }
        let project = Project::write(folders.work.path(), folders.headers.path(), &programs);
        let executable = folders.work.path().join("checker");
        let built = run(&mut self.build_command(&project, &executable, configuration));
        let errors = match built.and_then(|_| execute(&executable)) {
            Ok(output) => return verdicts.extend(read_verdicts(&output)),
            Err(errors) => errors,
        };
        let is_in_unit = errors.contains(".grad.cpp:");
        let refused = if is_in_unit { BTreeMap::new() } else { project.blame(&errors) };
        if !refused.is_empty() {
            set_aside(refused, Kind::Refused, &mut programs, verdicts);
        } else if programs.len() == 1 {
            let number = *programs.keys().next().unwrap();
            set_aside([(number, errors)].into(), Kind::Crashed, &mut programs, verdicts);
        } else {
            let middle = *programs.keys().nth(programs.len() / 2).unwrap();
            self.check(folders, programs.split_off(&middle), configuration, verdicts);
        }
        self.check(folders, programs, configuration, verdicts);
    }

    fn build_command(&self, project: &Project, executable: &Path, configuration: Configuration) -> Command {
        let mut command = tool(env::var("GRADSMITH").as_deref().unwrap_or(GRADSMITH));
        command.env("CXX", configuration.toolchain.compiler).args(["build", "-j1"]);
        command.args(project.sources.iter().map(|source| &source.path));
        command.arg("--out").arg(executable.with_file_name("generated")).arg("-o").arg(executable);
        // One folder keeps too few headers for all the toolchains.
        command.arg("--precompiled").arg(kept_folder().join(configuration.toolchain.name));
        command.args(configuration.disabled_passes().flat_map(|pass| ["--disable", pass]));
        command.args(["--", "-std=c++17", "-w", "-I"]).arg(fixtures());
        command.arg("-isystem").arg(fixtures().join("system")).arg("-isystem").arg(system_root());
        // Forced headers are precompiled with the request header.
        command.arg("-include").arg(fixtures().join("standard.hpp"));
        command.args(configuration.toolchain.flags).arg(self.object("harness"));
        command
    }

    fn oracle_compiler(&self) -> Command {
        let mut command = tool(CLANG);
        command.args(FLAGS).args(self.oracle_flags).arg("-I").arg(fixtures());
        command
    }

    fn object(&self, name: &str) -> PathBuf {
        self.shared.path().join(format!("{name}.o"))
    }

    fn precompiled_head(&self) -> PathBuf {
        self.shared.path().join("head.pch")
    }
}

fn set_aside(blamed: BTreeMap<usize, String>, kind: Kind, programs: &mut Numbered, verdicts: &mut Verdicts) {
    programs.retain(|number, _| !blamed.contains_key(number));
    verdicts.extend(blamed.into_iter().map(|(number, detail)| (number, Verdict { kind, detail })));
}

fn execute(executable: &Path) -> Result<String, String> {
    let mut command = Command::new(executable);
    // Memory that is read before it is written, or after it is freed, then holds no plausible number.
    command.env("ASAN_OPTIONS", SANITIZER_OPTIONS).env("MALLOC_PERTURB_", "127");
    run(command.arg(executable.with_file_name("expected")))
}

/// First waits for as long as the file that `GRADSMITH_TEST_PAUSE` names exists.
fn tool(program: &str) -> Command {
    while env::var_os("GRADSMITH_TEST_PAUSE").is_some_and(|file| Path::new(&file).exists()) {
        thread::sleep(Duration::from_secs(1));
    }
    let mut command = Command::new(program);
    command.env("GLIBC_TUNABLES", MALLOC_SETTINGS);
    command
}

fn fixtures() -> PathBuf {
    in_repository("fixtures/random")
}

/// What is here lasts from run to run.
fn kept_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("random")
}

/// The same for all batches, as other flags would need another precompiled header.
fn system_root() -> PathBuf {
    kept_folder().join("include")
}

fn scratch_folder() -> TempDir {
    tempfile::Builder::new().prefix("gradsmith-random-").tempdir().unwrap()
}
