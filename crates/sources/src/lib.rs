//! What a project's sources are, how each is compiled, and what each may include, define or request.
//!
//! It reads the disk through one view, [`Files`], and errs towards "may". It writes nothing, has Clang parse nothing,
//! and must not know derivatives, the cache or the output folder.

mod definitions;
mod files;
mod includes;
mod inventory;
mod scan;
mod settings;
mod source;
mod sources;

pub use definitions::Definitions;
pub use files::{FileMemory, Files, Seen};
pub use includes::{Includes, Reached};
pub use inventory::{Inventory, Reach};
pub use scan::{Scanned, scan};
pub use settings::{BuildCommands, Settings, consult_drivers, settings_of};
pub use source::Source;
pub use sources::{Sources, find_sources, is_skipped};
