// Measures how closely the path that will be differentiated touches the function.
#ifndef GRADSMITH_CONTACT_H
#define GRADSMITH_CONTACT_H

#include "scout_runs.h"

namespace gradsmith {
namespace borders {

// How the gap between the two closes on one side, as neighbours come nearer.
struct Contact {
  enum Verdict { kOpen, kAgrees, kOtherSlope, kJumps };

  // Each step is a quarter of the last.
  GRADSMITH_AT_BORDERS void add(double gap, bool is_negligible) {
    if (verdict != kOpen) return;
    ratio = samples++ > 0 ? gap / last : 2;
    last = gap;
    // A gap that goes with a power of the step, up to the order, is a derivative that differs.
    bool is_level = false;
    double scale = 1;
    for (int power = 1; power <= order; ++power) is_level |= std::fabs(ratio * (scale *= 4) - 1) < leeway;
    level = is_level ? level + 1 : 0;
    falling = std::fabs(ratio * scale) < 0.3 ? falling + 1 : 0;
    falls += std::fabs(ratio * scale) < 0.6;
    // After a fall, one level step may be the rounding noise of a formula that cancels.
    if (level > (falls > 0 ? 1 : 0)) verdict = kOtherSlope;
    if (is_negligible || falling == 4) verdict = kAgrees;
  }

  GRADSMITH_AT_BORDERS void finish() {
    if (verdict == kOpen && samples > 1)
      verdict = falls >= 3 ? kAgrees : std::fabs(ratio) > 0.9 ? kJumps : kOtherSlope;
  }

  int order;
  double leeway;
  Verdict verdict = kOpen;
  double last = 0, ratio = 0;
  int samples = 0, level = 0, falling = 0, falls = 0;
};

// What the held tests cost at this step. False if a scout did not come back.
GRADSMITH_AT_BORDERS inline bool measure_gap(Runs& runs, double step, bool keeps_kinks, double& gap) {
  gap = 0;
  for (const bool is_function : {false, true}) {
    for (Border& border : runs.scout.borders) {
      // A loop that is not suspected is no part of the gap.
      const bool is_kink = keeps_kinks && border.differs[0] != border.differs[1];
      const bool is_free = border.is_held ? is_function : !border.is_tie() || (is_function && !is_kink);
      border.rule = is_free && !border.is_pinned ? Border::kFree : Border::kBound;
    }
    if (!runs.run(step)) return false;
    gap = runs.total() - gap;
  }
  return true;
}

// Whether the path has the mean of the slopes on both sides, as at the tip of a cone. Other kinks are left
// out of it.
GRADSMITH_AT_BORDERS inline bool is_mean(Runs& runs, Contact mean, double tolerance) {
  for (double step = 1.0 / 32; step > runs.least_step() && mean.verdict == Contact::kOpen; step /= 4) {
    double above = 0, below = 0;
    if (measure_gap(runs, step, true, above) && measure_gap(runs, -step, true, below))
      mean.add(above - below, std::fabs(above - below) <= 2 * (runs.noise() + tolerance * runs.change()));
  }
  mean.finish();
  return mean.verdict == Contact::kAgrees;
}

// `kOpen` if no neighbour can be reached. A loop that ends on a tolerance makes `is_rough` steps.
GRADSMITH_AT_BORDERS inline Contact::Verdict measure_contact(Runs& runs, bool is_rough) {
  const int order = runs.original.order;
  const double tolerance = order > 1 ? 0 : is_rough ? 1e-5 : 1e-7;
  const Contact fresh = {order, is_rough ? 0.45 : 0.1};
  Contact sides[] = {fresh, fresh};
  // The other side is needed only if the first does not agree.
  for (int count = 1; count <= 2; ++count) {
    sides[0] = fresh;
    for (double step = 1.0 / 32; step > runs.least_step(); step /= 4) {
      double gaps[2] = {};
      for (int side = 0; side < count; ++side) {
        if (!measure_gap(runs, side == 0 ? step : -step, false, gaps[side])) continue;
        const double least = runs.noise() + tolerance * runs.change();
        sides[side].add(gaps[side], std::fabs(gaps[side]) <= least);
        if (sides[side].verdict == Contact::kAgrees) return Contact::kAgrees;
      }
      if (count == 1 && sides[0].verdict != Contact::kOpen) break;
    }
  }
  for (Contact& side : sides) side.finish();
  if (order == 1 && sides[0].verdict == Contact::kOtherSlope && sides[1].verdict == Contact::kOtherSlope &&
      is_mean(runs, fresh, tolerance))
    return Contact::kAgrees;
  for (const Contact::Verdict verdict : {Contact::kAgrees, Contact::kOtherSlope, Contact::kJumps})
    if (sides[0].verdict == verdict || sides[1].verdict == verdict) return verdict;
  return Contact::kOpen;
}

}  // namespace borders
}  // namespace gradsmith

#endif
