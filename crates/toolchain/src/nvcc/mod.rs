//! Finds nvcc, and asks it what its host compiler is given, for that is the code that runs on the host.

pub(crate) mod options;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use gradsmith_diagnostics::Error;
use gradsmith_frontend::clang_builtin_headers;
use gradsmith_host::{Stamp, children};

use crate::command::{command_in, refused_flags};
use crate::flags::Flags;
use crate::language::Language;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Nvcc {
    /// The program, after any launcher.
    program: Vec<String>,
    stamp: Option<Stamp>,
    /// In nvcc's own dialect.
    options: Vec<String>,
    /// Where the options' paths start. Empty for the working folder.
    pub directory: PathBuf,
    /// CUDA, or the language of a source that nvcc only hands on.
    pub language: Language,
    /// The folder of the toolkit's `include`, unless that is among the system's.
    toolkit: Option<String>,
}

/// How many words lead up to nvcc's options, if this is a command of nvcc's.
pub(crate) fn program_length(words: &[String]) -> Option<usize> {
    let is_nvcc = |word: &String| word.rsplit('/').next().is_some_and(|name| name.starts_with("nvcc"));
    words.iter().take_while(|word| !word.starts_with('-')).position(is_nvcc).map(|at| at + 1)
}

/// The command in `NVCC`, or else the nvcc on `PATH`, or else that of `CUDA_HOME`.
pub(crate) fn locate() -> Result<Vec<String>, Error> {
    let chosen = command_in("NVCC")?;
    if let Some(program) = chosen.first() {
        return match which::which(program) {
            Ok(_) => Ok(chosen),
            Err(_) => Err(no_nvcc(&format!("`{program}`, named by NVCC, was not found"))),
        };
    }
    let at_home = || which::which(Path::new(&env::var_os("CUDA_HOME")?).join("bin/nvcc")).ok();
    // nvcc looks for its toolkit beside the name that it is run by.
    let found = which::which("nvcc").ok().or_else(at_home).map(|path| {
        let real = path.canonicalize().ok().filter(|real| real.file_name() == path.file_name());
        real.unwrap_or(path).to_string_lossy().into_owned()
    });
    found.map(|path| vec![path]).ok_or_else(|| no_nvcc("it is neither on PATH nor in CUDA_HOME"))
}

fn no_nvcc(reason: &str) -> Error {
    Error::new(format!("CUDA sources need nvcc, and {reason}"))
        .help("install the CUDA toolkit, then set NVCC to its nvcc, put that on PATH, or set CUDA_HOME")
}

/// The user's flags for a step that compiles, in nvcc's dialect.
pub(crate) fn compile_options(flags: &Flags) -> Vec<String> {
    flags.each_for_nvcc().flat_map(options::translate).collect()
}

/// The command with which nvcc compiles as `compiler` does with these flags.
pub fn nvcc_in_place_of(compiler: &str, flags: &[String]) -> Result<Vec<String>, Error> {
    Ok([locate()?, vec!["-ccbin".into(), compiler.into()], compile_options(&Flags::new(flags)?)].concat())
}

/// nvcc takes its host compiler from `PATH` unless it is told. Objects must agree with those of `CXX`.
pub(crate) fn with_host_compiler(mut words: Vec<String>) -> Vec<String> {
    let is_told = options::values(&words, &["-ccbin", "--compiler-bindir"]).next().is_some();
    let chosen = command_in("CXX").unwrap_or_default();
    let compiler = chosen.into_iter().take_while(|word| !word.starts_with('-')).last();
    if let Some(compiler) = compiler.filter(|_| !is_told && env::var_os("NVCC_CCBIN").is_none()) {
        words.extend(["-ccbin".to_owned(), compiler]);
    }
    words
}

impl Nvcc {
    /// For the command `words`, which names no source. Also returns the host compiler's command.
    pub fn ask(language: Language, words: &[String], directory: &Path) -> Result<(Self, Vec<String>), Error> {
        let length = program_length(words).unwrap_or(1);
        let (mut program, given) = (words[..length].to_vec(), &words[length..]);
        if program[0].contains('/') {
            let path = std::path::absolute(directory.join(&program[0]));
            program[0] = path.map_err(Error::io("resolve", directory))?.to_string_lossy().into_owned();
        }
        let is_cuda = options::values(given, &["-x", "--x"]).last() == Some("cu");
        let mut nvcc = Self {
            stamp: which::which(&program[length - 1]).ok().and_then(|path| Stamp::of(&path)),
            program,
            options: options::without_step(given),
            directory: directory.to_owned(),
            language: if is_cuda { Language::Cuda } else { language },
            toolkit: None,
        };
        let mut command = nvcc.compile_command(&[], None);
        let output = children::output(command.args(["--dryrun", "-E", "/dev/null"]))
            .map_err(|cause| no_nvcc(&format!("`{}` cannot be run: {cause}", nvcc.program[0])))?;
        let log = String::from_utf8_lossy(&output.stderr);
        let steps: Vec<&str> = log.lines().filter_map(|line| line.strip_prefix("#$ ")).collect();
        let host = steps.last().and_then(|step| shlex::split(step)).filter(|_| output.status.success());
        let Some(host) = host.filter(|host| !host.is_empty()) else {
            let complaints: Vec<&str> = log.lines().filter(|line| !line.starts_with("#$ ")).collect();
            return Err(refused_flags(&nvcc.program.join(" "), &complaints.join("\n")));
        };
        let variable = |name: &str| steps.iter().rev().find_map(|step| step.strip_prefix(name));
        nvcc.toolkit = variable("TOP=").map(str::to_owned);
        let own_dirs = variable("INCLUDES=").and_then(shlex::split).unwrap_or_default();
        Ok((nvcc, as_clang_needs(host, &own_dirs)))
    }

    /// The files that its options are read from.
    pub fn option_files(&self) -> impl Iterator<Item = PathBuf> {
        let lists = options::values(&self.options, &["-optf", "--options-file"]);
        lists.flat_map(|list| list.split(',')).map(|file| self.directory.join(file))
    }

    pub fn version(&self) -> Result<String, Error> {
        let output = children::output(self.command(&[]).arg("--version"));
        let output = output.map_err(Error::io("run", self.program[0].as_ref()))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let release = text.lines().find(|line| line.contains("release")).unwrap_or_default();
        Ok(format!("`{}` is {release}", self.program.join(" ")))
    }

    /// It may run in another folder, so the caller's paths must be absolute.
    pub fn compile_command(&self, launcher: &[String], runtime_dir: Option<&Path>) -> Command {
        let mut command = self.command(launcher);
        for dir in runtime_dir.iter().flat_map(std::path::absolute) {
            command.args(options::translate(&["-I".to_owned(), dir.to_string_lossy().into_owned()]));
        }
        let language = if self.language == Language::Cuda { "cu" } else { self.language.name() };
        command.args(&self.options).args(["-x", language]);
        command
    }

    /// nvcc links, as it knows its runtime's libraries and when device code needs a link of its own.
    pub fn link_command(&self, objects: &[PathBuf], flags: &Flags) -> Command {
        let mut command = self.command(&[]);
        // What the user gave is relative to our own folder, and the build's options no longer name files.
        command.current_dir(".").args(self.link_options());
        command.args(objects).args(flags.each_for_nvcc_link().flat_map(options::translate));
        command
    }

    fn link_options(&self) -> Vec<String> {
        let mut words = self.options.clone();
        for at in 1..words.len() {
            if matches!(words[at - 1].as_str(), "-optf" | "--options-file") {
                words[at] = self.directory.join(&words[at]).to_string_lossy().into_owned();
            }
        }
        words
    }

    /// What makes Clang read a source as the host's half of CUDA.
    pub fn clang_flags(&self) -> Vec<OsString> {
        let mut flags: Vec<OsString> =
            ["--cuda-host-only", "-nocudalib", "-isystem"].map(OsString::from).into();
        flags.push(clang_builtin_headers().join("cuda_wrappers").into());
        flags.extend(self.toolkit.iter().map(|toolkit| format!("--cuda-path={toolkit}").into()));
        flags.extend(["-Xclang", "-include", "-Xclang", "gradsmith/nvcc_host.h"].map(OsString::from));
        flags
    }

    fn command(&self, launcher: &[String]) -> Command {
        let mut words = launcher.iter().chain(&self.program);
        let mut command = Command::new(words.next().expect("there is a program"));
        command.args(words).current_dir(Path::new(".").join(&self.directory));
        command
    }
}

/// Clang brings in the runtime's headers in a way of its own, which `nvcc_host.h` completes.
fn as_clang_needs(mut host: Vec<String>, own_dirs: &[String]) -> Vec<String> {
    if let Some(at) = host.windows(2).position(|pair| pair == ["-include", "cuda_runtime.h"]) {
        host.drain(at..at + 2);
    }
    host.retain(|word| {
        let is_device_pass = word.starts_with("-D__CUDA_ARCH") && !word.starts_with("-D__CUDA_ARCH_LIST__");
        !is_device_pass && !["/dev/null", "-D__CUDACC__", "-D__NVCC__"].contains(&word.as_str())
    });
    let as_system = |word: String| match word.strip_prefix("-I").filter(|_| own_dirs.contains(&word)) {
        Some(dir) => format!("-isystem{dir}"),
        None => word,
    };
    host.into_iter().map(as_system).collect()
}
