//! Dividing by a sum that holds an exponential, or taking its logarithm.
//!
//! The tangent of `exp(u)` overflows before its value does, and the adjoint of the sum underflows when that is only
//! halfway to its limit. But the result needs only the sum's relative change, to which `u` adds its tangent times the
//! exponential's share of the sum. So the derivative goes from one to the other directly.

use gradsmith_ir::BinaryOp::{Add, Div, Mul, Sub};
use gradsmith_ir::*;

use crate::duals::Duals;

/// `rest + term`, in old values.
struct Sum {
    /// None stands for 1.
    rest: Option<Value>,
    term: Value,
    /// The term is `exp(power)`, times `scale` if there is one.
    power: Value,
    scale: Option<(Value, Value)>,
    /// Whether the rest and the term are subtracted.
    are_negated: [bool; 2],
}

/// None if the operation is of no such sum.
pub(super) fn tangent(duals: &mut Duals, inst: &Inst) -> Option<Value> {
    let (&last, ty) = (inst.args.last()?, duals.ty(inst.result()));
    let sum = match inst.op {
        Op::Math(Math::Log1p) => with_term(duals, None, last, [false; 2])?,
        Op::Math(Math::Log) | Op::Binary(Div) => as_sum(duals, last)?,
        _ => return None,
    };
    // A scale of 0 may have to stop an infinity, as the rule for a product does.
    if sum.scale.is_some() && duals.context.facts.infinities(duals.id, last).by_slope {
        return None;
    }
    let (one, mut total) = (duals.b.number(ty, 1), duals.get(last));
    if sum.rest.is_none() {
        total = duals.b.add(one, total);
    }
    let inverse = duals.b.binary(Div, one, total);
    let [of_rest, of_term] =
        sum.are_negated.map(|is_negated| if is_negated { duals.b.negate(inverse) } else { inverse });
    let (rest, term) = (sum.rest.map_or(one, |rest| duals.get(rest)), duals.get(sum.term));
    let (rest_share, term_share) = (duals.b.mul(rest, of_rest), duals.b.mul(term, of_term));
    let rest_change = sum.rest.and_then(|rest| times(duals, rest, of_rest));

    // The term's own share, `term / total`, changes by `share * rest_share * d_power` and a part from the rest.
    let result = duals.get(inst.result());
    if inst.op == Op::Binary(Div) && inst.args[0] == sum.term && sum.scale.is_none() {
        let own = times(duals, sum.power, rest_share)?;
        let change = rest_change.map_or(own, |other| duals.b.sub(own, other));
        return Some(duals.b.value(Op::Chain, &[change, result], ty));
    }

    // Where it is the greater part, the first form keeps its digits and its range when it is differentiated again.
    let b = &mut duals.b;
    let [rest_size, term_size] = [rest, term].map(|part| b.value(Op::Math(Math::Fabs), &[part], ty));
    let (is_greater, remainder) = (b.compare(Comparison::Lt, rest_size, term_size), b.sub(one, rest_share));
    let share = b.select(is_greater, remainder, term_share);
    let scale_change = sum.scale.and_then(|(scale, exponential)| {
        let exponential = duals.get(exponential);
        let slope = duals.b.mul(exponential, of_term);
        times(duals, scale, slope)
    });
    let changes = [times(duals, sum.power, share), rest_change, scale_change];
    let change = changes.into_iter().flatten().reduce(|sum, change| duals.b.add(sum, change))?;
    if inst.op != Op::Binary(Div) {
        return Some(change);
    }
    let taken = duals.b.value(Op::Chain, &[change, result], ty);
    Some(match times(duals, inst.args[0], inverse) {
        Some(of_numerator) => duals.b.sub(of_numerator, taken),
        None => duals.b.negate(taken),
    })
}

/// The tangent of an old value, if it has one, times a slope.
fn times(duals: &mut Duals, old: Value, slope: Value) -> Option<Value> {
    duals.is_active(old).then(|| {
        let (tangent, ty) = (duals.dual(old), duals.ty(old));
        duals.b.value(Op::Chain, &[tangent, slope], ty)
    })
}

fn as_sum(duals: &Duals, total: Value) -> Option<Sum> {
    let inst = duals.operations.get(&total)?;
    let (Op::Binary(op @ (Add | Sub)), &[left, right]) = (inst.op, &inst.args[..]) else { return None };
    with_term(duals, Some(left), right, [false, op == Sub])
        .or_else(|| with_term(duals, Some(right), left, [op == Sub, false]))
}

fn with_term(duals: &Duals, rest: Option<Value>, term: Value, are_negated: [bool; 2]) -> Option<Sum> {
    let sum = |exponential: Value, scale: Option<Value>| {
        let power = duals.operations.get(&exponential).filter(|inst| inst.op == Op::Math(Math::Exp))?.args[0];
        Some(Sum { rest, term, power, scale: scale.zip(Some(exponential)), are_negated })
    };
    match duals.operations.get(&term)? {
        Inst { op: Op::Binary(Mul), args, .. } => {
            sum(args[1], Some(args[0])).or_else(|| sum(args[0], Some(args[1])))
        }
        _ => sum(term, None),
    }
}
