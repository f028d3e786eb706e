// The arguments of BLAS and LAPACK as views. Options have the numbers that CBLAS gives them.
#include "views.h"

namespace gradsmith {
namespace blas {

template <class Real>
struct ByCblas {
  static const void* const library;
};

template <class Real>
struct ByFortran {
  static const void* const library;
};

}  // namespace blas

namespace stand_in {

enum : int { kRowMajor = 101, kColumnMajor = 102, kNoTrans = 111, kTrans = 112, kConjNoTrans = 114 };
enum : int { kUpperHalf = 121, kLowerHalf = 122, kNonUnit = 131, kUnit = 132, kLeft = 141, kRight = 142 };

inline bool is_letter(char given, char capital) { return given == capital || given == capital + ('a' - 'A'); }
inline int trans_of(char letter) { return is_letter(letter, 'N') ? kNoTrans : kTrans; }
inline int uplo_of(char letter) { return is_letter(letter, 'U') ? kUpperHalf : kLowerHalf; }
inline int diag_of(char letter) { return is_letter(letter, 'U') ? kUnit : kNonUnit; }
inline int side_of(char letter) { return is_letter(letter, 'L') ? kLeft : kRight; }

inline bool transposes(int trans) { return trans != kNoTrans && trans != kConjNoTrans; }
inline int part_of(int uplo) { return uplo == kUpperHalf ? kUpper : kLower; }

template <class Real>
View<Real> matrix_of(int layout, const Real* data, Index rows, Index columns, Index leading) {
  const bool is_by_rows = layout == kRowMajor;
  return {const_cast<Real*>(data), rows, columns, is_by_rows ? leading : 1, is_by_rows ? 1 : leading, kAll};
}

// BLAS would print a complaint and compute nothing. The sizes are those after transposing.
template <class Real>
View<Real> operand_of(int layout, int trans, const Real* data, Index rows, Index columns, Index leading) {
  const bool is_by_rows = (layout == kRowMajor) != transposes(trans);
  if (rows < 0 || columns < 0 || (rows > 0 && columns > 0 && leading < (is_by_rows ? columns : rows)))
    stop("a routine of BLAS was given a negative size, or a leading dimension that is too small");
  return matrix_of(is_by_rows ? kRowMajor : kColumnMajor, data, rows, columns, leading);
}

template <class Real>
View<Real> triangle_of(int layout, int uplo, const Real* data, Index size, Index leading) {
  return operand_of(layout, kNoTrans, data, size, size, leading).only(part_of(uplo));
}

// With a negative step, it starts at its far end.
template <class Real>
View<Real> vector_of(const Real* data, Index size, Index step) {
  return {const_cast<Real*>(data) + (step < 0 && size > 0 ? (1 - size) * step : 0), size, 1, step, 0, kAll};
}

}  // namespace stand_in
}  // namespace gradsmith
