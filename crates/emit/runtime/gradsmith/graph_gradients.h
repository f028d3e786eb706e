// The gradients of a graph's nodes, as sparse vectors, with work in proportion to the graph and to what is
// asked for.
//
// A node that several others use is *flattened* once, into a sum of inputs, unless that is long. Any other is
// expanded backwards, where it is needed. So neither a long sum nor a long chain makes the cost quadratic.
#ifndef GRADSMITH_GRAPH_GRADIENTS_H
#define GRADSMITH_GRAPH_GRADIENTS_H

#include <algorithm>

#include "graph_record.h"

namespace gradsmith {
namespace graphs {

template <class Real>
class Gradients {
 public:
  // Each `use` is of a node that will be asked for.
  void start(Graph<Real>& graph) {
    graph_ = &graph;
    states_.assign(graph.count(), {});
    weights_.assign(graph.count(), 0);
    pending_.clear();
    touched_.clear();
    longest_ = 64;
    is_flattened_ = false;
  }

  void use(Node node) { states_[node].uses = states_[node].uses == 0 ? 1 : 2; }

  bool is_long(Node node) {
    if (!is_flattened_) flatten();
    return states_[node].form == kLong;
  }

  // Adds a multiple of a node's gradient to the one that is being made.
  void add(Node node, Real weight) {
    if (!is_flattened_) flatten();
    if (graph_->is_input(node)) return add_input(node, weight);
    if (states_[node].form == kFlat) return add_terms(node, weight);
    weights_[node] += weight;
    if (std::exchange(states_[node].is_listed, true)) return;
    *pending_.extend(1) = node;
    std::push_heap(pending_.begin(), pending_.end());
  }

  // Puts it in `terms`, each input once, and starts the next.
  void take(List<Entry<Real>>& terms) {
    expand();
    terms.clear();
    move_to(terms);
    // Where many ask for long nodes, flattening those costs less.
    work_ -= 16 * static_cast<long>(terms.size());
    if (work_ <= 16 * static_cast<long>(graph_->entries.size())) return;
    longest_ *= 16;
    flatten();
  }

 private:
  enum Form : char { kPlain, kFlat, kLong };
  struct State {
    Form form;
    char uses;  // up to 2
    bool is_listed;
  };

  void add_input(Node node, Real weight) {
    weights_[node] += weight;
    if (node != 0 && !std::exchange(states_[node].is_listed, true)) *touched_.extend(1) = node;
  }

  void add_terms(Node node, Real weight) {
    const Span span = graph_->span(node);
    for (unsigned term = span.terms; term != span.bends; ++term) {
      const Entry<Real> own = graph_->entries[term];
      if (own.size != 0) add(own.node, weight * own.size);
    }
  }

  void expand() {
    while (pending_.size() != 0) {
      std::pop_heap(pending_.begin(), pending_.end());
      const Node node = pending_.pop();
      states_[node].is_listed = false;
      work_ += graph_->span(node).bends - graph_->span(node).terms;
      add_terms(node, std::exchange(weights_[node], 0));
    }
  }

  void move_to(List<Entry<Real>>& terms) {
    Entry<Real>* next = terms.extend(touched_.size());
    for (const Node node : touched_) {
      *next++ = {node, 0, std::exchange(weights_[node], 0)};
      states_[node].is_listed = false;
    }
    touched_.clear();
  }

  GRADSMITH_NOT_INLINED void flatten() {
    Graph<Real>& graph = *graph_;
    for (long node = graph.count() - 1; !is_flattened_ && node > graph.columns; --node)
      for (unsigned term = graph.span(node).terms; states_[node].uses != 0 && term != graph.span(node).bends;
           ++term)
        use(graph.entries[term].node);
    is_flattened_ = true;
    for (Node node = static_cast<Node>(graph.columns + 1); node != graph.count(); ++node)
      if (states_[node].uses != 0 && states_[node].form != kFlat) states_[node].form = settle(node);
    work_ = 0;
  }

  Form settle(Node node) {
    Graph<Real>& graph = *graph_;
    Span& span = graph.span(node);
    bool is_flat = true;
    for (unsigned term = span.terms; term != span.bends; ++term) {
      if (states_[graph.entries[term].node].form == kLong) return kLong;
      is_flat &= graph.is_input(graph.entries[term].node);
    }
    if (is_flat) return kFlat;
    if (states_[node].uses < 2) return kPlain;
    add_terms(node, 1);
    expand();
    const std::size_t first = graph.entries.size();
    move_to(graph.entries);
    if (graph.entries.size() - first > longest_) return graph.entries.truncate(first), kLong;
    span = {static_cast<unsigned>(first), static_cast<unsigned>(graph.entries.size()), 0};
    return kFlat;
  }

  Graph<Real>* graph_ = nullptr;
  List<State> states_;
  List<Real> weights_;
  // The nodes that have a weight: a heap of those that are still to be expanded, and the inputs.
  List<Node> pending_, touched_;
  std::size_t longest_ = 0;
  long work_ = 0;
  bool is_flattened_ = false;
};

}  // namespace graphs
}  // namespace gradsmith

#endif
