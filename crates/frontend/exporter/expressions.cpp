// Names, casts and operators. A reference is written as a pointer that is loaded and followed.
#include "clang/AST/RecordLayout.h"
#include "clang/Basic/TargetInfo.h"
#include "exporter.h"
#include "statics.h"
#include "packed.h"
#include "stand_ins.h"

namespace gradsmith {
namespace {

constexpr size_t kExpressionsLeftUnpacked = 2000;

// Nodes that only record how the source was written.
const Expr* withoutSugar(const Expr* expr) {
  while (true) {
    const Expr* inner = expr->IgnoreParens();
    if (const auto* bound = dyn_cast<CXXBindTemporaryExpr>(inner))
      inner = bound->getSubExpr();
    else if (const auto* defaulted = dyn_cast<CXXDefaultArgExpr>(inner))
      inner = defaulted->getExpr();
    else if (const auto* replaced = dyn_cast<SubstNonTypeTemplateParmExpr>(inner))
      inner = replaced->getReplacement();
    else if (const auto* rewritten = dyn_cast<CXXRewrittenBinaryOperator>(inner))
      inner = rewritten->getSemanticForm();
    else if (const auto* full = dyn_cast<ExprWithCleanups>(inner))
      inner = full->getSubExpr();
    else if (const auto* list = dyn_cast<InitListExpr>(inner); list && list->isTransparent())
      inner = list->getInit(0);
    if (inner == expr) return expr;
    expr = inner;
  }
}

// Operators are folded later, from the leaves up; asking Clang at every level would take quadratic time.
bool isWorthFolding(const Expr* expr) {
  if (const auto* call = dyn_cast<CallExpr>(expr))
    return call->getDirectCallee() &&
           (call->getNumArgs() == 0 || call->getType()->isIntegralOrEnumerationType()) &&
           (call->getDirectCallee()->isConstexpr() || call->getBuiltinCallee() != 0);
  if (const auto* load = dyn_cast<ImplicitCastExpr>(expr); load && load->getCastKind() == CK_LValueToRValue) {
    const Expr* place = load->getSubExpr()->IgnoreParens();
    return place->getType().isConstQualified() && isa<DeclRefExpr, MemberExpr, ArraySubscriptExpr>(place);
  }
  return !isa<BinaryOperator, UnaryOperator, CastExpr, AbstractConditionalOperator, StmtExpr>(expr);
}

Json stringBytes(const StringLiteral* literal) {
  if (!literal || !literal->isOrdinary()) return unsupported("a wide string literal");
  Array bytes;
  for (unsigned char byte : literal->getBytes()) bytes.push_back(byte);
  return tagged("String", std::move(bytes));
}

bool passesVirtualBase(const CastExpr* cast) {
  return llvm::any_of(cast->path(), [](const CXXBaseSpecifier* step) { return step->isVirtual(); });
}

}  // namespace

CharUnits baseOffset(const CastExpr* cast, const CXXRecordDecl* derived) {
  CharUnits offset = CharUnits::Zero();
  for (const CXXBaseSpecifier* step : cast->path()) {
    const CXXRecordDecl* base = step->getType()->getAsCXXRecordDecl();
    offset += derived->getASTContext().getASTRecordLayout(derived).getBaseClassOffset(base);
    derived = base;
  }
  return offset;
}

Json FunctionExporter::expression(const Expr* expr) {
  const SourceLocation at = expr->getExprLoc();
  expr = withoutSugar(expr);
  habits.enter(expr);
  const size_t before = unpackedExpressions++;
  std::optional<Json> adapted = context.getLangOpts().CPlusPlus ? std::nullopt : asInCxx(expr);
  Json described =
      node(expr->getType(), expr->isGLValue() || expr->getType()->isFunctionType(),
           at.isValid() ? at : function->getLocation(), adapted ? std::move(*adapted) : kind(expr));
  if (unpackedExpressions - before < kExpressionsLeftUnpacked) return described;
  unpackedExpressions = before;
  return packed(described);
}

// C converts no condition to `bool`.
Json FunctionExporter::truth(const Expr* expr) {
  if (expr->getType()->isBooleanType()) return expression(expr);
  return node(context.BoolTy, false, expr->getExprLoc(), tagged("Convert", expression(expr)));
}

// In C a test gives an `int`, and an assignment a value.
std::optional<Json> FunctionExporter::asInCxx(const Expr* expr) {
  const auto* two = dyn_cast<BinaryOperator>(expr);
  const auto* one = dyn_cast<UnaryOperator>(expr);
  if ((two && (two->isComparisonOp() || two->isLogicalOp())) || (one && one->getOpcode() == UO_LNot))
    return tagged("Convert", node(context.BoolTy, false, expr->getExprLoc(), kind(expr)));
  if ((two && two->isAssignmentOp()) || (one && one->isPrefix()))
    return tagged("Load", node(expr->getType(), true, expr->getExprLoc(), kind(expr)));
  return std::nullopt;
}

Json FunctionExporter::discarded(const Expr* expr) {
  if (!expr->isPRValue() || passing(expr->getType()) != llvm::StringRef("Object")) return expression(expr);
  return node(expr->getType(), true, expr->getExprLoc(), temporary(expr, false));
}

Json FunctionExporter::after(const Expr* first, const Expr* expr, Json kind) {
  if (!first || !first->HasSideEffects(context)) return kind;
  return tagged(
      "Comma",
      Object{{"left", discarded(first)},
             {"right", node(expr->getType(), expr->isGLValue(), expr->getExprLoc(), std::move(kind))}});
}

Json FunctionExporter::node(QualType type, bool isPlace, SourceLocation location, Json kind) {
  return Object{{"ty", tables.type(type)},
                {"is_place", isPlace},
                {"at", tables.position(location)},
                {"kind", std::move(kind)}};
}

std::optional<Json> FunctionExporter::folded(const Expr* expr) {
  Expr::EvalResult result;
  if (!expr->isPRValue() || expr->getType()->isAnyComplexType() ||
      !(expr->getType()->isArithmeticType() || expr->getType()->isEnumeralType()))
    return std::nullopt;
  if (!isWorthFolding(expr) || !expr->EvaluateAsRValue(result, context) || result.HasSideEffects)
    return std::nullopt;
  if (result.Val.isFloat()) return tagged("Float", spellFloat(result.Val.getFloat()));
  if (!result.Val.isInt() || result.Val.getInt().getBitWidth() > 64) return std::nullopt;
  return tagged("Int", result.Val.getInt().extOrTrunc(64).getSExtValue());
}

Json FunctionExporter::kind(const Expr* expr) {
  tables.usesSourceLocation |=
      isa<SourceLocExpr>(expr) ||
      (isa<CallExpr>(expr) && expr->getType().getAsString().find("source_location") != std::string::npos);
  if (std::optional<Json> constant = folded(expr)) return std::move(*constant);
  if (std::optional<Json> coordinate = cudaCoordinate(expr)) return std::move(*coordinate);
  if (std::optional<Json> operation = complex(expr)) return std::move(*operation);
  if (std::optional<Json> operation = onVariableArray(expr)) return std::move(*operation);
  if (std::optional<Json> operation = onMemberPointer(expr)) return std::move(*operation);
  if (const auto* e = dyn_cast<AtomicExpr>(expr)) return atomic(e);
  if (const auto* e = dyn_cast<CXXTypeidExpr>(expr)) return typeInformation(e);
  if (const auto* e = dyn_cast<DeclRefExpr>(expr)) return reference(e->getDecl(), e);
  if (const auto* e = dyn_cast<CastExpr>(expr)) return cast(e);
  if (const auto* e = dyn_cast<UnaryOperator>(expr)) return unary(e);
  if (const auto* e = dyn_cast<BinaryOperator>(expr)) return binary(e);
  if (const auto* e = dyn_cast<MemberExpr>(expr)) return member(e);
  if (const auto* e = dyn_cast<CallExpr>(expr))
    return e->isPRValue() ? detached(e, call(e), e->getType()) : call(e);
  if (const auto* e = dyn_cast<CXXConstructExpr>(expr)) return construct(e);
  if (const auto* e = dyn_cast<LambdaExpr>(expr)) return closure(e);
  if (const auto* e = dyn_cast<CXXNewExpr>(expr)) return allocation(e);
  if (const auto* e = dyn_cast<CXXDeleteExpr>(expr)) return deallocation(e);
  if (const auto* e = dyn_cast<StringLiteral>(expr)) return stringBytes(e);
  if (const auto* e = dyn_cast<PredefinedExpr>(expr)) return stringBytes(e->getFunctionName());
  if (Expr::EvalResult name;
      isa<SourceLocExpr>(expr) && expr->EvaluateAsRValue(name, context) && name.Val.isLValue())
    if (const auto* literal =
            dyn_cast_or_null<StringLiteral>(name.Val.getLValueBase().dyn_cast<const Expr*>()))
      return tagged("Decay", node(literal->getType(), true, expr->getExprLoc(), stringBytes(literal)));
  if (const auto* e = dyn_cast<ConstantExpr>(expr)) return tagged("Same", expression(e->getSubExpr()));
  if (const auto* e = dyn_cast<CXXDefaultInitExpr>(expr))
    return tagged("MemberDefault", expression(e->getExpr()));
  if (const auto* e = dyn_cast<CXXThrowExpr>(expr)) return thrown(e->getSubExpr());
  if (isa<CXXThisExpr>(expr)) return thisPointer(expr);
  if (isa<ArrayInitIndexExpr>(expr)) return "ElementIndex";
  if (isa<CXXNullPtrLiteralExpr, GNUNullExpr, ImplicitValueInitExpr, CXXScalarValueInitExpr>(expr))
    return "Zero";
  if (const auto* e = dyn_cast<ArraySubscriptExpr>(expr)) {
    Json sum = tagged("Binary", Object{{"op", "+"},
                                       {"left", expression(e->getBase())},
                                       {"right", expression(e->getIdx())},
                                       {"order", nameOf(habits.of(e))}});
    return tagged("Deref", node(e->getBase()->getType(), false, e->getExprLoc(), std::move(sum)));
  }
  if (const auto* e = dyn_cast<AbstractConditionalOperator>(expr)) {
    const auto* shortForm = dyn_cast<BinaryConditionalOperator>(e);
    if (shortForm) sharedIds.try_emplace(shortForm->getOpaqueValue(), sharedIds.size());
    Json choice = tagged("Conditional", Object{{"condition", truth(e->getCond())},
                                               {"then", expression(e->getTrueExpr())},
                                               {"otherwise", expression(e->getFalseExpr())}});
    if (!shortForm) return choice;
    return shared(shortForm->getOpaqueValue(),
                  node(e->getType(), e->isGLValue(), e->getExprLoc(), std::move(choice)));
  }
  if (const auto* e = dyn_cast<ArrayInitLoopExpr>(expr)) {
    sharedIds.try_emplace(e->getCommonExpr(), sharedIds.size());
    Json fill = tagged("Elements", Object{{"listed", Array{}},
                                          {"rest", expression(e->getSubExpr())},
                                          {"destructor", destructorOf(e->getType())}});
    return shared(e->getCommonExpr(), node(e->getType(), false, e->getExprLoc(), std::move(fill)));
  }
  if (const auto* e = dyn_cast<OpaqueValueExpr>(expr); e && sharedIds.count(e))
    return tagged("Shared", sharedIds[e]);
  if (const auto* e = dyn_cast<MaterializeTemporaryExpr>(expr))
    return temporary(e->getSubExpr(), e->getExtendingDecl());
  if (const auto* e = dyn_cast<CompoundLiteralExpr>(expr))
    return e->isGLValue() ? temporary(e->getInitializer(), true)
                          : tagged("Same", expression(e->getInitializer()));
  if (const auto* e = dyn_cast<InitListExpr>(expr))
    return aggregate(e, e->inits(), e->getArrayFiller(), e->getInitializedFieldInUnion());
  if (const auto* e = dyn_cast<CXXParenListInitExpr>(expr))
    return aggregate(e, e->getInitExprs(), e->getArrayFiller(), e->getInitializedFieldInUnion());
  if (const auto* e = dyn_cast<CXXStdInitializerListExpr>(expr))
    return tagged("InitializerList", expression(e->getSubExpr()));
  if (const auto* e = dyn_cast<CXXInheritedCtorInitExpr>(expr))
    return e->inheritedFromVBase() && !e->constructsVBase()
               ? unsupported("a constructor that is inherited from a virtual base")
               : tagged("Construct", construction(e, e->getConstructor(), forwardedParameters()));
  if (const auto* e = dyn_cast<StmtExpr>(expr)) return statementExpression(e);
  return unsupported(isa<VAArgExpr>(expr) ? "a C variable argument list" : "this kind of expression");
}

Json FunctionExporter::shared(const OpaqueValueExpr* value, Json body) {
  return tagged("Share", Object{{"id", sharedIds.lookup(value)},
                                {"value", expression(value->getSourceExpr())},
                                {"body", std::move(body)}});
}

int64_t FunctionExporter::newSharedId() {
  const auto* key = new (context) OpaqueValueExpr(function->getLocation(), context.IntTy, VK_PRValue);
  return sharedIds.try_emplace(key, sharedIds.size()).first->second;
}

Json FunctionExporter::intrinsic(const std::string& name, QualType result, SourceLocation at, Array passed) {
  return node(
      result, false, at,
      tagged("Intrinsic", Object{{"name", text("gradsmith::" + name)}, {"arguments", std::move(passed)}}));
}

Json FunctionExporter::reference(const ValueDecl* decl, const Expr* expr) {
  const SourceLocation at = expr->getExprLoc();
  auto through = [&](Json place, QualType declared) {
    if (!declared->isReferenceType()) return tagged("Same", std::move(place));
    return tagged("Deref", node(declared, false, at, tagged("Load", std::move(place))));
  };
  if (const std::optional<Json> place = substitutes.lookup(decl)) return tagged("Same", *place);
  if (const FieldDecl* capture = captures.lookup(decl))
    return through(field(self(at), capture, at), capture->getType());
  if (const auto* binding = dyn_cast<BindingDecl>(decl))
    return tagged("Same", expression(binding->getBinding()));
  if (const auto* named = dyn_cast<FunctionDecl>(decl)) {
    tables.noteAddressTaken(named);
    return tagged("Function", tables.function(named));
  }
  if (const auto* enumerator = dyn_cast<EnumConstantDecl>(decl))
    return tagged("Int", enumerator->getInitVal().extOrTrunc(64).getSExtValue());
  const auto* variable = dyn_cast<VarDecl>(decl);
  if (!variable) return unsupported("this kind of name");
  if (isStandard(variable) && variable->getName() == "signgam")
    return unsupported("`signgam` (`lgamma_r` works)");
  if (!actsAsLocal(variable)) return tagged("Global", tables.global(variable));
  const DeclContext* owner = variable->getParentFunctionOrMethod();
  while (isa_and_nonnull<CapturedDecl>(owner)) owner = owner->getParent();  // an OpenMP region
  if (owner != function && !isa<ParmVarDecl>(variable) && variable->hasInit())
    return variable->getType()->isReferenceType() ? tagged("Same", expression(variable->getInit()))
                                                  : temporary(variable->getInit(), false);
  return through(node(variable->getType(), true, at, tagged("Local", local(variable))), variable->getType());
}

Json FunctionExporter::cast(const CastExpr* expr) {
  const Expr* operand = expr->getSubExpr();
  const SourceLocation at = expr->getExprLoc();
  const bool onPointers = expr->getType()->isPointerType() && expr->isPRValue();
  switch (expr->getCastKind()) {
    case CK_NoOp:
    case CK_ConstructorConversion:
    case CK_UserDefinedConversion:
      return tagged("Same", expression(operand));
    case CK_LValueToRValue:
      if (const auto* name = dyn_cast<DeclRefExpr>(operand->IgnoreParens());
          name && isa<VarDecl>(name->getDecl()))
        if (const Expr* init = initialiserToRepeat(llvm::cast<VarDecl>(name->getDecl())))
          return tagged("Same", expression(init));
      return detached(operand, tagged("Load", expression(operand)), expr->getType());
    case CK_ToVoid:
      return tagged("Discard", discarded(operand));
    case CK_NullToPointer:
      return after(operand, expr, "Zero");
    case CK_FunctionToPointerDecay:
      return tagged("AddressOf", expression(operand));
    case CK_ArrayToPointerDecay:
      return tagged("Decay", operand->isGLValue()
                                 ? expression(operand)
                                 : node(operand->getType(), true, at, temporary(operand, true)));
    case CK_DerivedToBase:
    case CK_UncheckedDerivedToBase: {
      const CXXRecordDecl* derived =
          (onPointers ? operand->getType()->getPointeeType() : operand->getType())->getAsCXXRecordDecl();
      const bool mayBeNull = onPointers && expr->getCastKind() == CK_DerivedToBase;
      if (mayBeNull && !passesVirtualBase(expr) && !baseOffset(expr, derived).isZero())
        return view(expr, derived, 1);
      OpaqueValueExpr* pointer = nullptr;
      if (mayBeNull && passesVirtualBase(expr)) {
        pointer = new (context)
            OpaqueValueExpr(at, operand->getType(), VK_PRValue, OK_Ordinary, const_cast<Expr*>(operand));
        sharedIds.try_emplace(pointer, sharedIds.size());
      }
      Json object = onPointers ? pointee(pointer ? pointer : operand) : expression(operand);
      for (const CXXBaseSpecifier* step : expr->path()) {
        object = step->isVirtual() ? virtualBase(std::move(object), derived, step->getType(), at)
                                   : base(std::move(object), derived, step->getType(), at);
        derived = step->getType()->getAsCXXRecordDecl();
      }
      Json part = tagged(onPointers ? "AddressOf" : "Same", std::move(object));
      if (!pointer) return part;
      const auto typed = [&](Json kind) { return node(expr->getType(), false, at, std::move(kind)); };
      return shared(pointer, typed(tagged("Conditional", Object{{"condition", truth(pointer)},
                                                                {"then", typed(std::move(part))},
                                                                {"otherwise", typed("Zero")}})));
    }
    case CK_BaseToDerived:
      return view(
          expr, (onPointers ? expr->getType()->getPointeeType() : expr->getType())->getAsCXXRecordDecl(), -1);
    case CK_BitCast:
    case CK_LValueBitCast:
    case CK_IntegralCast:
    case CK_IntegralToBoolean:
    case CK_IntegralToFloating:
    case CK_IntegralToPointer:
    case CK_FloatingCast:
    case CK_FloatingToBoolean:
    case CK_FloatingToIntegral:
    case CK_PointerToBoolean:
    case CK_PointerToIntegral:
      return tagged("Convert", expression(operand));
    case CK_LValueToRValueBitCast:
      return unsupported("a bit cast");
    case CK_Dynamic:
      return dynamicCast(expr);
    default:
      return unsupported("this kind of conversion");
  }
}

Json FunctionExporter::view(const CastExpr* expr, const CXXRecordDecl* derived, int direction) {
  return tagged("View", Object{{"object", expression(expr->getSubExpr())},
                               {"bytes", direction * baseOffset(expr, derived).getQuantity()}});
}

Json FunctionExporter::detached(const Expr* place, Json value, QualType type) {
  if (!type->isRealFloatingType() || !isBehindAnnotation(place)) return value;
  return tagged("Detach", node(type, false, place->getExprLoc(), std::move(value)));
}

Json FunctionExporter::unary(const UnaryOperator* expr) {
  Json operand = expr->getOpcode() == UO_LNot ? truth(expr->getSubExpr()) : expression(expr->getSubExpr());
  if (expr->isIncrementDecrementOp())
    return tagged("Step", Object{{"place", std::move(operand)}, {"by", expr->isIncrementOp() ? 1 : -1}});
  switch (expr->getOpcode()) {
    case UO_AddrOf:
      return tagged("AddressOf", std::move(operand));
    case UO_Deref:
      return tagged("Deref", std::move(operand));
    case UO_Minus:
      return tagged("Negate", std::move(operand));
    case UO_Not:
      return tagged("Complement", std::move(operand));
    case UO_LNot:
      return tagged("Not", std::move(operand));
    case UO_Plus:
    case UO_Extension:
      return tagged("Same", std::move(operand));
    default:
      return unsupported("this operator");
  }
}

Json FunctionExporter::binary(const BinaryOperator* expr) {
  const BinaryOperatorKind op = expr->getOpcode();
  if (op == BO_Cmp) return threeWay(expr);
  auto operand = [&](const Expr* one) { return expr->isLogicalOp() ? truth(one) : expression(one); };
  Object operands{{"left", op == BO_Comma ? discarded(expr->getLHS()) : operand(expr->getLHS())},
                  {"right", op == BO_Assign ? discarded(expr->getRHS()) : operand(expr->getRHS())}};
  if (expr->isAssignmentOp() && expr->getRHS()->getType()->isRealFloatingType() &&
      isBehindAnnotation(expr->getLHS()))
    operands["right"] = node(expr->getRHS()->getType(), false, expr->getExprLoc(),
                             tagged("Detach", std::move(operands["right"])));
  if (op == BO_Comma) return tagged("Comma", std::move(operands));
  operands["order"] = nameOf(habits.of(expr));
  if (op == BO_Assign) return tagged("Assign", std::move(operands));
  if (const auto* compound = dyn_cast<CompoundAssignOperator>(expr)) {
    operands["op"] = BinaryOperator::getOpcodeStr(BinaryOperator::getOpForCompoundAssignment(op));
    operands["computed_as"] = tables.type(compound->getComputationLHSType());
    return tagged("Update", std::move(operands));
  }
  operands["op"] = expr->getOpcodeStr();
  return tagged("Binary", std::move(operands));
}

Json FunctionExporter::member(const MemberExpr* expr) {
  const SourceLocation at = expr->getExprLoc();
  const auto* named = dyn_cast<FieldDecl>(expr->getMemberDecl());
  if (!named)
    return tagged("Comma",
                  Object{{"left", discarded(expr->getBase())},
                         {"right", node(expr->getType(), !isa<EnumConstantDecl>(expr->getMemberDecl()), at,
                                        reference(expr->getMemberDecl(), expr))}});
  Json place = field(expr->isArrow() ? pointee(expr->getBase()) : discarded(expr->getBase()), named, at);
  if (!named->getType()->isReferenceType())
    return tagged(expr->isGLValue() ? "Same" : "Load", std::move(place));
  return tagged("Deref", node(named->getType(), false, at, tagged("Load", std::move(place))));
}

// The storage of a field; for a reference, that of the pointer behind it.
Json FunctionExporter::field(Json object, const FieldDecl* field, SourceLocation location) {
  Json kind = tagged("Field", Object{{"object", std::move(object)}, {"index", tables.fieldIndex(field)}});
  if (field->isBitField())
    kind =
        context.getTargetInfo().isBigEndian()
            ? unsupported("a bit-field on a big-endian target")
            : tagged("BitField", Object{{"storage", node(storageOf(field), true, location, std::move(kind))},
                                        {"bits", bitsOf(field)}});
  if (exposesFactors(function, field))
    exposed.insert(sealedClass(llvm::cast<CXXRecordDecl>(field->getParent())));
  return node(field->getType(), true, location, std::move(kind));
}

Json FunctionExporter::base(Json object, const CXXRecordDecl* derived, QualType base,
                            SourceLocation location) {
  const int64_t index = tables.baseIndex(derived, base->getAsCXXRecordDecl());
  return node(base, true, location, tagged("Field", Object{{"object", std::move(object)}, {"index", index}}));
}

Json FunctionExporter::pointee(const Expr* pointer) {
  return node(pointer->getType()->getPointeeType(), true, pointer->getExprLoc(),
              tagged("Deref", expression(pointer)));
}

Json FunctionExporter::self(SourceLocation location) {
  const QualType pointer = llvm::cast<CXXMethodDecl>(function)->getThisType();
  return node(pointer->getPointeeType(), true, location,
              tagged("Deref", node(pointer, false, location, "This")));
}

// In a lambda, `this` is the one that it captured.
Json FunctionExporter::thisPointer(const Expr* expr) {
  if (!capturedThis) return "This";
  Json place = field(self(expr->getExprLoc()), capturedThis, expr->getExprLoc());
  return tagged(capturedThis->getType()->isPointerType() ? "Load" : "AddressOf", std::move(place));
}

}  // namespace gradsmith
