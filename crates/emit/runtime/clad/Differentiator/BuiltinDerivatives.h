// The names that custom derivatives and annotations are written with.
#ifndef GRADSMITH_CLAD_BUILTIN_DERIVATIVES_H
#define GRADSMITH_CLAD_BUILTIN_DERIVATIVES_H

#include <cmath>
#include <cstddef>
#include <iterator>
#include <type_traits>

#include "CladConfig.h"

// Only the Clang that gradsmith reads the source with needs to see these.
#ifdef __clang__
#define CLAD_NONDIFFERENTIABLE __attribute__((annotate("non_differentiable")))
#define elidable_reverse_forw __attribute__((annotate("elidable_reverse_forw")))
#define GRADSMITH_LENGTHS(list) __attribute__((annotate("gradsmith_lengths:" list)))
#else
#define CLAD_NONDIFFERENTIABLE
#define elidable_reverse_forw
#define GRADSMITH_LENGTHS(list)
#endif
#define CLAD_NONDIFFERENTIABLE_TYPE(...) \
  template <>                            \
  struct CLAD_NONDIFFERENTIABLE clad::Tag<__VA_ARGS__> {}

namespace clad {

template <class Value, class Tangent>
struct ValueAndPushforward {
  Value value;
  Tangent pushforward;

  template <class OtherValue, class OtherTangent>
  operator ValueAndPushforward<OtherValue, OtherTangent>() const {
    return {static_cast<OtherValue>(value), static_cast<OtherTangent>(pushforward)};
  }
};

template <class Value, class Adjoint>
struct ValueAndAdjoint {
  Value value;
  Adjoint adjoint;
};

template <class Class>
struct Tag {};
template <class Class>
using ConstructorPushforwardTag = Tag<Class>;
template <class Class>
using ConstructorReverseForwTag = Tag<Class>;

// What a `reverse_forw` rule hands to its pullback. Each call has its own.
template <class Data>
struct pullback_state {
  Data data{};
};

// The reverse sweep never undoes a write, so there is nothing to keep.
struct restore_tracker {
  template <class Value>
  void store(const Value&) {}
  void restore() {}
};

template <class Value>
void zero_init(Value& value);

namespace detail {

template <class Range>
auto zero_each(Range& range, int) -> decltype(void(std::begin(range))) {
  for (auto& element : range) zero_init(element);
}

template <class Value>
void zero_each(Value& value, long) {
  value = Value();
}

// A factor of 0 gives 0, even through an infinite slope. Elsewhere the product keeps its own derivative.
template <class Factor, class Slope>
auto chain(Factor factor, Slope slope) -> decltype(factor * slope) {
  const auto product = factor * slope;
  return product != product && factor == 0 ? 0 : product;
}

}  // namespace detail

// A container keeps its length.
template <class Value>
void zero_init(Value& value) {
  detail::zero_each(value, 0);
}

template <class Value>
void zero_init(Value* first, std::size_t count) {
  for (std::size_t index = 0; index != count; ++index) zero_init(first[index]);
}

template <class Value>
Value zero_like(const Value& value) {
  Value zero(value);
  zero_init(zero);
  return zero;
}

// For the user's rules to call. They are no rules themselves, as only a using-directive brings them in.
namespace elementary {

#define GRADSMITH_PUSHFORWARD(function, slope)                                     \
  template <class Real, class Tangent>                                             \
  ValueAndPushforward<Real, Tangent> function##_pushforward(Real x, Tangent d_x) { \
    return {::std::function(x), static_cast<Tangent>(detail::chain(d_x, slope))};  \
  }
GRADSMITH_PUSHFORWARD(sin, ::std::cos(x))
GRADSMITH_PUSHFORWARD(cos, -::std::sin(x))
GRADSMITH_PUSHFORWARD(tan, 1 / (::std::cos(x) * ::std::cos(x)))
GRADSMITH_PUSHFORWARD(tanh, 1 / ::std::cosh(x) / ::std::cosh(x))
GRADSMITH_PUSHFORWARD(exp, ::std::exp(x))
GRADSMITH_PUSHFORWARD(log, 1 / x)
GRADSMITH_PUSHFORWARD(sqrt, 1 / (2 * ::std::sqrt(x)))
GRADSMITH_PUSHFORWARD(abs, x < 0 ? -1 : 1)
#undef GRADSMITH_PUSHFORWARD

template <class Base, class Power, class Real = decltype(::std::pow(Base(), Power()))>
ValueAndPushforward<Real, Real> pow_pushforward(Base x, Power y, Base d_x, Power d_y) {
  const Real value = ::std::pow(x, y);
  const Real base = static_cast<Real>(x), power = static_cast<Real>(y);
  // Below a negative power, the next one may be out of range.
  const Real in_base = y < 0 ? detail::chain(detail::chain(d_x, 1 / base), power * value)
                             : detail::chain(d_x, detail::chain(power, ::std::pow(base, power - 1)));
  return {value, x == 0 ? in_base : in_base + detail::chain(d_y, value * ::std::log(base))};
}

}  // namespace elementary

namespace custom_derivatives {
using namespace elementary;
namespace std {
using namespace ::std;
using namespace elementary;
}  // namespace std
namespace class_functions {}
}  // namespace custom_derivatives

}  // namespace clad

#endif
