// The compiler's own operations, on which the standard library builds: complex numbers, atomics and `<=>`.
#include "clang/AST/ComparisonCategories.h"
#include "exporter.h"

namespace gradsmith {

// A complex number is a record of two, and an operator on it a function that lowering knows.
std::optional<Json> FunctionExporter::complex(const Expr* expr) {
  const SourceLocation at = expr->getExprLoc();
  const auto isComplex = [](const Expr* one) { return one->getType()->isAnyComplexType(); };
  const bool isUpdate = isa<CompoundAssignOperator>(expr);
  const auto apply = [&](llvm::StringRef name, llvm::ArrayRef<const Expr*> operands) {
    return tagged("Complex", Object{{"function", name.str()},
                                    {"operands", arguments(operands)},
                                    {"order", nameOf(isUpdate ? Order::Open : habits.ofUnusual(operands))}});
  };
  if (const auto* unary = dyn_cast<UnaryOperator>(expr); unary && isComplex(unary->getSubExpr())) {
    const UnaryOperatorKind op = unary->getOpcode();
    if (op == UO_Minus || op == UO_Not) return apply(op == UO_Minus ? "negate" : "conj", unary->getSubExpr());
    if (op != UO_Real && op != UO_Imag) return std::nullopt;
    Json part =
        tagged("Field", Object{{"object", discarded(unary->getSubExpr())}, {"index", op == UO_Imag ? 1 : 0}});
    return expr->isGLValue() ? std::move(part)
                             : tagged("Load", node(expr->getType(), true, at, std::move(part)));
  }
  if (const auto* binary = dyn_cast<BinaryOperator>(expr);
      binary && binary->getOpcode() != BO_Assign && !binary->isCommaOp() &&
      (isComplex(binary->getLHS()) || isComplex(binary->getRHS())))
    return apply(binary->getOpcodeStr(), {binary->getLHS(), binary->getRHS()});
  if (const auto* list = dyn_cast<InitListExpr>(expr); list && isComplex(list) && list->getNumInits() == 2) {
    // In C, GCC drops the second number and Clang takes it.
    if (!context.getLangOpts().CPlusPlus)
      return unsupported("a complex number written `{real, imaginary}` in C");
    return apply("complex", {list->getInit(0), list->getInit(1)});
  }
  if (const auto* imaginary = dyn_cast<ImaginaryLiteral>(expr))
    return apply("imaginary", imaginary->getSubExpr());
  if (const auto* conversion = dyn_cast<CastExpr>(expr))
    if (llvm::is_contained({CK_FloatingRealToComplex, CK_FloatingComplexCast, CK_FloatingComplexToReal},
                           conversion->getCastKind()))
      return apply("convert", conversion->getSubExpr());
  const auto* call = dyn_cast<CallExpr>(expr);
  const FunctionDecl* callee = call ? call->getDirectCallee() : nullptr;
  if (!callee || !callee->getIdentifier() || call->getNumArgs() == 0) return std::nullopt;
  llvm::StringRef name = callee->getName();
  const llvm::ArrayRef<const Expr*> operands(call->getArgs(), call->getNumArgs());
  // The library takes a short cut on the real axis, which has no slope in the imaginary part.
  const CXXRecordDecl* result = expr->getType()->getAsCXXRecordDecl();
  if (name == "pow" && isStandard(callee) && result && result->getName() == "complex" &&
      operands.back()->getType()->isRealFloatingType())
    return apply("cpow", operands);
  const bool isLibrary = name.consume_front("__builtin_") || (isStandard(callee) && callee->isExternC());
  if (isLibrary && (isComplex(operands.front()) || isComplex(expr))) return apply(name, operands);
  return std::nullopt;
}

Json FunctionExporter::atomic(const AtomicExpr* expr) {
  const char* spelled = context.getSourceManager().getCharacterData(expr->getBuiltinLoc());
  const llvm::StringRef name(spelled, strspn(spelled, "_abcdefghijklmnopqrstuvwxyz"));
  const bool isExchange = name == "__atomic_compare_exchange_n";
  if (name.substr(0, 9) != "__atomic_" || (expr->getNumSubExprs() > 3 && !isExchange) ||
      !expr->getValueType()->isIntegerType())
    return unsupported("this atomic operation");
  std::vector<const Expr*> operands = {expr->getPtr()};
  if (expr->getNumSubExprs() >= 3) operands.push_back(expr->getVal1());
  if (isExchange) operands.insert(operands.end(), {expr->getVal2(), expr->getWeak()});
  operands.push_back(expr->getOrder());
  if (isExchange) operands.push_back(expr->getOrderFail());
  Array exported = arguments(operands);
  // Analysis takes a call to write through every pointer that allows it.
  if (name == "__atomic_load_n")
    exported.front() = node(context.getPointerType(expr->getPtr()->getType()->getPointeeType().withConst()),
                            false, expr->getExprLoc(), tagged("Convert", std::move(exported.front())));
  return tagged("Intrinsic", Object{{"name", name.str()}, {"arguments", std::move(exported)}});
}

Json FunctionExporter::threeWay(const BinaryOperator* expr) {
  const ComparisonCategoryInfo& category = context.CompCategories.getInfoForType(expr->getType());
  const auto number = [](const ComparisonCategoryInfo::ValueInfo* value) {
    return value->getIntValue().getExtValue();
  };
  const auto* last = category.isPartial() ? category.getUnordered() : category.getEqualOrEquiv();
  return tagged("ThreeWay",
                Object{{"left", expression(expr->getLHS())},
                       {"right", expression(expr->getRHS())},
                       {"order", nameOf(habits.ofUnusual({expr->getLHS(), expr->getRHS()}))},
                       {"results", Array{number(category.getLess()), number(category.getEqualOrEquiv()),
                                         number(category.getGreater()), number(last)}}});
}

}  // namespace gradsmith
