// Several iterations of a loop at once, in the vector types of GCC and Clang. Elsewhere there is one lane,
// and no iteration is given to it.
#ifndef GRADSMITH_LANES_H
#define GRADSMITH_LANES_H

#include <cmath>
#include <cstdint>
#include <utility>

#include "finite.h"

#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__GNUC__) && !defined(__CUDACC__) && \
    !defined(GRADSMITH_NO_LANES)
#define GRADSMITH_HAS_LANES
#define GRADSMITH_LANE_FUNCTION inline __attribute__((always_inline))
#else
#define GRADSMITH_LANE_FUNCTION inline
#endif

// Stands before a loop over the lanes, which only then keeps them in registers.
#if defined(GRADSMITH_HAS_LANES) && (defined(__clang__) || __GNUC__ >= 8)
#define GRADSMITH_UNROLLED _Pragma("GCC unroll 16")
#else
#define GRADSMITH_UNROLLED
#endif

#if defined(GRADSMITH_HAS_LANES) && defined(__AVX512F__) && defined(__has_builtin)
#if __has_builtin(__builtin_ia32_loadupd512_mask) && __has_builtin(__builtin_ia32_storeupd512_mask) && \
    __has_builtin(__builtin_ia32_cmpq512_mask) &&                                                      \
    __has_builtin(__builtin_ia32_blendmpd_512_mask) + __has_builtin(__builtin_ia32_selectpd_512)
#define GRADSMITH_HAS_MASKS
#endif
#endif

// g++ reasons about the plain loop after a full batch, which never runs.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC diagnostic ignored "-Waggressive-loop-optimizations"
#endif

GRADSMITH_BEGIN_PRECISE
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
typedef unsigned long long Bits __attribute__((vector_size(8 * kCount)));
typedef float Floats __attribute__((vector_size(8 * kCount)));
using Mask = decltype(Real() < Real());
using FloatMask = decltype(Floats() < Floats());
constexpr long kFloats = 2 * kCount;
#else
using Real = double;
using Floats = float;
using Mask = long;
using FloatMask = int;
constexpr long kFloats = 1;
#endif
using Each = std::make_integer_sequence<long, kCount>;

#ifdef GRADSMITH_HAS_LANES
GRADSMITH_LANE_FUNCTION double lane(Real values, long index) { return values[index]; }
GRADSMITH_LANE_FUNCTION float lane(Floats values, long index) { return values[index]; }
GRADSMITH_LANE_FUNCTION long lane(Mask values, long index) { return values[index]; }
GRADSMITH_LANE_FUNCTION int lane(FloatMask values, long index) { return values[index]; }

template <class Lanes>
GRADSMITH_LANE_FUNCTION Lanes with(Lanes values, long index, decltype(lane(values, 0)) value) {
  values[index] = value;
  return values;
}

// A test for zero would be one instruction more, and without SSE4 a dozen.
template <class Truths, class Lanes>
GRADSMITH_LANE_FUNCTION Lanes select(Truths truths, Lanes then, Lanes otherwise) {
#if defined(__AVX2__) || defined(__aarch64__)
  return truths < 0 ? then : otherwise;
#else
  return reinterpret_cast<Lanes>((truths & reinterpret_cast<Truths>(then)) |
                                 (~truths & reinterpret_cast<Truths>(otherwise)));
#endif
}

template <class Truths>
GRADSMITH_LANE_FUNCTION Truths others(Truths truths) {
  return ~truths;
}
#else
template <class Scalar>
Scalar lane(Scalar value, long) {
  return value;
}

template <class Scalar>
Scalar with(Scalar, long, decltype(+Scalar()) value) {
  return value;
}

template <class Truth, class Then, class Otherwise>
auto select(Truth truth, Then then, Otherwise otherwise) {
  return truth ? then : otherwise;
}

template <class Truth>
bool others(Truth truth) {
  return !truth;
}
#endif

// The same values, of which the compiler knows nothing. Flags and pragmas that no macro shows may let it
// reorder sums, or assume that all is finite; it can do neither across this. It takes no instruction.
GRADSMITH_LANE_FUNCTION Real opaque(Real values) {
#if defined(GRADSMITH_HAS_LANES) && defined(__aarch64__)
  __asm__("" : "+w"(values));
#elif defined(GRADSMITH_HAS_LANES) && defined(__AVX512F__)
  __asm__("" : "+v"(values));
#elif defined(GRADSMITH_HAS_LANES)
  __asm__("" : "+x"(values));
#endif
  return values;
}

template <class Make, long... Indices>
GRADSMITH_LANE_FUNCTION Real build(Make make, std::integer_sequence<long, Indices...>) {
  return Real{make(Indices)...};
}

GRADSMITH_LANE_FUNCTION Real numbers() {
  return build([](long index) { return static_cast<double>(index); }, Each());
}

GRADSMITH_LANE_FUNCTION long whole(long iterations) { return kCount == 1 ? 0 : iterations & -kCount; }

// The ends of a range may be members of different types.
template <class One, class Other>
GRADSMITH_LANE_FUNCTION bool apart(const void* first, const One* last, const void* other_first,
                                   const Other* other_last) {
  const auto place = [](const void* address) { return reinterpret_cast<std::uintptr_t>(address); };
  return place(last) + sizeof(One) <= place(other_first) || place(other_last) + sizeof(Other) <= place(first);
}

// The reverse sweep reads each row upwards and the rows downwards, which processors do not foresee.
GRADSMITH_LANE_FUNCTION void fetch_earlier(const double* recorded) {
#ifdef GRADSMITH_HAS_LANES
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(recorded) - 3072));
#else
  static_cast<void>(recorded);
#endif
}

GRADSMITH_LANE_FUNCTION Real spread(double value) { return value - Real{}; }

GRADSMITH_LANE_FUNCTION Mask spread_long(long value) { return value - Mask{}; }

GRADSMITH_LANE_FUNCTION Mask spread_truth(bool truth) { return spread(truth) != Real{}; }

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

// These take the number of iterations that are left. Only some processors can leave the further lanes out at
// no cost; the others are given whole sets.
#ifdef GRADSMITH_HAS_MASKS
GRADSMITH_LANE_FUNCTION long most(long iterations) { return iterations; }

GRADSMITH_LANE_FUNCTION unsigned char filled(long left) {
  return static_cast<unsigned char>((1u << (left < kCount ? left : kCount)) - 1);
}

GRADSMITH_LANE_FUNCTION Real load(const double* first, long left) {
  return __builtin_ia32_loadupd512_mask(first, Real{}, filled(left));
}

GRADSMITH_LANE_FUNCTION void store(const double* first, Real values, long left) {
  __builtin_ia32_storeupd512_mask(const_cast<double*>(first), values, filled(left));
}

GRADSMITH_LANE_FUNCTION Real blend(Real later, Real earlier, long left) {
#ifdef __clang__
  return __builtin_ia32_selectpd_512(filled(left), later, earlier);
#else
  return __builtin_ia32_blendmpd_512_mask(earlier, later, filled(left));
#endif
}
#else
GRADSMITH_LANE_FUNCTION long most(long iterations) { return whole(iterations); }
GRADSMITH_LANE_FUNCTION Real load(const double* first, long) { return load(first); }
GRADSMITH_LANE_FUNCTION void store(const double* first, Real values, long) { store(first, values); }
GRADSMITH_LANE_FUNCTION Real blend(Real later, Real, long) { return later; }
#endif

GRADSMITH_LANE_FUNCTION void add_to(const double* first, Real amounts, long left) {
  store(first, load(first, left) + amounts, left);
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

GRADSMITH_LANE_FUNCTION double sum(Real values) {
  if (kCount > 4) values += shift<kCount / 2>(values, values);
  if (kCount > 2) values += shift<2 % kCount>(values, values);
  if (kCount > 1) values += shift<1 % kCount>(values, values);
  return lane(values, 0);
}

template <long Count>
GRADSMITH_LANE_FUNCTION void add_last_to(const double* first, Real amounts) {
  for (long index = 0; index < Count; ++index)
    const_cast<double*>(first)[index] += lane(amounts, kCount - Count + index);
}

GRADSMITH_LANE_FUNCTION Real chain(Real derivative, Real slope) {
  return derivative * (derivative == Real{} ? Real{} : slope);
}

GRADSMITH_LANE_FUNCTION bool any(Mask truths) {
#if defined(GRADSMITH_HAS_MASKS)
  typedef long long Integers __attribute__((vector_size(64)));
  return __builtin_ia32_cmpq512_mask(reinterpret_cast<Integers>(truths), Integers{}, 4, 0xff) != 0;
#elif defined(GRADSMITH_HAS_LANES) && defined(__AVX__) && !defined(__AVX512F__)
  return __builtin_ia32_movmskpd256(reinterpret_cast<Real>(truths)) != 0;
#elif defined(GRADSMITH_HAS_LANES) && defined(__x86_64__) && !defined(__AVX__)
  return __builtin_ia32_movmskpd(reinterpret_cast<Real>(truths)) != 0;
#elif defined(GRADSMITH_HAS_LANES)
  long all = 0;
  for (long index = 0; index < kCount; ++index) all |= truths[index];
  return all != 0;
#else
  return truths;
#endif
}

GRADSMITH_LANE_FUNCTION bool is_clear(Mask mask) {
#ifdef GRADSMITH_HAS_LANES
  return !any(mask);
#else
  return !mask;
#endif
}

#ifdef GRADSMITH_HAS_LANES
template <class Integers, long... Indices>
GRADSMITH_LANE_FUNCTION Integers numbers(std::integer_sequence<long, Indices...>) {
  return Integers{Indices...};
}

GRADSMITH_LANE_FUNCTION Mask long_numbers() { return numbers<Mask>(Each()); }
GRADSMITH_LANE_FUNCTION FloatMask int_numbers() {
  return numbers<FloatMask>(std::make_integer_sequence<long, kFloats>());
}

// A bit for each lane.
template <class Truths>
GRADSMITH_LANE_FUNCTION unsigned bits_of(Truths truths) {
  constexpr bool kIsOfDoubles = sizeof truths[0] == 8;
#if defined(__AVX__) && !defined(__AVX512F__)
  return static_cast<unsigned>(kIsOfDoubles ? __builtin_ia32_movmskpd256(reinterpret_cast<Real>(truths))
                                            : __builtin_ia32_movmskps256(reinterpret_cast<Floats>(truths)));
#elif defined(__x86_64__) && !defined(__AVX__)
  return static_cast<unsigned>(kIsOfDoubles ? __builtin_ia32_movmskpd(reinterpret_cast<Real>(truths))
                                            : __builtin_ia32_movmskps(reinterpret_cast<Floats>(truths)));
#elif defined(GRADSMITH_HAS_MASKS)
  typedef long long Longs __attribute__((vector_size(64)));
  return kIsOfDoubles
             ? __builtin_ia32_cmpq512_mask(reinterpret_cast<Longs>(truths), Longs{}, 4, 0xff)
             : __builtin_ia32_cmpd512_mask(reinterpret_cast<FloatMask>(truths), FloatMask{}, 4, 0xffff);
#else
  unsigned bits = 0;
  GRADSMITH_UNROLLED
  for (int index = 0; index < (kIsOfDoubles ? kCount : kFloats); ++index)
    bits |= static_cast<unsigned>(truths[index]) & 1u << index;
  return bits;
#endif
}

// A lane that is off repeats the last one that is on, and so touches only what the original does.
template <class Truths>
GRADSMITH_LANE_FUNCTION long live(Truths truths, long index) {
  const unsigned bits = bits_of(truths);
  return __builtin_ctz((bits & 1u << index) | 1u << (31 - __builtin_clz(bits)));
}

template <class Integers>
GRADSMITH_LANE_FUNCTION auto largest(Integers values) {
  auto found = lane(values, 0);
  GRADSMITH_UNROLLED
  for (unsigned index = 1; index < sizeof values / sizeof found; ++index)
    found = lane(values, index) > found ? lane(values, index) : found;
  return found;
}
#else
inline long long_numbers() { return 0; }
inline int int_numbers() { return 0; }
inline long live(long, long) { return 0; }
inline int largest(long value) { return static_cast<int>(value); }
#endif

GRADSMITH_LANE_FUNCTION bool are_finite(Real values) {
#ifdef GRADSMITH_HAS_LANES
  // The difference is a zero or NaN, and the first bit of its exponent tells which.
  const Bits bits = reinterpret_cast<Bits>(values - opaque(values));
  return !any(reinterpret_cast<Mask>(bits + bits));
#else
  return is_finite(values);
#endif
}

}  // namespace
}  // namespace lanes
}  // namespace gradsmith

#include "lane_math.h"
// It needs those functions.
#include "lane_floats.h"
GRADSMITH_END_PRECISE

#endif
