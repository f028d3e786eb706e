//! Brings values of the forward sweep into the way back, as the plan says.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::plan::{Layout, Plan, Source};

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
        self.recalled
            .extend(self.layout.blocks[block].range.map(|(forward_index, _)| forward_index).zip(index));
        for &value in self.plan.and_then(|plan| plan.pushed.get(&block)).into_iter().flatten().rev() {
            let popped = b.value(Op::Pop, &[], b.ty(value));
            self.keep(b, value, popped);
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
        let Some(plan) = self.plan else {
            self.needed.push(value);
            return value;
        };
        if let Some(&recalled) = self.recalled.get(&value) {
            return recalled;
        }
        let Some(&source) = plan.sources.get(&value) else { return value };
        let (depth, ty) = (self.depths[&plan.block_of(self.layout, value)], b.ty(value));
        let recalled = match source {
            Source::Recomputed => {
                let (op, args) = &self.layout.definitions[&value];
                let args: Vec<Value> = args.iter().map(|&arg| self.value(b, arg)).collect();
                b.value_at(depth, *op, &args, ty)
            }
            Source::Variable(address) => b.value_at(depth, Op::Load, &[address], ty),
            Source::Buffer { buffer, body } => {
                let (index, low) = self.layout.blocks[body].range.expect("only a `For` has buffers");
                let [buffer, index, low] = [buffer, index, low].map(|part| self.value(b, part));
                let trip = b.value_at(depth, Op::Binary(BinaryOp::Sub), &[index, low], b.ty(index));
                let address = b.value_at(depth, Op::Index, &[buffer, trip], b.ty(buffer));
                let stored = b.value_at(depth, Op::Load, &[address], b.ty(buffer).pointee());
                b.value_at(depth, Op::Convert, &[stored], ty)
            }
            Source::Stack => unreachable!("it was popped on entering its block"),
        };
        self.keep(b, value, recalled);
        recalled
    }

    fn keep(&mut self, b: &mut Builder, value: Value, recalled: Value) {
        b.values.suggest_name(recalled, b.values.name(value).cloned());
        self.recalled.insert(value, recalled);
    }
}
