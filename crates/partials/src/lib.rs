//! The one table of partial derivatives, for forward and reverse mode alike.
//!
//! At a kink: `fabs` and `copysign` have slope 1 at 0, a tie in `fmin` or `fmax` goes to the first argument, `fdim(x,
//! x)` and `hypot(0, 0)` have slope 0, and `pow(0, y)` has slope 0 in `y`.

pub mod range;
pub mod singularities;
mod special;

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::rc::Rc;

use gradsmith_ir::Math::*;
use gradsmith_ir::{BinaryOp, Builder, Comparison, Math, Op, StandInOp, Ty, Value};

/// From about here on, `y - 1` may round to an even `float`, and a negative base lose its sign.
const HUGE_POWER: f64 = 1.6e7;

/// A formula in an operation's arguments and result. Reverse mode stores only what formulas mention.
#[derive(Clone)]
pub enum Term {
    Arg(usize),
    Result,
    /// True if the formula is not differentiated again.
    IsLastSweep,
    Number(f64),
    /// For the constants that a `long double` needs more digits of.
    Precise(f64, &'static str),
    Apply(Op, Rc<[Term]>),
}

pub enum Slope {
    /// The derivative passes as it is, converted if the types differ.
    One,
    MinusOne,
    Times(Term),
    /// A tangent is multiplied by the first and then the second, and an adjoint the other way round. Their product may
    /// be out of range. So the first has the inverse size of the argument, and the second the size of the result.
    Factors(Term, Term),
    /// It passes if the condition has this truth, and is dropped otherwise.
    OnlyIf(Term, bool),
    /// It is dropped unless the condition holds. Then even a derivative of 0 becomes NaN.
    UnknownIf(Term),
}

/// Whether the result is piecewise constant in this argument.
pub fn is_flat(op: Op, index: usize) -> bool {
    matches!(
        (op, index),
        (
            Op::Detach
                | Op::StandIn(StandInOp::Probe { .. } | StandInOp::Withheld)
                | Op::Math(Floor | Ceil | Trunc | Round | Rint | Nearbyint | Logb),
            _
        ) | (Op::Math(Copysign | Nextafter | TanhSlope) | Op::StandIn(StandInOp::Seed { .. }), 1)
            | (Op::Graft, 0)
    )
}

pub fn is_known(math: Math, index: usize) -> bool {
    is_flat(Op::Math(math), index) || math_slope(math, index).is_some()
}

/// The slope of a pure operation in one floating-point argument. `constants` has the values of those that are.
pub fn slope(op: Op, index: usize, constants: &[Option<f64>]) -> Slope {
    let (x, y) = (Term::Arg(0), Term::Arg(1));
    Slope::Times(match (op, index) {
        (Op::Binary(BinaryOp::Sub), 1) | (Op::Negate, _) => return Slope::MinusOne,
        (Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::Convert | Op::Graft | Op::StandIn(_), _) => {
            return Slope::One;
        }
        (Op::SPOIL, 0) => return Slope::One,
        (Op::SPOIL, _) => return Slope::UnknownIf(Term::Arg(2)),
        (Op::Select, _) => return Slope::OnlyIf(x, index == 1),
        (Op::Binary(BinaryOp::Mul) | Op::Chain, _) => Term::Arg(1 - index),
        (Op::Binary(BinaryOp::Div), 0) => 1.0 / y,
        (Op::Binary(BinaryOp::Div), _) => return Slope::Factors(1.0 / y, -Term::Result),
        (Op::Math(Pow), 0) if constants[1].is_some_and(|power| power < 0.0) => {
            return Slope::Factors(1.0 / x, y * Term::Result);
        }
        (Op::Math(Pow), 0) if constants[1].is_some_and(|power| power > 0.0 && power < HUGE_POWER) => {
            y.clone() * call(Pow, [x, y - 1.0])
        }
        (Op::Math(math), _) => return math_slope(math, index).expect("analysis has refused unknown slopes"),
        _ => unreachable!("{op:?} is no floating-point operation"),
    })
}

fn math_slope(math: Math, index: usize) -> Option<Slope> {
    let (x, y, result) = (|| Term::Arg(0), || Term::Arg(1), || Term::Result);
    let ln_2 = Term::Precise(LN_2, "0.693147180559945309417232121458");
    let ln_10 = Term::Precise(LN_10, "2.302585092994045684017991454684");
    let gauss =
        || Term::Precise(FRAC_2_SQRT_PI, "1.128379167095512573896158903122") * call(Exp, [-square(x())]);
    let sign = |of: Term| call(Copysign, [1.0.into(), of]);
    let is_within = |size: f64| compare(Comparison::Lt, square(x()), (size * size).into());
    // The product keeps the digits near 1, and the square those of the next derivative near 0.
    let one_less_square = || for_next_order(is_within(0.5), 1.0 - square(x()), (1.0 - x()) * (1.0 + x()));
    Some(Slope::Times(match (math, index) {
        (Sin, _) => call(Cos, [x()]),
        (Cos, _) => -call(Sin, [x()]),
        (Tan, _) => 1.0 + square(result()),
        (Asin, _) => 1.0 / call(Sqrt, [one_less_square()]),
        (Acos, _) => -1.0 / call(Sqrt, [one_less_square()]),
        (Atan, _) => {
            let first = 1.0 / select(is_within(1.0), 1.0.into(), x());
            let second = 1.0 / select(is_within(1.0), 1.0 + square(x()), x() + first.clone());
            return Some(Slope::Factors(first, second));
        }
        (Atan2, _) => {
            let inverse = 1.0 / call(Hypot, [x(), y()]);
            return Some(Slope::Factors(inverse.clone(), (if index == 0 { y() } else { -x() }) * inverse));
        }
        (Sinh, _) => call(Cosh, [x()]),
        (Cosh, _) => call(Sinh, [x()]),
        (Tanh, _) => call(TanhSlope, [x(), result()]),
        (TanhSlope, 0) => -2.0 * y() * result(),
        (Asinh, _) => 1.0 / call(Hypot, [x(), 1.0.into()]),
        (Acosh, _) => 1.0 / (call(Sqrt, [x() - 1.0]) * call(Sqrt, [x() + 1.0])),
        (Atanh, _) => 1.0 / one_less_square(),
        (Exp, _) => result(),
        (Exp2, _) => result() * ln_2,
        (Expm1, _) => call(Exp, [x()]),
        (Log, _) => 1.0 / x(),
        (Log2, _) => 1.0 / ln_2 / x(),
        (Log10, _) => 1.0 / ln_10 / x(),
        (Log1p, _) => 1.0 / (1.0 + x()),
        (Pow, 0) => {
            let is_negative = |term| compare(Comparison::Lt, term, 0.0.into());
            let is_huge = compare(Comparison::Ge, y(), HUGE_POWER.into());
            let loses_sign = apply(Op::Binary(BinaryOp::And), [is_negative(x()), is_huge]);
            let divides = apply(Op::Binary(BinaryOp::Or), [is_negative(y()), loses_sign]);
            let power = call(Pow, [x(), select(divides.clone(), y(), y() - 1.0)]);
            return Some(Slope::Factors(1.0 / select(divides, x(), 1.0.into()), chain(y(), power)));
        }
        (Pow, _) => zero_if_zero(x(), result() * call(Log, [x()])),
        (Sqrt, _) => 0.5 / result(),
        (Cbrt, _) => 1.0 / (3.0 * square(result())),
        (Hypot | Hypot3, _) => {
            let share = |index| Term::Arg(index) / result();
            let others = (0..math.parameters().len()).filter(|&other| other != index);
            let rest = others.map(|other| square(share(other))).reduce(Term::add)?;
            // The next derivative of a share near 1 would cancel.
            let size = call(Sqrt, [1.0 - rest.clone()]);
            let main = select(compare(Comparison::Lt, Term::Arg(index), 0.0.into()), -size.clone(), size);
            zero_if_zero(
                result(),
                for_next_order(compare(Comparison::Lt, rest, 0.25.into()), main, share(index)),
            )
        }
        (Erf, _) => gauss(),
        (Erfc, _) => -gauss(),
        (Lgamma, _) => call(Digamma, [x()]),
        (Tgamma, _) => result() * call(Digamma, [x()]),
        (Fabs, _) => select(compare(Comparison::Lt, x(), 0.0.into()), (-1.0).into(), 1.0.into()),
        // At 0 it is used to choose the sign of that zero, and nothing else.
        (Copysign, 0) => select(compare(Comparison::Eq, x(), 0.0.into()), 1.0.into(), sign(x()) * sign(y())),
        (Fdim, _) => select(
            compare(Comparison::Gt, x(), y()),
            (if index == 0 { 1.0 } else { -1.0 }).into(),
            0.0.into(),
        ),
        (Fmin | Fmax, _) => {
            let wins = compare(if math == Fmin { Comparison::Le } else { Comparison::Ge }, x(), y());
            let other_is_nan = compare(Comparison::Ne, y(), y());
            return Some(Slope::OnlyIf(apply(Op::Binary(BinaryOp::Or), [wins, other_is_nan]), index == 0));
        }
        (Fma, 0 | 1) => Term::Arg(1 - index),
        (Lerp, 0) => 1.0 - Term::Arg(2),
        (Lerp, 1) => Term::Arg(2),
        (Lerp, _) => y() - x(),
        (Fma, _) | (Fmod | Remainder | Nextafter, 0) => return Some(Slope::One),
        (Fmod | Remainder, _) => call(Round, [(result() - x()) / y()]),
        (Ldexp | Scalbn | Scalbln, 0) => {
            let half = || call(Trunc, [0.5 * y()]);
            let [first, second] = [half(), y() - half()].map(|power| call(math, [1.0.into(), power]));
            return Some(Slope::Factors(first, second));
        }
        _ => special::slope(math, index)?,
    }))
}

impl Slope {
    /// Multiplies a tangent or an adjoint by the slope. `ty` is the type of the operation's result.
    pub fn apply(
        &self,
        b: &mut Builder,
        derivative: Value,
        ty: Ty,
        leaf: &mut impl FnMut(&Term) -> Option<Value>,
    ) -> Value {
        match self {
            Slope::One => derivative,
            Slope::MinusOne => b.negate(derivative),
            Slope::Times(term) => {
                let slope = term.build(b, ty, leaf);
                b.value(Op::Chain, &[derivative, slope], ty)
            }
            Slope::Factors(first, second) => [first, second].into_iter().fold(derivative, |product, term| {
                let factor = term.build(b, ty, leaf);
                b.value(Op::Chain, &[product, factor], ty)
            }),
            Slope::OnlyIf(condition, truth) => {
                let (condition, zero) = (condition.build(b, ty, leaf), b.number(ty, 0));
                if *truth {
                    b.select(condition, derivative, zero)
                } else {
                    b.select(condition, zero, derivative)
                }
            }
            Slope::UnknownIf(condition) => {
                let condition = condition.build(b, ty, leaf);
                let [zero, one, unknown] = [0.0, 1.0, f64::NAN].map(|number| b.float(ty, number));
                let (kept, factor) =
                    (b.select(condition, derivative, zero), b.select(condition, unknown, one));
                b.mul(kept, factor)
            }
        }
    }
}

impl Term {
    /// `leaf` supplies the arguments and the result.
    pub fn build(&self, b: &mut Builder, ty: Ty, leaf: &mut impl FnMut(&Term) -> Option<Value>) -> Value {
        if let Some(value) = leaf(self) {
            return value;
        }
        match self {
            Term::Precise(_, digits) if ty == Ty::LONG_DOUBLE => {
                b.values.intern(ty, gradsmith_ir::Const::Digits((*digits).into()))
            }
            Term::Number(number) | Term::Precise(number, _) => b.float(ty, *number),
            Term::Apply(op, terms) => {
                let mut args: Vec<Value> = terms.iter().map(|term| term.build(b, ty, leaf)).collect();
                for (index, arg) in args.iter_mut().enumerate() {
                    let is_integer =
                        matches!(op, Op::Math(math) if math.parameters().as_bytes()[index] == b'n');
                    match (is_integer, b.ty(*arg)) {
                        (true, own) if own.is_float() => *arg = b.convert(*arg, Ty::INT),
                        (true, _) | (false, Ty::BOOL) => {}
                        (false, _) => *arg = b.convert(*arg, ty),
                    }
                }
                let is_test = matches!(op, Op::Compare(_) | Op::Binary(BinaryOp::And | BinaryOp::Or));
                b.value(*op, &args, if is_test { Ty::BOOL } else { ty })
            }
            Term::Arg(_) | Term::Result | Term::IsLastSweep => unreachable!("the caller supplies these"),
        }
    }
}

fn apply<const N: usize>(op: Op, terms: [Term; N]) -> Term {
    Term::Apply(op, terms.into())
}

pub(crate) fn call<const N: usize>(math: Math, terms: [Term; N]) -> Term {
    apply(Op::Math(math), terms)
}

/// A product that is 0 if `factor` is. Unlike a test for 0, it keeps its own slope in `factor` there.
pub(crate) fn chain(factor: Term, term: Term) -> Term {
    apply(Op::Chain, [factor, term])
}

pub(crate) fn square(term: Term) -> Term {
    term.clone() * term
}

pub(crate) fn compare(comparison: Comparison, left: Term, right: Term) -> Term {
    apply(Op::Compare(comparison), [left, right])
}

pub(crate) fn select(condition: Term, then: Term, otherwise: Term) -> Term {
    apply(Op::Select, [condition, then, otherwise])
}

/// `finer` equals `plain`, but where the condition holds it has the more precise derivative.
pub(crate) fn for_next_order(condition: Term, finer: Term, plain: Term) -> Term {
    select(Term::IsLastSweep, plain.clone(), select(condition, finer, plain))
}

pub(crate) fn zero_if_zero(tested: Term, otherwise: Term) -> Term {
    select(compare(Comparison::Eq, tested, 0.0.into()), 0.0.into(), otherwise)
}

impl From<f64> for Term {
    fn from(number: f64) -> Term {
        Term::Number(number)
    }
}

impl Neg for Term {
    type Output = Term;
    fn neg(self) -> Term {
        apply(Op::Negate, [self])
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Into<Term>> $name<T> for Term {
            type Output = Term;
            fn $method(self, right: T) -> Term {
                apply(Op::Binary(BinaryOp::$name), [self, right.into()])
            }
        }

        impl $name<Term> for f64 {
            type Output = Term;
            fn $method(self, right: Term) -> Term {
                Term::from(self).$method(right)
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);
