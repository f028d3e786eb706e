// The rules of factorisations. The library has put the factors in place of the matrix, whose tangents are
// still there.
//
// Each rule is the recursive algorithm, run on the tangents alone, so its transpose is blocked as Murray's is
// (2016). After k columns the last `k & -k` of them make up a finished half, and update as many that follow.
#include "solves.h"

namespace gradsmith {
namespace stand_in {

template <class Real>
void follow_cholesky(Library library, View<Real> lower) {
  for (Index k = 1; k <= lower.rows; ++k) {
    const Real pivot = lower(k - 1, k - 1), value = detach(pivot);
    lower(k - 1, k - 1) = graft(value, value * root(graft(Real(1), pivot / value / value)));
    const Index done = k & -k, next = lesser(done, lower.rows - k);
    const View<Real> below = lower.block(k, k - done, next, done);
    solve_triangular(library, kTangents, below.transposed(),
                     lower.block(k - done, k - done, done, done).only(kLower));
    add_product(library, kTangents, lower.block(k, k, next, next).only(kLower), -1, below,
                below.transposed());
  }
}

// A factorisation that has failed has no derivative.
template <class Real>
void follow_cholesky(Library library, View<Real> lower, bool has_failed) {
  if (has_failed) return scale(kTangents, lower, undefined<Real>());
  follow_cholesky(library, lower);
}

// The rows and columns have been exchanged already. The last pivot of a square matrix may be 0.
template <class Real>
void follow_lu(Library library, View<Real> lu) {
  const Index size = lesser(lu.rows, lu.columns);
  for (Index k = 1; k <= size; ++k) {
    // The last round takes in all that lies beyond the square.
    const bool is_last = k == size;
    const Index done = is_last ? k : k & -k, next = lesser(done, size - k);
    const View<Real> finished = lu.block(k - done, k - done, done, done);
    const View<Real> right = lu.block(k - done, k, done, is_last ? lu.columns - k : next);
    const View<Real> below = lu.block(k, k - done, is_last ? lu.rows - k : next, done);
    solve_triangular(library, kTangents, right, finished.only(kLower), true);
    solve_triangular(library, kTangents, below.transposed(), finished.only(kUpper).transposed());
    add_product(library, kTangents, lu.block(k, k, next, next), -1, below, right);
  }
}

// Below a pivot of 0 the factors have poles, which a determinant multiplies by that pivot. So the pivot's own
// slope is made NaN. With a second such pivot, nothing would notice that either.
template <class Real>
void mark_zero_pivots(View<Real> factors) {
  Index zeros = 0;
  for (Index k = 0; k < lesser(factors.rows, factors.columns); ++k) {
    if (factors.fixed().at(k, k) != 0) continue;
    if (++zeros > 1 && is_active(factors.data))
      stop("the factors of this singular matrix have no derivative");
    Real below = factors(k, k);
    for (Index i = k + 1; i < factors.rows; ++i) below += factors(i, k);
    if (k + 1 < factors.rows) factors(k, k) = graft(Real(0), undefined<Real>() * below);
  }
}

template <class Real>
void follow_pivoted_lu(Library library, View<Real> lu, Swaps swaps) {
  permute(kTangents, lu, swaps);
  follow_lu(library, lu);
  mark_zero_pivots(lu);
}

// L and D are the LU factors of the whole symmetric matrix, with U = D L'.
template <class Real>
void follow_ldlt(Library library, View<Real> lower, Swaps swaps) {
  const Index size = lower.rows;
  const Scratch<Real> lu(size, size);
  clear(kValues, lu);
  add(kBoth, lu.only(kLower), 1, lower);
  add_elementwise(kValues, lu.only(kAbove), 1, lower.transposed().fixed(),
                  lower.diagonal().repeated(size).fixed());
  add(kTangents, lu.only(kAbove), 1, lower.transposed());
  permute(kTangents, lu, swaps);
  permute(kTangents, lu.transposed(), swaps);
  follow_lu(library, lu);
  mark_zero_pivots(lu);
  assign(kTangents, lower, lu);
}

// `a` is the tall matrix itself. R' is the Cholesky factor of a' a, but for its signs. The reflectors are the
// lower LU factor of 1 - Q, whose upper one has tau on its diagonal.
template <class Real>
void follow_qr(Library library, View<Real> qr, const Real* tau, View<Real> a) {
  const Index size = qr.columns;
  const View<Real> triangle = qr.top(size).only(kUpper);
  clear(kTangents, qr);
  add_product(library, kTangents, triangle, 1, a.transposed(), a);
  follow_cholesky(library, triangle.transposed());

  const Scratch<Real> lu(qr.rows, size);
  clear(kValues, lu);
  add(kBoth, lu, -1, a);
  solve_triangular(library, kBoth, lu.transposed(), triangle.transposed());
  // Where no reflection was needed, the neighbours' is along an axis. That changes only the sign of a column
  // of Q.
  const auto is_left_out = [=](Index k) { return detach(tau[k]) == 0 && k + 1 < qr.rows; };
  for (Index k = 0; k < size; ++k) {
    if (is_left_out(k)) scale(kBoth, lu.block(0, k, qr.rows, 1), -1);
    lu(k, k) += 1;
  }
  solve_fixed(library, kValues, lu.top(size), qr.top(size).only(kLower), true);
  assign(kValues, lu.only(kBelow), qr);
  follow_lu(library, lu);
  add(kTangents, qr.only(kBelow), 1, lu);
}

}  // namespace stand_in
}  // namespace gradsmith
