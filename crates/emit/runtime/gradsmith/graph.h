// What the driver of a matrix calls: to record the graph of its one run, and to take the matrix from that.
#ifndef GRADSMITH_GRAPH_H
#define GRADSMITH_GRAPH_H

#include "graph_compressed.h"
#include "graph_dense.h"
#include "graph_sparse.h"

namespace gradsmith {

// `Real` is the type of the slopes.
template <class Real>
class Recorder {
  using Node = graphs::Node;
  using Entry = graphs::Entry<Real>;
  using Terms = memory::List<Entry>;

 public:
  // A shadow holds a node in the bits of its number, so a zeroed one holds none.
  template <class Number>
  static Number packed(Node node) {
    if (sizeof(Number) > sizeof(double)) return static_cast<Number>(node);
    const Bits<Number> bits = static_cast<Bits<Number>>(node);
    Number number = 0;
    std::memcpy(&number, &bits, sizeof bits);
    return number;
  }

  template <class Number>
  static Node unpacked(Number number) {
    if (sizeof(Number) > sizeof(double)) return static_cast<Node>(number);
    Bits<Number> bits;
    std::memcpy(&bits, &number, sizeof bits);
    return static_cast<Node>(bits & INT_MAX);
  }

  static void start(Tape& tape, long rows, long columns) {
    std::unique_ptr<memory::Extension>& own = tape.workspace().graphs[kIndex];
    if (!own) own.reset(new State);
    of(tape).graph.start(rows, columns);
    of(tape).matrix.stop();
    of(tape).dense.blocks.clear();
  }

  static void set_rows(Tape& tape, long rows) { of(tape).graph.rows.assign(rows, 0); }

  // Room for the entries of a node. Other threads wait until it is closed.
  __attribute__((always_inline)) static void* open(Tape& tape, int count) {
    memory::RootAccess::lock(&tape.workspace());
    return of(tape).graph.entries.room(count);
  }

  static void term(void* room, int at, Node node, Real slope) {
    static_cast<Entry*>(room)[at].node = node;
    static_cast<Entry*>(room)[at].size = slope;
  }

  static void bend(void* room, int at, Node one, Node other, Real factor) {
    static_cast<Entry*>(room)[at] = {one, other, factor};
  }

  __attribute__((always_inline)) static Node close(Tape& tape, int terms, int bends) {
    const Node node = of(tape).graph.close(terms, bends);
    memory::RootAccess::unlock(&tape.workspace());
    return node;
  }

  // Each pair of the parts is a node and its slope. A row of a sparse Jacobian that is a sum of inputs needs
  // no node.
  template <class... Parts>
  __attribute__((always_inline)) static void sum_row(Tape& tape, long row, bool adds, Parts... parts) {
    State& own = of_caller(tape);
    Node& node = own.graph.rows[row];
    if (__builtin_expect(adds ? node > 0 : node != 0, 0) ||
        !own.matrix.template try_hints<false>(kRow<Parts...>, static_cast<int>(row), parts...))
      return find_row(own, row, adds, parts...);
    node = graphs::kWritten;
  }

  // These two add to the objective of a sparse Hessian. This one adds a multiple of a node.
  __attribute__((always_inline)) static void add_node(Tape& tape, Node node, Real weight) {
    if (__builtin_expect(of(tape).graph.is_input(node), 1)) return;
    *of(tape).graph.seeds.extend(1) = {node, 0, weight};
  }

  // The parts are some nodes, and then the factors of their products. `pairs` has two letters for each of
  // those, which count the nodes from '0', and `shape` is its hash.
  template <class... Parts>
  __attribute__((always_inline)) static void add_products(Tape& tape, int shape, const char* pairs,
                                                          Parts... parts) {
    State& own = of_caller(tape);
    const int mark = kProducts - 2 * shape;
    if (!own.matrix.template try_hints<false>(mark, parts...)) find_products(own, mark, pairs, parts...);
  }

  static void set_row(Tape& tape, long row, Node node) { set_row(of(tape), row, node); }

  template <class Number>
  static Number plus(Tape& tape, Number sum, Node node) {
    return packed<Number>(sum_of(of(tape).graph, unpacked(sum), node));
  }

  template <class Number>
  static void add_to(Tape& tape, Number* sum, Node node) {
    const memory::RootAccess root(&tape.workspace());
    *sum = plus(tape, *sum, node);
  }

  template <class Number>
  static void add_block(Tape& tape, Number* entries, long row, long column, long rows, long columns,
                        long stride) {
    if (entries)
      *of(tape).dense.blocks.extend(1) = {graphs::Numbers::at(entries), row, column, rows, columns, stride};
  }

  GRADSMITH_NOT_INLINED static void jacobian(Tape& tape) { of(tape).dense.jacobian(of(tape).graph); }

  GRADSMITH_NOT_INLINED static void hessian(Tape& tape, Real share, bool is_diagonal) {
    of(tape).dense.hessian(of(tape).graph, share, is_diagonal);
  }

  // From now on, entries may go straight to these values.
  template <class Number>
  static bool expect(Tape& tape, const void* pattern, Number* values, bool is_hessian) {
    State& own = of(tape);
    const long rows = is_hessian ? own.graph.columns : static_cast<long>(own.graph.rows.size());
    own.is_hessian = is_hessian;
    return own.matrix.start(*static_cast<const gradsmith_pattern*>(pattern), rows, own.graph.columns, values);
  }

  template <class Number>
  GRADSMITH_NOT_INLINED static void sparse_jacobian(Tape& tape, const void* pattern, Number* values,
                                                    int* status) {
    State& own = of(tape);
    if (!own.matrix.is_started() && !expect(tape, pattern, values, false))
      return void(*status = GRADSMITH_OTHER_SHAPE);
    if (own.matrix.start_rows(own.graph)) {
      own.matrix.walk_rows(own.graph);
      own.sparse.for_each_row(own.graph, [&](long row, const Terms& terms) {
        const typename graphs::Compressed<Real>::OpenRow open(own.matrix, row);
        for (const Entry& term : terms) own.matrix.fits &= open.add(term.node, term.size);
      });
    }
    finish(own, values, status);
  }

  template <class Number>
  GRADSMITH_NOT_INLINED static void sparse_hessian(Tape& tape, Number* values, int* status, Real share) {
    State& own = of(tape);
    if (!own.matrix.is_started()) return void(*status = GRADSMITH_OTHER_SHAPE);
    own.sparse.for_each_product(own.graph, share, [&](const Entry* first, const Entry* end, Real weight) {
      return own.matrix.add_products(first, end, weight);
    });
    own.matrix.double_diagonal();
    finish(own, values, status);
  }

  GRADSMITH_RARE static void jacobian_pattern(Tape& tape, void* pattern) {
    State& own = of(tape);
    graphs::Entries entries(static_cast<long>(own.graph.rows.size()));
    own.sparse.for_each_row(own.graph, [&](long row, const Terms& terms) {
      for (const Entry& term : terms) entries.add(static_cast<int>(row), term.node - 1);
    });
    entries.put(*static_cast<gradsmith_pattern*>(pattern), own.graph.columns);
  }

  GRADSMITH_RARE static void hessian_pattern(Tape& tape, void* pattern) {
    State& own = of(tape);
    graphs::Entries entries(own.graph.columns);
    own.sparse.for_each_product(own.graph, 1, [&](const Entry* product, const Entry* end, Real) {
      for (; product != end; ++product)
        if (own.graph.is_of_inputs(*product) && product->size != 0)
          entries.add(std::max(product->node, product->other) - 1,
                      std::min(product->node, product->other) - 1);
      return false;
    });
    entries.put(*static_cast<gradsmith_pattern*>(pattern), own.graph.columns);
  }

 private:
  // The marks of hints, which are even.
  template <class... Parts>
  static constexpr int kRow = -16 - static_cast<int>(sizeof...(Parts));
  static constexpr int kProducts = -(1 << 20);
  static constexpr int kIndex = !std::is_same<Real, double>::value;

  template <class Number>
  using Bits = std::conditional_t<sizeof(Number) == 4, std::uint32_t, std::uint64_t>;

  struct State : memory::Extension {
    void clear() override {}

    graphs::Graph<Real> graph;
    graphs::Compressed<Real> matrix;
    graphs::DenseSweeps<Real> dense;
    graphs::SparseSweeps<Real> sparse;
    bool is_hessian = false;
  };

  static State& of(Tape& tape) { return static_cast<State&>(*tape.workspace().root->graphs[kIndex]); }

  // No thread of a team writes rows or terms.
  static State& of_caller(Tape& tape) { return static_cast<State&>(*tape.workspace().graphs[kIndex]); }

  static void fill(Entry*) {}
  template <class... Parts>
  static void fill(Entry* room, Node node, Real slope, Parts... parts) {
    term(room, 0, node, slope);
    fill(room + 1, parts...);
  }

  template <class... Parts>
  GRADSMITH_NOT_INLINED static void find_row(State& own, long row, bool adds, Parts... parts) {
    if (!adds) set_row(own, row, 0);
    Node& node = own.graph.rows[row];
    if (node <= 0 && own.matrix.template try_hints<true>(kRow<Parts...>, static_cast<int>(row), parts...))
      return void(node = graphs::kWritten);
    fill(own.graph.entries.room(sizeof...(Parts) / 2 + 1), parts...);
    add_to_row(own, kRow<Parts...>, row, sizeof...(Parts) / 2);
  }

  // The terms are after the graph's last entry, with room for one more.
  GRADSMITH_NOT_INLINED static void add_to_row(State& own, int mark, long row, int count) {
    graphs::Graph<Real>& graph = own.graph;
    Node& node = graph.rows[row];
    Node latest = 0;
    for (int at = 0; at != count; ++at) latest = std::max(latest, graph.entries.end()[at].node);
    if (node <= 0 && graph.is_input(latest) && own.matrix.is_started() && !own.is_hessian &&
        own.matrix.learn_row(mark, row, graph.entries.end(), count))
      return void(node = graphs::kWritten);
    if (node > 0) term(graph.entries.end(), count++, node, 1);
    const Node sum = graph.close(count, 0);
    node = node == graphs::kWritten ? sum_of(graph, sum, own.matrix.take_row(row, graph)) : sum;
  }

  // Only the values of a row that is `kWritten` may be other than 0.
  static void set_row(State& own, long row, Node node) {
    if (std::exchange(own.graph.rows[row], node) == graphs::kWritten) own.matrix.clear_row(row);
  }

  template <class... Parts>
  GRADSMITH_NOT_INLINED static void find_products(State& own, int mark, const char* pairs, Parts... parts) {
    if (own.matrix.template try_hints<true>(mark, parts...)) return;
    const Real all[] = {static_cast<Real>(parts)...};
    if (own.matrix.is_started())
      own.matrix.learn_products(mark, pairs, all, sizeof...(Parts), own.graph.products);
  }

  static Node sum_of(graphs::Graph<Real>& graph, Node one, Node other) {
    if (one == 0 || other == 0) return one + other;
    Entry* const room = graph.entries.room(2);
    term(room, 0, one, 1);
    term(room, 1, other, 1);
    return graph.close(2, 0);
  }

  // No entry is dropped: if one has no place, all are NaN.
  template <class Number>
  static void finish(State& own, Number* values, int* status) {
    const bool fits = own.matrix.fits;
    if (!fits) own.matrix.spoil();
    own.matrix.finish(values);
    *status = fits ? GRADSMITH_IN_PATTERN : GRADSMITH_OUTSIDE_PATTERN;
  }
};

using graph = Recorder<double>;
using long_graph = Recorder<long double>;

}  // namespace gradsmith

#endif
