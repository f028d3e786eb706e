//! The length of an array, as the list of a request or a rule states it.

use crate::{BinaryOp, Builder, Comparison, Ty, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    Number(i64),
    /// An integer, or the address of one, among all the function's parameters.
    Parameter(usize),
    Apply(BinaryOp, Box<[Formula; 2]>),
}

/// How many elements a function that has a rule may touch through a pointer, which it does not keep.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArrayLength {
    /// Among all the function's parameters.
    pub parameter: usize,
    pub elements: Formula,
}

impl Formula {
    /// Those that it names.
    pub fn parameters(&self) -> Vec<usize> {
        match self {
            Formula::Number(_) => Vec::new(),
            Formula::Parameter(index) => vec![*index],
            Formula::Apply(_, operands) => operands.iter().flat_map(Formula::parameters).collect(),
        }
    }

    /// Its value for these arguments, as a `long`. A division by 0 makes it negative, which no length may be.
    pub fn build(&self, b: &mut Builder, arguments: &[Value]) -> Value {
        let mut is_undefined = b.bool(false);
        let (value, negative) = (self.evaluate(b, arguments, &mut is_undefined), b.int(Ty::LONG, -1));
        b.select(is_undefined, negative, value)
    }

    fn evaluate(&self, b: &mut Builder, arguments: &[Value], is_undefined: &mut Value) -> Value {
        match self {
            Formula::Number(number) => b.int(Ty::LONG, *number),
            Formula::Parameter(index) => {
                let given = arguments[*index];
                let integer = if b.ty(given).is_pointer() { b.load(given) } else { given };
                b.convert(integer, Ty::LONG)
            }
            Formula::Apply(op, operands) => {
                let [left, right] = operands.each_ref().map(|own| own.evaluate(b, arguments, is_undefined));
                if !matches!(op, BinaryOp::Div | BinaryOp::Rem) {
                    return b.wrapping(*op, left, right);
                }
                let [zero, one] = [0, 1].map(|number| b.int(Ty::LONG, number));
                let is_zero = b.compare(Comparison::Eq, right, zero);
                *is_undefined = b.binary(BinaryOp::Or, *is_undefined, is_zero);
                let divisor = b.select(is_zero, one, right);
                b.binary(*op, left, divisor)
            }
        }
    }
}
