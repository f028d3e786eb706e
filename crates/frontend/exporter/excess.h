// How large and how deep a function may be. docs/reference/limits.md states these figures.
#pragma once

#include "exporter.h"

namespace gradsmith {

constexpr unsigned kDeepestExpression = 20'000;

struct Excess {
  SourceLocation at;
  // It follows "cannot differentiate".
  std::string what;
};

// The first limit that the function's definition is past. It does not recurse.
std::optional<Excess> excessOf(const FunctionDecl* function);

}  // namespace gradsmith
