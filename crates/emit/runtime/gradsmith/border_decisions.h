// Decides the tests at which an input lies on a border, by sending scouts to its neighbours.
// docs/reference/borders.md gives the rules.
#ifndef GRADSMITH_BORDER_DECISIONS_H
#define GRADSMITH_BORDER_DECISIONS_H

#include <cstdio>

#include "contact.h"
#include "poles.h"

namespace gradsmith {
namespace borders {

class Decisions : public Runs {
 public:
  // What the derivative is to find at a test whose operands are on its border, or next to it.
  GRADSMITH_AT_BORDERS bool side(bool as_written, Key key, Kind kind, const char* line) {
    if (kind == kPole) {
      if (!is_decided_) decide(key);
      // The second order passes a slope of 0 on both sides of the pole, so no NaN would get through.
      if (is_slope_hidden_ && original.order > 1) complain_of_pole(line);
      return is_slope_hidden_;
    }
    const Border* border = is_decided_ ? scout.find(key) : nullptr;
    // The derivative may round otherwise than a scout, and so meet a border that no scout has.
    if (!border && (!is_decided_ || (is_known_ && !scout.has_guessed && ++late_borders_ <= kMostLate))) {
      decide(key);
      border = scout.find(key);
    }
    if (border && border->is_met && is_known_) return border->is_flipped() ? border->decision : as_written;
    if (border && border->is_met && are_still_) return as_written;
    if (scout.ending == Ending::kThrew && !is_known_) return as_written;
    // Alone, either side of an inequality is a neighbouring piece.
    if (kind == kOrder && !has_flips() && (!has_lone_ || lone_ == key)) {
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
  static constexpr int kMostLate = 64, kMostRounds = 12;

  [[noreturn]] GRADSMITH_AT_BORDERS static void stop(const char* line, const char* fault, const char* cause) {
    char message[1024];
    std::snprintf(message, sizeof message,
                  "%s: %s: %s. If the test is meant as written, put `gradsmith::detach` around its operands; "
                  "or else give the function a custom rule",
                  line, fault, cause);
    fail(message);
  }

  [[noreturn]] GRADSMITH_AT_BORDERS static void complain(const Border& border) {
    if (border.kind == kSearch)
      stop(border.line, "the result depends on the input through this comparison",
           "a search has no slope of its own. End it with a step of Newton's method");
    if (border.kind == kConvergence)
      stop(border.line, "this loop has stopped before its derivative converged",
           "its test passes here, and not at nearby inputs. An iteration can start from a worse guess, or "
           "take a fixed number of steps");
    stop(border.line, "this test takes a special path at this input, whose slope is not the function's",
         "the general path has a pole here, may crash or has other effects. A limit can be written as a "
         "series");
  }

  [[noreturn]] GRADSMITH_AT_BORDERS static void complain_of_pole(const char* line) {
    char message[1024];
    std::snprintf(
        message, sizeof message,
        "%s: this root, quotient or logarithm has an infinite slope at this input, which may hide a "
        "second derivative. Cancel it by hand, as in `squaredNorm()` for the square of `norm()`",
        line);
    fail(message);
  }

  GRADSMITH_AT_BORDERS bool has_flips() const {
    for (const Border& border : scout.borders)
      if (is_known_ && border.is_met && border.is_flipped()) return true;
    return false;
  }

  GRADSMITH_AT_BORDERS void decide(Key key) {
    const int error = errno;
    std::fenv_t environment;
    std::feholdexcept(&environment);
    if (is_decided_) {
      scout.add(key);
    } else {
      scout.forget();
      late_borders_ = 0;
    }
    is_decided_ = true;
    is_known_ = run_original();
    are_still_ = !is_known_ && scout.obstacle && stay_as_written();
    if (is_known_) {
      choose_path();
      find_hidden();
      verify_held();
    }
    is_slope_hidden_ = !is_known_ || (scout.has_poles && may_poles_hide_a_slope(*this));
    std::fesetenv(&environment);
    errno = error;
  }

  // Scouts that cannot reach the end may still see that the neighbours on both sides do as the original does
  // so far.
  GRADSMITH_AT_BORDERS bool stay_as_written() {
    const char* const obstacle = scout.obstacle;
    bool agree = true;
    scout.most_work = 16 * scout.work + 1000000;
    for (int trial = 0; trial < 4; ++trial) {
      for (Border& border : scout.borders) border.rule = Border::kCounted;
      // The end of a loop is judged from further away.
      run(trial < 2 ? usual_step(trial) : (trial == 2 ? 1.0 : -1.0) / 32);
      for (const Border& border : scout.borders) {
        if (!border.is_met || (trial >= 2 && border.is_tie())) continue;
        agree &= (border.is_tie() || (border.is_loop_end() && border.is_exact)) && border.is_seen &&
                 border.seen == border.as_written;
      }
    }
    scout.obstacle = obstacle;
    return agree;
  }

  GRADSMITH_AT_BORDERS void choose_path() {
    held_.clear();
    pinned_.clear();
    const int edge = survey_loop_ends();
    const bool is_as_written =
        edge < 0 && (survey(0, usual_step(0), &Border::is_tie) || survey(1, usual_step(1), &Border::is_tie));
    for (Border& border : scout.borders) border.is_held = !border.is_tie();
    if (is_as_written) return;
    if (!has_guessed_more()) pin_jumps();
    if (!follow(edge == 1) && !follow(edge != 1)) {
      for (Border& border : scout.borders) border.rule = Border::kBound;
      follow_where_possible(run(usual_step(0)) ? 0 : 1);
    }
    // The new path may have ends of its own.
    survey_loop_ends();
  }

  // Whether the neighbour on this side does as the original does, at the chosen tests.
  GRADSMITH_AT_BORDERS bool survey(int side, double step, bool (Border::*is_chosen)() const) {
    bool has_any = false, differs = false, is_missed = false;
    for (Border& border : scout.borders) {
      const bool is_asked = border.is_met && (border.*is_chosen)();
      border.rule = is_asked ? Border::kCounted : Border::kFree;
      has_any |= is_asked;
    }
    const bool has_returned = !has_any || run(step);
    for (Border& border : scout.borders) {
      if (border.rule != Border::kCounted) continue;
      differs |= border.differs[side] = border.is_seen && border.seen != border.decision;
      is_missed |= !border.is_seen;
      border.passed_by += !border.is_seen;
    }
    // The step has crossed some other border, which was merely near.
    if (is_missed && !differs && step == usual_step(side)) return survey(side, step / 512, is_chosen);
    return has_returned && !differs;
  }

  // A loop may end on the very edge of one more iteration, as when its steps add up to the final time. Its
  // last step is then on a border too, to rounding. Returns the side that makes that iteration, or -1.
  GRADSMITH_AT_BORDERS int survey_loop_ends() {
    for (Border& border : scout.borders) border.passed_by = 0;
    const bool agrees[] = {survey(0, 1.0 / 32, &Border::is_loop_end),
                           survey(1, -1.0 / 32, &Border::is_loop_end)};
    // In `-limit < r && r < limit`, each side fails a test of its own.
    Border* last = nullptr;
    for (Border& border : scout.borders) {
      if (!border.is_met || !border.is_loop_end()) continue;
      for (int side = 0; side < 2 && last && last->number != border.number; ++side)
        if (last->differs[side] && border.differs[1 - side])
          last->differs[1 - side] = border.differs[side] = true;
      last = &border;
    }
    if (agrees[0] == agrees[1]) return -1;
    const int side = agrees[0];
    bool is_on_edge = false;
    run(usual_step(side) / 512);
    for (Border& border : scout.borders)
      if (border.is_met && border.is_loop_end() && border.differs[side])
        is_on_edge |= border.is_on_edge = border.is_seen && border.seen != border.as_written;
    return is_on_edge ? side : -1;
  }

  // A label or a flag may pick between functions that merely meet at this input. The function jumps in such a
  // number, and its slopes in the others are those of the path taken. This shows where some inputs move and
  // the tie stays.
  GRADSMITH_AT_BORDERS void pin_jumps() {
    Sites suspects;
    for (const Border& border : scout.borders)
      if (border.is_met && border.has_constant && (border.differs[0] || border.differs[1]))
        suspects.add(border);
    for (int pattern = Scout::kNone; pattern < Scout::kFirstMixed && suspects.size() > 0; ++pattern) {
      if (!turn_ties(suspects, pattern, false) || scout.ties == 0) continue;
      double natural = total();
      const auto is_level = [&] { return std::fabs(total() - natural) <= 64 * noise(); };
      if (turn_ties(suspects, pattern, true) && is_level()) continue;
      for (Site& site : suspects) {
        Sites one;
        *one.extend(1) = site;
        if (!turn_ties(one, pattern, true) || is_level()) continue;
        if (pattern == Scout::kNone && is_continuous(one, std::fabs(total() - natural)))
          site.line = "";
        else
          *pinned_.extend(1) = site;
        turn_ties(suspects, pattern, false);
        natural = total();
      }
    }
  }

  // The general path may give nonsense at the one input that a shortcut takes from it. Its neighbours then
  // lack that seeming jump.
  GRADSMITH_AT_BORDERS bool is_continuous(const Sites& sites, double jump) {
    for (int side = 0; side < 2; ++side) {
      bool differs = false;
      for (const Border& border : scout.borders) differs |= border.differs[side] && sites.have(border);
      const auto run_with = [&](Border::Rule rule) {
        for (Border& border : scout.borders)
          border.rule = pinned_.have(border) ? Border::kBound : sites.have(border) ? rule : Border::kFree;
        return run(usual_step(side) / 512);
      };
      if (!differs || !run_with(Border::kFree)) continue;
      const double general = total();
      if (run_with(Border::kBound) && std::fabs(total() - general) < jump / 16) return true;
    }
    return false;
  }

  GRADSMITH_AT_BORDERS bool turn_ties(const Sites& sites, int pattern, bool turns) {
    for (Border& border : scout.borders) {
      const bool is_asked = (border.differs[0] || border.differs[1]) && sites.have(border);
      border.rule = pinned_.have(border) ? Border::kBound
                    : !is_asked          ? Border::kFree
                    : turns              ? Border::kTurnedIfTied
                                         : Border::kCounted;
    }
    return run(usual_step(0), pattern);
  }

  // Makes each test that is not held do as the neighbour does. That may lead to further tests. Returns
  // whether the derivative can go that way.
  GRADSMITH_AT_BORDERS bool follow(int side) {
    for (Border& border : scout.borders) border.decision = border.as_written;
    for (int round = 0; round < kMostRounds; ++round) {
      if (!run(0)) return false;
      bool is_acceptable = is_faithful(), has_free = false;
      for (Border& border : scout.borders) {
        if (!border.is_met) continue;
        border.is_pinned = pinned_.have(border);
        border.is_held = !border.is_flippable() || border.is_pinned || held_.have(border);
        border.rule = border.is_held ? Border::kBound : Border::kFree;
        has_free |= !border.is_held;
        // Beyond a guard against a pole the value may be right, and the slope still lost.
        if (border.is_flipped() && border.is_two_sided()) is_acceptable &= !has_met_pole();
      }
      if (!has_free) return is_acceptable;
      if (!run(usual_step(side))) return false;
      bool is_missed = false;
      for (const Border& border : scout.borders) is_missed |= border.is_met && !border.is_seen;
      if (!adopt(true) && !(is_missed && run(usual_step(side) / 512) && adopt(false))) return is_acceptable;
    }
    return false;
  }

  // Takes over what the last neighbour found. Returns whether that changes anything.
  GRADSMITH_AT_BORDERS bool adopt(bool may_undo) {
    bool has_changed = false;
    for (Border& border : scout.borders) {
      if (!border.is_met || border.is_held || !border.is_seen || border.seen == border.decision) continue;
      if (border.is_flipped() && !may_undo) continue;
      border.decision = border.seen;
      has_changed = true;
    }
    return has_changed;
  }

  // Holds the fewest tests that it must. The shortcuts go first, as ties must be let go together.
  GRADSMITH_AT_BORDERS void follow_where_possible(int side) {
    for (const bool holds_all : {false, true}) {
      for (const Border& border : scout.borders)
        if (border.line && (holds_all || border.is_two_sided())) held_.add(border);
      if (follow(side)) break;
    }
    for (std::size_t index = held_.size(); index-- > 0 && held_.size() > 1;) {
      const char* line = held_.begin()[index].line;
      held_.begin()[index].line = "";
      if (!follow(side)) held_.begin()[index].line = line;
    }
    if (follow(side)) return;
    run_original();
    for (Border& border : scout.borders) border.is_held = true;
  }

  // Beyond one border may lie a window whose shape did not show it to be narrow. The derivative cannot turn
  // there.
  GRADSMITH_AT_BORDERS void find_hidden() {
    for (Border& border : scout.borders) border.rule = Border::kBound;
    for (int side = 0; side < 2; ++side)
      if (!run(usual_step(side) / 512) || has_kept_path()) return;
    scout.notes_all = true;
    run(0);
    scout.notes_all = false;
    for (int side = 0; side < 2; ++side) survey(side, usual_step(side) / 512, &Border::is_unforeseen);
    for (Border& border : scout.borders)
      if (border.is_hidden) border.is_held = border.is_two_sided();
  }

  // Leaves held only what may spoil the derivative, and returns the likeliest cause.
  GRADSMITH_AT_BORDERS const Border* find_suspect() {
    const Border* suspect = nullptr;
    bool has_closed_in = false, has_early_end = false;
    for (const Border& border : scout.borders) {
      has_closed_in |= border.is_met && border.kind == kSearch && border.is_near && !border.is_exact;
      has_early_end |= border.is_met && border.is_loop_end() && border.is_two_sided();
    }
    for (Border& border : scout.borders) {
      if (border.kind == kSearch) border.is_held = has_closed_in || (border.is_held && border.is_exact);
      // A loop that one neighbour ends sooner and the other later is merely near a step.
      if (border.is_loop_end())
        border.is_held = border.is_two_sided() || (has_early_end && border.passed_by >= 2);
      border.is_held &= border.is_met && !border.is_pinned;
      const auto blame = [](const Border& own) { return 2 * own.is_two_sided() + (own.kind == kSearch); };
      if (border.is_held && (!suspect || blame(border) > blame(*suspect))) suspect = &border;
    }
    return suspect;
  }

  // Both neighbours may fail an inequality such as `a * b <= 0` that others pass. Its path is then a piece.
  GRADSMITH_AT_BORDERS bool pin_pieces() {
    Sites pieces;
    for (Border& border : scout.borders) border.rule = border.is_pinned ? Border::kBound : Border::kFree;
    for (int pattern = Scout::kFirstMixed; pattern < Scout::kAll; ++pattern) {
      run(usual_step(0), pattern);
      for (const Border& border : scout.borders)
        if (border.is_held && border.kind == kOrder && border.is_two_sided() && border.is_seen &&
            border.seen == border.as_written)
          pieces.add(border);
    }
    for (Border& border : scout.borders) border.is_pinned |= border.is_held && pieces.have(border);
    return pieces.size() > 0;
  }

  // Stops unless the path that will be differentiated touches the function to the order of the derivative.
  // Where the function jumps, it has no slope that could be missed.
  GRADSMITH_AT_BORDERS void verify_held() {
    while (const Border* suspect = find_suspect()) {
      bool is_rough = true, is_sharp = false, differs[2] = {};
      for (const Border& border : scout.borders) {
        is_rough &= !border.is_held || border.kind > kWindow;
        if (!border.is_met || border.is_pinned || border.kind > kEquality) continue;
        is_sharp |= border.is_held && border.is_two_sided();
        for (int side = 0; side < 2; ++side) differs[side] |= border.differs[side];
      }
      // A map finds a key by two inequalities, and each neighbour fails one of them.
      is_sharp |= differs[0] && differs[1] && scout.obstacle;
      const Contact::Verdict verdict = measure_contact(*this, is_rough);
      const bool is_unknown = verdict == Contact::kOpen || (verdict == Contact::kJumps && has_guessed_more());
      if (verdict != Contact::kOtherSlope && !(is_unknown && is_sharp)) return;
      if (!pin_pieces()) complain(*suspect);
    }
  }

  bool is_decided_ = false, is_known_ = false, are_still_ = false, has_lone_ = false,
       is_slope_hidden_ = false;
  Key lone_ = 0;
  int late_borders_ = 0;
  // The tests that cannot follow the neighbour, and those that must not.
  Sites held_, pinned_;
};

}  // namespace borders
}  // namespace gradsmith

#endif
