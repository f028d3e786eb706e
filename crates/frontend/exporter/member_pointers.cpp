// Pointers to members, as records in the layout of the Itanium ABI. One to data is an offset, or -1 for null.
// One to a function is its code, and an adjustment of the object's address.
#include "clang/AST/RecordLayout.h"
#include "clang/Basic/TargetInfo.h"
#include "exporter.h"

namespace gradsmith {
namespace {

// On ARM the adjustment moves up by one bit, to make room for the mark of a virtual function.
int adjustmentShift(const ASTContext& context) {
  return context.getTargetInfo().getCXXABI().getKind() != TargetCXXABI::GenericItanium;
}

const CXXRecordDecl* classOf(QualType pointer) {
  return pointer->castAs<MemberPointerType>()->getMostRecentCXXRecordDecl();
}

}  // namespace

Json Tables::describeMemberPointer(QualType type) {
  const auto word = [&](const char* name, int64_t id, int64_t offset) {
    return Object{{"name", name}, {"ty", id}, {"offset", offset}, {"reachable", false}};
  };
  const int64_t number = types.size();
  const bool isData = type->isMemberDataPointerType();
  types.push_back(
      isData
          ? Json("MemberOffset")
          : tagged("Int", Object{{"name", "gradsmith::Enumerator<long>"}, {"bytes", 8}, {"signed", true}}));
  Array fields = isData ? Array{word("offset", number, 0)}
                        : Array{word("code", intern(context.VoidPtrTy), 0), word("adjustment", number, 8)};
  return tagged("Record", Object{{"name", "MemberPointer"},
                                 {"spelling", text(spellType(type, context))},
                                 {"key", typeKey(type)},
                                 {"fields", std::move(fields)},
                                 {"size", context.getTypeSize(type) / 8},
                                 {"align", context.getTypeAlign(type) / 8},
                                 {"copies_bitwise", true}});
}

std::optional<Json> FunctionExporter::onMemberPointer(const Expr* expr) {
  const SourceLocation at = expr->getExprLoc();
  const auto number = [&](int64_t value) { return node(context.LongTy, false, at, tagged("Int", value)); };
  const auto equal = [&](Json left, Json right, QualType type) {
    return node(context.BoolTy, false, at,
                tagged("MembersEqual",
                       Object{{"left", std::move(left)},
                              {"right", std::move(right)},
                              {"shift", type->isMemberDataPointerType() ? 0 : adjustmentShift(context)}}));
  };

  if (const auto* address = dyn_cast<UnaryOperator>(expr);
      address && address->getOpcode() == UO_AddrOf && expr->getType()->isMemberPointerType()) {
    const ValueDecl* member = llvm::cast<DeclRefExpr>(address->getSubExpr())->getDecl();
    const auto* method = dyn_cast<CXXMethodDecl>(member);
    if (!method) return tagged("Fields", Array{Array{0, number(context.getFieldOffset(member) / 8)}});
    tables.noteAddressTaken(method);
    Json code = node(context.VoidPtrTy, false, at, tagged("Function", tables.function(method)));
    return tagged("Fields", Array{Array{0, std::move(code)},
                                  Array{1, number(method->isVirtual() ? adjustmentShift(context) : 0)}});
  }

  if (const auto* conversion = dyn_cast<CastExpr>(expr)) {
    const Expr* operand = conversion->getSubExpr();
    const QualType from = operand->getType();
    switch (conversion->getCastKind()) {
      case CK_NullToMemberPointer:
        return after(operand, expr, "Zero");
      case CK_MemberPointerToBoolean:
        return tagged("Not", equal(expression(operand), node(from, false, at, "Zero"), from));
      case CK_BaseToDerivedMemberPointer:
      case CK_DerivedToBaseMemberPointer: {
        const bool isDown = conversion->getCastKind() == CK_BaseToDerivedMemberPointer;
        const int64_t bytes = baseOffset(conversion, classOf(isDown ? expr->getType() : from)).getQuantity() *
                              (isDown ? 1 : -1);
        const int scale = from->isMemberDataPointerType() ? 1 : 1 << adjustmentShift(context);
        return tagged("MoveMember", Object{{"pointer", expression(operand)}, {"by", bytes * scale}});
      }
      default:
        return std::nullopt;
    }
  }

  const auto* binary = dyn_cast<BinaryOperator>(expr);
  if (!binary) return std::nullopt;
  const Expr *left = binary->getLHS(), *right = binary->getRHS();
  const QualType type = right->getType();
  if (binary->isEqualityOp() && type->isMemberPointerType()) {
    // What stands in for the code of such a function equals no pointer that the compiler has made.
    const auto isNull = [&](const Expr* one) {
      return one->IgnoreParenImpCasts()->isNullPointerConstant(context, Expr::NPC_ValueDependentIsNotNull);
    };
    if (type->isMemberFunctionPointerType() && !spellType(type, context) && !isNull(left) && !isNull(right))
      return unsupported("a comparison of pointers to members of a private or local class");
    return tagged(binary->getOpcode() == BO_EQ ? "Same" : "Not",
                  equal(expression(left), expression(right), type));
  }
  if (!binary->isPtrMemOp()) return std::nullopt;
  Json offset =
      node(context.LongTy, true, at, tagged("Field", Object{{"object", discarded(right)}, {"index", 0}}));
  return tagged("Displace",
                Object{{"object", left->getType()->isPointerType() ? pointee(left) : discarded(left)},
                       {"bytes", node(context.LongTy, false, at, tagged("Load", std::move(offset)))}});
}

Json FunctionExporter::callOfMember(const CallExpr* expr, const BinaryOperator* access) {
  const Expr *object = access->getLHS(), *pointer = access->getRHS();
  Json call = indirectCall(discarded(pointer), pointer->getType()->getPointeeType(),
                           arguments({expr->getArgs(), expr->getNumArgs()}), habits.of(expr).order);
  (*call.getAsObject()->getObject("CallIndirect"))["receiver"] =
      Object{{"object", object->getType()->isPointerType() ? pointee(object) : discarded(object)},
             {"shift", adjustmentShift(context)}};
  return call;
}

}  // namespace gradsmith
