//! Where a matrix's inputs and outputs lie, and where its entries go.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use crate::composed::driver::{Driver, follow, key};
use crate::shadows::{derivative_name, local_shadow};

/// The columns of one input, or the rows of one output.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub input: &'a Input,
    /// The address of the first number. None for one that is passed by value.
    pub first: Option<Value>,
    /// That of the numbers, which have no derivatives if they are integers.
    pub ty: Ty,
    /// The first row or column.
    pub start: Value,
    pub count: Value,
}

/// Some of a dense matrix, by rows, in memory of the caller's. A null block is not wanted.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub entries: Value,
    /// The position of the one part whose rows it has, if it has not all; and the same for the columns.
    pub parts: [Option<usize>; 2],
    /// These are for rows and columns too.
    pub starts: [Value; 2],
    pub counts: [Value; 2],
    pub stride: Value,
}

pub(super) struct Layout<'a> {
    pub columns: Vec<Part<'a>>,
    /// With none, the one row is the returned number.
    pub rows: Vec<Part<'a>>,
    /// Of rows and of columns.
    pub counts: [Value; 2],
    pub targets: Vec<Target>,
}

/// The fields of a `gradsmith::Rows`.
#[derive(Clone, Copy)]
struct CladMatrix {
    rows: Value,
    columns: Value,
    elements: Value,
}

impl Part<'_> {
    pub fn holds(&self, b: &mut Builder, offset: Value) -> Value {
        is_below(b, offset, self.count)
    }

    /// From its first number to the one at this address.
    pub fn offset_of(&self, b: &mut Builder, address: Value) -> Value {
        let first = self.first.expect("it lies in memory");
        b.value(Op::Distance, &[address, first], Ty::LONG)
    }
}

/// And not negative.
pub(super) fn is_below(b: &mut Builder, index: Value, count: Value) -> Value {
    let [index, count] = [index, count].map(|own| b.convert(own, Ty::SIZE));
    b.compare(Comparison::Lt, index, count)
}

impl<'a> Driver<'a> {
    pub(super) fn matrix(&self) -> Matrix {
        self.request.recipe.spec.matrix().expect("it is the request of a matrix")
    }

    /// Declares the parameters that take a dense matrix.
    pub(super) fn layout(&mut self) -> Layout<'a> {
        let (Recipe { inputs, outputs, .. }, zero) = (&self.request.recipe, self.b.int(Ty::LONG, 0));
        let is_clads = self.matrix() == Matrix::JacobianByOutput;
        let matrices: FxHashMap<usize, CladMatrix> = outputs
            .iter()
            .filter(|_| is_clads)
            .map(|own| (own.parameter, self.clad_matrix(own.parameter)))
            .collect();
        let (columns, width) = self.parts(inputs, &matrices);
        let (rows, height) = self.parts(outputs, &matrices);
        let height = if rows.is_empty() && !is_clads { self.b.int(Ty::LONG, 1) } else { height };
        let mut layout = Layout { columns, rows, counts: [height, width], targets: Vec::new() };
        let result = self.b.module.declarations[self.request.function].result.ty.innermost();
        match self.matrix() {
            Matrix::JacobianByOutput => self.clad_targets(&mut layout, &matrices),
            Matrix::JacobianByInput => {
                for (position, part) in layout.columns.iter().enumerate() {
                    let name = derivative_name(self.b.values.name(self.params[part.input.parameter]));
                    let (entries, counts) =
                        (self.new_parameter(part.ty.pointer(), name), [height, part.count]);
                    let (parts, starts) = ([None, Some(position)], [zero, part.start]);
                    layout.targets.push(Target { entries, parts, starts, counts, stride: part.count });
                }
            }
            Matrix::Hessian { is_diagonal } => {
                let entries = self.new_parameter(result.pointer(), Some("hessian".into()));
                let counts = [if is_diagonal { height } else { width }, width];
                layout.targets.push(Target {
                    entries,
                    parts: [None; 2],
                    starts: [zero; 2],
                    counts,
                    stride: width,
                });
            }
            Matrix::SparseJacobian | Matrix::SparseHessian => {}
        }
        for Target { entries, counts: [rows, columns], .. } in layout.targets.iter().filter(|_| !is_clads) {
            let count = self.b.mul(*rows, *columns);
            self.b.runtime("lengths::require", false, &[*entries, count], Ty::VOID);
        }
        layout
    }

    fn parts(
        &mut self,
        listed: &'a [Input],
        matrices: &FxHashMap<usize, CladMatrix>,
    ) -> (Vec<Part<'a>>, Value) {
        let (mut parts, mut start) = (Vec::new(), self.b.int(Ty::LONG, 0));
        for input in listed {
            // It has no size until the original has made it.
            let is_pending = input.parameter == 0 && self.returns_container();
            let mut part = if is_pending {
                Part { input, first: None, ty: Ty::VOID, start, count: start }
            } else {
                self.part(input, start)
            };
            if let Some(matrix) = matrices.get(&input.parameter) {
                if input.length != Length::ONE {
                    let differs = self.b.compare(Comparison::Ne, matrix.rows, part.count);
                    self.refuse_matrix(
                        differs,
                        input.parameter,
                        "another number of rows than the list states",
                    );
                }
                part.count = matrix.rows;
            }
            start = self.b.add(start, part.count);
            parts.push(part);
        }
        (parts, start)
    }

    pub(super) fn returns_container(&self) -> bool {
        self.request.recipe.returns_container(&self.b.module.declarations[self.request.function])
    }

    pub(super) fn part(&mut self, input: &'a Input, start: Value) -> Part<'a> {
        let (b, mut object) = (&mut self.b, self.arguments[input.parameter]);
        let count = match &input.length {
            Length::Fixed(count) => b.int(Ty::LONG, (*count).into()),
            Length::Stated { elements, each } => {
                let elements = elements.build(b, &self.arguments);
                b.with_number(BinaryOp::Mul, elements, (*each).into())
            }
            Length::Held { each, .. } => {
                let elements =
                    b.runtime("numbers::count", false, &[object], Ty::LONG).expect("it gives a count");
                let name = b.string(self.declared[input.parameter].name.as_bytes());
                object = b
                    .runtime("numbers::first", false, &[object, name], Ty::CHAR.pointer())
                    .expect("it gives an address");
                b.with_number(BinaryOp::Mul, elements, (*each).into())
            }
        };
        let first = b.ty(object).is_pointer().then(|| follow(b, object, &input.path));
        let ty = first.map_or(b.ty(object), |first| b.ty(first).pointee());
        Part { input, first, ty, start, count }
    }

    fn clad_matrix(&mut self, parameter: usize) -> CladMatrix {
        let name = format!("d_{}", self.declared[parameter].name);
        let (given, b) = (self.new_parameter(Ty::VOID.pointer(), Some(name.into())), &mut self.b);
        let bytes = b.convert(given, Ty::CHAR.pointer());
        let fields = [(0, Ty::LONG), (8, Ty::LONG), (16, Ty::VOID.pointer())];
        let [rows, columns, elements] = fields.map(|(offset, ty)| {
            let field = b.view(bytes, offset, ty);
            b.load(field)
        });
        CladMatrix { rows, columns, elements: b.convert(elements, self.declared[parameter].ty.unqualified()) }
    }

    /// An output counts as an input too, but its matrix may leave out such columns at its end.
    fn clad_targets(&mut self, layout: &mut Layout, matrices: &FxHashMap<usize, CladMatrix>) {
        let (written, zero) = (&self.derivative.written, self.b.int(Ty::LONG, 0));
        let last = layout.columns.iter().rfind(|part| !written.contains(&part.input.parameter));
        let needed = last.map_or(zero, |last| self.b.add(last.start, last.count));
        for (position, part) in layout.rows.iter().enumerate() {
            let CladMatrix { rows, columns, elements } = matrices[&part.input.parameter];
            if written.contains(&part.input.parameter) {
                let is_narrow = self.b.compare(Comparison::Lt, columns, needed);
                self.refuse_matrix(is_narrow, part.input.parameter, "fewer columns than there are inputs");
            }
            let is_narrow = self.b.compare(Comparison::Lt, columns, layout.counts[1]);
            let counts = [rows, self.b.select(is_narrow, columns, layout.counts[1])];
            let target = Target {
                entries: elements,
                parts: [Some(position), None],
                starts: [part.start, zero],
                counts,
                stride: columns,
            };
            layout.targets.extend(part.ty.is_float().then_some(target));
        }
    }

    pub(super) fn refuse_matrix(&mut self, condition: Value, parameter: usize, fault: &str) {
        let function = &self.b.module.declarations[self.request.function].name;
        let name = &self.declared[parameter].name;
        let message = format!("in the Jacobian of `{function}`, the matrix of `{name}` has {fault}");
        let message = self.b.string(message.as_bytes());
        self.b.when(condition, |b| b.effect(Op::Fail, &[message]));
    }

    /// A shadow of zeros for this argument, or for the direction that has been made of it.
    pub(super) fn shadow(&mut self, parameter: usize, object: Value) -> Value {
        let (b, recipe, ty) = (&mut self.b, &self.request.recipe, self.declared[parameter].ty);
        if recipe.keyed.contains(&parameter) {
            let shadow = key(b, object, parameter);
            return b.convert(shadow, ty.unqualified());
        }
        let shadow = local_shadow(b, if ty.is_pointer() { ty } else { ty.pointer() });
        b.values.suggest_name(shadow, derivative_name(b.values.name(self.params[parameter])));
        let listed = recipe.inputs.iter().chain(&recipe.outputs).find(|own| own.parameter == parameter);
        if let Some(Input { length: Length::Held { pointers, .. }, path, .. }) = listed
            && let [Step::Numbers(number)] = path[..]
        {
            for &offset in pointers {
                let [own, mirror] =
                    [object, shadow].map(|whole| b.view(whole, offset.into(), number.pointer()));
                let elements = b.load(own);
                let keyed = key(b, elements, parameter);
                let keyed = b.convert(keyed, number.pointer());
                b.store(mirror, keyed);
            }
        }
        shadow
    }

    /// Whether the tangents of its numbers are in the table.
    pub(super) fn is_keyed(&self, part: &Part) -> bool {
        self.request.recipe.keyed.contains(&part.input.parameter) || part.input.lies_behind()
    }

    /// Tells `gradsmith check` where everything is.
    pub(super) fn report(&mut self, layout: &Layout) {
        if !self.request.recipe.is_checked {
            return;
        }
        for (is_row, part) in [(true, &layout.rows), (false, &layout.columns)]
            .into_iter()
            .flat_map(|(is_row, parts)| parts.iter().map(move |part| (is_row, part)))
        {
            let (b, Input { parameter, .. }) = (&mut self.b, part.input);
            let null = b.int(Ty::VOID.pointer(), 0);
            let object =
                part.first.filter(|_| !part.input.lies_behind()).map_or(null, |_| self.arguments[*parameter]);
            let (name, ..) = part.input.locate(&self.declared[*parameter], b.types());
            let index =
                part.input.first_index().map_or(-i64::from(b.values.is_constant(part.count)), i64::from);
            let size = if part.ty.is_float() { b.types().size(part.ty) as i64 } else { 0 };
            // The checker has no place for a returned object.
            let position =
                *parameter as i64 - i64::from(b.module.declarations[self.request.function].makes_object());
            let [position, size, index] = [position, size, index].map(|number| b.int(Ty::LONG, number));
            let args = [
                b.bool(is_row),
                b.string(name.as_bytes()),
                position,
                object,
                part.first.unwrap_or(null),
                size,
                index,
                part.count,
            ];
            b.runtime("check::note_part", false, &args, Ty::VOID);
        }
        for Target { entries, starts, counts, stride, .. } in &layout.targets {
            self.b.runtime(
                "check::note_block",
                false,
                &[&[*entries], &starts[..], counts, &[*stride]].concat(),
                Ty::VOID,
            );
        }
    }
}
