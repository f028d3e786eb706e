//! One file that the user compiles.

use std::path::PathBuf;

use gradsmith_toolchain::Language;

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// As the user spelled it, for compilers and messages.
    pub path: PathBuf,
    /// Absolute, without `..`. A link to a file stays a link, as `#include "x.h"` looks beside the link.
    pub location: PathBuf,
    /// The part of `location` that the output folder mirrors; no two sources share it.
    pub mirrored: PathBuf,
    pub language: Language,
    /// Its unit cannot include it.
    pub is_detached: bool,
    /// Where a build system expects its unit. Detached sources may share one, and then share `mirrored` too.
    pub unit: Option<PathBuf>,
}
