// For watch mode: an exporter that starts before the save which it is to answer.
#pragma once

#include "inputs.h"

namespace clang {
class CompilerInstance;
}

namespace gradsmith {

// Loads what any parse needs of the precompiled preamble, waits for a byte on stdin, and then reads the
// source anew. It ends the process if stdin closes first, or the source cannot be taken.
void waitForSave(clang::CompilerInstance& compiler, RecordingFileSystem& files);

}  // namespace gradsmith
