//! The parameters that take a Jacobian or a Hessian.

use gradsmith_frontend::{Declared, FieldShape, Layout, RecordShape, Returned, Shape, Signature};
use gradsmith_ir::Matrix;

use crate::function::Role;

/// As `gradsmith/plain_pattern.h` has it.
pub const PATTERN: &str = "gradsmith_pattern";

/// `inputs` has the name and the index of each.
pub(crate) fn parameters(
    matrix: Matrix,
    inputs: &[(String, usize)],
    signature: &mut Signature,
) -> Vec<(String, Declared, Role)> {
    let number_of = |index: usize| {
        number_in(&signature.parameters[index].own.shape, &signature.records, signature.records.len())
            .unwrap_or("double")
    };
    let entries = |name: String, number: &str, block: Option<usize>| {
        (name, Declared::pointer(number, Shape::Float(number.into()), false), Role::Entries(block))
    };
    match (matrix, &signature.result) {
        (Matrix::Hessian { .. }, Returned::Number(Declared { shape: Shape::Float(number), .. })) => {
            vec![entries("hessian".into(), number, None)]
        }
        _ if matrix.is_sparse() => {
            let widest = inputs
                .iter()
                .map(|own| number_of(own.1))
                .max_by_key(|number| number.len())
                .expect("it has an input");
            let values = entries("values".into(), widest, None);
            signature.records.push(pattern_record());
            vec![("pattern".into(), pattern(signature, true), Role::Pattern), values]
        }
        _ => inputs
            .iter()
            .map(|(name, index)| entries(format!("d_{name}"), number_of(*index), Some(*index)))
            .collect(),
    }
}

/// The signature's last record must be that of a pattern.
pub(crate) fn pattern(signature: &Signature, constant: bool) -> Declared {
    Declared::pointer(PATTERN, Shape::Record(signature.records.len() - 1), constant)
}

pub(crate) fn int() -> Shape {
    Shape::Int { name: "int".into(), bits: 32, signed: true, is_size: false }
}

fn pattern_record() -> RecordShape {
    let array = || Shape::Pointer { to: Box::new(int()), constant: false };
    let fields = [("rows", int()), ("columns", int()), ("row_starts", array()), ("column_indices", array())];
    let fields = fields.map(|(name, shape)| FieldShape { name: name.into(), shape }).into();
    RecordShape { name: PATTERN.into(), layout: Some(Layout { fields, size: 24, align: 8 }) }
}

/// The first floating type within it. A container's is among its template arguments.
fn number_in(shape: &Shape, records: &[RecordShape], depth: usize) -> Option<&'static str> {
    let named = |text: &str| {
        let words =
            Vec::from_iter(text.split(['<', '>', ',']).map(|word| word.trim().trim_start_matches("const ")));
        ["float", "double", "long double"].into_iter().find(|number| words.contains(number))
    };
    match shape {
        Shape::Float(name) => named(name),
        Shape::Pointer { to: inner, .. } | Shape::Array { of: inner, .. } => number_in(inner, records, depth),
        Shape::Record(index) => {
            let (RecordShape { name, layout }, depth) = (&records[*index], depth.checked_sub(1)?);
            layout
                .iter()
                .flat_map(|own| &own.fields)
                .find_map(|field| number_in(&field.shape, records, depth))
                .or_else(|| named(name))
        }
        _ => None,
    }
}
