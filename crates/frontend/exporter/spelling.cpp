// Writes types, names and constants so that they mean the same at the end of the source.
#include "clang/Sema/Sema.h"
#include "exporter.h"
#include "llvm/ADT/StringExtras.h"
#include "stand_ins.h"

namespace gradsmith {
namespace {

bool appendArgument(const TemplateArgument& argument, const ASTContext& context,
                    std::vector<std::string>& out) {
  Spelling spelled;
  switch (argument.getKind()) {
    case TemplateArgument::Pack:
      return llvm::all_of(argument.pack_elements(),
                          [&](const auto& element) { return appendArgument(element, context, out); });
    case TemplateArgument::Type:
      spelled = spellType(argument.getAsType(), context);
      break;
    case TemplateArgument::Integral:
      spelled = spellConstant(APValue(argument.getAsIntegral()), argument.getIntegralType(), context);
      break;
    case TemplateArgument::Template:
      if (const TemplateDecl* decl = argument.getAsTemplate().getAsTemplateDecl()) spelled = spellName(decl);
      break;
    case TemplateArgument::NullPtr:
      spelled = "nullptr";
      break;
    case TemplateArgument::Declaration:
      if (isa<FunctionDecl>(argument.getAsDecl()) && !isa<CXXMethodDecl>(argument.getAsDecl()))
        spelled = spellName(argument.getAsDecl());
      break;
    default:
      break;
  }
  if (spelled) out.push_back(*spelled);
  return spelled.has_value();
}

Spelling spellArguments(llvm::ArrayRef<TemplateArgument> arguments, const ASTContext& context) {
  std::vector<std::string> spelled;
  for (const TemplateArgument& argument : arguments) {
    if (!appendArgument(argument, context, spelled)) return std::nullopt;
    if (argument.getKind() == TemplateArgument::Pack) break;  // what follows a pack can only be deduced
  }
  return "<" + llvm::join(spelled, ", ") + ">";
}

llvm::ArrayRef<TemplateArgument> withoutDefaults(const ClassTemplateSpecializationDecl* instance) {
  const auto all = instance->getTemplateArgs().asArray();
  const TemplateParameterList* parameters = instance->getSpecializedTemplate()->getTemplateParameters();
  size_t count = all.size();
  while (count > 0 &&
         isSubstitutedDefaultArgument(instance->getASTContext(), all[count - 1],
                                      parameters->getParam(count - 1), all, parameters->getDepth()))
    --count;
  return all.take_front(count);
}

Spelling spellScope(const DeclContext* scope) {
  if (scope->isTranslationUnit()) return "::";
  if (scope->isFunctionOrMethod()) return std::nullopt;
  const auto* space = dyn_cast<NamespaceDecl>(scope);
  if (scope->isTransparentContext() || (space && (space->isAnonymousNamespace() || space->isInline())))
    return spellScope(scope->getParent());
  if (scope->isStdNamespace()) return "std::";
  const auto* named = dyn_cast<NamedDecl>(scope);
  const Spelling name = named ? spellName(named) : std::nullopt;
  return name ? Spelling(*name + "::") : std::nullopt;
}

bool isBuiltin(const NamedDecl* decl) { return decl->getNameAsString().rfind("__builtin_", 0) == 0; }

bool isReachable(const NamedDecl* decl) {
  if (isBuiltin(decl)) return true;
  if (isOfStandIns(decl)) return !isKnownToExporterOnly(decl);
  // They are laid out as we read them, which is not as they are compiled.
  if (isInEigensInternals(decl) && isa<ClassTemplateSpecializationDecl>(decl) &&
      llvm::any_of(std::array{"evaluator", "kernel", "blocking", "helper"},
                   [&](const char* word) { return decl->getName().contains(word); }))
    return false;
  if (options.isDetached &&
      !(decl->getASTContext().getLangOpts().CPlusPlus && isSystem(decl->getCanonicalDecl())))
    return false;
  if (decl->getAccess() == AS_private || decl->getAccess() == AS_protected) return false;
  if (const auto* instance = dyn_cast<ClassTemplateSpecializationDecl>(decl))
    return isReachable(instance->getSpecializedTemplate());
  return llvm::any_of(decl->redecls(), [](const Decl* one) { return !one->isLocalExternDecl(); });
}

// Arguments after `std::operator<<` would also be put into each overload that <random> has, whose classes
// then fail a `static_assert`.
bool isDeducedOperator(const FunctionDecl* function) {
  const FunctionTemplateDecl* pattern = function->getPrimaryTemplate();
  if (!pattern || !function->isOverloadedOperator() || !function->isInStdNamespace()) return false;
  llvm::SmallBitVector deduced;
  Sema::MarkDeducedTemplateParameters(function->getASTContext(), pattern, deduced);
  return deduced.all();
}

Spelling spellOwnName(const NamedDecl* decl) {
  const ASTContext& context = decl->getASTContext();
  Spelling arguments = "";
  if (const auto* instance = dyn_cast<ClassTemplateSpecializationDecl>(decl)) {
    arguments = spellArguments(withoutDefaults(instance), context);
  } else if (const auto* variable = dyn_cast<VarTemplateSpecializationDecl>(decl)) {
    arguments = spellArguments(variable->getTemplateArgs().asArray(), context);
  } else if (const auto* function = dyn_cast<FunctionDecl>(decl)) {
    if (const auto* list = function->getTemplateSpecializationArgs(); list && !isDeducedOperator(function))
      arguments = spellArguments(list->asArray(), context);
    if (arguments && !arguments->empty() && function->isOverloadedOperator()) arguments = " " + *arguments;
  }
  if (!arguments || decl->getDeclName().isEmpty()) return std::nullopt;
  return decl->getNameAsString() + *arguments;
}

Spelling spellFunctionType(const FunctionProtoType* type, const ASTContext& context) {
  std::vector<std::string> parameters;
  for (QualType parameter : type->param_types()) {
    const Spelling spelled = spellType(parameter, context);
    if (!spelled) return std::nullopt;
    parameters.push_back(*spelled);
  }
  if (type->isVariadic()) parameters.push_back("...");
  const Spelling result = spellType(type->getReturnType(), context);
  if (!result) return std::nullopt;
  const RefQualifierKind reference = type->getRefQualifier();
  return "gradsmith::Type<" + *result + "(" + llvm::join(parameters, ", ") + ")" +
         (type->isConst() ? " const" : "") + (type->isVolatile() ? " volatile" : "") +
         (reference == RQ_LValue   ? " &"
          : reference == RQ_RValue ? " &&"
                                   : "") +
         (type->isNothrow() ? " noexcept>" : ">");
}

Spelling spellUnqualified(const Type* type, const ASTContext& context) {
  auto around = [&](const char* before, QualType inner, const std::string& after) -> Spelling {
    const Spelling spelled = spellType(inner, context);
    return spelled ? Spelling(before + *spelled + after) : std::nullopt;
  };
  if (type->isNullPtrType()) return "decltype(nullptr)";
  if (type->isBooleanType()) return "bool";
  if (const auto* builtin = dyn_cast<BuiltinType>(type))
    return builtin->getName(context.getPrintingPolicy()).str();
  if (type->isPointerType()) return around("", type->getPointeeType(), "*");
  if (type->isLValueReferenceType()) return around("", type->getPointeeType(), "&");
  if (type->isRValueReferenceType()) return around("", type->getPointeeType(), "&&");
  if (const auto* array = dyn_cast<ConstantArrayType>(type))
    return around("gradsmith::Type<", array->getElementType(),
                  "[" + std::to_string(array->getSize().getZExtValue()) + "]>");
  if (const auto* array = dyn_cast<IncompleteArrayType>(type))
    return around("gradsmith::Type<", array->getElementType(), "[]>");
  if (const auto* function = dyn_cast<FunctionProtoType>(type)) return spellFunctionType(function, context);
  if (const auto* member = dyn_cast<MemberPointerType>(type)) {
    const Spelling owner = spellName(member->getMostRecentCXXRecordDecl());
    return owner ? around("gradsmith::MemberPointer<", member->getPointeeType(), ", " + *owner + ">")
                 : std::nullopt;
  }
  if (const TagDecl* tag = type->getAsTagDecl()) return spellName(tag);
  return std::nullopt;
}

}  // namespace

Spelling spellType(QualType type, const ASTContext& context) {
  type = type.getCanonicalType();
  Spelling spelled = spellUnqualified(type.getTypePtr(), context);
  if (!spelled) return std::nullopt;
  for (auto [present, word] : {std::pair{type.isLocalVolatileQualified(), "volatile"},
                               std::pair{type.isLocalConstQualified(), "const"}})
    if (present) spelled = type->isPointerType() ? *spelled + " " + word : word + (" " + *spelled);
  return spelled;
}

Spelling spellName(const NamedDecl* decl) {
  if (const auto* tag = dyn_cast<TagDecl>(decl); tag && tag->getTypedefNameForAnonDecl())
    return spellName(tag->getTypedefNameForAnonDecl());
  if (const auto* tag = dyn_cast<TagDecl>(decl);
      tag && !tag->getIdentifier() && tag->isEmbeddedInDeclarator()) {
    const auto* variable = dyn_cast_or_null<VarDecl>(tag->getNextDeclInContext());
    const Spelling name =
        variable && variable->getType()->getAsTagDecl() == tag ? spellName(variable) : std::nullopt;
    return name ? Spelling("std::remove_cv_t<decltype(" + *name + ")>") : std::nullopt;
  }
  if (!isReachable(decl) || (isa<TagDecl>(decl) && decl->isImplicit())) return std::nullopt;
  const Spelling scope = spellScope(decl->getDeclContext()), name = spellOwnName(decl);
  if (!scope || !name) return std::nullopt;
  // A friend that is declared only inside its class is found through its arguments.
  const bool hidden = isa<FunctionDecl>(decl) && llvm::all_of(decl->redecls(), [](const Decl* one) {
                        return one->getFriendObjectKind() != Decl::FOK_None;
                      });
  return hidden || isBuiltin(decl) ? decl->getNameAsString() : *scope + *name;
}

Spelling spellMemberPointer(const CXXMethodDecl* method) {
  if (isa<CXXConstructorDecl, CXXDestructorDecl, CXXConversionDecl>(method) ||
      method->getReturnType()->isUndeducedType() ||
      isUnresolvedExceptionSpec(method->getType()->castAs<FunctionProtoType>()->getExceptionSpecType()))
    return std::nullopt;
  const Spelling owner = spellName(method->getParent()), name = spellOwnName(method);
  const Spelling type = spellType(method->getType(), method->getASTContext());
  if (!owner || !name || !type) return std::nullopt;
  return "gradsmith::MemberPointer<" + *type + ", " + *owner + ">, &" + *owner + "::" + *name;
}

Spelling spellMemberName(const CXXMethodDecl* method) {
  if (!isReachable(method) || !spellName(method->getParent())) return std::nullopt;
  if (isa<CXXConstructorDecl, CXXDestructorDecl>(method)) return "";
  if (const auto* conversion = dyn_cast<CXXConversionDecl>(method)) {
    const Spelling target = spellType(conversion->getConversionType(), method->getASTContext());
    return target ? Spelling("operator " + *target) : std::nullopt;
  }
  // Qualified, so that the call does not go through the virtual table.
  return method->isVirtual() ? spellName(method) : spellOwnName(method);
}

}  // namespace gradsmith
