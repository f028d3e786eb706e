//! The making and copying of objects, `new` and `delete`.

use gradsmith_ir::*;

use super::lifetimes::{destroy, destroy_elements};
use super::member_pointers::{MEMBER_OFFSET, NO_MEMBER};
use super::{Lowered, Lowerer};
use crate::tree::{Construct, Expr, FunctionIndex, Kind};

impl<'a> Lowerer<'a> {
    /// Builds the value of `expr` at `address`. A place initialises a reference.
    pub(super) fn initialise(&mut self, address: Value, expr: &'a Expr) -> Lowered<()> {
        let here = self.pos(expr.at);
        let outer = std::mem::replace(&mut self.b.pos, here);
        if self.b.types().is_aggregate(self.b.ty(address).pointee()) {
            self.initialise_object(address, expr)?;
        } else if let Some(value) = self.evaluate(expr)? {
            self.assign(address, value);
        }
        self.b.pos = outer;
        Ok(())
    }

    fn initialise_object(&mut self, address: Value, expr: &'a Expr) -> Lowered<()> {
        match &*expr.kind {
            Kind::Uninitialised => {}
            Kind::Zero => self.zero(address),
            Kind::String(bytes) => self.fill_characters(address, bytes),
            Kind::Same(inner) => self.initialise(address, inner)?,
            Kind::MemberDefault(inner) => self.as_member_default(|this| this.initialise(address, inner))?,
            Kind::Load(source) => {
                let source = self.value(source)?;
                self.copy(address, source);
            }
            _ if expr.is_place => {
                let source = self.value(expr)?;
                self.copy(address, source);
            }
            Kind::Comma { left, right } => {
                self.evaluate(left)?;
                self.initialise(address, right)?;
            }
            Kind::Share { id, value, body } => {
                self.share(*id, value)?;
                self.initialise(address, body)?;
            }
            Kind::Conditional { condition, then, otherwise } => {
                let condition = self.value(condition)?;
                let arm = |expr: &'a Expr| {
                    move |this: &mut Self| this.initialise(address, expr).map(|()| Vec::new())
                };
                self.choose_list(condition, arm(then), arm(otherwise))?;
            }
            Kind::Complex { function, operands, order } => {
                _ = self.complex(expr, function, operands, *order, Some(address))?
            }
            Kind::ThreeWay { left, right, order, results } => {
                let ((left, right), field) = (self.both(left, right, *order)?, self.b.field(address, 0));
                let [less, equal, greater, mut chosen] =
                    results.map(|number| self.b.int(self.b.ty(field).pointee(), number));
                for (comparison, result) in
                    [(Comparison::Gt, greater), (Comparison::Eq, equal), (Comparison::Lt, less)]
                {
                    let holds = self.b.compare(comparison, left, right);
                    chosen = self.b.select(holds, result, chosen);
                }
                self.b.store(field, chosen);
            }
            Kind::Throw(_) | Kind::ThrowUnnamed { .. } | Kind::Rethrow(_) => drop(self.evaluate(expr)?),
            Kind::MoveMember { pointer, by } => self.move_member(address, pointer, *by)?,
            Kind::Call(call) => drop(self.call(call, Some(address))?),
            Kind::CallIndirect { .. } => drop(self.call_indirect(expr, Some(address))?),
            Kind::Construct(construct) => self.construct(address, construct)?,
            Kind::Fields(fields) => {
                let outer = self.aggregate.replace(address);
                let mut finished = Vec::new();
                // Setting a bit-field reads those that share its bytes.
                for (index, _) in fields.iter().filter(|(_, own)| matches!(*own.kind, Kind::IntoBits { .. }))
                {
                    let storage = self.b.field(address, *index);
                    self.zero(storage);
                }
                for (index, value) in fields {
                    let field = self.b.field(address, *index);
                    if let Kind::IntoBits { value, bits } = &*value.kind {
                        let value = self.value(value)?;
                        self.write_bits(field, *bits, value);
                    } else {
                        finished.extend(self.initialise_part(field, value)?);
                    }
                }
                self.clean_up(finished);
                self.aggregate = outer;
            }
            Kind::Elements { .. } => {
                let (first, length) = self.elements_of(address);
                self.initialise_elements(first, length, expr)?;
            }
            Kind::InitializerList(array) => self.initializer_list(address, array)?,
            Kind::Unsupported(what) => return self.unsupported(what),
            _ => return self.unsupported("this kind of initialiser"),
        }
        Ok(())
    }

    fn elements_of(&mut self, array: Value) -> (Value, Value) {
        let (_, length) = self.b.types().array(self.b.ty(array).pointee()).expect("it is an array");
        (self.b.decay(array), self.b.int(Ty::LONG, length as i64))
    }

    fn initialise_elements(&mut self, first: Value, length: Value, expr: &'a Expr) -> Lowered<()> {
        let (listed, rest, destructor) = match &*expr.kind {
            Kind::Same(inner) => return self.initialise_elements(first, length, inner),
            Kind::Uninitialised => return Ok(()),
            Kind::Elements { listed, rest, destructor } => (listed.as_slice(), rest.as_ref(), *destructor),
            Kind::Zero => (&[][..], Some(expr), None),
            Kind::Construct(construct) => (&[][..], Some(expr), construct.destructor),
            _ => return self.unsupported("this kind of initialiser"),
        };
        let mut finished = Vec::new();
        for (index, value) in listed.iter().enumerate() {
            let index = self.b.int(Ty::LONG, index as i64);
            let element = self.b.index(first, index);
            finished.extend(self.initialise_part(element, value)?);
        }
        self.clean_up(finished);
        let Some(rest) = rest else { return Ok(()) };
        let start = self.b.int(Ty::LONG, listed.len() as i64);
        self.make_elements(first, [start, length], destructor, |this, index| {
            let element = this.b.index(first, index);
            let outer = this.element_index.replace(index);
            if matches!(*rest.kind, Kind::Zero) {
                this.zero(element);
            } else {
                this.full_expression(|this| this.initialise(element, rest))?;
            }
            this.element_index = outer;
            Ok(())
        })
    }

    pub(super) fn for_each_index(
        &mut self,
        start: Value,
        end: Value,
        body: impl FnOnce(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        let end = self.b.convert(end, Ty::LONG);
        let index = self.b.values.add(Ty::LONG, None);
        self.b.open();
        body(self, index)?;
        let block = self.b.close(vec![index], Vec::new());
        self.b.inst(Op::counted(false), &[start, end], &[], vec![block]);
        Ok(())
    }

    fn construct(&mut self, address: Value, construct: &'a Construct) -> Lowered<()> {
        if self.b.types().array(self.b.ty(address).pointee()).is_some() {
            let ((first, length), start) = (self.elements_of(address), self.b.int(Ty::LONG, 0));
            return self.make_elements(first, [start, length], construct.destructor, |this, index| {
                let element = this.b.index(first, index);
                this.full_expression(|this| this.construct(element, construct))
            });
        }
        let mut args = self.operands(&construct.arguments, construct.order)?;
        args.extend(construct.tables.as_ref().map(|tables| self.value(tables)).transpose()?);
        for &(offset, ty) in &construct.zeroed {
            let part = self.b.view(address, offset, self.types[ty]);
            self.zero(part);
        }
        args.insert(0, address);
        self.call_with(self.callee(construct.constructor), args).map(drop)
    }

    fn fill_characters(&mut self, array: Value, bytes: &[u8]) {
        let (first, _) = self.elements_of(array);
        let size = self.b.types().size(self.b.ty(array).pointee());
        let mut padded = bytes.to_vec();
        padded.resize(size as usize, 0);
        let (text, size) = (self.b.string(&padded), self.b.int(Ty::SIZE, size as i64));
        self.b.effect(Op::CopyBytes { may_overlap: false }, &[first, text, size]);
    }

    /// The standard leaves the members open: a pointer, then a length or a second pointer.
    fn initializer_list(&mut self, address: Value, array: &'a Expr) -> Lowered<()> {
        let array = self.value(array)?;
        let (first, length) = self.elements_of(array);
        let (start_field, end_field) = (self.b.field(address, 0), self.b.field(address, 1));
        let end =
            if self.b.ty(end_field).pointee().is_pointer() { self.b.index(first, length) } else { length };
        self.assign(start_field, first);
        self.assign(end_field, end);
        Ok(())
    }

    pub(super) fn as_member_default<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let outer = self.this;
        self.this = self.aggregate.or(outer);
        let result = lower(self);
        self.this = outer;
        result
    }

    pub(super) fn copy(&mut self, to: Value, from: Value) {
        let from = self.b.convert(from, self.b.ty(to));
        self.b.for_each_part(&[to, from], &mut |b, parts| b.copy_part(parts[0], parts[1]));
    }

    fn zero(&mut self, address: Value) {
        self.b.for_each_part(&[address], &mut |b, parts| {
            let ty = b.ty(parts[0]).pointee();
            match b.types().def(ty) {
                Some(TypeDef::Int { name, .. }) if name == MEMBER_OFFSET => {
                    let null = b.int(ty, NO_MEMBER);
                    b.store(parts[0], null)
                }
                _ => b.zero_part(parts[0]),
            }
        });
    }

    pub(super) fn allocate(&mut self, allocator: Allocator, element: Ty, length: Value) -> Value {
        let length = self.b.convert(length, Ty::SIZE);
        let bytes = self.b.with_number(BinaryOp::Mul, length, self.b.types().size(element) as i64);
        let block = self.b.value(Op::Allocate(allocator), &[bytes], Ty::VOID.pointer());
        self.b.convert(block, element.pointer())
    }

    pub(super) fn new_object(
        &mut self,
        ty: Ty,
        address: Option<&'a Expr>,
        length: Option<&'a Expr>,
        is_counted: bool,
        value: Option<&'a Expr>,
    ) -> Lowered<Value> {
        let length = length.map(|length| self.value(length)).transpose()?;
        let object = match (address, length) {
            (Some(address), _) => {
                let address = self.value(address)?;
                self.b.convert(address, ty.pointer())
            }
            (None, Some(length)) if is_counted => {
                let (ahead, b) = (room_for_count(self.b.types(), ty), &mut self.b);
                let [length, size] = [Ty::LONG, Ty::SIZE].map(|ty| b.convert(length, ty));
                let bytes = b.with_number(BinaryOp::Mul, size, b.types().size(ty) as i64);
                let bytes = b.with_number(BinaryOp::Add, bytes, ahead);
                let block = b.value(Op::Allocate(Allocator::NewArray), &[bytes], Ty::VOID.pointer());
                let count = b.view(block, ahead - COUNT_BYTES, Ty::LONG);
                b.store(count, length);
                b.view(block, ahead, ty)
            }
            (None, Some(length)) => self.allocate(Allocator::NewArray, ty, length),
            (None, None) => {
                let one = self.b.int(Ty::SIZE, 1);
                self.allocate(Allocator::New, ty, one)
            }
        };
        match (value, length) {
            (Some(value), Some(length)) => self.initialise_elements(object, length, value)?,
            (Some(value), None) => self.initialise(object, value)?,
            (None, _) => {}
        }
        Ok(object)
    }

    pub(super) fn delete(
        &mut self,
        pointer: &'a Expr,
        destructor: Option<FunctionIndex>,
        is_virtual: bool,
        is_array: bool,
    ) -> Lowered<()> {
        let pointer = self.value(pointer)?;
        if let Some(destructor) = destructor.filter(|_| is_virtual).map(|index| self.callee(index)) {
            let exists = self.b.convert(pointer, Ty::BOOL);
            let destroy =
                |this: &mut Self| this.call_virtual(destructor, &[pointer], true).map(|_| Vec::new());
            return self.choose_list(exists, destroy, |_| Ok(Vec::new())).map(drop);
        }
        if let Some(destructor) = destructor.map(|index| self.callee(index)) {
            let exists = self.b.convert(pointer, Ty::BOOL);
            if is_array {
                self.b.when(exists, |b| delete_counted(b, pointer, destructor));
                return Ok(());
            }
            self.b.when(exists, |b| destroy(b, pointer, destructor));
        }
        self.b.effect(Op::Free(if is_array { Allocator::NewArray } else { Allocator::New }), &[pointer]);
        Ok(())
    }
}

/// `new[]` keeps the number of objects that have destructors right before the first.
const COUNT_BYTES: i64 = 8;

fn room_for_count(types: &Types, element: Ty) -> i64 {
    COUNT_BYTES.max(types.align(element) as i64)
}

fn delete_counted(b: &mut Builder, first: Value, destructor: DeclId) {
    let count = b.view(first, -COUNT_BYTES, Ty::LONG);
    let count = b.load(count);
    destroy_elements(b, first, count, destructor);
    let block = b.view(first, -room_for_count(b.types(), b.ty(first).pointee()), Ty::CHAR);
    b.effect(Op::Free(Allocator::NewArray), &[block]);
}
