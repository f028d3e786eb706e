// OpenMP directives, as a team, a loop that is shared out, a lock, a barrier or an atomic addition.
#include "clang/AST/StmtOpenMP.h"
#include "exporter.h"

namespace gradsmith {
namespace {

bool startsTeam(const Stmt* stmt) {
  return isa<OMPParallelDirective, OMPParallelForDirective, OMPParallelForSimdDirective,
             OMPParallelSectionsDirective>(stmt);
}

bool endsWithBarrier(const OMPExecutableDirective* stmt) {
  return isa<OMPForDirective, OMPForSimdDirective, OMPSectionsDirective, OMPSingleDirective>(stmt) &&
         !stmt->hasClausesOfKind<OMPNowaitClause>();
}

const VarDecl* counterOf(const Expr* counter) {
  return llvm::cast<VarDecl>(llvm::cast<DeclRefExpr>(counter)->getDecl());
}

// Clang keeps the values of some expressions in variables of its own, which these statements declare.
void addEach(const Stmt* stmt, llvm::SmallVectorImpl<const Stmt*>& out) {
  if (isa_and_nonnull<CompoundStmt>(stmt))
    for (const Stmt* child : stmt->children()) addEach(child, out);
  else if (stmt)
    out.push_back(stmt);
}

Json block(Array statements) { return tagged("Block", std::move(statements)); }

}  // namespace

Json FunctionExporter::openMp(llvm::StringRef construct, Object parts, SourceLocation at) {
  Json described = parts.empty() ? Json(construct) : tagged(construct, std::move(parts));
  return tagged("OpenMp", Object{{"construct", std::move(described)}, {"at", tables.position(at)}});
}

Json FunctionExporter::directive(const OMPExecutableDirective* stmt) {
  const SourceLocation at = stmt->getBeginLoc();
  if (isa<OMPBarrierDirective>(stmt)) return openMp("Barrier", {}, at);
  if (!startsTeam(stmt) &&
      !isa<OMPForDirective, OMPForSimdDirective, OMPSimdDirective, OMPSectionsDirective, OMPSectionDirective,
           OMPSingleDirective, OMPMasterDirective, OMPCriticalDirective, OMPAtomicDirective>(stmt))
    return unsupportedStatement(at, "this OpenMP directive");
  if (const Stmt* use = startsTeam(stmt) ? firstThreadLocal(stmt->getRawStmt()) : nullptr)
    return unsupportedStatement(use->getBeginLoc(), "a thread-local variable in an OpenMP region");

  llvm::SmallVector<const Stmt*> preparations;
  for (const OMPClause* clause : stmt->clauses())
    if (const auto* prepared = OMPClauseWithPreInit::get(clause))
      addEach(prepared->getPreInitStmt(), preparations);
  if (const auto* nest = dyn_cast<OMPLoopDirective>(stmt); nest && !isa<OMPSimdDirective>(stmt)) {
    OMPLoopBasedDirective::doForAllLoops(
        nest->getRawStmt(), true, nest->getLoopsNumber(), [&](unsigned, const Stmt* one) {
          if (const auto* range = dyn_cast<CXXForRangeStmt>(one))
            for (const Stmt* part : {range->getInit(), static_cast<const Stmt*>(range->getRangeStmt()),
                                     static_cast<const Stmt*>(range->getEndStmt())})
              addEach(part, preparations);
          return false;
        });
    addEach(nest->getPreInits(), preparations);
  }
  Array outer;
  for (const Stmt* preparation : preparations) outer.push_back(statement(preparation));

  Privates privates;
  if (const OMPClause* clause = makePrivates(stmt, privates))
    return unsupportedStatement(clause->getBeginLoc(),
                                "this form of the OpenMP clause `" +
                                    llvm::omp::getOpenMPClauseName(clause->getClauseKind()).str() + "`");
  Json done = work(stmt, privates);
  Array inner = std::move(privates.declarations);
  if (privates.startsWithBarrier) inner.push_back(openMp("Barrier", {}, at));
  inner.push_back(std::move(done));
  if (!privates.merges.empty())
    inner.push_back(
        openMp("Critical", Object{{"is_atomic", false}, {"body", block(std::move(privates.merges))}}, at));
  if (!startsTeam(stmt)) {
    outer.push_back(block(std::move(inner)));
    if (endsWithBarrier(stmt)) outer.push_back(openMp("Barrier", {}, at));
    return block(std::move(outer));
  }

  const auto* threads = stmt->getSingleClause<OMPNumThreadsClause>();
  const Expr* condition = nullptr;
  for (const auto* clause : stmt->getClausesOfKind<OMPIfClause>())
    if (clause->getNameModifier() != llvm::omp::OMPD_simd) condition = clause->getCondition();
  outer.push_back(openMp("Team",
                         Object{{"threads", optional(threads ? threads->getNumThreads() : nullptr)},
                                {"condition", optional(condition)},
                                {"sums", std::move(privates.sums)},
                                {"body", block(std::move(inner))}},
                         at));
  return block(std::move(outer));
}

Json FunctionExporter::work(const OMPExecutableDirective* stmt, Privates& privates) {
  const SourceLocation at = stmt->getBeginLoc();
  if (const auto* nest = dyn_cast<OMPLoopDirective>(stmt); nest && !isa<OMPSimdDirective>(stmt))
    return sharedLoop(nest, privates);
  if (const auto* atomic = dyn_cast<OMPAtomicDirective>(stmt)) return atomicStatement(atomic);
  exchange(privates);
  Array parts;
  const auto byThread = [&](const Stmt* part) {
    parts.push_back(
        openMp("ByThread", Object{{"number", int64_t(parts.size())}, {"body", statement(part)}}, at));
  };
  if (isa<OMPSectionsDirective, OMPParallelSectionsDirective>(stmt))
    llvm::for_each(stmt->getRawStmt()->children(), byThread);
  else if (isa<OMPSingleDirective, OMPMasterDirective>(stmt))
    byThread(stmt->getRawStmt());
  else if (isa<OMPCriticalDirective>(stmt))
    parts.push_back(
        openMp("Critical", Object{{"is_atomic", false}, {"body", statement(stmt->getRawStmt())}}, at));
  else
    parts.push_back(statement(stmt->getRawStmt()));
  exchange(privates);
  return block(std::move(parts));
}

Json FunctionExporter::sharedLoop(const OMPLoopDirective* stmt, Privates& privates) {
  const SourceLocation at = stmt->getBeginLoc();
  if (llvm::any_of(stmt->dependent_counters(), [](const Expr* counter) { return counter; }))
    return unsupportedStatement(at, "collapsed OpenMP loops whose bounds depend on each other");
  llvm::SmallVector<const Stmt*> iteration(stmt->updates().begin(), stmt->updates().end());
  const Stmt* body = stmt->getRawStmt();
  llvm::DenseSet<const Decl*> declaredHere;
  const auto noteDeclared = [&](const Stmt* start) {
    if (const auto* declarations = dyn_cast_or_null<DeclStmt>(start))
      declaredHere.insert(declarations->decl_begin(), declarations->decl_end());
  };
  for (unsigned level = 0; level < stmt->getLoopsNumber(); ++level) {
    body = body->IgnoreContainers();
    if (const auto* range = dyn_cast<CXXForRangeStmt>(body)) {
      iteration.push_back(range->getLoopVarStmt());
      noteDeclared(range->getBeginStmt());
      body = range->getBody();
    } else if (const auto* counted = dyn_cast<ForStmt>(body)) {
      noteDeclared(counted->getInit());
      body = counted->getBody();
    } else {
      return unsupportedStatement(at, "collapsed OpenMP loops with statements between them");
    }
  }
  iteration.push_back(body);

  llvm::DenseSet<const Decl*> keptAfter;
  for (const auto* clause : stmt->getClausesOfKind<OMPLastprivateClause>())
    for (const Stmt* item : clause->children())
      if (const auto* name = dyn_cast<DeclRefExpr>(item)) keptAfter.insert(name->getDecl());
  for (const auto& [counter, copy, final] :
       llvm::zip(stmt->counters(), stmt->private_counters(), stmt->finals())) {
    const VarDecl* variable = counterOf(counter);
    const bool isOutside = !declaredHere.count(variable);
    // The counter of a `simd` loop keeps its last value.
    if (isOutside && (keptAfter.count(variable) || isOpenMPSimdDirective(stmt->getDirectiveKind())))
      privates.last.push_back(statement(final));
    if (isOutside && !makePrivate(counter, copy, nullptr, privates))
      return unsupportedStatement(at, "an OpenMP loop with this counter");
    if (!isOutside) declare(variable, privates.declarations);
  }

  exchange(privates);
  for (const Expr* start : stmt->inits()) privates.declarations.push_back(statement(start));
  const Expr* iterations = stmt->getNumIterations();
  Json count = tagged("Conditional", Object{{"condition", truth(stmt->getPreCond())},
                                            {"then", expression(iterations)},
                                            {"otherwise", node(iterations->getType(), false, at, "Zero")}});
  const auto* schedule = stmt->getSingleClause<OMPScheduleClause>();
  Array statements;
  for (const Stmt* part : iteration) statements.push_back(statement(part));
  Object loop{{"count", node(iterations->getType(), false, at, std::move(count))},
              {"index", local(counterOf(stmt->getIterationVariable()))},
              {"chunk", optional(schedule ? schedule->getChunkSize() : nullptr)},
              {"is_balanced", schedule && llvm::is_contained({OMPC_SCHEDULE_dynamic, OMPC_SCHEDULE_guided},
                                                             schedule->getScheduleKind())},
              {"body", block(std::move(statements))},
              {"last", block(std::move(privates.last))}};
  exchange(privates);
  return openMp("Share", std::move(loop), at);
}

Json FunctionExporter::atomicStatement(const OMPAtomicDirective* stmt) {
  const SourceLocation at = stmt->getBeginLoc();
  const auto* update =
      stmt->getUpdateExpr() ? dyn_cast<BinaryOperator>(stmt->getUpdateExpr()->IgnoreImpCasts()) : nullptr;
  if (update && !stmt->getV()) {
    const QualType type = stmt->getX()->getType();
    const bool subtracts = update->getOpcode() == BO_Sub && stmt->isXLHSInRHSPart();
    const bool isReal = type->isRealFloatingType() && context.getTypeSize(type) <= 64;
    const bool isWhole = type->isIntegerType() && update->getType()->isIntegerType() &&
                         !type->isEnumeralType() && context.getTypeSize(type) >= 32;
    if ((update->getOpcode() == BO_Add || subtracts) && (isReal || isWhole)) {
      Json amount = expression(stmt->getExpr());
      if (stmt->getExpr()->isGLValue())
        amount = node(stmt->getExpr()->getType(), false, at, tagged("Load", std::move(amount)));
      return openMp(
          "AtomicAdd",
          Object{
              {"place", expression(stmt->getX())}, {"amount", std::move(amount)}, {"subtracts", subtracts}},
          at);
    }
  }
  return openMp("Critical", Object{{"is_atomic", true}, {"body", statement(stmt->getRawStmt())}}, at);
}

}  // namespace gradsmith
