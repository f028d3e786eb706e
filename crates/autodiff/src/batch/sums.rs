//! Finds the loops that add up the terms of an objective, with a weight that is known before they start. Each iteration's
//! part of the Hessian can then go to its places at once.

use cranelift_entity::SecondaryMap;
use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// How far a weight is followed, to see that it can be worked out ahead.
const DEEPEST_WEIGHT: usize = 6;

/// How much the objective changes with a value.
#[derive(Clone, Default)]
pub(super) struct Weight {
    pub is_negated: bool,
    /// Each is a formula in the parameters.
    pub factors: Vec<Value>,
}

pub(super) struct Sums<'a> {
    /// By the value that a loop carries.
    pub weights: FxHashMap<Value, Weight>,
    pub definitions: FxHashMap<Value, &'a Inst>,
    function: &'a Function,
    uses: SecondaryMap<Value, usize>,
}

impl<'a> Sums<'a> {
    pub fn none(function: &'a Function) -> Sums<'a> {
        let (weights, definitions, uses) = Default::default();
        Sums { weights, definitions, function, uses }
    }

    pub fn find(function: &'a Function) -> Sums<'a> {
        let (definitions, uses) = (function.definitions(), function.body.count_uses());
        let mut sums = Sums { definitions, uses, ..Sums::none(function) };
        if let Some(row) = function.body.insts.iter().find(|inst| inst.op == Op::Batch(BatchOp::Row)) {
            sums.follow(&function.body, row.args[1], Weight::default());
        }
        sums
    }

    /// Each time that the block runs, the objective gets that multiple of the tangent.
    fn follow(&mut self, block: &'a Block, tangent: Value, weight: Weight) {
        let mut pending = FxHashMap::from_iter([(tangent, weight)]);
        for inst in block.insts.iter().rev() {
            for (position, result) in inst.results.iter().enumerate() {
                let Some(mut weight) = pending.remove(result).filter(|_| self.uses[*result] == 1) else {
                    continue;
                };
                match (inst.op, &inst.args[..]) {
                    (Op::Binary(BinaryOp::Add) | Op::TANGENT | Op::Convert, args) => {
                        pending.extend(args.iter().map(|&arg| (arg, weight.clone())))
                    }
                    (Op::Binary(BinaryOp::Sub) | Op::Negate, &[ref added @ .., taken]) => {
                        pending.extend(added.iter().map(|&arg| (arg, weight.clone())));
                        pending.insert(taken, Weight { is_negated: !weight.is_negated, ..weight });
                    }
                    (Op::Binary(BinaryOp::Mul) | Op::Chain, &[term, slope])
                        if self.is_known_ahead(slope, DEEPEST_WEIGHT) =>
                    {
                        weight.factors.push(slope);
                        pending.insert(term, weight);
                    }
                    (Op::If, _) => inst
                        .blocks
                        .iter()
                        .for_each(|arm| self.follow(arm, arm.yields[position], weight.clone())),
                    (Op::For { .. } | Op::Loop { .. }, _)
                        if only_adds(inst, position, &mut FxHashSet::default()) =>
                    {
                        self.weights.insert(inst.carried()[position], weight.clone());
                        self.follow(&inst.blocks[0], inst.yielded(&inst.blocks[0])[position], weight.clone());
                        pending.insert(inst.initial()[position], weight);
                    }
                    _ => {}
                }
            }
        }
    }

    fn is_known_ahead(&self, value: Value, depth: usize) -> bool {
        let Some(inst) = self.definitions.get(&value) else {
            return self.function.values.is_constant(value) || self.function.body.params.contains(&value);
        };
        let is_safe = matches!(inst.op, Op::Binary(_) | Op::Negate | Op::Convert)
            && self.function.values.ty(value).is_float();
        is_safe && depth > 0 && inst.args.iter().all(|&arg| self.is_known_ahead(arg, depth - 1))
    }
}

/// Whether the loop does nothing with the value that it carries at this position but add to it. `sums` has that value
/// and all that are it plus something.
fn only_adds(repeat: &Inst, position: usize, sums: &mut FxHashSet<Value>) -> bool {
    let body = &repeat.blocks[0];
    sums.insert(repeat.carried()[position]);
    spread(body, sums) && positions(repeat.yielded(body), sums) == [position]
}

fn positions(values: &[Value], sums: &FxHashSet<Value>) -> Vec<usize> {
    (0..values.len()).filter(|&at| sums.contains(&values[at])).collect()
}

fn spread(block: &Block, sums: &mut FxHashSet<Value>) -> bool {
    block.insts.iter().all(|inst| {
        let own = match (inst.op, &positions(&inst.args, sums)[..]) {
            (Op::Binary(BinaryOp::Add), [_])
            | (Op::Binary(BinaryOp::Sub) | Op::TANGENT | Op::Convert, [0]) => vec![0],
            (Op::If, _) => {
                if !inst.blocks.iter().all(|arm| spread(arm, sums)) {
                    return false;
                }
                let [then, otherwise] = [0, 1].map(|side| positions(&inst.blocks[side].yields, sums));
                if then != otherwise {
                    return false;
                }
                then
            }
            (Op::For { .. } | Op::Loop { .. }, [_]) => {
                let own = positions(inst.initial(), sums);
                if !only_adds(inst, own[0], sums) {
                    return false;
                }
                own
            }
            (_, []) => {
                let mut is_apart = true;
                for nested in &inst.blocks {
                    is_apart &= spread(nested, sums) && positions(&nested.yields, sums).is_empty();
                }
                return is_apart;
            }
            _ => return false,
        };
        sums.extend(own.into_iter().map(|at| inst.results[at]));
        true
    })
}
