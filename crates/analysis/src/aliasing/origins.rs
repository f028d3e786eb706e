//! Which objects a pointer of one function leads into, through branches, swaps in loops, and the tape's buffers.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::definitions::{Definitions, Finished, for_each_copy};

/// Buffers hold the addresses of other buffers, one level for each loop.
const DEEPEST_BUFFER: usize = 6;
/// A pointer that is merged from more than this is apart from none, so that a query takes bounded time.
const MOST_MERGED: usize = 256;

/// An *origin* is a pointer that is neither derived nor merged from others. A *block* is an origin whose memory the
/// function has obtained itself.
pub struct Origins<'a, D = Finished<'a>> {
    pub definitions: D,
    params: &'a [Value],
    /// For each pointer that is one of several: the instruction that merges them, and those.
    merges: FxHashMap<Value, (&'a Inst, Vec<Value>)>,
    /// The pointers that each of the tape's buffers is given. Nothing else writes to those.
    saved: FxHashMap<Value, Vec<Value>>,
}

impl<'a> Origins<'a> {
    pub fn new(module: &'a Module, function: &'a Function) -> Origins<'a> {
        let mut origins = Origins::so_far(Finished::new(module, function), &function.body.params);
        let (is_pointer, mut stores) = (|value| function.values.ty(value).is_pointer(), Vec::new());
        function.body.walk(&mut |inst| {
            stores.extend((inst.op == Op::Store && is_pointer(inst.args[1])).then_some(inst));
            for_each_copy(inst, |from, to| {
                if is_pointer(to) {
                    origins.merges.entry(to).or_insert((inst, Vec::new())).1.push(from);
                }
            });
        });
        for store in stores {
            if let Some(buffer) = origins.block(store.args[0]).filter(|made| made.op == Op::Reserve) {
                origins.saved.entry(buffer.result()).or_default().push(store.args[1]);
            }
        }
        origins
    }

    /// The instruction that obtained the memory, if this function did.
    pub fn block(&self, pointer: Value) -> Option<&'a Inst> {
        let origin = self.of(pointer);
        self.definitions.insts.get(&origin).copied().filter(|_| self.definitions.is_fresh(origin))
    }
}

impl<'a, D: Definitions> Origins<'a, D> {
    /// For a function under construction, of which a pointer that a branch or a loop gives may lead anywhere.
    pub fn so_far(definitions: D, params: &'a [Value]) -> Self {
        Origins { definitions, params, merges: FxHashMap::default(), saved: FxHashMap::default() }
    }

    /// The pointer that it is derived from. A choice between null and another is that other.
    pub fn of(&self, mut pointer: Value) -> Value {
        let is_null = |choice| self.definitions.values().as_int(choice) == Some(0);
        loop {
            let root = self.definitions.root(pointer).0;
            pointer = match self.merged_from(root) {
                Some(&[one, other]) if is_null(one) != is_null(other) && self.carrier(root).is_none() => {
                    if is_null(one) {
                        other
                    } else {
                        one
                    }
                }
                _ => return root,
            };
        }
    }

    /// All the origins that it may be derived from.
    pub fn all(&self, pointer: Value) -> Vec<Value> {
        self.search(pointer, DEEPEST_BUFFER, usize::MAX).expect("the search has no limit")
    }

    /// Whether it surely leads into memory that this function obtained.
    pub fn is_own(&self, pointer: Value) -> bool {
        self.all(pointer).into_iter().all(|origin| self.definitions.is_fresh(origin))
    }

    /// Whether two pointers that are in scope together lead into different objects.
    pub fn are_apart(&self, one: Value, other: Value) -> bool {
        self.never_meet(one, other, |_, _| false) || self.take_turns(one, other)
    }

    /// Whether no object that one ever leads into is one that the other does. `known` says of two origins that they
    /// are apart, for a reason that only the caller knows.
    pub(super) fn never_meet(&self, one: Value, other: Value, known: impl Fn(Value, Value) -> bool) -> bool {
        let definitions = &self.definitions;
        let is_older = |origin| definitions.values().is_constant(origin) || self.params.contains(&origin);
        let excludes = |one, other| {
            known(one, other)
                || (definitions.is_fresh(one) && (definitions.is_fresh(other) || is_older(other)))
        };
        self.all_pairs(one, other, |one, other| {
            one != other && (excludes(one, other) || excludes(other, one))
        })
    }

    /// Whether the test holds for each origin of one pointer with each of the other.
    pub(super) fn all_pairs(&self, one: Value, other: Value, test: impl Fn(Value, Value) -> bool) -> bool {
        let (one, other) = (self.of(one), self.of(other));
        if one == other {
            return false;
        }
        if self.saved.is_empty() && self.merged_from(one).or(self.merged_from(other)).is_none() {
            return test(one, other);
        }
        let [ones, others] = [one, other].map(|pointer| self.search(pointer, DEEPEST_BUFFER, MOST_MERGED));
        ones.zip(others).is_some_and(|(ones, others)| {
            ones.iter().all(|&one| others.iter().all(|&other| test(one, other)))
        })
    }

    /// Whether a loop passes different blocks around among the two, so that they differ in each iteration.
    pub(super) fn take_turns(&self, one: Value, other: Value) -> bool {
        let (first, other) = (self.of(one), self.of(other));
        let (mut blocks, mut carried, mut meets_other) = (Vec::new(), first, false);
        loop {
            let (Some(&[initial, next]), Some(carrier)) = (self.merged_from(carried), self.carrier(carried))
            else {
                return false;
            };
            let block = self.of(initial);
            if !self.definitions.is_fresh(block)
                || blocks.contains(&block)
                || self.carrier(next) != Some(carrier)
            {
                return false;
            }
            if next == first {
                return meets_other;
            }
            blocks.push(block);
            meets_other |= next == other;
            carried = next;
        }
    }

    /// The pointers that a choice, a branch or a loop makes it one of.
    pub(crate) fn merged_from(&self, pointer: Value) -> Option<&[Value]> {
        match self.definitions.definition(pointer) {
            Some((Op::Select, args)) => Some(&args[1..]),
            _ => self.merges.get(&pointer).map(|(_, sources)| sources.as_slice()),
        }
    }

    /// The loop that carries it from one iteration to the next.
    fn carrier(&self, pointer: Value) -> Option<InstId> {
        let (inst, sources) = self.merges.get(&pointer)?;
        (inst.op.is_loop() && sources.len() == 2).then_some(inst.id)
    }

    /// None if that takes more than `most` pointers.
    fn search(&self, pointer: Value, depth: usize, most: usize) -> Option<Vec<Value>> {
        let (mut pending, mut seen, mut found) = (vec![pointer], FxHashSet::default(), Vec::new());
        while let Some(next) = pending.pop() {
            let root = self.definitions.root(next).0;
            if self.points_nowhere(root) || !seen.insert(root) {
                continue;
            }
            if seen.len() > most {
                return None;
            }
            if let Some(sources) = self.merged_from(root) {
                pending.extend(sources);
            } else if let Some(sources) = self.restored_from(root, depth, most) {
                pending.extend(sources);
            } else {
                found.push(root);
            }
        }
        Some(found)
    }

    pub(crate) fn points_nowhere(&self, root: Value) -> bool {
        matches!(self.definitions.values().constant(root), Some(Const::Int(0) | Const::Undefined))
    }

    /// If it is loaded from the tape's buffers: the pointers that were saved there.
    fn restored_from(&self, pointer: Value, depth: usize, most: usize) -> Option<Vec<Value>> {
        let (Op::Load, &[address]) =
            self.definitions.definition(pointer).filter(|_| !self.saved.is_empty())?
        else {
            return None;
        };
        let buffers = self.search(address, depth.checked_sub(1)?, most)?;
        let saved: Option<Vec<_>> = buffers.iter().map(|buffer| self.saved.get(buffer).cloned()).collect();
        saved.map(|saved| saved.concat())
    }
}
