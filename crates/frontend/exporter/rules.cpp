// Custom derivatives, matched by Clang's own overload resolution, and `non_differentiable` annotations.
#include "clang/AST/Attr.h"
#include "clang/Sema/Overload.h"
#include "exporter.h"
#include "list_constants.h"
#include "llvm/ADT/StringExtras.h"

namespace gradsmith {
namespace {

using Types = std::vector<QualType>;

const NamespaceDecl* innerNamespace(const DeclContext* scope, llvm::StringRef name) {
  if (!scope) return nullptr;
  return scope->lookup(&scope->getParentASTContext().Idents.get(name)).find_first<NamespaceDecl>();
}

const NamespaceDecl* cladNamespace(const ASTContext& context) {
  return context.getLangOpts().CPlusPlus ? innerNamespace(context.getTranslationUnitDecl(), "clad") : nullptr;
}

ClassTemplateDecl* tagTemplate(ASTContext& context) {
  const NamespaceDecl* clad = cladNamespace(context);
  return clad ? clad->lookup(&context.Idents.get("Tag")).find_first<ClassTemplateDecl>() : nullptr;
}

bool hasAnnotation(const Decl* decl, llvm::StringRef annotation) {
  return llvm::any_of(decl->getMostRecentDecl()->specific_attrs<AnnotateAttr>(),
                      [&](const AnnotateAttr* mark) { return mark->getAnnotation() == annotation; });
}

void collectRules(const DeclContext* scope, Array& names) {
  for (const Decl* decl : scope->decls()) {
    if (const auto* space = dyn_cast<NamespaceDecl>(decl)) collectRules(space, names);
    if (const FunctionDecl* rule = decl->getAsFunction(); rule && rule->getIdentifier())
      names.push_back(text(rule->getName()));
  }
}

// The namespace below `rules` that mirrors this one.
const NamespaceDecl* mirrored(const NamespaceDecl* rules, const DeclContext* scope) {
  if (scope->isTranslationUnit()) return rules;
  const auto* space = dyn_cast<NamespaceDecl>(scope);
  const NamespaceDecl* outer = mirrored(rules, scope->getParent());
  return space && !space->isAnonymousNamespace() && !space->isInline()
             ? innerNamespace(outer, space->getName())
             : outer;
}

bool isState(QualType type) {
  const CXXRecordDecl* record = type.getNonReferenceType()->getAsCXXRecordDecl();
  return record && record->getName() == "pullback_state";
}

class RuleFinder {
 public:
  RuleFinder(Tables& tables, const FunctionDecl* function, const NamespaceDecl* rules)
      : tables(tables),
        context(tables.context),
        function(function),
        method(dyn_cast<CXXMethodDecl>(function)) {
    if (method || function->isOverloadedOperator())
      scopes.push_back(innerNamespace(rules, "class_functions"));
    if (!method) scopes.push_back(mirrored(rules, function->getDeclContext()));
    // The rule of a rule stands beside it.
    if (const auto* own = dyn_cast<NamespaceDecl>(function->getDeclContext()); own && rules->Encloses(own))
      scopes.push_back(own);
    // The library's `std::sin` is the global one.
    if (!method && isStandard(function) && function->isExternC())
      scopes.push_back(innerNamespace(rules, "std"));
  }

  Json run() {
    Object rule;
    Array lengths;
    for (const char* kind : {"pullback", "reverse_forw", "pushforward"}) {
      const std::vector<NamedDecl*> named = candidates(kind);
      if (named.empty()) continue;
      const std::vector<Types> lists = parameterLists(kind);
      FunctionDecl* found = nullptr;
      for (const Types& list : lists) found = found ? found : resolve(named, list);
      if (found) {
        rule[kind] = tagged("Found", tables.function(found));
        if (hasAnnotation(found, "elidable_reverse_forw")) rule["is_elidable"] = true;
        addLengths(found, kind, lengths);
      } else if (method ? isMeantForIt(named) : !function->isOverloadedOperator()) {
        rule[kind] = tagged("Mismatch", Object{{"expected", text(signature(kind, lists.front()))},
                                               {"at", tables.position(named.front()->getLocation())}});
      }
    }
    if (!lengths.empty()) rule["lengths"] = std::move(lengths);
    return rule.empty() ? Json(nullptr) : std::move(rule);
  }

 private:
  // Each `GRADSMITH_LENGTHS` has the names that its own declaration gives to the function's parameters.
  void addLengths(const FunctionDecl* rule, llvm::StringRef kind, Array& lengths) const {
    const bool hasTagOrObject =
        isa<CXXConstructorDecl>(function) ? kind != "pullback" : method && method->isInstance();
    // An instance has the marks of only one of its template's declarations.
    const FunctionDecl* pattern = rule->getTemplateInstantiationPattern(/*ForDefinition=*/false);
    const bool usesPattern = pattern && llvm::none_of(pattern->parameters(), [](const ParmVarDecl* own) {
                               return own->isParameterPack();
                             });
    for (const FunctionDecl* declaration : (usesPattern ? pattern : rule)->redecls())
      for (const AnnotateAttr* mark : declaration->specific_attrs<AnnotateAttr>()) {
        llvm::StringRef list = mark->getAnnotation();
        if (mark->isInherited() || !list.consume_front("gradsmith_lengths:")) continue;
        Array names;
        for (const ParmVarDecl* own :
             declaration->parameters().slice(hasTagOrObject, function->getNumParams()))
          names.push_back(text(own->getName()));
        lengths.push_back(
            Object{{"list", text(list)},
                   {"at", tables.position(mark->getLocation())},
                   {"names", std::move(names)},
                   {"constants", listConstants(list, function, mark->getLocation(), rule, tables.sema)}});
      }
  }

  std::vector<NamedDecl*> candidates(llvm::StringRef kind) const {
    std::vector<NamedDecl*> found;
    const DeclarationName name = &context.Idents.get(ruleStem(function) + "_" + kind.str());
    for (const NamespaceDecl* scope : scopes)
      if (scope)
        for (NamedDecl* decl : scope->lookup(name))
          if (decl->getUnderlyingDecl()->getAsFunction()) found.push_back(decl->getUnderlyingDecl());
    return found;
  }

  // The rules of all classes share one namespace, and those of a member's overloads one first parameter.
  bool isMeantForIt(const std::vector<NamedDecl*>& named) const {
    const auto isOnItsClass = [&](const NamedDecl* decl) {
      const auto parameters = decl->getAsFunction()->parameters();
      return !parameters.empty() &&
             declaresSameEntity(parameters.front()->getType()->getPointeeCXXRecordDecl(),
                                method->getParent());
    };
    return !isa<CXXConstructorDecl>(method) &&
           method->getParent()->lookup(method->getDeclName()).isSingleResult() &&
           llvm::any_of(named, isOnItsClass);
  }

  QualType adjointType(QualType type) const {
    const QualType object = type->isPointerType() ? type->getPointeeType() : type.getNonReferenceType();
    return context.getPointerType(object.getUnqualifiedType());
  }

  // The usual one comes first.
  std::vector<Types> parameterLists(llvm::StringRef kind) const {
    const bool constructs = isa<CXXConstructorDecl>(function);
    Types own;
    if (method && method->isInstance() && !constructs) own.push_back(method->getThisType());
    for (const ParmVarDecl* parameter : function->parameters()) own.push_back(parameter->getType());
    Types list = own;
    if (kind != "pullback") {
      if (constructs) list.insert(list.begin(), QualType());
      list.insert(list.end(), own.begin(), own.end());
      return {list};
    }
    if (constructs) list.push_back(method->getThisType());
    for (QualType type : own) list.push_back(adjointType(type));
    const QualType result = function->getReturnType();
    if (result->isVoidType()) return {list};
    Types seeded = list;
    seeded.insert(seeded.begin() + own.size(), result.getNonReferenceType().getUnqualifiedType());
    if (result->isPointerType()) return {list};
    if (!result->isReferenceType()) return {seeded};
    if (result->getPointeeType().isConstQualified()) return {seeded, list};
    return {list, seeded};
  }

  QualType tagType() const {
    ClassTemplateDecl* tag = tagTemplate(context);
    TemplateArgumentListInfo arguments;
    const QualType type = typeOf(method->getParent());
    arguments.addArgument({TemplateArgument(type), context.getTrivialTypeSourceInfo(type)});
#if CLANG_VERSION_MAJOR >= 22
    return tables.sema.CheckTemplateIdType(ElaboratedTypeKeyword::None, TemplateName(tag),
                                           function->getLocation(), arguments, /*Scope=*/nullptr,
                                           /*ForNestedNameSpecifier=*/false);
#else
    return tables.sema.CheckTemplateIdType(TemplateName(tag), function->getLocation(), arguments);
#endif
  }

  // A rule for a base class or another precision is not this function's, though C++ would convert.
  bool isSame(QualType parameter, QualType argument) const {
    return context.hasSimilarType(parameter.getNonReferenceType(), argument.getNonReferenceType());
  }

  FunctionDecl* resolve(const std::vector<NamedDecl*>& named, Types list) const {
    Sema& sema = tables.sema;
    const SourceLocation at = named.front()->getLocation();
    if (!list.empty() && list.front().isNull()) list.front() = tagType();
    for (NamedDecl* decl : named) {
      const auto parameters = decl->getAsFunction()->parameters();
      if (parameters.size() == list.size() + 1 && isState(parameters.back()->getType()) &&
          !parameters.back()->getType()->isDependentType() && (list.empty() || !isState(list.back()))) {
        Types longer = list;
        longer.push_back(parameters.back()->getType());
        if (FunctionDecl* found = resolve({decl}, longer)) return found;
      }
    }
    std::vector<Expr*> arguments;
    for (QualType type : list) {
      // A rule may leave out the `const` of a pointer or reference.
      QualType plain = type.getNonReferenceType().getUnqualifiedType();
      if (plain->isPointerType()) plain = adjointType(plain);
      arguments.push_back(
          new (context) OpaqueValueExpr(at, plain, type->isRValueReferenceType() ? VK_XValue : VK_LValue));
    }
    OverloadCandidateSet set(at, OverloadCandidateSet::CSK_Normal);
    for (NamedDecl* decl : named) {
      const DeclAccessPair access = DeclAccessPair::make(decl, AS_public);
      if (auto* pattern = dyn_cast<FunctionTemplateDecl>(decl))
        sema.AddTemplateOverloadCandidate(pattern, access, nullptr, arguments, set);
      else
        sema.AddOverloadCandidate(decl->getAsFunction(), access, arguments, set);
    }
    FunctionDecl* exact = nullptr;
    for (OverloadCandidate& candidate : set) {
      const auto parameters = candidate.Function->parameters();
      candidate.Viable = candidate.Viable && parameters.size() == list.size() &&
                         llvm::all_of(llvm::zip(parameters, list), [&](const auto& pair) {
                           return isSame(std::get<0>(pair)->getType(), std::get<1>(pair));
                         });
      // Of two that differ in `const`, a constant member function's is the one that has it.
      if (candidate.Viable && !list.empty() && !candidate.Function->getPrimaryTemplate() &&
          context.hasSameType(parameters.front()->getType(), list.front()))
        exact = candidate.Function;
    }
    OverloadCandidateSet::iterator best;
    if (!exact && set.BestViableFunction(sema, at, best) != OR_Success) return nullptr;
    FunctionDecl* found = exact ? exact : best->Function;
    if (found->getReturnType()->isUndeducedType() && sema.DeduceReturnType(found, at, /*Diagnose=*/false))
      return nullptr;
    sema.isCompleteType(at, found->getReturnType());
    for (const ParmVarDecl* parameter : found->parameters())
      sema.isCompleteType(at, parameter->getType().getNonReferenceType());
    instantiate(found, at);
    return found;
  }

  // No call in the source has done it. A rule that does not compile matters only if generated code calls it.
  void instantiate(FunctionDecl* rule, SourceLocation at) const {
    if (rule->isDefined() || !rule->isImplicitlyInstantiable()) return;
    DiagnosticsEngine& diagnostics = context.getDiagnostics();
    const DiagnosticErrorTrap trap(diagnostics);
    diagnostics.setSuppressAllDiagnostics(true);
    tables.sema.InstantiateFunctionDefinition(at, rule, /*Recursive=*/true);
    diagnostics.setSuppressAllDiagnostics(false);
    if (trap.hasErrorOccurred()) rule->setBody(nullptr);
  }

  std::string signature(llvm::StringRef kind, const Types& list) const {
    const auto spell = [&](QualType type) { return type.getAsString(context.getPrintingPolicy()); };
    const std::string own = spell(function->getReturnType());
    const std::string pair = kind == "pushforward" ? "clad::ValueAndPushforward<" : "clad::ValueAndAdjoint<";
    const std::string result = kind == "pullback" || own == "void" ? "void" : pair + own + ", " + own + ">";
    return result + " " + ruleStem(function) + "_" + kind.str() + "(" +
           llvm::join(llvm::map_range(list, spell), ", ") + ")";
  }

  Tables& tables;
  ASTContext& context;
  const FunctionDecl* function;
  const CXXMethodDecl* method;
  std::vector<const NamespaceDecl*> scopes;
};

}  // namespace

std::string ruleStem(const FunctionDecl* function) {
  if (isa<CXXConstructorDecl>(function)) return "constructor";
  if (isa<CXXConversionDecl>(function)) return "conversion_operator";
  const OverloadedOperatorKind op = function->getOverloadedOperator();
  if (op == OO_None) return function->getNameAsString();
  if (op == OO_Arrow) return "operator_arrow";
  constexpr std::pair<char, const char*> words[] = {
      {'(', "call"},  {'[', "subscript"}, {'+', "plus"},    {'-', "minus"},   {'*', "star"},  {'/', "slash"},
      {'=', "equal"}, {'<', "less"},      {'>', "greater"}, {'%', "percent"}, {'^', "caret"}, {'&', "amp"},
      {'|', "pipe"},  {'~', "tilde"},     {'!', "exclaim"}, {',', "comma"}};
  std::string stem = "operator";
  for (char symbol : llvm::StringRef(getOperatorSpelling(op)))
    for (const auto& [known, word] : words)
      if (known == symbol) stem += std::string("_") + word;
  return stem;
}

Json exportRule(Tables& tables, const FunctionDecl* function) {
  const NamespaceDecl* rules = innerNamespace(cladNamespace(tables.context), "custom_derivatives");
  if (!rules || function->getReturnType()->isUndeducedType()) return nullptr;
  if (const NamespaceDecl* overrides = innerNamespace(rules, "overrides"))
    if (Json rule = RuleFinder(tables, function, overrides).run(); rule != nullptr) return rule;
  return RuleFinder(tables, function, rules).run();
}

std::vector<const FunctionDecl*> wholeRules(const FunctionDecl* function) {
  const NamespaceDecl* rules = innerNamespace(cladNamespace(function->getASTContext()), "custom_derivatives");
  const NamespaceDecl* scope =
      isa<CXXMethodDecl>(function) ? nullptr : mirrored(rules, function->getDeclContext());
  std::vector<const FunctionDecl*> found;
  if (!scope) return found;
  for (const NamespaceDecl* part : scope->redecls())
    for (const Decl* decl : part->decls())
      if (const auto* rule = dyn_cast<FunctionDecl>(decl);
          rule && rule->isFirstDecl() && isDerivativeOf(rule, function))
        found.push_back(rule);
  return found;
}

Array ruleNames(const ASTContext& context) {
  Array names;
  if (const NamespaceDecl* rules = innerNamespace(cladNamespace(context), "custom_derivatives"))
    for (const NamespaceDecl* part : rules->redecls()) collectRules(part, names);
  return names;
}

bool isNonDifferentiable(const Decl* decl) {
  if (hasAnnotation(decl, "non_differentiable")) return true;
  const auto* record = dyn_cast<CXXRecordDecl>(decl);
  ClassTemplateDecl* tag = record ? tagTemplate(decl->getASTContext()) : nullptr;
  if (!tag) return false;
  void* position = nullptr;
  const TemplateArgument type(typeOf(record).getCanonicalType());
  const Decl* marked = tag->findSpecialization(type, position);
  return marked && hasAnnotation(marked, "non_differentiable");
}

Array exportAnnotations(Tables& tables, const Survey& found) {
  Array marks;
  const auto add = [&](llvm::StringRef kind, Json name, Json part = nullptr) {
    if (name != nullptr) marks.push_back(tagged(kind, part == nullptr ? name : Array{name, std::move(part)}));
  };
  for (const NamedDecl* decl : found.annotated) {
    const auto* owner = dyn_cast<FunctionDecl>(decl->getDeclContext());
    const auto* parameter = dyn_cast<ParmVarDecl>(decl);
    if (const auto* field = dyn_cast<FieldDecl>(decl))
      add("Field", tables.typeKey(typeOf(field->getParent())), tables.fieldIndex(field));
    else if (const auto* record = dyn_cast<RecordDecl>(decl))
      add("Type", tables.typeKey(typeOf(record)));
    else if (owner && isa<VarDecl>(decl) && !decl->isLocalExternDecl())
      add("Within", text(tables.symbol(owner)),
          parameter ? std::to_string(parameter->getFunctionScopeIndex()) : decl->getNameAsString());
    else if (isa<FunctionDecl, VarDecl>(decl) && !parameter)
      add(isa<VarDecl>(decl) ? "Global" : "Function", text(tables.symbol(decl)));
  }
  ClassTemplateDecl* tag = tagTemplate(tables.context);
  if (!tag) return marks;
  for (const ClassTemplateSpecializationDecl* marked : tag->specializations())
    if (hasAnnotation(marked, "non_differentiable"))
      add("Type", tables.typeKey(marked->getTemplateArgs()[0].getAsType()));
  return marks;
}

bool isBehindAnnotation(const Expr* place) {
  place = place->IgnoreParenImpCasts();
  if (const auto* name = dyn_cast<DeclRefExpr>(place)) return isNonDifferentiable(name->getDecl());
  if (const auto* member = dyn_cast<MemberExpr>(place))
    return isNonDifferentiable(member->getMemberDecl()) ||
           isNonDifferentiable(llvm::cast<Decl>(member->getMemberDecl()->getDeclContext())) ||
           isBehindAnnotation(member->getBase());
  if (const auto* element = dyn_cast<ArraySubscriptExpr>(place))
    return isBehindAnnotation(element->getBase());
  if (const auto* call = dyn_cast<CXXMemberCallExpr>(place)) return isBehindAnnotation(call->getCallee());
  if (const auto* call = dyn_cast<CXXOperatorCallExpr>(place))
    return llvm::isa_and_nonnull<CXXMethodDecl>(call->getDirectCallee()) &&
           isBehindAnnotation(call->getArg(0));
  const auto* unary = dyn_cast<UnaryOperator>(place);
  return unary && (unary->getOpcode() == UO_Deref || unary->getOpcode() == UO_AddrOf) &&
         isBehindAnnotation(unary->getSubExpr());
}

}  // namespace gradsmith
