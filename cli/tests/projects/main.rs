//! Projects of several sources: finding definitions, regenerating, planning and watching; and doing so
//! after faults, with untidy files and at the limits.

mod compilers;
mod definitions;
mod faults;
#[path = "../support/folder.rs"]
mod folder;
mod incremental;
mod limits;
mod names;
mod plan;
#[allow(dead_code, reason = "the random programs use the rest")]
#[path = "../support/random.rs"]
mod random;
mod random_edits;
mod sample;
mod saved_files;
mod sharing;
mod side_effects;
mod stale_units;
mod watch;
mod watcher;
