// What a pragma says is kept as a macro that is defined at the place it applies to, because macros are
// carried over from a precompiled preamble and a handler's own state is not.
#include "pragmas.h"

#include "clang/Lex/Pragma.h"
#include "exporter.h"

namespace gradsmith {
namespace {

IdentifierInfo* markName(llvm::StringRef kind, size_t number, Preprocessor& preprocessor) {
  return preprocessor.getIdentifierInfo("__gradsmith_" + kind.str() + "_" + std::to_string(number));
}

// In the order of the translation unit.
std::vector<SourceLocation> marks(llvm::StringRef kind, Preprocessor& preprocessor) {
  std::vector<SourceLocation> found;
  while (const MacroInfo* mark = preprocessor.getMacroInfo(markName(kind, found.size(), preprocessor)))
    found.push_back(mark->getDefinitionLoc());
  return found;
}

void addMark(llvm::StringRef kind, SourceLocation at, Preprocessor& preprocessor) {
  MacroInfo* mark = preprocessor.AllocateMacroInfo(at);
  mark->setDefinitionEndLoc(at);
  preprocessor.appendDefMacroDirective(markName(kind, marks(kind, preprocessor).size(), preprocessor), mark);
}

class CladPragma : public PragmaHandler {
 public:
  explicit CladPragma(Preprocessor& preprocessor) : PragmaHandler("clad"), preprocessor(preprocessor) {}

  void HandlePragma(Preprocessor&, PragmaIntroducer introducer, Token& token) override {
    std::string words;
    for (preprocessor.LexUnexpandedToken(token); token.isNot(tok::eod);
         preprocessor.LexUnexpandedToken(token))
      words += (words.empty() ? "" : " ") + preprocessor.getSpelling(token);
    if (words == "checkpoint loop")
      awaitingLoop = introducer.Loc;
    else if (words == "ON" || words == "DEFAULT" || words == "OFF")
      addMark(words == "OFF" ? "off" : "on", introducer.Loc, preprocessor);
    else
      report(introducer.Loc, "`#pragma clad` takes `ON`, `OFF`, `DEFAULT` or `checkpoint loop`");
  }

  // Other pragmas on the loop may stand between. They reach the parser as annotations.
  void see(const Token& token) {
    if (awaitingLoop.isInvalid()) return;
    if (token.isOneOf(tok::annot_pragma_openmp, tok::annot_pragma_openmp_end))
      isInDirective = token.is(tok::annot_pragma_openmp);
    if (isInDirective || token.isAnnotation()) return;
    const SourceLocation pragma = std::exchange(awaitingLoop, SourceLocation());
    if (token.isOneOf(tok::kw_for, tok::kw_while, tok::kw_do))
      addMark("checkpoint", token.getLocation(), preprocessor);
    else
      report(pragma, "`#pragma clad checkpoint loop` must stand directly before `for`, `while` or `do`");
  }

 private:
  void report(SourceLocation at, llvm::StringRef message) {
    DiagnosticsEngine& diagnostics = preprocessor.getDiagnostics();
    diagnostics.Report(at, diagnostics.getCustomDiagID(DiagnosticsEngine::Error, "%0")) << message;
  }

  Preprocessor& preprocessor;
  SourceLocation awaitingLoop;
  bool isInDirective = false;
};

}  // namespace

std::function<void(const Token&)> handlePragmas(Preprocessor& preprocessor) {
  auto* handler = new CladPragma(preprocessor);
  preprocessor.AddPragmaHandler(handler);
  return [handler](const Token& token) { handler->see(token); };
}

bool isCheckpointed(const Stmt* loop, Preprocessor& preprocessor) {
  return llvm::is_contained(marks("checkpoint", preprocessor), loop->getBeginLoc());
}

bool isSwitchedOff(const CallExpr* request, Preprocessor& preprocessor) {
  const auto isBefore = [&](SourceLocation one, SourceLocation other) {
    return preprocessor.getSourceManager().isBeforeInTranslationUnit(one, other);
  };
  // The header that declares requests switches them on.
  std::vector<SourceLocation> ons = marks("on", preprocessor);
  ons.push_back(request->getDirectCallee()->getLocation());
  const SourceLocation at = request->getBeginLoc();
  return llvm::any_of(marks("off", preprocessor), [&](SourceLocation off) {
    return isBefore(off, at) &&
           llvm::none_of(ons, [&](SourceLocation on) { return isBefore(off, on) && isBefore(on, at); });
  });
}

}  // namespace gradsmith
