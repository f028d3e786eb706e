// gradsmith-exporter [OPTION...] -- SOURCE CLANG_FLAGS...
// Exits 0 with the inputs and the tree on stdout, or 1 with the errors there and their text on stderr.
#include "clang/AST/ASTConsumer.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendActions.h"
#include "clang/Frontend/MultiplexConsumer.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/Sema.h"
#include "compilers_view.h"
#include "deep_stack.h"
#include "errors.h"
#include "excess.h"
#include "exporter.h"
#include "inputs.h"
#include "layout.h"
#include "macros.h"
#include "packed.h"
#include "pragmas.h"
#include "signatures.h"
#include "stand_ins.h"
#include "waiting.h"

namespace gradsmith {
namespace {

struct Findings {
  llvm::IntrusiveRefCntPtr<RecordingFileSystem> files;
  std::vector<SourceLocation> lineMacros;
  CompilersView view;
  Json tree = nullptr;
  Object layout;
  // Null stands for every file.
  Json linesInUse = nullptr;
};

class LineMacroFinder : public PPCallbacks {
 public:
  LineMacroFinder(const SourceManager& sources, Findings& findings) : sources(sources), findings(findings) {}

  void MacroExpands(const Token& name, const MacroDefinition&, SourceRange, const MacroArgs*) override {
    if (name.getIdentifierInfo()->isStr("__LINE__"))
      findings.lineMacros.push_back(sources.getExpansionLoc(name.getLocation()));
  }

 private:
  const SourceManager& sources;
  Findings& findings;
};

class Consumer : public ASTConsumer {
 public:
  Consumer(CompilerInstance& compiler, Findings& findings) : compiler(compiler), findings(findings) {}

  void HandleTranslationUnit(ASTContext& context) override {
    const DiagnosticsEngine& diagnostics = context.getDiagnostics();
    if (options.onlySignatures || options.onlyImmediates ? diagnostics.hasFatalErrorOccurred()
                                                         : diagnostics.hasErrorOccurred())
      return;
    PrintingPolicy withoutPositions = context.getPrintingPolicy();
    withoutPositions.AnonymousTagLocations = false;
    context.setPrintingPolicy(withoutPositions);

    Tables tables(compiler.getSema());
    Signatures signatures = exportSignatures(tables);
    if (diagnostics.hasErrorOccurred() && !signatures.areUsable && !options.onlyImmediates) return;
    Survey found = options.onlySignatures ? Survey() : survey(context);
    if (options.onlyImmediates) {
      Survey immediates;
      for (const CallExpr* request : found.requests)
        if (isImmediate(request)) immediates.requests.insert(request);
      found = std::move(immediates);
    }
    Array requests = exportRequests(tables, found), definitions = exportDefinitions(tables, found);
    for (Json& library : exportLibraryStandIns(tables)) definitions.push_back(std::move(library));
    Array storedCallables = exportStoredCallables(tables), addressTaken, overrides, unexported;
    // Each may bring functions that make further calls through pointers, or virtual ones.
    for (size_t before = -1; before != tables.exportPending();) {
      before = tables.exportPending();
      addressTaken = exportAddressTaken(tables, found);
      overrides = exportOverrides(tables, found, unexported);
    }
    const SourceManager& sources = context.getSourceManager();
    if (!tables.usesSourceLocation)
      findings.linesInUse = filesWithLinesInUse(findings.lineMacros, tables.exported(), found, sources);
    if (!options.onlySignatures) findings.layout = exportLayout(tables, found);
    Object tree = tables.finish();
    tree["requests"] = std::move(requests);
    tree["signatures"] = std::move(signatures.described);
    tree["definitions"] = std::move(definitions);
    tree["address_taken"] = std::move(addressTaken);
    tree["stored_callables"] = std::move(storedCallables);
    tree["overrides"] = std::move(overrides);
    tree["unexported_methods"] = std::move(unexported);
    tree["signed_overflow_wraps"] = context.getLangOpts().isSignedOverflowDefined();
    tree["any_types_may_alias"] = static_cast<bool>(compiler.getCodeGenOpts().RelaxedAliasing);
    tree["rules"] = ruleNames(context);
    tree["annotations"] = exportAnnotations(tables, found);
    tree["macros"] = definedMacros(compiler.getPreprocessor());
    tree["system_includes"] =
        options.isDetached && context.getLangOpts().CPlusPlus ? systemIncludes(sources) : Array();
    findings.tree = std::move(tree);
  }

 private:
  CompilerInstance& compiler;
  Findings& findings;
};

template <class Base>
class Recording : public Base {
 public:
  explicit Recording(Findings& findings) : findings(findings) {}

 protected:
  bool BeginInvocation(CompilerInstance& compiler) override {
    findings.files->forgetMisses();
    compiler.getFrontendOpts().DisableFree = true;
    compiler.getFrontendOpts().SkipFunctionBodies = options.onlySignatures;
    compiler.getFrontendOpts().OutputFile = options.preambleOutput;
    return true;
  }

  bool BeginSourceFileAction(CompilerInstance& compiler) override {
    compiler.getPreprocessor().addPPCallbacks(
        std::make_unique<LineMacroFinder>(compiler.getSourceManager(), findings));
    followFiles(compiler.getPreprocessor(), findings.view);
    followTokens(compiler, handlePragmas(compiler.getPreprocessor()));
    return Base::BeginSourceFileAction(compiler);
  }

  Findings& findings;
};

class Export : public Recording<ASTFrontendAction> {
  using Recording::Recording;

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler, llvm::StringRef) override {
    return std::make_unique<Consumer>(compiler, findings);
  }

  void ExecuteAction() override {
    if (options.waitsForSave) waitForSave(getCompilerInstance(), *findings.files);
    Recording::ExecuteAction();
  }
};

// Instantiates once what the library's own code needs, which each later parse would do again. The user's
// templates must wait, as the rest of the source may add overloads for them.
class LibraryInstantiator : public ASTConsumer {
 public:
  explicit LibraryInstantiator(CompilerInstance& compiler) : compiler(compiler) {}

  void HandleTranslationUnit(ASTContext& context) override {
    const auto pending = compiler.getSema().PendingInstantiations;
    for (const auto& [decl, use] : pending)
      if (auto* function = dyn_cast<FunctionDecl>(decl);
          function && context.getSourceManager().isInSystemHeader(use))
        compiler.getSema().InstantiateFunctionDefinition(use, function, /*Recursive=*/true);
  }

 private:
  CompilerInstance& compiler;
};

class Precompile : public Recording<GeneratePCHAction> {
  using Recording::Recording;

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler, llvm::StringRef file) override {
    std::vector<std::unique_ptr<ASTConsumer>> consumers;
    consumers.push_back(std::make_unique<LibraryInstantiator>(compiler));
    consumers.push_back(GeneratePCHAction::CreateASTConsumer(compiler, file));
    return consumers.back() ? std::make_unique<MultiplexConsumer>(std::move(consumers)) : nullptr;
  }

  void EndSourceFileAction() override {
    findings.linesInUse =
        filesWithLinesInUse(findings.lineMacros, {}, Survey(), getCompilerInstance().getSourceManager());
  }
};

bool exportSource(const std::string& source, llvm::ArrayRef<char*> flags) {
  Findings findings;
  findings.files = new RecordingFileSystem(source);
  const bool precompiles = !options.preambleOutput.empty();
  // GCC has no limit on brackets, and Clang's own is only 256.
  std::vector<std::string> command = {"clang", "-fsyntax-only",
                                      "-fbracket-depth=" + std::to_string(kDeepestExpression)};
  for (llvm::StringRef flag : flags)
    if (flag.consume_front("--compilers-preprocessor="))
      findings.view.preprocessor = flag.str();
    else if (flag == "--keep-clangs-macros")
      findings.view.isShown = false;
    else
      command.push_back(flag.str());
  if (options.onlyImmediates) command.push_back("-ferror-limit=0");
  command.push_back(precompiles ? findings.files->preamblePath() : source);
  std::unique_ptr<FrontendAction> action = std::make_unique<Export>(findings);
  if (precompiles) action = std::make_unique<Precompile>(findings);
  llvm::IntrusiveRefCntPtr<FileManager> files(new FileManager(FileSystemOptions(), findings.files));
  Array errors;
  if (!runRecordingErrors(command, std::move(action), *files, errors) &&
      !((options.onlySignatures || options.onlyImmediates) && findings.tree != nullptr)) {
    writeJson(llvm::outs(), std::move(errors));
    return false;
  }

  Object inputs = findings.files->describe();
  inputs["lines_in_use"] = std::move(findings.linesInUse);
  Array programFiles;
  for (const std::string& path : findings.view.programFiles)
    programFiles.push_back(text(path == findings.files->preamblePath() ? source : path));
  inputs["program_files"] = std::move(programFiles);
  if (!findings.view.isShown) findings.layout["differences"] = std::move(findings.view.differences);
  writeJson(llvm::outs(), Object{{"inputs", std::move(inputs)},
                                 {"layout", std::move(findings.layout)},
                                 {"tree", std::move(findings.tree)}});
  llvm::outs() << "\n";
  return true;
}

bool readOption(llvm::StringRef word) {
  if (word.consume_front("--want=")) return options.wanted.insert(word), true;
  if (word.consume_front("--seek=")) return options.sought.push_back(word.str()), true;
  if (word == "--only-signatures") return options.onlySignatures = true;
  if (word.consume_front("--preamble-bytes=")) return !word.getAsInteger(10, options.preambleBytes);
  if (word.consume_front("--precompile-to=")) return options.preambleOutput = word.str(), true;
  if (word.consume_front("--stand-ins=")) return options.standIns = word.str(), true;
  if (word == "--only-immediates") return options.onlyImmediates = true;
  if (word.consume_front("--immediates=")) return options.immediates = word.str(), true;
  if (word == "--wait") return options.waitsForSave = true;
  if (word == "--shared-library") return options.isSharedLibrary = true;
  return word == "--detached" && (options.isDetached = true);
}

}  // namespace
}  // namespace gradsmith

int main(int argc, char** argv) {
  llvm::ArrayRef<char*> words(argv + 1, argv + argc);
  while (!words.empty() && gradsmith::readOption(words.front())) words = words.drop_front();
  if (words.size() < 2 || llvm::StringRef(words.front()) != "--") {
    llvm::errs() << "usage: gradsmith-exporter [OPTION...] -- SOURCE CLANG_FLAGS...\n";
    return 2;
  }
  bool parsed = false;
  gradsmith::runOnDeepStack([&] { parsed = gradsmith::exportSource(words[1], words.drop_front(2)); });
  return parsed ? 0 : 1;
}
