// Eigen's sparse solvers, for the primitive `invert`. It follows the user's own includes.
#ifndef GRADSMITH_EIGEN_SPARSE_H
#define GRADSMITH_EIGEN_SPARSE_H

#include <tuple>

#include "matrix_maps.h"

namespace gradsmith {
namespace sparse {

using matrix::View;
template <class Real>
using Vector = Eigen::Matrix<Real, Eigen::Dynamic, 1>;

// Tells one set of factors from another.
class Fingerprint {
 public:
  template <class Element>
  Fingerprint& add(const Element* data, long count) {
    const char* const bytes = reinterpret_cast<const char*>(data);
    const std::size_t size = static_cast<std::size_t>(count) * sizeof(Element);
    for (std::size_t start = 0; start < size; start += sizeof sums_) {
      std::uint64_t words[kSums] = {};
      start + sizeof words <= size ? std::memcpy(words, bytes + start, sizeof words)
                                   : std::memcpy(words, bytes + start, size - start);
      for (int k = 0; k < kSums; ++k) sums_[k] = mixed(sums_[k], words[k]);
    }
    sums_[0] = mixed(sums_[0], size);
    return *this;
  }

  template <class Own>
  Fingerprint& add(const Eigen::SparseMatrixBase<Own>& base) {
    const Own& own = base.derived();
    if (own.isCompressed())
      return add(own.valuePtr(), own.nonZeros())
          .add(own.innerIndexPtr(), own.nonZeros())
          .add(own.outerIndexPtr(), own.outerSize());
    for (long outer = 0; outer < own.outerSize(); ++outer) {
      const long start = own.outerIndexPtr()[outer], count = own.innerNonZeroPtr()[outer];
      add(own.valuePtr() + start, count).add(own.innerIndexPtr() + start, count);
    }
    return *this;
  }

  template <class Own>
  Fingerprint& add(const Eigen::DenseBase<Own>& own) {
    for (long outer = 0; outer < own.outerSize(); ++outer)
      add(own.derived().data() + outer * own.derived().outerStride(), own.innerSize());
    return *this;
  }

  std::uint64_t value() const { return mixed(mixed(sums_[0], sums_[1]), mixed(sums_[2], sums_[3])); }

 private:
  static constexpr int kSums = 4;
  static std::uint64_t mixed(std::uint64_t sum, std::uint64_t word) {
    sum = (sum ^ word) * 0x9e3779b97f4a7c15;
    return sum ^ sum >> 29;
  }
  std::uint64_t sums_[kSums] = {1, 2, 3, 4};
};

// Replaces each column of x by what `solve` makes of it.
template <class Real, class Solve>
void for_each_column(View<Real> x, Solve solve) {
  Vector<Real> column(x.rows);
  for (long j = 0; j < x.columns; ++j) {
    matrix::copy(View<Real>::of(column.data(), x.rows, 1, 1, x.rows), x.columns_from(j, 1));
    const Vector<Real> solution = solve(column);
    matrix::copy(x.columns_from(j, 1), View<Real>::of(solution.data(), x.rows, 1, 1, x.rows));
  }
}

template <class Solver, class Real>
Vector<Real> solve_or_nan(const Solver& solver, const Vector<Real>& b) {
  if (solver.info() != Eigen::Success)
    return Vector<Real>::Constant(b.size(), std::numeric_limits<Real>::quiet_NaN());
  return solver.solve(b);
}

// Each kind of `Kept` is a copy of a solver that can solve the transposed system, and has two static
// functions for the solver itself.
template <class Solver>
class Cholesky : Solver {
  using Real = typename Solver::Scalar;

 public:
  explicit Cholesky(const Solver& solver)
      : lower_(solver.*&Cholesky::m_matrix),
        diagonal_(solver.*&Cholesky::m_diag),
        order_(solver.permutationP()) {}

  static Vector<Real> solve(const Solver& solver, const Vector<Real>& b) { return solve_or_nan(solver, b); }

  static Fingerprint fingerprint(const Solver& solver) {
    if (solver.info() != Eigen::Success) return {};
    return Fingerprint()
        .add(solver.*&Cholesky::m_matrix)
        .add(solver.*&Cholesky::m_diag)
        .add(solver.permutationP().indices());
  }

  Vector<Real> solve_transposed(const Vector<Real>& b) const {
    Vector<Real> x = b;
    if (order_.size() > 0) x = order_ * b;
    if (lower_.nonZeros() > 0) Solver::Traits::getL(lower_).solveInPlace(x);
    if (diagonal_.size() > 0) x.array() /= diagonal_.array();
    if (lower_.nonZeros() > 0) Solver::Traits::getU(lower_).solveInPlace(x);
    if (order_.size() == 0) return x;
    return order_.transpose() * x;
  }

 private:
  typename Solver::CholMatrixType lower_;
  Vector<Real> diagonal_;
  Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, typename Solver::StorageIndex> order_;
};

template <class Solver>
class Lu : Solver {
  using Real = typename Solver::Scalar;

 public:
  explicit Lu(const Solver& solver) {
    auto& own = this->m_glu = solver.*&Lu::m_glu;
    const long size = solver.rows();
    this->m_perm_c = solver.colsPermutation();
    this->m_perm_r = solver.rowsPermutation();
    this->m_mat.resize(size, size);
    this->m_Lstore.setInfos(size, size, own.lusup, own.xlusup, own.lsub, own.xlsub, own.supno, own.xsup);
    ::new (&this->m_Ustore) decltype(this->m_Ustore)(size, size, solver.*&Lu::m_nnzU, own.xusub.data(),
                                                     own.usub.data(), own.ucol.data());
    this->m_info = Eigen::Success;
    this->m_isInitialized = this->m_factorizationIsOk = true;
  }

  static Vector<Real> solve(const Solver& solver, const Vector<Real>& b) { return solve_or_nan(solver, b); }

  static Fingerprint fingerprint(const Solver& solver) {
    if (solver.info() != Eigen::Success) return {};
    return Fingerprint().add(solver.*&Lu::m_mat).add(solver.colsPermutation().indices());
  }

  Vector<Real> solve_transposed(const Vector<Real>& b) { return this->transpose().solve(b); }
};

enum Method { kSymmetric, kGeneral, kLeastSquares };

// The solvers hide some of what their base lets a derived class see.
template <class Solver>
struct Members : Eigen::IterativeSolverBase<Solver> {
  static const auto& matrix_of(const Solver& solver) { return (solver.*&Members::matrix)(); }
  static auto report_of(const Solver& solver) {
    Solver& own = const_cast<Solver&>(solver);
    return std::tie(own.*&Members::m_iterations, own.*&Members::m_error, own.*&Members::m_info);
  }
};

// What a solver says of the user's last solve, which it says again at the end of the scope.
template <class Solver>
class Report {
 public:
  explicit Report(const Solver& solver) : solver_(solver), said_(Members<Solver>::report_of(solver)) {}
  ~Report() { Members<Solver>::report_of(solver_) = said_; }

 private:
  const Solver& solver_;
  std::tuple<Eigen::Index, typename Solver::Scalar, Eigen::ComputationInfo> said_;
};

// For least squares, the system is that of the normal equations.
template <class Solver, int Kind>
class Iterative : Solver {
  using Real = typename Solver::Scalar;
  using Matrix = typename Solver::MatrixType;

 public:
  explicit Iterative(const Solver& solver) : matrix_(Members<Solver>::matrix_of(solver)) {
    if (Kind != kSymmetric) transposed_ = matrix_.transpose();
    for (Solver* own : {static_cast<Solver*>(this), &other_}) {
      own->setTolerance(solver.tolerance());
      own->setMaxIterations(std::max<Eigen::Index>(solver.maxIterations(), 4 * solver.cols() + 100));
    }
    this->compute(Kind == kSymmetric ? matrix_ : transposed_);
    if (Kind == kLeastSquares) other_.compute(matrix_);
  }

  // Eigen's own default, one rounding error, is seldom met.
  static bool has_converged(const Solver& solver) {
    return solver.error() <= std::max(solver.tolerance(), matrix::closeness<Real>());
  }

  static Vector<Real> solve(const Solver& solver, const Vector<Real>& b) {
    if (Kind == kLeastSquares) return Iterative(solver).solve_transposed(b);
    const Report<Solver> report(solver);
    return converged(solver, b);
  }

  static Fingerprint fingerprint(const Solver& solver) {
    const Real tolerance = solver.tolerance();
    return Fingerprint().add(Members<Solver>::matrix_of(solver)).add(&tolerance, 1);
  }

  Vector<Real> solve_transposed(const Vector<Real>& b) const {
    return Kind == kLeastSquares ? converged(other_, converged(*this, b)) : converged(*this, b);
  }

 private:
  static Vector<Real> converged(const Solver& solver, const Vector<Real>& b) {
    // Its tests of squares would take a very small right-hand side for 0.
    const Real size = b.cwiseAbs().maxCoeff();
    Vector<Real> x = Vector<Real>::Zero(solver.cols());
    if (size == 0) return x;
    const Vector<Real> scaled = b / size;
    solver._solve_vector_with_guess_impl(scaled, x);
    return x * (has_converged(solver) ? size : std::numeric_limits<Real>::quiet_NaN());
  }

  Matrix matrix_, transposed_;
  Solver other_;
};

template <class Solver, class Kept>
struct Operations {
  using Real = typename Solver::Scalar;

  static const Solver& solver_at(const void* solver) { return *static_cast<const Solver*>(solver); }
  static void solve(const void* solver, View<Real> x) {
    for_each_column(x, [&](const Vector<Real>& b) { return Kept::solve(solver_at(solver), b); });
  }
  static std::uint64_t fingerprint(const void* solver) {
    return Kept::fingerprint(solver_at(solver)).value();
  }
  static void* keep(const void* solver) {
    return is_usable(solver_at(solver)) ? new Kept(solver_at(solver)) : nullptr;
  }
  static bool is_usable(const Solver& solver) {
    return solver.info() == Eigen::Success || solver.info() == Eigen::NoConvergence;
  }
  static void solve_transposed(void* kept, View<Real> x) {
    if (!kept) return matrix::fill(x, std::numeric_limits<Real>::quiet_NaN());
    for_each_column(x, [&](const Vector<Real>& b) { return static_cast<Kept*>(kept)->solve_transposed(b); });
  }
  static void release(void* kept) { delete static_cast<Kept*>(kept); }

  static const matrix::SolverOperations<Real> table;
  static const void* const address;
};

template <class Solver, class Kept>
const matrix::SolverOperations<typename Solver::Scalar> Operations<Solver, Kept>::table = {
    solve, fingerprint, keep, solve_transposed, release};
template <class Solver, class Kept>
const void* const Operations<Solver, Kept>::address = &table;

// The rest are the routines that stand-ins call.
template <class Solver, class Kept>
unsigned long fingerprint_of(const Solver& solver) {
  return static_cast<unsigned long>(Operations<Solver, Kept>::fingerprint(&solver));
}

template <class Solver, class Matrix>
void compute(Solver& solver, const Matrix& own) {
  solver.compute(own);
}

template <class Solver, class Matrix>
void analyse_pattern(Solver& solver, const Matrix& own) {
  solver.analyzePattern(own);
}

template <class Solver, class Matrix>
void factorise(Solver& solver, const Matrix& own) {
  solver.factorize(own);
}

// x holds the guess. Returns whether it has converged, and leaves what the solver would say in the last
// three.
template <class Solver, class Kept, class Real>
bool iterate(const Solver& solver, const Real* b, Real* x, long* iterations, Real* error, int* info) {
  const Report<Solver> report(solver);
  const Vector<Real> given = Eigen::Map<const Vector<Real>>(b, solver.rows());
  Vector<Real> found = Eigen::Map<const Vector<Real>>(x, solver.cols());
  solver._solve_vector_with_guess_impl(given, found);
  std::copy_n(found.data(), found.size(), x);
  *iterations = solver.iterations(), *error = solver.error(), *info = solver.info();
  return Kept::has_converged(solver);
}

}  // namespace sparse
}  // namespace gradsmith

#endif
