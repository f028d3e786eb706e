// The calls of clad::gradient and its kin, and the user's custom rules.
#include "exporter.h"

namespace gradsmith {
namespace {

Array requestedFunctions(const Expr* argument, Tables& tables, const Survey& found) {
  Array functions;
  if (!argument->getType()->isFunctionPointerType()) return functions;
  const auto* name = dyn_cast<DeclRefExpr>(origin(argument));
  if (const auto* function = name ? dyn_cast<FunctionDecl>(name->getDecl()) : nullptr)
    return Array{tables.function(function)};
  for (const FunctionDecl* target : found.addressTaken)
    if (tables.context.hasSameFunctionTypeIgnoringExceptionSpec(target->getType(),
                                                                argument->getType()->getPointeeType()))
      functions.push_back(tables.function(target));
  return functions;
}

void collectRules(const DeclContext* scope, Array& names) {
  for (const Decl* decl : scope->decls()) {
    if (const auto* space = dyn_cast<NamespaceDecl>(decl)) collectRules(space, names);
    if (const FunctionDecl* rule = decl->getAsFunction(); rule && rule->getIdentifier())
      names.push_back(text(rule->getName()));
  }
}

const NamespaceDecl* innerNamespace(const DeclContext* scope, llvm::StringRef name) {
  if (!scope) return nullptr;
  return scope->lookup(&scope->getParentASTContext().Idents.get(name)).find_first<NamespaceDecl>();
}

Json argumentList(const Expr* argument, const ASTContext& context) {
  if (isa<CXXDefaultArgExpr>(argument)) return "All";
  if (const auto* converted = dyn_cast<CXXConstructExpr>(argument->IgnoreImplicit()))
    return converted->getNumArgs() == 0 ? "All" : argumentList(converted->getArg(0), context);
  if (const auto* literal = dyn_cast<StringLiteral>(origin(argument));
      literal && literal->getCharByteWidth() == 1)
    return tagged("Text", text(literal->getString()));
  Expr::EvalResult index;
  if (argument->getType()->isIntegralOrEnumerationType() && argument->EvaluateAsInt(index, context))
    return tagged("Index", index.Val.getInt().getExtValue());
  return "NotConstant";
}

int64_t optionBits(const FunctionDecl* request) {
  int64_t bits = 0;
  const TemplateArgument& first = request->getTemplateSpecializationArgs()->get(0);
  if (first.getKind() == TemplateArgument::Pack)
    for (const TemplateArgument& option : first.pack_elements()) bits |= option.getAsIntegral().getExtValue();
  return bits;
}

}  // namespace

Array ruleNames(const ASTContext& context) {
  Array names;
  if (!context.getLangOpts().CPlusPlus) return names;
  if (const NamespaceDecl* rules =
          innerNamespace(innerNamespace(context.getTranslationUnitDecl(), "clad"), "custom_derivatives"))
    for (const NamespaceDecl* part : rules->redecls()) collectRules(part, names);
  return names;
}

Array exportRequests(Tables& tables, const Survey& found) {
  Array requests;
  for (const CallExpr* call : found.requests)
    requests.push_back(Object{{"mode", text(call->getDirectCallee()->getName())},
                              {"options", optionBits(call->getDirectCallee())},
                              {"functions", requestedFunctions(call->getArg(0), tables, found)},
                              {"arguments", argumentList(call->getArg(1), tables.context)},
                              {"at", tables.position(call->getBeginLoc())}});
  return requests;
}

}  // namespace gradsmith
