//! Where in the forward sweep each value is defined, and what repeats it.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub(super) struct Range {
    pub index: Value,
    pub low: Value,
    pub high: Value,
}

/// What a block is repeated by, if anything.
#[derive(Clone, Copy)]
pub(super) enum Repetition {
    /// A block that is joined to its mirror, whose variables last until the reverse sweep is over.
    Once,
    /// The `For` whose body is this block.
    Counted(usize),
    /// A `Loop`, or the calls of a function.
    Uncounted,
}

pub(super) struct BlockInfo {
    pub parent: usize,
    pub repetition: Repetition,
    /// The number of loops around it.
    pub level: usize,
    /// For the body of a `For`.
    pub range: Option<Range>,
    /// Of the innermost loop.
    pub pos: Option<Pos>,
    pub is_team: bool,
}

/// Where each value of the forward sweep is defined. Its outermost block has the number 0.
pub(super) struct Layout {
    pub blocks: Vec<BlockInfo>,
    block_of: FxHashMap<Value, usize>,
    pub definitions: FxHashMap<Value, (Op, Vec<Value>)>,
    /// For each branch or loop, the number of its first block.
    pub first_blocks: FxHashMap<InstId, usize>,
    pub is_joined: bool,
    /// The parameters that the reverse sweep has too.
    pub given: Vec<Value>,
    /// The constant from which a team's threads are numbered.
    first_thread: Value,
}

impl Layout {
    pub fn new(forward: &Block, is_joined: bool, given: Vec<Value>, first_thread: Value) -> Layout {
        let repetition = if is_joined { Repetition::Once } else { Repetition::Uncounted };
        let top = BlockInfo { parent: 0, repetition, level: 0, range: None, pos: None, is_team: false };
        let mut layout = Layout {
            blocks: vec![top],
            block_of: FxHashMap::default(),
            definitions: FxHashMap::default(),
            first_blocks: FxHashMap::default(),
            is_joined,
            given,
            first_thread,
        };
        layout.add(forward, 0);
        layout
    }

    fn add(&mut self, block: &Block, number: usize) {
        for inst in &block.insts {
            if let ([result], []) = (&inst.results[..], &inst.blocks[..]) {
                self.definitions.insert(*result, (inst.op, inst.args.clone()));
            }
            let first = self.blocks.len();
            self.first_blocks.extend(inst.blocks.first().map(|_| (inst.id, first)));
            for nested in &inst.blocks {
                let BlockInfo { repetition, level, ref pos, .. } = self.blocks[number];
                let (repetition, range) = match inst.op {
                    Op::For { .. } => (
                        Repetition::Counted(first),
                        Some(Range { index: nested.params[0], low: inst.args[0], high: inst.args[1] }),
                    ),
                    Op::Team => (
                        Repetition::Counted(first),
                        Some(Range { index: nested.params[0], low: self.first_thread, high: inst.args[0] }),
                    ),
                    Op::Loop { .. } => (Repetition::Uncounted, None),
                    _ => (repetition, None),
                };
                let pos = if inst.op.is_loop() { Some(inst.pos.clone()) } else { pos.clone() };
                self.blocks.push(BlockInfo {
                    parent: number,
                    repetition,
                    level: level + usize::from(inst.op.is_loop()),
                    range,
                    pos,
                    is_team: inst.is_team(),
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

    pub fn defines(&self, value: Value) -> bool {
        self.block_of.contains_key(&value)
    }

    /// What stands outside the forward sweep counts as being in its outermost block.
    pub fn block_of(&self, value: Value) -> usize {
        self.block_of.get(&value).copied().unwrap_or(0)
    }

    pub fn encloses(&self, outer: usize, inner: usize) -> bool {
        outer == inner || (inner != 0 && self.encloses(outer, self.blocks[inner].parent))
    }

    pub fn is_index(&self, value: Value) -> bool {
        self.blocks[self.block_of(value)].range.is_some_and(|range| range.index == value)
    }

    /// Whether, within a block, the value is a pure function of `index`, in at most so many steps.
    pub fn varies_only_with(&self, value: Value, index: Value, block: usize, steps: usize) -> bool {
        let follows = |(op, args): &(Op, Vec<Value>)| {
            op.is_pure() && args.iter().all(|&arg| self.varies_only_with(arg, index, block, steps - 1))
        };
        value == index
            || !self.encloses(block, self.block_of(value))
            || (steps > 0 && self.definitions.get(&value).is_some_and(follows))
    }

    /// For a value with no name: that of the array it was read from, or of the function that made it.
    pub fn source_name(&self, value: Value, values: &Values) -> Option<Name> {
        match self.definitions.get(&value)? {
            (Op::Math(math), _) => Some(math.name().into()),
            (op, args) if *op == Op::Load || op.is_address() => {
                values.name(args[0]).cloned().or_else(|| self.source_name(args[0], values))
            }
            _ => None,
        }
    }
}
