// `clad::matrix`, stored by rows.
#ifndef GRADSMITH_CLAD_MATRIX_H
#define GRADSMITH_CLAD_MATRIX_H

#include "ArrayRef.h"

namespace clad {

template <class Element>
class matrix {
 public:
  matrix(std::size_t rows, std::size_t cols, Element fill = Element())
      : rows_(rows), cols_(cols), elements_(rows * cols, fill) {}

  std::size_t rows() const { return rows_; }
  std::size_t cols() const { return cols_; }

  Element* data() const { return elements_.ptr(); }

  array_ref<Element> operator[](std::size_t row) const { return elements_.slice(row * cols_, cols_); }
  Element& operator()(std::size_t row, std::size_t col) const {
    assert(row < rows_ && col < cols_);
    return elements_.ptr()[row * cols_ + col];
  }

 private:
  std::size_t rows_, cols_;
  array<Element> elements_;
};

}  // namespace clad

#endif
