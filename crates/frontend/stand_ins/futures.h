// The future of a task holds its address in place of a shared state's, and shares the ownership of nothing.
#if defined(_GLIBCXX_HAS_GTHREADS) && __cplusplus >= 201402L && !defined(__CUDA__) && defined(_GLIBCXX_FUTURE)
#include "threads.h"

namespace gradsmith {
namespace stand_in {

template <class Future>
Task* task_of(const Future* future) {
  const auto& state = future->_M_state;
  return state._M_refcount._M_pi ? nullptr : static_cast<Task*>(static_cast<void*>(state._M_ptr));
}

template <class Future>
Task* finished_task_of(const Future* future) {
  Task* const task = task_of(future);
  if (!task) stop("a derivative can wait only for a future that its own call of std::async has given");
  if (!task->is_done && task->is_deferred) task->run(task);
  if (!task->is_done) run_waiting_tasks();
  if (!task->is_done) stop("in a derivative, only the thread that calls std::async can wait for its future");
  return task;
}

namespace standard {

template <class Policy, class Function, class... Arguments,
          class = std::enable_if_t<std::is_same<Policy, std::launch>::value>>
auto async(Policy policy, Function&& function, Arguments&&... arguments) {
  using Future =
      decltype(std::async(policy, static_cast<Function&&>(function), static_cast<Arguments&&>(arguments)...));
  Future future;
  Task* const task = start_task<decltype(future.get()), std::thread>(
      policy == Policy::deferred, static_cast<Function&&>(function), static_cast<Arguments&&>(arguments)...);
  future._M_state._M_ptr = static_cast<decltype(future._M_state._M_ptr)>(static_cast<void*>(task));
  return future;
}

template <class Result>
Result future_get(std::future<Result>* self) {
  Task* const task = finished_task_of(self);
  self->_M_state._M_ptr = nullptr;
  return static_cast<Outcome<Result>*>(task)->take();
}

template <class Future>
void basic_future_wait(const Future* self) {
  finished_task_of(self);
}

template <class Future, class Time>
std::future_status basic_future_wait_for(const Future* self, const Time&) {
  finished_task_of(self);
  return std::future_status::ready;
}

template <class Future, class Time>
std::future_status basic_future_wait_until(const Future* self, const Time& time) {
  return standard::basic_future_wait_for(self, time);
}

template <class Result>
std::shared_future<Result> future_share(std::future<Result>*) {
  stop("a derivative cannot share a future");
}

// To run the tasks here would put a copy of their code wherever a future may end.
template <class Result>
void future_destructor(std::future<Result>* self) {
  const Task* const task = task_of(self);
  if (task && !task->is_done && !task->is_deferred)
    stop("in a derivative, call `get` or `wait` on a future of std::async before it ends");
  using State = decltype(self->_M_state);
  self->_M_state.~State();
}

}  // namespace standard
}  // namespace stand_in
}  // namespace gradsmith
#endif
