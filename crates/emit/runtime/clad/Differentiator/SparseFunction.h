// What the requests for sparse matrices return.
#ifndef GRADSMITH_SPARSE_FUNCTION_H
#define GRADSMITH_SPARSE_FUNCTION_H

#include "../../gradsmith/pattern.h"
#include "CladFunction.h"

namespace clad {
namespace detail {

template <gradsmith::Mode Mode, class Result, class... Parameters>
class SparseFunction : public DerivativeHandle {
 public:
  using DerivativeHandle::DerivativeHandle;
  // It takes, after the original's arguments, the addresses of a `gradsmith_pattern`, the values and a
  // status.
  using CladFunctionType = std::decay_t<Result> (*)(gradsmith::Passed<Parameters>..., void* const*);

  CladFunctionType getFunctionPtr() const { return reinterpret_cast<CladFunctionType>(derivative_.function); }

  gradsmith::Pattern pattern(Parameters... arguments) const {
    using Finder = void (*)(gradsmith::Passed<Parameters>..., void* const*);
    gradsmith_pattern found = {};
    void* const list[] = {&found, nullptr, nullptr};
    reinterpret_cast<Finder>(derivative_.find_pattern)(std::forward<Parameters>(arguments)..., list);
    const std::unique_ptr<int, Free> starts(found.row_starts), indices(found.column_indices);
    return {found.rows,
            found.columns,
            {starts.get(), starts.get() + found.rows + 1},
            {indices.get(), indices.get() + found.row_starts[found.rows]}};
  }

  template <class Values>
  std::decay_t<Result> execute(Parameters... arguments, const gradsmith::Pattern& pattern,
                               Values&& values) const {
    if (pattern.row_starts.size() != static_cast<std::size_t>(pattern.rows) + 1 ||
        pattern.row_starts.empty() || static_cast<std::size_t>(pattern.row_starts.back()) != pattern.size())
      leave_pattern("the pattern's arrays do not agree with its shape");
    const gradsmith::Fitted fitted =
        gradsmith::fit_to_slot<Parameters...>(derivative_, *derivative_.slots, values);
    if (!fitted.address && pattern.size() != 0) gradsmith::refuse_given(derivative_, "nothing for", "values");
    if (fitted.bytes / (derivative_.slots->kind / 4) < pattern.size())
      gradsmith::refuse_given(derivative_, "too few numbers for", "values");
    gradsmith_pattern plain = {pattern.rows, pattern.columns, const_cast<int*>(pattern.row_starts.data()),
                               const_cast<int*>(pattern.column_indices.data())};
    int status = GRADSMITH_IN_PATTERN;
    void* const list[] = {&plain, fitted.address, &status};
    const auto run = [&] { return getFunctionPtr()(std::forward<Parameters>(arguments)..., list); };
    GRADSMITH_EXAMINE(Mode, list, run());
    return then(run, status, std::is_void<Result>());
  }

  template <class Values>
  std::decay_t<Result> operator()(Parameters... arguments, const gradsmith::Pattern& pattern,
                                  Values&& values) const {
    return execute(std::forward<Parameters>(arguments)..., pattern, values);
  }

 private:
  struct Free {
    void operator()(int* block) const { std::free(block); }
  };

  template <class Run>
  static void then(Run run, const int& status, std::true_type /*is_void*/) {
    run();
    if (status == GRADSMITH_OUTSIDE_PATTERN) leave_pattern("this call has an entry outside the pattern");
    if (status == GRADSMITH_OTHER_SHAPE)
      leave_pattern("this call has other rows or columns than the pattern");
  }
  template <class Run>
  static auto then(Run run, const int& status, std::false_type) {
    auto result = run();
    then([] {}, status, std::true_type());
    return result;
  }

  [[noreturn]] static void leave_pattern(const char* message) {
#ifdef __cpp_exceptions
    throw gradsmith::PatternError(message);
#else
    gradsmith::fail(message);
#endif
  }
};

}  // namespace detail

template <class Result, class... Parameters>
class CladFunction<Result(Parameters...), detail::InMode<gradsmith::Mode::sparse_jacobian>>
    : public detail::SparseFunction<gradsmith::Mode::sparse_jacobian, Result, Parameters...> {
  using CladFunction::SparseFunction::SparseFunction;
};

template <class Result, class... Parameters>
class CladFunction<Result(Parameters...), detail::InMode<gradsmith::Mode::sparse_hessian>>
    : public detail::SparseFunction<gradsmith::Mode::sparse_hessian, Result, Parameters...> {
  using CladFunction::SparseFunction::SparseFunction;
};

}  // namespace clad

#endif
