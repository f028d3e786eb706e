// Lets the threads of a loop add to shared adjoints with plain additions. Each says beforehand which
// addresses each half of its iterations may add to, and all then come to the same choice:
// - where no two threads meet, they add in place;
// - where only neighbours meet, as in a stencil, all run one half and then the other;
// - otherwise each adds to a copy of its range, and they sum the copies together;
// - if that cannot be done either, they take turns.
#ifndef GRADSMITH_TEAM_LOOP_H
#define GRADSMITH_TEAM_LOOP_H

#include <memory>
#include <vector>

#include "memory.h"
#include "team_range.h"

namespace gradsmith {
namespace team {

class Loop {
 public:
  void resize(int threads) {
    while (static_cast<int>(shares_.size()) < threads) shares_.emplace_back(new Share);
    threads_ = threads;
  }

  // Returns the number of halves to describe.
  int start(int thread, long low, long high, int groups) {
    Share& own = share(thread);
    own.iterations = {low, std::max(low, high) - 1};
    own.groups.assign(static_cast<std::size_t>(groups), Group());
    own.reads.clear();
    return threads_ > 1 ? 2 : 0;
  }

  Range half(int thread, int which) const {
    const Range all = share(thread).iterations;
    const long middle = all.low + (all.high + 1 - all.low) / 2;
    return which == 0 ? Range{all.low, middle - 1} : Range{middle, all.high};
  }

  template <class Real>
  void will_add(int thread, int which, const Real* root, Range bytes, int number, bool may_share,
                bool may_copy) {
    Group& group = share(thread).groups[static_cast<std::size_t>(number)];
    group.halves[which] = either(group.halves[which], addresses(root, bytes));
    group.may_share = may_share;
    group.may_copy = may_copy;
    group.add_back = add_back<Real>;
  }

  template <class Real>
  void will_read(int thread, const Real* root, Range bytes) {
    share(thread).reads.push_back(addresses(root, bytes));
  }

  // Once all threads have spoken. Returns the number of rounds.
  int decide(int thread) {
    Share& own = share(thread);
    own.is_copied.assign(own.groups.size(), false);
    own.way = kAtOnce;
    if (threads_ > 1) choose_way(own);
    if (own.way == kInTurn) own.is_copied.assign(own.groups.size(), false);
    make_copies(own);
    return rounds(own);
  }

  std::uintptr_t shift(int thread, int group) const {
    return share(thread).groups[static_cast<std::size_t>(group)].shift;
  }

  Range iterations(int thread, int round, bool descending) const {
    const Share& own = share(thread);
    const int position = descending ? rounds(own) - 1 - round : round;
    if (own.way == kByHalves) return half(thread, position);
    return own.way == kAtOnce || position == thread ? own.iterations
                                                    : Range{own.iterations.low, own.iterations.low - 1};
  }

  // After the last round, sums this thread's part of all the copies. Returns whether there were any.
  bool add_copies(int thread, int round) const {
    const Share& own = share(thread);
    bool has_any = false;
    for (std::size_t number = 0; round + 1 == rounds(own) && number < own.groups.size(); ++number)
      for (int other = 0; own.is_copied[number] && other < threads_; ++other) {
        has_any = true;
        const Group& group = share(other).groups[number];
        const Range all = group.whole();
        if (all.is_empty()) continue;
        const long first = all.low / kPart, skipped = (thread + threads_ - first % threads_) % threads_;
        for (long part = first + skipped; part * kPart <= all.high; part += threads_)
          group.add_back(all, {part * kPart, (part + 1) * kPart - 1}, group.shift);
      }
    return has_any;
  }

 private:
  enum Way { kAtOnce, kByHalves, kInTurn };
  // In bytes: the parts of memory that the threads sum, each in turn; the largest copy; a cache line.
  static constexpr long kPart = 4096, kLargestCopy = 1L << 28, kLine = 64;

  struct Group {
    Range whole() const { return either(halves[0], halves[1]); }

    Range halves[2] = {kNothing, kNothing};
    bool may_share = true, may_copy = true;
    void (*add_back)(Range all, Range part, std::uintptr_t shift) = nullptr;
    // From an address to its copy.
    std::uintptr_t shift = 0;
  };

  struct Claim {
    Range addresses;
    int thread;
    std::size_t group;
  };

  struct Share {
    Range iterations;
    std::vector<Group> groups;
    std::vector<Range> reads;
    // No other thread reads the rest.
    Way way;
    std::vector<char> is_copied;
    std::vector<Claim> claims;
    // All zero between loops.
    memory::Block copies;
  };

  Share& share(int thread) const { return *shares_[static_cast<std::size_t>(thread)]; }
  int rounds(const Share& own) const { return own.way == kAtOnce ? 1 : own.way == kByHalves ? 2 : threads_; }

  template <class Real>
  static Range addresses(const Real* root, Range bytes) {
    return exactly(reinterpret_cast<long>(root)) + bytes + Range{0, sizeof(Real) - 1};
  }

  // The range may reach beyond the array, but nothing has been added there.
  template <class Real>
  static void add_back(Range all, Range part, std::uintptr_t shift) {
    const long size = sizeof(Real), before = std::max(part.low - all.low, 0L);
    for (long at = all.low + (before + size - 1) / size * size; at <= std::min(all.high, part.high);
         at += size) {
      Real& copy = *reinterpret_cast<Real*>(static_cast<std::uintptr_t>(at) + shift);
      if (copy != 0) *reinterpret_cast<Real*>(at) += std::exchange(copy, Real(0));
    }
  }

  // Calls `visit` with one group of each two that add in place and may meet. `which` is a half, or -1 for
  // both.
  template <class Visit>
  void for_each_clash(Share& own, int which, Visit visit) const {
    own.claims.clear();
    for (int thread = 0; thread < threads_; ++thread)
      for (std::size_t number = 0; number < own.groups.size(); ++number) {
        const Group& group = share(thread).groups[number];
        const Range claimed = which < 0 ? group.whole() : group.halves[which];
        if (!own.is_copied[number] && !claimed.is_empty()) own.claims.push_back({claimed, thread, number});
      }
    std::sort(own.claims.begin(), own.claims.end(),
              [](const Claim& one, const Claim& other) { return one.addresses.low < other.addresses.low; });
    // The furthest that any claim so far goes, whose that is, and the furthest of any other thread.
    long furthest = LONG_MIN, of_others = LONG_MIN;
    int leader = -1;
    for (const Claim& claim : own.claims) {
      const long taken = claim.thread == leader ? of_others : furthest;
      if (claim.addresses.low <= taken && taken != LONG_MIN) visit(claim.group);
      if (claim.addresses.high > furthest) {
        if (std::exchange(leader, claim.thread) != claim.thread) of_others = furthest;
        furthest = claim.addresses.high;
      } else if (claim.thread != leader) {
        of_others = std::max(of_others, claim.addresses.high);
      }
    }
  }

  bool can_copy(std::size_t number) const {
    for (int thread = 0; thread < threads_; ++thread) {
      const Group& group = share(thread).groups[number];
      const Range all = group.whole();
      if (all.is_empty()) continue;
      if (!group.may_copy || all.is_unknown() || all.low < 0 || all.high - all.low > kLargestCopy)
        return false;
      for (const Range read : share(thread).reads)
        if (!read.is_empty() && read.low <= all.high && all.low <= read.high) return false;
    }
    return true;
  }

  void choose_way(Share& own) const {
    for (std::size_t number = 0; number < own.groups.size(); ++number)
      own.is_copied[number] = !own.groups[number].may_share;
    for (const int which : {0, 1})
      for_each_clash(own, which, [&](std::size_t number) { own.is_copied[number] = true; });
    for_each_clash(own, -1, [&](std::size_t) { own.way = kByHalves; });
    for (std::size_t number = 0; number < own.groups.size(); ++number)
      if (own.is_copied[number] && !can_copy(number)) own.way = kInTurn;
  }

  static void make_copies(Share& own) {
    std::size_t bytes = 0;
    const auto room = [&](std::size_t number) {
      const Range all = own.groups[number].whole();
      return own.is_copied[number] && !all.is_empty()
                 ? static_cast<std::size_t>(all.high - all.low + 2 * kLine)
                 : 0;
    };
    for (std::size_t number = 0; number < own.groups.size(); ++number) bytes += room(number);
    if (own.copies.room().bytes() < bytes) {
      own.copies.resize(bytes);
      std::memset(own.copies.room().next, 0, bytes);
    }
    auto next = reinterpret_cast<std::uintptr_t>(own.copies.room().next);
    for (std::size_t number = 0; number < own.groups.size(); next += room(number++)) {
      // A copy is aligned as its original is.
      const auto low = static_cast<std::uintptr_t>(own.groups[number].whole().low);
      if (room(number) > 0) own.groups[number].shift = (next - low + kLine - 1) / kLine * kLine;
    }
  }

  std::vector<std::unique_ptr<Share>> shares_;
  int threads_ = 0;
};

}  // namespace team
}  // namespace gradsmith

#endif
