//! The driver for any size. The sweep records its graph, and the runtime takes the matrix from that.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::arrays::{ArrayAccess, Arrays};
use super::layout::{Layout, Part};
use crate::batch::{Batching, recorder};
use crate::composed::driver::{Driver, follow, key};

/// The tangents that one sweep has of the listed parameters.
struct Shadows {
    /// By parameter.
    objects: FxHashMap<usize, Value>,
    level: u8,
    /// They are those of the directions of a plain sweep.
    are_of_directions: bool,
}

pub(super) fn driver(mut driver: Driver, batching: Batching, real: Ty) -> Function {
    let (matrix, finds_pattern) = (driver.matrix(), batching == Batching::Pattern);
    if finds_pattern && driver.b.module.declarations[driver.request.function].makes_object() {
        driver.arguments[0] = driver.b.local(driver.declared[0].ty.pointee(), None);
    }
    let mut layout = driver.layout();
    let sparse = matrix.is_sparse().then(|| driver.sparse_parameters(&layout));
    driver.b.runtime(recorder!(real, "start"), true, &layout.counts, Ty::VOID);
    if let Some([pattern, values, _]) = sparse.filter(|_| !finds_pattern && !driver.returns_container()) {
        let is_hessian = driver.b.bool(matrix.is_hessian());
        driver.b.runtime(recorder!(real, "expect"), true, &[pattern, values, is_hessian], Ty::VOID);
    }

    // A scout must be able to take a write back.
    let arrays = if finds_pattern { Arrays::default() } else { driver.arrays() };
    let is_among = |parts: &[Part], index: usize| parts.iter().any(|part| part.input.parameter == index);
    let is_direct = |index: usize| {
        let is_output = is_among(&layout.rows, index)
            && !is_among(&layout.columns, index)
            && matrix != Matrix::JacobianByOutput;
        arrays.uses.get(&index).is_some_and(|used| !used.is_stored || (!used.is_loaded && is_output))
    };
    let (duals, shadows) = driver.seed_graph(&layout, &is_direct);
    let results = driver
        .run_core(&duals, &arrays, &is_direct, &mut |driver, access| serve(&mut driver.b, &layout, access));
    for part in layout.rows.iter().filter(|part| part.ty.is_float()) {
        let index = part.input.parameter;
        if !is_direct(index) {
            driver.collect(part, &shadows);
        } else if !arrays.uses[&index].is_stored {
            driver.collect_unchanged(part, &layout);
        }
    }
    if driver.returns_container() {
        layout.rows[0] = driver.part(layout.rows[0].input, layout.rows[0].start);
        driver.collect_returned(&mut layout, real);
    } else if layout.rows.is_empty() && matrix != Matrix::JacobianByOutput {
        let only = driver.b.int(Ty::LONG, 0);
        driver.b.effect(Op::Batch(BatchOp::Row), &[only, results[0]]);
    }
    if !finds_pattern {
        driver.report(&layout);
    }

    // With a direction beside each input, the second order is that of `f'(x + t) t`.
    let share = driver.b.float(real, if driver.has_directions() { 0.5 } else { 1.0 });
    let b = &mut driver.b;
    for target in &layout.targets {
        let args = [&[target.entries], &target.starts[..], &target.counts, &[target.stride]].concat();
        b.runtime(recorder!(real, "add_block"), true, &args, Ty::VOID);
    }
    let (name, args) = match (matrix, sparse) {
        (Matrix::SparseJacobian, Some([pattern, ..])) if finds_pattern => {
            (recorder!(real, "jacobian_pattern"), vec![pattern])
        }
        (_, Some([pattern, ..])) if finds_pattern => (recorder!(real, "hessian_pattern"), vec![pattern]),
        (Matrix::SparseJacobian, Some(given)) => (recorder!(real, "sparse_jacobian"), given.to_vec()),
        (_, Some(given)) => (recorder!(real, "sparse_hessian"), [&given[1..], &[share]].concat()),
        (Matrix::Hessian { is_diagonal }, _) => {
            (recorder!(real, "hessian"), vec![share, b.bool(is_diagonal)])
        }
        _ => (recorder!(real, "jacobian"), Vec::new()),
    };
    b.runtime(name, true, &args, Ty::VOID);
    driver.finish_with_value(if finds_pattern { &[] } else { &results })
}

/// An input that is only read has its unit tangents, and an output that is only written or added to gives its rows at once.
fn serve(
    b: &mut Builder,
    layout: &Layout,
    ArrayAccess { parameter, address, stored, ty, is_addition, .. }: ArrayAccess,
) -> Option<Value> {
    let parts = if stored.is_some() { &layout.rows } else { &layout.columns };
    let Some(part) = parts.iter().find(|part| part.input.parameter == parameter && part.ty == ty) else {
        return stored.is_none().then(|| b.number(ty, 0));
    };
    let offset = part.offset_of(b, address);
    let Some(tangent) = stored else { return Some(unit_within(b, part, offset)) };
    let (row, exists) = (b.add(part.start, offset), part.holds(b, offset));
    let op = if is_addition { BatchOp::AddToRow } else { BatchOp::Row };
    b.when(exists, |b| b.effect(Op::Batch(op), &[row, tangent]));
    None
}

fn unit_within(b: &mut Builder, part: &Part, offset: Value) -> Value {
    let (column, exists, none) = (b.add(part.start, offset), part.holds(b, offset), b.int(Ty::LONG, -1));
    let column = b.select(exists, column, none);
    b.value(Op::Batch(BatchOp::Unit), &[column], part.ty)
}

impl<'a> Driver<'a> {
    /// The `gradsmith_pattern`, the values, and where to say whether they fit. With no such place, it finds the pattern.
    fn sparse_parameters(&mut self, layout: &Layout) -> [Value; 3] {
        let numbers = layout.columns.iter().map(|part| part.ty).filter(|ty| ty.is_float());
        let number = numbers.max_by_key(|&ty| self.b.types().size(ty)).unwrap_or(Ty::DOUBLE);
        [(Ty::VOID, "pattern"), (number, "values"), (Ty::INT, "status")]
            .map(|(ty, name)| self.new_parameter(ty.pointer(), Some(name.into())))
    }

    fn for_each_number(&mut self, part: &Part, fill: impl FnOnce(&mut Self, Value)) {
        let (zero, offset) = (self.b.int(Ty::LONG, 0), self.b.values.add(Ty::LONG, None));
        self.b.open();
        fill(self, offset);
        let body = self.b.close(vec![offset], Vec::new());
        self.b.inst(Op::counted(false), &[zero, part.count], &[], vec![body]);
    }

    fn shadows(&mut self, of: &FxHashMap<usize, Value>, level: u8, are_of_directions: bool) -> Shadows {
        let listed = self.request.parameters.iter();
        let objects = listed.map(|&index| (index, self.shadow(index, of[&index]))).collect();
        Shadows { objects, level, are_of_directions }
    }

    /// Returns all that the sweep takes after the original's arguments, and the shadows that will have its outputs.
    fn seed_graph(
        &mut self,
        layout: &Layout<'a>,
        is_direct: &dyn Fn(usize) -> bool,
    ) -> (Vec<Value>, Shadows) {
        let arguments = self.arguments.iter().copied().enumerate().collect();
        let mut all = vec![self.shadows(&arguments, 0, false)];
        if self.has_directions() {
            let directions = all[0].objects.clone();
            all.extend(self.matrix().is_hessian().then(|| self.shadows(&arguments, 1, false)));
            all.push(self.shadows(&directions, 1, true));
        } else {
            let mut listed = FxHashSet::default();
            for part in layout.columns.iter().chain(&layout.rows).filter(|part| part.ty.is_float()) {
                if self.is_keyed(part)
                    && !is_direct(part.input.parameter)
                    && listed.insert(part.input.parameter)
                {
                    self.list_block(part);
                }
            }
        }
        for shadows in &all[usize::from(self.has_directions())..] {
            for part in
                layout.columns.iter().filter(|part| part.ty.is_float() && !is_direct(part.input.parameter))
            {
                self.for_each_number(part, |this, offset| {
                    let (cell, column) = (this.cell(part, offset, shadows), this.b.add(part.start, offset));
                    let unit = this.b.value(Op::Batch(BatchOp::Unit), &[column], part.ty);
                    this.b.store(cell, unit);
                });
            }
        }
        let listed = |shadows: &'_ Shadows| {
            self.request.parameters.iter().map(|&index| (index, shadows.objects[&index])).collect::<Vec<_>>()
        };
        let addresses: Vec<(usize, Value)> = all.iter().flat_map(listed).collect();
        (
            addresses.into_iter().map(|(index, address)| self.dual(index, address)).collect(),
            all.pop().expect("there is one"),
        )
    }

    /// Gives the table a block for the tangents of a keyed part, which it then finds with no search.
    fn list_block(&mut self, part: &Part) {
        let (b, index) = (&mut self.b, part.input.parameter);
        let bytes = b.with_number(BinaryOp::Mul, part.count, b.types().size(part.ty) as i64);
        let (bytes, number) = (b.convert(bytes, Ty::SIZE), b.int(Ty::SIZE, index as i64 + 1));
        let block = b.value(Op::Allocate(Allocator::Shadow), &[bytes], Ty::VOID.pointer());
        b.runtime(
            "numbers::list",
            true,
            &[number, part.first.expect("it lies in memory"), bytes, block],
            Ty::VOID,
        );
    }

    /// Where the tangent of one number is.
    fn cell(&mut self, part: &Part, offset: Value, shadows: &Shadows) -> Value {
        let (is_keyed, b, index) = (self.is_keyed(part), &mut self.b, part.input.parameter);
        if !is_keyed {
            let first = follow(b, shadows.objects[&index], &part.input.path);
            return b.index(first, offset);
        }
        let (address, ty) = (b.index(part.first.expect("it lies in memory"), offset), part.ty.pointer());
        let keyed = key(b, address, index);
        let keyed = b.convert(keyed, ty);
        let slot = |b: &mut Builder, args: [Value; 2], level| {
            b.value(Op::TableSlot { insert: true, level }, &args, ty)
        };
        if !shadows.are_of_directions {
            return slot(b, [address, keyed], shadows.level);
        }
        let direction = slot(b, [address, keyed], 0);
        slot(b, [direction; 2], 1)
    }

    fn collect(&mut self, part: &Part, shadows: &Shadows) {
        self.for_each_number(part, |this, offset| {
            let cell = this.cell(part, offset, shadows);
            this.set_row(part, offset, cell);
        });
        if self.matrix() == Matrix::JacobianByOutput && self.is_keyed(part) {
            let beyond = self.cell(part, part.count, shadows);
            let beyond = self.b.load(beyond);
            let node = self.b.runtime("graph::unpacked", false, &[beyond], Ty::INT).expect("it gives a node");
            let is_written = self.b.convert(node, Ty::BOOL);
            self.refuse_matrix(
                is_written,
                part.input.parameter,
                "fewer rows than the function writes elements",
            );
        }
    }

    fn set_row(&mut self, part: &Part, offset: Value, cell: Value) {
        let (row, kept) = (self.b.add(part.start, offset), self.b.load(cell));
        let tangent = self.b.value(Op::TANGENT, &[kept], part.ty);
        self.b.effect(Op::Batch(BatchOp::Row), &[row, tangent]);
    }

    fn collect_unchanged(&mut self, part: &Part, layout: &Layout) {
        let Some(input) = layout.columns.iter().find(|own| own.input.parameter == part.input.parameter)
        else {
            return;
        };
        self.for_each_number(part, |Driver { b, .. }, offset| {
            let address = b.index(part.first.expect("it lies in memory"), offset);
            let within = input.offset_of(b, address);
            let (row, unit) = (b.add(part.start, offset), unit_within(b, input, within));
            b.effect(Op::Batch(BatchOp::Row), &[row, unit]);
        });
    }

    /// Only now is it known how many rows there are.
    fn collect_returned(&mut self, layout: &mut Layout, real: Ty) {
        let part = layout.rows[0];
        layout.counts[0] = part.count;
        self.b.runtime(recorder!(real, "set_rows"), true, &[part.count], Ty::VOID);
        self.for_each_number(&part, |this, offset| {
            let address = this.b.index(part.first.expect("it lies in memory"), offset);
            let cell =
                this.b.value(Op::TableSlot { insert: false, level: 0 }, &[address; 2], part.ty.pointer());
            this.set_row(&part, offset, cell);
        });
        for target in &mut layout.targets {
            target.counts[0] = part.count;
            let count = self.b.mul(part.count, target.counts[1]);
            self.b.runtime("lengths::require", false, &[target.entries, count], Ty::VOID);
        }
    }
}
