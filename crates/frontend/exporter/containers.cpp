// How the runtime finds the numbers of a parameter that holds containers, as a type of keyed_containers.h.
#include "clang/AST/RecordLayout.h"
#include "llvm/ADT/StringExtras.h"
#include "exporter.h"

namespace gradsmith {
namespace {

std::string keyed(const std::string& name, llvm::ArrayRef<std::string> arguments) {
  return "::gradsmith::keyed::" + name + "<" + llvm::join(arguments, ", ") + ">";
}

class Pairer {
 public:
  explicit Pairer(const ASTContext& context) : context(context) {}

  Spelling of(QualType type) {
    type = type.getCanonicalType().getUnqualifiedType();
    if (type->isRealFloatingType()) return keyed("Number", {type.getAsString()});
    if (const auto* complex = type->getAs<ComplexType>()) return at(0, 2, complex->getElementType());
    if (const ConstantArrayType* array = context.getAsConstantArrayType(type))
      return at(0, array->getSize().getSExtValue(), array->getElementType());
    const CXXRecordDecl* record = type->getAsCXXRecordDecl();
    // A tree of containers would have a name with no end.
    if (!record || record->isUnion() || record->getNumVBases() > 0 || !open.insert(record).second)
      return std::nullopt;
    const Spelling pairing = ofRecord(record);
    open.erase(record);
    return pairing;
  }

  bool hasContainer = false;

 private:
  Spelling at(int64_t offset, int64_t count, QualType type) {
    const Spelling part = of(type);
    if (!part) return std::nullopt;
    const int64_t step = context.getTypeSizeInChars(type).getQuantity();
    return keyed("At", {std::to_string(offset), std::to_string(count), std::to_string(step), *part});
  }

  Spelling container(const std::string& kind, const ClassTemplateSpecializationDecl* instance, int element) {
    const Spelling own = spellName(instance), part = of(instance->getTemplateArgs()[element].getAsType());
    hasContainer = true;
    return own && part ? Spelling(keyed(kind, {*own, *part})) : std::nullopt;
  }

  Spelling ofRecord(const CXXRecordDecl* record) {
    if (const auto* instance = dyn_cast<ClassTemplateSpecializationDecl>(record)) {
      const std::string name = instance->getSpecializedTemplate()->getQualifiedNameAsString();
      const auto isOneOf = [&](std::initializer_list<llvm::StringRef> names) {
        return record->isInStdNamespace() && llvm::is_contained(names, record->getName());
      };
      if (isOneOf({"vector", "valarray", "deque", "list", "forward_list"}))
        return container("InOrder", instance, 0);
      if (isOneOf({"map", "unordered_map"})) return container("ByKey", instance, 1);
      if (name == "Eigen::Matrix" || name == "Eigen::Array") return container("Dense", instance, 0);
      if (isNodeContainer(record)) return std::nullopt;
    }
    const ASTRecordLayout& layout = context.getASTRecordLayout(record);
    std::vector<std::pair<CharUnits, QualType>> members;
    for (const CXXBaseSpecifier& base : record->bases())
      members.emplace_back(layout.getBaseClassOffset(base.getType()->getAsCXXRecordDecl()), base.getType());
    for (const FieldDecl* field : record->fields())
      members.emplace_back(context.toCharUnitsFromBits(context.getFieldOffset(field)), field->getType());
    std::vector<std::string> parts;
    for (const auto& [offset, type] : members) {
      if (!isNumeric(type) && !type->isVoidPointerType()) continue;
      const Spelling part = at(offset.getQuantity(), 1, type);
      if (!part) return std::nullopt;
      parts.push_back(*part);
    }
    return keyed("Members", parts);
  }

  const ASTContext& context;
  llvm::DenseSet<const CXXRecordDecl*> open;
};

}  // namespace

Array describeContainers(const FunctionDecl* function) {
  std::vector<QualType> types;
  if (const auto* method = dyn_cast<CXXMethodDecl>(function); method && method->isInstance())
    types.push_back(method->getThisType()->getPointeeType());
  // A pointer may be to an array of unknown length.
  for (const ParmVarDecl* parameter : function->parameters())
    types.push_back(parameter->getType().getNonReferenceType());
  Array described;
  for (const auto& [index, type] : llvm::enumerate(types)) {
    Pairer pairer(function->getASTContext());
    if (const Spelling pairing = isNumeric(type) ? pairer.of(type) : std::nullopt;
        pairing && pairer.hasContainer)
      described.push_back(Array{static_cast<int64_t>(index), text(pairing)});
  }
  return described;
}

}  // namespace gradsmith
