// Products and triangular solves of views, which are cut into the rectangles that a library takes.
#ifndef GRADSMITH_MATRIX_PRODUCTS_H
#define GRADSMITH_MATRIX_PRODUCTS_H

#include "matrix_view.h"

namespace gradsmith {
namespace matrix {

// What the user has linked. Its targets lie by columns, and its factors by columns or by rows. Either may be
// null.
template <class Real>
struct Library {
  // c += alpha a b
  void (*multiply)(View<Real> c, Real alpha, View<Real> a, View<Real> b);
  // x = inverse(t) x, where x may lie by rows too.
  void (*solve)(View<Real> x, View<Real> t, bool is_unit);
};

// In multiplications: below this a call of the library costs more than it saves.
constexpr long kFewProducts = 512;
// The side of a triangle that is not halved again.
constexpr long kLeaf = 24;

inline long half_of(long size) { return (size / 2 + 7) / 8 * 8; }

// `stops` is a `Flow`.
template <class Real>
void multiply_in_loops(View<Real> c, Real alpha, View<Real> a, View<Real> b, int stops = 0) {
  const View<Real> rows = a.transposed();
  for (long j = 0; j < c.columns; ++j) {
    for (long i = c.first_row(j); i < c.end_row(j); ++i) {
      const long first = std::max(rows.first_row(i), b.first_row(j)),
                 end = std::min(rows.end_row(i), b.end_row(j));
      Real sum = 0;
      bool has_term = stops == 0;
      for (long k = first; k < end && stops == 0; ++k) sum += a(i, k) * b(k, j);
      for (long k = first; k < end && stops != 0; ++k)
        if (!((stops & kFirstStops) && a(i, k) == 0) && !((stops & kSecondStops) && b(k, j) == 0))
          sum += a(i, k) * b(k, j), has_term = true;
      if (has_term) c(i, j) += alpha * sum;
    }
  }
}

// Each column of the target gets multiples of a's columns.
template <class Real>
void multiply_by_columns(View<Real> c, Real alpha, View<Real> a, View<Real> b) {
  for (long j = 0; j < c.columns; ++j) {
    for (long k = b.first_row(j); k < b.end_row(j); ++k) {
      const long first = std::max(c.first_row(j), a.first_row(k)), end = std::min(c.end_row(j), a.end_row(k));
      Real* const to = c.data + j * c.across;
      const Real *const from = a.data + k * a.across, factor = alpha * b(k, j);
      for (long i = first; i < end; ++i) to[i] += factor * from[i];
    }
  }
}

// A view that the library cannot take is copied, with zeros where it has no element.
template <class Real>
class Packed {
 public:
  // A target starts at 0.
  Packed(View<Real> x, bool may_be_by_rows, bool is_target = false)
      : is_fit_(x.is_full() && (x.is_by_columns() || (may_be_by_rows && x.transposed().is_by_columns()))),
        room_(is_fit_ ? 0 : x.rows * x.columns),
        view(is_fit_ ? x.whole() : room_.zeros(x.rows, x.columns)) {
    if (!is_fit_ && !is_target) copy(View<Real>{view.data, x.rows, x.columns, 1, x.rows, x.low, x.high}, x);
  }

  bool is_copy() const { return !is_fit_; }

 private:
  bool is_fit_;
  Room<Real> room_;

 public:
  const View<Real> view;
};

template <class Real>
void multiply(const Library<Real>& library, View<Real> c, Real alpha, View<Real> a, View<Real> b) {
  if (c.is_empty() || a.is_empty() || b.is_empty()) return;
  if (c.is_by_rows()) return multiply(library, c.transposed(), alpha, b.transposed(), a.transposed());
  const long rows = c.rows, columns = c.columns, depth = a.columns;
  if (rows * columns * depth <= kFewProducts / 8) return multiply_in_loops(c, alpha, a, b);
  const bool is_small = depth == 1 || rows * columns * depth <= kFewProducts || !library.multiply;
  if (is_small && c.down == 1 && a.down == 1) return multiply_by_columns(c, alpha, a, b);
  if ((is_small && depth > 1) || !library.multiply) return multiply_in_loops(c, alpha, a, b);

  const long tall = c.is_full() && a.is_full() ? 0 : c.rows,
             wide = c.is_full() && b.is_full() ? 0 : c.columns;
  const long deep = a.is_full() && b.is_full() ? 0 : depth, longest = std::max(std::max(tall, wide), deep);
  if (longest > kLeaf) {
    for (long start = 0, size = half_of(longest); start < longest; start += size, size = longest - size) {
      if (longest == tall)
        multiply(library, c.rows_from(start, size), alpha, a.rows_from(start, size), b);
      else if (longest == wide)
        multiply(library, c.columns_from(start, size), alpha, a, b.columns_from(start, size));
      else
        multiply(library, c, alpha, a.columns_from(start, size), b.rows_from(start, size));
    }
    return;
  }
  const Packed<Real> target(c, false, true), first(a, depth > 1), second(b, columns > 1);
  if (depth == 1)
    multiply_by_columns(target.view, alpha, first.view, second.view);
  else
    library.multiply(target.view, alpha, first.view, second.view);
  if (target.is_copy()) add(c, target.view);
}

// Whichever is smaller, the product or its factors, is looked through for what is not finite.
template <class Real>
void multiply(const Library<Real>& library, View<Real> c, Real alpha, View<Real> a, View<Real> b, int stops) {
  if (alpha == 0 || c.is_empty()) return;
  if (stops == 0) return multiply(library, c, alpha, a, b);
  if (4 * c.rows * c.columns < a.columns * (c.rows + c.columns)) {
    Room<Real> room(c.rows * c.columns);
    room.zeros(c.rows, c.columns);
    const View<Real> product = {room.get(), c.rows, c.columns, 1, c.rows, c.low, c.high};
    multiply(library, product, alpha, a, b);
    if (is_finite(product)) return add(c, product);
  } else if (is_finite(alpha) && is_finite(a) && is_finite(b)) {
    return multiply(library, c, alpha, a, b);
  }
  multiply_in_loops(c, alpha, a, b, stops & (kFirstStops | kSecondStops));
}

template <class Real>
void solve_in_loops(View<Real> x, View<Real> t, bool is_unit, bool zeros_stop) {
  for (long j = 0; j < x.columns; ++j) {
    for (long step = 0; step < x.rows; ++step) {
      const long k = t.low >= 0 ? step : x.rows - 1 - step;
      if (zeros_stop && x(k, j) == 0) continue;
      const Real known = is_unit ? x(k, j) : x(k, j) /= t(k, k);
      for (long i = t.low >= 0 ? k + 1 : 0, end = t.low >= 0 ? x.rows : k; i < end; ++i)
        if (!zeros_stop || t(i, k) != 0) x(i, j) -= t(i, k) * known;
    }
  }
}

// Several columns at a time, side by side, so that the compiler can give each a lane.
template <class Real>
void solve_leaf(View<Real> x, View<Real> t, bool is_unit) {
  constexpr long kWidth = 16;
  // An upper triangle is a lower one backwards.
  const long size = x.rows, last = t.low >= 0 ? 0 : size - 1, sign = t.low >= 0 ? 1 : -1;
  x = View<Real>::of(&x(last, 0), size, x.columns, sign * x.down, x.across);
  t = View<Real>::of(&t(last, last), size, size, sign * t.down, sign * t.across);
  Real known[kLeaf][kWidth];
  for (long start = 0; start < x.columns; start += kWidth) {
    const long width = std::min(+kWidth, x.columns - start);
    for (long i = 0; i < size; ++i) {
      Real rest[kWidth] = {};
      for (long j = 0; j < width; ++j) rest[j] = x(i, start + j);
      for (long k = 0; k < i; ++k) {
        const Real factor = t(i, k);
        for (long j = 0; j < kWidth; ++j) rest[j] -= factor * known[k][j];
      }
      const Real pivot = is_unit ? Real(1) : t(i, i);
      for (long j = 0; j < kWidth; ++j) known[i][j] = rest[j] / pivot;
      for (long j = 0; j < width; ++j) x(i, start + j) = known[i][j];
    }
  }
}

template <class Real>
void solve(const Library<Real>& library, View<Real> x, View<Real> t, bool is_unit) {
  const long size = x.rows;
  const auto is_fit = [](View<Real> own) { return own.is_by_columns() || own.transposed().is_by_columns(); };
  if (x.is_empty()) return;
  if (size <= kLeaf && x.columns < 4) return solve_in_loops(x, t, is_unit, false);
  if (library.solve && size * size * x.columns > 2 * kFewProducts && is_fit(x) && is_fit(t))
    return library.solve(x, t, is_unit);
  if (size <= kLeaf) return solve_leaf(x, t, is_unit);
  const long half = half_of(size), first = t.low >= 0 ? 0 : size - half, second = t.low >= 0 ? half : 0;
  solve(library, x.rows_from(first, half), t.block(first, first, half, half), is_unit);
  multiply(library, x.rows_from(second, size - half), Real(-1), t.block(second, first, size - half, half),
           x.rows_from(first, half));
  solve(library, x.rows_from(second, size - half), t.block(second, second, size - half, size - half),
        is_unit);
}

// Runs `quickly`, and if that leaves what is not finite, starts again and runs `carefully`.
template <class Real, class Quick, class Careful>
void with_second_try(View<Real> x, Quick quickly, Careful carefully) {
  Room<Real> room(x.size());
  const View<Real> before = x.compact(room.get());
  copy(before, x);
  quickly();
  if (is_finite(x)) return;
  copy(x, before);
  carefully();
}

template <class Real>
void solve(const Library<Real>& library, View<Real> x, View<Real> t, bool is_unit, bool zeros_stop) {
  if (!zeros_stop) return solve(library, x, t, is_unit);
  if (x.rows * x.rows * x.columns <= kFewProducts / 8) return solve_in_loops(x, t, is_unit, true);
  with_second_try(x, [&] { solve(library, x, t, is_unit); }, [&] { solve_in_loops(x, t, is_unit, true); });
}

}  // namespace matrix
}  // namespace gradsmith

#endif
