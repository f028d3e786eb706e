// Erases the types of a call of `execute` and of its original, so that the comparisons are no templates.
#ifndef GRADSMITH_CHECK_EXECUTION_H
#define GRADSMITH_CHECK_EXECUTION_H

#include <functional>
#include <memory>
#include <vector>

#include "forms.h"

namespace gradsmith {
namespace check {

// One call of `execute`, without its types.
struct Execution {
  const Derivative& derivative;
  Mode mode;
  // For each parameter: what it points to, or else itself.
  std::vector<void*> arguments;
  void* const* list;
  // Each returns its floating-point result, or 0.
  std::function<long double()> run_original, run_derivative;
  std::size_t result_size;
};

template <class Value>
void* start_of(Value& value, std::false_type /*is_pointer*/) {
  return const_cast<char*>(&reinterpret_cast<const volatile char&>(value));
}
template <class Class>
void* start_of(Self<Class>& self, std::false_type) {
  return self.object;
}
template <class Pointer>
void* start_of(Pointer pointer, std::true_type) {
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(pointer));
}

template <class Run>
long double as_number(Run& run, std::true_type /*is_floating*/) {
  return run();
}
template <class Run>
long double as_number(Run& run, std::false_type) {
  return static_cast<void>(run()), 0;
}
template <class Run>
std::function<long double()> numeric(Run run) {
  return [run] { return as_number(run, std::is_floating_point<std::decay_t<decltype(run())>>()); };
}

// Both runs may move from the arguments, as each has a process of its own.
template <class Result, class... Parameters, class Run>
Execution execution(const Derivative& derivative, Mode mode, void* const* list, Run run,
                    std::remove_reference_t<Parameters>&... arguments) {
  using Plain = std::decay_t<Result>;
  const auto* original = static_cast<std::function<Result(Parameters...)>*>(derivative.original.get());
  return {derivative,
          mode,
          {start_of(arguments, std::is_pointer<Parameters>())...},
          list,
          numeric([original, &arguments...]() -> Result {
            return (*original)(static_cast<Parameters&&>(arguments)...);
          }),
          numeric(run),
          std::is_floating_point<Plain>::value
              ? sizeof(std::conditional_t<std::is_floating_point<Plain>::value, Plain, char>)
              : 0};
}

template <class Result, class... Parameters>
std::shared_ptr<void> original(Result (*function)(Parameters...)) {
  return std::make_shared<std::function<Result(Parameters...)>>(function);
}

template <class Member, class Class, class... Arguments>
auto call_member(int, Member member, Class& object, Arguments&&... arguments)
    -> decltype((object.*member)(std::forward<Arguments>(arguments)...)) {
  return (object.*member)(std::forward<Arguments>(arguments)...);
}
template <class Member, class Class, class... Arguments>
decltype(auto) call_member(long, Member member, Class& object, Arguments&&... arguments) {
  return (std::move(object).*member)(std::forward<Arguments>(arguments)...);
}

template <class Class, class Member, class Result, class... Parameters>
std::shared_ptr<void> original(Member member, Result (*)(Parameters...)) {
  return std::make_shared<std::function<Result(Self<Class>, Parameters...)>>(
      [member](Self<Class> self, Parameters... arguments) -> Result {
        return call_member(0, member, *self.object, std::forward<Parameters>(arguments)...);
      });
}

}  // namespace check
}  // namespace gradsmith

#endif
