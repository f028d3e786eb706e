// Ways to give a number that is already known its derivatives, to the order that the request takes.
#include "intrinsics.h"

namespace gradsmith {
namespace stand_in {

template <class Real>
constexpr Real kPi = Real(3.141592653589793238462643383279502884L);

// It is 0, and has the derivatives of `x`.
template <class Real>
Real away(Real x) {
  return graft(Real(0), x);
}

// `x`, with this part of its derivatives.
template <class Real>
Real moved(Real x, Real part) {
  return detach(x) + part * away(x);
}

// `derivative(k)` is a plain number, for k from 1 on.
template <class Real, class Derivative>
Real taylor(Real x, const Derivative& derivative) {
  Real sum = 0;
  for (int k = order(); k > 0; --k) sum = (sum + derivative(k)) * away(x) / k;
  return sum;
}

// The integral of `rate` from 0 to 1, where that is the function's slope along the way of its `moved`
// arguments. In their derivatives it is a polynomial, so Gauss's nodes are exact.
template <class Real, class Rate>
Real along(const Rate& rate, Real value) {
  if (order() <= 2) return value + rate(Real(0.5));
  for (int node = 0; node < 4; ++node) {
    const Real side = node % 2 ? 1 : -1, kind = node / 2 ? 1 : -1;
    const Real offset = sqrt((3 + 2 * kind * sqrt(Real(6) / 5)) / 7),
               weight = (18 - kind * sqrt(Real(30))) / 36;
    value += weight / 2 * rate((1 + side * offset) / 2);
  }
  return value;
}

// Its logarithm has the derivatives of `logarithm`.
template <class Real>
Real with_logarithm(Real value, Real logarithm) {
  return value * exp(away(logarithm));
}

// A call by itself, so that a probe within the residual has another depth.
template <class Real, class Residual>
Real slope_at(Real y, Residual& residual) {
  return detach(probe(Real(residual(seed(y, Real(1))))));
}

// Each of Newton's steps, taken on the tangents alone, gains one order.
template <class Real, class Residual>
Real root_of(Real y, const Residual& residual) {
  const Real slope = slope_at(y, residual);
  for (int round = 0; round < order(); ++round) y = graft(y, y - residual(y) / slope);
  return y;
}

}  // namespace stand_in
}  // namespace gradsmith
