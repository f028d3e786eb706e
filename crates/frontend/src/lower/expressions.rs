//! Expressions. A place or an object evaluates to its address, and a scalar to its value.

use gradsmith_ir::*;

use super::bit_fields::bits_of;
use super::calls::detach_at;
use super::{Lowered, Lowerer};
use crate::tree::{Expr, Kind, Order};

impl<'a> Lowerer<'a> {
    pub(super) fn value(&mut self, expr: &'a Expr) -> Lowered<Value> {
        match self.evaluate(expr)? {
            Some(value) => Ok(value),
            None => self.unsupported("this use of an expression of type `void`"),
        }
    }

    /// None for `void`.
    pub(super) fn evaluate(&mut self, expr: &'a Expr) -> Lowered<Option<Value>> {
        let here = self.pos(expr.at);
        let outer = std::mem::replace(&mut self.b.pos, here);
        let result = self.evaluate_here(expr)?;
        self.b.pos = outer;
        Ok(result)
    }

    /// The type of what `evaluate` returns.
    pub(super) fn result_type(&self, expr: &Expr) -> Ty {
        let ty = self.types[expr.ty];
        if expr.is_place || self.b.types().is_aggregate(ty) { ty.pointer() } else { ty }
    }

    fn evaluate_here(&mut self, expr: &'a Expr) -> Lowered<Option<Value>> {
        let ty = self.types[expr.ty];
        if let Kind::Unsupported(what) = &*expr.kind {
            return self.unsupported(what);
        }
        if !expr.is_place && self.b.types().is_aggregate(ty) {
            let address = self.variable(ty, None)?;
            self.initialise(address, expr)?;
            return Ok(Some(address));
        }
        if !expr.is_place {
            self.require_known(ty)?;
        }
        match &*expr.kind {
            Kind::Same(inner) => return self.evaluate(inner),
            Kind::Discard(inner) => drop(self.evaluate(inner)?),
            Kind::Comma { left, right } => {
                self.evaluate(left)?;
                return self.evaluate(right);
            }
            Kind::Conditional { condition, then, otherwise } => {
                return self.conditional(expr, condition, then, otherwise);
            }
            Kind::Share { id, value, body } => {
                self.share(*id, value)?;
                return self.evaluate(body);
            }
            Kind::MemberDefault(inner) => return self.as_member_default(|this| this.evaluate(inner)),
            Kind::Call(call) => return self.call(call, None),
            Kind::Launch { kernel, configuration, arguments } => {
                self.launch(*kernel, configuration, arguments)?
            }
            Kind::CallIndirect { .. } => return self.call_indirect(expr, None),
            Kind::Sorting(sorting) => return self.sorting(sorting),
            Kind::Rethrow(exception) => self.rethrow(exception)?,
            Kind::Intrinsic { name, arguments } => return self.intrinsic(expr, name, arguments),
            &Kind::Delete { ref pointer, destructor, is_virtual, is_array } => {
                self.delete(pointer, destructor, is_virtual, is_array)?
            }
            Kind::Throw(thrown) => {
                let object = thrown.as_ref().is_some_and(|thrown| thrown.is_place);
                // The exception takes the object over, so it is no temporary of ours.
                let thrown = thrown.iter().map(|thrown| match &*thrown.kind {
                    Kind::Temporary { value, .. } => self.value(value),
                    _ => self.value(thrown),
                });
                let args = thrown.collect::<Lowered<Vec<_>>>()?;
                self.b.effect(Op::Throw { object }, &args);
            }
            Kind::ThrowUnnamed { value, type_info, is_standard } => {
                let one = self.b.int(Ty::SIZE, 1);
                let object = self.allocate(Allocator::Exception, self.types[value.ty], one);
                self.initialise(object, value)?;
                let args = [
                    self.b.convert(object, Ty::VOID.pointer()),
                    self.vtable(self.source_id, *type_info),
                    self.b.bool(*is_standard),
                ];
                self.b.effect(Op::Throw { object: true }, &args);
            }
            Kind::Statement(statement) => {
                if !self.statements(std::slice::from_ref(statement))?.is_empty() {
                    return self.unsupported("a jump out of an expression");
                }
            }
            Kind::Zero if ty == Ty::VOID => {}
            _ => return self.scalar_or_place(expr, ty).map(Some),
        }
        Ok(None)
    }

    fn scalar_or_place(&mut self, expr: &'a Expr, ty: Ty) -> Lowered<Value> {
        let result_type = self.result_type(expr);
        Ok(match &*expr.kind {
            Kind::Int(number) => self.b.int(ty, *number),
            Kind::Float(digits) => self.float(digits, ty),
            Kind::Zero => self.b.number(ty, 0),
            Kind::Uninitialised => self.b.undefined(ty),
            Kind::String(bytes) => {
                let first = self.b.string(bytes);
                self.b.convert(first, ty.qualified_pointer(true, false))
            }
            Kind::Local(index) => self.local(*index)?,
            Kind::Global(index) if self.source.threading.block_shared.contains(index) => {
                self.block_shared(*index, result_type)
            }
            Kind::Global(index) => {
                self.require_minded(expr)?;
                let id = self.translation.globals[index];
                let address = self.b.values.intern(self.b.module.globals[id].address, Const::Global(id));
                self.b.convert(address, result_type)
            }
            Kind::Function(index) => self.b.values.intern(result_type, Const::Function(self.callee(*index))),
            Kind::This => {
                return self.this.map_or_else(|| self.unsupported("`this` outside a member function"), Ok);
            }
            Kind::Shared(id) => self.shared[id],
            Kind::ElementIndex => self.element_index.expect("it stands in an array's initialiser"),
            Kind::Load(place) => self.minding_marks(place, |this, is_marked| {
                let value = this.load(place)?;
                Ok(this.detached_if(is_marked, value))
            })?,
            Kind::Convert(inner) | Kind::Deref(inner) | Kind::AddressOf(inner) => {
                let value = self.value(inner)?;
                self.b.convert(value, result_type)
            }
            Kind::Decay(array) => {
                let address = self.value(array)?;
                self.b.decay(address)
            }
            Kind::Field { object, index } => {
                self.require_minded(expr)?;
                let address = self.value(object)?;
                self.b.field(address, *index)
            }
            Kind::BitField { storage, .. } => self.value(storage)?,
            Kind::Vtable(index) => self.vtable(self.source_id, *index),
            Kind::VirtualBase { object, slot } => {
                let address = self.value(object)?;
                let table = self.b.view(address, 0, Ty::VOID.pointer());
                let table = self.b.load(table);
                let entry = self.b.view(table, *slot, Ty::LONG);
                let bytes = self.b.load(entry);
                self.b.value(Op::Displace, &[address, bytes], self.b.ty(address).pointer_to_part(ty))
            }
            Kind::Displace { object, bytes } => {
                let (address, bytes) = self.both(object, bytes, Order::Forward)?;
                let bytes = self.b.convert(bytes, Ty::LONG);
                let ty = self.b.ty(address).pointer_to_part(result_type.pointee());
                self.b.value(Op::Displace, &[address, bytes], ty)
            }
            Kind::MembersEqual { left, right, shift } => self.members_equal(left, right, *shift)?,
            Kind::View { object, bytes } => {
                let address = self.value(object)?;
                let moved = self.b.value(Op::View(*bytes as i32), &[address], result_type);
                if expr.is_place || *bytes == 0 {
                    return Ok(moved);
                }
                let (exists, null) = (self.b.convert(address, Ty::BOOL), self.b.int(result_type, 0));
                self.b.select(exists, moved, null)
            }
            Kind::Detach(inner) => {
                let value = self.value(inner)?;
                self.b.value(Op::Detach, &[value], ty)
            }
            Kind::DetachedPlace { address, is_constant } => {
                let address = self.value(address)?;
                if !is_constant {
                    return Ok(address);
                }
                let copy = self.b.local(self.b.ty(address).pointee(), None);
                self.b.copy_part(copy, address);
                detach_at(&mut self.b, copy);
                copy
            }
            Kind::Complex { function, operands, order } => {
                self.complex(expr, function, operands, *order, None)?
            }
            Kind::TypeInfo => {
                self.b.fail("`typeid` is not available in a derivative");
                self.b.undefined(result_type)
            }
            Kind::Negate(inner) => {
                let value = self.value(inner)?;
                self.b.negate(value)
            }
            Kind::Complement(inner) => {
                let value = self.value(inner)?;
                self.b.with_number(BinaryOp::Xor, value, -1)
            }
            Kind::Not(inner) => {
                let value = self.value(inner)?;
                self.b.not(value)
            }
            Kind::Binary { op, left, right, order } => self.binary(op, left, right, *order, ty)?,
            Kind::Assign { left, right, order } => {
                let (address, value) = self.sides(left, right, *order)?;
                if right.is_place {
                    self.copy(address, value)
                } else {
                    self.write(left, address, value)
                }
                address
            }
            Kind::Update { op, left, right, order, computed_as } => {
                let (address, operand) = self.sides(left, right, *order)?;
                self.update((left, address), op, operand, self.types[*computed_as])?;
                address
            }
            Kind::Step { place, by } => {
                let address = self.value(place)?;
                let narrow = self.b.types().size(ty) < self.b.types().size(Ty::INT);
                let computed_as = if narrow { Ty::INT } else { ty };
                let one = self.b.number(if ty.is_pointer() { Ty::INT } else { computed_as }, 1);
                let before =
                    self.update((place, address), if *by > 0 { "+" } else { "-" }, one, computed_as)?;
                if expr.is_place { address } else { before }
            }
            Kind::Temporary { value, destructor, extended } => {
                self.temporary(value, *destructor, *extended)?
            }
            Kind::New { address, length, is_counted, value } => {
                self.new_object(ty.pointee(), address.as_ref(), length.as_ref(), *is_counted, value.as_ref())?
            }
            _ => return self.unsupported("this kind of expression"),
        })
    }

    fn float(&mut self, digits: &str, ty: Ty) -> Value {
        let number: f64 = digits.parse().expect("the exporter writes a number");
        // A long double is written with 21 digits; if the double's agree with them, it is the same number.
        let mantissa =
            |text: &str| text.split('e').next().map(|digits| digits.trim_end_matches('0').to_owned());
        let is_exact =
            digits.ends_with(['f', 'n']) || mantissa(digits) == mantissa(&format!("{number:.40e}"));
        if ty == Ty::LONG_DOUBLE && !is_exact {
            return self.b.values.intern(ty, Const::Digits(digits.into()));
        }
        self.b.float(ty, number)
    }

    pub(super) fn assign(&mut self, address: Value, value: Value) {
        let value = self.b.convert(value, self.b.ty(address).pointee());
        let value = self.rounded(address, value);
        self.b.store(address, value);
    }

    /// `*address op= operand`; returns the value before.
    fn update(
        &mut self,
        (place, address): (&Expr, Value),
        op: &str,
        operand: Value,
        computed_as: Ty,
    ) -> Lowered<Value> {
        let before = self.read(place, address);
        let widened = self.b.convert(before, computed_as);
        let after = self.arithmetic(op, widened, operand, computed_as)?;
        self.write(place, address, after);
        Ok(before)
    }

    fn binary(&mut self, op: &str, left: &'a Expr, right: &'a Expr, order: Order, ty: Ty) -> Lowered<Value> {
        if !matches!(op, "&&" | "||") {
            let (left, right) = self.both(left, right, order)?;
            return self.arithmetic(op, left, right, ty);
        }
        let left = self.value(left)?;
        match op {
            "&&" => self.choose(left, |this| this.value(right), |this| Ok(this.b.bool(false))),
            _ => self.choose(left, |this| Ok(this.b.bool(true)), |this| this.value(right)),
        }
    }

    fn arithmetic(&mut self, op: &str, left: Value, right: Value, ty: Ty) -> Lowered<Value> {
        if let Some(comparison) = Comparison::from_symbol(op) {
            let right = self.b.convert(right, self.b.ty(left));
            if self.may_be_stand_in(left) && self.may_be_stand_in(right) {
                return self.unsupported("a comparison of pointers that may lead to a private function");
            }
            return Ok(self.b.compare(comparison, left, right));
        }
        let Some(op) = BinaryOp::from_symbol(op) else { return self.unsupported("this operator") };
        Ok(match (self.b.ty(left).is_pointer(), self.b.ty(right).is_pointer()) {
            (true, true) => self.b.value(Op::Distance, &[left, right], ty),
            (true, false) => self.offset(left, right, op == BinaryOp::Sub)?,
            (false, true) => self.offset(right, left, false)?,
            _ if matches!(op, BinaryOp::Shl | BinaryOp::Shr) => self.b.binary(op, left, right),
            _ => {
                let right = self.b.convert(right, self.b.ty(left));
                self.b.binary(op, left, right)
            }
        })
    }

    fn offset(&mut self, pointer: Value, mut count: Value, backwards: bool) -> Lowered<Value> {
        if self.b.ty(pointer).pointee() == Ty::VOID {
            return self.unsupported("arithmetic on a `void` pointer");
        }
        if backwards || self.b.types().size(self.b.ty(count)) < 4 || self.b.values.is_constant(count) {
            count = self.b.convert(count, Ty::LONG);
        }
        let count = if backwards { self.b.negate(count) } else { count };
        Ok(self.b.index(pointer, count))
    }

    /// Evaluates one of two things of the same type.
    pub(super) fn choose(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Lowered<Value>,
        otherwise: impl FnOnce(&mut Self) -> Lowered<Value>,
    ) -> Lowered<Value> {
        Ok(self.choose_list(condition, |this| Ok(vec![then(this)?]), |this| Ok(vec![otherwise(this)?]))?[0])
    }

    pub(super) fn choose_list(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Lowered<Vec<Value>>,
        otherwise: impl FnOnce(&mut Self) -> Lowered<Vec<Value>>,
    ) -> Lowered<Vec<Value>> {
        if let Some(truth) = self.b.values.as_int(condition) {
            return if truth != 0 { then(self) } else { otherwise(self) };
        }
        self.b.open();
        let yields = then(self)?;
        let then = self.b.close(Vec::new(), yields);
        self.b.open();
        let yields = otherwise(self)?;
        let otherwise = self.b.close(Vec::new(), yields);
        Ok(self.b.branch(condition, then, otherwise))
    }

    fn conditional(
        &mut self,
        expr: &'a Expr,
        condition: &'a Expr,
        then: &'a Expr,
        otherwise: &'a Expr,
    ) -> Lowered<Option<Value>> {
        let ty = self.result_type(expr);
        if bits_of(then).or(bits_of(otherwise)).is_some() {
            return self.unsupported("this choice between bit-fields");
        }
        let arm = |expr: &'a Expr| {
            move |this: &mut Self| {
                Ok(match this.evaluate(expr)? {
                    _ if ty == Ty::VOID => Vec::new(),
                    Some(value) => vec![this.b.convert(value, ty)],
                    None => vec![this.b.undefined(ty)], // a `throw`
                })
            }
        };
        let condition = self.value(condition)?;
        Ok(self.choose_list(condition, arm(then), arm(otherwise))?.pop())
    }

    pub(super) fn share(&mut self, id: usize, value: &'a Expr) -> Lowered<()> {
        let value = self.value(value)?;
        self.shared.insert(id, value);
        Ok(())
    }
}
