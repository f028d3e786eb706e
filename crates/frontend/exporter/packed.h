// Parts of the tree that are kept as text. LLVM takes 4 KiB for each JSON object, so a function of 20,000
// statements would otherwise need 6 GiB.
#pragma once

#include "llvm/Support/JSON.h"

namespace gradsmith {

llvm::json::Value packed(const llvm::json::Value& part);

// With the packed parts in their places.
void writeJson(llvm::raw_ostream& out, const llvm::json::Value& whole);

}  // namespace gradsmith
