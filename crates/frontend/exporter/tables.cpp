// Positions, types and globals, each written once and referred to by index.
#include "clang/AST/Attr.h"
#include "clang/AST/RecordLayout.h"
#include "exporter.h"

namespace gradsmith {

bool isNonDifferentiable(const Decl* decl) {
  return llvm::any_of(decl->specific_attrs<AnnotateAttr>(),
                      [](const AnnotateAttr* mark) { return mark->getAnnotation() == "non_differentiable"; });
}

bool Tables::isSystem(const Decl* decl) const {
  return decl->getLocation().isInvalid() ||
         context.getSourceManager().isInSystemHeader(
             context.getSourceManager().getExpansionLoc(decl->getLocation()));
}

int64_t Tables::position(SourceLocation location) {
  const SourceManager& sources = context.getSourceManager();
  const bool known = location.isValid();
  location = known ? sources.getFileLoc(location) : sources.getLocForStartOfFile(sources.getMainFileID());
  const auto [entry, isNew] = positionIds.try_emplace(location, positions.size());
  if (!isNew) return entry->second;
  const auto [file, isNewFile] = fileIds.try_emplace(sources.getFileID(location), files.size());
  if (isNewFile)
    files.push_back(Object{{"path", text(sources.getBufferName(location))},
                           {"system", sources.isInSystemHeader(location)}});
  positions.push_back(Array{file->second, sources.getSpellingLineNumber(location),
                            sources.getSpellingColumnNumber(location)});
  return entry->second;
}

int64_t Tables::type(QualType type) {
  if (type->isReferenceType()) type = context.getPointerType(type->getPointeeType());
  Qualifiers dropped;
  type = context.getUnqualifiedArrayType(type.getCanonicalType(), dropped).getCanonicalType();
  const auto [entry, isNew] = typeIds.try_emplace(type, types.size());
  const int64_t id = entry->second;
  if (isNew) {
    types.emplace_back(nullptr);
    Json described = describeType(type);
    types[id] = std::move(described);
  }
  return id;
}

Json Tables::describeType(QualType described) {
  if (described->isVoidType()) return "Void";
  if (described->isBooleanType()) return "Bool";
  if (described->isNullPtrType()) return describeType(context.VoidPtrTy);
  if (const auto* enumeration = described->getAs<EnumType>()) return describeEnum(enumeration->getDecl());
  if (described->isBuiltinType() && described->isIntegerType() && context.getTypeSize(described) <= 64)
    return tagged("Int", Object{{"name", text(spellType(described, context))},
                                {"bytes", context.getTypeSize(described) / 8},
                                {"signed", described->isSignedIntegerType()}});
  if (described == context.FloatTy) return "Float";
  if (described == context.DoubleTy) return "Double";
  if (described == context.LongDoubleTy) return tagged("LongDouble", context.getTypeSize(described) / 8);
  if (described->isPointerType()) {
    const QualType element = context.getBaseElementType(described->getPointeeType());
    return tagged("Pointer", Object{{"to", type(described->getPointeeType())},
                                    {"constant", element.isConstQualified()},
                                    {"volatile", element.isVolatileQualified()}});
  }
  if (const ArrayType* array = context.getAsArrayType(described);
      array && !array->getElementType()->isVariableArrayType()) {
    const auto* sized = dyn_cast<ConstantArrayType>(array);
    return tagged("Array", Object{{"of", type(array->getElementType())},
                                  {"length", sized ? sized->getSize().getZExtValue() : 0}});
  }
  if (described->isFunctionType()) return tagged("Function", text(spellType(described, context)));
  if (const RecordDecl* record = described->getAsRecordDecl()) return describeRecord(record);
  return tagged("Other", text(described.getAsString(context.getPrintingPolicy())));
}

Json Tables::describeEnum(const EnumDecl* decl) {
  const QualType underlying = decl->getIntegerType().isNull() ? context.IntTy : decl->getIntegerType();
  const Spelling spelling = spellName(decl);
  if (!spelling) return describeType(underlying.getCanonicalType());
  return tagged("Enum", Object{{"spelling", text(spelling)}, {"underlying", type(underlying)}});
}

Json Tables::describeRecord(const RecordDecl* declared) {
  const auto* record = dyn_cast_or_null<CXXRecordDecl>(declared->getDefinition());
  const Spelling spelling = spellName(declared);
  Object described{{"name", text(declared->getName())}, {"spelling", text(spelling)}};
  if (!record || record->isInvalidDecl()) return tagged("Record", std::move(described));

  const ASTRecordLayout& layout = context.getASTRecordLayout(record);
  Array fields;
  for (const CXXBaseSpecifier& base : record->bases()) {
    const CXXRecordDecl* decl = base.getType()->getAsCXXRecordDecl();
    const CharUnits offset =
        base.isVirtual() ? layout.getVBaseClassOffset(decl) : layout.getBaseClassOffset(decl);
    fields.push_back(Object{
        {"name", ""}, {"ty", type(base.getType())}, {"offset", offset.getQuantity()}, {"reachable", false}});
  }
  bool hasBitFields = false;
  for (const FieldDecl* field : record->fields()) {
    const QualType declaredType = field->getType();
    hasBitFields |= field->isBitField();
    const bool reachable = spelling && field->getAccess() == AS_public && !field->getName().empty() &&
                           !declaredType->isReferenceType() &&
                           !context.getBaseElementType(declaredType).hasQualifiers() &&
                           spellType(declaredType, context);
    fields.push_back(Object{{"name", text(field->getName())},
                            {"ty", type(field->isBitField() ? context.UnsignedCharTy : declaredType)},
                            {"offset", layout.getFieldOffset(field->getFieldIndex()) / 8},
                            {"reachable", reachable}});
  }
  described["fields"] = std::move(fields);
  described["size"] = layout.getSize().getQuantity();
  described["align"] = layout.getAlignment().getQuantity();
  described["is_union"] = record->isUnion();
  described["has_bit_fields"] = hasBitFields;
  described["has_mutable"] = record->hasMutableFields();
  described["is_dynamic"] = record->isDynamicClass();
  described["copies_bitwise"] = record->isTriviallyCopyable();
  described["is_plain"] = record->isAggregate() && record->isTrivial() && record->getNumBases() == 0 &&
                          llvm::none_of(record->fields(), [&](const FieldDecl* field) {
                            const QualType element = context.getBaseElementType(field->getType());
                            return element.isConstQualified() || !element->isScalarType();
                          });
  return tagged("Record", std::move(described));
}

int64_t Tables::fieldIndex(const FieldDecl* field) const {
  return llvm::cast<CXXRecordDecl>(field->getParent())->getNumBases() + field->getFieldIndex();
}

std::optional<int64_t> Tables::baseIndex(const CXXRecordDecl* derived, const CXXRecordDecl* base) const {
  for (const auto& [index, candidate] : llvm::enumerate(derived->bases()))
    if (!candidate.isVirtual() && declaresSameEntity(candidate.getType()->getAsCXXRecordDecl(), base))
      return index;
  return std::nullopt;
}

int64_t Tables::global(const VarDecl* variable) {
  const auto [entry, isNew] = declIds.try_emplace(variable->getCanonicalDecl(), globals.size());
  if (!isNew) return entry->second;
  const QualType declared = variable->getType();
  const CXXRecordDecl* record = declared->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
  const bool constant = context.getBaseElementType(declared).isConstQualified() &&
                        !(record && record->hasDefinition() && record->hasMutableFields());
  const Spelling spelling = spellName(variable);
  Spelling initialiser;
  const VarDecl* initialised = nullptr;
  if (!spelling && constant && variable->getAnyInitializer(initialised))
    if (const APValue* value = initialised->evaluateValue())
      initialiser = spellConstant(*value, declared, context);
  const QualType object = declared.getNonReferenceType();
  globals.push_back(Object{{"name", text(variable->getName())},
                           {"spelling", text(spelling)},
                           {"address", type(context.getPointerType(object))},
                           {"constant", constant},
                           {"initialiser", text(initialiser)},
                           {"static_local", variable->isStaticLocal()}});
  return globals.size() - 1;
}

int64_t Tables::function(const FunctionDecl* function) {
  const auto [entry, isNew] = declIds.try_emplace(function->getCanonicalDecl(), wanted.size());
  if (isNew) wanted.push_back(function);
  return entry->second;
}

std::vector<const FunctionDecl*> Tables::possibleTargets(QualType signature) const {
  std::vector<const FunctionDecl*> targets;
  for (const FunctionDecl* candidate : addressTaken)
    if (context.hasSameFunctionTypeIgnoringExceptionSpec(candidate->getType(), signature))
      targets.push_back(candidate);
  return targets;
}

Object Tables::finish() {
  Array targets;
  do {
    while (functions.size() < wanted.size())
      functions.push_back(FunctionExporter(*this, wanted[functions.size()]).run());
    targets.clear();
    for (QualType signature : calledIndirectly)
      for (const FunctionDecl* target : possibleTargets(signature))
        targets.push_back(Array{type(signature), function(target)});
  } while (functions.size() < wanted.size());
  Array described;
  for (Json& one : types) described.push_back(std::move(one));
  return Object{{"files", std::move(files)},         {"positions", std::move(positions)},
                {"types", std::move(described)},     {"globals", std::move(globals)},
                {"functions", std::move(functions)}, {"indirect_targets", std::move(targets)}};
}

}  // namespace gradsmith
