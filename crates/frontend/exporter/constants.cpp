// Writes constants as C++ text, for template arguments and for copies of tables that have no name to use.
#include "clang/AST/RecordLayout.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"
#include "statics.h"

namespace gradsmith {
namespace {

Spelling spellList(unsigned count, llvm::function_ref<Spelling(unsigned)> element) {
  std::vector<std::string> parts;
  for (unsigned i = 0; i < count; ++i) {
    const Spelling part = element(i);
    if (!part) return std::nullopt;
    parts.push_back(*part);
  }
  return "{" + llvm::join(parts, ", ") + "}";
}

QualType withoutEnum(QualType type) {
  const auto* enumeration = type->getAs<EnumType>();
  return enumeration ? enumeration->getDecl()->getIntegerType() : type;
}

// A type with the same layout, that needs no declaration.
Spelling spellMirror(QualType type, const std::string& declarator, const ASTContext& context) {
  if (const ConstantArrayType* array = context.getAsConstantArrayType(type))
    return spellMirror(array->getElementType(),
                       declarator + "[" + std::to_string(array->getSize().getZExtValue()) + "]", context);
  if (type->isPointerType()) return "const void* " + declarator;
  if (type->isIntegralOrEnumerationType() || type->isRealFloatingType()) {
    const Spelling scalar = spellType(withoutEnum(type).getCanonicalType().getUnqualifiedType(), context);
    return scalar ? Spelling(*scalar + " " + declarator) : std::nullopt;
  }
  const RecordDecl* record = type->getAsRecordDecl();
  const auto* cxx = dyn_cast_or_null<CXXRecordDecl>(record);
  if (!record || !(record = record->getDefinition()) || record->isUnion() || record->hasAttrs() ||
      (cxx && (cxx->getNumBases() > 0 || cxx->isDynamicClass())))
    return std::nullopt;
  std::string members;
  for (const FieldDecl* field : record->fields()) {
    const Spelling member =
        spellMirror(field->getType(), "m" + std::to_string(field->getFieldIndex()), context);
    if (!member || field->isBitField() || field->hasAttrs()) return std::nullopt;
    members += *member + "; ";
  }
  return "struct { " + members + "} " + declarator;
}

std::string spellBytes(llvm::StringRef bytes) {
  std::string spelled = "\"";
  for (const unsigned char byte : bytes)
    spelled += llvm::isAlnum(byte) || byte == ' '
                   ? std::string(1, byte)
                   : std::string{'\\', char('0' + byte / 64), char('0' + byte / 8 % 8), char('0' + byte % 8)};
  return spelled + '"';
}

class Copier {
 public:
  explicit Copier(const ASTContext& context) : context(context) {}

  // Returns the name of its member.
  Spelling add(const VarDecl* variable) {
    const size_t index = copy.members.size();
    const std::string name = index == 0 ? "value" : "part" + std::to_string(index);
    names[variable->getCanonicalDecl()] = name;
    const Expr* init = variable->getAnyInitializer(variable);
    const Spelling member = spellMirror(variable->getType(), name, context);
    if (!member || !init || init->isValueDependent() || !keepsItsValue(variable)) return std::nullopt;
    copy.members.push_back(*member);
    copy.initialisers.emplace_back();
    const llvm::SaveAndRestore<const VarDecl*> outer(owner, variable);
    const bool isCxx = context.getLangOpts().CPlusPlus;
    const APValue* value = isCxx ? variable->evaluateValue() : nullptr;
    const Spelling spelled = value ? parts(*value, variable->getType()) : isCxx ? std::nullopt : listed(init);
    if (!spelled) return std::nullopt;
    copy.initialisers[index] = *spelled;
    return name;
  }

  Copy copy;

 private:
  Spelling parts(const APValue& value, QualType type) {
    if (value.isLValue()) return pointer(value);
    if (value.isArray())
      return spellList(value.getArraySize(), [&](unsigned i) {
        const bool isListed = i < value.getArrayInitializedElts();
        return parts(isListed ? value.getArrayInitializedElt(i) : value.getArrayFiller(),
                     context.getAsArrayType(type)->getElementType());
      });
    if (!value.isStruct()) return spellConstant(value, withoutEnum(type), context);
    return spellList(value.getStructNumFields(), [&](unsigned i) {
      return parts(value.getStructField(i), std::next(type->getAsRecordDecl()->field_begin(), i)->getType());
    });
  }

  // Clang evaluates no aggregate of C's.
  Spelling listed(const Expr* init) {
    if (isa<ImplicitValueInitExpr>(init)) return "{}";
    if (const auto* list = dyn_cast<InitListExpr>(init); list && !list->isStringLiteralInit())
      return spellList(list->getNumInits(), [&](unsigned i) { return listed(list->getInit(i)); });
    Expr::EvalResult result;
    return init->EvaluateAsRValue(result, context) ? parts(result.Val, init->getType()) : std::nullopt;
  }

  Spelling pointer(const APValue& value) {
    if (value.isNullPointer()) return "nullptr";
    if (!value.getLValueOffset().isZero()) return std::nullopt;
    if (const auto* text = dyn_cast_or_null<StringLiteral>(value.getLValueBase().dyn_cast<const Expr*>()))
      return text->isOrdinary() ? Spelling(spellBytes(text->getBytes())) : std::nullopt;
    const auto* target = dyn_cast_or_null<VarDecl>(value.getLValueBase().dyn_cast<const ValueDecl*>());
    // Code that names it too would get a second copy, at another address.
    if (!target || !isKnownOnlyTo(target, owner)) return std::nullopt;
    const std::string known = names.lookup(target->getCanonicalDecl());
    const Spelling member = known.empty() ? add(target) : known;
    return member ? Spelling("&@." + *member) : std::nullopt;
  }

  const ASTContext& context;
  const VarDecl* owner = nullptr;
  llvm::DenseMap<const VarDecl*, std::string> names;
};

}  // namespace

std::string spellFloat(const llvm::APFloat& value) {
  if (value.isNaN()) return "nan";
  if (value.isInfinity()) return value.isNegative() ? "-inf" : "inf";
  llvm::SmallString<48> digits;
  value.toString(digits, /*FormatPrecision=*/0, /*FormatMaxPadding=*/0, /*TruncateZero=*/false);
  return digits.str().str();
}

Spelling spellConstant(const APValue& value, QualType type, const ASTContext& context) {
  if (value.isInt()) {
    if (type->isBooleanType()) return value.getInt().isZero() ? "false" : "true";
    const std::string digits = llvm::toString(value.getInt(), 10);
    if (!type->isEnumeralType())
      return value.getInt().getActiveBits() > 31 && value.getInt().isUnsigned() ? digits + "U" : digits;
    const Spelling name = spellType(type.getUnqualifiedType(), context);
    return name ? Spelling("static_cast<" + *name + ">(" + digits + ")") : std::nullopt;
  }
  if (!value.isFloat() || !value.getFloat().isFinite()) return std::nullopt;
  const bool isLong = type->isSpecificBuiltinType(BuiltinType::LongDouble);
  const bool isShort = type->isSpecificBuiltinType(BuiltinType::Float);
  return spellFloat(value.getFloat()) + (isLong ? "L" : isShort ? "f" : "");
}

std::optional<Copy> spellCopy(const VarDecl* variable) {
  Copier copier(variable->getASTContext());
  return copier.add(variable) ? std::optional(std::move(copier.copy)) : std::nullopt;
}

}  // namespace gradsmith
