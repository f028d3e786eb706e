// GCC's choices were found by trial, with versions 12 and 15 in every standard. cli/tests/operand_order.rs
// repeats that trial with the compilers at hand.
#include "habits.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/Builtins.h"
#include "clang/Basic/TargetInfo.h"
#include "compilers_view.h"
#include "exporter.h"

namespace gradsmith {
namespace {

// The number that one of the user's compiler's predefined macros stands for. 0 if it has none, or is this
// Clang.
int compilersMacro(Preprocessor& preprocessor, const std::string& name) {
  const MacroInfo* macro =
      preprocessor.getMacroInfo(preprocessor.getIdentifierInfo((kCompilersPrefix + name).str()));
  return macro && macro->getNumTokens() == 1
             ? std::atoi(preprocessor.getSpelling(macro->getReplacementToken(0)).c_str())
             : 0;
}

// GCC knows what it computes, and may put that in place of the call.
bool isMathCall(const Expr* expr, const ASTContext& context) {
  const auto* call = dyn_cast<CallExpr>(expr);
  const unsigned id = call ? call->getBuiltinCallee() : 0;
  return id != 0 && call->getNumArgs() > 0 &&
         (context.BuiltinInfo.isConst(id) || context.BuiltinInfo.isConstWithoutErrnoAndExceptions(id));
}

bool isVariable(const Expr* expr) {
  const auto* load = dyn_cast<ImplicitCastExpr>(expr->IgnoreParens());
  if (!load || load->getCastKind() != CK_LValueToRValue) return false;
  const auto* name = dyn_cast<DeclRefExpr>(load->getSubExpr()->IgnoreParens());
  return name && isa<VarDecl>(name->getDecl()) && !name->getDecl()->getType()->isReferenceType() &&
         !name->refersToEnclosingVariableOrCapture() &&
         cast<VarDecl>(name->getDecl())->getTLSKind() == VarDecl::TLS_None &&
         !name->getType().isVolatileQualified();
}

// Its bytes may be copied at its turn, or only when the call is made.
bool isCopiedObject(const Expr* argument) {
  if (!argument->isPRValue() || !argument->getType()->isRecordType()) return false;
  const auto* made = dyn_cast<CXXConstructExpr>(argument->IgnoreImplicit());
  if (!made) return argument->IgnoreParenImpCasts()->isLValue();
  return made->getConstructor()->isTrivial() && made->getNumArgs() == 1 &&
         !isa<MaterializeTemporaryExpr>(made->getArg(0));
}

bool holdsCall(const Stmt* stmt, bool onlySure) {
  if (const auto* call = dyn_cast_or_null<CallExpr>(stmt)) {
    const Decl* callee = call->getCalleeDecl();
    const bool mayVanish = callee && (callee->hasAttr<ConstAttr>() || callee->hasAttr<PureAttr>() ||
                                      call->getBuiltinCallee() != 0);
    if (!onlySure || !mayVanish) return true;
  }
  return stmt && llvm::any_of(stmt->children(), [&](const Stmt* one) { return holdsCall(one, onlySure); });
}

}  // namespace

const char* nameOf(Order order) {
  return std::array{"Forward", "Backward", "Open", "PlaceBeforeCall"}[static_cast<int>(order)];
}

Habits::Habits(const FunctionDecl* function, Preprocessor& preprocessor)
    : function(function), context(function->getASTContext()) {
  const LangOptions& language = context.getLangOpts();
  const auto macro = [&](const char* name) { return compilersMacro(preprocessor, name); };
  gccVersion = macro("__clang__") ? 0 : macro("__GNUC__");
  reassociates = language.AllowFPReassoc || language.NoSignedZero || language.AllowRecip ||
                 language.NoHonorNaNs || macro("__ASSOCIATIVE_MATH__") || macro("__FAST_MATH__");
  const auto* device = function->getAttr<CUDADeviceAttr>();
  const bool isPortable = !isWorthSurveying(function);
  isOnDevice = !isPortable && (function->hasAttr<CUDAGlobalAttr>() || (device && !device->isImplicit()));
  isStraight = isPortable || (gccVersion == 0 && !isOnDevice);
  if (gccVersion > 0 && context.getTargetInfo().getTriple().isX86()) direction = Order::Backward;

  std::vector<const Decl*> inScope;
  bool hasFailed = false;
  if (gccVersion > 0 && function->getReturnType()->isRecordType())
    findResult(function->getBody(), inScope, hasFailed);
  if (hasFailed) gccsResult = nullptr;
}

void Habits::enter(const Expr* expr) {
  if (isStraight) return;
  const auto* binary = dyn_cast<BinaryOperator>(expr);
  const Expr* root = roots.lookup(expr);
  if (binary ? binary->isAssignmentOp() || binary->isLogicalOp()
             : !isa<UnaryOperator, CastExpr, ConditionalOperator>(expr) && !isMathCall(expr, context))
    return;
  for (const Stmt* child : expr->children())
    if (const auto* operand = dyn_cast_or_null<Expr>(child); operand && operand->isPRValue())
      roots[operand->IgnoreParens()] = root ? root : expr;
}

Habits::Shape Habits::shapeOf(const Expr* expr) {
  expr = expr->IgnoreParens();
  if (const auto known = shapes.find(expr); known != shapes.end()) return known->second;
  const Shape shape = describe(expr);
  return shapes[expr] = shape;
}

Habits::Shape Habits::describe(const Expr* expr) {
  if (const auto* binary = dyn_cast<BinaryOperator>(expr);
      binary && !binary->isAssignmentOp() && !binary->isCommaOp() && !binary->isLogicalOp())
    return combine(binary);
  Shape shape;
  const auto* conversion = dyn_cast<CastExpr>(expr);
  const auto* unary = dyn_cast<UnaryOperator>(expr);
  const bool converts = conversion && conversion->getSubExpr()->isPRValue() &&
                        conversion->getSubExpr()->getType()->isScalarType();
  if (converts || (unary && unary->isArithmeticOp())) {
    shape = shapeOf(converts ? conversion->getSubExpr() : unary->getSubExpr());
    shape.isLeaf = false;
    if (unary && unary->getOpcode() != UO_Plus) shape.isSigned = shape.mayBeNegation = true;
    return shape;
  }
  if (isMathCall(expr, context)) {
    const auto* call = cast<CallExpr>(expr);
    shape.isConstant = shape.mayBeCall = true;
    for (const Expr* argument : call->arguments()) {
      const Shape part = shapeOf(argument);
      shape.hasEffects |= part.hasEffects, shape.isConstant &= part.isConstant, shape.reads |= part.reads;
      shape.isSigned |= part.isSigned, shape.isIrregular |= part.isIrregular;
      shape.mayBeNegation |= part.isSigned;
      // As `pow(x, 1)`.
      shape.mayBeVariable |= part.mayBeVariable && call->getNumArgs() > 1;
    }
    shape.isIrregular |= reassociates && !shape.isConstant && call->getNumArgs() > 1;
    return shape;
  }
  Expr::EvalResult constant;
  if (expr->isPRValue() && expr->getType()->isArithmeticType() && expr->EvaluateAsRValue(constant, context) &&
      !constant.HasSideEffects) {
    shape.isConstant = true;
    shape.isSigned = constant.Val.isFloat() ? constant.Val.getFloat().isNegative()
                                            : constant.Val.isInt() && constant.Val.getInt().isNegative();
    return shape;
  }
  const Expr* inner = expr->IgnoreParenImpCasts();
  shape.hasEffects = expr->HasSideEffects(context) || holdsCall(expr, false);
  shape.mayBeCall = isa<CallExpr>(expr);
  shape.isIrregular = isa<AbstractConditionalOperator, BinaryOperator, StmtExpr>(inner) ||
                      (isa<UnaryOperator>(inner) && cast<UnaryOperator>(inner)->isPrefix());
  shape.isLeaf = !shape.isIrregular;
  shape.reads = !shape.mayBeCall;
  // A static member, or what a default argument or a template's parameter stands for.
  const auto* member = dyn_cast<MemberExpr>(inner);
  const auto* name = dyn_cast<DeclRefExpr>(inner);
  shape.mayBeVariable = (name && !name->getDecl()->getType()->isReferenceType()) ||
                        (member && !isa<FieldDecl>(member->getMemberDecl())) ||
                        (name && name->refersToEnclosingVariableOrCapture());
  // `*&x`, or a reference that is known to name a variable.
  if (const auto* pointed = dyn_cast<UnaryOperator>(inner); pointed && pointed->getOpcode() == UO_Deref)
    shape.mayBeVariable = isa<UnaryOperator>(pointed->getSubExpr()->IgnoreParenCasts());
  if (const auto* alias = name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr)
    shape.mayBeVariable |= alias->isUsableInConstantExpressions(context);
  return shape;
}

Habits::Shape Habits::combine(const BinaryOperator* expr) {
  const Shape left = shapeOf(expr->getLHS()), right = shapeOf(expr->getRHS());
  Shape shape;
  shape.hasEffects = left.hasEffects || right.hasEffects;
  shape.isConstant = left.isConstant && right.isConstant;
  shape.isSigned = left.isSigned || right.isSigned || (shape.isConstant && expr->getOpcode() == BO_Sub);
  shape.isIrregular = left.isIrregular || right.isIrregular || expr->isComparisonOp();
  shape.reads = left.reads || right.reads;
  shape.subtracts = left.subtracts || right.subtracts || (expr->getOpcode() == BO_Sub && !right.isConstant) ||
                    (expr->getOpcode() == BO_Div && !right.isConstant && expr->getType()->isFloatingType());
  if (left.isConstant == right.isConstant) return shape;

  const Shape& rest = left.isConstant ? right : left;
  llvm::APFloat number(0.0);
  const bool isExact = !reassociates && expr->getType()->isRealFloatingType() &&
                       (left.isConstant ? expr->getLHS() : expr->getRHS())->EvaluateAsFloat(number, context);
  if (!isExact || (expr->isAdditiveOp() ? number.isZero() : llvm::abs(number).isExactlyValue(1))) {
    shape.mayBeVariable = rest.mayBeVariable;
    shape.mayBeCall = rest.mayBeCall;
    shape.mayBeNegation = shape.isSigned || expr->getOpcode() == BO_Sub;
    shape.isSigned |= isExact && shape.mayBeNegation;
  }
  return shape;
}

bool Habits::haveEffects(llvm::ArrayRef<const Expr*> operands) {
  return llvm::any_of(operands, [&](const Expr* one) { return shapeOf(one).hasEffects; });
}

Order Habits::ofUnusual(llvm::ArrayRef<const Expr*> operands) {
  return !isStraight && operands.size() > 1 && haveEffects(operands) ? Order::Open : Order::Forward;
}

Order Habits::of(const BinaryOperator* expr) {
  const Expr *left = expr->getLHS(), *right = expr->getRHS();
  if (expr->isLogicalOp() || expr->isCommaOp()) return Order::Forward;
  if (expr->getOpcode() == BO_Assign) return ofAssignment(left, right);
  if (!expr->isCompoundAssignmentOp()) return ofArithmetic(expr);
  if (isStraight) return Order::Backward;
  const bool isSure = isOnDevice ? context.getLangOpts().CPlusPlus17 : haveEffects(right);
  return isSure || !haveEffects({left, right}) ? Order::Backward : Order::Open;
}

Order Habits::ofAssignment(const Expr* left, const Expr* right) {
  const LangOptions& language = context.getLangOpts();
  const bool isObject = !left->getType()->isScalarType();
  if (isStraight && (language.CPlusPlus || !isObject)) return Order::Backward;
  if (!haveEffects({left, right})) return Order::Backward;
  if (isOnDevice) return language.CPlusPlus17 ? Order::Backward : Order::Open;
  if (haveEffects(left)) return language.CPlusPlus17 && holdsCall(left, true) ? Order::Backward : Order::Open;
  if (isObject) return Order::Open;
  // GCC lets a call write straight to its target, whose address it needs before.
  const Shape shape = shapeOf(right);
  if (shape.isLeaf && shape.mayBeCall && cast<CallExpr>(right->IgnoreParens())->getDirectCallee())
    return Order::PlaceBeforeCall;
  return shape.mayBeCall || shape.isIrregular ? Order::Open : Order::Backward;
}

Order Habits::ofArithmetic(const BinaryOperator* expr) {
  if (isStraight) return Order::Forward;
  const Shape left = shapeOf(expr->getLHS()), right = shapeOf(expr->getRHS());
  if (!(left.hasEffects || right.hasEffects) || left.isConstant || right.isConstant) return Order::Forward;
  if (isOnDevice || left.isIrregular || right.isIrregular) return Order::Open;
  const QualType type = expr->getLHS()->getType();
  if (type->isPointerType() || expr->getRHS()->getType()->isPointerType())
    return type->isPointerType() && left.isLeaf && !expr->isComparisonOp() ? Order::Forward : Order::Open;

  // Its habit is to put a lone variable last.
  const bool commutes = !llvm::is_contained({BO_Sub, BO_Div, BO_Rem, BO_Shl, BO_Shr}, expr->getOpcode());
  const Order ofVariable = commutes ? Order::Backward : Order::Forward;
  if (type->isRealFloatingType() && !reassociates) {
    if (isVariable(expr->getLHS())) return right.isSigned ? Order::Open : ofVariable;
    if (left.mayBeVariable) return Order::Open;
    if (!left.mayBeNegation) return expr->isComparisonOp() && !left.isLeaf ? Order::Open : Order::Forward;
    // It reads `-a + b` as `b - a`.
    const auto* negation = dyn_cast<UnaryOperator>(expr->getLHS()->IgnoreParens());
    if (!negation || negation->getOpcode() != UO_Minus || !shapeOf(negation->getSubExpr()).isLeaf ||
        right.isSigned || expr->isComparisonOp())
      return Order::Open;
    return expr->getOpcode() == BO_Add ? Order::Backward : Order::Forward;
  }
  // Exact arithmetic is regrouped at will, which keeps the order only of terms that are all alike.
  const Expr* root = roots.count(expr) ? roots.lookup(expr) : expr;
  const Shape whole = shapeOf(root);
  if (root->IgnoreParenCasts() == expr && left.isLeaf && right.isLeaf &&
      (expr->isComparisonOp() || !root->getType()->isBooleanType()))
    return isVariable(expr->getLHS()) ? ofVariable : left.mayBeVariable ? Order::Open : Order::Forward;
  const bool isRegular = !whole.isSigned && !whole.subtracts && !whole.isIrregular;
  return isRegular && !left.reads ? Order::Forward : Order::Open;
}

Order Habits::of(const ArraySubscriptExpr* expr) {
  const Expr* base = expr->getBase();
  const bool isUsual = base == expr->getLHS() && shapeOf(base).isLeaf &&
                       !base->IgnoreParenImpCasts()->getType()->isArrayType();
  if (isUsual && !isOnDevice) return Order::Forward;
  // Clang keeps to the text, as in `i[a]`.
  if (isStraight) return base == expr->getLHS() ? Order::Forward : Order::Backward;
  return ofUnusual({base, expr->getIdx()});
}

Order Habits::ofArguments(llvm::ArrayRef<const Expr*> arguments) {
  if (isOnDevice) return ofUnusual(arguments);
  const bool copiesLate = !isStraight || !context.getLangOpts().CPlusPlus;
  if (copiesLate && arguments.size() > 1 && llvm::any_of(arguments, isCopiedObject) && haveEffects(arguments))
    return Order::Open;
  return direction;
}

CallOrder Habits::of(const CallExpr* expr) {
  const llvm::ArrayRef<const Expr*> arguments(expr->getArgs(), expr->getNumArgs());
  const auto* asOperator = dyn_cast<CXXOperatorCallExpr>(expr);
  if (isMathCall(expr, context) && reassociates) return {ofUnusual(arguments)};
  if (!asOperator || asOperator->getOperator() == OO_Call) return {ofArguments(arguments)};

  const OverloadedOperatorKind op = asOperator->getOperator();
  const bool isMandated = context.getLangOpts().CPlusPlus17 || isStraight;
  const bool isForward =
      llvm::is_contained({OO_LessLess, OO_GreaterGreater, OO_Comma, OO_AmpAmp, OO_PipePipe}, op);
  if (isForward || (op == OO_Subscript && isMandated)) return {Order::Forward, true};
  return {asOperator->isAssignmentOp() && isMandated ? Order::Backward : ofArguments(arguments), true};
}

Order Habits::of(const CXXConstructExpr* expr) {
  return expr->isListInitialization() ? Order::Forward : ofArguments({expr->getArgs(), expr->getNumArgs()});
}

const VarDecl* Habits::returnedVariable(const ReturnStmt* exit) const {
  const Expr* value = exit->getRetValue();
  const auto* made = value ? dyn_cast<CXXConstructExpr>(value->IgnoreImplicit()) : nullptr;
  if (!made || !made->getConstructor()->isCopyOrMoveConstructor() || isa<CXXTemporaryObjectExpr>(made) ||
      made->isListInitialization())
    return nullptr;
  const auto* name = dyn_cast<DeclRefExpr>(made->getArg(0)->IgnoreParenImpCasts());
  const auto* variable = name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
  const bool qualifies = variable && variable->getKind() == Decl::Var && variable->hasLocalStorage() &&
                         !name->refersToEnclosingVariableOrCapture() &&
                         !variable->getType().isVolatileQualified() &&
                         context.hasSameUnqualifiedType(variable->getType(), function->getReturnType()) &&
                         context.getDeclAlign(variable) <= context.getTypeAlignInChars(variable->getType());
  return qualifies ? variable : nullptr;
}

// GCC has one such variable at most: the first that is returned, if nothing else is. Before version 14 it
// must be of the outermost block. Since, other results may follow its block.
void Habits::findResult(const Stmt* stmt, std::vector<const Decl*>& inScope, bool& hasFailed) {
  if (!stmt || isa<Expr>(stmt)) return;
  if (const auto* declarations = dyn_cast<DeclStmt>(stmt))
    return static_cast<void>(
        inScope.insert(inScope.end(), declarations->decl_begin(), declarations->decl_end()));
  if (const auto* exit = dyn_cast<ReturnStmt>(stmt)) {
    const VarDecl* variable = returnedVariable(exit);
    if (!gccsResult && !hasFailed) gccsResult = variable;
    const bool isPast = gccVersion >= 14 && gccsResult && !llvm::is_contained(inScope, gccsResult);
    hasFailed |= !gccsResult || (variable != gccsResult && !isPast);
    return;
  }
  const size_t outer = inScope.size();
  for (const Stmt* child : stmt->children()) findResult(child, inScope, hasFailed);
  if (stmt == function->getBody() && gccVersion < 14) hasFailed |= !llvm::is_contained(inScope, gccsResult);
  if (!isa<LabelStmt, SwitchCase>(stmt)) inScope.resize(outer);
}

bool Habits::isResult(const VarDecl* variable) const {
  if (!variable->getType()->isRecordType() || !context.getLangOpts().ElideConstructors) return false;
  // Nobody can tell whether such an object was copied.
  const bool isUnobservable = variable->getType().isTriviallyCopyableType(context);
  return gccVersion > 0 && !isUnobservable ? variable == gccsResult : variable->isNRVOVariable();
}

}  // namespace gradsmith
