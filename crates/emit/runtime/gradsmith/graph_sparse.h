// Takes a sparse matrix, or its pattern, from a graph. Each row of a Jacobian and each product in a Hessian
// is a small dense piece that is put in its places, so nothing is coloured.
#ifndef GRADSMITH_GRAPH_SPARSE_H
#define GRADSMITH_GRAPH_SPARSE_H

#include "finite.h"
#include "graph_gradients.h"

namespace gradsmith {
namespace graphs {

// The entries of a pattern, in any order and any number of times.
class Entries {
 public:
  explicit Entries(long rows) : rows_(rows) {}

  void add(int row, int column) {
    *pairs_.extend(1) = {row, column};
    if (pairs_.size() > 8 * (sorted_ + static_cast<std::size_t>(rows_)) + 65536) sort();
  }

  void put(gradsmith_pattern& pattern, long columns) {
    sort();
    if (pairs_.size() > INT_MAX) fail("the pattern has too many entries");
    const auto integers = [](std::size_t count) {
      void* block = std::calloc(count + 1, sizeof(int));
      if (!block) memory::Block::out_of_memory();
      return static_cast<int*>(block);
    };
    pattern = {static_cast<int>(rows_), static_cast<int>(columns), integers(static_cast<std::size_t>(rows_)),
               integers(pairs_.size())};
    int* next = pattern.column_indices;
    for (const Pair& pair : pairs_) *next++ = pair.column, ++pattern.row_starts[pair.row + 1];
    for (long row = 0; row != rows_; ++row) pattern.row_starts[row + 1] += pattern.row_starts[row];
  }

 private:
  struct Pair {
    int row, column;
  };

  // By counting the rows, so that the time stays linear.
  GRADSMITH_NOT_INLINED void sort() {
    List<std::size_t> ends;
    List<int> columns;
    ends.assign(rows_ + 1, 0);
    columns.resize(pairs_.size());
    for (const Pair& pair : pairs_) ++ends[pair.row + 1];
    for (long row = 0; row != rows_; ++row) ends[row + 1] += ends[row];
    for (const Pair& pair : pairs_) columns[ends[pair.row]++] = pair.column;
    pairs_.clear();
    for (int row = 0; row != rows_; ++row) {
      int *const first = columns.begin() + (row == 0 ? 0 : ends[row - 1]), *end = columns.begin() + ends[row];
      std::sort(first, end);
      end = std::unique(first, end);
      for (const int* column = first; column != end; ++column) *pairs_.extend(1) = {row, *column};
    }
    sorted_ = pairs_.size();
  }

  long rows_;
  List<Pair> pairs_;
  std::size_t sorted_ = 0;
};

template <class Real>
class SparseSweeps {
 public:
  // `put` gets each row that has not been written yet, with its terms.
  template <class Put>
  void for_each_row(Graph<Real>& graph, Put put) {
    bool is_started = false;
    for (const Node node : graph.rows) {
      if (graph.is_input(node)) continue;
      if (!std::exchange(is_started, true)) gradients_.start(graph);
      gradients_.use(node);
    }
    for (const Node& node : graph.rows) {
      if (node == kWritten) continue;
      terms_.assign(node != 0, {node, 0, 1});
      if (!graph.is_input(node)) gradients_.add(node, 1), gradients_.take(terms_);
      put(&node - graph.rows.begin(), terms_);
    }
  }

  // `put` gets runs of products, each with a weight. Those of inputs add up to the Hessian's quadratic form.
  // It returns true if it knows that the run has no others.
  template <class Put>
  void for_each_product(Graph<Real>& graph, Real share, Put put) {
    graph.find_adjoints(adjoints_);
    for (long node = graph.columns + 1; node != graph.count(); ++node) {
      const Real adjoint = share * adjoints_[node];
      const Entry<Real>*const first = &graph.entries[graph.span(node).bends],
                              *const end = &graph.entries[graph.span(node).end];
      if (adjoint == 0 || first == end || put(first, end, adjoint)) continue;
      for (const Entry<Real>* bend = first; bend != end; ++bend)
        if (bend->node != 0 && bend->other != 0 && bend->size != 0 && !graph.is_of_inputs(*bend))
          *graph.products.extend(1) = {bend->node, bend->other, adjoint * bend->size};
    }
    if (graph.products.size() != 0) multiply_out(graph, put);
  }

 private:
  // Those that share a factor are added up first, and a long one counts as that.
  template <class Put>
  GRADSMITH_NOT_INLINED void multiply_out(Graph<Real>& graph, Put put) {
    List<Entry<Real>>& products = graph.products;
    gradients_.start(graph);
    for (const Entry<Real>& product : products) gradients_.use(product.node), gradients_.use(product.other);
    last_.assign(graph.count(), -1);
    earlier_.clear();
    for (Entry<Real>& product : products) {
      const bool is_long = gradients_.is_long(product.node),
                 other_is_long = gradients_.is_long(product.other);
      if (is_long == other_is_long ? product.node < product.other : other_is_long)
        std::swap(product.node, product.other);
      *earlier_.extend(1) = std::exchange(last_[product.node], &product - products.begin());
    }
    for (Node node = static_cast<Node>(graph.columns + 1); node != graph.count(); ++node) {
      if (last_[node] < 0) continue;
      for (long at = last_[node]; at >= 0; at = earlier_[at])
        gradients_.add(products[at].other, products[at].size);
      gradients_.take(partners_);
      gradients_.add(node, 1);
      gradients_.take(terms_);
      for (const Entry<Real>& term : terms_) {
        for (Entry<Real>& partner : partners_) partner.other = term.node;
        put(partners_.begin(), partners_.end(), term.size);
      }
    }
  }

  Gradients<Real> gradients_;
  List<Entry<Real>> terms_, partners_;
  List<Real> adjoints_;
  // The products of each node, as a linked list.
  List<long> last_, earlier_;
};

}  // namespace graphs
}  // namespace gradsmith

#endif
