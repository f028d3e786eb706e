#include "waiting.h"

#include <unistd.h>

#include "clang/Frontend/CompilerInstance.h"
#include "clang/Sema/Sema.h"
#include "layout.h"
#include "macros.h"

namespace gradsmith {

void waitForSave(CompilerInstance& compiler, RecordingFileSystem& files) {
  compiler.createSema(TU_Complete, nullptr);
  // Only the loading matters, and not the results.
  Preprocessor& preprocessor = compiler.getPreprocessor();
  definedMacros(preprocessor);
  implementationsMacros(preprocessor);
  survey(compiler.getASTContext());

  char go;
  std::unique_ptr<llvm::MemoryBuffer> text =
      read(STDIN_FILENO, &go, 1) == 1 ? files.readSourceAgain() : nullptr;
  if (!text) _exit(2);
  SourceManager& sources = compiler.getSourceManager();
  sources.overrideFileContents(*sources.getFileEntryRefForID(sources.getMainFileID()), std::move(text));
}

}  // namespace gradsmith
