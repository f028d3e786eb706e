//! Finds the one definition that each request names, with as few parses as the scan allows.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Mutex;

use gradsmith_diagnostics::Problem;
use gradsmith_requests::{BuildRequest, Candidates, PlainFunction, last_name};
use gradsmith_sources::Reach;
use rayon::prelude::*;

use crate::parse::{Demand, Parsed, Precision};
use crate::pass::Pass;

#[derive(Default)]
struct Findings {
    asked: BTreeSet<usize>,
    candidates: Candidates,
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
            let is_detached = |source: usize| self.pass.sources.list[source].is_detached;
            match findings[request.original.as_str()].candidates.answer(request, is_detached) {
                Ok(function) => found.push(function),
                Err(own) => problems.extend(own),
            }
        }
        if problems.is_empty() { Ok(found) } else { Err(problems) }
    }

    fn widen(&self, reach: Reach, findings: &mut BTreeMap<&str, Findings>) {
        let mut sought: BTreeMap<usize, BTreeSet<String>> = BTreeMap::new();
        let mut favourites = HashSet::new();
        for (&name, known) in
            findings.iter_mut().filter(|(name, known)| !known.candidates.has_definition(name))
        {
            let mut sources = self.pass.inventory().sources_within(reach, last_name(name));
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
                    Ok(Parsed { tree, .. }) => known.candidates.add(name, source, tree),
                    Err(problem) => known.candidates.add_unreadable(problem.clone()),
                }
            }
        }
    }

    /// A favourite will be parsed whole anyway. If that works now, it saves a parse.
    fn read(&self, source: usize, sought: &BTreeSet<String>, is_favourite: bool) -> Result<Parsed, Problem> {
        let pass = self.pass;
        let requests = pass.project.requests.iter().filter(|request| sought.contains(&request.original));
        let with_lengths: BTreeSet<String> = requests.flat_map(BuildRequest::sought).collect();
        let parse = |only_signatures| {
            let demand = Demand {
                sought: with_lengths.clone(),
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
