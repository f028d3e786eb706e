// Strided views of matrices, and the loops over their elements.
#ifndef GRADSMITH_MATRIX_VIEW_H
#define GRADSMITH_MATRIX_VIEW_H

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <memory>

namespace gradsmith {
namespace matrix {

// The bits of a primitive's first argument. Where zeros stop, a 0 gives 0 even with what is not finite.
enum Flow { kValues = 1, kFirstStops = 4, kSecondStops = 8, kScaleStops = 16, kAnyStops = 28 };

template <class Real>
struct View {
  static constexpr long kFar = 1L << 60;

  // A part is 0 for all, 1 for the lower triangle, 2 for that without the diagonal, and negative for the
  // upper ones.
  static View of(const Real* data, long rows, long columns, long down, long across, int part = 0) {
    return {const_cast<Real*>(data),       rows, columns, down, across, part > 0 ? part - 1 : -kFar,
            part < 0 ? part + 1 : kFar + 0};
  }

  Real& operator()(long i, long j) const { return data[i * down + j * across]; }
  long first_row(long j) const { return std::max(0L, j + low); }
  long end_row(long j) const { return std::min(rows, j + high + 1); }
  bool is_empty() const { return rows <= 0 || columns <= 0 || low >= rows || high <= -columns; }
  bool is_full() const { return low <= 1 - columns && high >= rows - 1; }
  bool is_by_rows() const { return columns > 1 && (rows == 1 || std::labs(across) < std::labs(down)); }
  // As BLAS wants it.
  bool is_by_columns() const { return (down == 1 || rows == 1) && (columns == 1 || across >= rows); }
  long leading() const { return columns == 1 ? rows : across; }

  View transposed() const { return {data, columns, rows, across, down, -high, -low}; }
  View transposed_if(bool is_so) const { return is_so ? transposed() : *this; }
  View block(long i, long j, long height, long width) const {
    return {data + i * down + j * across, height, width, down, across, low - i + j, high - i + j};
  }
  View rows_from(long i, long height) const { return block(i, 0, height, columns); }
  View columns_from(long j, long width) const { return block(0, j, rows, width); }
  View whole() const { return of(data, rows, columns, down, across); }
  View at(const Real* other) const {
    return {const_cast<Real*>(other), rows, columns, down, across, low, high};
  }

  // What a compact copy has room for. A step of 0 stays 0.
  long size() const { return (down == 0 ? 1 : rows) * (across == 0 ? 1 : columns); }
  View compact(Real* room) const {
    if (is_by_rows()) return transposed().compact_by_columns(room).transposed();
    return compact_by_columns(room);
  }
  View compact_by_columns(Real* room) const {
    return {room, rows, columns, down != 0, across == 0 ? 0 : down == 0 ? 1 : rows, low, high};
  }

  Real* data;
  long rows, columns, down, across;
  // It holds the elements with low <= i - j <= high.
  long low, high;
};

// Visits the elements of the first view, in the order of its memory, with those of the others.
template <class Real, class Visit>
void for_each(View<Real> x, View<Real> a, View<Real> b, Visit visit) {
  if (x.is_by_rows() && x.across != 0) x = x.transposed(), a = a.transposed(), b = b.transposed();
  for (long j = 0; j < x.columns; ++j) {
    const long first = x.first_row(j), end = x.end_row(j);
    Real *const own = x.data + j * x.across, *const one = a.data + j * a.across,
                *const other = b.data + j * b.across;
    if (x.down == 1 && a.down == 1 && b.down == 0) {
      const Real same = *other;
      for (long i = first; i < end; ++i) visit(own[i], one[i], same);
    } else if (x.down == 1 && a.down == 1 && b.down == 1) {
      for (long i = first; i < end; ++i) visit(own[i], one[i], other[i]);
    } else {
      for (long i = first; i < end; ++i) visit(own[i * x.down], one[i * a.down], other[i * b.down]);
    }
  }
}

template <class Real>
void copy(View<Real> to, View<Real> from) {
  for_each(to, from, from, [](Real& own, Real value, Real) { own = value; });
}

template <class Real>
void add(View<Real> to, View<Real> from) {
  for_each(to, from, from, [](Real& own, Real value, Real) { own += value; });
}

template <class Real>
void fill(View<Real> to, Real value) {
  for_each(to, to, to, [=](Real& own, Real, Real) { own = value; });
}

// By the bits, so that -ffast-math leaves it alone.
inline bool is_finite(double x) {
  std::uint64_t bits;
  std::memcpy(&bits, &x, sizeof bits);
  return (~bits >> 52 & 0x7ff) != 0;
}
inline bool is_finite(float x) {
  std::uint32_t bits;
  std::memcpy(&bits, &x, sizeof bits);
  return (~bits >> 23 & 0xff) != 0;
}
inline bool is_finite(long double x) { return std::isfinite(x); }

template <class Real, class Test>
bool all_of(View<Real> x, Test test) {
  x = x.transposed_if(x.is_by_rows());
  for (long j = 0; j < x.columns; ++j) {
    const Real* const own = x.data + j * x.across;
    const long first = x.first_row(j), end = x.end_row(j);
    long failures = 0;
    if (x.down == 1)
      for (long i = first; i < end; ++i) failures += !test(own[i]);
    else
      for (long i = first; i < end; ++i) failures += !test(own[i * x.down]);
    if (failures != 0) return false;
  }
  return true;
}

template <class Real>
bool is_finite(View<Real> x) {
  return all_of(x, [](Real value) { return is_finite(value); });
}

template <class Real>
bool is_zero(View<Real> x) {
  return all_of(x, [](Real value) { return (value == 0) & is_finite(value); });
}

// Room for some numbers until the end of a scope.
template <class Real>
class Room {
 public:
  explicit Room(long size) : large_(size > kSmall ? new Real[static_cast<std::size_t>(size)] : nullptr) {}
  Real* get() { return large_ ? large_.get() : small_; }
  View<Real> by_columns(long rows, long columns) { return View<Real>::of(get(), rows, columns, 1, rows); }
  View<Real> zeros(long rows, long columns) {
    std::fill_n(get(), rows * columns, Real(0));
    return by_columns(rows, columns);
  }

 private:
  static constexpr long kSmall = 256;
  std::unique_ptr<Real[]> large_;
  Real small_[kSmall];
};

}  // namespace matrix
}  // namespace gradsmith

#endif
