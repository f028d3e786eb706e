// Takes a dense matrix from a graph, by sweeps that each carry a batch of directions.
#ifndef GRADSMITH_GRAPH_DENSE_H
#define GRADSMITH_GRAPH_DENSE_H

#include "finite.h"
#include "graph_record.h"

namespace gradsmith {
namespace graphs {

// A part of the matrix, by rows.
struct Block {
  Numbers entries;
  long row, column, rows, columns, stride;
};

// The loops over one are of a constant length, which compilers turn into vector instructions.
template <class Real>
struct Batch {
  static constexpr long kWidth = 8;

  void add(const Batch& other, Real slope) {
    for (long lane = 0; lane != kWidth; ++lane) lanes[lane] += other.lanes[lane] * slope;
  }

  // A lane of 0 stops an infinite slope.
  void chain(const Batch& other, Real slope) {
    if (!is_huge(slope)) return add(Batch(other), slope);
    for (long lane = 0; lane != kWidth; ++lane)
      if (other.lanes[lane] != 0) lanes[lane] += other.lanes[lane] * slope;
  }

  Real lanes[kWidth];
};

template <class Real>
class DenseSweeps {
 public:
  // With fewer rows than columns, it sweeps backwards.
  void jacobian(const Graph<Real>& graph) {
    const long rows = static_cast<long>(graph.rows.size());
    if (batches(rows) < batches(graph.columns) && by_rows(graph)) return;
    tangents_.assign(graph.count(), {});
    for (long first = 0; first < graph.columns; first += kWidth) {
      if (!is_wanted(first)) continue;
      push_forward(graph, first);
      put_columns(first, [&](auto& entry, long row, long lane) {
        set(entry, tangents_[graph.rows[row]].lanes[lane]);
      });
    }
  }

  // Adds `share` of it, forward over reverse.
  void hessian(const Graph<Real>& graph, Real share, bool is_diagonal) {
    graph.find_adjoints(weights_);
    tangents_.assign(graph.count(), {});
    adjoints_.assign(graph.count(), {});
    for (long first = 0; first < graph.columns; first += kWidth) {
      push_forward(graph, first);
      pull_back_bends(graph);
      put_columns(first, [&](auto& entry, long row, long lane) {
        set(entry, entry + share * adjoints_[1 + (is_diagonal ? first + lane : row)].lanes[lane]);
      });
      for (long node = 0; node <= graph.columns; ++node) adjoints_[node] = {};
    }
  }

  List<Block> blocks;

 private:
  static constexpr long kWidth = Batch<Real>::kWidth;
  static long batches(long count) { return (count + kWidth - 1) / kWidth; }
  static long least(long one, long other) { return one < other ? one : other; }

  template <class Entry, class Value>
  static void set(Entry& entry, Value value) {
    entry = static_cast<Entry>(value);
  }

  bool is_wanted(long first) const {
    for (const Block& block : blocks)
      if (block.column < first + kWidth && first < block.column + block.columns) return true;
    return false;
  }

  template <class Put>
  void put_columns(long first, Put put) const {
    for (const Block& block : blocks) {
      const long from = -least(0, first - block.column),
                 to = least(kWidth, block.column + block.columns - first);
      block.entries.visit([&](auto* entries) {
        for (long row = 0; from < to && row != block.rows; ++row)
          for (long lane = from; lane != to; ++lane)
            put(entries[row * block.stride + first + lane - block.column], block.row + row, lane);
      });
    }
  }

  void push_forward(const Graph<Real>& graph, long first) {
    const long lanes = least(kWidth, graph.columns - first);
    for (long lane = 0; lane != kWidth; ++lane) {
      if (seeded_ >= 0 && seeded_ + lane < graph.columns) tangents_[1 + seeded_ + lane] = {};
    }
    for (long lane = 0; lane != lanes; ++lane) tangents_[1 + first + lane].lanes[lane] = 1;
    seeded_ = first;
    Batch<Real>* next = &tangents_[graph.columns + 1];
    for (const Span& span : graph.spans) {
      Batch<Real> sum = {};
      for (unsigned term = span.terms; term != span.bends; ++term)
        sum.chain(tangents_[graph.entries[term].node], graph.entries[term].size);
      *next++ = sum;
    }
  }

  // False if that gives NaN, which the forward order may avoid.
  bool by_rows(const Graph<Real>& graph) {
    const long rows = static_cast<long>(graph.rows.size());
    Real total = 0;
    adjoints_.assign(graph.count(), {});
    for (long first = 0; first < rows; first += kWidth) {
      for (long lane = 0; lane != least(kWidth, rows - first); ++lane)
        adjoints_[graph.rows[first + lane]].lanes[lane] = 1;
      for (long node = graph.count() - 1; node > graph.columns; --node) {
        const Batch<Real> adjoint = adjoints_[node];
        adjoints_[node] = {};
        for (unsigned term = graph.span(node).terms; term != graph.span(node).bends; ++term)
          adjoints_[graph.entries[term].node].add(adjoint, graph.entries[term].size);
      }
      for (const Block& block : blocks) {
        block.entries.visit([&](auto* entries) {
          for (long row = -least(-first, -block.row); row < least(first + kWidth, block.row + block.rows);
               ++row)
            for (long column = 0; column != block.columns; ++column)
              set(entries[(row - block.row) * block.stride + column],
                  adjoints_[1 + block.column + column].lanes[row - first]);
        });
      }
      Batch<Real> sum = {};
      for (long node = 1; node <= graph.columns; ++node) sum.add(std::exchange(adjoints_[node], {}), 1);
      for (const Real lane : sum.lanes) total += lane;
    }
    return !is_nan(total);
  }

  void pull_back_bends(const Graph<Real>& graph) {
    for (long node = graph.count() - 1; node > graph.columns; --node) {
      const Batch<Real> adjoint = std::exchange(adjoints_[node], {});
      const Span span = graph.span(node);
      for (unsigned term = span.terms; term != span.bends; ++term)
        if (graph.entries[term].size != 0)
          adjoints_[graph.entries[term].node].chain(adjoint, graph.entries[term].size);
      for (unsigned bend = span.bends; weights_[node] != 0 && bend != span.end; ++bend) {
        const Entry<Real> own = graph.entries[bend];
        if (own.size == 0) continue;
        adjoints_[own.node].chain(tangents_[own.other], weights_[node] * own.size);
        adjoints_[own.other].chain(tangents_[own.node], weights_[node] * own.size);
      }
    }
  }

  List<Batch<Real>> tangents_, adjoints_;
  List<Real> weights_;
  // The first column of the last batch.
  long seeded_ = -1;
};

}  // namespace graphs
}  // namespace gradsmith

#endif
