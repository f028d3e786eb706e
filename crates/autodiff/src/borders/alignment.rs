//! A GPU has no scouts. There the tests in one function that visibly compare the same quantity take one side of it
//! together, which is decided here and costs nothing.

use std::collections::BTreeMap;

use gradsmith_analysis::{Definitions, Finished};
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::pieces::{self, Question};

/// How far sums are taken apart.
const DEEPEST: usize = 6;

/// A sum of multiples, scaled so that the first is 1. The factors are bits.
type Quantity = Vec<(Value, u64)>;

struct Test {
    id: InstId,
    quantity: Quantity,
    /// It breaks a tie as if the quantity had risen.
    rises: bool,
    /// No value depends on how it does.
    is_free: bool,
}

/// None if all of its tests agree already.
pub(super) fn align_ties(module: &Module, function: &Function) -> Option<Function> {
    let (old, mut tests) = (Finished::new(module, function), Vec::new());
    let mut decisive = FxHashSet::default();
    function.body.walk(&mut |inst| {
        let chooses = |&(position, &condition): &(usize, &Value)| {
            let compared = old.definition(condition).map_or(&[][..], |(_, args)| args);
            inst.op == Op::Select && position == 0 && inst.args[1..].iter().all(|arm| compared.contains(arm))
        };
        decisive.extend(inst.args.iter().enumerate().filter(|arg| !chooses(arg)).map(|(_, &arg)| arg));
        decisive.extend(inst.blocks.iter().flat_map(|block| &block.yields));
    });
    decisive.extend(&function.body.yields);
    function.body.walk(&mut |inst| tests.extend(as_test(&old, inst, &decisive)));

    let mut sides = FxHashMap::default();
    tests.sort_by_key(|test| test.is_free);
    let mut disagrees =
        |test: &&Test| *sides.entry(test.quantity.clone()).or_insert(test.rises) != test.rises;
    let turned: FxHashSet<InstId> =
        tests.iter().filter(|test| disagrees(test) && test.is_free).map(|test| test.id).collect();
    (!turned.is_empty())
        .then(|| Aligner { b: Builder::new(module), map: ValueMap::new(function), turned }.run())
}

fn as_test(old: &Finished, inst: &Inst, decisive: &FxHashSet<Value>) -> Option<Test> {
    let (operands, rises, is_free) = match inst.op {
        Op::Math(Math::Copysign) => (&inst.args[1..], true, false),
        Op::Compare(_) => (&inst.args[..], inst.op.breaks_tie_upwards()?, !decisive.contains(&inst.result())),
        op => (&inst.args[..], op.breaks_tie_upwards()?, true),
    };
    let mut terms = BTreeMap::new();
    for (&operand, sign) in
        operands.iter().zip([1.0, -1.0]).filter(|(own, _)| old.values().ty(**own).is_float())
    {
        add_terms(old, operand, sign, DEEPEST, &mut terms);
    }
    terms.retain(|_, factor| *factor != 0.0);
    let first = *terms.values().next()?;
    let quantity = terms.into_iter().map(|(value, factor)| (value, (factor / first).to_bits())).collect();
    Some(Test { id: inst.id, quantity, rises: rises == (first > 0.0), is_free })
}

fn add_terms(old: &Finished, value: Value, factor: f64, depth: usize, terms: &mut BTreeMap<Value, f64>) {
    let number = |value: Value| old.values().as_float(value);
    let scaled = |one: Value, other: Value| number(other).map(|factor| vec![(one, factor)]);
    let parts = match old.definition(value).filter(|_| depth > 0) {
        _ if old.values().is_constant(value) => Some(Vec::new()),
        Some((Op::Binary(BinaryOp::Add), &[one, other])) => Some(vec![(one, 1.0), (other, 1.0)]),
        Some((Op::Binary(BinaryOp::Sub), &[one, other])) => Some(vec![(one, 1.0), (other, -1.0)]),
        Some((Op::Binary(BinaryOp::Mul), &[one, other])) => scaled(one, other).or(scaled(other, one)),
        Some((Op::Binary(BinaryOp::Div), &[one, other])) => {
            number(other).map(|divisor| vec![(one, 1.0 / divisor)])
        }
        Some((Op::Negate, &[inner])) => Some(vec![(inner, -1.0)]),
        Some((Op::Convert, &[inner])) if old.values().ty(inner).is_float() => Some(vec![(inner, 1.0)]),
        _ => None,
    };
    match parts {
        Some(parts) => parts
            .into_iter()
            .for_each(|(part, own)| add_terms(old, part, factor * own, depth.saturating_sub(1), terms)),
        None => *terms.entry(value).or_default() += factor,
    }
}

struct Aligner<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    turned: FxHashSet<InstId>,
}

impl<'a> Rewrite<'a> for Aligner<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if !self.turned.contains(&inst.id) {
            return self.copy(inst);
        }
        let (args, b) = (self.get_all(&inst.args), &mut self.b);
        let the_other_way = |b: &mut Builder, Question { comparison, left, right }| {
            b.compare(comparison.inverted().mirrored(), left, right)
        };
        let result = match inst.op {
            Op::Math(math) => {
                let question = pieces::question(b, math, &args);
                let answer = the_other_way(b, question);
                pieces::with_piece(b, math, &args, answer)
            }
            Op::Compare(comparison) => {
                the_other_way(b, Question { comparison, left: args[0], right: args[1] })
            }
            _ => unreachable!("it is a test"),
        };
        self.set(inst.result(), result);
    }
}
