// Boost.Math's root finders and its minimiser, as implicit functions. Each rule takes what the library has
// found, and the function that it was given.
#if __cplusplus >= 201402L
#include "roots.h"

namespace gradsmith {
namespace stand_in {
namespace found {

template <class Pair, class Function>
Pair bisect(const Pair& bracket, Function& function) {
  const auto low = detach(bracket.first), high = detach(bracket.second);
  const auto root = with_slopes_of_root((low + high) / 2, function);
  return {graft(low, root), graft(high, root)};
}

template <class Pair, class Function>
Pair toms748_solve(const Pair& bracket, Function& function) {
  return found::bisect(bracket, function);
}

template <class Pair, class Function>
Pair bracket_and_solve_root(const Pair& bracket, Function& function) {
  return found::bisect(bracket, function);
}

// The function gives its slopes too, which may be rough.
template <class Real, class Function>
Real newton_raphson_iterate(const Real& root, Function& function) {
  using std::get;
  auto residual = [&](Real x) { return Real(get<0>(function(x))); };
  return with_slopes_of_root(detach(root), residual);
}

template <class Real, class Function>
Real halley_iterate(const Real& root, Function& function) {
  return found::newton_raphson_iterate(root, function);
}

template <class Real, class Function>
Real schroder_iterate(const Real& root, Function& function) {
  return found::newton_raphson_iterate(root, function);
}

// Beside a steep parabola, Newton's step from a kink is short. But it does not bring the slope nearer to 0.
template <class Real, class Slope>
void require_no_kink(Real place, Slope& slope) {
  const Real before = detach(slope(place)), step = before / slope_at(place, slope);
  const Real rounding = Real(sizeof(Real) < sizeof(double) ? 1e-5 : 1e-9) * (magnitude(place) + 1);
  if (magnitude(step) > rounding && magnitude(detach(slope(place - step))) > magnitude(before) / 2)
    stop("this minimum lies at a kink, so its derivative is not that of an implicit function");
}

template <class Pair, class Function>
Pair brent_find_minima(const Pair& least, Function& function) {
  using Real = decltype(least.first);
  auto slope = [&](Real x) { return probe(Real(function(seed(x, Real(1))))); };
  // At a kink the slope is not 0, however well the search has done.
  const Real place = with_slopes_of_root(detach(least.first), slope, Real(1e-4));
  if (is_active(place)) require_no_kink(detach(place), slope);
  return {place, graft(detach(least.second), Real(function(place)))};
}

}  // namespace found
}  // namespace stand_in
}  // namespace gradsmith
#endif
