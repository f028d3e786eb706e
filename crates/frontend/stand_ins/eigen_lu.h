// The stand-ins for Eigen's LU decompositions, which also serve its larger inverses and determinants.
#ifdef GRADSMITH_KNOWS_EIGEN
#include "eigen_views.h"
#include "factors.h"

namespace gradsmith {
namespace stand_in {

// Its class has more parameters in Eigen 5.
template <class Lu>
constexpr bool has_lu_rule() {
  return is_in_memory<typename Lu::MatrixType>() && !is_at_most<typename Lu::MatrixType>(4);
}

template <class Lu>
constexpr bool can_seal_lu() {
  return has_lu_rule<Lu>() && owns_memory<typename Lu::MatrixType>();
}

template <class Lu>
void factor_partial_lu(Lu* self) {
  self->m_p.resize(self->m_lu.rows());
  self->m_rowsTranspositions.resize(self->m_lu.rows());
  follow_norm(self->m_l1_norm, view_of(self->m_lu));
  eigen::factor_in_place(*self, self->m_lu);
}

template <class Lu, class Given, class Target>
void solve_by_partial_lu(const Lu* self, const Given& given, Target& target, bool is_transposed) {
  const OwnSwaps own(self->m_rowsTranspositions.indices(), self->m_lu.rows());
  target = given;
  solve_by_lu(library_for(target), kBoth, view_of(target), view_of(self->m_lu), own.swaps(), is_transposed);
}

namespace open {

template <class Lu>
If<has_lu_rule<Lu>()> PartialPivLU_compute(Lu* self) {
  factor_partial_lu(self);
  const OwnSwaps own(self->m_rowsTranspositions.indices(), self->m_lu.rows());
  follow_pivoted_lu(library_for(self->m_lu), view_of(self->m_lu), own.swaps());
}

// Its pivots of 0 all come last, so a determinant has its true slope, though not its true curvature.
template <class Lu>
If<is_in_memory<typename Lu::MatrixType>()> FullPivLU_computeInPlace(Lu* self) {
  const Index rows = self->m_lu.rows(), columns = self->m_lu.cols(), size = lesser(rows, columns);
  self->m_p.resize(rows);
  self->m_q.resize(columns);
  self->m_rowsTranspositions.resize(rows);
  self->m_colsTranspositions.resize(columns);
  follow_norm(self->m_l1_norm, view_of(self->m_lu));
  eigen::factor_in_place(*self, self->m_lu);

  const auto lu = view_of(self->m_lu);
  const OwnSwaps of_rows(self->m_rowsTranspositions, size), of_columns(self->m_colsTranspositions, size);
  permute(kTangents, lu, of_rows.swaps());
  permute(kTangents, lu.transposed(), of_columns.swaps());
  follow_lu(library_for(self->m_lu), lu);
  if (order() > 1) mark_zero_pivots(lu);
  for (Index k = 0; k < size; ++k)
    if (magnitude(lu.fixed().at(k, k)) == detach(self->m_maxpivot))
      self->m_maxpivot = lu.fixed().at(k, k) < 0 ? -lu(k, k) : lu(k, k);
}

// Eigen solves for the first `rank` unknowns, and leaves the others 0. That jumps as a singular matrix moves.
template <class Lu, class Given, class Target>
If<is_in_memory<typename Lu::MatrixType>() && is_in_memory<Target>()> FullPivLU_solve_impl(const Lu* self,
                                                                                           const Given& given,
                                                                                           Target& target) {
  using Real = ScalarOf<Target>;
  const View<Real> lu = view_of(self->m_lu), x = view_of(target);
  const Index size = lesser(lu.rows, lu.columns), rank = self->rank();
  const OwnSwaps of_rows(self->m_rowsTranspositions, size), of_columns(self->m_colsTranspositions, size);
  const Library library = library_for(target);
  const Factor<Given> b(given);
  const Scratch<Real> solved(lu.rows, x.columns);
  clear(kValues, solved);
  add(kBoth, solved, b.weight, b.view());
  permute(kBoth, solved, of_rows.swaps());
  solve_triangular(library, kBoth, solved.top(rank), lu.top(rank).left(rank).only(kLower), true);
  solve_triangular(library, kBoth, solved.top(rank), lu.top(rank).left(rank).only(kUpper));
  clear(kBoth, x);
  add(kBoth, x.top(rank), 1, solved.top(rank));
  if (rank < size) mark_singular(x, lu);
  permute(kBoth, x, of_columns.swaps(), true);
}

}  // namespace open

namespace sealed {

template <class Lu>
If<can_seal_lu<Lu>()> PartialPivLU_compute(Lu* self) {
  factor_partial_lu(self);
}

template <class Lu, class Given, class Target>
If<can_seal_lu<Lu>() && is_in_memory<Target>()> PartialPivLU_solve_impl(const Lu* self, const Given& given,
                                                                        Target& target) {
  solve_by_partial_lu(self, given, target, false);
}

template <class Lu, class Given, class Target>
If<can_seal_lu<Lu>() && is_in_memory<Target>()> PartialPivLU_solve_impl_transposed(const Lu* self,
                                                                                   const Given& given,
                                                                                   Target& target) {
  solve_by_partial_lu(self, given, target, true);
}

}  // namespace sealed
}  // namespace stand_in
}  // namespace gradsmith
#endif
