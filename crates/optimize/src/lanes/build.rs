//! Writes the loop over whole sets of lanes.

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::Widener;
use super::analyse::{Shape, Stream};

/// Every processor with lanes has at least so many.
const LONGEST_SHIFT: i64 = 2;

/// What the loop carries beside its own sums.
#[derive(Default)]
struct Carried {
    params: Vec<Value>,
    yields: Vec<Value>,
    /// For each: the address at the first trip that it belongs to, and by how much it is shifted.
    /// What is not shifted is a sum for that address.
    targets: Vec<(Value, u8)>,
}

impl<'a> Widener<'a> {
    /// Returns how many trips it has done, and the sums after those.
    pub(super) fn in_lanes(
        &mut self,
        inst: &'a Inst,
        shape: &Shape<'a>,
        args: &[Value],
        [all, whole]: [Value; 2],
    ) -> Vec<Value> {
        let body = &inst.blocks[0];
        // All that is the same in each lane is computed for the first trip.
        self.map.insert(body.params[0], args[0]);
        for inner in body
            .insts
            .iter()
            .filter(|inner| inner.results.first().is_some_and(|result| !shape.wide.contains(result)))
        {
            self.copy(inner);
        }
        let trips = self.if_apart(shape, all, whole);
        let (zero, count) = (self.b.int(Ty::LONG, 0), self.lane_op(LaneOp::Count, &[], Ty::LONG));
        let sets = self.b.binary(BinaryOp::Div, trips, count);
        let nothing = self.b.float(Ty::DOUBLE, 0.0);
        let nothing = self.lane_op(LaneOp::Spread, &[nothing], Ty::LANES);

        let set = self.b.values.add(Ty::LONG, Some("set".into()));
        let mut wide: FxHashMap<Value, Value> =
            inst.carried().iter().map(|&sum| (sum, self.new_lanes(sum))).collect();
        self.b.open();
        let first = self.b.mul(set, count);
        let carried = self.lane_body(body, shape, first, &mut wide);
        let params = [set]
            .into_iter()
            .chain(inst.carried().iter().map(|sum| wide[sum]))
            .chain(carried.params)
            .collect();
        let yields: Vec<Value> = body.yields.iter().map(|next| wide[next]).chain(carried.yields).collect();
        let loop_args = [vec![zero, sets], vec![nothing; yields.len()]].concat();
        let types = vec![Ty::LANES; yields.len()];
        let block = self.b.close(params, yields);
        let mut sums = self.b.inst(Op::For { descending: false }, &loop_args, &types, vec![block]);

        for ((address, shift), lanes) in carried.targets.into_iter().zip(sums.split_off(inst.results.len())) {
            if shift == 0 {
                let sum = self.lane_op(LaneOp::Sum, &[lanes], Ty::DOUBLE);
                self.b.effect(Op::Accumulate, &[address, sum]);
            } else {
                let end = self.b.index(address, trips);
                self.b.effect(Op::Lanes(LaneOp::AccumulateLast { count: shift }), &[end, lanes]);
            }
        }
        let total = |(lanes, &initial): (Value, &Value)| {
            let sum = self.lane_op(LaneOp::Sum, &[lanes], Ty::DOUBLE);
            self.b.add(initial, sum)
        };
        [trips].into_iter().chain(sums.into_iter().zip(&args[2..]).map(total)).collect()
    }

    fn lane_op(&mut self, op: LaneOp, args: &[Value], ty: Ty) -> Value {
        self.b.value(Op::Lanes(op), args, ty)
    }

    fn new_lanes(&mut self, old: Value) -> Value {
        let name = self.map.old.values.name(old).map_or("sums".into(), |name| format!("{name}_lanes").into());
        self.b.values.add(Ty::LANES, Some(name))
    }

    /// `whole`, or 0 if memory overlaps anywhere in the loop's `trips`.
    fn if_apart(&mut self, shape: &Shape, trips: Value, whole: Value) -> Value {
        let mut all = self.b.bool(true);
        for &(one, other) in &shape.checks {
            let ranges = [one, other].map(|stream| self.range(&shape.streams[stream], trips)).concat();
            let apart = self.lane_op(LaneOp::Apart, &ranges, Ty::BOOL);
            all = self.b.binary(BinaryOp::And, all, apart);
        }
        let zero = self.b.int(Ty::LONG, 0);
        self.b.select(all, whole, zero)
    }

    /// The first and the last element that a stream touches in the whole loop.
    fn range(&mut self, stream: &Stream, trips: Value) -> [Value; 2] {
        let mut ends = stream.ends().map(|(_, address)| self.get(address));
        let steps = self.b.with_number(BinaryOp::Sub, trips, 1);
        let (distance, moving) =
            (self.b.with_number(BinaryOp::Mul, steps, stream.step), usize::from(stream.step > 0));
        ends[moving] = self.b.index(ends[moving], distance);
        ends
    }

    fn lanes_of(&mut self, old: Value, wide: &mut FxHashMap<Value, Value>) -> Value {
        *wide.entry(old).or_insert_with(|| {
            let (value, depth) = (self.get(old), self.b.depth() - 1);
            if self.b.ty(value) == Ty::BOOL {
                value
            } else {
                self.b.at_depth(depth, |b| b.value(Op::Lanes(LaneOp::Spread), &[value], Ty::LANES))
            }
        })
    }

    /// `first` is the number of the first lane's trip.
    fn address(&mut self, old: Value, step: i64, first: Value) -> Value {
        let (start, offset) = (self.get(old), self.b.with_number(BinaryOp::Mul, first, step));
        self.b.index(start, offset)
    }

    fn lane_body(
        &mut self,
        body: &'a Block,
        shape: &Shape<'a>,
        first: Value,
        wide: &mut FxHashMap<Value, Value>,
    ) -> Carried {
        let stream_of = |inst: &Inst| {
            shape
                .streams
                .iter()
                .find(|stream| stream.accesses.iter().any(|&(_, access)| std::ptr::eq(access, inst)))
        };
        for inner in
            body.insts.iter().filter(|inner| inner.results.iter().all(|result| shape.wide.contains(result)))
        {
            let result = match stream_of(inner) {
                Some(stream) if stream.only_adds() => continue,
                Some(&Stream { step, .. }) => {
                    let (address, step) = (self.address(inner.args[0], step, first), step as i32);
                    if inner.op != Op::Load {
                        let op = if inner.op == Op::Store {
                            LaneOp::Store { step }
                        } else {
                            LaneOp::Accumulate { step }
                        };
                        let value = self.lanes_of(inner.args[1], wide);
                        self.b.effect(Op::Lanes(op), &[address, value]);
                        continue;
                    }
                    self.lane_op(LaneOp::Load { step }, &[address], Ty::LANES)
                }
                None => {
                    let args: Vec<Value> = inner.args.iter().map(|&arg| self.lanes_of(arg, wide)).collect();
                    self.b.value(
                        inner.op,
                        &args,
                        if matches!(inner.op, Op::Compare(_)) { Ty::LANE_MASK } else { Ty::LANES },
                    )
                }
            };
            self.b.values.suggest_name(result, self.map.old.values.name(inner.result()).cloned());
            wide.insert(inner.result(), result);
        }
        let mut carried = Carried::default();
        for stream in shape.streams.iter().filter(|stream| stream.only_adds()) {
            self.accumulate(stream, first, wide, &mut carried);
        }
        carried
    }

    /// Neighbouring additions are lined up in registers, as memory would stall on each overlap.
    fn accumulate(
        &mut self,
        stream: &Stream,
        first: Value,
        wide: &mut FxHashMap<Value, Value>,
        carried: &mut Carried,
    ) {
        let mut by_offset: BTreeMap<i64, (Value, Value)> = BTreeMap::new();
        for &(offset, access) in &stream.accesses {
            let amount = self.lanes_of(access.args[1], wide);
            let sum = by_offset.get(&offset).map_or(amount, |&(_, sum)| self.b.add(sum, amount));
            by_offset.insert(offset, (access.args[0], sum));
        }
        while let Some((lowest, (address, mut amount))) = by_offset.pop_first() {
            let start = self.get(address);
            let mut carry = |b: &mut Builder, shift, next: &mut dyn FnMut(&mut Builder, Value) -> Value| {
                let earlier =
                    b.values.add(Ty::LANES, Some(if shift == 0 { "sums" } else { "earlier" }.into()));
                carried.params.push(earlier);
                carried.yields.push(next(b, earlier));
                carried.targets.push((start, shift));
                earlier
            };
            if stream.step == 0 {
                carry(&mut self.b, 0, &mut |b, sum| b.add(sum, amount));
                continue;
            }
            for by in (1..=LONGEST_SHIFT).filter(|_| stream.step == 1) {
                if let Some((_, later)) = by_offset.remove(&(lowest + by)) {
                    let earlier = carry(&mut self.b, by as u8, &mut |_, _| later);
                    let shifted =
                        self.b.value(Op::Lanes(LaneOp::Shift { by: by as u8 }), &[earlier, later], Ty::LANES);
                    amount = self.b.add(amount, shifted);
                }
            }
            let address = self.address(address, stream.step, first);
            self.b.effect(Op::Lanes(LaneOp::Accumulate { step: stream.step as i32 }), &[address, amount]);
        }
    }
}
