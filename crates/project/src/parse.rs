//! A source's tree: from the cache if nothing that it was made from has changed, or else from Clang.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use gradsmith_diagnostics::Problem;
use gradsmith_frontend::{Export, ExportError, ExportInputs, Order, Tree};
use gradsmith_sources::Files;
use gradsmith_toolchain::{Toolchain, runtime_flags};
use serde::{Deserialize, Serialize};

use crate::cache::{Digest, digest};
use crate::pass::Pass;
use crate::premises::{Basis, Reading};

pub(crate) const TREE: &str = "tree";

/// How well the positions in a tree match the files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precision {
    #[default]
    Tokens,
    Lines,
    Columns,
}

#[derive(Clone)]
pub(crate) struct Parsed {
    pub tree: Arc<Tree>,
    pub basis: Arc<Basis>,
    pub precision: Precision,
}

#[derive(Clone, Default)]
pub(crate) struct Demand {
    pub symbols: BTreeSet<String>,
    pub precision: Precision,
    /// The functions that the build asks for by name, and whether their signatures are all that is needed.
    pub sought: BTreeSet<String>,
    pub only_signatures: bool,
}

impl Parsed {
    pub fn meets(&self, demand: &Demand) -> bool {
        self.precision >= demand.precision && !demand.symbols.iter().any(|symbol| self.tree.withholds(symbol))
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    command: Digest,
    wanted: BTreeSet<String>,
    read: Vec<Input>,
    absent: Vec<String>,
    tree: Arc<Tree>,
    basis: Arc<Basis>,
}

#[derive(Serialize, Deserialize)]
struct Input {
    path: String,
    hash: u64,
    /// Its tokens' meaning and lines. Without them, any change counts.
    tokens: Option<(Digest, Digest)>,
    are_lines_in_use: bool,
}

impl Input {
    /// None if the tree is out of date.
    fn precision(&self, files: &Files) -> Option<Precision> {
        if files.look(&self.path).hash? == self.hash {
            return Some(Precision::Columns);
        }
        let ((meaning, lines), now) = (self.tokens?, files.tokens(self.path.as_ref())?);
        match (meaning == now.meaning, lines == now.lines) {
            (true, true) => Some(Precision::Lines),
            (true, false) if !self.are_lines_in_use => Some(Precision::Tokens),
            _ => None,
        }
    }
}

impl Record {
    fn reuse(&self, command: Digest, files: &Files) -> Option<Parsed> {
        // Every input is looked at, for watch mode must know them all even if the new parse fails.
        let is_shadowed = self.absent.iter().filter(|path| files.exists(path)).count() > 0;
        let precision = self.read.iter().map(|input| input.precision(files)).min()??;
        (command == self.command && !is_shadowed).then(|| Parsed {
            tree: Arc::clone(&self.tree),
            basis: Arc::clone(&self.basis),
            precision,
        })
    }
}

impl Pass<'_> {
    pub fn clang_arguments(&self, source: usize, toolchain: &Toolchain) -> Vec<OsString> {
        let settings = &self.settings[source];
        let make = || toolchain.clang_arguments(&settings.compiler, &self.runtime_dir);
        let mut arguments = settings.clang_arguments.get_or_init(make).clone();
        // `__FILE__` is to be the same in every checkout.
        let root = self.sources.root.to_string_lossy();
        if root != "/" && !root.contains('=') {
            arguments.insert(0, format!("-fmacro-prefix-map={root}/=").into());
        }
        arguments
    }

    /// `on_clang` is called if the cache does not serve.
    pub fn parse(&self, index: usize, demand: &Demand, on_clang: impl FnOnce()) -> Result<Parsed, Problem> {
        let source = &self.sources.list[index];
        self.check_readable(index)?;
        let toolchain = self.toolchain(&self.settings[index])?;
        let mut flags = self.clang_arguments(index, &toolchain);
        if demand.only_signatures {
            flags.splice(..0, runtime_flags(&self.blank_header_dir()));
        }
        let is_shared_library = self.settings[index].is_shared_library;
        let key = digest(&(
            &source.location,
            source.is_detached,
            is_shared_library,
            &demand.sought,
            demand.only_signatures,
        ));
        let command =
            digest(&(&source.path, &flags, std::env::current_dir().ok(), std::env::var_os("CPATH")));
        let record: Option<Record> = self.cache.load(key, TREE);
        if let Some(parsed) = record
            .as_ref()
            .and_then(|record| record.reuse(command, &self.files))
            .filter(|parsed| parsed.meets(demand))
        {
            return Ok(parsed);
        }

        on_clang();
        let mut wanted = record.map(|record| record.wanted).unwrap_or_default();
        wanted.extend(demand.symbols.iter().cloned());
        let symbols: Vec<String> = wanted.iter().cloned().collect();
        let order = Order {
            flags: &flags,
            wanted: &symbols,
            sought: &Vec::from_iter(demand.sought.iter().cloned()),
            only_signatures: demand.only_signatures,
            is_detached: source.is_detached,
            is_shared_library,
            ..Order::default()
        };
        let export = (!demand.only_signatures)
            .then(|| {
                self.export_with_preamble(index, order).or_else(|| self.export_with_precompiled(index, order))
            })
            .flatten()
            .map_or_else(|| self.project.scratch.export(&source.path, order), Ok);
        let export = match export {
            Err(ExportError::Rejected(rejection))
                if rejection.errors.iter().any(|own| own.lacks_immediate) =>
            {
                self.export_with_immediates(&source.path, order)
            }
            export => export,
        };
        // The source may hold code for its compiler alone. That does no harm if no derivative depends on it.
        let (export, rejection) = match export {
            Err(ExportError::Rejected(rejection))
                if toolchain.has_other_macros(&self.settings[index].compiler) =>
            {
                match self.project.scratch.export(&source.path, Order { keeps_clangs_macros: true, ..order })
                {
                    Ok(export) => (Ok(export), Some(rejection)),
                    Err(_) => (Err(ExportError::Rejected(rejection)), None),
                }
            }
            export => (export, None),
        };
        let Export { inputs, layout, tree } = export.map_err(|error| error.into_problem(&source.path))?;
        let mut tree = tree.expect("a tree was ordered");
        let reading = Reading { inputs: &inputs, layout: &layout, rejection: rejection.as_ref() };
        let basis = if demand.only_signatures {
            Basis::default()
        } else {
            self.basis_of(index, &toolchain, reading, &mut tree)?
        };
        let (tree, basis) = (Arc::new(tree), Arc::new(basis));
        wanted.retain(|symbol| tree.offers(symbol));
        inputs.absent.iter().for_each(|path| _ = self.files.agrees_with_clang(path, None));
        let record = Record {
            command,
            wanted,
            read: self.describe(&inputs, &toolchain),
            absent: inputs.absent,
            tree,
            basis,
        };
        self.cache.store(key, TREE, &record)?;
        Ok(Parsed { tree: record.tree, basis: record.basis, precision: Precision::Columns })
    }

    fn describe(&self, inputs: &ExportInputs, toolchain: &Toolchain) -> Vec<Input> {
        let input = |(path, hash): &(String, u64)| {
            let is_as_clang_read_it = self.files.agrees_with_clang(path, Some(*hash));
            let is_users = !toolchain.system_dirs().any(|dir| Path::new(path).starts_with(dir));
            let tokens =
                (is_as_clang_read_it && is_users).then(|| self.files.tokens(path.as_ref())).flatten();
            // Clang may spell one file's folder in several ways.
            let is_it = |listed: &String| Path::new(listed).file_name() == Path::new(path).file_name();
            Input {
                path: path.clone(),
                hash: *hash,
                tokens: tokens.map(|tokens| (tokens.meaning, tokens.lines)),
                are_lines_in_use: inputs.lines_in_use.as_ref().is_none_or(|listed| listed.iter().any(is_it)),
            }
        };
        inputs.read.iter().map(input).collect()
    }
}
