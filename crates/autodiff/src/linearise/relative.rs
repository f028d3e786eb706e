//! Quotients, logarithms and negative powers, which depend on their argument through its relative change `dy / y`.
//!
//! That is an ordinary number where the tangent and the adjoint of `y` are not. In `1 / (r * r * r)` the adjoint of the
//! cube underflows long before the value, and the tangent of `exp(u)` overflows first. So where `y` is made by products
//! and exponentials, the derivative passes it by.

use gradsmith_ir::BinaryOp::{Add, Div, Mul, Sub};
use gradsmith_ir::Math::{Cosh, Exp, Fabs, Log, Log1p, Pow, Sinh, Tanh};
use gradsmith_ir::*;

use crate::duals::Duals;

/// Each level may repeat the work of a tangent that is needed elsewhere too.
const DEEPEST_PRODUCT: usize = 3;

/// The argument `y`, and the tangent of the result. None if the table's rule is as good.
pub(super) fn tangent(duals: &mut Duals, inst: &Inst) -> Option<(usize, Value)> {
    let (result, ty) = (duals.get(inst.result()), duals.ty(inst.result()));
    let mut changes = Changes { duals, ty };
    Some(match (inst.op, &inst.args[..]) {
        (Op::Binary(Div), &[x, y]) => (1, changes.of_quotient(x, y, result)?),
        (Op::Math(Log1p), &[x]) => {
            let sum = changes.sum_with(None, x, [false; 2])?;
            let (one, x) = (changes.one(), changes.duals.get(x));
            let total = changes.duals.b.add(one, x);
            let inverse = changes.inverse(total);
            (0, changes.of_sum(&sum, inverse))
        }
        // The adjoint of a product is in range here, as that of a sum is.
        (Op::Math(Log), &[y]) => (0, changes.of_argument(y, 0)?),
        (Op::Math(Pow), &[y, power]) => {
            let power = changes.literal(power).filter(|&power| power < 0.0)?;
            let (change, power) =
                (changes.of_argument(y, DEEPEST_PRODUCT)?, changes.duals.b.float(ty, power));
            let slope = changes.duals.b.mul(power, result);
            (0, changes.chain(change, slope))
        }
        _ => return None,
    })
}

/// That of an old value, if it is made so that its tangent may be out of range.
pub(super) fn change(duals: &mut Duals, value: Value) -> Option<Value> {
    Changes { ty: duals.ty(value), duals }.of_argument(value, 0)
}

/// How a number is made, in old values.
enum Form {
    Product(Value, Value),
    Power(Value, f64),
    Exponential(Value),
    /// `cosh` or `sinh` of this.
    Hyperbolic(Math, Value),
    Sum(Sum),
}

/// `rest + term`, where the term is `exp(power)` or a multiple of that.
struct Sum {
    /// None stands for 1.
    rest: Option<Value>,
    term: Value,
    power: Value,
    /// The factor and the exponential.
    multiple: Option<(Value, Value)>,
    /// Whether the rest and the term are subtracted.
    are_negated: [bool; 2],
}

/// Makes relative changes. Each `inverse` is a new value, 1 over the number whose change is asked for.
struct Changes<'d, 'a> {
    duals: &'d mut Duals<'a>,
    ty: Ty,
}

impl Changes<'_, '_> {
    fn of_quotient(&mut self, x: Value, y: Value, result: Value) -> Option<Value> {
        let (form, y) = (self.form(y, DEEPEST_PRODUCT)?, self.duals.get(y));
        let inverse = self.inverse(y);
        // In `exp(u) / (1 + exp(u))`, the two relative changes would cancel.
        if let Form::Sum(sum @ Sum { multiple: None, .. }) = &form
            && sum.term == x
        {
            let (share, change) = self.of_rest(sum, inverse);
            let own = self.times(sum.power, share)?;
            let change = change.map_or(own, |change| self.duals.b.sub(own, change));
            return Some(self.chain(change, result));
        }
        let change = self.of_form(form, inverse, DEEPEST_PRODUCT);
        let taken = self.chain(change, result);
        Some(match self.times(x, inverse) {
            Some(given) => self.duals.b.sub(given, taken),
            None => self.duals.b.negate(taken),
        })
    }

    fn of_argument(&mut self, y: Value, depth: usize) -> Option<Value> {
        let (form, y) = (self.form(y, depth)?, self.duals.get(y));
        let inverse = self.inverse(y);
        Some(self.of_form(form, inverse, depth))
    }

    fn of_form(&mut self, form: Form, inverse: Value, depth: usize) -> Value {
        let change = match form {
            Form::Product(one, other) if one == other => {
                let change = self.of_factor(one, other, inverse, depth - 1);
                change.map(|change| self.duals.b.with_number(Mul, change, 2))
            }
            Form::Product(one, other) => {
                let changes =
                    [(one, other), (other, one)].map(|(own, by)| self.of_factor(own, by, inverse, depth - 1));
                self.total(changes)
            }
            Form::Power(base, power) => {
                let (at, b) = (self.duals.get(base), &mut self.duals.b);
                let power = b.float(self.ty, power);
                let lower = b.with_number(Sub, power, 1);
                let lower = b.value(Op::Math(Pow), &[at, lower], self.ty);
                let slope = b.mul(power, lower);
                let slope = self.chain(slope, inverse);
                self.times(base, slope)
            }
            Form::Exponential(power) => Some(self.duals.dual(power)),
            Form::Hyperbolic(math, argument) => {
                let at = self.duals.get(argument);
                let tanh = self.duals.b.value(Op::Math(Tanh), &[at], self.ty);
                let slope = if math == Cosh { tanh } else { self.inverse(tanh) };
                self.times(argument, slope)
            }
            Form::Sum(sum) => Some(self.of_sum(&sum, inverse)),
        };
        change.expect("an active result has an active argument")
    }

    /// `inverse` is that of the product.
    fn of_factor(&mut self, own: Value, other: Value, inverse: Value, depth: usize) -> Option<Value> {
        let other = self.duals.get(other);
        // A factor of 0 keeps the product at 0, as in `exp(-1 / (x * x))`.
        let inverse = self.chain(other, inverse);
        match self.form(own, depth) {
            Some(form) => Some(self.of_form(form, inverse, depth)),
            None => self.times(own, inverse),
        }
    }

    fn of_sum(&mut self, sum: &Sum, inverse: Value) -> Value {
        let (rest_share, of_rest) = self.of_rest(sum, inverse);
        let (one, inverse) = (self.one(), self.signed(inverse, sum.are_negated[1]));
        let (rest, term) = (sum.rest.map_or(one, |rest| self.duals.get(rest)), self.duals.get(sum.term));
        // The greater share is 1 less the other, which keeps its digits and its range at the next order too.
        let (is_last, b) = (!self.duals.context.needs_next_order(), &mut self.duals.b);
        let [rest_size, term_size] = [rest, term].map(|part| b.value(Op::Math(Fabs), &[part], self.ty));
        let is_greater =
            if is_last { b.bool(false) } else { b.compare(Comparison::Lt, rest_size, term_size) };
        let (greater, lesser) = (b.sub(one, rest_share), b.mul(term, inverse));
        let share = b.select(is_greater, greater, lesser);
        let of_multiple = sum.multiple.and_then(|(factor, exponential)| {
            let (own, exponential, b) =
                (self.duals.get(factor), self.duals.get(exponential), &mut self.duals.b);
            let (greater, lesser) = (b.binary(Div, greater, own), b.mul(exponential, inverse));
            let slope = b.select(is_greater, greater, lesser);
            self.times(factor, slope)
        });
        let changes = [self.times(sum.power, share), of_rest, of_multiple];
        self.total(changes).expect("the power is active")
    }

    /// The rest's share of the sum, and its part in the sum's relative change.
    fn of_rest(&mut self, sum: &Sum, inverse: Value) -> (Value, Option<Value>) {
        let inverse = self.signed(inverse, sum.are_negated[0]);
        let Some(rest) = sum.rest else { return (inverse, None) };
        let value = self.duals.get(rest);
        (self.duals.b.mul(value, inverse), self.times(rest, inverse))
    }

    fn form(&self, value: Value, depth: usize) -> Option<Form> {
        let &(inst, level) = self.duals.operations.get(&value)?;
        Some(match (inst.op, &inst.args[..]) {
            (Op::Binary(op @ (Add | Sub)), &[left, right]) => Form::Sum(
                self.sum_with(Some(left), right, [false, op == Sub])
                    .or_else(|| self.sum_with(Some(right), left, [op == Sub, false]))?,
            ),
            (Op::Math(Exp), &[power]) => Form::Exponential(power),
            // Work would move into a loop.
            _ if level != self.duals.b.depth() => return None,
            (Op::Binary(Mul), &[one, other]) if depth > 0 => Form::Product(one, other),
            (Op::Math(Pow), &[base, power]) => {
                Form::Power(base, self.literal(power).filter(|&power| power > 1.0)?)
            }
            (Op::Math(math @ (Cosh | Sinh)), &[argument]) => Form::Hyperbolic(math, argument),
            _ => return None,
        })
    }

    fn sum_with(&self, rest: Option<Value>, term: Value, are_negated: [bool; 2]) -> Option<Sum> {
        let Duals { operations, context, id, .. } = &*self.duals;
        let sum = |exponential: Value, factor: Option<Value>| {
            let power = operations.get(&exponential).filter(|(inst, _)| inst.op == Op::Math(Exp))?.0.args[0];
            Some(Sum { rest, term, power, multiple: factor.zip(Some(exponential)), are_negated })
        };
        match operations.get(&term)?.0 {
            // A factor of 0 may have to stop an infinity, which the rule for a product sees to.
            Inst { op: Op::Binary(Mul), args, .. } if !context.facts.infinities(*id, term).by_slope => {
                sum(args[1], Some(args[0])).or_else(|| sum(args[0], Some(args[1])))
            }
            _ => sum(term, None),
        }
    }

    /// The tangent of an old value, if it has one, times a slope.
    fn times(&mut self, old: Value, slope: Value) -> Option<Value> {
        self.duals.is_active(old).then(|| {
            let tangent = self.duals.dual(old);
            self.chain(tangent, slope)
        })
    }

    fn chain(&mut self, tangent: Value, slope: Value) -> Value {
        self.duals.b.value(Op::Chain, &[tangent, slope], self.ty)
    }

    fn total<const N: usize>(&mut self, changes: [Option<Value>; N]) -> Option<Value> {
        changes.into_iter().flatten().reduce(|sum, change| self.duals.b.add(sum, change))
    }

    fn literal(&self, old: Value) -> Option<f64> {
        self.duals.map.old.values.as_float(old)
    }

    fn one(&mut self) -> Value {
        self.duals.b.number(self.ty, 1)
    }

    fn inverse(&mut self, value: Value) -> Value {
        let one = self.one();
        self.duals.b.binary(Div, one, value)
    }

    fn signed(&mut self, value: Value, is_negated: bool) -> Value {
        if is_negated { self.duals.b.negate(value) } else { value }
    }
}
