//! All that is known of the sources before Clang has parsed any.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use gradsmith_scan::mentions;
use rayon::prelude::*;

use crate::files::Files;
use crate::includes::Reached;
use crate::scan::Scanned;
use crate::settings::Settings;
use crate::source::Source;

/// Each list has one entry for each source.
#[derive(Clone, Copy)]
pub struct Inventory<'a> {
    pub sources: &'a [Source],
    pub settings: &'a [Arc<Settings>],
    pub scanned: &'a [Scanned],
    pub files: &'a Files,
}

/// Where to look. Each is tried only if those before it gave no definition.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// One source for each file whose outline has the name.
    Outlined,
    /// One for each file that has the word, as outlines leave out what is static or in a class.
    Mentioned,
    /// Each source in which a macro may make it.
    Possible,
}

impl Inventory<'_> {
    /// The sources to parse for a function with this unqualified name.
    pub fn sources_within(&self, reach: Reach, name: &str) -> BTreeSet<usize> {
        let Self { files, scanned, settings, sources } = *self;
        let has_word = |file: &Path| files.read(file).is_some_and(|bytes| mentions(&bytes, name));
        let may_define = |file: &Reached| match reach {
            Reach::Outlined | Reach::Mentioned if file.is_system => false,
            Reach::Outlined => files
                .outline(file.as_ref())
                .is_some_and(|outline| outline.definitions.iter().any(|defined| defined.name == name)),
            Reach::Mentioned => has_word(file.as_ref()),
            Reach::Possible => {
                let may_hide_it = || {
                    files.outline(file.as_ref()).is_none_or(|own| own.is_doubtful)
                        || files
                            .tokens(file.as_ref())
                            .is_none_or(|own| own.pastes_tokens || own.has_computed_include)
                };
                has_word(file.as_ref()) || (!file.is_system && may_hide_it())
            }
        };
        let distinct: HashSet<&Reached> = scanned.iter().flat_map(|scanned| &scanned.closure).collect();
        let mut promising: HashSet<&Reached> =
            distinct.into_par_iter().filter(|file| may_define(file)).collect();
        // A unit that includes its source can reach more.
        let mut order: Vec<usize> = (0..scanned.len()).collect();
        order.sort_by_key(|&source| sources[source].is_detached);
        let mut covers = |&source: &usize| {
            let mut closure = scanned[source].closure.iter();
            match reach {
                Reach::Possible => {
                    closure.any(|file| promising.contains(file))
                        || mentions(settings[source].compiler.effective.macros_as_text().as_bytes(), name)
                }
                _ => closure.filter(|file| promising.remove(file)).count() > 0,
            }
        };
        order.into_iter().filter(&mut covers).collect()
    }
}
