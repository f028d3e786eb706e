// Boost.Math. A special function is its compiled value with the derivatives of a rule, and a root finder is
// an implicit function.
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "stand_ins.h"

namespace gradsmith {
namespace {

// The headers in special_functions/ whose code is the mathematics itself.
constexpr llvm::StringLiteral kExactHeaders =
    "fpclassify fp_traits sign round trunc modf pow relative_difference legendre laguerre hermite chebyshev "
    "gegenbauer jacobi spherical_harmonic cardinal_b_spline";

// Such as `math::tools`. It is empty for what is not a free function of Boost's.
std::string scopeInBoost(const FunctionDecl* function) {
  std::string scope;
  if (!function->getIdentifier()) return scope;
  for (auto* space = dyn_cast<NamespaceDecl>(function->getDeclContext()); space;
       space = dyn_cast<NamespaceDecl>(space->getParent())) {
    if (space->getParent()->isTranslationUnit()) return space->getName() == "boost" ? scope : "";
    scope = space->getName().str() + (scope.empty() ? "" : "::" + scope);
  }
  return "";
}

// A rule does not see a policy, nor where `lgamma` puts its sign.
bool isLeftOutOfRule(QualType type) {
  const RecordDecl* record = type.getNonReferenceType()->getAsRecordDecl();
  return record ? record->getName() == "policy"
                : type->isPointerType() && type->getPointeeType()->isIntegerType();
}

const FunctionDecl* specialRule(Sema& sema, const FunctionDecl* function) {
  const std::string scope = scopeInBoost(function);
  const QualType real = function->getReturnType().getCanonicalType().getUnqualifiedType();
  if (scope != "math" && (scope != "math::detail" || function->getName() != "fast_students_t_quantile"))
    return nullptr;
  if (!real->isRealFloatingType()) return nullptr;
  std::vector<QualType> types{real};
  for (const ParmVarDecl* parameter : function->parameters()) {
    const QualType type = parameter->getType().getNonReferenceType();
    if (!isLeftOutOfRule(type)) types.push_back(type->isArithmeticType() ? real : parameter->getType());
  }
  return findOwn(sema, {"stand_in", "special"}, function->getName(), types);
}

const FunctionDecl* rootRule(Sema& sema, const FunctionDecl* function) {
  if (scopeInBoost(function) != "math::tools" || function->getNumParams() < 3) return nullptr;
  ASTContext& context = sema.getASTContext();
  return findOwn(sema, {"stand_in", "found"}, function->getName(),
                 {context.getLValueReferenceType(function->getReturnType().withConst()),
                  context.getLValueReferenceType(function->getParamDecl(0)->getType())});
}

// Its values are right, but it may take them from a table, or from a formula that has other slopes.
bool isApproximation(const FunctionDecl* function) {
  const SourceManager& sources = function->getASTContext().getSourceManager();
  const llvm::StringRef path = sources.getFilename(sources.getExpansionLoc(function->getLocation()));
  return !scopeInBoost(function).empty() && path.contains("boost/math/special_functions/") &&
         !llvm::is_contained(llvm::split(kExactHeaders, ' '), llvm::sys::path::stem(path));
}

}  // namespace

bool raisesBoostError(const FunctionDecl* function) {
  return scopeInBoost(function) == "math::policies::detail" && function->getName() == "raise_error";
}

Version versionOfCallee(Sema& sema, const FunctionDecl* callee, const FunctionDecl* caller, Version version) {
  if (version == Version::Solver && rootRule(sema, callee)) return Version::Solver;
  if (!isApproximation(callee->getDefinition() ? callee->getDefinition() : callee))
    return raisesBoostError(callee) ? Version::Compiled : Version::Usual;
  const auto hasNumbers = [](const ParmVarDecl* own) { return isNumeric(own->getType()); };
  const bool isConstant =
      callee->getReturnType()->isArithmeticType() && llvm::none_of(callee->parameters(), hasNumbers);
  return isConstant || isOfStandIns(caller) ? Version::Compiled : Version::Usual;
}

Json FunctionExporter::callOf(const FunctionDecl* callee, Version wanted, Array passed) {
  return node(callee->getReturnType(), false, function->getLocation(),
              tagged("Call", Object{{"function", tables.function(callee, wanted)},
                                    {"object", nullptr},
                                    {"arguments", std::move(passed)}}));
}

std::optional<Json> FunctionExporter::bodyForBoost() {
  if (version != Version::Usual || scopeInBoost(function).empty()) return std::nullopt;
  const SourceLocation at = function->getLocation();
  const QualType result = function->getReturnType();
  const auto place = [&](const ParmVarDecl* parameter) {
    const QualType type = parameter->getType();
    Json own = node(type, true, at, tagged("Local", local(parameter)));
    if (!type->isReferenceType()) return own;
    return node(type.getNonReferenceType(), true, at,
                tagged("Deref", node(type, false, at, tagged("Load", std::move(own)))));
  };
  if (const FunctionDecl* rule = rootRule(tables.sema, function)) {
    Json found =
        tagged("Temporary", Object{{"value", callOf(function, Version::Solver, forwardedParameters())},
                                   {"destructor", destructorOf(result)},
                                   {"extended", false}});
    Array passed{node(result, true, at, std::move(found)), place(function->getParamDecl(0))};
    return tagged("Return", callOf(rule, Version::Usual, std::move(passed)));
  }
  if (!isApproximation(function)) return std::nullopt;
  const FunctionDecl* rule = specialRule(tables.sema, function);
  if (!rule)
    return unsupportedStatement(at, "`" + function->getQualifiedNameAsString() + "`, which has no rule");

  const int64_t id = newSharedId();
  const auto value = [&] { return node(result, false, at, tagged("Shared", id)); };
  Array passed{value()};
  for (const ParmVarDecl* parameter : function->parameters()) {
    const QualType type = parameter->getType().getNonReferenceType();
    if (isLeftOutOfRule(type)) continue;
    Json loaded = node(type, false, at, tagged("Load", place(parameter)));
    passed.push_back(type->isPointerType() ? loaded : node(result, false, at, tagged("Convert", loaded)));
  }
  const FunctionDecl* graft = findOwn(tables.sema, {"intrinsic"}, "graft", {result, result});
  Json grafted =
      callOf(graft, Version::Usual, Array{value(), callOf(rule, Version::Usual, std::move(passed))});
  return tagged(
      "Return",
      node(result, false, at,
           tagged("Share", Object{{"id", id},
                                  {"value", callOf(function, Version::Compiled, forwardedParameters())},
                                  {"body", std::move(grafted)}})));
}

}  // namespace gradsmith
