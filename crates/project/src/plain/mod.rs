//! The stage of a pass that answers the requests which the build makes by name.
//!
//! A source may include that header, so the signatures are found first, and only then are sources parsed in earnest.

mod header;
mod search;

use std::sync::Arc;

use gradsmith_diagnostics::{Error, Problem};

use crate::parse::{Demand, Parsed};
use crate::pass::Pass;

impl Pass<'_> {
    /// Finds the requested functions and writes their header. Returns what is wrong with the requests.
    pub fn prepare_plain_functions(
        &mut self,
        parsed_by_clang: &mut Vec<usize>,
    ) -> Result<Vec<Problem>, Error> {
        if self.project.requests.is_empty() {
            return self.remove_header().map(|()| Vec::new());
        }
        self.write_blank_header()?;
        let (found, parsed) = search::find_functions(self);
        parsed_by_clang.extend(parsed);
        match found {
            Ok(found) => {
                for (source, function) in found {
                    self.scanned[source].may_request = true;
                    self.plain.add(source, function);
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
        let sought = functions.iter().flat_map(|function| function.sought()).collect();
        let mut parsed = self.parse(source, &Demand { sought, ..demand.clone() }, on_clang)?;
        for function in functions {
            let tree = Arc::get_mut(&mut parsed.tree).expect("nothing else has the tree yet");
            if !function.request_in(tree) {
                return Err(Problem::in_file(
                    &self.sources.list[source].path,
                    Error::new(format!(
                        "the declaration of `{}` changed meanwhile, or depends on {}",
                        function.signature.name,
                        self.header_name()
                    )),
                ));
            }
        }
        Ok(parsed)
    }
}
