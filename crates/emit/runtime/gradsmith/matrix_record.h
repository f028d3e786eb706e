// What the forward sweep keeps of a primitive, for its transpose.
#ifndef GRADSMITH_MATRIX_RECORD_H
#define GRADSMITH_MATRIX_RECORD_H

#include <new>

#include "lengths.h"
#include "matrix_view.h"
#include "tape.h"

namespace gradsmith {
namespace matrix {

// The bits that follow an array's shadow.
enum Traits { kLasts = 1, kMayBeTabled = 2 };

// The view may lie in an adjoint or a direction that the caller has made too short.
template <class Real>
View<Real> within_length(View<Real> x) {
  if (!lengths::current()) return x;
  long from = std::numeric_limits<long>::max(), to = std::numeric_limits<long>::min();
  for (long j = 0; j < x.columns; ++j) {
    if (x.first_row(j) >= x.end_row(j)) continue;
    const long one = x.first_row(j) * x.down + j * x.across,
               other = (x.end_row(j) - 1) * x.down + j * x.across;
    from = std::min(from, std::min(one, other));
    to = std::max(to, std::max(one, other) + 1);
  }
  constexpr long size = sizeof(Real);
  if (from < to) lengths::check(lengths::current(), x.data, x.data, from * size, to * size);
  return x;
}

// Where the adjoints of an array are: in its shadow, in entries of the table, or nowhere.
template <class Real>
class Adjoints {
 public:
  Adjoints(Tape& tape, View<Real> values, const Real* shadow, int traits, bool is_target)
      : view_(values.at(shadow)), is_there_(shadow != values.data && !values.is_empty()) {
    if (!(traits & kMayBeTabled) || values.is_empty() || Tape::is_storage(values.data, shadow)) {
      if (is_there_) within_length(view_);
      return;
    }
    is_there_ = is_target || has_entry(tape, values);
    if (!is_there_) return;
    entries_ = tape.reserve<Real*>(values.size());
    for_each_entry(
        [&](long i, long j, Real*& entry) { entry = tape.slot<Real>(&values(i, j), &view_(i, j)); });
  }

  explicit operator bool() const { return is_there_; }

  // Lets `change` work on them as one view.
  template <class Change>
  void with_view(Change change) const {
    if (!is_there_) return;
    Room<Real> room(entries_ ? view_.size() : 0);
    const View<Real> own = entries_ ? view_.compact(room.get()) : view_;
    if (entries_) for_each_entry([&](long i, long j, Real* entry) { own(i, j) = *entry; });
    change(own);
    if (entries_) for_each_entry([&](long i, long j, Real* entry) { *entry = own(i, j); });
  }

 private:
  // Constant data of the caller's has none.
  bool has_entry(Tape& tape, View<Real> values) const {
    for (long j = 0; j < values.columns; ++j)
      for (long i = values.first_row(j); i < values.end_row(j); ++i)
        if (tape.has_slot(&values(i, j), &view_(i, j))) return true;
    return false;
  }

  template <class Visit>
  void for_each_entry(Visit visit) const {
    const View<Real> places = view_.compact(nullptr);
    for (long j = 0; j < view_.columns; ++j)
      for (long i = view_.first_row(j); i < view_.end_row(j); ++i)
        visit(i, j, entries_[i * places.down + j * places.across]);
  }

  View<Real> view_;
  bool is_there_;
  Real** entries_ = nullptr;
};

// The values as they are now, if they are needed.
template <class Real>
View<Real> kept(Tape& tape, View<Real> values, int traits, bool is_needed = true) {
  if (!is_needed || (traits & kLasts) || values.is_empty()) return values;
  const View<Real> own = values.compact(tape.reserve<Real>(values.size()));
  if (values.size() == 1)
    *own.data = *values.data;
  else
    copy(own, values);
  return own;
}

struct Record {
  // Returns the adjoint of the primitive's scale.
  long double (*transpose)(const Record*);
};

// The tape never destroys it, so it must hold only numbers and addresses.
template <class Transpose>
void* record(Tape& tape, Transpose transpose) {
  struct Own : Record {
    explicit Own(Transpose own)
        : Record{[](const Record* self) -> long double { return static_cast<const Own*>(self)->run(); }},
          run(own) {}
    Transpose run;
  };
  return static_cast<Record*>(::new (tape.allocate(sizeof(Own))) Own(transpose));
}

// For a linear map of the target, which has nothing to do if the adjoints are all 0.
template <class Real, class Transpose>
void* record_map(Tape& tape, Adjoints<Real> target, Transpose transpose) {
  if (!target) return nullptr;
  return record(tape, [=] {
    target.with_view([&](View<Real> own) {
      if (!is_zero(own)) transpose(own);
    });
    return 0;
  });
}

}  // namespace matrix
}  // namespace gradsmith

#endif
