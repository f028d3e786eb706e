// Shows a source the predefined macros and feature tests of the compiler that will build it.
//
// The implementation's headers keep Clang's, as they choose their builtins by them. So do Eigen's, which
// `adaptHeader` has fitted to Clang, and our own.
#pragma once

#include <set>

#include "clang/Lex/Preprocessor.h"
#include "exporter.h"

namespace gradsmith {

// Each macro of the compiler's is given on the command line, with this before its name.
constexpr llvm::StringLiteral kCompilersPrefix = "__gradsmith_compilers_";

struct CompilersView {
  // A shell command that preprocesses its input. Empty if the compiler is this Clang.
  std::string preprocessor;
  // False if Clang's macros are to stay, and only the differences are of interest.
  bool isShown = true;

  // The files that are neither the implementation's, nor Eigen's, nor ours.
  std::set<std::string> programFiles;
  // The macros that differ, each with whether both compilers define it.
  Array differences;
};

// Must be called before the source is read.
void followFiles(Preprocessor& preprocessor, CompilersView& view);
bool isInProgramFile(SourceLocation location, const SourceManager& sources);

}  // namespace gradsmith
