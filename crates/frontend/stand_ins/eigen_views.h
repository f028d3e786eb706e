// Eigen's expressions as views.
#include "eigen_version.h"
#include "views.h"

namespace gradsmith {
namespace eigen {

template <class Real>
struct ByEigen {
  static const void* const library;
};

template <class Decomposition, class Matrix>
void factor_in_place(Decomposition& decomposition, const Matrix& own) noexcept;

}  // namespace eigen

namespace stand_in {

template <bool Condition, class Result = void>
using If = std::enable_if_t<Condition, Result>;

template <class Expression>
using ScalarOf = std::remove_const_t<typename Expression::Scalar>;

template <class Expression>
constexpr bool is_real() {
  return HasLibrary<ScalarOf<Expression>>::value;
}

template <class Expression>
constexpr bool is_in_memory() {
  return is_real<Expression>() && (Eigen::internal::traits<Expression>::Flags & Eigen::DirectAccessBit) != 0;
}

// Its own code, inlined, is faster than a primitive.
template <class Expression>
constexpr bool is_at_most(int size) {
  return Expression::MaxRowsAtCompileTime != Eigen::Dynamic && Expression::MaxRowsAtCompileTime <= size &&
         Expression::MaxColsAtCompileTime != Eigen::Dynamic && Expression::MaxColsAtCompileTime <= size;
}

// Unlike a `Ref`, which shows the factors of a decomposition to whoever owns the memory.
template <class Matrix>
constexpr bool owns_memory() {
  return std::is_same<Matrix, typename Matrix::PlainObject>::value;
}

template <class Expression>
Library library_for(const Expression&) {
  return eigen::ByEigen<ScalarOf<Expression>>::library;
}

template <class Expression>
View<ScalarOf<Expression>> view_of(const Expression& x) {
  return {
      const_cast<ScalarOf<Expression>*>(x.data()), x.rows(), x.cols(), x.rowStride(), x.colStride(), kAll};
}

// A diagonal of ones or zeros is not stored.
constexpr int part_of_mode(int mode) {
  return ((mode & Eigen::Lower) ? kLower : kUpper) * ((mode & (Eigen::UnitDiag | Eigen::ZeroDiag)) ? 2 : 1);
}

// A factor of a product, as Eigen's own kernels get it: without its scalar factor, and evaluated if it is not
// in memory.
template <class Expression>
struct Factor {
  using Traits = Eigen::internal::blas_traits<Expression>;

  explicit Factor(const Expression& x) : actual(Traits::extract(x)), weight(Traits::extractScalarFactor(x)) {}
  View<ScalarOf<Expression>> view() const { return view_of(actual); }

  typename Eigen::internal::add_const_on_value_type<typename Traits::DirectLinearAccessType>::type actual;
  const ScalarOf<Expression> weight;
};

template <class Expression>
using FactorOf = Factor<std::decay_t<Expression>>;

// Eigen's indices may be of any width.
struct OwnSwaps : Scratch<int> {
  template <class Indices>
  OwnSwaps(const Indices& indices, Index count) : Scratch<int>(count, 1) {
    for (Index i = 0; i < count; ++i) data[i] = static_cast<int>(indices.coeff(i));
  }
  Swaps swaps() const { return {data, rows, 0}; }
};

// Gives a decomposition's `m_l1_norm` its derivative, which only `rcond` needs. The value is the routine's.
template <class Real>
void follow_norm(Real& norm, View<Real> a) {
  if (!is_active(&norm)) return;
  Real largest = 0;
  for (Index j = 0; j < a.columns; ++j) {
    Real sum = 0;
    for (Index i = 0; i < a.rows; ++i) {
      const Real element = a.part == kLower && i < j ? a(j, i) : a(i, j);
      sum += detach(element) < 0 ? -element : element;
    }
    if (detach(sum) > detach(largest)) largest = sum;
  }
  norm = largest;
}

}  // namespace stand_in
}  // namespace gradsmith
