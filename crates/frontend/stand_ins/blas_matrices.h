// The dense routines of BLAS's levels 2 and 3, as primitives.
#include "blas_arguments.h"
#include "solves.h"

namespace gradsmith {
namespace stand_in {

// x = alpha t x
template <class Real>
void multiply_by_triangle(Library library, View<Real> x, Real alpha, View<Real> triangle, int diag) {
  const Scratch<Real> given(x.rows, x.columns);
  assign(kBoth, given, x);
  clear(kBoth, x);
  add_product(library, kBoth, x, alpha, triangle.strictly(diag == kUnit), given);
  if (diag == kUnit) add(kBoth, x, alpha, given);
}

template <class Real>
void gemv(Library library, int layout, int trans, int m, int n, Real alpha, const Real* a, int lda,
          const Real* x, int incx, Real beta, Real* y, int incy) {
  const View<Real> own =
      operand_of(layout, trans, a, transposes(trans) ? n : m, transposes(trans) ? m : n, lda);
  if (m == 0 || n == 0) return;
  multiply(vector_of(y, own.rows, incy), beta);
  add_product(library, kBoth, vector_of(y, own.rows, incy), alpha, own, vector_of(x, own.columns, incx));
}

template <class Real>
void symv(Library library, int layout, int uplo, int n, Real alpha, const Real* a, int lda, const Real* x,
          int incx, Real beta, Real* y, int incy) {
  multiply(vector_of(y, n, incy), beta);
  add_symmetric_product(library, kBoth, vector_of(y, n, incy), alpha, triangle_of(layout, uplo, a, n, lda),
                        vector_of(x, n, incx));
}

template <class Real>
void trmv(Library library, int layout, int uplo, int trans, int diag, int n, const Real* a, int lda, Real* x,
          int incx) {
  multiply_by_triangle(library, vector_of(x, n, incx), Real(1),
                       triangle_of(layout, uplo, a, n, lda).transposed_if(transposes(trans)), diag);
}

template <class Real>
void trsv(Library library, int layout, int uplo, int trans, int diag, int n, const Real* a, int lda, Real* x,
          int incx) {
  solve_triangular(library, kBoth, vector_of(x, n, incx),
                   triangle_of(layout, uplo, a, n, lda).transposed_if(transposes(trans)), diag == kUnit);
}

template <class Real>
void ger(Library library, int layout, int m, int n, Real alpha, const Real* x, int incx, const Real* y,
         int incy, Real* a, int lda) {
  add_product(library, kBoth, operand_of(layout, kNoTrans, a, m, n, lda), alpha, vector_of(x, m, incx),
              vector_of(y, n, incy).transposed());
}

template <class Real>
void syr(Library library, int layout, int uplo, int n, Real alpha, const Real* x, int incx, Real* a,
         int lda) {
  add_product(library, kBoth, triangle_of(layout, uplo, a, n, lda), alpha, vector_of(x, n, incx),
              vector_of(x, n, incx).transposed());
}

template <class Real>
void syr2(Library library, int layout, int uplo, int n, Real alpha, const Real* x, int incx, const Real* y,
          int incy, Real* a, int lda) {
  const View<Real> own = triangle_of(layout, uplo, a, n, lda), one = vector_of(x, n, incx),
                   other = vector_of(y, n, incy);
  add_product(library, kBoth, own, alpha, one, other.transposed());
  add_product(library, kBoth, own, alpha, other, one.transposed());
}

template <class Real>
void gemm(Library library, int layout, int trans_a, int trans_b, int m, int n, int k, Real alpha,
          const Real* a, int lda, const Real* b, int ldb, Real beta, Real* c, int ldc) {
  const View<Real> target = operand_of(layout, kNoTrans, c, m, n, ldc);
  multiply(target, beta);
  add_product(library, kBoth, target, alpha, operand_of(layout, trans_a, a, m, k, lda),
              operand_of(layout, trans_b, b, k, n, ldb));
}

// A product on the right is the transpose of one on the left.
template <class Real>
View<Real> on_the_left(int layout, int side, const Real* data, int m, int n, int leading) {
  return operand_of(layout, kNoTrans, data, m, n, leading).transposed_if(side == kRight);
}

template <class Real>
void symm(Library library, int layout, int side, int uplo, int m, int n, Real alpha, const Real* a, int lda,
          const Real* b, int ldb, Real beta, Real* c, int ldc) {
  const View<Real> target = on_the_left(layout, side, c, m, n, ldc);
  multiply(target, beta);
  add_symmetric_product(library, kBoth, target, alpha, triangle_of(layout, uplo, a, target.rows, lda),
                        on_the_left(layout, side, b, m, n, ldb));
}

template <class Real>
void syrk(Library library, int layout, int uplo, int trans, int n, int k, Real alpha, const Real* a, int lda,
          Real beta, Real* c, int ldc) {
  const View<Real> target = triangle_of(layout, uplo, c, n, ldc),
                   own = operand_of(layout, trans, a, n, k, lda);
  multiply(target, beta);
  add_product(library, kBoth, target, alpha, own, own.transposed());
}

template <class Real>
void syr2k(Library library, int layout, int uplo, int trans, int n, int k, Real alpha, const Real* a, int lda,
           const Real* b, int ldb, Real beta, Real* c, int ldc) {
  const View<Real> target = triangle_of(layout, uplo, c, n, ldc);
  const View<Real> one = operand_of(layout, trans, a, n, k, lda),
                   other = operand_of(layout, trans, b, n, k, ldb);
  multiply(target, beta);
  add_product(library, kBoth, target, alpha, one, other.transposed());
  add_product(library, kBoth, target, alpha, other, one.transposed());
}

template <class Real>
void trmm(Library library, int layout, int side, int uplo, int trans, int diag, int m, int n, Real alpha,
          const Real* a, int lda, Real* b, int ldb) {
  const View<Real> x = on_the_left(layout, side, b, m, n, ldb),
                   triangle = triangle_of(layout, uplo, a, x.rows, lda);
  multiply_by_triangle(library, x, alpha, triangle.transposed_if(transposes(trans) != (side == kRight)),
                       diag);
}

template <class Real>
void trsm(Library library, int layout, int side, int uplo, int trans, int diag, int m, int n, Real alpha,
          const Real* a, int lda, Real* b, int ldb) {
  const View<Real> x = on_the_left(layout, side, b, m, n, ldb),
                   triangle = triangle_of(layout, uplo, a, x.rows, lda);
  if (detach(alpha) != 0 || is_active(alpha))
    solve_triangular(library, kBoth, x, triangle.transposed_if(transposes(trans) != (side == kRight)),
                     diag == kUnit);
  multiply(x, alpha);
}

}  // namespace stand_in
}  // namespace gradsmith
