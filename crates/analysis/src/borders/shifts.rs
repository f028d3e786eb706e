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
    Shifted(f64),
    /// It is multiplied by the exponential of so many times `t`.
    Scaled(f64),
    /// It is an empty sum, which any factor leaves as it is.
    Empty,
}

const SAME: Response = Response::Shifted(0.0);

pub(super) fn cancelling(definitions: &Finished) -> FxHashSet<Value> {
    let (body, mut candidates) = (&definitions.function.body, Vec::new());
    body.walk(&mut |inst| {
        if inst.op == Op::Math(Math::Exp)
            && let Some((Op::Binary(BinaryOp::Sub), &[_, taken])) = definitions.definition(inst.args[0])
            && !candidates.contains(&taken)
        {
            candidates.push(taken);
        }
    });
    let cancels = |&choice: &Value| {
        let mut shift = Shift { values: definitions.values(), choice, responses: FxHashMap::default() };
        definitions.insts.contains_key(&choice) && shift.block(body).is_some() && shift.are_same(&body.yields)
    };
    candidates.into_iter().take(MOST_CANDIDATES).filter(cancels).collect()
}

struct Shift<'a> {
    values: &'a Values,
    choice: Value,
    responses: FxHashMap<Value, Response>,
}

impl Shift<'_> {
    fn of(&self, value: Value) -> Response {
        match self.responses.get(&value) {
            _ if value == self.choice => Response::Shifted(1.0),
            Some(Response::Scaled(0.0)) | None => SAME,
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
        let start = |&initial: &Value| match self.values.as_float(initial) {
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
        self.responses.extend(inst.results.iter().copied().zip(carried));
        Some(())
    }

    fn of_arithmetic(&self, inst: &Inst) -> Option<Response> {
        use {BinaryOp::*, Response::*};
        let args: Vec<Response> = inst.args.iter().map(|&arg| self.of(arg)).collect();
        let factor = |response| match response {
            Scaled(rate) => Some(rate),
            other => (other == SAME).then_some(0.0),
        };
        Some(match (inst.op, &args[..]) {
            (Op::Binary(Add), &[Shifted(one), Shifted(other)]) => Shifted(one + other),
            (Op::Binary(Sub), &[Shifted(one), Shifted(other)]) => Shifted(one - other),
            (Op::Binary(Add | Sub), &[one @ Scaled(_), other] | &[other, one @ Scaled(_)])
                if other == one || other == Empty =>
            {
                one
            }
            (Op::Binary(Mul), &[one, other]) => Scaled(factor(one)? + factor(other)?),
            (Op::Binary(Div), &[one, other]) => Scaled(factor(one)? - factor(other)?),
            (Op::Negate, &[Shifted(rate)]) => Shifted(-rate),
            (Op::Math(Math::Exp), &[Shifted(rate)]) => Scaled(rate),
            (Op::Math(Math::Log), &[Scaled(rate)]) => Shifted(rate),
            _ => return None,
        })
    }
}
