//! Assembles the answers into units, and brings the output folder up to date with them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use gradsmith_diagnostics::{Error, Problem};
use gradsmith_emit::{Answer, Assembly, UnitSource, assemble, is_connected};
use gradsmith_host::path_to_source;
use gradsmith_ir::REQUESTER;
use gradsmith_toolchain::Language;

use crate::cache::{Digest, digest};
use crate::output::{OutputFolder, has_lost_its_source, read_unit, write_unit};
use crate::pass::Pass;
use crate::schedule::Outcome;
use crate::{derive, file_checks};

#[derive(Debug)]
pub struct UnitFile {
    pub path: PathBuf,
    pub source: PathBuf,
    /// It is compiled beside its source, and not in place of it.
    pub is_detached: bool,
    /// False if the file was already up to date.
    pub written: bool,
}

/// A file that holds this line makes a build system compile again when `found` changes.
pub fn headers_line(found: Digest) -> String {
    format!("/* The headers that are found: {found:032x} */\n")
}

impl Outcome {
    /// For each source that a request reaches, the functions that its unit answers for, by their sources.
    ///
    /// Those are its own, and all that its requests reach: the others may have no unit.
    fn reached(&self) -> BTreeMap<usize, BTreeMap<usize, BTreeSet<usize>>> {
        let mut reached: BTreeMap<_, BTreeMap<_, BTreeSet<_>>> = BTreeMap::new();
        for answer in self.answers.values() {
            let functions = answer.reached.iter().map(|&(source, function)| (source, Some(function)));
            for (source, function) in answer.sources.iter().map(|&source| (source, None)).chain(functions) {
                for unit in [source, answer.sources[REQUESTER]] {
                    reached.entry(unit).or_default().entry(source).or_default().extend(function);
                }
            }
        }
        reached
    }
}

impl Pass<'_> {
    /// Leaves out the answers of a source that also has a request with errors.
    pub fn assemble(&self, outcome: &mut Outcome, folder: &OutputFolder) -> Result<Assembly, Error> {
        outcome.answers.retain(|(source, _), _| !outcome.failed.contains(source));
        let reached = outcome.reached();
        let mut sources: BTreeMap<usize, UnitSource> = BTreeMap::new();
        // Sources that share a unit go by the first of them.
        let mut firsts = HashMap::new();
        let mut key_of =
            |index: usize| *firsts.entry(folder.unit_path(&self.sources.list[index])).or_insert(index);
        let keys: HashMap<usize, usize> = reached.keys().map(|&index| (index, key_of(index))).collect();
        for (&index, functions) in &reached {
            let (source, tree) = (&self.sources.list[index], &outcome.trees[&index].tree);
            let path = match source.unit {
                // `__FILE__` is then what the build would have made it.
                Some(_) => source.path.clone(),
                None => path_to_source(&folder.unit_path(source), &source.location)?,
            };
            let macros = if source.is_detached {
                Default::default()
            } else {
                self.macro_checks(index, functions, outcome)
            };
            // A build system makes sure by itself that no unit is older than its source.
            let files = match source.unit {
                None => file_checks::inclusion(source),
                Some(_) if source.is_detached => String::new(),
                Some(_) => headers_line(self.headers_found(index, outcome)),
            };
            let described = UnitSource {
                checks_before: macros.before_source(&self.sources.root),
                checks_after: macros.after_source() + &files,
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
            wrapper: self.plain.wrapper(id, &outcome.trees[&id.0].tree, self.project.options.is_for_rust),
        });
        Ok(assemble(&answers.collect::<Vec<_>>(), &sources))
    }

    /// Units that call each other must be of one pass. So after errors, those stay as they are.
    pub fn write_units(
        &self,
        assembly: &Assembly,
        outcome: &Outcome,
        folder: &OutputFolder,
        problems: &mut Vec<Problem>,
    ) -> Vec<UnitFile> {
        let (had_errors, mut files) = (!problems.is_empty(), Vec::new());
        let reached = outcome.reached();
        for (&index, text) in &assembly.units {
            let source = &self.sources.list[index];
            let path = folder.unit_path(source);
            if had_errors && (is_connected(text) || read_unit(&path).is_some_and(|old| is_connected(&old))) {
                continue;
            }
            // In this order, a run that is killed leaves no old unit that passes for a new one.
            let written = write_unit(&path, &source.location, text).and_then(|written| {
                if source.unit.is_none() {
                    self.write_file_checks(index, &self.users_files(reached[&index].keys(), outcome))?;
                }
                Ok(written)
            });
            match written {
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

    /// Those that these sources were parsed from, but for the compiler's and ours.
    fn users_files<'a>(
        &self,
        sources: impl Iterator<Item = &'a usize>,
        outcome: &Outcome,
    ) -> BTreeSet<PathBuf> {
        let mut files = BTreeSet::new();
        for &source in sources {
            let toolchain = self.settings[source].toolchain.get().expect("the source has been parsed");
            let is_users = |file: &&PathBuf| !toolchain.system_dirs().any(|dir| file.starts_with(dir));
            files.extend(outcome.trees[&source].basis.files.iter().filter(is_users).cloned());
        }
        files
    }

    /// It changes when a new header hides an old one, which no depfile tells.
    pub fn headers_found(&self, source: usize, outcome: &Outcome) -> Digest {
        let scanned = &self.scanned[source];
        let parsed = outcome.trees.get(&source).filter(|_| scanned.is_open_ended);
        let computed = parsed.into_iter().flat_map(|parsed| &parsed.basis.files).map(PathBuf::as_path);
        // Ours appear only after the first scan.
        let is_users =
            |file: &&Path| !file.iter().any(|part| part.as_encoded_bytes().ends_with(b".gradsmith"));
        digest(&BTreeSet::from_iter(
            scanned.closure.iter().map(AsRef::as_ref).chain(computed).filter(is_users),
        ))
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
        let is_needless =
            |unit: &PathBuf| !needed.contains(unit) && (ours.contains(unit) || has_lost_its_source(unit));
        folder.units().filter(is_needless).collect()
    }
}
