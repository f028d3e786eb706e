//! How many elements a plain function may touch through each pointer, by the lengths that its request states.

use gradsmith_frontend::{RecordShape, Shape};
use gradsmith_ir::{BinaryOp, Formula, Matrix};

use crate::function::{PlainFunction, PlainParameter, Role};

pub enum Extent {
    /// A reference, or the adjoint of one value.
    One,
    /// The greatest of these. Each may name the original's parameters, which come first.
    AtLeast(Vec<Formula>),
    Pattern,
    /// As many as the pattern has.
    Entries,
}

impl PlainFunction {
    pub fn has_lengths(&self) -> bool {
        self.lists.lengths().next().is_some()
    }

    /// None if it is not known.
    pub fn extent(&self, parameter: &PlainParameter) -> Option<Extent> {
        match parameter.role {
            Role::Argument(index) | Role::Direction(index) | Role::Adjoint(index) | Role::Product(index) => {
                if !self.signature.parameters[index].own.is_pointer() {
                    return Some(Extent::One);
                }
                let lengths = self.lists.lengths_of(index).map(|stated| self.signature.length(stated).ok());
                lengths.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).map(Extent::AtLeast)
            }
            Role::Weight => None,
            Role::Pattern => Some(Extent::Pattern),
            Role::Entries(_) if self.is_sparse() => Some(Extent::Entries),
            Role::Entries(block) => {
                let inputs =
                    self.lists.inputs.iter().filter(|(index, _)| block.is_none_or(|own| own == *index));
                let columns = self.numbers_in(inputs)?;
                let rows = match self.kind.matrix()? {
                    Matrix::Hessian { is_diagonal: false } => columns.clone(),
                    _ if self.lists.outputs.is_empty() => Formula::Number(1),
                    _ => self.numbers_in(self.lists.outputs.iter())?,
                };
                Some(Extent::AtLeast(vec![apply(BinaryOp::Mul, rows, columns)]))
            }
        }
    }

    fn numbers_in<'a>(&self, items: impl Iterator<Item = &'a (usize, String)>) -> Option<Formula> {
        let counts = items.map(|(index, stated)| {
            let element = match &self.signature.parameters[*index].own.shape {
                Shape::Pointer { to, .. } => to,
                shape => shape,
            };
            let each = Formula::Number(count_numbers(element, &self.signature.records)?);
            Some(if stated.is_empty() {
                each
            } else {
                apply(BinaryOp::Mul, self.signature.length(stated).ok()?, each)
            })
        });
        counts.collect::<Option<Vec<_>>>()?.into_iter().reduce(|sum, count| apply(BinaryOp::Add, sum, count))
    }
}

fn apply(op: BinaryOp, left: Formula, right: Formula) -> Formula {
    match (op, left, right) {
        (BinaryOp::Mul, Formula::Number(1), other) | (BinaryOp::Mul, other, Formula::Number(1)) => other,
        (_, left, right) => Formula::Apply(op, Box::new([left, right])),
    }
}

/// An integer counts, as it has a row of zeros in a Hessian.
fn count_numbers(shape: &Shape, records: &[RecordShape]) -> Option<i64> {
    match shape {
        Shape::Float(_) | Shape::Int { .. } => Some(1),
        Shape::Array { of, length } => count_numbers(of, records)?.checked_mul((*length).try_into().ok()?),
        Shape::Record(index) => records[*index]
            .layout
            .as_ref()?
            .fields
            .iter()
            .map(|field| count_numbers(&field.shape, records))
            .sum(),
        _ => None,
    }
}
