//! Keeps the request header precompiled from run to run, for the exporter and for the compiler. With the standard
//! headers that it includes, it is most of the time that a small source takes.
//!
//! All of this only saves time: whoever fails with a precompiled header tries again without.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use gradsmith_frontend::{Export, ExportInputs, Order, Preamble};
use gradsmith_host::{Stamp, children, draft_of, write_if_changed};
use gradsmith_scan::opening_include;
use gradsmith_toolchain::{Language, runtime_flags};
use tempfile::TempPath;

use crate::cache::{Cache, Digest, digest};
use crate::output::OutputFolder;
use crate::pass::Pass;
use crate::preamble::store::{add_inputs, are_unchanged};
use crate::runtime::runtime_digest;

const REQUEST_HEADER: &str = "clad/Differentiator/Differentiator.h";
const MARKER: &str = "// Precompiled by gradsmith.\n";

const INPUTS: &str = "inputs";
/// The stamp of a precompiled file as it was made. Neither compiler checks that it is undamaged.
const SEAL: &str = "seal";
const FOR_EXPORTER: &str = "pch";
/// Both compilers look for this ending beside a header that `-include` names.
const FOR_COMPILER: &str = "gch";
/// Each takes tens of megabytes.
const SPARE_FILES: usize = 16;

pub(crate) struct Precompiled {
    /// It changes with the flags, and with any file that the header is made from.
    pub version: Digest,
    folder: PathBuf,
    /// A copy of the runtime headers that belongs to no one output folder.
    include_dir: PathBuf,
    /// It includes the request header, and nothing else.
    stub: PathBuf,
    file: PathBuf,
    /// What the header is made from, under one source's flags.
    inputs: ExportInputs,
}

impl Pass<'_> {
    /// None unless the source starts by including the request header, so that it cannot tell the difference.
    pub fn precompiled_for(&self, source: usize) -> Option<Precompiled> {
        let folder = std::path::absolute(self.project.options.precompiled.as_ref()?).ok()?;
        if !self.opens_with_request_header(source) {
            return None;
        }
        let cache = Cache::lock(&folder).ok()?;
        let runtime = OutputFolder::at(&folder.join(format!("{:016x}", runtime_digest() as u64)));
        let include_dir = runtime.include_dir();
        let (stub, text) = (include_dir.join("requests.h"), format!("{MARKER}#include <{REQUEST_HEADER}>\n"));
        runtime.write_headers().and_then(|()| write_if_changed(&stub, &text, MARKER)).ok()?;

        let settings = &self.settings[source];
        let flags = self.toolchain(settings).ok()?.clang_arguments(&settings.compiler, &include_dir);
        let key = digest(&(&flags, env::current_dir().ok(), env::var_os("CPATH")));
        let version_of = |inputs: &ExportInputs| digest(&(key, &inputs.read));
        let is_current = |inputs: &ExportInputs| {
            are_unchanged(inputs, &self.files) && is_sealed(&cache, version_of(inputs), FOR_EXPORTER)
        };
        let inputs = cache.load(key, INPUTS).filter(is_current).or_else(|| {
            let draft = draft_of(&cache.path(key, FOR_EXPORTER)).ok()?.into_temp_path();
            let preamble = Preamble::Write { bytes: text.len(), file: &draft };
            let order = Order { flags: &flags, preamble, ..Order::default() };
            let mut inputs = self.project.scratch.export(&stub, order).ok()?.inputs;
            inputs.program_files.retain(|path| stub != *path);
            seal(&cache, draft, version_of(&inputs), FOR_EXPORTER)?;
            cache.store(key, INPUTS, &inputs).ok()?;
            cache.prune_to(SPARE_FILES, &[FOR_EXPORTER, FOR_COMPILER]);
            cache.prune(&[INPUTS, SEAL]);
            Some(inputs)
        })?;
        let version = version_of(&inputs);
        Some(Precompiled {
            version,
            folder,
            include_dir,
            stub,
            file: cache.path(version, FOR_EXPORTER),
            inputs,
        })
    }

    fn opens_with_request_header(&self, index: usize) -> bool {
        let (source, scanned, compiler) =
            (&self.sources.list[index], &self.scanned[index], &self.settings[index].compiler);
        let opening = self.files.read(&source.location).and_then(|text| opening_include(&text));
        let is_ours = opening.is_some_and(|include| {
            // The scan does not know our folder, so what it finds is someone else's.
            include.name == REQUEST_HEADER.as_bytes()
                && !include.is_next
                && scanned.includes.resolve(&self.files, &include, &scanned.closure[0]).is_empty()
        });
        // What a wrapper forces on a source would be read twice.
        let [given, forced] =
            [&compiler.flags, &compiler.effective].map(|flags| flags.forced_headers().count());
        is_ours
            && given == forced
            && !source.is_detached
            && compiler.language == Language::Cxx
            && compiler.nvcc.is_none()
    }

    /// The source's own `#include` stays, and meets the header's guard.
    pub fn export_with_precompiled(&self, source: usize, order: Order) -> Option<Export> {
        let Precompiled { file, inputs, .. } = self.precompiled_for(source)?;
        let order = Order { preamble: Preamble::Read { bytes: 0, file: &file }, ..order };
        let mut export = self.project.scratch.export(&self.sources.list[source].path, order).ok()?;
        add_inputs(&mut export, &inputs);
        Some(export)
    }

    /// The compiler's command, as far as its flags, with the header precompiled and included. The user's own forced
    /// headers are part of that.
    pub fn command_with_precompiled(&self, source: usize, precompiled: &Precompiled) -> Option<Command> {
        let (settings, Precompiled { version, folder, include_dir, stub, .. }) =
            (&self.settings[source], precompiled);
        let (compiler, cache) = (&settings.compiler, Cache::lock(folder).ok()?);
        let flags = compiler.flags.for_compile(Language::Cxx);
        let unforced = compiler
            .flags
            .clone()
            .without(|flag| flag.starts_with("-include") || flag.starts_with("-imacros"));
        let unforced = unforced.for_compile(Language::Cxx);
        let key =
            digest(&(version, compiler.identity(), &flags, compiler.effective.for_compile(Language::Cxx)));
        let file = cache.path(key, FOR_COMPILER);
        if !is_sealed(&cache, key, FOR_COMPILER) {
            let mut command = self.command(settings, &[]).ok()?;
            command.args(runtime_flags(include_dir)).args(&flags).args(["-x", "c++-header"]).arg(stub);
            // The user's templates must wait, as the source may add overloads for them.
            let may_instantiate = self.toolchain(settings).ok()?.profile.is_clang && unforced == flags;
            command.args(may_instantiate.then_some("-fpch-instantiate-templates"));
            let draft = draft_of(&file).ok()?.into_temp_path();
            let output = children::output(command.arg("-o").arg(&draft)).ok()?;
            // A warning would be lost, so it counts as a failure.
            (output.status.success() && output.stderr.is_empty())
                .then(|| seal(&cache, draft, key, FOR_COMPILER))??;
        }
        let mut command = self.command(settings, &[]).ok()?;
        command.args(runtime_flags(&self.runtime_dir)).args(unforced);
        command.arg("-include").arg(file.with_extension(""));
        Some(command)
    }
}

fn seal(cache: &Cache, draft: TempPath, key: Digest, kind: &str) -> Option<()> {
    let file = cache.path(key, kind);
    draft.persist(&file).ok()?;
    cache.store(key, SEAL, &Stamp::of(&file)?).ok()
}

fn is_sealed(cache: &Cache, key: Digest, kind: &str) -> bool {
    Stamp::of(&cache.path(key, kind)).is_some_and(|stamp| cache.load(key, SEAL) == Some(stamp))
}
