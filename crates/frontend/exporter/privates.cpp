// The clauses of an OpenMP directive that give each thread variables of its own.
#include "clang/AST/DeclOpenMP.h"
#include "clang/AST/ExprOpenMP.h"
#include "exporter.h"

namespace gradsmith {
namespace {

#if CLANG_VERSION_MAJOR >= 19
using Section = ArraySectionExpr;
#else
using Section = OMPArraySectionExpr;
#endif

const VarDecl* namedVariable(const Stmt* item) {
  const auto* expr = dyn_cast_or_null<Expr>(item);
  const auto* name = expr ? dyn_cast<DeclRefExpr>(expr->IgnoreParenImpCasts()) : nullptr;
  return name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
}

// These are read with their directive, or change nothing but speed.
bool isNotAboutVariables(const OMPClause* clause) {
  return isa<OMPSharedClause, OMPDefaultClause, OMPScheduleClause, OMPNumThreadsClause, OMPCollapseClause,
             OMPIfClause, OMPNowaitClause, OMPProcBindClause, OMPSafelenClause, OMPSimdlenClause,
             OMPAlignedClause, OMPHintClause, OMPReadClause, OMPWriteClause, OMPUpdateClause,
             OMPCaptureClause, OMPSeqCstClause, OMPRelaxedClause>(clause);
}

bool isSum(const Expr* merge) {
  const auto* assignment = dyn_cast<BinaryOperator>(merge->IgnoreImplicit());
  const auto* sum =
      assignment ? dyn_cast<BinaryOperator>(assignment->getRHS()->IgnoreParenImpCasts()) : nullptr;
  return sum && sum->getOpcode() == BO_Add;
}

// Clang writes the merge of a `declare reduction` as a call of that declaration.
const OMPDeclareReductionDecl* declaredReduction(const Expr* merge) {
  const auto* call = dyn_cast<CallExpr>(merge->IgnoreImplicit());
  const auto* callee = call ? dyn_cast<OpaqueValueExpr>(call->getCallee()) : nullptr;
  const auto* name = callee ? dyn_cast<DeclRefExpr>(callee->getSourceExpr()->IgnoreImpCasts()) : nullptr;
  return name ? dyn_cast<OMPDeclareReductionDecl>(name->getDecl()) : nullptr;
}

}  // namespace

void FunctionExporter::exchange(Privates& privates) {
  for (auto& [variable, other] : privates.others) std::swap(substitutes[variable], other);
}

// For a member that a clause names, Clang makes a reference of its own.
Json FunctionExporter::original(const Expr* item) {
  const VarDecl* variable = namedVariable(item);
  const bool isMember = isa<OMPCapturedExprDecl>(variable) && !substitutes.lookup(variable);
  return expression((isMember ? variable->getInit() : item)->IgnoreParenImpCasts());
}

// `source` is the name by which the copy's initialiser knows the original.
bool FunctionExporter::makePrivate(const Expr* item, const Expr* copy, const Expr* source,
                                   Privates& privates) {
  const VarDecl *variable = namedVariable(item), *own = namedVariable(copy);
  if (privates.others.count(variable)) return true;
  if (!variable || !own) return false;
  const QualType type = own->getType();
  Json place = node(type, true, item->getExprLoc(), tagged("Local", local(own)));
  if (source && type->isArrayType()) {
    if (!type->isConstantArrayType() || !type.isTriviallyCopyableType(context)) return false;
    Json value = node(type, false, item->getExprLoc(), tagged("Load", original(item)));
    privates.declarations.push_back(
        tagged("Initialise", Object{{"place", place}, {"value", std::move(value)}}));
  } else {
    if (source) substitutes[namedVariable(source)] = original(item);
    declare(own, privates.declarations);
  }
  privates.others[variable] = std::move(place);
  privates.copies[variable] = local(own);
  return true;
}

bool FunctionExporter::makeLastPrivates(const OMPLastprivateClause* clause,
                                        const OMPExecutableDirective* stmt, Privates& privates) {
  if (clause->getKind() != OMPC_LASTPRIVATE_unknown || !isa<OMPLoopDirective>(stmt)) return false;
  const auto counters = llvm::cast<OMPLoopDirective>(stmt)->counters();
  for (const auto& [item, copy, from, to, assignment] :
       llvm::zip(clause->children(), clause->private_copies(), clause->source_exprs(),
                 clause->destination_exprs(), clause->assignment_ops())) {
    const auto* name = llvm::cast<Expr>(item);
    const VarDecl* variable = namedVariable(name);
    if (llvm::any_of(counters, [&](const Expr* counter) { return namedVariable(counter) == variable; }))
      continue;
    privates.startsWithBarrier |= privates.others.count(variable);
    if (!makePrivate(name, copy, nullptr, privates) || name->getType()->isArrayType()) return false;
    substitutes[namedVariable(from)] = privates.others[variable];
    substitutes[namedVariable(to)] = original(name);
    privates.last.push_back(statement(assignment));
  }
  return true;
}

bool FunctionExporter::makeDeclaredReduction(const Expr* item, const VarDecl* copy,
                                             const OMPDeclareReductionDecl* declared, Privates& privates) {
  const QualType type = item->getType().getUnqualifiedType();
  const SourceLocation at = item->getExprLoc();
  if (!namedVariable(item) || !copy || !context.hasSameUnqualifiedType(type, declared->getType()))
    return false;
  const Json place = node(type, true, at, tagged("Local", local(copy)));
  const VarDecl* start = namedVariable(declared->getInitPriv());
  if (start) {
    substitutes[start] = place;
    substitutes[namedVariable(declared->getInitOrig())] = original(item);
  }
  const auto initialise = [&](Json value) {
    privates.declarations.push_back(
        tagged("Initialise", Object{{"place", place}, {"value", std::move(value)}}));
  };
  // Unless the initialiser gives a value, the copy starts as a static variable would.
  const bool hasValue = start && start->hasInit();
  const Expr* value = hasValue ? start->getInit() : copy->getInit();
  if (!hasValue) initialise(node(type, false, at, "Zero"));
  if (hasValue || (value && isa<CXXConstructExpr>(value->IgnoreImplicit())))
    initialise(expression(value));
  else if (!type.isTriviallyCopyableType(context))
    return false;
  if (start && isa<CallExpr>(declared->getInitializer()->IgnoreImplicit()))
    privates.declarations.push_back(statement(declared->getInitializer()));
  destroyAtExit(place, type, "Always", privates.declarations);
  substitutes[namedVariable(declared->getCombinerIn())] = place;
  substitutes[namedVariable(declared->getCombinerOut())] = original(item);
  privates.merges.push_back(statement(declared->getCombiner()));
  privates.others[namedVariable(item)] = place;
  return true;
}

bool FunctionExporter::makeReductions(const OMPReductionClause* clause, bool mayCarrySums,
                                      Privates& privates) {
  if (clause->getModifier() == OMPC_REDUCTION_inscan || clause->getModifier() == OMPC_REDUCTION_task)
    return false;
  for (const auto& [item, copy, total, part, merge] :
       llvm::zip(clause->children(), clause->privates(), clause->lhs_exprs(), clause->rhs_exprs(),
                 clause->reduction_ops())) {
    const auto* name = llvm::cast<Expr>(item);
    if (const OMPDeclareReductionDecl* declared = declaredReduction(merge)) {
      if (!makeDeclaredReduction(name, namedVariable(copy), declared, privates)) return false;
      continue;
    }
    const SourceLocation at = name->getExprLoc();
    const auto* section = dyn_cast<Section>(name->IgnoreParenImpCasts());
    const Expr* whole = (section ? section->getBase() : name)->IgnoreParenImpCasts();
    const VarDecl* variable = namedVariable(whole);
    if (!variable || !total->getType()->isArithmeticType() || total->getType()->isAnyComplexType() ||
        isa<CallExpr>(merge->IgnoreImplicit()))
      return false;
    const QualType type = whole->getType();
    const ConstantArrayType* array = context.getAsConstantArrayType(type);
    if (!section && !type->isArrayType()) {
      if (!type->isArithmeticType() || !makePrivate(name, copy, total, privates)) return false;
      substitutes[namedVariable(part)] = privates.others[variable];
      if (mayCarrySums && type->isRealFloatingType() && isSum(merge))
        privates.sums.push_back(Array{original(name), privates.copies[variable]});
      else
        privates.merges.push_back(statement(merge));
      continue;
    }

    const Expr *first = section ? section->getLowerBound() : nullptr,
               *length = section ? section->getLength() : nullptr;
    const Expr* identity = namedVariable(part)->getInit();
    if (!identity || !type->getPointeeOrArrayElementType()->isArithmeticType() ||
        (array && array->getElementType()->isArrayType()) || (!length && (first || !array)))
      return false;
    const auto number = [&](int64_t value) { return node(context.LongTy, false, at, tagged("Int", value)); };
    Json place = original(whole);
    if (type->isPointerType()) place = node(type, false, at, tagged("Load", std::move(place)));
    const int64_t own = locals.size();
    privates.others[variable] = node(type, true, at, tagged("Local", own));
    locals.push_back(Object{{"name", text(variable->getName())}, {"ty", tables.type(type)}});
    privates.declarations.push_back(
        openMp("CopyArray",
               Object{{"copy", own},
                      {"first", first ? expression(first) : number(0)},
                      {"length", length ? expression(length) : number(array->getSize().getZExtValue())},
                      {"identity", expression(identity)}},
               at));
    privates.merges.push_back(openMp("MergeArray",
                                     Object{{"copy", own},
                                            {"original", std::move(place)},
                                            {"total", local(namedVariable(total))},
                                            {"part", local(namedVariable(part))},
                                            {"merge", statement(merge)}},
                                     at));
  }
  return true;
}

const OMPClause* FunctionExporter::makePrivates(const OMPExecutableDirective* stmt, Privates& privates) {
  for (const OMPClause* clause : stmt->clauses()) {
    bool isKnown = true;
    if (const auto* own = dyn_cast<OMPPrivateClause>(clause)) {
      for (const auto& [item, copy] : llvm::zip(own->children(), own->private_copies()))
        isKnown &= makePrivate(llvm::cast<Expr>(item), copy, nullptr, privates);
    } else if (const auto* first = dyn_cast<OMPFirstprivateClause>(clause)) {
      for (const auto& [item, copy, source] :
           llvm::zip(first->children(), first->private_copies(), first->inits()))
        isKnown &= makePrivate(llvm::cast<Expr>(item), copy, source, privates);
    } else if (const auto* reduction = dyn_cast<OMPReductionClause>(clause)) {
      // One thread's lanes need no copies.
      isKnown =
          isa<OMPSimdDirective>(stmt)
              ? reduction->getModifier() != OMPC_REDUCTION_inscan &&
                    llvm::none_of(reduction->reduction_ops(),
                                  [](const Expr* merge) { return isa<CallExpr>(merge); })
              : makeReductions(reduction, isOpenMPParallelDirective(stmt->getDirectiveKind()), privates);
    } else {
      isKnown = isNotAboutVariables(clause) || isa<OMPLastprivateClause>(clause);
    }
    if (!isKnown) return clause;
  }
  // After the others, as a variable may be `firstprivate` too.
  for (const auto* clause : stmt->getClausesOfKind<OMPLastprivateClause>())
    if (!isa<OMPSimdDirective>(stmt) && !makeLastPrivates(clause, stmt, privates)) return clause;
  return nullptr;
}

}  // namespace gradsmith
