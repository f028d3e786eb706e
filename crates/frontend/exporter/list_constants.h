// The named constants in the lengths of a request's list.
#pragma once

#include "exporter.h"

namespace gradsmith {

// A name and a value for each name in the list that stands for an integer, where the request is made or else
// where its function is declared. `around` is the function that makes the request, if any does.
Array listConstants(llvm::StringRef list, const FunctionDecl* function, SourceLocation place,
                    const FunctionDecl* around, Sema& sema);

}  // namespace gradsmith
