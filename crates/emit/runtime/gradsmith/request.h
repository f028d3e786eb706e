// How a request finds its derivative in the generated unit, and how its adjoints are checked.
#ifndef GRADSMITH_REQUEST_H
#define GRADSMITH_REQUEST_H

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#ifdef GRADSMITH_CHECK
#include <memory>
#endif

#include "anywhere.h"
#include "detach.h"
#include "implicit.h"

namespace gradsmith {

using AnyFunction = void (*)();

enum class Mode {
  gradient,
  differentiate,
  vector,
  hessian,
  hessian_diagonal,
  jacobian,
  estimate_error,
  value_and_gradient,
  jacobian_vector_product,
  vector_jacobian_product,
  hessian_vector_product,
  value_gradient_and_hessian_product,
  block_jacobian,
  sparse_jacobian,
  sparse_hessian
};

// A request's list of parameters, as it was written.
struct ArgumentList {
  constexpr ArgumentList() = default;
  GRADSMITH_ANYWHERE constexpr ArgumentList(const char* names) : text(names) {}
  GRADSMITH_ANYWHERE constexpr ArgumentList(ArgumentList inputs, const char* names)
      : text(inputs.text), outputs(names), index(inputs.index) {}
  template <class Index,
            class = std::enable_if_t<std::is_integral<Index>::value || std::is_enum<Index>::value>>
  GRADSMITH_ANYWHERE constexpr ArgumentList(Index position) : index(static_cast<long>(position)) {}

  const char *text = "", *outputs = "";
  long index = -1;
  // It is kept here, as it too tells derivatives of one function apart.
  unsigned order = 1;
};

template <class Type>
const void* tag_of() {
  static char unique;
  return &unique;
}

// A member function that the unit cannot name: the lines of its request, and the size of its object.
template <class Signature>
struct Unnamed {
  int first_line, last_line;
  std::size_t size;
};

struct Request {
  template <class Function>
  GRADSMITH_ANYWHERE bool is(Mode other_mode, Function* other_function, ArgumentList other) const {
    return function == reinterpret_cast<AnyFunction>(other_function) && asks_for(other_mode, other);
  }

  template <class Function, class Class>
  bool is(Mode other_mode, Function Class::* other_member, ArgumentList other) const {
    return owner == tag_of<Class>() && std::memcmp(member, &other_member, sizeof other_member) == 0 &&
           asks_for(other_mode, other);
  }

  template <class Signature>
  bool is(Mode other_mode, Unnamed<Signature> unnamed, ArgumentList other) const {
    return signature == tag_of<Signature>() && unnamed.first_line <= line && line <= unnamed.last_line &&
           size == unnamed.size && asks_for(other_mode, other);
  }

  GRADSMITH_ANYWHERE bool asks_for(Mode other_mode, ArgumentList other) const {
    return mode == other_mode && arguments.index == other.index && are_equal(arguments.text, other.text) &&
           are_equal(arguments.outputs, other.outputs);
  }

  // A GPU has no `strcmp`.
  GRADSMITH_ANYWHERE static bool are_equal(const char* one, const char* other) {
    for (; *one && *one == *other; ++one) ++other;
    return *one == *other;
  }

  Mode mode;
  AnyFunction function;
  ArgumentList arguments;
  // The rest is for a member function.
  const void* member = nullptr;
  const void* owner = nullptr;
  const void* signature = nullptr;
  std::size_t size = 0;
  int line = 0;
};

// Tells the types of adjoints apart, well enough to catch a `float*` given for a `double`.
using Kind = unsigned long;
constexpr Kind kMissing = 0, kUntyped = 1;

template <class Pointee>
struct KindOf {
  static constexpr Kind value =
      std::is_floating_point<Pointee>::value
          ? 4 * sizeof(std::conditional_t<std::is_floating_point<Pointee>::value, Pointee, char>)
      : std::is_arithmetic<Pointee>::value ? 2
      : std::is_pointer<Pointee>::value    ? 3
                                           : kUntyped;
};

template <class Pointer>
GRADSMITH_ANYWHERE constexpr Kind kind_of() {
  return std::is_pointer<Pointer>::value
             ? KindOf<std::remove_all_extents_t<std::remove_pointer_t<Pointer>>>::value
         : std::is_class<Pointer>::value ? kUntyped
                                         : kMissing;
}

// Where an object holds a container. The offsets are from the object's start, and a list ends with `kNoMore`.
struct Container {
  // `count` is the number of elements in place; else the offset of the end, of that number, or of the rows.
  enum { kNoMore, kInPlace, kUpToEnd, kCounted, kMatrix } form;
  // `columns` is -1 if there is no second extent.
  long elements, count, columns, element_bytes;
  // Where in the table the list for each element starts, or -1.
  int inner;
  // It is no member of something of the user's.
  bool is_parameter;
};

// One listed parameter. A list of them ends with one that has no name.
struct AdjointSlot {
  int parameter;
  const char* name;
  Kind kind;
  bool is_used;
  // In a Jacobian, 1 for an input. In a gradient, the size of an integer that is passed by value.
  long length = 0;
  // The least room that it takes.
  std::size_t bytes = 0;
  // The most bytes that the derivative touches, or -1 if that is no constant.
  long reach = -1;
  const Container* containers = nullptr;
  // It is a matrix or a weight, and mirrors no parameter.
  bool is_for_result = false;
  bool has_stated_length = false;
};

// Some inputs side by side in an argument, for `gradsmith check`. A list of them ends with one that has no
// name.
struct Place {
  int parameter;
  const char* name;
  long offset;
  // Of each; 0 for an integer.
  std::size_t size;
  // The index of the first, or -1 if it is no element; and their number.
  long first, count;
};

struct Derivative {
  AnyFunction function;
  const char* code;
  const char* name;
  const AdjointSlot* slots;
  // Of the adjoints that it expects. A call whose own is the same needs no closer look.
  Kind signature;
  bool is_kernel;
  // For a sparse matrix.
  AnyFunction find_pattern = nullptr;
#ifdef GRADSMITH_CHECK
  const Place* places = nullptr;
  // A `std::function` that calls it.
  std::shared_ptr<void> original = nullptr;
  unsigned order = 1;
  const char* file = "";
  int line = 0;
#endif
};

#ifdef GRADSMITH_CHECK
inline Derivative with_places(Derivative derivative, const Place* places) {
  derivative.places = places;
  return derivative;
}
#endif

GRADSMITH_ANYWHERE constexpr Kind extend_signature(Kind signature, Kind kind) {
  return signature * 0x9e3779b1 + kind + 1;
}

GRADSMITH_FOR_ANY_TYPES
template <class Function>
GRADSMITH_ANYWHERE Derivative forward_derivative(Function* function, const char* code) {
  return {reinterpret_cast<AnyFunction>(function), code, "", nullptr, 0, false};
}

GRADSMITH_FOR_ANY_TYPES
template <class Function>
GRADSMITH_ANYWHERE Derivative reverse_derivative(Function* function, const char* name,
                                                 const AdjointSlot* slots, const char* code) {
  Kind signature = 0;
  for (const AdjointSlot* slot = slots; slot->name; ++slot)
    signature = extend_signature(signature, slot->kind);
  return {reinterpret_cast<AnyFunction>(function), code, name, slots, signature, false};
}

template <class Function>
Derivative kernel_derivative(Function* function, const char* name, const AdjointSlot* slots,
                             const char* code) {
  Derivative derivative = reverse_derivative(function, name, slots, code);
  derivative.is_kernel = true;
  return derivative;
}

template <class Function>
Derivative with_pattern(Derivative derivative, Function* finder) {
  derivative.find_pattern = reinterpret_cast<AnyFunction>(finder);
  return derivative;
}

// On a GPU it ends the kernel, and the next call of the CUDA runtime that waits for that returns an error.
template <class... Texts>
[[noreturn]] GRADSMITH_ANYWHERE void fail_with(const char* format, const char* first, Texts... others) {
#ifdef __CUDA_ARCH__
  printf(format, first, others...);
  __trap();
  __builtin_unreachable();
#else
#ifdef GRADSMITH_IS_ON_DEVICE
  if (GRADSMITH_IS_ON_DEVICE) printf(format, first, others...), __trap();
#endif
  std::fprintf(stderr, format, first, others...);
  std::abort();
#endif
}

[[noreturn]] GRADSMITH_ANYWHERE inline void fail(const char* message) {
  fail_with("gradsmith: %s\n", message);
}

[[noreturn]] GRADSMITH_ANYWHERE inline void refuse_given(const Derivative& derivative, const char* fault,
                                                         const char* name) {
  fail_with("gradsmith: the derivative of `%s` was given %s `%s`\n", derivative.name, fault, name);
}

[[noreturn]] GRADSMITH_ANYWHERE inline void fail_to_find(const Request&) {
  fail(
      "no derivative was generated for the function and parameters of this request; "
      "name the function directly, and write its list of parameters as a literal");
}

// Stops the program rather than let a derivative land in the wrong place.
GRADSMITH_ANYWHERE inline void check_adjoints(const Derivative& derivative, const Kind* given, int count) {
  const auto refuse = [&](const char* fault, const char* name) {
    fail_with(
        "gradsmith: the gradient of `%s` was given %s `%s`; pass one pointer for each listed "
        "parameter, in the order of the parameters\n",
        derivative.name, fault, name);
  };
  int listed = 0;
  for (const AdjointSlot* slot = derivative.slots; slot->name; ++slot, ++listed) {
    const Kind kind = listed < count ? given[listed] : kMissing;
    if (!slot->is_used) continue;
    if (kind == kMissing) refuse("no adjoint for", slot->name);
    if (kind != slot->kind && kind != kUntyped && slot->kind != kUntyped)
      refuse("an adjoint of the wrong type for", slot->name);
  }
  // Spare adjoints are harmless only if the others stand where a full list would have them.
  if (listed == 0 || derivative.slots[listed - 1].parameter == listed - 1) return;
  for (int spare = listed; spare < count; ++spare)
    if (given[spare] != kMissing)
      refuse("a further adjoint after that of", derivative.slots[listed - 1].name);
}

namespace {
// Keeps the linker from merging the requests of two sources.
struct ThisSource;
}  // namespace

// Each unit defines this. If it is undefined, a source was compiled without its unit.
template <class Source>
Derivative find_in_generated_unit(const Request& request);

#ifdef __CUDACC__
template <class Source>
__device__ Derivative find_on_device(const Request& request);
#endif

// A test's stand-in for CUDA runs both kinds of code on the host, and says which it is by this macro.
GRADSMITH_FOR_ANY_TYPES
template <class Source>
GRADSMITH_ANYWHERE Derivative find(const Request& request) {
#ifdef __CUDA_ARCH__
  return find_on_device<Source>(request);
#else
#ifdef GRADSMITH_IS_ON_DEVICE
  if (GRADSMITH_IS_ON_DEVICE) return find_on_device<Source>(request);
#endif
  return find_in_generated_unit<Source>(request);
#endif
}

}  // namespace gradsmith

#endif
