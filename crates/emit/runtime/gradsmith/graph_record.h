// The linear part of one run, as a graph. Node 0 is no tangent, the next are the inputs, and each later one
// is a sum of multiples of earlier ones. For a Hessian it has products of two as well, and the result's part
// of the second order is half of `t' H t`.
#ifndef GRADSMITH_GRAPH_RECORD_H
#define GRADSMITH_GRAPH_RECORD_H

#include <climits>

#include "numbers.h"
#include "plain_pattern.h"

namespace gradsmith {
namespace graphs {

using memory::List;
using Node = int;

// `size` times `node`, or times the product of both nodes.
template <class Real>
struct Entry {
  Node node, other;
  Real size;
};

// A node's terms start at `terms`, and its products at `bends`.
struct Span {
  unsigned terms, bends, end;
};

// Stands for the node of a row that is among the caller's values already.
constexpr Node kWritten = -1;

template <class Real>
struct Graph {
  void start(long row_count, long column_count) {
    if (column_count >= INT_MAX / 2 || row_count >= INT_MAX) fail("the matrix has too many rows or columns");
    columns = column_count;
    entries.clear();
    spans.clear();
    seeds.clear();
    products.clear();
    rows.assign(row_count, 0);
  }

  long count() const { return columns + 1 + static_cast<long>(spans.size()); }
  bool is_input(Node node) const { return node <= columns; }
  bool is_of_inputs(const Entry<Real>& product) const {
    return product.node != 0 && product.other != 0 && is_input(product.node) && is_input(product.other);
  }
  Span& span(long node) const { return spans[node - columns - 1]; }

  bool are_rows_written() const {
    Node all = kWritten;
    for (const Node node : rows) all &= node;
    return all == kWritten;
  }

  // Makes a node of the entries that have been written after the last.
  Node close(int terms, int bends) {
    const std::size_t first = entries.size();
    if (first > INT_MAX / 2) fail("the graph of this call is too large; use the products with a vector");
    entries.commit(terms + bends);
    *spans.extend(1) = {static_cast<unsigned>(first),
                        static_cast<unsigned>(first) + static_cast<unsigned>(terms),
                        static_cast<unsigned>(entries.size())};
    return static_cast<Node>(count() - 1);
  }

  // For a Hessian: how much the one row changes with each node. What it does not reach has 0.
  void find_adjoints(List<Real>& adjoints) const {
    adjoints.assign(count(), 0);
    adjoints[rows[0]] = 1;
    for (const Entry<Real>& seed : seeds) adjoints[seed.node] += seed.size;
    for (long node = count() - 1; node > columns; --node) {
      const Real adjoint = adjoints[node];
      if (adjoint == 0) continue;
      for (const Entry<Real>*term = &entries[span(node).terms], *end = &entries[span(node).bends];
           term != end; ++term)
        if (!is_input(term->node) && term->size != 0) adjoints[term->node] += adjoint * term->size;
    }
  }

  long columns = 0;
  List<Entry<Real>> entries;
  List<Span> spans;
  List<Node> rows;
  // The terms of a Hessian's one row that are not in its node: multiples of later nodes, and products with
  // such.
  List<Entry<Real>> seeds, products;
};

// The caller's numbers, which may be of any floating type.
struct Numbers {
  template <class Real>
  static Numbers at(Real* first) {
    return {first, sizeof(Real)};
  }

  template <class Visit>
  void visit(Visit visit) const {
    if (size == sizeof(double)) return visit(static_cast<double*>(first));
    if (size == sizeof(float)) return visit(static_cast<float*>(first));
    visit(static_cast<long double*>(first));
  }

  void* first;
  std::size_t size;
};

}  // namespace graphs
}  // namespace gradsmith

#endif
