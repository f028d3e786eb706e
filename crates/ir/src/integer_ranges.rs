//! The least and the greatest value that each integer of a function can have.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::*;

type Range = RangeInclusive<i128>;

pub struct IntegerRanges<'a> {
    types: &'a Types,
    values: &'a Values,
    /// What is not here may be any value of its type.
    known: FxHashMap<Value, Range>,
}

impl<'a> IntegerRanges<'a> {
    pub fn new(types: &'a Types, function: &'a Function) -> IntegerRanges<'a> {
        let mut ranges = IntegerRanges { types, values: &function.values, known: FxHashMap::default() };
        function.body.walk(&mut |inst| {
            if let Op::For { .. } = inst.op {
                let index = *ranges.of(inst.args[0]).start()..=ranges.of(inst.args[1]).end() - 1;
                ranges.known.insert(inst.blocks[0].params[0], index);
            } else if inst.is_team() {
                ranges.known.insert(inst.blocks[0].params[0], 0..=ranges.of(inst.args[0]).end() - 1);
            } else if let Some(range) = ranges.computed(inst) {
                ranges.known.insert(inst.result(), range);
            }
        });
        ranges
    }

    pub fn of(&self, integer: Value) -> Range {
        let ty = self.values.ty(integer);
        match self.values.as_int(integer) {
            Some(number) if self.types.is_signed(ty) => number.into()..=number.into(),
            Some(number) => (number as u64).into()..=(number as u64).into(),
            None => self.known.get(&integer).cloned().unwrap_or_else(|| self.types.range(ty)),
        }
    }

    /// Whether it is signed arithmetic whose result may not fit its type.
    pub fn may_overflow(&self, inst: &Inst) -> bool {
        use BinaryOp::*;
        matches!(inst.op, Op::Binary(Add | Sub | Mul | Shl) | Op::Negate)
            && self.types.is_signed(self.values.ty(inst.result()))
            && !self.known.contains_key(&inst.result())
    }

    fn computed(&self, inst: &Inst) -> Option<Range> {
        use BinaryOp::*;
        let is_integer = |value: &Value| self.types.integer(self.values.ty(*value)).is_some();
        if !inst.op.is_pure() || !inst.args.iter().chain(&inst.results).all(is_integer) {
            return None;
        }
        let args: Vec<(i128, i128)> = inst.args.iter().map(|&arg| self.of(arg).into_inner()).collect();
        let extremes = match (inst.op, &args[..]) {
            (Op::Convert, &[(low, high)]) => vec![low, high],
            (Op::Negate, &[(low, high)]) => vec![-high, -low],
            (Op::Select, &[_, (a, b), (c, d)]) => vec![a, b, c, d],
            (Op::Binary(Add), &[(a, b), (c, d)]) => vec![a + c, b + d],
            (Op::Binary(Sub), &[(a, b), (c, d)]) => vec![a - d, b - c],
            (Op::Binary(Mul), &[(a, b), (c, d)]) => {
                [(a, c), (a, d), (b, c), (b, d)].map(|(left, right)| left.saturating_mul(right)).to_vec()
            }
            (Op::Binary(Div), &[(a, b), (c @ 1.., d @ 1..)]) => vec![a / c, a / d, b / c, b / d],
            (Op::Binary(Rem), &[(0.., _), (1.., divisor)]) => vec![0, divisor - 1],
            (Op::Binary(And), &[_, (0.., mask)]) => vec![0, mask],
            _ => return None,
        };
        let whole = self.types.range(self.values.ty(inst.result()));
        let range = *extremes.iter().min()?..=*extremes.iter().max()?;
        extremes.iter().all(|end| whole.contains(end)).then_some(range)
    }
}
