// Finds the calls of clad::gradient and its kin, and the functions whose address the source takes.
#include "clang/AST/RecursiveASTVisitor.h"
#include "exporter.h"

namespace gradsmith {
namespace {

bool isRequest(const FunctionDecl* callee) {
  const auto* space = dyn_cast<NamespaceDecl>(callee->getDeclContext());
  return space && space->getName() == "clad" && space->getParent()->isTranslationUnit() &&
         callee->getIdentifier() && callee->getPrimaryTemplate() &&
         llvm::is_contained({"gradient", "differentiate", "hessian", "jacobian", "estimate_error"},
                            callee->getName());
}

// The expression without casts and `&`, or what the variable that it names was initialised with.
const Expr* origin(const Expr* expr, int variablesLeft = 8) {
  expr = expr->IgnoreParenCasts();
  if (const auto* defaulted = dyn_cast<CXXDefaultArgExpr>(expr)) return origin(defaulted->getExpr());
  if (const auto* address = dyn_cast<UnaryOperator>(expr); address && address->getOpcode() == UO_AddrOf)
    return origin(address->getSubExpr(), variablesLeft);
  const auto* name = dyn_cast<DeclRefExpr>(expr);
  const auto* variable = name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
  if (variable && !isa<ParmVarDecl>(variable) && variable->getAnyInitializer() && variablesLeft > 0)
    return origin(variable->getAnyInitializer(), variablesLeft - 1);
  return expr;
}

class Finder : public RecursiveASTVisitor<Finder> {
 public:
  explicit Finder(Tables& tables) : tables(tables) {}
  bool shouldVisitTemplateInstantiations() const { return true; }
  bool shouldVisitImplicitCode() const { return true; }

  bool TraverseDecl(Decl* decl) {
    if (!decl || (!isa<TranslationUnitDecl>(decl) && tables.isSystem(decl))) return true;
    const bool outer = inPattern;
    if (isa<FunctionDecl, VarDecl, FieldDecl>(decl)) inPattern = decl->isTemplated();
    RecursiveASTVisitor::TraverseDecl(decl);
    inPattern = outer;
    return true;
  }

  bool VisitCallExpr(CallExpr* call) {
    const FunctionDecl* callee = call->getDirectCallee();
    if (!callee) return true;
    onlyNamed.insert(call->getCallee()->IgnoreParenCasts());
    if (!inPattern && isRequest(callee) && call->getNumArgs() >= 2) {
      requests.insert(call);
      if (call->getArg(0)->IgnoreParenImpCasts()->getType()->isFunctionType())
        onlyNamed.insert(origin(call->getArg(0)));
    }
    return true;
  }

  bool VisitDeclRefExpr(DeclRefExpr* name) {
    const auto* function = dyn_cast<FunctionDecl>(name->getDecl());
    const auto* method = dyn_cast_or_null<CXXMethodDecl>(function);
    if (function && !inPattern && !onlyNamed.contains(name) && (!method || method->isStatic()))
      tables.noteAddressTaken(function);
    return true;
  }

  llvm::SetVector<const CallExpr*> requests;

 private:
  Tables& tables;
  llvm::DenseSet<const Expr*> onlyNamed;
  bool inPattern = false;
};

Array requestedFunctions(const Expr* argument, Tables& tables) {
  Array functions;
  if (!argument->getType()->isFunctionPointerType()) return functions;
  const auto* name = dyn_cast<DeclRefExpr>(origin(argument));
  if (const auto* function = name ? dyn_cast<FunctionDecl>(name->getDecl()) : nullptr)
    return Array{tables.function(function)};
  for (const FunctionDecl* target : tables.possibleTargets(argument->getType()->getPointeeType()))
    functions.push_back(tables.function(target));
  return functions;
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

int64_t options(const FunctionDecl* request) {
  int64_t bits = 0;
  const TemplateArgument& first = request->getTemplateSpecializationArgs()->get(0);
  if (first.getKind() == TemplateArgument::Pack)
    for (const TemplateArgument& option : first.pack_elements()) bits |= option.getAsIntegral().getExtValue();
  return bits;
}

}  // namespace

Array exportRequests(Tables& tables) {
  Finder finder(tables);
  finder.TraverseDecl(tables.context.getTranslationUnitDecl());
  Array requests;
  for (const CallExpr* call : finder.requests)
    requests.push_back(Object{{"mode", text(call->getDirectCallee()->getName())},
                              {"options", options(call->getDirectCallee())},
                              {"functions", requestedFunctions(call->getArg(0), tables)},
                              {"arguments", argumentList(call->getArg(1), tables.context)},
                              {"at", tables.position(call->getBeginLoc())}});
  return requests;
}

}  // namespace gradsmith
