//! The accesses of a set of lanes to memory.

use std::collections::BTreeMap;

use gradsmith_ir::*;

use super::Widener;
use super::analyse::Stream;
use super::build::Set;

/// Every processor with lanes has at least so many.
const LONGEST_SHIFT: i64 = 2;

/// What the loop carries beside its own sums.
#[derive(Default)]
pub(super) struct Carried {
    pub params: Vec<Value>,
    pub yields: Vec<Value>,
    /// For each: the address at the first iteration that it belongs to, and by how much it is shifted.
    /// What is not shifted is a sum for that address.
    pub targets: Vec<(Value, u8)>,
}

impl Widener<'_> {
    fn address(&mut self, old: Value, step: i64, set: &Set) -> Value {
        let (start, offset) = (self.get(old), self.b.with_number(BinaryOp::Mul, set.first, step));
        self.b.index(start, offset)
    }

    pub(super) fn fetch_earlier_records(&mut self, streams: &[Stream], set: &Set) {
        let mut fetched = Vec::new();
        for stream in streams.iter().filter(|stream| stream.step == 1) {
            let (origins, address) = (&self.aliasing.origins, stream.ends()[0].1);
            let blocks = origins.all(address);
            let is_record = |&block: &Value| origins.block(block).is_some_and(|made| made.op == Op::Reserve);
            if blocks.iter().all(is_record) && !fetched.contains(&blocks) {
                let address = self.address(address, 1, set);
                self.b.effect(Op::Lanes(LaneOp::FetchEarlier), &[address]);
                fetched.push(blocks);
            }
        }
    }

    pub(super) fn access(&mut self, inst: &Inst, step: i64, set: &mut Set) {
        let mut args = vec![self.address(inst.args[0], step, set)];
        args.extend(inst.args.get(1).map(|&value| self.lanes_of(value, set)));
        args.extend(set.left);
        let step = step as i32;
        match inst.op {
            Op::Load => {
                let lanes = self.lane_op(LaneOp::Load { step }, &args, Ty::LANES);
                self.define(inst.result(), lanes, set);
            }
            Op::Store => self.b.effect(Op::Lanes(LaneOp::Store { step }), &args),
            _ => self.b.effect(Op::Lanes(LaneOp::Accumulate { step }), &args),
        }
    }

    /// Neighbouring additions are lined up in registers, as memory would stall on each overlap.
    pub(super) fn accumulate(&mut self, stream: &Stream, set: &mut Set, carried: &mut Carried) {
        let mut by_offset: BTreeMap<i64, (Value, Value)> = BTreeMap::new();
        for &(offset, access) in &stream.accesses {
            let amount = self.lanes_of(access.args[1], set);
            let sum = by_offset.get(&offset).map_or(amount, |&(_, sum)| self.b.add(sum, amount));
            by_offset.insert(offset, (access.args[0], sum));
        }
        while let Some((lowest, (address, mut amount))) = by_offset.pop_first() {
            let start = self.get(address);
            if stream.step == 0 {
                let earlier = self.b.values.add(Ty::LANES, Some("sums".into()));
                let sum = self.b.add(earlier, amount);
                carried.add(earlier, self.blend(sum, earlier, set), (start, 0));
                continue;
            }
            for by in (1..=LONGEST_SHIFT).filter(|_| stream.step == 1) {
                if let Some((_, later)) = by_offset.remove(&(lowest + by)) {
                    let earlier = self.b.values.add(Ty::LANES, Some("earlier".into()));
                    carried.add(earlier, later, (start, by as u8));
                    let shifted = self.lane_op(LaneOp::Shift { by: by as u8 }, &[earlier, later], Ty::LANES);
                    amount = self.b.add(amount, shifted);
                }
            }
            let args: Vec<Value> =
                [self.address(address, stream.step, set), amount].into_iter().chain(set.left).collect();
            self.b.effect(Op::Lanes(LaneOp::Accumulate { step: stream.step as i32 }), &args);
        }
    }

    /// Adds to memory what the loop still carries after `done` iterations.
    pub(super) fn flush(&mut self, targets: &[(Value, u8)], carried: &[Value], done: Value) {
        for (&(address, shift), &lanes) in targets.iter().zip(carried) {
            if shift == 0 {
                let sum = self.lane_op(LaneOp::Sum, &[lanes], Ty::DOUBLE);
                self.b.effect(Op::Accumulate, &[address, sum]);
            } else {
                let end = self.b.index(address, done);
                self.b.effect(Op::Lanes(LaneOp::AccumulateLast { count: shift }), &[end, lanes]);
            }
        }
    }
}

impl Carried {
    fn add(&mut self, earlier: Value, later: Value, target: (Value, u8)) {
        self.params.push(earlier);
        self.yields.push(later);
        self.targets.push(target);
    }
}
