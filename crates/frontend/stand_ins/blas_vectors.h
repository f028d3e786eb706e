// Level 1 of BLAS, and the banded and packed routines of level 2. They are plain loops, which no library
// would beat.
#include "blas_arguments.h"

namespace gradsmith {
namespace stand_in {

template <class Sum, class Real>
Sum dot(int n, const Real* x, int incx, const Real* y, int incy) {
  const View<Real> one = vector_of(x, n, incx), other = vector_of(y, n, incy);
  Sum sum = 0;
  for (Index i = 0; i < n; ++i) sum += Sum(one(i)) * Sum(other(i));
  return sum;
}

// Libraries disagree on steps that are not positive: some give 0. `ask` calls the one that is linked.
template <class Real, class Ask>
Real nrm2(int n, const Real* x, int incx, Ask ask) {
  const Real ones[2] = {1, 1};
  if (incx <= 0 && ask(lesser(n, 2), ones, incx < 0 ? -1 : 0) == 0) return 0;
  const View<Real> own = vector_of(x, n, incx);
  Real largest = 0, sum = 0;
  for (Index i = 0; i < n; ++i)
    if (magnitude(own.fixed().at(i)) > largest) largest = magnitude(own.fixed().at(i));
  const Real unit = largest > 0 && largest < Real(__builtin_inf()) ? largest : Real(1);
  for (Index i = 0; i < n; ++i) sum += (own(i) / unit) * (own(i) / unit);
  // Its square is smooth there, and would get the second derivative 0.
  if (order() > 1 && n > 0 && is_active(sum) && !(largest > 0))
    stop("nrm2 has no second derivative at a vector of zeros; for its square, use dot");
  return unit * root(sum);
}

template <class Real>
Real asum(int n, const Real* x, int incx) {
  Real sum = 0;
  for (Index i = 0; i < (incx > 0 ? n : 0); ++i) sum += magnitude(x[i * incx]);
  return sum;
}

// It counts from 1, and is 0 if there is nothing.
template <class Real>
int iamax(int n, const Real* x, int incx) {
  if (n < 1 || incx < 1) return 0;
  Index best = 0;
  for (Index i = 1; i < n; ++i)
    if (magnitude(x[i * incx]) > magnitude(x[best * incx])) best = i;
  return int(best) + 1;
}

template <class Real>
void axpy(int n, Real alpha, const Real* x, int incx, Real* y, int incy) {
  if (detach(alpha) == 0 && !is_active(alpha)) return;
  const View<Real> from = vector_of(x, n, incx), to = vector_of(y, n, incy);
  for (Index i = 0; i < n; ++i) to(i) += alpha * from(i);
}

// At 0 the old values are not read, but they are the slope in the factor.
template <class Real>
Real scaled(Real factor, Real value) {
  return graft(detach(factor) == 0 ? Real(0) : factor * value, factor * value);
}

template <class Real>
void scal(int n, Real alpha, Real* x, int incx) {
  for (Index i = 0; i < (incx > 0 ? n : 0); ++i) x[i * incx] = scaled(alpha, x[i * incx]);
}

template <class Real>
void copy(int n, const Real* x, int incx, Real* y, int incy) {
  const View<Real> from = vector_of(x, n, incx), to = vector_of(y, n, incy);
  for (Index i = 0; i < n; ++i) to(i) = from(i);
}

template <class Real, class Change>
void change_pairs(int n, Real* x, int incx, Real* y, int incy, Change change) {
  const View<Real> one = vector_of(x, n, incx), other = vector_of(y, n, incy);
  for (Index i = 0; i < n; ++i) change(one(i), other(i), one(i), other(i));
}

template <class Real>
void swap(int n, Real* x, int incx, Real* y, int incy) {
  change_pairs(n, x, incx, y, incy, [](Real& one, Real& other, Real p, Real q) { one = q, other = p; });
}

template <class Real>
void rot(int n, Real* x, int incx, Real* y, int incy, Real c, Real s) {
  change_pairs(n, x, incx, y, incy,
               [=](Real& one, Real& other, Real p, Real q) { one = c * p + s * q, other = c * q - s * p; });
}

// The first number of `h` says which of the other four are stored.
template <class Real>
void rotm(int n, Real* x, int incx, Real* y, int incy, const Real* h) {
  const Real form = detach(h[0]);
  if (form == -2) return;
  const Real h11 = form == 0 ? Real(1) : h[1], h21 = form > 0 ? Real(-1) : h[2];
  const Real h12 = form > 0 ? Real(1) : h[3], h22 = form == 0 ? Real(1) : h[4];
  change_pairs(n, x, incx, y, incy, [=](Real& one, Real& other, Real p, Real q) {
    one = h11 * p + h12 * q, other = h21 * p + h22 * q;
  });
}

template <class Real>
void rotg(Real* a, Real* b, Real* c, Real* s) {
  const Real x = *a, y = *b, unit = magnitude(detach(x)) + magnitude(detach(y));
  if (unit == 0) {
    const Real none = graft(Real(0), undefined<Real>() * (x + Real(1.618) * y));
    *a = *b = *s = none, *c = 1 + none;
    return;
  }
  const bool is_flat = magnitude(x) > magnitude(y);
  const Real length = unit * root((x / unit) * (x / unit) + (y / unit) * (y / unit));
  const Real r = detach(is_flat ? x : y) < 0 ? -length : length, cosine = x / r, sine = y / r;
  *a = r, *c = cosine, *s = sine;
  *b = is_flat ? sine : detach(cosine) != 0 ? 1 / cosine : graft(Real(1), undefined<Real>() * cosine);
}

// Finds the `h` of `rotm` that clears y, where the vector is weighted by the roots of d1 and d2.
template <class Real>
void rotmg(Real* d1, Real* d2, Real* x, Real y, Real* h) {
  const Real one = *d1, other = *d2, p = one * *x, q = other * y;
  const bool keeps_order = magnitude(p * *x) > magnitude(q * y);
  const Real first = keeps_order ? -y / *x : p / q, second = keeps_order ? q / p : *x / y;
  const Real growth = keeps_order ? 1 - first * second : 1 + first * second;
  *d1 = (keeps_order ? one : other) / growth, *d2 = (keeps_order ? other : one) / growth;
  *x = (keeps_order ? *x : y) * growth;
  h[0] = keeps_order ? 0 : 1, h[keeps_order ? 2 : 1] = first, h[keeps_order ? 3 : 4] = second;
  const auto is_usual = [](Real weight) {
    return detach(weight) > Real(6e-8) && detach(weight) < Real(1.6e7);
  };
  if (detach(q) == 0 || !is_usual(*d1) || !is_usual(*d2))
    stop("libraries disagree on what `rotmg` gives for a y of 0, or for weights that it must rescale");
}

// A matrix that is stored as a band or as a packed triangle. Column j has the rows from `first` to `end`.
template <class Real>
struct Compact {
  Real* data;
  Index rows, columns, below, above, leading;
  bool is_packed;

  Index first(Index j) const { return greater(0, j - above); }
  Index end(Index j) const { return lesser(rows, j + below + 1); }
  Real& operator()(Index i, Index j) const {
    const Index start = !is_packed   ? above + j * (leading - 1)
                        : below == 0 ? j * (j + 1) / 2
                                     : j * (2 * rows - j - 1) / 2;
    return data[start + i];
  }
};

// What is stored by rows is the transpose, by columns. A packed one has no leading dimension.
template <class Real>
Compact<Real> compact_triangle(int layout, int uplo, int n, int width, const Real* a, int lda) {
  const bool is_upper = (uplo == kUpperHalf) != (layout == kRowMajor);
  return {const_cast<Real*>(a), n, n, is_upper ? 0 : width, is_upper ? width : 0, lda, lda == 0};
}

template <class Real>
void scale_vector(View<Real> y, Real beta) {
  for (Index i = 0; i < y.rows; ++i) y(i) = scaled(beta, y(i));
}

template <class Real>
void gbmv(int layout, int trans, int m, int n, int kl, int ku, Real alpha, const Real* a, int lda,
          const Real* x, int incx, Real beta, Real* y, int incy) {
  if (m <= 0 || n <= 0) return;
  const bool by_rows = layout == kRowMajor, is_transposed = transposes(trans) != by_rows;
  const Compact<Real> own = {const_cast<Real*>(a),
                             by_rows ? n : m,
                             by_rows ? m : n,
                             by_rows ? ku : kl,
                             by_rows ? kl : ku,
                             lda,
                             false};
  const View<Real> from = vector_of(x, transposes(trans) ? m : n, incx),
                   to = vector_of(y, transposes(trans) ? n : m, incy);
  scale_vector(to, beta);
  for (Index j = 0; j < own.columns; ++j) {
    const Index end = own.end(j);
    for (Index i = own.first(j); i < end; ++i)
      to(is_transposed ? j : i) += scaled(alpha, own(i, j) * from(is_transposed ? i : j));
  }
}

template <class Real>
void sbmv(int layout, int uplo, int n, int k, Real alpha, const Real* a, int lda, const Real* x, int incx,
          Real beta, Real* y, int incy) {
  const Compact<Real> own = compact_triangle(layout, uplo, n, k, a, lda);
  const View<Real> from = vector_of(x, n, incx), to = vector_of(y, n, incy);
  scale_vector(to, beta);
  for (Index j = 0; j < n; ++j) {
    const Index end = own.end(j);
    for (Index i = own.first(j); i < end; ++i) {
      to(i) += scaled(alpha, own(i, j) * from(j));
      if (i != j) to(j) += scaled(alpha, own(i, j) * from(i));
    }
  }
}

// Multiplies by a triangle in place, or by its inverse, which takes the same steps backwards.
template <bool Inverts, class Real>
void apply_triangle(int layout, int uplo, int trans, int diag, int n, int k, const Real* a, int lda, Real* x,
                    int incx) {
  const Compact<Real> own = compact_triangle(layout, uplo, n, k, a, lda);
  const View<Real> y = vector_of(x, n, incx);
  const bool is_transposed = transposes(trans) != (layout == kRowMajor), is_upper = own.below == 0;
  for (Index step = 0; step < n; ++step) {
    const Index j = (is_upper != is_transposed) != Inverts ? step : n - 1 - step;
    const Index first = is_upper ? own.first(j) : j + 1, end = is_upper ? j : own.end(j);
    const Real pivot = diag == kUnit ? Real(1) : own(j, j), old = y(j);
    if (is_transposed) {
      Real sum = 0;
      for (Index i = first; i < end; ++i) sum += own(i, j) * y(i);
      y(j) = Inverts ? (old - sum) / pivot : old * pivot + sum;
    } else {
      const Real weight = Inverts ? -old / pivot : old;
      for (Index i = first; i < end; ++i) y(i) += own(i, j) * weight;
      y(j) = Inverts ? -weight : old * pivot;
    }
  }
}

// a += alpha (x y' + y x'), or with one vector half of that.
template <bool HasTwo, class Real>
void update_packed(int layout, int uplo, int n, Real alpha, const Real* x, int incx, const Real* y, int incy,
                   Real* a) {
  const Compact<Real> own = compact_triangle(layout, uplo, n, n, a, 0);
  const View<Real> one = vector_of(x, n, incx), other = vector_of(y, n, incy);
  for (Index j = 0; j < n; ++j) {
    const Index end = own.end(j);
    for (Index i = own.first(j); i < end; ++i)
      own(i, j) += scaled(alpha, HasTwo ? one(i) * other(j) + other(i) * one(j) : one(i) * one(j));
  }
}

}  // namespace stand_in
}  // namespace gradsmith
