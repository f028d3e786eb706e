//! The function that answers a request with stages: it makes their seeds, and calls the last.

use gradsmith_ir::*;

use crate::derivative::Derivative;
use crate::shadows::{derivative_name, for_each_scalar};

/// A keyed shadow lies a multiple of 2 to this power beyond its array, where no memory is. `tape.h` agrees.
const KEY_SHIFT: usize = 48;

pub(super) struct Driver<'a> {
    pub b: Builder<'a>,
    pub request: &'a Request,
    pub derivative: &'a Derivative,
    pub declared: Vec<Parameter>,
    /// The original's, and then pointers.
    pub params: Vec<Value>,
    /// What the original is given.
    pub arguments: Vec<Value>,
}

pub(super) fn build(module: &Module, request: &Request, derivative: &Derivative) -> Function {
    let mut driver = Driver::new(module, request, derivative);
    let results = match request.recipe.spec.directions {
        Directions::Picked => driver.derivative(request.recipe.spec.order),
        Directions::Given => driver.product(),
        Directions::None | Directions::Columns(_) => unreachable!("it needs no driver, or has its own"),
    };
    driver.finish(results)
}

pub(super) fn key(b: &mut Builder, array: Value, parameter: usize) -> Value {
    let address = b.convert(array, Ty::SIZE);
    b.with_number(BinaryOp::Add, address, (parameter as i64 + 1) << KEY_SHIFT)
}

pub(super) fn follow(b: &mut Builder, start: Value, path: &[Step]) -> Value {
    path.iter().fold(start, |address, step| match *step {
        Step::Field(index) => b.field(address, index),
        Step::Decay => b.decay(address),
        Step::Element(index) => {
            let index = b.int(Ty::LONG, index.into());
            b.index(address, index)
        }
        Step::Numbers(number) => b.view(address, 0, number),
    })
}

impl<'a> Driver<'a> {
    pub fn new(module: &'a Module, request: &'a Request, derivative: &'a Derivative) -> Driver<'a> {
        let (declaration, mut b) = (&module.declarations[request.function], Builder::new(module));
        b.pos = Pos::at(declaration.at);
        let declared = declaration.all_parameters();
        let params: Vec<Value> =
            declared.iter().map(|own| b.values.add(own.ty, Some(own.name.as_str().into()))).collect();
        Driver { b, request, derivative, declared, arguments: params.clone(), params }
    }

    fn finish(self, results: Vec<Value>) -> Function {
        self.b.finish(
            self.request.name.clone(),
            self.request.function,
            FunctionKind::Plain,
            self.params,
            results,
        )
    }

    /// The original's result is the last of the sweep's.
    pub fn finish_with_value(self, results: &[Value]) -> Function {
        let has_value = self.request.recipe.spec.returns_value
            && self.b.module.declarations[self.request.function].returned().is_some();
        self.finish(Vec::from_iter(results.last().copied().filter(|_| has_value)))
    }

    pub fn when(&mut self, condition: Value, fill: impl FnOnce(&mut Self)) {
        self.b.open();
        fill(self);
        let then = self.b.close(Vec::new(), Vec::new());
        self.b.branch(condition, then, Block::default());
    }

    pub fn new_parameter(&mut self, ty: Ty, name: Option<Name>) -> Value {
        self.params.push(self.b.values.add(ty, name));
        self.params[self.params.len() - 1]
    }

    /// Calls the last stage with the original's arguments and these.
    fn call(&mut self, duals: &[Value]) -> Vec<Value> {
        let core = &self.derivative.functions[self.derivative.entry];
        let types: Vec<Ty> = core.body.yields.iter().map(|&result| core.values.ty(result)).collect();
        let args = [&self.params[..self.declared.len()], duals].concat();
        self.b.inst(Op::Call(self.derivative.entry), &args, &types, Vec::new())
    }

    /// The address of a zero of the parameter's type, or of what it points to.
    fn zeros(&mut self, parameter: usize) -> Value {
        let (ty, b) = (self.declared[parameter].ty, &mut self.b);
        let pointer = if ty.is_pointer() { ty.unqualified() } else { ty.pointer() };
        let address = if self.request.recipe.keyed.contains(&parameter) {
            key(b, self.params[parameter], parameter)
        } else {
            let bytes = b.int(Ty::SIZE, b.types().size(pointer.pointee()) as i64);
            b.value(Op::Allocate(Allocator::Shadow), &[bytes], Ty::VOID.pointer())
        };
        let zeros = b.convert(address, pointer);
        b.values.suggest_name(zeros, derivative_name(Some(&self.declared[parameter].name.as_str().into())));
        zeros
    }

    /// Where the derivative of one number of an input is, for the sweep at `level`. None for an integer.
    fn picked_cell(&mut self, input: &Input, zeros: Value, level: u8) -> Option<Value> {
        let cell = follow(&mut self.b, zeros, &input.path);
        let ty = self.b.ty(cell);
        if !self.request.recipe.keyed.contains(&input.parameter) || !ty.pointee().is_float() {
            return ty.pointee().is_float().then_some(cell);
        }
        let address = follow(&mut self.b, self.params[input.parameter], &input.path);
        Some(self.b.value(Op::TableSlot { insert: true, level }, &[address, cell], ty))
    }

    /// The array that a member points to gets a keyed shadow, as an array parameter does.
    fn cell_behind_pointer(&mut self, input: &Input, zeros: Value) -> Value {
        let (b, (to_member, element)) = (&mut self.b, input.path.split_at(input.path.len() - 1));
        let [member, shadow_member] =
            [self.params[input.parameter], zeros].map(|object| follow(b, object, to_member));
        let array = b.load(member);
        let shadow = key(b, array, input.parameter);
        let shadow = b.convert(shadow, b.ty(array));
        b.store(shadow_member, shadow);
        let args = [array, shadow].map(|first| follow(b, first, element));
        b.value(Op::TableSlot { insert: true, level: 0 }, &args, b.ty(array).unqualified())
    }

    fn seed(&mut self, input: &Input, zeros: Value, level: u8) {
        let cell = match input.is_behind_pointer {
            true => Some(self.cell_behind_pointer(input, zeros)),
            false => self.picked_cell(input, zeros, level),
        };
        if let Some(cell) = cell {
            let one = self.b.number(self.b.ty(cell).pointee(), 1);
            self.b.store(cell, one);
        }
    }

    /// As a forward stage takes it: a number by value.
    pub fn dual(&mut self, parameter: usize, address: Value) -> Value {
        if self.declared[parameter].ty.is_pointer() { address } else { self.b.load(address) }
    }

    fn derivative(&mut self, order: u8) -> Vec<Value> {
        let input = &self.request.recipe.inputs[0];
        let (own, result) =
            (self.declared[input.parameter].ty, self.b.module.declarations[self.request.function].result.ty);
        let twin = self
            .b
            .types()
            .integer(own)
            .map(|_| self.b.convert(self.params[input.parameter], Ty::LONG_DOUBLE));
        let ty = if twin.is_some() { Ty::LONG_DOUBLE } else { own };
        let dual = |level| {
            if !ty.is_pointer() {
                return self.b.number(ty, 1);
            }
            let zeros = self.zeros(input.parameter);
            self.seed(input, zeros, level);
            zeros
        };
        let duals: Vec<Value> = twin.into_iter().chain((0..order).map(dual)).collect();
        // An object is returned with the derivatives in place of its numbers.
        if self.b.module.declarations[self.request.function].makes_object() {
            let tangents = self.zeros(0);
            self.call(&[tangents, duals[0]]);
            for_each_scalar(&mut self.b, [self.params[0], tangents], Ty::is_float, |b, to, from| {
                b.copy_part(to, from)
            });
            return Vec::new();
        }
        let derivative = self.call(&duals)[0];
        vec![self.b.convert(derivative, result.innermost())]
    }

    /// Memory that is its own shadow counts as having none.
    fn require_apart(&mut self, direction: Value, parameter: usize) {
        let (name, b) = (&self.declared[parameter].name, &mut self.b);
        let message =
            b.string(format!("the direction for `{name}` is `{name}` itself; pass a copy").as_bytes());
        let (is_same, exists) =
            (b.compare(Comparison::Eq, direction, self.params[parameter]), b.convert(direction, Ty::BOOL));
        let is_wrong = b.binary(BinaryOp::And, is_same, exists);
        b.when(is_wrong, |b| b.effect(Op::Fail, &[message]));
    }

    /// The caller gives a direction for each listed parameter, and for a Hessian then an adjoint for each. The
    /// gradients, which are the adjoints of the directions, come between the two if it wants them.
    fn product(&mut self) -> Vec<Value> {
        let core = &self.derivative.functions[self.derivative.entry];
        let (listed, mut duals) = (&self.request.parameters, Vec::new());
        for (position, &param) in core.body.params[self.declared.len()..].iter().enumerate() {
            let (ty, index) = (core.values.ty(param), listed[position % listed.len()]);
            let is_direction = position < listed.len();
            let prefix = ["v", "d", "h"][position / listed.len()];
            let name = format!("{prefix}_{}", self.declared[index].name);
            let given =
                self.new_parameter(if ty.is_pointer() { ty } else { ty.pointer() }, Some(name.into()));
            if is_direction && ty.is_pointer() && self.b.types().reaches_float(ty) {
                self.require_apart(given, index);
            }
            duals.push(match self.declared[index].passing {
                // The function works on a copy, and so must its tangent.
                Passing::Object if is_direction => {
                    let copy = self.zeros(index);
                    self.b.for_each_part(&[copy, given], &mut |b, parts| b.copy_part(parts[0], parts[1]));
                    copy
                }
                _ if ty.is_pointer() => given,
                _ if ty.is_float() => self.b.load(given),
                _ => self.b.number(ty, 0),
            });
        }
        if !self.request.recipe.spec.gives_all_orders() {
            return self.call(&duals);
        }
        duals[listed.len()..].rotate_left(listed.len());
        self.call(&duals).split_off(1)
    }
}
