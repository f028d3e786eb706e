//! Keeps the headers that sources start with precompiled, between the passes of watch mode.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use gradsmith_frontend::{Export, ExportInputs, Order, Preamble};
use gradsmith_scan::leading_includes;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::cache::{Digest, digest};
use crate::files::Files;
use crate::pass::Pass;
use crate::scratch::Scratch;

/// Each takes about as long to make as a parse, and tens of megabytes.
const MOST_PREAMBLES: usize = 10;
const MOST_SOURCES_CONSIDERED: usize = 200;

/// The start of a source. Sources in one folder that start alike, under the same flags, have the same key.
struct Start {
    key: Digest,
    bytes: usize,
    source: PathBuf,
    source_hash: u64,
    flags: Vec<OsString>,
}

impl Start {
    fn file(&self, scratch: &Scratch) -> PathBuf {
        pch_path(self.key, scratch)
    }

    /// None if the source was saved again meanwhile.
    fn export(&self, order: Order, scratch: &Scratch) -> Option<Export> {
        let export = scratch.export(&self.source, order).ok()?;
        let is_source =
            |(path, hash): &(String, u64)| Path::new(path) == self.source && *hash == self.source_hash;
        export.inputs.read.iter().any(is_source).then_some(export)
    }
}

fn pch_path(key: Digest, scratch: &Scratch) -> PathBuf {
    scratch.path().join(format!("{key:032x}.pch"))
}

#[derive(Default)]
pub(crate) struct Preambles {
    ready: FxHashMap<Digest, Arc<ExportInputs>>,
    wanted: Vec<Start>,
    /// Headers that have been edited will be again, so preambles stop before them.
    edited: HashSet<PathBuf>,
}

impl Preambles {
    pub fn drop_outdated(&mut self, files: &Files, scratch: &Scratch) {
        self.ready.retain(|&key, inputs| {
            let changed = inputs.read.iter().filter(|(path, hash)| files.look(path).hash != Some(*hash));
            self.edited.extend(changed.filter_map(|(path, _)| fs::canonicalize(path).ok()));
            let is_valid = are_unchanged(inputs, files);
            if !is_valid {
                _ = fs::remove_file(pch_path(key, scratch));
            }
            is_valid
        });
    }
}

pub(crate) fn precompile_wanted(preambles: &Mutex<Preambles>, scratch: &Scratch) {
    let Preambles { ready, wanted, .. } = &mut *preambles.lock().unwrap();
    let precompile = |start: &Start| {
        let preamble = Preamble::Write { bytes: start.bytes, file: &start.file(scratch) };
        let mut inputs =
            start.export(Order { flags: &start.flags, preamble, ..Order::default() }, scratch)?.inputs;
        inputs.read.retain(|(path, _)| Path::new(path) != start.source);
        Some((start.key, Arc::new(inputs)))
    };
    let missing = wanted.par_iter().with_max_len(1).filter(|start| !ready.contains_key(&start.key));
    ready.extend(missing.filter_map(precompile).collect::<Vec<_>>());
    ready.retain(|&key, _| {
        wanted.iter().any(|start| start.key == key) || fs::remove_file(pch_path(key, scratch)).is_err()
    });
}

pub(crate) fn are_unchanged(inputs: &ExportInputs, files: &Files) -> bool {
    inputs.read.iter().all(|(path, hash)| files.look(path).hash == Some(*hash))
        && !inputs.absent.iter().any(|path| files.exists(path))
}

/// A tree also depends on all that its preamble was made from.
pub(crate) fn add_inputs(export: &mut Export, precompiled: &ExportInputs) {
    let ExportInputs { read, absent, program_files, lines_in_use } = &mut export.inputs;
    program_files.extend_from_slice(&precompiled.program_files);
    read.extend_from_slice(&precompiled.read);
    absent.extend_from_slice(&precompiled.absent);
    lines_in_use
        .iter_mut()
        .for_each(|paths| paths.extend(precompiled.lines_in_use.iter().flatten().cloned()));
}

impl Pass<'_> {
    /// None if no preamble serves. That goes for errors too, whose notes should not lead into one.
    pub fn export_with_preamble(&self, source: usize, order: Order) -> Option<Export> {
        let (start, precompiled) = {
            let preambles = self.project.preambles.as_ref()?.lock().unwrap();
            let mut starts = self.starts(source, &preambles.edited).into_iter();
            starts.find_map(|start| preambles.ready.get(&start.key).cloned().map(|inputs| (start, inputs)))?
        };
        let scratch = &self.project.scratch;
        let preamble = Preamble::Read { bytes: start.bytes, file: &start.file(scratch) };
        let mut export = start.export(Order { preamble, ..order }, scratch)?;
        add_inputs(&mut export, &precompiled);
        Some(export)
    }

    /// Chooses what to precompile after this pass: the starts of the sources that were saved last.
    pub fn want_preambles(&self, mut parsed: Vec<usize>) {
        let Some(preambles) = &self.project.preambles else { return };
        let Preambles { wanted, edited, .. } = &mut *preambles.lock().unwrap();
        let saved = |source: usize| {
            self.files.look(&self.sources.list[source].location).stamp.map(|stamp| stamp.modified)
        };
        parsed.sort_by_key(|&source| std::cmp::Reverse(saved(source)));
        let starts =
            parsed.iter().take(MOST_SOURCES_CONSIDERED).flat_map(|&source| self.starts(source, edited));
        let mut seen = HashSet::new();
        *wanted = starts.filter(|start| seen.insert(start.key)).take(MOST_PREAMBLES).collect();
    }

    /// The longest, and then one without the user's own headers at its end, which outlasts an edit of those.
    fn starts(&self, index: usize, edited: &HashSet<PathBuf>) -> Vec<Start> {
        let (source, scanned) = (&self.sources.list[index], &self.scanned[index]);
        let (Some(text), Some(toolchain)) =
            (self.files.read(&source.location), self.settings[index].toolchain.get())
        else {
            return Vec::new();
        };
        let (mut longest, mut steady) = (0, 0);
        for (include, end) in leading_includes(&text).into_iter().filter(|_| !source.is_detached) {
            let found = scanned.includes.resolve(&self.files, &include, &scanned.closure[0]);
            let is_users = found.iter().any(|file| !file.is_system);
            if scanned.includes.closure(&self.files, found).iter().any(|file| edited.contains(file.as_ref()))
            {
                break;
            }
            (longest, steady) = (end, if is_users { steady } else { end });
        }
        let flags = self.clang_arguments(index, toolchain);
        let start = |bytes: usize| Start {
            key: digest(&(&text[..bytes], source.path.parent(), &flags)),
            bytes,
            source: source.path.clone(),
            source_hash: self.files.look(&source.location).hash.unwrap_or_default(),
            flags: flags.clone(),
        };
        [longest, steady].into_iter().filter(|&bytes| bytes > 0).map(start).collect()
    }
}
