//! Which derivatives may be infinite at an ordinary input. Only those pay for the tests that stop an infinity.

use gradsmith_ir::*;
use gradsmith_partials::range;
use rustc_hash::FxHashSet;

use super::flow::{Activity, Graph};
use crate::facts::Infinities;
use crate::program::scope::Scope;

impl Activity {
    pub(super) fn find_infinities(&mut self, scope: &Scope, graph: &Graph) {
        let (mut steep_args, mut steep_results, mut overflowing) = (Vec::new(), Vec::new(), Vec::new());
        let (mut poles, mut outgrowing) = (Vec::new(), FxHashSet::default());
        let is_math = |inst: &Inst| matches!(inst.op, Op::Math(_) | Op::Binary(BinaryOp::Div));
        for site in
            scope.sites().filter(|site| is_math(site.inst) && self.is_active_float(scope.result(*site)))
        {
            let (Inst { op, args, .. }, values) = (site.inst, scope.values(site));
            let constants: Vec<Option<f64>> = args.iter().map(|&arg| values.as_float(arg)).collect();
            for index in (0..args.len()).filter(|&index| self.is_varied(scope.arg(site, index))) {
                poles.extend(range::has_pole(*op, index, &constants).then(|| scope.result(site)));
                if range::is_steep(*op, index, &constants) {
                    steep_args.push(scope.arg(site, index));
                    steep_results.push(scope.result(site));
                }
            }
            outgrowing.extend(range::outgrows_poles(*op).then(|| scope.result(site)));
            overflowing.extend(range::overflows(*op).then(|| scope.result(site)));
        }

        let size = self.varied.len();
        let reached = |from: Vec<_>, backwards| {
            if from.is_empty() { vec![false; size] } else { graph.reached(size, from, backwards) }
        };
        let mut by_slope = reached(steep_results, false);
        if scope.request.mode == Mode::Reverse {
            // An earlier sweep has made slopes into values.
            let products =
                scope.sites().filter(|site| site.inst.op == Op::Chain && by_slope[scope.arg(*site, 1)]);
            steep_args.extend(products.map(|site| scope.arg(site, 0)));
            by_slope = reached(steep_args, true);
            // The adjoint meets the slope of 0 first.
            overflowing.clear();
        }
        let by_pole = if overflowing.is_empty() {
            vec![false; size]
        } else {
            let edges = graph.edges.iter().copied().filter(|(_, to)| !outgrowing.contains(to)).collect();
            Graph { edges }.reached(size, poles, false)
        };
        let by_overflow = reached(overflowing, false);
        let of_node = |node: usize| Infinities {
            by_slope: by_slope[node],
            by_overflow: by_overflow[node],
            by_pole: by_pole[node],
        };
        self.infinities = (0..self.values).map(of_node).collect();
    }
}
