//! Decides for each residual whether it is recomputed, or stored and where.

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::decisions::Loads;
use super::layout::{Layout, Range, Repetition};

#[derive(Clone, Copy)]
pub(super) enum Source {
    Recomputed,
    /// In the local at this address.
    Variable(Value),
    /// At the iteration's index in this buffer, which is reserved before the loop with this body.
    Buffer {
        buffer: Value,
        body: usize,
    },
    /// An inner loop's buffer that is this iteration's part of a larger one.
    Slice {
        buffer: Value,
        body: usize,
    },
    /// Pushed at the end of its block, and popped at the start of that block's mirror.
    Stack,
}

/// A residual with no source is a constant, a loop's index, or still in scope.
#[derive(Default)]
pub(super) struct Storage {
    pub sources: BTreeMap<Value, Source>,
    /// For each block, what it pushes.
    pub pushed: FxHashMap<usize, Vec<Value>>,
    /// For each loop body, the buffers to reserve before it.
    pub buffers: FxHashMap<usize, Vec<Value>>,
    /// For each buffer, the nested loops that it has room for.
    pub extents: FxHashMap<Value, Vec<Range>>,
    /// The block that each buffer's address is defined in.
    buffer_blocks: FxHashMap<Value, usize>,
}

struct Chooser<'p> {
    layout: &'p Layout,
    values: &'p mut Values,
    loads: &'p Loads,
    storage: Storage,
    needed: FxHashSet<Value>,
    costs_nothing: FxHashMap<Value, bool>,
}

impl Storage {
    pub fn choose(layout: &Layout, values: &mut Values, loads: &Loads, mut needed: Vec<Value>) -> Storage {
        needed.sort_unstable();
        needed.dedup();
        let mut chooser = Chooser {
            layout,
            values,
            loads,
            storage: Storage::default(),
            needed: needed.iter().copied().collect(),
            costs_nothing: FxHashMap::default(),
        };
        needed.into_iter().for_each(|value| chooser.provide(value));
        chooser.storage
    }

    pub fn block_of(&self, layout: &Layout, value: Value) -> usize {
        self.buffer_blocks.get(&value).copied().unwrap_or_else(|| layout.block_of(value))
    }
}

impl Chooser<'_> {
    fn is_at_hand(&self, value: Value) -> bool {
        self.values.is_constant(value)
            || self.layout.is_index(value)
            || self.layout.given.contains(&value)
            || (self.layout.is_joined && self.storage.block_of(self.layout, value) == 0)
    }

    /// The arguments of a value that is quicker to compute again than to store and fetch.
    fn cheap_arguments(&self, value: Value) -> Option<&[Value]> {
        let (op, args) = self.layout.definitions.get(&value)?;
        let is_float = |value: Value| self.values.ty(value).is_float();
        let is_cheap = match op {
            Op::Load => self.loads.repeatable.contains(&value),
            // The compiler may round a recomputed operand differently, and so send the reverse sweep another way.
            Op::Compare(_) | Op::Convert => !is_float(args[0]) || is_float(value),
            Op::Binary(BinaryOp::Div) => !is_float(value),
            Op::Border(BorderOp::Side) => false,
            Op::Math(math) => matches!(math, Math::Fabs),
            op => op.is_pure(),
        };
        is_cheap.then_some(args)
    }

    /// Whether recomputing it adds nothing to what its loop stores on each iteration.
    fn costs_nothing(&mut self, value: Value) -> bool {
        if let Some(&known) = self.costs_nothing.get(&value) {
            return known;
        }
        let layout = self.layout;
        let level = |value| layout.blocks[layout.block_of(value)].level;
        let answer = self.cheap_arguments(value).map(<[Value]>::to_vec).is_some_and(|args| {
            args.into_iter().all(|arg| {
                self.is_at_hand(arg)
                    || self.needed.contains(&arg)
                    || level(arg) < level(value)
                    || self.costs_nothing(arg)
            })
        });
        self.costs_nothing.insert(value, answer);
        answer
    }

    fn provide(&mut self, value: Value) {
        if self.is_at_hand(value) || self.storage.sources.contains_key(&value) {
            return;
        }
        // Many addresses derive from few pointers and indices, so those are what is worth storing.
        let is_address_arithmetic = !self.values.ty(value).is_float()
            && self.values.ty(value) != Ty::BOOL
            && self.layout.definitions.get(&value).is_some_and(|(op, _)| *op != Op::Select);
        if (is_address_arithmetic || self.costs_nothing(value))
            && let Some(args) = self.cheap_arguments(value).map(<[Value]>::to_vec)
        {
            self.storage.sources.insert(value, Source::Recomputed);
            return args.into_iter().for_each(|arg| self.provide(arg));
        }
        let (block, ty, name) = (
            self.storage.block_of(self.layout, value),
            self.values.ty(value),
            self.values.name(value).cloned(),
        );
        let source = match self.layout.blocks[block].repetition {
            Repetition::Once => Source::Variable(self.values.add(ty.pointer(), name)),
            Repetition::Uncounted => {
                self.storage.pushed.entry(block).or_default().push(value);
                Source::Stack
            }
            Repetition::Counted(body) => self.buffer_for(value, block, body),
        };
        self.storage.sources.insert(value, source);
    }

    /// A load that gives the same values on each iteration of outer loops needs one buffer for them all. Returns the
    /// body of the outermost such loop, and a range that covers the inner loop's on each iteration.
    fn sharing_loops(&self, value: Value, mut body: usize, mut range: Range) -> (usize, Range) {
        let layout = self.layout;
        for _ in 1..self.loads.steady_loops.get(&value).copied().unwrap_or(0) {
            let outer = layout.blocks[body].parent;
            let is_of_threads = layout.blocks[outer].is_team;
            let Some(outer_range) = layout.blocks[outer].range.filter(|_| !is_of_threads) else { break };
            let high = if range.high == outer_range.index { outer_range.high } else { range.high };
            let is_fixed = |bound: Value| !layout.encloses(outer, layout.block_of(bound));
            if !is_fixed(range.low)
                || !is_fixed(high)
                || !layout.varies_only_with(layout.definitions[&value].1[0], range.index, outer, 8)
            {
                break;
            }
            (body, range.high) = (outer, high);
        }
        (body, range)
    }

    fn buffer_for(&mut self, value: Value, block: usize, body: usize) -> Source {
        let layout = self.layout;
        let inner = self.storage.extents.get(&value).cloned();
        let is_known_before =
            |bound: Value| self.values.is_constant(bound) || !layout.encloses(body, layout.block_of(bound));
        let is_slice = block == body
            && inner.as_ref().is_some_and(|inner| {
                inner.iter().all(|range| is_known_before(range.low) && is_known_before(range.high))
            });

        let (ty, name) = (
            self.values.ty(value),
            self.values.name(value).cloned().or_else(|| layout.source_name(value, self.values)),
        );
        let (buffer_type, name) = match (&inner, name) {
            (Some(_), Some(name)) if is_slice => (ty, name.to_string()),
            // Pointers to pointers to buffers would soon nest deeper than a type can.
            (Some(_), Some(name)) if ty.pointee().is_pointer() => {
                (Ty::VOID.pointer().pointer(), format!("{name}_rows"))
            }
            (Some(_), Some(name)) => (ty.pointer(), format!("{name}_rows")),
            (_, name) => (ty.pointer(), name.map_or("saved".into(), |name| format!("saved_{name}"))),
        };
        let buffer = self.values.add(buffer_type, Some(name.into()));
        let own = layout.blocks[body].range.expect("it is the body of a `For`");
        let (outermost, own) =
            if inner.is_none() { self.sharing_loops(value, body, own) } else { (body, own) };
        self.storage.extents.insert(
            buffer,
            [own].into_iter().chain(inner.filter(|_| is_slice).into_iter().flatten()).collect(),
        );
        self.storage.buffers.entry(outermost).or_default().push(buffer);
        self.storage.buffer_blocks.insert(buffer, layout.blocks[outermost].parent);
        self.provide(buffer);
        if is_slice { Source::Slice { buffer, body } } else { Source::Buffer { buffer, body } }
    }
}

/// The number of iterations of nested loops, all told.
pub(super) fn total_iterations(b: &mut Builder, ranges: &[Range]) -> Value {
    let one = b.int(Ty::LONG, 1);
    ranges.iter().rfold(one, |inner, range| {
        let iterations = b.iteration_count(range.low, range.high);
        let iterations = b.convert(iterations, Ty::LONG);
        b.mul(iterations, inner)
    })
}

/// Where the iteration with this index has its part of a buffer, in which each iteration has room for the `inner`
/// loops.
pub(super) fn part_for_iteration(b: &mut Builder, buffer: Value, range: Range, inner: &[Range]) -> Value {
    let (iteration, size) = (b.sub(range.index, range.low), total_iterations(b, inner));
    let iteration = b.convert(iteration, Ty::LONG);
    let offset = b.mul(iteration, size);
    b.index(buffer, offset)
}
