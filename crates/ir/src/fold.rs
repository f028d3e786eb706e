//! Constant folding and algebraic identities. None changes a floating-point result by a bit.

use crate::BinaryOp::*;
use crate::*;

impl Builder<'_> {
    pub(crate) fn fold(&mut self, op: Op, args: &[Value], ty: Ty) -> Option<Value> {
        match op {
            _ if ty.is_runtimes() => None,
            Op::Binary(op) if ty.is_float() => self.fold_float(op, args[0], args[1], ty),
            Op::Binary(op) => self.fold_integer(op, args[0], args[1], ty),
            Op::Compare(comparison) => self.fold_comparison(comparison, args[0], args[1]),
            Op::Convert => self.fold_conversion(args[0], ty).or_else(|| self.fold_grid_step(args[0], ty)),
            Op::Select => self.fold_select(args[0], args[1], args[2], ty),
            Op::Negate => match (self.values.constant(args[0]), self.definition(args[0])) {
                (Some(&Const::Int(number)), _) => Some(self.int(ty, number.wrapping_neg())),
                (Some(&Const::Float(bits)), _) => Some(self.float(ty, -f64::from_bits(bits))),
                (_, Some((Op::Negate, &[inner]))) => Some(inner),
                _ => None,
            },
            Op::Not => match (self.values.as_int(args[0]), self.definition(args[0])) {
                (Some(truth), _) => Some(self.bool(truth == 0)),
                (_, Some((Op::Not, &[inner]))) => Some(inner),
                _ => None,
            },
            Op::Chain => self.fold_chain(args[0], args[1]),
            Op::Math(Math::Pow) if self.values.as_float(args[1]) == Some(1.0) => Some(args[0]),
            Op::Math(Math::Pow) if self.values.as_float(args[1]) == Some(2.0) => {
                Some(self.mul(args[0], args[0]))
            }
            Op::Decay => match self.definition(args[0]) {
                Some((Op::Convert, &[source])) if self.ty(source).is_pointer() => {
                    Some(self.convert(source, ty))
                }
                _ => None,
            },
            Op::View(bytes) => self.fold_view(args[0], bytes, ty),
            Op::Displace => {
                let bytes = i32::try_from(self.values.as_int(args[1])?).ok()?;
                Some(self.value(Op::View(bytes), &args[..1], ty))
            }
            Op::Detach | Op::StandIn(StandInOp::Withheld) if self.values.is_constant(args[0]) => {
                Some(args[0])
            }
            Op::Graft if args[0] == args[1] => Some(args[0]),
            Op::Graft if self.values.is_constant(args[1]) => Some(self.value(Op::Detach, &args[..1], ty)),
            Op::StandIn(StandInOp::IsActive) if self.values.is_constant(args[0]) => Some(self.bool(false)),
            Op::Index => self.fold_index(args[0], args[1]),
            Op::Distance if args[0] == args[1] => Some(self.int(ty, 0)),
            Op::Distance => match self.definition(args[0]) {
                Some((Op::Index, &[start, count])) if start == args[1] => Some(self.convert(count, ty)),
                _ => None,
            },
            _ => None,
        }
    }

    /// `i += blockDim.x * gridDim.x` adds as unsigned. As `int` it is the same for any index, and counts a loop.
    fn fold_grid_step(&mut self, sum: Value, ty: Ty) -> Option<Value> {
        let (Op::Binary(Add), &[widened, step]) = self.definition(sum)? else { return None };
        let (Op::Convert, &[counter]) = self.definition(widened)? else { return None };
        let (op, args) = self.definition(step)?;
        (ty == Ty::INT && self.ty(counter) == ty && self.is_of_launch(op, args)).then(|| {
            let step = self.convert(step, ty);
            self.add(counter, step)
        })
    }

    /// A view goes back to the whole object, so that equal addresses are one value.
    fn fold_view(&mut self, pointer: Value, bytes: i32, ty: Ty) -> Option<Value> {
        let pointee = self.ty(pointer).pointee();
        if bytes == 0 && pointee.unqualified() == ty.pointee().unqualified() {
            return Some(pointer);
        }
        let (whole, offset) = match self.definition(pointer)? {
            (Op::View(offset), &[whole]) => (whole, offset),
            (Op::Field(index), &[whole]) if !self.types().record(self.ty(whole).pointee())?.is_union => {
                (whole, self.types().field(self.ty(whole).pointee(), index).offset as i32)
            }
            _ => return None,
        };
        Some(self.value(Op::View(offset + bytes), &[whole], ty))
    }

    fn fold_float(&mut self, op: BinaryOp, left: Value, right: Value, ty: Ty) -> Option<Value> {
        match (op, self.values.as_float(left), self.values.as_float(right)) {
            (Mul | Div, _, Some(1.0)) => Some(left),
            (Mul, Some(1.0), _) => Some(right),
            (Sub, _, Some(zero)) if zero.to_bits() == 0 => Some(left),
            (Mul, _, Some(-1.0)) => Some(self.negate(left)),
            (Mul, Some(-1.0), _) => Some(self.negate(right)),
            (_, Some(a), Some(b)) if ty != Ty::LONG_DOUBLE => {
                let result = [a + b, a - b, a * b, a / b][op as usize];
                Some(self.float(ty, result))
            }
            (Add | Sub, _, Some(shift))
                if self.is_shifted_to_round(left, if op == Add { -shift } else { shift }) =>
            {
                let rounded = self.value(Op::Detach, &[left], ty);
                Some(self.binary(op, rounded, right))
            }
            (Add | Sub, ..) => match self.definition(right) {
                Some((Op::Negate, &[inner])) => {
                    Some(self.binary(if op == Add { Sub } else { Add }, left, inner))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Math libraries round, to integers or to a table's steps, by adding a huge number and taking it away again.
    fn is_shifted_to_round(&self, sum: Value, shift: f64) -> bool {
        // Numbers that would round a `float` more finely are ordinary offsets too.
        let exponents = if self.ty(sum) == Ty::FLOAT { 23..=23 } else { 40..=63 };
        let number = |value: Value| self.values.as_float(value);
        let is_shifted = match self.definition(sum) {
            Some((Op::Binary(Add), &[one, other])) => [number(one), number(other)].contains(&Some(shift)),
            Some((Op::Binary(Sub), &[_, taken])) => number(taken) == Some(-shift),
            _ => false,
        };
        is_shifted
            && exponents
                .into_iter()
                .any(|power| [1.0, 1.5].contains(&(shift.abs() / (1_u64 << power) as f64)))
    }

    fn fold_chain(&mut self, derivative: Value, slope: Value) -> Option<Value> {
        if self.values.as_float(derivative) == Some(0.0) {
            return Some(derivative);
        }
        let is_finite = match self.definition(slope) {
            Some((Op::Convert, &[source])) => !self.ty(source).is_float(),
            _ => self.values.as_float(slope).is_some_and(f64::is_finite),
        };
        (is_finite || self.values.as_float(derivative).is_some()).then(|| self.mul(derivative, slope))
    }

    fn fold_integer(&mut self, op: BinaryOp, left: Value, right: Value, ty: Ty) -> Option<Value> {
        let signed = self.types().is_signed(ty);
        match (op, self.values.as_int(left), self.values.as_int(right)) {
            (_, Some(a), Some(b)) => Some(self.int(ty, evaluate(op, a, b, signed)?)),
            (Add | Or | Xor, Some(0), _) | (Mul, Some(1), _) | (Mul | And, _, Some(0)) => Some(right),
            (Add | Sub | Or | Xor | Shl | Shr, _, Some(0))
            | (Mul | Div, _, Some(1))
            | (Mul | And, Some(0), _) => Some(left),
            (And, Some(1), _) | (Or, _, Some(1)) if ty == Ty::BOOL => Some(right),
            (Or, Some(1), _) | (And, _, Some(1)) if ty == Ty::BOOL => Some(left),
            (And | Or, ..) if left == right => Some(left),
            (And | Or, ..) if self.are_opposite(left, right) || self.are_opposite(right, left) => {
                Some(self.bool(op == Or))
            }
            (Sub, ..) if left == right => Some(self.int(ty, 0)),
            (Rem, _, Some(1)) => Some(self.int(ty, 0)),
            (Add | Sub, _, Some(outer)) => {
                let (base, inner) = self.constant_offset(left)?;
                let total = self
                    .types()
                    .wrap(ty, if op == Add { inner.wrapping_add(outer) } else { inner.wrapping_sub(outer) });
                let small = inner.unsigned_abs() < 1 << 20 && outer.unsigned_abs() < 1 << 20;
                small.then(|| self.with_number(if total < 0 { Sub } else { Add }, base, total.abs()))
            }
            (Sub, ..) => match self.definition(left)? {
                (Op::Binary(Add), &[a, b]) if a == right => Some(b),
                (Op::Binary(Add), &[a, b]) if b == right => Some(a),
                _ => None,
            },
            _ => None,
        }
    }

    fn are_opposite(&self, condition: Value, other: Value) -> bool {
        self.definition(other) == Some((Op::Not, &[condition]))
    }

    /// Splits `base + 3` or `base - 3` in two.
    fn constant_offset(&self, value: Value) -> Option<(Value, i64)> {
        match self.definition(value)? {
            (Op::Binary(Add), &[base, offset]) => Some((base, self.values.as_int(offset)?)),
            (Op::Binary(Sub), &[base, offset]) => Some((base, self.values.as_int(offset)?.wrapping_neg())),
            _ => None,
        }
    }

    fn fold_comparison(&mut self, comparison: Comparison, left: Value, right: Value) -> Option<Value> {
        let ty = self.ty(left);
        let unsigned = self.types().integer(ty).is_some() && !self.types().is_signed(ty);
        let truth = match (self.values.constant(left), self.values.constant(right)) {
            (Some(&Const::Int(a)), Some(&Const::Int(b))) if unsigned => comparison.holds(a as u64, b as u64),
            (Some(Const::Int(a)), Some(Const::Int(b))) => comparison.holds(a, b),
            (Some(&Const::Float(a)), Some(&Const::Float(b))) => {
                comparison.holds(f64::from_bits(a), f64::from_bits(b))
            }
            (Some(&Const::Function(a)), Some(&Const::Function(b))) => {
                match [a, b].map(|id| &self.module.declarations[id].symbol) {
                    [Some(a), Some(b)] => comparison.holds(a, b),
                    _ => comparison.holds(a, b),
                }
            }
            (Some(&Const::Global(a)), Some(&Const::Global(b))) if a != b => {
                comparison.holds(self.module.globals[a].vtable()?, self.module.globals[b].vtable()?)
            }
            (Some(Const::Function(_) | Const::Global(_) | Const::String(_)), Some(Const::Int(0))) => {
                comparison.holds(1, 0)
            }
            (_, Some(Const::Int(0))) if unsigned && matches!(comparison, Comparison::Lt | Comparison::Ge) => {
                comparison == Comparison::Ge
            }
            (Some(Const::Int(0)), _) if unsigned && matches!(comparison, Comparison::Gt | Comparison::Le) => {
                comparison == Comparison::Le
            }
            (_, Some(Const::Int(0))) if unsigned && matches!(comparison, Comparison::Gt | Comparison::Le) => {
                let equivalent = if comparison == Comparison::Gt { Comparison::Ne } else { Comparison::Eq };
                return Some(self.compare(equivalent, left, right));
            }
            _ if left == right && !ty.is_float() => comparison.holds(0, 0),
            _ => return None,
        };
        Some(self.bool(truth))
    }

    fn fold_conversion(&mut self, value: Value, to: Ty) -> Option<Value> {
        let (from, types) = (self.ty(value), self.types());
        if from.unqualified() == to.unqualified() {
            return Some(value);
        }
        if to == Ty::BOOL {
            if let Some((Op::Convert, &[source])) = self.definition(value)
                && self.ty(source) == Ty::BOOL
            {
                return Some(source);
            }
            let zero = self.number(from, 0);
            return Some(self.compare(Comparison::Ne, value, zero));
        }
        match self.values.constant(value) {
            Some(Const::Undefined) => return Some(self.undefined(to)),
            Some(&Const::Int(number))
                if to.is_float()
                    && (0..1 << 53).contains(&if types.is_signed(from) {
                        number.saturating_abs()
                    } else {
                        number
                    }) =>
            {
                return Some(self.float(to, number as f64));
            }
            Some(&Const::Int(number)) if types.integer(to).is_some() || (to.is_pointer() && number == 0) => {
                return Some(self.int(to, number));
            }
            Some(&Const::Float(bits)) if to.is_float() => return Some(self.float(to, f64::from_bits(bits))),
            Some(&Const::Float(bits)) if f64::from_bits(bits).abs() < 1e15 => {
                return Some(self.int(to, f64::from_bits(bits) as i64));
            }
            _ => {}
        }
        let (Op::Convert, &[source]) = self.definition(value)? else { return None };
        let original = self.ty(source);
        let skippable = match (types.integer(original), types.integer(from), types.integer(to)) {
            (Some((first, first_signed)), Some((middle, middle_signed)), Some((last, _))) => {
                middle >= last || (middle > first && (middle_signed || !first_signed))
            }
            _ => original.is_pointer() && from.is_pointer() && to.is_pointer(),
        };
        skippable.then(|| self.convert(source, to))
    }

    fn fold_select(&mut self, condition: Value, then: Value, otherwise: Value, ty: Ty) -> Option<Value> {
        if let Some(truth) = self.values.as_int(condition) {
            return Some(if truth != 0 { then } else { otherwise });
        }
        if then == otherwise || self.values.is_undefined(otherwise) {
            return Some(then);
        }
        if self.values.is_undefined(then) {
            return Some(otherwise);
        }
        if let Some((Op::Not, &[inner])) = self.definition(condition) {
            return Some(self.select(inner, otherwise, then));
        }
        if ty != Ty::BOOL {
            return None;
        }
        let (op, negated, other) = match (self.values.as_int(then), self.values.as_int(otherwise)) {
            (Some(1), _) => (Or, false, otherwise),
            (Some(_), _) => (And, true, otherwise),
            (_, Some(0)) => (And, false, then),
            (_, Some(_)) => (Or, true, then),
            _ => return None,
        };
        let condition = if negated { self.not(condition) } else { condition };
        Some(self.binary(op, condition, other))
    }

    fn fold_index(&mut self, pointer: Value, offset: Value) -> Option<Value> {
        if self.values.as_int(offset) == Some(0) {
            return Some(pointer);
        }
        if let Some(number) = self.values.as_int(offset).filter(|_| self.ty(offset) != Ty::LONG) {
            let offset = self.int(Ty::LONG, number);
            return Some(self.index(pointer, offset));
        }
        // An `int` that was widened for `operator[]` names the same element as it is.
        if let Some((Op::Convert, &[narrow])) = self.definition(offset)
            && matches!(self.types().def(self.ty(narrow)), Some(TypeDef::Int { bytes: 4.., .. }))
            && self.types().size(self.ty(offset)) == 8
            && (self.types().size(self.ty(narrow)) == 4 || self.types().is_signed(self.ty(narrow)))
        {
            return Some(self.index(pointer, narrow));
        }
        let (Op::Index, &[base, first]) = self.definition(pointer)? else { return None };
        let total = self.values.as_int(first)?.wrapping_add(self.values.as_int(offset)?);
        let total = self.int(Ty::LONG, total);
        Some(self.index(base, total))
    }
}

fn evaluate(op: BinaryOp, a: i64, b: i64, signed: bool) -> Option<i64> {
    let shift = u32::try_from(b).ok();
    match op {
        Add => Some(a.wrapping_add(b)),
        Sub => Some(a.wrapping_sub(b)),
        Mul => Some(a.wrapping_mul(b)),
        Div if signed => a.checked_div(b),
        Rem if signed => a.checked_rem(b),
        Shr if signed => a.checked_shr(shift?),
        Div => (a as u64).checked_div(b as u64).map(|result| result as i64),
        Rem => (a as u64).checked_rem(b as u64).map(|result| result as i64),
        Shr => (a as u64).checked_shr(shift?).map(|result| result as i64),
        Shl => a.checked_shl(shift?),
        And => Some(a & b),
        Or => Some(a | b),
        Xor => Some(a ^ b),
    }
}
