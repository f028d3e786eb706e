//! The machine that gradsmith runs on: child processes, threads, the stamps of files, and safe writing.
//!
//! It must not know compilers, sources, derivatives or the layout of the output folder.

pub mod children;
mod paths;
mod stamp;
mod threads;
mod write;

pub use paths::{as_operand, is_includable, path_to_source, unincludable};
pub use stamp::{Stamp, changed_meanwhile};
pub use threads::start_workers;
pub use write::{draft_of, has_marker, is_draft, replace_if_changed, write_by_rename, write_if_changed};
