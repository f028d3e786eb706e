//! Finds the choices that cancel, such as the largest term that is taken out of a sum of exponentials and added to its
//! logarithm. The function is the same whichever is chosen, so their ties need no side.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::definitions::{Definitions, Finished};

/// Each is followed through the whole function.
const MOST_CANDIDATES: usize = 16;

/// What becomes of a value if `t` is added to the choice.
#[derive(Clone, Copy, PartialEq)]
enum Response {
    /// So many times `t` is added to it.
    Shifted(Rate),
    /// It is multiplied by the exponential of so many times `t`.
    Scaled(Rate),
    /// It is an empty sum, which any factor leaves as it is.
    Empty,
}

/// A number, which may be multiplied by a power of one value, such as a temperature.
#[derive(Clone, Copy, PartialEq)]
struct Rate(f64, Option<(Value, i32)>);

const ZERO: Rate = Rate(0.0, None);
const SAME: Response = Response::Shifted(ZERO);

impl Rate {
    fn negated(self) -> Rate {
        Rate(-self.0, self.1)
    }

    /// A constant and its inverse cancel only to rounding.
    fn plus(self, other: Rate) -> Option<Rate> {
        if self == ZERO || other == ZERO {
            return Some(if self == ZERO { other } else { self });
        }
        let sum = self.0 + other.0;
        (self.1 == other.1).then_some(if sum.abs() < 1e-15 * self.0.abs() { ZERO } else { Rate(sum, self.1) })
    }

    fn times(self, definitions: &Finished, factor: Value, power: i32) -> Option<Rate> {
        if let Some(number) = definitions.values().as_float(factor) {
            return Some(Rate(self.0 * number.powi(power), self.1)).filter(|rate| rate.0.is_normal());
        }
        match (definitions.definition(factor), self.1) {
            (Some((Op::Negate, &[negated])), _) => self.negated().times(definitions, negated, power),
            (_, None) => Some(Rate(self.0, Some((factor, power)))),
            (_, Some(own)) => (own == (factor, -power)).then_some(Rate(self.0, None)),
        }
    }
}

pub(super) fn cancelling(definitions: &Finished) -> FxHashSet<Value> {
    let (body, mut candidates) = (&definitions.function.body, Vec::new());
    body.walk(&mut |inst| {
        if inst.op == Op::Math(Math::Exp) {
            add_candidates(definitions, inst.args[0], 2, &mut candidates);
        }
    });
    let cancels = |&choice: &Value| {
        let mut shift = Shift { definitions, choice, responses: FxHashMap::default() };
        definitions.insts.contains_key(&choice) && shift.block(body).is_some() && shift.are_same(&body.yields)
    };
    candidates.into_iter().take(MOST_CANDIDATES).filter(cancels).collect()
}

/// The terms of a difference, which may have been scaled.
fn add_candidates(definitions: &Finished, exponent: Value, depth: usize, candidates: &mut Vec<Value>) {
    match definitions.definition(exponent) {
        Some((Op::Binary(BinaryOp::Sub), &[from, taken])) => {
            let is_chosen = |value| {
                let op = definitions.definition(value).map(|made| made.0);
                matches!(op, Some(Op::Select | Op::If | Op::For { .. } | Op::Math(Math::Fmin)))
            };
            for term in [taken].into_iter().chain(is_chosen(from).then_some(from)) {
                candidates.extend((!candidates.contains(&term)).then_some(term));
            }
        }
        Some((Op::Binary(BinaryOp::Mul | BinaryOp::Div) | Op::Negate, args)) if depth > 0 => {
            args.iter().for_each(|&arg| add_candidates(definitions, arg, depth - 1, candidates))
        }
        _ => {}
    }
}

struct Shift<'a> {
    definitions: &'a Finished<'a>,
    choice: Value,
    responses: FxHashMap<Value, Response>,
}

impl Shift<'_> {
    fn of(&self, value: Value) -> Response {
        match self.responses.get(&value) {
            _ if value == self.choice => Response::Shifted(Rate(1.0, None)),
            Some(&Response::Scaled(ZERO)) | None => SAME,
            Some(&response) => response,
        }
    }

    fn are_same(&self, values: &[Value]) -> bool {
        values.iter().all(|&value| matches!(self.of(value), SAME | Response::Empty))
    }

    /// None if something responds in another way, or is seen to respond.
    fn block(&mut self, block: &Block) -> Option<()> {
        for inst in &block.insts {
            if matches!(inst.op, Op::For { .. }) && self.are_same(&inst.args[..2]) {
                self.sum(inst)?;
            } else if !self.are_same(&inst.args) {
                let response = self.of_arithmetic(inst)?;
                self.responses.insert(inst.result(), response);
            } else {
                for nested in &inst.blocks {
                    self.block(nested)?;
                    self.are_same(&nested.yields).then_some(())?;
                }
                inst.results.iter().for_each(|result| _ = self.responses.remove(result));
            }
        }
        Some(())
    }

    /// A first walk guesses how a sum from 0 responds, and a second one confirms it.
    fn sum(&mut self, inst: &Inst) -> Option<()> {
        let body = &inst.blocks[0];
        let start = |&initial: &Value| match self.definitions.values().as_float(initial) {
            Some(0.0) => Response::Empty,
            _ => self.of(initial),
        };
        let mut carried: Vec<Response> = inst.initial().iter().map(start).collect();
        for is_guess in [true, false] {
            self.responses.extend(inst.carried().iter().copied().zip(carried.iter().copied()));
            self.block(body)?;
            let mut has_guessed = false;
            for (response, &next) in carried.iter_mut().zip(&body.yields) {
                if is_guess && *response == Response::Empty {
                    *response = if let scaled @ Response::Scaled(_) = self.of(next) { scaled } else { SAME };
                    has_guessed |= *response != SAME;
                }
                (*response == self.of(next) || self.of(next) == Response::Empty).then_some(())?;
            }
            if !has_guessed {
                break;
            }
        }
        // A factor that the loop computes differs between its terms.
        let mut is_even = true;
        for response in &carried {
            if let Response::Shifted(Rate(_, Some((factor, _))))
            | Response::Scaled(Rate(_, Some((factor, _)))) = *response
            {
                body.for_each_definition(&mut |value| is_even &= value != factor);
            }
        }
        is_even.then_some(())?;
        self.responses.extend(inst.results.iter().copied().zip(carried));
        Some(())
    }

    fn of_arithmetic(&self, inst: &Inst) -> Option<Response> {
        use {BinaryOp::*, Response::*};
        let args: Vec<Response> = inst.args.iter().map(|&arg| self.of(arg)).collect();
        let factor = |response| match response {
            Scaled(rate) => Some(rate),
            other => (other == SAME).then_some(ZERO),
        };
        Some(match (inst.op, &args[..]) {
            (Op::Binary(Add), &[Shifted(one), Shifted(other)]) => Shifted(one.plus(other)?),
            (Op::Binary(Sub), &[Shifted(one), Shifted(other)]) => Shifted(one.plus(other.negated())?),
            (Op::Binary(Add | Sub), &[one @ Scaled(_), other] | &[other, one @ Scaled(_)])
                if other == one || other == Empty =>
            {
                one
            }
            (Op::Binary(Mul), &[Shifted(rate), SAME]) => {
                Shifted(rate.times(self.definitions, inst.args[1], 1)?)
            }
            (Op::Binary(Mul), &[SAME, Shifted(rate)]) => {
                Shifted(rate.times(self.definitions, inst.args[0], 1)?)
            }
            (Op::Binary(Div), &[Shifted(rate), SAME]) => {
                Shifted(rate.times(self.definitions, inst.args[1], -1)?)
            }
            (Op::Binary(Mul), &[one, other]) => Scaled(factor(one)?.plus(factor(other)?)?),
            (Op::Binary(Div), &[one, other]) => Scaled(factor(one)?.plus(factor(other)?.negated())?),
            (Op::Negate, &[Shifted(rate)]) => Shifted(rate.negated()),
            (Op::Math(Math::Exp), &[Shifted(rate)]) => Scaled(rate),
            (Op::Math(Math::Log), &[Scaled(rate)]) => Shifted(rate),
            _ => return None,
        })
    }
}
