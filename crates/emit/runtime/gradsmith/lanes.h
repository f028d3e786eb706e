// Several trips of a loop at once, in the vector types of GCC and Clang. Elsewhere there is one lane, and no
// trip is given to it.
#ifndef GRADSMITH_LANES_H
#define GRADSMITH_LANES_H

#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__GNUC__) && !defined(__CUDACC__) && \
    !defined(GRADSMITH_NO_LANES)
#define GRADSMITH_HAS_LANES
#define GRADSMITH_LANE_FUNCTION inline __attribute__((always_inline))
#else
#define GRADSMITH_LANE_FUNCTION inline
#endif

namespace gradsmith {
namespace lanes {
// Units may be compiled for different processors.
namespace {

#if !defined(GRADSMITH_HAS_LANES)
constexpr long kCount = 1;
#elif defined(__AVX512F__)
constexpr long kCount = 8;
#elif defined(__AVX__)
constexpr long kCount = 4;
#else
constexpr long kCount = 2;
#endif

#ifdef GRADSMITH_HAS_LANES
typedef double Real __attribute__((vector_size(8 * kCount)));
#else
using Real = double;
#endif
using Mask = decltype(Real() < Real());
using Each = std::make_integer_sequence<long, kCount>;

#ifdef GRADSMITH_HAS_LANES
GRADSMITH_LANE_FUNCTION double lane(Real values, long index) { return values[index]; }
#else
inline double lane(Real value, long) { return value; }
#endif

template <class Make, long... Indices>
GRADSMITH_LANE_FUNCTION Real build(Make make, std::integer_sequence<long, Indices...>) {
  return Real{make(Indices)...};
}

GRADSMITH_LANE_FUNCTION long whole(long trips) { return kCount == 1 ? 0 : trips & -kCount; }

GRADSMITH_LANE_FUNCTION bool apart(const double* first, const double* last, const double* other_first,
                                   const double* other_last) {
  const auto place = [](const double* address) { return reinterpret_cast<std::uintptr_t>(address); };
  return place(last) < place(other_first) || place(other_last) < place(first);
}

GRADSMITH_LANE_FUNCTION Real spread(double value) { return value - Real{}; }

GRADSMITH_LANE_FUNCTION double sum(Real values) {
  double parts[kCount];
  std::memcpy(parts, &values, sizeof values);
  for (long half = kCount / 2; half > 0; half /= 2)
    for (long index = 0; index < half; ++index) parts[index] += parts[index + half];
  return parts[0];
}

#ifdef GRADSMITH_HAS_LANES
// Unlike `memcpy`, it tells the compiler that only doubles are touched.
typedef double Unaligned __attribute__((vector_size(8 * kCount), aligned(8)));
#else
using Unaligned = double;
#endif

template <long Step = 1>
GRADSMITH_LANE_FUNCTION Real load(const double* first) {
  if (Step == 1) return *static_cast<const Unaligned*>(static_cast<const void*>(first));
  return build([=](long index) { return first[Step * index]; }, Each());
}

template <long Step = 1>
GRADSMITH_LANE_FUNCTION void store(const double* first, Real values) {
  double* to = const_cast<double*>(first);
  if (Step == 1) *static_cast<Unaligned*>(static_cast<void*>(to)) = values;
  for (long index = 0; Step != 1 && index < kCount; ++index) to[Step * index] = lane(values, index);
}

template <long Step = 1>
GRADSMITH_LANE_FUNCTION void add_to(const double* first, Real amounts) {
  if (Step == 1) store(first, load(first) + amounts);
  for (long index = 0; Step != 1 && index < kCount; ++index)
    const_cast<double*>(first)[Step * index] += lane(amounts, index);
}

template <long By, long... Indices>
GRADSMITH_LANE_FUNCTION Real shift(Real earlier, Real later, std::integer_sequence<long, Indices...>) {
#if !defined(GRADSMITH_HAS_LANES)
  return earlier + later;
#elif defined(__clang__)
  return __builtin_shufflevector(earlier, later, (kCount - By + Indices)...);
#else
  return __builtin_shuffle(earlier, later, Mask{(kCount - By + Indices)...});
#endif
}

template <long By>
GRADSMITH_LANE_FUNCTION Real shift(Real earlier, Real later) {
  return shift<By>(earlier, later, Each());
}

template <long Count>
GRADSMITH_LANE_FUNCTION void add_last_to(const double* first, Real amounts) {
  for (long index = 0; index < Count; ++index)
    const_cast<double*>(first)[index] += lane(amounts, kCount - Count + index);
}

GRADSMITH_LANE_FUNCTION Real chain(Real derivative, Real slope) {
  return derivative * (derivative == Real{} ? Real{} : slope);
}

GRADSMITH_LANE_FUNCTION Real fabs(Real x) {
  return build([=](long index) { return std::fabs(lane(x, index)); }, Each());
}

GRADSMITH_LANE_FUNCTION Real sqrt(Real x) {
#if defined(GRADSMITH_HAS_LANES) && defined(__AVX__) && !defined(__AVX512F__)
  return __builtin_ia32_sqrtpd256(x);
#else
  return build([=](long index) { return std::sqrt(lane(x, index)); }, Each());
#endif
}

// Rounding by adding a large number does not survive a compiler that may reorder sums.
#if defined(GRADSMITH_HAS_LANES) && !defined(__FAST_MATH__) && !defined(__ASSOCIATIVE_MATH__)

// exp(x) = 2^power * (1 + excess), to about one unit in the last place. |x| must be below 2000.
struct Exponential {
  Mask power;
  Real excess;
};

GRADSMITH_LANE_FUNCTION Exponential exponential(Real x) {
  const Real rounder = spread(6755399441055744.0), shifted = x * 1.4426950408889634 + rounder,
             halvings = shifted - rounder;
  const Real r = (x - halvings * 0.693147180369123816490) - halvings * 1.90821492927058770002e-10;
  const Real r2 = r * r, r4 = r2 * r2;
  const Real low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  const Real middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  const Real high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
  return {reinterpret_cast<Mask>(shifted) - reinterpret_cast<Mask>(rounder),
          r + r2 * (low + r4 * (middle + r4 * high))};
}

GRADSMITH_LANE_FUNCTION Real power_of_two(Mask power) {
  typedef unsigned long long Bits __attribute__((vector_size(8 * kCount)));
  return reinterpret_cast<Real>((reinterpret_cast<Bits>(power) + 1023) << 52);
}

GRADSMITH_LANE_FUNCTION Real exp(Real x) {
  const Real above = x < -746.0 ? spread(-746) : x;
  const Exponential parts = exponential(above > 710.0 ? spread(710) : above);
  // In two steps, which overflow and underflow as they should.
  const Mask first = x < 0.0 ? Mask{} - 512 : Mask{} + 512;
  return (1.0 + parts.excess) * power_of_two(parts.power - first) * power_of_two(first);
}

GRADSMITH_LANE_FUNCTION Real tanh(Real x) {
  const Real size = x < 0.0 ? -x : x;
  const Exponential parts = exponential(size > 20.0 ? spread(40) : size + size);
  const Real scale = power_of_two(parts.power), excess = scale * parts.excess + (scale - 1.0);
  const Real result = excess / (excess + 2.0);
  return x < 0.0 ? -result : result;
}

#else

GRADSMITH_LANE_FUNCTION Real exp(Real x) {
  return build([=](long index) { return std::exp(lane(x, index)); }, Each());
}
GRADSMITH_LANE_FUNCTION Real tanh(Real x) {
  return build([=](long index) { return std::tanh(lane(x, index)); }, Each());
}

#endif

}  // namespace
}  // namespace lanes
}  // namespace gradsmith

#endif
