#include "compilers_view.h"

#include <cstdio>

#include "clang/Lex/HeaderSearch.h"
#include "clang/Lex/HeaderSearchOptions.h"
#include "clang/Lex/MacroArgs.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "provenance.h"
#include "stand_ins.h"

namespace gradsmith {
namespace {

// The compiler's feature tests are given as macros that expand to this one.
constexpr llvm::StringLiteral kAnswer = "__gradsmith_answer";
constexpr llvm::StringLiteral kRuntimeMarker = "// A runtime header of gradsmith.";

bool isFeatureTest(llvm::StringRef name) {
  const bool looksForFile = name.take_front(13) == "__has_include" || name == "__has_embed";
  return !looksForFile &&
         (name.take_front(6) == "__has_" || name.take_front(5) == "__is_" || name == "__building_module");
}

// The toolkit's libraries declare `blockDim` and the like for the host, which is no choice of the program's.
bool isOfCudaToolkit(llvm::StringRef path) {
  const llvm::StringRef name = llvm::sys::path::filename(path);
  return (name.take_front(5) == "cuda_" || name.take_front(6) == "curand") &&
         llvm::sys::fs::exists(llvm::sys::path::parent_path(path) + "/cuda_runtime.h");
}

// The number that `preprocessor` makes of `question`.
std::optional<std::string> askCompiler(const std::string& preprocessor, const std::string& question) {
  setenv("GRADSMITH_QUESTION", question.c_str(), /*overwrite=*/1);
  const std::string command = "printf '%s\\n' \"$GRADSMITH_QUESTION\" | " + preprocessor + " 2>/dev/null";
  FILE* pipe = popen(command.c_str(), "r");
  if (!pipe) return std::nullopt;
  std::string output;
  for (int byte; (byte = getc(pipe)) != EOF;) output += static_cast<char>(byte);
  // A forced header may come before it.
  const llvm::StringRef all = llvm::StringRef(output).rtrim(), last = all.substr(all.rfind('\n') + 1).trim();
  if (pclose(pipe) != 0 || last.empty() || !llvm::isDigit(last.front())) return std::nullopt;
  return last.str();
}

class MacroSwitch : public PPCallbacks {
 public:
  MacroSwitch(Preprocessor& preprocessor, CompilersView& view)
      : preprocessor(preprocessor), sources(preprocessor.getSourceManager()), view(view) {}

  void FileChanged(SourceLocation location, FileChangeReason reason, SrcMgr::CharacteristicKind,
                   FileID) override {
    if (reason != EnterFile && reason != ExitFile) return;
    location = sources.getExpansionLoc(location);
    const bool isProgram = isInProgramFile(location, sources);
    if (isProgram) view.programFiles.insert(sources.getFilename(location).str());
    // The source is entered before anything is predefined, and again after that.
    if (std::exchange(hasStarted, true)) switchTo(isProgram, location);
  }

  void EndOfMainFile() override {
    const SourceLocation end = sources.getLocForEndOfFile(sources.getMainFileID());
    switchTo(false, end);
    const auto isRedefined = [](const Macro& macro) { return macro.hidden != macro.compilers; };
    if (!options.preambleOutput.empty() && llvm::any_of(macros, isRedefined))
      report(end, "a precompiled header cannot keep a change to the compiler's macros");
  }

  void MacroExpands(const Token& name, const MacroDefinition& definition, SourceRange,
                    const MacroArgs* arguments) override {
    const MacroInfo* macro = definition.getMacroInfo();
    if (!isInProgram || !macro->isFunctionLike() || macro->getNumTokens() != 1) return;
    const IdentifierInfo* body = macro->getReplacementToken(0).getIdentifierInfo();
    if (!body || body->getName() != kAnswer) return;
    // Of a directive among another macro's arguments, Clang tells only afterwards.
    if (!arguments) return report(name.getLocation(), "this test cannot be put to the compiler");

    std::string question = name.getIdentifierInfo()->getName().str() + "(";
    for (const Token* token = arguments->getUnexpArgument(0); token->isNot(tok::eof); ++token)
      question += (token->hasLeadingSpace() ? " " : "") + preprocessor.getSpelling(*token);
    Token number;
    number.startToken();
    number.setKind(tok::numeric_constant);
    preprocessor.CreateString(answerTo(question + ")", name.getLocation()), number);
    MacroInfo* answer = preprocessor.AllocateMacroInfo(number.getLocation());
    answer->setDefinitionEndLoc(number.getLocation());
    answer->setTokens(number, preprocessor.getPreprocessorAllocator());
    preprocessor.appendDefMacroDirective(preprocessor.getIdentifierInfo(kAnswer), answer);
  }

  // Clang's own folder stands in for the compiler's, and has other headers.
  void HasInclude(SourceLocation location, llvm::StringRef name, bool, OptionalFileEntryRef file,
                  SrcMgr::CharacteristicKind) override {
    const std::string& own = preprocessor.getHeaderSearchInfo().getHeaderSearchOpts().ResourceDir;
    if (!isInProgram || view.preprocessor.empty() || !file || file->getName().take_front(own.size()) != own)
      return;
    if (answerTo("#if __has_include(<" + name.str() + ">)\n1\n#else\n0\n#endif", location) == "1") return;
    view.differences.push_back(Array{"__has_include", true});
    if (view.isShown) report(location, "the compiler lacks this header, which Clang has");
  }

 private:
  struct Macro {
    IdentifierInfo* name;
    // Null stands for none.
    MacroInfo* compilers;
    // The definition that is not in force.
    MacroInfo* hidden;
  };

  void switchTo(bool isProgram, SourceLocation at) {
    if (std::exchange(isInProgram, isProgram) == isProgram || view.preprocessor.empty()) return;
    if (!std::exchange(hasCompared, true)) compareMacros();
    if (!view.isShown) return;
    for (Macro& macro : macros) {
      MacroInfo* shown = std::exchange(macro.hidden, preprocessor.getMacroInfo(macro.name));
      if (shown)
        preprocessor.appendDefMacroDirective(macro.name, shown, at);
      else if (macro.hidden)
        preprocessor.appendMacroDirective(
            macro.name, new (preprocessor.getPreprocessorAllocator()) UndefMacroDirective(at));
    }
  }

  void compareMacros() {
    std::set<llvm::StringRef> names, defined;
    for (const auto& entry : preprocessor.macros()) defined.insert(entry.first->getName());
    for (llvm::StringRef name : defined) {
      const MacroInfo* macro = preprocessor.getMacroInfo(preprocessor.getIdentifierInfo(name));
      if (!macro || name == kAnswer) continue;
      if (name.consume_front(kCompilersPrefix) ||
          (macro->isBuiltinMacro() ? isFeatureTest(name)
                                   : sources.isWrittenInBuiltinFile(macro->getDefinitionLoc())))
        names.insert(name);
    }
    for (llvm::StringRef name : names) {
      IdentifierInfo* identifier = preprocessor.getIdentifierInfo(name);
      const MacroInfo* clangs = preprocessor.getMacroInfo(identifier);
      MacroInfo* compilers =
          preprocessor.getMacroInfo(preprocessor.getIdentifierInfo((kCompilersPrefix + name).str()));
      if (clangs && compilers && clangs->isIdenticalTo(*compilers, preprocessor, /*Syntactically=*/true))
        continue;
      macros.push_back({identifier, compilers, compilers});
      view.differences.push_back(Array{text(name), clangs && compilers});
    }
  }

  const std::string& answerTo(const std::string& question, SourceLocation at) {
    const auto [entry, isNew] = answers.try_emplace(question, "0");
    if (!isNew) return entry->second;
    if (const auto answer = askCompiler(view.preprocessor, question))
      entry->second = *answer;
    else
      report(at, "the compiler gives no answer to this test");
    return entry->second;
  }

  void report(SourceLocation at, llvm::StringRef message) {
    DiagnosticsEngine& diagnostics = preprocessor.getDiagnostics();
    diagnostics.Report(at, diagnostics.getCustomDiagID(DiagnosticsEngine::Error, "%0")) << message;
  }

  Preprocessor& preprocessor;
  const SourceManager& sources;
  CompilersView& view;
  std::vector<Macro> macros;
  llvm::StringMap<std::string> answers;
  bool hasStarted = false, hasCompared = false, isInProgram = false;
};

}  // namespace

void followFiles(Preprocessor& preprocessor, CompilersView& view) {
  preprocessor.addPPCallbacks(std::make_unique<MacroSwitch>(preprocessor, view));
}

bool isInProgramFile(SourceLocation location, const SourceManager& sources) {
  const llvm::StringRef path = sources.getFilename(location);
  if (path.empty() || isStandInFile(path) || isStandard(location, sources) || isOfCudaToolkit(path))
    return false;
  if (sources.isInSystemHeader(location) && path.contains("Eigen/")) return false;
  const bool mayBeOurs = path.contains("clad/") || path.contains("gradsmith/");
  return !mayBeOurs || sources.getBufferData(sources.getFileID(location)).take_front(kRuntimeMarker.size()) !=
                           kRuntimeMarker;
}

}  // namespace gradsmith
