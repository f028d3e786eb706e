// A scout runs a copy of the original from its start, at the input or at a neighbour of it. It cannot crash,
// loop for ever or be seen. The functions at the end are what that copy calls.
#ifndef GRADSMITH_SCOUT_H
#define GRADSMITH_SCOUT_H

#include <cmath>
#include <csetjmp>
#include <type_traits>

#include "finite.h"
#include "objects.h"
#include "scout_memory.h"

namespace gradsmith {
namespace borders {

using Key = std::uint64_t;

// Tells apart the times that a test or a call is run: by its number in its function, the key of the call of
// that function, and the iterations of the loops around it.
inline Key place(Key key) { return key; }
template <class Next, class... Rest>
inline Key place(Key key, Next next, Rest... rest) {
  const Key mixed = (key + 1) * 0x9e3779b97f4a7c15;
  return place((mixed ^ mixed >> 29) + static_cast<Key>(next), rest...);
}

// As `gradsmith_analysis::BorderKind` numbers them.
enum Kind { kOrder, kEquality, kWindow, kConvergence, kSearch, kPole };

// Is added to a kind if one operand has no derivative.
constexpr int kHasConstant = 8;

// One run of a test, at which the input is on its border or next to it.
struct Border {
  // What a neighbour does here: as it finds, the same while we take note, as is decided, or the opposite of
  // what it finds if it is still on the border.
  enum Rule { kFree, kCounted, kBound, kTurnedIfTied };

  bool is_flipped() const { return decision != as_written; }
  bool is_loop_end() const { return kind == kConvergence && !is_on_edge; }
  bool is_flippable() const { return kind == kConvergence ? is_on_edge : is_exact; }
  bool is_tie() const { return !is_hidden && (kind <= kWindow || is_flippable()); }
  bool is_unforeseen() const { return is_hidden; }
  bool is_two_sided() const { return differs[0] && differs[1]; }

  Key key;
  const char* line;
  int number;  // in its function
  Kind kind;
  bool has_constant;
  bool is_near;     // or else it is an early step of a search
  bool is_exact;    // the sides are equal, or one is 0 in a narrow window
  bool is_hidden;   // the derivative does not take it for a border
  bool is_on_edge;  // the least move to one side makes its loop go on
  bool as_written;  // what the original finds
  bool decision;    // what the derivative is to find
  bool is_held;     // the derivative must do as the original does
  bool is_pinned;   // and that is known to be right
  bool is_met;      // by the last run at the input
  Rule rule;
  bool is_seen, seen;  // by the last neighbour
  bool differs[2];     // for the neighbour on each side
  int passed_by;       // the neighbours that have not come to it
};

// A test in the code.
struct Site {
  const char* line;
  int number;
};

struct Sites : List<Site> {
  GRADSMITH_NOT_INLINED bool have(const Border& border) const {
    for (const Site& site : *this)
      if (site.number == border.number && border.line && std::strcmp(site.line, border.line) == 0)
        return true;
    return false;
  }

  void add(const Border& border) {
    if (!have(border)) *extend(1) = {border.line, border.number};
  }
};

// A number that a run leaves to its caller, or some other bytes.
struct Output {
  Address address;
  std::size_t bytes;
  bool is_number, is_listed;
  double before, after;
};

enum class Ending { kReturned, kThrew, kUnsafe, kUnrepeatable };

struct Scout {
  // How far each input moves: this part of itself, times a number from 1 to 2 of its own.
  double step = 0;
  // Which inputs move: none, one of six halves, all with signs that are mixed in one of eight ways, or all
  // alike.
  enum { kNone, kFirstMixed = 7, kAll = 15 };
  int pattern = kAll;
  long ties = 0;
  // A sum over the tests that are on no border, which tells whether two runs took one path.
  Key path = 0;
  bool notes_all = false, notes_outputs = true;
  List<Border> borders;
  memory::AddressTable indices;  // each plus 1
  // The runs of operations that are at a pole or a root, and whether a neighbour leaves them there.
  memory::AddressTable poles;
  bool has_poles = false, holds_poles = false;

  std::jmp_buf start;
  Ending ending = Ending::kReturned;
  const char* obstacle = nullptr;
  std::uint64_t work = 0, most_work = 0, depth = 0, deepest = 0, most_depth = 0;
  // The sides of branches that will be undone, so that nothing may be freed.
  std::uint64_t trials = 0;
  Key effects = 0;
  std::uint64_t guesses = 0;
  bool has_guessed = false, is_singular = false;

  OwnBlocks own;
  ReadablePages pages;
  const Overlay* entry_state = nullptr;
  Overlay written;
  List<Output> outputs;
  memory::AddressTable output_indices;
  // For each input: the first address of it that was read. Directions go by the distance from there, which is
  // the same in each run of the program.
  static constexpr int kOrigins = 64;
  Address origins[kOrigins] = {};

  Border* find(Key key) const {
    const Address index = address_of(indices.find(key));
    return index == 0 ? nullptr : borders.begin() + (index - 1);
  }

  GRADSMITH_AT_BORDERS Border* add(Key key) {
    Border* border = new (borders.extend(1)) Border();
    border->key = key;
    indices.insert(key, reinterpret_cast<void*>(borders.size()));
    return border;
  }

  GRADSMITH_AT_BORDERS void forget() {
    borders.clear();
    indices.clear();
    poles.clear();
    pages.clear();
    std::memset(origins, 0, sizeof origins);
    has_guessed = has_poles = false;
    obstacle = nullptr;
  }

  [[noreturn]] void give_up(Ending why) {
    ending = why;
    std::longjmp(start, 1);
  }

  // Near elements get well separated numbers, the first the largest, with no linear relation among them.
  static double direction(int input, std::int64_t element) {
    const Key even =
        static_cast<Key>(element) * 0x9e3779b97f4a7c15 + static_cast<Key>(input) * 0x3c6ef372fe94f82b;
    const Key uneven = even + ((even ^ even >> 31) * 0xbf58476d1ce4e5b9 >> 4);
    return 2 - static_cast<double>(static_cast<std::int64_t>(uneven >> 11)) / 9007199254740992.0;
  }

  GRADSMITH_NOT_INLINED double share(int input, std::int64_t element) const {
    if (pattern >= kFirstMixed) return place(static_cast<Key>(element), input, pattern, 0) >> 63 ? -1 : 1;
    const Key code = static_cast<Key>(element) + static_cast<Key>(input) * 5;
    return pattern != kNone && (code >> (pattern - 1) / 2 & 1) == static_cast<Key>(pattern % 2);
  }

  template <class Real>
  Real moved(Real value, int input, std::int64_t element) const {
    const Real size = value == 0 ? 1 : value < 0 ? -value : value;
    const double part = pattern == kAll ? step : step * share(input, element);
    return part == 0 ? value : value + size * static_cast<Real>(part * direction(input, element));
  }

  // A quick look: whether it is the caller's memory, has been read before, and has no overlay.
  bool is_as_left(const volatile void* address, std::size_t count) const {
    return pages.have_held(address_of(address), count) && !own.holds(address_of(address), count) &&
           !written.may_have(address_of(address), count) &&
           !(entry_state && entry_state->may_have(address_of(address), count));
  }

  // Returns whether that is what the caller left there.
  GRADSMITH_NOT_INLINED bool read(void* to, Address from, std::size_t count) {
    const bool is_own = own.holds(from, count);
    if (!is_own && !written.is_empty() && written.read(to, from, count) == count) return false;
    if (is_own || !entry_state || entry_state->read(to, from, count) < count) {
      if (!is_own && !pages.hold(from, count)) give_up(Ending::kUnsafe);
      std::memcpy(to, reinterpret_cast<const void*>(from), count);
      if (!is_own && entry_state) entry_state->read(to, from, count);
    }
    return !is_own && (written.is_empty() || written.read(to, from, count) == 0);
  }

  // To the caller's memory. `before` counts only for the first write there.
  GRADSMITH_NOT_INLINED Output& write(Address to, const void* from, std::size_t count, double before) {
    if (!pages.hold(to, count)) give_up(Ending::kUnsafe);
    written.write(to, from, count, true);
    if (!notes_outputs) return outputs.resize(1), outputs[0];
    if (!output_indices.find(to)) {
      *outputs.extend(1) = {to, count, false, false, before, 0};
      output_indices.insert(to, reinterpret_cast<void*>(outputs.size()));
    }
    return outputs.begin()[address_of(output_indices.find(to)) - 1];
  }
};

inline Scout& scout(void* run) { return *static_cast<Scout*>(run); }

template <class Real>
Real argument(void* run, Real value, int input) {
  return scout(run).moved(value, input, 0);
}

template <class Scalar>
GRADSMITH_NOT_INLINED Scalar load(void* run, const volatile Scalar* address) {
  Scalar value;
  if (scout(run).own.holds(address_of(address), sizeof value) ||
      scout(run).is_as_left(address, sizeof value)) {
    std::memcpy(&value, const_cast<const Scalar*>(address), sizeof value);
  } else {
    scout(run).read(&value, address_of(address), sizeof value);
  }
  return value;
}

template <class Real>
GRADSMITH_NOT_INLINED Real load_input(void* run, const volatile Real* address, int input) {
  Real value;
  if (scout(run).is_as_left(address, sizeof value)) {
    std::memcpy(&value, const_cast<const Real*>(address), sizeof value);
  } else if (!scout(run).read(&value, address_of(address), sizeof value)) {
    return value;
  }
  Address& origin = scout(run).origins[input % Scout::kOrigins];
  if (origin == 0) origin = address_of(address);
  const auto distance = static_cast<std::int64_t>(address_of(address) - origin);
  return scout(run).moved(value, input, distance / static_cast<std::int64_t>(sizeof value));
}

// Only the bytes of an integer count.
template <class Scalar>
GRADSMITH_NOT_INLINED void store(void* run, const volatile Scalar* address, std::decay_t<Scalar> value) {
  const Address to = address_of(address);
  if (scout(run).own.holds(to, sizeof value))
    return ignore(std::memcpy(reinterpret_cast<void*>(to), &value, sizeof value));
  double before = 0, after = 0;
  scout(run).read(&before, to, sizeof value < sizeof before ? sizeof value : sizeof before);
  std::memcpy(&after, &value, sizeof value < sizeof after ? sizeof value : sizeof after);
  scout(run).write(to, &value, sizeof value, before).after = after;
}

// `input` is negative for memory that is not listed.
template <class Real>
GRADSMITH_NOT_INLINED void store_number(void* run, const volatile Real* address, Real value, int input) {
  const Address to = address_of(address);
  if (scout(run).own.holds(to, sizeof value))
    return ignore(std::memcpy(reinterpret_cast<void*>(to), &value, sizeof value));
  const Real before = input < 0 ? load(run, address) : load_input(run, address, input);
  Output& output = scout(run).write(to, &value, sizeof value, static_cast<double>(before));
  output = {to, sizeof value, true, input >= 0, output.before, static_cast<double>(value)};
}

inline void spend(void* run, long work) {
  scout(run).work += static_cast<std::uint64_t>(work);
  if (scout(run).work > scout(run).most_work) scout(run).give_up(Ending::kUnsafe);
}

GRADSMITH_AT_BORDERS inline void copy(void* run, const volatile void* to, const volatile void* from,
                                      std::size_t count) {
  spend(run, static_cast<long>(count / 64));
  const bool is_upwards = address_of(to) < address_of(from);
  for (std::size_t done = 0; done < count; ++done) {
    const std::size_t at = is_upwards ? done : count - 1 - done;
    store(run, static_cast<const volatile char*>(to) + at,
          load(run, static_cast<const volatile char*>(from) + at));
  }
}

GRADSMITH_AT_BORDERS inline void fill(void* run, const volatile void* to, int byte, std::size_t count) {
  spend(run, static_cast<long>(count / 64));
  for (std::size_t at = 0; at < count; ++at)
    store(run, static_cast<const volatile char*>(to) + at, static_cast<char>(byte));
}

inline void* allocate(void* run, std::size_t bytes) {
  void* block = scout(run).own.allocate(bytes);
  if (!block) scout(run).give_up(Ending::kUnsafe);
  return block;
}

inline void release(void* run, const void* block) {
  if (scout(run).trials == 0) scout(run).own.release(const_cast<void*>(block));
}

inline void* reallocate(void* run, const void* block, std::size_t bytes) {
  const std::size_t order = scout(run).own.order_of(block), old_bytes = std::size_t{1} << order;
  if (block && order == 0) scout(run).give_up(Ending::kUnsafe);
  void* larger = allocate(run, bytes);
  if (block) std::memcpy(larger, block, bytes < old_bytes ? bytes : old_bytes);
  release(run, block);
  return larger;
}

inline void enter(void* run) {
  Scout& own = scout(run);
  own.deepest = ++own.depth > own.deepest ? own.depth : own.deepest;
  if (own.depth > own.most_depth) own.give_up(Ending::kUnsafe);
  spend(run, 1);
}

inline void leave(void* run) { --scout(run).depth; }

inline void require(void* run, bool is_safe) {
  if (!is_safe) scout(run).give_up(Ending::kUnsafe);
}

inline void thrown(void* run) { scout(run).give_up(Ending::kThrew); }

inline void unrepeatable(void* run, const char* what) {
  scout(run).obstacle = what;
  scout(run).give_up(Ending::kUnrepeatable);
}

// Whether a function of the library can be given this. It may write only to the scout's own memory, and must
// not take the scout's bytes for an object that it has made.
inline bool can_hand_over(void* run, const volatile void* pointer, bool must_be_own, bool may_be_own) {
  if (scout(run).own.holds(address_of(pointer), 1)) return may_be_own;
  return !pointer || (!must_be_own && scout(run).pages.hold(address_of(pointer), 1));
}

// Stands for a call that would be seen.
inline void skip(void* run, int call) { scout(run).effects = place(scout(run).effects, call); }

// Stands for the result of such a call: a number from 0 to 1, which is the same in each run.
inline double guess(void* run, const char* what) {
  scout(run).has_guessed = true;
  ++scout(run).guesses;
  scout(run).obstacle = what;
  return static_cast<double>(place(scout(run).effects, 0, 0) >> 11) / 9007199254740992.0;
}

// A slope is infinite here, as that of a root at 0.
inline void singular(void* run, bool is_so) { scout(run).is_singular |= is_so; }

// Whether the operation is to stay at its pole.
GRADSMITH_NOT_INLINED inline bool hold(void* run, bool is_there, Key key) {
  Scout& own = scout(run);
  if (own.step == 0 && is_there && !own.poles.find(key)) {
    own.poles.insert(key, run);
    own.has_poles = true;
  }
  return own.holds_poles && own.poles.find(key);
}

GRADSMITH_NOT_INLINED inline bool test(void* run, bool as_written, bool is_near, bool is_exact, Key key,
                                       int kind, const char* line, int number) {
  Scout& own = scout(run);
  Border* border = own.find(key);
  if (own.step != 0 && border && border->is_met) {
    border->is_seen = true;
    border->seen = as_written;
    own.ties += is_exact && border->rule == Border::kCounted;
    if (is_exact && border->rule == Border::kTurnedIfTied) return !as_written;
    return border->rule == Border::kBound ? border->decision : as_written;
  }
  // To see where a search leads, all its steps must be held.
  const bool is_plain = !border && !is_near && kind % kHasConstant != kSearch;
  if (own.step != 0 || (is_plain && !own.notes_all)) {
    own.path += as_written ? place(key, 0) : 0;
    return as_written;
  }
  if (!border) border = own.add(key);
  if (!border->is_flipped()) border->decision = as_written;
  border->line = line;
  border->number = number;
  border->is_hidden |= is_plain;
  border->kind = border->is_hidden ? kWindow : static_cast<Kind>(kind % kHasConstant);
  border->has_constant = kind >= kHasConstant;
  border->is_exact = !border->is_hidden && (is_exact || (!is_near && border->kind <= kEquality));
  border->as_written = as_written;
  border->is_met = true;
  border->is_near = is_near;
  return border->decision;
}

}  // namespace borders
}  // namespace gradsmith

#endif
