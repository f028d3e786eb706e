//! The command line's grammar and help text.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use gradsmith_project::{IrStage, Options, Tuning};
use gradsmith_requests::DEFAULT_HEADER;

pub const DEFAULT_OUT: &str = "gradsmith-out";

#[derive(Debug, Parser)]
#[command(version, about, after_help = "CXX, CC and NVCC choose the compilers.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Write a unit, to compile in its place, for each source that requests derivatives
    Generate(Pass),
    /// Generate, compile and link a program
    Build {
        /// The program to write
        #[arg(short = 'o', value_name = "PROGRAM")]
        program: PathBuf,
        /// A command to put before the compiler's, such as ccache, sccache or distcc
        #[arg(long, value_name = "COMMAND", env = "CMAKE_CXX_COMPILER_LAUNCHER", value_parser = words)]
        launcher: Option<Words>,
        #[command(flatten)]
        pass: Pass,
    },
    /// Generate, and again after each change
    Watch {
        /// A shell command to run after each pass without errors
        #[arg(long, value_name = "COMMAND")]
        exec: Option<String>,
        #[command(flatten)]
        pass: Pass,
    },
    /// Print the graph of derivatives, with each one's unit and why it is stale
    Plan {
        #[arg(long, value_enum, default_value_t = Format::Tree)]
        format: Format,
        /// The output folder to compare with; nothing is written
        #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
        out: PathBuf,
        #[command(flatten)]
        input: Input,
    },
    /// Print a derivative's code, and what it stores for the reverse sweep
    Show {
        /// The derivative's name (f_grad), or the original's (f, ns::f)
        name: String,
        /// Print its IR instead, as it is after a stage; write the stage with `=`, as in --ir=plan
        #[arg(long, value_enum, value_name = "STAGE", num_args = 0..=1, require_equals = true, default_missing_value = "final")]
        ir: Option<Stage>,
        #[command(flatten)]
        input: Input,
    },
    /// Build and run the program, and compare each derivative that it executes with finite differences
    Check {
        /// An argument for the program; repeat it for several
        #[arg(long = "arg", value_name = "ARGUMENT", allow_hyphen_values = true)]
        arguments: Vec<String>,
        #[command(flatten)]
        input: Input,
    },
    /// Check the tools that gradsmith needs, and say how to get what is missing
    Doctor,
    /// Write the CMake package that gives add_gradients(), and print its folder, for Gradsmith_DIR
    CmakeDir {
        /// Where to write it [default: a folder in your data folder]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Print the folder of the crate gradsmith-build, for a path dependency
    CargoDir,
    /// What add_gradients() runs for a target
    #[command(hide = true)]
    CmakeStep {
        manifest: PathBuf,
        #[arg(long)]
        watch: bool,
    },
    /// What gradsmith-build runs, with a task on stdin
    #[command(hide = true)]
    CargoTask,
    /// What add_gradients() runs in a project that a build script builds
    #[command(hide = true)]
    CargoCmakeStep { manifest: PathBuf, out_dir: PathBuf },
    /// Print a script with which a shell completes gradsmith's commands and options
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    Tree,
    Json,
    Dot,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Stage {
    Lower,
    Optimise,
    Linearise,
    Transpose,
    Plan,
    Final,
}

impl From<Stage> for IrStage {
    fn from(stage: Stage) -> IrStage {
        match stage {
            Stage::Lower => IrStage::Lower,
            Stage::Optimise => IrStage::Optimise,
            Stage::Linearise => IrStage::Linearise,
            Stage::Transpose => IrStage::Transpose,
            Stage::Plan => IrStage::Plan,
            Stage::Final => IrStage::Final,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum SpeedPass {
    Replay,
    Snapshots,
    Rewind,
    Recursion,
    Extremes,
    Lanes,
}

#[derive(Clone, Debug, Default)]
pub struct Words(pub Vec<String>);

/// As a shell or CMake would split them.
fn words(command: &str) -> Result<Words, &'static str> {
    let words = if command.contains(';') {
        Some(command.split(';').map(String::from).collect())
    } else {
        shlex::split(command)
    };
    words.map(Words).ok_or("it has an unclosed quote")
}

#[derive(Debug, Args)]
pub struct Pass {
    /// The folder for units and runtime headers
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    pub out: PathBuf,
    /// Print a summary of each pass as one line of JSON, and nothing else, on stdout
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Debug, Args)]
pub struct Input {
    /// Sources, or folders to search for them [default: ., or for plan and watch in a Cargo workspace, what
    /// [package.metadata.gradsmith] lists]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Take each source's flags from compile_commands.json in this folder
    #[arg(short = 'p', value_name = "BUILD_DIR")]
    database: Option<PathBuf>,
    /// Define a plain function for a gradient: "model(x, y)", "ns::model" or "other_name=model(x)"; or for
    /// another kind, as in "value_and_grad of model", "hvp of model" or "jacobian of f(x[:n] -> r[:m])"
    #[arg(long = "gradient", value_name = "REQUEST")]
    gradients: Vec<String>,
    /// The header that declares those functions, in the output folder's include/
    #[arg(long, value_name = "NAME", default_value = DEFAULT_HEADER)]
    header: String,
    /// Run N tasks at once [default: the number of processors]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Keep the request header precompiled in this folder, to parse and compile faster from the second time on
    #[arg(long, value_name = "DIR", env = "GRADSMITH_PRECOMPILED")]
    precompiled: Option<PathBuf>,
    /// Use central differences, with a warning, for a function that has no definition and no rule
    #[arg(long)]
    numerical_fallback: bool,
    /// Keep the order of the original's sums, and the library's own exp, log and the like
    #[arg(long)]
    exact_order: bool,
    /// Switch off passes that only gain speed
    #[arg(long, value_name = "PASS", value_enum, value_delimiter = ',', env = "GRADSMITH_DISABLE")]
    disable: Vec<SpeedPass>,
    /// Compiler and linker flags
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

impl Input {
    fn tuning(&self) -> Tuning {
        let is_on = |pass| !self.disable.contains(&pass);
        Tuning {
            replay: is_on(SpeedPass::Replay),
            snapshots: is_on(SpeedPass::Snapshots),
            rewind: is_on(SpeedPass::Rewind),
            recursion: is_on(SpeedPass::Recursion),
            extremes: is_on(SpeedPass::Extremes),
            lanes: is_on(SpeedPass::Lanes) && !self.exact_order,
        }
    }

    pub fn names_nothing(&self) -> bool {
        self.paths.is_empty() && self.database.is_none() && self.gradients.is_empty()
    }

    pub fn options(&self) -> Options {
        Options {
            paths: if self.paths.is_empty() { vec![".".into()] } else { self.paths.clone() },
            flags: self.flags.clone(),
            database: self.database.clone(),
            gradients: self.gradients.clone(),
            header: Some(self.header.clone()),
            jobs: self.jobs,
            precompiled: self.precompiled.clone(),
            tuning: self.tuning(),
            numerical_fallback: self.numerical_fallback,
            ..Options::default()
        }
    }
}
