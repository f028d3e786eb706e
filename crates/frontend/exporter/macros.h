// The macros that could change the meaning of generated code.
#pragma once

#include "clang/Lex/Preprocessor.h"
#include "exporter.h"

namespace gradsmith {

// Those in force at the end of the source, where derivatives will stand. Sorted.
Array definedMacros(Preprocessor& preprocessor);

}  // namespace gradsmith
