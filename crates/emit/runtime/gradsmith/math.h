// The arithmetic that slopes need beyond <cmath>.
#ifndef GRADSMITH_MATH_H
#define GRADSMITH_MATH_H

#include <cmath>
#include <limits>
#include <type_traits>

#include "chain.h"
#include "finite.h"

namespace gradsmith {

// Keeps g++ from vectorising a loop: 12.2 may count some terms of a sum twice and lose others, and 14 does
// not. Where it may reorder the sum, it gets it right.
static inline __attribute__((always_inline)) void keep_order() {
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 14 && !defined(__ASSOCIATIVE_MATH__)
  __asm__ volatile("");
#endif
}

// Keeps Clang from vectorising a loop: 19 may count the iteration that ends it. Its pragma for that gets
// lost.
static inline __attribute__((always_inline)) void keep_end() {
#ifdef __clang__
  __asm__ volatile("");
#endif
}

// Where a flag has narrowed `long double`, the library's functions for it still take the wide one.
using Widest = std::conditional_t<(sizeof(long double) > sizeof(double)), long double, double>;

template <class Real>
GRADSMITH_ANYWHERE Real digamma(Real argument) {
#ifdef __CUDA_ARCH__
  using Wide = double;
#else
  using Wide = Widest;
#endif
  const Wide one = 1, pi = 4 * std::atan(one);
  Wide x = argument, sum = 0;
  if (is_nan(argument)) return argument;
  if (x <= 0) {
    if (x == std::floor(x)) return static_cast<Real>(with_bits(kNanBits));
    sum = -pi / std::tan(pi * (x - std::round(x)));
    x = 1 - x;
  }
  for (; x < 20; x += 1) sum -= 1 / x;
  // The asymptotic series, whose terms are B(2k) / (2k x^2k).
  const Wide terms[] = {one / 12, -691 * one / 32760, one / 132, -one / 240, one / 252, -one / 120, one / 12};
  Wide series = 0;
  for (const Wide term : terms) series = (series + term) / (x * x);
  return static_cast<Real>(sum + std::log(x) - one / 2 / x - series);
}

// The derivative of `digamma` of some order above 0.
template <class Real>
Real polygamma(int order, Real argument) {
  Widest x = argument, sum = 0;
  if (is_nan(x) || x <= -1e6L || (x <= 0 && x == std::floor(x)))
    return static_cast<Real>(with_bits(kNanBits));
  const Widest n = order;
  for (; x < 30; x += 1) sum += std::pow(x, -n - 1);
  // The rest of that sum by Euler and Maclaurin; these are B(2k) / (2k)!.
  const Widest terms[] = {1.0L / 12,       -1.0L / 720,     1.0L / 30240,
                          -1.0L / 1209600, 1.0L / 47900160, -691.0L / 1307674368000};
  Widest factor = (n + 1) * std::pow(x, -n - 2), rising = n + 2;
  sum += std::pow(x, -n) / n + std::pow(x, -n - 1) / 2;
  for (const Widest term : terms) {
    sum += term * factor;
    factor *= rising * (rising + 1) / (x * x);
    rising += 2;
  }
  return static_cast<Real>((order % 2 == 1 ? sum : -sum) * std::tgamma(n + 1));
}

// The derivative of some order of a Legendre polynomial, by a recurrence that also holds at 1 and -1.
template <class Real>
Real legendre_slope(unsigned degree, unsigned order, Real x) {
  if (order > degree) return 0;
  const Widest m = order;
  Widest before = 0, value = 1;
  for (unsigned k = 0; k < degree; ++k) {
    const Widest n = k;
    const Widest next =
        k < order ? (2 * n + 1) * value : ((2 * n + 1) * x * value - (n + m) * before) / (n - m + 1);
    before = k < order ? 0 : value;
    value = next;
  }
  return static_cast<Real>(value);
}

// `value` is tanh(x). In the tails, 1 less its square has few digits left.
template <class Real>
GRADSMITH_ANYWHERE Real tanh_slope(Real x, Real value) {
  const Real rest = 1 - value * value, sum = 1 + std::fabs(value);
  return rest * 128 < 1 ? std::exp(-2 * std::fabs(x)) * sum * sum : rest;
}

template <class Real>
GRADSMITH_ANYWHERE Real jn(int order, Real x) {
  return static_cast<Real>(::jn(order, static_cast<double>(x)));
}

template <class Real>
GRADSMITH_ANYWHERE Real yn(int order, Real x) {
  return static_cast<Real>(::yn(order, static_cast<double>(x)));
}

}  // namespace gradsmith

#endif
