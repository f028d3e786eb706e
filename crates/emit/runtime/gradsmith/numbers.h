// What the driver of a matrix does with its caller's arrays and containers.
#ifndef GRADSMITH_NUMBERS_H
#define GRADSMITH_NUMBERS_H

#include <cstddef>

#include "lengths.h"
#include "shapes.h"
#include "tape.h"

namespace gradsmith {
namespace numbers {

template <class Container>
long count(const Container* container) {
  return static_cast<long>(container->size());
}

template <class Container>
auto start_of(const Container& container, int) -> decltype(static_cast<const void*>(container.data())) {
  return container.data();
}
template <class Container>
const void* start_of(const Container& container, long) {
  return container.size() == 0 ? nullptr : &const_cast<Container&>(container)[0];
}

template <class Container>
char* first(const Container* container, const char* name) {
  if (shapes::layout_of(*container, 0) < 0)
    fail_with("gradsmith: the elements of `%s` have gaps between them; pass a copy\n", name);
  return static_cast<char*>(const_cast<void*>(start_of(*container, 0)));
}

// The table finds the tangents of these numbers in this block.
inline void list(Tape& tape, std::size_t key, const volatile void* start, std::size_t bytes, void* block) {
  memory::List<memory::KeyedBlock>& blocks = tape.workspace().keyed_blocks;
  while (blocks.size() <= key) *blocks.extend(1) = {};
  blocks[key] = {reinterpret_cast<std::uintptr_t>(start), bytes, static_cast<char*>(block)};
}

template <class Real>
void clear(Real* entries, long count) {
  if (entries && count > 0)
    std::memset(static_cast<void*>(entries), 0, static_cast<std::size_t>(count) * sizeof(Real));
}

template <class Real>
void clear(Real* entries, long rows, long columns, long stride) {
  if (columns == stride) return clear(entries, rows * columns);
  for (long row = 0; entries && row < rows; ++row) clear(entries + row * stride, columns);
}

// The rows from `row` on are an output, and the columns from `column` on are an input in the same array,
// which starts `shift` numbers before it.
template <class Real>
void set_ones(Real* entries, long columns, long stride, long row, long outputs, long column, long inputs,
              long shift) {
  for (long output = 0; entries && output < outputs; ++output) {
    const long input = output + shift;
    if (input >= 0 && input < inputs && column + input < columns)
      entries[(row + output) * stride + column + input] = 1;
  }
}

}  // namespace numbers
}  // namespace gradsmith

#endif
