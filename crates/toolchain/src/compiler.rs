//! Finds the user's compilers, and asks each how it sees a source.

use std::hash::Hash;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{env, fmt, fs};

use gradsmith_diagnostics::Error;
use gradsmith_frontend::clang_major_version;
use gradsmith_host::{Stamp, children};

use crate::command::{command_in, refused_flags};
use crate::flags::{Flags, runtime_flags};
use crate::language::Language;
use crate::nvcc::{self, Nvcc};
use crate::profile::{Definition, Macros, PRESENT, Profile};

/// They look like macros, and `-dM` does not list them.
const FEATURE_TESTS: &str = "__has_attribute __has_builtin __has_c_attribute __has_constexpr_builtin \
    __has_cpp_attribute __has_declspec_attribute __has_extension __has_feature __has_warning __is_identifier \
    __is_target_arch __is_target_environment __is_target_os __is_target_vendor __building_module";
#[derive(Clone, Debug)]
pub struct Compiler {
    pub language: Language,
    program: String,
    /// The words between the program and its first option, as `g++` in `ccache g++`.
    operands: Vec<String>,
    /// The options in `CXX` or `CC`, then the user's.
    pub flags: Flags,
    /// What the compiler proper is given for those, and so what decides how it reads a source.
    pub effective: Flags,
    /// If nvcc compiles. The rest then describes its host compiler.
    pub nvcc: Option<Arc<Nvcc>>,
}

impl Compiler {
    /// The command in `CXX` or `CC`, or else the first of the usual names that is installed.
    pub fn find(language: Language, user_flags: &Flags) -> Result<Self, Error> {
        let variable = language.variable();
        let (name, [generic, gnu, clang]) = match language {
            Language::Cxx => ("C++", ["c++", "g++", "clang++"]),
            Language::C => ("C", ["cc", "gcc", "clang"]),
            Language::Cuda => {
                let words = [nvcc::locate()?, nvcc::compile_options(user_flags)].concat();
                return Self::exactly(language, &nvcc::with_host_compiler(words), Path::new(""));
            }
        };
        let missing = |problem: String| {
            Error::new(problem).help(format!(
                "install one (Debian, Ubuntu: sudo apt-get install {gnu}), or set {variable} to its command"
            ))
        };
        let mut words = command_in(variable)?.into_iter();

        let program = match words.next() {
            Some(program) if which::which(&program).is_ok() => program,
            Some(program) => {
                return Err(missing(format!(
                    "the {name} compiler `{program}`, named by {variable}, was not found"
                )));
            }
            None => [generic, gnu, clang, &format!("{clang}-{}", clang_major_version())]
                .into_iter()
                .find(|program| which::which(program).is_ok())
                .ok_or_else(|| missing(format!("no {name} compiler was found")))?
                .to_owned(),
        };
        let (operands, options) = split_at_options(words.as_slice());
        let flags = Flags::new(options)?.followed_by(user_flags);
        Ok(Self { language, program, operands, effective: flags.clone(), flags, nvcc: None })
    }

    /// The one that a build system runs with `words` in `directory`, unless `CXX`, `CC` or `NVCC` names another.
    pub fn from_command(
        language: Language,
        words: &[String],
        directory: &Path,
        user_flags: &Flags,
    ) -> Result<Self, Error> {
        let is_chosen = |variable| env::var_os(variable).is_some_and(|chosen| !chosen.is_empty());
        if let Some(length) = nvcc::program_length(words) {
            let program = if is_chosen("NVCC") { nvcc::locate()? } else { words[..length].to_vec() };
            let working_dir = env::current_dir().unwrap_or_default();
            let added = nvcc::compile_options(&user_flags.clone().seen_from_elsewhere(&working_dir));
            return Self::exactly(language, &[&program, &words[length..], &added].concat(), directory);
        }
        let mut compiler = Self::direct(language, words, directory)?;
        compiler.flags = compiler.flags.followed_by(user_flags);
        if language == Language::Cuda || is_chosen(language.variable()) {
            return Self::find(language, &compiler.flags);
        }
        Ok(compiler)
    }

    /// The one that runs with `words` in `directory`, whatever the environment names.
    pub fn exactly(language: Language, words: &[String], directory: &Path) -> Result<Self, Error> {
        if language != Language::Cuda && nvcc::program_length(words).is_none() {
            return Self::direct(language, words, directory);
        }
        let (nvcc, host) = Nvcc::ask(language, words, directory)?;
        let mut compiler = Self::direct(nvcc.language, &host, directory)?;
        compiler.flags.response_files.extend(nvcc.option_files());
        Ok(Self { nvcc: Some(Arc::new(nvcc)), ..compiler })
    }

    fn direct(language: Language, words: &[String], directory: &Path) -> Result<Self, Error> {
        let (program, rest) = words.split_first().expect("a command has a program");
        let (operands, options) = split_at_options(rest);
        let program = if program.contains('/') { directory.join(program) } else { program.into() };
        let flags = Flags::in_directory(options, directory)?;
        let program = program.to_string_lossy().into_owned();
        Ok(Self { language, program, operands, effective: flags.clone(), flags, nvcc: None })
    }

    /// Changes when the compiler is replaced, also behind a launcher.
    pub fn identity(&self) -> impl Hash + use<'_> {
        let words = [&self.program].into_iter().chain(&self.operands);
        let programs = words.flat_map(|word| which::which_all(word).into_iter().flatten());
        (&self.program, &self.operands, programs.map(|path| Stamp::of(&path)).collect::<Vec<_>>())
    }

    /// The command without its flags, which differ by step.
    pub fn command(&self, launcher: &[String]) -> Command {
        let mut words = launcher.iter().chain([&self.program]).chain(&self.operands);
        let mut command = Command::new(words.next().expect("there is a program"));
        command.args(words);
        command
    }

    /// The first line of `--version`.
    pub fn version(&self) -> Result<String, Error> {
        Ok(self.ask(&["--version"])?.0.lines().next().unwrap_or_default().to_owned())
    }

    /// It writes a file in the folder `scratch`.
    pub fn profile(&self, scratch: &Path) -> Result<Profile, Error> {
        let flags = self.flags.for_query(self.language);
        let tests =
            FEATURE_TESTS.split(' ').map(|test| format!("#ifdef {test}\n#define {PRESENT}{test}\n#endif\n"));
        let probe = scratch.join("probe");
        fs::write(&probe, String::from_iter(tests)).map_err(Error::io("write", &probe))?;

        let builtin_dir = self.ask(&[&flags[..], &["-print-file-name=include"]].concat())?.0;
        // Asked apart from `-v`, whose log would bury an error in the flags.
        let mut command = self.command(&[]);
        let macros =
            self.run(command.args(&flags).args(["-E", "-dD", "-x", self.language.name()]).arg(probe))?.0;
        let log = self.ask(&[&flags[..], &["-E", "-v", "-x", self.language.name(), "-"]].concat())?.1;
        // Those that a wrapper adds are in the answer, but are not the system's.
        let users: Vec<&str> = self.added_dirs().collect();
        Profile::read(&macros, &log, builtin_dir.trim(), &users).ok_or_else(|| {
            Error::new(format!("`{self}` does not answer `-E -dM -v` as GCC and Clang do"))
                .help("set CXX to one of those")
        })
    }

    /// The `-I` folders that a wrapper or `-Wp,` adds.
    pub fn added_dirs(&self) -> impl Iterator<Item = &str> {
        self.effective.paths("-I").filter(|dir| self.flags.paths("-I").all(|given| given != *dir))
    }

    /// The macros at the start of a source: the compiler's own, the flags' and those of forced headers.
    pub fn initial_macros(&self, is_clang: bool, runtime_dir: &Path) -> Result<Macros, Error> {
        let mut command = self.command(&[]);
        command.args(runtime_flags(runtime_dir));
        for flag in self.flags.for_parse(self.language) {
            // The driver would take a precompiled form of the header, which may be out of date.
            let is_forced = is_clang && flag == "-include";
            command.args(is_forced.then_some("-Xclang")).arg(flag).args(is_forced.then_some("-Xclang"));
        }
        let listed = self.run(command.args(["-w", "-E", "-dM", "-x", self.language.name(), "-"]))?.0;
        Ok(listed.lines().filter_map(Definition::read).collect())
    }

    /// A shell command that preprocesses its input.
    pub fn preprocessor(&self) -> String {
        let command = [&self.program].into_iter().chain(&self.operands).map(String::as_str);
        let step = ["-w", "-E", "-P", "-x", self.language.name(), "-"];
        shlex::try_join(command.chain(self.flags.for_query(self.language)).chain(step)).unwrap_or_default()
    }

    /// CPATH is left out, as it holds the user's folders and not the system's.
    fn ask(&self, arguments: &[&str]) -> Result<(String, String), Error> {
        self.run(self.command(&[]).args(arguments).env_remove("CPATH"))
    }

    /// Runs one of its commands on empty input, and returns stdout and stderr.
    pub fn run(&self, command: &mut Command) -> Result<(String, String), Error> {
        // The answers are read by their English wording.
        let output = children::output(command.env("LC_ALL", "C"));
        let output = output.map_err(Error::io("run", self.program.as_ref()))?;
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        if !output.status.success() {
            let output =
                if stderr.trim().is_empty() { format!("it ended with {}", output.status) } else { stderr };
            return Err(refused_flags(&self.to_string(), &output));
        }
        Ok((String::from_utf8_lossy(&output.stdout).into_owned(), stderr))
    }
}

fn split_at_options(words: &[String]) -> (Vec<String>, &[String]) {
    let (operands, options) =
        words.split_at(words.iter().take_while(|word| !word.starts_with(['-', '@'])).count());
    (operands.to_vec(), options)
}

impl fmt::Display for Compiler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.program)?;
        self.operands.iter().try_for_each(|operand| write!(formatter, " {operand}"))
    }
}
