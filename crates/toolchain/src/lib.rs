//! The user's compilers: how to find and run them, what their flags mean, and how Clang is to read a source as they do.
//!
//! It is the one crate that reads what they print. It keeps nothing from run to run, and must not know which sources
//! a project has, nor requests, the cache or the output folder.

mod clang;
mod command;
mod compiler;
mod database;
mod depfile;
mod driver;
mod flags;
mod language;
mod nvcc;
mod profile;
mod response_file;
mod scratch;
mod steps;
mod weak;

pub use clang::Toolchain;
pub use compiler::Compiler;
pub use database::{Database, Entry, bad_database, database_path, read_entries};
pub use depfile::{depfile_text, read_depfile};
pub use driver::consult_driver;
pub use flags::{Flags, runtime_flags};
pub use language::{Language, is_header, is_source};
pub use nvcc::{Nvcc, nvcc_in_place_of};
pub use profile::{Definition, Macros, Profile, SystemDir};
pub use response_file::words_as_text;
pub use scratch::Scratch;
pub use steps::{DEEP_BRACKETS, install_program, run_step};
pub use weak::find_overrides;
