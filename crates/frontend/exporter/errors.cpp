#include "errors.h"

#include "clang/Basic/DiagnosticDriver.h"
#include "clang/Frontend/CompilerInvocation.h"
#include "clang/Frontend/TextDiagnosticPrinter.h"
#include "clang/Tooling/Tooling.h"
#include "exporter.h"

namespace gradsmith {
namespace {

Json argumentOf(const Diagnostic& error, unsigned index) {
  switch (error.getArgKind(index)) {
    case DiagnosticsEngine::ak_std_string:
      return text(error.getArgStdStr(index));
    case DiagnosticsEngine::ak_c_string:
      return text(llvm::StringRef(error.getArgCStr(index)));
    default:
      return "";
  }
}

// The part of the command line that Clang does not know, if that is what the error is about.
Json unknownFlagOf(const Diagnostic& error) {
  switch (error.getID()) {
    case diag::err_drv_unknown_argument:
    case diag::err_drv_unknown_argument_with_suggestion:
    case diag::err_drv_unsupported_opt:
    case diag::err_drv_unsupported_opt_with_suggestion:
    case diag::err_drv_unsupported_opt_for_target:
      return tagged("Whole", argumentOf(error, 0));
    case diag::err_drv_unsupported_option_argument:
#if CLANG_VERSION_MAJOR >= 19
    case diag::err_drv_unsupported_option_argument_for_target:
#endif
      return tagged("Value", Object{{"option", argumentOf(error, 0)}, {"value", argumentOf(error, 1)}});
    case diag::err_target_unknown_cpu:
      return tagged("Cpu", argumentOf(error, 0));
    case diag::err_target_unknown_abi:
      return tagged("Abi", argumentOf(error, 0));
    default:
      return nullptr;
  }
}

Json locationOf(const Diagnostic& error) {
  if (error.getLocation().isInvalid() || !error.hasSourceManager()) return nullptr;
  const SourceManager& sources = error.getSourceManager();
  const PresumedLoc at = sources.getPresumedLoc(sources.getFileLoc(error.getLocation()));
  if (at.isInvalid()) return nullptr;
  return Object{
      {"file", text(llvm::StringRef(at.getFilename()))}, {"line", at.getLine()}, {"column", at.getColumn()}};
}

Json messageOf(const Diagnostic& error) {
  llvm::SmallString<128> message;
  error.FormatDiagnostic(message);
  const llvm::StringRef warning =
      error.getDiags()->getDiagnosticIDs()->getWarningOptionForDiag(error.getID());
  if (!warning.empty()) message.append({" [-W", warning, "]"});
  return text(message.str());
}

class RecordingPrinter : public TextDiagnosticPrinter {
 public:
  RecordingPrinter(DiagnosticOptions& style, Array& errors)
#if CLANG_VERSION_MAJOR >= 21
      : TextDiagnosticPrinter(llvm::errs(), style),
#else
      : TextDiagnosticPrinter(llvm::errs(), &style),
#endif
        errors(errors) {
  }

  void HandleDiagnostic(DiagnosticsEngine::Level level, const Diagnostic& diagnostic) override {
    TextDiagnosticPrinter::HandleDiagnostic(level, diagnostic);
    if (level == DiagnosticsEngine::Note && !errors.empty() && diagnostic.getLocation().isValid() &&
        diagnostic.getSourceManager()
            .getFilename(diagnostic.getLocation())
            .ends_with("gradsmith/immediate.h"))
      (*errors.back().getAsObject())["lacks_immediate"] = true;
    if (level < DiagnosticsEngine::Error) return;
    errors.push_back(Object{{"location", locationOf(diagnostic)},
                            {"is_fatal", level == DiagnosticsEngine::Fatal},
                            {"message", messageOf(diagnostic)},
                            {"unknown_flag", unknownFlagOf(diagnostic)}});
  }

 private:
  Array& errors;
};

// Gives the parse a printer of its own. It fails if its printer has seen an error, so it cannot share the
// driver's.
class SeparatelyRecorded : public tooling::FrontendActionFactory {
 public:
  SeparatelyRecorded(std::unique_ptr<FrontendAction> action, Array& errors)
      : action(std::move(action)), errors(errors) {}

  std::unique_ptr<FrontendAction> create() override { return std::move(action); }

  bool runInvocation(std::shared_ptr<CompilerInvocation> invocation, FileManager* files,
                     std::shared_ptr<PCHContainerOperations> containers, DiagnosticConsumer*) override {
    RecordingPrinter printer(invocation->getDiagnosticOpts(), errors);
    return FrontendActionFactory::runInvocation(invocation, files, std::move(containers), &printer);
  }

 private:
  std::unique_ptr<FrontendAction> action;
  Array& errors;
};

}  // namespace

bool runRecordingErrors(const std::vector<std::string>& command, std::unique_ptr<FrontendAction> action,
                        FileManager& files, Array& errors) {
  std::vector<const char*> words;
  for (const std::string& word : command) words.push_back(word.c_str());
  // Before Clang 21, the printer frees these options.
  RecordingPrinter driversPrinter(*CreateAndPopulateDiagOpts(words).release(), errors);
  SeparatelyRecorded parse(std::move(action), errors);
  tooling::ToolInvocation invocation(command, &parse, &files, std::make_shared<PCHContainerOperations>());
  invocation.setDiagnosticConsumer(&driversPrinter);
  return invocation.run();
}

}  // namespace gradsmith
