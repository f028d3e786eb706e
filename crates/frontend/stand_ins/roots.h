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
void require_root(Real step, Real size, Real share = 1e-2) {
  if (magnitude(detach(step)) > share * magnitude(detach(size)) + Real(1e-4))
    stop("the solver of an implicit function has not found a root of its residual");
}

// As `root_of`, for a residual and a solver of the user's.
template <class Real, class Residual>
Real with_slopes_of_root(Real y, Residual& residual, Real share = 1e-2) {
  y = as_unknown(y);
  const Real slope = slope_at(y, residual);
  for (int round = 0; round < order(); ++round) {
    const Real left = residual(y);
    // The residual may depend on the inputs by its tests alone. Only within a solver is `y` not active.
    if (is_active(y) && !(magnitude(slope) > 0)) stop_as_singular();
    if (is_active(y)) require_root(left / slope, y, share);
    y = graft(y, y - left / slope);
  }
  // What it leaves in its captures must have the derivatives of the root too.
  residual(y);
  return y;
}

}  // namespace stand_in
}  // namespace gradsmith
