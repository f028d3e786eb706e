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
    /// For the values, and then the cells: the most factors that it may have. A sum has those of its lowest term, and
    /// what has so far been given only constants has 0.
    factors: Vec<Option<u8>>,
}

impl<'a> FlatZeros<'a> {
    pub fn find(scope: &'a Scope<'a>, pointers: &Pointers, activity: &'a Activity) -> Self {
        let first_cell = scope.types.len();
        let mut zeros =
            Self { scope, activity, factors: vec![None; first_cell + pointers.memory.cells.len()] };
        for step in &scope.steps {
            match *step {
                Step::Pass { from, to } => zeros.merge(to, zeros.count(from)),
                Step::Run(site) if site.inst.op == Op::Load => {
                    for &cell in &pointers.footprint(site.inst).reads {
                        zeros.merge(scope.result(site), zeros.factors[first_cell + cell].unwrap_or(1));
                    }
                }
                Step::Run(site) if site.inst.op.is_store() => {
                    let written = pointers.footprint(site.inst).writes.iter();
                    for cell in written.flat_map(|&own| pointers.memory.overlapping(own, Access::FLOATS)) {
                        zeros.merge(first_cell + cell, zeros.count(scope.arg(site, 1)));
                    }
                }
                Step::Run(site) => {
                    if let Some(count) = zeros.of_result(site) {
                        zeros.merge(scope.result(site), count.max(1));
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
        self.factors[node] = Some(self.factors[node].unwrap_or(0).max(count).min(FLAT));
    }

    fn count(&self, node: Node) -> u8 {
        if self.activity.is_varied(node) { self.factors[node].unwrap_or(1) } else { 0 }
    }

    /// A running product may have any number of factors.
    fn as_factor(&self, node: Node) -> u8 {
        if self.activity.is_varied(node) { self.as_term(node) } else { 0 }
    }

    /// A term with no derivative may be 0, as at the start of a sum.
    fn as_term(&self, node: Node) -> u8 {
        match self.count(node) {
            0 => FLAT,
            count => count,
        }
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
