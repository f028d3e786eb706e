// Puts the values of a sparse matrix in the order of its pattern. A call mostly asks for the places that the
// last one with that pattern did, in the same order, so those are kept as hints, each with the nodes that it
// is for.
#ifndef GRADSMITH_GRAPH_COMPRESSED_H
#define GRADSMITH_GRAPH_COMPRESSED_H

#include <algorithm>

#include "finite.h"
#include "graph_record.h"

namespace gradsmith {
namespace graphs {

template <class Real>
class Compressed {
  struct Place {
    // The row counts from 1.
    int row, place;
  };

 public:
  // False if the pattern is of another shape.
  template <class Value>
  bool start(const gradsmith_pattern& pattern, long rows, long columns, Value* values) {
    stop();
    if (pattern.rows != rows || pattern.columns != columns) return false;
    starts_ = pattern.row_starts;
    indices_ = pattern.column_indices;
    columns_ = columns;
    size_ = starts_[rows];
    lengths::require(values, size_);
    values_ = in_place_of(values);
    numbers::clear(values_, size_);
    choose_hints(rows);
    fits = true;
    return true;
  }

  void stop() {
    starts_ = nullptr;
    next_ = last_ = nullptr;
  }
  bool is_started() const { return starts_; }
  void spoil() { std::fill_n(values_, size_, static_cast<Real>(with_bits(kNanBits))); }

  void finish(Real*) { stop(); }
  template <class Value>
  void finish(Value* values) {
    for (long place = 0; place != size_; ++place) values[place] = static_cast<Value>(values_[place]);
    stop();
  }

  // Adds the numbers among the parts to their places, if the next hint has this mark and the same integers. A
  // hint has a place for each number, and nothing else in it is as low as a mark. If some numbers need none,
  // its mark is one more.
  template <bool HasGaps, class... Parts>
  __attribute__((always_inline)) bool try_hints(int mark, Parts... parts) {
    constexpr std::ptrdiff_t count = 1 + sizeof...(Parts);
    const int* const hint = next_;
    if (__builtin_expect(last_ - hint < count || !are_same(hint, mark + HasGaps, parts...), 0)) return false;
    next_ += count;
    add<HasGaps>(values_, hint + 1, parts...);
    return true;
  }

  // These two take the place of `try_hints`, and leave a hint for it. This one adds nothing, and returns
  // false, if a term has no place. All are of inputs.
  bool learn_row(int mark, long row, const Entry<Real>* terms, long count) {
    int *const hint = new_hint(2 + 2 * count), place = starts_[row];
    hint[1] = static_cast<int>(row);
    for (long at = 0; at != count; ++at) {
      const Node node = hint[2 + 2 * at] = terms[at].node;
      place = hint[3 + 2 * at] = node == 0 ? kNothing : find(row, node - 1, place);
      if (place == kMissing) return false;
      mark |= place == kNothing;
    }
    hint[0] = mark;
    for (long at = 0; at != count; ++at)
      if (hint[3 + 2 * at] >= 0) values_[hint[3 + 2 * at]] += terms[at].size;
    return true;
  }

  // The products that are not of inputs go to `later`.
  GRADSMITH_NOT_INLINED void learn_products(int mark, const char* pairs, const Real* parts, std::size_t count,
                                            List<Entry<Real>>& later) {
    int* const hint = new_hint(1 + static_cast<long>(count));
    const std::size_t nodes = count - std::strlen(pairs) / 2;
    hint[0] = mark;
    for (std::size_t at = 0; at != nodes; ++at) hint[1 + at] = static_cast<Node>(parts[at]);
    const auto next_node = [&] { return hint[1 + static_cast<unsigned char>(*pairs++) - '0']; };
    for (std::size_t at = nodes; at != count; ++at) {
      const Entry<Real> product = {next_node(), next_node(), parts[at]};
      const int place = hint[1 + at] = place_of(product.node, product.other);
      if (place >= 0) values_[place] += product.size;
      if (place == kNothing && hint[0] != 0) hint[0] |= 1;
      if (place >= kNothing) continue;
      hint[0] = 0;
      if (product.size == 0) continue;
      if (place == kMissing) fits = false;
      if (place == kOfLaterNodes) *later.extend(1) = product;
    }
  }

  void clear_row(long row) { numbers::clear(values_ + starts_[row], starts_[row + 1] - starts_[row]); }

  // Moves a row's values to a new node.
  Node take_row(long row, Graph<Real>& graph) {
    const int first = starts_[row], count = starts_[row + 1] - first;
    Entry<Real>* const terms = graph.entries.room(count);
    for (int at = 0; at != count; ++at)
      terms[at] = {indices_[first + at] + 1, 0, std::exchange(values_[first + at], 0)};
    return graph.close(count, 0);
  }

  // Finds the places of one row's inputs with no search.
  class OpenRow {
   public:
    OpenRow(Compressed& matrix, long row)
        : values_(matrix.values_), places_(matrix.places_.begin()), row_(static_cast<int>(row) + 1) {
      const int *const indices = matrix.indices_, end = matrix.starts_[row + 1];
      const unsigned columns = static_cast<unsigned>(matrix.columns_);
      for (int place = matrix.starts_[row]; place < end; ++place)
        places_[std::min(static_cast<unsigned>(indices[place]), columns) + 1] = {row_, place};
    }

    // False if it is not 0, and has no place.
    bool add(Node input, Real slope) const {
      if (places_[input].row != row_) return input == 0 || slope == 0;
      values_[places_[input].place] += slope;
      return true;
    }

   private:
    Real* values_;
    Place* places_;
    int row_;
  };

  // Must come before any row is opened. False if all have been written.
  bool start_rows(const Graph<Real>& graph) {
    if (graph.are_rows_written()) return false;
    places_.assign(columns_ + 2, {});
    return true;
  }

  // Follows each way from a row to an input by itself, which is quickest while few nodes are shared. It
  // leaves the rows that it has not done when that has taken too long.
  void walk_rows(Graph<Real>& graph) {
    const Entry<Real>* const entries = graph.entries.begin();
    const Span* const spans = graph.spans.begin();
    const long columns = columns_;
    long budget = 4 * static_cast<long>(graph.entries.size());
    pending_.clear();
    Entry<Real>* const bottom = pending_.room(graph.entries.size());
    for (Node& node : graph.rows) {
      if (node <= columns) continue;
      const OpenRow row(*this, &node - graph.rows.begin());
      Entry<Real>* top = bottom;
      bool has_places = true;
      for (Entry<Real> way = {node, 0, 1};; way = {top[-1].node, 0, top[-1].size}, --top) {
        const Span span = spans[way.node - columns - 1];
        for (const Entry<Real>* term = entries + span.terms; term != entries + span.bends; ++term) {
          const Real slope = way.size * term->size;
          if (term->node <= columns)
            has_places &= row.add(term->node, slope);
          else
            top->node = term->node, top++->size = slope;
          // A 0 may have to stop an infinity.
          has_places &= !is_huge(slope);
        }
        budget -= span.bends - span.terms;
        if (top == bottom || budget < 0) break;
      }
      if (top == bottom && has_places)
        node = kWritten;
      else
        clear_row(&node - graph.rows.begin());
      if (budget < 0) return;
    }
  }

  // Leaves out those that are not of inputs, and returns whether all were.
  bool add_products(const Entry<Real>* product, const Entry<Real>* end, Real weight) {
    List<ProductHint>& hints = hints_->products;
    const std::size_t first =
        std::exchange(next_product_, next_product_ + static_cast<std::size_t>(end - product));
    while (hints.size() < next_product_) *hints.extend(1) = {0, 0, kNothing};
    Real* const values = values_;
    bool are_of_inputs = true;
    for (ProductHint* hint = &hints[first]; product != end; ++product, ++hint) {
      if (__builtin_expect(hint->node != product->node || hint->other != product->other, 0))
        *hint = {product->node, product->other, place_of(product->node, product->other)};
      if (__builtin_expect(hint->place >= 0, 1)) {
        values[hint->place] += weight * product->size;
      } else if (product->size != 0) {
        fits &= hint->place != kMissing;
        are_of_inputs &= hint->place != kOfLaterNodes;
      }
    }
    return are_of_inputs;
  }

  // Turns the factors of a quadratic form into a Hessian.
  void double_diagonal() {
    for (const int place : hints_->diagonal) values_[place] *= 2;
  }

  // Each entry that is not 0 has had a place.
  bool fits = true;

 private:
  // A solver takes turns with a few.
  static constexpr unsigned kPatterns = 4;
  // What stands for a place, if there is none.
  static constexpr int kNothing = -1, kMissing = -2, kOfLaterNodes = -3;

  struct ProductHint {
    Node node, other;
    int place;
  };

  struct Hints {
    const int* owner = nullptr;
    // A copy of the pattern, which the caller may change.
    long columns = 0;
    List<int> starts, indices;
    List<int> in_order, diagonal;
    List<ProductHint> products;
  };

  void choose_hints(long rows) {
    hints_ = std::find_if(all_hints_, all_hints_ + kPatterns,
                          [&](const Hints& own) { return own.owner == starts_; });
    if (hints_ == all_hints_ + kPatterns) hints_ = all_hints_ + replaced_++ % kPatterns;
    Hints& own = *hints_;
    own.owner = starts_;
    const auto changes = [](List<int>& copy, const int* first, long count) {
      if (std::equal(first, first + count, copy.begin(), copy.end())) return 0;
      copy.clear();
      std::copy_n(first, count, copy.extend(count));
      return 1;
    };
    if (changes(own.starts, starts_, rows + 1) + changes(own.indices, indices_, size_) != 0 ||
        own.columns != columns_) {
      own.columns = columns_;
      own.in_order.clear(), own.diagonal.clear(), own.products.clear();
      for (int row = 0; rows == columns_ && row != rows; ++row) {
        const int place = find(row, row, starts_[row + 1]);
        if (place >= 0) *own.diagonal.extend(1) = place;
      }
    }
    next_ = own.in_order.begin();
    last_ = own.in_order.end();
    next_product_ = 0;
  }

  int* new_hint(long count) {
    List<int>& all = hints_->in_order;
    const std::ptrdiff_t position = next_ - all.begin();
    if (last_ - next_ < count) all.truncate(static_cast<std::size_t>(position)), all.extend(count);
    next_ = all.begin() + position + count;
    last_ = all.end();
    return std::fill_n(next_ - count, count, 0) - count;
  }

  static bool are_same(const int*) { return true; }
  template <class Part, class... Parts>
  __attribute__((always_inline)) static bool are_same(const int* hint, Part part, Parts... parts) {
    return (!std::is_integral<Part>::value || __builtin_expect(*hint == static_cast<int>(part), 1)) &&
           are_same(hint + 1, parts...);
  }

  template <bool>
  static void add(Real*, const int*) {}
  template <bool HasGaps, class Part, class... Parts>
  __attribute__((always_inline)) static void add(Real* values, const int* hint, Part part, Parts... parts) {
    if (!std::is_integral<Part>::value && (!HasGaps || *hint >= 0)) values[*hint] += static_cast<Real>(part);
    add<HasGaps>(values, hint + 1, parts...);
  }

  // Long rows often come in order, one way or the other, so the neighbours of the last place are tried first.
  int find(long row, int column, int last) const {
    const int first = starts_[row], end = starts_[row + 1];
    for (const int near : {last + 1, last - 1})
      if (near >= first && near < end && indices_[near] == column) return near;
    const int* const found = std::lower_bound(indices_ + first, indices_ + end, column);
    return found != indices_ + end && *found == column ? static_cast<int>(found - indices_) : int{kMissing};
  }

  GRADSMITH_NOT_INLINED int place_of(Node node, Node other) const {
    const Node later = std::max(node, other), earlier = std::min(node, other);
    if (earlier == 0) return kNothing;
    return later > columns_ ? int{kOfLaterNodes} : find(later - 1, earlier - 1, kNothing);
  }

  Real* in_place_of(Real* values) { return values; }
  Real* in_place_of(const void*) { return own_values_.resize(size_), own_values_.begin(); }

  const int *starts_ = nullptr, *indices_ = nullptr;
  long columns_ = 0, size_ = 0;
  Real* values_ = nullptr;
  List<Real> own_values_;
  // For each input, in the last open row that has had it.
  List<Place> places_;
  List<Entry<Real>> pending_;

  Hints all_hints_[kPatterns], *hints_ = nullptr;
  unsigned replaced_ = 0;
  int *next_ = nullptr, *last_ = nullptr;
  std::size_t next_product_ = 0;
};

}  // namespace graphs
}  // namespace gradsmith

#endif
