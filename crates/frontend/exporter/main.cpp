// gradsmith-exporter SOURCE CLANG_FLAGS...
// Exits 0 with the tree on stdout, or 1 with Clang's diagnostics on stderr.
#include "clang/AST/ASTConsumer.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Tooling/Tooling.h"
#include "exporter.h"
#include "llvm/Support/thread.h"

namespace gradsmith {
namespace {

// The macros in force at the end of the source, where derivatives will stand.
Array definedMacros(Preprocessor& preprocessor) {
  std::vector<std::string> names;
  for (const auto& entry : preprocessor.macros()) {
    const MacroInfo* macro = preprocessor.getMacroInfo(entry.first);
    if (macro && !preprocessor.getSourceManager().isInSystemHeader(macro->getDefinitionLoc()) &&
        entry.first->getName().substr(0, 2) != "__")
      names.push_back(entry.first->getName().str());
  }
  llvm::sort(names);
  return Array(names);
}

class Consumer : public ASTConsumer {
 public:
  explicit Consumer(CompilerInstance& compiler) : compiler(compiler) {}

  void HandleTranslationUnit(ASTContext& context) override {
    if (context.getDiagnostics().hasErrorOccurred()) return;
    Tables tables(context);
    Array requests = exportRequests(tables);
    Object tree = tables.finish();
    tree["requests"] = std::move(requests);
    tree["macros"] = definedMacros(compiler.getPreprocessor());
    llvm::outs() << Json(std::move(tree)) << "\n";
  }

 private:
  CompilerInstance& compiler;
};

class Action : public ASTFrontendAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler, llvm::StringRef) override {
    return std::make_unique<Consumer>(compiler);
  }
};

bool exportSource(int argc, char** argv) {
  std::vector<std::string> command = {"clang++", "--driver-mode=g++", "-fsyntax-only"};
  command.insert(command.end(), argv + 2, argv + argc);
  command.push_back(argv[1]);
  llvm::IntrusiveRefCntPtr<FileManager> files(new FileManager(FileSystemOptions()));
  return tooling::ToolInvocation(command, std::make_unique<Action>(), files.get()).run();
}

}  // namespace
}  // namespace gradsmith

int main(int argc, char** argv) {
  if (argc < 2) {
    llvm::errs() << "usage: gradsmith-exporter SOURCE CLANG_FLAGS...\n";
    return 2;
  }
  // Generated models have sums of thousands of terms, and the export recurses once for each.
  const std::optional<unsigned> stackBytes = 512u << 20;
  bool parsed = false;
  llvm::thread(stackBytes, [&] { parsed = gradsmith::exportSource(argc, argv); }).join();
  return parsed ? 0 : 1;
}
