// Whether an OpenMP region computes the same with any number of threads.
#pragma once

#include "clang/AST/StmtOpenMP.h"

namespace gradsmith {

// The first thing that may make one thread's result differ from several threads', or null. Each thread runs
// what stands outside the worksharing constructs. There it must not ask who it is, and may only add to what
// is shared a partial sum that started at zero.
const clang::Stmt* dependenceOnTeamSize(const clang::OMPExecutableDirective* region,
                                        const clang::ASTContext& context);

}  // namespace gradsmith
