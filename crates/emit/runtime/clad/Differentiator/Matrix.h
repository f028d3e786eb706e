// `clad::matrix`, stored by rows, with element-wise arithmetic.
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

#define GRADSMITH_ARITHMETIC(op)                                    \
  friend matrix operator op(matrix left, const matrix& right) {     \
    assert(left.rows_ == right.rows_ && left.cols_ == right.cols_); \
    left.elements_ op## = right.elements_;                          \
    return left;                                                    \
  }                                                                 \
  friend matrix operator op(matrix left, Element right) {           \
    left.elements_ op## = right;                                    \
    return left;                                                    \
  }                                                                 \
  friend matrix operator op(Element left, const matrix& right) {    \
    return matrix(right.rows_, right.cols_, left) op right;         \
  }
  GRADSMITH_ARITHMETIC(+)
  GRADSMITH_ARITHMETIC(-)
  GRADSMITH_ARITHMETIC(*)
  GRADSMITH_ARITHMETIC(/)
#undef GRADSMITH_ARITHMETIC

 private:
  std::size_t rows_, cols_;
  array<Element> elements_;
};

// Its ones lie so many columns to the right of the diagonal.
template <class Element>
matrix<Element> identity_matrix(std::size_t rows, std::size_t cols, int shift = 0) {
  matrix<Element> ones(rows, cols);
  std::size_t col = static_cast<std::size_t>(shift);
  for (std::size_t row = 0; row != rows; ++row, ++col)
    if (col < cols) ones(row, col) = 1;
  return ones;
}

}  // namespace clad

#endif
