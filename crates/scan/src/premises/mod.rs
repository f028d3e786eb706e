//! Which of the macros that come from outside a program's files each function depends on.
//!
//! It goes by names, through the branches not taken too: from a function to the declarations and macros that it may
//! mean, and on to the conditionals that those stand under. A conditional that only chooses attributes is left out.

mod directives;
mod graph;
mod passages;
#[cfg(test)]
mod tests;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::directives::Test;
use self::graph::{Graph, Passage};

/// Something that code takes to be so of a macro, which the compiler or its flags may define.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Premise {
    pub name: String,
    pub test: Test,
    /// The files have a `#define` or an `#undef` of it.
    pub is_defined_in_files: bool,
}

pub struct ProgramFile<'a> {
    pub bytes: &'a [u8],
    /// The spans of the bodies that matter only to code that runs them.
    pub bodies: Vec<Range<usize>>,
    /// Its tests of the macros that start with this are known to change no value.
    pub harmless_prefix: Option<&'a str>,
}

/// A function's file, and its span there.
pub type FunctionSpan = Option<(usize, Range<usize>)>;

/// Where a function comes to depend on a premise.
pub struct Cause<'a> {
    pub function: usize,
    pub file: usize,
    pub offset: usize,
    pub premise: &'a Premise,
}

/// When a passage counts that a function need not name, such as an operator or an `#include`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ambient {
    Always,
    /// If it stands directly under a test of the premise. In a large library nearly everything leads to one.
    IfTesting,
}

pub struct Dependence {
    graph: Graph,
    /// For each node, those that depend on it.
    dependents: Vec<Vec<usize>>,
    functions: Vec<FunctionSpan>,
}

/// As much of a [`Dependence`] as leads to premises.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Premises {
    nodes: BTreeMap<usize, (Vec<usize>, Option<Premise>)>,
    ambient: Vec<usize>,
    by_function: BTreeMap<usize, Vec<usize>>,
}

impl Dependence {
    pub fn new(
        files: &[ProgramFile],
        functions: Vec<FunctionSpan>,
        is_predefined: impl Fn(&str) -> bool,
    ) -> Self {
        let mut texts: Vec<_> = files.iter().map(|file| passages::cut(file.bytes, &file.bodies)).collect();
        for (text, file) in texts.iter_mut().zip(files) {
            let Some(prefix) = file.harmless_prefix else { continue };
            text.conditionals
                .iter_mut()
                .for_each(|own| own.tests.retain(|(name, _)| !name.starts_with(prefix)));
        }
        let graph = graph::join(&texts, is_predefined);
        let mut dependents = vec![Vec::new(); graph.nodes.len()];
        for (from, node) in graph.nodes.iter().enumerate() {
            node.edges.iter().for_each(|&(to, _)| dependents[to].push(from));
        }
        Self { graph, dependents, functions }
    }

    /// One for each function that depends on such a premise.
    pub fn causes(&self, is_wanted: impl Fn(&Premise) -> bool, ambient: Ambient) -> Vec<Cause<'_>> {
        let leads = self.leads(is_wanted);
        let passages = self.passages_among(&leads);
        let first_step = |passage: &Passage| {
            let edges = self.graph.nodes[passage.node].edges.iter();
            let steps = edges.filter_map(|&(to, offset)| Some((offset, leads[to]?)));
            steps.min().map(|(offset, premise)| (passage.file, offset, premise))
        };
        let next = |node: usize| self.graph.nodes[node].edges.iter().map(|&(to, _)| to);
        let is_premise = |node: usize| self.graph.nodes[node].premise.is_some() && leads[node].is_some();
        let counts = |node| ambient == Ambient::Always || next(node).flat_map(next).any(is_premise);
        let ambient = passages.iter().find(|passage| passage.is_ambient && counts(passage.node));
        let cause = |function: usize| {
            let own = self.passages_of(function, &passages).min_by_key(|passage| passage.span.len());
            let (file, offset, premise) = first_step(own.or(ambient.copied())?)?;
            Some(Cause { function, file, offset, premise })
        };
        (0..self.functions.len())
            .filter(|&function| self.functions[function].is_some())
            .filter_map(cause)
            .collect()
    }

    pub fn premises(&self) -> Premises {
        let leads = self.leads(|_| true);
        let passages = self.passages_among(&leads);
        let kept = self.graph.nodes.iter().enumerate().filter(|&(id, _)| leads[id].is_some());
        let nodes = kept.map(|(id, node)| {
            let edges = node.edges.iter().map(|&(to, _)| to).filter(|&to| leads[to].is_some());
            (id, (edges.collect(), node.premise.clone()))
        });
        let own =
            |function| (function, Vec::from_iter(self.passages_of(function, &passages).map(|own| own.node)));
        Premises {
            nodes: nodes.collect(),
            ambient: passages.iter().filter(|passage| passage.is_ambient).map(|own| own.node).collect(),
            by_function: (0..self.functions.len()).map(own).filter(|(_, own)| !own.is_empty()).collect(),
        }
    }

    /// For each node, a wanted premise that it depends on.
    fn leads(&self, is_wanted: impl Fn(&Premise) -> bool) -> Vec<Option<&Premise>> {
        let mut leads = Vec::from_iter(self.graph.nodes.iter().map(|node| node.premise.as_ref()));
        leads.iter_mut().for_each(|lead| _ = lead.take_if(|premise| !is_wanted(premise)));
        let mut pending: Vec<usize> = (0..leads.len()).filter(|&node| leads[node].is_some()).collect();
        while let Some(node) = pending.pop() {
            for &dependent in &self.dependents[node] {
                if leads[dependent].is_none() {
                    leads[dependent] = leads[node];
                    pending.push(dependent);
                }
            }
        }
        leads
    }

    fn passages_among(&self, leads: &[Option<&Premise>]) -> Vec<&Passage> {
        self.graph.passages.iter().filter(|passage| leads[passage.node].is_some()).collect()
    }

    fn passages_of<'a>(
        &'a self,
        function: usize,
        among: &'a [&Passage],
    ) -> impl Iterator<Item = &'a Passage> {
        self.functions[function].iter().flat_map(move |(file, span)| {
            let overlaps = move |own: &&Passage| {
                own.file == *file && own.span.start < span.end && span.start < own.span.end
            };
            among.iter().copied().filter(overlaps)
        })
    }
}

impl Premises {
    pub fn of(&self, functions: impl IntoIterator<Item = usize>) -> BTreeSet<&Premise> {
        let own = functions.into_iter().filter_map(|function| self.by_function.get(&function)).flatten();
        let (mut pending, mut seen) = (Vec::from_iter(own.chain(&self.ambient)), BTreeSet::new());
        while let Some(node) = pending.pop() {
            if seen.insert(node) {
                pending.extend(&self.nodes[node].0);
            }
        }
        seen.into_iter().filter_map(|node| self.nodes[node].1.as_ref()).collect()
    }
}
