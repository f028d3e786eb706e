//! Which numbers are products of three or more differentiated factors. Where those are 0, so are the product's
//! tangents, but its root may have a slope, as `cbrt(x * x * x)` has.

use gradsmith_ir::*;

use crate::Access;
use crate::activity::flow::Activity;
use crate::aliasing::pointers::Pointers;
use crate::program::scope::{Node, Scope, Site, Step};

/// With fewer factors, a root has a kink, or meets a tangent that is not 0.
const FLAT: u8 = 3;

pub(super) struct FlatZeros<'a> {
    scope: &'a Scope<'a>,
    activity: &'a Activity,
    /// For the values, and then the cells: the factors of the term that has the fewest.
    factors: Vec<Option<u8>>,
}

impl<'a> FlatZeros<'a> {
    pub fn find(scope: &'a Scope<'a>, pointers: &Pointers, activity: &'a Activity) -> Self {
        let first_cell = scope.types.len();
        let mut zeros =
            Self { scope, activity, factors: vec![None; first_cell + pointers.memory.cells.len()] };
        for step in &scope.steps {
            match *step {
                Step::Pass { from, to } => zeros.merge(to, zeros.as_term(from)),
                Step::Run(site) if site.inst.op == Op::Load => {
                    for &cell in &pointers.footprint(site.inst).reads {
                        zeros.merge(scope.result(site), zeros.factors[first_cell + cell].unwrap_or(1));
                    }
                }
                Step::Run(site) if site.inst.op.is_store() => {
                    let written = pointers.footprint(site.inst).writes.iter();
                    for cell in written.flat_map(|&own| pointers.memory.overlapping(own, Access::FLOATS)) {
                        zeros.merge(first_cell + cell, zeros.as_term(scope.arg(site, 1)));
                    }
                }
                Step::Run(site) => {
                    if let Some(count) = zeros.of_result(site) {
                        zeros.merge(scope.result(site), count);
                    }
                }
            }
        }
        zeros
    }

    pub fn has(&self, node: Node) -> bool {
        self.as_factor(node) >= FLAT
    }

    fn merge(&mut self, node: Node, count: u8) {
        self.factors[node] = Some(self.factors[node].unwrap_or(FLAT).min(count));
    }

    fn as_factor(&self, node: Node) -> u8 {
        if self.activity.is_varied(node) { self.factors[node].unwrap_or(1) } else { 0 }
    }

    /// A term with no derivative may be 0, as at the start of a sum.
    fn as_term(&self, node: Node) -> u8 {
        if self.activity.is_varied(node) { self.as_factor(node) } else { FLAT }
    }

    fn of_result(&self, site: Site) -> Option<u8> {
        use {BinaryOp::*, Math::*};
        let factor = |index| self.as_factor(self.scope.arg(site, index));
        let term = |index| self.as_term(self.scope.arg(site, index));
        Some(match site.inst.op {
            Op::Binary(Mul) => factor(0) + factor(1),
            Op::Binary(Add | Sub) => term(0).min(term(1)),
            Op::Math(Fma) => (factor(0) + factor(1)).min(term(2)),
            Op::Math(Pow) => {
                let power = self.scope.values(site).as_float(site.inst.args[1]).unwrap_or(FLAT.into());
                (power * f64::from(factor(0))).ceil() as u8
            }
            Op::Binary(Div) | Op::Negate | Op::Convert | Op::Math(Fabs) => factor(0),
            _ => return None,
        })
    }
}
