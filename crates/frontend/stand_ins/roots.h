// The derivatives of the root of one equation, which a solver has found.
#include "expansions.h"

namespace gradsmith {
namespace stand_in {

// It has no tangent yet, but the residual's tests of it are borders all the same.
template <class Real>
Real as_unknown(Real y) {
  return seed(detach(y), Real(0));
}

[[noreturn]] inline void stop_as_singular() {
  stop("an implicit function has no derivative here, as the Jacobian of its residual is singular");
}

// Newton's step estimates how far the solver's result is from a root. Without a scale, only a gross miss can
// be told.
template <class Real>
void require_root(Real step, Real size) {
  if (magnitude(detach(step)) > Real(1e-2) * magnitude(detach(size)) + Real(1e-4))
    stop("the solver of an implicit function has not found a root of its residual");
}

// As `root_of`, for a residual and a solver of the user's.
template <class Real, class Residual>
Real with_slopes_of_root(Real y, Residual& residual) {
  y = as_unknown(y);
  const Real slope = slope_at(y, residual);
  for (int round = 0; round < order(); ++round) {
    const Real left = residual(y);
    if (is_active(left) && !(magnitude(slope) > 0)) stop_as_singular();
    if (is_active(left)) require_root(left / slope, y);
    y = graft(y, y - left / slope);
  }
  return y;
}

}  // namespace stand_in
}  // namespace gradsmith
