// A rule wants an adjoint or a tangent for each array, also for those that have none and whose length nobody
// knows.
#ifndef GRADSMITH_ENDLESS_H
#define GRADSMITH_ENDLESS_H

#include <sys/mman.h>

#include <cstddef>

#include "request.h"

namespace gradsmith {

// Address space, which takes memory only where it is touched. Tangents are only read, and so stay zero.
template <bool ForTangents>
void* endless_array() {
  struct Mapping {
    ~Mapping() { ::munmap(start, bytes); }
    const std::size_t bytes = std::size_t{1} << (sizeof(void*) < 8 ? 28 : 36);
    void* const start =
        ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  };
  static thread_local Mapping mapping;
  if (mapping.start == MAP_FAILED)
    fail("no address space is left for the spare adjoint of a custom derivative");
  return mapping.start;
}

}  // namespace gradsmith

#endif
