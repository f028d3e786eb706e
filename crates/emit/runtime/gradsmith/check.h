// In a program that `gradsmith check` has built: compares each derivative with finite differences before it
// is executed. All of that happens in copies of the process, so the program runs as it would without.
#ifndef GRADSMITH_CHECK_H
#define GRADSMITH_CHECK_H

#include <functional>
#include <map>
#include <mutex>

#include "check_comparison.h"
#include "check_execution.h"

namespace gradsmith {
namespace check {

// After these, a request is checked each time that the count of its executions has doubled.
constexpr unsigned long kFirstExecutions = 8;

inline bool is_due(const Derivative& derivative) {
  static std::mutex mutex;
  static std::map<std::pair<AnyFunction, int>, unsigned long> executions;
  const std::lock_guard<std::mutex> lock(mutex);
  const unsigned long count = ++executions[{derivative.function, derivative.line}];
  return count <= kFirstExecutions || (count & (count - 1)) == 0;
}

// What is done with each execution. A program that sets its own need not compile the comparisons.
inline std::function<void(const Execution&)>& examiner() {
#ifdef GRADSMITH_OWN_EXAMINER
  static std::function<void(const Execution&)> examine = [](const Execution&) {};
#else
  static std::function<void(const Execution&)> examine = [](const Execution& execution) {
    if (is_due(execution.derivative)) Comparison(execution).run();
  };
#endif
  return examine;
}

inline void examine(const Execution& execution) {
  if (!is_in_copy() && execution.derivative.original) examiner()(execution);
}

}  // namespace check
}  // namespace gradsmith

#endif
