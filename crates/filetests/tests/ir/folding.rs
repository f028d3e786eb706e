//! The builder's folding and the ranges of integers, against the interpreter.

use fastrand::Rng;
use gradsmith_interpret::{Datum, Interpreter};
use gradsmith_ir::*;

use crate::programs::root;

const INTEGERS: [&str; 6] = ["char", "byte", "int", "unsigned", "long", "size"];
const PRELUDE: &str =
    "type byte = unsigned(\"unsigned char\", 1)\ntype unsigned = unsigned(\"unsigned int\", 4)\n";

struct Copier<'a>(Builder<'a>, ValueMap<'a>);

impl<'a> Rewrite<'a> for Copier<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.0, &mut self.1)
    }
}

/// A short function of a parameter and of the constants that identities are about. It returns each of its values.
fn expressions(random: &mut Rng) -> String {
    let draw_type = |random: &mut Rng| {
        *random.choice(INTEGERS.iter().chain(&["double", "float"]).collect::<Vec<_>>()).unwrap()
    };
    let (mut types, mut body) = (vec![draw_type(random)], String::new());
    for number in 1..6 {
        let from = random.usize(..number).max(random.usize(..number));
        let (ty, is_integer) = (types[from], INTEGERS.contains(&types[from]));
        let constants: &[&str] = match ty {
            "char" | "int" | "long" => &["0", "1", "-1", "2", "7", "-128", "127"],
            _ if is_integer => &["0", "1", "2", "7", "255"],
            _ => &["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.1", "inf"],
        };
        let mut operand =
            || match random.choice((0..number).filter(|&other| types[other] == ty).collect::<Vec<_>>()) {
                Some(other) if random.bool() => format!("%{other}"),
                _ => format!("{}:{ty}", random.choice(constants).unwrap()),
            };
        let [left, right, third] = [operand(), operand(), operand()];
        let operators: &[&str] = if is_integer {
            &["add", "sub", "mul", "div", "rem", "shl", "shr", "and", "or", "xor"]
        } else {
            &["add", "sub", "mul", "div"]
        };
        types.push(ty);
        body += &match random.u8(..8) {
            0 | 1 => {
                types[number] = draw_type(random);
                format!("%{number}: {} = convert {left}\n", types[number])
            }
            2 => format!("%{number} = negate {left}\n"),
            3 => {
                let comparison = random.choice(["eq", "ne", "lt", "le", "gt", "ge"]).unwrap();
                format!(
                    "%c = {comparison} {left}, {right}\n%c = not %c\n%{number} = select %c, %{from}, {third}\n"
                )
            }
            _ => format!("%{number} = {} {left}, {right}\n", random.choice(operators).unwrap()),
        };
    }
    format!(
        "{PRELUDE}function @f(%0: {}) -> {} {{\n{body}return %0, %1, %2, %3, %4, %5\n}}\n",
        types[0],
        types.join(", ")
    )
}

/// Calls `check` with each function that has no undefined behaviour for its argument, and with its results.
fn for_each_sample(mut check: impl FnMut(&Parsed, Datum, &[Datum])) {
    let mut defined = 0;
    for seed in 0..10_000 {
        let mut random = Rng::with_seed(seed);
        let parsed = parse("sample.ir", &expressions(&mut random)).unwrap();
        let (module, function) = (&parsed.module, &parsed.functions[root()]);
        verify(module, function).unwrap();
        let number =
            random.choice([0, 1, -1, 3, -100, 127, 255, 1 << 31, (1 << 31) - 1, i64::MAX, i64::MIN]).unwrap();
        let arg = match function.values.ty(function.body.params[0]) {
            ty if ty.is_float() => Datum::Float((number as f32 / 3.0).into()),
            ty => Datum::Int(module.types.wrap(ty, number)),
        };
        if let Ok(results) = Interpreter::new(module, &parsed.functions).call(root(), &[arg])
            && !results.contains(&Datum::Undefined)
        {
            defined += 1;
            check(&parsed, arg, &results);
        }
    }
    assert!(defined > 5_000, "only {defined} samples are defined");
}

#[test]
fn folding_changes_no_bit() {
    for_each_sample(|Parsed { module, functions }, arg, expected| {
        let folded: Functions =
            [Copier(Builder::new(module), ValueMap::new(&functions[root()])).run()].into_iter().collect();
        let found = Interpreter::new(module, &folded).call(root(), &[arg]);
        // As text, so that the zeros differ and NaN equals itself.
        let is_same = found.as_ref().is_ok_and(|found| format!("{found:?}") == format!("{expected:?}"));
        let listing = |functions: &Functions| print_function(module, &functions[root()]);
        assert!(
            is_same,
            "for {arg:?},\n{}gives {expected:?}, but\n{}gives {found:?}",
            listing(functions),
            listing(&folded)
        );
    });
}

#[test]
fn integers_stay_within_their_ranges() {
    for_each_sample(|Parsed { module, functions }, _, results| {
        let function = &functions[root()];
        let ranges = IntegerRanges::new(&module.types, function);
        for (&value, &result) in function.body.yields.iter().zip(results) {
            let Datum::Int(bits) = result else { continue };
            let number = if module.types.is_signed(function.values.ty(value)) {
                bits.into()
            } else {
                i128::from(bits as u64)
            };
            assert!(
                ranges.of(value).contains(&number),
                "{number} is not in {:?}\n{}",
                ranges.of(value),
                print_function(module, function)
            );
        }
    });
}
