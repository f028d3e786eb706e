//! What the user has chosen for a project.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use gradsmith_ir::Tuning;

use crate::listing::IrStage;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Sources, and folders to search for them.
    pub paths: Vec<PathBuf>,
    /// As the user would pass them to a command that compiles and links.
    pub flags: Vec<String>,
    /// `compile_commands.json`, or its folder.
    pub database: Option<PathBuf>,
    /// For some of `paths`: the compiler and flags to go by, whatever else names any.
    pub commands: BTreeMap<PathBuf, Vec<String>>,
    /// Files that these options were read from. A change to one outdates a snapshot.
    pub also_read: Vec<PathBuf>,
    /// Where to make the temporary folder, if not among the system's.
    pub scratch_parent: Option<PathBuf>,
    /// Requests that no source makes: `model(x, y)`, `hvp of ns::model` or `other_name=model(x)`.
    pub gradients: Vec<String>,
    /// The header that declares those, below the include folder; `gradients.h` by default.
    pub header: Option<String>,
    /// How many tasks to run at once; the number of processors by default.
    pub jobs: Option<NonZeroUsize>,
    /// The words that go before each command that compiles.
    pub launcher: Vec<String>,
    /// A folder in which to keep the request header precompiled, which runs and projects may share.
    pub precompiled: Option<PathBuf>,
    /// Central differences may stand in for a function of numbers that has no definition and no rule.
    pub numerical_fallback: bool,
    pub tuning: Tuning,
    /// A plan holds the IR of each request after this stage.
    pub listed_stage: Option<IrStage>,
    /// Each plain function gets a twin that no exception leaves.
    pub is_for_rust: bool,
    /// There will be many passes, so parsed headers are worth keeping.
    pub is_watched: bool,
}
