// `try` and `catch`. A caught exception is a number that gradsmith/throwing.h hands out, and the handlers are
// a row of tests on it.
#include "exporter.h"
#include "llvm/Support/SaveAndRestore.h"

namespace gradsmith {
namespace {

bool leavesEarly(const Stmt* stmt) {
  return stmt && (isa<ReturnStmt, GotoStmt>(stmt) || llvm::any_of(stmt->children(), leavesEarly));
}

const OpaqueValueExpr* caughtObjectIn(const Stmt* stmt) {
  if (const auto* object = dyn_cast<OpaqueValueExpr>(stmt)) return object;
  for (const Stmt* child : stmt->children())
    if (const OpaqueValueExpr* object = caughtObjectIn(child)) return object;
  return nullptr;
}

// The library's exceptions hold only text, which no derivative reads again.
bool readsOwnClass(const CXXCatchStmt* handler) {
  const VarDecl* variable = handler->getExceptionDecl();
  const CXXRecordDecl* record =
      variable ? variable->getType().getNonReferenceType()->getAsCXXRecordDecl() : nullptr;
  return variable && variable->isReferenced() && !(record && isStandard(record));
}

}  // namespace

Json FunctionExporter::caughtException(SourceLocation at) {
  return node(context.LongTy, false, at,
              tagged("Load", node(context.LongTy, true, at, tagged("Local", *exceptionInHand))));
}

Json FunctionExporter::handlerBody(const CXXCatchStmt* handler, const std::string& type) {
  const VarDecl* variable = handler->getExceptionDecl();
  const SourceLocation at = variable->getLocation();
  const QualType declared = variable->getType(), caught = declared.getNonReferenceType();
  if (declared->isReferenceType() && !variable->isReferenced()) return statement(handler->getHandlerBlock());
  Json value =
      node(caught, true, at,
           tagged("Deref", intrinsic("throwing::object_as<" + type + ">", context.getPointerType(caught), at,
                                     Array{caughtException(at)})));
  if (variable->hasInit()) {
    const int64_t id =
        sharedIds.try_emplace(caughtObjectIn(variable->getInit()), sharedIds.size()).first->second;
    value = node(
        declared, false, at,
        tagged("Share",
               Object{{"id", id}, {"value", std::move(value)}, {"body", expression(variable->getInit())}}));
  } else if (!declared->isReferenceType()) {
    value = node(declared, false, at, tagged("Load", std::move(value)));
  }
  Json place = node(declared, true, at, tagged("Local", local(variable)));
  Array statements{tagged("Initialise", Object{{"place", place}, {"value", std::move(value)}})};
  destroyAtExit(std::move(place), declared, "Always", statements);
  statements.push_back(statement(handler->getHandlerBlock()));
  return tagged("Block", std::move(statements));
}

Json FunctionExporter::handlersFrom(const CXXTryStmt* stmt, unsigned index) {
  if (index == stmt->getNumHandlers()) {
    const SourceLocation at = stmt->getBeginLoc();
    return tagged("Evaluate", node(context.VoidTy, false, at, tagged("Rethrow", caughtException(at))));
  }
  const CXXCatchStmt* handler = stmt->getHandler(index);
  const SourceLocation at = handler->getBeginLoc();
  if (!handler->getExceptionDecl()) return statement(handler->getHandlerBlock());
  const Spelling type =
      spellType(handler->getCaughtType().getNonReferenceType().getUnqualifiedType(), context);
  if (!type) return unsupportedStatement(at, "a handler for a private or local class");
  Json test = intrinsic("throwing::is_a<" + *type + ">", context.BoolTy, at, Array{caughtException(at)});
  return tagged("If", Object{{"condition", std::move(test)},
                             {"then", handlerBody(handler, *type)},
                             {"otherwise", handlersFrom(stmt, index + 1)}});
}

Json FunctionExporter::tryStatement(const CXXTryStmt* stmt) {
  // A handler that tidies up and throws again is as good as a destructor.
  const CXXCatchStmt* first = stmt->getHandler(0);
  const auto* block = llvm::cast<CompoundStmt>(first->getHandlerBlock());
  const auto* again = dyn_cast_or_null<CXXThrowExpr>(block->body_back());
  if (!first->getExceptionDecl() && again && !again->getSubExpr() && !leavesEarly(block)) {
    Array tidying;
    for (const Stmt* part : llvm::drop_end(block->body())) tidying.push_back(statement(part));
    return tagged("Block", Array{tagged("OnException", std::move(tidying)), statement(stmt->getTryBlock())});
  }

  Json body = statement(stmt->getTryBlock());
  const llvm::SaveAndRestore<std::optional<int64_t>> outer(exceptionInHand,
                                                           madeUpLocal("exception", context.LongTy));
  bool isRead = false;
  for (unsigned index = 0; index < stmt->getNumHandlers(); ++index)
    isRead |= readsOwnClass(stmt->getHandler(index));
  Json handlers =
      tagged("Block", Array{tagged("Caught", Object{{"exception", *exceptionInHand}, {"is_read", isRead}}),
                            handlersFrom(stmt, 0)});
  return tagged("Try", Object{{"body", std::move(body)},
                              {"exception", *exceptionInHand},
                              {"handlers", std::move(handlers)},
                              {"at", tables.position(stmt->getBeginLoc())}});
}

}  // namespace gradsmith
