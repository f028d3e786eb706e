//! Compiles the units and the other sources with the user's compilers, and links them.

use std::fs;
use std::path::Path;
use std::process::Command;

use rayon::prelude::*;

use crate::compiler::Compiler;
use crate::parser::runtime_flags;
use crate::sources::{Language, Source, as_operand};
use crate::{Error, Generation, Problem, Project};

const HEADER_EXTENSIONS: &[&str] = &["h", "hh", "hpp", "hxx", "H", "h++", "inl", "ipp", "tpp", "cu", "cuh"];

/// What the compilers and the linker said. The program was built if there is no problem.
#[derive(Debug, Default)]
pub struct Compilation {
    /// The output of the steps that succeeded.
    pub warnings: String,
    pub problems: Vec<Problem>,
}

impl Compilation {
    fn record(&mut self, step: Result<String, Problem>) {
        match step {
            Ok(warnings) => self.warnings.push_str(&warnings),
            Err(problem) => self.problems.push(problem),
        }
    }
}

impl Project {
    /// Refuses a name for the program that would destroy a source or a header, ours or not.
    pub fn check_program_path(&self, program: &Path) -> Result<(), Error> {
        let is_named_as_code = |path: &Path| {
            Language::of(path).is_some()
                || HEADER_EXTENSIONS.iter().any(|e| path.extension() == Some(e.as_ref()))
        };
        let leads_to_code = program.canonicalize().is_ok_and(|real| {
            let is_source =
                |source: &Source| source.location.canonicalize().is_ok_and(|source| source == real);
            is_named_as_code(&real) || self.sources.iter().any(is_source)
        });
        if is_named_as_code(program) || leads_to_code {
            return Err(Error::ProgramIsSource(program.to_owned()));
        }
        Ok(())
    }

    /// Builds `program` from the sources, each replaced by its unit in `generation` if it has one.
    pub fn compile(&self, generation: &Generation, program: &Path) -> Result<Compilation, Error> {
        self.check_program_path(program)?;
        let has_c = self.sources.iter().any(|source| source.language == Language::C);
        let c_compiler = has_c.then(|| Compiler::find(Language::C, &self.user_flags)).transpose()?;
        let objects: Vec<_> =
            (0..self.sources.len()).map(|index| self.scratch.path().join(format!("{index}.o"))).collect();

        let compile = |(source, object): (&Source, _)| {
            let mut command = match (source.language, &c_compiler) {
                (Language::C, Some(c_compiler)) => {
                    let mut command = c_compiler.command();
                    command.args(c_compiler.flags.for_compile(Language::C));
                    command
                }
                _ => {
                    let mut command = self.cxx_command();
                    command.args(runtime_flags(&generation.include_dir));
                    command.args(self.compiler.flags.for_compile(Language::Cxx));
                    command
                }
            };
            let unit = generation.units.iter().find(|unit| unit.source == source.path);
            let input = as_operand(unit.map_or(&source.path, |unit| &unit.path));
            run(command.arg("-c").arg(&input).arg("-o").arg(object), &input)
        };
        let steps: Vec<_> = self
            .workers
            .install(|| self.sources.par_iter().zip(&objects).with_max_len(1).map(compile).collect());

        let mut compilation = Compilation::default();
        steps.into_iter().for_each(|step| compilation.record(step));
        if compilation.problems.is_empty() {
            if let Some(folder) = program.parent() {
                fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
            }
            // A linker takes from a library only what the inputs before it need.
            let mut link = self.cxx_command();
            link.args(&objects).args(self.compiler.flags.for_link()).arg("-o").arg(as_operand(program));
            compilation.record(run(&mut link, program));
        }
        Ok(compilation)
    }

    fn cxx_command(&self) -> Command {
        let mut command = self.compiler.command();
        if self.profile.is_clang {
            // The user wrote one list of flags, and cannot help that each step ignores some.
            command.arg("-Qunused-arguments");
        }
        command
    }
}

/// Runs one step on behalf of `file`, and returns what it printed.
fn run(command: &mut Command, file: &Path) -> Result<String, Problem> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .map_err(|cause| Problem::in_file(file, format!("cannot run `{program}`: {cause}")))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    match output.status.code() {
        Some(0) => Ok(printed),
        Some(_) if !printed.trim().is_empty() => Err(Problem::from_compiler(&printed)),
        _ => Err(Problem::in_file(file, format!("`{program}` failed ({})\n{printed}", output.status))),
    }
}
