// What `execute` is given after the original's arguments, for matrices and products: how it is checked, and
// turned into the list of addresses that the generated code takes.
#ifndef GRADSMITH_FORMS_H
#define GRADSMITH_FORMS_H

#include <cstddef>
#include <type_traits>

#include "../clad/Differentiator/ArrayRef.h"
#include "../clad/Differentiator/BuiltinDerivatives.h"
#include "../clad/Differentiator/Matrix.h"
#include "request.h"
#include "shapes.h"

namespace gradsmith {

// Generated code reads these by their offsets.
struct Rows {
  long rows, columns;
  void* elements;
};

enum class Shape { pointer, matrix, growing_row, number };

struct Given {
  Shape shape;
  Kind kind;
  Rows data;
  // For a `clad::array`, which takes the length of the Jacobian's row.
  void* (*resize)(void* array, long length);
};

template <class Element>
Given given_as(Shape shape, Element* first, std::size_t rows, std::size_t columns = 1) {
  void* const untyped = const_cast<std::remove_cv_t<Element>*>(first);
  return {
      shape, kind_of<Element*>(), {static_cast<long>(rows), static_cast<long>(columns), untyped}, nullptr};
}

template <class Element>
Given given(Element* pointer) {
  return given_as(Shape::pointer, pointer, 1);
}
template <class Element>
Given given(const clad::array_ref<Element>& view) {
  return given(view.ptr());
}
template <class Numbers, class = typename Numbers::reverse_iterator>
auto given(Numbers& numbers) -> decltype(given(numbers.data())) {
  return given(shapes::run_of(numbers, 0).first);
}
template <class Element>
Given given(clad::matrix<Element>* matrix) {
  return given_as(Shape::matrix, matrix->data(), matrix->rows(), matrix->cols());
}
template <class Element>
Given given(clad::array<Element>* row) {
  const auto resize = [](void* array, long length) -> void* {
    clad::array<Element>& own = *static_cast<clad::array<Element>*>(array);
    return (own = clad::array<Element>(static_cast<std::size_t>(length))).ptr();
  };
  return {Shape::growing_row, kind_of<Element*>(), {1, 0, row}, resize};
}
inline Given given(double& error) { return given_as(Shape::number, &error, 1); }
inline Given given(std::nullptr_t) { return {Shape::pointer, kMissing, {0, 0, nullptr}, nullptr}; }

inline void check_kind(const Derivative& derivative, const AdjointSlot& slot, const Given& given) {
  if (given.kind == kMissing) refuse_given(derivative, "nothing for", slot.name);
  if (given.kind != slot.kind && given.kind != kUntyped && slot.kind != kUntyped)
    refuse_given(derivative, "numbers of the wrong type for", slot.name);
}

// `given` ends with one that is missing. Fills `list` with one address for each slot.
inline void list_addresses(const Derivative& derivative, const Given* given, const Fitted* fitted,
                           std::size_t count, void** list) {
  std::size_t index = 0;
  for (const AdjointSlot* slot = derivative.slots; slot->name; ++slot, ++index) {
    const Given& own = given[index < count ? index : count];
    list[index] = index < count ? fitted[index].address : nullptr;
    if (!slot->is_used) continue;
    if (own.kind == kMissing) refuse_given(derivative, "nothing for", slot->name);
    if (own.shape == Shape::number)
      refuse_given(derivative, "something other than a pointer for", slot->name);
  }
  if (index < count)
    refuse_given(derivative, "more pointers than it takes, after those for", derivative.name);
}

// A Jacobian has a slot for each parameter that is an input (its `length` is 1) or takes a matrix (its `kind`
// is not missing). Matrices that it has no use for may be left out, all together. `arrays` tells which
// parameters are.
inline void list_matrices(const Derivative& derivative, Given* given, std::size_t count, const bool* arrays,
                          void** list) {
  std::size_t possible = 0, needed = 0;
  for (const AdjointSlot* slot = derivative.slots; slot->name; ++slot) {
    possible += slot->kind != kMissing;
    needed += slot->is_used;
  }
  if (count != possible && count != needed)
    refuse_given(derivative, "other than one matrix for each pointer and reference of", derivative.name);
  long columns = 0;
  Given* next = given;
  for (const AdjointSlot* slot = derivative.slots; slot->name; ++slot) {
    if (!slot->is_used) {
      columns += slot->length;
      next += slot->kind != kMissing && count == possible;
      continue;
    }
    check_kind(derivative, *slot, *next);
    if (next->shape != Shape::matrix && next->shape != Shape::growing_row)
      refuse_given(derivative, "neither a `clad::matrix*` nor a `clad::array*` for", slot->name);
    if (!arrays[slot->parameter] && next->data.rows != 1)
      refuse_given(derivative, "a matrix with other than one row for the reference", slot->name);
    columns += slot->length * next->data.rows;
    *list++ = &next++->data;
  }
  for (Given* own = given; own != next; ++own)
    if (own->resize) own->data = {1, columns, own->resize(own->data.elements, columns)};
}

// `vector_mode` assigns where a gradient adds.
template <class Element, class = std::enable_if_t<!std::is_void<Element>::value>>
void clear(Element* adjoint) {
  if (adjoint) clad::zero_init(*adjoint);
}
template <class Element>
void clear(const clad::array_ref<Element>& view) {
  clad::zero_init(view.ptr(), view.size());
}
template <class Element>
void clear(clad::array_ref<Element>* view) {
  clear(*view);
}
inline void clear(std::nullptr_t) {}

template <class Argument>
void clear_all(Argument& argument, std::true_type /*is_array*/) {
  clad::zero_init(argument);
}
template <class Argument>
void clear_all(Argument& argument, std::false_type) {
  clear(argument);
}

}  // namespace gradsmith

#endif
