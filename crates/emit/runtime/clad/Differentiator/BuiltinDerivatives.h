// The names that custom derivatives and annotations are written with.
#ifndef GRADSMITH_CLAD_BUILTIN_DERIVATIVES_H
#define GRADSMITH_CLAD_BUILTIN_DERIVATIVES_H

#include <cmath>
#include <cstddef>
#include <iterator>
#include <type_traits>

#include "CladConfig.h"
#include "Elementary.h"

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
