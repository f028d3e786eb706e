//! What follows if some conditions have given outcomes.

use gradsmith_ir::*;

use crate::definitions::{Definitions, Finished};

const DEEPEST: usize = 12;

/// A condition and its truth.
pub type Outcome = (Value, bool);

impl Finished<'_> {
    /// None if the outcomes do not decide it.
    pub fn truth_given(&self, condition: Value, outcomes: &[Outcome]) -> Option<bool> {
        self.truth(condition, outcomes, DEEPEST)
    }

    /// What is left of a value once the choices that the outcomes decide have been made.
    pub fn value_given(&self, value: Value, outcomes: &[Outcome]) -> Value {
        let choices = std::iter::successors(Some(value), |&own| self.chosen(own, outcomes, DEEPEST));
        choices.last().unwrap_or(value)
    }

    fn truth(&self, condition: Value, outcomes: &[Outcome], depth: usize) -> Option<bool> {
        if let Some(outcome) = outcomes.iter().find(|outcome| outcome.0 == condition) {
            return Some(outcome.1);
        }
        let Some(inst) = self.insts.get(&condition) else {
            return self.values().as_int(condition).map(|number| number != 0);
        };
        let depth = depth.checked_sub(1)?;
        let of = |value| self.truth(value, outcomes, depth);
        match inst.op {
            Op::Not => of(inst.args[0]).map(|truth| !truth),
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)) => {
                let (decisive, sides) = (Some(op == BinaryOp::Or), [of(inst.args[0]), of(inst.args[1])]);
                if sides.contains(&decisive) { decisive } else { sides[0].and(sides[1]) }
            }
            _ => of(self.chosen(condition, outcomes, depth)?),
        }
    }

    fn chosen(&self, value: Value, outcomes: &[Outcome], depth: usize) -> Option<Value> {
        let choice = self.insts.get(&value).filter(|inst| matches!(inst.op, Op::If | Op::Select))?;
        let arm = usize::from(!self.truth(choice.args[0], outcomes, depth)?);
        let position = choice.results.iter().position(|&result| result == value)?;
        Some(if choice.op == Op::If { choice.blocks[arm].yields[position] } else { choice.args[1 + arm] })
    }
}

/// Those of the branches that lead from a block to an instruction. None if it is not there, or is in a loop.
pub(crate) fn outcomes_before(block: &Block, wanted: InstId) -> Option<Vec<Outcome>> {
    block.insts.iter().find_map(|inst| {
        if inst.op != Op::If {
            return (inst.id == wanted).then(Vec::new);
        }
        let mut arms = inst.blocks.iter().zip([true, false]);
        arms.find_map(|(arm, truth)| {
            Some([vec![(inst.args[0], truth)], outcomes_before(arm, wanted)?].concat())
        })
    })
}
