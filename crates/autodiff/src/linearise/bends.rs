//! The second order of a Hessian's one sweep. Each product of a tangent and a slope gets a *bend* beside it: the product
//! of that tangent and the slope's own.

use gradsmith_ir::*;
use gradsmith_partials::{self as partials, Term};
use rustc_hash::FxHashMap;

use super::relative;
use crate::duals::Duals;

/// How far back among an operation's operands its slopes may reach.
const DEEPEST_OPERAND: usize = 6;
/// No slope is a deeper formula in those.
const DEEPEST_SLOPE: usize = 24;

/// `tangent` is that of the instruction's result, to the first order.
pub(super) fn with_bends(duals: &mut Duals, inst: &Inst, tangent: Value) -> Value {
    let mut bender = Bender {
        duals,
        tangents: FxHashMap::default(),
        operands: FxHashMap::default(),
        finished: Vec::new(),
    };
    inst.args.iter().for_each(|&arg| bender.note_operand(arg, DEEPEST_OPERAND));
    let result = bender.duals.get(inst.result());
    bender.tangents.insert(result, Some(tangent));
    // The marker keeps later sums from being folded into its parts, which would then be bent again.
    let bent = bender.bent(tangent);
    let ty = duals.b.ty(bent);
    duals.b.value(Op::TANGENT, &[bent], ty)
}

struct Bender<'d, 'a> {
    duals: &'d mut Duals<'a>,
    /// For new numbers. None for one that has no tangent.
    tangents: FxHashMap<Value, Option<Value>>,
    /// The old value of each new one that the instruction is made of.
    operands: FxHashMap<Value, Value>,
    /// The operands' tangents, which have their bends already.
    finished: Vec<Value>,
}

impl Bender<'_, '_> {
    fn note_operand(&mut self, old: Value, depth: usize) {
        if !self.duals.ty(old).is_float() || !self.duals.is_active(old) {
            return;
        }
        let (number, tangent) = (self.duals.get(old), self.duals.dual(old));
        self.tangents.insert(number, Some(tangent));
        self.operands.insert(number, old);
        self.finished.push(tangent);
        if let Some(&(inst, _)) = self.duals.operations.get(&old).filter(|_| depth > 0) {
            inst.args.iter().for_each(|&arg| self.note_operand(arg, depth - 1));
        }
    }

    fn bent(&mut self, tangent: Value) -> Value {
        let definition = self.duals.b.definition(tangent).filter(|_| !self.finished.contains(&tangent));
        let Some((op, args)) = definition.map(|(op, args)| (op, args.to_vec())) else { return tangent };
        let (ty, mut bent) = (self.duals.b.ty(tangent), args.clone());
        let linear = match op {
            Op::Binary(BinaryOp::Add | BinaryOp::Sub) => 0..2,
            Op::Chain | Op::Binary(BinaryOp::Mul) | Op::Negate | Op::Convert => 0..1,
            Op::Select => 1..3,
            _ => return tangent,
        };
        linear.for_each(|position| bent[position] = self.bent(args[position]));
        let whole = self.duals.b.value(op, &bent, ty);
        let Some(of_slope) = (op == Op::Chain).then(|| self.tangent_of(args[1], DEEPEST_SLOPE)).flatten()
        else {
            return whole;
        };
        let bend = self.duals.b.value(Op::Batch(BatchOp::Bend), &[args[0], of_slope], ty);
        self.duals.b.add(whole, bend)
    }

    /// Of a part of a slope, to the first order.
    fn tangent_of(&mut self, number: Value, depth: usize) -> Option<Value> {
        if let Some(&known) = self.tangents.get(&number) {
            return known;
        }
        let (b, ty) = (&self.duals.b, self.duals.b.ty(number));
        let is_formula = |op| {
            matches!(op, Op::Binary(_) | Op::Negate | Op::Convert | Op::Select | Op::Math(_) | Op::Chain)
        };
        let (op, args) =
            b.definition(number).filter(|&(op, _)| ty.is_float() && is_formula(op) && depth > 0)?;
        let args = args.to_vec();
        let constants: Vec<Option<f64>> = args.iter().map(|&arg| b.values.as_float(arg)).collect();
        let mut sum = None;
        for (index, &arg) in args.iter().enumerate().filter(|&(index, _)| !partials::is_flat(op, index)) {
            let Some(tangent) = self.tangent_of(arg, depth - 1) else { continue };
            let divisor = self.operands.get(&arg).filter(|_| (op, index) == (Op::Binary(BinaryOp::Div), 1));
            let (change, b) = (divisor.and_then(|&old| relative::change(self.duals, old)), &mut self.duals.b);
            if let Some(change) = change {
                let taken = b.value(Op::Chain, &[change, number], ty);
                sum = Some(if let Some(sum) = sum { b.sub(sum, taken) } else { b.negate(taken) });
                continue;
            }
            let (tangent, yes) = (b.convert(tangent, ty), b.bool(true));
            let slope = match op {
                Op::Math(math) if !partials::is_known(math, index) => partials::Slope::Times(f64::NAN.into()),
                _ => partials::slope(op, index, &constants),
            };
            let term = slope.apply(b, tangent, ty, &mut |term| match *term {
                Term::Arg(index) => Some(args[index]),
                Term::Result => Some(number),
                Term::IsLastSweep => Some(yes),
                _ => None,
            });
            sum = Some(sum.map_or(term, |sum| b.add(sum, term)));
        }
        self.tangents.insert(number, sum);
        sum
    }
}
