//! Finds the one definition that each request names, with as few parses as the scan allows.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::Mutex;

use gradsmith_frontend::{FunctionKind, Signature};
use gradsmith_ir::{Diagnostic, Location, Note};
use gradsmith_scan::mentions;
use rayon::prelude::*;

use super::request::last_name;
use super::{BuildRequest, PlainFunction};
use crate::includes::Reached;
use crate::parse::{Demand, Parsed, Precision};
use crate::pass::Pass;
use crate::{Error, Problem};

/// Where to look. Each is tried only if those before it gave no definition.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// One source for each file whose outline has the name.
    Outlined,
    /// One for each file that has the word, as outlines leave out what is static or in a class.
    Mentioned,
    /// Each source in which a macro may make it.
    Possible,
}

struct Candidate {
    source: usize,
    signature: Signature,
    location: Location,
}

#[derive(Default)]
struct Findings {
    asked: BTreeSet<usize>,
    /// In any scope.
    candidates: Vec<Candidate>,
    /// Of the sources that could not be read.
    problems: Vec<Problem>,
}

struct Search<'a> {
    pass: &'a Pass<'a>,
    precision: Precision,
    parsed_by_clang: Mutex<Vec<usize>>,
}

/// Each function with the source whose unit is to define it.
type Found = Result<Vec<(usize, PlainFunction)>, Vec<Problem>>;

/// Also returns the sources that Clang parsed.
pub(super) fn find_functions(pass: &Pass) -> (Found, Vec<usize>) {
    let mut search = Search { pass, precision: Precision::Tokens, parsed_by_clang: Mutex::default() };
    let found = search.run().or_else(|_| {
        // Errors name lines, which a cached tree may have wrong.
        search.precision = Precision::Columns;
        search.run()
    });
    (found, search.parsed_by_clang.into_inner().unwrap())
}

impl Search<'_> {
    fn run(&self) -> Found {
        let requests = &self.pass.project.requests;
        let mut findings: BTreeMap<&str, Findings> =
            requests.iter().map(|request| (request.original.as_str(), Findings::default())).collect();
        for reach in [Reach::Outlined, Reach::Mentioned, Reach::Possible] {
            self.pass.project.workers.install(|| self.widen(reach, &mut findings));
        }
        let (mut found, mut problems) = (Vec::new(), Vec::new());
        for request in requests {
            let described = findings[request.original.as_str()].choose(request).and_then(|chosen| {
                let is_detached = self.pass.sources.list[chosen.source].is_detached;
                PlainFunction::new(request, chosen.signature.clone(), is_detached)
                    .map(|function| (chosen.source, function))
                    .map_err(|(message, help)| vec![refusal(&[chosen], message, "", &help)])
            });
            match described {
                Ok(function) => found.push(function),
                Err(own) => problems.extend(own),
            }
        }
        if problems.is_empty() { Ok(found) } else { Err(problems) }
    }

    fn widen(&self, reach: Reach, findings: &mut BTreeMap<&str, Findings>) {
        let mut sought: BTreeMap<usize, BTreeSet<String>> = BTreeMap::new();
        let mut favourites = HashSet::new();
        for (&name, known) in findings.iter_mut().filter(|(name, known)| !known.has_definition(name)) {
            let mut sources = self.sources_within(reach, last_name(name));
            sources.retain(|&source| known.asked.insert(source));
            favourites.extend(sources.first().copied().filter(|_| sources.len() == 1));
            sources.into_iter().for_each(|source| _ = sought.entry(source).or_default().insert(name.into()));
        }
        let read = |(&source, names)| self.read(source, names, favourites.contains(&source));
        let trees: Vec<_> = sought.par_iter().map(read).collect();
        for ((&source, names), parsed) in sought.iter().zip(trees) {
            for name in names {
                let known = findings.get_mut(name.as_str()).expect("it was sought");
                match &parsed {
                    Ok(Parsed { tree, .. }) => known.candidates.extend(
                        tree.signatures.iter().filter(|one| last_name(&one.name) == last_name(name)).map(
                            |one| Candidate {
                                source,
                                signature: one.clone(),
                                location: tree.location_of(one),
                            },
                        ),
                    ),
                    Err(problem) => known.problems.push(problem.clone()),
                }
            }
        }
    }

    fn sources_within(&self, reach: Reach, name: &str) -> BTreeSet<usize> {
        let Pass { files, scanned, settings, sources, .. } = self.pass;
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
        order.sort_by_key(|&source| sources.list[source].is_detached);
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

    /// A favourite will be parsed whole anyway. If that works now, it saves a parse.
    fn read(&self, source: usize, sought: &BTreeSet<String>, is_favourite: bool) -> Result<Parsed, Problem> {
        let pass = self.pass;
        let parse = |only_signatures| {
            let demand = Demand {
                sought: sought.clone(),
                only_signatures,
                precision: self.precision,
                ..Demand::default()
            };
            pass.parse(source, &demand, || self.parsed_by_clang.lock().unwrap().push(source))
        };
        // What the last header included must have no say in what the next one does.
        let is_worth_trying = is_favourite && (!pass.includes_header(source) || pass.header_stands_alone());
        let whole = is_worth_trying.then(|| parse(false).ok()).flatten();
        whole.map_or_else(|| parse(true), Ok)
    }
}

impl Findings {
    fn has_definition(&self, name: &str) -> bool {
        self.candidates.iter().any(|Candidate { signature, .. }| {
            signature.name == name && signature.is_defined && !signature.is_system && !signature.is_weak
        })
    }

    fn choose(&self, request: &BuildRequest) -> Result<&Candidate, Vec<Problem>> {
        let name = &request.original;
        let mut named: Vec<&Candidate> =
            self.candidates.iter().filter(|one| one.signature.name == *name).collect();
        prefer(&mut named, |one| !one.signature.is_system);
        // Definitions first, as those are what the user knows the function by.
        named.sort_by_key(|one| !one.signature.is_defined);
        let fail = |candidates: &[&Candidate], message, note, help: &str| {
            Err(vec![refusal(candidates, message, note, help)])
        };
        let wrap = "call it from a plain function with a name of its own, and request that";

        let mut overloads = named.clone();
        let mut seen = HashSet::new();
        overloads.retain(|one| seen.insert(&one.signature.ty));
        let mut definitions: Vec<&Candidate> =
            named.iter().copied().filter(|one| one.signature.is_defined).collect();
        prefer(&mut definitions, |one| !one.signature.is_weak);
        let mut seen = HashSet::new();
        definitions.retain(|Candidate { location, .. }| {
            seen.insert((Path::new(&location.file).canonicalize().ok(), location.line, location.column))
        });
        match (&overloads[..], &definitions[..]) {
            (_, []) if !self.problems.is_empty() => Err(self.problems.clone()),
            ([], _) => Err(vec![self.unknown(request)]),
            ([_, _, ..], _) => fail(
                &overloads,
                format!("`{name}` is overloaded, so `{}` does not say which is meant", request.written),
                "another is here",
                "call the one that you mean from a plain function with a name of its own, and request that",
            ),
            ([only], _) if only.signature.kind == FunctionKind::Template => fail(
                &overloads,
                format!("`{name}` is a template, which cannot be requested by name"),
                "",
                wrap,
            ),
            ([only], _) if only.signature.kind == FunctionKind::Member => {
                fail(&overloads, format!("`{name}` is a member function that is not static"), "", wrap)
            }
            (_, []) => fail(
                &overloads,
                format!("`{name}` is declared here, but none of the sources defines it"),
                "",
                "add the source that defines it",
            ),
            (_, [only]) => Ok(only),
            (_, several) => fail(
                several,
                format!("`{name}` is defined more than once"),
                "it is also defined here",
                "rename one, or leave out the source that is not meant",
            ),
        }
    }

    fn unknown(&self, request: &BuildRequest) -> Problem {
        let users = self.candidates.iter().filter(|one| !one.signature.is_system);
        let similar: BTreeSet<String> = users.map(|one| format!("`{}`", one.signature.name)).collect();
        let help = if similar.is_empty() {
            format!("no source, and no header that one includes, has a function `{}`", request.own_name())
        } else {
            format!("write its full name: {}", Vec::from_iter(similar).join(" or "))
        };
        let message =
            format!("the function `{}`, whose derivative is requested, was not found", request.original);
        Error::new(message).help(help).into()
    }
}

/// Keeps only those that pass the test, if any does.
fn prefer(candidates: &mut Vec<&Candidate>, test: impl Fn(&Candidate) -> bool) {
    if candidates.iter().any(|one| test(one)) {
        candidates.retain(|one| test(one));
    }
}

/// An error at the first candidate, with a note at each other.
fn refusal(candidates: &[&Candidate], message: String, note: &str, help: &str) -> Problem {
    let note = |other: &&Candidate| Note { location: other.location.clone(), message: note.to_owned() };
    Problem::from_diagnostic(&Diagnostic {
        location: candidates[0].location.clone(),
        message,
        notes: candidates[1..].iter().map(note).collect(),
        help: help.to_owned(),
        undefined: None,
    })
}
