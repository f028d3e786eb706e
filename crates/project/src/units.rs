//! Assembles the answers into units, and brings the output folder up to date with them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use gradsmith_emit::{Answer, Assembly, UnitSource, assemble, is_connected};

use crate::output::{self, OutputFolder};
use crate::pass::Pass;
use crate::schedule::Outcome;
use crate::sources::Language;
use crate::{Error, Problem, derive};

#[derive(Debug)]
pub struct UnitFile {
    pub path: PathBuf,
    pub source: PathBuf,
    /// It is compiled beside its source, and not in place of it.
    pub is_detached: bool,
    /// False if the file was already up to date.
    pub written: bool,
}

impl Pass<'_> {
    /// Leaves out the answers of a source that also has a request with errors.
    pub fn assemble(&self, outcome: &mut Outcome, folder: &OutputFolder) -> Result<Assembly, Error> {
        outcome.answers.retain(|(source, _), _| !outcome.failed.contains(source));
        let reached: BTreeSet<usize> =
            outcome.answers.values().flat_map(|answer| answer.sources.iter().copied()).collect();
        let mut sources: BTreeMap<usize, UnitSource> = BTreeMap::new();
        // Sources that share a unit go by the first of them.
        let mut firsts = HashMap::new();
        let mut key_of =
            |index: usize| *firsts.entry(folder.unit_path(&self.sources.list[index])).or_insert(index);
        let keys: HashMap<usize, usize> = reached.iter().map(|&index| (index, key_of(index))).collect();
        for index in reached {
            let (source, tree) = (&self.sources.list[index], &outcome.trees[&index].tree);
            let path = match source.unit {
                // `__FILE__` is then what the build would have made it.
                Some(_) => source.path.clone(),
                None => output::path_to_source(&folder.unit_path(source), &source.location)?,
            };
            let described = UnitSource {
                label: source.mirrored.to_string_lossy().into_owned(),
                path: path.to_string_lossy().into_owned(),
                is_detached: source.is_detached,
                is_cuda: self.settings[index].compiler.language == Language::Cuda,
                macros: &tree.macros,
                system_includes: tree.system_includes.iter().map(String::as_str).collect(),
            };
            match sources.get_mut(&keys[&index]) {
                Some(shared) => shared.system_includes.extend(described.system_includes),
                None => _ = sources.insert(index, described),
            }
        }
        let units = |answer: &derive::Answer| answer.sources.iter().map(|source| keys[source]).collect();
        let units: Vec<Vec<usize>> = outcome.answers.values().map(units).collect();
        let answers = outcome.answers.iter().zip(&units).map(|((&id, answer), units)| Answer {
            code: &answer.derivation.code,
            written: &answer.written,
            units,
            wrapper: self.plain.wrapper(id, &outcome.trees[&id.0].tree),
        });
        Ok(assemble(&answers.collect::<Vec<_>>(), &sources))
    }

    /// Units that call each other must be of one pass. So after errors, those stay as they are.
    pub fn write_units(
        &self,
        assembly: &Assembly,
        folder: &OutputFolder,
        problems: &mut Vec<Problem>,
    ) -> Vec<UnitFile> {
        let (had_errors, mut files) = (!problems.is_empty(), Vec::new());
        for (&index, text) in &assembly.units {
            let source = &self.sources.list[index];
            let path = folder.unit_path(source);
            if had_errors
                && (is_connected(text) || output::read_unit(&path).is_some_and(|old| is_connected(&old)))
            {
                continue;
            }
            match output::write_unit(&path, &source.location, text) {
                Ok(written) => files.push(UnitFile {
                    path,
                    source: source.path.clone(),
                    is_detached: source.is_detached,
                    written,
                }),
                Err(error) => problems.push(Problem::in_file(&source.path, error)),
            }
        }
        files
    }

    /// The units of sources that need none now, or that are gone. Another run, or a build system, may own the rest.
    pub fn needless_units(&self, assembly: &Assembly, folder: &OutputFolder) -> Vec<PathBuf> {
        let needed: HashSet<PathBuf> =
            assembly.units.keys().map(|&index| folder.unit_path(&self.sources.list[index])).collect();
        let ours: HashSet<PathBuf> = self
            .sources
            .list
            .iter()
            .filter(|source| source.unit.is_none())
            .map(|source| folder.unit_path(source))
            .collect();
        let is_needless = |unit: &PathBuf| {
            !needed.contains(unit) && (ours.contains(unit) || output::has_lost_its_source(unit))
        };
        folder.units().filter(is_needless).collect()
    }
}
