//! The functions of `<cmath>`, but for the special ones of C++17.

use gradsmith_ir::*;

use crate::{Datum, LANES, Trap};

pub(crate) fn call(math: Math, ty: Ty, args: &[Datum]) -> Result<Datum, Trap> {
    let in_lane = |lane: usize| {
        let mut numbers = [0.0; 3];
        for (number, arg) in numbers.iter_mut().zip(args) {
            *number = match *arg {
                Datum::Int(integer) => integer as f64,
                Datum::Float(real) => real,
                Datum::Lanes(reals) => reals[lane],
                Datum::Undefined | Datum::Mask(_) => 0.0,
            };
        }
        evaluate(math, ty, numbers)
    };
    if args.contains(&Datum::Undefined) {
        return Ok(Datum::Undefined);
    }
    if ty.lane().is_none() {
        return Ok(Datum::rounded(ty, in_lane(0)?));
    }
    let mut results = [0.0; LANES];
    for (lane, result) in results.iter_mut().enumerate() {
        *result = in_lane(lane)?;
    }
    Ok(Datum::lanes(ty, |lane| results[lane]))
}

fn evaluate(math: Math, ty: Ty, [x, y, z]: [f64; 3]) -> Result<f64, Trap> {
    use Math::*;
    Ok(match math {
        Sin => x.sin(),
        Cos => x.cos(),
        Tan => x.tan(),
        Asin => x.asin(),
        Acos => x.acos(),
        Atan => x.atan(),
        Atan2 => x.atan2(y),
        Sinh => x.sinh(),
        Cosh => x.cosh(),
        Tanh => x.tanh(),
        TanhSlope => x.cosh().powi(-2),
        Asinh => libm::asinh(x),
        Acosh => libm::acosh(x),
        Atanh => libm::atanh(x),
        Exp => x.exp(),
        Exp2 => x.exp2(),
        Expm1 => x.exp_m1(),
        Log => x.ln(),
        Log2 => x.log2(),
        Log10 => x.log10(),
        Log1p => x.ln_1p(),
        Pow => x.powf(y),
        Sqrt => x.sqrt(),
        Cbrt => x.cbrt(),
        Hypot => x.hypot(y),
        Hypot3 => x.hypot(y).hypot(z),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Lgamma => libm::lgamma(x),
        Tgamma => libm::tgamma(x),
        Fabs => x.abs(),
        Copysign => x.copysign(y),
        Fdim => libm::fdim(x, y),
        Fmin => x.min(y),
        Fmax => x.max(y),
        Fma => x.mul_add(y, z),
        Lerp => x + z * (y - x),
        Fmod => x % y,
        Remainder => libm::remainder(x, y),
        Ldexp | Scalbn | Scalbln => libm::scalbn(x, y as i32),
        Floor => x.floor(),
        Ceil => x.ceil(),
        Trunc => x.trunc(),
        Round => x.round(),
        Rint | Nearbyint => x.round_ties_even(),
        Logb if x != 0.0 && x.is_finite() => libm::ilogb(x).into(),
        Logb => x.abs().log2(),
        Nextafter if ty == Ty::FLOAT => libm::nextafterf(x as f32, y as f32).into(),
        Nextafter => libm::nextafter(x, y),
        Jn => libm::jn(x as i32, y),
        Yn => libm::yn(x as i32, y),
        Beta | Expint | RiemannZeta | Hermite | Legendre | Laguerre | AssocLaguerre | AssocLegendre
        | SphLegendre | BesselJ | BesselI | BesselK | Neumann | SphBessel | SphNeumann | CompEllint1
        | CompEllint2 | CompEllint3 | Ellint1 | Ellint2 | Ellint3 | Digamma | Polygamma | LegendreSlope => {
            return Trap::unsupported(format!("`{}`", math.spelling()));
        }
    })
}
