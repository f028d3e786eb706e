// What the rules of linear algebra compute on values alone, with no library.
#ifndef GRADSMITH_MATRIX_ROUTINES_H
#define GRADSMITH_MATRIX_ROUTINES_H

#include "matrix_maps.h"

namespace gradsmith {
namespace routine {

template <class Real>
struct PlainLoops {
  static const matrix::Library<Real> table;
  static const void* const library;
};
template <class Real>
const matrix::Library<Real> PlainLoops<Real>::table = {nullptr, nullptr};
template <class Real>
const void* const PlainLoops<Real>::library = &table;

template <class Real>
Real resolution(const Real* values, long count) {
  return count > 0 ? matrix::closeness<Real>() * std::max(std::fabs(values[0]), std::fabs(values[count - 1]))
                   : Real(0);
}

// Reflects the columns from `first` on, in a mirror that lies along no axis.
template <class Real>
void mirror(Real* vectors, long rows, long first, long count) {
  const auto normal = [](long k) {
    return static_cast<Real>(1.5 + std::sin(2.3 * static_cast<double>(k) + 0.4));
  };
  Real length = 0;
  for (long k = 0; k < count; ++k) length += normal(k) * normal(k);
  matrix::Room<Real> room(rows);
  Real* const along = room.zeros(rows, 1).data;
  for (int is_second_pass = 0; is_second_pass < 2; ++is_second_pass) {
    for (long k = 0; k < count; ++k) {
      Real *const column = vectors + (first + k) * rows, weight = normal(k);
      for (long i = 0; i < rows; ++i)
        is_second_pass ? column[i] -= 2 * weight / length * along[i] : along[i] += weight * column[i];
    }
  }
}

template <class Real>
void turn_repeated(Real* values, long count, Real* vectors, long rows, Real* others, long other_rows) {
  const Real epsilon = std::numeric_limits<Real>::epsilon();
  for (long first = 0, end; first < count; first = end) {
    for (end = first + 1; end < count && matrix::are_same(values[end], values[first]);) ++end;
    if (end - first == 1) continue;
    mirror(vectors, rows, first, end - first);
    mirror(others, other_rows, first, end - first);
    // Those that only rounding has parted get equal adjoints.
    for (long k = first + 1; k < end; ++k)
      if (std::fabs(values[k] - values[first]) <= 32 * epsilon * std::fabs(values[first]))
        values[k] = values[first];
  }
  // A singular value of exactly 0 would hide that the result uses its left vector.
  for (long k = 1; k < count && other_rows > 0; ++k)
    if (values[k] == 0 && (rows > other_rows || k + 1 < count || values[k - 1] < epsilon * values[0]))
      values[k] = std::min(values[k - 1], epsilon * epsilon * values[0]);
}

// A pivot is 0 if it is lost in the rounding of what was subtracted from it, whatever the scales of rows and
// columns.
template <class Real>
bool factor_lu(Real* data, long size, int* swaps) {
  const auto a = matrix::View<Real>::of(data, size, size, 1, size);
  matrix::Room<Real> room(size);
  Real* const scales = room.zeros(size, 1).data;
  for (long j = 0; j < size; ++j)
    for (long i = 0; i < size; ++i) scales[i] = std::max(scales[i], std::fabs(a(i, j)));
  for (long k = 0; k < size; ++k) {
    long best = k;
    for (long i = k + 1; i < size; ++i)
      if (std::fabs(a(i, k)) / scales[i] > std::fabs(a(best, k)) / scales[best]) best = i;
    swaps[k] = static_cast<int>(best);
    std::swap(scales[k], scales[best]);
    for (long j = 0; j < size; ++j) std::swap(a(k, j), a(best, j));
    Real subtracted = 0;
    for (long j = 0; j < k; ++j) subtracted += std::fabs(a(k, j) * a(j, k));
    if (!matrix::is_finite(a(k, k)) ||
        std::fabs(a(k, k)) <= 8 * std::numeric_limits<Real>::epsilon() * subtracted)
      return false;
    // Residuals are often banded.
    long end = size;
    while (end > k + 1 && a(end - 1, k) == 0) --end;
    for (long i = k + 1; i < end; ++i) a(i, k) /= a(k, k);
    for (long j = k + 1; j < size; ++j) {
      const Real factor = a(k, j);
      for (long i = k + 1; factor != 0 && i < end; ++i) a(i, j) -= a(i, k) * factor;
    }
  }
  return true;
}

template <class Real>
void invert_column(const void* operations, const void* solver, long rows, Real* column) {
  static_cast<const matrix::SolverOperations<Real>*>(operations)
      ->solve(solver, matrix::View<Real>::of(column, rows, 1, 1, rows));
}

}  // namespace routine
}  // namespace gradsmith

#endif
