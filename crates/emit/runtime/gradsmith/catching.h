// For callers that no exception may reach, as Rust.
#ifndef GRADSMITH_CATCHING_H
#define GRADSMITH_CATCHING_H

#include <cstdio>
#include <exception>
#include <utility>

namespace gradsmith {

// After an exception, `*thrown` is its message, which lasts until the thread's next.
template <class Result, class... Parameters, class... Arguments>
Result catching(const char** thrown, Result (*function)(Parameters...), Arguments&&... arguments) {
#ifdef __cpp_exceptions
  try {
    return function(std::forward<Arguments>(arguments)...);
  } catch (const std::exception& exception) {
    static thread_local char message[1024];
    std::snprintf(message, sizeof message, "%s", exception.what());
    *thrown = message;
  } catch (...) {
    *thrown = "an exception that is no std::exception";
  }
  return Result();
#else
  static_cast<void>(thrown);
  return function(std::forward<Arguments>(arguments)...);
#endif
}

}  // namespace gradsmith

#endif
