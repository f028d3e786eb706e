// The stand-ins for Eigen's sparse solvers. The compiled solver finds the values, and a derivative is one
// more solve.
//
// A direct solver keeps only its factors, so the tangents of its matrix stay in its annex.
#ifdef GRADSMITH_KNOWS_EIGEN
#include "eigen_views.h"
#include "solves.h"

namespace Eigen {
template <class Derived>
class SimplicialCholeskyBase;
}  // namespace Eigen

namespace gradsmith {
namespace sparse {

template <class Solver>
class Cholesky;
template <class Solver>
class Lu;
template <class Solver, int Method>
class Iterative;

template <class Solver, class Kept>
struct Operations {
  static const void* const address;
};

template <class Solver, class Kept>
unsigned long fingerprint_of(const Solver& solver) noexcept;

template <class Solver, class Matrix>
__attribute__((annotate("owns"))) void compute(Solver& solver, const Matrix& own) noexcept;
template <class Solver, class Matrix>
__attribute__((annotate("owns"))) void analyse_pattern(Solver& solver, const Matrix& own) noexcept;
template <class Solver, class Matrix>
__attribute__((annotate("owns"))) void factorise(Solver& solver, const Matrix& own) noexcept;

template <class Solver, class Kept, class Real>
bool iterate(const Solver& solver, const Real* b, Real* x, long* iterations, Real* error, int* info) noexcept;

}  // namespace sparse

namespace stand_in {

template <class Kept, class Solver, class Real>
void invert(int flow, const Solver* solver, View<Real> x) {
  primitive::invert<Real>(flow, sparse::Operations<Solver, Kept>::address, solver, x.rows, x.columns, x.data,
                          x.down, x.across);
}

// The entries of the matrix that a solver has factored. They last until the derivative returns.
template <class Real>
struct Entries {
  Real* values;
  int *rows, *columns;
  Index count;
  // Of the factors. Code that is not differentiated may have made others since.
  unsigned long fingerprint;
};

// `part` is the triangle that counts. The solver scales each entry on the diagonal, and adds to each place
// there.
template <class Kept, class Solver, class Matrix, class Real>
void keep_entries(const Solver* solver, const Matrix& a, int part, Real offset, Real scaling) {
  Entries<Real>** const place = annex<Entries<Real>>(solver);
  const Index room = a.nonZeros() + (is_active(offset) ? a.rows() : 0);
  const auto own = static_cast<Entries<Real>*>(__builtin_alloca(sizeof(Entries<Real>)));
  Real* const values = static_cast<Real*>(__builtin_alloca(room * sizeof(Real)));
  int* const rows = static_cast<int*>(__builtin_alloca(room * sizeof(int)));
  int* const columns = static_cast<int*>(__builtin_alloca(room * sizeof(int)));
  Index count = 0;
  const auto keep = [&](Index i, Index j, Real value) {
    values[count] = value, rows[count] = int(i), columns[count++] = int(j);
  };
  for (Index outer = 0; outer < a.outerSize(); ++outer)
    for (typename Matrix::InnerIterator entry(a, outer); entry; ++entry)
      if (part * (entry.row() - entry.col()) >= 0)
        keep(entry.row(), entry.col(), entry.row() == entry.col() ? entry.value() * scaling : entry.value());
  for (Index k = 0; k < room - a.nonZeros(); ++k) keep(k, k, offset);
  *own = {values, rows, columns, count, sparse::fingerprint_of<Solver, Kept>(*solver)};
  *place = own;
}

template <class Kept, bool IsSymmetric, class Solver, class Real>
void solve_directly(const Solver* solver, View<Real> x) {
  Entries<Real>* const own = *annex<Entries<Real>>(solver);
  const bool is_kept = own && own->fingerprint == sparse::fingerprint_of<Solver, Kept>(*solver);
  const View<Real> entries =
      by_columns<Real>(is_kept ? own->values : nullptr, is_kept ? own->count : 0, 1, 1);
  const Scratch<Real> solution(x.rows, x.columns);
  invert<Kept>(kValues, solver, x);
  assign(kValues, solution, x);
  const auto subtract = [&](View<Real> y, View<Real> values, auto z) {
    for (Index column = 0; column < y.columns; ++column) {
      const auto take = [&](Index i, Index j, Real value) {
        y(i, column) =
            graft(y(i, column),
                  y(i, column) - value * (order() == 1 ? solution.fixed().at(j, column) : z.at(j, column)));
      };
      for (Index k = 0; k < values.rows; ++k) {
        const Index i = own->rows[k], j = own->columns[k];
        take(i, j, values(k));
        if (IsSymmetric && i != j) take(j, i, values(k));
      }
    }
  };
  follow_solve(x, entries, subtract, [=](int flow, View<Real> y) { invert<Kept>(flow, solver, y); });
}

template <class Solver, class Matrix>
void keep_triangle(const Solver* solver, const Matrix& a) {
  keep_entries<sparse::Cholesky<Solver>>(solver, a, int(Solver::UpLo) == Eigen::Lower ? kLower : kUpper,
                                         solver->m_shiftOffset, solver->m_shiftScale);
}

// As `sparse::Method` has them.
enum : int { kSymmetric = 0, kGeneral = 1, kLeastSquares = 2 };

// `residual` gives what the system leaves of the right-hand side. A step against that gains an order.
template <int Method, class Solver, class Given, class Target, class Residual>
void solve_iteratively(const Solver* solver, const Given& given, Target& target, Residual residual) {
  using Real = typename Solver::Scalar;
  using Vector = Eigen::Matrix<Real, Eigen::Dynamic, 1>;
  using Kept = sparse::Iterative<Solver, Method>;
  const Vector b = given;
  Vector x = target, found(x.size());
  clear(kTangents, view_of(x));
  long iterations = 0;
  int info = 0;
  Real error = 0;
  const bool has_converged =
      sparse::iterate<Solver, Kept>(*solver, b.data(), x.data(), &iterations, &error, &info);
  solver->m_iterations = iterations, solver->m_error = error,
  solver->m_info = static_cast<Eigen::ComputationInfo>(info);
  assign(kValues, view_of(found), view_of(x));
  if (is_active(found.data())) {
    if (!has_converged)
      stop("an iterative solver has not converged, so its result has not the derivative of the solution");
    if (solver->rows() < solver->cols())
      stop("a system with more unknowns than equations has no single solution to differentiate");
    for (int round = 0; round < order(); ++round) {
      Vector step = residual(b, x);
      invert<Kept>(kTangents, solver, view_of(step));
      add(kTangents, view_of(x), 1, view_of(step));
    }
    add(kTangents, view_of(found), 1, view_of(x));
  }
  target = found;
}

template <class Solver>
constexpr bool has_own_matrix() {
  return is_real<Solver>() && !Solver::MatrixWrapper::MatrixFree;
}

namespace sealed {

#define GRADSMITH_DIRECT(Class, keep)                                           \
  template <class Solver, class Matrix>                                         \
  If<is_real<Solver>()> Class##_analyzePattern(Solver* self, const Matrix& a) { \
    sparse::analyse_pattern(*self, a);                                          \
  }                                                                             \
  template <class Solver, class Matrix>                                         \
  If<is_real<Solver>()> Class##_factorize(Solver* self, const Matrix& a) {      \
    sparse::factorise(*self, a);                                                \
    keep;                                                                       \
  }

#define GRADSMITH_CHOLESKY(Class)                                                 \
  GRADSMITH_DIRECT(Class, keep_triangle(self, a))                                 \
  template <class Solver, class Matrix>                                           \
  If<is_real<Solver>(), Solver&> Class##_compute(Solver* self, const Matrix& a) { \
    sparse::compute(*self, a);                                                    \
    keep_triangle(self, a);                                                       \
    return *self;                                                                 \
  }

GRADSMITH_CHOLESKY(SimplicialLLT)
GRADSMITH_CHOLESKY(SimplicialLDLT)
GRADSMITH_DIRECT(SparseLU,
                 keep_entries<sparse::Lu<Solver>>(self, a, kAll, ScalarOf<Solver>(0), ScalarOf<Solver>(1)))
// As preconditioners they change nothing in the solution.
GRADSMITH_DIRECT(IncompleteLUT, )
GRADSMITH_DIRECT(IncompleteCholesky, )
#undef GRADSMITH_CHOLESKY
#undef GRADSMITH_DIRECT

// Any other class of that base exposes its factors, as its own code makes them.
template <class Solver, class Given, class Target>
If<is_real<Solver>() && is_in_memory<Target>()> SimplicialCholeskyBase_solve_impl(
    const Eigen::SimplicialCholeskyBase<Solver>* self, const Eigen::MatrixBase<Given>& given,
    Eigen::MatrixBase<Target>& target) {
  if (self->m_info != Eigen::Success) return;
  target.derived() = given.derived();
  solve_directly<sparse::Cholesky<Solver>, true>(&self->derived(), view_of(target.derived()));
}

template <class Solver, class Given, class Target>
If<is_real<Solver>() && is_in_memory<Target>(), bool> SparseLU_solve_impl(
    const Solver* self, const Eigen::MatrixBase<Given>& given, Eigen::MatrixBase<Target>& target) {
  target.derived() = given.derived();
  solve_directly<sparse::Lu<Solver>, false>(self, view_of(target.derived()));
  return true;
}

}  // namespace sealed

namespace open {

#if EIGEN_MAJOR_VERSION == 5
// Its own `realloc` serves the values and the indices alike, which hides their types.
template <class Element>
void move_to_new_block(Element*& data, Index size, Index old_size) {
  Element* const old = data;
  data = Eigen::internal::conditional_aligned_new_auto<Element, true>(size);
  for (Index k = 0; k < lesser(size, old_size); ++k) data[k] = old[k];
  Eigen::internal::conditional_aligned_delete_auto<Element, true>(old, old_size);
}

template <class Storage>
If<HasLibrary<typename Storage::Scalar>::value> CompressedStorage_reallocate(Storage* self,
                                                                             Eigen::Index size) {
  move_to_new_block(self->m_values, size, self->m_allocatedSize);
  move_to_new_block(self->m_indices, size, self->m_allocatedSize);
  self->m_allocatedSize = size;
}
#endif

template <class Solver, class Given, class Target>
If<has_own_matrix<Solver>() && int(Solver::UpLo) != (Eigen::Lower | Eigen::Upper)>
ConjugateGradient_solve_vector_with_guess_impl(const Solver* self, const Given& given, Target& target) {
  solve_iteratively<kSymmetric>(self, given, target, [=](const auto& b, const auto& x) {
    return (b - self->matrix().template selfadjointView<Solver::UpLo>() * x).eval();
  });
}

// With both triangles it multiplies a matrix that lies by columns as its transpose. Only a symmetric one has
// a solution.
template <class Solver, class Given, class Target>
If<has_own_matrix<Solver>() && int(Solver::UpLo) == (Eigen::Lower | Eigen::Upper)>
ConjugateGradient_solve_vector_with_guess_impl(const Solver* self, const Given& given, Target& target) {
  solve_iteratively<kSymmetric>(self, given, target, [=](const auto& b, const auto& x) {
    if (Solver::MatrixType::IsRowMajor) return (b - self->matrix() * x).eval();
    return (b - self->matrix().transpose() * x).eval();
  });
}

template <class Solver, class Given, class Target>
If<has_own_matrix<Solver>()> BiCGSTAB_solve_vector_with_guess_impl(const Solver* self, const Given& given,
                                                                   Target& target) {
  solve_iteratively<kGeneral>(self, given, target,
                              [=](const auto& b, const auto& x) { return (b - self->matrix() * x).eval(); });
}

template <class Solver, class Given, class Target>
If<has_own_matrix<Solver>()> LeastSquaresConjugateGradient_solve_vector_with_guess_impl(const Solver* self,
                                                                                        const Given& given,
                                                                                        Target& target) {
  solve_iteratively<kLeastSquares>(self, given, target, [=](const auto& b, const auto& x) {
    return (self->matrix().transpose() * (b - self->matrix() * x).eval()).eval();
  });
}

}  // namespace open
}  // namespace stand_in
}  // namespace gradsmith
#endif
