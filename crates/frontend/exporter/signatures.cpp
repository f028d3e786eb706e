#include "signatures.h"

#include "clang/AST/Attr.h"
#include "llvm/Support/SaveAndRestore.h"
#include "statics.h"
#include "list_constants.h"

namespace gradsmith {
namespace {

// Stands for a parameter's name.
constexpr llvm::StringLiteral kName = "@";

// As the user would write it: without unnamed and inline namespaces.
std::string writtenName(const NamedDecl* decl) {
  std::string name = decl->getNameAsString();
  for (const DeclContext* scope = decl->getDeclContext(); scope; scope = scope->getParent())
    if (const auto* named = dyn_cast<NamedDecl>(scope);
        named && named->getIdentifier() && !scope->isInlineNamespace())
      name = named->getNameAsString() + "::" + name;
  return name;
}

void findSought(const DeclContext* scope, llvm::SetVector<const FunctionDecl*>& found) {
  for (const Decl* decl : scope->decls()) {
    if (const auto* pattern = dyn_cast<ClassTemplateDecl>(decl)) decl = pattern->getTemplatedDecl();
    const FunctionDecl* function = decl->getAsFunction();
    if (function && function->getIdentifier() && !function->isImplicit() && !function->isDeleted() &&
        !function->isFunctionTemplateSpecialization()) {
      const auto hasItsName = [&](llvm::StringRef sought) {
        return sought.substr(sought.rfind(':') + 1) == function->getName();
      };
      if (llvm::any_of(options.sought, hasItsName)) found.insert(function->getCanonicalDecl());
    } else if (isa<NamespaceDecl, LinkageSpecDecl, CXXRecordDecl>(decl)) {
      const auto* inner = cast<DeclContext>(decl);
      if (!inner->isStdNamespace()) findSought(inner, found);
    }
  }
}

QualType withoutQualifiers(QualType type, ASTContext& context) {
  Qualifiers dropped;
  type = context.getUnqualifiedArrayType(type, dropped);
  return type->isPointerType() ? context.getPointerType(withoutQualifiers(type->getPointeeType(), context))
                               : type;
}

Json describeType(QualType cxx, QualType c, Json shape, const ASTContext& context) {
  return Object{{"cxx", text(declarator(cxx, kName, false, context))},
                {"c", text(declarator(c, kName, true, context))},
                {"shape", std::move(shape)}};
}

Json describeResult(const FunctionDecl* function, Shapes& shapes) {
  const QualType type =
      function->getReturnType().getNonReferenceType().getCanonicalType().getUnqualifiedType();
  if (type->isVoidType()) return "Nothing";
  if (!type->isRealFloatingType()) return "Other";
  return tagged("Number", describeType(type, type, shapes.of(type), function->getASTContext()));
}

// No call in the source need copy or destroy what the function takes by value. Returns false if a copy does
// not compile, which is no fault of the source's.
bool defineCopyConstructors(const FunctionDecl* function, Sema& sema) {
  DiagnosticsEngine& diagnostics = sema.getDiagnostics();
  for (const ParmVarDecl* parameter : function->parameters()) {
    CXXRecordDecl* record = parameter->getType()->getAsCXXRecordDecl();
    if (!record || !record->hasDefinition() || record->hasTrivialDestructor() ||
        !isNumeric(parameter->getType()))
      continue;
    CXXConstructorDecl* constructor = sema.LookupCopyingConstructor(record, Qualifiers::Const);
    CXXDestructorDecl* destructor = sema.LookupDestructor(record);
    if (!constructor || constructor->isDeleted() || !destructor || destructor->isDeleted()) continue;
    const DiagnosticErrorTrap trap(diagnostics);
    diagnostics.setSuppressAllDiagnostics(true);
    sema.MarkFunctionReferenced(parameter->getLocation(), constructor);
    sema.MarkFunctionReferenced(parameter->getLocation(), destructor);
    sema.PerformPendingInstantiations();
    diagnostics.setSuppressAllDiagnostics(false);
    if (trap.hasErrorOccurred()) return constructor->setBody(nullptr), false;
  }
  return true;
}

Json describeParameter(const ParmVarDecl* parameter, Prerequisites& prerequisites, Shapes& shapes) {
  ASTContext& context = parameter->getASTContext();
  QualType type = parameter->getType().getCanonicalType().getUnqualifiedType();
  std::string passed = kName.str();
  if (type->isRecordType() || type->isRValueReferenceType()) passed = "std::move(" + passed + ")";
  const auto* enumeration = type->getAs<EnumType>();
  // Such an enumeration cannot be declared ahead, and converts to its integer unasked.
  if (enumeration && !enumeration->getDecl()->isFixed()) {
    passed = "static_cast<" + declarator(type, "", false, context) + ">(" + passed + ")";
    type = enumeration->getDecl()->getIntegerType();
  }
  prerequisites.add(type);

  const bool isAddress = type->isPointerType() || type->isReferenceType();
  const QualType adjoint =
      context.getPointerType(withoutQualifiers(isAddress ? type->getPointeeType() : type, context));
  const QualType inC = type->isReferenceType() ? context.getPointerType(type->getPointeeType()) : type;
  const auto declared = [&](QualType cxx, QualType c, QualType written) {
    return describeType(cxx, c, shapes.of(written), context);
  };
  const std::string address = type->isPointerType() ? kName.str() : "std::addressof(" + kName.str() + ")";
  Array names;
  for (const FunctionDecl* other : cast<FunctionDecl>(parameter->getDeclContext())->redecls())
    if (parameter->getFunctionScopeIndex() < other->getNumParams())
      names.push_back(text(other->getParamDecl(parameter->getFunctionScopeIndex())->getName()));
  return Object{
      {"name", text(parameter->getName())},
      {"other_names", std::move(names)},
      {"is_numeric", isNumeric(type)},
      {"has_name_for_type", spellType(parameter->getType(), context).has_value()},
      {"passed", text(passed)},
      {"as_adjoint", text("const_cast<" + declarator(adjoint, "", false, context) + ">(" + address + ")")},
      {"own", declared(type, inC, parameter->getType())},
      {"adjoint", enumeration || adjoint->isFunctionPointerType()
                      ? Json(nullptr)
                      : Json(declared(adjoint, adjoint, adjoint))}};
}

// After one copy has failed to compile, the next may use its broken parts with no new error.
Json describeSignature(const FunctionDecl* function, Tables& tables, bool& haveCopiesCompiled) {
  const ASTContext& context = tables.context;
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const llvm::StringRef kind = function->isTemplated()          ? "Template"
                               : method && method->isInstance() ? "Member"
                                                                : "Plain";
  const std::string name = writtenName(function);
  const bool isUsable = kind == "Plain" && function->isDefined() && llvm::is_contained(options.sought, name);
  const bool isExported = isUsable && !options.onlySignatures;
  Object described{{"name", text(name)},
                   {"kind", kind},
                   {"ty", text(declarator(function->getType(), "", false, context))},
                   {"at", tables.position(function->getLocation())},
                   {"is_defined", function->isDefined()},
                   {"is_weak", function->hasAttr<WeakAttr>()},
                   {"is_system", isSystem(function)},
                   {"function", isExported ? Json(tables.function(function)) : nullptr}};
  if (isExported && haveCopiesCompiled) haveCopiesCompiled = defineCopyConstructors(function, tables.sema);
  tables.takeMentions();
  described["copies"] = isExported ? describeCopies(function, tables) : Array();
  described["mentions"] = tables.takeMentions();
  // What is sought and starts with a bracket is a length.
  std::string lengths;
  for (const std::string& sought : options.sought) lengths += isUsable && sought[0] == '[' ? sought : "";
  described["constants"] = listConstants(lengths, function, function->getBeginLoc(), nullptr, tables.sema);

  // The header is for sources that can name the user's types, even if this one's unit cannot.
  const llvm::SaveAndRestore<bool> attached(options.isDetached, false);
  Prerequisites prerequisites(context);
  Shapes shapes(context);
  Array parameters;
  if (isUsable)
    for (const ParmVarDecl* parameter : function->parameters())
      parameters.push_back(describeParameter(parameter, prerequisites, shapes));
  described["result"] = describeResult(function, shapes);
  described["parameters"] = std::move(parameters);
  described["prerequisites"] = prerequisites.finish();
  described["records"] = shapes.finish();
  return described;
}

}  // namespace

std::string declarator(QualType type, llvm::StringRef name, bool asC, const ASTContext& context) {
  PrintingPolicy policy = context.getPrintingPolicy();
  policy.Bool = true;
  policy.Restrict = false;
  policy.SuppressUnwrittenScope = true;
  policy.UseVoidForZeroParams = true;
  policy.SuppressTagKeyword = !asC && context.getLangOpts().CPlusPlus;
  std::string printed;
  llvm::raw_string_ostream out(printed);
  type.getCanonicalType().print(out, policy, name);
  return out.str();
}

Array describeCopies(const FunctionDecl* function, Tables& tables) {
  Array copies;
  for (const ParmVarDecl* parameter : function->parameters()) {
    const CXXRecordDecl* record = parameter->getType()->getAsCXXRecordDecl();
    if (!record || !record->hasDefinition() || record->hasTrivialDestructor() || !record->getDestructor())
      continue;
    for (const CXXConstructorDecl* constructor : record->ctors())
      if (constructor->isCopyConstructor() && constructor->getNumParams() == 1 && constructor->hasBody() &&
          isSilent(constructor) && isSilent(record->getDestructor()))
        copies.push_back(Array{parameter->getFunctionScopeIndex(), tables.function(constructor),
                               tables.function(record->getDestructor())});
  }
  return copies;
}

Signatures exportSignatures(Tables& tables) {
  Signatures signatures;
  if (options.sought.empty()) return signatures;
  llvm::SetVector<const FunctionDecl*> found;
  findSought(tables.context.getTranslationUnitDecl(), found);
  bool haveCopiesCompiled = true;
  for (const FunctionDecl* function : found) {
    if (function->getDefinition()) function = function->getDefinition();
    if (function->isInvalidDecl()) return {};
    signatures.areUsable |= function->isDefined();
    signatures.described.push_back(describeSignature(function, tables, haveCopiesCompiled));
  }
  return signatures;
}

}  // namespace gradsmith
