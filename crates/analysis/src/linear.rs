//! Integers and addresses as sums of multiples of values.

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::definitions::{Definitions, Displacement};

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
        let mut linear = Linear::default();
        while let Some((base, step)) = definitions.base(address) {
            match step {
                Displacement::Elements { count, size } => linear.add(definitions, count, size, DEEPEST),
                Displacement::Bytes(bytes) => linear.constant += bytes,
                Displacement::Unknown => break,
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
        let is_wide = |value| is_wide(values.ty(value), types);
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

/// Finds the integers and addresses that are linear in each index of a nest of loops. Their extremes lie at its
/// corners, and they can be computed ahead of it. Unlike in a `Linear`, a factor need not be a constant.
pub struct LinearInIndices<'a, D, F> {
    definitions: &'a D,
    is_invariant: F,
    known: FxHashMap<Value, Option<u32>>,
}

impl<'a, D: Definitions, F: Fn(Value) -> bool> LinearInIndices<'a, D, F> {
    /// `is_invariant` tells the values that are at hand before the nest, or that no iteration changes.
    pub fn new(definitions: &'a D, indices: &[Value], is_invariant: F) -> Self {
        let known =
            indices.iter().enumerate().map(|(position, &index)| (index, Some(1 << position))).collect();
        LinearInIndices { definitions, is_invariant, known }
    }

    /// One bit for each index that the value depends on, or none if it is not linear in each.
    pub fn indices_in(&mut self, value: Value) -> Option<u32> {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let found = if (self.is_invariant)(value) { Some(0) } else { self.in_definition(value) };
        self.known.insert(value, found);
        found
    }

    fn in_definition(&mut self, value: Value) -> Option<u32> {
        let definitions = self.definitions;
        let ((op, args), ty) = (definitions.definition(value)?, definitions.values().ty(value));
        let is_sum = matches!(op, Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::Negate | Op::Convert)
            || definitions.base(value).is_some_and(|(_, step)| step != Displacement::Unknown);
        let is_product = op == Op::Binary(BinaryOp::Mul);
        if !(is_sum || is_product) || !(ty.is_pointer() || is_wide(ty, definitions.types())) {
            return None;
        }
        args.iter().try_fold(0, |all, &arg| {
            self.indices_in(arg).filter(|own| is_sum || all & own == 0).map(|own| all | own)
        })
    }
}

/// Narrower arithmetic wraps around on purpose, as in a ring buffer.
fn is_wide(ty: Ty, types: &Types) -> bool {
    types.integer(ty).is_some_and(|(bits, _)| bits >= 32)
}
