#include "stand_ins.h"

#include <set>

#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/Overload.h"
#include "llvm/ADT/StringExtras.h"

namespace gradsmith {
namespace {

// The members of a decomposition that hold its factors, and the functions that may name them all the same.
struct Secret {
  llvm::StringLiteral classes, fields, harmless;
};

constexpr Secret kSecrets[] = {
    {"LLT LDLT", "m_matrix", "rows cols"},
    {"PartialPivLU", "m_lu", "rows cols"},
    {"HouseholderQR ColPivHouseholderQR", "m_qr m_hCoeffs m_maxpivot", "rows cols init rank threshold"},
    {"SVDBase", "m_matrixU m_matrixV m_singularValues", "allocate rank"},
    {"SimplicialCholeskyBase", "m_matrix m_diag", "rows cols"},
    {"SparseLU", "m_mat m_Lstore m_Ustore m_glu", "rows cols nnzL nnzU"},
    {"IncompleteLUT IncompleteCholesky", "m_lu m_L m_scale", "rows cols"},
};

bool isAmong(llvm::StringRef name, llvm::StringRef names) {
  return llvm::is_contained(llvm::split(names, ' '), name);
}

// Below `gradsmith`.
const NamespaceDecl* ownNamespace(const ASTContext& context, llvm::ArrayRef<llvm::StringRef> path) {
  const auto inner = [&](const DeclContext* scope, llvm::StringRef name) {
    return scope ? scope->lookup(&context.Idents.get(name)).find_first<NamespaceDecl>() : nullptr;
  };
  if (!context.getLangOpts().CPlusPlus) return nullptr;
  const NamespaceDecl* found = inner(context.getTranslationUnitDecl(), "gradsmith");
  for (llvm::StringRef name : path) found = inner(found, name);
  return found;
}

// The names of the outermost namespace around it, and of the next.
std::pair<llvm::StringRef, llvm::StringRef> namespacesOf(const Decl* decl) {
  std::pair<llvm::StringRef, llvm::StringRef> names;
  const auto* own = dyn_cast<NamespaceDecl>(decl);
  for (const DeclContext* scope = own ? own : decl->getDeclContext(); scope; scope = scope->getParent())
    if (const auto* space = dyn_cast<NamespaceDecl>(scope)) names = {space->getName(), names.first};
  return names;
}

// An error in a stand-in leaves the library's own body in force. It may see the library's private members.
class Trial {
 public:
  explicit Trial(Sema& sema)
      : diagnostics(sema.getDiagnostics()),
        language(const_cast<LangOptions&>(sema.getLangOpts())),
        trap(diagnostics),
        checksAccess(language.AccessControl) {
    diagnostics.setSuppressAllDiagnostics(
        !sema.getPreprocessor().isMacroDefined("GRADSMITH_STRICT_STAND_INS"));
    language.AccessControl = false;
  }
  ~Trial() {
    diagnostics.setSuppressAllDiagnostics(false);
    language.AccessControl = checksAccess;
  }
  bool hasFailed() const { return trap.hasErrorOccurred(); }

 private:
  DiagnosticsEngine& diagnostics;
  LangOptions& language;
  DiagnosticErrorTrap trap;
  bool checksAccess;
};

// One that `forwards` takes rvalues as such.
FunctionDecl* resolve(Sema& sema, DeclContextLookupResult named, llvm::ArrayRef<QualType> types,
                      bool forwards) {
  ASTContext& context = sema.getASTContext();
  const SourceLocation at = named.front()->getLocation();
  std::vector<Expr*> arguments;
  for (QualType type : types)
    arguments.push_back(new (context) OpaqueValueExpr(
        at, type.getNonReferenceType(), type->isRValueReferenceType() && forwards ? VK_XValue : VK_LValue));
  OverloadCandidateSet set(at, OverloadCandidateSet::CSK_Normal);
  for (NamedDecl* decl : named)
    if (auto* pattern = dyn_cast<FunctionTemplateDecl>(decl))
      sema.AddTemplateOverloadCandidate(pattern, DeclAccessPair::make(decl, AS_public), nullptr, arguments,
                                        set);
  OverloadCandidateSet::iterator best;
  if (set.BestViableFunction(sema, at, best) != OR_Success) return nullptr;
  // The arguments are passed on as they are.
  const auto isSame = [&](const auto& pair) {
    const QualType own = std::get<0>(pair)->getType(), given = std::get<1>(pair);
    return own->isReferenceType() == given->isReferenceType() && !given->isRecordType() &&
           context.hasSameUnqualifiedType(own.getNonReferenceType(), given.getNonReferenceType());
  };
  FunctionDecl* found = best->Function;
  return found->getNumParams() == types.size() && llvm::all_of(llvm::zip(found->parameters(), types), isSame)
             ? found
             : nullptr;
}

}  // namespace

bool isStandInFile(llvm::StringRef path) { return path.consume_front(GRADSMITH_STAND_INS); }

std::string placeOfStandIn(llvm::StringRef path) {
  return options.standIns + path.drop_front(strlen(GRADSMITH_STAND_INS)).str();
}

std::string shieldedFromMacros(llvm::StringRef contents) {
  const auto isOfWord = [](char symbol) { return llvm::isAlnum(symbol) || symbol == '_'; };
  std::set<llvm::StringRef> names;
  for (const llvm::StringRef line : llvm::split(contents, '\n')) {
    for (llvm::StringRef rest = line.split("//").first; !(rest = rest.drop_until(isOfWord)).empty();) {
      const llvm::StringRef word = rest.take_while(isOfWord);
      const bool isSetting = word.contains('_') && word.upper() == word;
      if (llvm::isAlpha(word.front()) && !isSetting && !isAmong(word, "defined and or not"))
        names.insert(word);
      rest = rest.drop_front(word.size());
    }
  }
  std::string before, after;
  for (llvm::StringRef name : names) {
    before += "#pragma push_macro(\"" + name.str() + "\")\n#undef " + name.str() + "\n";
    after += "#pragma pop_macro(\"" + name.str() + "\")\n";
  }
  return "#pragma once\n#pragma clang system_header\n" + before + "#line 1\n" + contents.str() + after;
}

bool isOfStandIns(const Decl* decl) {
  const SourceManager& sources = decl->getASTContext().getSourceManager();
  return decl->getLocation().isValid() &&
         isStandInFile(sources.getFilename(sources.getExpansionLoc(decl->getLocation())));
}

bool isKnownToExporterOnly(const Decl* decl) {
  const auto [outer, inner] = namespacesOf(decl);
  return outer == "gradsmith" && (inner == "stand_in" || inner == "intrinsic");
}

bool isIntrinsic(const FunctionDecl* function) {
  const auto [outer, inner] = namespacesOf(function);
  return outer == "gradsmith" && inner == "intrinsic";
}

Json partOf(const FunctionDecl* function) {
  if (!isOfStandIns(function) || function->getBuiltinID() != 0 || isIntrinsic(function)) return nullptr;
  const auto [outer, inner] = namespacesOf(function);
  if (function->isExternC()) return tagged("Routine", Object{{"owns", false}});
  if (outer != "gradsmith") return nullptr;
  const std::string name = function->getNameAsString();
  if (inner == "stand_in") return name == "run_solver" ? "Solver" : "StandIn";
  if (inner == "messages")
    return tagged("Message", isAmong(name, "put pass take send receive") ? name : "other");
  if (inner == "primitive") return tagged("Primitive", text(function->getName()));
  const auto* mark = function->getAttr<AnnotateAttr>();
  return tagged("Routine", Object{{"owns", mark && mark->getAnnotation() == "owns"}});
}

const FunctionDecl* findOwn(Sema& sema, llvm::ArrayRef<llvm::StringRef> scope, llvm::StringRef name,
                            llvm::ArrayRef<QualType> types) {
  ASTContext& context = sema.getASTContext();
  const NamespaceDecl* space = ownNamespace(context, scope);
  if (!space) return nullptr;
  const DeclContextLookupResult named = space->lookup(&context.Idents.get(name));
  if (named.empty()) return nullptr;
  const Trial trial(sema);
  FunctionDecl* found = resolve(sema, named, types, scope.back() == "standard");
  if (!found || isIntrinsic(found)) return found;
  if (!found->isDefined())
    sema.InstantiateFunctionDefinition(found->getLocation(), found, /*Recursive=*/true);
  return found->isDefined() && !found->isInvalidDecl() && !trial.hasFailed() ? found : nullptr;
}

const FunctionDecl* findStandIn(Sema& sema, const FunctionDecl* function, bool isSealed) {
  const llvm::StringRef library = namespacesOf(function).first;
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  ASTContext& context = sema.getASTContext();
  const bool isOfStd = library == "std" && !isSealed;
  // The exporter reads CUDA as device code too, where there is no library.
  const bool isOfEigen = library == "Eigen" && !context.getLangOpts().CUDA;
  if ((!isOfStd && !isOfEigen && library != "gradsmith") || (isSealed && !method) || isOfStandIns(function))
    return nullptr;
  // Two underscores in a row are reserved.
  std::string name = method ? method->getParent()->getName().ltrim('_').str() + "_" : "";
  if (function->getIdentifier())
    name += function->getName().ltrim('_');
  else if (isa<CXXDestructorDecl>(function))
    name += "destructor";
  else if (isa<CXXConstructorDecl>(function) && function->getPrimaryTemplate())
    name += "constructor";
  else
    return nullptr;

  std::vector<QualType> types;
  if (method)
    types.push_back(method->isStatic() ? context.getPointerType(typeOf(method->getParent()))
                                       : method->getThisType());
  for (const ParmVarDecl* parameter : function->parameters()) types.push_back(parameter->getType());
  return findOwn(sema, {"stand_in", isOfStd ? "standard" : isSealed ? "sealed" : "open"}, name, types);
}

const CXXRecordDecl* sealedClass(const CXXRecordDecl* record) {
  const auto* instance = dyn_cast<ClassTemplateSpecializationDecl>(record);
  if (!instance || instance->getName().take_back(4) != "Base") return record;
  return instance->getTemplateArgs()[0].getAsType()->getAsCXXRecordDecl();
}

bool exposesFactors(const FunctionDecl* function, const FieldDecl* field) {
  if (field->getAccess() == AS_public || namespacesOf(field).first != "Eigen" || isOfStandIns(function))
    return false;
  const bool isEigens = namespacesOf(function).first == "Eigen";
  if (isEigens &&
      (isa<CXXConstructorDecl, CXXDestructorDecl>(function) || function->getOverloadedOperator() == OO_Equal))
    return false;
  // The template only copies the matrix in.
  if (isEigens && function->getPrimaryTemplate() && function->getNameAsString() == "compute" &&
      isAmong(field->getParent()->getName(), "PartialPivLU HouseholderQR ColPivHouseholderQR"))
    return false;
  return llvm::any_of(kSecrets, [&](const Secret& secret) {
    return isAmong(field->getParent()->getName(), secret.classes) &&
           isAmong(field->getName(), secret.fields) &&
           !(isEigens && isAmong(function->getNameAsString(), secret.harmless));
  });
}

Array exportLibraryStandIns(Tables& tables) {
  Array definitions;
  const NamespaceDecl* scope = ownNamespace(tables.context, {"stand_in", "symbols"});
  if (!scope) return definitions;
  for (const NamespaceDecl* part : scope->redecls())
    for (const Decl* decl : part->decls())
      if (const auto* function = dyn_cast<FunctionDecl>(decl))
        definitions.push_back(Object{{"symbol", text(function->getName())},
                                     {"strength", "Weak"},
                                     {"function", tables.function(function)}});
  return definitions;
}

}  // namespace gradsmith
