// Keeps a derivative inside the adjoints and directions whose lengths are known, where those of their
// arguments are not. `execute` lists them, and generated code looks at the addresses ahead of each loop if
// there is such a list.
#ifndef GRADSMITH_LENGTHS_H
#define GRADSMITH_LENGTHS_H

#include <cstddef>
#include <cstdint>

#include "request.h"

namespace gradsmith {
namespace lengths {

struct Extent {
  // Null for what has no known length. It is listed so that it is not taken for the end of its neighbour.
  const char* name;
  std::uintptr_t start, end;
  // The highest pointer that has been made from it and handed on.
  std::uintptr_t farthest;
};

struct List {
  const Derivative* derivative;
  Extent *first, *last;
};

inline List*& of_this_thread() {
  static thread_local List* list = nullptr;
  return list;
}

inline void* current() { return of_this_thread(); }

inline std::uintptr_t place(const volatile void* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

// That which a pointer was made from, if it has a known length. Of several that overlap, the longest counts.
inline Extent* owner(const List& list, std::uintptr_t pointer) {
  Extent *around = nullptr, *before = nullptr;
  for (Extent* own = list.first; own != list.last; ++own) {
    if (!own->name) {
      if (own->start == pointer) return nullptr;
    } else if (own->start == pointer || (own->start < pointer && pointer < own->end)) {
      if (!around || around->end < own->end) around = own;
    } else if (own->start < pointer && pointer <= __atomic_load_n(&own->farthest, __ATOMIC_RELAXED)) {
      before = own;
    }
  }
  return around ? around : before;
}

// The bytes from `address + from` up to `address + to` are about to be touched. `address` was made from
// `root`.
inline __attribute__((noinline, cold)) void check(void* list, const volatile void* root,
                                                  const volatile void* address, long from, long to) {
  const List& known = *static_cast<List*>(list);
  const Extent* own = owner(known, place(root));
  const std::uintptr_t first = place(address) + static_cast<std::uintptr_t>(from),
                       end = place(address) + static_cast<std::uintptr_t>(to);
  if (own && (first < own->start || first > own->end || end > own->end))
    refuse_given(*known.derivative, "too few numbers for", own->name);
}

// So many of these are about to be touched.
template <class Element>
void require(Element* first, long count) {
  constexpr long size = sizeof(std::conditional_t<std::is_void<Element>::value, char, Element>);
  if (of_this_thread() && first && count > 0) check(of_this_thread(), first, first, 0, count * size);
}

// `pointer` was made from `root`, and goes where that can no longer be seen.
inline __attribute__((noinline, cold)) void follow(void* list, const volatile void* root,
                                                   const volatile void* pointer) {
  Extent* own = owner(*static_cast<List*>(list), place(root));
  if (!own) return;
  std::uintptr_t farthest = __atomic_load_n(&own->farthest, __ATOMIC_RELAXED);
  while (farthest < place(pointer) &&
         !__atomic_compare_exchange_n(&own->farthest, &farthest, place(pointer), true, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED)) {
  }
}

}  // namespace lengths
}  // namespace gradsmith

#endif
