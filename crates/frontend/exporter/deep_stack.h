// Clang recurses once for each level of nesting in the source, and so does the export.
#pragma once

#include <functional>

#include "clang/Frontend/CompilerInstance.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace gradsmith {

// If even this stack overflows, the process ends as for any error in the source, at the token last read.
void runOnDeepStack(llvm::function_ref<void()> work);
// It also ends so among too many scopes, where each name would take Clang long to look up.
// Clang takes only one watcher of tokens, so the other goes through this one.
void followTokens(clang::CompilerInstance& compiler, std::function<void(const clang::Token&)> alsoSee);

}  // namespace gradsmith
