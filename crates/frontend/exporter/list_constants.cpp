#include "list_constants.h"

#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

namespace gradsmith {
namespace {

using Constant = std::optional<int64_t>;

Constant integerOf(const NamedDecl* decl) {
  if (const auto* enumerator = dyn_cast<EnumConstantDecl>(decl))
    return enumerator->getInitVal().getExtValue();
  const auto* variable = dyn_cast<VarDecl>(decl);
  if (variable) variable->getAnyInitializer(variable);
  if (!variable || !variable->getType()->isIntegralOrEnumerationType() ||
      !variable->isUsableInConstantExpressions(decl->getASTContext()))
    return std::nullopt;
  const APValue* value = variable->evaluateValue();
  return value && value->isInt() ? Constant(value->getInt().getExtValue()) : std::nullopt;
}

Constant templateArgument(llvm::StringRef name, const DeclContext* scope) {
  const TemplateParameterList* parameters = nullptr;
  const TemplateArgumentList* arguments = nullptr;
  if (const auto* function = dyn_cast<FunctionDecl>(scope); function && function->getPrimaryTemplate()) {
    parameters = function->getPrimaryTemplate()->getTemplateParameters();
    arguments = function->getTemplateSpecializationArgs();
  } else if (const auto* record = dyn_cast<ClassTemplateSpecializationDecl>(scope);
             record && !record->isExplicitSpecialization()) {
    const auto* partial =
        dyn_cast<ClassTemplatePartialSpecializationDecl*>(record->getSpecializedTemplateOrPartial());
    parameters = partial ? partial->getTemplateParameters()
                         : record->getSpecializedTemplate()->getTemplateParameters();
    arguments = &record->getTemplateInstantiationArgs();
  }
  for (unsigned index = 0; parameters && index != std::min(parameters->size(), arguments->size()); ++index)
    if (parameters->getParam(index)->getName() == name &&
        arguments->get(index).getKind() == TemplateArgument::Integral)
      return arguments->get(index).getAsIntegral().getExtValue();
  return std::nullopt;
}

// In a function, the last that is declared before `place`.
const NamedDecl* declaredIn(const DeclContext* scope, llvm::StringRef name, SourceLocation place) {
  ASTContext& context = scope->getParentASTContext();
  const NamedDecl* found = nullptr;
  if (!scope->isFunctionOrMethod()) {
    const auto all = scope->getRedeclContext()->lookup(&context.Idents.get(name));
    return all.empty() ? nullptr : all.front()->getUnderlyingDecl();
  }
  for (const Decl* decl : scope->decls())
    if (const auto* named = dyn_cast<NamedDecl>(decl);
        named && named->getIdentifier() && named->getName() == name &&
        context.getSourceManager().isBeforeInTranslationUnit(named->getLocation(), place))
      found = named;
  return found;
}

// Sets `is_found` if some scope declares the name, be it no constant.
Constant lookUp(llvm::StringRef qualified, const DeclContext* scope, SourceLocation place, bool& isFound) {
  auto [name, rest] = qualified.split("::");
  for (; scope; scope = scope->getParent()) {
    const NamedDecl* decl = declaredIn(scope, name, place);
    for (; decl && !rest.empty();
         decl = isa<DeclContext>(decl) ? declaredIn(cast<DeclContext>(decl), name, place) : nullptr) {
      std::tie(name, rest) = rest.split("::");
      if (const auto* alias = dyn_cast<TypedefNameDecl>(decl);
          alias && alias->getUnderlyingType()->getAsTagDecl())
        decl = alias->getUnderlyingType()->getAsTagDecl();
    }
    const Constant value = decl ? integerOf(decl) : templateArgument(qualified, scope);
    if ((isFound = decl || value)) return value;
    std::tie(name, rest) = qualified.split("::");
  }
  return std::nullopt;
}

// One that stands for a number, with or without parentheses.
Constant macroValue(llvm::StringRef name, SourceLocation place, Preprocessor& preprocessor) {
  const MacroInfo* macro =
      preprocessor
          .getMacroDefinitionAtLoc(preprocessor.getIdentifierInfo(name),
                                   preprocessor.getSourceManager().getExpansionLoc(place))
          .getMacroInfo();
  std::string digits;
  for (const Token& token : macro ? macro->tokens() : llvm::ArrayRef<Token>())
    digits += preprocessor.getSpelling(token);
  int64_t value = 0;
  return llvm::StringRef(digits).trim("()").rtrim("uUlL").getAsInteger(0, value) ? std::nullopt
                                                                                 : Constant(value);
}

}  // namespace

Array listConstants(llvm::StringRef list, const FunctionDecl* function, SourceLocation place,
                    const FunctionDecl* around, Sema& sema) {
  static const llvm::Regex qualified("[A-Za-z_][A-Za-z_0-9]*(::[A-Za-z_][A-Za-z_0-9]*)*");
  Array constants;
  llvm::SmallVector<llvm::StringRef> found;
  for (list = list.substr(list.find('[')); qualified.match(list, &found);
       list = list.substr(found[0].end() - list.begin())) {
    Constant value = macroValue(found[0], place, sema.getPreprocessor());
    bool isFound = value.has_value();
    for (const DeclContext* scope : {around, function})
      if (!isFound && scope) value = lookUp(found[0], scope, place, isFound);
    if (value) constants.push_back(Array{text(found[0]), *value});
  }
  return constants;
}

}  // namespace gradsmith
