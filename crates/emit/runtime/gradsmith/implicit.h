// How a program says that a solver's result is the root of a residual.
#ifndef GRADSMITH_IMPLICIT_H
#define GRADSMITH_IMPLICIT_H

#include <type_traits>

namespace gradsmith {
namespace solving {

// A derivative has a rule in place of each.
template <class Real, class Residual, class Solver>
void solve_implicitly(Real* y, Residual&, Solver& solver) {
  *y = solver();
}

template <class Real, class Residual, class Solver>
void solve_implicitly(Real* y, long, Residual&, Solver& solver) {
  solver(y);
}

}  // namespace solving

// Returns `solver()`. Its derivatives are those that keep `residual(y)` at 0.
template <class Residual, class Solver>
auto implicit(Residual&& residual, Solver&& solver) {
  std::decay_t<decltype(solver())> y = 0;
  static_assert(std::is_floating_point<decltype(y)>::value, "the solver must return a floating-point number");
  static_assert(std::is_arithmetic<std::decay_t<decltype(residual(y))>>::value,
                "the residual must return a number");
  solving::solve_implicitly(&y, residual, solver);
  return y;
}

// Calls `solver(y)`. The derivatives of the `count` unknowns keep all that `residual(y, r)` writes to r at 0.
template <class Real, class Count, class Residual, class Solver>
void implicit(Real* y, Count count, Residual&& residual, Solver&& solver) {
  static_assert(std::is_floating_point<Real>::value, "the unknowns must be floating-point numbers");
  // The residual is compiled here, so that its errors show in any build.
  if (false) residual(static_cast<const Real*>(y), y);
  solving::solve_implicitly(y, static_cast<long>(count), residual, solver);
}

}  // namespace gradsmith

#endif  // GRADSMITH_IMPLICIT_H
