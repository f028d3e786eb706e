//! The branches and inner loops of a gang. Where the lanes part, all go along, and a mask says whose turn it is.

use gradsmith_analysis::Definitions;
use gradsmith_ir::*;

use super::plan::{Form, Plan};
use super::values::{Gang, Region};

impl Plan<'_> {
    /// Whether an arm is harmless and quick enough to run with no lane on.
    pub fn always_runs(&self, arm: &Block) -> bool {
        let is_number = |&value: &Value| self.ty(value).is_float() || self.ty(value) == Ty::BOOL;
        arm.insts.iter().all(|inst| match (inst.op, self.form(inst).filter(|_| inst.blocks.is_empty())) {
            (Op::Load | Op::Store, Some(Form::Access)) => self.is_at_iteration(inst.args[0]),
            (op, Some(Form::Deferred)) => op.is_address() && self.memory.is_own(self.old, inst.result()),
            (Op::Convert, Some(Form::Uniform)) if !self.ty(inst.args[0]).is_float() => true,
            (_, Some(Form::Uniform)) if self.uniformity.is_iteration(inst) => true,
            (Op::Math(math), _) if !matches!(math, Math::Fabs | Math::Fmin | Math::Fmax) => false,
            (op, Some(Form::Uniform | Form::Vector)) => {
                op.is_pure() && inst.args.iter().chain(&inst.results).all(is_number)
            }
            _ => false,
        })
    }

    /// Whether it is the place of the running iteration in the buffer of an inner loop, which always exists.
    fn is_at_iteration(&self, address: Value) -> bool {
        let Some((Op::Index, &[buffer, mut place])) = self.old.definition(address) else { return false };
        while let Some((Op::Convert, &[narrower])) = self.old.definition(place) {
            place = narrower;
        }
        let starts_at_zero =
            self.uniformity.bounds.get(&place).is_some_and(|&low| self.old.values().as_int(low) == Some(0));
        matches!(self.old.definition(buffer), Some((Op::Reserve, _)))
            && self.memory.is_own(self.old, buffer)
            && (starts_at_zero
                || self.old.insts.get(&place).is_some_and(|made| self.uniformity.is_iteration(made)))
    }
}

impl<'a> Gang<'_, 'a, '_> {
    pub fn block(&mut self, block: &'a Block) {
        self.part(&block.insts);
    }

    pub fn part(&mut self, insts: &'a [Inst]) {
        for inst in insts {
            self.b().pos = inst.pos.clone();
            match (inst.op, self.plan.uniformity.diverges(inst)) {
                _ if self.plan.is_left_out(inst) => {}
                (Op::If, false) => self.uniform_branch(inst),
                (Op::If, true) => self.both_arms(inst),
                (Op::For { .. }, _) => self.counted(inst),
                (Op::Loop { .. }, _) => self.uncounted(inst),
                _ => self.simple(inst),
            }
        }
    }

    /// Opens a block of the builder's for a region, and gives what `fill` yields there.
    pub fn within(
        &mut self,
        params: Vec<Value>,
        is_loop: bool,
        fill: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Block {
        let outer = self.region;
        self.b().open();
        self.region = Region { depth: outer.depth + 1, loops: outer.loops + usize::from(is_loop), ..outer };
        let yields = fill(self);
        self.region = outer;
        self.b().close(params, yields)
    }

    /// The old values as the results that they become are held.
    fn passed(&mut self, old: &[Value], results: &[Value]) -> Vec<Value> {
        let pass = |(&old, &result): (&Value, &Value)| match self.plan.is_varying(result) {
            true => self.lanes(old),
            false => self.pass.get(old),
        };
        old.iter().zip(results).map(pass).collect()
    }

    fn take(&mut self, old: &[Value], new: &[Value]) {
        for (&old, &new) in old.iter().zip(new) {
            if self.plan.is_varying(old) { self.hold(old, new) } else { self.pass.set(old, new) }
        }
    }

    fn declare(&mut self, old: &[Value]) -> Vec<Value> {
        let plan = self.plan;
        let ty =
            |old: Value| if plan.is_varying(old) { plan.kind.holding(plan.ty(old)) } else { plan.ty(old) };
        let new: Vec<Value> = old.iter().map(|&old| self.b().values.add(ty(old), None)).collect();
        self.take(old, &new);
        new
    }

    fn finish(&mut self, inst: &Inst, op: Op, args: Vec<Value>, mut results: Vec<Value>, blocks: Vec<Block>) {
        results.splice(0..0, self.declare(&inst.results));
        let made = self.b().module.inst(op, args, results, inst.pos.clone());
        self.b().place(Inst { blocks, ..made });
    }

    fn uniform_branch(&mut self, inst: &'a Inst) {
        let arm = |arm: &'a Block| {
            self.within(Vec::new(), false, |gang| {
                gang.block(arm);
                gang.passed(&arm.yields, &inst.results)
            })
        };
        let (blocks, condition) = (inst.blocks.iter().map(arm).collect(), self.pass.get(inst.args[0]));
        self.finish(inst, Op::If, vec![condition], Vec::new(), blocks);
    }

    fn both_arms(&mut self, inst: &'a Inst) {
        let (kind, holds) = (self.plan.kind, self.lanes(inst.args[0]));
        let fails = self.b().value(Op::Not, &[holds], kind.masks);
        let [then, otherwise] =
            [(0, holds), (1, fails)].map(|(arm, truths)| self.arm(&inst.blocks[arm], truths));
        for (position, &result) in inst.results.iter().enumerate() {
            let chosen = self.b().select(holds, then[position], otherwise[position]);
            self.hold(result, chosen);
        }
    }

    /// Returns what it yields, in the lanes that take it.
    fn arm(&mut self, arm: &'a Block, truths: Value) -> Vec<Value> {
        let (plan, mask) = (self.plan, self.among_live(truths));
        let is_made = |value: &Value| arm.insts.iter().any(|inst| inst.results.contains(value));
        let made: Vec<Value> = arm.yields.iter().copied().filter(is_made).collect();
        let fill = |gang: &mut Self| {
            let outer = gang.region.mask.replace(mask);
            gang.block(arm);
            let yields: Vec<Value> = made.iter().map(|&value| gang.lanes(value)).collect();
            gang.region.mask = outer;
            yields
        };
        let results = if plan.always_runs(arm) {
            fill(self)
        } else {
            let (is_taken, then) = (self.any(mask), self.within(Vec::new(), false, fill));
            let otherwise =
                self.b().block(|b| then.yields.iter().map(|&own| plan.kind.zeros(b, b.ty(own))).collect());
            self.b().branch(is_taken, then, otherwise)
        };
        let mut results = results.into_iter();
        let all = arm.yields.iter().map(|value| match is_made(value) {
            true => results.next().expect("each has a result"),
            false => self.lanes(*value),
        });
        all.collect()
    }

    /// Runs the body of a loop, and returns the next carried values. A lane that is off keeps its own.
    fn iteration(&mut self, inst: &'a Inst, carried: &[Value], mask: Option<Value>) -> Vec<Value> {
        self.region.mask = mask.or(self.region.mask);
        self.block(&inst.blocks[0]);
        let next = self.passed(inst.yielded(&inst.blocks[0]), &inst.results);
        let Some(mask) = mask else { return next };
        next.into_iter().zip(carried).map(|(next, &own)| self.b().select(mask, next, own)).collect()
    }

    /// It goes on for as long as the longest lane. Downwards the others join late, so a mirror meets the same masks.
    fn counted(&mut self, inst: &'a Inst) {
        let (plan, kind, index) = (self.plan, self.plan.kind, inst.blocks[0].params[0]);
        let counts = plan.uniformity.diverges(inst).then(|| {
            let counts = self.pack(kind.integer(), |gang, turn| {
                let [low, high] = [0, 1].map(|bound| gang.scalar(inst.args[bound], turn));
                gang.b().iteration_count(low, high)
            });
            self.or_zeros(counts)
        });
        let mut args = match counts {
            Some(counts) => vec![
                self.b().int(kind.integer(), 0),
                self.lane_op(LaneOp::Largest, &[counts], kind.integer()),
            ],
            None => self.pass.get_all(&inst.args[..2]),
        };
        let (start, name) = (args[0], plan.old.values().name(index).filter(|_| counts.is_none()).cloned());
        args.extend(self.passed(inst.initial(), &inst.results));
        let ty = self.b().ty(start);
        let (own, carried) = (self.b().values.add(ty, name), self.declare(inst.carried()));
        let body = self.within([&[own], &carried[..]].concat(), true, |gang| {
            let iteration = gang.b().sub(own, start);
            gang.iterations.insert(index, iteration);
            let mask = counts.map(|counts| {
                let numbers = kind.spread(gang.b(), own);
                gang.b().value(Op::Compare(Comparison::Lt), &[numbers, counts], kind.masks)
            });
            gang.region.mask = mask.or(gang.region.mask);
            if plan.is_varying(index) {
                gang.defer(index);
            } else if counts.is_some() {
                let (low, steps) = (gang.pass.get(inst.args[0]), gang.b().convert(own, plan.ty(index)));
                let value = gang.b().add(low, steps);
                gang.pass.set(index, value);
            } else {
                gang.pass.set(index, own);
            }
            gang.iteration(inst, &carried, mask)
        });
        self.finish(inst, inst.op.with_hints(|hints| *hints = LoopHints::NONE), args, Vec::new(), vec![body]);
    }

    fn uncounted(&mut self, inst: &'a Inst) {
        let (kind, again) = (self.plan.kind, inst.blocks[0].yields[0]);
        let (mut args, carried) = (self.passed(inst.initial(), &inst.results), self.declare(inst.carried()));
        let mask = self.plan.uniformity.diverges(inst).then(|| {
            let yes = self.b().bool(true);
            args.push(self.region.mask.unwrap_or_else(|| kind.spread(self.b(), yes)));
            self.b().values.add(kind.masks, Some("going".into()))
        });
        let body = self.within(carried.iter().copied().chain(mask).collect(), true, |gang| {
            let mut yields = gang.iteration(inst, &carried, mask);
            if mask.is_none() {
                return [vec![gang.pass.get(again)], yields].concat();
            }
            let going = gang.lanes(again);
            let going = gang.among_live(going);
            yields.push(going);
            [vec![gang.any(going)], yields].concat()
        });
        let left = Vec::from_iter(mask.map(|_| self.b().values.add(kind.masks, None)));
        self.finish(inst, Op::LOOP, args, left, vec![body]);
    }
}
