// Interval arithmetic on indices, by which a thread bounds the addresses that its loop will reach.
#ifndef GRADSMITH_TEAM_RANGE_H
#define GRADSMITH_TEAM_RANGE_H

#include <algorithm>
#include <climits>

namespace gradsmith {
namespace team {

// Both ends count.
struct Range {
  bool is_empty() const { return low > high; }
  bool is_unknown() const { return low == LONG_MIN || high == LONG_MAX; }

  long low, high;
};

constexpr Range kNothing = {1, 0}, kAnything = {LONG_MIN, LONG_MAX};

inline Range exactly(long number) { return {number, number}; }

inline Range either(Range one, Range other) {
  if (one.is_empty() || other.is_empty()) return one.is_empty() ? other : one;
  return {std::min(one.low, other.low), std::max(one.high, other.high)};
}

// Of a loop's index, from those of its bounds.
inline Range between(Range low, Range high) {
  if (low.is_empty() || high.is_empty()) return kNothing;
  return low.is_unknown() || high.is_unknown() ? kAnything : Range{low.low, high.high - 1};
}

// For an operation whose extremes lie at the ends of its operands. It returns whether it overflowed.
template <class Operation>
Range at_corners(Range left, Range right, Operation operation) {
  if (left.is_empty() || right.is_empty()) return kNothing;
  if (left.is_unknown() || right.is_unknown()) return kAnything;
  Range all = kNothing;
  for (const long one : {left.low, left.high})
    for (const long other : {right.low, right.high}) {
      long result = 0;
      all = either(all, operation(one, other, result) ? kAnything : exactly(result));
    }
  return all;
}

inline Range operator+(Range left, Range right) {
  return at_corners(left, right,
                    [](long a, long b, long& sum) { return __builtin_add_overflow(a, b, &sum); });
}

inline Range operator-(Range left, Range right) {
  return at_corners(left, right,
                    [](long a, long b, long& rest) { return __builtin_sub_overflow(a, b, &rest); });
}

inline Range operator-(Range range) { return exactly(0) - range; }

inline Range operator*(Range left, Range right) {
  return at_corners(left, right,
                    [](long a, long b, long& product) { return __builtin_mul_overflow(a, b, &product); });
}

inline Range operator/(Range left, Range right) {
  if (right.low <= 0 && right.high >= 0) return either(left, -left);
  return at_corners(left, right, [](long a, long b, long& quotient) { return quotient = a / b, false; });
}

inline Range operator%(Range left, Range right) {
  if (left.is_empty() || right.is_empty()) return kNothing;
  if (right.is_unknown()) return either(left, exactly(0));
  const long largest = std::max(right.high, -right.low) - 1;
  const bool stays_in_one_turn = right.low == right.high && right.low > 0 && left.low >= 0 &&
                                 !left.is_unknown() && left.low / right.low == left.high / right.low;
  if (stays_in_one_turn) return {left.low % right.low, left.high % right.low};
  return {std::max(std::min(left.low, 0L), -largest), std::min(std::max(left.high, 0L), largest)};
}

inline Range operator<<(Range left, Range right) {
  return at_corners(left, right, [](long a, long b, long& shifted) {
    return b < 0 || b > 62 || __builtin_mul_overflow(a, 1L << b, &shifted);
  });
}

inline Range operator>>(Range left, Range right) {
  return at_corners(left, right, [](long a, long b, long& shifted) {
    return b < 0 || b > 63 || (shifted = a >> b, false);
  });
}

inline Range operator&(Range left, Range right) {
  if (left.is_empty() || right.is_empty()) return kNothing;
  const long high = std::min(left.low < 0 ? LONG_MAX : left.high, right.low < 0 ? LONG_MAX : right.high);
  return high == LONG_MAX ? kAnything : Range{0, high};
}

// A negative number stands for a large unsigned one.
inline Range if_natural(Range range) { return range.is_empty() || range.low >= 0 ? range : kAnything; }

// What is left of it in a narrower integer.
inline Range wrapped(Range range, int bits, bool is_signed) {
  const Range all =
      is_signed ? Range{-(1L << (bits - 1)), (1L << (bits - 1)) - 1} : Range{0, (1L << bits) - 1};
  return range.is_empty() || (range.low >= all.low && range.high <= all.high) ? range : all;
}

}  // namespace team
}  // namespace gradsmith

#endif
