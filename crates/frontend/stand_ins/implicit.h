// The rule of `gradsmith::implicit`. Newton's step with the residual's Jacobian at the solution, taken on the
// tangents alone, gains one order each time.
#include "roots.h"
#include "views.h"

namespace gradsmith {
namespace routine {

template <class Real>
struct PlainLoops {
  static const void* const library;
};

// In place, with rows exchanged. False if the matrix is singular to working precision, or not finite.
template <class Real>
bool factor_lu(Real* matrix, long size, int* swaps) noexcept;

}  // namespace routine

namespace stand_in {

// The exporter knows it by name, and lowering lets no derivative into it.
template <class Real, class Solver>
void run_solver(Real* y, Solver& solver) {
  solver(y);
}

template <class Real, class Solver>
void run_solver(Real& y, Solver& solver) {
  y = solver();
}

template <class Real, class Residual>
void find_jacobian(View<Real> jacobian, const Real* y, Residual& residual) {
  const Index size = jacobian.rows;
  const Scratch<Real> seeded(size, 1), probed(size, 1);
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i < size; ++i) {
      seeded(i) = seed(y[i], Real(i == j));
      probed(i) = 0;
    }
    residual(static_cast<const Real*>(seeded.data), probed.data);
    for (Index i = 0; i < size; ++i) jacobian(i, j) = detach(probe(probed(i)));
  }
}

template <class Real>
Real largest(const Real* numbers, Index size) {
  Real found = 0;
  for (Index i = 0; i < size; ++i) {
    const Real own = magnitude(detach(numbers[i]));
    if (own > found) found = own;
  }
  return found;
}

namespace open {

template <class Real, class Residual, class Solver>
void solve_implicitly(Real* y, Index size, Residual& residual, Solver& solver) {
  run_solver(y, solver);
  for (Index i = 0; i < size; ++i) y[i] = detach(y[i]);
  const Scratch<Real> total(size, 1);
  if (is_active(total.data)) {
    const Library library = routine::PlainLoops<Real>::library;
    const Scratch<Real> lu(size, size), moved(size, 1), step(size, 1);
    const Scratch<int> swaps(size, 1);
    for (Index i = 0; i < size; ++i) moved(i) = as_unknown(y[i]);
    find_jacobian(lu, moved.data, residual);
    if (!routine::factor_lu(lu.data, size, swaps.data)) stop_as_singular();
    for (int round = 0; round < order(); ++round) {
      for (Index i = 0; i < size; ++i) step(i) = 0;
      residual(static_cast<const Real*>(moved.data), step.data);
      permute(kBoth, step, Swaps{swaps.data, size, 0});
      solve_fixed(library, kBoth, step, lu.only(kLower), true);
      solve_fixed(library, kBoth, step, lu.only(kUpper));
      add(kTangents, moved, -1, step);
    }
    require_root(largest(step.data, size), largest(y, size));
    add(kTangents, total, 1, moved);
  }
  add(kTangents, by_columns(y, size, 1, size), 1, total);
  // What it leaves in its captures must have the derivatives of the root too.
  const Scratch<Real> unused(size, 1);
  for (Index i = 0; i < size; ++i) unused(i) = 0;
  residual(static_cast<const Real*>(y), unused.data);
}

// For one unknown nothing needs memory.
template <class Real, class Residual, class Solver>
void solve_implicitly(Real* y, Residual& residual, Solver& solver) {
  run_solver(*y, solver);
  *y = with_slopes_of_root(*y, residual);
}

}  // namespace open
}  // namespace stand_in
}  // namespace gradsmith
