//! Brings values of the forward sweep into the reverse sweep, as the plan says.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::layout::{Layout, Range};
use super::plan::{Plan, Source, part_for_iteration};

pub(super) struct Recall<'p> {
    layout: &'p Layout,
    /// None while we only find out what is needed.
    plan: Option<&'p Plan>,
    needed: Vec<Value>,
    /// The builder's depth in the mirror of each block.
    depths: FxHashMap<usize, usize>,
    /// A value is brought in once, in the mirror of its own block, so every later use finds it in scope.
    recalled: FxHashMap<Value, Value>,
}

impl<'p> Recall<'p> {
    pub fn new(layout: &'p Layout, plan: Option<&'p Plan>) -> Recall<'p> {
        Recall {
            layout,
            plan,
            needed: Vec::new(),
            depths: FxHashMap::default(),
            recalled: FxHashMap::default(),
        }
    }

    pub fn into_needed(self) -> Vec<Value> {
        self.needed
    }

    /// To be called when the mirror of a block has been opened.
    pub fn enter(&mut self, b: &mut Builder, block: usize, index: Option<Value>) {
        self.depths.insert(block, b.depth());
        self.recalled.extend(self.layout.blocks[block].range.map(|range| range.index).zip(index));
        for &value in self.plan.and_then(|plan| plan.pushed.get(&block)).into_iter().flatten().rev() {
            let popped = b.value(Op::Pop, &[], b.ty(value));
            self.keep(b, value, popped);
        }
    }

    /// Until a store is undone its value is in memory, and need not be saved for the uses ahead of that store.
    /// `beside` is a value of the store's block.
    pub fn read_back(&mut self, b: &mut Builder, stored: Value, address: Value, beside: Value) {
        let layout = self.layout;
        let is_computed_here =
            layout.definitions.contains_key(&stored) && layout.block_of(stored) == layout.block_of(beside);
        if is_computed_here && !self.recalled.contains_key(&stored) {
            let loaded = b.load(address);
            self.keep(b, stored, loaded);
        }
    }

    /// A value of `math(arg)` that the forward sweep has whenever it has computed `beside`.
    pub fn computed(&self, math: Math, arg: Value, beside: Value) -> Option<Value> {
        let layout = self.layout;
        let candidates = layout.unary_math.get(&(math, arg))?;
        candidates
            .iter()
            .copied()
            .find(|&candidate| layout.encloses(layout.block_of(candidate), layout.block_of(beside)))
    }

    pub fn value(&mut self, b: &mut Builder, value: Value) -> Value {
        if let Some(&recalled) = self.recalled.get(&value) {
            return recalled;
        }
        let Some(plan) = self.plan else {
            self.needed.push(value);
            return value;
        };
        let Some(&source) = plan.sources.get(&value) else { return value };
        let (depth, ty) = (self.depths[&plan.block_of(self.layout, value)], b.ty(value));
        let recalled = match source {
            Source::Recomputed => {
                let (op, args) = &self.layout.definitions[&value];
                let args: Vec<Value> = args.iter().map(|&arg| self.value(b, arg)).collect();
                b.at_depth(depth, |b| b.value(*op, &args, ty))
            }
            Source::Variable(address) => b.at_depth(depth, |b| b.load(address)),
            Source::Buffer { buffer, body } | Source::Slice { buffer, body } => {
                let buffer = self.value(b, buffer);
                let range = self.layout.blocks[body].range.expect("only a `For` has buffers");
                let range = Range { index: self.value(b, range.index), ..self.bounds(b, range) };
                let is_slice = matches!(source, Source::Slice { .. });
                let inner = plan.extents.get(&value).filter(|_| is_slice).into_iter().flatten();
                let inner: Vec<Range> = inner.map(|&inner| self.bounds(b, inner)).collect();
                b.at_depth(depth, |b| {
                    let part = part_for_iteration(b, buffer, range, &inner);
                    let stored = if is_slice { part } else { b.load(part) };
                    b.convert(stored, ty)
                })
            }
            Source::Stack => unreachable!("it was popped on entering its block"),
        };
        self.keep(b, value, recalled);
        recalled
    }

    fn bounds(&mut self, b: &mut Builder, range: Range) -> Range {
        Range { low: self.value(b, range.low), high: self.value(b, range.high), ..range }
    }

    fn keep(&mut self, b: &mut Builder, value: Value, recalled: Value) {
        b.values.suggest_name(recalled, b.values.name(value).cloned());
        self.recalled.insert(value, recalled);
    }
}
