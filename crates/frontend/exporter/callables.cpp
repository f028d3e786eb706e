// What a source may put into a `std::function`, and how generated code tells those apart at run time.
#include "clang/AST/RecursiveASTVisitor.h"
#include "exporter.h"
#include "llvm/Support/xxhash.h"

namespace gradsmith {
namespace {

struct LambdaLister : RecursiveASTVisitor<LambdaLister> {
  // Those within it are numbered by themselves.
  bool TraverseLambdaExpr(LambdaExpr* lambda) {
    for (Expr* init : lambda->capture_inits()) TraverseStmt(init);
    found.push_back(lambda->getLambdaClass());
    return true;
  }
  bool VisitTagDecl(TagDecl* decl) { return hasUnnamedType |= !decl->getIdentifier(), true; }

  std::vector<const CXXRecordDecl*> found;
  bool hasUnnamedType = false;
};

// The number that the mangler gives to lambdas, or 0 for its own choice.
unsigned forcedNumber = 0;

std::string nameWithNumber(const CXXRecordDecl* lambda, unsigned number) {
  ASTContext& context = lambda->getASTContext();
  forcedNumber = number;
  // Its result differs among Clang's versions, and a lambda of another type would pass for a `bool`.
  using Override = ItaniumMangleContext::DiscriminatorOverrideTy;
  using Number = std::invoke_result_t<Override, ASTContext&, const NamedDecl*>;
  const Override force = [](ASTContext&, const NamedDecl*) {
    return forcedNumber ? Number(forcedNumber) : Number(std::nullopt);
  };
  const std::unique_ptr<MangleContext> mangler(
      ItaniumMangleContext::create(context, context.getDiagnostics(), force));
  std::string name;
  llvm::raw_string_ostream out(name);
  mangler->mangleCXXRTTIName(typeOf(lambda), out);
  return out.str().substr(strlen("_ZTS"));
}

// The one lambda in a statement, if that goes straight into a `std::function`.
bool storesLambda(const Stmt* stmt, const CXXRecordDecl* lambda, bool isStored = false) {
  if (const auto* own = dyn_cast_or_null<LambdaExpr>(stmt))
    return isStored && own->getLambdaClass() == lambda;
  if (!stmt || !isa<Expr, DeclStmt>(stmt) || isa<AbstractConditionalOperator, BinaryOperator>(stmt))
    return false;
  const auto* expr = dyn_cast<Expr>(stmt);
  const CXXRecordDecl* record = expr ? expr->getType()->getAsCXXRecordDecl() : nullptr;
  isStored |= record && record->isInStdNamespace() && record->getName() == "function";
  return llvm::any_of(stmt->children(), [&](const Stmt* own) { return storesLambda(own, lambda, isStored); });
}

// Clang numbers the lambdas of a function that is not inline as it first needs their names.
bool areNeededInOrder(const LambdaLister& lambdas, const Stmt* body) {
  size_t stored = 0;
  for (const Stmt* stmt : body->children())
    stored += stored < lambdas.found.size() && storesLambda(stmt, lambdas.found[stored]);
  return stored == lambdas.found.size() && !lambdas.hasUnnamedType;
}

// Its type's names by GCC before version 13, by later ones, and by Clang. One that is not sure is empty.
std::optional<std::array<std::string, 3>> namesOf(const CXXRecordDecl* lambda,
                                                  llvm::ArrayRef<const CXXRecordDecl*> rivals) {
  const auto* owner = dyn_cast<FunctionDecl>(lambda->getDeclContext());
  if (!owner || !owner->getBody() || isa<CXXConstructorDecl, CXXDestructorDecl>(owner) ||
      owner->getParentFunctionOrMethod())
    return std::nullopt;
  LambdaLister lambdas;
  lambdas.TraverseStmt(owner->getBody());
  const auto place = llvm::find(lambdas.found, lambda);
  // The compilers differ on what a discarded statement holds.
  if (place == lambdas.found.end() || (owner->isTemplateInstantiation() && lambdas.found.size() > 1))
    return std::nullopt;
  const unsigned index = place - lambdas.found.begin();
  const auto isAlike = [&](const CXXRecordDecl* other) {
    return nameWithNumber(other, 1) == nameWithNumber(lambda, 1);
  };
  std::string byClang = nameWithNumber(lambda, 0);
  if (const size_t mark = byClang.rfind("$_"); mark != std::string::npos) {
    const auto isBeside = [&](const CXXRecordDecl* other) { return other->getDeclContext() == owner; };
    byClang.resize(mark + 2);
    if (llvm::count_if(rivals, isBeside) > 1)
      byClang =
          index < 10 && areNeededInOrder(lambdas, owner->getBody()) ? byClang + std::to_string(index) : "";
  }
  return {{nameWithNumber(lambda, index + 1),
           nameWithNumber(lambda, std::count_if(lambdas.found.begin(), place, isAlike) + 1), byClang}};
}

// A callback that gives no number has no derivative to give.
bool mapsNumbers(const FunctionProtoType* signature) {
  const auto isOutput = [](QualType type) {
    return !type->getPointeeType().isNull() && !type->getPointeeType().isConstQualified() && isNumeric(type);
  };
  return llvm::any_of(signature->param_types(), [](QualType type) { return isNumeric(type); }) &&
         (isNumeric(signature->getReturnType()) || llvm::any_of(signature->param_types(), isOutput));
}

}  // namespace

Array exportStoredCallables(Tables& tables) {
  ASTContext& context = tables.context;
  const NamespaceDecl* library = tables.sema.getStdNamespace();
  const auto* handler =
      library && context.getLangOpts().RTTI && !context.getLangOpts().CUDA
          ? library->lookup(&context.Idents.get("_Function_handler")).find_first<ClassTemplateDecl>()
          : nullptr;
  Array described;
  if (!handler || options.onlySignatures || options.onlyImmediates) return described;
  const std::vector<ClassTemplateSpecializationDecl*> instances(handler->spec_begin(), handler->spec_end());
  const auto argument = [](const auto* instance, int index) {
    return instance->getTemplateArgs()[index].getAsType();
  };
  for (const ClassTemplateSpecializationDecl* instance : instances) {
    const auto* signature = argument(instance, 0)->getAs<FunctionProtoType>();
    const auto* invoker = instance->lookup(&context.Idents.get("_M_invoke")).find_first<CXXMethodDecl>();
    if (!signature || !mapsNumbers(signature) || !invoker || !invoker->isDefined()) continue;
    const QualType held = argument(instance, 1);
    const CXXRecordDecl* lambda = held->getAsCXXRecordDecl();
    std::vector<const CXXRecordDecl*> rivals;
    for (const ClassTemplateSpecializationDecl* other : instances)
      if (const CXXRecordDecl* own = argument(other, 1)->getAsCXXRecordDecl();
          own && argument(other, 0) == argument(instance, 0))
        rivals.push_back(own);
    std::string test;
    Array names;
    Json privateOwner = nullptr;
    if (const Spelling type = spellType(held, context)) {
      test = (isExternallyVisible(held->getLinkage()) ? "is_of_type<" : "is_of_private_type<") + *type + ">";
    } else if (const auto found = lambda && lambda->isLambda() ? namesOf(lambda, rivals) : std::nullopt) {
      test = "is_named<" + std::to_string(llvm::xxHash64((*found)[0]) >> 1) + ">";
      for (const std::string& name : *found) names.push_back(text(name));
      if (const auto* owner = cast<FunctionDecl>(lambda->getDeclContext()); !owner->isExternallyVisible())
        privateOwner = text(owner->getNameAsString());
    } else {
      continue;
    }
    described.push_back(Object{{"invoker", tables.function(invoker)},
                               {"test", text(test)},
                               {"names", std::move(names)},
                               {"private_owner", std::move(privateOwner)}});
  }
  return described;
}

}  // namespace gradsmith
