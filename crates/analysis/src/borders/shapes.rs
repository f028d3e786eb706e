//! Tells from its shape when a comparison is next to its border: at a tie, and for some shapes sooner.

use std::cell::RefCell;
use std::rc::Rc;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::BorderKind;
use super::dependence::{Dependence, ends_program, locals_at};
use super::shifts::cancelling;
use crate::definitions::{Definitions, Finished};
use crate::outcomes::outcomes_before;
use crate::program::scope::Scope;

/// A tolerance up to this stands for 0, and one up to `LOOSE` does if it ends a loop.
pub const NARROW: f64 = 1.1e-5;
const LOOSE: f64 = 2e-3;
/// How far the shape of an operand is followed.
const DEEPEST: usize = 12;

#[derive(Clone, Copy)]
pub struct Nearness {
    pub kind: BorderKind,
    /// It only picks one of the values that it compares.
    pub is_choice: bool,
    pub window: Option<Window>,
    /// The loop over which the gaps between its operands tell whether it is near.
    pub history: Option<InstId>,
}

#[derive(Clone, Copy)]
pub enum Window {
    /// The operand at `small` is within the other, in which `tolerance` is a factor of at most `widest`.
    AroundZero { small: usize, tolerance: Value, widest: f64 },
    /// The other operand is a constant next to 1 or -1, and this one is nearer still.
    AroundOne { operand: usize },
    /// One operand has this much added or taken away, to allow for rounding.
    Margin { width: Value },
    /// It asks whether this operand is a number, which that of a neighbour may be.
    NotFinite { operand: usize },
}

impl Nearness {
    const CHOICE: Nearness = Nearness { is_choice: true, ..Nearness::tie(BorderKind::Order) };

    const fn tie(kind: BorderKind) -> Nearness {
        Nearness { kind, is_choice: false, window: None, history: None }
    }
}

/// What is known of one loop.
struct Feedback {
    inside: FxHashSet<Value>,
    /// Within an iteration: what decides whether there is another.
    ending: FxHashSet<Value>,
    /// Each variable that an iteration may leave as it is, or that has no derivative, with what sets it.
    steered: Vec<(Value, FxHashSet<Value>)>,
}

pub(super) struct Shapes<'a> {
    scope: &'a Scope<'a>,
    definitions: Finished<'a>,
    is_varied: &'a dyn Fn(Value) -> bool,
    dependence: Dependence,
    seen: FxHashSet<Value>,
    /// The conditions of choices between their own operands, and those with other uses.
    choosing: FxHashSet<Value>,
    /// In a recursive function: what its calls depend on.
    passed_on: FxHashSet<Value>,
    loops: RefCell<FxHashMap<InstId, Rc<Feedback>>>,
}

impl<'a> Shapes<'a> {
    pub fn new(
        scope: &'a Scope,
        id: FuncId,
        is_varied: &'a dyn Fn(Value) -> bool,
        is_recursive: bool,
    ) -> Self {
        let definitions = Finished::new(scope.module, &scope.instances.functions[id]);
        let dependence = Dependence::of(scope.module, &definitions);
        let (mut choosing, mut passed) = (FxHashSet::default(), Vec::new());
        definitions.function.body.walk(&mut |inst| {
            if let (Op::Select, &[condition, one, other]) = (inst.op, &inst.args[..])
                && let Some((Op::Compare(_), compared)) = definitions.definition(condition)
                && (compared == [one, other] || compared == [other, one])
            {
                choosing.insert(condition);
            }
            let recurses = |arm: &Block| arm.insts.iter().any(|inner| inner.op == Op::Call(id));
            if is_recursive
                && (inst.op == Op::Call(id) || (inst.op == Op::If && inst.blocks.iter().all(recurses)))
            {
                passed.extend(&inst.args);
            }
        });
        let (seen, passed_on) =
            (dependence.seen(&cancelling(&definitions)), dependence.behind(passed, &|_| true));
        Shapes {
            scope,
            definitions,
            is_varied,
            dependence,
            seen,
            choosing,
            passed_on,
            loops: RefCell::default(),
        }
    }

    pub fn matters(&self, value: Value) -> bool {
        self.seen.contains(&value)
    }

    /// The arm that goes on, if the other ends the program and the condition tests a differentiated value.
    pub fn domain_check(&self, branch: &Inst) -> Option<usize> {
        let ending = branch.blocks.iter().position(|arm| ends_program(self.scope.module, arm))?;
        let values = self.definitions.values();
        let is_truth = |value: Value| values.ty(value) == Ty::BOOL;
        let tested = self.dependence.behind(vec![branch.args[0]], &is_truth);
        tested
            .into_iter()
            .any(|value| values.ty(value).is_float() && (self.is_varied)(value))
            .then_some(1 - ending)
    }

    /// None if no border of it can change a derivative. `loops` are those around it, from the outermost.
    pub fn of_comparison(&self, inst: &Inst, loops: &[&Inst]) -> Option<Nearness> {
        let (values, result) = (self.definitions.values(), inst.result());
        let is_huge =
            |&arg: &Value| values.as_float(arg).is_some_and(|number| number.abs() >= f64::from(f32::MAX));
        if !self.matters(result) {
            return None;
        }
        if inst.args[0] == inst.args[1] || inst.args.iter().any(is_huge) {
            let window = Some(Window::NotFinite { operand: usize::from(is_huge(&inst.args[0])) });
            return (!self.choosing.contains(&result))
                .then_some(Nearness { window, ..Nearness::tie(BorderKind::Window) });
        }
        if matches!(inst.op, Op::Compare(Comparison::Eq | Comparison::Ne)) {
            return Some(Nearness::tie(BorderKind::Equality));
        }
        if self.choosing.contains(&result) {
            return Some(Nearness::CHOICE);
        }
        let ends =
            |own: &&&Inst| self.feedback(own).ending.contains(&result) && !self.ends_if_large(inst, own);
        let ended = loops.iter().rev().find(ends).map(|own| own.id);
        if let Some(window) = self.window(inst, if ended.is_some() { LOOSE } else { NARROW }) {
            let history = ended.filter(|_| matches!(window, Window::AroundZero { .. }));
            let kind = if history.is_some() { BorderKind::Convergence } else { BorderKind::Window };
            return Some(Nearness { window: Some(window), history, ..Nearness::tie(kind) });
        }
        if let Some(width) = inst.args.iter().find_map(|&arg| self.margin(arg)).filter(|_| ended.is_some()) {
            return Some(Nearness {
                window: Some(Window::Margin { width }),
                ..Nearness::tie(BorderKind::Convergence)
            });
        }
        // An error that is held against a limit steers a step's size, which the result is not.
        let is_limit = |small: usize| {
            self.is_magnitude(&self.definitions, inst.args[small], DEEPEST, false)
                && values.as_float(inst.args[1 - small]).is_some_and(|limit| limit != 0.0)
        };
        let searching = loops.iter().rev().find(|own| self.steers(inst, own)).map(|own| own.id);
        let is_search =
            (searching.is_some() || self.passed_on.contains(&result)) && !is_limit(0) && !is_limit(1);
        Some(match is_search {
            true => Nearness { history: searching, ..Nearness::tie(BorderKind::Search) },
            false => Nearness::tie(BorderKind::Order),
        })
    }

    /// Whether the loop surely ends once a magnitude exceeds a wide limit. It has then not converged, but left a region.
    fn ends_if_large(&self, test: &Inst, repeat: &Inst) -> bool {
        use Comparison::*;
        let is_wide = |bound| self.definitions.values().as_float(bound).is_some_and(|bound| bound > LOOSE);
        let is_large = match (test.op, is_wide(test.args[0]), is_wide(test.args[1])) {
            (Op::Compare(Gt | Ge), false, true) | (Op::Compare(Lt | Le), true, false) => true,
            (Op::Compare(Lt | Le), false, true) | (Op::Compare(Gt | Ge), true, false) => false,
            _ => return false,
        };
        let is_magnitude =
            |&arg: &Value| !is_wide(arg) && self.is_magnitude(&self.definitions, arg, DEEPEST, false);
        let body = &repeat.blocks[0];
        test.args.iter().any(is_magnitude)
            && outcomes_before(body, test.id).is_some_and(|before| {
                let outcomes = [before, vec![(test.result(), is_large)]].concat();
                self.definitions.truth_given(body.yields[0], &outcomes) == Some(false)
            })
    }

    fn window(&self, inst: &Inst, widest: f64) -> Option<Window> {
        let values = self.definitions.values();
        (0..2).find_map(|small| {
            let (operand, bound) = (inst.args[small], inst.args[1 - small]);
            let constant = values.as_float(bound).map(f64::abs);
            if constant.is_some_and(|bound| bound != 1.0 && (bound - 1.0).abs() <= NARROW) {
                return Some(Window::AroundOne { operand: small });
            }
            let is_small = (self.is_varied)(operand)
                && (constant.is_some()
                    || self.is_magnitude(&self.definitions, operand, DEEPEST, widest == LOOSE));
            // The units of an error are not known, and it may have been divided by its tolerance.
            let is_error = widest == LOOSE
                && constant.is_some_and(|bound| bound != 0.0)
                && self.is_magnitude(&self.definitions, operand, DEEPEST, false);
            let tolerance =
                self.tolerance(bound, widest, DEEPEST).or(is_error.then_some(bound)).filter(|_| is_small)?;
            Some(Window::AroundZero { small, tolerance, widest })
        })
    }

    fn margin(&self, operand: Value) -> Option<Value> {
        let (Op::Binary(BinaryOp::Add | BinaryOp::Sub), &[_, width]) =
            self.definitions.definition(operand)?
        else {
            return None;
        };
        self.definitions.values().as_float(width).filter(|width| width.abs() <= NARROW).map(|_| width)
    }

    /// A sign that steers a loop is a search, as a comparison would be.
    pub fn of_kink(&self, inst: &Inst, loops: &[&Inst]) -> Nearness {
        let searching =
            loops.iter().rev().find(|own| inst.op == Op::Math(Math::Copysign) && self.steers(inst, own));
        searching.map_or(Nearness::CHOICE, |own| Nearness {
            history: Some(own.id),
            ..Nearness::tie(BorderKind::Search)
        })
    }

    /// A factor of the bound that has no derivative, and may be tiny.
    fn tolerance(&self, bound: Value, widest: f64, depth: usize) -> Option<Value> {
        if let Some(number) = self.definitions.values().as_float(bound) {
            return (number != 0.0 && number.abs() <= widest).then_some(bound);
        }
        let parts = match self.definitions.definition(bound) {
            Some((Op::Binary(BinaryOp::Mul | BinaryOp::Add) | Op::Math(Math::Fmax), parts)) => parts,
            Some((Op::Select, [_, parts @ ..])) => parts,
            // Further down it may be the floor of an error, as in `max(error, fabs(epsilon * sum))`.
            Some((Op::Math(Math::Fabs), parts)) if depth == DEEPEST => parts,
            _ => &[],
        };
        let within =
            parts.iter().filter(|_| depth > 0).filter_map(|&part| self.tolerance(part, widest, depth / 2));
        let best = within.max_by_key(|&part| self.definitions.values().is_constant(part));
        match best {
            Some(part) if (self.is_varied)(bound) || self.definitions.values().is_constant(part) => {
                Some(part)
            }
            _ => (!(self.is_varied)(bound)).then_some(bound),
        }
    }

    /// Whether it is a distance, a norm or a square. `if_unknown` is for what comes from memory or a caller.
    fn is_magnitude(&self, within: &Finished, value: Value, depth: usize, if_unknown: bool) -> bool {
        let Some(inst) = within.insts.get(&value).filter(|_| depth > 0) else {
            return if_unknown && !within.values().is_constant(value);
        };
        let any =
            |parts: &[Value]| parts.iter().any(|&part| self.is_magnitude(within, part, depth - 1, false));
        let position = inst.results.iter().position(|&result| result == value).unwrap_or(0);
        match inst.op {
            Op::Math(Math::Fabs | Math::Sqrt | Math::Hypot | Math::Hypot3) => true,
            Op::Binary(BinaryOp::Mul) if inst.args[0] == inst.args[1] => true,
            Op::Binary(BinaryOp::Add) | Op::Math(Math::Fmax) | Op::Select => {
                any(&inst.args[inst.args.len() - 2..])
            }
            Op::Binary(BinaryOp::Mul) | Op::Convert => any(&inst.args),
            Op::Binary(BinaryOp::Div) => any(&inst.args[..1]),
            Op::If | Op::For { .. } | Op::Loop { .. } | Op::Team => {
                any(&Vec::from_iter(inst.blocks.iter().map(|block| inst.yielded(block)[position])))
            }
            Op::Call(callee) => {
                let callee = Finished::new(self.scope.module, &self.scope.instances.functions[callee]);
                self.is_magnitude(&callee, callee.function.body.yields[position], depth / 2, if_unknown)
            }
            Op::Load => if_unknown,
            _ => false,
        }
    }

    /// Whether the test depends on a variable of the loop that it sets blindly, as a bracket is.
    fn steers(&self, test: &Inst, around: &Inst) -> bool {
        let feedback = self.feedback(around);
        let mut steered =
            feedback.steered.iter().filter(|(_, sources)| sources.contains(&test.result())).peekable();
        steered.peek().is_some() && {
            let is_within = |value| {
                let is_address = self.definitions.base(value).is_some();
                is_address || (feedback.inside.contains(&value) && !around.carried().contains(&value))
            };
            let asked = self.dependence.behind(test.args.clone(), &is_within);
            steered.any(|(variable, _)| asked.contains(variable))
        }
    }

    fn feedback(&self, around: &Inst) -> Rc<Feedback> {
        let find = || {
            let (body, mut inside) = (&around.blocks[0], FxHashSet::default());
            body.for_each_definition(&mut |value| _ = inside.insert(value));
            let values = self.definitions.values();
            let is_within = |value| inside.contains(&value) && !around.carried().contains(&value);
            let is_logic = |value| inside.contains(&value) && !values.ty(value).is_float();
            let again = matches!(around.op, Op::Loop { .. }).then(|| body.yields[0]);
            let ending = self.dependence.behind(Vec::from_iter(again), &is_logic);
            let mut steered = Vec::new();
            for (&carried, &next) in around.carried().iter().zip(around.yielded(body)) {
                if values.ty(carried).is_float() {
                    let tests = match (self.is_varied)(carried) {
                        true => {
                            self.keeping(self.going_on(next, again), carried, DEEPEST).unwrap_or_default()
                        }
                        false => vec![next],
                    };
                    let is_followed =
                        |value| if (self.is_varied)(carried) { is_logic(value) } else { is_within(value) };
                    steered.push((carried, self.dependence.behind(tests, &is_followed)));
                }
            }
            body.walk(&mut |inst| {
                if inst.op == Op::Store
                    && values.ty(inst.args[1]).is_float()
                    && inside.contains(&inst.args[0])
                {
                    let chosen = locals_at(&self.definitions, inst.args[0]).into_iter();
                    steered.extend(
                        chosen.map(|local| (local, self.dependence.behind(vec![inst.args[0]], &is_logic))),
                    );
                }
            });
            Rc::new(Feedback { inside, ending, steered })
        };
        let known = self.loops.borrow().get(&around.id).cloned();
        known.unwrap_or_else(|| Rc::clone(self.loops.borrow_mut().entry(around.id).or_insert_with(find)))
    }

    /// What a loop yields if it goes on. That it keeps its variables when it ends steers nothing.
    fn going_on(&self, next: Value, again: Option<Value>) -> Value {
        match self.definitions.insts.get(&next) {
            Some(inst) if inst.op == Op::Select && Some(inst.args[0]) == again => inst.args[1],
            Some(inst) if inst.op == Op::If && Some(inst.args[0]) == again => {
                inst.blocks[0].yields[inst.results.iter().position(|&result| result == next).unwrap_or(0)]
            }
            _ => next,
        }
    }

    /// The conditions under which `next` is the variable as it was. None if it never is.
    fn keeping(&self, next: Value, variable: Value, depth: usize) -> Option<Vec<Value>> {
        if next == variable {
            return Some(Vec::new());
        }
        let inst = self.definitions.insts.get(&next).filter(|_| depth > 0)?;
        let position = inst.results.iter().position(|&result| result == next)?;
        let choices = match inst.op {
            Op::Select => [inst.args[1], inst.args[2]],
            Op::If => [0, 1].map(|arm| inst.blocks[arm].yields[position]),
            _ => return None,
        };
        let kept: Vec<_> =
            choices.into_iter().filter_map(|own| self.keeping(own, variable, depth - 1)).collect();
        (!kept.is_empty()).then(|| [vec![inst.args[0]], kept.concat()].concat())
    }
}
