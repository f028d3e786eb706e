// How a plain function hands on its arguments in a unit that cannot name their types.
#ifndef GRADSMITH_PLAIN_H
#define GRADSMITH_PLAIN_H

#include <cstring>
#include <type_traits>

namespace gradsmith {

template <class To, class From, std::enable_if_t<std::is_reference<To>::value, int> = 0>
To with_same_bytes(From address) {
  return static_cast<To>(*static_cast<std::remove_reference_t<To>*>(address));
}

template <class To, class From, std::enable_if_t<!std::is_reference<To>::value, int> = 0>
To with_same_bytes(From from) {
  static_assert(sizeof(To) == sizeof(From), "an argument and its mirror differ in size");
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

template <class Result, class... Parameters, class... Mirrors>
Result call_with_same_bytes(Result (*function)(Parameters...), Mirrors... arguments) {
  return function(with_same_bytes<Parameters>(arguments)...);
}

}  // namespace gradsmith

#endif
