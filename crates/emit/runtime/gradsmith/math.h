// The arithmetic that slopes need beyond <cmath>.
#ifndef GRADSMITH_MATH_H
#define GRADSMITH_MATH_H

#include <cmath>
#include <limits>

#include "chain.h"

namespace gradsmith {

template <class Real>
Real digamma(Real argument) {
  const long double pi = 3.141592653589793238462643383279502884L;
  long double x = argument, sum = 0;
  if (x <= 0) {
    if (x == std::floor(x)) return std::numeric_limits<Real>::quiet_NaN();
    sum = -pi / std::tan(pi * (x - std::round(x)));
    x = 1 - x;
  }
  for (; x < 20; x += 1) sum -= 1 / x;
  // The asymptotic series, whose terms are B(2k) / (2k x^2k).
  const long double terms[] = {1.0L / 12,  -691.0L / 32760, 1.0L / 132, -1.0L / 240,
                               1.0L / 252, -1.0L / 120,     1.0L / 12};
  long double series = 0;
  for (const long double term : terms) series = (series + term) / (x * x);
  return static_cast<Real>(sum + std::log(x) - 0.5L / x - series);
}

// The derivative of `digamma` of some order above 0.
template <class Real>
Real polygamma(int order, Real argument) {
  long double x = argument, sum = 0;
  if (!(x > -1e6L) || (x <= 0 && x == std::floor(x))) return std::numeric_limits<Real>::quiet_NaN();
  const long double n = order;
  for (; x < 30; x += 1) sum += std::pow(x, -n - 1);
  // The rest of that sum by Euler and Maclaurin; these are B(2k) / (2k)!.
  const long double terms[] = {1.0L / 12,       -1.0L / 720,     1.0L / 30240,
                               -1.0L / 1209600, 1.0L / 47900160, -691.0L / 1307674368000};
  long double factor = (n + 1) * std::pow(x, -n - 2), rising = n + 2;
  sum += std::pow(x, -n) / n + std::pow(x, -n - 1) / 2;
  for (const long double term : terms) {
    sum += term * factor;
    factor *= rising * (rising + 1) / (x * x);
    rising += 2;
  }
  return static_cast<Real>((order % 2 == 1 ? sum : -sum) * std::tgamma(n + 1));
}

// By a recurrence that also holds at 1 and -1.
template <class Real>
Real legendre_slope(unsigned degree, Real x) {
  Real before = 0, value = 1, slope = 0;
  for (unsigned k = 0; k < degree; ++k) {
    const Real n = static_cast<Real>(k), next = ((2 * n + 1) * x * value - n * before) / (n + 1);
    slope = (n + 1) * value + x * slope;
    before = value;
    value = next;
  }
  return slope;
}

template <class Real>
Real jn(int order, Real x) {
  return static_cast<Real>(::jn(order, static_cast<double>(x)));
}

template <class Real>
Real yn(int order, Real x) {
  return static_cast<Real>(::yn(order, static_cast<double>(x)));
}

}  // namespace gradsmith

#endif
