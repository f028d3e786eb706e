//! Tells without Clang which sources may hold a request. It errs towards saying that one may.

use std::sync::Arc;

use gradsmith_scan::{Include, Tokens, read_tokens};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::files::Files;
use crate::includes::{Includes, Reached, SearchPath};
use crate::settings::Settings;
use crate::source::Source;

pub struct Scanned {
    /// The source, then what it may include.
    pub closure: Vec<Reached>,
    pub includes: Arc<Includes>,
    pub has_clad: bool,
    pub may_request: bool,
    /// It may include more, as a macro names one of its headers.
    pub is_open_ended: bool,
}

pub fn scan(sources: &[Source], settings: &[Arc<Settings>], files: &Files) -> Vec<Scanned> {
    let mut shared = FxHashMap::default();
    let mut includes_for = |settings: &Arc<Settings>| {
        let search = SearchPath::of(&settings.compiler.effective);
        Arc::clone(shared.entry(search.clone()).or_insert_with(|| Arc::new(Includes::new(search))))
    };
    let includes: Vec<Arc<Includes>> = settings.iter().map(&mut includes_for).collect();
    (sources, settings, includes)
        .into_par_iter()
        .map(|(source, settings, includes)| scan_source(source, settings, includes, files))
        .collect()
}

fn scan_source(source: &Source, settings: &Settings, includes: Arc<Includes>, files: &Files) -> Scanned {
    let flags = &settings.compiler.effective;
    let command_line = Reached { path: Arc::from(std::ffi::OsStr::new("./flags")), is_system: false };
    let forced = flags.forced_headers().flat_map(|name| {
        includes.resolve(files, &Include { name: name.into(), ..Include::default() }, &command_line)
    });
    let own = Reached { path: source.location.as_os_str().into(), is_system: false };
    let closure = includes.closure(files, [own].into_iter().chain(forced).collect());

    let mut signs = Signs::default();
    signs.add(&read_tokens(flags.macros_as_text().as_bytes()), false);
    signs.has_clad |= flags.paths("-include").any(|name| name.contains("clad"));
    for file in &closure {
        match files.tokens(file.as_ref()) {
            Some(tokens) => signs.add(&tokens, file.is_system),
            None => signs.is_unknown = true,
        }
    }
    let may_request = !source.is_detached && (signs.is_unknown || (signs.has_clad && signs.has_request));
    Scanned { closure, includes, has_clad: signs.has_clad, may_request, is_open_ended: signs.is_unknown }
}

#[derive(Default)]
struct Signs {
    has_clad: bool,
    has_request: bool,
    is_unknown: bool,
}

impl Signs {
    fn add(&mut self, tokens: &Tokens, is_system: bool) {
        self.has_clad |= tokens.names_clad;
        self.has_request |= tokens.names_request || tokens.pastes_tokens;
        self.is_unknown |= tokens.is_wide_text || (tokens.has_computed_include && !is_system);
    }
}
