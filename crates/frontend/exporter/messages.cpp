// A call of MPI's on floating-point numbers goes to the stand-in for the type that its buffers had.
#include "llvm/Support/Regex.h"
#include "stand_ins.h"

namespace gradsmith {
namespace {

// Whether all the scalars in it are of one floating-point type, which is `real` if that is known.
bool isMadeOf(QualType type, QualType& real, const ASTContext& context) {
  type = context.getBaseElementType(type).getCanonicalType().getUnqualifiedType();
  if (const auto* complex = type->getAs<ComplexType>())
    return isMadeOf(complex->getElementType(), real, context);
  if (const CXXRecordDecl* record = type->getAsCXXRecordDecl()) {
    const auto isSo = [&](QualType part) { return isMadeOf(part, real, context); };
    return record->hasDefinition() && !record->isDynamicClass() && !record->isUnion() &&
           llvm::all_of(record->bases(), [&](const CXXBaseSpecifier& own) { return isSo(own.getType()); }) &&
           llvm::all_of(record->fields(), [&](const FieldDecl* own) { return isSo(own->getType()); });
  }
  if (real.isNull() && (type == context.FloatTy || type == context.DoubleTy)) real = type;
  return type == real;
}

// One of Open MPI's own types, which cannot lead from an integer to the numbers beside it.
bool isIntegerType(const Expr* datatype) {
  const auto* name = dyn_cast<DeclRefExpr>(origin(datatype, 0));
  llvm::StringRef own = name ? name->getDecl()->getName() : "";
  return own.consume_front("ompi_mpi_") && !own.contains("double") && !own.contains("float") &&
         (own.contains("int") || own.contains("long") || own.contains("unsigned") || own.contains("short") ||
          own.contains("bool"));
}

// It moves only integers, or describes a type or a communicator.
bool isFreeOfNumbers(const CallExpr* call) {
  bool hasBuffer = false, hasType = false, areIntegers = true;
  for (const auto& [parameter, argument] :
       llvm::zip(call->getDirectCallee()->parameters(), call->arguments())) {
    const std::string type = parameter->getType().getAsString();
    if (parameter->getType()->isVoidPointerType()) {
      // Numbers may be sent as integers of their size.
      const QualType written = argument->IgnoreParenCasts()->getType();
      hasBuffer = true;
      areIntegers &= !isNumeric(beforeCastToVoid(argument)->getType()) && !isNumeric(written) &&
                     !written->isVoidPointerType();
    } else if (llvm::StringRef(type).contains("MPI_Datatype")) {
      hasType = true;
      areIntegers &= isIntegerType(argument);
    }
  }
  static const llvm::Regex describes(
      "^MPI_(Type_|Group_|Get_count|Comm_(split|dup|create|group)|Cart_(create|sub))");
  return hasBuffer ? hasType && areIntegers : describes.match(call->getDirectCallee()->getName());
}

}  // namespace

std::optional<Json> FunctionExporter::message(const CallExpr* expr) {
  const FunctionDecl* callee = expr->getDirectCallee();
  llvm::StringRef name = callee->getIdentifier() ? callee->getName() : "";
  if (!name.consume_front("MPI_") || !callee->isExternC() || callee->getNumParams() != expr->getNumArgs())
    return std::nullopt;
  const auto callOf = [&](int64_t id, Array passed) {
    return tagged("Call", Object{{"function", id},
                                 {"object", nullptr},
                                 {"arguments", std::move(passed)},
                                 {"order", nameOf(habits.of(expr).order)}});
  };
  if (isFreeOfNumbers(expr))
    return callOf(tables.function(callee, Version::Annotated),
                  arguments({expr->getArgs(), expr->getNumArgs()}));
  const auto isBuffer = [](const Expr* argument) { return argument->getType()->isVoidPointerType(); };
  QualType real;
  for (const Expr* argument : expr->arguments()) {
    const QualType type = isBuffer(argument) ? beforeCastToVoid(argument)->getType() : context.VoidPtrTy;
    if (!type->isVoidPointerType() && !isMadeOf(type->getPointeeType(), real, context)) return std::nullopt;
  }
  if (real.isNull() && llvm::any_of(expr->arguments(), isBuffer)) return std::nullopt;

  std::vector<QualType> types;
  for (const ParmVarDecl* parameter : callee->parameters()) {
    const QualType type = parameter->getType();
    const auto typed = [&] { return real.withCVRQualifiers(type->getPointeeType().getCVRQualifiers()); };
    types.push_back(type->isVoidPointerType() ? context.getPointerType(typed()) : type);
  }
  const FunctionDecl* own = findOwn(tables.sema, {"stand_in", "mpi", "calls"}, name, types);
  if (!own) return std::nullopt;
  Array passed;
  for (const auto& [argument, type] : llvm::zip(expr->arguments(), types)) {
    // `MPI_IN_PLACE` is an integer.
    const bool isAbsent = isBuffer(argument) && argument->IgnoreParenCasts()->isIntegerConstantExpr(context);
    passed.push_back(
        !isBuffer(argument)
            ? expression(argument)
            : node(type, false, argument->getExprLoc(),
                   isAbsent ? "Zero" : tagged("Convert", expression(beforeCastToVoid(argument)))));
  }
  return callOf(tables.function(own), std::move(passed));
}

}  // namespace gradsmith
