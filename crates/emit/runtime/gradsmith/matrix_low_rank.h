// Products with a matrix of adjoints that has a low rank, as a solve with few right-hand sides leaves it.
#ifndef GRADSMITH_MATRIX_LOW_RANK_H
#define GRADSMITH_MATRIX_LOW_RANK_H

#include "matrix_products.h"

namespace gradsmith {
namespace matrix {

// Cross approximation: s = u v', where that holds for each element to its own rounding.
template <class Real>
class LowRank {
 public:
  static constexpr long kMost = 4;

  // `s` lies by columns.
  explicit LowRank(View<Real> s)
      : s_(s),
        room_((s.rows + s.columns) * kMost),
        u_(View<Real>::of(room_.get(), s.rows, 0, 1, s.rows)),
        v_(View<Real>::of(room_.get() + s.rows * kMost, s.columns, 0, 1, s.columns)) {
    for (long j; (j = first_missed_column()) >= 0;)
      if (u_.columns == kMost || !add_cross(j)) return;
    is_found_ = true;
  }

  // c += alpha s b. Does nothing, and says so, if the rank is higher or something is not finite.
  bool multiply(const Library<Real>& library, View<Real> c, Real alpha, View<Real> b) const {
    if (!is_found_ || !is_finite(alpha)) return false;
    Room<Real> room(u_.columns * b.columns);
    const View<Real> inner = room.zeros(u_.columns, b.columns);
    matrix::multiply(library, inner, Real(1), v_.transposed(), b);
    if (!is_finite(inner) || !is_finite(s_)) return false;
    matrix::multiply(library, c, alpha, u_, inner);
    return true;
  }

 private:
  Real rest(long i, long j) const {
    Real own = s_(i, j);
    for (long k = 0; k < u_.columns; ++k) own -= u_(i, k) * v_(j, k);
    return own;
  }

  // An element that is small beside its terms must keep half its digits, so a 0 stays 0.
  long first_missed_column() const {
    const Real epsilon = std::numeric_limits<Real>::epsilon(), root = std::sqrt(epsilon);
    const Real rounding = (sizeof(Real) > sizeof(float) ? 4096 : 64) * epsilon;
    for (long j = 0; j < s_.columns; ++j) {
      for (long i = 0; i < s_.rows; ++i) {
        Real terms = 0;
        for (long k = 0; k < u_.columns; ++k) terms += std::abs(u_(i, k) * v_(j, k));
        if (std::abs(rest(i, j)) > std::min(rounding * terms, root * std::abs(s_(i, j)))) return j;
      }
    }
    return -1;
  }

  // The pivot is found as a rook moves.
  bool add_cross(long column) {
    long row = 0;
    for (int move = 0; move < 2; ++move) {
      for (long i = 0; i < s_.rows; ++i)
        if (std::abs(rest(i, column)) > std::abs(rest(row, column))) row = i;
      for (long j = 0; j < s_.columns; ++j)
        if (std::abs(rest(row, j)) > std::abs(rest(row, column))) column = j;
    }
    const Real pivot = rest(row, column);
    const long rank = u_.columns;
    if (pivot == 0) return false;
    for (long i = 0; i < s_.rows; ++i) u_(i, rank) = rest(i, column);
    for (long j = 0; j < s_.columns; ++j) v_(j, rank) = rest(row, j) / pivot;
    u_.columns = v_.columns = rank + 1;
    return is_finite(u_) && is_finite(v_);
  }

  View<Real> s_;
  Room<Real> room_;
  View<Real> u_, v_;
  bool is_found_ = false;
};

// Below this side, the search costs more than it saves.
constexpr long kLeastForLowRank = 32;

// The transpose of c += alpha a a', which is one product with the adjoints made symmetric.
template <class Real>
void pull_back_square(const Library<Real>& library, View<Real> of_a, Real alpha, View<Real> of_c,
                      View<Real> a) {
  Room<Real> room(of_c.rows * of_c.rows);
  const View<Real> both = room.zeros(of_c.rows, of_c.rows);
  copy(View<Real>{both.data, both.rows, both.columns, 1, both.rows, of_c.low, of_c.high}, of_c);
  for (long j = 0; j < both.columns; ++j)
    for (long i = j; i < both.rows; ++i) both(i, j) = both(j, i) = both(i, j) + both(j, i);
  if (std::min(a.rows, a.columns) < kLeastForLowRank ||
      !LowRank<Real>(both).multiply(library, of_a, alpha, a))
    multiply(library, of_a, alpha, both, a, kFirstStops);
}

}  // namespace matrix
}  // namespace gradsmith

#endif
