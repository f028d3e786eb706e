// `#pragma clad`: the loops that are marked for checkpoints, and the regions in which requests are served.
#pragma once

#include <functional>

#include "clang/AST/Expr.h"
#include "clang/Lex/Preprocessor.h"

namespace gradsmith {

// Must be called before the source is read. Reports a pragma that is malformed or out of place.
// The result must be shown each token.
[[nodiscard]] std::function<void(const clang::Token&)> handlePragmas(clang::Preprocessor& preprocessor);
bool isCheckpointed(const clang::Stmt* loop, clang::Preprocessor& preprocessor);
bool isSwitchedOff(const clang::CallExpr* request, clang::Preprocessor& preprocessor);

}  // namespace gradsmith
