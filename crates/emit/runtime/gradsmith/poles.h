// At a pole or a root, the reverse sweep takes an adjoint of 0 times an infinite slope for 0. That gives the
// derivative of a path on which those operations stay where they are. Scouts see whether it is the
// function's.
#ifndef GRADSMITH_POLES_H
#define GRADSMITH_POLES_H

#include "scout_runs.h"

namespace gradsmith {
namespace borders {

enum class PoleGap { kCloses, kLags, kJumps, kUnknown };

// How the gap between that path and the function closes on one side. An input of 0 has no scale, so the steps
// shrink until the gap goes with a power of them.
GRADSMITH_AT_BORDERS inline PoleGap measure_poles(Runs& runs, int side) {
  constexpr double kShrinking = 8;
  const double at_order = std::pow(kShrinking, -runs.original.order);
  PoleGap verdict = PoleGap::kUnknown;
  double last_gap = 0, last_ratio = 0;
  for (double step = runs.usual_step(side); std::fabs(step) > 1e-30; step /= kShrinking) {
    runs.scout.holds_poles = true;
    const bool has_path = runs.run(step);
    const double path = runs.total();
    runs.scout.holds_poles = false;
    if (!has_path || !runs.run(step)) {
      // The domain may be narrower than the first steps.
      if (std::fabs(step) < runs.least_step()) break;
      continue;
    }
    const double gap = std::fabs(runs.total() - path);
    if (gap <= runs.noise()) return verdict == PoleGap::kUnknown ? PoleGap::kCloses : verdict;
    if (last_gap > 0) {
      const double ratio = gap / last_gap;
      verdict = ratio > 0.95 ? PoleGap::kJumps : ratio > 0.9 * at_order ? PoleGap::kLags : PoleGap::kCloses;
      if (verdict != PoleGap::kJumps && std::fabs(ratio - last_ratio) < 0.05 * ratio) break;
      last_ratio = ratio;
    }
    last_gap = gap;
  }
  return verdict;
}

// Where the function jumps, it has no slope that could be missed.
GRADSMITH_AT_BORDERS inline bool may_poles_hide_a_slope(Runs& runs) {
  for (Border& border : runs.scout.borders) border.rule = Border::kBound;
  bool has_jumped = false;
  for (int side = 0; side < 2; ++side) {
    const PoleGap gap = measure_poles(runs, side);
    if (gap == PoleGap::kCloses || gap == PoleGap::kLags) return gap == PoleGap::kLags;
    has_jumped |= gap == PoleGap::kJumps;
  }
  return !has_jumped;
}

}  // namespace borders
}  // namespace gradsmith

#endif
