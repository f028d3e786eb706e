// How a program says that a test or a search is meant as written.
#ifndef GRADSMITH_DETACH_H
#define GRADSMITH_DETACH_H

#include <type_traits>

#include "anywhere.h"

namespace gradsmith {

// The same number, with no derivative.
template <class Number>
GRADSMITH_ANYWHERE constexpr Number detach(Number number) noexcept {
  static_assert(std::is_arithmetic<Number>::value, "gradsmith::detach takes one number");
  return number;
}

}  // namespace gradsmith

#endif
