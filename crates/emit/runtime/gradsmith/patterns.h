// Runs the scout that finds a pattern. At a branch that could go either way it takes the other side first,
// and then undoes that. Where such a side would crash, throw or go on for ever, the scout starts again and
// leaves it out.
#ifndef GRADSMITH_PATTERNS_H
#define GRADSMITH_PATTERNS_H

#include <cfenv>

#include "graph.h"
#include "scout.h"

namespace gradsmith {
namespace patterns {

using borders::Address;
using memory::List;

class Search : public memory::Extension {
 public:
  void clear() override {}

  template <class Run>
  void find(Run run) {
    std::fenv_t environment;
    std::feholdexcept(&environment);
    while (!attempt(run)) give_up_side();
    std::fesetenv(&environment);
  }

  GRADSMITH_NOT_INLINED bool try_other(int site) {
    const long visit = ++visits_;
    for (const Side& side : failed_)
      if (side.site == site && (side.visit == visit || side.visit == kEveryVisit)) return false;
    if (scout_.trials++ == 0) {
      scout_.most_work = 17 * scout_.work + kLeastWork;
      scout_.most_depth = scout_.depth + 256;
    }
    *sides_.extend(1) = {site, visit, log_.size(), others_.size(), true};
    return true;
  }

  // These bytes are about to change.
  GRADSMITH_NOT_INLINED void note(Address address, std::size_t bytes, bool is_tangent) {
    if (sides_.size() == 0) return;
    borders::spend(&scout_, static_cast<long>(bytes / 64));
    for (std::size_t done = 0; done < bytes; done += sizeof(Saved::bytes)) {
      Saved saved = {address + done, std::min(bytes - done, sizeof(Saved::bytes)), is_tangent, {}};
      scout_.read(saved.bytes, saved.address, saved.size);
      *log_.extend(1) = saved;
    }
  }

  GRADSMITH_NOT_INLINED void end_side(Tape& tape, bool is_real) {
    if (is_real) return join(tape, sides_.pop());
    Side& side = sides_[sides_.size() - 1];
    for (const Saved* saved = log_.begin() + side.logged; saved != log_.end(); ++saved) {
      if (!saved->is_tangent) continue;
      Saved& other = *others_.extend(1) = *saved;
      scout_.read(other.bytes, other.address, other.size);
    }
    while (log_.size() > side.logged) write(log_.pop());
    side.is_trial = false;
    if (--scout_.trials == 0) lift_limits();
  }

  const char* name = "";

 private:
  static constexpr long kEveryVisit = -1, kMostFailedVisits = 16;
  static constexpr std::uint64_t kLeastWork = 1 << 22;

  struct Saved {
    Address address;
    std::size_t size;
    bool is_tangent;
    unsigned char bytes[16];
  };

  // One visit to a branch whose sides both run.
  struct Side {
    int site;
    long visit;
    // Where its parts of the two lists start.
    std::size_t logged, others;
    bool is_trial;
  };

  void lift_limits() { scout_.most_work = scout_.most_depth = ~std::uint64_t{0}; }

  template <class Run>
  GRADSMITH_AT_BORDERS bool attempt(Run& run) {
    if (!scout_.own.clear()) memory::Block::out_of_memory();
    scout_.written.clear();
    scout_.work = scout_.depth = scout_.trials = 0;
    scout_.notes_outputs = false;
    lift_limits();
    log_.clear(), others_.clear(), sides_.clear();
    visits_ = 0;
    if (setjmp(scout_.start) != 0) return false;
    run(&scout_);
    return true;
  }

  GRADSMITH_AT_BORDERS void give_up_side() {
    if (scout_.own.is_exhausted()) return;
    while (sides_.size() != 0 && !sides_[sides_.size() - 1].is_trial) sides_.pop();
    if (sides_.size() == 0)
      fail_with("gradsmith: the pattern of `%s` cannot be found, as %s\n", name,
                scout_.ending == borders::Ending::kUnrepeatable ? scout_.obstacle
                                                                : "it throws or fails at these arguments");
    Side side = sides_.pop();
    long earlier = 0;
    for (const Side& other : failed_) earlier += other.site == side.site;
    const bool is_by_chance =
        scout_.ending != borders::Ending::kUnrepeatable && scout_.work <= scout_.most_work;
    if (!is_by_chance || earlier == kMostFailedVisits) side.visit = kEveryVisit;
    *failed_.extend(1) = side;
  }

  void write(const Saved& saved) {
    if (!scout_.own.holds(saved.address, saved.size))
      return scout_.written.write(saved.address, saved.bytes, saved.size, true);
    std::memcpy(reinterpret_cast<void*>(saved.address), saved.bytes, saved.size);
  }

  // Each tangent that either side has written becomes the sum of what the two have left there.
  void join(Tape& tape, Side side) {
    // For a place that only the real side has written, the other has left what was there at first.
    for (const Saved* saved = log_.begin() + side.logged; saved != log_.end(); ++saved)
      if (saved->is_tangent) *others_.extend(1) = *saved;
    joined_.clear();
    for (const Saved* other = others_.begin() + side.others; other != others_.end(); ++other) {
      if (joined_.find(other->address)) continue;
      joined_.insert(other->address, this);
      note(other->address, other->size, true);
      Saved sum = *other;
      scout_.read(sum.bytes, sum.address, sum.size);
      (sum.size == sizeof(float)    ? add<float>
       : sum.size == sizeof(double) ? add<double>
                                    : add<long double>)(tape, sum, *other);
      write(sum);
    }
    others_.truncate(side.others);
    if (sides_.size() == 0) log_.clear();
  }

  template <class Number>
  static void add(Tape& tape, Saved& sum, const Saved& other) {
    Number both[2];
    std::memcpy(both, sum.bytes, sizeof(Number));
    std::memcpy(both + 1, other.bytes, sizeof(Number));
    const Number total = graph::plus(tape, both[0], graph::unpacked(both[1]));
    std::memcpy(sum.bytes, &total, sizeof total);
  }

  borders::Scout scout_;
  // What the open sides have overwritten, and the tangents that their other sides have left.
  List<Saved> log_, others_;
  List<Side> sides_, failed_;
  memory::AddressTable joined_;
  long visits_ = 0;
};

inline Search& of(Tape& tape) { return static_cast<Search&>(*tape.workspace().search); }

// Starts a search.
inline void name(Tape& tape, const char* function) {
  tape.workspace().search.reset(new Search);
  of(tape).name = function;
}

template <class Function, class... Arguments>
GRADSMITH_RARE void find(Tape& tape, Function* scout, Arguments... arguments) {
  of(tape).find([&](void* run) {
    tape.workspace().clear();
    scout(run, arguments..., tape);
  });
  tape.workspace().search.reset();
}

inline bool try_other(Tape& tape, bool is_open, int site) { return is_open && of(tape).try_other(site); }

inline void note(Tape& tape, const volatile void* address, std::size_t bytes, bool is_tangent) {
  of(tape).note(borders::address_of(address), bytes, is_tangent);
}

inline void end_side(Tape& tape, bool is_real) { of(tape).end_side(tape, is_real); }

}  // namespace patterns
}  // namespace gradsmith

#endif
