// The calls of `execute` within differentiated code, where it is sure which request they answer.
#include "exporter.h"

namespace gradsmith {
namespace {

// The request itself, or a variable that has been given its result and no other.
const CallExpr* requestBehind(const Expr* handle, int variablesLeft = 8) {
  handle = handle->IgnoreUnlessSpelledInSource()->IgnoreParenImpCasts();
  if (const auto* call = dyn_cast<CallExpr>(handle))
    return call->getDirectCallee() && isRequest(call->getDirectCallee()) ? call : nullptr;
  const auto* name = dyn_cast<DeclRefExpr>(handle);
  const auto* variable = name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
  if (!variable || isa<ParmVarDecl>(variable) || !variable->getAnyInitializer() || variablesLeft == 0)
    return nullptr;
  const auto mayChangeIt = [](const CXXMethodDecl* method) {
    return method->getOverloadedOperator() == OO_Equal && method->isReferenced();
  };
  const CXXRecordDecl* record = variable->getType().getNonReferenceType()->getAsCXXRecordDecl();
  const bool isFixed =
      variable->getType().isConstQualified() ||
      (record && !variable->isExternallyVisible() && llvm::none_of(record->methods(), mayChangeIt));
  return isFixed ? requestBehind(variable->getAnyInitializer(), variablesLeft - 1) : nullptr;
}

}  // namespace

const CallExpr* requestExecutedBy(const CallExpr* call) {
  const auto* method = dyn_cast<CXXMethodDecl>(call->getDirectCallee());
  const auto* space = method ? dyn_cast<NamespaceDecl>(method->getParent()->getDeclContext()) : nullptr;
  if (!space || space->getName() != "clad" || method->getParent()->getName() != "CladFunction" ||
      (method->getOverloadedOperator() != OO_Call && method->getNameAsString() != "execute"))
    return nullptr;
  const auto* member = dyn_cast<CXXMemberCallExpr>(call);
  const CallExpr* request = requestBehind(member ? member->getImplicitObjectArgument() : call->getArg(0));
  const auto* name = request ? dyn_cast<DeclRefExpr>(origin(request->getArg(0), 0)) : nullptr;
  const auto* function = name ? dyn_cast<FunctionDecl>(name->getDecl()) : nullptr;
  return function && wholeRules(function).empty() ? request : nullptr;
}

}  // namespace gradsmith
