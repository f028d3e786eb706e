// Positions, types and globals, each written once and referred to by index.
#include "clang/AST/Attr.h"
#include "clang/AST/RecordLayout.h"
#include "llvm/ADT/StringExtras.h"
#include "packed.h"
#include "statics.h"

namespace gradsmith {

int64_t Tables::mention(llvm::StringRef kind, int64_t id) {
  if (mentioned.insert({kind, id}).second) mentions.push_back(tagged(kind, id));
  return id;
}

QualType storageOf(const FieldDecl* field) {
  if (!field->isBitField()) return field->getType();
  const ASTContext& context = field->getASTContext();
  const Array bits = *bitsOf(field).getAsArray();
  const uint64_t bytes = (*bits[0].getAsInteger() + *bits[1].getAsInteger() + 7) / 8;
  return context.getConstantArrayType(context.UnsignedCharTy, llvm::APInt(64, bytes), nullptr, {}, 0);
}

Json bitsOf(const FieldDecl* field) {
  const ASTContext& context = field->getASTContext();
  const uint64_t width = field->getBitWidth()->EvaluateKnownConstInt(context).getZExtValue();
  return Array{static_cast<int64_t>(context.getFieldOffset(field) % 8),
               static_cast<int64_t>(std::min(width, context.getTypeSize(field->getType())))};
}

Spelling Tables::symbol(const NamedDecl* decl, Version version) {
  // No linker knows these.
  if (version != Version::Usual && version != Version::Sealed && version != Version::OfBase)
    return std::nullopt;
  if (const Spelling usual = version == Version::OfBase ? symbol(decl) : std::nullopt)
    return *usual + ".base";
  const auto* variable = dyn_cast<VarDecl>(decl);
  const auto* owner = variable && variable->isStaticLocal()
                          ? dyn_cast_or_null<FunctionDecl>(variable->getParentFunctionOrMethod())
                          : nullptr;
  return (owner ? owner : decl)->isExternallyVisible() ? Spelling(symbols.getName(decl)) : std::nullopt;
}

Json Tables::typeKey(QualType type) {
  if (!isExternallyVisible(type->getLinkage()) || type->isVariablyModifiedType()) return nullptr;
  std::string key;
  llvm::raw_string_ostream out(key);
  mangler->mangleCXXRTTIName(type, out);
  return text(out.str());
}

static QualType withoutExceptions(QualType function, const ASTContext& context) {
  if (!function->isFunctionProtoType()) return function.getCanonicalType();
  return context.getFunctionTypeWithExceptionSpec(function.getCanonicalType(), EST_None).getCanonicalType();
}

Json Tables::signature(QualType function) { return intern(withoutExceptions(function, context)); }

void Tables::noteAddressTaken(const FunctionDecl* target) {
  mention("Address", function(target));
  if (const auto* method = dyn_cast<CXXMethodDecl>(target); method && method->isVirtual())
    calledVirtually.insert(method->getCanonicalDecl());
}

void Tables::noteIndirectCall(QualType function) {
  calledIndirectly.insert(withoutExceptions(function, context));
  mention("IndirectCall", intern(withoutExceptions(function, context)));
}

bool Tables::isCalledIndirectly(QualType function) const {
  return calledIndirectly.contains(withoutExceptions(function, context));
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
                           {"system", sources.isInSystemHeader(location)},
                           {"standard", isStandard(location, sources)}});
  positions.push_back(Array{file->second, sources.getSpellingLineNumber(location),
                            sources.getSpellingColumnNumber(location)});
  return entry->second;
}

int64_t Tables::type(QualType type) { return mention("Type", intern(type)); }

int64_t Tables::intern(QualType type) {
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
    return tagged("Pointer", Object{{"to", intern(fixedElement(described->getPointeeType(), context))},
                                    {"constant", element.isConstQualified()},
                                    {"volatile", element.isVolatileQualified()}});
  }
  if (const ArrayType* array = context.getAsArrayType(described)) {
    const auto* sized = dyn_cast<ConstantArrayType>(array);
    return tagged("Array", Object{{"of", intern(fixedElement(array->getElementType(), context))},
                                  {"length", sized ? sized->getSize().getZExtValue() : 0}});
  }
  if (described->isFunctionType())
    return tagged("Function",
                  Object{{"spelling", text(spellType(described, context))}, {"key", typeKey(described)}});
  if (const RecordDecl* record = described->getAsRecordDecl()) return describeRecord(record);
  if (described->isComplexType()) return describeComplex(described);
  if (described->isMemberPointerType()) return describeMemberPointer(described);
  const bool isSized = !described->isIncompleteType() && described->isConstantSizeType();
  return tagged("Other", Object{{"name", text(described.getAsString(context.getPrintingPolicy()))},
                                {"bytes", isSized ? context.getTypeSize(described) / 8 : 1},
                                {"may_hold_floats", !described->isIntegerType()}});
}

Json Tables::describeComplex(QualType type) {
  const QualType part = type->castAs<ComplexType>()->getElementType();
  const int64_t size = context.getTypeSize(part) / 8;
  const auto field = [&](const char* name, int64_t offset) {
    return Object{{"name", name}, {"ty", intern(part)}, {"offset", offset}, {"reachable", false}};
  };
  return tagged("Record", Object{{"name", "Complex"},
                                 {"key", typeKey(type)},
                                 {"fields", Array{field("real", 0), field("imag", size)}},
                                 {"size", 2 * size},
                                 {"align", context.getTypeAlign(type) / 8},
                                 {"copies_bitwise", true}});
}

Json Tables::describeEnum(const EnumDecl* decl) {
  const QualType underlying = decl->getIntegerType().isNull() ? context.IntTy : decl->getIntegerType();
  const Spelling spelling = spellName(decl);
  if (!spelling) {
    Json integer = describeType(underlying.getCanonicalType());
    // The alias tells the emitter that objects of it may not be accessed as that integer.
    if (Object* described = integer.getAsObject() ? integer.getAsObject()->getObject("Int") : nullptr)
      (*described)["name"] = "gradsmith::Enumerator<" + described->getString("name")->str() + ">";
    return integer;
  }
  return tagged("Enum", Object{{"spelling", text(spelling)},
                               {"key", typeKey(typeOf(decl))},
                               {"underlying", intern(underlying)}});
}

Json Tables::describeRecord(const RecordDecl* declared) {
  const RecordDecl* record = declared->getDefinition();
  const auto* cxx = dyn_cast_or_null<CXXRecordDecl>(record);
  const Spelling spelling = spellName(declared);
  Object described{{"name", text(declared->getName())},
                   {"spelling", text(spelling)},
                   {"key", typeKey(typeOf(declared))},
                   {"is_standard", isStandard(declared)}};
  // Open MPI's handles lead to these, which hold none of the user's numbers.
  if (!record && declared->getName().starts_with("ompi_")) described["is_standard"] = true;
  if (!record || record->isInvalidDecl()) return tagged("Record", std::move(described));

  const ASTRecordLayout& layout = context.getASTRecordLayout(record);
  Array fields;
  for (unsigned index = 0; cxx && index < cxx->getNumBases(); ++index) {
    const CXXBaseSpecifier& base = cxx->bases_begin()[index];
    const CXXRecordDecl* decl = base.getType()->getAsCXXRecordDecl();
    const CharUnits offset =
        base.isVirtual() ? layout.getVBaseClassOffset(decl) : layout.getBaseClassOffset(decl);
    fields.push_back(Object{{"name", ""},
                            {"ty", intern(base.getType())},
                            {"offset", offset.getQuantity()},
                            {"reachable", false}});
  }
  for (const FieldDecl* field : record->fields()) {
    const QualType declaredType = field->getType();
    const bool reachable = spelling && field->getAccess() == AS_public && !field->getName().empty() &&
                           !declaredType->isReferenceType() && !field->isBitField() &&
                           !context.getBaseElementType(declaredType).hasQualifiers() &&
                           spellType(declaredType, context);
    fields.push_back(Object{{"name", text(field->getName())},
                            {"ty", intern(storageOf(field))},
                            {"offset", layout.getFieldOffset(field->getFieldIndex()) / 8},
                            {"reachable", reachable}});
  }
  if (cxx && cxx->isDynamicClass() && layout.hasOwnVFPtr())
    fields.push_back(
        Object{{"name", ""}, {"ty", intern(context.VoidPtrTy)}, {"offset", 0}, {"reachable", false}});
  described["fields"] = std::move(fields);
  described["size"] = layout.getSize().getQuantity();
  described["align"] = layout.getAlignment().getQuantity();
  const bool hasFloatNodes = isNodeContainer(record) && isNumeric(typeOf(record));
  const auto isUntyped = [](const FieldDecl* field) { return field->getType()->isVoidPointerType(); };
  described["has_float_nodes"] = hasFloatNodes;
  described["may_hide_floats"] =
      hasFloatNodes ||
      (!isStandard(record) && ((cxx && cxx->isDynamicClass()) || llvm::any_of(record->fields(), isUntyped)));
  described["is_union"] = record->isUnion();
  described["is_irregular"] = cxx && cxx->getNumVBases() > 0;
  described["has_mutable"] = cxx && cxx->hasMutableFields();
  described["is_dynamic"] = cxx && cxx->isDynamicClass();
  described["copies_bitwise"] = !cxx || cxx->isTriviallyCopyable();
  described["is_plain"] = cxx && cxx->isAggregate() && cxx->isTrivial() && cxx->getNumBases() == 0 &&
                          llvm::none_of(record->fields(), [&](const FieldDecl* field) {
                            const QualType element = context.getBaseElementType(field->getType());
                            return element.isConstQualified() || !element->isScalarType();
                          });
  return tagged("Record", std::move(described));
}

int64_t Tables::fieldIndex(const FieldDecl* field) const {
  const auto* cxx = dyn_cast<CXXRecordDecl>(field->getParent());
  return (cxx ? cxx->getNumBases() : 0) + field->getFieldIndex();
}

int64_t Tables::baseIndex(const CXXRecordDecl* derived, const CXXRecordDecl* base) const {
  const auto isIt = [&](const CXXBaseSpecifier& candidate) {
    return declaresSameEntity(candidate.getType()->getAsCXXRecordDecl(), base);
  };
  return llvm::find_if(derived->bases(), isIt) - derived->bases_begin();
}

int64_t Tables::global(const VarDecl* variable) {
  const auto [entry, isNew] = globalIds.try_emplace(variable->getCanonicalDecl(), globals.size());
  if (!isNew) return mention("Global", entry->second);
  const QualType declared = variable->getType();
  const Spelling spelling = spellName(variable);
  const std::optional<Copy> copy = spelling || isMadeAtRunTime(variable) ? std::nullopt : spellCopy(variable);
  const bool constant = copy || (context.getBaseElementType(declared).isConstQualified() &&
                                 keepsItsValue(variable) && !isMadeAtRunTime(variable));
  const bool isLinkable = options.isDetached && !variable->isStaticLocal() && !declared->isReferenceType() &&
                          variable->getTLSKind() == VarDecl::TLS_None && symbol(variable) &&
                          !isHiddenFromLinker(variable) && !initialiserToRepeat(variable);
  Json access = spelling     ? tagged("Named", text(spelling))
                : copy       ? tagged("Copied", Object{{"member", text(llvm::join(copy->members, "; "))},
                                                       {"initialiser", text(llvm::join(copy->initialisers, ", "))}})
                : isLinkable ? tagged("Linked", text(symbol(variable)))
                             : staticAccess(variable, false);
  if (access == nullptr) access = "Unreachable";
  globals.push_back(Object{{"name", text(variable->getName())},
                           {"symbol", text(symbol(variable))},
                           {"access", std::move(access)},
                           {"address", intern(context.getPointerType(declared.getNonReferenceType()))},
                           {"constant", constant},
                           {"is_function_table", isFunctionTable(variable)},
                           {"static_local", variable->isStaticLocal()}});
  return mention("Global", globals.size() - 1);
}

int64_t Tables::function(const FunctionDecl* function, Version version) {
  const auto [entry, isNew] =
      functionIds.try_emplace({function->getCanonicalDecl(), static_cast<int>(version)}, wanted.size());
  if (isNew) {
    wanted.push_back(function);
    versions.push_back(version);
  }
  // The linker puts that in the place of the usual one.
  return version == Version::Sealed ? entry->second : mention("Function", entry->second);
}

int64_t Tables::execution(const FunctionDecl* execute, const CallExpr* request) {
  const auto [entry, isNew] = executionIds.try_emplace({execute, request}, wanted.size());
  if (isNew) {
    executed[entry->second] = request;
    wanted.push_back(execute);
    versions.push_back(Version::Execution);
  }
  return mention("Function", entry->second);
}

Array Tables::takeMentions() {
  mentioned.clear();
  return std::exchange(mentions, Array());
}

size_t Tables::exportPending() {
  while (functions.size() < wanted.size()) {
    const CallExpr* call = executed.lookup(functions.size());
    Json request = call ? describeRequest(call, false, *this, Survey()) : nullptr;
    takeMentions();
    if (call) function(cast<FunctionDecl>(cast<DeclRefExpr>(origin(call->getArg(0)))->getDecl()));
    Json described = FunctionExporter(*this, wanted[functions.size()], versions[functions.size()]).run();
    (*described.getAsObject())["executes"] = std::move(request);
    (*described.getAsObject())["mentions"] = takeMentions();
    functions.push_back(packed(described));
  }
  return functions.size();
}

Object Tables::finish() {
  Array described;
  for (Json& one : types) described.push_back(std::move(one));
  return Object{{"files", std::move(files)},
                {"positions", std::move(positions)},
                {"types", std::move(described)},
                {"globals", std::move(globals)},
                {"functions", std::move(functions)}};
}

}  // namespace gradsmith
