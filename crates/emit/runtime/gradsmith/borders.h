// What a derivative calls at the tests of differentiated values. Away from a border that is one comparison
// more.
#ifndef GRADSMITH_BORDERS_H
#define GRADSMITH_BORDERS_H

#include "border_decisions.h"
#include "tape.h"

namespace gradsmith {
namespace borders {

// The borders of one call.
struct Borders : memory::Extension {
  // `start` does that.
  void clear() override {}

  Decisions decisions;
  EntryState entry_state;
  List<unsigned char> arguments;
  // Spans that `entry_state` has whole.
  static constexpr int kSpans = 32;
  Address spans[kSpans][2] = {};
  int span_count = 0;
};

inline Borders& of(memory::Workspace* root) { return static_cast<Borders&>(*root->borders); }

// Starts a call. `again` takes a scout, and returns the original's result.
template <class Again>
inline __attribute__((always_inline)) void start(Tape& tape, int order, bool is_coarse, Again again) {
  if (!tape.workspace().borders) tape.workspace().borders.reset(new Borders);
  Borders& own = of(&tape.workspace());
  own.decisions.reset();
  own.entry_state.clear();
  own.span_count = 0;
  own.arguments.clear();
  const void* copy = new (own.arguments.extend(sizeof again)) Again(again);
  const auto run = [](void* scout, const void* held) -> double {
    return (*static_cast<const Again*>(held))(scout);
  };
  own.decisions.original = {run, copy, order, is_coarse};
}

template <class Function, class... Arguments>
inline __attribute__((always_inline)) void watch(Tape& tape, Function* original, int order, bool is_coarse,
                                                 Arguments... arguments) {
  start(tape, order, is_coarse, [=](void* scout) { return original(scout, order, is_coarse, arguments...); });
}

// The derivative is about to overwrite these bytes of its caller's, which a scout may have to read.
GRADSMITH_NOT_INLINED inline void keep(memory::Workspace& workspace, const volatile void* first, long bytes) {
  if (bytes <= 0) return;
  const memory::RootAccess root(&workspace);
  Borders& own = of(workspace.root);
  const Address from = address_of(first), to = from + static_cast<Address>(bytes);
  const int count = own.span_count < Borders::kSpans ? own.span_count : Borders::kSpans;
  for (int index = 0; index < count; ++index) {
    Address* span = own.spans[index];
    if (from < span[0] || from > span[1]) continue;
    if (to > span[1]) own.entry_state.keep(span[1], to - span[1]);
    span[1] = to > span[1] ? to : span[1];
    return;
  }
  own.entry_state.keep(from, to - from);
  Address* span = own.spans[own.span_count++ % Borders::kSpans];
  own.span_count -= own.span_count == 2 * Borders::kSpans ? Borders::kSpans : 0;
  span[0] = from;
  span[1] = to;
}

GRADSMITH_RARE inline bool decide(memory::Workspace& workspace, bool as_written, Key key, int kind,
                                  const char* line) {
  const memory::RootAccess root(&workspace);
  Borders& own = of(workspace.root);
  own.decisions.scout.entry_state = own.entry_state.is_empty() ? nullptr : &own.entry_state.overlay();
  return own.decisions.side(as_written, key, static_cast<Kind>(kind % kHasConstant), line);
}

template <class... Places>
inline __attribute__((always_inline)) bool side(Tape& tape, bool as_written, bool is_near, int kind,
                                                const char* line, Places... places) {
  if (__builtin_expect(!is_near, 1)) return as_written;
  return decide(tape.workspace(), as_written, place(static_cast<Key>(places)...), kind, line);
}

}  // namespace borders
}  // namespace gradsmith

#endif
