//! Projects of several sources: finding definitions, regenerating, planning and watching.

mod definitions;
#[path = "../support/folder.rs"]
mod folder;
mod incremental;
mod plan;
#[allow(dead_code, reason = "the random programs use the rest")]
#[path = "../support/random.rs"]
mod random;
mod random_edits;
mod sample;
mod watch;
mod watcher;
