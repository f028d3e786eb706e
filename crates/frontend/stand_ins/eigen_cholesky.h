// The stand-ins for Eigen's LLT and LDLT.
//
// A sealed decomposition leaves the tangents of its matrix with the factors, so that a solve needs only one
// more solve. Where the request reads the factors, it is open, and they get tangents of their own.
#ifdef GRADSMITH_KNOWS_EIGEN
#include "eigen_views.h"
#include "factors.h"

namespace gradsmith {
namespace stand_in {

template <class Matrix>
constexpr bool has_llt_rule() {
  return is_in_memory<Matrix>() && !is_at_most<Matrix>(8);
}

template <class Decomposition>
auto lower_of(const Decomposition* self) {
  return view_of(self->m_matrix).transposed_if(int(Decomposition::UpLo) == Eigen::Upper).only(kLower);
}

template <class Decomposition, class Input>
void factor_symmetric(Decomposition* self, const Input& input) {
  if (!Eigen::internal::is_same_dense(self->m_matrix, input)) self->m_matrix = input;
  follow_norm(self->m_l1_norm, lower_of(self));
  eigen::factor_in_place(*self, self->m_matrix);
}

template <class Matrix, int UpLo, class Input>
void factor_ldlt(Eigen::LDLT<Matrix, UpLo>* self, const Input& input) {
  self->m_transpositions.resize(input.rows());
  self->m_temporary.resize(input.rows());
  factor_symmetric(self, input);
}

namespace open {

template <class Matrix, int UpLo, class Input>
If<has_llt_rule<Matrix>(), Eigen::LLT<Matrix, UpLo>&> LLT_compute(Eigen::LLT<Matrix, UpLo>* self,
                                                                  const Eigen::EigenBase<Input>& input) {
  factor_symmetric(self, input.derived());
  follow_cholesky(library_for(self->m_matrix), lower_of(self), self->m_info != Eigen::Success);
  return *self;
}

template <class Matrix, int UpLo, class Input>
If<is_in_memory<Matrix>(), Eigen::LDLT<Matrix, UpLo>&> LDLT_compute(Eigen::LDLT<Matrix, UpLo>* self,
                                                                    const Eigen::EigenBase<Input>& input) {
  factor_ldlt(self, input.derived());
  const OwnSwaps own(self->m_transpositions.indices(), input.rows());
  follow_ldlt(library_for(self->m_matrix), lower_of(self), own.swaps());
  return *self;
}

}  // namespace open

namespace sealed {

template <class Matrix, int UpLo, class Input>
If<has_llt_rule<Matrix>() && owns_memory<Matrix>(), Eigen::LLT<Matrix, UpLo>&> LLT_compute(
    Eigen::LLT<Matrix, UpLo>* self, const Eigen::EigenBase<Input>& input) {
  factor_symmetric(self, input.derived());
  return *self;
}

template <class Matrix, int UpLo, class Given, class Target>
If<has_llt_rule<Matrix>() && owns_memory<Matrix>() && is_in_memory<Target>()> LLT_solve_impl_transposed(
    const Eigen::LLT<Matrix, UpLo>* self, const Given& given, Target& target) {
  target = given;
  solve_by_cholesky(library_for(target), kBoth, view_of(target), lower_of(self),
                    self->m_info != Eigen::Success);
}

template <class Matrix, int UpLo, class Input>
If<is_in_memory<Matrix>() && owns_memory<Matrix>(), Eigen::LDLT<Matrix, UpLo>&> LDLT_compute(
    Eigen::LDLT<Matrix, UpLo>* self, const Eigen::EigenBase<Input>& input) {
  factor_ldlt(self, input.derived());
  return *self;
}

// Eigen takes the inverse of a pivot of 0 to be 0.
template <class Matrix, int UpLo, class Given, class Target>
If<is_in_memory<Matrix>() && owns_memory<Matrix>() && is_in_memory<Target>()> LDLT_solve_impl_transposed(
    const Eigen::LDLT<Matrix, UpLo>* self, const Given& given, Target& target) {
  using Real = ScalarOf<Matrix>;
  const View<Real> lower = lower_of(self);
  const OwnSwaps own(self->m_transpositions.indices(), lower.rows);
  const Scratch<Real> over_pivots(lower.rows, 1);
  bool is_singular = self->m_info != Eigen::Success;
  for (Index k = 0; k < lower.rows; ++k) {
    const bool is_zero = !(magnitude(lower.fixed().at(k, k)) > (std::numeric_limits<Real>::min)());
    over_pivots(k) = is_zero ? Real(0) : 1 / lower.fixed().at(k, k);
    is_singular |= is_zero;
  }
  target = given;
  const Library library = library_for(target);
  solve_with<true>(library, kBoth, view_of(target), lower, is_singular, [&](int flow, View<Real> x) {
    permute(flow, x, own.swaps());
    solve_fixed(library, flow, x, lower, true);
    scale(flow, x, over_pivots.repeated(x.columns));
    solve_fixed(library, flow, x, lower.transposed(), true);
    permute(flow, x, own.swaps(), true);
  });
}

}  // namespace sealed
}  // namespace stand_in
}  // namespace gradsmith
#endif
