// Tells what a `std::function` of libstdc++'s holds, if it was filled outside the differentiated code.
#ifndef GRADSMITH_CALLABLES_H
#define GRADSMITH_CALLABLES_H

#include <atomic>
#include <cstring>
#include <functional>
#include <typeinfo>

#include "objects.h"

namespace gradsmith {
namespace callables {

// A manager serves one type. Each test remembers the last that passed it, and the last that did not.
template <class Test>
bool passes(const char* manager, Test test) {
  static std::atomic<const char*> known[2];
  for (const bool answer : {true, false})
    if (known[answer].load(std::memory_order_relaxed) == manager) return answer && manager;
  std::_Any_data found, unused = {};
  const auto ask =
      function_cast<bool (*)(std::_Any_data&, const std::_Any_data&, std::_Manager_operation)>(manager);
  ask(found, unused, std::__get_type_info);
  const std::type_info* const type = found._M_access<const std::type_info*>();
  const bool answer = type && test(*type);
  known[answer].store(manager, std::memory_order_relaxed);
  return answer;
}

template <class Held>
bool is_of_type(const char* manager) {
  return passes(manager, [](const std::type_info& type) { return type == typeid(Held); });
}

// With Clang, types in two sources' unnamed namespaces are equal if their names are.
template <class Held>
bool is_of_private_type(const char* manager) {
  return passes(manager, [](const std::type_info& type) { return &type == &typeid(Held); });
}

// A name that ends with `_` after a `$` stands for any number there.
template <unsigned long long Id>
bool is_named(const char* manager, const char* by_older_gcc, const char* by_gcc, const char* by_clang) {
#ifdef __clang__
  const char* const name = __clang_major__ >= 16 ? by_clang : "";
  static_cast<void>(by_older_gcc), static_cast<void>(by_gcc);
#else
  const char* const name = __GXX_ABI_VERSION >= 1018 ? by_gcc : by_older_gcc;
  static_cast<void>(by_clang);
#endif
  return passes(manager, [=](const std::type_info& type) {
    const std::size_t length = std::strlen(name);
    const bool is_open = length > 2 && std::strcmp(name + length - 2, "$_") == 0;
    return std::strncmp(type.name(), name, length + !is_open) == 0;
  });
}

// To the analyses it is other memory, which has no adjoint.
inline void* storage(const char* own) { return const_cast<char*>(own); }

}  // namespace callables
}  // namespace gradsmith

#endif
