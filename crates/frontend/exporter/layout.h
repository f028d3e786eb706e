// Where functions stand in the text, for telling which of its conditionals and macros they depend on.
#pragma once

#include "exporter.h"

namespace gradsmith {

// The fields of `TextLayout` in ../src/exporter.rs, but for the differences.
Object exportLayout(const Tables& tables, const Survey& found);

// Those that are built in, or that a header defines which is no file of the program's.
Array implementationsMacros(Preprocessor& preprocessor);

}  // namespace gradsmith
