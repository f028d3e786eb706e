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
#include <cfloat>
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
#include "../../gradsmith/immediate.h"
#include "../../gradsmith/members.h"
#include "ArrayRef.h"
#include "BuiltinDerivatives.h"
#include "CladFunction.h"
#include "Matrix.h"
#include "NumericalDiff.h"
#include "SparseFunction.h"
#include "Tape.h"

// `gradsmith check` needs the original function, and the place of the request.
#if defined(GRADSMITH_CHECK) && !defined(__CUDA_ARCH__)
#define GRADSMITH_FILE __builtin_FILE()
#define GRADSMITH_NOTE_REQUEST(...)                                                               \
  (derivative.original = __VA_ARGS__, derivative.order = arguments.order, derivative.file = file, \
   derivative.line = line)
#else
#define GRADSMITH_FILE ""
#define GRADSMITH_NOTE_REQUEST(...) (static_cast<void>(file), static_cast<void>(line))
#endif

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

// The rounding error of a value. A function of the user's with this name and signature takes its place.
template <class = void>
double getErrorVal(double adjoint, double value, const char* /*name*/) {
  return std::fabs(adjoint * value * static_cast<double>(FLT_EPSILON));
}

namespace detail {

template <class Callable>
using RefusedUnlessKnown =
    std::enable_if_t<!std::is_function<std::remove_pointer_t<std::decay_t<Callable>>>::value &&
                         !gradsmith::IsMemberRequest<Callable>::value,
                     Refused>;

template <gradsmith::Mode Mode, class Source, class Callable, class Member = gradsmith::MemberOf<Callable>>
auto request_member(Callable&& callable, gradsmith::ArgumentList arguments, int line, const char* file) {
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
  gradsmith::Derivative derivative = gradsmith::find_in_generated_unit<Source>(request);
  GRADSMITH_NOTE_REQUEST(
      gradsmith::check::original<Class>(member, static_cast<typename Member::Signature*>(nullptr)));
  return MemberFunction<Mode, Class, typename Member::Signature>(
      derivative, Member::object(std::forward<Callable>(callable)));
}

GRADSMITH_FOR_ANY_TYPES
template <gradsmith::Mode Mode, class Source, class Result, class... Parameters>
GRADSMITH_ANYWHERE auto request_function(Result (*function)(Parameters...), gradsmith::ArgumentList arguments,
                                         int line, const char* file) {
  gradsmith::Derivative derivative =
      gradsmith::find<Source>({Mode, reinterpret_cast<gradsmith::AnyFunction>(function), arguments});
  GRADSMITH_NOTE_REQUEST(gradsmith::check::original(function));
  return Requested<Mode, Result(Parameters...)>(derivative);
}

GRADSMITH_ANYWHERE constexpr unsigned joined() { return 0; }

template <class... Others>
GRADSMITH_ANYWHERE constexpr unsigned joined(unsigned first, Others... others) {
  return first | joined(others...);
}

template <unsigned Options, bool IsWanted>
using IfImmediate = std::enable_if_t<((Options & immediate_mode) != 0) == IsWanted>;

GRADSMITH_ANYWHERE constexpr gradsmith::Mode with_options(gradsmith::Mode mode, unsigned options) {
  if (mode == gradsmith::Mode::differentiate && (options & vector_mode)) return gradsmith::Mode::vector;
  return mode == gradsmith::Mode::hessian && (options & diagonal_only) ? gradsmith::Mode::hessian_diagonal
                                                                       : mode;
}

GRADSMITH_ANYWHERE constexpr gradsmith::ArgumentList with_options(gradsmith::ArgumentList arguments,
                                                                  unsigned options) {
  if ((options & 0xff) != 0) arguments.order = options & 0xff;
  return arguments;
}

}  // namespace detail
}  // namespace clad

// A request on a function; on a member function, a function object or a lambda; and on anything else, which
// is declared so that gradsmith can refuse it at its line.
#define GRADSMITH_REQUEST(name)                                                                              \
  template <unsigned... Options, class Result, class... Parameters, class Source = gradsmith::ThisSource,    \
            clad::detail::IfImmediate<clad::detail::joined(Options...), true>* = nullptr>                    \
  constexpr auto name(Result (*)(Parameters...), gradsmith::ArgumentList arguments = {},                     \
                      int line = __builtin_LINE()) {                                                         \
    return gradsmith::ImmediateFunction<gradsmith::Mode::name, Source, Result, Parameters...>(               \
        clad::detail::with_options(arguments, clad::detail::joined(Options...)), line);                      \
  }                                                                                                          \
  template <unsigned... Options, class Result, class... Parameters, class Source = gradsmith::ThisSource,    \
            clad::detail::IfImmediate<clad::detail::joined(Options...), false>* = nullptr>                   \
  GRADSMITH_ANYWHERE auto name(Result (*function)(Parameters...), gradsmith::ArgumentList arguments = {},    \
                               int line = __builtin_LINE(), const char* file = GRADSMITH_FILE) {             \
    constexpr unsigned options = clad::detail::joined(Options...);                                           \
    return clad::detail::request_function<clad::detail::with_options(gradsmith::Mode::name, options),        \
                                          Source>(function, clad::detail::with_options(arguments, options),  \
                                                  line, file);                                               \
  }                                                                                                          \
  template <unsigned... Options, class Callable, class Source = gradsmith::ThisSource,                       \
            class = std::enable_if_t<gradsmith::IsMemberRequest<Callable>::value>>                           \
  auto name(Callable&& callable, gradsmith::ArgumentList arguments = {}, int line = __builtin_LINE(),        \
            const char* file = GRADSMITH_FILE) {                                                             \
    constexpr unsigned options = clad::detail::joined(Options...);                                           \
    return clad::detail::request_member<clad::detail::with_options(gradsmith::Mode::name, options), Source>( \
        std::forward<Callable>(callable), clad::detail::with_options(arguments, options), line, file);       \
  }                                                                                                          \
  template <unsigned... Options, class Callable>                                                             \
  clad::detail::RefusedUnlessKnown<Callable> name(Callable&&, gradsmith::ArgumentList = {}) {                \
    return {};                                                                                               \
  }

// The same with a second list, of outputs.
#define GRADSMITH_JACOBIAN_REQUEST(name, mode)                                                              \
  template <class Result, class... Parameters, class Source = gradsmith::ThisSource>                        \
  auto name(Result (*function)(Parameters...), gradsmith::ArgumentList inputs = {},                         \
            const char* outputs = "", int line = __builtin_LINE(), const char* file = GRADSMITH_FILE) {     \
    return clad::detail::request_function<gradsmith::Mode::mode, Source>(function, {inputs, outputs}, line, \
                                                                         file);                             \
  }                                                                                                         \
  template <class Callable, class Source = gradsmith::ThisSource,                                           \
            class = std::enable_if_t<gradsmith::IsMemberRequest<Callable>::value>>                          \
  auto name(Callable&& callable, gradsmith::ArgumentList inputs = {}, const char* outputs = "",             \
            int line = __builtin_LINE(), const char* file = GRADSMITH_FILE) {                               \
    return clad::detail::request_member<gradsmith::Mode::mode, Source>(std::forward<Callable>(callable),    \
                                                                       {inputs, outputs}, line, file);      \
  }                                                                                                         \
  template <class Callable>                                                                                 \
  clad::detail::RefusedUnlessKnown<Callable> name(Callable&&, gradsmith::ArgumentList = {},                 \
                                                  const char* = "") {                                       \
    return {};                                                                                              \
  }

namespace clad {
GRADSMITH_REQUEST(gradient)
GRADSMITH_REQUEST(differentiate)
GRADSMITH_REQUEST(hessian)
GRADSMITH_REQUEST(jacobian)
GRADSMITH_REQUEST(estimate_error)
}  // namespace clad

namespace gradsmith {
GRADSMITH_REQUEST(value_and_gradient)
GRADSMITH_REQUEST(jacobian_vector_product)
GRADSMITH_REQUEST(vector_jacobian_product)
GRADSMITH_REQUEST(hessian_vector_product)
GRADSMITH_REQUEST(value_gradient_and_hessian_product)
GRADSMITH_REQUEST(sparse_hessian)
GRADSMITH_JACOBIAN_REQUEST(jacobian, block_jacobian)
GRADSMITH_JACOBIAN_REQUEST(sparse_jacobian, sparse_jacobian)
}  // namespace gradsmith

#undef GRADSMITH_REQUEST
#undef GRADSMITH_JACOBIAN_REQUEST
#undef GRADSMITH_EXAMINE
#undef GRADSMITH_FILE
#undef GRADSMITH_NOTE_REQUEST

#endif
