// Writes constants as C++ text, for template arguments and for copies of tables that have no name to use.
#include "clang/AST/RecordLayout.h"
#include "exporter.h"
#include "llvm/ADT/StringExtras.h"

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

Spelling spellParts(const APValue& value, QualType type, const ASTContext& context) {
  if (value.isArray())
    return spellList(value.getArraySize(), [&](unsigned i) {
      const bool listed = i < value.getArrayInitializedElts();
      return spellParts(listed ? value.getArrayInitializedElt(i) : value.getArrayFiller(),
                        context.getAsArrayType(type)->getElementType(), context);
    });
  if (!value.isStruct()) return spellConstant(value, withoutEnum(type), context);
  return spellList(value.getStructNumFields(), [&](unsigned i) {
    return spellParts(value.getStructField(i),
                      std::next(type->getAsRecordDecl()->field_begin(), i)->getType(), context);
  });
}

// Clang evaluates no aggregate of C's.
Spelling spellListed(const Expr* init, const ASTContext& context) {
  if (isa<ImplicitValueInitExpr>(init)) return "{}";
  if (const auto* list = dyn_cast<InitListExpr>(init); list && !list->isStringLiteralInit())
    return spellList(list->getNumInits(), [&](unsigned i) { return spellListed(list->getInit(i), context); });
  Expr::EvalResult result;
  if (!init->EvaluateAsRValue(result, context)) return std::nullopt;
  return spellParts(result.Val, init->getType(), context);
}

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

Spelling spellMirror(QualType type, const std::string& declarator, const ASTContext& context) {
  if (const ConstantArrayType* array = context.getAsConstantArrayType(type))
    return spellMirror(array->getElementType(),
                       declarator + "[" + std::to_string(array->getSize().getZExtValue()) + "]", context);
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

Spelling spellInitialiser(const VarDecl* variable) {
  const ASTContext& context = variable->getASTContext();
  const VarDecl* initialised = nullptr;
  const Expr* init = variable->getAnyInitializer(initialised);
  if (!init || init->isValueDependent()) return std::nullopt;
  if (!context.getLangOpts().CPlusPlus) return spellListed(init, context);
  const APValue* value = initialised->evaluateValue();
  return value ? spellParts(*value, variable->getType(), context) : std::nullopt;
}

}  // namespace gradsmith
