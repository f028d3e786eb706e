// Derivatives for constant expressions. A unit defines them ahead of its source, where no function of the
// user's has a name yet, so each is found by the line of its request.
#ifndef GRADSMITH_IMMEDIATE_H
#define GRADSMITH_IMMEDIATE_H

#include "request.h"

namespace gradsmith {
namespace immediate {

template <class Real>
constexpr Real chain(Real derivative, Real slope) {
  return derivative * (derivative == 0 ? Real(0) : slope);
}

struct Asked {
  constexpr bool is(Mode other_mode, int first_line, int last_line, unsigned order,
                    ArgumentList other) const {
    int same = 0;
    while (arguments.text[same] && arguments.text[same] == other.text[same]) ++same;
    return mode == other_mode && first_line <= line && line <= last_line && arguments.order == order &&
           arguments.index == other.index && arguments.text[same] == other.text[same];
  }

  Mode mode;
  ArgumentList arguments;
  int line;
};

template <class... Answers>
struct List {};

template <class Function>
constexpr Function* if_of_type(Function* function, std::true_type) {
  return function;
}
template <class Function, class Other>
constexpr Function* if_of_type(Other*, std::false_type) {
  return nullptr;
}

template <class Function>
constexpr Function* find(List<>, const Asked& asked) {
  return asked.line < 0
             ? nullptr
             : (fail("an immediate derivative is given other types than it takes, or its unit is missing"),
                nullptr);
}

template <class Function, class First, class... Rest>
constexpr Function* find(List<First, Rest...>, const Asked& asked) {
  using Fits = std::is_same<decltype(First::function()), Function*>;
  return Fits::value && First::serves(asked) ? if_of_type<Function>(First::function(), Fits())
                                             : immediate::find<Function>(List<Rest...>(), asked);
}

}  // namespace immediate

// A unit has a better one, for its `ThisSource`.
immediate::List<> immediate_answers(const void*);

template <Mode Kind, class Source, class Result, class... Parameters>
class ImmediateFunction {
  using Returned = std::conditional_t<Kind == Mode::gradient, void, std::decay_t<Result>>;

 public:
  constexpr ImmediateFunction(ArgumentList arguments, int line) : asked_{Kind, arguments, line} {}

  template <class... Adjoints>
  constexpr Returned execute(Parameters... arguments, Adjoints... adjoints) const {
    using Answers = decltype(immediate_answers(static_cast<Source*>(nullptr)));
    return immediate::find<Returned(Parameters..., Adjoints...)>(Answers(), asked_)(arguments...,
                                                                                    adjoints...);
  }
  template <class... Adjoints>
  constexpr Returned operator()(Parameters... arguments, Adjoints... adjoints) const {
    return execute(arguments..., adjoints...);
  }

 private:
  immediate::Asked asked_;
};

}  // namespace gradsmith

#endif  // GRADSMITH_IMMEDIATE_H
