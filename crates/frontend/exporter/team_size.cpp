#include "team_size.h"

#include "clang/AST/ExprCXX.h"
#include "clang/AST/ExprOpenMP.h"

namespace gradsmith {
namespace {

using namespace clang;

// The statements that it is made of. A directive's captures and clauses are not among them.
llvm::SmallVector<const Stmt*> partsOfStatement(const Stmt* stmt) {
  llvm::SmallVector<const Stmt*> parts;
  if (const auto* directive = dyn_cast<OMPExecutableDirective>(stmt)) {
    if (directive->hasAssociatedStmt()) parts.push_back(directive->getRawStmt());
    return parts;
  }
  llvm::copy_if(stmt->children(), std::back_inserter(parts), [](const Stmt* child) { return child; });
  return parts;
}

// The name of the variable that a place is, or is an element of.
const DeclRefExpr* nameOfPlace(const Expr* place) {
  place = place->IgnoreParenImpCasts();
  if (const auto* element = dyn_cast<ArraySubscriptExpr>(place)) return nameOfPlace(element->getBase());
  if (const auto* call = dyn_cast<CXXOperatorCallExpr>(place); call && call->getOperator() == OO_Subscript)
    return nameOfPlace(call->getArg(0));
  return dyn_cast<DeclRefExpr>(place);
}

const BinaryOperator* asAddition(const Stmt* stmt) {
  const auto* expr = dyn_cast<Expr>(stmt);
  const auto* binary = expr ? dyn_cast<BinaryOperator>(expr->IgnoreImplicit()) : nullptr;
  return binary && llvm::is_contained({BO_AddAssign, BO_SubAssign}, binary->getOpcode()) ? binary : nullptr;
}

class TeamSizeCheck {
 public:
  TeamSizeCheck(const OMPExecutableDirective* region, const ASTContext& context) : context(context) {
    for (const auto* clause : region->getClausesOfKind<OMPReductionClause>())
      for (const Stmt* item : clause->children()) noteReduced(item);
    const Stmt* body = region->getRawStmt();
    found = inEveryThread(body);
    if (!found) found = misuseOfSums(body, false);
  }

  const Stmt* found;

 private:
  void noteReduced(const Stmt* item) {
    const auto* name = dyn_cast<DeclRefExpr>(item);
    if (name) reduced.insert(name->getDecl());
    // An array section names its array first.
    if (!name && !item->children().empty()) noteReduced(*item->child_begin());
  }

  static bool isSharedOut(const Stmt* stmt) {
    return isa<OMPForDirective, OMPForSimdDirective, OMPSingleDirective, OMPMasterDirective,
               OMPSectionsDirective>(stmt);
  }

  bool isZero(const Expr* init) const {
    init = init->IgnoreImplicit();
    if (const auto* list = dyn_cast<InitListExpr>(init))
      return llvm::all_of(list->inits(), [&](const Expr* element) { return isZero(element); });
    if (const auto* made = dyn_cast<CXXConstructExpr>(init)) {
      const CXXRecordDecl* record = made->getConstructor()->getParent();
      const auto isFiller = [&](const Expr* arg) { return isa<CXXDefaultArgExpr>(arg) || isZero(arg); };
      return record->isInStdNamespace() && record->getName() == "vector" && made->getNumArgs() > 0 &&
             made->getArg(0)->getType()->isIntegerType() &&
             llvm::all_of(llvm::drop_begin(made->arguments()), isFiller);
    }
    Expr::EvalResult result;
    return isa<ImplicitValueInitExpr>(init) ||
           (init->EvaluateAsRValue(result, context) &&
            (result.Val.isInt() ? result.Val.getInt().isZero()
                                : result.Val.isFloat() && result.Val.getFloat().isZero()));
  }

  const Stmt* inEveryThread(const Stmt* stmt) {
    if (isSharedOut(stmt)) return nullptr;
    if (isa<OMPCriticalDirective, OMPAtomicDirective>(stmt))
      return inMerge(cast<OMPExecutableDirective>(stmt)->getRawStmt());
    if (const auto* declarations = dyn_cast<DeclStmt>(stmt))
      for (const Decl* decl : declarations->decls())
        if (const auto* variable = dyn_cast<VarDecl>(decl);
            variable && variable->hasLocalStorage() && !variable->getType()->isPointerType() &&
            variable->hasInit() && isZero(variable->getInit()))
          zeroed.insert(variable);
    if (const BinaryOperator* addition = asAddition(stmt))
      if (const DeclRefExpr* total = nameOfPlace(addition->getLHS());
          total && reduced.count(total->getDecl()))
        return inMerge(stmt);
    if (const auto* name = dyn_cast<DeclRefExpr>(stmt)) {
      const ValueDecl* decl = name->getDecl();
      const bool asksWhoItIs = decl->getIdentifier() && (decl->getName() == "omp_get_thread_num" ||
                                                         decl->getName() == "omp_get_num_threads");
      if (asksWhoItIs || reduced.count(decl)) return stmt;
    }
    for (const Stmt* part : partsOfStatement(stmt))
      if (const Stmt* dependence = inEveryThread(part)) return dependence;
    return nullptr;
  }

  const Stmt* inMerge(const Stmt* stmt) {
    if (const auto* loop = dyn_cast<ForStmt>(stmt))
      return isa_and_nonnull<DeclStmt>(loop->getInit()) ? inMerge(loop->getBody()) : stmt;
    if (isa<CompoundStmt>(stmt)) {
      for (const Stmt* part : stmt->children())
        if (const Stmt* dependence = inMerge(part)) return dependence;
      return nullptr;
    }
    const BinaryOperator* addition = asAddition(stmt);
    const DeclRefExpr* sum = addition ? nameOfPlace(addition->getRHS()) : nullptr;
    if (!sum || !zeroed.count(sum->getDecl())) return stmt;
    sums.insert(sum->getDecl());
    proper.insert(sum);
    return nullptr;
  }

  // A partial sum may be added to where the work is shared out, and merged. Nothing else may see it.
  const Stmt* misuseOfSums(const Stmt* stmt, bool isShared) {
    if (const BinaryOperator* addition = asAddition(stmt); addition && isShared)
      proper.insert(nameOfPlace(addition->getLHS()));
    if (const auto* name = dyn_cast<DeclRefExpr>(stmt);
        name && sums.count(name->getDecl()) && !proper.count(name))
      return stmt;
    for (const Stmt* part : partsOfStatement(stmt))
      if (const Stmt* misuse = misuseOfSums(part, isShared || isSharedOut(stmt))) return misuse;
    return nullptr;
  }

  const ASTContext& context;
  llvm::DenseSet<const ValueDecl*> reduced, zeroed, sums;
  llvm::DenseSet<const DeclRefExpr*> proper;
};

}  // namespace

const Stmt* dependenceOnTeamSize(const OMPExecutableDirective* region, const ASTContext& context) {
  return TeamSizeCheck(region, context).found;
}

}  // namespace gradsmith
