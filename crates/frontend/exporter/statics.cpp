// Proves that a static variable is as good as a constant. C libraries seldom say `const` of their tables.
#include "statics.h"

#include "clang/AST/Attr.h"
#include "clang/AST/RecursiveASTVisitor.h"
#include "clang/Basic/Builtins.h"

namespace gradsmith {
namespace {

class UseIndex : public RecursiveASTVisitor<UseIndex> {
 public:
  // A process reads one source, and most never ask.
  static const UseIndex& of(const ASTContext& context) {
    static const UseIndex index(context);
    return index;
  }

  bool shouldVisitTemplateInstantiations() const { return true; }
  bool shouldVisitImplicitCode() const { return true; }

  bool TraverseDecl(Decl* decl) {
    return !decl || !isWorthSurveying(decl) || RecursiveASTVisitor::TraverseDecl(decl);
  }

  bool VisitStmt(Stmt* stmt) {
    for (const Stmt* child : stmt->children()) parents[child] = stmt;
    const auto* name = dyn_cast<DeclRefExpr>(stmt);
    if (name && name->isNonOdrUse() != NOUR_Unevaluated)
      uses[name->getDecl()->getCanonicalDecl()].push_back(name);
    return true;
  }

  bool VisitVarDecl(VarDecl* variable) {
    if (variable->hasInit() && !isa<ParmVarDecl>(variable)) initialised[variable->getInit()] = variable;
    return true;
  }

  llvm::DenseMap<const Stmt*, const Stmt*> parents;
  llvm::DenseMap<const Stmt*, const VarDecl*> initialised;
  llvm::DenseMap<const Decl*, std::vector<const Expr*>> uses;

 private:
  explicit UseIndex(const ASTContext& context) { TraverseDecl(context.getTranslationUnitDecl()); }
};

bool isOwnVariable(const VarDecl* variable) {
  return isWorthSurveying(variable) && !variable->isStaticDataMember() && !variable->hasAttr<UsedAttr>() &&
         (variable->isLocalVarDeclOrParm() ? !variable->isLocalExternDecl()
                                           : !variable->isExternallyVisible());
}

// Nothing can be changed by way of a constant of such a type.
bool isSelfContained(QualType type) {
  const Type* element = type->getBaseElementTypeUnsafe();
  const RecordDecl* record = element->getAsRecordDecl();
  if (!record) return element->isArithmeticType() || element->isEnumeralType() || element->isVoidType();
  const auto* derived = dyn_cast_or_null<CXXRecordDecl>(record = record->getDefinition());
  const auto isFixed = [](const FieldDecl* one) {
    return !one->isMutable() && isSelfContained(one->getType());
  };
  return record && (!derived || derived->getNumBases() == 0) && llvm::all_of(record->fields(), isFixed);
}

// Follows an address, and every pointer that is read through it, to all their uses.
class ReadOnlyProof {
 public:
  explicit ReadOnlyProof(const ASTContext& context) : context(context), index(UseIndex::of(context)) {}

  // `isGuarded` says that its own storage must not change either, and not only what it points to.
  bool holdsFor(const VarDecl* variable, bool isGuarded) {
    isGuarded |= variable->getType()->isReferenceType();
    if (!seen[isGuarded].insert(variable->getCanonicalDecl()).second) return true;
    return isOwnVariable(variable) && llvm::all_of(index.uses.lookup(variable->getCanonicalDecl()),
                                                   [&](const Expr* use) { return holdsFor(use, isGuarded); });
  }

 private:
  bool holdsFor(const Expr* expr, bool isGuarded) {
    if (expr->isPRValue() && isSelfContained(expr->getType())) return true;
    if (const VarDecl* holder = index.initialised.lookup(expr)) return passesTo(holder, expr);
    const Stmt* user = index.parents.lookup(expr);
    if (!user) return false;
    const auto* outer = dyn_cast<Expr>(user);
    if (!outer) {
      const bool isDiscarded =
          isa<CompoundStmt, IfStmt, ForStmt, WhileStmt, DoStmt, SwitchCase, LabelStmt>(user);
      return isDiscarded ? !isa_and_nonnull<StmtExpr>(index.parents.lookup(user)) : isConstantView(expr);
    }
    if (const auto* conversion = dyn_cast<CastExpr>(outer))
      return conversion->getCastKind() != CK_PointerToIntegral && holdsFor(outer, isGuarded);
    if (isa<ParenExpr, FullExpr, InitListExpr, ConditionalOperator>(outer)) return holdsFor(outer, true);
    if (isa<ArraySubscriptExpr>(outer)) return holdsFor(outer, true);
    if (const auto* member = dyn_cast<MemberExpr>(outer); member && isa<FieldDecl>(member->getMemberDecl()))
      return holdsFor(outer, true);
    if (const auto* unary = dyn_cast<UnaryOperator>(outer))
      return unary->isIncrementDecrementOp() ? !isGuarded && holdsFor(outer, false) : holdsFor(outer, true);
    if (const auto* binary = dyn_cast<BinaryOperator>(outer)) {
      if (!binary->isAssignmentOp()) return holdsFor(outer, true);
      if (binary->getLHS() == expr) return !isGuarded && holdsFor(outer, false);
      const auto* name = dyn_cast<DeclRefExpr>(binary->getLHS()->IgnoreParens());
      const auto* holder = name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
      if (holder && holder->getType()->isReferenceType()) holder = nullptr;
      return passesTo(holder, expr) && holdsFor(outer, false);
    }
    return passesTo(parameterFor(expr, outer), expr);
  }

  static const VarDecl* parameterFor(const Expr* argument, const Expr* user) {
    const auto* call = user->getStmtClass() == Stmt::CallExprClass ? cast<CallExpr>(user) : nullptr;
    const FunctionDecl* callee = call ? call->getDirectCallee() : nullptr;
    if (!callee || !(callee = callee->getDefinition()) || callee->hasAttr<WeakAttr>()) return nullptr;
    for (unsigned position = 0; position < std::min(call->getNumArgs(), callee->getNumParams()); ++position)
      if (call->getArg(position) == argument) return callee->getParamDecl(position);
    return nullptr;
  }

  bool passesTo(const VarDecl* holder, const Expr* expr) {
    return holder && isOwnVariable(holder) ? holdsFor(holder, false) : isConstantView(expr);
  }

  // Code that cannot be seen is trusted not to cast `const` away, as everywhere else.
  bool isConstantView(const Expr* expr) const {
    const QualType viewed = expr->isGLValue() ? expr->getType() : expr->getType()->getPointeeType();
    return !viewed.isNull() && context.getBaseElementType(viewed).isConstQualified() &&
           isSelfContained(viewed);
  }

  const ASTContext& context;
  const UseIndex& index;
  llvm::DenseSet<const Decl*> seen[2];
};

class PurityProof {
 public:
  // Within a callee, locals and parameters depend on nothing but what has been examined.
  bool holdsFor(const Stmt* stmt, bool isInCallee) {
    if (!stmt) return true;
    if (isa<CXXThisExpr>(stmt)) return isInCallee;
    if (isa<LambdaExpr, AsmStmt, CXXNewExpr, CXXBindTemporaryExpr, AtomicExpr>(stmt)) return false;
    if (const auto* defaulted = dyn_cast<CXXDefaultArgExpr>(stmt))
      return holdsFor(defaulted->getExpr(), true);
    if (const auto* defaulted = dyn_cast<CXXDefaultInitExpr>(stmt))
      return holdsFor(defaulted->getExpr(), true);
    const ValueDecl* used = nullptr;
    if (const auto* name = dyn_cast<DeclRefExpr>(stmt)) used = name->getDecl();
    if (const auto* member = dyn_cast<MemberExpr>(stmt)) used = member->getMemberDecl();
    if (const auto* made = dyn_cast<CXXConstructExpr>(stmt)) {
      if (made->getType().isDestructedType()) return false;
      used = made->getConstructor();
    }
    return (!used || holdsFor(used, isInCallee)) &&
           llvm::all_of(stmt->children(), [&](const Stmt* child) { return holdsFor(child, isInCallee); });
  }

 private:
  bool holdsFor(const ValueDecl* decl, bool isInCallee) {
    if (const auto* variable = dyn_cast<VarDecl>(decl)) {
      if (variable->hasLocalStorage())
        return isInCallee || variable->isUsableInConstantExpressions(variable->getASTContext());
      return isSelfContained(variable->getType()) && keepsItsValue(variable);
    }
    const auto* callee = dyn_cast<FunctionDecl>(decl);
    if (!callee) return isInCallee || !isa<BindingDecl>(decl);
    const unsigned builtin = callee->getBuiltinID();
    if (callee->isTrivial() || callee->hasAttr<ConstAttr>() ||
        (callee->isConstexpr() && isStandard(callee)) ||
        (builtin != 0 && callee->getASTContext().BuiltinInfo.isConstWithoutErrnoAndExceptions(builtin)))
      return true;
    const auto* method = dyn_cast<CXXMethodDecl>(callee);
    if (!(callee = callee->getDefinition()) || !callee->getBody() || callee->hasAttr<WeakAttr>() ||
        (method && method->isVirtual()))
      return false;
    if (!seen.insert(callee).second) return true;
    if (const auto* constructor = dyn_cast<CXXConstructorDecl>(callee))
      for (const CXXCtorInitializer* initialiser : constructor->inits())
        if (!holdsFor(initialiser->getInit(), true)) return false;
    return holdsFor(callee->getBody(), true);
  }

  llvm::DenseSet<const Decl*> seen;
};

class SilenceProof {
 public:
  bool holdsFor(const FunctionDecl* function) {
    const FunctionDecl* defined = function->getDefinition();
    if (function->isTrivial() || function->isNoReturn()) return true;
    if (!defined || !defined->getBody() || defined->isExternC()) return onlyManagesMemory(function);
    if (!seen.insert(defined).second) return true;
    const auto* constructor = dyn_cast<CXXConstructorDecl>(defined);
    const auto isSilent = [&](const CXXCtorInitializer* one) { return holdsFor(one->getInit()); };
    if (constructor && !llvm::all_of(constructor->inits(), isSilent)) return false;
    if (const auto* destructor = dyn_cast<CXXDestructorDecl>(defined)) {
      for (const FieldDecl* field : destructor->getParent()->fields())
        if (!holdsForEnd(field->getType())) return false;
      for (const CXXBaseSpecifier& base : destructor->getParent()->bases())
        if (!holdsForEnd(base.getType())) return false;
    }
    return holdsFor(defined->getBody());
  }

 private:
  static bool onlyManagesMemory(const FunctionDecl* function) {
    const std::string written = function->getNameAsString();
    llvm::StringRef name = written;
    return isStandard(function) &&
           (!function->isExternC() || name.consume_front("__builtin_") ||
            llvm::is_contained(
                {"malloc", "calloc", "aligned_alloc", "posix_memalign", "free", "memcpy", "memmove"}, name));
  }

  bool holdsForEnd(QualType type) {
    const CXXRecordDecl* record = type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
    return !record || !record->hasDefinition() || !record->getDestructor() ||
           holdsFor(record->getDestructor());
  }

  bool holdsFor(const Stmt* stmt) {
    if (!stmt || isa<CXXThrowExpr>(stmt)) return true;
    if (const auto* arithmetic = dyn_cast<BinaryOperator>(stmt))
      if (arithmetic->getOpcode() != BO_Assign && arithmetic->getType()->isFloatingType()) return false;
    const ValueDecl* used = nullptr;
    if (const auto* name = dyn_cast<DeclRefExpr>(stmt)) used = name->getDecl();
    if (const auto* member = dyn_cast<MemberExpr>(stmt)) used = member->getMemberDecl();
    if (const auto* made = dyn_cast<CXXConstructExpr>(stmt)) used = made->getConstructor();
    if (const auto* callee = dyn_cast_or_null<FunctionDecl>(used); callee && !holdsFor(callee)) return false;
    if (const auto* variable = dyn_cast_or_null<VarDecl>(used))
      if (variable->hasGlobalStorage() && !isStandard(variable) && !keepsItsValue(variable)) return false;
    return llvm::all_of(stmt->children(), [&](const Stmt* child) { return holdsFor(child); });
  }

  llvm::DenseSet<const Decl*> seen;
};

// One that is not yet made when `variable` is reads as 0 then.
bool namesLaterConstant(const Stmt* stmt, const VarDecl* variable) {
  const auto* name = dyn_cast_or_null<DeclRefExpr>(stmt);
  const auto* other = name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
  if (other) {
    const VarDecl* defined = other->getDefinition();
    return !defined || !variable->getASTContext().getSourceManager().isBeforeInTranslationUnit(
                           defined->getEndLoc(), variable->getLocation());
  }
  return stmt && llvm::any_of(stmt->children(),
                              [&](const Stmt* child) { return namesLaterConstant(child, variable); });
}

}  // namespace

bool isSilent(const FunctionDecl* member) { return SilenceProof().holdsFor(member); }

bool keepsItsValue(const VarDecl* variable) {
  const ASTContext& context = variable->getASTContext();
  const QualType element = context.getBaseElementType(variable->getType());
  const CXXRecordDecl* record = element->getAsCXXRecordDecl();
  if (record && record->hasDefinition() && record->hasMutableFields()) return false;
  if (element.isConstQualified()) return true;
  const bool isPlain = element.isTrivialType(context) && !element.isVolatileQualified();
  return isPlain && isOwnVariable(variable) && ReadOnlyProof(context).holdsFor(variable, true);
}

bool isKnownOnlyTo(const VarDecl* variable, const VarDecl* owner) {
  const UseIndex& index = UseIndex::of(variable->getASTContext());
  const auto isInOwner = [&](const Stmt* use) {
    while (use && !index.initialised.count(use)) use = index.parents.lookup(use);
    return use && declaresSameEntity(index.initialised.lookup(use), owner);
  };
  return isOwnVariable(variable) && llvm::all_of(index.uses.lookup(variable->getCanonicalDecl()), isInOwner);
}

bool isSameEveryTime(const Stmt* stmt) { return PurityProof().holdsFor(stmt, false); }

const Expr* initialiserToRepeat(const VarDecl* variable) {
  const VarDecl* defined = nullptr;
  const Expr* init = variable->getAnyInitializer(defined);
  const QualType type = variable->getType();
  if (!options.isDetached || !init || !variable->isFileVarDecl() || !type.isConstQualified() ||
      type.isVolatileQualified() || !type->isArithmeticType() || defined->hasConstantInitialization() ||
      !variable->getASTContext().getLangOpts().CPlusPlus ||
      variable->getASTContext().GetGVALinkageForVariable(defined) == GVA_StrongExternal)
    return nullptr;
  return isSameEveryTime(init) && !namesLaterConstant(init, defined) ? init : nullptr;
}

bool onlyHandsOutStatic(const FunctionDecl* function) {
  const auto* body = dyn_cast_or_null<CompoundStmt>(function->getBody());
  const QualType result = function->getReturnType();
  if (!body || body->size() != 2 || function->getNumParams() > 0 || function->isCXXInstanceMember() ||
      !(result->isReferenceType() || result->isPointerType()))
    return false;
  const auto* declaration = dyn_cast<DeclStmt>(body->body_front());
  const auto* exit = dyn_cast<ReturnStmt>(body->body_back());
  if (!declaration || !declaration->isSingleDecl() || !exit || !exit->getRetValue()) return false;
  const auto* variable = dyn_cast<VarDecl>(declaration->getSingleDecl());
  const auto* name = dyn_cast<DeclRefExpr>(origin(exit->getRetValue(), 0));
  if (!variable || !name || name->getDecl() != variable || !variable->isStaticLocal() ||
      !variable->hasInit() || variable->hasConstantInitialization())
    return false;
  // What makes the object may be in another source, so only its arguments are examined.
  const Expr* init = variable->getInit()->IgnoreUnlessSpelledInSource();
  const auto areFixed = [](auto arguments) { return llvm::all_of(arguments, isSameEveryTime); };
  if (const auto* made = dyn_cast<CXXConstructExpr>(variable->getInit()->IgnoreImplicit()))
    if (areFixed(made->arguments())) return true;
  const auto* call = init->getStmtClass() == Stmt::CallExprClass ? cast<CallExpr>(init) : nullptr;
  return call && call->getDirectCallee() ? areFixed(call->arguments()) : isSameEveryTime(init);
}

}  // namespace gradsmith
