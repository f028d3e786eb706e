// The stand-ins for Eigen's JacobiSVD and BDCSVD.
//
// Where only solves are used, the tangents of the matrix stay with the longer of the two sets of vectors. A
// solution is then right where singular values repeat.
#ifdef GRADSMITH_KNOWS_EIGEN
#include "eigen_views.h"
#include "solves.h"
#include "spectra.h"

namespace gradsmith {
namespace eigen {

template <class Solver, bool HasStaticOptions, class Real>
int find_singular_vectors(const Real* a, long rows, long columns, unsigned options, int switch_size,
                          Real* values, Real* u, long u_columns, Real* v, long v_columns) noexcept;

}  // namespace eigen

namespace stand_in {

enum : int {
  kAnyU = Eigen::ComputeFullU | Eigen::ComputeThinU,
  kAnyV = Eigen::ComputeFullV | Eigen::ComputeThinV
};

// The derivative needs both sets of vectors. This is a class that can give them, and the user's own if it
// can.
template <class Svd>
struct WithVectors {
  using Type = Svd;
  static constexpr bool has_static_options = false;
};

#if EIGEN_MAJOR_VERSION >= 5
template <template <class, int> class Svd, class Matrix, int Options>
struct WithVectors<Svd<Matrix, Options>> {
  static constexpr bool has_static_options = (Options & kAnyU) && (Options & kAnyV);
  using Type = Svd<Matrix, has_static_options ? Options : Options & ~int(kAnyU | kAnyV)>;
};
#endif

template <class Matrix, int Options>
constexpr bool can_be_thin(const Eigen::JacobiSVD<Matrix, Options>*) {
  return Matrix::RowsAtCompileTime == Eigen::Dynamic && Matrix::ColsAtCompileTime == Eigen::Dynamic &&
         (Options & Eigen::FullPivHouseholderQRPreconditioner) != Eigen::FullPivHouseholderQRPreconditioner;
}

template <class Svd>
constexpr bool can_be_thin(const Svd*) {
  return Svd::RowsAtCompileTime == Eigen::Dynamic && Svd::ColsAtCompileTime == Eigen::Dynamic;
}

template <class Svd>
auto switch_size_of(const Svd* self, int) -> decltype(int(self->m_algoswap)) {
  return self->m_algoswap;
}

template <class Svd>
int switch_size_of(const Svd*, long) {
  return 0;
}

template <bool IsSealed, class Svd, class Input>
void decompose_svd(Svd* self, const Input& input, unsigned options) {
  using Real = typename Svd::Scalar;
  using Own = WithVectors<Svd>;
  const Factor<Input> given(input);
  const Index rows = input.rows(), columns = input.cols(), size = lesser(rows, columns);
  self->Eigen::template SVDBase<Svd>::allocate(rows, columns, options);
  // The workspace of the class itself is not there.
  self->m_isAllocated = false;
  const Index u_count = self->m_computeFullU ? rows : size, v_count = self->m_computeFullV ? columns : size;
  const auto job = [&](bool is_full, bool is_asked_thin, unsigned full, unsigned thin) {
    return is_full || !(can_be_thin(self) || (is_asked_thin && (options & thin) && EIGEN_MAJOR_VERSION < 5))
               ? full
               : thin;
  };
  const unsigned jobs =
      job(self->m_computeFullU, self->m_computeThinU, Eigen::ComputeFullU, Eigen::ComputeThinU) |
      job(self->m_computeFullV, self->m_computeThinV, Eigen::ComputeFullV, Eigen::ComputeThinV);

  const Scratch<Real> matrix(rows, columns), values(size, 1), u(rows, u_count), v(columns, v_count);
  clear(kValues, matrix);
  add(kBoth, matrix, given.weight, given.view());
  self->m_info = static_cast<Eigen::ComputationInfo>(
      eigen::find_singular_vectors<typename Own::Type, Own::has_static_options>(
          matrix.data, rows, columns, jobs, switch_size_of(self, 0), values.data, u.data, u_count, v.data,
          v_count));
  if (self->m_info != Eigen::Success) scale(kTangents, matrix, undefined<Real>());
  if (!IsSealed)
    follow_svd(library_for(input), matrix, values, u, v);
  else if (rows >= columns)
    add(kTangents, u.left(size), 1, matrix);
  else
    add(kTangents, v.left(size), 1, matrix.transposed());

  self->m_isInitialized = true;
  self->m_nonzeroSingularValues = 0;
  for (Index k = 0; k < size; ++k) {
    self->m_singularValues.coeffRef(k) = values(k);
    self->m_nonzeroSingularValues += values.fixed().at(k) > 0;
  }
  const auto copy = [](auto& to, View<Real> from) {
    for (Index j = 0; j < from.columns; ++j)
      for (Index i = 0; i < from.rows; ++i) to.coeffRef(i, j) = from(i, j);
  };
  if (self->computeU()) copy(self->m_matrixU, u);
  if (self->computeV()) copy(self->m_matrixV, v);
}

#if EIGEN_MAJOR_VERSION >= 5
#define GRADSMITH_SVD(Class, IsSealed)                                                              \
  template <class Svd, class Input>                                                                 \
  If<is_real<Input>(), Svd&> Class##_compute_impl(Svd* self, const Eigen::MatrixBase<Input>& input, \
                                                  unsigned options) {                               \
    decompose_svd<IsSealed>(self, input.derived(), options);                                        \
    return *self;                                                                                   \
  }
#else
#define GRADSMITH_SVD(Class, IsSealed)                                                          \
  template <class Svd, class Input>                                                             \
  If<is_real<Input>(), Svd&> Class##_compute(Svd* self, const Input& input, unsigned options) { \
    decompose_svd<IsSealed>(self, input, options);                                              \
    return *self;                                                                               \
  }
#endif

namespace open {
GRADSMITH_SVD(JacobiSVD, false)
GRADSMITH_SVD(BDCSVD, false)
}  // namespace open

namespace sealed {

GRADSMITH_SVD(JacobiSVD, true)
GRADSMITH_SVD(BDCSVD, true)

// A tall system is solved by least squares, and a wide one for the least norm.
template <class Svd, class Given, class Target>
If<is_real<Svd>() && is_in_memory<Target>()> SVDBase_solve_impl(const Eigen::SVDBase<Svd>* self,
                                                                const Given& given, Target& target) {
  using Real = typename Svd::Scalar;
  const Library library = library_for(target);
  const Factor<Given> b(given);
  const bool is_wide = self->rows() < self->cols();
  const View<Real> u = view_of(self->m_matrixU), v = view_of(self->m_matrixV);
  const View<Real> longer = is_wide ? v : u, shorter = is_wide ? u : v;
  const Index rows = longer.rows, size = shorter.rows, rank = self->rank(), width = given.cols();
  const Scratch<Real> stacked(rows + size, width), inner(rank, width), over_values(rank, 1);
  for (Index k = 0; k < rank; ++k) over_values(k) = 1 / detach(self->m_singularValues.coeff(k));
  clear(kValues, stacked);
  add(kBoth, stacked.block(is_wide ? rows : 0, 0, given.rows(), width), b.weight, b.view());
  solve_augmented(library, stacked, longer.left(size), rank < size,
                  [&](int flow, View<Real> r, View<Real> x) {
                    clear(flow, inner);
                    add_product(library, flow, inner, -1, shorter.left(rank).transposed().fixed(), x);
                    scale(flow, inner, over_values.repeated(width));
                    add_product(library, flow, inner, 1, longer.left(rank).transposed().fixed(), r);
                    add_product(library, flow, r, -1, longer.left(rank).fixed(), inner);
                    scale(flow, inner, over_values.repeated(width));
                    clear(flow, x);
                    add_product(library, flow, x, 1, shorter.left(rank).fixed(), inner);
                  });
  assign(kBoth, view_of(target), stacked.block(is_wide ? 0 : rows, 0, self->cols(), width));
}

}  // namespace sealed
}  // namespace stand_in
}  // namespace gradsmith
#undef GRADSMITH_SVD
#endif
