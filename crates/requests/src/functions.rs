//! The plain functions of a project, and the requests in its trees that they stand for.

use std::collections::BTreeMap;

use gradsmith_emit::Wrapper;
use gradsmith_frontend::Tree;

use crate::function::PlainFunction;

#[derive(Default)]
pub struct PlainFunctions {
    /// By the source whose unit defines them.
    by_source: BTreeMap<usize, Vec<PlainFunction>>,
}

impl PlainFunctions {
    pub fn add(&mut self, source: usize, function: PlainFunction) {
        self.by_source.entry(source).or_default().push(function);
    }

    pub fn all(&self) -> impl Iterator<Item = &PlainFunction> {
        self.by_source.values().flatten()
    }

    pub fn of(&self, source: usize) -> &[PlainFunction] {
        self.by_source.get(&source).map_or(&[], Vec::as_slice)
    }

    /// The one that a source's request with this number stands for, if the build made it.
    pub fn answering(&self, (source, number): (usize, usize), tree: &Tree) -> Option<&PlainFunction> {
        self.of(source).get((number + self.of(source).len()).checked_sub(tree.requests().len())?)
    }

    pub fn wrapper(&self, request: (usize, usize), tree: &Tree, is_for_rust: bool) -> Option<Wrapper> {
        self.answering(request, tree).map(|function| function.wrapper(is_for_rust))
    }
}
