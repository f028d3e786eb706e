// Finite differences for a derivative of order 4 or more.
#ifndef GRADSMITH_CHECK_HIGH_ORDER_H
#define GRADSMITH_CHECK_HIGH_ORDER_H

#include "check_execution.h"
#include "differences.h"

namespace gradsmith {
namespace check {

// A derivative of an order at which no one step serves for all functions. This takes the smallest that gives
// three digits, as a larger one may reach over a kink or a whole wave.
class HighOrder {
 public:
  HighOrder(const Execution& call, watch::Number input)
      : call_(call),
        input_(input),
        order_(call.derivative.order),
        epsilon_(call.result_size == sizeof(float) || input.size == sizeof(float) ? FLT_EPSILON
                                                                                  : DBL_EPSILON) {}

  // Returns false if no step does.
  bool estimate(Estimate& best) const {
    const long double scale = input_.get() == 0 ? 1 : std::fabs(input_.get());
    Difference fine, middle, coarse;
    bool is_all_noise = true;
    int count = 0;
    for (long double step = std::fmin(scale, 1) / 4096; step * order_ < 3 * std::fmax(scale, 1);
         step *= 1.5L) {
      fine = middle, middle = coarse;
      if (!central(step, coarse)) break;
      is_all_noise &= std::fabs(coarse.value) <= coarse.rounding;
      if (++count < 3) continue;
      const long double near = extrapolated(fine.value, middle.value, middle.step / fine.step),
                        far = extrapolated(middle.value, coarse.value, coarse.step / middle.step);
      const long double value = extrapolated(near, far, coarse.step / fine.step);
      best = {value, 3 * fine.rounding, 4 * std::fabs(value - near), 0};
      if (best.rounding + best.truncation < std::fabs(value) / 1000) return true;
    }
    // A polynomial of a lower degree.
    best = {0, middle.rounding, 0, 0};
    return is_all_noise && count >= 3 && best.rounding < 1e-3L;
  }

 private:
  struct Difference {
    long double step = 0, value = 0, rounding = 0;
  };

  static long double extrapolated(long double fine, long double coarse, long double ratio) {
    return fine + (fine - coarse) / (ratio * ratio - 1);
  }

  bool central(long double step, Difference& sum) const {
    // A step of few bits is added exactly.
    const long double unit = std::exp2(std::logb(step) - 6);
    sum = {std::round(step / unit) * unit, 0, 0};
    long double weight = std::pow(sum.step, -static_cast<long double>(order_));
    for (unsigned point = 0; point <= order_; ++point) {
      const auto moved = [&] {
        input_.set(input_.get() + (order_ / 2.0L - point) * sum.step);
        return Numbers{call_.run_original()};
      };
      Numbers value;
      if (!in_copy(moved, value) || !is_finite(value[0])) return false;
      sum.value += weight * value[0];
      sum.rounding += 20 * epsilon_ * std::fabs(weight * value[0]);
      weight *= -static_cast<long double>(order_ - point) / (point + 1);
    }
    return true;
  }

  const Execution& call_;
  watch::Number input_;
  unsigned order_;
  long double epsilon_;
};

}  // namespace check
}  // namespace gradsmith

#endif
