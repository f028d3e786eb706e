// Lanes of `float`, of which there are twice as many. It is a part of lanes.h.
#ifndef GRADSMITH_LANE_FLOATS_H
#define GRADSMITH_LANE_FLOATS_H

namespace gradsmith {
namespace lanes {
namespace {

GRADSMITH_LANE_FUNCTION Floats spread_float(float value) { return value - Floats{}; }
GRADSMITH_LANE_FUNCTION FloatMask spread_int(int value) { return value - FloatMask{}; }

GRADSMITH_LANE_FUNCTION Floats chain(Floats derivative, Floats slope) {
  return derivative * (derivative == Floats{} ? Floats{} : slope);
}

#ifdef GRADSMITH_HAS_LANES
typedef float UnalignedFloats __attribute__((vector_size(8 * kCount), aligned(4)));
typedef unsigned FloatBits __attribute__((vector_size(8 * kCount)));
#else
using UnalignedFloats = float;
#endif

GRADSMITH_LANE_FUNCTION Floats load(const float* first) {
  return *static_cast<const UnalignedFloats*>(static_cast<const void*>(first));
}

GRADSMITH_LANE_FUNCTION void store(const float* first, Floats values) {
  *static_cast<UnalignedFloats*>(static_cast<void*>(const_cast<float*>(first))) = values;
}

GRADSMITH_LANE_FUNCTION void add_to(const float* first, Floats amounts) {
  store(first, load(first) + amounts);
}

#ifdef GRADSMITH_HAS_LANES

GRADSMITH_LANE_FUNCTION Floats opaque(Floats values) {
  return reinterpret_cast<Floats>(opaque(reinterpret_cast<Real>(values)));
}

GRADSMITH_LANE_FUNCTION bool is_clear(FloatMask mask) { return bits_of(mask) == 0; }

template <long First>
GRADSMITH_LANE_FUNCTION Real widen(Floats values) {
  return build([=](long index) { return static_cast<double>(values[First + index]); }, Each());
}

template <long... Indices>
GRADSMITH_LANE_FUNCTION Floats narrow(Real low, Real high, std::integer_sequence<long, Indices...>) {
  return Floats{static_cast<float>(low[Indices])..., static_cast<float>(high[Indices])...};
}

GRADSMITH_LANE_FUNCTION Real as_float(Real values) {
  return widen<0>(opaque(narrow(values, values, Each())));
}

GRADSMITH_LANE_FUNCTION float sum(Floats values) {
  return static_cast<float>(sum(widen<0>(values) + widen<kCount>(values)));
}

GRADSMITH_LANE_FUNCTION Floats fabs(Floats x) {
  return reinterpret_cast<Floats>(reinterpret_cast<FloatMask>(x) & INT32_MAX);
}

GRADSMITH_LANE_FUNCTION Floats fmin(Floats x, Floats y) { return ((x <= y) | (opaque(y) != y)) ? x : y; }
GRADSMITH_LANE_FUNCTION Floats fmax(Floats x, Floats y) { return ((x >= y) | (opaque(y) != y)) ? x : y; }

GRADSMITH_LANE_FUNCTION Floats sqrt(Floats x) {
#if defined(__AVX__)
  __asm__("vsqrtps %0, %0" : "+v"(x));
  return x;
#elif defined(__x86_64__)
  __asm__("sqrtps %0, %0" : "+x"(x));
  return x;
#else
  return narrow(sqrt(widen<0>(x)), sqrt(widen<kCount>(x)), Each());
#endif
}

// As for doubles.
GRADSMITH_LANE_FUNCTION Floats exp(Floats x) {
  const Floats tested = opaque(x), above = tested < -104.0f ? spread_float(-104) : x;
  const Floats within = tested > 89.0f ? spread_float(89) : above;
  const Floats shifted = opaque(within * 1.44269504f + 12582912.0f), halvings = opaque(shifted - 12582912.0f);
  const Floats r = opaque(within - halvings * 0.693359375f) + halvings * 2.12194440e-4f, r2 = r * r;
  const Floats series = (1.0f / 2 + r * (1.0f / 6)) +
                        r2 * ((1.0f / 24 + r * (1.0f / 120)) + r2 * (1.0f / 720 + r * (1.0f / 5040)));
  const FloatBits power =
      reinterpret_cast<FloatBits>(shifted) - reinterpret_cast<FloatBits>(spread_float(12582912.0f));
  const FloatBits first = reinterpret_cast<FloatBits>(reinterpret_cast<FloatMask>(power) >> 1);
  const Floats partly =
      opaque((1.0f + opaque(r + r2 * series)) * reinterpret_cast<Floats>((first + 127) << 23));
  return opaque(partly * reinterpret_cast<Floats>((power - first + 127) << 23));
}

#define GRADSMITH_AS_DOUBLES(function)                                        \
  GRADSMITH_LANE_FUNCTION Floats function(Floats x) {                         \
    return narrow(function(widen<0>(x)), function(widen<kCount>(x)), Each()); \
  }
#define GRADSMITH_PAIR_AS_DOUBLES(function)                                                                  \
  GRADSMITH_LANE_FUNCTION Floats function(Floats x, Floats y) {                                              \
    return narrow(function(widen<0>(x), widen<0>(y)), function(widen<kCount>(x), widen<kCount>(y)), Each()); \
  }
GRADSMITH_AS_DOUBLES(acos)
GRADSMITH_AS_DOUBLES(asin)
GRADSMITH_AS_DOUBLES(atan)
GRADSMITH_AS_DOUBLES(cos)
GRADSMITH_AS_DOUBLES(expm1)
GRADSMITH_AS_DOUBLES(floor)
GRADSMITH_AS_DOUBLES(log)
GRADSMITH_AS_DOUBLES(log1p)
GRADSMITH_AS_DOUBLES(sin)
GRADSMITH_AS_DOUBLES(tanh)
GRADSMITH_PAIR_AS_DOUBLES(atan2)
GRADSMITH_PAIR_AS_DOUBLES(copysign)
GRADSMITH_PAIR_AS_DOUBLES(pow)
#undef GRADSMITH_AS_DOUBLES
#undef GRADSMITH_PAIR_AS_DOUBLES

// As in math.h.
GRADSMITH_LANE_FUNCTION Floats tanh_slope(Floats x, Floats value) {
  const Floats rest = 1.0f - value * value, sum = 1.0f + fabs(value);
  const FloatMask is_in_tail = rest < 1.0f / 128;
  return is_clear(is_in_tail) ? rest : select(is_in_tail, exp(-2.0f * fabs(x)) * sum * sum, rest);
}

#else

// Only to be compiled.
inline double as_float(double value) { return static_cast<float>(value); }
inline float sum(float value) { return value; }
inline float fabs(float x) { return std::fabs(x); }
inline float fmin(float x, float y) { return std::fmin(x, y); }
inline float fmax(float x, float y) { return std::fmax(x, y); }
inline float sqrt(float x) { return std::sqrt(x); }
inline float tanh_slope(float, float value) { return 1 - value * value; }

#endif

}  // namespace
}  // namespace lanes
}  // namespace gradsmith

#endif
