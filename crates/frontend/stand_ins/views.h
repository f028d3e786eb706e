// Strided views, and the primitives on them.
#include "models.h"

namespace gradsmith {
namespace stand_in {

// What multiplies and solves for a primitive, as the runtime's `matrix::Library` has it.
using Library = const void*;

// A fixed one has no derivative where it is a factor.
template <class Real, bool IsFixed = false>
struct View {
  Real* data;
  Index rows, columns, down, across;
  int part;

  Real& operator()(Index i, Index j = 0) const { return data[i * down + j * across]; }
  Real at(Index i, Index j = 0) const { return get<IsFixed>(&(*this)(i, j)); }

  View transposed() const { return {data, columns, rows, across, down, -part}; }
  View transposed_if(bool is_so) const {
    return {data,
            is_so ? columns : rows,
            is_so ? rows : columns,
            is_so ? across : down,
            is_so ? down : across,
            is_so ? -part : part};
  }
  View only(int own) const { return {data, rows, columns, down, across, own}; }
  // A triangle without its diagonal.
  View strictly(bool is_so = true) const { return only(is_so ? 2 * part : part); }
  View block(Index i, Index j, Index height, Index width) const {
    return {data + i * down + j * across, height, width, down, across, kAll};
  }
  View top(Index height) const { return block(0, 0, height, columns); }
  View from_row(Index i) const { return block(i, 0, rows - i, columns); }
  View left(Index width) const { return block(0, 0, rows, width); }
  View diagonal() const { return {data, lesser(rows, columns), 1, down + across, 0, kAll}; }
  // A column, so many times side by side.
  View repeated(Index width) const { return {data, rows, width, down, 0, kAll}; }
  View<Real, true> fixed() const { return {data, rows, columns, down, across, part}; }
};

template <class Real>
View<Real> by_columns(const Real* data, Index rows, Index columns, Index leading) {
  return {const_cast<Real*>(data), rows, columns, 1, leading, kAll};
}

// A matrix of our own. Its values are not set, and its tangents are 0.
template <class Real>
struct Scratch : View<Real> {
  Scratch(Index rows, Index columns)
      : View<Real>(by_columns(static_cast<Real*>(__builtin_operator_new(rows * columns * sizeof(Real))), rows,
                              columns, rows)) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() { __builtin_operator_delete(this->data); }
};

template <class Real>
struct Same {
  using Type = Real;
};
template <class Real>
using Number = typename Same<Real>::Type;

template <class Real, bool IsFixedA, bool IsFixedB>
void add_product(Library library, int flow, View<Real> c, Number<Real> alpha, View<Real, IsFixedA> a,
                 View<Real, IsFixedB> b) {
  primitive::product<Real, IsFixedA, IsFixedB>(flow, library, c.rows, c.columns, a.columns, alpha, c.data,
                                               c.down, c.across, c.part, a.data, a.down, a.across, a.part,
                                               b.data, b.down, b.across, b.part);
}

// `a` is one triangle of a symmetric matrix.
template <class Real, bool IsFixedB>
void add_symmetric_product(Library library, int flow, View<Real> c, Number<Real> alpha, View<Real> a,
                           View<Real, IsFixedB> b) {
  add_product(library, flow, c, alpha, a, b);
  add_product(library, flow, c, alpha, a.strictly().transposed(), b);
}

template <class Real, bool IsFixedA, bool IsFixedB>
void add_elementwise(int flow, View<Real> c, Number<Real> alpha, View<Real, IsFixedA> a,
                     View<Real, IsFixedB> b) {
  primitive::elementwise<Real, IsFixedA, IsFixedB>(flow, c.rows, c.columns, c.part, alpha, c.data, c.down,
                                                   c.across, a.data, a.down, a.across, b.data, b.down,
                                                   b.across);
}

template <class Real>
void add(int flow, View<Real> c, Number<Real> alpha, View<Real> a) {
  Real one = 1;
  add_elementwise(flow, c, alpha, a, View<Real, true>{&one, c.rows, c.columns, 0, 0, kAll});
}

template <class Real>
void scale(int flow, View<Real> x, View<Real> a) {
  primitive::scale<Real>(flow, x.rows, x.columns, x.part, x.data, x.down, x.across, a.data, a.down, a.across);
}

template <class Real>
void scale(int flow, View<Real> x, Number<Real> factor) {
  scale(flow, x, View<Real>{&factor, x.rows, x.columns, 0, 0, kAll});
}

template <class Real>
void clear(int flow, View<Real> x) {
  scale(flow, x, Real(0));
}

template <class Real>
void assign(int flow, View<Real> to, View<Real> from) {
  clear(flow, to);
  add(flow, to, 1, from);
}

// The same for a factor that may be active. At 0 it does not read the values either, as in BLAS.
template <class Real>
void multiply(View<Real> x, Real factor) {
  if (!is_active(factor)) {
    if (detach(factor) != 1) scale(kBoth, x, detach(factor));
    return;
  }
  for (Index j = 0; j < x.columns; ++j) {
    const Index end = end_row(x.part, j, x.rows);
    for (Index i = first_row(x.part, j); i < end; ++i) {
      const Real product = factor * x(i, j);
      x(i, j) = graft(detach(factor) == 0 ? Real(0) : product, product);
    }
  }
}

template <class Real>
void solve_fixed(Library library, int flow, View<Real> x, View<Real> triangle, bool is_unit = false) {
  primitive::solve<Real>(flow, library, x.rows, x.columns, is_unit, x.data, x.down, x.across, triangle.data,
                         triangle.down, triangle.across, triangle.part);
}

// Row i is exchanged with row `rows[i] - base`.
struct Swaps {
  const int* rows;
  Index count;
  int base;
};

template <class Real>
void permute(int flow, View<Real> x, Swaps swaps, bool is_backwards = false) {
  primitive::permute<Real>(flow, x.rows, x.columns, x.data, x.down, x.across, swaps.rows, swaps.count,
                           swaps.base, is_backwards);
}

// By Q', or backwards by Q.
template <class Real>
void reflect(Library library, int flow, View<Real> x, View<Real> reflectors, const Real* tau,
             bool is_backwards) {
  primitive::reflect<Real>(flow, library, x.rows, x.columns, reflectors.columns, is_backwards, x.data, x.down,
                           x.across, reflectors.data, reflectors.down, reflectors.across, tau);
}

}  // namespace stand_in
}  // namespace gradsmith
