// Decides the tests at which an input lies on a border, by sending scouts to its neighbours.
// docs/borders.md gives the rules.
#ifndef GRADSMITH_BORDER_DECISIONS_H
#define GRADSMITH_BORDER_DECISIONS_H

#include <cfenv>
#include <cstdio>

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

// How the gap between the function and the path that is differentiated closes, as neighbours come nearer.
class Contact {
 public:
  enum Verdict { kOpen, kAgrees, kOtherSlope, kJumps };

  Verdict verdict = kOpen;
  // How far two slopes may differ and still be one.
  double leeway = 0.1;

  // Each step is a quarter of the last. `slope` is the gap over the step to the power of the order.
  GRADSMITH_AT_BORDERS void add(double slope, bool is_negligible) {
    if (verdict != kOpen) return;
    const double ratio = samples_++ > 0 ? slope / last_ : 2;
    last_ = slope;
    level_ = std::fabs(ratio - 1) < leeway ? level_ + 1 : 0;
    falling_ = std::fabs(ratio) < 0.3 ? falling_ + 1 : 0;
    falls_ += std::fabs(ratio) < 0.6;
    // After a fall, one level step may be the rounding noise of a formula that cancels.
    if (level_ > (falls_ > 0 ? 1 : 0)) verdict = kOtherSlope;
    if (is_negligible || falling_ == 4) verdict = kAgrees;
  }

  void finish() {
    if (verdict == kOpen && samples_ > 0) verdict = falls_ >= 3 ? kAgrees : kJumps;
  }

 private:
  double last_ = 0;
  int samples_ = 0, level_ = 0, falling_ = 0, falls_ = 0;
};

class Decisions {
 public:
  Scout scout;
  Original original = {};

  // What the derivative is to find at a test whose operands are on its border, or next to it.
  GRADSMITH_AT_BORDERS bool side(bool as_written, Key key, int kind, const char* line) {
    const Border* border = is_decided_ ? scout.find(key) : nullptr;
    // The derivative may round otherwise than a scout, and so meet a border that no scout has.
    if (!border && (!is_decided_ || (is_known_ && !scout.has_guessed && ++late_borders_ <= kMostLate))) {
      decide(key);
      border = scout.find(key);
    }
    if (border && border->is_met && is_known_)
      return border->decision == border->as_written ? as_written : border->decision;
    if (scout.ending == Ending::kThrew && !is_known_) return as_written;
    // Alone, either side of an inequality is a neighbouring piece.
    if (kind != kEquality && kind != kSearch && !has_flips() && (!has_lone_ || lone_ == key)) {
      has_lone_ = true;
      lone_ = key;
      return as_written;
    }
    stop(line,
         "this test is on its border, and the function cannot be run again to see what the neighbours do",
         scout.obstacle ? scout.obstacle : "its path depends on the threads, or on rounding");
  }

  void reset() { is_decided_ = has_lone_ = false; }

 private:
  static constexpr int kMostLate = 64, kMostRounds = 12, kMostLines = 48;

  [[noreturn]] GRADSMITH_AT_BORDERS static void stop(const char* line, const char* fault, const char* cause) {
    char message[1024];
    std::snprintf(message, sizeof message,
                  "%s: %s: %s. If the test is meant as written, put `gradsmith::detach` around its operands; "
                  "or else give the function a custom rule",
                  line, fault, cause);
    fail(message);
  }

  double rounding() const { return original.is_coarse ? 6e-8 : 1.1e-16; }
  double usual_step(int side) const { return (side == 0 ? 1.0 : -1.0) / (original.is_coarse ? 256 : 16384); }

  GRADSMITH_AT_BORDERS bool has_flips() const {
    for (const Border& border : scout.borders)
      if (is_known_ && border.is_met && border.decision != border.as_written) return true;
    return false;
  }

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

  // False if the scout did not come back, or a neighbour lies outside the function's domain.
  GRADSMITH_AT_BORDERS bool run(double step) {
    do {
      if (!scout.own.clear()) return false;
      for (Border& border : scout.borders) (step == 0 ? border.is_met : border.is_seen) = false;
      scout.written.clear();
      scout.outputs.clear();
      scout.output_indices.clear();
      scout.step = step;
      scout.ending = Ending::kReturned;
      scout.work = scout.depth = scout.deepest = scout.effects = 0;
      scout.is_singular = false;
      std::feclearexcept(FE_ALL_EXCEPT);
      start_scout();
    } while (scout.own.is_exhausted());
    flags_ = std::fetestexcept(FE_DIVBYZERO | FE_INVALID);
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

  // Whether the original leaves this as it found it, so that only a change of it counts.
  bool is_found(const Output& output) const {
    return has_reference_ && !reference_indices_.find(output.address);
  }

  GRADSMITH_AT_BORDERS void keep_reference() {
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
    has_reference_ = true;
  }

  GRADSMITH_AT_BORDERS bool are_alike(bool is_number, double one, double other) const {
    if (std::memcmp(&one, &other, sizeof one) == 0) return true;
    if (!is_number || !is_finite(one) || !is_finite(other)) return false;
    return std::fabs(one - other) <= 32 * rounding() * std::fabs(one);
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

  static bool is_flippable(const Border& border) { return border.is_exact && border.kind != kConvergence; }

  static bool is_tie(const Border& border) { return border.kind <= kWindow || is_flippable(border); }
  static bool is_loop_end(const Border& border) { return border.kind == kConvergence; }

  static bool is_two_sided(const Border& border) { return border.differs[0] && border.differs[1]; }

  // Whether the neighbour on this side does as the original does, at the chosen tests.
  GRADSMITH_AT_BORDERS bool survey(int side, double step, bool is_chosen(const Border&)) {
    for (Border& border : scout.borders) border.is_free = is_chosen(border);
    const bool has_returned = run(step);
    bool differs = false, is_missed = false;
    for (Border& border : scout.borders) {
      if (!border.is_met || !border.is_free) continue;
      differs |= border.differs[side] = border.is_seen && border.seen != border.decision;
      is_missed |= !border.is_seen;
      border.passed_by += !border.is_seen;
    }
    // The step has crossed some other border, which was merely near.
    if (is_missed && !differs && step == usual_step(side)) return survey(side, step / 512, is_chosen);
    return has_returned && !differs;
  }

  bool is_line_held(const char* line) const {
    for (int index = 0; index < held_lines_; ++index)
      if (std::strcmp(held_[index], line) == 0) return true;
    return false;
  }

  // Makes each test that is not held do as the neighbour does. That may lead to further tests. Returns
  // whether the derivative can go that way.
  GRADSMITH_AT_BORDERS bool follow(int side) {
    for (Border& border : scout.borders) border.decision = border.as_written;
    for (int round = 0; round < kMostRounds; ++round) {
      if (!run(0)) return false;
      bool is_acceptable = is_faithful(), has_changed = false, is_missed = false, has_free = false;
      for (Border& border : scout.borders) {
        if (!border.is_met) continue;
        border.is_held = !is_flippable(border) || is_line_held(border.line);
        has_free |= border.is_free = !border.is_held;
        // Beyond a guard against a pole the value may be right, and the slope still lost.
        if (border.decision != border.as_written && is_two_sided(border))
          is_acceptable &= !scout.is_singular && flags_ == first_flags_;
      }
      if (!has_free) return is_acceptable;
      if (!run(usual_step(side))) return false;
      for (const Border& border : scout.borders) is_missed |= border.is_met && !border.is_seen;
      for (int attempt = 0; attempt < 2 && !has_changed; ++attempt) {
        if (attempt == 1 && !(is_missed && run(usual_step(side) / 512))) break;
        for (Border& border : scout.borders) {
          if (!border.is_met || border.is_held || !border.is_seen || border.seen == border.decision) continue;
          if (attempt == 1 && border.decision != border.as_written) continue;
          border.decision = border.seen;
          has_changed = true;
        }
      }
      if (!has_changed) return is_acceptable;
    }
    return false;
  }

  // Holds the fewest lines that it must. The shortcuts go first, as ties must be let go together.
  GRADSMITH_AT_BORDERS void follow_where_possible(int side) {
    for (int pass = 0; pass < 2; ++pass) {
      for (const Border& border : scout.borders)
        if (border.line && (pass == 1 || is_two_sided(border)) && held_lines_ < kMostLines &&
            !is_line_held(border.line))
          held_[held_lines_++] = border.line;
      if (follow(side)) break;
    }
    for (int index = held_lines_ - 1; index >= 0 && held_lines_ > 1; --index) {
      const char* line = held_[index];
      held_[index] = held_[--held_lines_];
      if (!follow(side)) held_[held_lines_++] = line;
    }
    if (follow(side)) return;
    for (Border& border : scout.borders) border.decision = border.as_written;
    run(0);
    for (Border& border : scout.borders) border.is_held = true;
  }

  // Stops unless the path that will be differentiated touches the function to the order of the derivative.
  GRADSMITH_AT_BORDERS void verify_held() {
    const Border* suspect = nullptr;
    bool is_sharp = false, has_shortcut = false, has_closed_in = false, has_early_end = false;
    for (const Border& border : scout.borders) {
      has_closed_in |= border.is_met && border.kind == kSearch && border.is_near && !border.is_exact;
      has_early_end |= border.is_met && is_loop_end(border) && is_two_sided(border);
    }
    for (Border& border : scout.borders) {
      if (border.kind == kSearch) border.is_held = has_closed_in || (border.is_held && border.is_exact);
      // A loop that one neighbour ends sooner and the other later is merely near a step.
      if (is_loop_end(border))
        border.is_held = is_two_sided(border) || (has_early_end && border.passed_by >= 2);
      border.is_held &= border.is_met;
      if (!border.is_held) continue;
      const auto blame = [](const Border& own) { return 2 * is_two_sided(own) + (own.kind == kSearch); };
      if (!suspect || blame(border) > blame(*suspect)) suspect = &border;
      is_sharp |= border.kind <= kEquality && is_two_sided(border);
      has_shortcut |= border.kind <= kWindow;
    }
    if (!suspect) return;
    const double tolerance = original.order > 1 ? 0 : has_shortcut ? 1e-7 : 1e-5;
    Contact sides[2], mean;
    // The other side is needed only if the first does not agree.
    for (int count = 1; count <= 2; ++count) {
      sides[0] = Contact();
      // The end of a loop makes steps as high as its tolerance.
      if (!has_shortcut) sides[0].leeway = sides[1].leeway = 0.45;
      for (double step = 1.0 / 32; step > (original.is_coarse ? 1e-5 : 1e-8); step /= 4) {
        double gaps[2] = {}, least = 0;
        int returned = 0;
        for (int side = 0; side < count; ++side) {
          double totals[2] = {};
          bool has_returned = true;
          for (const bool is_free : {true, false}) {
            for (Border& border : scout.borders) {
              // A kink that has been followed is no part of the gap, nor is a loop that is not suspected.
              const bool is_kink = border.differs[0] != border.differs[1];
              border.is_free = border.is_held ? is_free : !is_tie(border) || (is_free && !is_kink);
            }
            has_returned = has_returned && run(side == 0 ? step : -step);
            totals[is_free] = total_;
          }
          if (!has_returned) continue;
          ++returned;
          gaps[side] = totals[1] - totals[0];
          least = 16 * rounding() * (magnitude_ + first_magnitude_) +
                  tolerance * std::fabs(totals[1] - first_total_);
          sides[side].add(gaps[side] / std::pow(step, original.order), std::fabs(gaps[side]) <= least);
        }
        if (returned == 2) mean.add((gaps[0] - gaps[1]) / step, std::fabs(gaps[0] - gaps[1]) <= 2 * least);
        if (sides[0].verdict == Contact::kAgrees || sides[1].verdict == Contact::kAgrees) return;
        if (count == 1 && sides[0].verdict != Contact::kOpen) break;
      }
    }
    bool has_other_slope = false;
    for (Contact* contact : {&sides[0], &sides[1], &mean}) {
      contact->finish();
      has_other_slope |= contact != &mean && contact->verdict == Contact::kOtherSlope;
    }
    if (sides[0].verdict == Contact::kAgrees || sides[1].verdict == Contact::kAgrees) return;
    // At the tip of a cone, the mean of opposite pieces will do. Where the function jumps, each path is a
    // piece.
    const bool is_cone = sides[0].verdict == Contact::kOtherSlope && sides[1].verdict == Contact::kOtherSlope;
    if (is_cone && original.order == 1 && mean.verdict == Contact::kAgrees) return;
    if (has_other_slope || is_sharp) complain(*suspect);
  }

  [[noreturn]] GRADSMITH_AT_BORDERS static void complain(const Border& border) {
    if (border.kind == kSearch)
      stop(border.line, "the result depends on the input through this comparison",
           "a search has no slope of its own. End it with a step of Newton's method");
    if (border.kind == kConvergence)
      stop(border.line, "this loop has stopped before its derivative converged",
           "the value was right too early. Start from a worse guess, or take a fixed number of steps");
    stop(border.line, "this test takes a special path at this input, whose slope is not the function's",
         "the general path cannot stand in for it here. Write the special case as a series");
  }

  GRADSMITH_AT_BORDERS void decide(Key key) {
    const int error = errno;
    std::fenv_t environment;
    std::feholdexcept(&environment);
    if (!is_decided_) {
      scout.borders.clear();
      scout.indices.clear();
      scout.pages.clear();
      std::memset(scout.origins, 0, sizeof scout.origins);
      scout.has_guessed = false;
      scout.obstacle = nullptr;
      late_borders_ = 0;
    } else {
      scout.add(key);
    }
    is_decided_ = true;
    is_known_ = explore();
    std::fesetenv(&environment);
    errno = error;
  }

  GRADSMITH_AT_BORDERS bool explore() {
    for (Border& border : scout.borders) border.decision = border.as_written;
    has_reference_ = false;
    held_lines_ = 0;
    // A guess may lead even this run astray.
    scout.most_work = std::uint64_t{1} << 34;
    scout.most_depth = ~std::uint64_t{0};
    if (!run(0)) return false;
    keep_reference();
    scout.most_work = 16 * scout.work + 1000000;
    scout.most_depth = scout.deepest + scout.deepest / 4 + 256;

    bool has_tie = false, has_loop = false;
    for (const Border& border : scout.borders) {
      has_tie |= border.is_met && is_tie(border);
      has_loop |= border.is_met && border.kind == kConvergence;
    }
    const bool is_as_written =
        !has_tie || survey(0, usual_step(0), is_tie) || survey(1, usual_step(1), is_tie);
    if (has_loop && !survey(0, 1.0 / 32, is_loop_end)) survey(1, -1.0 / 32, is_loop_end);
    if (is_as_written) {
      for (Border& border : scout.borders) border.is_held = !is_tie(border);
    } else if (!follow(0) && !follow(1)) {
      for (Border& border : scout.borders) border.is_free = false;
      follow_where_possible(run(usual_step(0)) ? 0 : 1);
    }
    verify_held();
    return true;
  }

  bool is_decided_ = false, is_known_ = false, has_lone_ = false, has_reference_ = false;
  Key lone_ = 0;
  int late_borders_ = 0;
  const char* held_[kMostLines] = {};
  int held_lines_ = 0;

  // Of the last run: its result, that plus its listed outputs with weights, and the exceptions that it
  // raised.
  double result_ = 0, total_ = 0, magnitude_ = 0;
  int flags_ = 0;
  // The same for the original.
  double first_result_ = 0, first_total_ = 0, first_magnitude_ = 0;
  int first_flags_ = 0;
  Key first_effects_ = 0;
  List<Output> reference_;
  memory::AddressTable reference_indices_;
};

}  // namespace borders
}  // namespace gradsmith

#endif
