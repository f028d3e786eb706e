// What the driver of a matrix tells `gradsmith check`: which numbers its rows and columns are, and where its
// entries go.
#ifndef GRADSMITH_CHECK_LAYOUT_H
#define GRADSMITH_CHECK_LAYOUT_H

#include <cstdint>
#include <vector>

#include "watch.h"

namespace gradsmith {
namespace check {

// The rows of one output, or the columns of one input.
struct Part {
  bool is_row;
  const char* name;
  // The first number lies `offset` bytes into that argument, or at that address if a container holds it. A
  // returned object is no argument, and has -1.
  long parameter;
  bool is_held;
  std::uintptr_t offset;
  // Of each number; 0 for an integer.
  std::size_t size;
  // The index of the first, or -1 if it is no element.
  long first, count;
};

struct Block {
  watch::Number first;
  long row, column, rows, columns, stride;
};

// Only a copy of the process listens.
struct Layout {
  bool is_wanted = false;
  std::vector<Part> parts;
  std::vector<Block> blocks;
};

inline Layout& layout() {
  static Layout own;
  return own;
}

inline void note_part(bool is_row, const char* name, long parameter, const volatile void* object,
                      const volatile void* first, std::size_t size, long index, long count) {
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(first) - reinterpret_cast<std::uintptr_t>(object);
  if (layout().is_wanted)
    layout().parts.push_back({is_row, name, parameter, first && !object, offset, size, index, count});
}

template <class Real>
void note_block(Real* entries, long row, long column, long rows, long columns, long stride) {
  if (layout().is_wanted && entries)
    layout().blocks.push_back({{entries, sizeof(Real)}, row, column, rows, columns, stride});
}

}  // namespace check
}  // namespace gradsmith

#endif
