// The threads of an OpenMP region in a derivative. Each has a tape of its own, from which the same thread
// retraces its steps in a later region. Without OpenMP a team is one thread.
#ifndef GRADSMITH_TEAM_H
#define GRADSMITH_TEAM_H

#include <mutex>
#include <vector>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "tape.h"
#include "team_loop.h"

#ifdef _OPENMP
#define GRADSMITH_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define GRADSMITH_OMP(...) GRADSMITH_PRAGMA(omp __VA_ARGS__)
#else
#define GRADSMITH_OMP(...)
#endif

namespace gradsmith {
namespace team {

class Crew;

struct Member : memory::Workspace {
  Crew* team;
  int thread;
};

class Crew : public memory::Extension {
 public:
  void clear() override {
    for (const auto& member : members) {
      member->clear();
      member->stack_used = 0;
    }
  }

  std::vector<std::unique_ptr<Member>> members;
  Loop loop;
  int size = 0;
  // The barrier of threads that are not OpenMP's, and how many arrivals it has seen.
  void (*meet)(Crew&) = nullptr;
  long arrivals = 0;
};

inline Crew& crew_of(memory::Workspace& outer, int threads, void (*meet)(Crew&) = nullptr) {
  if (!outer.crew) outer.crew.reset(new Crew);
  Crew& crew = static_cast<Crew&>(*outer.crew);
  for (int thread = static_cast<int>(crew.members.size()); thread < threads; ++thread) {
    crew.members.emplace_back(new Member);
    Member& member = *crew.members.back();
    member.root = outer.root;
    member.team = &crew;
    member.thread = thread;
  }
  crew.size = threads;
  crew.meet = meet;
  crew.loop.resize(threads);
  return crew;
}

// Units with and without OpenMP may be linked together.
namespace {

#ifdef _OPENMP
inline int running_thread() { return omp_get_thread_num(); }
inline int running_threads() { return omp_get_num_threads(); }

inline int size(long wanted) {
  if (omp_get_active_level() >= omp_get_max_active_levels()) return 1;
  const long threads = wanted > 0 ? wanted : omp_get_max_threads();
  return static_cast<int>(threads < omp_get_thread_limit() ? threads : omp_get_thread_limit());
}

inline bool exchange_dynamic(bool is_dynamic) {
  const bool before = omp_get_dynamic();
  if (before != is_dynamic) omp_set_dynamic(is_dynamic);
  return before;
}
#else
inline int running_thread() { return 0; }
inline int running_threads() { return 1; }
inline int size(long) { return 1; }
inline bool exchange_dynamic(bool) { return false; }
#endif

// The reverse sweep needs as many threads as the way there had, so the runtime may not choose.
class Region {
 public:
  Region(Tape& tape, int threads)
      : crew_(crew_of(tape.workspace(), threads)), was_dynamic_(exchange_dynamic(false)) {}
  Region(const Region&) = delete;
  ~Region() { exchange_dynamic(was_dynamic_); }

  memory::Workspace& enter() const {
    if (running_threads() != crew_.size)
      fail(
          "OpenMP gave a derivative fewer threads than it was promised; raise OMP_THREAD_LIMIT, or do not "
          "nest regions");
    return *crew_.members[static_cast<std::size_t>(running_thread())];
  }

 private:
  Crew& crew_;
  bool was_dynamic_;
};

// Null outside the derivative's own regions, where a directive is one thread's.
inline Member* member(Tape& tape) {
  memory::Workspace& own = tape.workspace();
  if (own.root != &own) return static_cast<Member*>(&own);
  if (running_threads() > 1)
    fail(
        "a derivative that shares work among threads was called from a parallel region; request the "
        "derivative of "
        "the function that has the `parallel` directive");
  return nullptr;
}

inline int thread(Tape& tape) { return member(tape) ? member(tape)->thread : 0; }
inline int threads(Tape& tape) { return member(tape) ? member(tape)->team->size : 1; }

inline void barrier(Tape& tape) {
  if (threads(tape) == 1) return;
  Crew& crew = *member(tape)->team;
  if (crew.meet) return crew.meet(crew);
  GRADSMITH_OMP(barrier)
}

// The steps of a `Loop`, in the order in which each thread takes them.
inline Loop& loop(Tape& tape) { return member(tape)->team->loop; }

inline int start_loop(Tape& tape, long low, long high, int groups) {
  return loop(tape).start(thread(tape), low, high, groups);
}

inline Range half(Tape& tape, int which) { return loop(tape).half(thread(tape), which); }

template <class Real>
void will_add(Tape& tape, int which, const Real* root, Range bytes, int group, bool may_share,
              bool may_copy) {
  loop(tape).will_add(thread(tape), which, root, bytes, group, may_share, may_copy);
}

template <class Real>
void will_read(Tape& tape, const Real* root, Range bytes) {
  loop(tape).will_read(thread(tape), root, bytes);
}

inline int agree(Tape& tape) {
  barrier(tape);
  return loop(tape).decide(thread(tape));
}

template <class Object>
Object* redirect(Tape& tape, int group, Object* root) {
  return reinterpret_cast<Object*>(reinterpret_cast<std::uintptr_t>(root) +
                                   loop(tape).shift(thread(tape), group));
}

inline long low(Tape& tape, int round, bool descending) {
  return loop(tape).iterations(thread(tape), round, descending).low;
}
inline long high(Tape& tape, int round, bool descending) {
  return loop(tape).iterations(thread(tape), round, descending).high + 1;
}

inline void end_round(Tape& tape, int round) {
  barrier(tape);
  if (loop(tape).add_copies(thread(tape), round)) barrier(tape);
}

}  // namespace

// One lock stands for every `critical`, so that their turns have one order.
inline std::recursive_mutex& the_lock() {
  static std::recursive_mutex lock;
  return lock;
}

inline void lock() { the_lock().lock(); }
inline void unlock() { the_lock().unlock(); }

inline long ticket(Tape& tape) {
  return __atomic_add_fetch(&tape.workspace().root->turns, 1, __ATOMIC_RELAXED);
}

inline void await_turn(Tape& tape, long ticket) {
  long* turns = &tape.workspace().root->turns;
  while (__atomic_load_n(turns, __ATOMIC_RELAXED) != ticket) sched_yield();
  lock();
  __atomic_store_n(turns, ticket - 1, __ATOMIC_RELAXED);
}

// Returns what was there.
template <class Number, class Change>
Number change_atomically(Number* address, Change change) {
  Number before, after;
  __atomic_load(address, &before, __ATOMIC_RELAXED);
  do after = change(before);
  while (!__atomic_compare_exchange(address, &before, &after, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return before;
}

// No instruction is wide enough.
template <class Change>
long double change_atomically(long double* address, Change change) {
  const std::lock_guard<std::recursive_mutex> guard(the_lock());
  return std::exchange(*address, change(*address));
}

template <class Number>
void add_atomically(Number* address, std::common_type_t<Number> amount) {
  if (amount != 0) change_atomically(address, [=](Number before) { return before + amount; });
}

template <class Real>
Real take_atomically(Real* address) {
  return change_atomically(address, [](Real) { return Real(0); });
}

}  // namespace team
}  // namespace gradsmith

#endif
