//! The slopes of the special functions of C++17 and POSIX, by the recurrences of the NIST Digital Library of
//! Mathematical Functions. Those in an order, and some others, have no closed form and are left out.

use std::f64::consts::FRAC_PI_2;

use gradsmith_ir::Comparison;
use gradsmith_ir::Math::{self, *};

use crate::{Term, call, chain, compare, select, square, zero_if_zero};

pub(crate) fn slope(math: Math, index: usize) -> Option<Term> {
    let (a, b, c, result) = (|| Term::Arg(0), || Term::Arg(1), || Term::Arg(2), || Term::Result);
    // The library refuses a negative order, which the recurrences would ask for at order 0.
    let lower = || call(Fmax, [a() - 1.0, 0.0.into()]);
    let next = || call(math, [a() + 1.0, b()]);
    // A limit that is written as a number would have no slope of its own, so these forms hold at 0 too.
    let bessel = |next: Term| {
        let fractional =
            select(compare(Comparison::Eq, b(), 0.0.into()), 1.0 / call(Fabs, [b()]), a() / b() * result());
        let whole = 0.5 * (call(math, [lower(), b()]) + next.clone());
        select(compare(Comparison::Ge, a(), 1.0.into()), whole, zero_if_zero(a(), fractional) + next)
    };
    let delta = || call(Sqrt, [1.0 - square(a() * call(Sin, [b()]))]);
    Some(match (math, index) {
        (Beta, _) => result() * (call(Digamma, [Term::Arg(index)]) - call(Digamma, [a() + b()])),
        (Digamma, _) => call(Polygamma, [1.0.into(), a()]),
        (Polygamma, 1) => call(Polygamma, [a() + 1.0, b()]),
        (Expint, _) => call(Exp, [0.5 * a()]) / a() * call(Exp, [0.5 * a()]),
        (Hermite, 1) => 2.0 * a() * call(Hermite, [lower(), b()]),
        (Legendre, 1) => call(LegendreSlope, [a(), 1.0.into(), b()]),
        (LegendreSlope, 2) => call(LegendreSlope, [a(), b() + 1.0, c()]),
        (Laguerre, 1) => zero_if_zero(a(), -call(AssocLaguerre, [lower(), 1.0.into(), b()])),
        (AssocLaguerre, 2) => zero_if_zero(a(), -call(AssocLaguerre, [lower(), b() + 1.0, c()])),
        (AssocLegendre, 2) => {
            // It is `(1 - x^2)^(m/2)` times derivative `m` of the polynomial.
            let rest = || (1.0 - c()) * (1.0 + c());
            let of_polynomial = |order: Term| call(LegendreSlope, [a(), order, c()]);
            let of_power = chain(b(), c() * call(Pow, [rest(), 0.5 * b() - 1.0]));
            let by_product = chain(of_polynomial(b() + 1.0), call(Pow, [rest(), 0.5 * b()]))
                - chain(of_polynomial(b()), of_power);
            // At high orders those factors leave the range, and four derivatives vanish at the poles.
            let above = (a() - b() + 1.0) * call(math, [a() + 1.0, b(), c()]);
            let by_recurrence = zero_if_zero(rest(), ((a() + 1.0) * c() * result() - above) / rest());
            select(compare(Comparison::Le, b(), 8.0.into()), by_product, by_recurrence)
        }
        (SphLegendre, 2) => {
            let step = |m: Term| call(Sqrt, [call(Fmax, [(a() - m.clone()) * (a() + m + 1.0), 0.0.into()])]);
            let up = step(b()) * call(math, [a(), call(Fmin, [b() + 1.0, a()]), c()]);
            let down = step(b() - 1.0) * call(math, [a(), call(Fmax, [b() - 1.0, 0.0.into()]), c()]);
            select(compare(Comparison::Eq, b(), 0.0.into()), up.clone(), 0.5 * (up - down))
        }
        (BesselJ, 1) => bessel(-next()),
        (BesselI, 1) => bessel(next()),
        (SphBessel, 1) => (a() * call(math, [lower(), b()]) - (a() + 1.0) * next()) / (2.0 * a() + 1.0),
        (BesselK | Neumann | SphNeumann, 1) => a() / b() * result() - next(),
        (Jn | Yn, 1) => 0.5 * (call(math, [a() - 1.0, b()]) - next()),
        (CompEllint1, _) => {
            in_modulus(math, (call(CompEllint2, [a()]) / (1.0 - square(a())) - result()) / a())
        }
        (CompEllint2, _) => in_modulus(math, (result() - call(CompEllint1, [a()])) / a()),
        (Ellint1, 0) => {
            let rest = 1.0 - square(a());
            let boundary = a() * call(Sin, [b()]) * call(Cos, [b()]) / (rest.clone() * delta());
            in_modulus(math, (call(Ellint2, [a(), b()]) / rest - result()) / a() - boundary)
        }
        (Ellint1, _) => 1.0 / delta(),
        (Ellint2, 0) => in_modulus(math, (result() - call(Ellint1, [a(), b()])) / a()),
        (Ellint2, _) => delta(),
        (Ellint3, 2) => {
            let sine2 = || square(call(Sin, [c()]));
            1.0 / ((1.0 - b() * sine2()) * call(Sqrt, [1.0 - square(a()) * sine2()]))
        }
        _ => return None,
    })
}

/// The slope of an elliptic integral in its modulus `k`. Near 0 the closed form cancels, so there the binomial series
/// of the integrand, `(1 - k^2 sin^2)^power`, is integrated term by term.
fn in_modulus(math: Math, closed_form: Term) -> Term {
    let (modulus, angle) = (|| Term::Arg(0), || Term::Arg(1));
    let is_complete = matches!(math, CompEllint1 | CompEllint2);
    let power = if matches!(math, CompEllint1 | Ellint1) { -0.5 } else { 0.5 };
    // That of `sin^2n`, and `sin^(2n - 1) cos` at its upper end.
    let mut integral = if is_complete { FRAC_PI_2.into() } else { angle() };
    let mut boundary = if is_complete { 0.0.into() } else { call(Sin, [angle()]) * call(Cos, [angle()]) };
    let (mut binomial, mut terms) = (1.0, Vec::new());
    for n in (1..=9).map(f64::from) {
        binomial *= (n - 1.0 - power) / n;
        integral = ((2.0 * n - 1.0) * integral - boundary.clone()) / (2.0 * n);
        terms.push(2.0 * n * binomial * integral.clone());
        if !is_complete {
            boundary = boundary * square(call(Sin, [angle()]));
        }
    }
    let series = terms.into_iter().rev().reduce(|sum, term| sum * square(modulus()) + term);
    let is_small = compare(Comparison::Lt, square(modulus()), 0.01.into());
    select(is_small, modulus() * series.expect("it has terms"), closed_form)
}
