#include "layout.h"

#include "compilers_view.h"

namespace gradsmith {
namespace {

// What such a body says can matter to code that never calls it.
bool isSeenFromOutside(const FunctionDecl* function) {
  return function->isConstexpr() || function->getDeclaredReturnType()->getContainedDeducedType();
}

}  // namespace

Array implementationsMacros(Preprocessor& preprocessor) {
  const SourceManager& sources = preprocessor.getSourceManager();
  const auto isImplementations = [&](SourceLocation at) {
    return at.isInvalid() || (!sources.getFilename(at).empty() && !isInProgramFile(at, sources));
  };
  Array names;
  for (const auto& entry : preprocessor.macros())
    if (const MacroInfo* macro = preprocessor.getMacroInfo(entry.first);
        macro && isImplementations(macro->getDefinitionLoc()))
      names.push_back(text(entry.first->getName()));
  return names;
}

Object exportLayout(const Tables& tables, const Survey& found) {
  const SourceManager& sources = tables.context.getSourceManager();
  Array files, bodies, functions;
  llvm::DenseMap<FileID, int64_t> fileIds;
  const auto span = [&](SourceRange range) -> Json {
    if (range.isInvalid()) return nullptr;
    const CharSourceRange written = sources.getExpansionRange(range);
    const auto [file, begin] = sources.getDecomposedLoc(written.getBegin());
    const auto [lastFile, last] = sources.getDecomposedLoc(written.getEnd());
    const auto [entry, isNew] = fileIds.try_emplace(file, files.size());
    if (isNew) files.push_back(text(sources.getFilename(written.getBegin())));
    return Array{entry->second, begin, (file == lastFile ? last : begin) + 1};
  };

  llvm::DenseSet<SourceLocation> listed;
  for (const FunctionDecl* function : found.definitions) {
    const auto* body = dyn_cast<CompoundStmt>(function->getBody());
    if (body && !function->isImplicit() && !function->isDefaulted() && !isSeenFromOutside(function) &&
        body->getLBracLoc().isValid() && body->getRBracLoc().isValid() && body->getLBracLoc().isFileID() &&
        body->getRBracLoc().isFileID() && listed.insert(body->getLBracLoc()).second)
      bodies.push_back(span(body->getSourceRange()));
  }
  for (const FunctionDecl* function : tables.exported()) {
    if (const FunctionDecl* pattern = function->getTemplateInstantiationPattern()) function = pattern;
    const FunctionDecl* definition = function->getDefinition();
    functions.push_back(span((definition ? definition : function)->getSourceRange()));
  }
  return Object{{"files", std::move(files)},
                {"bodies", std::move(bodies)},
                {"functions", std::move(functions)},
                {"defines_main", llvm::any_of(found.definitions, std::mem_fn(&FunctionDecl::isMain))},
                {"implementations_macros", implementationsMacros(tables.sema.getPreprocessor())}};
}

}  // namespace gradsmith
