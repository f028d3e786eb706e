//! Decides how the way back gets each value of the forward sweep that it needs: recomputed, or saved and where.

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// What a block is repeated by, if anything.
#[derive(Clone, Copy)]
enum Repetition {
    /// The requested function's own body, whose variables last until the way back is over.
    Once,
    /// The `For` whose body is this block.
    Counted(usize),
    /// A `Loop`, or the calls of a function.
    Uncounted,
}

pub(super) struct BlockInfo {
    parent: usize,
    repetition: Repetition,
    /// The number of loops around it.
    level: usize,
    /// For the body of a `For`: its index and lower bound.
    pub range: Option<(Value, Value)>,
    /// Of the innermost loop.
    pos: Option<Pos>,
}

/// Where each value of the forward sweep is defined. Blocks are numbered in the order of `Block::walk`.
pub(super) struct Layout {
    pub blocks: Vec<BlockInfo>,
    block_of: FxHashMap<Value, usize>,
    pub definitions: FxHashMap<Value, (Op, Vec<Value>)>,
    pub unary_math: FxHashMap<(Math, Value), Vec<Value>>,
    is_root: bool,
}

impl Layout {
    pub fn new(forward: &Block, is_root: bool) -> Layout {
        let repetition = if is_root { Repetition::Once } else { Repetition::Uncounted };
        let top = BlockInfo { parent: 0, repetition, level: 0, range: None, pos: None };
        let mut layout = Layout {
            blocks: vec![top],
            block_of: FxHashMap::default(),
            definitions: FxHashMap::default(),
            unary_math: FxHashMap::default(),
            is_root,
        };
        layout.add(forward, 0);
        layout
    }

    fn add(&mut self, block: &Block, number: usize) {
        for inst in &block.insts {
            if let ([result], []) = (&inst.results[..], &inst.blocks[..]) {
                self.definitions.insert(*result, (inst.op, inst.args.clone()));
            }
            if let (Op::Math(math), &[arg]) = (inst.op, &inst.args[..]) {
                self.unary_math.entry((math, arg)).or_default().push(inst.result());
            }
            let first = self.blocks.len();
            for nested in &inst.blocks {
                let BlockInfo { repetition, level, ref pos, .. } = self.blocks[number];
                let (repetition, range) = match inst.op {
                    Op::For { .. } => (Repetition::Counted(first), Some((nested.params[0], inst.args[0]))),
                    Op::Loop => (Repetition::Uncounted, None),
                    _ => (repetition, None),
                };
                let pos = if inst.op.is_loop() { Some(inst.pos.clone()) } else { pos.clone() };
                self.blocks.push(BlockInfo {
                    parent: number,
                    repetition,
                    level: level + usize::from(inst.op.is_loop()),
                    range,
                    pos,
                });
            }
            (first..).zip(&inst.blocks).for_each(|(nested_number, nested)| self.add(nested, nested_number));
        }
        self.block_of.extend(
            block
                .params
                .iter()
                .chain(block.insts.iter().flat_map(|inst| &inst.results))
                .map(|&value| (value, number)),
        );
    }

    /// What stands before the forward sweep, such as locals, counts as being in its outermost block.
    pub fn block_of(&self, value: Value) -> usize {
        self.block_of.get(&value).copied().unwrap_or(0)
    }

    pub fn encloses(&self, outer: usize, inner: usize) -> bool {
        outer == inner || (inner != 0 && self.encloses(outer, self.blocks[inner].parent))
    }

    fn is_index(&self, value: Value) -> bool {
        self.blocks[self.block_of(value)].range.is_some_and(|(index, _)| index == value)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Recomputed,
    /// In the local at this address.
    Variable(Value),
    /// At the trip's index in this buffer, which is reserved before the loop with this body.
    Buffer {
        buffer: Value,
        body: usize,
    },
    /// Pushed at the end of its block, and popped at the start of that block's mirror.
    Stack,
}

/// A needed value with no source is a constant, a loop's index, or still in scope.
#[derive(Default)]
pub(super) struct Plan {
    pub sources: BTreeMap<Value, Source>,
    /// For each block, what it pushes.
    pub pushed: FxHashMap<usize, Vec<Value>>,
    /// For each loop body, the buffers to reserve before it.
    pub buffers: FxHashMap<usize, Vec<Value>>,
    /// The block that each buffer's address is defined in.
    buffer_blocks: FxHashMap<Value, usize>,
}

struct Planner<'p, 'a> {
    layout: &'p Layout,
    b: &'p mut Builder<'a>,
    stable: &'p FxHashSet<Value>,
    plan: Plan,
    needed: FxHashSet<Value>,
    costs_nothing: FxHashMap<Value, bool>,
}

impl Plan {
    pub fn new(layout: &Layout, b: &mut Builder, stable: &FxHashSet<Value>, mut needed: Vec<Value>) -> Plan {
        needed.sort_unstable();
        let mut planner = Planner {
            layout,
            b,
            stable,
            plan: Plan::default(),
            needed: needed.iter().copied().collect(),
            costs_nothing: FxHashMap::default(),
        };
        needed.into_iter().for_each(|value| planner.provide(value));
        planner.plan
    }

    pub fn block_of(&self, layout: &Layout, value: Value) -> usize {
        self.buffer_blocks.get(&value).copied().unwrap_or_else(|| layout.block_of(value))
    }

    pub fn describe(&self, layout: &Layout, b: &Builder, function: &str) -> Vec<String> {
        let mut by_place: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (&value, source) in &self.sources {
            let how = match source {
                Source::Recomputed | Source::Variable(_) => continue,
                Source::Buffer { .. } => "in buffers sized before the loop",
                Source::Stack => "on the tape's stack",
            };
            let when = layout.blocks[self.block_of(layout, value)].pos.as_ref().map_or(
                format!("each call of `{function}`"),
                |pos| {
                    let user_spot = pos
                        .calls()
                        .map(|(_, call)| call)
                        .chain([pos.spot])
                        .filter(|&spot| !b.module.is_system(spot))
                        .last();
                    let Location { file, line, .. } = b.module.location(user_spot.unwrap_or(pos.spot));
                    format!("each trip of the loop at {file}:{line}")
                },
            );
            let what = match (b.values.name(value), b.ty(value)) {
                _ if self.buffer_blocks.contains_key(&value) => "an inner loop's buffer".into(),
                (Some(name), _) => format!("`{name}`"),
                (None, Ty::BOOL) => "a condition".into(),
                (None, ty) if ty.is_pointer() => "an address".into(),
                (None, ty) if ty.is_float() => "an intermediate value".into(),
                (None, _) => "an integer".into(),
            };
            by_place
                .entry(format!("{when}, {how}"))
                .or_default()
                .push(format!("{what} ({} bytes)", b.types().size(b.ty(value))));
        }
        by_place.into_iter().map(|(place, values)| format!("{place}: {}", values.join(", "))).collect()
    }
}

impl Planner<'_, '_> {
    fn is_at_hand(&self, value: Value) -> bool {
        self.b.values.is_constant(value)
            || self.layout.is_index(value)
            || (self.layout.is_root && self.plan.block_of(self.layout, value) == 0)
    }

    /// The arguments of a value that is quicker to compute again than to store and fetch.
    fn cheap_arguments(&self, value: Value) -> Option<&[Value]> {
        let (op, args) = self.layout.definitions.get(&value)?;
        let is_float = |value: Value| self.b.ty(value).is_float();
        let is_cheap = match op {
            Op::Load => self.stable.contains(&value),
            // The compiler may round a recomputed operand differently, and so send the way back another way.
            Op::Compare(_) | Op::Convert => !is_float(args[0]) || is_float(value),
            Op::Binary(BinaryOp::Div) => !is_float(value),
            Op::Math(math) => matches!(math, Math::Fabs),
            op => op.is_pure(),
        };
        is_cheap.then_some(args)
    }

    /// Whether recomputing it adds nothing to what its loop stores on each trip.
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
        if self.is_at_hand(value) || self.plan.sources.contains_key(&value) {
            return;
        }
        // Many addresses derive from few pointers and indices, so those are what is worth storing.
        let is_address_arithmetic = !self.b.ty(value).is_float()
            && self.b.ty(value) != Ty::BOOL
            && self.layout.definitions.get(&value).is_some_and(|(op, _)| *op != Op::Select);
        if (is_address_arithmetic || self.costs_nothing(value))
            && let Some(args) = self.cheap_arguments(value).map(<[Value]>::to_vec)
        {
            self.plan.sources.insert(value, Source::Recomputed);
            return args.into_iter().for_each(|arg| self.provide(arg));
        }
        let (block, ty, name) =
            (self.plan.block_of(self.layout, value), self.b.ty(value), self.b.values.name(value).cloned());
        let source = match self.layout.blocks[block].repetition {
            Repetition::Once => Source::Variable(self.b.local(ty, name)),
            Repetition::Uncounted => {
                self.plan.pushed.entry(block).or_default().push(value);
                Source::Stack
            }
            Repetition::Counted(body) => {
                let name = name.map_or("saved".into(), |name| {
                    if self.plan.buffer_blocks.contains_key(&value) {
                        format!("{name}_rows")
                    } else {
                        format!("saved_{name}")
                    }
                });
                // Pointers to pointers to buffers would soon nest deeper than a type can.
                let stored = if self.plan.buffer_blocks.contains_key(&value) && ty.pointee().is_pointer() {
                    Ty::VOID.pointer()
                } else {
                    ty
                };
                let buffer = self.b.values.add(stored.pointer(), Some(name.into()));
                self.plan.buffers.entry(body).or_default().push(buffer);
                self.plan.buffer_blocks.insert(buffer, self.layout.blocks[body].parent);
                self.provide(buffer);
                Source::Buffer { buffer, body }
            }
        };
        self.plan.sources.insert(value, source);
    }
}
