// Central differences of fourth order, for the user to call.
#ifndef GRADSMITH_CLAD_NUMERICAL_DIFF_H
#define GRADSMITH_CLAD_NUMERICAL_DIFF_H

#include <cmath>
#include <cstddef>
#include <cstdio>
#include <limits>
#include <memory>
#include <type_traits>
#include <utility>

#include "ArrayRef.h"
#include "Tape.h"

namespace numerical_diff {

using precision = double;

// The nearest step that adding to `x` takes exactly.
inline precision make_h_representable(precision x, precision h) {
  const volatile precision moved = x + h;
  const volatile precision step =
      (moved != x ? moved : std::nextafter(x, std::numeric_limits<precision>::max())) - x;
  return step;
}

// It balances the formula's own error against rounding.
inline precision get_h(precision x) {
  return make_h_representable(x, std::pow(11.25 * std::numeric_limits<precision>::epsilon(), 0.2));
}

inline void printError(precision formula, precision rounding, unsigned parameter, int element = -1) {
  std::printf("\nError Report for parameter at position %u", parameter);
  if (element != -1) std::printf(" and index %d", element);
  std::printf(":\nError due to the five-point central difference is: %0.10f\n", formula);
  std::printf("Error due to function evaluation is: %0.10f\n", rounding);
}

// Holds the copies of arrays until the difference is taken. As a template, it costs only the sources that use
// it.
template <class Byte>
class BufferSpace {
 public:
  template <class Element>
  Element* make_buffer_space(std::size_t count) {
    void* bytes = ::operator new(count * sizeof(Element));
    blocks_.emplace_back(bytes);
    return static_cast<Element*>(bytes);
  }
  template <class Element, class... Arguments>
  Element* make_buffer_space(std::size_t count, bool constructs, Arguments&&... arguments) {
    static_assert(std::is_trivially_destructible<Element>::value, "nothing in the buffer is destroyed");
    Element* first = make_buffer_space<Element>(count);
    return constructs ? ::new (static_cast<void*>(first)) Element(std::forward<Arguments>(arguments)...)
                      : first;
  }
  void free_buffer() {
    while (blocks_.size() > 0) blocks_.pop_back();
  }

 private:
  struct Release {
    void operator()(void* bytes) const { ::operator delete(bytes); }
  };
  clad::tape<std::unique_ptr<Byte, Release>> blocks_;
};

using ManageBufferSpace = BufferSpace<void>;

template <class Space = ManageBufferSpace>
Space& getBufferManager() {
  static thread_local Space space;
  return space;
}

template <class Type>
using Dependent = std::conditional_t<true, void, Type>;

// An argument, moved by `steps` times `h` if its `position` is the `chosen` one. Overload it for a class.
template <class Number, std::enable_if_t<!std::is_pointer<Number>::value, bool> = true>
Number updateIndexParamValue(Number argument, std::size_t position, std::size_t chosen, int steps,
                             precision& h, std::size_t /*length*/ = 0, std::size_t /*element*/ = 0) {
  if (position != chosen) return argument;
  if (h == 0) h = std::is_integral<Number>::value ? 1 : get_h(static_cast<precision>(argument));
  return static_cast<Number>(argument + steps * h);
}

// An array whose length is given is copied, so that the function may overwrite it.
template <class Element>
Element* updateIndexParamValue(Element* argument, std::size_t position, std::size_t chosen, int steps,
                               precision& h, std::size_t length = 0, std::size_t element = 0) {
  if (length == 0) return argument;
  using Plain = std::remove_const_t<Element>;
  Plain* copy = getBufferManager<BufferSpace<Dependent<Element>>>().template make_buffer_space<Plain>(length);
  std::uninitialized_copy(argument, argument + length, copy);
  if (position == chosen) copy[element] = updateIndexParamValue(copy[element], position, chosen, steps, h);
  return copy;
}

namespace detail {

// `length(position)` is that of each array, or 0 if it is not known.
template <class Function, class Length, std::size_t... Positions, class... Arguments>
precision slope(Function& function, std::size_t chosen, int element, Length length, bool prints_errors,
                std::index_sequence<Positions...>, Arguments&... arguments) {
  precision h = 0;
  const auto at = [&](int steps) -> precision {
    return function(updateIndexParamValue(arguments, Positions, chosen, steps, h, length(Positions),
                                          static_cast<std::size_t>(element < 0 ? 0 : element))...);
  };
  const precision above = at(1), below = at(-1), far_above = at(2), far_below = at(-2);
  const precision near = above - below, far = far_above - far_below;
  if (prints_errors && h != 0) {
    const precision fifth = (at(3) - at(-3) - 4 * far + 5 * near) / 2;
    const precision size =
        std::fabs(far_above) + std::fabs(far_below) + 8 * (std::fabs(above) + std::fabs(below));
    printError(std::fabs(fifth / (30 * h)), std::numeric_limits<precision>::epsilon() * size / (12 * h),
               static_cast<unsigned>(chosen), element);
  }
  getBufferManager<BufferSpace<Dependent<Function>>>().free_buffer();
  return h == 0 ? 0 : (8 * near - far) / (12 * h);
}

}  // namespace detail

// The slope in the argument at `position`.
template <class Function, class Number, class... Arguments,
          std::enable_if_t<!std::is_pointer<Number>::value, bool> = true>
precision forward_central_difference(Function function, Number, std::size_t position, bool prints_errors,
                                     Arguments&&... arguments) {
  const auto length = [](std::size_t) { return std::size_t{0}; };
  return detail::slope(function, position, -1, length, prints_errors, std::index_sequence_for<Arguments...>(),
                       arguments...);
}

// The slope in one element of the array at `position`.
template <class Function, class Element, class... Arguments>
precision forward_central_difference(Function function, Element*, std::size_t position, std::size_t count,
                                     int element, bool prints_errors, Arguments&&... arguments) {
  const auto length = [=](std::size_t own) { return own == position ? count : 0; };
  return detail::slope(function, position, element, length, prints_errors,
                       std::index_sequence_for<Arguments...>(), arguments...);
}

// Assigns the slopes in all arguments. `gradient` has a view for each, as long as the argument is.
template <class Function, class Real, class... Arguments>
void central_difference(Function function, clad::tape<clad::array_ref<Real>>& gradient, bool prints_errors,
                        Arguments&&... arguments) {
  const bool is_array[] = {std::is_pointer<std::decay_t<Arguments>>::value..., false};
  const auto length = [&](std::size_t own) { return own < gradient.size() ? gradient[own].size() : 0; };
  for (std::size_t position = 0; position != sizeof...(Arguments); ++position)
    for (std::size_t element = 0; element != length(position); ++element)
      gradient[position].ptr()[element] = static_cast<Real>(
          detail::slope(function, position, is_array[position] ? static_cast<int>(element) : -1, length,
                        prints_errors, std::index_sequence_for<Arguments...>(), arguments...));
}

// The same for arguments that are all numbers.
template <class Function, class Real, class... Arguments>
void central_difference(Function function, Real* gradient, bool prints_errors, Arguments&&... arguments) {
  for (std::size_t position = 0; position != sizeof...(Arguments); ++position)
    gradient[position] =
        static_cast<Real>(forward_central_difference(function, 0, position, prints_errors, arguments...));
}

}  // namespace numerical_diff

#endif
