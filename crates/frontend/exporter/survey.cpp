// One walk over the user's code, for its requests, its definitions and the functions whose address it takes.
#include "clang/AST/RecursiveASTVisitor.h"
#include "exporter.h"
#include "llvm/Support/Regex.h"

namespace gradsmith {

bool isRequest(const FunctionDecl* callee) {
  const auto* space = dyn_cast<NamespaceDecl>(callee->getDeclContext());
  if (!space || !space->getParent()->isTranslationUnit() || !callee->getIdentifier() ||
      !callee->getPrimaryTemplate())
    return false;
  if (space->getName() == "gradsmith")
    return llvm::is_contained(
        std::initializer_list<llvm::StringRef>{"value_and_gradient", "jacobian_vector_product",
                                               "vector_jacobian_product", "hessian_vector_product",
                                               "value_gradient_and_hessian_product", "jacobian",
                                               "sparse_jacobian", "sparse_hessian"},
        callee->getName());
  return space->getName() == "clad" &&
         llvm::is_contained(std::initializer_list<llvm::StringRef>{"gradient", "differentiate", "hessian",
                                                                   "jacobian", "estimate_error"},
                            callee->getName());
}

namespace {

bool isNamedAsDerivative(const FunctionDecl* function) {
  static const llvm::Regex suffix("_(grad|d[0-9]*arg|dvec|hessian|jac)");
  return function->getIdentifier() && suffix.match(function->getName());
}

class Surveyor : public RecursiveASTVisitor<Surveyor> {
 public:
  bool shouldVisitTemplateInstantiations() const { return true; }
  bool shouldVisitImplicitCode() const { return true; }

  bool TraverseDecl(Decl* decl) {
    if (!decl || !isWorthSurveying(decl)) return true;
    const bool outer = inPattern;
    if (isa<FunctionDecl, VarDecl, FieldDecl>(decl)) inPattern = decl->isTemplated();
    const FunctionDecl* around = enclosing;
    // A lambda with no attribute of its own runs where the function around it does.
    if (const auto* function = dyn_cast<FunctionDecl>(decl); function && !(around && function->isImplicit()))
      if (const auto* device = function->getAttr<CUDADeviceAttr>();
          !around || !device || !device->isImplicit())
        enclosing = function;
    RecursiveASTVisitor::TraverseDecl(decl);
    enclosing = around;
    inPattern = outer;
    return true;
  }

  bool VisitFunctionDecl(FunctionDecl* function) {
    if (function->doesThisDeclarationHaveABody() && function->getBody())
      found.definitions.push_back(function);
    if (!function->isDefined() && !function->isTemplated() && isNamedAsDerivative(function))
      found.namedDerivatives.insert(function->getCanonicalDecl());
    return true;
  }

  bool VisitNamedDecl(NamedDecl* decl) {
    if (decl->hasAttrs() && !inPattern && !decl->isTemplated() && isNonDifferentiable(decl))
      found.annotated.insert(decl);
    return true;
  }

  bool VisitCXXRecordDecl(CXXRecordDecl* record) {
    if (record->isThisDeclarationADefinition() && !record->isTemplated() && record->isDynamicClass())
      found.dynamicClasses.insert(record);
    return true;
  }

  bool VisitCallExpr(CallExpr* call) {
    const FunctionDecl* callee = call->getDirectCallee();
    if (!callee) return true;
    onlyNamed.insert(call->getCallee()->IgnoreParenCasts());
    if (!inPattern && isRequest(callee) && call->getNumArgs() >= 2) {
      found.requests.insert(call);
      found.requesters.try_emplace(call, enclosing);
      const QualType requested = call->getArg(0)->IgnoreParenImpCasts()->getType();
      if (requested->isFunctionType() ||
          (requested->isMemberFunctionPointerType() && isa<DeclRefExpr>(origin(call->getArg(0), 0))))
        onlyNamed.insert(origin(call->getArg(0)));
    }
    return true;
  }

  bool VisitDeclRefExpr(DeclRefExpr* name) {
    const auto* function = dyn_cast<FunctionDecl>(name->getDecl());
    if (function && !inPattern && !onlyNamed.contains(name))
      found.addressTaken.insert(function->getCanonicalDecl());
    return true;
  }

  Survey found;

 private:
  llvm::DenseSet<const Expr*> onlyNamed;
  const FunctionDecl* enclosing = nullptr;
  bool inPattern = false;
};

}  // namespace

const Expr* origin(const Expr* expr, int variablesLeft) {
  expr = expr->IgnoreParenCasts();
  if (const auto* defaulted = dyn_cast<CXXDefaultArgExpr>(expr)) return origin(defaulted->getExpr());
  if (const auto* address = dyn_cast<UnaryOperator>(expr);
      address && (address->getOpcode() == UO_AddrOf || address->getOpcode() == UO_Deref))
    return origin(address->getSubExpr(), variablesLeft);
  const auto* name = dyn_cast<DeclRefExpr>(expr);
  const auto* variable = name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
  if (variable && !isa<ParmVarDecl>(variable) && variable->getAnyInitializer() && variablesLeft > 0)
    return origin(variable->getAnyInitializer(), variablesLeft - 1);
  return expr;
}

bool isDerivativeOf(const FunctionDecl* derivative, const FunctionDecl* function) {
  const auto hasSameType = [&](const ParmVarDecl* own) {
    const unsigned index = own->getFunctionScopeIndex();
    return index < derivative->getNumParams() &&
           function->getASTContext().hasSameUnqualifiedType(own->getType(),
                                                            derivative->getParamDecl(index)->getType());
  };
  return isNamedAsDerivative(derivative) && derivative->getName().find(ruleStem(function) + "_") == 0 &&
         llvm::all_of(function->parameters(), hasSameType);
}

Survey survey(ASTContext& context) {
  Surveyor surveyor;
  surveyor.TraverseDecl(context.getTranslationUnitDecl());
  return std::move(surveyor.found);
}

}  // namespace gradsmith
