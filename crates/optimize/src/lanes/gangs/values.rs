//! The values of a gang: all lanes of one at once, or one lane of it as a scalar.

use gradsmith_analysis::Definitions;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::Former;
use super::plan::{Form, Plan};

/// A part of the loop's body that the same lanes run.
#[derive(Clone, Copy)]
pub(super) struct Region {
    /// The builder's.
    pub depth: usize,
    /// None if all do. Where an instruction may trap, at least one is set.
    pub mask: Option<Value>,
    /// How many inner loops are around it.
    pub loops: usize,
}

pub(super) struct Gang<'g, 'a, 'c> {
    pub pass: &'g mut Former<'a, 'c>,
    pub plan: &'g Plan<'a>,
    pub region: Region,
    /// The first lane's index.
    first: Value,
    is_full: bool,
    carried: Vec<Value>,
    /// Where it notes the lanes that have met a border, if it can leave those to the plain loop.
    near: Option<Value>,
    /// The lanes of each varying value that is not deferred.
    held: FxHashMap<Value, Value>,
    /// For each deferred value: its region, and its lanes once something needs them.
    deferred: FxHashMap<Value, (Region, Option<Value>)>,
    /// For the index of each inner loop: how far it is from its lower bound.
    pub iterations: FxHashMap<Value, Value>,
    /// For each block that an iteration has to itself: the gang's, and the loops around the place where that was made.
    pub blocks: FxHashMap<Value, (Value, usize)>,
}

/// One turn of a loop over the lanes.
pub(super) struct Turn {
    /// The lane whose turn it is.
    pub number: Value,
    /// The same if it is on, and else one that is.
    pub live: Value,
    known: FxHashMap<Value, Value>,
}

impl Turn {
    pub fn of(number: Value, live: Value) -> Turn {
        Turn { number, live, known: FxHashMap::default() }
    }
}

impl<'g, 'a, 'c> Gang<'g, 'a, 'c> {
    /// `carried` has the lanes of what the loop carries. Those of a search end with the lanes whose best has a tie.
    pub fn new(
        pass: &'g mut Former<'a, 'c>,
        plan: &'g Plan<'a>,
        scratch: &FxHashMap<Value, Value>,
        (first, mask): (Value, Option<Value>),
        carried: &[Value],
    ) -> Self {
        let region = Region { depth: pass.b.depth(), mask, loops: 0 };
        let blocks = scratch.iter().map(|(&local, &array)| (local, (array, usize::MAX))).collect();
        let (held, deferred, iterations) = Default::default();
        let (is_full, carried) = (mask.is_none(), carried.to_vec());
        let mut gang = Gang {
            pass,
            plan,
            region,
            first,
            is_full,
            carried,
            near: None,
            held,
            deferred,
            iterations,
            blocks,
        };
        gang.defer(plan.index());
        plan.inst.carried().iter().zip(gang.carried.clone()).for_each(|(&old, lanes)| gang.hold(old, lanes));
        gang
    }

    /// Builds the loop's body from this instruction on, and returns the carried values after it.
    pub fn run(&mut self, start: usize) -> Vec<Value> {
        let (plan, body) = (self.plan, &self.plan.inst.blocks[0]);
        self.part(&body.insts[start..]);
        let mut yields: Vec<Value> = body.yields.iter().map(|&next| self.lanes(next)).collect();
        if let (Some(search), Some(&tied)) = (&plan.search, self.carried.last()) {
            let [candidates, taken] = [search.candidate, search.condition].map(|own| self.lanes(own));
            let (b, masks) = (&mut self.pass.b, plan.kind.masks);
            let equal = b.value(Op::Compare(Comparison::Eq), &[candidates, self.carried[search.best]], masks);
            let kept = b.value(Op::Not, &[taken], masks);
            let still = b.binary(BinaryOp::And, tied, kept);
            yields.push(b.binary(BinaryOp::Or, equal, still));
        }
        yields
    }

    /// The same, but it goes past so many instructions only if none has met a border. Whether it has comes first.
    pub fn run_unless_near(&mut self, tests: usize) -> Vec<Value> {
        let (kind, insts) = (self.plan.kind, &self.plan.inst.blocks[0].insts);
        let (near, none) =
            (self.b().value(Op::Array(1), &[], kind.masks.pointer()), kind.zeros(self.b(), kind.masks));
        self.b().values.suggest_name(near, Some("near".into()));
        self.b().store(near, none);
        self.near = Some(near);
        self.part(&insts[..tests]);
        let near = self.b().load(near);
        let is_clear = self.lane_op(LaneOp::IsClear, &[near], Ty::BOOL);
        let (then, carried) = (self.within(Vec::new(), false, |gang| gang.run(tests)), self.carried.clone());
        let otherwise = self.b().block(|_| carried);
        [vec![is_clear], self.b().branch(is_clear, then, otherwise)].concat()
    }

    pub fn b(&mut self) -> &mut Builder<'a> {
        &mut self.pass.b
    }

    pub fn lane_op(&mut self, op: LaneOp, args: &[Value], ty: Ty) -> Value {
        self.b().value(Op::Lanes(op), args, ty)
    }

    pub fn hold(&mut self, old: Value, lanes: Value) {
        self.pass.b.values.suggest_name(lanes, self.plan.old.values().name(old).cloned());
        self.held.insert(old, lanes);
    }

    pub fn defer(&mut self, old: Value) {
        self.deferred.insert(old, (self.region, None));
    }

    /// All lanes of it.
    pub fn lanes(&mut self, old: Value) -> Value {
        if !self.plan.is_varying(old) {
            let value = self.pass.get(old);
            return self.plan.kind.spread(self.b(), value);
        }
        if old == self.plan.index() {
            let (kind, first) = (self.plan.kind, self.first);
            let (firsts, numbers) = (kind.spread(self.b(), first), kind.numbered(self.b()));
            // Only the lanes of a full gang all have indices.
            if self.is_full && self.plan.old.types.is_signed(self.plan.ty(old)) {
                return self.b().add(firsts, numbers);
            }
        }
        let Some(&(region, known)) = self.deferred.get(&old) else { return self.held[&old] };
        known.unwrap_or_else(|| {
            // Where it is defined, so that an inner loop does not do this on each iteration.
            let (inner, own) = (self.b().suspend(region.depth), std::mem::replace(&mut self.region, region));
            let lanes = self.pack(self.plan.ty(old), |gang, turn| gang.scalar(old, turn));
            self.b().resume(inner);
            self.region = own;
            self.deferred.insert(old, (region, Some(lanes)));
            lanes
        })
    }

    /// One live lane of it.
    pub fn scalar(&mut self, old: Value, turn: &mut Turn) -> Value {
        let (plan, ty) = (self.plan, self.plan.ty(old));
        if !plan.is_varying(old) {
            return self.pass.get(old);
        }
        if let Some(&known) = turn.known.get(&old) {
            return known;
        }
        let value = if let Some(&lanes) = self.held.get(&old) {
            self.unpack(lanes, turn.live, ty)
        } else if let Some((op, args)) = plan.old.definition(old) {
            let args: Vec<Value> = args.iter().map(|&arg| self.scalar(arg, turn)).collect();
            self.b().value(op, &args, ty)
        } else {
            let (start, steps) = match plan.uniformity.bounds.get(&old) {
                Some(&low) => (self.scalar(low, turn), self.iterations[&old]),
                None => (self.first, turn.live),
            };
            let steps = self.b().convert(steps, ty);
            self.b().add(start, steps)
        };
        turn.known.insert(old, value);
        value
    }

    pub fn unpack(&mut self, lanes: Value, number: Value, ty: Ty) -> Value {
        let each = self.b().ty(lanes).lane().expect("it has lanes");
        let value = self.lane_op(LaneOp::Lane, &[lanes, number], each);
        self.b().convert(value, ty)
    }

    /// The lanes of what `make` gives for each.
    pub fn pack(&mut self, scalar: Ty, make: impl FnOnce(&mut Self, &mut Turn) -> Value) -> Value {
        let (kind, ty) = (self.plan.kind, self.plan.kind.holding(scalar));
        let zeros = kind.zeros(self.b(), ty);
        self.each_lane(&[zeros], |gang, turn, before| {
            let value = make(gang, turn);
            let value = kind.as_lane(gang.b(), value);
            vec![gang.lane_op(LaneOp::With, &[before[0], turn.number, value], ty)]
        })[0]
    }

    /// A loop over the lanes, which carries what starts as `initial`.
    pub fn each_lane(
        &mut self,
        initial: &[Value],
        fill: impl FnOnce(&mut Self, &mut Turn, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let kind = self.plan.kind;
        let b = self.b();
        let (bounds, number) =
            ([b.int(Ty::LONG, 0), kind.count(b)], b.values.add(Ty::LONG, Some("lane".into())));
        let types: Vec<Ty> = initial.iter().map(|&value| b.ty(value)).collect();
        let carried: Vec<Value> = types.iter().map(|&ty| b.values.add(ty, None)).collect();
        b.open();
        let live = self.live(number);
        let yields = fill(self, &mut Turn::of(number, live), &carried);
        let body = self.b().close([vec![number], carried].concat(), yields);
        let op = Op::counted(false).with_hints(|hints| hints.over_lanes = true);
        self.b().inst(op, &[&bounds, initial].concat(), &types, vec![body])
    }

    fn live(&mut self, number: Value) -> Value {
        self.region.mask.map_or(number, |mask| self.lane_op(LaneOp::Live, &[mask, number], Ty::LONG))
    }

    /// The turn of the first lane, or of one that is on.
    pub fn first_turn(&mut self) -> Turn {
        let zero = self.b().int(Ty::LONG, 0);
        Turn::of(zero, self.live(zero))
    }

    /// The lanes that are on, with `otherwise` in the others.
    pub fn masked(&mut self, lanes: Value, otherwise: impl FnOnce(&mut Self) -> Value) -> Value {
        let Some(mask) = self.region.mask else { return lanes };
        let otherwise = otherwise(self);
        self.b().select(mask, lanes, otherwise)
    }

    pub fn or_zeros(&mut self, lanes: Value) -> Value {
        let (kind, ty) = (self.plan.kind, self.b().ty(lanes));
        self.masked(lanes, |gang| kind.zeros(gang.b(), ty))
    }

    /// The lanes of the region for which it holds.
    pub fn among_live(&mut self, truths: Value) -> Value {
        self.region.mask.map_or(truths, |mask| self.b().binary(BinaryOp::And, mask, truths))
    }

    pub fn any(&mut self, mask: Value) -> Value {
        let is_clear = self.lane_op(LaneOp::IsClear, &[mask], Ty::BOOL);
        self.b().not(is_clear)
    }

    /// An instruction with no blocks.
    pub fn simple(&mut self, inst: &'a Inst) {
        let plan = self.plan;
        let by_lane = |gang: &mut Self, turn: &mut Turn| -> Vec<Value> {
            inst.args.iter().map(|&arg| gang.scalar(arg, turn)).collect()
        };
        match plan.form(inst).expect("the plan has seen to that") {
            Form::Uniform if plan.uniformity.is_iteration(inst) => {
                let iteration = self.iterations[&inst.args[0]];
                let iteration = self.b().convert(iteration, plan.ty(inst.result()));
                self.pass.set(inst.result(), iteration);
            }
            Form::Uniform if inst.op == Op::SIDE && self.near.is_some() => {
                self.side(inst);
                let written = self.pass.get(inst.args[0]);
                self.pass.set(inst.result(), written);
            }
            Form::Uniform => self.pass.copy(inst),
            Form::Deferred => self.defer(inst.result()),
            Form::Access => self.access(inst),
            Form::End => {
                let mut turn = self.first_turn();
                let args = by_lane(self, &mut turn);
                self.b().effect(inst.op, &args);
            }
            Form::ByLane => {
                let ty = plan.ty(inst.result());
                let lanes = self.pack(ty, |gang, turn| {
                    let args = by_lane(gang, turn);
                    gang.b().value(inst.op, &args, ty)
                });
                self.hold(inst.result(), lanes);
            }
            Form::Vector => {
                let lanes = if inst.op == Op::SIDE { self.side(inst) } else { self.vector(inst) };
                self.hold(inst.result(), lanes);
            }
        }
    }

    fn vector(&mut self, inst: &Inst) -> Value {
        let (kind, ty) = (self.plan.kind, self.plan.ty(inst.result()));
        let mut args: Vec<Value> = inst.args.iter().map(|&arg| self.lanes(arg)).collect();
        if let Op::Math(Math::Pow | Math::Atan2 | Math::Asin | Math::Acos | Math::Sin | Math::Cos) = inst.op {
            // They are slow at odd arguments, which a lane that is off may hold.
            let usual = self.b().float(kind.number(), 0.7);
            args =
                args.into_iter().map(|arg| self.masked(arg, |gang| kind.spread(gang.b(), usual))).collect();
        }
        let result = match inst.op {
            Op::Convert if ty == Ty::BOOL => {
                let zeros = kind.zeros(self.b(), kind.numbers);
                self.b().value(Op::Compare(Comparison::Ne), &[args[0], zeros], kind.masks)
            }
            Op::Convert | Op::Graft | Op::Detach => args[0],
            op => self.b().value(op, &args, kind.holding(ty)),
        };
        let is_exact = matches!(inst.op, Op::Select | Op::Negate | Op::Graft | Op::Detach);
        match ty == Ty::FLOAT && kind.number() != ty && !is_exact {
            true => self.lane_op(LaneOp::AsFloat, &[result], Ty::LANES),
            false => result,
        }
    }

    /// The runtime is asked only if a lane is on its border.
    fn side(&mut self, inst: &Inst) -> Value {
        let [written, near] = [0, 1].map(|position| self.lanes(inst.args[position]));
        if self.plan.search.as_ref().is_some_and(|search| search.condition == inst.result()) {
            return written;
        }
        let near = self.among_live(near);
        if let Some(noted) = self.near {
            let before = self.b().load(noted);
            let all = self.b().binary(BinaryOp::Or, before, near);
            self.b().store(noted, all);
            return written;
        }
        let is_near = self.any(near);
        self.b().open();
        let sides = self.pack(Ty::BOOL, |gang, turn| {
            let args: Vec<Value> = inst.args.iter().map(|&arg| gang.scalar(arg, turn)).collect();
            gang.b().value(inst.op, &args, Ty::BOOL)
        });
        let b = self.b();
        b.insts_at(b.depth()).last_mut().into_iter().for_each(|each| each.op = Op::counted(false));
        let (then, otherwise) = (b.close(Vec::new(), vec![sides]), b.block(|_| vec![written]));
        b.branch(is_near, then, otherwise)[0]
    }
}
