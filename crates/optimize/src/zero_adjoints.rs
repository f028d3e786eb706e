//! A loop that only spreads one adjoint has nothing to do if that is zero. Testing it once, ahead of the loop, spares
//! the test in each product with it.

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use gradsmith_analysis::{Definitions, Finished};

/// None if there is no such loop.
pub(crate) fn test_ahead_of_loops(module: &Module, function: &Function) -> Option<Function> {
    let old = Finished::new(module, function);
    function
        .body
        .any(|inst| spread_adjoint(inst, &old).is_some())
        .then(|| Tester { b: Builder::new(module), map: ValueMap::new(function), old, nonzero: None }.run())
}

/// What a value is a constant multiple of.
fn factor(old: &Finished, value: Value) -> Value {
    let is_scale = |value| old.values().as_float(value).is_some_and(|scale| scale.is_normal());
    match old.definition(value) {
        Some((Op::Negate, &[inner])) => factor(old, inner),
        Some((Op::Binary(BinaryOp::Mul), &[inner, scale])) if is_scale(scale) => factor(old, inner),
        Some((Op::Binary(BinaryOp::Mul), &[scale, inner])) if is_scale(scale) => factor(old, inner),
        _ => value,
    }
}

fn spread_adjoint(inst: &Inst, old: &Finished) -> Option<Value> {
    let body = inst.blocks.first().filter(|_| matches!(inst.op, Op::For { .. }))?;
    let adjoint = factor(old, body.insts.iter().find(|inner| inner.op == Op::Chain)?.args[0]);
    // If the adjoint is zero, so are the first, and the second equal the carried value that they come from.
    let (mut vanishing, mut unchanged) =
        (FxHashSet::from_iter([adjoint]), Vec::from_iter(inst.carried().iter().map(|&sum| (sum, sum))));
    for inner in &body.insts {
        let vanishes = |index: usize| vanishing.contains(&factor(old, inner.args[index]));
        let total =
            |index: usize| unchanged.iter().find(|entry| entry.0 == inner.args[index]).map(|entry| entry.1);
        match inner.op {
            _ if inner.results.contains(&adjoint) || !inner.blocks.is_empty() => return None,
            Op::Chain if vanishes(0) => _ = vanishing.insert(inner.result()),
            Op::Binary(BinaryOp::Add | BinaryOp::Sub) if vanishes(1) && vanishes(0) => {
                vanishing.insert(inner.result());
            }
            Op::Binary(BinaryOp::Add | BinaryOp::Sub) if vanishes(1) => {
                let sum = total(0);
                unchanged.extend(sum.map(|sum| (inner.result(), sum)));
            }
            Op::Accumulate if vanishes(1) => {}
            op if op.has_effect() => return None,
            _ => {}
        }
    }
    let keeps_sums =
        body.yields.iter().zip(inst.carried()).all(|(&next, &sum)| unchanged.contains(&(next, sum)));
    (keeps_sums && old.values().ty(adjoint).is_float() && !body.params.contains(&adjoint)).then_some(adjoint)
}

struct Tester<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    old: Finished<'a>,
    nonzero: Option<Value>,
}

impl<'a> Rewrite<'a> for Tester<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if inst.op == Op::Chain && self.nonzero == Some(factor(&self.old, inst.args[0])) {
            let args = self.get_all(&inst.args);
            let product = self.b.mul(args[0], args[1]);
            return self.set(inst.result(), product);
        }
        let Some(adjoint) = spread_adjoint(inst, &self.old) else { return self.copy(inst) };
        let (tested, initial) = (self.get(adjoint), self.get_all(inst.initial()));
        let matters = self.b.convert(tested, Ty::BOOL);
        self.b.open();
        self.nonzero = Some(adjoint);
        self.copy(inst);
        self.nonzero = None;
        let sums = self.get_all(&inst.results);
        let (then, otherwise) = (self.b.close(Vec::new(), sums), self.b.block(|_| initial));
        let sums = self.b.branch(matters, then, otherwise);
        self.set_all(&inst.results, &sums);
    }
}
