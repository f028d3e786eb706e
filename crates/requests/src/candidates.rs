//! Chooses the one function that a request names, or says why there is none.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use gradsmith_diagnostics::{Error, Problem};
use gradsmith_frontend::{FunctionKind, Signature, Tree};
use gradsmith_ir::{Diagnostic, Location, Note};

use crate::function::PlainFunction;
use crate::request::{BuildRequest, last_name};

struct Candidate {
    source: usize,
    signature: Signature,
    location: Location,
}

/// What the search has found of one name.
#[derive(Default)]
pub struct Candidates {
    /// In any scope.
    candidates: Vec<Candidate>,
    /// Of the sources that could not be read.
    problems: Vec<Problem>,
}

impl Candidates {
    /// The functions of a source's tree that have the last part of `name`.
    pub fn add(&mut self, name: &str, source: usize, tree: &Tree) {
        let named = tree.signatures.iter().filter(|one| last_name(&one.name) == last_name(name));
        let candidate =
            |one: &Signature| Candidate { source, signature: one.clone(), location: tree.location_of(one) };
        self.candidates.extend(named.map(candidate));
    }

    pub fn add_unreadable(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    /// With the source whose unit is to define it. `is_detached` tells of a source.
    pub fn answer(
        &self,
        request: &BuildRequest,
        is_detached: impl Fn(usize) -> bool,
    ) -> Result<(usize, PlainFunction), Vec<Problem>> {
        let chosen = self.choose(request)?;
        PlainFunction::new(request, chosen.signature.clone(), is_detached(chosen.source))
            .map(|function| (chosen.source, function))
            .map_err(|(message, help)| vec![refusal(&[chosen], message, "", &help)])
    }

    pub fn has_definition(&self, name: &str) -> bool {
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
        remedy: None,
    })
}
