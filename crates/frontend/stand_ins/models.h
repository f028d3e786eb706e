// The primitives, as plain loops. These are what the analyses read, and what is differentiated where the
// library cannot answer. The runtime's gradsmith/primitives.h has a function with the signature of each.
//
// An array is its address, the steps between its rows and between its columns, and for some a `Part`.
#include "intrinsics.h"

namespace gradsmith {
namespace routine {

// Two neighbours among sorted eigenvalues are as good as equal if they differ by this part of the largest.
template <class Real>
Real resolution(const Real* values, long count) noexcept;

template <class Real>
void invert_column(const void* operations, const void* solver, long rows, Real* column) noexcept;

}  // namespace routine

namespace stand_in {

// What a primitive changes. Its tangents are those of the whole operation, even where the values stay.
enum : int { kValues = 1, kTangents = 2, kBoth = 3 };

// Which elements of an array count. Transposing changes the sign.
enum : int { kAll = 0, kLower = 1, kBelow = 2, kUpper = -1, kAbove = -2 };

inline Index first_row(int part, Index column) { return part > 0 ? column + part - 1 : 0; }
inline Index end_row(int part, Index column, Index rows) {
  return part < 0 ? lesser(column + part + 2, rows) : rows;
}

template <class Real>
void put(int flow, Real* place, Real value) {
  const Real old = *place;
  *place = graft(flow & kValues ? value : old, flow & kTangents ? value : old);
}

template <bool IsFixed, class Real>
Real get(const Real* place) {
  return IsFixed ? detach(*place) : *place;
}

}  // namespace stand_in

namespace primitive {

using namespace stand_in;
using intrinsic::detach;

// c += alpha a b
template <class Real, bool IsFixedA, bool IsFixedB>
void product(int flow, const void*, long rows, long columns, long depth, Real alpha, Real* c, long c_down,
             long c_across, int c_part, const Real* a, long a_down, long a_across, int a_part, const Real* b,
             long b_down, long b_across, int b_part) noexcept {
  if (detach(alpha) == 0 && !is_active(alpha)) return;
  for (Index j = 0; j < columns; ++j) {
    const Index end_i = end_row(c_part, j, rows);
    for (Index i = first_row(c_part, j); i < end_i; ++i) {
      const Index end_k = lesser(end_row(-a_part, i, depth), end_row(b_part, j, depth));
      Real sum = 0;
      for (Index k = greater(first_row(-a_part, i), first_row(b_part, j)); k < end_k; ++k)
        sum += get<IsFixedA>(a + i * a_down + k * a_across) * get<IsFixedB>(b + k * b_down + j * b_across);
      Real* const place = c + i * c_down + j * c_across;
      put(flow, place, *place + graft(detach(alpha) == 0 ? Real(0) : alpha * sum, alpha * sum));
    }
  }
}

// c += alpha a b, element by element. A step of 0 repeats a factor, and adds up in the target.
template <class Real, bool IsFixedA, bool IsFixedB>
void elementwise(int flow, long rows, long columns, int part, Real alpha, Real* c, long c_down, long c_across,
                 const Real* a, long a_down, long a_across, const Real* b, long b_down,
                 long b_across) noexcept {
  for (Index j = 0; j < columns; ++j) {
    const Index end = end_row(part, j, rows);
    for (Index i = first_row(part, j); i < end; ++i) {
      const Real term =
          get<IsFixedA>(a + i * a_down + j * a_across) * get<IsFixedB>(b + i * b_down + j * b_across);
      Real* const place = c + i * c_down + j * c_across;
      put(flow, place, *place + alpha * term);
    }
  }
}

// x *= a, element by element. Where a is 0, x is not read.
template <class Real>
void scale(int flow, long rows, long columns, int part, Real* x, long x_down, long x_across, const Real* a,
           long a_down, long a_across) noexcept {
  for (Index j = 0; j < columns; ++j) {
    const Index end = end_row(part, j, rows);
    for (Index i = first_row(part, j); i < end; ++i) {
      const Real factor = detach(a[i * a_down + j * a_across]);
      Real* const place = x + i * x_down + j * x_across;
      put(flow, place, factor == 0 ? Real(0) : *place * factor);
    }
  }
}

// x = inverse(t) x, for a triangle t.
template <class Real>
void solve(int flow, const void*, long rows, long columns, bool is_unit, Real* x, long x_down, long x_across,
           const Real* t, long t_down, long t_across, int t_part) noexcept {
  for (Index j = 0; j < columns; ++j) {
    for (Index step = 0; step < rows; ++step) {
      const Index i = t_part > 0 ? step : rows - 1 - step, first = t_part > 0 ? 0 : i + 1;
      Real* const place = x + i * x_down + j * x_across;
      Real rest = *place;
      for (Index k = first; k < first + step; ++k)
        rest -= detach(t[i * t_down + k * t_across]) * x[k * x_down + j * x_across];
      put(flow, place, is_unit ? rest : rest / detach(t[i * t_down + i * t_across]));
    }
  }
}

// Exchanges row i of x with row swaps[i] - base, for each i in turn.
template <class Real>
void permute(int flow, long rows, long columns, Real* x, long x_down, long x_across, const int* swaps,
             long count, int base, bool is_backwards) noexcept {
  for (Index step = 0; step < count; ++step) {
    const Index i = is_backwards ? count - 1 - step : step, other = swaps[i] - base;
    for (Index j = 0; j < (other == i ? 0 : columns); ++j) {
      const Real own = x[i * x_down + j * x_across], others = x[other * x_down + j * x_across];
      put(flow, x + i * x_down + j * x_across, others);
      put(flow, x + other * x_down + j * x_across, own);
    }
  }
}

// Applies the Householder reflections 1 - tau[k] w w' in turn, where w is 1 in row k and v's column k below.
template <class Real>
void reflect(int flow, const void*, long rows, long columns, long count, bool is_backwards, Real* x,
             long x_down, long x_across, const Real* v, long v_down, long v_across,
             const Real* tau) noexcept {
  for (Index step = 0; step < count; ++step) {
    const Index k = is_backwards ? count - 1 - step : step;
    for (Index j = 0; j < columns; ++j) {
      Real* const column = x + j * x_across;
      Real along = column[k * x_down];
      for (Index i = k + 1; i < rows; ++i) along += detach(v[i * v_down + k * v_across]) * column[i * x_down];
      along *= detach(tau[k]);
      put(flow, column + k * x_down, column[k * x_down] - along);
      for (Index i = k + 1; i < rows; ++i)
        put(flow, column + i * x_down, column[i * x_down] - along * detach(v[i * v_down + k * v_across]));
    }
  }
}

// Divides x(i, j) by values[j] - values[i], off the diagonal. Where two values repeat there is no quotient. A
// 0 may then hide one that matters, which only the library's reverse sweep can tell: so here that `stops`.
template <class Real>
void over_gaps(int flow, long rows, Real least, bool stops, Real* x, const Real* values) noexcept {
  for (Index j = 0; j < rows; ++j) {
    for (Index i = 0; i < rows; ++i) {
      if (i == j) continue;
      const Real gap = detach(values[j]) - detach(values[i]);
      const bool repeats = magnitude(gap) <= detach(least);
      if (repeats && stops)
        stop("eigenvectors and singular vectors have no derivative where their values repeat");
      put(flow, x + i + j * rows, x[i + j * rows] * (repeats ? undefined<Real>() : 1 / gap));
    }
  }
}

// x = inverse(a) x, where `solver` is one of Eigen's sparse solvers for a.
template <class Real>
void invert(int flow, const void* operations, const void* solver, long rows, long columns, Real* x,
            long x_down, long x_across) noexcept {
  Real* const unit = static_cast<Real*>(__builtin_operator_new(rows * sizeof(Real)));
  Real* const sums = static_cast<Real*>(__builtin_operator_new(rows * columns * sizeof(Real)));
  for (Index i = 0; i < rows * columns; ++i) sums[i] = 0;
  for (Index k = 0; k < rows; ++k) {
    for (Index i = 0; i < rows; ++i) unit[i] = i == k;
    routine::invert_column(operations, solver, rows, unit);
    for (Index j = 0; j < columns; ++j)
      for (Index i = 0; i < rows; ++i) sums[i + j * rows] += unit[i] * x[k * x_down + j * x_across];
  }
  for (Index j = 0; j < columns; ++j)
    for (Index i = 0; i < rows; ++i) put(flow, x + i * x_down + j * x_across, sums[i + j * rows]);
  __builtin_operator_delete(sums);
  __builtin_operator_delete(unit);
}

}  // namespace primitive
}  // namespace gradsmith
