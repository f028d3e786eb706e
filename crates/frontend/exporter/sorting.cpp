// The C library's `qsort` and `bsearch`, on elements that hold or lead to numbers. Lowering writes them out.
#include "exporter.h"

namespace gradsmith {

const Expr* beforeCastToVoid(const Expr* pointer) {
  for (const CastExpr* conversion; (conversion = dyn_cast<CastExpr>(pointer->IgnoreParens())) &&
                                   conversion->getType()->isVoidPointerType() &&
                                   conversion->getSubExpr()->getType()->isPointerType() &&
                                   conversion->getSubExpr()->isPRValue();)
    pointer = conversion->getSubExpr();
  return pointer;
}

std::optional<Json> FunctionExporter::sorting(const CallExpr* expr) {
  const FunctionDecl* callee = expr->getDirectCallee();
  if (!callee || !callee->getIdentifier() || !callee->isExternC() || !isStandard(callee)) return std::nullopt;
  const bool searches = callee->getName() == "bsearch", hasContext = callee->getName() == "qsort_r";
  const unsigned first = searches ? 1 : 0;
  if ((!searches && !hasContext && callee->getName() != "qsort") ||
      expr->getNumArgs() != (searches || hasContext ? 5 : 4))
    return std::nullopt;
  const Expr *array = beforeCastToVoid(expr->getArg(first)), *compare = expr->getArg(first + 3);
  if (!isNumeric(array->getType()) || !compare->getType()->isFunctionPointerType()) return std::nullopt;

  const SourceLocation at = expr->getExprLoc();
  Array operands, shared;
  for (const Expr* argument : expr->arguments()) {
    operands.push_back(expression(argument == expr->getArg(first) ? array : argument));
    shared.push_back(newSharedId());
  }
  const auto named = [&](QualType type, const Json& id) {
    return node(type, false, at, tagged("Shared", id));
  };
  const QualType element = context.getPointerType(context.VoidTy.withConst());
  const int64_t left = newSharedId(), right = newSharedId();
  Array passed{named(element, searches ? shared[0] : left), named(element, right)};
  if (hasContext) passed.push_back(named(context.VoidPtrTy, shared[4]));
  Json comparison = indirectCall(named(compare->getType(), shared[first + 3]),
                                 compare->getType()->getPointeeType(), std::move(passed), Order::Forward);
  return tagged("Sorting", Object{{"searches", searches},
                                  {"operands", std::move(operands)},
                                  {"ids", std::move(shared)},
                                  {"order", nameOf(habits.of(expr).order)},
                                  {"compared", Array{left, right}},
                                  {"comparison", node(context.IntTy, false, at, std::move(comparison))}});
}

}  // namespace gradsmith
