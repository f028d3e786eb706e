//! The slopes of the special functions of C++17 and POSIX, by the recurrences of the NIST Digital Library of
//! Mathematical Functions. Those in an order, and some others, have no closed form and are left out.

use gradsmith_ir::Comparison;
use gradsmith_ir::Math::{self, *};

use crate::{Term, call, compare, select, square, zero_if_zero};

pub(crate) fn slope(math: Math, index: usize) -> Option<Term> {
    let (a, b, c, result) = (|| Term::Arg(0), || Term::Arg(1), || Term::Arg(2), || Term::Result);
    // The library refuses a negative order, which the recurrences would ask for at order 0.
    let lower = || call(Fmax, [a() - 1.0, 0.0.into()]);
    let next = || call(math, [a() + 1.0, b()]);
    let at_origin = |first_order: f64, elsewhere: Term| {
        let steep = select(
            compare(Comparison::Eq, a() * (1.0 - a()), 0.0.into()),
            a() * first_order,
            f64::INFINITY.into(),
        );
        let limit = select(compare(Comparison::Gt, a(), 1.0.into()), 0.0.into(), steep);
        select(compare(Comparison::Eq, b(), 0.0.into()), limit, elsewhere)
    };
    let delta = || call(Sqrt, [1.0 - square(a() * call(Sin, [b()]))]);
    Some(match (math, index) {
        (Beta, _) => result() * (call(Digamma, [Term::Arg(index)]) - call(Digamma, [a() + b()])),
        (Digamma, _) => call(Polygamma, [1.0.into(), a()]),
        (Polygamma, 1) => call(Polygamma, [a() + 1.0, b()]),
        (Expint, _) => call(Exp, [a()]) / a(),
        (Hermite, 1) => 2.0 * a() * call(Hermite, [lower(), b()]),
        (Legendre, 1) => call(LegendreSlope, [a(), b()]),
        (Laguerre, 1) => zero_if_zero(a(), -call(AssocLaguerre, [lower(), 1.0.into(), b()])),
        (AssocLaguerre, 2) => zero_if_zero(a(), -call(AssocLaguerre, [lower(), b() + 1.0, c()])),
        (AssocLegendre, 2) => {
            let general = ((a() + 1.0) * c() * result()
                - (a() - b() + 1.0) * call(math, [a() + 1.0, b(), c()]))
                / (1.0 - square(c()));
            select(compare(Comparison::Eq, b(), 0.0.into()), call(LegendreSlope, [a(), c()]), general)
        }
        (SphLegendre, 2) => {
            let step = |m: Term| call(Sqrt, [call(Fmax, [(a() - m.clone()) * (a() + m + 1.0), 0.0.into()])]);
            let up = step(b()) * call(math, [a(), call(Fmin, [b() + 1.0, a()]), c()]);
            let down = step(b() - 1.0) * call(math, [a(), call(Fmax, [b() - 1.0, 0.0.into()]), c()]);
            select(compare(Comparison::Eq, b(), 0.0.into()), up.clone(), 0.5 * (up - down))
        }
        (BesselJ, 1) => at_origin(0.5, a() / b() * result() - next()),
        (BesselI, 1) => at_origin(0.5, a() / b() * result() + next()),
        (SphBessel, 1) => at_origin(1.0 / 3.0, a() / b() * result() - next()),
        (BesselK | Neumann | SphNeumann, 1) => a() / b() * result() - next(),
        (Jn | Yn, 1) => 0.5 * (call(math, [a() - 1.0, b()]) - next()),
        (CompEllint1, _) => {
            zero_if_zero(a(), (call(CompEllint2, [a()]) / (1.0 - square(a())) - result()) / a())
        }
        (CompEllint2, _) => zero_if_zero(a(), (result() - call(CompEllint1, [a()])) / a()),
        (Ellint1, 0) => {
            let rest = 1.0 - square(a());
            let boundary = a() * call(Sin, [b()]) * call(Cos, [b()]) / (rest.clone() * delta());
            zero_if_zero(a(), (call(Ellint2, [a(), b()]) / rest - result()) / a() - boundary)
        }
        (Ellint1, _) => 1.0 / delta(),
        (Ellint2, 0) => zero_if_zero(a(), (result() - call(Ellint1, [a(), b()])) / a()),
        (Ellint2, _) => delta(),
        (Ellint3, 2) => {
            let sine2 = || square(call(Sin, [c()]));
            1.0 / ((1.0 - b() * sine2()) * call(Sqrt, [1.0 - square(a()) * sine2()]))
        }
        _ => return None,
    })
}
