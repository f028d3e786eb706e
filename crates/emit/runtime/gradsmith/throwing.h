// Throws an object of a class that generated code cannot name, as the compiler itself would.
#ifndef GRADSMITH_THROWING_H
#define GRADSMITH_THROWING_H

#include <cxxabi.h>

#include <cstring>
#include <exception>
#include <typeinfo>

#include "objects.h"

namespace gradsmith {
namespace throwing {

inline void* allocate(std::size_t bytes) { return abi::__cxa_allocate_exception(bytes); }

inline void destroy_standard(void* object) { static_cast<std::exception*>(object)->~exception(); }

// The object starts with a `std::exception` if it `is_standard`, and otherwise needs no destructor.
[[noreturn]] inline void raise(void* object, void* type, bool is_standard) {
  AnyFunction first_entry = nullptr;
  std::memcpy(&first_entry, type, sizeof first_entry);
  if (first_entry == fail_without_vtable) fail("the class of an exception is not linked into this program");
  abi::__cxa_throw(object, static_cast<std::type_info*>(type), is_standard ? destroy_standard : nullptr);
  std::terminate();
}

}  // namespace throwing
}  // namespace gradsmith

#endif
