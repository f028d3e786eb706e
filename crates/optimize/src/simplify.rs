//! Folds branches and short loops, joins branches on one condition, and reuses loaded and stored values.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::bytes;
use gradsmith_analysis::{Access, Aliasing, CallEffects, Definitions, TypeAliasing};

/// Bounds the time spent on each store.
const REMEMBERED_VALUES: usize = 48;
/// A loop over a local array is unrolled within these limits, so that the array can become scalars.
const UNROLLED_ITERATIONS: i64 = 4;
const UNROLLED_SIZE: usize = 160;

pub(crate) fn simplify(module: &Module, function: &Function, effects: &CallEffects) -> Function {
    let mut simplifier = Simplifier {
        b: Builder::new(module),
        map: ValueMap::new(function),
        by_type: TypeAliasing::new(module, function, effects),
        views: bytes::typed_views(function),
        params: Vec::new(),
        memory: Vec::new(),
        known: FxHashMap::default(),
        learnt: Vec::new(),
    };
    simplifier.params = simplifier.declare(&function.body.params);
    let results = simplifier.splice(&function.body);
    simplifier.b.finish_like(function, simplifier.params, results)
}

struct Simplifier<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    by_type: TypeAliasing<'a>,
    views: FxHashMap<Value, Ty>,
    params: Vec<Value>,
    /// Addresses, with the values that they are known to hold.
    memory: Vec<(Value, Value)>,
    /// Conditions whose truth is known.
    known: FxHashMap<Value, bool>,
    /// The same in order, each with the depth of the block for which that holds.
    learnt: Vec<(Value, usize)>,
}

impl<'a> Rewrite<'a> for Simplifier<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let args: Vec<Value> = self.get_all(&inst.args).into_iter().map(|arg| self.decided(arg)).collect();
        let ty = inst.results.first().map(|&result| self.map.old.values.ty(result));
        let value = match inst.op {
            Op::If => return self.branch(inst, args[0]),
            Op::For { .. } | Op::Loop { .. } | Op::Team => return self.repeat(inst, args),
            Op::Guard => self.guard(inst, &args),
            Op::Load => self.load(args[0]),
            Op::Compare(comparison) if self.b.ty(args[0]).is_pointer() => {
                match self.aliasing().are_equal(args[0], args[1]) {
                    Some(equal) if matches!(comparison, Comparison::Eq | Comparison::Ne) => {
                        self.b.bool(equal == (comparison == Comparison::Eq))
                    }
                    _ => self.b.compare(comparison, args[0], args[1]),
                }
            }
            op if op.is_pure() => self.b.value(op, &args, ty.expect("it has a result")),
            _ => return self.effect(inst, &args),
        };
        self.set(inst.result(), value);
    }
}

impl<'a> Simplifier<'a> {
    fn decided(&mut self, value: Value) -> Value {
        self.known.get(&value).copied().map_or(value, |truth| self.b.bool(truth))
    }

    fn learn(&mut self, condition: Value, truth: bool, depth: usize) {
        self.known.insert(condition, truth);
        self.learnt.push((condition, depth));
    }

    fn leave_block(&mut self, outer_memory: Vec<(Value, Value)>) {
        self.memory = outer_memory;
        while let Some((condition, _)) = self.learnt.pop_if(|(_, depth)| *depth > self.b.depth()) {
            self.known.remove(&condition);
        }
    }

    fn aliasing(&self) -> Aliasing<'_, &Builder<'a>> {
        Aliasing::so_far(&self.b, &self.params, self.by_type)
    }

    fn effect(&mut self, inst: &'a Inst, args: &[Value]) {
        if matches!(inst.op, Op::CopyBytes { .. } | Op::FillBytes) {
            let views: Vec<Option<Ty>> = inst.args.iter().map(|arg| self.views.get(arg).copied()).collect();
            if bytes::expand(&mut self.b, inst.op, args, &views) {
                return self.memory.clear();
            }
        }
        if inst.op == Op::Accumulate
            && self
                .memory
                .iter()
                .any(|&(address, value)| address == args[0] && self.b.values.as_float(value) == Some(0.0))
        {
            return self.store(args[0], args[1]);
        }
        let does_nothing = match inst.op {
            Op::Store => return self.store(args[0], args[1]),
            Op::Free(_) => self.b.values.as_int(args[0]) == Some(0),
            Op::Accumulate => self.b.values.as_float(args[1]) == Some(0.0),
            _ => false,
        };
        if does_nothing {
            return;
        }
        let types: Vec<Ty> = inst.results.iter().map(|&result| self.map.old.values.ty(result)).collect();
        let results = self.b.inst(inst.op, args, &types, Vec::new());
        self.set_all(&inst.results, &results);
        self.forget_what_changes(&self.b.module.inst(inst.op, args.to_vec(), results, Pos::default()));
    }

    fn store(&mut self, address: Value, value: Value) {
        let store = self.b.module.inst(Op::Store, vec![address, value], Vec::new(), Pos::default());
        let is_known = self.memory.contains(&(address, value));
        self.forget_what_changes(&store);
        if !is_known {
            self.remove_overwritten(address);
            self.b.store(address, value);
        }
        self.remember(address, value);
    }

    /// Removes a recent store that nothing has read, if a store to `address` replaces all that it wrote.
    fn remove_overwritten(&mut self, address: Value) {
        let mut insts = std::mem::take(self.b.insts_at(self.b.depth()));
        let size = |address| self.b.types().size(self.b.ty(address).pointee());
        let is_covered = |earlier: Value| {
            let same_start = earlier == address || self.aliasing().are_equal(earlier, address) == Some(true);
            same_start && size(earlier) <= size(address) && !self.b.ty(earlier).points_to_volatile()
        };
        let recent =
            insts.iter().enumerate().rev().take(4 * REMEMBERED_VALUES).filter(|(_, inst)| !inst.op.is_pure());
        let mut unread = recent.take_while(|(_, inst)| match inst.op {
            Op::Load => !self.aliasing().may_overlap(inst.args[0], address),
            op => op == Op::Store,
        });
        if let Some((at, _)) = unread.find(|(_, inst)| inst.op == Op::Store && is_covered(inst.args[0])) {
            insts.remove(at);
        }
        *self.b.insts_at(self.b.depth()) = insts;
    }

    fn forget_what_changes(&mut self, inst: &Inst) {
        if !self.memory.is_empty() {
            let aliasing = Aliasing::so_far(&self.b, &self.params, self.by_type);
            inst.walk(&mut |inner| self.memory.retain(|&(address, _)| !aliasing.clobbers(inner, address)));
        }
    }

    fn remember(&mut self, address: Value, value: Value) {
        if self.memory.len() == REMEMBERED_VALUES {
            self.memory.remove(0);
        }
        if !self.b.ty(address).points_to_volatile() {
            self.memory.push((address, value));
        }
    }

    fn load(&mut self, address: Value) -> Value {
        if let Some(&(_, value)) = self.memory.iter().find(|entry| entry.0 == address) {
            return value;
        }
        // `std::max(a, b)` chooses between addresses. Choosing between values frees `a` and `b` from memory.
        if let Some((Op::Select, &[condition, then, otherwise])) = self.b.definition(address) {
            let blocks = [then, otherwise].map(|address| {
                let outer = self.memory.clone();
                self.b.open();
                let value = self.load(address);
                self.memory = outer;
                self.b.close(Vec::new(), vec![value])
            });
            let [then, otherwise] = blocks;
            return self.b.branch(condition, then, otherwise)[0];
        }
        let value = self.b.load(address);
        self.remember(address, value);
        value
    }

    /// The destructor runs at some later time, when nothing that is known of memory need hold.
    fn guard(&mut self, inst: &'a Inst, watched: &[Value]) -> Value {
        self.memory.clear();
        let destructor = self.nested(inst.op, &inst.blocks[0]);
        self.leave_block(Vec::new());
        self.b.pos = inst.pos.clone();
        self.b.guard(watched, destructor)
    }

    fn branch(&mut self, inst: &'a Inst, mut condition: Value) {
        let mut arms = [&inst.blocks[0], &inst.blocks[1]];
        if let Some((Op::Not, &[inner])) = self.b.definition(condition) {
            condition = self.decided(inner);
            arms.reverse();
        }
        if let Some(truth) = self.b.values.as_int(condition) {
            let results = self.splice(arms[usize::from(truth == 0)]);
            return self.set_all(&inst.results, &results);
        }
        let outer = self.memory.clone();
        let mut blocks = Vec::new();
        for (arm, truth) in arms.into_iter().zip([true, false]) {
            self.learn(condition, truth, self.b.depth() + 1);
            blocks.push(self.nested(Op::If, arm));
            self.leave_block(outer.clone());
        }
        for (arm, truth) in blocks.iter().zip([true, false]) {
            if arm.insts.iter().any(|inner| self.b.module.never_continues(inner.op)) {
                self.learn(condition, !truth, self.b.depth());
            }
        }

        let inside: FxHashSet<Value> =
            blocks.iter().flat_map(|block| &block.insts).flat_map(|inner| &inner.results).copied().collect();
        let chosen: Vec<(Value, Value)> = blocks[0]
            .yields
            .drain(..)
            .collect::<Vec<_>>()
            .into_iter()
            .zip(blocks[1].yields.drain(..))
            .collect();
        let mut new =
            Inst { blocks, ..self.b.module.inst(Op::If, vec![condition], Vec::new(), inst.pos.clone()) };
        let mut selected = Vec::new();
        for (&result, (then, otherwise)) in inst.results.iter().zip(chosen) {
            if inside.contains(&then) || inside.contains(&otherwise) {
                new.results.extend(self.declare(&[result]));
                new.blocks[0].yields.push(then);
                new.blocks[1].yields.push(otherwise);
            } else {
                selected.push((result, then, otherwise));
            }
        }
        self.forget_what_changes(&new);
        append_or_join(self.b.insts_at(self.b.depth()), new);
        for (result, then, otherwise) in selected {
            let value = self.b.select(condition, then, otherwise);
            self.set(result, value);
        }
    }

    fn repeat(&mut self, inst: &'a Inst, args: Vec<Value>) {
        let body = &inst.blocks[0];
        let (own_args, own_params, own_yields) = inst.carried_start();
        if let Some(indices) = self.unrolled_indices(inst, &args) {
            let mut state = args[own_args..].to_vec();
            for index in indices {
                self.set_all(&body.params[..own_params], index.as_slice());
                self.set_all(inst.carried(), &state);
                state = self.splice(body).split_off(own_yields);
            }
            return self.set_all(&inst.results, &state);
        }

        let mut written = Access::NONE;
        inst.walk(&mut |inner| written = written.with(self.by_type.writes(inner, &self.map.old.values)));
        self.memory.retain(|&(address, _)| !written.overlaps(self.by_type.access(address, &self.b.values)));
        let outer = self.memory.clone();

        let mut new_args = args[..own_args].to_vec();
        let mut params = self.declare(&body.params[..own_params]);
        let mut changing = Vec::new();
        for (index, &initial) in args[own_args..].iter().enumerate() {
            if [inst.carried()[index], inst.initial()[index]].contains(&inst.yielded(body)[index]) {
                self.set(inst.carried()[index], initial);
                self.set(inst.results[index], initial);
            } else {
                changing.push(index);
                new_args.push(initial);
                params.extend(self.declare(&[inst.carried()[index]]));
            }
        }
        self.b.open_for(inst.op);
        let all = self.splice(body);
        let yields = all[..own_yields]
            .iter()
            .copied()
            .chain(changing.iter().map(|index| all[own_yields + index]))
            .collect();
        let blocks = vec![self.b.close(params, yields)];
        let results = changing.iter().flat_map(|&index| self.declare(&[inst.results[index]])).collect();
        self.b.pos = inst.pos.clone();
        self.b.replace(inst, inst.op, new_args, results, blocks);
        self.leave_block(outer);
    }

    /// The index of each iteration, if the loop is better written out.
    fn unrolled_indices(&mut self, inst: &'a Inst, args: &[Value]) -> Option<Vec<Option<Value>>> {
        let body = &inst.blocks[0];
        let descending = match inst.op {
            Op::For { descending, .. } => descending,
            Op::Loop { .. } if self.map.old.values.as_int(body.yields[0]) == Some(0) => {
                return Some(vec![None]);
            }
            _ => return None,
        };
        let (low, high) = (self.b.values.as_int(args[0])?, self.b.values.as_int(args[1])?);
        let iterations = if low >= 0 && high >= 0 || self.b.types().is_signed(self.b.ty(args[0])) {
            high.saturating_sub(low)
        } else {
            return None;
        };
        let worthwhile = iterations <= 1
            || (iterations <= UNROLLED_ITERATIONS
                && body.size() * iterations as usize <= UNROLLED_SIZE
                && self.indexes_small_local(body));
        let index = |iteration| {
            Some(
                self.b
                    .int(self.b.ty(args[0]), if descending { high - 1 - iteration } else { low + iteration }),
            )
        };
        worthwhile.then(|| (0..iterations).map(index).collect())
    }

    fn indexes_small_local(&self, body: &Block) -> bool {
        body.any(|inst| {
            inst.op.is_address()
                && self.map.get(inst.args[0]).is_some_and(|base| {
                    let root = self.b.root(base).0;
                    self.b.is_local(root) && self.b.types().size(self.b.ty(root).pointee()) <= 128
                })
        })
    }
}

/// Joins a branch to the one before if both test the same value, as an early return and what it skips do. Their arms
/// may then end and start with such a pair again, as the two sweeps of a nest do.
fn append_or_join(insts: &mut Vec<Inst>, mut new: Inst) {
    let earlier = insts.iter().rposition(|inst| !inst.op.is_pure()).filter(|&at| {
        let is_independent = |between: &Inst| between.args.iter().all(|arg| !insts[at].results.contains(arg));
        insts[at].op == Op::If && insts[at].args == new.args && insts[at + 1..].iter().all(is_independent)
    });
    let Some(at) = earlier else { return insts.push(new) };
    let mut joined = insts.remove(at);
    for (first, mut second) in joined.blocks.iter_mut().zip(new.blocks) {
        let yielded: FxHashMap<Value, Value> =
            joined.results.iter().copied().zip(first.yields.clone()).collect();
        second.replace_uses(&|value| yielded.get(&value).copied().unwrap_or(value));
        for inst in second.insts {
            if inst.op == Op::If { append_or_join(&mut first.insts, inst) } else { first.insts.push(inst) }
        }
        first.yields.append(&mut second.yields);
    }
    joined.results.append(&mut new.results);
    insts.push(joined);
}
