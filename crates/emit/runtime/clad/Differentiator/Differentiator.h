// Requests for derivatives, with the interface of Clad.
#ifndef GRADSMITH_CLAD_DIFFERENTIATOR_H
#define GRADSMITH_CLAD_DIFFERENTIATOR_H

#if __cplusplus < 201402L
#error "gradsmith needs C++14 or later"
#endif

// Sources written for Clad count on some of these. The others are here so that they come before the
// user's macros.
#include <array>
#include <cassert>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <new>
#include <utility>
#include <valarray>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "../../gradsmith/request.h"
#include "BuiltinDerivatives.h"

#ifndef __CLAD__
#define __CLAD__ 1
#endif

namespace clad {

enum order { first = 1, second = 2, third = 3 };

enum opts : unsigned {
  use_enzyme = 1u << 8,
  vector_mode = 1u << 9,
  enable_tbr = 1u << 10,
  disable_tbr = 1u << 11,
  diagonal_only = 1u << 12,
  enable_va = 1u << 13,
  disable_va = 1u << 14,
  immediate_mode = 1u << 15,
  enable_ua = 1u << 17,
  disable_ua = 1u << 18,
};

namespace detail {

template <class>
using Untyped = void*;

class DerivativeHandle {
 public:
  explicit DerivativeHandle(const gradsmith::Derivative& derivative) : derivative_(derivative) {}

  const char* getCode() const { return derivative_.code; }
  void dump() const { std::printf("The code is: \n%s\n", getCode()); }

 protected:
  gradsmith::Derivative derivative_;
};

// Never defined.
double refused_by_gradsmith();

// What a request that gradsmith refuses returns, so that the refusal is the only error.
struct Refused {
  template <class... Arguments>
  double execute(Arguments&&...) const {
    return refused_by_gradsmith();
  }
  template <class... Arguments>
  double operator()(Arguments&&...) const {
    return refused_by_gradsmith();
  }
  template <class... Arguments>
  void execute_kernel(Arguments&&...) const {
    refused_by_gradsmith();
  }
  template <class Object>
  void setObject(Object&&) {}
  void clearObject() {}
  const char* getCode() const;
  void dump() const;
};

template <class Callable>
using RefusedUnlessFunction =
    std::enable_if_t<!std::is_function<std::remove_pointer_t<Callable>>::value, Refused>;

}  // namespace detail

template <gradsmith::Mode, class Original>
class CladFunction;

template <class Result, class... Parameters>
class CladFunction<gradsmith::Mode::differentiate, Result(Parameters...)> : public detail::DerivativeHandle {
 public:
  using DerivativeHandle::DerivativeHandle;
  using CladFunctionType = Result (*)(Parameters...);

  CladFunctionType getFunctionPtr() const { return reinterpret_cast<CladFunctionType>(derivative_.function); }
  Result execute(Parameters... arguments) const {
    return getFunctionPtr()(std::forward<Parameters>(arguments)...);
  }
  Result operator()(Parameters... arguments) const { return execute(std::forward<Parameters>(arguments)...); }
};

template <class Result, class... Parameters>
class CladFunction<gradsmith::Mode::gradient, Result(Parameters...)> : public detail::DerivativeHandle {
 public:
  using DerivativeHandle::DerivativeHandle;
  using CladFunctionType = void (*)(Parameters..., detail::Untyped<Parameters>...);

  CladFunctionType getFunctionPtr() const { return reinterpret_cast<CladFunctionType>(derivative_.function); }

  // The original's arguments, then one pointer for each listed parameter.
  template <class... Adjoints>
  void execute(Parameters... arguments, Adjoints... adjoints) const {
    static_assert(sizeof...(Adjoints) <= sizeof...(Parameters), "there are more adjoints than parameters");
    static constexpr gradsmith::Kind kinds[] = {gradsmith::kind_of<Adjoints>()..., gradsmith::kMissing};
    constexpr gradsmith::Kind given = signature(kinds, sizeof...(Adjoints));
    if (given != derivative_.signature) gradsmith::check_adjoints(derivative_, kinds, sizeof...(Adjoints));
    void* const slots[sizeof...(Parameters) + 1] = {untyped(adjoints)...};
    call(slots, std::index_sequence_for<Parameters...>(), std::forward<Parameters>(arguments)...);
  }

  template <class... Adjoints>
  void operator()(Parameters... arguments, Adjoints... adjoints) const {
    execute(std::forward<Parameters>(arguments)..., adjoints...);
  }

 private:
  static constexpr gradsmith::Kind signature(const gradsmith::Kind* kinds, std::size_t count) {
    gradsmith::Kind combined = 0;
    for (std::size_t index = 0; index != count; ++index)
      combined = gradsmith::extend_signature(combined, kinds[index]);
    return combined;
  }

  static void* untyped(void* adjoint) { return adjoint; }
  // `NULL` and `0` arrive as integers.
  template <class Integer, class = std::enable_if_t<std::is_integral<Integer>::value>>
  static void* untyped(Integer) {
    return nullptr;
  }

  template <std::size_t... Indices>
  void call(void* const* slots, std::index_sequence<Indices...>, Parameters&&... arguments) const {
    static_cast<void>(slots);
    getFunctionPtr()(std::forward<Parameters>(arguments)..., slots[Indices]...);
  }
};

template <unsigned... Options, class Result, class... Parameters, class Source = gradsmith::ThisSource>
CladFunction<gradsmith::Mode::gradient, Result(Parameters...)> gradient(
    Result (*function)(Parameters...), gradsmith::ArgumentList arguments = {}) {
  return CladFunction<gradsmith::Mode::gradient, Result(Parameters...)>(
      gradsmith::find_in_generated_unit<Source>(
          {gradsmith::Mode::gradient, reinterpret_cast<gradsmith::AnyFunction>(function), arguments}));
}

template <unsigned... Options, class Result, class... Parameters, class Source = gradsmith::ThisSource>
CladFunction<gradsmith::Mode::differentiate, Result(Parameters...)> differentiate(
    Result (*function)(Parameters...), gradsmith::ArgumentList arguments = {}) {
  return CladFunction<gradsmith::Mode::differentiate, Result(Parameters...)>(
      gradsmith::find_in_generated_unit<Source>(
          {gradsmith::Mode::differentiate, reinterpret_cast<gradsmith::AnyFunction>(function), arguments}));
}

// These are declared so that gradsmith can refuse them at the line of the request.
template <unsigned... Options, class Callable>
detail::RefusedUnlessFunction<Callable> gradient(const Callable&, gradsmith::ArgumentList = {}) {
  return {};
}
template <unsigned... Options, class Callable>
detail::RefusedUnlessFunction<Callable> differentiate(const Callable&, gradsmith::ArgumentList = {}) {
  return {};
}
template <unsigned... Options, class Callable>
detail::Refused hessian(const Callable&, gradsmith::ArgumentList = {}) {
  return {};
}
template <unsigned... Options, class Callable>
detail::Refused jacobian(const Callable&, gradsmith::ArgumentList = {}) {
  return {};
}
template <unsigned... Options, class Callable>
detail::Refused estimate_error(const Callable&, gradsmith::ArgumentList = {}) {
  return {};
}

}  // namespace clad

#endif
