// The stand-ins for Eigen's QR decompositions, where only their solves are used.
//
// The reflectors of a triangular matrix have no derivative, though Q and R may. So where the request reads
// those, Eigen's own code is differentiated, whose shortcuts are borders.
#ifdef GRADSMITH_KNOWS_EIGEN
#include "eigen_views.h"
#include "solves.h"

namespace gradsmith {
namespace stand_in {

template <class Qr>
constexpr bool can_seal_qr() {
  return is_in_memory<typename Qr::MatrixType>() && owns_memory<typename Qr::MatrixType>();
}

template <class Qr>
void size_reflectors(Qr* self) {
  self->m_hCoeffs.resize(self->m_qr.diagonalSize());
  self->m_temp.resize(self->m_qr.cols());
}

// Eigen solves by least squares in the first `rank` columns, and leaves the other unknowns 0.
template <class Qr, class Given, class Target>
void solve_in_first_columns(const Qr* self, Index rank, bool is_singular, const Given& given,
                            Target& target) {
  const Factor<Given> b(given);
  const auto qr = view_of(self->m_qr).left(rank);
  const Scratch<ScalarOf<Target>> stacked(qr.rows + rank, given.cols());
  clear(kValues, stacked);
  add(kBoth, stacked.top(qr.rows), b.weight, b.view());
  solve_by_qr(library_for(target), stacked, qr, self->m_hCoeffs.data(), is_singular);
  clear(kBoth, view_of(target));
  add(kBoth, view_of(target).top(rank), 1, stacked.from_row(qr.rows));
}

namespace sealed {

template <class Qr>
If<can_seal_qr<Qr>()> HouseholderQR_computeInPlace(Qr* self) {
  size_reflectors(self);
  eigen::factor_in_place(*self, self->m_qr);
}

template <class Qr, class Given, class Target>
If<can_seal_qr<Qr>() && is_in_memory<Target>()> HouseholderQR_solve_impl(const Qr* self, const Given& given,
                                                                         Target& target) {
  solve_in_first_columns(self, self->m_qr.diagonalSize(), false, given, target);
}

template <class Qr>
If<can_seal_qr<Qr>()> ColPivHouseholderQR_computeInPlace(Qr* self) {
  const Index columns = self->m_qr.cols();
  size_reflectors(self);
  self->m_colsPermutation.resize(columns);
  self->m_colsTranspositions.resize(columns);
  self->m_colNormsUpdated.resize(columns);
  self->m_colNormsDirect.resize(columns);
  eigen::factor_in_place(*self, self->m_qr);
  const OwnSwaps own(self->m_colsTranspositions, self->m_qr.diagonalSize());
  permute(kTangents, view_of(self->m_qr).transposed(), own.swaps());
}

template <class Qr, class Given, class Target>
If<can_seal_qr<Qr>() && is_in_memory<Target>()> ColPivHouseholderQR_solve_impl(const Qr* self,
                                                                               const Given& given,
                                                                               Target& target) {
  using Real = ScalarOf<Target>;
  const auto qr = view_of(self->m_qr).fixed();
  const Index size = self->m_qr.diagonalSize();
  const Real least = Real(size) * std::numeric_limits<Real>::epsilon() * detach(self->m_maxpivot);
  const bool is_singular =
      self->m_nonzero_pivots < size || (size > 0 && magnitude(qr.at(size - 1, size - 1)) <= least);
  solve_in_first_columns(self, self->m_nonzero_pivots, is_singular, given, target);
  const OwnSwaps own(self->m_colsTranspositions, size);
  permute(kBoth, view_of(target), own.swaps(), true);
}

}  // namespace sealed
}  // namespace stand_in
}  // namespace gradsmith
#endif
