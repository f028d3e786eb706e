// The stand-ins for Eigen's symmetric eigenproblem.
#ifdef GRADSMITH_KNOWS_EIGEN
#include "eigen_views.h"
#include "spectra.h"

namespace gradsmith {
namespace eigen {

template <class Solver, bool IsDirect, class Real>
int find_eigenvectors(const Real* a, long size, Real* values, Real* vectors) noexcept;

}  // namespace eigen

namespace stand_in {

// Only the lower triangle counts.
template <bool IsDirect, class Matrix, class Input>
void decompose(Eigen::SelfAdjointEigenSolver<Matrix>* self, const Input& input, int options) {
  using Real = ScalarOf<Matrix>;
  const Factor<Input> given(input);
  const Index size = input.rows();
  const Scratch<Real> matrix(size, size), values(size, 1), vectors(size, size);
  clear(kValues, matrix);
  add(kBoth, matrix.only(kLower), given.weight, given.view());
  self->m_info = static_cast<Eigen::ComputationInfo>(
      eigen::find_eigenvectors<Eigen::SelfAdjointEigenSolver<Matrix>, IsDirect>(matrix.data, size,
                                                                                values.data, vectors.data));
  if (self->m_info != Eigen::Success) scale(kTangents, matrix, undefined<Real>());
  follow_eigenvectors(library_for(input), matrix.only(kLower), values, vectors);

  self->m_isInitialized = true;
  self->m_eigenvectorsOk = (options & Eigen::ComputeEigenvectors) == Eigen::ComputeEigenvectors;
  self->m_eivalues.resize(size, 1);
  self->m_eivec.resize(size, size);
  // In plain loops, which keep the members of a solver of fixed size apart.
  for (Index j = 0; j < size; ++j) self->m_eivalues.coeffRef(j) = values(j);
  if (self->m_eigenvectorsOk)
    self->m_eivec =
        Eigen::Map<const Eigen::Matrix<Real, Matrix::RowsAtCompileTime, Matrix::ColsAtCompileTime>>(
            vectors.data, size, size);
}

namespace open {

template <class Matrix, class Input>
If<is_real<Matrix>() && std::is_base_of<Eigen::DenseBase<Input>, Input>::value,
   Eigen::SelfAdjointEigenSolver<Matrix>&>
SelfAdjointEigenSolver_compute(Eigen::SelfAdjointEigenSolver<Matrix>* self,
                               const Eigen::EigenBase<Input>& input, int options) {
  decompose<false>(self, input.derived(), options);
  return *self;
}

// A view of a triangle, or a sparse matrix.
template <class Matrix, class Input>
If<is_real<Matrix>() && !std::is_base_of<Eigen::DenseBase<Input>, Input>::value,
   Eigen::SelfAdjointEigenSolver<Matrix>&>
SelfAdjointEigenSolver_compute(Eigen::SelfAdjointEigenSolver<Matrix>* self,
                               const Eigen::EigenBase<Input>& input, int options) {
  const typename Eigen::SelfAdjointEigenSolver<Matrix>::EigenvectorsType dense(input.derived());
  decompose<false>(self, dense, options);
  return *self;
}

template <class Matrix>
If<is_real<Matrix>(), Eigen::SelfAdjointEigenSolver<Matrix>&> SelfAdjointEigenSolver_computeDirect(
    Eigen::SelfAdjointEigenSolver<Matrix>* self, const Matrix& input, int options) {
  decompose<true>(self, input, options);
  return *self;
}

}  // namespace open
}  // namespace stand_in
}  // namespace gradsmith
#endif
