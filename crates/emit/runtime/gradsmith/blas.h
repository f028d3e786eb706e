// The BLAS that the user has linked, for the primitives.
#ifndef GRADSMITH_BLAS_H
#define GRADSMITH_BLAS_H

#include "matrix_products.h"

// Under names of our own, as the user's declarations may have any types.
#define GRADSMITH_TEXT(text) #text
#define GRADSMITH_LABEL(prefix, name) __asm__(GRADSMITH_TEXT(prefix) #name)
#define GRADSMITH_SYMBOL(name) GRADSMITH_LABEL(__USER_LABEL_PREFIX__, name)

// LAPACK's callers need not link to BLAS themselves, so its Fortran names are weak.
#define GRADSMITH_DECLARE_BLAS(Real, letter)                                                                 \
  void c_gemm(int, int, int, int, int, int, Real, const Real*, int, const Real*, int, Real, Real*, int)      \
      GRADSMITH_SYMBOL(cblas_##letter##gemm);                                                                \
  void c_gemv(int, int, int, int, Real, const Real*, int, const Real*, int, Real, Real*, int)                \
      GRADSMITH_SYMBOL(cblas_##letter##gemv);                                                                \
  void c_trsm(int, int, int, int, int, int, int, Real, const Real*, int, Real*, int)                         \
      GRADSMITH_SYMBOL(cblas_##letter##trsm);                                                                \
  void c_trsv(int, int, int, int, int, const Real*, int, Real*, int) GRADSMITH_SYMBOL(cblas_##letter##trsv); \
  void gemm(Text, Text, Size, Size, Size, const Real*, const Real*, Size, const Real*, Size, const Real*,    \
            Real*, Size, std::size_t, std::size_t) GRADSMITH_SYMBOL(letter##gemm_) __attribute__((weak));    \
  void gemv(Text, Size, Size, const Real*, const Real*, Size, const Real*, Size, const Real*, Real*, Size,   \
            std::size_t) GRADSMITH_SYMBOL(letter##gemv_) __attribute__((weak));                              \
  void trsm(Text, Text, Text, Text, Size, Size, const Real*, const Real*, Size, Real*, Size, std::size_t,    \
            std::size_t, std::size_t, std::size_t) GRADSMITH_SYMBOL(letter##trsm_) __attribute__((weak));    \
  void trsv(Text, Text, Text, Size, const Real*, Size, Real*, Size, std::size_t, std::size_t, std::size_t)   \
      GRADSMITH_SYMBOL(letter##trsv_) __attribute__((weak));

namespace gradsmith {
namespace blas {

using Text = const char*;
using Size = const int*;
GRADSMITH_DECLARE_BLAS(float, s)
GRADSMITH_DECLARE_BLAS(double, d)

using matrix::View;

// A view as a matrix by columns, which may be its transpose.
template <class Real>
struct Stored {
  explicit Stored(View<Real> view)
      : is_transposed(!view.is_by_columns()),
        own(view.transposed_if(is_transposed)),
        rows(static_cast<int>(own.rows)),
        columns(static_cast<int>(own.columns)),
        leading(static_cast<int>(own.leading())) {}

  bool is_transposed;
  View<Real> own;
  int rows, columns, leading;
};

template <class Real>
struct ByCblas {
  enum { kColumnMajor = 102, kPlain = 111, kUpper = 121, kNonUnit = 131, kLeft = 141 };

  static void multiply(View<Real> c, Real alpha, View<Real> a, View<Real> b) {
    const Stored<Real> target(c), first(a), second(b);
    if (c.columns == 1)
      return c_gemv(kColumnMajor, kPlain + first.is_transposed, first.rows, first.columns, alpha, a.data,
                    first.leading, b.data, 1, Real(1), c.data, 1);
    c_gemm(kColumnMajor, kPlain + first.is_transposed, kPlain + second.is_transposed, target.rows,
           target.columns, static_cast<int>(a.columns), alpha, a.data, first.leading, b.data, second.leading,
           Real(1), c.data, target.leading);
  }

  static void solve(View<Real> x, View<Real> t, bool is_unit) {
    const Stored<Real> target(x), triangle(t);
    const int half = kUpper + (triangle.own.low >= 0), diagonal = kNonUnit + is_unit;
    if (x.columns == 1)
      return c_trsv(kColumnMajor, half, kPlain + triangle.is_transposed, diagonal, triangle.rows, t.data,
                    triangle.leading, x.data, static_cast<int>(x.down));
    c_trsm(kColumnMajor, kLeft + target.is_transposed, half,
           kPlain + (triangle.is_transposed != target.is_transposed), diagonal, target.rows, target.columns,
           Real(1), t.data, triangle.leading, x.data, target.leading);
  }

  static const matrix::Library<Real> table;
  static const void* const library;
};

template <class Real>
struct ByFortran {
  // A static library leaves out what only weak names refer to.
  template <class... Parameters>
  static bool is_linked(void (*routine)(Parameters...)) {
    return routine != nullptr;
  }

  static void multiply(View<Real> c, Real alpha, View<Real> a, View<Real> b) {
    const Stored<Real> target(c), first(a), second(b);
    const auto flag = [](const Stored<Real>& own) { return own.is_transposed ? "T" : "N"; };
    const Real one = 1, *const number = &one;
    const int step = 1, depth = static_cast<int>(a.columns);
    using Numbers = decltype(number + 0);
    if (c.columns == 1 &&
        is_linked<Text, Size, Size, Numbers, Numbers, Size, Numbers, Size, Numbers, Real*, Size, std::size_t>(
            gemv))
      return gemv(flag(first), &first.rows, &first.columns, &alpha, a.data, &first.leading, b.data, &step,
                  &one, c.data, &step, 1);
    if (!is_linked<Text, Text, Size, Size, Size, Numbers, Numbers, Size, Numbers, Size, Numbers, Real*, Size,
                   std::size_t, std::size_t>(gemm))
      return matrix::multiply(matrix::Library<Real>(), c, alpha, a, b);
    gemm(flag(first), flag(second), &target.rows, &target.columns, &depth, &alpha, a.data, &first.leading,
         b.data, &second.leading, &one, c.data, &target.leading, 1, 1);
  }

  static void solve(View<Real> x, View<Real> t, bool is_unit) {
    const Stored<Real> target(x), triangle(t);
    const Text half = triangle.own.low >= 0 ? "L" : "U", diagonal = is_unit ? "U" : "N";
    const Real one = 1;
    const int step = static_cast<int>(x.down);
    using Numbers = const Real*;
    using Length = std::size_t;
    if (x.columns == 1 &&
        is_linked<Text, Text, Text, Size, Numbers, Size, Real*, Size, Length, Length, Length>(trsv))
      return trsv(half, triangle.is_transposed ? "T" : "N", diagonal, &triangle.rows, t.data,
                  &triangle.leading, x.data, &step, 1, 1, 1);
    if (!is_linked<Text, Text, Text, Text, Size, Size, Numbers, Numbers, Size, Real*, Size, Length, Length,
                   Length, Length>(trsm))
      return matrix::solve(matrix::Library<Real>{multiply, nullptr}, x, t, is_unit);
    trsm(target.is_transposed ? "R" : "L", half, triangle.is_transposed != target.is_transposed ? "T" : "N",
         diagonal, &target.rows, &target.columns, &one, t.data, &triangle.leading, x.data, &target.leading, 1,
         1, 1, 1);
  }

  static const matrix::Library<Real> table;
  static const void* const library;
};

template <class Real>
const matrix::Library<Real> ByCblas<Real>::table = {multiply, solve};
template <class Real>
const void* const ByCblas<Real>::library = &table;
template <class Real>
const matrix::Library<Real> ByFortran<Real>::table = {multiply, solve};
template <class Real>
const void* const ByFortran<Real>::library = &table;

}  // namespace blas
}  // namespace gradsmith

#undef GRADSMITH_DECLARE_BLAS
#undef GRADSMITH_SYMBOL
#undef GRADSMITH_LABEL
#undef GRADSMITH_TEXT

#endif
