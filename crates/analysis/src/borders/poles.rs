//! Finds the poles and roots that a later operation may cancel, as in `1 / (1 + 1 / x)` and `cos(sqrt(x))`. There an
//! adjoint of 0 meets an infinite slope, and their product may be anything. So does a tangent of 0 in `cbrt(x * x * x)`.

use std::cell::LazyCell;

use gradsmith_ir::*;
use gradsmith_partials::singularities::{self, Fate, Growth};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flat_zeros::FlatZeros;
use super::signs::{Sign, find_signs};
use crate::Access;
use crate::activity::flow::Activity;
use crate::aliasing::pointers::Pointers;
use crate::program::scope::{Node, Scope, Site, Step};

/// A number or a cell that may grow in this way.
type Mark = (Node, Growth);

/// A tangent alone meets the infinite slope first, and becomes NaN.
fn may_be_cancelled_later(spec: DerivativeSpec) -> bool {
    spec.is_reversed || spec.is_of_hessian()
}

/// So does an adjoint, where the root is of a flat zero. A square root of one has the slope 0.
fn may_be_cancelled_earlier(spec: DerivativeSpec, op: Op) -> bool {
    !spec.is_reversed
        && (matches!(op, Op::Math(Math::Cbrt | Math::Pow))
            || (op == Op::Math(Math::Sqrt) && spec.degree() > 1))
}

pub(super) fn can_hide_slopes(spec: DerivativeSpec, op: Op) -> bool {
    may_be_cancelled_later(spec) || may_be_cancelled_earlier(spec, op)
}

pub(super) fn find_poles(scope: &Scope, pointers: &Pointers, activity: &Activity) -> FxHashSet<InstId> {
    let spec = scope.request.recipe.spec;
    if !scope.sites().any(|site| can_hide_slopes(spec, site.inst.op)) {
        return FxHashSet::default();
    }
    let (signs, degree) = (find_signs(scope, pointers, activity), spec.degree());
    let flat_zeros = LazyCell::new(|| FlatZeros::find(scope, pointers, activity));
    let mut found = FxHashSet::default();
    // What cannot be negative has the slope 0 where it is 0, or a kink with that mean.
    let harmless = if degree == 1 { Sign::NotNegative } else { Sign::Positive };
    let (mut spread, mut sources) = (Spread::default(), Vec::new());
    let cell = |cell: usize| scope.types.len() + cell;
    // One pass follows no value around a loop, or all of a simulation would be suspect.
    for step in &scope.steps {
        let site = match *step {
            Step::Pass { from, to } => {
                spread.pass(from, to);
                continue;
            }
            Step::Run(site) => site,
        };
        let inst = site.inst;
        if inst.op == Op::Load {
            pointers.footprint(inst).reads.iter().for_each(|&own| spread.pass(cell(own), scope.result(site)));
        } else if inst.op.is_store() {
            let written = pointers.footprint(inst).writes.iter();
            let read = written.flat_map(|&own| pointers.memory.overlapping(own, Access::FLOATS));
            read.for_each(|own| spread.pass(scope.arg(site, 1), cell(own)));
        } else if inst.op.is_pure() && activity.is_active_float(scope.result(site)) {
            let constants = Vec::from_iter(inst.args.iter().map(|&arg| scope.values(site).as_float(arg)));
            spread.compute(scope, site, &constants);
            let Some(point) = singularities::point(inst.op) else { continue };
            let argument = scope.arg(site, point.argument);
            if activity.is_varied(argument) && (point.at != Some(0.0) || signs[argument] > harmless) {
                for &growth in singularities::growths(inst.op, &constants, degree) {
                    let mark = (scope.result(site), growth);
                    spread.mark(mark, Some(inst.id));
                    sources.extend(may_be_cancelled_later(spec).then_some((mark, inst.id)));
                    if growth == Growth::Root
                        && may_be_cancelled_earlier(spec, inst.op)
                        && flat_zeros.has(argument)
                    {
                        found.insert(inst.id);
                    }
                }
            }
        }
    }
    let Spread { edges, mut cancelled, .. } = spread;
    for (from, to) in edges.into_iter().rev() {
        cancelled.extend(cancelled.contains(&to).then_some(from));
    }
    found.extend(sources.into_iter().filter(|(mark, _)| cancelled.contains(mark)).map(|(_, id)| id));
    found
}

#[derive(Default)]
struct Spread {
    /// With the operation that it comes from, if there is only one.
    marks: FxHashMap<Mark, Option<InstId>>,
    edges: Vec<(Mark, Mark)>,
    cancelled: FxHashSet<Mark>,
}

impl Spread {
    fn mark(&mut self, mark: Mark, origin: Option<InstId>) {
        let known = self.marks.entry(mark).or_insert(origin);
        *known = known.filter(|_| *known == origin);
    }

    fn flow(&mut self, from: Mark, to: Mark) {
        if let Some(&origin) = self.marks.get(&from) {
            self.mark(to, origin);
            self.edges.push((from, to));
        }
    }

    fn pass(&mut self, from: Node, to: Node) {
        Growth::ALL.into_iter().for_each(|growth| self.flow((from, growth), (to, growth)));
    }

    fn compute(&mut self, scope: &Scope, site: Site, constants: &[Option<f64>]) {
        let op = site.inst.op;
        for (index, growth) in (0..constants.len()).flat_map(|index| Growth::ALL.map(|own| (index, own))) {
            let mark = (scope.arg(site, index), growth);
            if !self.marks.contains_key(&mark) {
                continue;
            }
            match singularities::fate(growth, op, index, constants) {
                _ if growth == Growth::Root && index < 2 && self.are_roots_joined(scope, site) => {
                    self.cancelled.insert(mark);
                }
                Fate::Cancels => _ = self.cancelled.insert(mark),
                Fate::Becomes(next) => self.flow(mark, (scope.result(site), next)),
                Fate::Ends => {}
            }
        }
    }

    /// Two roots may make a square, and two functions of one root may have opposite slopes.
    fn are_roots_joined(&self, scope: &Scope, site: Site) -> bool {
        use BinaryOp::*;
        let origin = |index: usize| self.marks.get(&(scope.arg(site, index), Growth::Root));
        match site.inst.op {
            Op::Binary(Mul | Div) | Op::Math(Math::Fma) => origin(0).is_some() && origin(1).is_some(),
            Op::Binary(Add | Sub) => matches!(origin(0), Some(Some(_))) && origin(0) == origin(1),
            _ => false,
        }
    }
}
