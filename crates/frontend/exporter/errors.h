// Clang's errors as data, beside the text that it prints for the user. ../src/exporter/errors.rs reads them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "clang/Basic/FileManager.h"
#include "clang/Frontend/FrontendAction.h"
#include "llvm/Support/JSON.h"

namespace gradsmith {

// Whether the action succeeded. What only the driver finds wrong is recorded, but is no failure.
bool runRecordingErrors(const std::vector<std::string>& command,
                        std::unique_ptr<clang::FrontendAction> action, clang::FileManager& files,
                        llvm::json::Array& errors);

}  // namespace gradsmith
