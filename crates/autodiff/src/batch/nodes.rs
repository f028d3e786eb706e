//! Hands tangents to the runtime: as nodes of the graph, or as parts of a sparse matrix.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use gradsmith_ir::*;
use rustc_hash::FxBuildHasher;

use super::combinations::{Leaf, Scale, Tangent};
use super::sums::Weight;
use super::{Batcher, Batching, recorder};

impl Batcher<'_> {
    pub(super) fn node_of(&self, leaf: Tangent) -> Option<Value> {
        match self.all[leaf].leaf? {
            Leaf::Node(node) => Some(node),
            Leaf::Column(_) => None,
        }
    }

    /// If it needs no new one.
    pub(super) fn known_node(&mut self, tangent: Tangent) -> Option<Value> {
        self.lacks_graph |= self.batching == Batching::Columns;
        if self.lacks_graph || self.all.is_zero(tangent) {
            return Some(self.b.int(Ty::INT, 0));
        }
        self.node_of(tangent).or_else(|| self.nodes.get(&tangent).copied())
    }

    pub(super) fn node(&mut self, tangent: Tangent) -> Value {
        if let Some(known) = self.known_node(tangent) {
            return known;
        }
        let node = self.record(tangent, true);
        // One that is made in an inner block ends with that.
        self.nodes.extend((self.all[tangent].depth == self.b.depth()).then_some((tangent, node)));
        node
    }

    pub(super) fn row(&mut self, inst: &Inst) {
        let (row, tangent) = (self.get(inst.args[0]), self.tangent(inst.args[1]));
        let adds = inst.op == Op::Batch(BatchOp::AddToRow);
        if !adds && (self.all[tangent].is_bent || self.known_node(tangent).is_some()) {
            let node = self.node(tangent);
            self.b.runtime(recorder!(self.real, "set_row"), true, &[row, node], Ty::VOID);
            return;
        }
        let (adds, terms) = (self.b.bool(adds), self.terms(tangent, true));
        self.b.runtime(
            recorder!(self.real, "sum_row"),
            true,
            &[&[row, adds], terms.as_flattened()].concat(),
            Ty::VOID,
        );
    }

    /// The node and the slope of each leaf.
    fn terms(&mut self, tangent: Tangent, with_inputs: bool) -> Vec<[Value; 2]> {
        let expansion = self.expansion(tangent);
        let presence =
            if self.all[tangent].is_masked { self.expander().presence(tangent) } else { Default::default() };
        let mut terms = Vec::new();
        for (leaf, &slope) in
            expansion.slopes.iter().filter(|(leaf, _)| with_inputs || !self.inputs.contains(leaf))
        {
            // A slope of 0 would not stop an infinite tangent.
            let (own, none) = (self.node_of(*leaf).expect("a graph has no columns"), self.b.int(Ty::INT, 0));
            terms.push([
                presence.get(leaf).map_or(own, |&is_present| self.b.select(is_present, own, none)),
                slope,
            ]);
        }
        terms
    }

    /// Makes a node of the tangent's expansion.
    pub(super) fn record(&mut self, tangent: Tangent, with_inputs: bool) -> Value {
        let (terms, expansion) = (self.terms(tangent, with_inputs), self.expansion(tangent));
        let counts = [terms.len(), expansion.bends.len()].map(|count| self.b.int(Ty::INT, count as i64));
        let node = |leaf| self.node_of(leaf).expect("a graph has no columns");
        let bends = expansion.bends.iter().map(|(&(one, other), &factor)| {
            (recorder!(self.real, "bend"), vec![node(one), node(other), factor])
        });
        let entries: Vec<_> =
            terms.iter().map(|term| (recorder!(self.real, "term"), term.to_vec())).chain(bends).collect();
        let total = self.b.add(counts[0], counts[1]);
        let room = self
            .b
            .runtime(recorder!(self.real, "open"), true, &[total], Ty::VOID.pointer())
            .expect("it gives room");
        self.b.values.suggest_name(room, Some("node".into()));
        for (position, (name, parts)) in (0..).zip(entries) {
            let position = self.b.int(Ty::INT, position);
            self.b.runtime(name, false, &[&[room, position], &parts[..]].concat(), Ty::VOID);
        }
        self.b.runtime(recorder!(self.real, "close"), true, &counts, Ty::INT).expect("it gives a node")
    }

    /// Adds a term of the objective to its sparse Hessian.
    pub(super) fn add_term(&mut self, term: Tangent, Weight { is_negated, factors }: &Weight) {
        let mut weight = self.factor(if *is_negated { -1.0 } else { 1.0 });
        for &factor in factors {
            let factor = self.worked_out(factor);
            let factor = self.b.convert(factor, self.real);
            weight = self.b.mul(weight, factor);
        }
        let term = self.combine(vec![(term, Scale::Times(weight))], Vec::new());
        let expansion = self.expansion(term);
        let leaves = Vec::from_iter(BTreeSet::from_iter(
            expansion.bends.keys().flat_map(|&(one, other)| [one, other]),
        ));
        if leaves.len() > usize::from(u8::MAX - b'0') {
            let whole = [self.node(term), self.factor(1.0)];
            self.b.runtime(recorder!(self.real, "add_node"), true, &whole, Ty::VOID);
            return;
        }
        for later in self.terms(term, false) {
            self.b.runtime(recorder!(self.real, "add_node"), true, &later, Ty::VOID);
        }
        if leaves.is_empty() {
            return;
        }
        let letter = |leaf: Tangent| b'0' + leaves.binary_search(&leaf).expect("it is among them") as u8;
        let pairs =
            Vec::from_iter(expansion.bends.keys().flat_map(|&(one, other)| [letter(one), letter(other)]));
        let mut args = vec![
            self.b.int(Ty::INT, (FxBuildHasher.hash_one(&pairs) % (1 << 29)) as i64),
            self.b.string(&pairs),
        ];
        args.extend(leaves.iter().map(|&leaf| self.node_of(leaf).expect("a graph has no columns")));
        args.extend(expansion.bends.values());
        self.b.runtime(recorder!(self.real, "add_products"), true, &args, Ty::VOID);
    }

    /// An old formula in the parameters, which may not have been reached yet.
    fn worked_out(&mut self, old: Value) -> Value {
        let Some(&inst) = self.sums.definitions.get(&old) else { return self.get(old) };
        let args: Vec<Value> = inst.args.iter().map(|&arg| self.worked_out(arg)).collect();
        self.b.value(inst.op, &args, self.map.old.values.ty(old))
    }

    /// Other threads may be adding to it too.
    pub(super) fn add_to_cell(&mut self, cell: Value, tangent: Tangent) {
        let node = self.node(tangent);
        if self.batching != Batching::Pattern {
            self.b.runtime(recorder!(self.real, "add_to"), true, &[cell, node], Ty::VOID);
            return;
        }
        // A scout has one thread, and must see the access.
        let before = self.b.load(cell);
        let sum = self.b.runtime(recorder!(self.real, "plus"), true, &[before, node], self.b.ty(before));
        self.b.store(cell, sum.expect("it gives a number"));
    }
}
