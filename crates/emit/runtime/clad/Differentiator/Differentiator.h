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
#include <tuple>
#include <utility>
#include <valarray>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "../../gradsmith/request.h"
#include "../../gradsmith/members.h"
#include "ArrayRef.h"
#include "BuiltinDerivatives.h"
#include "Matrix.h"
#include "Tape.h"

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

// Never defined.
double refused_by_gradsmith();

class DerivativeHandle {
 public:
  explicit DerivativeHandle(const gradsmith::Derivative& derivative) : derivative_(derivative) {}

  const char* getCode() const { return derivative_.code; }
  void dump() const { std::printf("The code is: \n%s\n", getCode()); }
  // Declared so that the refusal of the kernel is the only error.
  template <class... Arguments>
  void execute_kernel(Arguments&&...) const {
    refused_by_gradsmith();
  }

 protected:
  gradsmith::Derivative derivative_;
};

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
using RefusedUnlessKnown =
    std::enable_if_t<!std::is_function<std::remove_pointer_t<std::decay_t<Callable>>>::value &&
                         !gradsmith::IsMemberRequest<Callable>::value,
                     Refused>;

}  // namespace detail

template <gradsmith::Mode, class Original>
class CladFunction;

template <class Result, class... Parameters>
class CladFunction<gradsmith::Mode::differentiate, Result(Parameters...)> : public detail::DerivativeHandle {
 public:
  using DerivativeHandle::DerivativeHandle;
  using CladFunctionType = Result (*)(gradsmith::Passed<Parameters>...);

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
  using CladFunctionType = void (*)(gradsmith::Passed<Parameters>..., detail::Untyped<Parameters>...);

  CladFunctionType getFunctionPtr() const { return reinterpret_cast<CladFunctionType>(derivative_.function); }

  // The original's arguments, then one pointer for each listed parameter.
  template <class... Adjoints>
  void execute(Parameters... arguments, Adjoints... adjoints) const {
    static_assert(sizeof...(Adjoints) <= sizeof...(Parameters), "there are more adjoints than parameters");
    static constexpr gradsmith::Kind kinds[] = {gradsmith::kind_of<Adjoints>()..., gradsmith::kMissing};
    constexpr gradsmith::Kind given = signature(kinds, sizeof...(Adjoints));
    if (given != derivative_.signature) gradsmith::check_adjoints(derivative_, kinds, sizeof...(Adjoints));
    const gradsmith::AdjointSlot* next = derivative_.slots;
    void* const slots[sizeof...(Parameters) + 1] = {untyped(adjoints, next)...};
    static_cast<void>(next);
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

  // The adjoint of a base class may be given as a pointer to a derived one.
  template <class Adjoint>
  static void* untyped(Adjoint* adjoint, const gradsmith::AdjointSlot*& next) {
    if (!next->name) return nullptr;
    void* const choices[] = {gradsmith::as_base<Parameters>(adjoint)...};
    return choices[next++->parameter];
  }
  // `NULL` and `0` arrive as integers.
  template <class Other,
            class = std::enable_if_t<!std::is_pointer<Other>::value && !std::is_class<Other>::value>>
  static void* untyped(Other, const gradsmith::AdjointSlot*& next) {
    next += next->name != nullptr;
    return nullptr;
  }
  template <class Element>
  static void* untyped(array_ref<Element> adjoint, const gradsmith::AdjointSlot*& next) {
    return untyped(adjoint.ptr(), next);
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

// A derivative of a member function, with the object to call it on if that has been set.
template <gradsmith::Mode Mode, class Class, class Signature>
class MemberFunction;

template <gradsmith::Mode Mode, class Class, class Result, class... Parameters>
class MemberFunction<Mode, Class, Result(Parameters...)> {
  template <class Object>
  using IfObject = std::enable_if_t<std::is_base_of<Class, std::decay_t<Object>>::value>;
  template <class... Adjoints>
  using IfAdjoints = std::enable_if_t<!gradsmith::any_of({gradsmith::IsObject<Adjoints>::value...})>;

 public:
  MemberFunction(const gradsmith::Derivative& derivative, std::shared_ptr<const volatile Class> object)
      : derivative_(derivative), object_(std::move(object)) {}

  template <class Object, class... Adjoints, class = IfObject<Object>>
  decltype(auto) execute(Object&& object, Parameters... arguments, Adjoints... adjoints) const {
    const volatile Class* part = std::addressof(object);
    return derivative_.execute(const_cast<Class*>(part), std::forward<Parameters>(arguments)..., adjoints...);
  }

  template <class... Adjoints, class = IfAdjoints<Adjoints...>>
  decltype(auto) execute(Parameters... arguments, Adjoints... adjoints) const {
    if (!object_)
      gradsmith::fail(
          "the derivative of a member function needs an object; pass it first, or call setObject");
    return derivative_.execute(const_cast<Class*>(object_.get()), std::forward<Parameters>(arguments)...,
                               adjoints...);
  }

  template <class... Arguments>
  decltype(auto) operator()(Arguments&&... arguments) const {
    return execute(std::forward<Arguments>(arguments)...);
  }

  void setObject(const volatile Class* object) { object_ = gradsmith::borrowed(object); }
  void setObject(const volatile Class& object) { setObject(std::addressof(object)); }
  void clearObject() { object_.reset(); }
  const char* getCode() const { return derivative_.getCode(); }
  void dump() const { derivative_.dump(); }
  auto getFunctionPtr() const { return derivative_.getFunctionPtr(); }

 private:
  CladFunction<Mode, Result(gradsmith::Self<Class>, Parameters...)> derivative_;
  std::shared_ptr<const volatile Class> object_;
};

namespace detail {

template <gradsmith::Mode Mode, class Source, class Callable, class Member = gradsmith::MemberOf<Callable>>
auto request_member(Callable&& callable, gradsmith::ArgumentList arguments, int line) {
  using Class = typename Member::Class;
  const auto member = Member::pointer(callable);
  const gradsmith::Request request = {Mode,
                                      nullptr,
                                      arguments,
                                      &member,
                                      gradsmith::tag_of<Class>(),
                                      gradsmith::tag_of<typename Member::Signature>(),
                                      sizeof(Class),
                                      line};
  return MemberFunction<Mode, Class, typename Member::Signature>(
      gradsmith::find_in_generated_unit<Source>(request), Member::object(std::forward<Callable>(callable)));
}

}  // namespace detail

// For a member function, a function object or a lambda.
template <unsigned... Options, class Callable, class Source = gradsmith::ThisSource,
          class = std::enable_if_t<gradsmith::IsMemberRequest<Callable>::value>>
auto gradient(Callable&& callable, gradsmith::ArgumentList arguments = {}, int line = __builtin_LINE()) {
  return detail::request_member<gradsmith::Mode::gradient, Source>(std::forward<Callable>(callable),
                                                                   arguments, line);
}

template <unsigned... Options, class Callable, class Source = gradsmith::ThisSource,
          class = std::enable_if_t<gradsmith::IsMemberRequest<Callable>::value>>
auto differentiate(Callable&& callable, gradsmith::ArgumentList arguments = {}, int line = __builtin_LINE()) {
  return detail::request_member<gradsmith::Mode::differentiate, Source>(std::forward<Callable>(callable),
                                                                        arguments, line);
}

// These are declared so that gradsmith can refuse them at the line of the request.
template <unsigned... Options, class Callable>
detail::RefusedUnlessKnown<Callable> gradient(Callable&&, gradsmith::ArgumentList = {}) {
  return {};
}
template <unsigned... Options, class Callable>
detail::RefusedUnlessKnown<Callable> differentiate(Callable&&, gradsmith::ArgumentList = {}) {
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
