//! One run of a function on arrays and numbers, as a caller would make it.

use gradsmith_interpret::{Datum, Interpreter, Stopped};
use gradsmith_ir::*;

#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub module: &'a Module,
    pub functions: &'a Functions,
    pub originals: &'a Functions,
    pub entry: FuncId,
}

/// What is undefined is NaN.
#[derive(Debug)]
pub struct Outcome {
    pub results: Vec<f64>,
    /// For each argument: what its array holds afterwards, or else nothing.
    pub arrays: Vec<Vec<f64>>,
}

impl Outcome {
    pub fn numbers(&self) -> Vec<f64> {
        self.results.iter().chain(self.arrays.iter().flatten()).copied().collect()
    }
}

impl<'a> Code<'a> {
    pub fn of(module: &'a Module, functions: &'a Functions, entry: FuncId) -> Code<'a> {
        Code { module, functions, originals: functions, entry }
    }

    /// Each argument is the contents of an array, or one number. A run that ends must leave nothing behind.
    pub fn run(self, args: &[Vec<f64>]) -> Result<Outcome, Stopped> {
        let (function, mut interpreter) =
            (&self.functions[self.entry], Interpreter::new(self.module, self.functions));
        interpreter.originals = self.originals;
        let types: Vec<Ty> = function.body.params.iter().map(|&param| function.values.ty(param)).collect();
        assert_eq!(args.len(), types.len(), "the number of arguments of `{}`", function.name);
        let mut passed = Vec::new();
        for (&ty, numbers) in types.iter().zip(args) {
            let element = ty.innermost();
            let datum = |&number: &f64| {
                if element.is_float() { Datum::Float(number) } else { Datum::Int(number as i64) }
            };
            let data: Vec<Datum> = numbers.iter().map(datum).collect();
            passed.push(if ty.is_pointer() { interpreter.array(element, &data).unwrap() } else { data[0] });
        }
        let results = interpreter.call(self.entry, &passed)?;
        assert_eq!(interpreter.leaked_blocks(), 0, "blocks that are never freed");
        assert_eq!(interpreter.unread_values(), 0, "values that are left on the tape");
        let contents = |(index, ty): (usize, &Ty)| match ty.is_pointer() {
            true => {
                numbers(interpreter.read_array(ty.innermost(), passed[index], args[index].len()).unwrap())
            }
            false => Vec::new(),
        };
        Ok(Outcome { results: numbers(results), arrays: types.iter().enumerate().map(contents).collect() })
    }
}

fn numbers(data: Vec<Datum>) -> Vec<f64> {
    let number = |datum| {
        if let Datum::Int(integer) = datum { integer as f64 } else { datum.as_float().unwrap_or(f64::NAN) }
    };
    data.into_iter().map(number).collect()
}

/// Relative to the largest of them, or to 1. NaN is close to nothing.
pub fn are_close(found: &[f64], expected: &[f64], tolerance: f64) -> bool {
    let scale = expected.iter().fold(1.0, |scale, number| number.abs().max(scale));
    found.len() == expected.len()
        && found.iter().zip(expected).all(|(one, other)| (one - other).abs() <= tolerance * scale)
}
