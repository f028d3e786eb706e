#include "excess.h"

#include "llvm/Support/FormatVariadic.h"

namespace gradsmith {
namespace {

constexpr unsigned kDeepestBranch = 1'000;
constexpr unsigned kDeepestLoop = 100;
constexpr size_t kMostNodes = 2'000'000;

struct Nested {
  const Stmt* stmt;
  unsigned depth = 0, branches = 0, loops = 0;
};

// `getBeginLoc` recurses through a chain of operators, and `getExprLoc` does not.
SourceLocation placeOf(const Stmt* stmt) {
  const auto* expr = dyn_cast<Expr>(stmt);
  return expr ? expr->getExprLoc() : stmt->getBeginLoc();
}

}  // namespace

std::optional<Excess> excessOf(const FunctionDecl* function) {
  std::vector<Nested> pending = {{function->getBody()}};
  if (const auto* constructor = dyn_cast<CXXConstructorDecl>(function))
    for (const CXXCtorInitializer* initialiser : constructor->inits())
      pending.push_back({initialiser->getInit()});
  for (size_t nodes = 0; !pending.empty(); ++nodes) {
    Nested own = pending.back();
    pending.pop_back();
    if (!own.stmt) continue;
    own.depth += !isa<SwitchCase>(own.stmt);
    own.branches += isa<IfStmt, SwitchStmt, AbstractConditionalOperator>(own.stmt);
    own.loops += isa<ForStmt, CXXForRangeStmt, WhileStmt, DoStmt>(own.stmt);

    const auto past = [&](SourceLocation at, const char* what, size_t limit) {
      return Excess{at.isValid() ? at : function->getLocation(), llvm::formatv(what, limit).str()};
    };
    if (nodes > kMostNodes)
      return past(function->getLocation(), "a function of more than {0:N} statements, operators and operands",
                  kMostNodes);
    if (own.depth > kDeepestExpression)
      return past(placeOf(own.stmt), "code that is nested more than {0:N} operators deep",
                  kDeepestExpression);
    if (own.branches > kDeepestBranch)
      return past(placeOf(own.stmt), "branches that are nested more than {0:N} deep", kDeepestBranch);
    if (own.loops > kDeepestLoop)
      return past(placeOf(own.stmt), "loops that are nested more than {0:N} deep", kDeepestLoop);

    const auto add = [&](const Stmt* inner) {
      pending.push_back({inner, own.depth, own.branches, own.loops});
    };
    llvm::for_each(own.stmt->children(), add);
    if (const auto* argument = dyn_cast<CXXDefaultArgExpr>(own.stmt)) add(argument->getExpr());
    if (const auto* member = dyn_cast<CXXDefaultInitExpr>(own.stmt)) add(member->getExpr());
  }
  return std::nullopt;
}

}  // namespace gradsmith
