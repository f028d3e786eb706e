//! The accesses of a gang to memory and the tape. What each iteration has to itself is interleaved, so that one place of
//! all lanes is one vector.

use gradsmith_analysis::Definitions;
use gradsmith_ir::*;

use super::memory::Place;
use super::values::{Gang, Turn};

impl<'a> Gang<'_, 'a, '_> {
    pub fn access(&mut self, inst: &'a Inst) {
        let plan = self.plan;
        match inst.op {
            Op::Reserve => self.reserve(inst),
            Op::Allocate(allocator) => {
                let block = self.pass.block_for_gang(
                    plan,
                    inst.result(),
                    inst.args[0],
                    allocator == Allocator::Shadow,
                );
                self.blocks.insert(inst.result(), (block, usize::MAX));
            }
            Op::Border(BorderOp::Insist) => {
                let mut turn = self.first_turn();
                let side = self.scalar(inst.args[0], &mut turn);
                self.b().effect(inst.op, &[side]);
            }
            Op::Store if plan.old.values().is_undefined(inst.args[1]) => {}
            _ => match (plan.memory.place(plan.old, inst.args[0]), inst.op) {
                (Some(place), _) => self.own(inst, &place),
                (None, Op::Load) => self.load(inst),
                (None, Op::Accumulate) => self.add(inst),
                (None, _) => self.store(inst),
            },
        }
    }

    fn reserve(&mut self, inst: &Inst) {
        let (plan, kind) = (self.plan, self.plan.kind);
        let count = match plan.is_varying(inst.args[0]) {
            true => {
                let counts = self.lanes(inst.args[0]);
                let counts = self.or_zeros(counts);
                self.lane_op(LaneOp::Largest, &[counts], kind.integer())
            }
            false => self.pass.get(inst.args[0]),
        };
        let block =
            self.b().value(Op::Reserve, &[count], kind.holding(plan.ty(inst.result()).pointee()).pointer());
        self.b().values.suggest_name(block, plan.old.values().name(inst.result()).cloned());
        self.blocks.insert(inst.result(), (block, self.region.loops));
    }

    fn address_of(&mut self, place: &Place, turn: &mut Turn) -> Value {
        let mut offset = self.b().int(Ty::LONG, place.constant);
        for &(term, factor) in &place.terms {
            let term = self.scalar(term, turn);
            let b = self.b();
            let term = b.convert(term, Ty::LONG);
            let term = b.with_number(BinaryOp::Mul, term, factor);
            offset = b.add(offset, term);
        }
        let block = self.blocks[&place.block].0;
        self.b().index(block, offset)
    }

    fn own(&mut self, inst: &Inst, place: &Place) {
        if place.terms.iter().any(|&(term, _)| self.plan.is_varying(term)) {
            return self.own_by_lane(inst, place);
        }
        let zero = self.b().int(Ty::LONG, 0);
        let address = self.address_of(place, &mut Turn::of(zero, zero));
        if inst.op == Op::Load {
            let lanes = self.b().load(address);
            return self.hold(inst.result(), lanes);
        }
        let mut lanes = self.lanes(inst.args[1]);
        if inst.op == Op::Accumulate {
            let (amounts, before) = (self.or_zeros(lanes), self.b().load(address));
            lanes = self.b().add(before, amounts);
        } else if self.region.loops.checked_sub(self.blocks[&place.block].1).is_none_or(|loops| loops > 1) {
            // The buffer of a single loop is written once, so there the other lanes have nothing to keep.
            lanes = self.masked(lanes, |gang| gang.b().load(address));
        }
        self.b().store(address, lanes);
    }

    fn own_by_lane(&mut self, inst: &Inst, place: &Place) {
        let (kind, ty) = (self.plan.kind, self.plan.ty(inst.args[0]).pointee());
        if inst.op == Op::Load {
            let lanes = self.pack(ty, |gang, turn| {
                let address = gang.address_of(place, turn);
                let all = gang.b().load(address);
                gang.unpack(all, turn.live, ty)
            });
            return self.hold(inst.result(), lanes);
        }
        let amounts = (inst.op == Op::Accumulate).then(|| self.amounts(inst));
        self.each_lane(&[], |gang, turn, _| {
            let address = gang.address_of(place, turn);
            let all = gang.b().load(address);
            let value = match amounts {
                Some(amounts) => {
                    let (before, amount) =
                        (gang.unpack(all, turn.live, ty), gang.unpack(amounts, turn.number, ty));
                    gang.b().add(before, amount)
                }
                None => gang.scalar(inst.args[1], turn),
            };
            let value = kind.as_lane(gang.b(), value);
            let changed = gang.lane_op(LaneOp::With, &[all, turn.live, value], kind.holding(ty));
            gang.b().store(address, changed);
            Vec::new()
        });
    }

    /// The first lane's address, if one access can take them all.
    fn contiguous(&mut self, address: Value) -> Option<Value> {
        (self.region.mask.is_none() && self.plan.is_contiguous(address)).then(|| {
            let mut turn = self.first_turn();
            self.scalar(address, &mut turn)
        })
    }

    fn load(&mut self, inst: &Inst) {
        let lanes = match self.contiguous(inst.args[0]) {
            Some(first) => self.lane_op(LaneOp::Load { step: 1 }, &[first], self.plan.kind.numbers),
            None => self.pack(self.plan.ty(inst.result()), |gang, turn| {
                let address = gang.scalar(inst.args[0], turn);
                gang.b().load(address)
            }),
        };
        self.hold(inst.result(), lanes);
    }

    fn store(&mut self, inst: &Inst) {
        if let Some(first) = self.contiguous(inst.args[0]) {
            let lanes = self.lanes(inst.args[1]);
            return self.b().effect(Op::Lanes(LaneOp::Store { step: 1 }), &[first, lanes]);
        }
        self.each_lane(&[], |gang, turn, _| {
            let [address, value] = [0, 1].map(|position| gang.scalar(inst.args[position], turn));
            gang.b().store(address, value);
            Vec::new()
        });
    }

    /// What each lane adds, which is 0 if it is off.
    fn amounts(&mut self, inst: &Inst) -> Value {
        let lanes = self.lanes(inst.args[1]);
        self.or_zeros(lanes)
    }

    /// Lanes that add to one place do so in turn.
    fn add(&mut self, inst: &Inst) {
        let (amounts, ty) = (self.amounts(inst), self.plan.ty(inst.args[0]).pointee());
        if !self.plan.is_varying(inst.args[0]) {
            let sum = self.lane_op(LaneOp::Sum, &[amounts], self.plan.kind.number());
            let args = [self.pass.get(inst.args[0]), self.b().convert(sum, ty)];
            return self.b().effect(Op::Accumulate, &args);
        }
        if let Some(first) = self.contiguous(inst.args[0]) {
            return self.b().effect(Op::Lanes(LaneOp::Accumulate { step: 1 }), &[first, amounts]);
        }
        self.each_lane(&[], |gang, turn, _| {
            let args = [gang.scalar(inst.args[0], turn), gang.unpack(amounts, turn.number, ty)];
            gang.b().effect(Op::Accumulate, &args);
            Vec::new()
        });
    }
}
