//! Which numbers are positive, or at least not negative, by the way they are made.

use cranelift_entity::EntityRef;
use gradsmith_ir::*;

use crate::Access;
use crate::activity::flow::Activity;
use crate::aliasing::pointers::Pointers;
use crate::program::scope::{Node, Scope, Site, Step};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sign {
    Positive,
    NotNegative,
    Any,
}

/// One for each value. Data with no derivative counts as not negative, as a weight or a softening length is.
pub(super) fn find_signs(scope: &Scope, pointers: &Pointers, activity: &Activity) -> Vec<Sign> {
    let mut signs = Signs { scope, pointers, of: Vec::new(), has_changed: true };
    for (id, function) in &scope.instances.functions {
        signs.of.extend(function.values.all().map(|value| match function.values.as_float(value) {
            Some(number) if number > 0.0 => Sign::Positive,
            Some(number) if number < 0.0 => Sign::Any,
            _ if activity.is_varied(scope.first_node[id] + value.index()) => Sign::Positive,
            _ => Sign::NotNegative,
        }));
    }
    let is_input = |cell| pointers.inputs.contains(&pointers.object_of(cell));
    let of_cell = |cell| if is_input(cell) { Sign::Any } else { Sign::NotNegative };
    signs.of.extend((0..pointers.memory.cells.len()).map(of_cell));
    scope.request.parameters.iter().for_each(|&index| signs.widen(scope.parameter(index), Sign::Any));
    while std::mem::take(&mut signs.has_changed) {
        for step in &scope.steps {
            match *step {
                Step::Pass { from, to } if activity.is_varied(to) => signs.widen(to, signs.of[from]),
                Step::Pass { .. } => {}
                Step::Run(site) => signs.run(site, activity),
            }
        }
    }
    signs.of
}

struct Signs<'a> {
    scope: &'a Scope<'a>,
    pointers: &'a Pointers,
    /// The values, and then the cells.
    of: Vec<Sign>,
    has_changed: bool,
}

impl Signs<'_> {
    fn widen(&mut self, node: Node, sign: Sign) {
        self.has_changed |= sign > self.of[node];
        self.of[node] = self.of[node].max(sign);
    }

    fn run(&mut self, site: Site, activity: &Activity) {
        let (scope, pointers, inst) = (self.scope, self.pointers, site.inst);
        if !inst.blocks.is_empty() || matches!(inst.op, Op::Select | Op::Call(_)) {
            return;
        }
        let written = if inst.op.is_store() { self.of[scope.arg(site, 1)] } else { Sign::Any };
        if activity.carrier(scope, site).is_some_and(|carrier| activity.is_varied(carrier)) {
            for &cell in &pointers.footprint(inst).writes {
                for other in pointers.memory.overlapping(cell, Access::FLOATS) {
                    self.widen(scope.types.len() + other, written);
                }
            }
        }
        if !inst.results.is_empty() && activity.is_varied(scope.result(site)) {
            self.widen(scope.result(site), self.of_result(site));
        }
    }

    fn of_result(&self, site: Site) -> Sign {
        use {BinaryOp::*, Math::*};
        let (Inst { op, args, .. }, scope) = (site.inst, self.scope);
        let of = |index: usize| self.of[scope.arg(site, index)];
        let size = |index: usize| of(index).min(Sign::NotNegative);
        let is_even = |power: Value| scope.values(site).as_float(power).is_some_and(|own| own % 2.0 == 0.0);
        match op {
            Op::Load => {
                let cells = self.pointers.footprint(site.inst).reads.iter();
                cells.map(|&cell| self.of[scope.types.len() + cell]).max().unwrap_or(Sign::Any)
            }
            Op::Math(Exp | Exp2 | Cosh) => Sign::Positive,
            Op::Math(Fabs) => size(0),
            Op::Binary(Mul) if args[0] == args[1] => size(0),
            Op::Math(Pow) if is_even(args[1]) => size(0),
            Op::Math(Hypot | Hypot3) => size(0).min(size(1)),
            // A root is not taken as a size, for its argument may reach 0 with a slope.
            Op::Convert | Op::Math(Sqrt | Cbrt | Pow) => of(0),
            Op::Binary(Add) if of(0).max(of(1)) < Sign::Any => of(0).min(of(1)),
            Op::Binary(Mul | Div) | Op::Math(Fmin) => of(0).max(of(1)),
            Op::Math(Fmax) => of(0).min(of(1)),
            _ => Sign::Any,
        }
    }
}
