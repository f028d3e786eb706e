//! Works out the distance between two pointers that branches have chosen. So the `size()` of a new container is the number
//! that it was made with, although an empty one took another path, and its `end()` is seen to lie in its block.

use std::collections::BTreeMap;

use gradsmith_analysis::{Definitions, Finished};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

const MOST_STEPS: usize = 64;

/// Multiples of integers, modulo 2^64. The constant has no value.
type Sum = BTreeMap<Option<Value>, i64>;

/// None if no distance is found.
pub(crate) fn find_sizes(module: &Module, function: &Function) -> Option<Function> {
    if !function.body.any(|inst| matches!(inst.op, Op::Distance | Op::Allocate(_))) {
        return None;
    }
    let (old, mut sizes) = (Finished::new(module, function), FxHashMap::default());
    let distance = |end, start| {
        let mut measure = Measure { old: &old, branches: Vec::new(), steps: MOST_STEPS };
        measure.distance(end, start).filter(|size| measure.is_in_scope(size))
    };
    function.body.walk(&mut |inst| {
        if inst.op == Op::Distance {
            sizes.extend(distance(inst.args[0], inst.args[1]).map(|size| (inst.result(), (None, size))));
        } else if inst.op == Op::If {
            let is_block = |own: &(&Value, &Value)| {
                matches!(old.definition(*own.1), Some((Op::Convert, &[block])) if old.is_fresh(block))
            };
            let starts = Vec::from_iter(inst.results.iter().zip(&inst.blocks[0].yields).filter(is_block).map(|own| *own.0));
            for &end in inst.results.iter().filter(|end| !starts.contains(end)) {
                let mut alike = starts.iter().filter(|&&start| function.values.ty(start) == function.values.ty(end));
                sizes.extend(alike.find_map(|&start| Some((end, (Some(start), distance(end, start)?)))));
            }
        }
    });
    (!sizes.is_empty()).then(|| Sizer { b: Builder::new(module), map: ValueMap::new(function), sizes }.run())
}

fn plus(mut sum: Sum, other: &Sum, factor: i64) -> Sum {
    for (&term, &times) in other {
        let own = sum.entry(term).or_default();
        *own = own.wrapping_add(times.wrapping_mul(factor));
    }
    sum.retain(|_, times| *times != 0);
    sum
}

struct Measure<'a> {
    old: &'a Finished<'a>,
    /// Those that it has looked into.
    branches: Vec<&'a Inst>,
    steps: usize,
}

impl<'a> Measure<'a> {
    fn distance(&mut self, end: Value, start: Value) -> Option<Sum> {
        self.steps = self.steps.checked_sub(1)?;
        if end == start {
            return Some(Sum::new());
        }
        if let Some((Op::Index, &[base, count])) = self.old.definition(end) {
            return Some(plus(self.distance(base, start)?, &self.sum(count)?, 1));
        }
        let (condition, ends) = self.choice(end)?;
        let starts = self.choice(start).filter(|own| own.0 == condition).map_or([start; 2], |own| own.1);
        let (then, otherwise) = (self.distance(ends[0], starts[0])?, self.distance(ends[1], starts[1])?);
        let (Op::Compare(test), &[left, right]) = self.old.definition(condition)? else { return None };
        let (special, general) = match test {
            Comparison::Eq => (then, otherwise),
            Comparison::Ne => (otherwise, then),
            _ => return None,
        };
        // Where the operands are equal, the general formula must give the special one.
        let gap = plus(self.sum(left)?, &self.sum(right)?, -1);
        [0, 1, -1].into_iter().any(|times| plus(special.clone(), &gap, times) == general).then_some(general)
    }

    fn choice(&mut self, value: Value) -> Option<(Value, [Value; 2])> {
        let inst = *self.old.insts.get(&value)?;
        let position = inst.results.iter().position(|&result| result == value)?;
        self.branches.push(inst);
        match inst.op {
            Op::Select => Some((inst.args[0], [inst.args[1], inst.args[2]])),
            Op::If => Some((inst.args[0], [0, 1].map(|arm| inst.blocks[arm].yields[position]))),
            _ => None,
        }
    }

    /// None if it is no whole number.
    fn sum(&mut self, value: Value) -> Option<Sum> {
        let (values, types) = (self.old.values(), self.old.types);
        self.steps = self.steps.checked_sub(1).filter(|_| types.is_whole_number(values.ty(value)))?;
        let is_wide = types.size(values.ty(value)) == 8;
        Some(match (values.as_int(value), self.old.definition(value)) {
            (Some(number), _) if is_wide || number >= 0 => plus(Sum::new(), &Sum::from([(None, number)]), 1),
            (_, Some((Op::Convert, &[from]))) if is_wide && types.is_whole_number(values.ty(from)) => {
                self.sum(from)?
            }
            (_, Some((Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), &[left, right]))) if is_wide => {
                plus(self.sum(left)?, &self.sum(right)?, if op == BinaryOp::Add { 1 } else { -1 })
            }
            _ => Sum::from([(Some(value), 1)]),
        })
    }

    fn is_in_scope(&self, size: &Sum) -> bool {
        let mut hidden = FxHashSet::default();
        for branch in self.branches.iter().filter(|inst| inst.op == Op::If) {
            branch
                .blocks
                .iter()
                .for_each(|arm| arm.for_each_definition(&mut |value| _ = hidden.insert(value)));
        }
        size.keys().flatten().all(|term| !hidden.contains(term))
    }
}

struct Sizer<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    /// For a distance, or for a pointer together with the start of its block.
    sizes: FxHashMap<Value, (Option<Value>, Sum)>,
}

impl<'a> Rewrite<'a> for Sizer<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        self.copy(inst);
        for &result in &inst.results {
            let Some((start, size)) = self.sizes.remove(&result) else { continue };
            let (start, size) = (start.map(|start| self.get(start)), self.total(size));
            let found = match start {
                Some(start) => self.b.index(start, size),
                None => self.b.convert(size, self.map.old.values.ty(result)),
            };
            self.set(result, found);
        }
    }
}

impl Sizer<'_> {
    fn total(&mut self, size: Sum) -> Value {
        let mut total = self.b.int(Ty::SIZE, 0);
        for (term, times) in size {
            let term = if let Some(term) = term { self.get(term) } else { self.b.int(Ty::SIZE, 1) };
            let term = self.b.convert(term, Ty::SIZE);
            let term = self.b.with_number(BinaryOp::Mul, term, times);
            total = self.b.add(total, term);
        }
        self.b.convert(total, Ty::LONG)
    }
}
