//! Which preamble serves a source, and which are worth making.

use std::collections::HashSet;
use std::path::PathBuf;

use gradsmith_frontend::{Export, Order, Preamble};
use gradsmith_scan::leading_includes;

use crate::cache::digest;
use crate::pass::Pass;
use crate::preamble::store::{Preambles, Start, add_inputs};

/// Each takes about as long to make as a parse, and tens of megabytes.
const MOST_PREAMBLES: usize = 10;
const MOST_SOURCES_CONSIDERED: usize = 40;

impl Pass<'_> {
    /// None if no preamble serves. That goes for errors too, whose notes should not lead into one.
    pub fn export_with_preamble(&self, source: usize, order: Order) -> Option<Export> {
        let preambles = self.project.preambles.as_ref()?;
        let (start, precompiled) = {
            let preambles = preambles.lock().unwrap();
            let mut starts = self.starts(source, &preambles.edited).into_iter();
            starts.find_map(|start| preambles.ready.get(&start.key).cloned().map(|inputs| (start, inputs)))?
        };
        let scratch = &self.project.scratch;
        let preamble = Preamble::Read { bytes: start.bytes, file: &start.file(scratch) };
        let (order, exporter) = (Order { preamble, ..order }, scratch.exporter().ok()?);
        let waiting = exporter.command(&start.source, Order { waits: true, ..order });
        let spare = preambles.lock().unwrap().spares.take(start.key, waiting);
        let mut export = match spare.map(|spare| exporter.read(spare.release())) {
            Some(Ok(export)) if start.is_read_by(&export) => export,
            _ => start.export(order, scratch)?,
        };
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
