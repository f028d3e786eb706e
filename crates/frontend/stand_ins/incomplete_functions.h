// The regularised incomplete gamma and beta functions, in forms that are smooth in every argument. How many
// terms they take is settled on values alone.
#include "expansions.h"

namespace gradsmith {
namespace stand_in {

// A term's derivatives may be some hundred times its value.
template <class Real>
constexpr Real kNegligible = sizeof(Real) == sizeof(float) ? Real(1e-10) : Real(1e-20);

inline void require_converging(int terms) {
  if (terms > 10000000) stop("the derivative of an incomplete gamma or beta function does not converge here");
}

// `below(0) + above(1) / (below(1) + above(2) / ...)`
template <class Real, class Above, class Below>
Real continued_fraction(const Above& above, const Below& below) {
  int depth = 1;
  Real ratio = 1 / detach(below(1));
  // At a whole parameter a factor is 0. That ends the value's fraction, but not its derivatives'.
  for (Real change = 1; change > kNegligible<Real>; require_converging(depth)) {
    const Real own = detach(above(++depth)), next = 1 / (detach(below(depth)) + own * ratio);
    const Real factor = magnitude(own * ratio * next);
    change *= factor < Real(0.1) ? Real(0.1) : factor;
    ratio = next;
  }
  Real tail = below(depth);
  for (int level = depth; level > 0; --level) tail = below(level - 1) + above(level) / tail;
  return tail;
}

// By way of the logarithm its slope at 0 would be lost.
template <class Real>
Real power_times_exp(Real x, Real power, Real exponent) {
  return detach(x) == 0 ? pow(x, power) * exp(exponent) : exp(power * log(x) + exponent);
}

template <class Real>
Real gamma_share(Real a, Real x, bool is_upper) {
  const Real weight = power_times_exp(x, a, -x - lgamma(a));
  if (detach(x) > detach(a) + 1) {
    const Real upper = weight / continued_fraction<Real>([&](int n) { return n * (a - n); },
                                                         [&](int n) { return x - a + (2 * n + 1); });
    return is_upper ? upper : 1 - upper;
  }
  int terms = order();
  for (Real term = 1; term > kNegligible<Real>; require_converging(terms))
    term *= detach(x) / (detach(a) + (++terms - order()));
  Real sum = 1;
  for (int n = terms; n > 0; --n) sum = 1 + sum * x / (a + n);
  const Real lower = weight * sum / a;
  return is_upper ? 1 - lower : lower;
}

template <class Real>
Real log_beta(Real a, Real b) {
  return lgamma(a) + lgamma(b) - lgamma(a + b);
}

// x^a (1 - x)^b exp(exponent)
template <class Real>
Real beta_weight(Real a, Real b, Real x, Real exponent) {
  return detach(x) < Real(0.5) ? power_times_exp(x, a, b * log1p(-x) + exponent)
                               : power_times_exp(1 - x, b, a * log(x) + exponent);
}

template <class Real>
Real beta_share(Real a, Real b, Real x, bool is_upper) {
  const Real weight = beta_weight(a, b, x, -log_beta(a, b));
  // The fraction converges quickly below the mean.
  const bool is_mirrored = detach(x) * detach(a + b + 2) > detach(a) + 1;
  const Real p = is_mirrored ? b : a, q = is_mirrored ? a : b, z = is_mirrored ? 1 - x : x;
  const auto above = [&](int n) {
    const int m = n / 2;
    return (n % 2 ? -(p + m) * (p + q + m) : m * (q - m)) * z / ((p + (n - 1)) * (p + n));
  };
  const Real near = weight / (p * continued_fraction<Real>(above, [](int) { return Real(1); }));
  return is_upper == is_mirrored ? near : 1 - near;
}

}  // namespace stand_in
}  // namespace gradsmith
