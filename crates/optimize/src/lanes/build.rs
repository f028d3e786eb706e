//! Writes the loop over sets of lanes.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::Widener;
use super::analyse::{Shape, Stream};
use super::writes::Carried;
use gradsmith_analysis::Definitions;

/// The set of lanes that the loop's body is at.
pub(super) struct Set {
    /// The number of the first lane's iteration.
    pub first: Value,
    /// The iterations from there on, if they may be fewer than the lanes.
    pub left: Option<Value>,
    /// The lanes of each old value.
    pub wide: FxHashMap<Value, Value>,
    /// That of the block around the loop.
    outer_depth: usize,
}

impl<'a> Widener<'a> {
    /// Returns how many iterations it has done, and the sums after those.
    pub(super) fn in_lanes(
        &mut self,
        inst: &'a Inst,
        shape: &Shape<'a>,
        args: &[Value],
        [all, most]: [Value; 2],
    ) -> Vec<Value> {
        let body = &inst.blocks[0];
        // All that is the same in each lane is computed for the first iteration.
        self.map.insert(body.params[0], args[0]);
        for inner in body
            .insts
            .iter()
            .filter(|inner| inner.results.first().is_some_and(|result| !shape.wide.contains(result)))
        {
            self.copy(inner);
        }
        let iterations = self.if_apart(shape, all, most);
        let any = self.b.convert(iterations, Ty::BOOL);
        if shape.checks.is_empty() {
            return self.all_sets(inst, shape, &args[2..], iterations);
        }
        self.b.open();
        let yields = self.all_sets(inst, shape, &args[2..], iterations);
        let (then, otherwise) =
            (self.b.close(Vec::new(), yields), self.b.block(|_| [&[iterations], &args[2..]].concat()));
        self.b.branch(any, then, otherwise)
    }

    /// There is at least one iteration.
    fn all_sets(
        &mut self,
        inst: &'a Inst,
        shape: &Shape<'a>,
        initial: &[Value],
        iterations: Value,
    ) -> Vec<Value> {
        let (zero, nothing) = (self.b.int(Ty::LONG, 0), self.b.float(Ty::DOUBLE, 0.0));
        let nothing = self.lane_op(LaneOp::Spread, &[nothing], Ty::LANES);
        let (first, outer_depth) = (self.b.values.add(Ty::LONG, Some("iteration".into())), self.b.depth());
        let wide = inst.carried().iter().map(|&sum| (sum, self.new_lanes(sum))).collect();
        self.b.open();
        let left = shape.may_leave_lanes_out.then(|| self.b.sub(iterations, first));
        let mut set = Set { first, left, wide, outer_depth };
        let (carried, yields) = self.one_set(inst, shape, &mut set, iterations, nothing);
        let params: Vec<Value> = [first]
            .into_iter()
            .chain(inst.carried().iter().map(|sum| set.wide[sum]))
            .chain(carried.params)
            .collect();
        let loop_args = [vec![zero], vec![nothing; params.len() - 1]].concat();
        let types: Vec<Ty> = params.iter().map(|&param| self.b.ty(param)).collect();
        let block = self.b.close(params, yields);
        let mut sums = self.b.inst(Op::LOOP, &loop_args, &types, vec![block]);
        let mut done = sums.remove(0);
        if !shape.may_stop() {
            done = iterations;
        } else if shape.may_leave_lanes_out {
            let has_stopped = self.b.compare(Comparison::Lt, done, iterations);
            done = self.b.select(has_stopped, done, iterations);
        }

        self.flush(&carried.targets, &sums.split_off(inst.results.len()), done);
        let total = |(lanes, &initial): (Value, &Value)| {
            let sum = self.lane_op(LaneOp::Sum, &[lanes], Ty::DOUBLE);
            self.b.add(initial, sum)
        };
        [done].into_iter().chain(sums.into_iter().zip(initial).map(total)).collect()
    }

    /// Returns what the loop's block yields. If a witness is not finite or a test is on its border, the set writes
    /// nothing and the loop ends, and the plain loop takes these iterations again.
    fn one_set(
        &mut self,
        inst: &'a Inst,
        shape: &Shape<'a>,
        set: &mut Set,
        iterations: Value,
        nothing: Value,
    ) -> (Carried, Vec<Value>) {
        let (body, is_hopeful) = (&inst.blocks[0], !shape.witnesses.is_empty());
        let stream_of = |inst: &Inst| {
            let has_it = |stream: &&Stream| stream.accesses.iter().any(|access| std::ptr::eq(access.1, inst));
            shape.streams.iter().find(has_it)
        };
        if matches!(inst.op, Op::For { descending: true, .. }) {
            self.fetch_earlier_records(&shape.streams, set);
        }
        let mut waiting = Vec::new();
        for inner in
            body.insts.iter().filter(|inner| inner.results.iter().all(|result| shape.wide.contains(result)))
        {
            match stream_of(inner) {
                Some(stream) if stream.only_adds() => {}
                Some(stream) if inner.op != Op::Load && shape.may_stop() => {
                    waiting.push((inner, stream.step))
                }
                Some(stream) => self.access(inner, stream.step, set),
                None if shape.index_tests.contains_key(&inner.result()) => {
                    self.test_indices(inner, shape.index_tests[&inner.result()], set)
                }
                None if inner.op == Op::SIDE => {
                    let as_written = self.lanes_of(inner.args[0], set);
                    self.define(inner.result(), as_written, set)
                }
                None if is_hopeful && inner.op == Op::Chain => {
                    self.compute(Op::Binary(BinaryOp::Mul), inner, set)
                }
                None if is_hopeful && self.divide_by_root(inner, body, set).is_some() => {}
                None => self.compute(inner.op, inner, set),
            }
        }
        let witnesses: Vec<Value> = shape.witnesses.iter().map(|witness| set.wide[witness]).collect();
        let are_finite = witnesses.into_iter().reduce(|sum, witness| self.b.add(sum, witness)).map(|sum| {
            let sum = self.blend(sum, nothing, set);
            self.lane_op(LaneOp::AreFinite, &[sum], Ty::BOOL)
        });

        let is_clear = self.is_off_borders(shape, set, nothing);
        let goes_on = are_finite
            .into_iter()
            .chain(is_clear)
            .reduce(|one, other| self.b.binary(BinaryOp::And, one, other));

        if goes_on.is_some() {
            self.b.open();
        }
        waiting.into_iter().for_each(|(write, step)| self.access(write, step, set));
        let mut carried = Carried::default();
        for stream in shape.streams.iter().filter(|stream| stream.only_adds()) {
            self.accumulate(stream, set, &mut carried);
        }
        let count = self.lane_op(LaneOp::Count, &[], Ty::LONG);
        let next = self.b.add(set.first, count);
        let mut yields = vec![self.b.compare(Comparison::Lt, next, iterations), next];
        for (sum, next) in inst.carried().iter().zip(&body.yields) {
            yields.push(self.blend(set.wide[next], set.wide[sum], set));
        }
        yields.extend(&carried.yields);
        if let Some(goes_on) = goes_on {
            let sums = inst.carried().iter().map(|sum| set.wide[sum]).chain(carried.params.iter().copied());
            let then = self.b.close(Vec::new(), yields);
            let otherwise = self.b.block(|b| [b.bool(false), set.first].into_iter().chain(sums).collect());
            yields = self.b.branch(goes_on, then, otherwise);
        }
        (carried, yields)
    }

    /// The operands are known for the loop's first iteration. A difference too large to be exact is far from 0.
    fn test_indices(&mut self, test: &Inst, step: i64, set: &mut Set) {
        let [one, other] = [0, 1].map(|side| {
            let index = self.get(test.args[side]);
            self.b.convert(index, Ty::LONG)
        });
        let (start, moved) =
            (self.b.wrapping(BinaryOp::Sub, one, other), self.b.with_number(BinaryOp::Mul, set.first, step));
        let first = self.b.wrapping(BinaryOp::Add, start, moved);
        let numbers = [self.b.convert(first, Ty::DOUBLE), self.b.number(Ty::DOUBLE, -step)];
        let [first, back] = numbers.map(|number| self.lane_op(LaneOp::Spread, &[number], Ty::LANES));
        let lanes = self.lane_op(LaneOp::Numbers, &[], Ty::LANES);
        let further = self.b.mul(lanes, back);
        let are_equal = self.b.value(test.op, &[first, further], Ty::LANE_MASK);
        self.define(test.result(), are_equal, set);
    }

    /// None if the loop has no test that may be on one.
    fn is_off_borders(&mut self, shape: &Shape, set: &mut Set, nothing: Value) -> Option<Value> {
        let masks: Vec<Value> = shape.borders.iter().map(|&near| self.lanes_of(near, set)).collect();
        let mut near = masks.into_iter().reduce(|one, other| self.b.binary(BinaryOp::Or, one, other))?;
        if set.left.is_some() {
            // The lanes that are left out hold zeros, which tie.
            let one = self.b.float(Ty::DOUBLE, 1.0);
            let ones = self.lane_op(LaneOp::Spread, &[one], Ty::LANES);
            let present = self.blend(ones, nothing, set);
            let is_present = self.b.value(Op::Compare(Comparison::Ne), &[present, nothing], Ty::LANE_MASK);
            near = self.b.binary(BinaryOp::And, near, is_present);
        }
        Some(self.lane_op(LaneOp::IsClear, &[near], Ty::BOOL))
    }

    pub(super) fn lane_op(&mut self, op: LaneOp, args: &[Value], ty: Ty) -> Value {
        self.b.value(Op::Lanes(op), args, ty)
    }

    pub(super) fn blend(&mut self, later: Value, earlier: Value, set: &Set) -> Value {
        set.left.map_or(later, |left| self.lane_op(LaneOp::Blend, &[later, earlier, left], Ty::LANES))
    }

    fn new_lanes(&mut self, old: Value) -> Value {
        let name = self.map.old.values.name(old).map_or("sums".into(), |name| format!("{name}_lanes").into());
        self.b.values.add(Ty::LANES, Some(name))
    }

    /// `most`, or 0 if memory overlaps anywhere in the loop's `iterations`.
    fn if_apart(&mut self, shape: &Shape, iterations: Value, most: Value) -> Value {
        let mut all = self.b.bool(true);
        for &(one, other) in &shape.checks {
            let ranges = [one, other].map(|stream| self.range(&shape.streams[stream], iterations)).concat();
            let apart = self.lane_op(LaneOp::Apart, &ranges, Ty::BOOL);
            all = self.b.binary(BinaryOp::And, all, apart);
        }
        let zero = self.b.int(Ty::LONG, 0);
        self.b.select(all, most, zero)
    }

    /// The first and the last element that a stream touches in the whole loop.
    fn range(&mut self, stream: &Stream, iterations: Value) -> [Value; 2] {
        let mut ends = stream.ends().map(|(_, address)| self.get(address));
        let steps = self.b.with_number(BinaryOp::Sub, iterations, 1);
        let (distance, moving) =
            (self.b.with_number(BinaryOp::Mul, steps, stream.step), usize::from(stream.step > 0));
        ends[moving] = self.b.index(ends[moving], distance);
        ends
    }

    pub(super) fn lanes_of(&mut self, old: Value, set: &mut Set) -> Value {
        *set.wide.entry(old).or_insert_with(|| {
            let value = self.get(old);
            let ty = if self.b.ty(value) == Ty::BOOL { Ty::LANE_MASK } else { Ty::LANES };
            self.b.at_depth(set.outer_depth, |b| b.value(Op::Lanes(LaneOp::Spread), &[value], ty))
        })
    }

    fn compute(&mut self, op: Op, inst: &Inst, set: &mut Set) {
        let args: Vec<Value> = inst.args.iter().map(|&arg| self.lanes_of(arg, set)).collect();
        let ty = if self.map.old.values.ty(inst.result()) == Ty::BOOL { Ty::LANE_MASK } else { Ty::LANES };
        let result = self.b.value(op, &args, ty);
        self.define(inst.result(), result, set);
    }

    /// A slope `c / sqrt(x)` is `c * sqrt(x) * (1 / x)`, which spares a division where `1 / x` is at hand, as it is in
    /// inverse-square laws. At 0 and infinity that gives NaN, which a witness shows.
    fn divide_by_root(&mut self, inst: &Inst, body: &Block, set: &mut Set) -> Option<()> {
        let old = &self.aliasing.origins.definitions;
        let (Op::Binary(BinaryOp::Div), &[numerator, root]) = (inst.op, &inst.args[..]) else { return None };
        let (Op::Math(Math::Sqrt), &[square]) = old.definition(root)? else { return None };
        let inverted = |value| match old.definition(value)? {
            (Op::Binary(BinaryOp::Div), &[one, divisor]) if old.values().as_float(one) == Some(1.0) => {
                Some(divisor)
            }
            _ => None,
        };
        let computed = body.insts.iter().flat_map(|inner| &inner.results).copied();
        let inverse = inverted(square).or_else(|| {
            computed
                .filter(|value| set.wide.contains_key(value))
                .find(|&value| inverted(value) == Some(square))
        })?;
        let is_other_use = |user: &Inst| user.op != Op::Chain && user.args.contains(&inst.result());
        if !old.values().is_constant(numerator) || body.any(is_other_use) {
            return None;
        }
        let [numerator, root, inverse] = [numerator, root, inverse].map(|value| self.lanes_of(value, set));
        let scaled = self.b.mul(numerator, inverse);
        let quotient = self.b.mul(scaled, root);
        self.define(inst.result(), quotient, set);
        Some(())
    }

    pub(super) fn define(&mut self, old: Value, lanes: Value, set: &mut Set) {
        self.b.values.suggest_name(lanes, self.map.old.values.name(old).cloned());
        set.wide.insert(old, lanes);
    }
}
