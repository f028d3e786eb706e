// What stand-ins can say that C++ cannot. Lowering makes an operation of each of these.
//
// The files of this folder are read by the exporter and never compiled. They include no header but each
// other and <new>.
namespace gradsmith {
namespace intrinsic {

template <class Real>
Real detach(Real value) noexcept;

// The value, with the derivatives of the source.
template <class Real>
Real graft(Real value, Real source) noexcept;

// Whether a number depends on an input, or whether the result depends on an active number at an address.
template <class NumberOrAddress>
bool is_active(NumberOrAddress) noexcept;

// The highest order of derivative that the request takes.
int order() noexcept;
bool is_reversed() noexcept;

// A place that belongs to the object's address until the derivative returns. It is null at first.
template <class Kept>
Kept** annex(const void* object) noexcept;

// `probe` gives the derivative of a value, as a plain number, where the seeded values have these tangents.
template <class Real>
Real seed(Real value, Real tangent) noexcept;
template <class Real>
Real probe(Real value) noexcept;

[[noreturn]] void stop(const char* message) noexcept;

// Calls `function(argument, thread)` on each of so many threads.
template <class Argument>
void in_team(int threads, void (*function)(Argument, int), Argument argument) noexcept;

// The IR's own, in any precision.
#define OF_ONE(name)    \
  template <class Real> \
  Real name(Real) noexcept;
#define OF_TWO(name)    \
  template <class Real> \
  Real name(Real, Real) noexcept;
// clang-format off
OF_ONE(sqrt) OF_ONE(cbrt) OF_ONE(exp) OF_ONE(expm1) OF_ONE(log) OF_ONE(log1p) OF_ONE(rint)
OF_ONE(sin) OF_ONE(cos) OF_ONE(sinh) OF_ONE(cosh) OF_ONE(asinh) OF_ONE(acosh) OF_ONE(atanh)
OF_ONE(erf) OF_ONE(erfc) OF_ONE(tgamma) OF_ONE(lgamma) OF_ONE(digamma)
OF_TWO(pow) OF_TWO(hypot) OF_TWO(cyl_bessel_j) OF_TWO(cyl_bessel_i) OF_TWO(cyl_neumann)
// clang-format on
#undef OF_ONE
#undef OF_TWO
            template <class Real>
            Real polygamma(int order, Real) noexcept;

}  // namespace intrinsic

namespace stand_in {

using namespace intrinsic;
// Ahead of the user's, which may not be declared.
using intrinsic::detach;
using Index = long;

inline Index lesser(Index one, Index other) { return one < other ? one : other; }
inline Index greater(Index one, Index other) { return one < other ? other : one; }

inline float root(float x) { return __builtin_sqrtf(x); }
inline double root(double x) { return __builtin_sqrt(x); }
inline float magnitude(float x) { return __builtin_fabsf(x); }
inline double magnitude(double x) { return __builtin_fabs(x); }
inline long double magnitude(long double x) { return __builtin_fabsl(x); }

// As a slope, it makes a derivative NaN unless nothing depends on it.
template <class Real>
Real undefined() {
  return Real(__builtin_nan(""));
}

}  // namespace stand_in
}  // namespace gradsmith
