// The rules of the symmetric eigenproblem and of the SVD. The library has given the values and the vectors,
// which have no tangents yet.
//
// The first order is as in Giles' collection (2008). Each further round gains an order: it makes the vectors
// orthonormal again, and takes the same step for what is left off the diagonal.
#include "views.h"

namespace gradsmith {
namespace routine {

// Where values repeat, any basis of their vectors will do. This picks one with nothing special about it, in
// which a reverse sweep can tell whether the result depends on the choice. `others` are the right singular
// vectors, if any.
template <class Real>
void turn_repeated(Real* values, long count, Real* vectors, long rows, Real* others,
                   long other_rows) noexcept;

}  // namespace routine

namespace stand_in {

template <class Real>
void orthonormalise(Library library, View<Real> vectors) {
  const Scratch<Real> overlaps(vectors.columns, vectors.columns);
  add_product(library, kTangents, overlaps, 1, vectors.transposed(), vectors);
  add_product(library, kTangents, vectors, Real(-0.5), vectors.fixed(), overlaps);
}

// Takes the values' tangents from the diagonal, and leaves the angles by which the vectors turn.
template <class Real>
void split_into_turns(View<Real> projected, View<Real> values, Real least, bool stops = true) {
  primitive::over_gaps<Real>(kTangents, projected.rows, least, stops, projected.data, values.data);
  assign(kTangents, values, projected.diagonal());
  clear(kTangents, projected.diagonal());
}

// To the first order a symmetric function needs only the sum over repeated values. Beyond, it needs more than
// they are.
template <class Real>
void require_distinct(View<Real> values, Real least) {
  for (Index k = 1; k < values.rows; ++k)
    if (magnitude(values.fixed().at(k) - values.fixed().at(k - 1)) <= least)
      stop("a higher derivative cannot be taken where eigenvalues or singular values repeat");
}

// values(j) = left(:, j)' images(:, j)
template <class Real>
void follow_values(View<Real> values, View<Real> left, View<Real> images) {
  add_elementwise(kTangents, values.repeated(left.rows).transposed(), 1, left.fixed(), images);
}

// `a` is one triangle.
template <class Real>
void follow_eigenvectors(Library library, View<Real> a, View<Real> values, View<Real> vectors) {
  const Index size = a.rows;
  const Scratch<Real> images(size, size);
  if (order() == 1 && !is_active(vectors.data)) {
    add_symmetric_product(library, kTangents, images, 1, a, vectors.fixed());
    return follow_values(values, vectors, images);
  }
  const Real least = routine::resolution(values.data, size);
  const Scratch<Real> turns(size, size);
  const auto step = [&](int flow, auto own) {
    add_symmetric_product(library, flow, images, 1, a, own);
    add_product(library, kTangents, turns, 1, own.transposed(), images);
    split_into_turns(turns, values, least);
    add_product(library, kTangents, vectors, 1, vectors.fixed(), turns);
  };
  if (order() == 1) {
    if (is_reversed()) routine::turn_repeated(values.data, size, vectors.data, size, vectors.data, 0);
    return step(kTangents, vectors.fixed());
  }
  if (!is_active(values.data) && !is_active(vectors.data)) return;
  require_distinct(values, least);
  for (int round = 0; round < order(); ++round) {
    orthonormalise(library, vectors);
    clear(kBoth, images);
    clear(kTangents, turns);
    step(kBoth, vectors);
  }
}

// The columns of a full U beyond the thin one stay at right angles to that. How they turn among themselves is
// not known.
template <class Real>
void follow_complement(Library library, View<Real> a, View<Real> thin, View<Real> rest) {
  const Scratch<Real> overlaps(thin.columns, rest.columns), turns(rest.columns, rest.columns),
      zeros(rest.columns, 1);
  for (int round = 0; round < order(); ++round) {
    if (round > 0) orthonormalise(library, rest);
    clear(kTangents, overlaps);
    add_product(library, kTangents, overlaps, 1, thin.transposed(), rest);
    add_product(library, kTangents, rest, -1, thin.fixed(), overlaps);
  }
  Real any_change = 0;
  for (Index j = 0; j < a.columns; ++j)
    for (Index i = 0; i < a.rows; ++i)
      any_change += a(i, j) / (Real(i) + Real(1.618) * Real(j) + Real(2.718));
  clear(kValues, zeros);
  add(kTangents, turns, 1, View<Real>{&any_change, turns.rows, turns.columns, 0, 0, kAll});
  split_into_turns(turns, zeros, Real(0), false);
  add_product(library, kTangents, rest, 1, rest.fixed(), turns);
}

// `a` is tall or square, and `left` may have more columns than it has.
template <class Real>
void follow_tall_svd(Library library, View<Real> a, View<Real> values, View<Real> left, View<Real> right,
                     bool has_active_vectors) {
  const Index rows = a.rows, size = a.columns;
  const View<Real> thin = left.left(size);
  const Scratch<Real> images(rows, size);
  if (order() == 1 && !has_active_vectors) {
    add_product(library, kTangents, images, 1, a, right.fixed());
    return follow_values(values, thin, images);
  }
  if (order() > 1 && !has_active_vectors && !is_active(values.data)) return;
  const Real least = routine::resolution(values.data, size);
  if (order() == 1 && is_reversed())
    routine::turn_repeated(values.data, size, left.data, rows, right.data, size);

  const Scratch<Real> projected(size, size), together(size, size), apart(size, size);
  const Scratch<Real> over_sums(size, size), over_values(size, 1);
  const auto inverse = [=](Real x) { return x > least ? 1 / x : undefined<Real>(); };
  for (Index j = 0; j < size; ++j) {
    over_values(j) = inverse(values.fixed().at(j));
    for (Index i = 0; i < size; ++i)
      over_sums(i, j) = i == j ? 0 : inverse(values.fixed().at(i) + values.fixed().at(j));
  }
  const auto step = [&](int flow, auto own_left, auto own_right) {
    add_product(library, flow, images, 1, a, own_right);
    add_product(library, flow, projected, 1, own_left.transposed(), images);
    add(kTangents, together, Real(0.5), projected);
    add(kTangents, together, Real(0.5), projected.transposed());
    split_into_turns(together, values, least);
    add_elementwise(kTangents, apart, Real(0.5), projected, over_sums.fixed());
    add_elementwise(kTangents, apart, Real(-0.5), projected.transposed(), over_sums.fixed());
    if (rows > size) {
      add_product(library, kTangents, images, -1, own_left, projected);
      add_elementwise(kTangents, thin, 1, images, over_values.repeated(rows).transposed().fixed());
    }
    add(kTangents, together, 1, apart);
    add_product(library, kTangents, thin, 1, thin.fixed(), together);
    add(kTangents, together, -2, apart);
    add_product(library, kTangents, right, 1, right.fixed(), together);
  };
  if (order() == 1) step(kTangents, thin.fixed(), right.fixed());
  if (order() > 1) {
    require_distinct(values, least);
    if (rows > size && size > 0 && values.fixed().at(size - 1) <= least)
      stop("a higher derivative cannot be taken where a singular value is 0");
  }
  for (int round = 0; order() > 1 && round < order(); ++round) {
    orthonormalise(library, thin);
    orthonormalise(library, right);
    clear(kBoth, images);
    clear(kBoth, projected);
    clear(kTangents, together);
    clear(kTangents, apart);
    step(kBoth, thin, right);
  }
  if (left.columns > size)
    follow_complement(library, a, thin, left.block(0, size, rows, left.columns - size));
}

// The vectors are the columns of `u` and `v`, each of which lies side by side in a block of its own.
template <class Real>
void follow_svd(Library library, View<Real> a, View<Real> values, View<Real> u, View<Real> v) {
  const bool is_wide = a.rows < a.columns;
  follow_tall_svd(library, a.transposed_if(is_wide), values, is_wide ? v : u, is_wide ? u : v,
                  is_active(u.data) || is_active(v.data));
}

}  // namespace stand_in
}  // namespace gradsmith
