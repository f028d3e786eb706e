//! Which sources may define a function, and in which order a requester prefers them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gradsmith_frontend::Reference;
use gradsmith_scan::{Definition, Outline, macro_names, mentions};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::includes::Reached;
use crate::inventory::Inventory;
use crate::scan::Scanned;

pub struct Definitions<'a> {
    inventory: Inventory<'a>,
    /// The sources that define each name, with the qualifier that they write.
    by_name: FxHashMap<String, Vec<(usize, Option<String>)>>,
    is_doubtful: Vec<bool>,
    has_main: Vec<bool>,
    /// No conditional or macro can take that away.
    has_sure_main: Vec<bool>,
    /// Those that hold a source with a `main`.
    program_folders: FxHashSet<PathBuf>,
}

impl<'a> Definitions<'a> {
    pub fn index(inventory: Inventory<'a>) -> Self {
        let outlines: Vec<Vec<Arc<Outline>>> = inventory
            .scanned
            .par_iter()
            .map(|scanned| {
                let users = scanned.closure.iter().filter(|file| !file.is_system);
                users.map(|file| inventory.files.outline(file.as_ref()).unwrap_or_default()).collect()
            })
            .collect();
        let mut index = Self {
            inventory,
            by_name: FxHashMap::default(),
            is_doubtful: Vec::new(),
            has_main: Vec::new(),
            has_sure_main: Vec::new(),
            program_folders: FxHashSet::default(),
        };
        for (source, outlines) in outlines.iter().enumerate() {
            for (position, outline) in outlines.iter().enumerate() {
                for definition in
                    outline.definitions.iter().filter(|definition| position == 0 || !definition.is_inline)
                {
                    let sources = index.by_name.entry(definition.name.clone()).or_default();
                    sources.push((source, definition.qualifier.clone()));
                }
            }
            let given =
                macro_names(inventory.settings[source].compiler.effective.macros_as_text().as_bytes());
            let is_renamed = outlines[0].definitions.iter().any(|Definition { name, .. }| {
                given.contains(name) || outlines.iter().any(|outline| outline.macros.contains(name))
            });
            index.is_doubtful.push(outlines[0].is_doubtful || is_renamed);
            index.has_main.push(outlines[0].has_main);
            index.has_sure_main.push(outlines[0].has_sure_main && !is_renamed);
            let folder = inventory.sources[source].location.parent().filter(|_| outlines[0].has_main);
            index.program_folders.extend(folder.map(Path::to_owned));
        }
        index
    }

    /// The sources that plainly define something of that name.
    pub fn likely(&self, reference: &Reference) -> Vec<usize> {
        let named = self.by_name.get(reference.name).into_iter().flatten();
        let fitting =
            named.filter(|(_, qualifier)| qualifier.is_none() || qualifier.as_deref() == reference.scope);
        fitting.map(|&(source, _)| source).collect()
    }

    /// Those in which a macro or an alias may hide the definition: the ones that spell its name, and all.
    pub fn possible(&self, reference: &Reference, is_weak: bool) -> [Vec<usize>; 2] {
        let has_name = |path: &Path| {
            self.inventory.files.read(path).is_none_or(|bytes| mentions(&bytes, reference.name))
        };
        let (mut hiding_headers, mut naming_files) = (FxHashMap::default(), FxHashMap::default());
        let mut is_possible = |&source: &usize| {
            let mut users = self.inventory.scanned[source].closure.iter().filter(|file| !file.is_system);
            let can_make_names = users.clone().any(|file| {
                self.inventory.files.tokens(file.as_ref()).is_none_or(|tokens| tokens.pastes_tokens)
            });
            // To miss what overrides a weak definition would be no error, so no header is passed over.
            let Scanned { closure, is_open_ended, .. } = &self.inventory.scanned[source];
            let is_named =
                |file: &Reached| *naming_files.entry(file.clone()).or_insert_with(|| has_name(file.as_ref()));
            (is_weak && (*is_open_ended || closure.iter().any(is_named)))
                || self.is_doubtful[source]
                || users.next().is_some_and(|own| has_name(own.as_ref()))
                || users.any(|header| {
                    *hiding_headers.entry((&header.path, can_make_names)).or_insert_with(|| {
                        let outline = self.inventory.files.outline(header.as_ref());
                        outline.is_none_or(|outline| outline.is_doubtful)
                            && (can_make_names || has_name(header.as_ref()))
                    })
                })
        };
        let all: Vec<usize> = (0..self.has_main.len()).filter(&mut is_possible).collect();
        let spells_name = |&source: &usize| has_name(&self.inventory.sources[source].path);
        [all.iter().copied().filter(spells_name).collect(), all]
    }

    /// The sources of the requester's program with a file that the requester does not see, and that has the name.
    pub fn possible_overriders(&self, requester: usize, reference: &Reference) -> Vec<usize> {
        let mut has_name: FxHashMap<_, bool> =
            self.inventory.scanned[requester].closure.iter().map(|file| (&file.path, false)).collect();
        let mut may_override = |&source: &usize| {
            self.inventory.scanned[source].closure.iter().filter(|file| !file.is_system).any(|file| {
                let read = || {
                    self.inventory
                        .files
                        .read(file.as_ref())
                        .is_none_or(|bytes| mentions(&bytes, reference.name))
                };
                *has_name.entry(&file.path).or_insert_with(read)
            })
        };
        let is_with_requester = |&source: &usize| !self.is_of_another_program(requester, source);
        (0..self.has_main.len()).filter(is_with_requester).filter(&mut may_override).collect()
    }

    fn is_of_another_program(&self, requester: usize, source: usize) -> bool {
        // A build system has listed just the sources of one.
        if self.inventory.sources[source].unit.is_some() {
            return false;
        }
        let location = |source: usize| &self.inventory.sources[source].location;
        let program = location(source).ancestors().find(|&folder| self.program_folders.contains(folder));
        (self.has_main[source] && source != requester)
            || program.is_some_and(|folder| !location(requester).starts_with(folder))
    }

    /// In groups, best first. Two sources with a `main` each are never in one program.
    pub fn ranked(&self, requester: usize, candidates: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        let is_rival_program = |&source: &usize| {
            source != requester && self.has_sure_main[source] && self.has_sure_main[requester]
        };
        for source in candidates.filter(|source| !is_rival_program(source)) {
            let (own, settings) = (&self.inventory.settings[requester], &self.inventory.settings[source]);
            let is_same_target = settings.target.is_some() && settings.target == own.target;
            let is_of_another_program = self.is_of_another_program(requester, source);
            let group =
                groups.entry((!is_same_target, !settings.is_listed, is_of_another_program)).or_default();
            if !group.contains(&source) {
                group.push(source);
            }
        }
        groups.into_values().collect()
    }
}
