//! The functions of `<cmath>` that the IR knows by name.

macro_rules! math_functions {
    ($($variant:ident $name:literal $parameters:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Math { $($variant,)* }

        impl Math {
            pub const ALL: &[Math] = &[$(Math::$variant,)*];

            /// The qualified name of a function that is overloaded for each floating type.
            pub fn spelling(self) -> &'static str {
                match self { $(Math::$variant => $name,)* }
            }

            /// One letter for each parameter: `x` has the type of the result, `n` is an integer.
            pub fn parameters(self) -> &'static str {
                match self { $(Math::$variant => $parameters,)* }
            }
        }
    };
}

math_functions! {
    Sin "std::sin" "x", Cos "std::cos" "x", Tan "std::tan" "x",
    Asin "std::asin" "x", Acos "std::acos" "x", Atan "std::atan" "x", Atan2 "std::atan2" "xx",
    Sinh "std::sinh" "x", Cosh "std::cosh" "x", Tanh "std::tanh" "x",
    Asinh "std::asinh" "x", Acosh "std::acosh" "x", Atanh "std::atanh" "x",
    Exp "std::exp" "x", Exp2 "std::exp2" "x", Expm1 "std::expm1" "x",
    Log "std::log" "x", Log2 "std::log2" "x", Log10 "std::log10" "x", Log1p "std::log1p" "x",
    Pow "std::pow" "xx", Sqrt "std::sqrt" "x", Cbrt "std::cbrt" "x",
    Hypot "std::hypot" "xx", Hypot3 "std::hypot" "xxx",
    Erf "std::erf" "x", Erfc "std::erfc" "x", Lgamma "std::lgamma" "x", Tgamma "std::tgamma" "x",
    Fabs "std::fabs" "x", Copysign "std::copysign" "xx", Fdim "std::fdim" "xx",
    Fmin "std::fmin" "xx", Fmax "std::fmax" "xx", Fma "std::fma" "xxx", Lerp "std::lerp" "xxx",
    Fmod "std::fmod" "xx", Remainder "std::remainder" "xx",
    Ldexp "std::ldexp" "xn", Scalbn "std::scalbn" "xn", Scalbln "std::scalbln" "xn",
    Floor "std::floor" "x", Ceil "std::ceil" "x", Trunc "std::trunc" "x", Round "std::round" "x",
    Rint "std::rint" "x", Nearbyint "std::nearbyint" "x", Logb "std::logb" "x",
    Nextafter "std::nextafter" "xx", TanhSlope "gradsmith::tanh_slope" "xx",
    Beta "std::beta" "xx", Expint "std::expint" "x", RiemannZeta "std::riemann_zeta" "x",
    Hermite "std::hermite" "nx", Legendre "std::legendre" "nx", Laguerre "std::laguerre" "nx",
    AssocLaguerre "std::assoc_laguerre" "nnx", AssocLegendre "std::assoc_legendre" "nnx",
    SphLegendre "std::sph_legendre" "nnx",
    BesselJ "std::cyl_bessel_j" "xx", BesselI "std::cyl_bessel_i" "xx", BesselK "std::cyl_bessel_k" "xx",
    Neumann "std::cyl_neumann" "xx", SphBessel "std::sph_bessel" "nx", SphNeumann "std::sph_neumann" "nx",
    CompEllint1 "std::comp_ellint_1" "x", CompEllint2 "std::comp_ellint_2" "x",
    CompEllint3 "std::comp_ellint_3" "xx",
    Ellint1 "std::ellint_1" "xx", Ellint2 "std::ellint_2" "xx", Ellint3 "std::ellint_3" "xxx",
    Jn "gradsmith::jn" "nx", Yn "gradsmith::yn" "nx",
    Digamma "gradsmith::digamma" "x", Polygamma "gradsmith::polygamma" "nx",
    LegendreSlope "gradsmith::legendre_slope" "nnx",
}

impl Math {
    pub fn name(self) -> &'static str {
        self.spelling().split_once("::").map_or("", |(_, name)| name)
    }

    /// The special functions of C++17 throw outside their domains.
    pub fn may_throw(self) -> bool {
        self as usize >= Math::Beta as usize
    }

    pub fn named(name: &str, arity: usize) -> Option<Math> {
        Math::ALL.iter().copied().find(|math| math.name() == name && math.parameters().len() == arity)
    }
}
