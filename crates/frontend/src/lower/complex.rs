//! Complex arithmetic and the functions of `<complex.h>`, in real operations.

use gradsmith_ir::Math::{Asinh, Atan2, Cos, Cosh, Exp, Hypot, Log, Sin, Sinh, Sqrt};
use gradsmith_ir::*;

use super::{Lowered, Lowerer};
use crate::tree::{Expr, Order};

#[derive(Clone, Copy)]
struct Complex {
    real: Value,
    /// None for a real number, which spares products with 0.
    imag: Option<Value>,
}

impl<'a> Lowerer<'a> {
    /// Gives a place for `+=` and its kin, and a number for a real result. A complex one goes to `result`.
    pub(super) fn complex(
        &mut self,
        expr: &'a Expr,
        function: &str,
        operands: &'a [Expr],
        order: Order,
        result: Option<Value>,
    ) -> Lowered<Value> {
        let values = self.operands(operands, order)?;
        let update = function.strip_suffix('=').filter(|op| ["+", "-", "*", "/"].contains(op));
        let result = if update.is_some() { Some(values[0]) } else { result };
        let mut operands: Vec<Complex> = values.into_iter().map(|value| read(&mut self.b, value)).collect();
        let types = operands.iter().map(|operand| self.b.ty(operand.real)).filter(|ty| ty.is_float());
        let Some(ty) = types.max_by_key(|&ty| self.b.types().size(ty)) else {
            return self.unsupported("complex integers");
        };
        for operand in &mut operands {
            *operand = Complex {
                real: self.b.convert(operand.real, ty),
                imag: operand.imag.map(|imag| self.b.convert(imag, ty)),
            };
        }
        let mut arithmetic = Arithmetic { b: &mut self.b, ty };
        let names = [update, Some(function), function.strip_suffix(['f', 'l'])];
        let Some(value) = names.into_iter().flatten().find_map(|name| arithmetic.apply(name, &operands))
        else {
            return self.unsupported(&format!("the complex function `{function}`"));
        };
        let imag = arithmetic.imag(value);
        let Some(result) = result else { return Ok(self.b.convert(value.real, self.types[expr.ty])) };
        for (address, part) in parts(&mut self.b, result).into_iter().zip([value.real, imag]) {
            self.assign(address, part);
        }
        Ok(result)
    }
}

fn parts(b: &mut Builder, object: Value) -> Vec<Value> {
    let mut parts = Vec::new();
    b.for_each_part(&[object], &mut |_, addresses| parts.push(addresses[0]));
    parts
}

fn read(b: &mut Builder, value: Value) -> Complex {
    if !b.ty(value).is_pointer() {
        return Complex { real: value, imag: None };
    }
    let parts = parts(b, value);
    Complex { real: b.load(parts[0]), imag: parts.get(1).map(|&imag| b.load(imag)) }
}

struct Arithmetic<'b, 'm> {
    b: &'b mut Builder<'m>,
    ty: Ty,
}

fn both(real: Value, imag: Value) -> Complex {
    Complex { real, imag: Some(imag) }
}

fn real(real: Value) -> Complex {
    Complex { real, imag: None }
}

impl Arithmetic<'_, '_> {
    fn apply(&mut self, name: &str, operands: &[Complex]) -> Option<Complex> {
        let z = operands[0];
        let (x, y) = (z.real, self.imag(z));
        Some(match (name, operands.get(1).copied()) {
            ("+", Some(w)) => self.add(z, w),
            ("-", Some(w)) => {
                let negated = self.negate(w);
                self.add(z, negated)
            }
            ("*", Some(w)) => self.multiply(z, w),
            ("/", Some(w)) => self.divide(z, w),
            ("==" | "!=", Some(w)) => {
                let other = self.imag(w);
                let [first, second] =
                    [(x, w.real), (y, other)].map(|(a, b)| self.b.compare(Comparison::Eq, a, b));
                let equal = self.b.binary(BinaryOp::And, first, second);
                real(if name == "==" { equal } else { self.b.not(equal) })
            }
            ("complex", Some(w)) => both(x, w.real),
            ("cpow", Some(w)) => {
                let logarithm = self.apply("clog", &[z])?;
                let exponent = self.multiply(logarithm, w);
                self.apply("cexp", &[exponent])?
            }
            ("convert" | "cproj", None) => z,
            ("imaginary", None) => both(y, x),
            ("negate", None) => self.negate(z),
            ("conj", None) => both(x, self.b.negate(y)),
            ("creal", None) => real(x),
            ("cimag", None) => real(y),
            ("cabs", None) => real(self.math(Hypot, &[x, y])),
            ("carg", None) => real(self.math(Atan2, &[y, x])),
            ("clog", None) => {
                let modulus = self.math(Hypot, &[x, y]);
                both(self.math(Log, &[modulus]), self.math(Atan2, &[y, x]))
            }
            ("cexp", None) => both(self.product((Exp, x), (Cos, y)), self.product((Exp, x), (Sin, y))),
            ("csqrt", None) => {
                let (modulus, angle) = (self.math(Hypot, &[x, y]), self.math(Atan2, &[y, x]));
                let half = self.b.with_number(BinaryOp::Div, angle, 2);
                both(self.product((Sqrt, modulus), (Cos, half)), self.product((Sqrt, modulus), (Sin, half)))
            }
            ("csin", None) => both(self.product((Sin, x), (Cosh, y)), self.product((Cos, x), (Sinh, y))),
            ("ccos", None) => {
                let imag = self.product((Sin, x), (Sinh, y));
                both(self.product((Cos, x), (Cosh, y)), self.b.negate(imag))
            }
            ("csinh", None) => both(self.product((Sinh, x), (Cos, y)), self.product((Cosh, x), (Sin, y))),
            ("ccosh", None) => both(self.product((Cosh, x), (Cos, y)), self.product((Sinh, x), (Sin, y))),
            ("ctan" | "ctanh", None) => {
                let [above, below] = if name == "ctan" { ["csin", "ccos"] } else { ["csinh", "ccosh"] };
                let (above, below) = (self.apply(above, &[z])?, self.apply(below, &[z])?);
                self.divide(above, below)
            }
            // Kahan's formulas, which have the library's branch cuts and lose no digits.
            ("casin" | "cacos" | "cacosh", None) => {
                let (one, negated) = (real(self.b.number(self.ty, 1)), self.negate(z));
                let (above, mut below) = (self.add(one, z), self.add(one, negated));
                if name == "cacosh" {
                    below = self.negate(below);
                }
                let (above, below) = (self.apply("csqrt", &[above])?, self.apply("csqrt", &[below])?);
                let conjugate = self.apply("conj", &[below])?;
                let mixed = self.multiply(conjugate, above);
                if name == "cacosh" {
                    let height = self.imag(below);
                    return Some(both(self.math(Asinh, &[mixed.real]), self.twice_angle(height, above.real)));
                }
                let (height, product) = (self.imag(mixed), self.multiply(below, above));
                let height = self.math(Asinh, &[height]);
                match name {
                    "casin" => both(self.math(Atan2, &[x, product.real]), height),
                    _ => both(self.twice_angle(below.real, above.real), self.b.negate(height)),
                }
            }
            ("catanh", None) => {
                let (one, negated) = (real(self.b.number(self.ty, 1)), self.negate(z));
                let (above, below) = (self.add(one, z), self.add(one, negated));
                let (above, below) = (self.apply("clog", &[above])?, self.apply("clog", &[below])?);
                let (twice, two) = (self.apply("-", &[above, below])?, self.b.number(self.ty, 2));
                self.divide(twice, real(two))
            }
            ("casinh" | "catan", None) => {
                let turned = both(self.b.negate(y), x);
                let own = self.apply(if name == "catan" { "catanh" } else { "casin" }, &[turned])?;
                both(self.imag(own), self.b.negate(own.real))
            }
            _ => return None,
        })
    }

    fn twice_angle(&mut self, y: Value, x: Value) -> Value {
        let angle = self.math(Atan2, &[y, x]);
        self.b.add(angle, angle)
    }

    fn imag(&mut self, z: Complex) -> Value {
        z.imag.unwrap_or_else(|| self.b.number(self.ty, 0))
    }

    fn math(&mut self, math: Math, args: &[Value]) -> Value {
        self.b.value(Op::Math(math), args, self.ty)
    }

    fn product(&mut self, (first, x): (Math, Value), (second, y): (Math, Value)) -> Value {
        let (left, right) = (self.math(first, &[x]), self.math(second, &[y]));
        self.b.mul(left, right)
    }

    fn negate(&mut self, z: Complex) -> Complex {
        Complex { real: self.b.negate(z.real), imag: z.imag.map(|imag| self.b.negate(imag)) }
    }

    fn sum(&mut self, left: Option<Value>, right: Option<Value>) -> Option<Value> {
        left.zip(right).map(|(left, right)| self.b.add(left, right)).or(left).or(right)
    }

    fn add(&mut self, z: Complex, w: Complex) -> Complex {
        Complex { real: self.b.add(z.real, w.real), imag: self.sum(z.imag, w.imag) }
    }

    fn multiply(&mut self, z: Complex, w: Complex) -> Complex {
        let reals = self.b.mul(z.real, w.real);
        let imags = z.imag.zip(w.imag).map(|(y, v)| self.b.mul(y, v));
        let [first, second] = [(z.real, w.imag), (w.real, z.imag)].map(|(x, y)| y.map(|y| self.b.mul(x, y)));
        Complex { real: imags.map_or(reals, |imags| self.b.sub(reals, imags)), imag: self.sum(first, second) }
    }

    /// The divisor is scaled first, so that its square neither overflows nor underflows.
    fn divide(&mut self, z: Complex, w: Complex) -> Complex {
        let (above, below) = match w.imag {
            None => (z, w.real),
            Some(imag) => {
                let [x, y] = [w.real, imag].map(|part| self.math(Math::Fabs, &[part]));
                let scale = self.b.add(x, y);
                let scale = self.b.value(Op::Detach, &[scale], self.ty);
                let [x, y] = [w.real, imag].map(|part| self.b.binary(BinaryOp::Div, part, scale));
                let conjugate = both(x, self.b.negate(y));
                (self.multiply(z, conjugate), self.multiply(w, conjugate).real)
            }
        };
        let mut part = |part| self.b.binary(BinaryOp::Div, part, below);
        Complex { real: part(above.real), imag: above.imag.map(part) }
    }
}
