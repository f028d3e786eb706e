//! The driver for a few inputs that are known ahead. It asks each output for its slope in each, and stores that.

use gradsmith_analysis::Definitions;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::arrays::{ArrayAccess, Arrays};
use super::layout::{Layout, Part, Target, is_below};
use crate::composed::driver::{Driver, follow};

const MOST_COLUMNS: usize = 32;
const MOST_FIXED_ROWS: i64 = 256;

/// What stands for the tangents of a keyed array.
#[derive(Clone, Copy, PartialEq)]
enum Storage {
    /// A variable for each number that is used.
    Variables,
    /// Nothing, for an input that is only read.
    Units,
    /// The rows of the matrix, for an output.
    Rows,
}

struct Columns<'a> {
    layout: Layout<'a>,
    /// The position of each one's part, and its offset in that.
    columns: Vec<(usize, i64)>,
    storage: FxHashMap<usize, Storage>,
    /// By parameter and byte.
    variables: FxHashMap<(usize, i64), Value>,
    /// Of the parameters that are not keyed.
    shadows: FxHashMap<usize, Value>,
}

/// None if the inputs are too many, or some tangent may be anywhere in an array.
pub(super) fn driver(mut driver: Driver) -> Option<Function> {
    let (recipe, arrays) = (&driver.request.recipe, driver.arrays());
    if driver.has_directions() || recipe.inputs.iter().chain(&recipe.outputs).any(Input::lies_behind) {
        return None;
    }
    let layout = driver.layout();
    driver.report(&layout);
    let mut own = Columns::choose(&mut driver, layout, &arrays)?;
    let writes_early = own.storage.values().any(|&storage| storage == Storage::Rows);
    if writes_early {
        own.clear(&mut driver, &arrays);
    }
    let duals = own.seed(&mut driver, &arrays);
    let results =
        driver.run_core(&duals, &arrays, &|_| true, &mut |driver, access| own.serve(driver, access));
    if let Matrix::Hessian { is_diagonal } = driver.matrix() {
        own.add_hessian(&mut driver.b, results[0], is_diagonal);
    } else {
        if !writes_early {
            own.clear(&mut driver, &arrays);
        }
        own.collect(&mut driver, &arrays, &results);
    }
    Some(driver.finish_with_value(&results))
}

/// The offset within the part of the number so many bytes into its argument, whether or not the part is that long.
fn offset_in(b: &Builder, part: &Part, bytes: i64) -> Option<i64> {
    let (distance, size) = (bytes - b.root(part.first?).1?, b.types().size(part.ty) as i64);
    (distance >= 0 && distance % size == 0).then_some(distance / size)
}

fn byte_of(b: &Builder, part: &Part, offset: i64) -> i64 {
    let first = part.first.and_then(|first| b.root(first).1).expect("it is a place in an argument");
    first + offset * b.types().size(part.ty) as i64
}

impl<'a> Columns<'a> {
    fn choose(driver: &mut Driver<'a>, layout: Layout<'a>, arrays: &Arrays) -> Option<Columns<'a>> {
        let (b, mut storage, mut columns) = (&driver.b, FxHashMap::default(), Vec::new());
        let is_among = |parts: &[Part], index: usize| parts.iter().any(|part| part.input.parameter == index);
        for &index in &driver.request.recipe.keyed {
            let used = arrays.uses.get(&index)?;
            storage.insert(
                index,
                match used.offsets {
                    Some(_) => Storage::Variables,
                    None if !used.is_stored => Storage::Units,
                    None if !is_among(&layout.columns, index) && is_among(&layout.rows, index) => {
                        Storage::Rows
                    }
                    None => return None,
                },
            );
        }
        for (position, part) in layout.columns.iter().enumerate().filter(|(_, part)| part.ty.is_float()) {
            let count = b.values.as_int(part.count);
            match arrays.uses.get(&part.input.parameter).and_then(|used| used.offsets.as_ref()) {
                Some(offsets) => {
                    let own = offsets
                        .iter()
                        .filter(|own| own.1 == part.ty.id())
                        .filter_map(|own| offset_in(b, part, own.0));
                    columns.extend(
                        own.filter(|&offset| count.is_none_or(|count| offset < count))
                            .map(|offset| (position, offset)),
                    );
                }
                None => columns.extend(
                    (0..count.filter(|&count| count <= MOST_COLUMNS as i64)?)
                        .map(|offset| (position, offset)),
                ),
            }
        }
        let is_short = |part: &Part| {
            driver.is_keyed(part) || b.values.as_int(part.count).is_some_and(|count| count <= MOST_FIXED_ROWS)
        };
        (columns.len() <= MOST_COLUMNS && layout.rows.iter().all(is_short)).then(|| Columns {
            layout,
            columns,
            storage,
            variables: FxHashMap::default(),
            shadows: FxHashMap::default(),
        })
    }

    fn unit(&self, b: &mut Builder, column: usize) -> Value {
        let number = b.int(Ty::LONG, column as i64);
        b.value(Op::Batch(BatchOp::Unit), &[number], self.layout.columns[self.columns[column].0].ty)
    }

    /// Where the tangent of one number is, unless it is in no variable.
    fn cell(&self, b: &mut Builder, part: &Part, offset: i64) -> Option<Value> {
        let Some(&shadow) = self.shadows.get(&part.input.parameter) else {
            return self.variables.get(&(part.input.parameter, byte_of(b, part, offset))).copied();
        };
        let (first, offset) = (follow(b, shadow, &part.input.path), b.int(Ty::LONG, offset));
        Some(b.index(first, offset))
    }

    /// Returns the duals of the listed parameters.
    fn seed(&mut self, driver: &mut Driver<'a>, arrays: &Arrays) -> Vec<Value> {
        let listed = &driver.request.parameters;
        let shadows: Vec<Value> =
            listed.iter().map(|&index| driver.shadow(index, driver.arguments[index])).collect();
        self.shadows = listed
            .iter()
            .copied()
            .zip(shadows.clone())
            .filter(|own| !self.storage.contains_key(&own.0))
            .collect();
        for &index in listed {
            for &(byte, ty) in
                arrays.uses.get(&index).into_iter().flat_map(|used| used.offsets.iter().flatten())
            {
                let ty = [Ty::FLOAT, Ty::DOUBLE, Ty::LONG_DOUBLE]
                    .into_iter()
                    .find(|own| own.id() == ty)
                    .expect("it is a number");
                self.variables
                    .insert((index, byte), driver.b.value(Op::Local { zeroed: true }, &[], ty.pointer()));
            }
        }
        for (column, &(position, offset)) in self.columns.iter().enumerate() {
            if let Some(cell) = self.cell(&mut driver.b, &self.layout.columns[position], offset) {
                let unit = self.unit(&mut driver.b, column);
                driver.b.store(cell, unit);
            }
        }
        listed.iter().zip(shadows).map(|(&index, shadow)| driver.dual(index, shadow)).collect()
    }

    fn serve(&self, driver: &mut Driver<'a>, access: ArrayAccess) -> Option<Value> {
        let (b, ArrayAccess { parameter, address, offset, stored, ty, .. }) = (&mut driver.b, access);
        let mut sum = b.number(ty, 0);
        let position_among =
            |parts: &[Part]| parts.iter().position(|part| part.input.parameter == parameter && part.ty == ty);
        match (self.storage[&parameter], stored) {
            (Storage::Variables, _) => {
                let cell = self.variables[&(parameter, offset.expect("it is constant"))];
                stored.into_iter().for_each(|tangent| b.store(cell, tangent));
                return stored.is_none().then(|| b.load(cell));
            }
            (Storage::Units, _) => {
                let position = position_among(&self.layout.columns);
                for (column, &(own, offset)) in
                    self.columns.iter().enumerate().filter(|(_, own)| Some(own.0) == position)
                {
                    let (found, offset) =
                        (self.layout.columns[own].offset_of(b, address), b.int(Ty::LONG, offset));
                    let (is_it, unit, zero) =
                        (b.compare(Comparison::Eq, found, offset), self.unit(b, column), b.number(ty, 0));
                    let term = b.select(is_it, unit, zero);
                    sum = b.add(sum, term);
                }
            }
            (Storage::Rows, _) => {
                let position = position_among(&self.layout.rows).expect("an output has numbers of one type");
                let offset = self.layout.rows[position].offset_of(b, address);
                let is_inside = self.layout.rows[position].holds(b, offset);
                let is_outside = b.not(is_inside);
                let name = &driver.declared[parameter].name;
                if stored.is_none() {
                    b.when(is_outside, |b| {
                        b.fail(&format!("this reads the output `{name}` beyond its stated length"))
                    });
                } else if driver.matrix() == Matrix::JacobianByOutput {
                    driver.refuse_matrix(
                        is_outside,
                        parameter,
                        "fewer rows than the function writes elements",
                    );
                }
                let (b, row) = (&mut driver.b, (Some(position), offset));
                match stored {
                    Some(tangent) => self.write_row(b, row, is_inside, tangent),
                    None => sum = self.read_row(b, row, ty),
                }
            }
        }
        stored.is_none().then_some(sum)
    }

    /// The target's entry in a row and one of our columns, and whether it has such a column.
    fn entry(&self, b: &mut Builder, target: &Target, row: Value, column: usize) -> (Value, Value) {
        let (part, offset) =
            (&self.layout.columns[self.columns[column].0], b.int(Ty::LONG, self.columns[column].1));
        let within = if target.parts[1].is_some() { offset } else { b.add(part.start, offset) };
        let (is_listed, fits) = (part.holds(b, offset), is_below(b, within, target.counts[1]));
        let line = b.mul(row, target.stride);
        let first = b.index(target.entries, line);
        (b.index(first, within), b.binary(BinaryOp::And, is_listed, fits))
    }

    /// The targets that have a row of this part, each with that row's place in it, and with our columns that it has.
    fn targets_of(
        &self,
        b: &mut Builder,
        (position, offset): (Option<usize>, Value),
    ) -> Vec<(&Target, Value, Vec<usize>)> {
        let own = self
            .layout
            .targets
            .iter()
            .filter(|target| target.parts[0].is_none() || target.parts[0] == position);
        own.map(|target| {
            let start = position
                .filter(|_| target.parts[0].is_none())
                .map(|position| self.layout.rows[position].start);
            let columns = (0..self.columns.len())
                .filter(|&column| target.parts[1].is_none_or(|own| own == self.columns[column].0));
            (target, start.map_or(offset, |start| b.add(start, offset)), columns.collect())
        })
        .collect()
    }

    fn slope(b: &mut Builder, tangent: Value, columns: &[usize], ty: Ty) -> Value {
        let args: Vec<Value> =
            [tangent].into_iter().chain(columns.iter().map(|&own| b.int(Ty::LONG, own as i64))).collect();
        b.value(Op::Batch(BatchOp::Slope), &args, ty)
    }

    fn write_row(&self, b: &mut Builder, row: (Option<usize>, Value), exists: Value, tangent: Value) {
        for (target, row, columns) in self.targets_of(b, row) {
            let (is_wanted, ty) = (b.convert(target.entries, Ty::BOOL), b.ty(target.entries).pointee());
            let is_wanted = b.binary(BinaryOp::And, exists, is_wanted);
            b.when(is_wanted, |b| {
                for column in columns {
                    let ((entry, fits), slope) =
                        (self.entry(b, target, row, column), Self::slope(b, tangent, &[column], ty));
                    b.when(fits, |b| b.store(entry, slope));
                }
            });
        }
    }

    fn read_row(&self, b: &mut Builder, row: (Option<usize>, Value), ty: Ty) -> Value {
        let mut sum = b.number(ty, 0);
        for (target, row, columns) in self.targets_of(b, row) {
            for column in columns {
                let ((entry, fits), is_wanted) =
                    (self.entry(b, target, row, column), b.convert(target.entries, Ty::BOOL));
                let (is_kept, own) = (b.binary(BinaryOp::And, is_wanted, fits), b.ty(entry).pointee());
                let (kept, missing) = (b.block(|b| vec![b.load(entry)]), b.block(|b| vec![b.number(own, 0)]));
                let slope = b.branch(is_kept, kept, missing)[0];
                let [unit, slope] = [self.unit(b, column), slope].map(|number| b.convert(number, ty));
                let term = b.value(Op::Chain, &[unit, slope], ty);
                sum = b.add(sum, term);
            }
        }
        sum
    }

    /// A number that the function leaves as it is has the slope 1 in itself.
    fn clear(&self, driver: &mut Driver<'a>, arrays: &Arrays) {
        let (b, Layout { columns, rows, targets, .. }) = (&mut driver.b, &self.layout);
        let is_written_whole = |part: &Part| {
            let stored = arrays
                .uses
                .get(&part.input.parameter)
                .filter(|used| used.offsets.is_some())
                .map(|used| &used.stored);
            b.values.as_int(part.count).is_some_and(|count| match stored {
                Some(stored) => (0..count).all(|offset| stored.contains(&byte_of(b, part, offset))),
                None => !self.storage.contains_key(&part.input.parameter),
            })
        };
        let has_all_columns = b.values.as_int(self.layout.counts[1]) == Some(self.columns.len() as i64);
        if has_all_columns && rows.iter().all(is_written_whole) {
            return;
        }
        for target in targets {
            b.runtime(
                "numbers::clear",
                false,
                &[target.entries, target.counts[0], target.counts[1], target.stride],
                Ty::VOID,
            );
        }
        for (position, part) in rows.iter().enumerate() {
            let Some(own) = columns.iter().position(|column| column.input.parameter == part.input.parameter)
            else {
                continue;
            };
            let zero = b.int(Ty::LONG, 0);
            for (target, row, _) in self
                .targets_of(b, (Some(position), zero))
                .into_iter()
                .filter(|all| all.0.parts[1].is_none_or(|only| only == own))
            {
                let shift = columns[own].offset_of(b, part.first.expect("an output lies in memory"));
                let column = b.sub(columns[own].start, target.starts[1]);
                let args = [
                    target.entries,
                    target.counts[1],
                    target.stride,
                    row,
                    part.count,
                    column,
                    columns[own].count,
                    shift,
                ];
                b.runtime("numbers::set_ones", false, &args, Ty::VOID);
            }
        }
    }

    fn collect(&self, driver: &mut Driver<'a>, arrays: &Arrays, results: &[Value]) {
        if self.layout.rows.is_empty() && driver.matrix() != Matrix::JacobianByOutput {
            let (zero, exists) = (driver.b.int(Ty::LONG, 0), driver.b.bool(true));
            return self.write_row(&mut driver.b, (None, zero), exists, results[0]);
        }
        for (position, part) in self.layout.rows.iter().enumerate().filter(|(_, part)| part.ty.is_float()) {
            let (b, index) = (&driver.b, part.input.parameter);
            let offsets: Vec<i64> = match self.storage.get(&index) {
                Some(Storage::Variables) => {
                    arrays.uses[&index].stored.iter().filter_map(|&byte| offset_in(b, part, byte)).collect()
                }
                Some(_) => Vec::new(),
                None => (0..b.values.as_int(part.count).expect("it is short")).collect(),
            };
            for offset in offsets {
                let b = &mut driver.b;
                let cell = self.cell(b, part, offset).expect("it is written");
                let (tangent, offset) = (b.load(cell), b.int(Ty::LONG, offset));
                let exists = part.holds(b, offset);
                self.write_row(b, (Some(position), offset), exists, tangent);
                if driver.matrix() == Matrix::JacobianByOutput {
                    self.require_row(driver, index, exists, tangent);
                }
            }
        }
    }

    fn require_row(&self, driver: &mut Driver<'a>, parameter: usize, exists: Value, tangent: Value) {
        let is_missing = driver.b.not(exists);
        driver.when(is_missing, |driver| {
            let (b, ty) = (&mut driver.b, Ty::DOUBLE);
            let is_lost = (0..self.columns.len()).fold(b.bool(false), |any, column| {
                let slope = Self::slope(b, tangent, &[column], ty);
                let is_some = b.convert(slope, Ty::BOOL);
                b.binary(BinaryOp::Or, any, is_some)
            });
            driver.refuse_matrix(is_lost, parameter, "fewer rows than the function writes elements");
        });
    }

    fn add_hessian(&self, b: &mut Builder, tangent: Value, is_diagonal: bool) {
        let (target, zero) = (&self.layout.targets[0], b.int(Ty::LONG, 0));
        for (one, &(position, offset)) in self.columns.iter().enumerate() {
            let (part, offset) = (&self.layout.columns[position], b.int(Ty::LONG, offset));
            let (row, has_row) =
                (if is_diagonal { zero } else { b.add(part.start, offset) }, part.holds(b, offset));
            for other in (0..self.columns.len()).filter(|&other| !is_diagonal || other == one) {
                let (entry, has_column) = self.entry(b, target, row, other);
                let slope = Self::slope(b, tangent, &[one, other], b.ty(entry).pointee());
                let exists = b.binary(BinaryOp::And, has_row, has_column);
                b.when(exists, |b| b.effect(Op::Accumulate, &[entry, slope]));
            }
        }
    }
}
