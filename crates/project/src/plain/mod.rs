//! Requests that the build makes by name. Each gives a plain function, which a generated header declares.
//!
//! A source may include that header, so the signatures are found first, and only then are sources parsed in earnest.

mod function;
mod header;
mod kind;
mod request;
mod search;

use std::collections::BTreeMap;
use std::sync::Arc;

use gradsmith_emit::Wrapper;
use gradsmith_frontend::Tree;

pub use function::{PlainFunction, PlainParameter};
pub use header::DEFAULT_HEADER;
pub(crate) use request::{BuildRequest, read_requests};

use crate::parse::{Demand, Parsed};
use crate::pass::Pass;
use crate::{Error, Problem};

/// What a pass knows once it has looked for the requested functions.
#[derive(Default)]
pub(crate) struct PlainFunctions {
    /// By the source whose unit defines them.
    by_source: BTreeMap<usize, Vec<PlainFunction>>,
    /// The sources that Clang parsed for the search.
    pub parsed_by_clang: Vec<usize>,
}

impl PlainFunctions {
    pub fn all(&self) -> impl Iterator<Item = &PlainFunction> {
        self.by_source.values().flatten()
    }

    fn of(&self, source: usize) -> &[PlainFunction] {
        self.by_source.get(&source).map_or(&[], Vec::as_slice)
    }

    /// The one that a source's request with this number stands for, if the build made it.
    pub fn answering(&self, (source, number): (usize, usize), tree: &Tree) -> Option<&PlainFunction> {
        self.of(source).get((number + self.of(source).len()).checked_sub(tree.requests().len())?)
    }

    pub fn wrapper(&self, request: (usize, usize), tree: &Tree) -> Option<Wrapper> {
        self.answering(request, tree).map(PlainFunction::wrapper)
    }
}

impl Pass<'_> {
    /// Finds the requested functions and writes their header. Returns what is wrong with the requests.
    pub fn prepare_plain_functions(&mut self) -> Result<Vec<Problem>, Error> {
        if self.project.requests.is_empty() {
            return self.remove_header().map(|()| Vec::new());
        }
        self.write_blank_header()?;
        let (found, parsed_by_clang) = search::find_functions(self);
        self.plain.parsed_by_clang = parsed_by_clang;
        match found {
            Ok(found) => {
                for (source, function) in found {
                    self.scanned[source].may_request = true;
                    self.plain.by_source.entry(source).or_default().push(function);
                }
                self.write_header().map(|()| Vec::new())
            }
            Err(problems) => Ok(problems),
        }
    }

    /// The source's tree, with the build's requests after its own.
    pub fn parse_with_requests(
        &self,
        source: usize,
        demand: &Demand,
        on_clang: impl FnOnce(),
    ) -> Result<Parsed, Problem> {
        let functions = self.plain.of(source);
        let sought = functions.iter().map(|function| function.signature.name.clone()).collect();
        let mut parsed = self.parse(source, &Demand { sought, ..demand.clone() }, on_clang)?;
        for PlainFunction { kind, signature, listed, .. } in functions {
            let tree = Arc::get_mut(&mut parsed.tree).expect("nothing else has the tree yet");
            if !tree.request_for_build(kind.in_source(), signature, listed) {
                return Err(Problem::in_file(
                    &self.sources.list[source].path,
                    Error::new(format!(
                        "the declaration of `{}` changed meanwhile, or depends on {}",
                        signature.name,
                        self.header_name()
                    )),
                ));
            }
        }
        Ok(parsed)
    }
}
