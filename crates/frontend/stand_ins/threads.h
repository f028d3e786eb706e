// `std::thread` and `std::async`, as libstdc++ has them. A task waits until the thread that started it first
// joins one. Then all that wait run at once, as one team, which a reverse sweep can retrace.
#if defined(_GLIBCXX_HAS_GTHREADS) && __cplusplus >= 201402L && !defined(__CUDA__)
// <thread> does without it.
#include <new>

#include "intrinsics.h"

namespace gradsmith {
namespace team {

// An address that belongs to the thread which asks.
const char* this_thread() noexcept;

}  // namespace team

namespace stand_in {

struct Task {
  void (*run)(Task*);
  Task* next;
  bool is_done, is_deferred;
};

template <class Result>
struct Outcome : Task {
  Outcome() {}
  ~Outcome() {}
  template <class Call>
  void keep(Call call) {
    ::new (static_cast<void*>(&result)) Result(call());
  }
  Result take() {
    Result taken(static_cast<Result&&>(result));
    result.~Result();
    return taken;
  }

  union {
    Result result;
  };
};

template <class Result>
struct Outcome<Result&> : Task {
  template <class Call>
  void keep(Call call) {
    result = &call();
  }
  Result& take() { return *result; }

  Result* result;
};

template <>
struct Outcome<void> : Task {
  template <class Call>
  void keep(Call call) {
    call();
  }
  void take() {}
};

// `Invoker` holds copies of the function and its arguments, which end when it has run.
template <class Result, class Invoker>
struct TaskOf : Outcome<Result> {
  template <class... Given>
  explicit TaskOf(Given&&... given) : invoker{{static_cast<Given&&>(given)...}} {
    this->run = [](Task* task) {
      TaskOf* const own = *annex<TaskOf>(task);
      own->keep([own]() -> decltype(auto) { return own->invoker(); });
      own->invoker.~Invoker();
      own->is_done = true;
    };
    this->is_done = false;
    // After a downcast, the analyses would take it for any task of the list.
    *annex<TaskOf>(static_cast<Task*>(this)) = this;
  }

  Invoker invoker;
};

inline Task*& waiting_tasks() { return *annex<Task>(team::this_thread()); }

// It lasts as long as the derivative's call.
template <class Result, class Thread, class... Given>
Outcome<Result>* start_task(bool is_deferred, Given&&... given) {
  using Own = TaskOf<Result, typename Thread::template _Invoker<std::tuple<std::decay_t<Given>...>>>;
  Own* const task = ::new (__builtin_alloca(sizeof(Own))) Own(static_cast<Given&&>(given)...);
  task->is_deferred = is_deferred;
  if (!is_deferred) {
    task->next = waiting_tasks();
    waiting_tasks() = task;
  }
  return task;
}

inline void run_task(Task* task, int place) {
  for (; place > 0; --place) task = task->next;
  task->run(task);
}

inline void run_waiting_tasks() {
  Task* const first = waiting_tasks();
  waiting_tasks() = nullptr;
  int count = 0;
  for (const Task* task = first; task; task = task->next) ++count;
  if (count > 0) in_team(count, run_task, first);
}

// No real thread has it.
constexpr int kTaskId = 1;

namespace standard {

template <class Thread, class Function, class... Arguments>
void thread_constructor(Thread* self, Function&& function, Arguments&&... arguments) {
  start_task<void, Thread>(false, static_cast<Function&&>(function), static_cast<Arguments&&>(arguments)...);
  self->_M_id._M_thread = kTaskId;
}

template <class Thread>
void thread_join(Thread* self) {
  if (self->_M_id._M_thread != kTaskId) stop("a derivative can join only a thread that it has started");
  run_waiting_tasks();
  self->_M_id._M_thread = 0;
}

template <class Thread>
void thread_detach(Thread*) {
  stop("a derivative cannot detach a thread; join it");
}

}  // namespace standard
}  // namespace stand_in
}  // namespace gradsmith
#endif
