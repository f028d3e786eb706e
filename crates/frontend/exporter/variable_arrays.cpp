// Arrays of variable length, as in `double m[n][n]`. Their variable dimensions become one, so a pointer to a
// row is a pointer to its first element, and moves by the row's length.
#include "exporter.h"

namespace gradsmith {
namespace {

bool isOnlyRead(const VarDecl* variable, const Stmt* stmt) {
  if (const auto* load = dyn_cast_or_null<ImplicitCastExpr>(stmt);
      load && load->getCastKind() == CK_LValueToRValue &&
      isa<DeclRefExpr>(load->getSubExpr()->IgnoreParens()))
    return true;
  if (const auto* name = dyn_cast_or_null<DeclRefExpr>(stmt)) return name->getDecl() != variable;
  if (const auto* region = dyn_cast_or_null<CapturedStmt>(stmt))
    return isOnlyRead(variable, region->getCapturedStmt());
  return !stmt ||
         llvm::all_of(stmt->children(), [&](const Stmt* part) { return isOnlyRead(variable, part); });
}

// A length is fixed where its type is written. It is computed again at each use, so it must not change.
bool isSteady(const Expr* length, const FunctionDecl* function) {
  length = length->IgnoreParenCasts();
  if (length->isEvaluatable(function->getASTContext())) return true;
  if (const auto* two = dyn_cast<BinaryOperator>(length))
    return !two->isAssignmentOp() && isSteady(two->getLHS(), function) && isSteady(two->getRHS(), function);
  const auto* name = dyn_cast<DeclRefExpr>(length);
  const auto* variable = name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
  if (!variable || !variable->hasLocalStorage() || variable->getType()->isReferenceType()) return false;
  const DeclContext* owner = variable->getParentFunctionOrMethod();
  while (isa_and_nonnull<CapturedDecl>(owner)) owner = owner->getParent();
  return owner == function && isOnlyRead(variable, function->getBody());
}

bool pointsToRows(QualType type) {
  return type->isPointerType() && type->getPointeeType()->isVariableArrayType();
}

}  // namespace

QualType fixedElement(QualType type, const ASTContext& context) {
  while (const VariableArrayType* array = context.getAsVariableArrayType(type))
    type = array->getElementType();
  return type;
}

bool hasEffectInLength(QualType type, const ASTContext& context) {
  if (!type->isVariablyModifiedType()) return false;
  const VariableArrayType* array = context.getAsVariableArrayType(type);
  if (array && array->getSizeExpr() && array->getSizeExpr()->HasSideEffects(context)) return true;
  const QualType inner =
      type->isArrayType() ? context.getAsArrayType(type)->getElementType() : type->getPointeeType();
  return !inner.isNull() && hasEffectInLength(inner, context);
}

// Under an alias, even the first length was fixed earlier.
Json FunctionExporter::declaredLength(QualType array, SourceLocation at) {
  const auto* written = dyn_cast<VariableArrayType>(array.IgnoreParens());
  if (!written) return timesLength(node(context.LongTy, false, at, tagged("Int", 1)), array, at);
  return timesLength(expression(written->getSizeExpr()), written->getElementType(), at);
}

Json FunctionExporter::timesLength(Json count, QualType type, SourceLocation at) {
  const auto asLong = [&](Json kind) { return node(context.LongTy, false, at, std::move(kind)); };
  count = asLong(tagged("Convert", std::move(count)));
  for (const VariableArrayType* array; (array = context.getAsVariableArrayType(type));
       type = array->getElementType()) {
    if (!array->getSizeExpr() || !isSteady(array->getSizeExpr(), function))
      return asLong(unsupported("an array whose rows take their length from anything but unchanging locals"));
    Json length = asLong(tagged("Convert", expression(array->getSizeExpr())));
    count = asLong(
        tagged("Binary", Object{{"op", "*"}, {"left", std::move(count)}, {"right", std::move(length)}}));
  }
  return count;
}

std::optional<Json> FunctionExporter::onVariableArray(const Expr* expr) {
  const SourceLocation at = expr->getExprLoc();
  const auto moved = [&](const Expr* pointer, llvm::StringRef op, const Expr* rows) {
    return tagged("Binary",
                  Object{{"op", op},
                         {"left", expression(pointer)},
                         {"right", timesLength(expression(rows), pointer->getType()->getPointeeType(), at)}});
  };
  if (const auto* row = dyn_cast<ArraySubscriptExpr>(expr); row && pointsToRows(row->getBase()->getType()))
    return tagged("Deref",
                  node(row->getBase()->getType(), false, at, moved(row->getBase(), "+", row->getIdx())));
  if (const auto* size = dyn_cast<UnaryExprOrTypeTraitExpr>(expr);
      size && size->getKind() == UETT_SizeOf && size->getTypeOfArgument()->isVariableArrayType() &&
      (size->isArgumentType() || !size->getArgumentExpr()->HasSideEffects(context))) {
    const QualType type = size->getTypeOfArgument();
    const int64_t bytes = context.getTypeSizeInChars(fixedElement(type, context)).getQuantity();
    return tagged("Convert", timesLength(node(context.LongTy, false, at, tagged("Int", bytes)), type, at));
  }
  if (isa<ExplicitCastExpr>(expr) && hasEffectInLength(expr->getType(), context))
    return unsupported(kEffectInLength);
  const auto* one = dyn_cast<UnaryOperator>(expr);
  const auto* two = dyn_cast<BinaryOperator>(expr);
  if (two && two->isAdditiveOp() && pointsToRows(two->getType()) && pointsToRows(two->getLHS()->getType()))
    return moved(two->getLHS(), two->getOpcodeStr(), two->getRHS());
  const bool moves = (one && one->isIncrementDecrementOp()) ||
                     (two && (two->isAdditiveOp() || two->isCompoundAssignmentOp()));
  if (moves && (pointsToRows(expr->getType()) || (two && pointsToRows(two->getLHS()->getType()))))
    return unsupported("this arithmetic on a pointer to rows of variable length");
  return std::nullopt;
}

}  // namespace gradsmith
