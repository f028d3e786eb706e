//! The drivers of Hessians and Jacobians: one loop over the columns, however many there are.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::driver::Driver;

/// For each listed parameter, what `Driver::zeros` has given.
type Shadows = FxHashMap<usize, Value>;

/// The columns of one input.
#[derive(Clone, Copy)]
struct Span<'a> {
    input: &'a Input,
    start: Value,
    count: Value,
}

/// The fields of a `gradsmith::Rows`.
#[derive(Clone, Copy)]
struct Rows {
    rows: Value,
    columns: Value,
    elements: Value,
}

impl<'a> Driver<'a> {
    fn spans(&mut self, count: impl Fn(&mut Builder, &Input) -> Value) -> (Vec<Span<'a>>, Value) {
        let (mut spans, mut start) = (Vec::new(), self.b.int(Ty::LONG, 0));
        for input in &self.request.recipe.inputs {
            let count = count(&mut self.b, input);
            spans.push(Span { input, start, count });
            start = self.b.add(start, count);
        }
        (spans, start)
    }

    fn repeat(&mut self, count: Value, name: &str, fill: impl FnOnce(&mut Self, Value)) {
        let (zero, index) = (self.b.int(Ty::LONG, 0), self.b.values.add(Ty::LONG, Some(name.into())));
        self.b.open();
        fill(self, index);
        let body = self.b.close(vec![index], Vec::new());
        self.b.inst(Op::counted(false), &[zero, count], &[], vec![body]);
    }

    fn when(&mut self, condition: Value, fill: impl FnOnce(&mut Self)) {
        self.b.open();
        fill(self);
        let then = self.b.close(Vec::new(), Vec::new());
        self.b.branch(condition, then, Block::default());
    }

    /// `fill` gets the column's place within the span.
    fn when_within(&mut self, column: Value, span: Span, fill: impl FnOnce(&mut Self, Value)) {
        let (offset, b) = (self.b.sub(column, span.start), &mut self.b);
        let (above, below) =
            (b.compare(Comparison::Ge, column, span.start), b.compare(Comparison::Lt, offset, span.count));
        let inside = b.binary(BinaryOp::And, above, below);
        self.when(inside, |this| fill(this, offset));
    }

    fn shadows(&mut self) -> Shadows {
        self.request.parameters.iter().map(|&index| (index, self.zeros(index))).collect()
    }

    /// `run` gets the column, its tangents, and those as the first stage takes them. Only the last run's writes stay.
    fn for_each_column(
        &mut self,
        spans: &[Span],
        total: Value,
        run: impl FnOnce(&mut Self, Value, &Shadows, Vec<Value>),
    ) {
        self.repeat(total, "column", |this, column| {
            this.b.effect(Op::Restart, &[]);
            let tangents = this.shadows();
            for &span in spans {
                this.when_within(column, span, |this, offset| {
                    this.seed(span.input, tangents[&span.input.parameter], offset, 0)
                });
            }
            let duals =
                this.request.parameters.iter().map(|index| this.dual(*index, tangents[index])).collect();
            run(this, column, &tangents, duals);
        });
    }

    pub fn hessian(&mut self, is_diagonal: bool) -> Vec<Value> {
        let ty = self.b.module.declarations[self.request.function].result.ty.innermost();
        let matrix = self.new_parameter(ty.pointer(), Some("hessian".into()));
        let (spans, total) = self.spans(|b, input| b.int(Ty::LONG, input.count.into()));
        self.for_each_column(&spans, total, |this, column, _, mut duals| {
            let adjoints = this.shadows();
            duals.extend(this.request.parameters.iter().map(|index| adjoints[index]));
            this.call(&duals);
            for &span in &spans {
                let collect = |this: &mut Self, offset: Value| {
                    let Some(cell) = this.cell(span.input, adjoints[&span.input.parameter], offset, 1) else {
                        return;
                    };
                    let b = &mut this.b;
                    let (line, within) = (b.mul(column, total), b.add(span.start, offset));
                    let place = if is_diagonal { column } else { b.add(line, within) };
                    let (entry, value) = (b.index(matrix, place), b.load(cell));
                    let value = b.convert(value, ty);
                    b.effect(Op::Accumulate, &[entry, value]);
                };
                if is_diagonal {
                    this.when_within(column, span, collect)
                } else {
                    this.repeat(span.count, "row", collect)
                }
            }
        });
        Vec::new()
    }

    fn matrix(&mut self, parameter: usize) -> Rows {
        let name = format!("d_{}", self.declared[parameter].name);
        let (given, b) = (self.new_parameter(Ty::VOID.pointer(), Some(name.into())), &mut self.b);
        let bytes = b.convert(given, Ty::CHAR.pointer());
        let fields = [(0, Ty::LONG), (8, Ty::LONG), (16, Ty::VOID.pointer())];
        let [rows, columns, elements] = fields.map(|(offset, ty)| {
            let field = b.view(bytes, offset, ty);
            b.load(field)
        });
        Rows { rows, columns, elements: b.convert(elements, self.declared[parameter].ty.unqualified()) }
    }

    fn refuse_matrix(&mut self, condition: Value, parameter: usize, fault: &str) {
        let function = &self.b.module.declarations[self.request.function].name;
        let name = &self.declared[parameter].name;
        let message = format!("in the Jacobian of `{function}`, the matrix of `{name}` has {fault}");
        let message = self.b.string(message.as_bytes());
        self.b.when(condition, |b| b.effect(Op::Fail, &[message]));
    }

    pub fn jacobian(&mut self) -> Vec<Value> {
        let (request, written) = (self.request, &self.derivative.written);
        let mut matrices = std::collections::BTreeMap::new();
        for &index in &request.parameters {
            if self.declared[index].ty.is_pointer() {
                matrices.insert(index, self.matrix(index));
            }
        }
        let (spans, total) = self.spans(|b, input| match matrices.get(&input.parameter) {
            Some(matrix) => matrix.rows,
            None => b.int(Ty::LONG, 1),
        });
        // An output counts as an input too, but a matrix may leave out such columns at its end.
        if let Some(last) = spans.iter().rfind(|span| !written.contains(&span.input.parameter)) {
            let needed = self.b.add(last.start, last.count);
            for (&index, matrix) in matrices.iter().filter(|(index, _)| written.contains(index)) {
                let is_narrow = self.b.compare(Comparison::Lt, matrix.columns, needed);
                self.refuse_matrix(is_narrow, index, "fewer columns than there are inputs");
            }
        }
        // The outputs are written even if there is no column.
        let (zero, one) = (self.b.int(Ty::LONG, 0), self.b.int(Ty::LONG, 1));
        let is_empty = self.b.compare(Comparison::Eq, total, zero);
        let runs = self.b.select(is_empty, one, total);
        self.for_each_column(&spans, runs, |this, column, tangents, duals| {
            this.call(&duals);
            for (&parameter, &matrix) in &matrices {
                if this.declared[parameter].ty.pointee().is_float() {
                    this.fill_column(parameter, matrix, tangents[&parameter], column);
                }
            }
        });
        Vec::new()
    }

    fn fill_column(&mut self, parameter: usize, matrix: Rows, tangents: Value, column: Value) {
        let whole = Input::whole(parameter);
        let tangent = |this: &mut Self, row| {
            let cell = this.cell(&whole, tangents, row, 0).expect("it is a number");
            this.b.load(cell)
        };
        if self.request.recipe.keyed.contains(&parameter) {
            let beyond = tangent(self, matrix.rows);
            let is_written = self.b.convert(beyond, Ty::BOOL);
            self.refuse_matrix(is_written, parameter, "fewer rows than the function writes elements");
        }
        let fits = self.b.compare(Comparison::Lt, column, matrix.columns);
        self.when(fits, |this| {
            this.repeat(matrix.rows, "row", |this, row| {
                let (value, b) = (tangent(this, row), &mut this.b);
                let line = b.mul(row, matrix.columns);
                let place = b.add(line, column);
                let entry = b.index(matrix.elements, place);
                b.store(entry, value);
            })
        });
    }
}
