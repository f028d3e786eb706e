// Exceptions in generated code. One that it catches is known by a number, which is never 0.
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

// Throws an object of a class that has no name here, as the compiler itself would.
// The object starts with a `std::exception` if it `is_standard`, and otherwise needs no destructor.
[[noreturn]] inline void raise(void* object, void* type, bool is_standard) {
  AnyFunction first_entry = nullptr;
  std::memcpy(&first_entry, type, sizeof first_entry);
  if (first_entry == fail_without_vtable) fail("the class of an exception is not linked into this program");
  abi::__cxa_throw(object, static_cast<std::type_info*>(type), is_standard ? destroy_standard : nullptr);
  std::terminate();
}

template <class Object>
[[noreturn]] void raise_object(Object* object) {
  throw take(object);
}

template <class Value>
[[noreturn]] void raise_value(Value value) {
  throw value;
}

[[noreturn]] inline void raise_again() { throw; }

struct Caught {
  std::exception_ptr exception;
  // What a handler for a pointer has been given.
  void* pointer;
};

inline Caught*& last_caught() {
  static thread_local Caught* caught = nullptr;
  return caught;
}

// What it gives after a throw is never used.
template <class Call>
auto attempt(Call call) -> decltype(call()) {
  try {
    return call();
  } catch (...) {
    // A thread that is being cancelled must go on unwinding.
    if (!std::current_exception()) throw;
    last_caught() = new Caught{std::current_exception(), nullptr};
  }
  return decltype(call())();
}

inline long take_caught() { return reinterpret_cast<long>(std::exchange(last_caught(), nullptr)); }

inline Caught& caught(long exception) { return *reinterpret_cast<Caught*>(exception); }

[[noreturn]] inline void rethrow(long exception) { std::rethrow_exception(caught(exception).exception); }

inline void release(long* exception, void* /*object*/) { delete &caught(*exception); }

// Both libstdc++ and libc++ keep just its address.
inline void* object(long exception) { return any_type(at<void*>(&caught(exception).exception, 0))->value; }

template <class Object>
Object* address_for_handler(Object& found, long) {
  return std::addressof(found);
}

template <class Object>
Object** address_for_handler(Object*& found, long exception) {
  std::memcpy(&caught(exception).pointer, &found, sizeof found);
  return at<Object*>(&caught(exception).pointer, 0);
}

// Null if a handler for that type would let it pass.
template <class Object>
Object* object_as(long exception) {
  try {
    rethrow(exception);
  } catch (std::conditional_t<std::is_pointer<Object>::value, Object, Object&> found) {
    return address_for_handler(found, exception);
  } catch (...) {
    return nullptr;
  }
}

template <class Object>
bool is_a(long exception) {
  return object_as<Object>(exception) != nullptr;
}

}  // namespace throwing
}  // namespace gradsmith

#endif
