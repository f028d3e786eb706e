//! Brings the residuals into the reverse sweep, from where they are kept.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::layout::{Layout, Range};
use super::storage::{Source, Storage, part_for_iteration};
use crate::editing::build_block;
use crate::sweeps::Mirrors;

pub(super) fn recall(
    module: &Module,
    values: &mut Values,
    mirrors: &Mirrors,
    layout: &Layout,
    storage: &Storage,
    reverse: &mut Block,
) {
    let mut recall =
        Recall { mirrors, layout, storage, depths: FxHashMap::default(), recalled: FxHashMap::default() };
    let old = std::mem::take(reverse);
    *reverse = build_block(module, values, old.params.clone(), |b| recall.block(b, old, Some(0)));
}

struct Recall<'p> {
    mirrors: &'p Mirrors,
    layout: &'p Layout,
    storage: &'p Storage,
    /// The builder's depth in the mirror of each block.
    depths: FxHashMap<usize, usize>,
    /// A value is brought in once, in the mirror of its own block, so every later use finds it in scope.
    recalled: FxHashMap<Value, Value>,
}

impl Recall<'_> {
    fn block(&mut self, b: &mut Builder, block: Block, mirrored: Option<usize>) -> Vec<Value> {
        if let Some(number) = mirrored {
            self.enter(b, number, block.params.first().copied());
        }
        for mut inst in block.insts {
            b.pos = inst.pos.clone();
            inst.args.iter_mut().for_each(|arg| *arg = self.value(b, *arg));
            let first =
                self.mirrors.regions.get(&inst.id).and_then(|region| self.layout.first_blocks.get(region));
            for (arm, nested) in inst.blocks.iter_mut().enumerate() {
                let params = nested.params.clone();
                b.open_for(inst.op);
                let yields = self.block(b, std::mem::take(nested), first.map(|first| first + arm));
                *nested = b.close(params, yields);
            }
            b.place(inst);
        }
        block.yields.into_iter().map(|value| self.value(b, value)).collect()
    }

    fn enter(&mut self, b: &mut Builder, block: usize, index: Option<Value>) {
        self.depths.insert(block, b.depth());
        self.recalled.extend(self.layout.blocks[block].range.map(|range| range.index).zip(index));
        for &value in self.storage.pushed.get(&block).into_iter().flatten().rev() {
            let popped = b.value(Op::Pop, &[], b.ty(value));
            self.keep(b, value, popped);
        }
    }

    fn value(&mut self, b: &mut Builder, value: Value) -> Value {
        if let Some(&recalled) = self.recalled.get(&value) {
            return recalled;
        }
        let storage = self.storage;
        let Some(&source) = storage.sources.get(&value) else { return value };
        let (depth, ty) = (self.depths[&storage.block_of(self.layout, value)], b.ty(value));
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
                let inner = storage.extents.get(&value).filter(|_| is_slice).into_iter().flatten();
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
