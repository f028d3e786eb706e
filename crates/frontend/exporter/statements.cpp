// Statements, reduced to blocks, one kind of loop, `if`, `switch` and exits.
#include "clang/AST/Attr.h"
#include <deque>

#include "exporter.h"
#include "packed.h"
#include "pragmas.h"
#include "statics.h"

namespace gradsmith {
namespace {

constexpr size_t kStatementsLeftUnpacked = 16;

const Stmt* withoutAttributes(const Stmt* stmt) {
  while (const auto* attributed = dyn_cast<AttributedStmt>(stmt)) stmt = attributed->getSubStmt();
  return stmt;
}

Json label(const LabelDecl* decl) {
  return Object{{"name", text(decl->getName())}, {"id", decl->getLocation().getRawEncoding()}};
}

bool holdsLabel(const Stmt* stmt) {
  return stmt && (isa<LabelStmt>(stmt) || llvm::any_of(stmt->children(), holdsLabel));
}

bool extendsDestructible(const Stmt* stmt) {
  const auto* temporary = llvm::dyn_cast_or_null<MaterializeTemporaryExpr>(stmt);
  return (temporary && temporary->getExtendingDecl() && temporary->getType().isDestructedType()) ||
         (stmt && llvm::any_of(stmt->children(), extendsDestructible));
}

// Its own, or that of a temporary which it keeps alive.
bool endsWithDestructor(const VarDecl* variable) {
  return variable->getType().isDestructedType() || extendsDestructible(variable->getInit());
}

// Whether it declares something that the end of its scope may destroy.
bool needsScope(const Stmt* stmt) {
  const auto* declarations = dyn_cast<DeclStmt>(stmt);
  return declarations && llvm::any_of(declarations->decls(), [](const Decl* decl) {
           const auto* variable = dyn_cast<VarDecl>(decl);
           return variable && (endsWithDestructor(variable) || variable->getType()->isReferenceType());
         });
}

// A block with `case` labels of its own can join the switch's body, unless its end destroys something.
bool canDissolve(const CompoundStmt* block) {
  bool hasLabel = false;
  for (const Stmt* child : block->body()) {
    const auto* inner = dyn_cast<CompoundStmt>(child);
    hasLabel |= isa<SwitchCase>(child) || (inner && canDissolve(inner));
    while (const auto* label = dyn_cast<SwitchCase>(child)) child = label->getSubStmt();
    if (needsScope(child)) return false;
  }
  return hasLabel;
}

}  // namespace

bool actsAsLocal(const VarDecl* variable) {
  if (variable->hasLocalStorage()) return true;
  const QualType type = variable->getType();
  return variable->getASTContext().getLangOpts().CPlusPlus && variable->isStaticLocal() &&
         type.isConstQualified() && type->getBaseElementTypeUnsafe()->isArithmeticType() &&
         variable->hasInit() && !variable->hasConstantInitialization() &&
         isSameEveryTime(variable->getInit());
}

Json FunctionExporter::statement(const Stmt* stmt) {
  if (!stmt || isa<NullStmt>(stmt)) return tagged("Block", Array{});
  stmt = withoutAttributes(stmt);
  if (const auto* expr = dyn_cast<Expr>(stmt)) return tagged("Evaluate", discarded(expr));
  switch (stmt->getStmtClass()) {
    case Stmt::NullStmtClass:
      return statement(nullptr);
    case Stmt::CompoundStmtClass: {
      Array statements;
      for (const Stmt* child : llvm::cast<CompoundStmt>(stmt)->body()) {
        const bool isLong = statements.size() >= kStatementsLeftUnpacked;
        statements.push_back(isLong ? packed(statement(child)) : statement(child));
      }
      return tagged("Block", std::move(statements));
    }
    case Stmt::DeclStmtClass: {
      Array statements;
      for (const Decl* decl : llvm::cast<DeclStmt>(stmt)->decls())
        if (const auto* variable = dyn_cast<VarDecl>(decl))
          declare(variable, statements);
        else if (const auto* alias = dyn_cast<TypedefNameDecl>(decl);
                 alias && hasEffectInLength(alias->getUnderlyingType(), context))
          statements.push_back(unsupportedStatement(alias->getLocation(), kEffectInLength));
      return tagged("Sequence", std::move(statements));
    }
    case Stmt::IfStmtClass: {
      const auto* branch = llvm::cast<IfStmt>(stmt);
      if (branch->isConsteval())
        return statement(branch->isNegatedConsteval() ? branch->getThen() : branch->getElse());
      const std::initializer_list<const Stmt*> preamble = {branch->getInit(),
                                                           branch->getConditionVariableDeclStmt()};
      if (const auto kept = branch->getNondiscardedCase(context)) return scoped(preamble, statement(*kept));
      return scoped(preamble, tagged("If", Object{{"condition", expression(branch->getCond())},
                                                  {"then", scoped({}, statement(branch->getThen()))},
                                                  {"otherwise", scoped({}, statement(branch->getElse()))}}));
    }
    case Stmt::WhileStmtClass: {
      const auto* source = llvm::cast<WhileStmt>(stmt);
      return loop(source->getConditionVariableDeclStmt(), source->getCond(), nullptr,
                  statement(source->getBody()), true, stmt);
    }
    case Stmt::DoStmtClass: {
      const auto* source = llvm::cast<DoStmt>(stmt);
      return loop(nullptr, source->getCond(), nullptr, statement(source->getBody()), false, stmt);
    }
    case Stmt::ForStmtClass: {
      const auto* source = llvm::cast<ForStmt>(stmt);
      // g++ 12 destroys it before the step, and Clang after.
      if (const VarDecl* tested = source->getConditionVariable();
          tested && source->getInc() && endsWithDestructor(tested))
        return unsupportedStatement(
            tested->getLocation(), "an object with a destructor in the condition of a `for` that has a step");
      return scoped({source->getInit()}, loop(source->getConditionVariableDeclStmt(), source->getCond(),
                                              source->getInc(), statement(source->getBody()), true, stmt));
    }
    case Stmt::CXXForRangeStmtClass: {
      const auto* source = llvm::cast<CXXForRangeStmt>(stmt);
      Json body = scoped({source->getLoopVarStmt()}, statement(source->getBody()));
      return scoped({source->getInit(), source->getRangeStmt(), source->getBeginStmt(), source->getEndStmt()},
                    loop(nullptr, source->getCond(), source->getInc(), std::move(body), true, stmt));
    }
    case Stmt::SwitchStmtClass:
      return switchStatement(llvm::cast<SwitchStmt>(stmt));
    case Stmt::BreakStmtClass:
      return "Break";
    case Stmt::ContinueStmtClass:
      return "Continue";
    case Stmt::ReturnStmtClass: {
      const auto* exit = llvm::cast<ReturnStmt>(stmt);
      const VarDecl* named =
          exit->getNRVOCandidate() ? exit->getNRVOCandidate() : habits.returnedVariable(exit);
      return tagged("Return", named && habits.isResult(named) ? nullptr : optional(exit->getRetValue()));
    }
    case Stmt::CXXTryStmtClass:
      return tryStatement(llvm::cast<CXXTryStmt>(stmt));
    case Stmt::LabelStmtClass: {
      const auto* labelled = llvm::cast<LabelStmt>(stmt);
      return tagged("Sequence",
                    Array{tagged("Label", label(labelled->getDecl())), statement(labelled->getSubStmt())});
    }
    case Stmt::GotoStmtClass:
      return tagged("Goto", label(llvm::cast<GotoStmt>(stmt)->getLabel()));
    case Stmt::IndirectGotoStmtClass:
      return unsupportedStatement(stmt->getBeginLoc(), "a computed `goto`");
    case Stmt::GCCAsmStmtClass:
      return unsupportedStatement(stmt->getBeginLoc(), "inline assembly");
    default:
      if (const auto* parallel = dyn_cast<OMPExecutableDirective>(stmt)) return directive(parallel);
      return unsupportedStatement(stmt->getBeginLoc(), "this kind of statement");
  }
}

Json FunctionExporter::scoped(std::initializer_list<const Stmt*> preamble, Json last) {
  Array statements;
  for (const Stmt* stmt : preamble)
    if (stmt) statements.push_back(statement(stmt));
  statements.push_back(std::move(last));
  return tagged("Block", std::move(statements));
}

Json FunctionExporter::loop(const Stmt* declaration, const Expr* condition, const Expr* step, Json body,
                            bool testFirst, const Stmt* stmt) {
  return tagged("Loop", Object{{"declaration", statement(declaration)},
                               {"condition", optional(condition)},
                               {"step", step ? discarded(step) : nullptr},
                               {"body", scoped({}, std::move(body))},
                               {"test_first", testFirst},
                               {"checkpoint", isCheckpointed(stmt, tables.sema.getPreprocessor())},
                               {"at", tables.position(stmt->getBeginLoc())}});
}

Json FunctionExporter::switchStatement(const SwitchStmt* stmt) {
  std::deque<const Stmt*> children = {stmt->getBody()};
  Array sections;
  size_t labelsSeen = 0;
  while (!children.empty()) {
    const Stmt* child = children.front();
    children.pop_front();
    Array ranges;
    bool isDefault = false;
    while (const auto* label = dyn_cast<SwitchCase>(withoutAttributes(child))) {
      const auto* numbered = dyn_cast<CaseStmt>(label);
      isDefault |= !numbered;
      if (numbered) ranges.push_back(Array{expression(numbered->getLHS()), optional(numbered->getRHS())});
      ++labelsSeen;
      child = label->getSubStmt();
    }
    if (isDefault || !ranges.empty() || sections.empty())
      sections.push_back(Object{{"ranges", std::move(ranges)}, {"is_default", isDefault}, {"body", Array{}}});
    const auto* block = dyn_cast<CompoundStmt>(child);
    if (block && (block == stmt->getBody() || canDissolve(block)))
      children.insert(children.begin(), block->body_begin(), block->body_end());
    else
      sections.back().getAsObject()->getArray("body")->push_back(statement(child));
  }
  size_t labels = 0;
  for (const SwitchCase* label = stmt->getSwitchCaseList(); label; label = label->getNextSwitchCase())
    ++labels;
  if (labels != labelsSeen)
    return unsupportedStatement(stmt->getBeginLoc(), "a `case` label inside a nested statement");
  return scoped(
      {stmt->getInit(), stmt->getConditionVariableDeclStmt()},
      tagged("Switch", Object{{"value", expression(stmt->getCond())}, {"sections", std::move(sections)}}));
}

// GNU's `({ ... })`, whose value is that of its last statement.
Json FunctionExporter::statementExpression(const StmtExpr* expr) {
  const CompoundStmt* block = expr->getSubStmt();
  if (expr->getType()->isVoidType()) return tagged("Statement", statement(block));
  const auto* value = dyn_cast<Expr>(block->body_back());
  if (!value || !expr->getType()->isScalarType() || llvm::any_of(block->body(), needsScope))
    return unsupported("a statement expression that holds or gives an object");
  Array before;
  for (const Stmt* part : llvm::drop_end(block->body())) before.push_back(statement(part));
  Json first = node(context.VoidTy, false, expr->getExprLoc(),
                    tagged("Statement", tagged("Block", std::move(before))));
  return tagged("Comma", Object{{"left", std::move(first)}, {"right", expression(value)}});
}

void FunctionExporter::declare(const VarDecl* variable, Array& out) {
  const SourceLocation at = variable->getLocation();
  const QualType type = variable->getType();
  if (!actsAsLocal(variable)) {
    if (isMadeAtRunTime(variable)) makeOnce(variable, out);
    return;
  }
  if (variable->hasAttr<CleanupAttr>())
    return out.push_back(unsupportedStatement(at, "the attribute `cleanup`"));
  const VariableArrayType* variableArray = context.getAsVariableArrayType(type);
  Json place = node(type, true, at, tagged("Local", local(variable)));
  if (hasEffectInLength(variableArray ? variableArray->getElementType() : type, context))
    return out.push_back(unsupportedStatement(at, kEffectInLength));
  if (variableArray && destructorOf(type) != nullptr)
    return out.push_back(unsupportedStatement(at, "a variable-length array of objects with destructors"));
  out.push_back(tagged("Declare", Object{{"local", local(variable)},
                                         {"length", variableArray ? declaredLength(type, at) : nullptr},
                                         {"is_result", habits.isResult(variable)},
                                         {"at", tables.position(at)}}));
  if (variable->hasInit()) {
    Json value = expression(variable->getInit());
    if (type->isRealFloatingType() && isNonDifferentiable(variable))
      value = node(type, false, at, tagged("Detach", std::move(value)));
    out.push_back(tagged("Initialise", Object{{"place", place}, {"value", std::move(value)}}));
  }
  // A variable of the outermost block is sure to be returned, unless a jump goes back past it.
  const auto isOutermost = [&](const Stmt* stmt) {
    return isa<DeclStmt>(stmt) && llvm::is_contained(llvm::cast<DeclStmt>(stmt)->decls(), variable);
  };
  const Stmt* whole = function->getBody();
  const char* when = !habits.isResult(variable)                                           ? "Always"
                     : llvm::any_of(whole->children(), isOutermost) && !holdsLabel(whole) ? "OnException"
                                                                                          : "UnlessReturned";
  destroyAtExit(std::move(place), type, when, out);
  if (const auto* decomposed = dyn_cast<DecompositionDecl>(variable))
    for (const BindingDecl* binding : decomposed->bindings())
      if (const VarDecl* holder = binding->getHoldingVar()) declare(holder, out);
}

Json FunctionExporter::unsupportedStatement(SourceLocation location, llvm::StringRef what) {
  return tagged("Evaluate", node(context.VoidTy, false, location, unsupported(what)));
}

}  // namespace gradsmith
