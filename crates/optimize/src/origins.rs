//! Which of a function's own blocks of memory a pointer leads into, through branches and swaps in loops.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::alias::{Definitions, Finished};

pub struct Origins<'a> {
    pub definitions: Finished<'a>,
    /// The loop that carries each value, and its position among those.
    carried: FxHashMap<Value, (&'a Inst, usize)>,
}

impl<'a> Origins<'a> {
    pub fn new(module: &'a Module, function: &'a Function) -> Origins<'a> {
        let mut carried = FxHashMap::default();
        function.body.walk(&mut |inst| {
            if inst.op.is_loop() {
                carried.extend(
                    inst.carried().iter().enumerate().map(|(position, &value)| (value, (inst, position))),
                );
            }
        });
        Origins { definitions: Finished::new(module, function), carried }
    }

    /// The pointer that it is derived from. A choice between null and another is that other.
    pub fn of(&self, pointer: Value) -> Value {
        let root = self.definitions.root(pointer).0;
        let Some(inst) = self.definitions.insts.get(&root) else { return root };
        let position = inst.results.iter().position(|&result| result == root).expect("it defines it");
        let choices = match inst.op {
            Op::If => [0, 1].map(|arm| inst.blocks[arm].yields[position]),
            Op::Select => [inst.args[1], inst.args[2]],
            _ => return root,
        };
        match choices.map(|choice| (choice, self.definitions.values().as_int(choice) == Some(0))) {
            [(only, false), (_, true)] | [(_, true), (only, false)] => self.of(only),
            _ => root,
        }
    }

    /// The instruction that obtained the memory, if this function did.
    pub fn block(&self, pointer: Value) -> Option<&'a Inst> {
        let origin = self.of(pointer);
        self.definitions.insts.get(&origin).copied().filter(|_| self.definitions.is_fresh(origin))
    }

    /// Whether two pointers that are in scope together lead into different objects.
    pub fn are_apart(&self, one: Value, other: Value) -> bool {
        let (one, other) = (self.of(one), self.of(other));
        let is_given = |origin| {
            self.definitions.function.body.params.contains(&origin)
                || self.definitions.values().is_constant(origin)
        };
        match (self.blocks(one), self.blocks(other)) {
            _ if one == other => false,
            (Some(_), Some(_)) if self.take_turns(one, other) => true,
            (Some(ones), Some(others)) => ones.iter().all(|block| !others.contains(block)),
            (Some(_), None) => is_given(other),
            (None, Some(_)) => is_given(one),
            (None, None) => false,
        }
    }

    /// All the blocks of our own that an origin may be, unless it may be something else too.
    fn blocks(&self, origin: Value) -> Option<Vec<Value>> {
        if self.definitions.is_fresh(origin) {
            return Some(vec![origin]);
        }
        let &(inst, start) = self.carried.get(&origin)?;
        let (mut blocks, mut position) = (Vec::new(), start);
        loop {
            let block = self.of(inst.initial()[position]);
            if !self.definitions.is_fresh(block) || blocks.contains(&block) {
                return None;
            }
            blocks.push(block);
            position = inst
                .carried()
                .iter()
                .position(|&carried| carried == inst.yielded(&inst.blocks[0])[position])?;
            if position == start {
                return Some(blocks);
            }
        }
    }

    /// Whether a loop passes different blocks around among the two.
    fn take_turns(&self, one: Value, other: Value) -> bool {
        let (Some(&(inst, _)), Some(&(other_inst, position))) =
            (self.carried.get(&one), self.carried.get(&other))
        else {
            return false;
        };
        let mut turns = std::iter::successors(Some(one), |&value| {
            let &(inst, position) = self.carried.get(&value)?;
            Some(inst.yielded(&inst.blocks[0])[position]).filter(|&next| next != one)
        });
        std::ptr::eq(inst, other_inst) && turns.any(|value| value == inst.carried()[position])
    }
}
