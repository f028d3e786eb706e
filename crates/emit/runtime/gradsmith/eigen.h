// The user's Eigen, for the primitives and for the values of dense decompositions. It follows the user's own
// includes.
#ifndef GRADSMITH_EIGEN_H
#define GRADSMITH_EIGEN_H

#include "matrix_products.h"

namespace gradsmith {
namespace eigen {

using matrix::View;

template <class Real>
struct ByEigen {
  template <int Order>
  using Dense = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic, Order>;
  template <int Order>
  using Factor = Eigen::Map<const Dense<Order>, 0, Eigen::OuterStride<>>;

  template <int Order>
  static Factor<Order> factor(View<Real> x) {
    return {x.data, x.rows, x.columns,
            Eigen::OuterStride<>(x.transposed_if(Order == Eigen::RowMajor).leading())};
  }

  // Past the choice between this and plain loops, which has been made.
  template <int First, int Second>
  static void multiply_as(View<Real> c, Real alpha, View<Real> a, View<Real> b) {
    Eigen::Map<Dense<Eigen::ColMajor>, 0, Eigen::OuterStride<>> target(c.data, c.rows, c.columns,
                                                                       Eigen::OuterStride<>(c.leading()));
    Eigen::internal::generic_product_impl<Factor<First>, Factor<Second>, Eigen::DenseShape, Eigen::DenseShape,
                                          Eigen::GemmProduct>::scaleAndAddTo(target, factor<First>(a),
                                                                             factor<Second>(b), alpha);
  }

  static void multiply(View<Real> c, Real alpha, View<Real> a, View<Real> b) {
    constexpr int kColumns = Eigen::ColMajor, kRows = Eigen::RowMajor;
    if (a.is_by_columns())
      (b.is_by_columns() ? multiply_as<kColumns, kColumns> : multiply_as<kColumns, kRows>)(c, alpha, a, b);
    else
      (b.is_by_columns() ? multiply_as<kRows, kColumns> : multiply_as<kRows, kRows>)(c, alpha, a, b);
  }

  static const matrix::Library<Real> table;
  static const void* const library;
};

template <class Real>
const matrix::Library<Real> ByEigen<Real>::table = {multiply, nullptr};
template <class Real>
const void* const ByEigen<Real>::library = &table;

// The matrix is the decomposition's own, and each of its arrays has its size already. So nothing is
// allocated.
template <class Decomposition, class Matrix>
void factor_in_place(Decomposition& decomposition, const Matrix& own) {
  decomposition.compute(own);
}

template <class Matrix>
Matrix matrix_at(const typename Matrix::Scalar* data, long rows, long columns) {
  Matrix own;
  own.resize(rows, columns);
  matrix::copy(View<typename Matrix::Scalar>::of(own.data(), rows, columns, own.rowStride(), own.colStride()),
               View<typename Matrix::Scalar>::of(data, rows, columns, 1, rows));
  return own;
}

template <class Matrix>
void copy_out(const Matrix& own, typename Matrix::Scalar* data, long columns) {
  matrix::copy(
      View<typename Matrix::Scalar>::of(data, own.rows(), columns, 1, own.rows()),
      View<typename Matrix::Scalar>::of(own.data(), own.rows(), columns, own.rowStride(), own.colStride()));
}

template <class Solver, class Matrix>
void compute(Solver& solver, const Matrix& own, std::true_type /*is_direct*/) {
  solver.computeDirect(own);
}

template <class Solver, class Matrix>
void compute(Solver& solver, const Matrix& own, std::false_type) {
  solver.compute(own);
}

// These return Eigen's `info()`.
template <class Solver, bool IsDirect, class Real>
int find_eigenvectors(const Real* a, long size, Real* values, Real* vectors) {
  Solver solver;
  compute(solver, matrix_at<typename Solver::MatrixType>(a, size, size),
          std::integral_constant<bool, IsDirect>());
  copy_out(solver.eigenvalues(), values, 1);
  copy_out(solver.eigenvectors(), vectors, size);
  return solver.info();
}

template <class Solver, class Matrix>
void compute(Solver& solver, const Matrix& own, unsigned, std::true_type /*has_static_options*/) {
  solver.compute(own);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
template <class Solver, class Matrix>
void compute(Solver& solver, const Matrix& own, unsigned options, std::false_type) {
  solver.compute(own, options);
}
#pragma GCC diagnostic pop

template <class Solver>
auto set_switch_size(Solver& solver, int size) -> decltype(solver.setSwitchSize(size)) {
  solver.setSwitchSize(size);
}

template <class Solver>
void set_switch_size(Solver&, long) {}

template <class Solver, bool HasStaticOptions, class Real>
int find_singular_vectors(const Real* a, long rows, long columns, unsigned options, int switch_size,
                          Real* values, Real* u, long u_columns, Real* v, long v_columns) {
  Solver solver;
  set_switch_size(solver, switch_size);
  compute(solver, matrix_at<typename Solver::MatrixType>(a, rows, columns), options,
          std::integral_constant<bool, HasStaticOptions>());
  if (solver.info() == Eigen::InvalidInput) {
    for (const auto& part :
         {std::make_pair(values, std::min(rows, columns)), {u, rows * u_columns}, {v, columns * v_columns}})
      std::fill_n(part.first, part.second, std::numeric_limits<Real>::quiet_NaN());
    return solver.info();
  }
  copy_out(solver.singularValues(), values, 1);
  copy_out(solver.matrixU(), u, u_columns);
  copy_out(solver.matrixV(), v, v_columns);
  return solver.info();
}

}  // namespace eigen
}  // namespace gradsmith

#endif
