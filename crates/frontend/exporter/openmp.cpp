// OpenMP directives, as a team of one thread runs them.
#include "clang/AST/DeclOpenMP.h"
#include "clang/AST/StmtOpenMP.h"
#include "exporter.h"
#include "llvm/Support/SaveAndRestore.h"
#include "team_size.h"

namespace gradsmith {
namespace {

bool startsTeam(const Stmt* stmt) {
  return isa<OMPParallelDirective, OMPParallelForDirective, OMPParallelForSimdDirective,
             OMPParallelSectionsDirective>(stmt);
}

bool needsTeam(const Stmt* stmt) {
  return isa<OMPForDirective, OMPForSimdDirective, OMPSectionsDirective, OMPSectionDirective,
             OMPSingleDirective, OMPMasterDirective, OMPCriticalDirective, OMPAtomicDirective,
             OMPOrderedDirective, OMPBarrierDirective, OMPFlushDirective>(stmt);
}

// With one thread these change nothing. A reduction with no copy works on the variable itself.
bool isImmaterial(const OMPClause* clause) {
  if (const auto* reduction = dyn_cast<OMPReductionClause>(clause))
    return reduction->getModifier() != OMPC_REDUCTION_inscan &&
           llvm::none_of(reduction->reduction_ops(), [](const Expr* op) {
             return isa_and_nonnull<CallExpr>(op) && isa<OpaqueValueExpr>(cast<CallExpr>(op)->getCallee());
           });
  return isa<OMPSharedClause, OMPDefaultClause, OMPScheduleClause, OMPNumThreadsClause, OMPCollapseClause,
             OMPIfClause, OMPNowaitClause, OMPOrderedClause, OMPProcBindClause, OMPSafelenClause,
             OMPSimdlenClause, OMPAlignedClause, OMPLastprivateClause, OMPHintClause, OMPReadClause,
             OMPWriteClause, OMPUpdateClause, OMPCaptureClause, OMPSeqCstClause, OMPRelaxedClause,
             OMPFlushClause>(clause);
}

const VarDecl* namedVariable(const Stmt* item) {
  const auto* name = dyn_cast_or_null<DeclRefExpr>(item);
  return name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
}

// Within the region Clang gives a member that a clause names a variable of its own.
bool namesMember(const Stmt* item) {
  return isa_and_nonnull<OMPCapturedExprDecl>(namedVariable(item)) ||
         llvm::any_of(item->children(), [](const Stmt* part) { return part && namesMember(part); });
}

}  // namespace

Json FunctionExporter::directive(const OMPExecutableDirective* stmt) {
  const SourceLocation at = stmt->getBeginLoc();
  if (!startsTeam(stmt) && !needsTeam(stmt) && !isa<OMPSimdDirective>(stmt))
    return unsupportedStatement(at, "this OpenMP directive");
  if (needsTeam(stmt) && !isInTeam)
    return unsupportedStatement(at, "an OpenMP directive whose `parallel` is in another function");
  if (isa<OMPParallelDirective>(stmt))
    if (const Stmt* dependence = dependenceOnTeamSize(stmt, context))
      return unsupportedStatement(dependence->getBeginLoc(),
                                  "an OpenMP region whose result may depend on the number of threads");

  llvm::DenseSet<const VarDecl*> keptAfter;
  for (const auto* clause : stmt->getClausesOfKind<OMPLastprivateClause>())
    for (const Stmt* item : clause->children()) keptAfter.insert(namedVariable(item));
  Array statements;
  llvm::SmallVector<const Expr*> merges;
  llvm::SmallVector<std::pair<const VarDecl*, int64_t>> swapped;
  // `source` is the name by which the copy's initialiser knows the original.
  const auto makePrivate = [&](const Expr* item, const Expr* copy, const Expr* source) {
    const VarDecl* original = namedVariable(item);
    if (original && keptAfter.count(original)) return true;
    if (!original || !namedVariable(copy) || !localIds.count(original) ||
        original->getType()->isReferenceType() || (source && original->getType()->isArrayType()))
      return false;
    const int64_t outer = localIds[original];
    if (source) localIds[namedVariable(source)] = outer;
    declare(namedVariable(copy), statements);
    swapped.push_back({original, local(namedVariable(copy))});
    return true;
  };
  for (const OMPClause* clause : stmt->clauses()) {
    bool isKnown = isImmaterial(clause);
    if (const auto* own = dyn_cast<OMPPrivateClause>(clause)) {
      isKnown = true;
      for (const auto& [item, copy] : llvm::zip(own->children(), own->private_copies()))
        isKnown &= makePrivate(llvm::cast<Expr>(item), copy, nullptr);
    } else if (const auto* first = dyn_cast<OMPFirstprivateClause>(clause)) {
      isKnown = true;
      for (const auto& [item, copy, source] :
           llvm::zip(first->children(), first->private_copies(), first->inits()))
        isKnown &= makePrivate(llvm::cast<Expr>(item), copy, source);
    } else if (isa<OMPReductionClause, OMPLastprivateClause>(clause)) {
      isKnown &= llvm::none_of(clause->children(), namesMember);
    }
    if (const auto* reduction = dyn_cast<OMPReductionClause>(clause); reduction && isKnown)
      for (const auto& [item, copy, total, part, merge] :
           llvm::zip(reduction->children(), reduction->privates(), reduction->lhs_exprs(),
                     reduction->rhs_exprs(), reduction->reduction_ops())) {
        const auto* name = llvm::cast<Expr>(item);
        if (!namedVariable(name) || !name->getType()->isArithmeticType() || !makePrivate(name, copy, total))
          continue;
        localIds[namedVariable(part)] = swapped.back().second;
        merges.push_back(merge);
      }
    if (!isKnown) return unsupportedStatement(clause->getBeginLoc(), "this OpenMP clause");
  }
  // The counter of a `simd` loop keeps its last value.
  if (const auto* nest = dyn_cast<OMPLoopDirective>(stmt);
      nest && !isOpenMPSimdDirective(nest->getDirectiveKind()))
    for (const auto& [counter, copy] : llvm::zip(nest->counters(), nest->private_counters()))
      if (localIds.count(namedVariable(counter))) makePrivate(counter, copy, nullptr);

  for (auto& [original, id] : swapped) std::swap(localIds[original], id);
  const llvm::SaveAndRestore inTeam(isInTeam, isInTeam || startsTeam(stmt));
  if (stmt->hasAssociatedStmt() && !stmt->isStandaloneDirective())
    statements.push_back(statement(stmt->getRawStmt()));
  for (auto& [original, id] : llvm::reverse(swapped)) std::swap(localIds[original], id);
  for (const Expr* merge : merges) statements.push_back(statement(merge));
  return tagged("Block", std::move(statements));
}

}  // namespace gradsmith
