//! The batching transform, for directions: makes one forward sweep give the tangents along all inputs, with the
//! original's work and each slope computed once.
//!
//! Within a block a tangent is only a linear combination of others, so its zeros are never computed. Where it must
//! last, it is expanded in its leaves. With a few inputs and no tangent in memory the leaves are those inputs, and the
//! slopes are plain numbers. Otherwise the expansion becomes a node of a graph, which `graph.h` records and sweeps, and
//! memory holds the node's number in the tangent's place.

mod combinations;
mod expansion;
mod folding;
mod joins;
mod nodes;
mod speculation;
mod sums;
mod tangents;

use std::rc::Rc;

use cranelift_entity::{EntitySet, SecondaryMap};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use combinations::{Combinations, Leaf, Scale, Tangent};
use expansion::{Expander, Expansion, Expansions};
pub(crate) use speculation::speculate;
use sums::Sums;

/// A tangent with more leaves becomes a node at once, which keeps the code in proportion to the original.
const MOST_LEAVES: usize = 32;

/// A function of `gradsmith::Recorder`, for slopes of this type.
macro_rules! recorder {
    ($real:expr, $name:literal) => {
        if $real == Ty::LONG_DOUBLE { concat!("long_graph::", $name) } else { concat!("graph::", $name) }
    };
}
pub(crate) use recorder;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Batching {
    Columns,
    Graph,
    /// A graph, less the terms of sums, which go straight to a sparse Hessian.
    Sums,
    /// A graph whose slopes are all 1, so that it tells only what depends on what.
    Pattern,
}

/// Slopes are of the type `real`. None if a tangent would have to be a node, and there is no graph.
pub(crate) fn batch(module: &Module, function: &Function, batching: Batching, real: Ty) -> Option<Function> {
    let mut all = Combinations::default();
    let zero = all.combine(Vec::new(), Vec::new(), 0);
    let is_tangent = tangents::find(function);
    let mut batcher = Batcher {
        b: Builder::new(module),
        map: ValueMap::new(function),
        batching,
        real,
        is_first_order_unused: tangents::of_second_order_only(function, &is_tangent),
        is_tangent,
        inputs: FxHashSet::default(),
        sums: if batching == Batching::Sums { Sums::find(function) } else { Sums::none(function) },
        tangents: SecondaryMap::new(),
        all,
        zero,
        expansions: Expansions::default(),
        nodes: FxHashMap::default(),
        columns: Vec::new(),
        joints: FxHashMap::default(),
        demand: 1,
        is_unwinding: false,
        lacks_graph: false,
    };
    let mut batched = batcher.run();
    gradsmith_optimize::remove_dead_code(&mut batched);
    (!batcher.lacks_graph).then_some(batched)
}

struct Batcher<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    batching: Batching,
    real: Ty,
    /// These three are of old values.
    is_first_order_unused: FxHashSet<Value>,
    is_tangent: EntitySet<Value>,
    tangents: SecondaryMap<Value, Option<Tangent>>,
    all: Combinations,
    /// The leaves that are known to be no later nodes.
    inputs: FxHashSet<Tangent>,
    sums: Sums<'a>,
    zero: Tangent,
    expansions: Expansions,
    nodes: FxHashMap<Tangent, Value>,
    columns: Vec<Tangent>,
    /// What each loop has carried so far, for when it is written again.
    joints: FxHashMap<InstId, joins::Joint>,
    /// How many tangents the open block hands on.
    demand: usize,
    /// In a destructor that runs for an exception, which no derivative follows.
    is_unwinding: bool,
    lacks_graph: bool,
}

impl<'a> Rewrite<'a> for Batcher<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    /// A tangent that goes to memory or across a call is the number of its node, in the bits of a float.
    fn get(&mut self, old: Value) -> Value {
        let (values, ty) = (&self.map.old.values, self.map.old.values.ty(old));
        if let Some(constant) = values.constant(old) {
            return self.b.values.intern(ty, constant.clone());
        }
        if !self.is_tangent.contains(old) {
            return self.map.get(old).expect("it is defined");
        }
        let tangent = self.tangent(old);
        if self.is_unwinding || self.all.is_zero(tangent) {
            return self.b.number(ty, 0);
        }
        let name = match ty {
            Ty::FLOAT => "graph::packed<float>",
            Ty::DOUBLE => "graph::packed<double>",
            _ => "graph::packed<long double>",
        };
        let node = self.node(tangent);
        self.b.runtime(name, false, &[node], ty).expect("it gives a number")
    }

    fn splice(&mut self, block: &'a Block) -> Vec<Value> {
        self.in_block(block, |this| this.get_all(&block.yields))
    }

    fn inst(&mut self, inst: &'a Inst) {
        let gives_tangent = inst.results.iter().any(|&result| self.is_tangent.contains(result));
        match inst.op {
            Op::If if gives_tangent => self.branch(inst),
            Op::Team if gives_tangent => self.team(inst),
            Op::For { .. } | Op::Loop { .. } if gives_tangent => self.repeat(inst),
            _ if gives_tangent => self.tangents[inst.result()] = Some(self.linear(inst)),
            Op::Batch(BatchOp::Slope) => self.slope(inst),
            Op::Batch(BatchOp::Row | BatchOp::AddToRow) => self.row(inst),
            Op::ATOMIC_ADD if self.is_tangent.contains(inst.args[1]) => {
                let (cell, tangent) = (self.get(inst.args[0]), self.tangent(inst.args[1]));
                self.add_to_cell(cell, tangent);
                for &result in &inst.results {
                    let unused = self.b.undefined(self.map.old.values.ty(result));
                    self.set(result, unused);
                }
            }
            Op::Guard => {
                let outer = std::mem::replace(&mut self.is_unwinding, true);
                self.copy(inst);
                self.is_unwinding = outer;
            }
            Op::Call(_) | Op::CallOriginal(_) | Op::CallVirtual(_) => {
                self.copy(inst);
                let results = self.get_all(&inst.results);
                self.expansions.returned.extend(results);
            }
            _ => self.copy(inst),
        }
    }
}

impl<'a> Batcher<'a> {
    /// Rewrites a block's instructions into the open block, and then calls `finish`.
    fn in_block<T>(&mut self, block: &'a Block, finish: impl FnOnce(&mut Self) -> T) -> T {
        let takes = |inst: &&Inst| {
            inst.results.iter().all(|&own| !self.is_tangent.contains(own)) || !inst.blocks.is_empty()
        };
        let handed_on = block.insts.iter().filter(takes).flat_map(|inst| &inst.args).chain(&block.yields);
        let demand = handed_on.filter(|&&own| self.is_tangent.contains(own)).collect::<FxHashSet<_>>().len();
        let outer = std::mem::replace(&mut self.demand, demand.max(1));
        for inst in &block.insts {
            self.b.pos = inst.pos.clone();
            self.inst(inst);
        }
        let finished = finish(self);
        self.demand = outer;
        finished
    }

    /// Of an old value that stands where a tangent does. One that is not known as such is 0, or holds a node.
    fn tangent(&mut self, old: Value) -> Tangent {
        if self.is_tangent.contains(old) {
            return self.tangents[old].expect("it is defined");
        }
        let number = self.get(old);
        if self.b.values.is_constant(number) || self.is_unwinding {
            return self.zero;
        }
        let node = self.b.runtime("graph::unpacked", false, &[number], Ty::INT).expect("it gives a node");
        self.leaf(node)
    }

    fn leaf(&mut self, node: Value) -> Tangent {
        self.lacks_graph |= self.batching == Batching::Columns;
        self.all.leaf(Leaf::Node(node), self.b.depth())
    }

    fn column(&mut self, column: u32) -> Tangent {
        for next in self.columns.len() as u32..=column {
            self.columns.push(self.all.leaf(Leaf::Column(next), 0));
        }
        self.columns[column as usize]
    }

    fn constant_column(&mut self, old: Value) -> Tangent {
        self.column(self.map.old.values.as_int(old).expect("a column is known ahead") as u32)
    }

    fn factor(&mut self, factor: f64) -> Value {
        self.b.float(self.real, if self.batching == Batching::Pattern { 1.0 } else { factor })
    }

    fn linear(&mut self, inst: &Inst) -> Tangent {
        let mut signed = |signs: &[f64]| -> Vec<(Tangent, Scale)> {
            inst.args
                .iter()
                .zip(signs)
                .map(|(&arg, &sign)| (self.tangent(arg), Scale::Times(self.factor(sign))))
                .collect()
        };
        let terms = match (inst.op, &inst.args[..]) {
            (Op::Binary(BinaryOp::Add), _) => signed(&[1.0, 1.0]),
            (Op::Binary(BinaryOp::Sub), _) => signed(&[1.0, -1.0]),
            (Op::Negate, _) => signed(&[-1.0]),
            (Op::TANGENT | Op::Convert | Op::Detach, &[only]) => return self.tangent(only),
            (Op::Binary(BinaryOp::Mul) | Op::Chain, &[one, other]) => {
                let (tangent, slope) =
                    if self.is_tangent.contains(one) { (one, other) } else { (other, one) };
                let slope =
                    if self.batching == Batching::Pattern { self.factor(1.0) } else { self.get(slope) };
                vec![(self.tangent(tangent), Scale::Times(self.b.convert(slope, self.real)))]
            }
            (Op::Select, &[condition, then, otherwise]) => {
                let condition = self.get(condition);
                [(then, true), (otherwise, false)]
                    .map(|(own, truth)| (self.tangent(own), Scale::OnlyIf(condition, truth)))
                    .into()
            }
            (Op::Batch(BatchOp::Bend), &[one, other]) => {
                let bend = (self.tangent(one), self.tangent(other), self.factor(0.5));
                return self.all.combine(Vec::new(), vec![bend], self.b.depth());
            }
            (Op::Batch(BatchOp::Unit), &[column]) if self.batching == Batching::Columns => {
                return self.constant_column(column);
            }
            (Op::Batch(BatchOp::Unit), &[column]) => {
                let column = self.get(column);
                let node = self.b.with_number(BinaryOp::Add, column, 1);
                let node = self.b.convert(node, Ty::INT);
                let input = self.leaf(node);
                self.inputs.insert(input);
                return input;
            }
            (op, _) => unreachable!("{op:?} is not linear"),
        };
        self.combine(terms, Vec::new())
    }

    fn combine(&mut self, terms: Vec<(Tangent, Scale)>, bends: Vec<(Tangent, Tangent, Value)>) -> Tangent {
        let tangent = self.all.combine(terms, bends, self.b.depth());
        if self.batching == Batching::Columns || self.all[tangent].support.len() <= MOST_LEAVES {
            return tangent;
        }
        let node = self.node(tangent);
        self.leaf(node)
    }

    fn expander(&mut self) -> Expander<'_, 'a> {
        let Batcher { real, demand, .. } = *self;
        Expander {
            b: &mut self.b,
            all: &self.all,
            known: &mut self.expansions,
            real,
            demand,
            is_careful: false,
        }
    }

    fn expansion(&mut self, tangent: Tangent) -> Rc<Expansion> {
        self.expander().expansion(tangent)
    }

    fn slope(&mut self, inst: &Inst) {
        let tangent = self.tangent(inst.args[0]);
        let (expansion, one) = (self.expansion(tangent), self.constant_column(inst.args[1]));
        let slope = match inst.args.get(2).map(|&other| self.constant_column(other)) {
            None => expansion.slopes.get(&one).copied(),
            Some(other) => expansion.bends.get(&(one.max(other), one.min(other))).map(|&factor| {
                let copies = self.b.number(self.real, if one == other { 2 } else { 1 });
                folding::product(&mut self.b, factor, copies)
            }),
        };
        let slope = slope.unwrap_or_else(|| self.b.number(self.real, 0));
        let slope = self.b.convert(slope, self.map.old.values.ty(inst.result()));
        self.set(inst.result(), slope);
    }
}
