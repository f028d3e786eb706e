//! Which of a function's own blocks of memory a pointer leads into, through branches and swaps in loops.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::alias::{Definitions, Finished};

/// Buffers hold the addresses of other buffers, one level for each loop.
const DEEPEST_BUFFER: usize = 6;

pub struct Origins<'a> {
    pub definitions: Finished<'a>,
    /// The loop that carries each value, and its position among those.
    carried: FxHashMap<Value, (&'a Inst, usize)>,
    /// The pointers that each of the tape's buffers is given. Nothing else writes to those.
    saved: FxHashMap<Value, Vec<Value>>,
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
        let mut origins =
            Origins { definitions: Finished::new(module, function), carried, saved: FxHashMap::default() };
        function.body.walk(&mut |inst| {
            if inst.op == Op::Store
                && function.values.ty(inst.args[1]).is_pointer()
                && let Some(buffer) = origins.block(inst.args[0]).filter(|made| made.op == Op::Reserve)
            {
                origins.saved.entry(buffer.result()).or_default().push(inst.args[1]);
            }
        });
        origins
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

    /// All that it may be derived from, through every branch, loop and buffer.
    pub fn all(&self, pointer: Value) -> Vec<Value> {
        self.all_within(pointer, DEEPEST_BUFFER)
    }

    fn all_within(&self, pointer: Value, depth: usize) -> Vec<Value> {
        let (mut pending, mut seen, mut found) = (vec![pointer], FxHashSet::default(), Vec::new());
        while let Some(next) = pending.pop() {
            let root = self.definitions.root(next).0;
            let points_nowhere =
                matches!(self.definitions.values().constant(root), Some(Const::Int(0) | Const::Undefined));
            if !points_nowhere && seen.insert(root) {
                match self.sources(root, depth) {
                    Some(sources) => pending.extend(sources),
                    None => found.push(root),
                }
            }
        }
        found
    }

    /// The pointers that it is one of.
    fn sources(&self, pointer: Value, depth: usize) -> Option<Vec<Value>> {
        let (inst, position) = self.carried.get(&pointer).copied().or_else(|| {
            let &inst = self.definitions.insts.get(&pointer)?;
            Some((inst, inst.results.iter().position(|&result| result == pointer)?))
        })?;
        match inst.op {
            Op::If => Some(inst.blocks.iter().map(|arm| arm.yields[position]).collect()),
            Op::Select => Some(inst.args[1..].to_vec()),
            Op::For { .. } | Op::Loop { .. } | Op::Team => {
                Some(vec![inst.initial()[position], inst.yielded(&inst.blocks[0])[position]])
            }
            Op::Load if !self.saved.is_empty() => {
                let buffers = self.all_within(inst.args[0], depth.checked_sub(1)?);
                let saved: Option<Vec<_>> =
                    buffers.iter().map(|buffer| self.saved.get(buffer).cloned()).collect();
                saved.map(|saved| saved.concat())
            }
            _ => None,
        }
    }

    /// Whether it surely leads into memory that this function obtained.
    pub fn is_own(&self, pointer: Value) -> bool {
        self.all(pointer).into_iter().all(|origin| self.definitions.is_fresh(origin))
    }

    /// Whether two pointers that are in scope together lead into different objects.
    pub fn are_apart(&self, one: Value, other: Value) -> bool {
        self.are_apart_given(one, other, |_, _| false)
    }

    /// `known` says of two origins that they are apart, for a reason that only the caller knows.
    pub fn are_apart_given(&self, one: Value, other: Value, known: impl Fn(Value, Value) -> bool) -> bool {
        let (one, other, definitions) = (self.of(one), self.of(other), &self.definitions);
        let is_older = |origin| {
            definitions.function.body.params.contains(&origin) || definitions.values().is_constant(origin)
        };
        let excludes = |one, other| {
            known(one, other)
                || (definitions.is_fresh(one) && (definitions.is_fresh(other) || is_older(other)))
        };
        let others = self.all(other);
        let is_apart_from_all = |one: Value| {
            others.iter().all(|&other| one != other && (excludes(one, other) || excludes(other, one)))
        };
        one != other
            && (self.all(one).into_iter().all(is_apart_from_all)
                || (self.rotation(one).is_some() && self.take_turns(one, other)))
    }

    /// The different blocks of our own that a loop passes through a carried value, in turn.
    fn rotation(&self, origin: Value) -> Option<Vec<Value>> {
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
