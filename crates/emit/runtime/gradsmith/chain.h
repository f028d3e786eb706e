// The product of a derivative and a slope.
#ifndef GRADSMITH_CHAIN_H
#define GRADSMITH_CHAIN_H

#include "anywhere.h"

namespace gradsmith {

GRADSMITH_BEGIN_PRECISE
// What the result does not depend on contributes 0, even through a slope that is not finite.
template <class Real>
GRADSMITH_ANYWHERE Real chain(Real derivative, Real slope) {
  return derivative * (derivative == 0 ? Real(0) : slope);
}
GRADSMITH_END_PRECISE

// g++ would branch for each product, which is slow to run and slower to compile.
#if defined(__GNUC__) && !defined(__clang__) && defined(__x86_64__) && defined(__SSE2_MATH__) && \
    !defined(__CUDACC__)
static inline __attribute__((always_inline)) double chain(double derivative, double slope) {
  double mask, kept;
#ifdef __AVX__
  __asm__("vcmpneqsd {%2, %1, %0|%0, %1, %2}" : "=x"(mask) : "x"(derivative), "x"(0.0));
  __asm__("vandpd {%2, %1, %0|%0, %1, %2}" : "=x"(kept) : "x"(mask), "x"(slope));
#else
  __asm__("cmpneqsd {%2, %0|%0, %2}" : "=x"(mask) : "0"(derivative), "x"(0.0));
  __asm__("andpd {%2, %0|%0, %2}" : "=x"(kept) : "%0"(mask), "x"(slope));
#endif
  return derivative * kept;
}
#endif

}  // namespace gradsmith

#endif
