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

}  // namespace

void FunctionExporter::exchange(Privates& privates) {
  for (auto& [variable, other] : privates.others) std::swap(localIds[variable], other);
}

// `source` is the name by which the copy's initialiser knows the original.
bool FunctionExporter::makePrivate(const Expr* item, const Expr* copy, const Expr* source,
                                   Privates& privates) {
  const VarDecl* original = namedVariable(item);
  if (privates.others.count(original)) return true;
  // Within the region Clang gives a member that a clause names a variable of its own.
  if (!original || !namedVariable(copy) || !localIds.count(original) || isa<OMPCapturedExprDecl>(original) ||
      original->getType()->isReferenceType())
    return false;
  const int64_t outer = localIds[original];
  const VarDecl* own = namedVariable(copy);
  if (source && original->getType()->isArrayType()) {
    const QualType type = original->getType();
    if (!type->isConstantArrayType() || !type.isTriviallyCopyableType(context)) return false;
    const auto place = [&](int64_t id) { return node(type, true, item->getExprLoc(), tagged("Local", id)); };
    privates.declarations.push_back(
        tagged("Initialise",
               Object{{"place", place(local(own))},
                      {"value", node(type, false, item->getExprLoc(), tagged("Load", place(outer)))}}));
  } else {
    if (source) localIds[namedVariable(source)] = outer;
    declare(own, privates.declarations);
  }
  privates.others[original] = local(own);
  return true;
}

bool FunctionExporter::makeLastPrivates(const OMPLastprivateClause* clause,
                                        const OMPExecutableDirective* stmt, Privates& privates) {
  if (clause->getKind() != OMPC_LASTPRIVATE_unknown || !isa<OMPLoopDirective>(stmt)) return false;
  const auto counters = llvm::cast<OMPLoopDirective>(stmt)->counters();
  for (const auto& [item, copy, from, to, assignment] :
       llvm::zip(clause->children(), clause->private_copies(), clause->source_exprs(),
                 clause->destination_exprs(), clause->assignment_ops())) {
    const VarDecl* original = namedVariable(item);
    if (llvm::any_of(counters, [&](const Expr* counter) { return namedVariable(counter) == original; }))
      continue;
    privates.startsWithBarrier |= privates.others.count(original);
    if (!makePrivate(llvm::cast<Expr>(item), copy, nullptr, privates) || original->getType()->isArrayType())
      return false;
    const int64_t outer = localIds[original];
    localIds[namedVariable(from)] = privates.others[original];
    localIds[namedVariable(to)] = outer;
    privates.last.push_back(statement(assignment));
  }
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
    const SourceLocation at = name->getExprLoc();
    const auto* section = dyn_cast<Section>(name->IgnoreParenImpCasts());
    const VarDecl* original = namedVariable(section ? section->getBase() : name);
    if (!original || !localIds.count(original) || isa<OMPCapturedExprDecl>(original) ||
        !total->getType()->isArithmeticType() || total->getType()->isAnyComplexType() ||
        isa<CallExpr>(merge->IgnoreImplicit()))
      return false;
    const QualType type = original->getType().getNonReferenceType();
    const ConstantArrayType* array = context.getAsConstantArrayType(type);
    if (!section && !type->isArrayType()) {
      if (!type->isArithmeticType() || !makePrivate(name, copy, total, privates)) return false;
      localIds[namedVariable(part)] = privates.others[original];
      if (mayCarrySums && type->isRealFloatingType() && isSum(merge))
        privates.sums.push_back(Array{expression(name), privates.others[original]});
      else
        privates.merges.push_back(statement(merge));
      continue;
    }

    const Expr *first = section ? section->getLowerBound() : nullptr,
               *length = section ? section->getLength() : nullptr;
    const Expr* identity = namedVariable(part)->getInit();
    if (!identity || original->getType()->isReferenceType() ||
        !type->getPointeeOrArrayElementType()->isArithmeticType() ||
        (array && array->getElementType()->isArrayType()) || (!length && (first || !array)))
      return false;
    const auto number = [&](int64_t value) { return node(context.LongTy, false, at, tagged("Int", value)); };
    Json place = node(type, true, at, tagged("Local", localIds[original]));
    if (type->isPointerType()) place = node(type, false, at, tagged("Load", std::move(place)));
    const int64_t own = privates.others[original] = locals.size();
    locals.push_back(Object{{"name", text(original->getName())}, {"ty", tables.type(type)}});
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
