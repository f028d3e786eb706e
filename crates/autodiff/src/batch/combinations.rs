//! Tangents as linear combinations of one another, with no code yet.

use std::collections::BTreeSet;
use std::rc::Rc;

use cranelift_entity::{PrimaryMap, entity_impl};
use gradsmith_ir::*;

/// Each comes after those that it is made of.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Tangent(u32);
entity_impl!(Tangent);

/// A tangent that is made of no others here.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leaf {
    /// That of an input, among a few that are known ahead.
    Column(u32),
    /// The number of a node in the graph that the run records.
    Node(Value),
}

#[derive(Clone, Copy)]
pub(super) enum Scale {
    Times(Value),
    /// It passes if the condition has this truth.
    OnlyIf(Value, bool),
}

pub(super) struct Combination {
    pub leaf: Option<Leaf>,
    pub terms: Vec<(Tangent, Scale)>,
    /// Its part of the second order is the sum of these products, with those of its terms.
    pub bends: Vec<(Tangent, Tangent, Value)>,
    /// Of the block in which its factors are known.
    pub depth: usize,
    /// The leaves that it has a slope in.
    pub support: Rc<BTreeSet<Tangent>>,
    /// These hold for it, or for one that it is made of.
    pub is_bent: bool,
    pub is_masked: bool,
}

#[derive(Default)]
pub(super) struct Combinations(PrimaryMap<Tangent, Combination>);

impl std::ops::Index<Tangent> for Combinations {
    type Output = Combination;

    fn index(&self, tangent: Tangent) -> &Combination {
        &self.0[tangent]
    }
}

impl Combinations {
    pub fn leaf(&mut self, leaf: Leaf, depth: usize) -> Tangent {
        let support = Rc::new([self.0.next_key()].into());
        let (terms, bends) = Default::default();
        self.0.push(Combination {
            leaf: Some(leaf),
            terms,
            bends,
            depth,
            support,
            is_bent: false,
            is_masked: false,
        })
    }

    pub fn combine(
        &mut self,
        mut terms: Vec<(Tangent, Scale)>,
        mut bends: Vec<(Tangent, Tangent, Value)>,
        depth: usize,
    ) -> Tangent {
        terms.retain(|&(term, _)| !self.is_zero(term));
        bends.retain(|&(one, other, _)| !self[one].support.is_empty() && !self[other].support.is_empty());
        let support = match terms[..] {
            [(only, _)] => Rc::clone(&self[only].support),
            _ => Rc::new(terms.iter().flat_map(|&(term, _)| self[term].support.iter().copied()).collect()),
        };
        let is_bent = !bends.is_empty() || terms.iter().any(|&(term, _)| self[term].is_bent);
        let is_masked =
            terms.iter().any(|&(term, scale)| self[term].is_masked || matches!(scale, Scale::OnlyIf(..)));
        self.0.push(Combination { leaf: None, terms, bends, depth, support, is_bent, is_masked })
    }

    pub fn is_zero(&self, tangent: Tangent) -> bool {
        self[tangent].support.is_empty() && !self[tangent].is_bent
    }

    /// It and those that it is made of, each after its terms. The search ends ahead of those that `is_wanted` rejects.
    pub fn cone(&self, top: Tangent, is_wanted: impl Fn(Tangent) -> bool) -> BTreeSet<Tangent> {
        let (mut found, mut pending) = (BTreeSet::new(), vec![top]);
        while let Some(own) = pending.pop() {
            if is_wanted(own) && found.insert(own) {
                pending.extend(self[own].terms.iter().map(|&(term, _)| term));
            }
        }
        found
    }
}
