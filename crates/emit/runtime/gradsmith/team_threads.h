// The teams of code that starts its own threads. They need no OpenMP.
#ifndef GRADSMITH_TEAM_THREADS_H
#define GRADSMITH_TEAM_THREADS_H

#include <thread>

#include "team.h"

namespace gradsmith {
namespace team {

inline const char* this_thread() noexcept {
  static thread_local char own;
  return &own;
}

inline void meet(Crew& crew) {
  const long all = (__atomic_fetch_add(&crew.arrivals, 1, __ATOMIC_ACQ_REL) / crew.size + 1) * crew.size;
  while (__atomic_load_n(&crew.arrivals, __ATOMIC_ACQUIRE) < all) std::this_thread::yield();
}

template <class Body>
void run(Tape& tape, int threads, const Body& body) {
  Crew& crew = crew_of(tape.workspace(), threads, meet);
  crew.arrivals = 0;
  // As from any thread, an exception ends the program.
  const auto enter = [&](int thread) noexcept {
    Tape own(*crew.members[static_cast<std::size_t>(thread)]);
    body(own);
  };
  std::vector<std::thread> others;
  for (int thread = 1; thread < threads; ++thread) others.emplace_back(enter, thread);
  enter(0);
  for (std::thread& other : others) other.join();
}

inline void require_joined(Tape& tape) {
  if (*static_cast<void**>(tape.annex(team::this_thread(), 0)))
    fail("a derivative must join each thread that it starts");
}

}  // namespace team
}  // namespace gradsmith

#endif
