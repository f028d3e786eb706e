// Compares one call of `execute` with finite differences, in the way that suits its mode, and reports.
#ifndef GRADSMITH_CHECK_COMPARISON_H
#define GRADSMITH_CHECK_COMPARISON_H

#include <cstdlib>
#include <functional>
#include <map>
#include <string>

#include "check_execution.h"
#include "check_high_order.h"
#include "check_layout.h"
#include "differences.h"
#include "plain_pattern.h"

namespace gradsmith {
namespace check {

// Of more components than this, an even sample is compared.
constexpr std::size_t kLongestSide = 16, kMostComponents = kLongestSide * kLongestSide;

// One line for `gradsmith check` to read. `weight` says which of several is the worst.
inline void report(const Derivative& derivative, const char* verdict, long double weight,
                   const std::string& text) {
  const char* path = std::getenv("GRADSMITH_CHECK_REPORT");
  std::FILE* out = path ? std::fopen(path, "a") : stderr;
  if (!out) fail("cannot write the report of the check");
  std::fprintf(out, "%s\t%Lg\t%d\t%s\t%s\n", verdict, weight, derivative.line, text.c_str(), derivative.file);
  if (path) std::fclose(out);
}

struct Named {
  watch::Number number;
  std::string name;
};

inline watch::Number number_at(void* first, std::size_t size, long bytes) {
  return {static_cast<char*>(first) + bytes, size};
}

inline std::string element(const std::string& name, long index) {
  return name + "[" + std::to_string(index) + "]";
}

class Comparison {
 public:
  explicit Comparison(const Execution& execution) : call_(execution), derivative_(execution.derivative) {
    while (derivative_.slots && derivative_.slots[slots_].name) ++slots_;
    if (call_.mode == Mode::hessian_vector_product) first_adjoint_ = listed_ = slots_ / 2;
    if (call_.mode == Mode::value_gradient_and_hessian_product) first_adjoint_ = 2 * (listed_ = slots_ / 3);
  }

  void run() {
    switch (call_.mode) {
      case Mode::jacobian_vector_product:
        return jacobian_product();
      case Mode::hessian_vector_product:
      case Mode::value_gradient_and_hessian_product:
        return hessian_product();
      case Mode::differentiate:
        return derivative();
      case Mode::hessian:
      case Mode::hessian_diagonal:
      case Mode::sparse_hessian:
      case Mode::jacobian:
      case Mode::block_jacobian:
      case Mode::sparse_jacobian:
        return matrix();
      default:
        return gradient();
    }
  }

  // The inputs that the derivative has used or been given by value, each with its adjoint before and after.
  // In forward mode the direction stands for the adjoint.
  bool trace(std::vector<watch::Touched>& touched, std::vector<std::string>& names) const {
    std::vector<watch::Touched> by_value;
    for (const Place* place = derivative_.places; place->name; ++place)
      for (long index = 0; index != place->count && adjoint_of(place->parameter); ++index) {
        const long bytes = place->offset + index * static_cast<long>(place->size);
        by_value.push_back({number_at(call_.arguments[place->parameter], place->size, bytes),
                            number_at(adjoint_of(place->parameter), place->size, bytes), 0, 0, 0,
                            watch::Sight::copy});
        names.push_back(name_of(*place, index));
      }
    const auto traced = [&] {
      watch::Watcher watcher;
      for (watch::Touched& own : by_value) own.before = own.derivative.get();
      call_.run_derivative();
      for (watch::Touched& own : by_value) own.after = own.derivative.get() - std::exchange(own.before, 0);
      for (const watch::Touched& own : watcher.touched)
        if (own.sight != watch::Sight::perhaps_local || own.before != 0 || own.after != 0)
          by_value.push_back(own);
      return by_value;
    };
    if (!in_copy(traced, touched)) return false;
    while (names.size() < touched.size()) names.push_back(name_of(touched[names.size()]));
    return true;
  }

 private:
  void unchecked(const std::string& reason) const { report(derivative_, "unchecked", 0, reason); }

  void* adjoint_of(int parameter) const {
    for (std::size_t slot = first_adjoint_; slot != slots_; ++slot)
      if (derivative_.slots[slot].parameter == parameter) return call_.list[slot];
    return nullptr;
  }

  // How far an array goes is known only from what the derivative reports as it runs.
  void note_gaps(const std::vector<watch::Touched>& touched) {
    const auto has = [&](bool (*is_meant)(const watch::Touched&)) {
      return std::any_of(touched.begin(), touched.end(), is_meant);
    };
    if (has([](const watch::Touched& own) { return own.sight == watch::Sight::first_of_array; }))
      unchecked("of an array that a custom rule is given, only the first element is compared");
    if (has([](const watch::Touched& own) { return own.sight != watch::Sight::copy; })) return;
    const std::size_t listed =
        slots_ - (call_.mode == Mode::vector_jacobian_product && call_.result_size != 0);
    for (const AdjointSlot* slot = derivative_.slots; slot != derivative_.slots + listed; ++slot) {
      const Place* place = derivative_.places;
      while (place->name && place->parameter != slot->parameter) ++place;
      if (slot->is_used && !place->name)
        return pass_over(std::string("the derivative did not report which numbers of `") + slot->name +
                         "` it used");
    }
  }

  static std::string name_of(const Place& place, long index) {
    return place.first < 0 ? place.name : element(place.name, place.first + index);
  }

  std::string name_of(const watch::Touched& own) const {
    const auto distance = [](void* to, void* from) {
      return static_cast<long>(reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from));
    };
    std::string name = "a number that an argument holds";
    long nearest = 1L << 40;
    for (const AdjointSlot* slot = derivative_.slots; slot->name; ++slot) {
      const long bytes = distance(own.number.address, call_.arguments[slot->parameter]);
      if (bytes < 0 || bytes >= nearest ||
          bytes != distance(own.derivative.address, adjoint_of(slot->parameter)))
        continue;
      nearest = bytes;
      name = slot->kind == kUntyped ? "byte " + std::to_string(bytes) + " of " + slot->name
                                    : element(slot->name, bytes / static_cast<long>(own.number.size));
    }
    return name;
  }

  Differences of(std::function<Numbers()> outputs) const {
    return {std::move(outputs), call_.result_size == sizeof(float)};
  }
  Differences of_result() const {
    return of([this] { return Numbers{call_.run_original()}; });
  }

  void gradient() {
    std::vector<watch::Touched> touched;
    std::vector<std::string> names;
    if (!trace(touched, names)) return unchecked("the derivative did not return");
    const bool is_weighted = call_.mode == Mode::vector_jacobian_product && call_.result_size != 0;
    const long double weight =
        is_weighted ? number_at(call_.list[slots_ - 1], call_.result_size, 0).get() : 1;
    // What an adjoint holds at first is the weight of that number as an output.
    Differences differences = of([&] {
      long double sum = weight * call_.run_original();
      for (const watch::Touched& own : touched) sum += own.before == 0 ? 0 : own.before * own.number.get();
      return Numbers{sum};
    });
    note_gaps(touched);
    for (std::size_t index : sample(touched.size()))
      compare(differences.along({touched[index].number}), 0, touched[index].after,
              "the slope in " + names[index]);
    conclude();
  }

  // A product is linear in its direction. So what one input adds to it is a column of the matrix, whatever
  // the direction holds for inputs that were not reported. `directions` has one number for each input that
  // was.
  template <class Product>
  static bool column_of(Product product, const std::vector<watch::Number>& directions, std::size_t input,
                        Numbers& column) {
    const auto with = [&](long double size) {
      for (const watch::Number& direction : directions) direction.set(0);
      directions[input].set(size);
      return product();
    };
    Numbers rest;
    if (!in_copy([&] { return with(1); }, column) || !in_copy([&] { return with(0); }, rest)) return false;
    for (std::size_t row = 0; row != column.size(); ++row) column[row] -= rest[row];
    return true;
  }

  void jacobian_product() {
    std::vector<watch::Touched> touched;
    std::vector<std::string> names;
    std::vector<std::size_t> outputs;
    const auto written = [&] {
      call_.run_derivative();
      std::vector<std::size_t> indices;
      for (std::size_t index = 0; index != touched.size(); ++index) {
        const watch::Touched& own = touched[index];
        if (own.sight == watch::Sight::input &&
            (own.number.get() != own.value || own.derivative.get() != own.before))
          indices.push_back(index);
      }
      return indices;
    };
    if (!trace(touched, names) || !in_copy(written, outputs))
      return unchecked("the derivative did not return");
    note_gaps(touched);
    const auto after = [&](long double result, watch::Number watch::Touched::* part) {
      Numbers all{result};
      for (std::size_t output : outputs) all.push_back((touched[output].*part).get());
      return all;
    };
    bool is_single = call_.result_size == sizeof(float);
    for (std::size_t output : outputs) is_single |= touched[output].number.size == sizeof(float);
    Differences differences([&] { return after(call_.run_original(), &watch::Touched::number); }, is_single);
    const auto product = [&] { return after(call_.run_derivative(), &watch::Touched::derivative); };
    std::vector<watch::Number> directions;
    for (const watch::Touched& own : touched) directions.push_back(own.derivative);
    for (std::size_t input : sample(touched.size())) {
      Numbers got;
      if (!column_of(product, directions, input, got)) return unchecked(read_only_direction());
      const std::vector<Estimate> estimates = differences.along({touched[input].number});
      if (call_.result_size != 0) compare(estimates, 0, got[0], "the slope in " + names[input]);
      for (std::size_t row = 1; row != got.size(); ++row)
        compare(estimates, row, got[row], "the slope of " + names[outputs[row - 1]] + " in " + names[input]);
    }
    conclude();
  }

  static const char* read_only_direction() {
    return "the direction is read-only, or the derivative did not return";
  }

  void swap_directions_and_adjoints() const {
    void** const list = const_cast<void**>(call_.list);
    for (std::size_t slot = 0; slot != listed_; ++slot)
      if (list[slot] && list[first_adjoint_ + slot]) std::swap(list[slot], list[first_adjoint_ + slot]);
  }

  void hessian_product() {
    std::vector<watch::Touched> touched, mirrored;
    std::vector<std::string> names, unused;
    if (!trace(touched, names)) return unchecked("the derivative did not return");
    // Only adjoints are reported. Directions have the same shapes, so they are found by taking them for
    // adjoints.
    swap_directions_and_adjoints();
    const bool is_mirrored = trace(mirrored, unused);
    swap_directions_and_adjoints();
    if (!is_mirrored) return unchecked(read_only_direction());
    note_gaps(touched);
    std::map<void*, std::size_t> rows;
    for (std::size_t row = 0; row != touched.size(); ++row) rows[touched[row].number.address] = row;
    std::vector<std::size_t> columns;
    std::vector<watch::Number> directions;
    for (const watch::Touched& own : mirrored) {
      const auto row = rows.find(own.number.address);
      if (row == rows.end() || touched[row->second].derivative.address == own.derivative.address) continue;
      columns.push_back(row->second);
      directions.push_back(own.derivative);
    }
    const auto product = [&] {
      for (const watch::Touched& own : touched) own.derivative.set(0);
      call_.run_derivative();
      Numbers all;
      for (const watch::Touched& own : touched) all.push_back(own.derivative.get());
      return all;
    };
    Differences differences = of_result();
    for (std::size_t input : sample(columns.size(), kLongestSide)) {
      Numbers got;
      if (!column_of(product, directions, input, got)) return unchecked(read_only_direction());
      // An even sample of a sparse matrix may hold only zeros, so the largest entries come first.
      std::vector<std::size_t> chosen = sample(got.size(), got.size());
      const auto rank = [&](std::size_t row) {
        return row == columns[input] || is_nan(got[row]) ? LDBL_MAX : std::fabs(got[row]);
      };
      std::sort(chosen.begin(), chosen.end(),
                [&](std::size_t a, std::size_t b) { return rank(a) != rank(b) ? rank(a) > rank(b) : a < b; });
      if (chosen.size() > kLongestSide) chosen.resize(kLongestSide);
      for (std::size_t row : chosen)
        compare(differences.along({touched[columns[input]].number, touched[row].number}), 0, got[row],
                "the second derivative in " + names[row] + " and " + names[columns[input]]);
    }
    conclude();
  }

  void derivative() {
    if (call_.result_size == 0) return unchecked("its result is no floating-point number");
    if (derivative_.places->size == 0) return unchecked("its input is an integer, or lies behind a pointer");
    Numbers got;
    if (!in_copy([this] { return Numbers{call_.run_derivative()}; }, got))
      return unchecked("the derivative did not return");
    const Place& place = *derivative_.places;
    const Named input = {number_at(call_.arguments[place.parameter], place.size, place.offset),
                         name_of(place, 0)};
    std::vector<Estimate> estimates(1);
    if (derivative_.order <= 3)
      estimates = of_result().along(std::vector<watch::Number>(derivative_.order, input.number));
    else if (input.number.size == 0 || !HighOrder(call_, input.number).estimate(estimates[0]))
      return unchecked("finite differences of this order are too coarse here");
    compare(estimates, 0, got[0], "the derivative in " + input.name);
    conclude();
  }

  // An entry of a matrix, as the derivative has given it.
  struct Found {
    std::size_t row, column;
    long double value;
  };

  // Of a sparse matrix a sample of its pattern, and of a dense one all that its blocks have in a sample of
  // columns.
  std::vector<Found> entries() const {
    layout().is_wanted = true;
    call_.run_derivative();
    std::vector<Found> all;
    if (call_.mode == Mode::sparse_jacobian || call_.mode == Mode::sparse_hessian) {
      const gradsmith_pattern& pattern = *static_cast<const gradsmith_pattern*>(call_.list[0]);
      const int *const starts = pattern.row_starts, *const end = starts + pattern.rows;
      const std::size_t size = derivative_.slots->kind / 4;
      for (const std::size_t at : sample(*static_cast<const int*>(call_.list[2]) == GRADSMITH_IN_PATTERN
                                             ? static_cast<std::size_t>(*end)
                                             : 0))
        all.push_back(
            {static_cast<std::size_t>(std::upper_bound(starts, end, static_cast<int>(at)) - starts - 1),
             static_cast<std::size_t>(pattern.column_indices[at]),
             number_at(call_.list[1], size, static_cast<long>(at * size)).get()});
    }
    for (const Block& block : layout().blocks) {
      const auto at = [&](std::size_t row, std::size_t column) {
        return number_at(
            block.first.address, block.first.size,
            static_cast<long>((row * static_cast<std::size_t>(block.stride) + column) * block.first.size));
      };
      const std::size_t most = call_.mode == Mode::hessian ? kLongestSide : kMostComponents;
      for (const std::size_t column : sample(static_cast<std::size_t>(block.columns), most))
        for (const std::size_t row : sample(static_cast<std::size_t>(block.rows), most))
          all.push_back(
              {call_.mode == Mode::hessian_diagonal ? column : static_cast<std::size_t>(block.row) + row,
               static_cast<std::size_t>(block.column) + column, at(row, column).get()});
    }
    return all;
  }

  std::vector<Named> numbers_of(const std::vector<Part>& parts, bool are_rows) const {
    std::vector<Named> all;
    for (const Part& part : parts) {
      void* const object = part.is_held ? nullptr : call_.arguments[static_cast<std::size_t>(part.parameter)];
      void* const first = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(object) + part.offset);
      for (long index = 0; part.is_row == are_rows && index != part.count; ++index)
        all.push_back({number_at(first, part.size, index * static_cast<long>(part.size)),
                       part.first < 0 ? part.name : element(part.name, part.first + index)});
    }
    return all;
  }

  void matrix() {
    const bool is_hessian = call_.mode == Mode::hessian || call_.mode == Mode::hessian_diagonal ||
                            call_.mode == Mode::sparse_hessian;
    const auto laid_out = [&] {
      layout().is_wanted = true;
      return call_.run_derivative(), layout();
    };
    std::vector<Part> parts;
    std::vector<Block> blocks;
    std::vector<Found> found;
    // A Hessian is added to what is there.
    const auto from_zero = [&] {
      for (const Block& block : blocks)
        for (long at = 0; is_hessian && at != block.rows * block.stride; ++at)
          number_at(block.first.address, block.first.size, at * static_cast<long>(block.first.size)).set(0);
      return entries();
    };
    if (!in_copy([&] { return laid_out().parts; }, parts) ||
        !in_copy([&] { return laid_out().blocks; }, blocks) || !in_copy(from_zero, found))
      return unchecked("the derivative did not return");
    if (parts.empty()) return unchecked("a rule stands for the whole derivative");
    if (std::any_of(parts.begin(), parts.end(), [](const Part& part) { return part.parameter < 0; }))
      return unchecked("its rows are those of a returned object");
    const std::vector<Named> inputs = numbers_of(parts, false), outputs = numbers_of(parts, true);
    if (is_hessian) {
      Differences differences = of_result();
      for (const Found& entry : found) {
        const Named &one = inputs[entry.column], &other = inputs[entry.row];
        if (one.number.size != 0 && other.number.size != 0)
          compare(differences.along({one.number, other.number}), 0, entry.value,
                  "the second derivative in " + other.name + " and " + one.name);
      }
      return conclude();
    }
    const auto values = [&] {
      Numbers all{call_.run_original()};
      for (const Named& output : outputs) all.push_back(output.number.size == 0 ? 0 : output.number.get());
      return all;
    };
    const auto is_single = [](const Named& output) { return output.number.size == sizeof(float); };
    Differences differences(values, outputs.empty() ? call_.result_size == sizeof(float)
                                                    : std::any_of(outputs.begin(), outputs.end(), is_single));
    std::map<std::size_t, std::vector<Found>> by_column;
    for (const Found& entry : found)
      if (inputs[entry.column].number.size != 0) by_column[entry.column].push_back(entry);
    for (const auto& column : by_column) {
      const Named& input = inputs[column.first];
      const std::vector<Estimate> estimates = differences.along({input.number});
      for (const Found& entry : column.second)
        compare(estimates, entry.row + !outputs.empty(), entry.value,
                "the slope " + (outputs.empty() ? "" : "of " + outputs[entry.row].name + " ") + "in " +
                    input.name);
    }
    conclude();
  }

  static std::vector<std::size_t> sample(std::size_t count, std::size_t most = kMostComponents) {
    const std::size_t taken = count < most ? count : most;
    std::vector<std::size_t> indices;
    for (std::size_t index = 0; index != taken; ++index)
      indices.push_back(taken == 1 ? 0 : index * (count - 1) / (taken - 1));
    return indices;
  }

  void compare(const std::vector<Estimate>& estimates, std::size_t output, long double got,
               const std::string& what) {
    if (estimates.empty())
      return pass_over(what + ": the input is read-only, or the function did not return");
    const Estimate& want = estimates[output];
    if (!is_finite(want.value)) return pass_over(what + ": the function is not finite nearby");
    const long double gap = std::fabs(got - want.value),
                      size = std::fmax(std::fabs(got), std::fabs(want.value));
    const long double allowed = want.rounding + want.truncation;
    if (is_finite(gap)) {
      if (gap <= want.rounding || (gap <= allowed && allowed <= size / 10)) return void(++agreed_);
      if (gap <= allowed + 1.5L * want.kink) return pass_over(what + ": the function is not smooth here");
    }
    const long double weight = is_finite(gap) ? gap / size : 3;
    if (weight <= worst_) return;
    char values[128];
    std::snprintf(values, sizeof values, " is %.9Lg, but finite differences give %.9Lg", got, want.value);
    worst_ = weight;
    mismatch_ = what + values;
  }

  void pass_over(const std::string& reason) {
    if (passed_over_.empty()) passed_over_ = reason;
  }

  void conclude() const {
    if (!mismatch_.empty()) report(derivative_, "wrong", worst_, mismatch_);
    if (agreed_ > 0) report(derivative_, "right", agreed_, "");
    if (!passed_over_.empty()) unchecked(passed_over_);
    if (mismatch_.empty() && agreed_ == 0 && passed_over_.empty())
      unchecked("it used no floating-point input");
  }

  const Execution& call_;
  const Derivative& derivative_;
  // In a Hessian-vector product the `listed_` directions come first, and its adjoints last.
  std::size_t slots_ = 0, listed_ = 0, first_adjoint_ = 0;
  long agreed_ = 0;
  long double worst_ = 0;
  std::string mismatch_, passed_over_;
};

}  // namespace check
}  // namespace gradsmith

#endif
