// The linear maps of views other than products and solves.
#ifndef GRADSMITH_MATRIX_MAPS_H
#define GRADSMITH_MATRIX_MAPS_H

#include "matrix_products.h"

namespace gradsmith {
namespace matrix {

// `stops` is a `Flow`.
template <class Real>
void add_elementwise(View<Real> c, Real alpha, View<Real> a, View<Real> b, int stops) {
  if (alpha == 0 && (stops & kScaleStops)) return;
  const bool first = stops & kFirstStops, second = stops & kSecondStops;
  for_each(c, a, b, [=](Real& own, Real one, Real other) {
    const Real term = alpha * (one * other);
    own += (first & (one == 0)) | (second & (other == 0)) ? Real(0) : term;
  });
}

template <class Real>
void scale(View<Real> x, View<Real> a, bool zeros_stop) {
  if (x.is_empty()) return;
  if (a.down == 0 && a.across == 0 && *a.data == 0) return fill(x, Real(0));
  for_each(x, x, a, [=](Real& own, Real value, Real factor) {
    const Real product = value * factor;
    own = (factor == 0) | (zeros_stop & (value == 0)) ? Real(0) : product;
  });
}

template <class Real>
void permute(View<Real> x, const int* swaps, long count, int base, bool is_backwards) {
  // Rows that lie side by side are exchanged whole, and otherwise each column is finished in turn.
  const long width = x.is_by_rows() ? x.columns : 1;
  for (long start = 0; start < x.columns; start += width) {
    for (long step = 0; step < count; ++step) {
      const long i = is_backwards ? count - 1 - step : step, other = swaps[i] - base;
      for (long j = start; j < start + width; ++j) std::swap(x(i, j), x(other, j));
    }
  }
}

template <class Real>
void reflect(const Library<Real>& library, View<Real> x, View<Real> v, const Real* tau, bool is_backwards) {
  Room<Real> room(x.columns);
  for (long step = 0; step < v.columns; ++step) {
    const long k = is_backwards ? v.columns - 1 - step : step, height = x.rows - k - 1;
    if (tau[k] == 0) continue;
    const View<Real> own = x.rows_from(k, 1).transposed(), below = x.rows_from(k + 1, height);
    const View<Real> tail = v.block(k + 1, k, height, 1), along = room.by_columns(x.columns, 1);
    copy(along, own);
    multiply(library, along, Real(1), below.transposed(), tail);
    for (long j = 0; j < x.columns; ++j) own(j, 0) -= tau[k] * along(j, 0);
    multiply(library, below, -tau[k], tail, along.transposed());
  }
}

// The part of a number's size within which another counts as the same.
template <class Real>
Real closeness() {
  const Real third = std::cbrt(std::numeric_limits<Real>::epsilon());
  return third * third;
}

template <class Real>
bool are_same(Real one, Real other) {
  return std::fabs(one - other) <= closeness<Real>() * std::max(std::fabs(one), std::fabs(other));
}

template <class Real>
void over_gaps(View<Real> x, const Real* values, Real least) {
  for (long j = 0; j < x.rows; ++j) {
    for (long i = 0; i < x.rows; ++i) {
      const Real gap = values[j] - values[i];
      if (i != j && x(i, j) != 0)
        x(i, j) = std::fabs(gap) > least ? x(i, j) / gap : std::numeric_limits<Real>::quiet_NaN();
    }
  }
}

// The diagonal holds the adjoints of the values, and the rest those of the angles between their vectors. Two
// vectors of one value have no angle that could be found. That does no harm if the result stays the same as
// they turn, and it takes the values alike: in a basis with nothing special about it, both together show that
// the slope there is 0.
template <class Real>
void over_gaps_transposed(View<Real> x, const Real* values, Real least) {
  const long size = x.rows;
  Room<Real> room(size);
  Real* const sizes = room.get();
  const Real unit = least > 0 ? least / closeness<Real>() : Real(1);
  for (long j = 0; j < size; ++j) {
    sizes[j] = 0;
    for (long i = 0; i < size; ++i)
      sizes[j] = std::max(sizes[j], std::fabs(x(i, j)) * (i == j ? unit : Real(1)));
  }
  for (long j = 0; j < size; ++j) {
    for (long i = 0; i < j; ++i) {
      const Real gap = values[j] - values[i];
      if (std::fabs(gap) > least) {
        x(i, j) /= gap, x(j, i) /= -gap;
        continue;
      }
      const Real noise = 8 * closeness<Real>() * std::max(sizes[i], sizes[j]);
      const bool is_unturned = are_same(values[i], values[j]) ? std::fabs(x(i, j) - x(j, i)) <= noise
                                                              : x(i, j) == 0 && x(j, i) == 0;
      const bool is_harmless = is_unturned && std::fabs(x(i, i) - x(j, j)) * unit <= noise;
      x(i, j) = x(j, i) = is_harmless ? Real(0) : std::numeric_limits<Real>::quiet_NaN();
    }
  }
}

// What `invert` needs of one kind of sparse solver. A kept solver is an object of the runtime's own.
template <class Real>
struct SolverOperations {
  void (*solve)(const void* solver, View<Real> x);
  std::uint64_t (*fingerprint)(const void* solver);
  void* (*keep)(const void* solver);
  void (*solve_transposed)(void* kept, View<Real> x);
  void (*release)(void* kept);
};

}  // namespace matrix
}  // namespace gradsmith

#endif
