#include "clang/AST/RecordLayout.h"
#include "signatures.h"

namespace gradsmith {
namespace {

bool isAsWideAsPointers(QualType type) {
  for (const TypedefType* alias; (alias = type->getAs<TypedefType>()); type = alias->desugar())
    if (llvm::is_contained(
            std::initializer_list<llvm::StringRef>{"size_t", "ssize_t", "ptrdiff_t", "intptr_t", "uintptr_t"},
            alias->getDecl()->getName()))
      return true;
  return false;
}

}  // namespace

Json Shapes::of(QualType type) {
  if (type->isVoidType()) return "Void";
  if (type->isBooleanType()) return "Bool";
  if (const auto* enumeration = type->getAs<EnumType>()) return of(enumeration->getDecl()->getIntegerType());
  const std::string name = declarator(type.getCanonicalType().getUnqualifiedType(), "", false, context);
  if (type->isRealFloatingType()) return tagged("Float", name);
  if (type->isBuiltinType() && type->isIntegerType())
    return tagged("Int", Object{{"name", name},
                                {"bits", context.getTypeSize(type)},
                                {"signed", type->isSignedIntegerType()},
                                {"is_size", isAsWideAsPointers(type)}});
  if (type->isPointerType() || type->isReferenceType())
    return tagged("Pointer", Object{{"to", of(type->getPointeeType())},
                                    {"constant",
                                     context.getBaseElementType(type->getPointeeType()).isConstQualified()}});
  if (const ConstantArrayType* array = context.getAsConstantArrayType(type))
    return tagged("Array",
                  Object{{"of", of(array->getElementType())}, {"length", array->getSize().getZExtValue()}});
  if (const auto* function = type->getAs<FunctionProtoType>(); function && !function->isVariadic()) {
    Array parameters;
    for (QualType parameter : function->param_types()) parameters.push_back(of(parameter));
    return tagged("Function",
                  Object{{"parameters", std::move(parameters)}, {"result", of(function->getReturnType())}});
  }
  return type->isRecordType() ? tagged("Record", record(type)) : "Unknown";
}

int64_t Shapes::record(QualType type) {
  const RecordDecl* decl = type->getAsRecordDecl();
  const auto [entry, isNew] = ids.try_emplace(decl->getCanonicalDecl(), records.size());
  const int64_t id = entry->second;
  if (!isNew) return id;
  records.emplace_back(nullptr);
  Json layout = nullptr;
  if (const RecordDecl* definition = decl->getDefinition(); definition && isPlain(definition)) {
    Array fields;
    for (const FieldDecl* field : definition->fields())
      fields.push_back(Object{{"name", text(field->getName())}, {"shape", of(field->getType())}});
    layout = Object{{"fields", std::move(fields)},
                    {"size", context.getTypeSizeInChars(type.getCanonicalType()).getQuantity()},
                    {"align", context.getTypeAlignInChars(type.getCanonicalType()).getQuantity()}};
  }
  std::string name = declarator(type.getCanonicalType().getUnqualifiedType(), "", false, context);
  if (!context.getLangOpts().CPlusPlus && decl->getIdentifier()) name = decl->getName();
  records[id] = Object{{"name", text(name)}, {"layout", std::move(layout)}};
  return id;
}

// Whether a C struct of the same fields is laid out and passed as it is.
bool Shapes::isPlain(const RecordDecl* record) {
  if (plain.contains(record)) return true;
  const auto* cxx = dyn_cast<CXXRecordDecl>(record);
  if (record->isInvalidDecl() || record->isUnion() || record->field_empty() ||
      (cxx && !(cxx->isTriviallyCopyable() && cxx->canPassInRegisters() && cxx->getNumBases() == 0)))
    return false;
  const ASTRecordLayout& layout = context.getASTRecordLayout(record);
  uint64_t end = 0;
  for (const FieldDecl* field : record->fields()) {
    const QualType type = field->getType().getCanonicalType(), element = context.getBaseElementType(type);
    if (field->isBitField() || !field->getIdentifier() || type->isIncompleteArrayType() ||
        (cxx && field->getAccess() != AS_public) || element->isMemberPointerType() ||
        (element->isRecordType() ? !isPlain(element->getAsRecordDecl()->getDefinition())
                                 : !element->isScalarType() && !element->isReferenceType()))
      return false;
    const TypeInfo info = context.getTypeInfo(type);
    const uint64_t offset = llvm::alignTo(end, info.Align);
    if (layout.getFieldOffset(field->getFieldIndex()) != offset ||
        static_cast<uint64_t>(context.toBits(layout.getAlignment())) < info.Align)
      return false;
    end = offset + info.Width;
  }
  plain.insert(record);
  return true;
}

Array Shapes::finish() {
  Array described;
  for (Json& one : records) described.push_back(std::move(one));
  return described;
}

}  // namespace gradsmith
