//! Integers and addresses as sums of multiples of values.

use std::collections::BTreeMap;

use gradsmith_ir::*;

use super::alias::Definitions;

/// Bounds the time that sharing could make exponential.
const DEEPEST: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Linear {
    pub terms: BTreeMap<Value, i64>,
    pub constant: i64,
}

impl Linear {
    pub fn of(definitions: &impl Definitions, integer: Value) -> Linear {
        let mut linear = Linear::default();
        linear.add(definitions, integer, 1, DEEPEST);
        linear
    }

    /// The pointer that an address is derived from, and its distance from that in bytes.
    pub fn of_address(definitions: &impl Definitions, mut address: Value) -> (Value, Linear) {
        let (values, types, mut linear) = (definitions.values(), definitions.types(), Linear::default());
        while let Some((op, args @ &[base, ..])) = definitions
            .definition(address)
            .filter(|(_, args)| args.first().is_some_and(|&base| values.ty(base).is_pointer()))
        {
            let pointee = values.ty(base).pointee();
            match op {
                Op::Index => linear.add(definitions, args[1], types.size(pointee) as i64, DEEPEST),
                Op::Field(index) => linear.constant += types.field(pointee, index).offset as i64,
                Op::View(bytes) => linear.constant += i64::from(bytes),
                Op::Decay | Op::Convert => {}
                _ => break,
            }
            address = base;
        }
        (address, linear)
    }

    pub fn times(mut self, factor: i64) -> Linear {
        self.terms
            .values_mut()
            .chain([&mut self.constant])
            .for_each(|part| *part = part.wrapping_mul(factor));
        self
    }

    fn add(&mut self, definitions: &impl Definitions, value: Value, factor: i64, depth: usize) {
        let (values, types) = (definitions.values(), definitions.types());
        // Narrower arithmetic wraps around on purpose, as in a ring buffer.
        let is_wide = |value| types.integer(values.ty(value)).is_some_and(|(bits, _)| bits >= 32);
        if let Some(number) = values.as_int(value) {
            let number = if types.size(values.ty(value)) == 4 { i64::from(number as i32) } else { number };
            self.constant = self.constant.wrapping_add(factor.wrapping_mul(number));
            return;
        }
        let parts = match definitions.definition(value).filter(|_| depth > 0 && is_wide(value)) {
            Some((Op::Binary(BinaryOp::Add), &[left, right])) => vec![(left, 1), (right, 1)],
            Some((Op::Binary(BinaryOp::Sub), &[left, right])) => vec![(left, 1), (right, -1)],
            Some((Op::Negate, &[inner])) => vec![(inner, -1)],
            Some((Op::Convert, &[inner])) if is_wide(inner) => vec![(inner, 1)],
            Some((Op::Binary(BinaryOp::Mul), &[left, right])) => {
                let scaled = |number, other| {
                    Some((other, values.as_int(number).filter(|number| number.unsigned_abs() < 1 << 24)?))
                };
                scaled(right, left).or(scaled(left, right)).into_iter().collect()
            }
            _ => Vec::new(),
        };
        if parts.is_empty() {
            let sum = self.terms.remove(&value).unwrap_or(0).wrapping_add(factor);
            self.terms.extend((sum != 0).then_some((value, sum)));
        }
        for (part, scale) in parts {
            self.add(definitions, part, factor.wrapping_mul(scale), depth - 1);
        }
    }
}
