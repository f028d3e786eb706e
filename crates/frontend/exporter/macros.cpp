#include "macros.h"

#include "llvm/Support/Path.h"

namespace gradsmith {
namespace {

// Of C, C++ or the compiler. Generated code, and the headers that it includes, may count on their macros.
bool isStandardHeader(llvm::StringRef path) {
  static const llvm::StringSet<> ofC = {
      "assert.h", "complex.h", "ctype.h",  "errno.h",  "fenv.h",        "float.h",  "inttypes.h",
      "limits.h", "locale.h",  "math.h",   "omp.h",    "setjmp.h",      "signal.h", "stdarg.h",
      "stddef.h", "stdint.h",  "stdio.h",  "stdlib.h", "string.h",      "time.h",   "wchar.h",
      "wctype.h", "stdbool.h", "tgmath.h", "uchar.h",  "cuda_runtime.h"};
  const llvm::StringRef name = llvm::sys::path::filename(path);
  return !name.contains('.') || name.take_front(2) == "__" || ofC.contains(name);
}

// A library's header may be a system header, and still define `min` or `T`. Its `NAMES_LIKE_THIS` are
// harmless.
bool isCarelessLibrarys(llvm::StringRef name, SourceLocation at, const SourceManager& sources) {
  if (name.contains('_') && name.upper() == name) return false;
  for (; at.isValid() && sources.isInSystemHeader(at); at = sources.getIncludeLoc(sources.getFileID(at)))
    if (isStandardHeader(sources.getFilename(at))) return false;
  return true;
}

}  // namespace

Array definedMacros(Preprocessor& preprocessor) {
  const SourceManager& sources = preprocessor.getSourceManager();
  std::vector<std::string> names;
  for (const auto& entry : preprocessor.macros()) {
    const llvm::StringRef name = entry.first->getName();
    const MacroInfo* macro = name.take_front(2) == "__" ? nullptr : preprocessor.getMacroInfo(entry.first);
    if (macro && (!sources.isInSystemHeader(macro->getDefinitionLoc()) ||
                  isCarelessLibrarys(name, macro->getDefinitionLoc(), sources)))
      names.push_back(name.str());
  }
  llvm::sort(names);
  return Array(names);
}

}  // namespace gradsmith
