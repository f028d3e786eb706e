//! The command line's grammar and help text.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use gradsmith_project::Options;

#[derive(Debug, Parser)]
#[command(version, about, after_help = "CXX and CC choose the compilers.")]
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
        #[command(flatten)]
        pass: Pass,
    },
    /// Print a derivative's code, and what it stores for the way back
    Show {
        /// The derivative's name (f_grad), or the original's (f, ns::f)
        name: String,
        #[command(flatten)]
        input: Input,
    },
    /// Check the tools that gradsmith needs, and say how to get what is missing
    Doctor,
}

#[derive(Debug, Args)]
pub struct Pass {
    /// The folder for units and runtime headers
    #[arg(long, value_name = "DIR", default_value = "gradsmith-out")]
    pub out: PathBuf,
    /// Print a summary as one line of JSON, and nothing else, on stdout
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Debug, Args)]
pub struct Input {
    /// Sources, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Work on N sources at once [default: the number of processors]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Compiler and linker flags
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

impl Input {
    pub fn options(&self) -> Options {
        Options { paths: self.paths.clone(), flags: self.flags.clone(), jobs: self.jobs }
    }
}
