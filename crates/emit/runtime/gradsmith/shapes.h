// Whether the type that is given for an adjoint or a direction fits its parameter, and how much room it is
// known to have.
#ifndef GRADSMITH_SHAPES_H
#define GRADSMITH_SHAPES_H

#include <array>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#include "../clad/Differentiator/Matrix.h"
#include "members.h"
#include "request.h"

namespace gradsmith {

constexpr std::size_t kUnknown = ~std::size_t{0};

struct Fitted {
  bool fits;
  void* address;
  // From the address on.
  std::size_t bytes;
  // It is of the parameter's own class, or of one that is derived from that.
  bool is_object;
  // For a container that stands for a view of it: whether it lies as the argument does, and is long enough.
  bool (*covers)(const void* given, const void* argument);
};

namespace shapes {

// Whether two types differ at most in `const`, at any depth.
template <class One, class Other>
struct Alike;
template <class One, class Other>
using AreAlike = Alike<std::remove_cv_t<One>, std::remove_cv_t<Other>>;

// Whether two views differ only in the `const` of what they show. One template may match several of these
// forms, so each form has a trait of its own.
template <class, class>
struct AreViews : std::false_type {};
template <template <class...> class View, class One, class Other, class... Rest>
struct AreViews<View<One, Rest...>, View<Other, Rest...>> : AreAlike<One, Other> {};
template <class, class>
struct AreSpans : std::false_type {};
template <template <class, std::size_t> class Span, class One, class Other, std::size_t Length>
struct AreSpans<Span<One, Length>, Span<Other, Length>> : AreAlike<One, Other> {};
template <class, class>
struct AreMaps : std::false_type {};
template <template <class, int, class> class Map, class One, class Other, int Options, class Strides>
struct AreMaps<Map<One, Options, Strides>, Map<Other, Options, Strides>> : AreAlike<One, Other> {};

template <class One, class Other>
struct Alike : std::integral_constant<bool, std::is_same<One, Other>::value || AreViews<One, Other>::value ||
                                                AreSpans<One, Other>::value || AreMaps<One, Other>::value> {};
template <class One, class Other>
struct Alike<One*, Other*> : AreAlike<One, Other> {};
template <class One, class Other, std::size_t Length>
struct Alike<One[Length], Other[Length]> : AreAlike<One, Other> {};

// 0 for `void`, a function, and a class that is only declared.
template <class Type, class = void>
struct Size : std::integral_constant<std::size_t, 0> {};
template <class Type>
struct Size<Type, std::enable_if_t<std::is_object<Type>::value && sizeof(Type) != 0>>
    : std::integral_constant<std::size_t, sizeof(Type)> {};

// The elements of an array of a fixed length, be it built in, the standard's or Eigen's, or of a complex
// number. Other types have `void`.
template <class Type, class = void>
struct Elements {
  using Are = void;
};
template <class Type>
using ElementOf = std::remove_cv_t<typename Elements<std::remove_cv_t<Type>>::Are>;
template <class Element, std::size_t Length>
struct Elements<Element[Length]> {
  using Are = Element;
};
template <class Element, std::size_t Length>
struct Elements<std::array<Element, Length>> {
  using Are = Element;
};
template <class Type>
struct Elements<Type, std::enable_if_t<std::is_same<Type, typename Type::PlainObject>::value &&
                                       (Type::SizeAtCompileTime > 0)>> {
  using Are = typename Type::Scalar;
};
template <class Type>
struct Elements<Type, std::enable_if_t<std::is_same<decltype(std::declval<const Type&>().imag()),
                                                    typename Type::value_type>::value &&
                                       sizeof(Type) == 2 * sizeof(typename Type::value_type)>> {
  using Are = typename Type::value_type;
};

// Only declared: it initialises a member of this type and of no other.
template <class Number, std::size_t>
struct Only {
  template <class Member, class = std::enable_if_t<std::is_same<Member, Number>::value>>
  operator Member() const;
};
template <class Record, class Number, std::size_t... Indices>
auto takes_numbers(std::index_sequence<Indices...>)
    -> decltype(Record{Only<Number, Indices>()...}, std::true_type());
template <class, class>
std::false_type takes_numbers(...);

constexpr std::size_t kLargestRecord = 512;

template <class Record, class Number>
struct TakesNumbers
    : decltype(takes_numbers<Record, Number>(std::make_index_sequence<sizeof(Record) / sizeof(Number)>())) {};

// Whether it is a plain struct of such numbers and nothing else.
template <class Record, class Number,
          bool = std::is_class<Record>::value && std::is_floating_point<Number>::value &&
                 (Size<Record>::value > 0) && (Size<Record>::value <= kLargestRecord)>
struct IsRecordOf : std::false_type {};
template <class Record, class Number>
struct IsRecordOf<Record, Number, true> : std::conditional_t<std::is_trivially_copyable<Record>::value,
                                                             TakesNumbers<Record, Number>, std::false_type> {
};

// Whether the whole is a run of such parts.
template <class Whole, class Part, class Element = ElementOf<Whole>>
struct ConsistsOf
    : std::integral_constant<bool, AreAlike<Element, Part>::value || ConsistsOf<Element, Part>::value> {};
template <class Whole, class Part>
struct ConsistsOf<Whole, Part, void> : IsRecordOf<std::remove_cv_t<Whole>, std::remove_cv_t<Part>> {};

// What the adjoint of a parameter points to.
template <class Parameter>
using Wanted = std::conditional_t<std::is_reference<Parameter>::value, std::remove_reference_t<Parameter>,
                                  typename ParameterTraits<Parameter>::Object>;

template <class Parameter, class Given>
struct Relation {
  using Object = Wanted<Parameter>;
  static constexpr bool is_untyped = std::is_void<Object>::value || std::is_void<Given>::value;
  static constexpr bool is_object =
      AreAlike<Object, Given>::value || std::is_convertible<Given*, const volatile Object*>::value;
  static constexpr bool is_part = ConsistsOf<Object, Given>::value;
  // Only the length may differ between two arrays, and only if neither is a row among others.
  static constexpr bool is_other_array = !std::is_pointer<Parameter>::value &&
                                         !std::is_void<ElementOf<Given>>::value &&
                                         AreAlike<ElementOf<Object>, ElementOf<Given>>::value &&
                                         (std::is_array<Object>::value || std::is_array<Given>::value);
  static constexpr bool is_whole = ConsistsOf<Given, Object>::value || is_other_array;
};

// The objects that are given.
template <class Given>
struct Run {
  Given* first;
  std::size_t count;
};

template <class Given>
GRADSMITH_ANYWHERE Run<Given> run_of(Given* first, std::size_t count) {
  return {first, count};
}
template <class Given>
Run<Given> run_of(const clad::array_ref<Given>& view, std::size_t) {
  return {view.ptr(), view.size()};
}
// An empty one must not pass for null, which may stand for what is not wanted.
template <class Given, class Allocator, class = std::enable_if_t<std::is_floating_point<Given>::value>>
Run<Given> run_of(std::vector<Given, Allocator>& numbers, std::size_t) {
  static Given none;
  return {numbers.empty() ? &none : numbers.data(), numbers.size()};
}
template <class Given, std::size_t Length, class = std::enable_if_t<std::is_floating_point<Given>::value>>
Run<Given> run_of(std::array<Given, Length>& numbers, std::size_t) {
  return {numbers.data(), Length};
}
// `NULL` and `0` arrive as integers.
template <class Other,
          class = std::enable_if_t<std::is_arithmetic<Other>::value || std::is_null_pointer<Other>::value>>
GRADSMITH_ANYWHERE Run<void> run_of(Other, std::size_t) {
  return {nullptr, kUnknown};
}

template <class Given>
GRADSMITH_ANYWHERE Fitted unchecked(Run<Given> run) {
  return {true, as_base<void*>(run.first), kUnknown, false, nullptr};
}

// A pointer to one of Clad's containers stands for its elements, unless the parameter is such a container.
template <class Element>
Run<Element> contents(const clad::array_ref<Element>* view) {
  return {view->ptr(), view->size()};
}
template <class Element>
Run<Element> contents(const clad::matrix<Element>* matrix) {
  return {matrix->data(), matrix->rows() * matrix->cols()};
}

template <class Parameter, class Given>
GRADSMITH_ANYWHERE Fitted fit(Run<Given> run, long) {
  using Is = Relation<Parameter, Given>;
  constexpr std::size_t size = Size<Given>::value, wanted = Size<typename Is::Object>::value;
  Fitted fitted = {true, as_base<Parameter>(run.first), run.count == kUnknown ? kUnknown : run.count * size,
                   false, nullptr};
  if (Is::is_untyped || Is::is_object) {
    fitted.is_object = !Is::is_untyped && run.count != 0;
  } else if (Is::is_whole) {
    fitted.bytes = run.count == kUnknown ? size : fitted.bytes;
  } else {
    // A bare pointer to a number says nothing of the room behind it, so it is taken only for an array.
    fitted.fits = Is::is_part && (run.count != kUnknown || size == wanted ||
                                  !std::is_void<ElementOf<typename Is::Object>>::value);
  }
  return fitted;
}
GRADSMITH_FOR_ANY_TYPES
template <class Parameter, class Given,
          class = std::enable_if_t<!Relation<Parameter, Given>::is_untyped &&
                                   !Relation<Parameter, Given>::is_object>>
GRADSMITH_ANYWHERE auto fit(Run<Given> run, int) -> decltype(contents(run.first), Fitted()) {
  return run.first ? fit<Parameter>(contents(run.first), 0L) : fit<Parameter>(run, 0L);
}

#ifndef __CUDA_ARCH__
// It is the same for two matrices whose elements lie alike: 0 for a vector, and -1 if there are gaps.
template <class Matrix>
auto layout_of(const Matrix& matrix, int) -> decltype(static_cast<long>(matrix.outerStride())) {
  const bool is_one_line = matrix.outerSize() <= 1;
  if (matrix.innerStride() != 1 || (!is_one_line && matrix.outerStride() != matrix.innerSize())) return -1;
  return is_one_line ? 0 : 2 * static_cast<long>(matrix.innerSize()) + Matrix::IsRowMajor;
}
template <class Other>
long layout_of(const Other&, long) {
  return 0;
}

// Of the adjoint of a view, a derivative reads only the pointer that it starts with.
template <class View, class Given>
bool covers(const void* given, const void* argument) {
  const Given& block = *static_cast<const Given*>(given);
  const View& view = *static_cast<const View*>(argument);
  const void* first = nullptr;
  std::memcpy(&first, given, sizeof first);
  return first == block.data() && layout_of(view, 0) >= 0 && layout_of(view, 0) == layout_of(block, 0) &&
         static_cast<std::size_t>(block.size()) >= static_cast<std::size_t>(view.size());
}

template <class Block>
using DataOf = std::enable_if_t<sizeof(Block) >= sizeof(void*) &&
                                    std::is_integral<decltype(std::declval<const Block&>().size())>::value,
                                decltype(std::declval<const Block&>().data())>;

// A `std::vector` for a `std::span`, or a matrix for an `Eigen::Ref`, which the function cannot point
// elsewhere.
template <class Parameter, class Given, class View = Wanted<Parameter>, class Is = Relation<Parameter, Given>,
          class = std::enable_if_t<AreAlike<DataOf<View>, DataOf<Given>>::value && !Is::is_object &&
                                   !Is::is_whole && !Is::is_part &&
                                   (std::is_const<View>::value || std::is_class<Parameter>::value)>>
Fitted fit(Run<Given> run, int) {
  return {true, as_base<void*>(run.first), kUnknown, false, covers<View, Given>};
}
#endif

GRADSMITH_FOR_ANY_TYPES
template <class... Parameters, class Given>
GRADSMITH_ANYWHERE Fitted fit_to(int position, Run<Given> run) {
  Fitted fitted = {};
  const bool chosen[] = {(position-- == 0 && (fitted = fit<Parameters>(run, 0), true))..., false};
  static_cast<void>(chosen);
  return fitted;
}

// Stops the program if it is of another type than the slot takes.
GRADSMITH_FOR_ANY_TYPES
template <class... Parameters, class Given>
GRADSMITH_ANYWHERE __attribute__((noinline)) Fitted fit_or_stop(const Derivative& derivative,
                                                                const AdjointSlot& slot, Run<Given> run) {
  Fitted fitted = fit_to<Parameters...>(slot.parameter, run);
#ifndef __CUDA_ARCH__
  if (slot.is_for_result)
    fitted = fit_to<float*, double*, long double*>(slot.kind == kind_of<float*>()    ? 0
                                                   : slot.kind == kind_of<double*>() ? 1
                                                                                     : 2,
                                                   run);
#endif
  const Container* const view = slot.containers;
  const bool is_view = view && view->is_parameter && view->elements == 0 &&
                       view->form != Container::kUpToEnd && view->inner < 0;
  if (fitted.covers && (!is_view || derivative.is_kernel)) fitted.fits = false;
  if (!slot.is_used) return fitted.fits ? fitted : unchecked(run);
  if (!fitted.fits) refuse_given(derivative, "something of the wrong type for", slot.name);
  return fitted;
}

}  // namespace shapes

// A pointer to numbers, or none. Nothing is known of it but its kind.
template <class Given>
using IsBare = std::integral_constant<
    bool, !std::is_array<std::remove_reference_t<Given>>::value &&
              !std::is_compound<std::remove_pointer_t<std::remove_reference_t<Given>>>::value>;

template <class... Given>
using AreBare = std::is_same<std::integer_sequence<bool, true, IsBare<Given>::value...>,
                             std::integer_sequence<bool, IsBare<Given>::value..., true>>;

// Stops the program if it does not fit, or has too little room for one object.
GRADSMITH_FOR_ANY_TYPES
template <class... Parameters, class Given>
GRADSMITH_ANYWHERE inline __attribute__((always_inline)) Fitted fit_to_slot(const Derivative& derivative,
                                                                            const AdjointSlot& slot,
                                                                            Given& given) {
  constexpr std::size_t length = std::extent<Given>::value;
  const auto run = shapes::run_of(given, length > 0 ? length : kUnknown);
  using Element = std::remove_pointer_t<decltype(run.first)>;
  Fitted fitted = shapes::unchecked(run);
  if (!slot.name) return fitted;
  if (std::is_compound<Element>::value || kind_of<Element*>() != slot.kind)
    fitted = shapes::fit_or_stop<Parameters...>(derivative, slot, run);
  else if (run.count != kUnknown)
    fitted.bytes = run.count * shapes::Size<Element>::value;
  if (slot.is_used && fitted.bytes < slot.bytes) refuse_given(derivative, "too few numbers for", slot.name);
  return fitted;
}

}  // namespace gradsmith

#endif
