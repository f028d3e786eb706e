// What a source offers to others: its definitions, and the functions that it may pass them pointers to.
#include "clang/AST/Attr.h"
#include "statics.h"

namespace gradsmith {
namespace {

// Definitions that nobody has asked for yet are exported too, to spare a second parse, up to this size of
// tree.
constexpr size_t kFunctionsOnSpeculation = 1500;

const char* strength(const FunctionDecl* function) {
  const ASTContext& context = function->getASTContext();
  if (function->isTemplated() || function->isMain() || !function->isExternallyVisible()) return nullptr;
  if (function->hasAttr<WeakAttr>()) return "Weak";
  const GVALinkage linkage = context.GetGVALinkageForFunction(function);
  if (linkage == GVA_StrongExternal) return "Strong";
  const SourceManager& sources = context.getSourceManager();
  const bool isOwn = sources.isInMainFile(function->getBody()->getBeginLoc());
  return linkage == GVA_StrongODR || (linkage == GVA_DiscardableODR && isOwn) ? "Repeatable" : nullptr;
}

bool holdsFloats(QualType type, llvm::DenseSet<const Type*>& seen) {
  const Type* inner = type.getCanonicalType()->getBaseElementTypeUnsafe();
  if (!seen.insert(inner).second) return false;
  if (inner->isPointerType() || inner->isReferenceType()) return holdsFloats(inner->getPointeeType(), seen);
  const RecordDecl* record = inner->getAsRecordDecl();
  if (!record || !(record = record->getDefinition())) return inner->isFloatingType();
  const auto* derived = dyn_cast<CXXRecordDecl>(record);
  const auto isHeld = [&](const TemplateArgument& argument) {
    return argument.getKind() == TemplateArgument::Type && holdsFloats(argument.getAsType(), seen);
  };
  const auto* instance = dyn_cast<ClassTemplateSpecializationDecl>(record);
  if (instance && isNodeContainer(record) && llvm::any_of(instance->getTemplateArgs().asArray(), isHeld))
    return true;
  return llvm::any_of(record->fields(),
                      [&](const FieldDecl* one) { return holdsFloats(one->getType(), seen); }) ||
         (derived && llvm::any_of(derived->bases(), [&](const CXXBaseSpecifier& base) {
            return holdsFloats(base.getType(), seen);
          }));
}

}  // namespace

bool isNodeContainer(const RecordDecl* record) {
  llvm::StringRef name = record->getName();
  for (const char* prefix : {"unordered_", "multi", "forward_"}) name.consume_front(prefix);
  return record->isInStdNamespace() &&
         llvm::is_contained(std::initializer_list<llvm::StringRef>{"deque", "list", "map", "set"}, name);
}

bool isNumeric(QualType type) {
  llvm::DenseSet<const Type*> seen;
  return holdsFloats(type, seen);
}

bool isNumeric(const FunctionDecl* function) {
  llvm::DenseSet<const Type*> seen;
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  return holdsFloats(function->getReturnType(), seen) ||
         (method && method->isInstance() && holdsFloats(method->getThisType(), seen)) ||
         llvm::any_of(function->parameters(),
                      [&](const ParmVarDecl* parameter) { return holdsFloats(parameter->getType(), seen); });
}

Array exportDefinitions(Tables& tables, const Survey& found) {
  Array definitions;
  for (const FunctionDecl* function : found.definitions) {
    const char* kind = strength(function);
    if (!kind) continue;
    const auto add = [&](Version version) {
      const Spelling symbol = tables.symbol(function, version);
      const bool isExported =
          options.wanted.contains(*symbol) || (!options.wanted.empty() && isNumeric(function) &&
                                               tables.exportPending() < kFunctionsOnSpeculation);
      definitions.push_back(
          Object{{"symbol", text(symbol)},
                 {"strength", kind},
                 {"function", isExported ? Json(tables.function(function, version)) : nullptr}});
    };
    add(Version::Usual);
    if (isa<CXXConstructorDecl, CXXDestructorDecl>(function) &&
        cast<CXXMethodDecl>(function)->getParent()->getNumVBases() > 0)
      add(Version::OfBase);
  }
  exportFunctionTables(tables, definitions);
  return definitions;
}

Array exportAddressTaken(Tables& tables, const Survey& found) {
  auto isShared = [](const FunctionDecl* function) {
    return isNumeric(function) || llvm::any_of(function->parameters(), [](const ParmVarDecl* parameter) {
             return parameter->getType()->isVoidPointerType();
           });
  };
  Array taken;
  for (const FunctionDecl* function : found.addressTaken)
    if (isShared(function) || tables.isCalledIndirectly(function->getType())) {
      tables.noteAddressTaken(function);
      taken.push_back(Object{{"function", tables.function(function)}, {"is_shared", isShared(function)}});
    }
  return taken;
}

}  // namespace gradsmith
