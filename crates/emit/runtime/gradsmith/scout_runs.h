// Sends scouts out, and compares what they bring back with the original's result.
#ifndef GRADSMITH_SCOUT_RUNS_H
#define GRADSMITH_SCOUT_RUNS_H

#include <cfenv>

#include "scout.h"

namespace gradsmith {
namespace borders {

// The original with its arguments.
struct Original {
  double (*run)(void* scout, const void* arguments);
  const void* arguments;
  int order;       // of the derivative
  bool is_coarse;  // it computes in `float`
};

class Runs {
 public:
  Scout scout;
  Original original = {};

  double least_step() const { return original.is_coarse ? 1e-5 : 1e-8; }
  double usual_step(int side) const { return (side == 0 ? 1.0 : -1.0) / (original.is_coarse ? 256 : 16384); }

  // False if the scout did not come back, or a neighbour lies outside the function's domain.
  GRADSMITH_AT_BORDERS bool run(double step, int pattern = Scout::kAll) {
    do {
      if (!scout.own.clear()) return false;
      for (Border& border : scout.borders) (step == 0 ? border.is_met : border.is_seen) = false;
      scout.written.clear();
      scout.outputs.clear();
      scout.output_indices.clear();
      scout.step = step;
      scout.pattern = pattern;
      scout.ties = 0;
      scout.path = 0;
      scout.ending = Ending::kReturned;
      scout.work = scout.depth = scout.deepest = scout.effects = scout.guesses = 0;
      scout.is_singular = false;
      std::feclearexcept(FE_ALL_EXCEPT);
      start_scout();
    } while (scout.own.is_exhausted());
    flags_ = std::fetestexcept(FE_DIVBYZERO | FE_INVALID);
    has_guessed_more_ |= has_reference_ && scout.guesses > first_guesses_;
    path_ = step == 0 ? scout.path : path_;
    total_ = result_;
    magnitude_ = std::fabs(result_);
    for (const Output& output : scout.outputs) {
      if (!output.is_listed) continue;
      const double weight = Scout::direction(0, static_cast<std::int64_t>(output.address / output.bytes));
      // An output need not have been initialised.
      total_ += weight * (output.after - (is_finite(output.before) && is_found(output) ? output.before : 0));
      magnitude_ += weight * std::fabs(output.after);
    }
    return scout.ending == Ending::kReturned && (step == 0 || is_finite(total_) || !is_finite(first_total_));
  }

  // The later runs are held against this one.
  GRADSMITH_AT_BORDERS bool run_original() {
    for (Border& border : scout.borders) border.decision = border.as_written;
    has_reference_ = has_guessed_more_ = false;
    // A guess may lead even this run astray.
    scout.most_work = std::uint64_t{1} << 34;
    scout.most_depth = ~std::uint64_t{0};
    if (!run(0)) return false;
    scout.most_work = 16 * scout.work + 1000000;
    scout.most_depth = scout.deepest + scout.deepest / 4 + 256;
    reference_.clear();
    reference_indices_.clear();
    for (const Output& output : scout.outputs) {
      *reference_.extend(1) = output;
      reference_indices_.insert(output.address, reinterpret_cast<void*>(reference_.size()));
    }
    first_result_ = result_;
    first_total_ = total_;
    first_magnitude_ = magnitude_;
    first_effects_ = scout.effects;
    first_flags_ = flags_;
    first_guesses_ = scout.guesses;
    return has_reference_ = true;
  }

  // Whether the last run has left the caller what the original does.
  GRADSMITH_AT_BORDERS bool is_faithful() const {
    if (scout.effects != first_effects_ || !are_alike(true, first_result_, result_)) return false;
    for (const Output& output : scout.outputs) {
      const Address index = address_of(reference_indices_.find(output.address));
      if (!are_alike(output.is_number, index ? reference_.begin()[index - 1].after : output.before,
                     output.after))
        return false;
    }
    for (const Output& output : reference_)
      if (!scout.output_indices.find(output.address) &&
          !are_alike(output.is_number, output.before, output.after))
        return false;
    return true;
  }

  // Of the last run: its result, plus its listed outputs with weights.
  double total() const { return total_; }
  double change() const { return std::fabs(total_ - first_total_); }
  double noise() const { return 16 * rounding() * (magnitude_ + first_magnitude_); }
  // At the tests that are on no border, and against the last run at the input.
  bool has_kept_path() const { return scout.path == path_; }
  bool has_met_pole() const { return scout.is_singular || flags_ != first_flags_; }
  // Some run has guessed at a call that the original does not make, so a jump in the result may be our own.
  bool has_guessed_more() const { return has_guessed_more_; }

 private:
  double rounding() const { return original.is_coarse ? 6e-8 : 1.1e-16; }

  GRADSMITH_AT_BORDERS void start_scout() {
    if (setjmp(scout.start) != 0) return;
#ifdef __cpp_exceptions
    try {
      result_ = original.run(&scout, original.arguments);
    } catch (...) {
      scout.ending = Ending::kThrew;
    }
#else
    result_ = original.run(&scout, original.arguments);
#endif
  }

  // Whether the original leaves this as it found it, so that only a change of it counts.
  bool is_found(const Output& output) const {
    return has_reference_ && !reference_indices_.find(output.address);
  }

  GRADSMITH_AT_BORDERS bool are_alike(bool is_number, double one, double other) const {
    if (std::memcmp(&one, &other, sizeof one) == 0) return true;
    if (!is_number || !is_finite(one) || !is_finite(other)) return false;
    return std::fabs(one - other) <= 32 * rounding() * std::fabs(one);
  }

  double result_ = 0, total_ = 0, magnitude_ = 0;
  int flags_ = 0;
  Key path_ = 0;
  // The same for the original.
  double first_result_ = 0, first_total_ = 0, first_magnitude_ = 0;
  int first_flags_ = 0;
  Key first_effects_ = 0;
  std::uint64_t first_guesses_ = 0;
  List<Output> reference_;
  memory::AddressTable reference_indices_;
  bool has_reference_ = false, has_guessed_more_ = false;
};

}  // namespace borders
}  // namespace gradsmith

#endif
