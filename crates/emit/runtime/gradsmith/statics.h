// The static variables of the user's functions. C++ has no way to name one from outside, but the assembler
// has.
#ifndef GRADSMITH_STATICS_H
#define GRADSMITH_STATICS_H

#include <cxxabi.h>

#include "objects.h"

// The relocation makes the linker complain if the variable is missing.
#define GRADSMITH_NEEDED(name, symbol)                                                              \
  __asm__(".weakref " #name ", " symbol "\n.pushsection .rodata\n.reloc ., BFD_RELOC_NONE, " symbol \
          "\n.quad 0\n.popsection")
#define GRADSMITH_STATIC(name, symbol) \
  GRADSMITH_NEEDED(name, symbol);      \
  extern "C" char name[]
#define GRADSMITH_THREAD_LOCAL(name, symbol) \
  GRADSMITH_NEEDED(name, symbol);            \
  extern "C" __thread char name[]
#define GRADSMITH_STATIC_IF_ANY(name, symbol) \
  __asm__(".weakref " #name ", " symbol);     \
  extern "C" char name[] __attribute__((weak))

namespace gradsmith {
namespace statics {

// Compilers declare it themselves, each in its own way.
extern void* own_library __asm__("__dso_handle") __attribute__((visibility("hidden")));

// The compiler must take an unknown call to use every variable. It cannot see that a derivative does.
inline void fence() {
  void (*const volatile unknown)() = [] {};
  unknown();
}

// The rest follows the Itanium ABI. A variable with no guard was made by the compiler.
template <bool IsThreadLocal>
bool is_unmade(const char* guard) {
  return guard && !__atomic_load_n(guard, __ATOMIC_ACQUIRE);
}

#ifdef __cpp_threadsafe_static_init
constexpr bool kLocks = true;
#else
constexpr bool kLocks = false;
#endif

template <class Word>
Word* guard_for(void (*)(Word*), const char* guard) {
  return at<Word>(guard, 0);
}

template <bool IsThreadLocal>
bool begin(const char* guard) {
  return IsThreadLocal || !kLocks || abi::__cxa_guard_acquire(guard_for(abi::__cxa_guard_abort, guard));
}

template <bool IsThreadLocal>
void abandon(const char* guard) {
  if (!IsThreadLocal && kLocks) abi::__cxa_guard_abort(guard_for(abi::__cxa_guard_abort, guard));
}

template <bool IsThreadLocal>
void finish(const char* guard) {
  if (IsThreadLocal || !kLocks)
    *at<char>(guard, 0) = 1;
  else
    abi::__cxa_guard_release(guard_for(abi::__cxa_guard_abort, guard));
}

template <class Object>
void end(const Object& object) {
  object.~Object();
}

template <class Element, std::size_t Length>
void end(const Element (&array)[Length]) {
  for (std::size_t index = Length; index-- > 0;) statics::end(array[index]);
}

template <class Object, bool IsThreadLocal>
void end_at_exit(std::size_t address) {
  const auto destructor = [](void* object) { statics::end(*static_cast<Object*>(object)); };
  if (IsThreadLocal)
    abi::__cxa_thread_atexit(destructor, reinterpret_cast<void*>(address), &own_library);
  else
    abi::__cxa_atexit(destructor, reinterpret_cast<void*>(address), &own_library);
}

}  // namespace statics
}  // namespace gradsmith

#endif
