//! Sums and products of slopes in which the signs, halves and doubles of the chain rule cancel.

use gradsmith_ir::*;

/// It as a signed power of 2 times the rest. Such a factor can be moved with no rounding.
fn split(b: &mut Builder, value: Value) -> (f64, Value) {
    let power = |b: &Builder, own: Value| {
        b.values.as_float(own).filter(|own| [0.25, 0.5, 1.0, 2.0, 4.0].contains(&own.abs()))
    };
    let (factor, rest) = match b.definition(value) {
        Some((Op::Negate, &[rest])) => (-1.0, rest),
        Some((Op::Binary(BinaryOp::Mul), &[one, other])) => match (power(b, one), power(b, other)) {
            (_, Some(factor)) => (factor, one),
            (Some(factor), _) => (factor, other),
            _ => return (1.0, value),
        },
        _ => return power(b, value).map_or((1.0, value), |factor| (factor, b.number(b.ty(value), 1))),
    };
    let (inner, rest) = split(b, rest);
    (factor * inner, rest)
}

fn times(b: &mut Builder, factor: f64, value: Value) -> Value {
    let size = b.float(b.ty(value), factor.abs());
    let scaled = b.mul(value, size);
    if factor < 0.0 { b.negate(scaled) } else { scaled }
}

pub(super) fn product(b: &mut Builder, one: Value, other: Value) -> Value {
    let [(first, first_rest), (second, second_rest)] = [one, other].map(|own| split(b, own));
    if (first * second).abs() == 1.0 || b.values.is_constant(one) || b.values.is_constant(other) {
        let rest = b.mul(first_rest, second_rest);
        return times(b, first * second, rest);
    }
    // A factor that stays is cheaper where it is, as other products share it there.
    let [one, other] =
        [(first, first_rest), (second, second_rest)].map(|(factor, rest)| times(b, factor.abs(), rest));
    let whole = b.mul(one, other);
    times(b, (first * second).signum(), whole)
}

pub(super) fn sum(b: &mut Builder, one: Value, other: Value) -> Value {
    let [(first, first_rest), (second, second_rest)] = [one, other].map(|own| split(b, own));
    if first_rest == second_rest && first == second {
        return times(b, 2.0 * first, first_rest);
    }
    if first.abs() != second.abs() {
        return b.add(one, other);
    }
    let rest = if first == second { b.add(first_rest, second_rest) } else { b.sub(first_rest, second_rest) };
    times(b, first, rest)
}
