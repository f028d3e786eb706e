// Where a sparse Jacobian or Hessian may have entries.
#ifndef GRADSMITH_PATTERN_H
#define GRADSMITH_PATTERN_H

#include <cstddef>
#include <stdexcept>
#include <vector>

#include "plain_pattern.h"

namespace gradsmith {

// Compressed rows. Row `r` has the columns from `column_indices[row_starts[r]]` up to that of the next row,
// ascending.
struct Pattern {
  struct Triplet {
    // As Eigen's `setFromTriplets` asks for them.
    int row() const { return row_index; }
    int col() const { return column_index; }
    double value() const { return entry; }

    int row_index, column_index;
    double entry;
  };

  std::size_t size() const { return column_indices.size(); }

  // The row of each entry. With `column_indices`, these are the coordinates that Ipopt takes.
  template <class = void>
  std::vector<int> row_indices() const {
    std::vector<int> all(size());
    for (std::size_t row = 0, entry = 0; row + 1 < row_starts.size(); ++row)
      for (; entry < static_cast<std::size_t>(row_starts[row + 1]); ++entry)
        all[entry] = static_cast<int>(row);
    return all;
  }

  // With no values, each entry is 1.
  template <class Real = double>
  std::vector<Triplet> triplets(const Real* values = nullptr) const {
    std::vector<Triplet> all;
    for (const int row : row_indices())
      all.push_back({row, column_indices[all.size()], values ? static_cast<double>(values[all.size()]) : 1});
    return all;
  }

  int rows = 0, columns = 0;
  std::vector<int> row_starts, column_indices;
};

// A call has an entry that its pattern lacks, or another shape.
class PatternError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace gradsmith

#endif
