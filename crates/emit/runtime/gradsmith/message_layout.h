// Where the numbers that MPI's counts and datatypes describe lie in a buffer.
#ifndef GRADSMITH_MESSAGE_LAYOUT_H
#define GRADSMITH_MESSAGE_LAYOUT_H

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

#include "request.h"

namespace gradsmith {
namespace messages {

inline void require(int code) {
  if (code != MPI_SUCCESS) fail("a call of MPI has failed in a derivative");
}

// In numbers.
struct Shape {
  std::vector<long> offsets;
  long extent;
};

// MPI itself tells, by packing a buffer in which each number is its own index.
template <class Index>
Shape measured(MPI_Datatype type) {
  MPI_Aint low = 0, extent = 0, first = 0, span = 0;
  int bytes = 0, position = 0;
  require(MPI_Type_get_extent(type, &low, &extent));
  require(MPI_Type_get_true_extent(type, &first, &span));
  require(MPI_Type_size(type, &bytes));
  const long size = sizeof(Index);
  if (extent % size || first % size || span % size || bytes % size)
    fail("the datatype of a message does not fit the numbers in its buffer");
  std::vector<Index> indices(static_cast<std::size_t>(span / size)),
      packed(static_cast<std::size_t>(bytes / size));
  std::iota(indices.begin(), indices.end(), static_cast<Index>(first / size));
  const auto origin = reinterpret_cast<std::intptr_t>(indices.data()) - first;
  if (bytes > 0)
    require(MPI_Pack(reinterpret_cast<const void*>(origin), 1, type, packed.data(), bytes, &position,
                     MPI_COMM_SELF));
  return {{packed.begin(), packed.end()}, extent / size};
}

// It is kept with the datatype, and ends with it.
template <class Index>
const Shape& shape_of(MPI_Datatype type) {
  static const int key = [] {
    const auto forget = [](MPI_Datatype, int, void* shape, void*) {
      delete static_cast<Shape*>(shape);
      return static_cast<int>(MPI_SUCCESS);
    };
    int made = 0;
    require(MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget, &made, nullptr));
    return made;
  }();
  void* shape = nullptr;
  int is_known = 0;
  require(MPI_Type_get_attr(type, key, &shape, &is_known));
  if (!is_known) require(MPI_Type_set_attr(type, key, shape = new Shape(measured<Index>(type))));
  return *static_cast<const Shape*>(shape);
}

class Layout {
 public:
  // Adds `count` items of the type, from the one at `start` on. Returns how many numbers those are.
  int add(int number_size, MPI_Datatype type, long start, long count) {
    if (count == 0) return 0;
    const long before = size_;
    if (type == (number_size == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE)) {
      add_run(start, count);
    } else if (type == MPI_BYTE || type == MPI_CHAR) {
      if (start % number_size || count % number_size) fail("a message covers part of a number");
      add_run(start / number_size, count / number_size);
    } else {
      if (type == MPI_FLOAT || type == MPI_DOUBLE)
        fail("the datatype of a message is not that of its buffer");
      const Shape& shape =
          number_size == sizeof(float) ? shape_of<std::int32_t>(type) : shape_of<std::int64_t>(type);
      for (long item = start; item < start + count; ++item)
        for (const long offset : shape.offsets) add_run(item * shape.extent + offset, 1);
    }
    return static_cast<int>(size_ - before);
  }

  long size() const { return size_; }
  void shorten(long size) { size_ = std::min(size_, size); }
  long operator[](long index) const {
    return listed_.empty() ? first_ + index : listed_[static_cast<std::size_t>(index)];
  }

 private:
  // Most messages are one run, which takes no list.
  void add_run(long start, long count) {
    if (size_ == 0) first_ = start;
    if (!listed_.empty() || start != first_ + size_) {
      for (long index = static_cast<long>(listed_.size()); index < size_; ++index)
        listed_.push_back(first_ + index);
      for (long index = 0; index < count; ++index) listed_.push_back(start + index);
    }
    size_ += count;
  }

  std::vector<long> listed_;
  long first_ = 0, size_ = 0;
};

}  // namespace messages
}  // namespace gradsmith

#endif
