// Calls, and the making and ending of objects.
#include "clang/Basic/TargetInfo.h"
#include "stand_ins.h"

namespace gradsmith {

Json FunctionExporter::call(const CallExpr* expr) {
  if (const auto* kernel = dyn_cast<CUDAKernelCallExpr>(expr)) return launch(kernel);
  const Expr* target = expr->getCallee()->IgnoreParens();
  if (const auto* pseudo = dyn_cast<CXXPseudoDestructorExpr>(target))
    return tagged("Discard", expression(pseudo->getBase()));
  llvm::ArrayRef<const Expr*> args(expr->getArgs(), expr->getNumArgs());
  const FunctionDecl* callee = expr->getDirectCallee();
  if (const auto* access = dyn_cast<BinaryOperator>(target); access && access->isPtrMemOp())
    return callOfMember(expr, access);
  if (!callee) {
    if (!target->getType()->isFunctionPointerType() ||
        !target->getType()->getPointeeType()->isFunctionProtoType())
      return unsupported("a call through a pointer with no prototype");
    return indirectCall(expression(target), target->getType()->getPointeeType(), arguments(args),
                        habits.of(expr).order);
  }
  if (std::optional<Json> sorted = sorting(expr)) return std::move(*sorted);
  if (std::optional<Json> passed = message(expr)) return std::move(*passed);
  // The runtime knows nothing of the handler that generated code is in.
  if (exceptionInHand && isStandard(callee) && callee->getIdentifier() &&
      (callee->getName() == "current_exception" || callee->getName() == "throw_with_nested"))
    return unsupported("`std::" + callee->getName().str() + "` in a handler");

  if (callee->isImplicit() && callee->getIdentifier() && callee->getName().substr(0, 5) == "CMPLX")
    return unsupported("`CMPLX`, which the C library hides from Clang (`x + y * I` works)");

  Json object = nullptr;
  // That of a static member, which is evaluated all the same.
  const Expr* unusedObject = nullptr;
  bool isVirtual = false;
  const auto* method = dyn_cast<CXXMethodDecl>(callee);
  if (method && isa<CXXOperatorCallExpr>(expr)) {
    if (method->isInstance())
      object = discarded(args.front());
    else
      unusedObject = args.front();
    args = args.drop_front();
    isVirtual = method->isVirtual();
  } else if (method && method->isInstance()) {
    const auto* access = dyn_cast<MemberExpr>(target);
    if (!access) return unsupported("this kind of call");
    object = access->isArrow() ? pointee(access->getBase()) : discarded(access->getBase());
    isVirtual = method->isVirtual() && !access->hasQualifier();
  } else if (const auto* access = dyn_cast<MemberExpr>(target->IgnoreParenImpCasts())) {
    unusedObject = access->getBase();
  }
  if (method && method->isTrivial() && isa<CXXDestructorDecl>(method))
    return tagged("Discard", std::move(object));
  if (method && method->isTrivial() &&
      (method->isCopyAssignmentOperator() || method->isMoveAssignmentOperator()))
    return tagged("Assign", Object{{"left", std::move(object)},
                                   {"right", expression(args.front())},
                                   {"order", nameOf(isa<CXXOperatorCallExpr>(expr)
                                                        ? habits.ofAssignment(expr->getArg(0), args.front())
                                                        : Order::Forward)}});
  if (isVirtual) {
    const auto* member = dyn_cast<CXXMemberCallExpr>(expr);
    auto* known = const_cast<CXXMethodDecl*>(method)->getDevirtualizedMethod(
        member ? member->getImplicitObjectArgument() : expr->getArg(0), /*IsAppleKext=*/false);
    isVirtual = known != method;
    if (isVirtual) tables.noteVirtualCall(method);
  }
  const CallExpr* request = requestExecutedBy(expr);
  // A request on a function only looks its derivative up.
  const bool looksUp =
      isRequest(callee) && !isImmediate(expr) && expr->getArg(0)->getType()->isFunctionPointerType();
  const int64_t id =
      request ? tables.execution(callee, request)
              : tables.function(callee, looksUp ? Version::Compiled
                                                : versionOfCallee(tables.sema, callee, function, version));
  const auto [order, includesObject] = habits.of(expr);
  Json made = tagged("Call", Object{{"function", id},
                                    {"object", std::move(object)},
                                    {"arguments", arguments(args)},
                                    {"is_virtual", isVirtual},
                                    {"order", nameOf(order)},
                                    {"is_object_an_operand", includesObject}});
  return after(unusedObject, expr, std::move(made));
}

Json FunctionExporter::indirectCall(Json target, QualType type, Array passed, Order order) {
  const auto* prototype = type->castAs<FunctionProtoType>();
  tables.noteIndirectCall(type);
  Array parameters;
  for (QualType parameter : prototype->param_types())
    parameters.push_back(Array{tables.type(parameter), passing(parameter)});
  return tagged("CallIndirect", Object{{"target", std::move(target)},
                                       {"signature", tables.signature(type)},
                                       {"parameters", std::move(parameters)},
                                       {"result_passing", passing(prototype->getReturnType())},
                                       {"arguments", std::move(passed)},
                                       {"order", nameOf(order)}});
}

// An object passed by value is a temporary of the caller.
Array FunctionExporter::arguments(llvm::ArrayRef<const Expr*> args) {
  Array exported;
  for (const Expr* argument : args) {
    const QualType type = argument->getType();
    const bool isAddress = isa<UnaryOperator>(argument->IgnoreParenImpCasts()) && type->isPointerType();
    const QualType number = isAddress ? type->getPointeeType() : type;
    Json value = discarded(argument);
    if ((isAddress || argument->isGLValue()) && number->isRealFloatingType() && isBehindAnnotation(argument))
      value = node(type, !isAddress, argument->getExprLoc(),
                   tagged("DetachedPlace",
                          Object{{"address", std::move(value)}, {"is_constant", number.isConstQualified()}}));
    exported.push_back(std::move(value));
  }
  return exported;
}

Json FunctionExporter::temporary(const Expr* init, bool extended) {
  return tagged("Temporary", Object{{"value", expression(init)},
                                    {"destructor", destructorOf(init->getType())},
                                    {"extended", extended}});
}

Json FunctionExporter::construct(const CXXConstructExpr* expr) {
  const CXXConstructorDecl* constructor = expr->getConstructor();
  if (expr->isElidable() && context.getLangOpts().ElideConstructors) {
    const Expr* source = expr->getArg(0);
    while (const auto* qualified = dyn_cast<ImplicitCastExpr>(source)) source = qualified->getSubExpr();
    if (const auto* made = dyn_cast<MaterializeTemporaryExpr>(source))
      return tagged("Same", expression(made->getSubExpr()));
  }
  if (constructor->isTrivial() && constructor->isDefaultConstructor())
    return expr->requiresZeroInitialization() ? "Zero" : "Uninitialised";
  if (constructor->isTrivial() && constructor->isCopyOrMoveConstructor())
    return tagged("Load", expression(expr->getArg(0)));
  Object made = construction(expr, constructor, arguments({expr->getArgs(), expr->getNumArgs()}));
  if (expr->requiresZeroInitialization())
    made["zeroed"] = zeroedParts(constructor->getParent(), made["tables"] != nullptr);
  made["order"] = nameOf(habits.of(expr));
  if (expr->getType()->isArrayType()) made["destructor"] = destructorOf(expr->getType());
  return tagged("Construct", std::move(made));
}

Object FunctionExporter::construction(const Expr* expr, const CXXConstructorDecl* constructor, Array passed) {
  Json given = expr == baseInitialiser.first ? baseInitialiser.second : nullptr;
  return Object{
      {"constructor", tables.function(constructor, given == nullptr ? Version::Usual : Version::OfBase)},
      {"arguments", std::move(passed)},
      {"tables", std::move(given)}};
}

Json FunctionExporter::aggregate(const Expr* expr, llvm::ArrayRef<Expr*> inits, const Expr* filler,
                                 const FieldDecl* unionField) {
  const RecordDecl* record = expr->getType()->getAsRecordDecl();
  const auto* list = dyn_cast<InitListExpr>(expr);
  const bool isArray = expr->getType()->isArrayType() && !(list && list->isStringLiteralInit());
  if (!record && !isArray) return inits.empty() ? "Zero" : tagged("Same", expression(inits.front()));
  if (list && list->hadArrayRangeDesignator())
    return unsupported("a side effect or a call in a range's initialiser");
  const auto part = [&](const Expr* init) {
    Json destructor = init->isPRValue() ? destructorOf(init->getType()) : nullptr;
    if (destructor == nullptr) return expression(init);
    return node(init->getType(), false, expr->getExprLoc(),
                tagged("Part", Object{{"value", expression(init)}, {"destructor", std::move(destructor)}}));
  };
  Array listed;
  if (isArray) {
    for (const Expr* init : inits) listed.push_back(part(init));
    return tagged("Elements", Object{{"listed", std::move(listed)},
                                     {"rest", optional(filler)},
                                     {"destructor", destructorOf(expr->getType())}});
  }
  if (record->isUnion() && inits.empty()) return "Zero";
  const auto* derived = dyn_cast<CXXRecordDecl>(record);
  const size_t bases = derived ? derived->getNumBases() : 0;
  std::vector<const FieldDecl*> members;
  for (const FieldDecl* member : record->fields())
    if (record->isUnion() ? member == unionField : !(member->isBitField() && member->getName().empty()))
      members.push_back(member);
  for (const auto& [index, init] : llvm::enumerate(inits)) {
    const FieldDecl* member = index < bases ? nullptr : members[index - bases];
    Json value = part(init);
    if (member && member->isBitField())
      value = node(member->getType(), false, expr->getExprLoc(),
                   tagged("IntoBits", Object{{"value", std::move(value)}, {"bits", bitsOf(member)}}));
    listed.push_back(
        Array{member ? tables.fieldIndex(member) : static_cast<int64_t>(index), std::move(value)});
  }
  return tagged("Fields", std::move(listed));
}

Json FunctionExporter::closure(const LambdaExpr* expr) {
  Array listed;
  for (const auto& [index, init] : llvm::enumerate(expr->capture_inits())) {
    if (!init) return unsupported("a captured variable-length array");
    listed.push_back(Array{static_cast<int64_t>(index), expression(init)});
  }
  return tagged("Fields", std::move(listed));
}

// Whether `new[]` puts nothing before the objects but their number.
bool FunctionExporter::hasPlainCookie(QualType element) const {
  const TargetCXXABI::Kind abi = context.getTargetInfo().getCXXABI().getKind();
  return !element->isArrayType() &&
         (abi == TargetCXXABI::GenericItanium || abi == TargetCXXABI::GenericAArch64);
}

Json FunctionExporter::allocation(const CXXNewExpr* expr) {
  const FunctionDecl* allocator = expr->getOperatorNew();
  const bool inPlace = allocator->isReservedGlobalPlacementOperator();
  if (!inPlace && (!allocator->isReplaceableGlobalAllocationFunction() || expr->passAlignment()))
    return unsupported("an over-aligned or class-specific `operator new`");
  const bool isCounted = expr->isArray() && !inPlace && expr->getAllocatedType().isDestructedType();
  if (expr->isArray() && (!*expr->getArraySize() || (isCounted && !hasPlainCookie(expr->getAllocatedType()))))
    return unsupported("this `new[]`");
  return tagged("New", Object{{"address", inPlace ? expression(expr->getPlacementArg(0)) : nullptr},
                              {"length", expr->isArray() ? expression(*expr->getArraySize()) : nullptr},
                              {"is_counted", isCounted},
                              {"value", optional(expr->getInitializer())}});
}

Json FunctionExporter::deallocation(const CXXDeleteExpr* expr) {
  const QualType type = expr->getDestroyedType();
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  const CXXDestructorDecl* own = record && record->hasDefinition() ? record->getDestructor() : nullptr;
  const bool isVirtual = own && own->isVirtual() && !expr->isArrayForm();
  if (isVirtual) tables.noteVirtualCall(own);
  if (isa<CXXMethodDecl>(expr->getOperatorDelete()) ||
      (!type->isIncompleteType() && context.getTypeAlign(type) > context.getTargetInfo().getNewAlign()))
    return unsupported("an over-aligned or class-specific `operator delete`");
  Json destructor = destructorOf(type);
  if (expr->isArrayForm() && destructor != nullptr && !hasPlainCookie(type))
    return unsupported("this `delete[]`");
  return tagged("Delete", Object{{"pointer", expression(expr->getArgument())},
                                 {"destructor", std::move(destructor)},
                                 {"is_virtual", isVirtual},
                                 {"is_array", expr->isArrayForm()}});
}

}  // namespace gradsmith
