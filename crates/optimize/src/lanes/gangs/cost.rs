//! Chooses the loops that run in gangs, by an estimate of the time that an iteration takes each way.
//!
//! The estimate depends on the width of the target and on the lengths of inner loops, which are known only later. Where
//! those decide, the generated code works it out.

use std::collections::BTreeMap;

use gradsmith_analysis::{Aliasing, Definitions};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Former;
use super::plan::{Form, Kind, Plan};
use crate::timing::{USUAL_LENGTH, time_of};

/// The lanes of `double`s for which the choice is made.
const USUAL_LANES: f64 = 4.0;
const LONG: f64 = 1000.0;
/// Gangs must take at most this share of the time, for they cost code and the estimate is rough.
const SHARE: f64 = 0.85;
/// The longest of a gang's loops, over their mean.
const IMBALANCE: f64 = 1.3;
/// What an iteration of a search takes more than its instructions do.
const SEARCH_LATENCY: f64 = 8.0;
/// In instructions: an innermost loop up to this size is written once more, for a last gang that is not full.
const LARGEST_TAIL: usize = 160;

pub(super) type Choices<'a> = FxHashMap<InstId, Choice<'a>>;

pub(super) struct Choice<'a> {
    pub plan: Plan<'a>,
    /// Of `double`s.
    pub fewest_lanes: i64,
    /// Gangs gain only where this is below 0. None if they gain at any lengths.
    pub excess: Option<Cost>,
    pub has_tail: bool,
}

/// A time, in simple instructions. Each term is multiplied by the lengths of some loops, which their bounds stand for.
/// It has one part that each iteration pays, and one that the lanes of `double`s share.
#[derive(Clone, Default)]
pub(super) struct Cost(BTreeMap<Vec<[Value; 2]>, [f64; 2]>);

impl Cost {
    fn of(own: f64, shared: f64) -> Cost {
        Cost(BTreeMap::from([(Vec::new(), [own, shared])]))
    }

    fn add(&mut self, other: Cost, factor: f64) {
        for (loops, parts) in other.0 {
            let sum = self.0.entry(loops).or_default();
            *sum = [0, 1].map(|part| sum[part] + factor * parts[part]);
        }
    }

    /// Adds it once for each iteration of a loop.
    fn add_repeated(&mut self, body: Cost, repeat: &Inst, values: &Values, factor: f64) {
        let Op::For { .. } = repeat.op else { return self.add(body, factor * USUAL_LENGTH) };
        let bounds = [repeat.args[0], repeat.args[1]];
        match bounds.map(|bound| values.as_int(bound)) {
            [Some(low), Some(high)] => self.add(body, factor * high.saturating_sub(low).max(0) as f64),
            _ => self.add(
                Cost(body.0.into_iter().map(|(own, parts)| ([vec![bounds], own].concat(), parts)).collect()),
                factor,
            ),
        }
    }

    /// The same, with the usual length for each loop that fails the test.
    fn keeping(self, is_known: impl Fn(&[Value; 2]) -> bool) -> Cost {
        let mut kept = Cost::default();
        for (loops, parts) in self.0 {
            let (known, others): (Vec<_>, Vec<_>) = loops.into_iter().partition(&is_known);
            kept.add(Cost(BTreeMap::from([(known, parts)])), USUAL_LENGTH.powi(others.len() as i32));
        }
        kept
    }

    fn terms(&self, lanes: f64, length: f64) -> impl Iterator<Item = f64> {
        self.0
            .iter()
            .map(move |(loops, [own, shared])| (own + shared / lanes) * length.powi(loops.len() as i32))
    }

    fn at(&self, lanes: f64, length: f64) -> f64 {
        self.terms(lanes, length).sum()
    }

    pub fn build(&self, pass: &mut Former) -> Value {
        let count = pass.b.value(Op::Lanes(LaneOp::Count), &[], Ty::LONG);
        let (lanes, mut sum) = (pass.b.convert(count, Ty::DOUBLE), pass.b.float(Ty::DOUBLE, 0.0));
        for (loops, parts) in &self.0 {
            let [own, shared] = parts.map(|part| pass.b.float(Ty::DOUBLE, part.round()));
            let share = pass.b.binary(BinaryOp::Div, shared, lanes);
            let mut term = pass.b.add(own, share);
            for bounds in loops {
                let [low, high] = bounds.map(|bound| pass.get(bound));
                let length = pass.b.iteration_count(low, high);
                let length = pass.b.convert(length, Ty::DOUBLE);
                term = pass.b.mul(term, length);
            }
            sum = pass.b.add(sum, term);
        }
        sum
    }
}

pub(super) fn choose<'a>(
    aliasing: &'a Aliasing<'a>,
    regular: &FxHashSet<Value>,
    has_room: bool,
) -> Choices<'a> {
    let mut chooser = Chooser { aliasing, regular, has_room, choices: Choices::default() };
    chooser.plain(&aliasing.origins.definitions.function.body);
    chooser.choices
}

struct Chooser<'a, 'r> {
    aliasing: &'a Aliasing<'a>,
    regular: &'r FxHashSet<Value>,
    has_room: bool,
    choices: Choices<'a>,
}

impl<'a> Chooser<'a, '_> {
    /// The time of a block outside gangs, with each of its loops run in the best way.
    fn plain(&mut self, block: &'a Block) -> Cost {
        let (values, mut cost) = (self.aliasing.origins.definitions.values(), Cost::default());
        for inst in &block.insts {
            match inst.op {
                Op::For { .. } => {
                    let (setting_up, iteration) = self.counted(inst);
                    cost.add(Cost::of(setting_up, 0.0), 1.0);
                    cost.add_repeated(iteration, inst, values, 1.0);
                }
                Op::Loop { .. } => cost.add_repeated(self.plain(&inst.blocks[0]), inst, values, 1.0),
                Op::If if inst.blocks[0].any(|inner| matches!(inner.op, Op::Runtime { .. })) => {
                    inst.blocks.iter().for_each(|arm| _ = self.plain(arm))
                }
                _ => {
                    // An arm with no other is taken more often than not.
                    let share = if inst.blocks.iter().any(|arm| arm.insts.is_empty()) { 0.8 } else { 0.5 };
                    inst.blocks.iter().for_each(|arm| cost.add(self.plain(arm), share));
                    cost.add(Cost::of(time_of(inst, values)[0], 0.0), 1.0);
                }
            }
        }
        cost
    }

    /// The times to set the loop up, and of one iteration.
    fn counted(&mut self, inst: &'a Inst) -> (f64, Cost) {
        let (body, values) = (&inst.blocks[0], self.aliasing.origins.definitions.values());
        let (mut plain, sums) = (self.plain(body), inst.results.len() as f64);
        if self.regular.contains(&body.params[0]) {
            let mut shared = 0.0;
            body.walk(&mut |inner| {
                shared += if inner.op == Op::If { 1.0 } else { time_of(inner, values)[1] }
            });
            // On average an iteration and a half is left to the plain loop.
            return (
                18.0 + 6.0 * sums + 1.5 * (1.0 + plain.at(USUAL_LANES, USUAL_LENGTH)),
                Cost::of(0.0, 2.0 + shared),
            );
        }
        plain.add(Cost::of(1.0, 0.0), 1.0);
        let Some(plan) = Plan::of(inst, self.aliasing, self.has_room) else { return (3.0, plain) };
        let gang = plan.cost(body, false);
        // Each comparison waits for the last, and so does the choice among the lanes.
        let waiting = if plan.search.is_some() { SEARCH_LATENCY } else { 0.0 };
        plain.add(Cost::of(waiting, 0.0), 1.0);
        let mut excess = gang.clone();
        excess.add(plain.clone(), -SHARE);
        let excess = excess.keeping(|bounds| !bounds.iter().any(|bound| plan.inside.contains(bound)));
        let gains = |lanes: f64| excess.at(lanes, USUAL_LENGTH) < 0.0;
        if !gains(USUAL_LANES) || plain.at(USUAL_LANES, USUAL_LENGTH) < 12.0 {
            return (3.0, plain);
        }
        let always_gains = excess.terms(USUAL_LANES, LONG).all(|term| term <= 0.0) || excess.0.len() == 1;
        let is_short =
            plan.kind == Kind::FLOATS || 2.0 * gang.at(USUAL_LANES, 1.0) < plain.at(USUAL_LANES, 1.0);
        let has_tail = is_short
            && !inst.op.hints().is_separate
            && plan.search.is_none()
            && body.size() <= LARGEST_TAIL
            && !body.any(|inner| inner.op.is_loop());
        let setting_up = 10.0
            + 5.0 * (sums + waiting)
            + 1.5 * if has_tail { gang.at(1.0, 1.0) / 2.0 } else { plain.at(USUAL_LANES, USUAL_LENGTH) };
        let fewest_lanes = if gains(2.0) { 2 } else { 4 };
        self.choices.insert(
            inst.id,
            Choice { plan, fewest_lanes, excess: (!always_gains).then_some(excess), has_tail },
        );
        (setting_up, gang)
    }
}

impl Plan<'_> {
    /// The time of a block in a gang, for each iteration.
    fn cost(&self, block: &Block, is_masked: bool) -> Cost {
        let (values, mut cost) = (self.old.values(), Cost::default());
        let share = if self.kind == Kind::FLOATS { 0.5 } else { 1.0 };
        for inst in block.insts.iter().filter(|inst| !self.is_left_out(inst)) {
            let diverges = !inst.blocks.is_empty() && self.uniformity.diverges(inst);
            let blends = if diverges { 2.0 + inst.results.len() as f64 } else { 1.0 };
            if inst.op.is_loop() {
                let mut body = self.cost(&inst.blocks[0], is_masked || diverges);
                body.add(Cost::of(0.0, share * blends), 1.0);
                cost.add_repeated(body, inst, values, if diverges { IMBALANCE } else { 1.0 });
            } else if inst.op == Op::If {
                let taken = if diverges { 1.0 } else { 0.6 };
                let tested = inst.blocks.iter().filter(|arm| diverges && !self.always_runs(arm));
                cost.add(Cost::of(0.0, share * 6.0), tested.count() as f64);
                inst.blocks.iter().for_each(|arm| cost.add(self.cost(arm, is_masked || diverges), taken));
                cost.add(Cost::of(0.0, share * blends), 1.0);
            } else {
                let [own, shared] = self.time_of(inst, is_masked);
                cost.add(Cost::of(own, share * shared), 1.0);
            }
        }
        cost
    }

    fn time_of(&self, inst: &Inst, is_masked: bool) -> [f64; 2] {
        let ([scalar, vector], masking) = (time_of(inst, self.old.values()), f64::from(is_masked));
        let is_rounded =
            self.kind == Kind::DOUBLES && inst.results.iter().any(|&own| self.ty(own) == Ty::FLOAT);
        let is_in_halves = self.kind == Kind::FLOATS && vector > 20.0 && inst.op != Op::Math(Math::Exp);
        match self.form(inst).expect("the plan has seen to that") {
            Form::Uniform | Form::End => [0.0, scalar],
            Form::Vector => {
                [0.0, vector * if is_in_halves { 2.2 } else { 1.0 } + 3.0 * f64::from(is_rounded)]
            }
            Form::ByLane => [scalar + 1.5 + masking, 0.0],
            Form::Deferred => [scalar * (1.0 + masking), 0.0],
            Form::Access if !matches!(inst.op, Op::Load | Op::Store | Op::Accumulate) => [0.0, vector],
            Form::Access => match self.memory.place(self.old, inst.args[0]) {
                Some(place) if place.terms.iter().any(|&(term, _)| self.is_varying(term)) => {
                    [scalar + 4.0, 0.0]
                }
                Some(_) => [0.0, vector + masking],
                None if !self.is_varying(inst.args[0]) => [0.0, 7.0],
                None if !is_masked && self.is_contiguous(inst.args[0]) => [0.0, vector],
                None if inst.op == Op::Accumulate => [3.3 + masking, 0.0],
                None => [scalar + 0.7 + masking, 0.0],
            },
        }
    }
}
