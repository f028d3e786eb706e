// The caller's arrays may overlap, and a derivative follows each name by itself. A survey of the ranges that
// a call will touch rules that out in the usual case, with a tracker for those that it cannot find ahead.
// Otherwise a monitor follows each access.
#ifndef GRADSMITH_OVERLAP_H
#define GRADSMITH_OVERLAP_H

#include <algorithm>
#include <memory>
#include <vector>

#include "tape.h"

namespace gradsmith {
namespace overlap {

using Address = std::uintptr_t;

// A view is one way to find the derivative of an address. Accesses with the same view agree with each other.
struct Extent {
  Address low, high, view;
  bool is_written;
};

inline std::vector<Extent>& extents() {
  static thread_local std::vector<Extent> surveyed;
  return surveyed;
}

inline void add_extent(const Extent& extent) {
  std::vector<Extent>& all = extents();
  // A loop that swaps or advances its pointers comes back to a recent one.
  for (std::size_t age = 1; age <= 8 && age <= all.size(); ++age) {
    Extent& known = all[all.size() - age];
    if (known.view != extent.view || known.is_written != extent.is_written) continue;
    if (known.low > extent.high || extent.low > known.high) continue;
    known = {std::min(known.low, extent.low), std::max(known.high, extent.high), known.view,
             known.is_written};
    return;
  }
  all.push_back(extent);
}

inline bool conflict(const Extent& one, const Extent& other) {
  return one.low < other.high && other.low < one.high && one.view != other.view &&
         (one.is_written || other.is_written);
}

// What is read or written through one pointer.
class Range {
 public:
  // `tangent` and `adjoint` are the distances to the shadows, or 0. `name` is the view where they do not tell
  // it.
  Range(Address low, Address high, bool is_written, bool is_by_name, Address name, Address tangent,
        Address adjoint)
      : values_{low, high,
                is_by_name || (tangent | adjoint) == 0 ? name : tangent * 0x9e3779b97f4a7c15 + adjoint,
                is_written},
        tangent_(tangent),
        adjoint_(adjoint) {}

  template <class Test>
  __attribute__((always_inline)) bool has_extent(Test test) const {
    const Extent& own = values_;
    // An empty container has a null pointer.
    return own.low != 0 && own.low < own.high &&
           (test(own) ||
            (tangent_ != 0 &&
             test(Extent{own.low + tangent_, own.high + tangent_, ~own.view, own.is_written})) ||
            (adjoint_ != 0 && test(Extent{own.low + adjoint_, own.high + adjoint_, ~own.view + 2, true})));
  }

 private:
  Extent values_;
  Address tangent_, adjoint_;
};

// A few ranges are compared in pairs.
inline __attribute__((always_inline)) bool meet(Address low, Address high, bool is_written, bool is_by_name,
                                                Address name, Address tangent, Address adjoint,
                                                Address other_low, Address other_high, bool other_is_written,
                                                Address other_name, Address other_tangent,
                                                Address other_adjoint) {
  const Range other(other_low, other_high, other_is_written, is_by_name, other_name, other_tangent,
                    other_adjoint);
  return Range(low, high, is_written, is_by_name, name, tangent, adjoint)
      .has_extent([&](const Extent& one) __attribute__((always_inline)) {
        return other.has_extent([&](const Extent& two) { return conflict(one, two); });
      });
}

// More are listed and sorted.
inline void list(Address low, Address high, bool is_written, bool is_by_name, Address name, Address tangent,
                 Address adjoint) {
  Range(low, high, is_written, is_by_name, name, tangent, adjoint).has_extent([](const Extent& extent) {
    add_extent(extent);
    return false;
  });
}

// It empties the list.
inline bool any_listed_meet() {
  std::vector<Extent>& all = extents();
  std::sort(all.begin(), all.end(),
            [](const Extent& one, const Extent& other) { return one.low < other.low; });
  bool found = false;
  for (auto one = all.begin(); !found && one != all.end(); ++one)
    for (auto other = one + 1; !found && other != all.end() && other->low < one->high; ++other)
      found = conflict(*one, *other);
  all.clear();
  return found;
}

// From what a member points to, to the shadow of that, given the distance to the member's own shadow.
inline Address distance_behind(const volatile void* member, Address distance) {
  const Address place = reinterpret_cast<Address>(member);
  Address pointer, shadow;
  std::memcpy(&pointer, reinterpret_cast<const void*>(place), sizeof pointer);
  std::memcpy(&shadow, reinterpret_cast<const void*>(place + (distance << 16 != 0 ? distance : 0)),
              sizeof shadow);
  return shadow == 0 ? 0 : shadow - pointer;
}

// Stands for an array of the function's own, which does not exist yet when the survey is taken.
inline void* nowhere() { return reinterpret_cast<void*>(Address{1} << 56); }

// What generated code says of an access. The order of the sweep stands above these.
enum Flag : unsigned { kVaried = 1, kOutput = 2, kReverse = 4, kLevel = 8 };

// To the monitor, a view is the distance to the shadow. This one is of an access with no derivative.
constexpr Address kNoView = 1;

// As `Tape::is_storage`.
inline bool is_storage(Address view) { return view != kNoView && view << 16 != 0; }

// For one access. Its notes are in the tape's table, so they end with the call, or with a matrix's column.
class Monitor {
 public:
  Monitor(Tape& tape, const volatile void* address, Address view, unsigned flags, const char* name)
      : root_(&tape.workspace()),
        address_(reinterpret_cast<Address>(address)),
        view_(view),
        has_storage_(is_storage(view)),
        flags_(flags),
        name_(name) {}

  void read(std::size_t offset) {
    const Cell value = cell(address_ + offset, kIsValue);
    if (!(value.state & kWritten)) mark(value, is_listed() ? kReadAsInput : kReadAsConstant);
    const bool has_derivative = is_listed() || (view_ == 0 && value.view != kNoView);
    if ((value.state & kWritten) && value.view != view_ && (has_derivative || (value.state & kHoldsVaried)))
      stop("reads through one name what it has written through another");
    if (!has_storage_) return;
    const Cell slot = cell(address_ + offset + view_, kIsShadow);
    if ((slot.state & kWritten) && slot.view != ~view_)
      stop("was given adjoints or directions that overlap where their arguments do not");
  }

  void write(std::size_t offset) {
    const Cell value = cell(address_ + offset, kIsValue);
    overwrite(value, view_);
    if (!is_listed()) mark(value, kWrittenAsConstant);
    if (has_storage_) overwrite(cell(address_ + offset + view_, kIsShadow), ~view_);
  }

  void forget(std::size_t offset) { cell(address_ + offset, 0).state = 0; }

  // The size of the smallest number.
  static constexpr std::size_t kStep = sizeof(float);

 private:
  static constexpr std::size_t kCells = 64;

  enum State : unsigned char {
    kIsValue = 1,
    kIsShadow = 2,
    kWritten = 4,
    kHoldsVaried = 8,
    kHoldsOutput = 16,
    kReadAsInput = 32,
    kReadAsConstant = 64,
    kWrittenAsConstant = 128
  };

  struct Span {
    Address views[kCells];
    unsigned char states[kCells];
  };

  struct Cell {
    // That of the last write.
    Address& view;
    unsigned char& state;
  };

  bool is_listed() const { return view_ != kNoView && view_ != 0; }

  __attribute__((always_inline)) Cell cell(Address address, unsigned role) {
    // The keys of derivatives have a level below 8 there.
    const Address index = address / kStep, key = index / kCells + (Address{8 + flags_ / kLevel} << 60);
    void* found = root_->table.find(key);
    Span& span = *static_cast<Span*>(found ? found : add_span(key));
    const Cell own{span.views[index % kCells], span.states[index % kCells]};
    own.state = static_cast<unsigned char>(own.state | role);
    if (role != 0 && (flags_ & kReverse) && (own.state & kIsValue) && (own.state & kIsShadow))
      stop("was given an adjoint that overlaps an argument or a direction");
    return own;
  }

  GRADSMITH_RARE void* add_span(Address key) const {
    void* const span = new (root_->lasting.uninitialised(sizeof(Span))) Span{};
    root_->table.insert(key, span);
    return span;
  }

  void mark(Cell own, unsigned state) {
    constexpr unsigned kBoth = kReadAsInput | kReadAsConstant | kWrittenAsConstant;
    own.state = static_cast<unsigned char>(own.state | state);
    if ((own.state & kBoth) == kBoth) stop("updates an input through a name that is not listed");
  }

  void overwrite(Cell own, Address view) {
    const bool was_output = own.state & kHoldsOutput;
    if (was_output && own.view != view) stop("overwrites an output, or its derivative, through another name");
    // A write with no view leaves the table's entry as it was.
    const unsigned outdated = view == kNoView && own.view == 0 ? 0u : unsigned{kHoldsVaried};
    own.view = view;
    own.state = static_cast<unsigned char>((own.state & ~outdated) | kWritten |
                                           (flags_ & kVaried ? kHoldsVaried : 0) |
                                           ((flags_ & kOutput) && is_listed() ? kHoldsOutput : 0));
  }

  [[noreturn]] GRADSMITH_RARE void stop(const char* fault) const {
    fail_with(
        "gradsmith: the derivative of `%s` would be wrong, as it %s; pass separate arrays, or list each "
        "parameter that overlaps and let their adjoints or directions overlap in the same way\n",
        name_, fault);
  }

  const memory::RootAccess root_;
  const Address address_, view_;
  const bool has_storage_;
  const unsigned flags_;
  const char* const name_;
};

// Of a single number, the first byte is enough.
GRADSMITH_NOT_INLINED inline void read(Tape& tape, const volatile void* address, std::size_t bytes,
                                       Address view, unsigned flags, const char* name) {
  Monitor monitor(tape, address, view, flags, name);
  for (std::size_t offset = 0; offset < bytes; offset += Monitor::kStep) monitor.read(offset);
}

GRADSMITH_NOT_INLINED inline void write(Tape& tape, const volatile void* address, std::size_t bytes,
                                        Address view, unsigned flags, const char* name) {
  Monitor monitor(tape, address, view, flags, name);
  for (std::size_t offset = 0; offset < bytes; offset += Monitor::kStep) monitor.write(offset);
}

// In reverse mode, what is written is an output only if the caller has given it a seed.
template <class Real>
unsigned if_seeded(const volatile Real* address, Address view) {
  if (!is_storage(view)) return 0;
  const Real seed = *reinterpret_cast<const Real*>(reinterpret_cast<Address>(address) + view);
  return seed < 0 || seed > 0 ? unsigned{kOutput} : 0u;
}

// For a new object, which may lie where another one was.
inline void forget(Tape& tape, const volatile void* address, std::size_t bytes, unsigned flags) {
  Monitor monitor(tape, address, kNoView, flags, "");
  for (std::size_t offset = 0; offset < bytes; offset += Monitor::kStep) monitor.forget(offset);
}

// The objects of the analysis that an access may reach, a bit for each, and three bits about the access.
enum Objects : Address {
  kUnlisted = 1,
  kBehindListed = ((Address{1} << 29) - 1) << 32,
  // Its objects are all that an argument leads to.
  kIsCall = Address{1} << 61,
  kIsWrite = Address{1} << 62,
  // It does not look for a derivative.
  kIsBlind = Address{1} << 63
};

// Collects the ranges that the forward sweep touches. It cannot tell whether an overlap has done harm.
class Tracker final : public memory::Extension {
 public:
  static Tracker& of(Tape& tape) {
    memory::Workspace& workspace = tape.workspace();
    return workspace.tracker ? static_cast<Tracker&>(*workspace.tracker) : make(workspace);
  }

  // A nested derivative has no tape, and its ranges must stay apart from those of the one around it.
  static Tracker& of(int request) {
    static thread_local std::vector<std::unique_ptr<Tracker>> trackers;
    const auto index = static_cast<std::size_t>(request);
    if (trackers.size() <= index) trackers.resize(index + 1);
    if (!trackers[index]) trackers[index].reset(new Tracker);
    return *trackers[index];
  }

  // What lies between two accesses through one `base` is of the same array.
  struct Run {
    Address low, high, base, distance, objects;
  };

  __attribute__((always_inline)) void add(unsigned site, const Run& run) {
    std::uint32_t& recent = recent_[site % kSites];
    if (!extend(runs_[recent], run))
      recent = find_or_add(run.low, run.high, run.base, run.distance, run.objects);
  }

  // What a new object or its shadow replaces is checked now, and then dropped.
  void forget(Address low, Address high, bool is_reverse) {
    pieces_.clear();
    for (std::size_t index = 1; index < runs_.size(); ++index) {
      const Run run = runs_[index];
      for (const Address shift : {Address{0}, is_storage(run.distance) ? run.distance : 0}) {
        if (run.low >= run.high || run.low + shift >= high || low >= run.high + shift) continue;
        add_pieces(run);
        runs_[index] = {run.low, low > run.low + shift ? low - shift : run.low, 0, run.distance, run.objects};
        if (high < run.high + shift) runs_.push_back({high - shift, run.high, 0, run.distance, run.objects});
        break;
      }
    }
    if (pieces_.empty()) return;
    runs_.erase(
        std::remove_if(runs_.begin() + 1, runs_.end(), [](const Run& run) { return run.low >= run.high; }),
        runs_.end());
    drop_indices();
    has_conflict_ = has_conflict_ || any_pieces_conflict(is_reverse);
  }

  bool any_conflict(bool is_reverse) {
    pieces_.clear();
    std::for_each(runs_.begin() + 1, runs_.end(), [this](const Run& run) { add_pieces(run); });
    return has_conflict_ || any_pieces_conflict(is_reverse);
  }

  void clear() override {
    runs_.resize(1);
    has_conflict_ = false;
    drop_indices();
  }

 private:
  static constexpr unsigned kSites = 64;

  struct Piece {
    Address low, high, distance, objects;
    bool is_shadow;
  };

  GRADSMITH_RARE static Tracker& make(memory::Workspace& workspace) {
    workspace.tracker.reset(new Tracker);
    return static_cast<Tracker&>(*workspace.tracker);
  }

  __attribute__((always_inline)) static bool extend(Run& known, const Run& run) {
    if (known.distance != run.distance || known.objects != run.objects) return false;
    if (known.base != run.base && (known.low > run.high || run.low > known.high)) return false;
    if (run.low < known.low) known.low = run.low;
    if (run.high > known.high) known.high = run.high;
    return true;
  }

  GRADSMITH_NOT_INLINED std::uint32_t find_or_add(Address low, Address high, Address base, Address distance,
                                                  Address objects) {
    const Run run{low, high, base, distance, objects};
    const Address key = base ^ objects;
    Address index = reinterpret_cast<Address>(by_base_.find(key));
    if (!extend(runs_[index], run)) {
      index = runs_.size();
      runs_.push_back(run);
      by_base_.assign(key, reinterpret_cast<void*>(index));
    }
    return static_cast<std::uint32_t>(index);
  }

  void drop_indices() {
    by_base_.clear();
    std::memset(recent_, 0, sizeof recent_);
  }

  // The distance tells which of its objects a run is in.
  void add_pieces(const Run& run) {
    Address objects = run.objects;
    if (run.distance != 0) {
      objects &= ~Address{kUnlisted};
    } else if (!(objects & kIsBlind)) {
      objects &= kUnlisted | kBehindListed | kIsWrite;
      if (!(objects & kBehindListed)) objects |= kUnlisted;
    }
    pieces_.push_back({run.low, run.high, run.distance, objects, false});
    if (is_storage(run.distance))
      pieces_.push_back({run.low + run.distance, run.high + run.distance, run.distance, objects, true});
  }

  // Whether the analysis has allowed for it that the two are the same memory.
  static bool agree(const Piece& one, const Piece& other) {
    if (one.distance != 0 && other.distance != 0) return one.distance == other.distance;
    if (one.distance != 0) return agree(other, one);
    constexpr Address kAll = kIsCall - 1;
    if ((one.objects & other.objects & kAll) == 0) return false;
    if (other.distance == 0) return true;
    return (one.objects & kIsBlind) &&
           ((other.objects & kIsCall) || (other.objects & ~one.objects & kAll) == 0);
  }

  bool any_pieces_conflict(bool is_reverse) {
    std::sort(pieces_.begin(), pieces_.end(),
              [](const Piece& one, const Piece& other) { return one.low < other.low; });
    for (auto one = pieces_.begin(); one != pieces_.end(); ++one)
      for (auto other = one + 1; other != pieces_.end() && other->low < one->high; ++other) {
        const bool is_written = (one->objects | other->objects) & kIsWrite;
        if (one->is_shadow != other->is_shadow ? is_written || is_reverse
                                               : is_written && !agree(*one, *other))
          return true;
      }
    return false;
  }

  // Nothing extends the first, so that an index of 0 needs no test.
  std::vector<Run> runs_{Run{0, 0, 0, kNoView, 0}};
  std::vector<Piece> pieces_;
  memory::AddressTable by_base_;
  std::uint32_t recent_[kSites] = {};
  bool has_conflict_ = false;
};

// The owner of a tracker is a tape, or the number of a nested request.
template <class Owner>
__attribute__((always_inline)) inline void track(Owner&& owner, unsigned site, Address base, Address low,
                                                 Address high, Address distance, Address objects) {
  if (low < high) Tracker::of(owner).add(site, {low, high, base, distance, objects});
}

template <class Owner>
void untrack(Owner&& owner, const volatile void* address, std::size_t bytes, unsigned flags) {
  const Address low = reinterpret_cast<Address>(address);
  Tracker::of(owner).forget(low, low + bytes, flags & kReverse);
}

template <class Owner>
bool any_tracked_meet(Owner&& owner, unsigned flags) {
  return Tracker::of(owner).any_conflict(flags & kReverse);
}

inline void start_nested(int request) { Tracker::of(request).clear(); }

// While a call that has a pullback is examined: the argument through which each number is written.
inline memory::AddressTable& writers() {
  static thread_local memory::AddressTable table;
  return table;
}

// Stands for the writer of what has been saved.
constexpr Address kSaved = ~Address{0};

inline void clear_writers() { writers().clear(); }

// The argument 0 is none.
inline void note_writer(Address address, std::size_t bytes, Address argument) {
  for (std::size_t offset = 0; argument != 0 && offset < bytes; offset += Monitor::kStep)
    writers().assign(address + offset, reinterpret_cast<void*>(argument));
}

inline bool has_other_writer(Address address, std::size_t bytes, Address argument) {
  for (std::size_t offset = 0; argument != 0 && offset < bytes; offset += Monitor::kStep) {
    const Address writer = reinterpret_cast<Address>(writers().find(address + offset));
    if (writer != 0 && writer != kSaved && writer != argument) return true;
  }
  return false;
}

// What a write has overwritten. The bytes follow it.
struct Overwritten {
  Overwritten* earlier;
  void* address;
  std::size_t bytes;
};

// Adds what is at the address to a list, if another argument will overwrite it.
inline void* save(Tape& tape, void* list, Address address, std::size_t bytes, Address argument) {
  for (std::size_t offset = 0; offset < bytes; offset += Monitor::kStep) {
    if (!has_other_writer(address + offset, 1, argument)) continue;
    writers().assign(address + offset, reinterpret_cast<void*>(kSaved));
    void* const place = reinterpret_cast<void*>(address + offset);
    auto* const entry = new (tape.allocate(sizeof(Overwritten) + Monitor::kStep))
        Overwritten{static_cast<Overwritten*>(list), place, Monitor::kStep};
    std::memcpy(static_cast<void*>(entry + 1), place, Monitor::kStep);
    list = entry;
  }
  return list;
}

// Puts the saved bytes back for the pullback, and takes them out again after it.
inline void exchange(void* list) {
  for (auto* entry = static_cast<Overwritten*>(list); entry; entry = entry->earlier) {
    auto* const saved = reinterpret_cast<unsigned char*>(entry + 1);
    std::swap_ranges(saved, saved + entry->bytes, static_cast<unsigned char*>(entry->address));
  }
}

// Tells whether a call has changed a global.
inline std::uint64_t digest(const volatile void* address, std::size_t bytes) {
  std::uint64_t sum = 0;
  for (std::size_t offset = 0; offset + sizeof(std::uint32_t) <= bytes; offset += sizeof(std::uint32_t)) {
    std::uint32_t word;
    std::memcpy(&word, static_cast<const char*>(const_cast<const void*>(address)) + offset, sizeof word);
    sum = (sum ^ sum >> 29 ^ word) * 0x9e3779b97f4a7c15;
  }
  return sum;
}

}  // namespace overlap
}  // namespace gradsmith

#endif
