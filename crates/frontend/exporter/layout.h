// Where functions stand in the text, for telling which of its conditionals and macros they depend on.
#pragma once

#include "exporter.h"

namespace gradsmith {

// The fields of `TextLayout` in ../src/exporter.rs, but for the differences.
Object exportLayout(const Tables& tables, const Survey& found);

}  // namespace gradsmith
