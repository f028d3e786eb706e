// Tests for infinity and NaN that hold even where a flag lets the compiler assume that there are none.
#ifndef GRADSMITH_FINITE_H
#define GRADSMITH_FINITE_H

#include <string.h>

#include <cstdint>

#include "anywhere.h"

namespace gradsmith {

constexpr std::uint64_t kInfinityBits = 0x7ff0000000000000, kNanBits = 0x7ff8000000000000;

// The compiler is kept from seeing where the bits come from.
GRADSMITH_ANYWHERE inline std::uint64_t bits_without_sign(double number) {
  std::uint64_t bits = 0;
  memcpy(&bits, &number, sizeof bits);
  const volatile std::uint64_t hidden = bits;
  return hidden << 1 >> 1;
}

GRADSMITH_ANYWHERE inline double with_bits(std::uint64_t bits) {
  const volatile std::uint64_t hidden = bits;
  bits = hidden;
  double number = 0;
  memcpy(&number, &bits, sizeof number);
  return number;
}

// A finite number times 0 is 0, even one that no `double` holds.
template <class Real>
GRADSMITH_ANYWHERE bool is_finite(Real number) {
  return bits_without_sign(static_cast<double>(number * static_cast<Real>(with_bits(0)))) == 0;
}

template <class Real>
GRADSMITH_ANYWHERE bool is_nan(Real number) {
  return bits_without_sign(static_cast<double>(number)) > kInfinityBits;
}

// The opposite of `is_finite`, for a hot path. It holds too for a number that no `double` holds.
template <class Real>
inline __attribute__((always_inline)) bool is_huge(Real number) {
  const double rounded = static_cast<double>(number);
  std::uint64_t bits = 0;
  memcpy(&bits, &rounded, sizeof bits);
  __asm__("" : "+r"(bits));
  return __builtin_expect(bits << 1 >= kInfinityBits << 1, 0);
}

}  // namespace gradsmith

#endif
