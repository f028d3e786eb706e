// The functions of <cmath> on lanes, each right to a few units in the last place. It is a part of lanes.h.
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
#elif defined(GRADSMITH_HAS_LANES) && defined(__x86_64__)
  __asm__("sqrtpd %0, %0" : "+x"(x));
  return x;
#else
  return build([=](long index) { return std::sqrt(lane(x, index)); }, Each());
#endif
}

#ifdef GRADSMITH_HAS_LANES

// The sum holds the nearest integer in its lowest bits.
constexpr double kRounder = 6755399441055744.0;

// exp(x + rest) = 2^power * (1 + excess), to about one unit in the last place. |x| must be below 2000.
struct Exponential {
  Mask power;
  Real excess;
};

GRADSMITH_LANE_FUNCTION Exponential exponential(Real x, Real rest = -Real{}) {
  const Real shifted = opaque(x * 1.4426950408889634 + kRounder), halvings = opaque(shifted - kRounder);
  const Real r =
      opaque(x - halvings * 0.693147180369123816490) + (rest - halvings * 1.90821492927058770002e-10);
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

GRADSMITH_LANE_FUNCTION Real expm1(Real x) {
  const Real tested = opaque(x), above = tested < -40.0 ? spread(-40) : x;
  const Exponential parts = exponential(tested > 710.0 ? spread(710) : above);
  const Real half = power_of_two(parts.power - 1);
  return fabs(x) < 1e-300 ? x : 2.0 * opaque(half * parts.excess + opaque(half - 0.5));
}

// For a finite x above 0, log(x) = whole + fraction - rest, of which the first two are exact.
struct Logarithm {
  Real whole, fraction, rest;
};

GRADSMITH_LANE_FUNCTION Logarithm logarithm(Real x) {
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
  return {power * 0.693147180369123816490, f, s * (f - series) - power * 1.90821492927058770002e-10};
}

GRADSMITH_LANE_FUNCTION Real log(Real x) {
  const Logarithm parts = logarithm(x);
  const Real result = parts.whole + (parts.fraction - parts.rest);
  const Real infinity = opaque(reinterpret_cast<Real>(Bits{} + kInfinityBits)),
             no_number = opaque(reinterpret_cast<Real>(Bits{} + kNanBits));
  const Real outside = x == 0.0 ? -infinity : x < 0.0 ? no_number : x;
  return ((x > 0.0) & (x < infinity)) ? result : outside;
}

GRADSMITH_LANE_FUNCTION Real log1p(Real x) {
  const Real sum = opaque(1.0 + x), lost = opaque(x - opaque(sum - 1.0));
  return log(sum) + (((sum > 0.0) & (sum < 1e300)) ? lost / sum : Real{});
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

inline __attribute__((noinline, cold)) Real by_lane(double (*function)(double, double), Real x, Real y) {
  return build([=](long index) { return function(lane(x, index), lane(y, index)); }, Each());
}

// The series come ahead of the test, where the compiler can share them between a sine and a cosine.
GRADSMITH_LANE_FUNCTION Real sin(Real x) {
  const Real result = opaque(turned_sine(x, 0));
  return any(fabs(x) > kLargestAngle) ? by_lane(::sin, x) : result;
}

GRADSMITH_LANE_FUNCTION Real cos(Real x) {
  const Real result = opaque(turned_sine(x, 1));
  return any(fabs(x) > kLargestAngle) ? by_lane(::cos, x) : result;
}

GRADSMITH_LANE_FUNCTION Real copysign(Real size, Real sign) {
  return reinterpret_cast<Real>(reinterpret_cast<Mask>(fabs(size)) |
                                (reinterpret_cast<Mask>(sign) & INT64_MIN));
}

GRADSMITH_LANE_FUNCTION Real floor(Real x) {
  const Real shift = copysign(spread(4503599627370496.0), x), nearest = opaque(opaque(x + shift) - shift);
  return fabs(x) < 4503599627370496.0 ? copysign(nearest > x ? nearest - 1.0 : nearest, x) : x;
}

GRADSMITH_LANE_FUNCTION Real atan2(Real y, Real x) {
  const Mask is_steep = fabs(y) > fabs(x);
  const Real low = select(is_steep, fabs(x), fabs(y)), high = select(is_steep, fabs(y), fabs(x));
  if (any(~((opaque(high) > 0.0) & (opaque(high + low) < 1e300)))) return by_lane(::atan2, y, x);
  // Beyond an eighth of a right angle, it is measured from the diagonal.
  const Mask is_turned = low > 0.41421356237309503 * high;
  const Real t = select(is_turned, low - high, low) / select(is_turned, low + high, high);
  const Real z = t * t, z2 = z * z, z4 = z2 * z2;
  const Real series =
      ((-0.3333333333333333 + z * 0.19999999999995519) +
       z2 * (-0.14285714284666184 + z * 0.11111111015227572)) +
      z4 * (((-0.09090904576954117 + z * 0.07692183163650894) +
             z2 * (-0.06664511064599371 + z * 0.05858145587628202)) +
            z4 * ((-0.050854323376990765 + z * 0.0392311556198723) + z2 * -0.01917627151752634));
  const Real flat = opaque(t + t * z * series) + select(is_turned, spread(0.7853981633974483), Real{});
  const Real acute = select(is_steep, 1.5707963267948966 - flat, flat);
  return copysign(x < 0.0 ? 3.141592653589793 - acute : acute, y);
}

GRADSMITH_LANE_FUNCTION Real atan(Real x) { return atan2(x, spread(1)); }
GRADSMITH_LANE_FUNCTION Real asin(Real x) { return atan2(x, sqrt(opaque(1.0 - x) * opaque(1.0 + x))); }
GRADSMITH_LANE_FUNCTION Real acos(Real x) { return atan2(sqrt(opaque(1.0 - x) * opaque(1.0 + x)), x); }

// The first 26 bits, so that the product of two is exact.
GRADSMITH_LANE_FUNCTION Real head(Real x) {
  return reinterpret_cast<Real>(reinterpret_cast<Mask>(x) & -(1L << 27));
}

GRADSMITH_LANE_FUNCTION Real pow(Real x, Real y) {
  const Logarithm parts = logarithm(fabs(x));
  const Real first = head(parts.whole + opaque(parts.fraction - parts.rest));
  const Real second = opaque(opaque(opaque(parts.whole - first) + parts.fraction) - parts.rest);
  const Real product = opaque(head(y) * first), shifted = opaque(y + kRounder);
  const Exponential raised = exponential(product, opaque(y - head(y)) * first + y * second);
  const Mask is_zero = x == 0.0, is_whole = opaque(shifted - kRounder) == y;
  const Real size = select(is_zero, Real{}, opaque(1.0 + raised.excess) * power_of_two(raised.power));
  const Mask is_in_range = select(is_zero, y > 0.0, (fabs(opaque(x)) < 1e300) & (fabs(product) < 700.0));
  // A result with few digits is likely to be exact, and code may count on that, as in `int(pow(10, n))`.
  const Real scaled = opaque(size * 2097153.0), rounded = opaque(scaled - opaque(scaled - size));
  const Mask is_short = (fabs(rounded - size) <= 4e-15 * size) & (rounded != size);
  if (any(~(is_in_range & (fabs(opaque(y)) <= 16.0) & (is_whole | (x >= 0.0))) | is_short))
    return by_lane(::pow, x, y);
  const Mask sign = reinterpret_cast<Mask>(reinterpret_cast<Bits>(shifted) << 63) & is_whole;
  return reinterpret_cast<Real>(reinterpret_cast<Mask>(size) | (sign & reinterpret_cast<Mask>(x)));
}

#else

using std::acos;
using std::asin;
using std::atan;
using std::atan2;
using std::copysign;
using std::cos;
using std::exp;
using std::expm1;
using std::floor;
using std::log;
using std::log1p;
using std::pow;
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
