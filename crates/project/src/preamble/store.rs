//! The preambles that are precompiled, and what each was made from.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use gradsmith_frontend::{Export, ExportInputs, Order, Preamble};
use gradsmith_sources::Files;
use gradsmith_toolchain::Scratch;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::cache::Digest;
use crate::preamble::spares::Spares;

/// The start of a source. Sources in one folder that start alike, under the same flags, have the same key.
pub(super) struct Start {
    pub(super) key: Digest,
    pub(super) bytes: usize,
    pub(super) source: PathBuf,
    pub(super) source_hash: u64,
    pub(super) flags: Vec<OsString>,
}

impl Start {
    pub fn file(&self, scratch: &Scratch) -> PathBuf {
        pch_path(self.key, scratch)
    }

    /// None if the source was saved again meanwhile.
    pub fn export(&self, order: Order, scratch: &Scratch) -> Option<Export> {
        scratch.export(&self.source, order).ok().filter(|export| self.is_read_by(export))
    }

    pub fn is_read_by(&self, export: &Export) -> bool {
        let is_source =
            |(path, hash): &(String, u64)| Path::new(path) == self.source && *hash == self.source_hash;
        export.inputs.read.iter().any(is_source)
    }
}

fn pch_path(key: Digest, scratch: &Scratch) -> PathBuf {
    scratch.path().join(format!("{key:032x}.pch"))
}

#[derive(Default)]
pub(crate) struct Preambles {
    pub(super) ready: FxHashMap<Digest, Arc<ExportInputs>>,
    pub(super) wanted: Vec<Start>,
    /// Headers that have been edited will be again, so preambles stop before them.
    pub(super) edited: HashSet<PathBuf>,
    pub(super) spares: Spares,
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
        self.spares.keep_with(|key| self.ready.contains_key(&key));
    }
}

pub(crate) fn precompile_wanted(preambles: &Mutex<Preambles>, scratch: &Scratch) {
    let Preambles { ready, wanted, spares, .. } = &mut *preambles.lock().unwrap();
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
    spares.keep_with(|key| ready.contains_key(&key));
    spares.start();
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

#[cfg(test)]
mod tests {
    use gradsmith_host::children::Waiting;
    use gradsmith_toolchain::{Compiler, Flags, Language, Toolchain};

    use super::*;
    use crate::output::OutputFolder;

    /// A pass hides a failure here by parsing again.
    #[test]
    fn a_preamble_with_adapted_headers_serves_a_source_that_is_saved_later() {
        let scratch = Scratch::new().unwrap();
        let compiler = Compiler::find(Language::Cxx, &Flags::new(&[]).unwrap()).unwrap();
        let (toolchain, out) =
            (Toolchain::probe(&compiler, &scratch).unwrap(), OutputFolder::at(scratch.path()));
        out.write_headers().unwrap();
        let flags = toolchain.clang_arguments(&compiler, &out.include_dir());
        let (source, file) = (scratch.path().join("model.cpp"), &scratch.path().join("start.pch"));
        let start = "#include \"clad/Differentiator/Differentiator.h\"\n#include <thread>\n";
        fs::write(&source, start).unwrap();
        let (order, bytes) = (Order { flags: &flags, ..Order::default() }, start.len());
        scratch.export(&source, Order { preamble: Preamble::Write { bytes, file }, ..order }).unwrap();

        let (exporter, preamble) = (scratch.exporter().unwrap(), Preamble::Read { bytes, file });
        let spare =
            Waiting::start(&mut exporter.command(&source, Order { preamble, waits: true, ..order })).unwrap();
        let rest = "double f(double x) { return x; }\nint main() { clad::gradient(f); }\n";
        fs::write(&source, format!("{start}{rest}")).unwrap();
        for export in [exporter.read(spare.release()), scratch.export(&source, Order { preamble, ..order })] {
            assert_eq!(export.unwrap().tree.unwrap().requests().len(), 1);
        }
    }
}
