// Rules for Thrust's `reduce`, `transform` and `inner_product`, on iterators of `device_vector` and on
// `device_ptr`. A call that no rule here fits is an error at its line.
//
// The forward sweep keeps each element's slopes on the device, so the reverse sweep never looks at the
// inputs.
#ifndef GRADSMITH_CLAD_THRUST_DERIVATIVES_H
#define GRADSMITH_CLAD_THRUST_DERIVATIVES_H

#include "Differentiator.h"

#include <thrust/device_free.h>
#include <thrust/device_malloc.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/functional.h>
#include <thrust/inner_product.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/reverse_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/transform.h>

namespace gradsmith {
namespace thrust_rules {

using Index = std::ptrdiff_t;

template <class T>
T* raw(thrust::device_ptr<T> pointer) {
  return pointer.get();
}
template <class T>
T* raw(thrust::detail::normal_iterator<thrust::device_ptr<T>> iterator) {
  return iterator.base().get();
}

// The floating-point type that an iterator over device memory leads to.
template <class Iterator, class T = std::decay_t<decltype(*thrust_rules::raw(std::declval<Iterator>()))>>
using Number = std::enable_if_t<std::is_floating_point<T>::value, T>;

// Null for memory that has no derivatives, whose dual is null or the iterator itself.
template <class Iterator>
Number<Iterator>* dual_of(Iterator iterator, Iterator dual) {
  return raw(dual) == raw(iterator) ? nullptr : const_cast<Number<Iterator>*>(raw(dual));
}

// What the result does not depend on contributes 0, even through a slope that is not finite.
template <class T>
CUDA_HOST_DEVICE T times(T derivative, T slope) {
  return derivative == 0 ? T(0) : derivative * slope;
}

// What `reduce` does to an element before it folds it in.
struct Itself {
  template <class T>
  CUDA_HOST_DEVICE T operator()(T left, T) const {
    return left;
  }
};

// The slopes of a functor. A unary one is given its operand twice.
template <class Functor>
struct Partials {};

#define GRADSMITH_PARTIALS(parameters, Functor, Operand, is_linear_, in_left, in_right)              \
  template <parameters>                                                                              \
  struct Partials<Functor> {                                                                         \
    using Declared = Operand;                                                                        \
    static constexpr bool is_linear = is_linear_;                                                    \
    template <class T>                                                                               \
    static CUDA_HOST_DEVICE T slope(bool is_right, T left, T right) {                                \
      return static_cast<void>(left), static_cast<void>(right), is_right ? T(in_right) : T(in_left); \
    }                                                                                                \
  };
GRADSMITH_PARTIALS(, Itself, void, true, 1, 0)
GRADSMITH_PARTIALS(class U, thrust::negate<U>, U, true, -1, 0)
GRADSMITH_PARTIALS(class U, thrust::square<U>, U, false, 2 * left, 0)
GRADSMITH_PARTIALS(class U, thrust::plus<U>, U, true, 1, 1)
GRADSMITH_PARTIALS(class U, thrust::minus<U>, U, true, 1, -1)
GRADSMITH_PARTIALS(class U, thrust::multiplies<U>, U, false, right, left)
GRADSMITH_PARTIALS(class U, thrust::divides<U>, U, false, 1 / right, -left / right / right)
GRADSMITH_PARTIALS(class U, thrust::maximum<U>, U, false, !(left < right), left < right)
GRADSMITH_PARTIALS(class U, thrust::minimum<U>, U, false, !(right < left), right < left)
#undef GRADSMITH_PARTIALS

// `plus<int>` would round.
template <class Functor, class Declared = typename Partials<Functor>::Declared>
using IfKnown = std::enable_if_t<std::is_void<Declared>::value || std::is_floating_point<Declared>::value>;

template <class Functor>
struct IsFold : std::false_type {};
template <class U>
struct IsFold<thrust::plus<U>> : std::true_type {};
template <class U>
struct IsFold<thrust::multiplies<U>> : std::true_type {};
template <class U>
struct IsFold<thrust::maximum<U>> : std::true_type {};
template <class U>
struct IsFold<thrust::minimum<U>> : std::true_type {};

template <class Fold, class Sum>
using IfFold = std::enable_if_t<IsFold<Fold>::value && std::is_floating_point<Sum>::value, IfKnown<Fold>>;

template <class First, class Second, class Third = Second>
using IfAlike = std::enable_if_t<std::is_same<Number<First>, Number<Second>>::value &&
                                 std::is_same<Number<First>, Number<Third>>::value>;

// A number for each element: on the device, or else the same for all.
struct Factors {
  template <class T>
  struct View {
    CUDA_HOST_DEVICE T operator[](Index at) const { return each ? each[at] : all; }
    const T* each;
    T all;
  };

  template <class T>
  T* allocate(Index count) {
    const auto release = [](void* block) { thrust::device_free(thrust::device_ptr<void>(block)); };
    if (count > 0) each = std::shared_ptr<void>(thrust::device_malloc<T>(count).get(), release);
    return static_cast<T*>(each.get());
  }

  template <class T>
  View<T> view() const {
    return {static_cast<const T*>(each.get()), static_cast<T>(all)};
  }

  std::shared_ptr<void> each;
  double all = 1;
};

// Of each term in the operands that have adjoints, and of a fold in its terms and its start.
struct Slopes {
  Index count = 0;
  bool has_left = false, has_right = false;
  Factors in_left, in_right, in_terms;
  double in_start = 1;
};

// What the reverse sweep needs of a call. The type of a rule's state cannot depend on its template arguments.
struct Call {
  void start(Index count, void* left, void* right, void* out) {
    slopes.count = count, slopes.has_left = left, slopes.has_right = right;
    d_left = left, d_right = right, d_out = out;
  }

  Slopes slopes;
  void *d_left = nullptr, *d_right = nullptr, *d_out = nullptr;
};

template <class Functor>
void for_each_index(Index count, Functor functor) {
  thrust::for_each_n(thrust::device, thrust::counting_iterator<Index>(0), count, functor);
}

template <class Functor>
auto by_index(Functor functor) {
  return thrust::make_transform_iterator(thrust::counting_iterator<Index>(0), functor);
}

template <class T, class Functor>
struct StoreSlopes {
  CUDA_HOST_DEVICE void operator()(Index at) const {
    if (in_left) in_left[at] = Partials<Functor>::slope(false, left[at], right[at]);
    if (in_right) in_right[at] = Partials<Functor>::slope(true, left[at], right[at]);
  }
  const T *left, *right;
  T *in_left, *in_right;
};

template <class Functor, class T>
void linearise_terms(Slopes& slopes, const T* left, const T* right) {
  if (Partials<Functor>::is_linear) {
    slopes.in_left.all = Partials<Functor>::slope(false, 1.0, 1.0);
    slopes.in_right.all = Partials<Functor>::slope(true, 1.0, 1.0);
    return;
  }
  T* const in_left = slopes.has_left ? slopes.in_left.allocate<T>(slopes.count) : nullptr;
  T* const in_right = slopes.has_right ? slopes.in_right.allocate<T>(slopes.count) : nullptr;
  for_each_index(slopes.count, StoreSlopes<T, Functor>{left, right, in_left, in_right});
}

template <class T, class Sum, class Functor>
struct Term {
  CUDA_HOST_DEVICE Sum operator()(Index at) const { return static_cast<Sum>(Functor()(left[at], right[at])); }
  const T *left, *right;
};

template <class T, class Terms, class Sum, class U>
void linearise_fold(Slopes&, Terms, Sum, thrust::plus<U>) {}

template <class T, class Sum>
struct StoreProducts {
  CUDA_HOST_DEVICE void operator()(Index at) const { products[at] = static_cast<T>(before[at] * after[at]); }
  T* products;
  const Sum *before, *after;
};

// The slope in a factor is the product of the others. Dividing the whole by it would fail at 0.
template <class T, class Terms, class Sum, class U>
void linearise_fold(Slopes& slopes, Terms terms, Sum start, thrust::multiplies<U>) {
  const Index count = slopes.count;
  const thrust::multiplies<Sum> product;
  Factors scans[2];
  Sum *const before = scans[0].allocate<Sum>(count), *const after = scans[1].allocate<Sum>(count);
  const auto first = by_index(terms);
  const auto last = thrust::make_reverse_iterator(first + count);
  thrust::exclusive_scan(thrust::device, first, first + count, before, start, product);
  thrust::exclusive_scan(thrust::device, last, last + count, thrust::make_reverse_iterator(after + count),
                         Sum(1), product);
  for_each_index(count, StoreProducts<T, Sum>{slopes.in_terms.allocate<T>(count), before, after});
  slopes.in_start = thrust::reduce(thrust::device, first, first + count, Sum(1), product);
}

// Picks the better of two terms by index, where -1 is the start. A tie goes to the first.
template <class Terms, class Sum, class Fold>
struct Better {
  CUDA_HOST_DEVICE Index operator()(Index one, Index other) const {
    const Index first = one < other ? one : other, second = one < other ? other : one;
    return Partials<Fold>::slope(true, term(first), term(second)) != 0 ? second : first;
  }
  CUDA_HOST_DEVICE Sum term(Index at) const { return at < 0 ? start : terms(at); }
  Terms terms;
  Sum start;
};

template <class T>
struct StoreChoice {
  CUDA_HOST_DEVICE void operator()(Index at) const { is_chosen[at] = at == chosen; }
  T* is_chosen;
  Index chosen;
};

// `maximum` and `minimum`.
template <class T, class Terms, class Sum, class Fold>
void linearise_fold(Slopes& slopes, Terms terms, Sum start, Fold) {
  const thrust::counting_iterator<Index> first(0);
  const Index chosen = thrust::reduce(thrust::device, first, first + slopes.count, Index(-1),
                                      Better<Terms, Sum, Fold>{terms, start});
  for_each_index(slopes.count, StoreChoice<T>{slopes.in_terms.allocate<T>(slopes.count), chosen});
  slopes.in_start = chosen < 0;
}

// It reads its seed before it clears it, and clears it before it adds, for the output may be an input.
template <class T>
struct AddAdjoints {
  CUDA_HOST_DEVICE void operator()(Index at) const {
    const T seed = times(d_result, seeds[at]);
    if (d_out) d_out[at] = 0;
    if (d_left) d_left[at] += times(seed, in_left[at]);
    if (d_right) d_right[at] += times(seed, in_right[at]);
  }
  T d_result;
  Factors::View<T> seeds, in_left, in_right;
  T *d_left, *d_right, *d_out;
};

template <class T, class Functor>
struct TermTangent {
  CUDA_HOST_DEVICE T operator()(Index at) const {
    const T by_left = d_left ? times(d_left[at], Partials<Functor>::slope(false, left[at], right[at])) : T(0);
    const T by_right =
        d_right ? times(d_right[at], Partials<Functor>::slope(true, left[at], right[at])) : T(0);
    const T weight = weights[at];
    return weight == 0 ? T(0) : times(by_left + by_right, weight);
  }
  const T *left, *right, *d_left, *d_right;
  Factors::View<T> weights;
};

inline void require_dual(bool has_dual, bool is_needed) {
  if (!has_dual && is_needed)
    fail("the output of a differentiated thrust::transform has no adjoint or tangent");
}

// The annotated functions do all the work on the device. So gradsmith tells what a rule reads and writes from
// which of their parameters are constant.

template <class Functor, class T>
CLAD_NONDIFFERENTIABLE void keep_transform(Slopes& slopes, const T* left, const T* right, bool has_out) {
  require_dual(has_out, slopes.count > 0 && (slopes.has_left || slopes.has_right));
  linearise_terms<Functor>(slopes, left, right);
}

template <class Functor, class T>
CLAD_NONDIFFERENTIABLE void push_transform(Index count, const T* left, const T* right, const T* d_left,
                                           const T* d_right, T* d_out) {
  require_dual(d_out, count > 0 && (d_left || d_right));
  const thrust::counting_iterator<Index> first(0);
  if (d_out)
    thrust::transform(thrust::device, first, first + count, d_out,
                      TermTangent<T, Functor>{left, right, d_left, d_right, {nullptr, 1}});
}

template <class Functor, class T>
CLAD_NONDIFFERENTIABLE void run_unary(Index count, const T* in, T* out) {
  thrust::transform(thrust::device, in, in + count, out, Functor());
}

template <class Functor, class T>
CLAD_NONDIFFERENTIABLE void run_binary(Index count, const T* left, const T* right, T* out) {
  thrust::transform(thrust::device, left, left + count, right, out, Functor());
}

template <class Fold, class Functor, class T, class Sum>
CLAD_NONDIFFERENTIABLE Sum run_fold(Index count, const T* left, const T* right, Sum start) {
  const auto first = by_index(Term<T, Sum, Functor>{left, right});
  return thrust::reduce(thrust::device, first, first + count, start, Fold());
}

template <class Fold, class Functor, class T, class Sum>
CLAD_NONDIFFERENTIABLE void keep_fold(Slopes& slopes, const T* left, const T* right, Sum start) {
  linearise_terms<Functor>(slopes, left, right);
  linearise_fold<T>(slopes, Term<T, Sum, Functor>{left, right}, start, Fold());
}

template <class Fold, class Functor, class T, class Sum>
CLAD_NONDIFFERENTIABLE Sum push_fold(Index count, const T* left, const T* right, Sum start, const T* d_left,
                                     const T* d_right, Sum d_start) {
  Slopes slopes;
  slopes.count = count;
  linearise_fold<T>(slopes, Term<T, Sum, Functor>{left, right}, start, Fold());
  const auto first =
      by_index(TermTangent<T, Functor>{left, right, d_left, d_right, slopes.in_terms.view<T>()});
  return thrust::reduce(thrust::device, first, first + (d_left || d_right ? count : 0),
                        times(d_start, static_cast<Sum>(slopes.in_start)), thrust::plus<Sum>());
}

template <class T>
CLAD_NONDIFFERENTIABLE void go_back(const Call& call, T d_result) {
  T *const d_left = static_cast<T*>(call.d_left), *const d_right = static_cast<T*>(call.d_right);
  T* const d_out = static_cast<T*>(call.d_out);
  if (!d_left && !d_right && !d_out) return;
  AddAdjoints<T> add = {d_result,
                        d_out ? Factors::View<T>{d_out, 0} : call.slopes.in_terms.view<T>(),
                        call.slopes.in_left.view<T>(),
                        call.slopes.in_right.view<T>(),
                        d_left,
                        d_right,
                        d_out};
  // If the inputs overlap, two threads would meet at an adjoint.
  const std::less<T*> is_before;
  if (d_left && d_right && d_left != d_right && is_before(d_left, d_right + call.slopes.count) &&
      is_before(d_right, d_left + call.slopes.count)) {
    AddAdjoints<T> left_only = add;
    left_only.d_right = left_only.d_out = add.d_left = nullptr;
    for_each_index(call.slopes.count, left_only);
  }
  for_each_index(call.slopes.count, add);
}

template <class Fold, class Functor, class Left, class Right, class Sum>
clad::ValueAndAdjoint<Sum, Sum> fold_forward(Call& call, Left left, Left last, Right right, Sum start,
                                             Number<Left>* d_left, Number<Left>* d_right) {
  using T = Number<Left>;
  call.start(raw(last) - raw(left), d_left, d_right, nullptr);
  keep_fold<Fold, Functor, T>(call.slopes, raw(left), raw(right), start);
  return {run_fold<Fold, Functor, T>(call.slopes.count, raw(left), raw(right), start), 0};
}

template <class T, class Sum>
void fold_back(const Call& call, Sum d_result, Sum* d_start) {
  go_back(call, static_cast<T>(d_result));
  if (d_start) *d_start += times(d_result, static_cast<Sum>(call.slopes.in_start));
}

template <class Fold, class Functor, class Left, class Right, class Sum>
clad::ValueAndPushforward<Sum, Sum> fold_tangent(Left left, Left last, Right right, Sum start,
                                                 const Number<Left>* d_left, const Number<Left>* d_right,
                                                 Sum d_start) {
  using T = Number<Left>;
  const Index count = raw(last) - raw(left);
  return {run_fold<Fold, Functor, T>(count, raw(left), raw(right), start),
          push_fold<Fold, Functor, T>(count, raw(left), raw(right), start, d_left, d_right, d_start)};
}

}  // namespace thrust_rules
}  // namespace gradsmith

namespace clad {
namespace custom_derivatives {
namespace thrust {

namespace rules = ::gradsmith::thrust_rules;
using State = pullback_state<rules::Call>;

// reduce(first, last, start, fold)

template <class In, class Sum, class Fold, class = rules::Number<In>, class = rules::IfFold<Fold, Sum>>
ValueAndAdjoint<Sum, Sum> reduce_reverse_forw(In first, In last, Sum start, Fold, In d_first, In, Sum, Fold,
                                              State& state) {
  return rules::fold_forward<Fold, rules::Itself>(state.data, first, last, first, start,
                                                  rules::dual_of(first, d_first), nullptr);
}
template <class In, class Sum, class Fold, class T = rules::Number<In>, class = rules::IfFold<Fold, Sum>>
void reduce_pullback(In, In, Sum, Fold, Sum d_result, In*, In*, Sum* d_start, Fold*, State& state) {
  rules::fold_back<T>(state.data, d_result, d_start);
}
template <class In, class Sum, class Fold, class = rules::Number<In>, class = rules::IfFold<Fold, Sum>>
ValueAndPushforward<Sum, Sum> reduce_pushforward(In first, In last, Sum start, Fold, In d_first, In,
                                                 Sum d_start, Fold) {
  return rules::fold_tangent<Fold, rules::Itself>(first, last, first, start, rules::dual_of(first, d_first),
                                                  nullptr, d_start);
}

// reduce(first, last, start)

template <class In, class Sum, class = rules::Number<In>, class Fold = ::thrust::plus<Sum>,
          class = rules::IfFold<Fold, Sum>>
ValueAndAdjoint<Sum, Sum> reduce_reverse_forw(In first, In last, Sum start, In d_first, In d_last,
                                              Sum d_start, State& state) {
  return reduce_reverse_forw(first, last, start, Fold(), d_first, d_last, d_start, Fold(), state);
}
template <class In, class Sum, class T = rules::Number<In>, class = rules::IfFold<::thrust::plus<Sum>, Sum>>
void reduce_pullback(In, In, Sum, Sum d_result, In*, In*, Sum* d_start, State& state) {
  rules::fold_back<T>(state.data, d_result, d_start);
}
template <class In, class Sum, class = rules::Number<In>, class Fold = ::thrust::plus<Sum>,
          class = rules::IfFold<Fold, Sum>>
ValueAndPushforward<Sum, Sum> reduce_pushforward(In first, In last, Sum start, In d_first, In d_last,
                                                 Sum d_start) {
  return reduce_pushforward(first, last, start, Fold(), d_first, d_last, d_start, Fold());
}

// reduce(first, last)

template <class In, class T = rules::Number<In>>
ValueAndAdjoint<T, T> reduce_reverse_forw(In first, In last, In d_first, In d_last, State& state) {
  return reduce_reverse_forw(first, last, T(), d_first, d_last, T(), state);
}
template <class In>
void reduce_pullback(In, In, rules::Number<In> d_result, In*, In*, State& state) {
  rules::go_back(state.data, d_result);
}
template <class In, class T = rules::Number<In>>
ValueAndPushforward<T, T> reduce_pushforward(In first, In last, In d_first, In d_last) {
  return reduce_pushforward(first, last, T(), d_first, d_last, T());
}

// inner_product(left, last, right, start, fold, functor)

template <class Left, class Right, class Sum, class Fold, class Functor, class = rules::IfAlike<Left, Right>,
          class = rules::IfFold<Fold, Sum>, class = rules::IfKnown<Functor>>
ValueAndAdjoint<Sum, Sum> inner_product_reverse_forw(Left left, Left last, Right right, Sum start, Fold,
                                                     Functor, Left d_left, Left, Right d_right, Sum, Fold,
                                                     Functor, State& state) {
  return rules::fold_forward<Fold, Functor>(state.data, left, last, right, start,
                                            rules::dual_of(left, d_left), rules::dual_of(right, d_right));
}
template <class Left, class Right, class Sum, class Fold, class Functor, class = rules::IfAlike<Left, Right>,
          class = rules::IfFold<Fold, Sum>, class = rules::IfKnown<Functor>>
void inner_product_pullback(Left, Left, Right, Sum, Fold, Functor, Sum d_result, Left*, Left*, Right*,
                            Sum* d_start, Fold*, Functor*, State& state) {
  rules::fold_back<rules::Number<Left>>(state.data, d_result, d_start);
}
template <class Left, class Right, class Sum, class Fold, class Functor, class = rules::IfAlike<Left, Right>,
          class = rules::IfFold<Fold, Sum>, class = rules::IfKnown<Functor>>
ValueAndPushforward<Sum, Sum> inner_product_pushforward(Left left, Left last, Right right, Sum start, Fold,
                                                        Functor, Left d_left, Left, Right d_right,
                                                        Sum d_start, Fold, Functor) {
  return rules::fold_tangent<Fold, Functor>(left, last, right, start, rules::dual_of(left, d_left),
                                            rules::dual_of(right, d_right), d_start);
}

// inner_product(left, last, right, start)

template <class Left, class Right, class Sum, class = rules::IfAlike<Left, Right>,
          class Fold = ::thrust::plus<Sum>, class = rules::IfFold<Fold, Sum>>
ValueAndAdjoint<Sum, Sum> inner_product_reverse_forw(Left left, Left last, Right right, Sum start,
                                                     Left d_left, Left, Right d_right, Sum, State& state) {
  return rules::fold_forward<Fold, ::thrust::multiplies<Sum>>(
      state.data, left, last, right, start, rules::dual_of(left, d_left), rules::dual_of(right, d_right));
}
template <class Left, class Right, class Sum, class = rules::IfAlike<Left, Right>,
          class = rules::IfFold<::thrust::plus<Sum>, Sum>>
void inner_product_pullback(Left, Left, Right, Sum, Sum d_result, Left*, Left*, Right*, Sum* d_start,
                            State& state) {
  rules::fold_back<rules::Number<Left>>(state.data, d_result, d_start);
}
template <class Left, class Right, class Sum, class = rules::IfAlike<Left, Right>,
          class Fold = ::thrust::plus<Sum>, class = rules::IfFold<Fold, Sum>>
ValueAndPushforward<Sum, Sum> inner_product_pushforward(Left left, Left last, Right right, Sum start,
                                                        Left d_left, Left, Right d_right, Sum d_start) {
  return rules::fold_tangent<Fold, ::thrust::multiplies<Sum>>(
      left, last, right, start, rules::dual_of(left, d_left), rules::dual_of(right, d_right), d_start);
}

// transform(first, last, out, functor)

template <class In, class Out, class Functor, class = rules::IfAlike<In, Out>,
          class = rules::IfKnown<Functor>>
ValueAndAdjoint<Out, Out> transform_reverse_forw(In first, In last, Out out, Functor, In d_first, In,
                                                 Out d_out, Functor, State& state) {
  using T = rules::Number<In>;
  const rules::Index count = rules::raw(last) - rules::raw(first);
  state.data.start(count, rules::dual_of(first, d_first), nullptr, rules::dual_of(out, d_out));
  rules::keep_transform<Functor, T>(state.data.slopes, rules::raw(first), rules::raw(first),
                                    state.data.d_out);
  rules::run_unary<Functor, T>(count, rules::raw(first), rules::raw(out));
  return {out + count, rules::raw(d_out) ? d_out + count : d_out};
}
template <class In, class Out, class Functor, class = rules::IfAlike<In, Out>,
          class = rules::IfKnown<Functor>>
void transform_pullback(In, In, Out, Functor, Out, In*, In*, Out*, Functor*, State& state) {
  rules::go_back<rules::Number<In>>(state.data, 1);
}
template <class In, class Out, class Functor, class = rules::IfAlike<In, Out>,
          class = rules::IfKnown<Functor>>
ValueAndPushforward<Out, Out> transform_pushforward(In first, In last, Out out, Functor, In d_first, In,
                                                    Out d_out, Functor) {
  using T = rules::Number<In>;
  const rules::Index count = rules::raw(last) - rules::raw(first);
  rules::push_transform<Functor, T>(count, rules::raw(first), rules::raw(first),
                                    rules::dual_of(first, d_first), nullptr, rules::dual_of(out, d_out));
  rules::run_unary<Functor, T>(count, rules::raw(first), rules::raw(out));
  return {out + count, rules::raw(d_out) ? d_out + count : d_out};
}

// transform(left, last, right, out, functor)

template <class Left, class Right, class Out, class Functor, class = rules::IfAlike<Left, Right, Out>,
          class = rules::IfKnown<Functor>>
ValueAndAdjoint<Out, Out> transform_reverse_forw(Left left, Left last, Right right, Out out, Functor,
                                                 Left d_left, Left, Right d_right, Out d_out, Functor,
                                                 State& state) {
  using T = rules::Number<Left>;
  const rules::Index count = rules::raw(last) - rules::raw(left);
  state.data.start(count, rules::dual_of(left, d_left), rules::dual_of(right, d_right),
                   rules::dual_of(out, d_out));
  rules::keep_transform<Functor, T>(state.data.slopes, rules::raw(left), rules::raw(right), state.data.d_out);
  rules::run_binary<Functor, T>(count, rules::raw(left), rules::raw(right), rules::raw(out));
  return {out + count, rules::raw(d_out) ? d_out + count : d_out};
}
template <class Left, class Right, class Out, class Functor, class = rules::IfAlike<Left, Right, Out>,
          class = rules::IfKnown<Functor>>
void transform_pullback(Left, Left, Right, Out, Functor, Out, Left*, Left*, Right*, Out*, Functor*,
                        State& state) {
  rules::go_back<rules::Number<Left>>(state.data, 1);
}
template <class Left, class Right, class Out, class Functor, class = rules::IfAlike<Left, Right, Out>,
          class = rules::IfKnown<Functor>>
ValueAndPushforward<Out, Out> transform_pushforward(Left left, Left last, Right right, Out out, Functor,
                                                    Left d_left, Left, Right d_right, Out d_out, Functor) {
  using T = rules::Number<Left>;
  const rules::Index count = rules::raw(last) - rules::raw(left);
  rules::push_transform<Functor, T>(count, rules::raw(left), rules::raw(right), rules::dual_of(left, d_left),
                                    rules::dual_of(right, d_right), rules::dual_of(out, d_out));
  rules::run_binary<Functor, T>(count, rules::raw(left), rules::raw(right), rules::raw(out));
  return {out + count, rules::raw(d_out) ? d_out + count : d_out};
}

// A second derivative would take the annotated functions for constants. These fit no call, so it is refused.
void reduce_pushforward_pushforward();
void reduce_pushforward_pullback();
void inner_product_pushforward_pushforward();
void inner_product_pushforward_pullback();
void transform_pushforward_pushforward();
void transform_pushforward_pullback();

}  // namespace thrust
}  // namespace custom_derivatives
}  // namespace clad

#endif
