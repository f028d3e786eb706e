// The rules of linear solves. Each starts from the solution's values, and gives it tangents of every order.
#include "views.h"

namespace gradsmith {
namespace stand_in {

// x holds the values of inverse(a) b, and the tangents of b. Only the tangents of `a` are read, so its place
// may hold factors. With a0 for its values, x = inverse(a0) (b - (a - a0) x), and each round of that gains an
// order.
template <class Real, class Subtract, class Invert>
void follow_solve(View<Real> x, View<Real> a, Subtract subtract_product, Invert invert) {
  if (order() == 1) {
    subtract_product(x, a, x.fixed());
    return invert(kTangents, x);
  }
  const Scratch<Real> change(a.rows, a.columns), given(x.rows, x.columns), next(x.rows, x.columns);
  clear(kValues, change);
  add(kTangents, change.only(a.part), 1, a);
  add(kTangents, given, 1, x);
  clear(kTangents, x);
  for (int round = 0; round < order(); ++round) {
    assign(kTangents, next, given);
    subtract_product(next, change.only(a.part), x);
    invert(kTangents, next);
    assign(kTangents, x, next);
  }
}

template <class Real>
void solve_triangular(Library library, int flow, View<Real> x, View<Real> triangle, bool is_unit = false) {
  const auto invert = [=](int own, View<Real> y) { solve_fixed(library, own, y, triangle, is_unit); };
  const auto subtract = [=](View<Real> y, View<Real> a, auto z) {
    add_product(library, kTangents, y, -1, a, z);
  };
  if (flow & kValues) invert(kValues, x);
  follow_solve(x, triangle.strictly(is_unit), subtract, invert);
}

// A solution of a singular system has a derivative in the right-hand side, and none in the matrix.
template <class Real>
void mark_singular(View<Real> x, View<Real> a) {
  Real any = 0;
  add(kTangents, View<Real>{&any, a.rows, a.columns, 0, 0, a.part}, undefined<Real>(), a);
  add(kTangents, x, undefined<Real>(), View<Real>{&any, x.rows, x.columns, 0, 0, kAll});
}

// `a` is a square matrix, or a triangle of a symmetric one. `invert` multiplies by the inverse of its values.
template <bool IsSymmetric, class Real, class Invert>
void solve_with(Library library, int flow, View<Real> x, View<Real> a, bool is_singular, Invert invert) {
  const auto subtract = [=](View<Real> y, View<Real> own, auto z) {
    if (IsSymmetric) return add_symmetric_product(library, kTangents, y, -1, own, z);
    add_product(library, kTangents, y, -1, own, z);
  };
  if (flow & kValues) invert(kValues, x);
  follow_solve(x, a, subtract, invert);
  if (is_singular) mark_singular(x, a);
}

// The tangents of `lower` are those of the matrix, and its values those of the factor.
template <class Real>
void solve_by_cholesky(Library library, int flow, View<Real> x, View<Real> lower, bool has_failed) {
  solve_with<true>(library, flow, x, lower, has_failed, [=](int own, View<Real> y) {
    solve_fixed(library, own, y, lower);
    solve_fixed(library, own, y, lower.transposed());
  });
}

// The same for L and U, which are the factors of the matrix with its rows exchanged.
template <class Real>
void solve_by_lu(Library library, int flow, View<Real> x, View<Real> lu, Swaps swaps,
                 bool is_transposed = false) {
  const View<Real> own = lu.transposed_if(is_transposed);
  solve_with<false>(library, flow, x, own, false, [=](int flows, View<Real> y) {
    if (!is_transposed) permute(flows, y, swaps);
    solve_fixed(library, flows, y, own.only(kLower), !is_transposed);
    solve_fixed(library, flows, y, own.only(kUpper), is_transposed);
    if (is_transposed) permute(flows, y, swaps, true);
  });
}

// Solves r + a x = b and a' r = c for a tall matrix: least squares if c is 0, and the least norm if b is.
// `stacked` holds b above c, and then r above x. `invert` solves the same for a's values.
template <class Real, class Invert>
void solve_augmented(Library library, View<Real> stacked, View<Real> a, bool is_singular, Invert invert) {
  const Index rows = a.rows;
  const auto subtract = [=](View<Real> y, View<Real> own, auto z) {
    add_product(library, kTangents, y.top(rows), -1, own, z.from_row(rows));
    add_product(library, kTangents, y.from_row(rows), -1, own.transposed(), z.top(rows));
  };
  const auto invert_parts = [=](int flow, View<Real> y) { invert(flow, y.top(rows), y.from_row(rows)); };
  invert_parts(kValues, stacked);
  follow_solve(stacked, a, subtract, invert_parts);
  if (is_singular) mark_singular(stacked, a);
}

// The values of `qr` are R and the reflectors, and its tangents those of the matrix.
template <class Real>
void solve_by_qr(Library library, View<Real> stacked, View<Real> qr, const Real* tau, bool is_singular) {
  const View<Real> triangle = qr.top(qr.columns).only(kUpper);
  solve_augmented(library, stacked, qr, is_singular, [=](int flow, View<Real> r, View<Real> x) {
    reflect(library, flow, r, qr, tau, false);
    solve_fixed(library, flow, x, triangle.transposed());
    scale(flow, x, -1);
    add(flow, x, 1, r.top(x.rows));
    add(flow, r.top(x.rows), -1, x);
    solve_fixed(library, flow, x, triangle);
    reflect(library, flow, r, qr, tau, true);
  });
}

// x holds the values of inverse(a), and no tangents.
template <bool IsSymmetric, class Real>
void follow_inverse(Library library, View<Real> x, View<Real> a) {
  const Scratch<Real> given(x.rows, x.columns);
  solve_with<IsSymmetric>(library, kTangents, x, a, false, [&](int flow, View<Real> y) {
    assign(flow, given, y);
    clear(flow, y);
    add_product(library, flow, y, 1, x.fixed(), given);
  });
}

}  // namespace stand_in
}  // namespace gradsmith
