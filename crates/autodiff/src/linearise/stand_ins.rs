//! The operations that only stand-ins have.

use gradsmith_ir::*;

use super::arithmetic;
use crate::duals::Duals;

pub(super) fn answer<'a>(duals: &mut Duals<'a>, inst: &'a Inst, op: StandInOp) {
    let (result, recipe) = (inst.result(), &duals.context.request.recipe);
    match op {
        // A later sweep may still say yes.
        StandInOp::IsActive if !duals.context.facts.is_affirmed(inst) && !duals.context.is_last_sweep() => {
            duals.copy(inst)
        }
        StandInOp::IsActive => {
            let answer = duals.b.bool(duals.context.facts.is_affirmed(inst));
            duals.set(result, answer);
        }
        StandInOp::Annex(number) => {
            duals.copy(inst);
            if duals.is_active(result) {
                // Each sweep doubles the annexes. A key of the table has room for twelve bits.
                assert!(recipe.probing().is_some() || recipe.level() < 8, "too many sweeps for an annex");
                let bit = recipe.probing().map_or(recipe.level(), |depth| 8 + depth);
                let (op, object) =
                    (Op::StandIn(StandInOp::Annex(number | 1 << bit)), duals.get(inst.args[0]));
                let shadow = duals.b.value(op, &[object], duals.ty(result));
                duals.set_dual(result, shadow);
            }
        }
        StandInOp::Seed { depth } if recipe.probing() == Some(depth) => {
            let [value, tangent] = [0, 1].map(|index| duals.get(inst.args[index]));
            duals.set(result, value);
            duals.set_dual(result, tangent);
        }
        StandInOp::Probe { depth } if recipe.probing() == Some(depth) => {
            let tangent = duals.dual(inst.args[0]);
            duals.set(result, tangent);
        }
        StandInOp::Seed { .. } | StandInOp::Probe { .. } | StandInOp::Withheld => {
            arithmetic::pure(duals, inst)
        }
    }
}
