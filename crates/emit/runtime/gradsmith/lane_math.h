// The functions of <cmath> on lanes, each right to about one unit in the last place. It is a part of lanes.h.
#ifndef GRADSMITH_LANE_MATH_H
#define GRADSMITH_LANE_MATH_H

namespace gradsmith {
namespace lanes {
namespace {

GRADSMITH_LANE_FUNCTION Real fabs(Real x) {
#ifdef GRADSMITH_HAS_LANES
  return reinterpret_cast<Real>(reinterpret_cast<Mask>(x) & INT64_MAX);
#else
  return std::fabs(x);
#endif
}

GRADSMITH_LANE_FUNCTION Real fmin(Real x, Real y) { return ((x <= y) | (opaque(y) != y)) ? x : y; }
GRADSMITH_LANE_FUNCTION Real fmax(Real x, Real y) { return ((x >= y) | (opaque(y) != y)) ? x : y; }

GRADSMITH_LANE_FUNCTION Real sqrt(Real x) {
#if defined(GRADSMITH_HAS_LANES) && defined(__AVX__)
  // Unlike `std::sqrt`, it is one instruction whether or not `errno` matters.
  __asm__("vsqrtpd %0, %0" : "+v"(x));
  return x;
#else
  return build([=](long index) { return std::sqrt(lane(x, index)); }, Each());
#endif
}

#ifdef GRADSMITH_HAS_LANES

// The sum holds the nearest integer in its lowest bits.
constexpr double kRounder = 6755399441055744.0;

// exp(x) = 2^power * (1 + excess), to about one unit in the last place. |x| must be below 2000.
struct Exponential {
  Mask power;
  Real excess;
};

GRADSMITH_LANE_FUNCTION Exponential exponential(Real x) {
  const Real shifted = opaque(x * 1.4426950408889634 + kRounder), halvings = opaque(shifted - kRounder);
  const Real r = opaque(x - halvings * 0.693147180369123816490) - halvings * 1.90821492927058770002e-10;
  const Real r2 = r * r, r4 = r2 * r2;
  const Real low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  const Real middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  const Real high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
  return {reinterpret_cast<Mask>(shifted) - reinterpret_cast<Mask>(spread(kRounder)),
          r + r2 * (low + r4 * (middle + r4 * high))};
}

GRADSMITH_LANE_FUNCTION Real power_of_two(Mask power) {
  return reinterpret_cast<Real>((reinterpret_cast<Bits>(power) + 1023) << 52);
}

GRADSMITH_LANE_FUNCTION Real exp(Real x) {
  // As a maximum and a minimum, these choices might drop a NaN.
  const Real tested = opaque(x), above = tested < -746.0 ? spread(-746) : x;
  const Exponential parts = exponential(tested > 710.0 ? spread(710) : above);
  // In two steps, which overflow and underflow as they should.
  const Mask first = x < 0.0 ? Mask{} - 512 : Mask{} + 512;
  return opaque(opaque((1.0 + parts.excess) * power_of_two(parts.power - first)) * power_of_two(first));
}

GRADSMITH_LANE_FUNCTION Real tanh(Real x) {
  const Real size = x < 0.0 ? -x : x;
  const Exponential parts = exponential(opaque(size) > 20.0 ? spread(40) : size + size);
  const Real scale = power_of_two(parts.power), excess = opaque(scale * parts.excess + opaque(scale - 1.0));
  const Real result = excess / (excess + 2.0);
  return x < 0.0 ? -result : result;
}

GRADSMITH_LANE_FUNCTION Real log(Real x) {
  const Mask is_tiny = x < 1e-300, bits = reinterpret_cast<Mask>(is_tiny ? x * 18014398509481984.0 : x);
  // x = 2^power * (1 + f), with 1 + f between the roots of 1/2 and of 2.
  const Bits shifted = reinterpret_cast<Bits>(bits) + (0x3ff0000000000000 - 0x3fe6a09e667f3bcd);
  const Real f = opaque(reinterpret_cast<Real>((shifted & 0xfffffffffffff) + 0x3fe6a09e667f3bcd) - 1.0);
  const Real power =
      opaque(reinterpret_cast<Real>((shifted >> 52) | 0x4330000000000000) -
             (is_tiny ? spread(4503599627370496.0 + 1023 + 54) : spread(4503599627370496.0 + 1023)));
  // log(1 + f) = 2 atanh(s)
  const Real s = f / (2.0 + f), z = s * s, z2 = z * z, z4 = z2 * z2;
  const Real low = (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9));
  const Real middle = (2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17));
  const Real series = z * (low + z4 * (middle + z4 * (2.0 / 19 + z * (2.0 / 21))));
  const Real result =
      power * 0.693147180369123816490 + (f - (s * (f - series) - power * 1.90821492927058770002e-10));
  const Real infinity = opaque(reinterpret_cast<Real>(Bits{} + kInfinityBits)),
             no_number = opaque(reinterpret_cast<Real>(Bits{} + kNanBits));
  const Real outside = x == 0.0 ? -infinity : x < 0.0 ? no_number : x;
  return ((x > 0.0) & (x < infinity)) ? result : outside;
}

// The sine of x plus so many right angles. Beyond this size the reduction loses digits.
constexpr double kLargestAngle = 1e5;

GRADSMITH_LANE_FUNCTION Real turned_sine(Real x, int right_angles) {
  const Real shifted = opaque(x * 0.6366197723675814 + kRounder), turns = opaque(shifted - kRounder);
  const Real r = opaque(opaque(x - turns * 1.57079632673412561417) - turns * 6.07710050630396597660e-11) -
                 turns * 2.02226624879595063154e-21;
  const Real z = r * r, z2 = z * z, z4 = z2 * z2;
  const Real odd = ((-1.0 / 6 + z * (1.0 / 120)) + z2 * (-1.0 / 5040 + z * (1.0 / 362880))) +
                   z4 * ((-1.0 / 39916800 + z * (1.0 / 6227020800)) +
                         z2 * (-1.0 / 1307674368000 + z * (1.0 / 355687428096000)));
  const Real even = ((-1.0 / 2 + z * (1.0 / 24)) + z2 * (-1.0 / 720 + z * (1.0 / 40320))) +
                    z4 * ((-1.0 / 3628800 + z * (1.0 / 479001600)) +
                          z2 * (-1.0 / 87178291200 + z * (1.0 / 20922789888000)));
  const Bits quadrant = reinterpret_cast<Bits>(shifted) + static_cast<unsigned>(right_angles);
  const Real size = (quadrant & 1) != 0 ? 1.0 + z * even : r + r * z * odd;
  return reinterpret_cast<Real>(reinterpret_cast<Bits>(size) ^ ((quadrant & 2) << 62));
}

inline __attribute__((noinline, cold)) Real by_lane(double (*function)(double), Real x) {
  return build([=](long index) { return function(lane(x, index)); }, Each());
}

GRADSMITH_LANE_FUNCTION Real sin(Real x) {
  return any(fabs(x) > kLargestAngle) ? by_lane(::sin, x) : turned_sine(x, 0);
}

GRADSMITH_LANE_FUNCTION Real cos(Real x) {
  return any(fabs(x) > kLargestAngle) ? by_lane(::cos, x) : turned_sine(x, 1);
}

#else

using std::cos;
using std::exp;
using std::log;
using std::sin;
using std::tanh;

#endif

// As in math.h.
GRADSMITH_LANE_FUNCTION Real tanh_slope(Real x, Real value) {
  const Real rest = 1.0 - value * value, sum = 1.0 + fabs(value);
  const Mask is_in_tail = rest < 1.0 / 128;
  if (!any(is_in_tail)) return rest;
  return is_in_tail ? exp(-2.0 * fabs(x)) * sum * sum : rest;
}

}  // namespace
}  // namespace lanes
}  // namespace gradsmith

#endif
