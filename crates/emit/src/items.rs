//! The declarations that units are made of. They refer to each other by placeholders, so that the code of one
//! request can be kept, and shared with other requests, before it is known what else a unit holds.

use std::collections::BTreeSet;
use std::hash::Hash;

use gradsmith_ir::{Role, SourceId};
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::headers::Header;

/// Stands on both sides of an item's index. Literals escape it, and no name holds it.
const MARK: char = '\u{1}';

/// In the order in which a unit has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Section {
    /// It stands ahead of the source.
    Immediate,
    /// Something of the user's, declared by the linker's name.
    Linked,
    /// A type, an assertion about one, or a copy of a constant.
    Data,
    Function,
    Registration,
    /// A function that other units call.
    Shared,
    /// The definition of a derivative that the user has declared.
    Named,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Item {
    pub source: SourceId,
    pub section: Section,
    /// What its name is made from.
    pub stem: String,
    pub declaration: String,
    pub definition: String,
    pub about: Option<About>,
    pub headers: BTreeSet<Header>,
}

/// What a generated function was made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct About {
    pub role: Role,
    /// Qualified, as are the others.
    pub original: String,
    /// The user's functions that it holds the code of.
    pub inlined: Vec<String>,
}

pub(crate) fn placeholder(index: usize) -> String {
    format!("{MARK}{index}{MARK}")
}

/// The text between the placeholders.
pub(crate) fn plain_parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(MARK).step_by(2)
}

pub(crate) fn references(text: &str) -> impl Iterator<Item = usize> {
    text.split(MARK).skip(1).step_by(2).map(|index| index.parse().expect("it is a placeholder"))
}

pub(crate) fn filled<'a>(text: &str, name: impl Fn(usize) -> &'a str) -> String {
    let names = references(text).map(name).chain([""]);
    plain_parts(text).zip(names).flat_map(|(plain, name)| [plain, name]).collect()
}

/// Groups of items that refer to each other, each after those that it refers to.
pub(crate) fn components(items: &[Item]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), (), usize>::default();
    let nodes: Vec<NodeIndex<usize>> = items.iter().map(|_| graph.add_node(())).collect();
    for (item, &node) in items.iter().zip(&nodes) {
        references(&item.definition).for_each(|other| _ = graph.add_edge(node, nodes[other], ()));
    }
    let sorted = |members: Vec<NodeIndex<usize>>| {
        let mut members: Vec<usize> = members.into_iter().map(NodeIndex::index).collect();
        members.sort_unstable();
        members
    };
    tarjan_scc(&graph).into_iter().map(sorted).collect()
}

/// For each item, a hash of it and all that it refers to. `label` names the unit of a source.
pub(crate) fn identities<'a>(items: &[Item], label: impl Fn(SourceId) -> &'a str) -> Vec<u128> {
    let mut identities = vec![0; items.len()];
    for members in components(items) {
        (0..).zip(&members).for_each(|(position, &member)| identities[member] = position);
        let mut hasher = Xxh3::new();
        for item in members.iter().map(|&member| &items[member]) {
            (label(item.source), item.section, &item.stem).hash(&mut hasher);
            plain_parts(&item.definition).for_each(|plain| plain.hash(&mut hasher));
            references(&item.definition).for_each(|other| identities[other].hash(&mut hasher));
        }
        members.iter().for_each(|&member| identities[member] ^= hasher.digest128());
    }
    identities
}
