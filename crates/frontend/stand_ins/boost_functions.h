// The rules of Boost.Math's special functions. Each takes the library's own value and then the arguments, and
// returns something with the function's derivatives. A call of Boost from here gives a value alone.
//
// Boost's own code would not do: it reads tables at whole numbers, and its approximations fit only values.
#if __cplusplus >= 201402L
#include "incomplete_functions.h"

namespace gradsmith {
namespace stand_in {

// The derivative of order `order` of a Bessel function, from its neighbours' of one order less.
template <class Real, class Function, class Weights>
Real bessel_derivative(int order, Real nu, const Function& function, const Weights& weights) {
  if (order == 0) return function(nu);
  const Real lower = weights(nu, -1), upper = weights(nu, 1);
  return (lower == 0 ? 0 : lower * bessel_derivative(order - 1, nu - 1, function, weights)) +
         upper * bessel_derivative(order - 1, nu + 1, function, weights);
}

// Of the function, or with `first` at 1 of its slope. The signs are those of its two neighbours in that.
template <class Real, class Function>
Real cylindrical(int first, Real nu, Real x, int lower, int upper, const Function& function) {
  const auto weights = [=](Real, int side) { return Real(side < 0 ? lower : upper) / 2; };
  return taylor(x,
                [&](int order) { return bessel_derivative(first + order, detach(nu), function, weights); });
}

template <class Real, class Function>
Real spherical(int first, Real n, Real x, const Function& function) {
  const auto weights = [](Real own, int side) { return (side < 0 ? own : -(own + 1)) / (2 * own + 1); };
  return taylor(x, [&](int order) { return bessel_derivative(first + order, detach(n), function, weights); });
}

// The trapezoidal rule on the integral of exp(-x cosh t) cosh(nu t), which is smooth in the order too.
template <class Real>
Real bessel_k_by_quadrature(int first, Real nu, Real x) {
  const Real size = magnitude(detach(nu)), at = detach(x), peak = asinh(size / at);
  const Real step = Real(0.25) / sqrt(1 + hypot(at, size)), least = size * peak - at * cosh(peak) - 60;
  if (!(at > 0 && least == least && step > 0)) return x * undefined<Real>();
  Real sum = 0;
  for (Real t = step / 2; t < peak || size * t - at * cosh(t) > least; t += step)
    sum += (exp(nu * t - x * cosh(t)) + exp(-nu * t - x * cosh(t))) * (first ? -cosh(t) : 1);
  return sum * step / 2;
}

// Airy's equation gives each derivative from two lower ones.
template <class Real>
Real airy(int first, Real x, Real value, Real slope) {
  return taylor(x, [&](int order) {
    Real before = 0, own = value, next = slope;
    for (int reached = 0; reached < first + order; ++reached) {
      const Real after = detach(x) * own + reached * before;
      before = own, own = next, next = after;
    }
    return own;
  });
}

// Carlson's duplication, from the roots of the arguments, which it brings together.
template <class Real>
struct Carlson {
  Carlson(Real x, Real y, Real z) {
    for (int round = 0; round < 40; ++round, scale /= 4) {
      const Real shift = x * y + y * z + z * x;
      sum += scale / (z * (z * z + shift));
      x = sqrt(x * x + shift) / 2, y = sqrt(y * y + shift) / 2, z = sqrt(z * z + shift) / 2;
    }
    first = sqrt(3 / (x * x + y * y + z * z));
  }
  Real degenerate() const { return 3 * sum + scale * first * first * first; }

  Real first, sum = 0, scale = 1;
};

// Legendre's integral of the first kind, less `weight` times the one that Boost calls D.
template <class Real>
Real elliptic(Real k, Real phi, Real share, Real weight) {
  const auto up_to = [&](Real sine, Real cosine) {
    const Carlson<Real> forms(cosine, sqrt(1 - k * k * sine * sine), 1);
    return sine * (share * forms.first - weight * sine * sine * forms.degenerate() / 3);
  };
  const Real turns = rint(detach(phi) / kPi<Real>), rest = phi - turns * kPi<Real>;
  return up_to(sin(rest), cos(rest)) + (turns == 0 ? 0 : 2 * turns * up_to(1, 0));
}

template <class Real>
Real complete_elliptic(Real k, Real share, Real weight) {
  const Carlson<Real> forms(0, sqrt((1 - k) * (1 + k)), 1);
  return share * forms.first - weight * forms.degenerate() / 3;
}

// By the formula of Euler and Maclaurin.
template <class Real>
Real zeta_from_zero_on(Real s) {
  const Real weights[] = {1.0 / 12,           -1.0 / 720,     1.0 / 30240,
                          -1.0 / 1209600,     1.0 / 47900160, -691.0 / 1307674368000,
                          1.0 / 74724249600.0};
  const Real last = 20;
  Real sum = pow(last, -s) * (last / (s - 1) + Real(0.5)), term = s * pow(last, -s - 1);
  for (int k = 2; k < last; ++k) sum += pow(Real(k), -s);
  for (int j = 0; j < 7; ++j) {
    sum += weights[j] * term;
    term *= (s + 2 * j + 1) * (s + 2 * j + 2) / (last * last);
  }
  return 1 + sum;
}

// sin(x) / x, or with a `sign` of 1 sinh(x) / x.
template <class Real>
Real cardinal(Real x, int sign) {
  if (magnitude(detach(x)) > 1) return (sign < 0 ? sin(x) : sinh(x)) / x;
  Real sum = 1;
  for (int k = 14; k > 0; --k) sum = 1 + sign * x * x * sum / (2 * k * (2 * k + 1));
  return sum;
}

// Each of these factors is smooth where a quotient of gamma functions has poles.
template <class Real>
Real factorial_from(Real x, Real count, int step) {
  const int factors = static_cast<int>(count);
  Real product = 1;
  for (int k = 0; k < factors; ++k) product *= x + step * k;
  for (int k = -1; k >= factors; --k) product /= x + step * k;
  return product;
}

namespace special {

namespace library = ::boost::math;
// Those that share a name with a rule.
namespace twin = ::gradsmith::intrinsic;

#define RULE(name, ...) \
  template <class Real> \
  Real name(Real value, __VA_ARGS__)
#define TWIN(name) \
  RULE(name, Real x) { return twin::name(x); }

// clang-format off
TWIN(tgamma) TWIN(lgamma) TWIN(digamma) TWIN(erf) TWIN(erfc) TWIN(log1p) TWIN(expm1) TWIN(cbrt)
TWIN(acosh) TWIN(asinh) TWIN(atanh)
    // clang-format on
    RULE(hypot, Real x, Real y) {
  return twin::hypot(x, y);
}
RULE(trigamma, Real x) { return twin::polygamma(1, x); }
RULE(polygamma, Real n, Real x) {
  return n == 0 ? twin::digamma(x) : twin::polygamma(static_cast<int>(n), x);
}
RULE(tgamma1pm1, Real x) { return twin::tgamma(1 + x); }
RULE(powm1, Real x, Real y) { return pow(x, y); }
RULE(sqrt1pm1, Real x) { return sqrt(1 + x); }
RULE(float_next, Real x) { return x; }
RULE(float_prior, Real x) { return x; }
RULE(float_advance, Real x, Real) { return x; }
RULE(nextafter, Real x, Real) { return x; }
RULE(rsqrt, Real x) { return 1 / sqrt(x); }
RULE(log1pmx, Real x) {
  return along([&](Real t) { return -moved(x, t) / (1 + moved(x, t)) * away(x); }, value);
}
RULE(sin_pi, Real x) { return sin(kPi<Real> * (x - 2 * rint(detach(x) / 2))); }
RULE(cos_pi, Real x) { return cos(kPi<Real> * (x - 2 * rint(detach(x) / 2))); }
RULE(sinc_pi, Real x) { return cardinal(x, -1); }
RULE(sinhc_pi, Real x) { return cardinal(x, 1); }

RULE(erf_inv, Real p) {
  return root_of(value, [&](Real x) { return twin::erf(x) - p; });
}
RULE(erfc_inv, Real q) {
  return root_of(value, [&](Real x) { return twin::erfc(x) - q; });
}
RULE(lambert_w0, Real z) {
  return root_of(value, [&](Real w) { return w * exp(w) - z; });
}
RULE(lambert_wm1, Real z) { return special::lambert_w0(value, z); }
RULE(owens_t, Real h, Real a) {
  const auto rate = [&](Real t) {
    const Real own = moved(h, t), slope = moved(a, t), stretch = 1 + slope * slope;
    return exp(-own * own * stretch / 2) / (2 * kPi<Real> * stretch) * away(a) -
           exp(-own * own / 2) * twin::erf(own * slope / sqrt(Real(2))) / sqrt(8 * kPi<Real>) * away(h);
  };
  return along(rate, value);
}

RULE(beta, Real a, Real b) { return with_logarithm(value, log_beta(a, b)); }
RULE(tgamma_ratio, Real a, Real b) { return with_logarithm(value, twin::lgamma(a) - twin::lgamma(b)); }
RULE(tgamma_delta_ratio, Real a, Real delta) { return special::tgamma_ratio(value, a, a + delta); }
RULE(rising_factorial, Real x, Real count) { return factorial_from(x, count, 1); }
RULE(falling_factorial, Real x, Real count) { return factorial_from(x, count, -1); }

RULE(gamma_p, Real a, Real x) { return gamma_share(a, x, false); }
RULE(gamma_q, Real a, Real x) { return gamma_share(a, x, true); }
RULE(tgamma_lower, Real a, Real x) { return gamma_share(a, x, false) * twin::tgamma(a); }
RULE(tgamma, Real a, Real x) { return gamma_share(a, x, true) * twin::tgamma(a); }
RULE(gamma_p_derivative, Real a, Real x) { return power_times_exp(x, a - 1, -x - twin::lgamma(a)); }
RULE(ibeta, Real a, Real b, Real x) { return beta_share(a, b, x, false); }
RULE(ibetac, Real a, Real b, Real x) { return beta_share(a, b, x, true); }
RULE(beta, Real a, Real b, Real x) { return beta_share(a, b, x, false) * exp(log_beta(a, b)); }
RULE(betac, Real a, Real b, Real x) { return beta_share(a, b, x, true) * exp(log_beta(a, b)); }
RULE(ibeta_derivative, Real a, Real b, Real x) { return beta_weight(a - 1, b - 1, x, -log_beta(a, b)); }

// The inverse in the argument `x`, of the lower share and of the upper.
#define INVERSES(lower, upper, share, arguments, ...)                           \
  RULE(lower, __VA_ARGS__, Real p) {                                            \
    return root_of(value, [&](Real x) { return share(arguments, false) - p; }); \
  }                                                                             \
  RULE(upper, __VA_ARGS__, Real q) {                                            \
    return root_of(value, [&](Real x) { return share(arguments, true) - q; });  \
  }
#define LIST(...) __VA_ARGS__
INVERSES(gamma_p_inv, gamma_q_inv, gamma_share, LIST(a, x), Real a)
INVERSES(gamma_p_inva, gamma_q_inva, gamma_share, LIST(x, z), Real z)
INVERSES(ibeta_inv, ibetac_inv, beta_share, LIST(a, b, x), Real a, Real b)
INVERSES(ibeta_inva, ibetac_inva, beta_share, LIST(x, b, z), Real b, Real z)
INVERSES(ibeta_invb, ibetac_invb, beta_share, LIST(a, x, z), Real a, Real z)

// These give what the result lacks to 1 too.
#define WITH_REST(name)                                \
  RULE(name, Real a, Real b, Real share, Real* rest) { \
    const Real x = special::name(value, a, b, share);  \
    if (rest) *rest = graft(detach(*rest), -x);        \
    return x;                                          \
  }
WITH_REST(ibeta_inv)
WITH_REST(ibetac_inv)

// In `x` the share has a root's kink at the median, so the density stands for that part.
RULE(fast_students_t_quantile, Real freedom, Real p) {
  const Real half = freedom / 2, square = value * value, one_half = 0.5;
  const Real tail = value == 0 ? 0 : beta_share(one_half, half, square / (freedom + square), true) / 2;
  return root_of(value, [&](Real x) {
    const auto rate = [&](Real t) {
      const Real own = moved(x, t);
      return exp(-(half + one_half) * twin::log1p(own * own / freedom) - log_beta(one_half, half)) /
             sqrt(freedom) * away(x);
    };
    return along(rate, Real(0)) + away(value < 0 ? tail : -tail) - away(p);
  });
}

RULE(expint, Real x) {
  return along([&](Real t) { return exp(moved(x, t)) / moved(x, t) * away(x); }, value);
}
RULE(expint, Real n, Real x) {
  const Real at = detach(x);
  return taylor(x, [&](int order) {
    const int wanted = static_cast<int>(n) - order;
    Real own = library::expint(static_cast<unsigned>(wanted > 0 ? wanted : 0), at);
    for (int lower = -1; lower >= wanted; --lower) own = (exp(-at) - lower * own) / at;
    return order % 2 ? -own : own;
  });
}
RULE(zeta, Real s) {
  if (detach(s) > -1) return zeta_from_zero_on(s);
  return pow(2 * kPi<Real>, s) / kPi<Real> * sin(kPi<Real> * s / 2) * twin::tgamma(1 - s) *
         zeta_from_zero_on(1 - s);
}

// A slope in the order is refused as that of the function's twin is.
#define OF_ORDER(name) [&](Real own) { return library::name(own, detach(x)); }
#define CYLINDRICAL(name, lower, upper, in_order)                                              \
  RULE(name, Real nu, Real x) {                                                                \
    const int first = 0;                                                                       \
    return is_active(nu) ? in_order : cylindrical(first, nu, x, lower, upper, OF_ORDER(name)); \
  }                                                                                            \
  RULE(name##_prime, Real nu, Real x) {                                                        \
    const int first = 1;                                                                       \
    return is_active(nu) ? in_order : cylindrical(first, nu, x, lower, upper, OF_ORDER(name)); \
  }
CYLINDRICAL(cyl_bessel_j, 1, -1, twin::cyl_bessel_j(nu, detach(x)))
CYLINDRICAL(cyl_neumann, 1, -1, twin::cyl_neumann(nu, detach(x)))
CYLINDRICAL(cyl_bessel_i, 1, 1, twin::cyl_bessel_i(nu, detach(x)))
CYLINDRICAL(cyl_bessel_k, -1, -1, bessel_k_by_quadrature(first, nu, x))

#define SPHERICAL(name, first, of)                                                                  \
  RULE(name, Real n, Real x) {                                                                      \
    return spherical(first, n, x,                                                                   \
                     [&](Real own) { return library::of(static_cast<unsigned>(own), detach(x)); }); \
  }
SPHERICAL(sph_bessel, 0, sph_bessel)
SPHERICAL(sph_bessel_prime, 1, sph_bessel)
SPHERICAL(sph_neumann, 0, sph_neumann)
SPHERICAL(sph_neumann_prime, 1, sph_neumann)

RULE(airy_ai, Real x) { return airy(0, x, value, library::airy_ai_prime(detach(x))); }
RULE(airy_bi, Real x) { return airy(0, x, value, library::airy_bi_prime(detach(x))); }
RULE(airy_ai_prime, Real x) { return airy(1, x, library::airy_ai(detach(x)), value); }
RULE(airy_bi_prime, Real x) { return airy(1, x, library::airy_bi(detach(x)), value); }

RULE(ellint_1, Real k) { return complete_elliptic<Real>(k, 1, 0); }
RULE(ellint_2, Real k) { return complete_elliptic<Real>(k, 1, k * k); }
RULE(ellint_d, Real k) { return complete_elliptic<Real>(k, 0, -1); }
RULE(ellint_1, Real k, Real phi) { return elliptic<Real>(k, phi, 1, 0); }
RULE(ellint_2, Real k, Real phi) { return elliptic<Real>(k, phi, 1, k * k); }
RULE(ellint_d, Real k, Real phi) { return elliptic<Real>(k, phi, 0, -1); }
RULE(ellint_rf, Real x, Real y, Real z) { return Carlson<Real>(sqrt(x), sqrt(y), sqrt(z)).first; }
RULE(ellint_rd, Real x, Real y, Real z) { return Carlson<Real>(sqrt(x), sqrt(y), sqrt(z)).degenerate(); }

#undef SPHERICAL
#undef CYLINDRICAL
#undef OF_ORDER
#undef WITH_REST
#undef LIST
#undef INVERSES
#undef TWIN
#undef RULE

}  // namespace special
}  // namespace stand_in
}  // namespace gradsmith
#endif
