// The pushforwards and pullbacks of <cmath>, for the user's rules to call. They are no rules themselves, as
// only a using-directive brings them in.
#ifndef GRADSMITH_CLAD_ELEMENTARY_H
#define GRADSMITH_CLAD_ELEMENTARY_H

#include <cmath>

#include "../../gradsmith/math.h"
#include "CladConfig.h"

namespace clad {

template <class Value, class Tangent>
struct ValueAndPushforward {
  Value value;
  Tangent pushforward;

  template <class OtherValue, class OtherTangent>
  CUDA_HOST_DEVICE operator ValueAndPushforward<OtherValue, OtherTangent>() const {
    return {static_cast<OtherValue>(value), static_cast<OtherTangent>(pushforward)};
  }
};

template <class Value, class Tangent>
CUDA_HOST_DEVICE ValueAndPushforward<Value, Tangent> make_value_and_pushforward(Value value,
                                                                                Tangent tangent) {
  return {value, tangent};
}

namespace detail {

// A factor of 0 gives 0, even through an infinite slope. Elsewhere the product keeps its own derivative.
template <class Factor, class Slope>
CUDA_HOST_DEVICE auto chain(Factor factor, Slope slope) -> decltype(factor * slope) {
  const auto product = factor * slope;
  return product != product && factor == 0 ? 0 : product;
}

// A whole number's derivative is a real one.
template <class Tangent, class Real>
using TangentOf = std::conditional_t<std::is_integral<Tangent>::value, Real, Tangent>;

}  // namespace detail

namespace elementary {

// The names for `float` and `long double`.
#define GRADSMITH_OTHER_NAME(other, name)               \
  template <class... Arguments>                         \
  CUDA_HOST_DEVICE auto other(Arguments... arguments) { \
    return name(arguments...);                          \
  }
#define GRADSMITH_OTHER_NAMES(function, kind)                 \
  GRADSMITH_OTHER_NAME(function##f_##kind, function##_##kind) \
  GRADSMITH_OTHER_NAME(function##l_##kind, function##_##kind)

// A slope may use `x`, and the result `y`.
#define GRADSMITH_UNARY(function, slope)                                                               \
  template <class X, class Tangent, class Real = decltype(::std::function(X()))>                       \
  CUDA_HOST_DEVICE ValueAndPushforward<Real, detail::TangentOf<Tangent, Real>> function##_pushforward( \
      X argument, Tangent d_x) {                                                                       \
    const Real x = static_cast<Real>(argument), y = ::std::function(x);                                \
    return {y, static_cast<detail::TangentOf<Tangent, Real>>(detail::chain(d_x, slope))};              \
  }                                                                                                    \
  GRADSMITH_OTHER_NAMES(function, pushforward)
GRADSMITH_UNARY(sin, ::std::cos(x))
GRADSMITH_UNARY(cos, -::std::sin(x))
GRADSMITH_UNARY(tan, 1 + y * y)
GRADSMITH_UNARY(asin, 1 / ::std::sqrt((1 - x) * (1 + x)))
GRADSMITH_UNARY(acos, -1 / ::std::sqrt((1 - x) * (1 + x)))
GRADSMITH_UNARY(atan, 1 / (1 + x * x))
GRADSMITH_UNARY(sinh, ::std::cosh(x))
GRADSMITH_UNARY(cosh, ::std::sinh(x))
GRADSMITH_UNARY(tanh, 1 / ::std::cosh(x) / ::std::cosh(x))
GRADSMITH_UNARY(asinh, 1 / ::std::hypot(x, Real(1)))
GRADSMITH_UNARY(acosh, 1 / ::std::sqrt(x - 1) / ::std::sqrt(x + 1))
GRADSMITH_UNARY(atanh, 1 / ((1 - x) * (1 + x)))
GRADSMITH_UNARY(exp, y)
GRADSMITH_UNARY(exp2, ::std::log(Real(2)) * y)
GRADSMITH_UNARY(expm1, ::std::exp(x))
GRADSMITH_UNARY(log, 1 / x)
GRADSMITH_UNARY(log2, 1 / ::std::log(Real(2)) / x)
GRADSMITH_UNARY(log10, 1 / ::std::log(Real(10)) / x)
GRADSMITH_UNARY(log1p, 1 / (1 + x))
GRADSMITH_UNARY(sqrt, 1 / (2 * y))
GRADSMITH_UNARY(cbrt, 1 / (3 * y * y))
GRADSMITH_UNARY(erf, ::std::exp(-x* x) / ::std::sqrt(::std::atan(Real(1))))
GRADSMITH_UNARY(erfc, -::std::exp(-x* x) / ::std::sqrt(::std::atan(Real(1))))
GRADSMITH_UNARY(lgamma, gradsmith::digamma(x))
GRADSMITH_UNARY(tgamma, gradsmith::digamma(x) * y)
GRADSMITH_UNARY(abs, x < 0 ? -1 : 1)
GRADSMITH_UNARY(fabs, x < 0 ? -1 : 1)
GRADSMITH_UNARY(floor, 0)
GRADSMITH_UNARY(ceil, 0)
#undef GRADSMITH_UNARY

// The two terms may use the arguments `a` and `b`, their tangents `d_a` and `d_b`, and the result `y`.
#define GRADSMITH_BINARY(function, result, in_a, in_b)                                                     \
  template <class A, class B, class TangentA, class TangentB, class Real = decltype(::std::pow(A(), B()))> \
  CUDA_HOST_DEVICE ValueAndPushforward<Real, Real> function##_pushforward(A first, B second, TangentA d_a, \
                                                                          TangentB d_b) {                  \
    const Real a = static_cast<Real>(first), b = static_cast<Real>(second), y = result;                    \
    return {y, static_cast<Real>((in_a) + (in_b))};                                                        \
  }                                                                                                        \
  template <class A, class B, class Weight>                                                                \
  CUDA_HOST_DEVICE void function##_pullback(A a, B b, Weight d_y, A* d_a, B* d_b) {                        \
    *d_a += static_cast<A>(function##_pushforward(a, b, d_y, 0).pushforward);                              \
    if (!std::is_integral<B>::value)                                                                       \
      *d_b += static_cast<B>(function##_pushforward(a, b, 0, d_y).pushforward);                            \
  }                                                                                                        \
  GRADSMITH_OTHER_NAMES(function, pushforward)                                                             \
  GRADSMITH_OTHER_NAMES(function, pullback)
// Below a negative power, the next one may be out of range.
GRADSMITH_BINARY(pow, ::std::pow(a, b),
                 b < 0 ? detail::chain(detail::chain(d_a, 1 / a), b* y)
                       : detail::chain(d_a, detail::chain(b, ::std::pow(a, b - 1))),
                 a == 0 ? 0 : detail::chain(d_b, ::std::log(a) * y))
GRADSMITH_BINARY(atan2, ::std::atan2(a, b), detail::chain(d_a, b / ::std::hypot(a, b) / ::std::hypot(a, b)),
                 detail::chain(d_b, -a / ::std::hypot(a, b) / ::std::hypot(a, b)))
GRADSMITH_BINARY(hypot, ::std::hypot(a, b), y == 0 ? 0 : d_a * (a / y), y == 0 ? 0 : d_b * (b / y))
GRADSMITH_BINARY(fmod, ::std::fmod(a, b), d_a, detail::chain(d_b, ::std::round((y - a) / b)))
GRADSMITH_BINARY(remainder, ::std::remainder(a, b), d_a, detail::chain(d_b, ::std::round((y - a) / b)))
GRADSMITH_BINARY(fdim, ::std::fdim(a, b), a > b ? d_a : 0, a > b ? -d_b : 0)
GRADSMITH_BINARY(fmin, ::std::fmin(a, b), y == a ? d_a : 0, y == a ? 0 : d_b)
GRADSMITH_BINARY(fmax, ::std::fmax(a, b), y == a ? d_a : 0, y == a ? 0 : d_b)
GRADSMITH_BINARY(min, b < a ? b : a, b < a ? 0 : d_a, b < a ? d_b : 0)
GRADSMITH_BINARY(max, a < b ? b : a, a < b ? 0 : d_a, a < b ? d_b : 0)
#undef GRADSMITH_BINARY

template <class A, class B, class C, class TangentA, class TangentB, class TangentC,
          class Real = decltype(::std::fma(A(), B(), C()))>
CUDA_HOST_DEVICE ValueAndPushforward<Real, Real> fma_pushforward(A a, B b, C c, TangentA d_a, TangentB d_b,
                                                                 TangentC d_c) {
  return {::std::fma(a, b, c), static_cast<Real>(detail::chain(d_a, b) + detail::chain(d_b, a) + d_c)};
}

template <class A, class B, class C, class Weight>
CUDA_HOST_DEVICE void fma_pullback(A a, B b, C, Weight d_y, A* d_a, B* d_b, C* d_c) {
  *d_a += static_cast<A>(detail::chain(d_y, b));
  *d_b += static_cast<B>(detail::chain(d_y, a));
  *d_c += static_cast<C>(d_y);
}
GRADSMITH_OTHER_NAMES(fma, pushforward)
GRADSMITH_OTHER_NAMES(fma, pullback)
#undef GRADSMITH_OTHER_NAMES
#undef GRADSMITH_OTHER_NAME

}  // namespace elementary
}  // namespace clad

#endif
