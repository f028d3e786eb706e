//! Tests that tell only the first and last few iterations of a loop from the rest, as a stencil's do. The extremes of the
//! addresses behind them lie among those iterations, or next to them.

use gradsmith_analysis::Linear;
use gradsmith_ir::*;

use super::Inspector;

const WIDEST_RIM: u64 = 8;

/// Of a counted loop that is open.
pub(super) struct Rim {
    pub index: Value,
    pub bounds: [Value; 2],
    /// How many iterations at each end stand for all.
    pub width: u64,
}

impl Inspector<'_, '_> {
    /// False if the test may change anywhere else.
    pub(super) fn widen_rims(&mut self, test: Value) -> bool {
        let Some((op, args)) = self.b.definition(test).map(|(op, args)| (op, args.to_vec())) else {
            return false;
        };
        match op {
            Op::Binary(BinaryOp::And | BinaryOp::Or) | Op::Not if self.b.ty(test) == Ty::BOOL => {
                args.into_iter().all(|part| self.widen_rims(part))
            }
            Op::Compare(_) => {
                let [left, right] = [0, 1].map(|side| Linear::of(self.b, args[side]));
                self.widen_rim(&left, &right) || self.widen_rim(&right, &left)
            }
            _ => false,
        }
    }

    fn widen_rim(&mut self, moving: &Linear, limit: &Linear) -> bool {
        let Some(rim) = self.rims.iter_mut().find(|rim| moving.terms.iter().eq([(&rim.index, &1)])) else {
            return false;
        };
        let ends = rim
            .bounds
            .map(|bound| Linear::of(self.b, bound))
            .into_iter()
            .filter(|end| end.terms == limit.terms);
        let distance = ends
            .map(|end| end.constant.abs_diff(limit.constant).saturating_add(moving.constant.unsigned_abs()))
            .min();
        distance
            .filter(|&distance| distance <= WIDEST_RIM)
            .map(|distance| rim.width = rim.width.max(distance + 2))
            .is_some()
    }
}
