// The rules of LAPACK's routines. Each is given a `call` of the routine itself, which leaves the tangents as
// they are and returns `info`. A negative one means that nothing was done.
#include "blas_arguments.h"
#include "factors.h"
#include "spectra.h"

namespace gradsmith {
namespace stand_in {

// LAPACK's callers have BLAS by its Fortran names.
template <class Real>
Library lapacks_blas() {
  return blas::ByFortran<Real>::library;
}

// U is the transpose of L.
template <class Real>
View<Real> as_lower(int layout, char uplo, const Real* a, int n, int lda) {
  return matrix_of(layout, a, n, n, lda).transposed_if(is_letter(uplo, 'U')).only(kLower);
}

template <class Real, class Call>
int potrf(Call call, int layout, char uplo, int n, Real* a, int lda) {
  const int info = call();
  if (info >= 0) follow_cholesky(lapacks_blas<Real>(), as_lower(layout, uplo, a, n, lda), info > 0);
  return info;
}

// The solves with given factors are only triangular ones, whose intermediate values the derivative needs. So
// the routine is called on no right-hand side, for what it makes of the arguments.
template <class Real, class Call>
int potrs(Call call, int layout, char uplo, int n, int count, const Real* a, int lda, Real* b, int ldb) {
  const int info = call(lesser(count, 0));
  const View<Real> lower = as_lower(layout, uplo, a, n, lda), x = matrix_of(layout, b, n, count, ldb);
  if (info != 0) return info;
  solve_triangular(lapacks_blas<Real>(), kBoth, x, lower);
  solve_triangular(lapacks_blas<Real>(), kBoth, x, lower.transposed());
  return 0;
}

template <class Real, class Call>
int posv(Call call, int layout, char uplo, int n, int count, Real* a, int lda, Real* b, int ldb) {
  const int info = call();
  const View<Real> lower = as_lower(layout, uplo, a, n, lda), x = matrix_of(layout, b, n, count, ldb);
  if (info == 0) solve_by_cholesky(lapacks_blas<Real>(), kTangents, x, lower, false);
  if (info >= 0) follow_cholesky(lapacks_blas<Real>(), lower, info > 0);
  return info;
}

template <class Real, class Call>
int potri(Call call, int layout, char uplo, int n, Real* a, int lda) {
  const View<Real> lower = as_lower(layout, uplo, a, greater(n, 0), lda);
  const Scratch<Real> matrix(lower.rows, lower.rows), inverse(lower.rows, lower.rows);
  add_product(lapacks_blas<Real>(), kTangents, matrix.only(kLower), 1, lower, lower.transposed());
  const int info = call();
  if (info != 0) return info;
  assign(kValues, inverse.only(kLower), lower);
  assign(kValues, inverse.only(kAbove), lower.transposed());
  follow_inverse<true>(lapacks_blas<Real>(), inverse, matrix.only(kLower));
  assign(kTangents, lower, inverse);
  return 0;
}

template <class Real, class Call>
int getrf(Call call, int layout, int m, int n, Real* a, int lda, const int* pivots) {
  const int info = call();
  if (info < 0) return info;
  const View<Real> lu = matrix_of(layout, a, m, n, lda);
  follow_pivoted_lu(lapacks_blas<Real>(), lu, Swaps{pivots, lesser(m, n), 1});
  // As a test of numbers, `info` is a border: a determinant that returns 0 for it takes a shortcut.
  for (Index k = 0; k < lesser(m, n); ++k)
    if (lu(k, k) == 0) return int(k) + 1;
  return 0;
}

template <class Real, class Call>
int getrs(Call call, int layout, char trans, int n, int count, const Real* a, int lda, const int* pivots,
          Real* b, int ldb) {
  const int info = call(lesser(count, 0));
  if (info != 0) return info;
  const bool is_transposed = !is_letter(trans, 'N');
  const View<Real> lu = matrix_of(layout, a, n, n, lda).transposed_if(is_transposed),
                   x = matrix_of(layout, b, n, count, ldb);
  if (!is_transposed) permute(kBoth, x, Swaps{pivots, n, 1});
  solve_triangular(lapacks_blas<Real>(), kBoth, x, lu.only(kLower), !is_transposed);
  solve_triangular(lapacks_blas<Real>(), kBoth, x, lu.only(kUpper), is_transposed);
  if (is_transposed) permute(kBoth, x, Swaps{pivots, n, 1}, true);
  return 0;
}

template <class Real, class Call>
int gesv(Call call, int layout, int n, int count, Real* a, int lda, const int* pivots, Real* b, int ldb) {
  const int info = call();
  const View<Real> lu = matrix_of(layout, a, n, n, lda);
  if (info == 0)
    solve_by_lu(lapacks_blas<Real>(), kTangents, matrix_of(layout, b, n, count, ldb), lu,
                Swaps{pivots, n, 1});
  if (info >= 0) follow_pivoted_lu(lapacks_blas<Real>(), lu, Swaps{pivots, n, 1});
  return info;
}

template <class Real, class Call>
int getri(Call call, int layout, int n, Real* a, int lda, const int* pivots) {
  const View<Real> lu = matrix_of(layout, a, greater(n, 0), greater(n, 0), lda);
  const Scratch<Real> matrix(lu.rows, lu.rows), inverse(lu.rows, lu.rows);
  add(kTangents, matrix.only(kUpper), 1, lu);
  add_product(lapacks_blas<Real>(), kTangents, matrix, 1, lu.only(kBelow), lu.only(kUpper));
  const int info = call();
  if (info != 0) return info;
  permute(kTangents, matrix, Swaps{pivots, n, 1}, true);
  assign(kValues, inverse, lu);
  follow_inverse<false>(lapacks_blas<Real>(), inverse, matrix);
  assign(kTangents, lu, inverse);
  return 0;
}

template <class Real, class Call>
int trtrs(Call call, int layout, char uplo, char trans, char diag, int n, int count, const Real* a, int lda,
          Real* b, int ldb) {
  const int info = call();
  const View<Real> triangle = matrix_of(layout, a, n, n, lda).only(part_of(uplo_of(uplo)));
  if (info == 0)
    solve_triangular(lapacks_blas<Real>(), kTangents, matrix_of(layout, b, n, count, ldb),
                     triangle.transposed_if(!is_letter(trans, 'N')), is_letter(diag, 'U'));
  return info;
}

// The routine keeps tau to itself. Each reflection is one, or else changes nothing.
template <class Real>
void recover_tau(View<Real> qr, Real* tau) {
  for (Index k = 0; k < qr.columns; ++k) {
    Real tail = 0;
    for (Index i = k + 1; i < qr.rows; ++i) tail += qr.fixed().at(i, k) * qr.fixed().at(i, k);
    tau[k] = tail == 0 ? Real(0) : 2 / (1 + tail);
  }
}

// It scales a matrix whose elements are all tiny or huge, and leaves the factors so. It does not factor one
// of zeros.
template <class Real>
void require_usual_scale(View<Real> a) {
  Real largest = 0;
  for (Index j = 0; j < a.columns; ++j)
    for (Index i = 0; i < a.rows; ++i)
      if (magnitude(a.fixed().at(i, j)) > largest) largest = magnitude(a.fixed().at(i, j));
  const Real least = sizeof(Real) == sizeof(float) ? Real(1e-30) : Real(1e-290);
  if (largest < least || largest > 1 / least)
    stop("`gels` has no derivative for a matrix that is 0, or that it must scale");
}

// A wide matrix has the QR factors of its transpose.
template <class Real, class Call>
int gels(Call call, int layout, char trans, int m, int n, int count, Real* a, int lda, Real* b, int ldb) {
  const Library library = lapacks_blas<Real>();
  const Index rows = greater(greater(m, n), 0), size = greater(lesser(m, n), 0), width = greater(count, 0);
  const View<Real> qr = matrix_of(layout, a, m, n, lda).transposed_if(m < n),
                   out = matrix_of(layout, b, rows, width, ldb);
  const bool is_least_squares = is_letter(trans, 'N') == (m >= n);
  const Scratch<Real> matrix(rows, size), stacked(rows + size, width), tau(size, 1), top(size, width);
  assign(kBoth, matrix, qr);
  clear(kValues, stacked);
  add(kBoth, stacked.block(is_least_squares ? 0 : rows, 0, is_least_squares ? rows : size, width), 1, out);
  const int info = call();
  if (info < 0 || width == 0) return info;
  if (size == 0) return clear(kTangents, out), info;
  if (info > 0)
    return scale(kTangents, qr, undefined<Real>()), scale(kTangents, out, undefined<Real>()), info;
  if (is_active(stacked.data)) require_usual_scale(matrix);

  recover_tau(qr, tau.data);
  solve_by_qr(library, stacked, qr, tau.data, false);
  follow_qr(library, qr, tau.data, matrix);
  assign(kTangents, out, stacked.top(rows));
  if (!is_least_squares) return 0;
  // Below the solution stands the residual r in the basis of Q, which is r2 - v2 inverse(v1) r1.
  assign(kTangents, out.top(size), stacked.from_row(rows));
  assign(kBoth, top, stacked.top(size));
  solve_triangular(library, kBoth, top, qr.top(size).only(kLower), true);
  add_product(library, kTangents, out.from_row(size), -1, qr.from_row(size), top);
  return 0;
}

// The derivative needs the vectors in any case. `call` takes the job, and where they go.
template <class Real, class Call>
int syev(Call call, int layout, char job, char uplo, int n, Real* a, int lda, Real* w) {
  const bool keeps_vectors = is_letter(job, 'V');
  const Index size = greater(n, 0);
  const View<Real> own = matrix_of(layout, a, size, size, lda), given = own.only(part_of(uplo_of(uplo)));
  if (lda < n || (!keeps_vectors && !is_letter(job, 'N'))) return call(job, a, lda);
  const Scratch<Real> matrix(size, size), vectors(size, size), values(size, 1);
  const View<Real> result = matrix_of(layout, vectors.data, size, size, size);
  assign(kBoth, matrix.only(given.part), given);
  assign(kValues, result.only(given.part), given);
  const int info = call('V', vectors.data, greater(size, 1));
  if (info < 0) return info;
  // The rule wants them by columns.
  for (Index j = 0; j < (layout == kRowMajor ? size : 0); ++j) {
    for (Index i = 0; i < j; ++i) {
      const Real upper = vectors.fixed().at(i, j);
      vectors(i, j) = vectors.fixed().at(j, i), vectors(j, i) = upper;
    }
  }
  assign(kValues, values, by_columns(w, size, 1, size));
  if (info > 0) scale(kTangents, matrix.only(given.part), undefined<Real>());
  follow_eigenvectors(lapacks_blas<Real>(), matrix.only(given.part), values, vectors);
  assign(kBoth, by_columns(w, size, 1, size), values);
  if (keeps_vectors) assign(kBoth, own, vectors);
  return info;
}

// The same. The routine destroys the matrix, so here it gets a copy, and the user's stays unless vectors
// replace it.
template <class Real, class Call>
int gesvd(Call call, int layout, char job_u, char job_v, int m, int n, Real* a, int lda, Real* s, Real* u,
          int ldu, Real* vt, int ldvt) {
  const auto is_job = [](char job) {
    return is_letter(job, 'A') || is_letter(job, 'S') || is_letter(job, 'O') || is_letter(job, 'N');
  };
  if (m <= 0 || n <= 0 || !is_job(job_u) || !is_job(job_v) ||
      (is_letter(job_u, 'O') && is_letter(job_v, 'O')))
    return call(job_u, job_v, a, lda, u, ldu, vt, ldvt);
  const Index size = lesser(m, n), u_count = is_letter(job_u, 'A') ? m : size,
              v_count = is_letter(job_v, 'A') ? n : size;
  const bool by_rows = layout == kRowMajor;
  const View<Real> own = operand_of(layout, kNoTrans, a, m, n, lda);
  const Scratch<Real> matrix(m, n), spent(m, n), raw_u(m, u_count), raw_v(n, v_count);
  const Scratch<Real> left(m, u_count), right(n, v_count), values(size, 1);
  const int spent_step = by_rows ? n : m, u_step = by_rows ? u_count : m, v_step = by_rows ? n : v_count;
  assign(kBoth, matrix, own);
  assign(kValues, matrix_of(layout, spent.data, m, n, spent_step), own);
  const int info = call(u_count > size ? 'A' : 'S', v_count > size ? 'A' : 'S', spent.data, spent_step,
                        raw_u.data, u_step, raw_v.data, v_step);
  if (info < 0) return info;
  assign(kValues, left, matrix_of(layout, raw_u.data, m, u_count, u_step));
  assign(kValues, right.transposed(), matrix_of(layout, raw_v.data, v_count, n, v_step));
  assign(kValues, values, by_columns(s, size, 1, size));
  if (info > 0) scale(kTangents, matrix, undefined<Real>());
  follow_svd(lapacks_blas<Real>(), matrix, values, left, right);
  assign(kBoth, by_columns(s, size, 1, size), values);
  if (is_letter(job_u, 'O'))
    assign(kBoth, own.left(size), left);
  else if (!is_letter(job_u, 'N'))
    assign(kBoth, operand_of(layout, kNoTrans, u, m, u_count, ldu), left);
  if (is_letter(job_v, 'O'))
    assign(kBoth, own.top(size), right.transposed());
  else if (!is_letter(job_v, 'N'))
    assign(kBoth, operand_of(layout, kNoTrans, vt, v_count, n, ldvt), right.transposed());
  return info;
}

}  // namespace stand_in
}  // namespace gradsmith
