// Whose code a declaration is. Being in a system header says only that errors belong at the caller's line:
// most installed libraries are found that way, and nothing is known of them.
#pragma once

#include "clang/AST/Decl.h"
#include "clang/Basic/SourceManager.h"

namespace gradsmith {

bool isSystem(const clang::Decl* decl);

// In a header of the implementation: the C and C++ libraries, the compiler's own, and the CUDA toolkit.
bool isStandard(clang::SourceLocation location, const clang::SourceManager& sources);
// A function counts if the implementation declares it, and nobody else defines it.
bool isStandard(const clang::Decl* decl);

// The standard library and Eigen are large, and make no request and offer no definition to other sources.
bool isWorthSurveying(const clang::Decl* decl);

}  // namespace gradsmith
