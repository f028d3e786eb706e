// When a loop takes its checkpoints, and which of its steps run again to be reversed.
//
// The steps are taped and reversed a segment at a time, from the last. If the budget has room for a
// checkpoint at each segment, each step runs twice. Otherwise they are placed by Griewank's binomial rule,
// which repeats the fewest steps.
#ifndef GRADSMITH_CHECKPOINTS_H
#define GRADSMITH_CHECKPOINTS_H

#include <cmath>

#include "notes.h"
#include "tape.h"

namespace gradsmith {
namespace checkpoints {

// How many of so many segments to go on before the next checkpoint, if there is room for so many more.
inline long binomial_stride(long segments, long spare) {
  if (segments <= 1 || spare <= 0) return segments;
  // What all the checkpoints can reverse with so many repeats, and with one and two fewer.
  const double slots = static_cast<double>(spare + 1), wanted = static_cast<double>(segments);
  double repeats = 0, reach = 1, before = 0, earlier = 0;
  for (; reach < wanted; reach *= (slots + repeats) / repeats) earlier = before, before = reach, ++repeats;
  const double rest = reach - before, stride = wanted - rest > earlier ? wanted - rest : earlier;
  return stride < 1 ? 1 : static_cast<long>(stride + 0.5);
}

class Schedule : public memory::Extension {
 public:
  void clear() override {
    notes_.clear();
    checkpoints_.clear();
    loops_.clear();
  }

  // `steps` is negative if their number is not known.
  GRADSMITH_NOT_INLINED void start(long steps) {
    const char* given = std::getenv("GRADSMITH_CHECKPOINT_MIB");
    char* rest = nullptr;
    budget_ = given && *given ? std::strtod(given, &rest) * kMebibyte : 0;
    if (rest && (*rest || !(budget_ > 0))) fail("GRADSMITH_CHECKPOINT_MIB must be a number above 0");
    *loops_.extend(1) = {checkpoints_.size(), steps, nullptr, 0, 0, 0};
    goal_ = steps;
    due_ = 0;
    gap_ = 1;
    is_noting_ = false;
  }

  // Whether this step starts a checkpoint.
  bool begins(long step) { return step >= due_ && consider(step); }

  template <class Scalar>
  void touch(const volatile Scalar* address) {
    if (is_noting_) notes_.touch(number(address), sizeof(Scalar));
  }

  void touch(const volatile void* first, const volatile void* last, long bytes, long rows, bool saves) {
    if (!is_noting_) return;
    notes_.touch(number(first), number(last), static_cast<std::size_t>(bytes), static_cast<std::size_t>(rows),
                 saves);
  }

  // The loop's own run is over.
  GRADSMITH_NOT_INLINED void stop(long steps) {
    close();
    loop().end = loop().steps = steps;
  }

  // Puts memory as the last checkpoint found it, and returns the step there. The steps from there to `first`
  // are to run, and those from `first` to `end` to be taped and reversed.
  GRADSMITH_NOT_INLINED long rewind(std::size_t tape_bytes) {
    Loop& own = loop();
    tape_before_ = tape_bytes;
    if (own.end == 0) return goal_ = 0;
    Checkpoint& checkpoint = last();
    if (!checkpoint.is_covered) {
      notes_.open(own.at_exit);
      notes_.cover(checkpoint.note);
      own.at_exit = notes_.note();
      checkpoint.is_covered = true;
    }
    memory::Notes::restore(checkpoint.note);
    // The first segments are short, and show how much tape a step takes.
    const long trusted = 1 + 7 * (own.steps - own.end),
               length = segment_length() < trusted ? segment_length() : trusted;
    goal_ = checkpoint.step + (own.end - checkpoint.step - 1) / length * length;
    due_ = checkpoint.step + stride(own.end - checkpoint.step);
    return checkpoint.step;
  }

  long first() const { return goal_; }
  long end() const { return loop().end; }

  // The segment is on the tape. The last segments count most in what a step is taken to need.
  GRADSMITH_NOT_INLINED void taped(std::size_t tape_bytes) {
    Loop& own = loop();
    const double bytes = static_cast<double>(tape_bytes - tape_before_ + 16),
                 length = static_cast<double>(own.end - goal_);
    const double weight = std::fmin(static_cast<double>(own.steps - own.end), 8);
    if (length > 0) own.tape_per_step = (bytes + weight * own.tape_per_step) / (length + weight);
  }

  // A segment has been reversed. Returns whether there is another. If not, memory is as the loop left it.
  GRADSMITH_NOT_INLINED bool finish() {
    Loop& own = loop();
    close();
    if (own.end > 0) {
      if (last().step == goal_) notes_.drop(checkpoints_.pop().note);
      own.end = goal_;
    }
    if (own.end > 0) return true;
    memory::Notes::restore(own.at_exit);
    notes_.drop(loops_.pop().at_exit);
    return false;
  }

 private:
  static constexpr double kMebibyte = 1 << 20;
  // Without a budget of the user's: this much, or room for so many checkpoints if that is more.
  static constexpr double kUsualBudget = 28 * kMebibyte, kUsualCheckpoints = 48;
  // With fewer, the time would grow too fast.
  static constexpr long kFewestCheckpoints = 6;
  // A shorter tape would not be worth a checkpoint.
  static constexpr double kShortestTape = 1 << 16;

  struct Checkpoint {
    long step;
    memory::Note note;
    // `at_exit` has all that it touches.
    bool is_covered;
  };

  // A loop within another has one for each time that it runs.
  struct Loop {
    std::size_t first_checkpoint;
    // Of the steps that are not yet reversed.
    long end;
    memory::Note at_exit;
    double checkpoint_bytes, tape_per_step;
    long steps;
  };

  static std::uintptr_t number(const volatile void* address) {
    return reinterpret_cast<std::uintptr_t>(address);
  }
  Loop& loop() const { return loops_.end()[-1]; }
  Checkpoint& last() const { return checkpoints_.end()[-1]; }
  long count() const { return static_cast<long>(checkpoints_.size() - loop().first_checkpoint); }

  double budget() const {
    const double many = kUsualCheckpoints * loop().checkpoint_bytes;
    return budget_ > 0 ? budget_ : many > kUsualBudget ? many : kUsualBudget;
  }

  // The tape takes as much as the checkpoints, which is the least in all, or else a third of the budget.
  long segment_length() const {
    const Loop& own = loop();
    const double state = own.checkpoint_bytes + 1, each = own.tape_per_step > 0 ? own.tape_per_step : state;
    const double even = std::sqrt(static_cast<double>(own.steps) * state * each);
    const double tape =
        std::fmin(std::fmax(own.tape_per_step > 0 ? 2 * even : even, kShortestTape), budget() / 3);
    return tape > each ? static_cast<long>(tape / each) : 1;
  }

  // The memory at the loop's exit counts as one.
  long room() const {
    const long checkpoints =
        static_cast<long>(std::fmin(budget() * 2 / 3 / (loop().checkpoint_bytes + 1), 1e15)) - 1;
    return checkpoints > kFewestCheckpoints ? checkpoints : kFewestCheckpoints;
  }

  // From the last checkpoint to the next, if so many steps follow the last.
  long stride(long steps) const {
    const long length = segment_length();
    return length * binomial_stride((steps + length - 1) / length, room() - count());
  }

  void measure() {
    if (!is_noting_) return;
    last().note = notes_.note();
    loop().checkpoint_bytes =
        std::fmax(loop().checkpoint_bytes, static_cast<double>(notes_.bytes_in_use() - notes_before_));
  }

  void close() {
    measure();
    is_noting_ = false;
  }

  GRADSMITH_NOT_INLINED bool consider(long step) {
    Loop& own = loop();
    measure();
    own.steps = own.end > own.steps ? own.end : step > own.steps ? step : own.steps;
    if (count() > 0) {
      due_ = last().step + (own.end < 0 ? gap_ : stride(own.end - last().step));
      if (due_ > step) return false;
    }
    if (own.end < 0) widen_gaps(step);
    // A later checkpoint touches only what the one before it does.
    const bool is_covered = count() > 0 && last().is_covered;
    *checkpoints_.extend(1) = {step, nullptr, is_covered};
    notes_.open(nullptr);
    notes_before_ = notes_.bytes_in_use();
    is_noting_ = true;
    due_ = step + 1;
    return true;
  }

  // While the end is unknown, each gap is longer than the last. When room runs short, the two shortest
  // neighbours join. A quarter of the room is left for the checkpoints of the reverse sweep.
  void widen_gaps(long step) {
    gap_ = segment_length() > gap_ ? segment_length() : gap_;
    for (; count() > 1 && 4 * (count() + 1) > 3 * room(); checkpoints_.pop()) {
      Checkpoint *const end = checkpoints_.end(), *best = end - count();
      const auto both = [=](const Checkpoint* own) {
        return (own + 2 < end ? own[2].step : step) - own->step;
      };
      for (Checkpoint* own = best; own + 1 < end; ++own) best = both(own) < both(best) ? own : best;
      gap_ = both(best) > gap_ ? both(best) : gap_;
      notes_.open(best->note);
      notes_.absorb(best[1].note);
      best->note = notes_.note();
      for (++best; best + 1 < end; ++best) *best = best[1];
    }
  }

  memory::Notes notes_;
  memory::List<Checkpoint> checkpoints_;
  memory::List<Loop> loops_;
  double budget_ = 0;
  // The next step at which a checkpoint may be due, the end of this run of steps, and the gap while that is
  // unknown.
  long due_ = 0, goal_ = 0, gap_ = 0;
  std::size_t notes_before_ = 0, tape_before_ = 0;
  bool is_noting_ = false;
};

inline Schedule& of(Tape& tape) { return static_cast<Schedule&>(*tape.workspace().checkpoints); }

inline void start(Tape& tape, long steps) {
  if (!tape.workspace().checkpoints) tape.workspace().checkpoints.reset(new Schedule);
  of(tape).start(steps);
}

}  // namespace checkpoints
}  // namespace gradsmith

#endif
