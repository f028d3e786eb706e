// What matters about a function when many threads run it, and CUDA's own expressions.
#include "clang/AST/Attr.h"
#include "exporter.h"

namespace gradsmith {
namespace {

void forEachVariable(const Stmt* stmt, llvm::function_ref<void(const VarDecl*, const Stmt*)> visit) {
  if (!stmt) return;
  if (const auto* name = dyn_cast<DeclRefExpr>(stmt))
    if (const auto* variable = dyn_cast<VarDecl>(name->getDecl())) visit(variable, stmt);
  if (const auto* captured = dyn_cast<CapturedStmt>(stmt))
    forEachVariable(captured->getCapturedStmt(), visit);
  for (const Stmt* child : stmt->children()) forEachVariable(child, visit);
}

}  // namespace

const Stmt* firstThreadLocal(const Stmt* stmt) {
  const Stmt* first = nullptr;
  forEachVariable(stmt, [&](const VarDecl* variable, const Stmt* use) {
    const bool isOwn =
        variable->getTLSKind() != VarDecl::TLS_None || variable->hasAttr<OMPThreadPrivateDeclAttr>();
    if (isOwn && !first) first = use;
  });
  return first;
}

std::optional<Json> cudaCoordinate(const Expr* expr) {
  const auto* pseudo = dyn_cast<PseudoObjectExpr>(expr);
  const auto* property =
      pseudo ? dyn_cast<MSPropertyRefExpr>(pseudo->getSyntacticForm()->IgnoreParens()) : nullptr;
  if (!property) return std::nullopt;
  const MSPropertyDecl* axis = property->getPropertyDecl();
  llvm::StringRef name = llvm::cast<NamedDecl>(axis->getDeclContext())->getName();
  if (!name.consume_front("__cuda_builtin_") || !name.consume_back("_t")) return std::nullopt;
  return tagged("Intrinsic", Object{{"name", (name + "." + axis->getName()).str()}, {"arguments", Array{}}});
}

Json FunctionExporter::threading() {
  Object described{{"is_kernel", function->hasAttr<CUDAGlobalAttr>()}};
  if (const auto* bounds = function->getAttr<CUDALaunchBoundsAttr>();
      bounds && !bounds->getMaxThreads()->isValueDependent())
    described["most_threads"] = bounds->getMaxThreads()->EvaluateKnownConstInt(context).getExtValue();
  const Stmt* body = function->getBody();
  if (!body || staysCompiled()) return described;
  if (const Stmt* use = firstThreadLocal(body))
    described["thread_local"] = tables.position(use->getBeginLoc());
  if (!context.getLangOpts().CUDA) return described;

  Array blockShared;
  forEachVariable(body, [&](const VarDecl* variable, const Stmt*) {
    if (variable->hasAttr<CUDASharedAttr>()) blockShared.push_back(tables.global(variable));
  });
  described["block_shared"] = std::move(blockShared);
  return described;
}

Json FunctionExporter::launch(const CUDAKernelCallExpr* expr) {
  if (!expr->getDirectCallee()) return unsupported("the launch of a kernel through a pointer");
  const CallExpr* configuration = expr->getConfig();
  return tagged("Launch",
                Object{{"kernel", tables.function(expr->getDirectCallee())},
                       {"configuration", arguments({configuration->getArgs(), configuration->getNumArgs()})},
                       {"arguments", arguments({expr->getArgs(), expr->getNumArgs()})}});
}

}  // namespace gradsmith
