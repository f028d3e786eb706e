//! Pure operations: the tangent of a number from the table of partials, and the shadow of an address.

use gradsmith_ir::*;
use gradsmith_partials::{self as partials, Term, range};

use super::{bends, relative};
use crate::duals::Duals;

/// Bounds the tests that each step of a long product gets.
const DEEPEST_FACTOR: usize = 6;

pub(super) fn pure<'a>(duals: &mut Duals<'a>, inst: &'a Inst) {
    if matches!(inst.op, Op::Graft | Op::SPOIL) && duals.context.is_last_sweep() {
        let value = duals.get(inst.args[0]);
        duals.set(inst.result(), value);
        note_choice(duals, inst);
    } else {
        duals.copy(inst);
    }
    let (result, ty) = (inst.result(), duals.ty(inst.result()));
    if !duals.is_active(result) {
        return;
    }
    let mut args = duals.get_all(&inst.args);
    let dual = if inst.op == Op::Select {
        let (then, otherwise) = (duals.dual(inst.args[1]), duals.dual(inst.args[2]));
        duals.b.value(Op::Select, &[args[0], then, otherwise], ty.unqualified())
    } else if ty.is_pointer() {
        args[0] = duals.dual(inst.args[0]);
        duals.b.value(inst.op, &args, ty.unqualified())
    } else {
        let first = duals.b.values.next_value();
        let mut tangent = Operation::new(duals, inst).tangent(duals);
        if duals.context.request.recipe.is_curved() {
            tangent = bends::with_bends(duals, inst, tangent);
        }
        duals.operations.insert(result, (inst, duals.b.depth()));
        duals
            .provenance
            .slopes
            .extend((first.as_u32()..duals.b.values.next_value().as_u32()).map(Value::from_u32));
        tangent
    };
    duals.set_dual(result, dual);
}

/// Which piece a kink takes is only a part of its slope, so the reverse sweep may work that out from the operands.
fn note_choice(duals: &mut Duals, inst: &Inst) {
    let last = duals.get(inst.args[inst.args.len() - 1]);
    let mut pending = match duals.b.definition(last) {
        _ if inst.op == Op::SPOIL => vec![last],
        Some((Op::Select, &[choice, ..]) | (Op::Binary(BinaryOp::Mul), &[_, choice])) => vec![choice],
        _ => return,
    };
    while let Some(value) = pending.pop() {
        // Whether a tie lasts may rest on the original's own branches, which must not be worked out again.
        let parts = match duals.b.definition(value) {
            Some((Op::Select, &[truth, one, other]))
                if [one, other].iter().all(|&own| duals.b.values.is_constant(own)) =>
            {
                vec![truth]
            }
            Some((Op::SIDE | Op::Binary(BinaryOp::Or), args)) => args[..2].to_vec(),
            Some((Op::Binary(BinaryOp::And), &[tie, _])) => vec![tie],
            Some((Op::Compare(_), _)) => Vec::new(),
            _ => continue,
        };
        duals.provenance.choices.insert(value);
        pending.extend(parts);
    }
}

struct Operation<'a> {
    inst: &'a Inst,
    ty: Ty,
    /// These are new values.
    args: Vec<Value>,
    result: Value,
    is_last_sweep: Value,
    constants: Vec<Option<f64>>,
}

impl<'a> Operation<'a> {
    fn new(duals: &mut Duals, inst: &'a Inst) -> Operation<'a> {
        let (args, result) = (duals.get_all(&inst.args), duals.get(inst.result()));
        let constants = args.iter().map(|&arg| duals.b.values.as_float(arg)).collect();
        let is_last_sweep = duals.b.bool(!duals.context.needs_next_order());
        Operation { inst, ty: duals.ty(inst.result()), args, result, is_last_sweep, constants }
    }

    fn leaf(&self, term: &Term) -> Option<Value> {
        match *term {
            Term::Arg(index) => Some(self.args[index]),
            Term::Result => Some(self.result),
            Term::IsLastSweep => Some(self.is_last_sweep),
            _ => None,
        }
    }

    fn tangent(&self, duals: &mut Duals) -> Value {
        let Inst { op, args, .. } = self.inst;
        let whole = relative::tangent(duals, self.inst).or_else(|| Some((1, self.of_quotient(duals)?)));
        if let Some((index, whole)) = whole {
            return self.stop_infinities(duals, index, whole);
        }
        let is_square = *op == Op::Binary(BinaryOp::Mul) && args[0] == args[1];
        let mut sum = None;
        for (index, &arg) in args.iter().enumerate().skip(usize::from(is_square)) {
            if !duals.is_active(arg) || partials::is_flat(*op, index) {
                continue;
            }
            let (tangent, b) = (duals.dual(arg), &mut duals.b);
            let tangent = b.convert(tangent, self.ty);
            let slope = partials::slope(*op, index, &self.constants);
            let term = slope.apply(b, tangent, self.ty, &mut |term| self.leaf(term));
            let term = if is_square { b.with_number(BinaryOp::Mul, term, 2) } else { term };
            let term = self.stop_infinities(duals, index, term);
            sum = Some(sum.map_or(term, |sum| duals.b.add(sum, term)));
        }
        sum.expect("an active result has an active argument")
    }

    /// Both slopes of a quotient have the factor `1 / y`, so it is applied once.
    fn of_quotient(&self, duals: &mut Duals) -> Option<Value> {
        let (Op::Binary(BinaryOp::Div), &[x, y]) = (self.inst.op, &self.inst.args[..]) else { return None };
        (duals.is_active(x) && duals.is_active(y)).then(|| {
            let (d_x, d_y, b) = (duals.dual(x), duals.dual(y), &mut duals.b);
            let taken = b.value(Op::Chain, &[d_y, self.result], self.ty);
            let rest = b.sub(d_x, taken);
            partials::slope(self.inst.op, 0, &self.constants)
                .apply(b, rest, self.ty, &mut |term| self.leaf(term))
        })
    }

    /// Drops an argument's term where the result does not depend on it, if an infinity could make that NaN.
    fn stop_infinities(&self, duals: &mut Duals, index: usize, term: Value) -> Value {
        let (Inst { op, args, .. }, facts) = (self.inst, duals.context.facts);
        let mut constants = Vec::new();
        if let Some(other) = range::silencer(*op, index)
            && facts.infinities(duals.id, self.inst.result()).by_slope
        {
            constant_factors(duals, args[other], DEEPEST_FACTOR, &mut constants);
        }
        let mut factors = duals.get_all(&constants);
        let infinities = facts.infinities(duals.id, args[index]);
        if infinities.by_overflow
            && let Some(factor) = range::saturation(*op, index, &self.constants)
        {
            let is_no_pole = if infinities.by_pole {
                has_overflowed(duals, args[index], DEEPEST_FACTOR)
            } else {
                duals.b.bool(true)
            };
            let (factor, one) = (
                factor.build(&mut duals.b, self.ty, &mut |term| self.leaf(term)),
                duals.b.number(self.ty, 1),
            );
            factors.push(duals.b.select(is_no_pole, factor, one));
        }
        let b = &mut duals.b;
        factors.into_iter().fold(term, |term, factor| {
            let [zero, nothing] = [b.ty(factor), self.ty].map(|ty| b.number(ty, 0));
            let vanishes = b.compare(Comparison::Eq, factor, zero);
            b.select(vanishes, nothing, term)
        })
    }
}

/// A test of whether a term or a factor of an old value has overflowed, from an argument that is no pole.
fn has_overflowed(duals: &mut Duals, value: Value, depth: usize) -> Value {
    let never = duals.b.bool(false);
    let Some(&(inst, _)) = duals.operations.get(&value).filter(|_| depth > 0) else { return never };
    match inst.op {
        Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) | Op::Negate | Op::Convert => {
            inst.args.iter().fold(never, |any, &arg| {
                let own = has_overflowed(duals, arg, depth - 1);
                duals.b.binary(BinaryOp::Or, any, own)
            })
        }
        op if range::overflows(op) => {
            let (ty, parts) = (duals.ty(value), duals.get_all(&[value, inst.args[0]]));
            let b = &mut duals.b;
            let [size, argument] = [0, 1].map(|part| b.value(Op::Math(Math::Fabs), &[parts[part]], ty));
            let zero = b.number(ty, 0);
            // The size is infinite if doubling leaves it as it is, and it is above the argument's.
            let twice = b.add(size, size);
            let tests = [
                (Comparison::Eq, twice, size),
                (Comparison::Gt, size, argument),
                (Comparison::Gt, argument, zero),
            ];
            let tests = tests.map(|(comparison, left, right)| b.compare(comparison, left, right));
            tests[1..].iter().fold(tests[0], |all, &test| b.binary(BinaryOp::And, all, test))
        }
        _ => never,
    }
}

/// Finds old values with no derivative, any of which makes this one 0 by being 0.
fn constant_factors(duals: &Duals, value: Value, depth: usize, found: &mut Vec<Value>) {
    if !duals.is_active(value) {
        found.extend((!found.contains(&value)).then_some(value));
    } else if let Some((inst, _)) = duals.operations.get(&value).filter(|_| depth > 0) {
        for &factor in &inst.args[..range::factors(inst.op)] {
            constant_factors(duals, factor, depth - 1, found);
        }
    }
}
