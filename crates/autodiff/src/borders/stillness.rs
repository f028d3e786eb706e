//! Many ties hold for all neighbours too: a number is compared with itself, or is a constant on the path taken. Where
//! that can be read off the operands, no scout is needed to find it.

use gradsmith_analysis::{Borders, Definitions, Finished, Linear};
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

/// How many operations of an operand are looked at.
const MOST_STEPS: usize = 24;

/// What is known of the function as it was.
pub(super) struct Stillness<'a> {
    id: FuncId,
    borders: &'a Borders,
    /// For each loaded number: how many writes may have come before.
    writes_before: FxHashMap<Value, usize>,
    /// For each value that a counted loop carries: that loop, and the first value.
    carried: FxHashMap<Value, (&'a Inst, Value)>,
}

/// A condition that is yet to be built, over old values.
enum Condition {
    Always,
    Equal(Value, Value),
    IsZero(Value),
    /// The first is the greater.
    Exceeds(Value, Value),
    Holds(Value, bool),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

use Condition::*;

fn all(parts: impl IntoIterator<Item = Option<Condition>>) -> Option<Condition> {
    parts.into_iter().collect::<Option<_>>().map(All)
}

fn any(parts: impl IntoIterator<Item = Option<Condition>>) -> Option<Condition> {
    Some(parts.into_iter().flatten().collect::<Vec<_>>()).filter(|parts| !parts.is_empty()).map(Any)
}

impl<'a> Stillness<'a> {
    pub fn new(id: FuncId, function: &'a Function, borders: &'a Borders) -> Self {
        let mut stillness =
            Stillness { id, borders, writes_before: FxHashMap::default(), carried: FxHashMap::default() };
        stillness.read(&function.body, &mut 1);
        stillness
    }

    fn read(&mut self, block: &'a Block, writes: &mut usize) {
        let is_write = |inst: &Inst| inst.op.effects().writes != Touched::Nothing;
        for inst in &block.insts {
            if inst.op == Op::Load {
                let count = if self.borders.unwritten.contains(&inst.id) { 0 } else { *writes };
                self.writes_before.insert(inst.result(), count);
            }
            if matches!(inst.op, Op::For { descending: false, .. }) {
                self.carried.extend(
                    inst.carried().iter().zip(inst.initial()).map(|(&own, &first)| (own, (inst, first))),
                );
            }
            *writes += usize::from(is_write(inst) || (inst.op.is_loop() && inst.blocks[0].any(is_write)));
            inst.blocks.iter().for_each(|nested| self.read(nested, writes));
        }
    }

    /// Given that these old values are equal: whether they stay so as the input moves. None if that cannot be seen.
    pub fn stay_equal(
        &self,
        pass: &mut impl Rewrite<'a>,
        old: &Finished,
        [one, other]: [Value; 2],
    ) -> Option<Value> {
        // What is still is nearly always 0, or a bound that it has been clamped to.
        let is_elsewhere = |(constant, value): (Value, Value)| {
            let is_chosen =
                matches!(old.definition(value), Some((Op::Select | Op::Math(Math::Fmax | Math::Fmin), _)));
            !self.is_varied(constant) && old.values().as_float(constant) != Some(0.0) && !is_chosen
        };
        let is_likely = !is_elsewhere((one, other)) && !is_elsewhere((other, one));
        let together = is_likely.then(|| self.move_together(old, one, other, &mut { MOST_STEPS })).flatten();
        Some(build(pass, &together.or_else(|| self.landing(old, one, other))?))
    }

    /// Whether a choice has made the two differ by a constant, as `min` does in `t + min(step, end - t)` and `end`. None if
    /// no choice can.
    pub fn lands_on(
        &self,
        pass: &mut impl Rewrite<'a>,
        old: &Finished,
        value: Value,
        bound: Value,
    ) -> Option<Value> {
        self.landing(old, value, bound).map(|condition| build(pass, &condition))
    }

    fn landing(&self, old: &Finished, value: Value, bound: Value) -> Option<Condition> {
        self.cancels(old, vec![(value, 1), (bound, -1)], false, &mut { MOST_STEPS })
    }

    /// For the test of a carried value against one from outside the loop: the next value, unless the loop ends, and that
    /// bound. None if the one never lands on the other.
    pub fn next_and_bound(&self, old: &Finished, repeat: &Inst, test: &Inst) -> Option<(Value, Value)> {
        let (body, mut inside) = (&repeat.blocks[0], Vec::new());
        let side = test.args.iter().position(|arg| repeat.carried().contains(arg))?;
        let position = repeat.carried().iter().position(|&own| own == test.args[side])?;
        let (bound, mut next) = (test.args[1 - side], repeat.yielded(body)[position]);
        if let Some(branch) =
            old.insts.get(&next).filter(|made| made.op == Op::If && made.args[0] == test.result())
        {
            let position = branch.results.iter().position(|&result| result == next)?;
            let mut yields =
                branch.blocks.iter().map(|arm| arm.yields[position]).filter(|&own| own != test.args[side]);
            next = yields.next().filter(|_| yields.next().is_none())?;
        }
        body.for_each_definition(&mut |value| inside.extend((value == bound).then_some(value)));
        self.landing(old, next, bound).filter(|_| inside.is_empty()).map(|_| (next, bound))
    }

    /// When a sum of multiples has no varied term left. The latest term is taken apart first.
    fn cancels(
        &self,
        old: &Finished,
        mut terms: Vec<(Value, i64)>,
        has_chosen: bool,
        steps: &mut usize,
    ) -> Option<Condition> {
        terms.retain(|term| self.is_varied(term.0));
        let Some(latest) = terms.iter().map(|term| term.0).max() else { return has_chosen.then_some(Always) };
        let factor: i64 = terms.extract_if(.., |term| term.0 == latest).map(|term| term.1).sum();
        *steps = steps.checked_sub(1)?;
        let mut with = |parts: &[(Value, i64)], has_chosen| {
            self.cancels(old, [&terms, parts].concat(), has_chosen, steps)
        };
        if factor == 0 {
            return with(&[], has_chosen);
        }
        let inst = old.insts.get(&latest)?;
        let choices = match (inst.op, &inst.args[..]) {
            (Op::Binary(BinaryOp::Add), &[one, other]) => {
                return with(&[(one, factor), (other, factor)], has_chosen);
            }
            (Op::Binary(BinaryOp::Sub), &[one, other]) => {
                return with(&[(one, factor), (other, -factor)], has_chosen);
            }
            (Op::Select, &[condition, then, otherwise]) => {
                [(Holds(condition, true), then), (Holds(condition, false), otherwise)]
            }
            (Op::Math(Math::Fmin), &[one, other]) => {
                [(Exceeds(other, one), one), (Exceeds(one, other), other)]
            }
            // What an arm chooses is out of scope here.
            (Op::If, &[condition]) if inst.blocks.iter().all(|arm| !arm.any(is_choice)) => {
                let position = inst.results.iter().position(|&result| result == latest)?;
                [true, false]
                    .map(|truth| (Holds(condition, truth), inst.blocks[usize::from(!truth)].yields[position]))
            }
            _ => return None,
        };
        any(choices.map(|(condition, chosen)| all([Some(condition), with(&[(chosen, factor)], true)])))
    }

    /// Whether this old value stays as it is.
    pub fn stays(&self, pass: &mut impl Rewrite<'a>, old: &Finished, value: Value) -> Option<Value> {
        Some(build(pass, &self.is_still(old, value, &mut { MOST_STEPS })?))
    }

    pub fn is_varied(&self, value: Value) -> bool {
        self.borders.varied.contains(&(self.id, value))
    }

    fn move_together(
        &self,
        old: &Finished,
        one: Value,
        other: Value,
        steps: &mut usize,
    ) -> Option<Condition> {
        let is_same = any([
            self.is_same(old, one, other),
            self.is_same(old, other, one).filter(|_| self.carried.contains_key(&one)),
        ]);
        is_same.or_else(|| all([self.is_still(old, one, steps), self.is_still(old, other, steps)]))
    }

    fn is_same(&self, old: &Finished, one: Value, other: Value) -> Option<Condition> {
        if let Some(&(inst, first)) = self.carried.get(&other) {
            return all([Some(Equal(inst.blocks[0].params[0], inst.args[0])), self.is_same(old, one, first)]);
        }
        let [(Op::Load, &[here]), (Op::Load, &[there])] = [old.definition(one)?, old.definition(other)?]
        else {
            return None;
        };
        let is_of_one_array = old.root(here).0 == old.root(there).0;
        let (here, there) = without_common_steps(old, here, there);
        let is_constant = |value| old.values().is_constant(value);
        let is_possible = !(are_neighbours(old, here, there) || (is_constant(here) && is_constant(there)));
        (is_of_one_array && is_possible && self.writes_before[&one] == self.writes_before[&other])
            .then_some(Equal(here, there))
    }

    fn is_still(&self, old: &Finished, value: Value, steps: &mut usize) -> Option<Condition> {
        if !self.is_varied(value) {
            return Some(Always);
        }
        *steps = steps.checked_sub(1)?;
        let (op, args) = old.definition(value)?;
        match (op, args) {
            (Op::Binary(BinaryOp::Sub), &[one, other]) => self.move_together(old, one, other, steps),
            (Op::Binary(BinaryOp::Mul), &[one, other]) if one == other => self.is_still(old, one, steps),
            (Op::Binary(BinaryOp::Mul), &[one, other]) => any([one, other].map(|factor| {
                let may_be_zero = !old.values().is_constant(factor);
                all([may_be_zero.then_some(IsZero(factor)), self.is_still(old, factor, steps)])
            })),
            (Op::Select, &[condition, then, otherwise]) => any([(then, true), (otherwise, false)]
                .map(|(arm, truth)| all([Some(Holds(condition, truth)), self.is_still(old, arm, steps)]))),
            (Op::Math(math @ (Math::Fmax | Math::Fmin)), &[one, other]) => any([(one, other), (other, one)]
                .map(|(own, rival)| {
                    let wins = if math == Math::Fmax { Exceeds(own, rival) } else { Exceeds(rival, own) };
                    all([Some(wins), self.is_still(old, own, steps)])
                })),
            (Op::Binary(_) | Op::Negate | Op::Convert | Op::Math(_), _) => {
                all(args.iter().map(|&arg| self.is_still(old, arg, steps)).collect::<Vec<_>>())
            }
            _ => None,
        }
    }
}

fn is_choice(inst: &Inst) -> bool {
    matches!(inst.op, Op::Select | Op::If | Op::Math(Math::Fmin))
}

/// Two values that are equal just if these are. The coordinates of two points then share one comparison.
fn without_common_steps(old: &Finished, one: Value, other: Value) -> (Value, Value) {
    let is_one_to_one = |op: Op| op.is_address() || matches!(op, Op::Binary(BinaryOp::Add | BinaryOp::Mul));
    let (Some((op, own)), Some((other_op, others))) = (old.definition(one), old.definition(other)) else {
        return (one, other);
    };
    let mut differing = own.iter().zip(others).filter(|(own, other)| own != other);
    match (differing.next(), differing.next()) {
        (Some((&own, &other)), None)
            if op == other_op && is_one_to_one(op) && old.values().ty(own) == old.values().ty(other) =>
        {
            without_common_steps(old, own, other)
        }
        _ => (one, other),
    }
}

/// Whether they are a fixed distance apart, as the points of a stencil are.
fn are_neighbours(old: &Finished, one: Value, other: Value) -> bool {
    let form = |value: Value| match old.values().ty(value).is_pointer() {
        true => Linear::of_address(old, value).1,
        false => Linear::of(old, value),
    };
    let (one, other) = (form(one), form(other));
    one.terms == other.terms && one.constant != other.constant
}

fn build<'a>(pass: &mut impl Rewrite<'a>, condition: &Condition) -> Value {
    let mut compare = |comparison, one, other| {
        let [one, other] = [one, other].map(|old| pass.get(old));
        pass.parts().0.compare(comparison, one, other)
    };
    match *condition {
        Always => pass.parts().0.bool(true),
        Equal(one, other) => compare(Comparison::Eq, one, other),
        Exceeds(one, other) => compare(Comparison::Gt, one, other),
        IsZero(old) => {
            let (value, b) = (pass.get(old), pass.parts().0);
            let zero = b.number(b.ty(value), 0);
            b.compare(Comparison::Eq, value, zero)
        }
        Holds(old, truth) => {
            let value = pass.get(old);
            if truth { value } else { pass.parts().0.not(value) }
        }
        All(ref parts) | Any(ref parts) => {
            let op = if matches!(condition, All(_)) { BinaryOp::And } else { BinaryOp::Or };
            let none = pass.parts().0.bool(op == BinaryOp::And);
            parts.iter().fold(none, |sum, part| {
                let part = build(pass, part);
                pass.parts().0.binary(op, sum, part)
            })
        }
    }
}
