// A function's signature, and the parts of its body that C++ leaves unwritten.
#include "clang/AST/Attr.h"
#include "excess.h"
#include "packed.h"
#include "stand_ins.h"
#include "statics.h"

namespace gradsmith {
namespace {

// Strings, streams and the like: classes whose code lives in the compiled standard library.
bool isCompiledClass(QualType type) {
  if (type->isPointerType() || type->isReferenceType()) type = type->getPointeeType();
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  if (!record || !record->hasDefinition() || !record->isInStdNamespace() || !isStandard(record)) return false;
  // The blocks behind a `shared_ptr` are dynamic too, but hold the user's objects.
  return record->getName() == "basic_string" ||
         (record->isDynamicClass() && !record->getName().contains("_Sp_counted") &&
          !record->getName().contains("__shared_"));
}

bool startsVarargs(const Stmt* stmt) {
  const auto* call = dyn_cast_or_null<CallExpr>(stmt);
  const FunctionDecl* callee = call ? call->getDirectCallee() : nullptr;
  return (callee && callee->getIdentifier() &&
          (callee->getName().contains("va_start") || callee->getName().contains("va_arg_pack"))) ||
         (stmt && llvm::any_of(stmt->children(), startsVarargs));
}

bool hasErrors(const Stmt* stmt) {
  if (const auto* expr = dyn_cast_or_null<Expr>(stmt)) return expr->containsErrors();
  return stmt && llvm::any_of(stmt->children(), hasErrors);
}

bool ignoresVarargs(const FunctionDecl* function) {
  return function->isVariadic() && function->getBody() && !startsVarargs(function->getBody());
}

bool isArithmeticBuiltin(const FunctionDecl* function) {
  const unsigned id = function->getBuiltinID();
  return id != 0 && function->getASTContext().BuiltinInfo.isConstWithoutErrnoAndExceptions(id);
}

bool neverThrows(const FunctionDecl* function) {
  const auto* type = function->getType()->getAs<FunctionProtoType>();
  if (function->hasAttr<NoThrowAttr>()) return true;
  // Clang works out an implicit specification only when it is asked for.
  if (!type || isUnresolvedExceptionSpec(type->getExceptionSpecType()))
    return isa<CXXDestructorDecl>(function);
  return type->isNothrow();
}

}  // namespace

const char* passing(QualType type) {
  if (type->isLValueReferenceType()) return "Reference";
  if (type->isRValueReferenceType()) return "RvalueReference";
  return type->isRecordType() || type->isAnyComplexType() || type->isMemberPointerType() ? "Object" : "Value";
}

FunctionExporter::FunctionExporter(Tables& tables, const FunctionDecl* declared, Version version)
    : tables(tables),
      context(tables.context),
      function(declared->getDefinition() ? declared->getDefinition() : declared),
      version(version),
      standIn(version == Version::Usual || version == Version::Sealed
                  ? findStandIn(tables.sema, function, version == Version::Sealed)
                  : nullptr),
      habits(function, tables.sema.getPreprocessor()) {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  if (method && method->getParent()->isLambda() && method->getOverloadedOperator() == OO_Call)
    method->getParent()->getCaptureFields(captures, capturedThis);
}

Json FunctionExporter::run() {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  Array parameters;
  for (const ParmVarDecl* parameter : function->parameters())
    parameters.push_back(Object{{"local", local(parameter)}, {"passing", passing(parameter->getType())}});
  if (version == Version::OfBase) {
    tablesParameter = madeUpLocal("tables", context.getPointerType(context.VoidPtrTy));
    parameters.push_back(Object{{"local", *tablesParameter}, {"passing", "Value"}});
  }
  const QualType result =
      function->getReturnType()->isUndeducedType() ? context.VoidTy : function->getReturnType();
  const auto overloads = function->getDeclContext()->getRedeclContext()->lookup(function->getDeclName());
  Object described{
      {"name", text(function->getNameAsString())},
      {"qualified_name", text(function->getQualifiedNameAsString())},
      {"at", tables.position(function->getLocation())},
      {"system", isSystem(function) || isStandard(function)},
      {"standard_name", standardName()},
      {"purity", function->hasAttr<ConstAttr>() || isArithmeticBuiltin(function) ? "Const"
                 : function->hasAttr<PureAttr>()                                 ? "Pure"
                                                                                 : "Unknown"},
      {"library_name", libraryName()},
      {"syntax", callSyntax()},
      {"overloaded",
       (!overloads.empty() && !overloads.isSingleResult()) || function->getPrimaryTemplate() != nullptr},
      {"ignores_varargs", ignoresVarargs(function)},
      {"never_returns", function->isNoReturn() || raisesBoostError(function)},
      {"never_throws", neverThrows(function)},
      {"pointer", tables.type(method && method->isInstance() ? context.VoidPtrTy
                                                             : context.getPointerType(function->getType()))},
      {"this", method && method->isInstance() ? Json(tables.type(method->getThisType())) : nullptr},
      {"parameters", std::move(parameters)},
      {"result", tables.type(result)},
      {"result_passing", passing(result)},
      {"symbol", isOfStandIns(function) ? nullptr : text(tables.symbol(function, version))},
      {"member_pointer", method && method->isInstance() && isWorthSurveying(method)
                             ? text(spellMemberPointer(method))
                             : nullptr},
      {"signature", tables.signature(function->getType())},
      {"is_numeric", isNumeric(function)},
      {"virtual_key",
       method && method->isVirtual() && !tablesParameter ? text(tables.mangled(method)) : nullptr},
      {"rule_stem", text(ruleStem(function))},
      {"rule",
       version == Version::Usual || version == Version::Sealed ? exportRule(tables, function) : nullptr},
      {"has_no_address_of_its_own", isStandard(function) || (method && method->isLambdaStaticInvoker())},
      {"is_weak", function->hasAttr<WeakAttr>()},
      {"is_annotated", version == Version::Annotated || isNonDifferentiable(function) ||
                           (method && isNonDifferentiable(method->getParent())) ||
                           onlyHandsOutStatic(function)},
      {"body", packed(body())}};
  Array keys;
  for (const CXXRecordDecl* record : exposed) keys.push_back(tables.typeKey(typeOf(record)));
  described["exposes"] = std::move(keys);
  described["seal"] = seal();
  described["part"] = version == Version::Compiled ? tagged("Routine", Object{{"owns", false}})
                      : version == Version::Solver ? "Solver"
                                                   : partOf(function);
  described["threading"] = threading();
  described["local_alignment"] = localAlignment;
  described["locals"] = std::move(locals);
  return described;
}

Json FunctionExporter::seal() {
  if (version != Version::Usual || !findStandIn(tables.sema, function, /*isSealed=*/true)) return nullptr;
  const CXXRecordDecl* record = sealedClass(llvm::cast<CXXMethodDecl>(function)->getParent());
  return Object{{"class", tables.typeKey(typeOf(record))},
                {"function", tables.function(function, Version::Sealed)}};
}

// That of a member takes the object's address first, or null for a static one.
Json FunctionExporter::callOfStandIn() {
  const SourceLocation at = function->getLocation();
  Array arguments = forwardedParameters();
  if (const auto* method = dyn_cast<CXXMethodDecl>(function)) {
    const QualType self = standIn->getParamDecl(0)->getType();
    arguments.insert(arguments.begin(), node(self, false, at, method->isStatic() ? "Zero" : "This"));
    // An open decomposition gives its factors tangents of their own.
    if (version != Version::Sealed && !method->isStatic() && !isStandard(method))
      exposed.insert(sealedClass(method->getParent()));
  }
  const QualType result = function->getReturnType();
  Json call = node(result.getNonReferenceType(), result->isReferenceType(), at,
                   tagged("Call", Object{{"function", tables.function(standIn)},
                                         {"object", nullptr},
                                         {"arguments", std::move(arguments)}}));
  return tagged("Return", std::move(call));
}

Json FunctionExporter::callSyntax() const {
  if (isKnownToExporterOnly(function) || tablesParameter || version == Version::Solver) return "Unreachable";
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const bool isFree = !method || method->isStatic();
  const Spelling name = isFree ? spellName(function) : spellMemberName(method);
  const bool typesHaveNames = llvm::all_of(function->parameters(),
                                           [&](const ParmVarDecl* parameter) {
                                             return spellType(parameter->getType(), context).has_value();
                                           }) &&
                              spellType(function->getReturnType(), context);
  if (!name || !typesHaveNames) return symbolSyntax();
  if (isFree) return tagged("Free", text(name));
  if (isa<CXXConstructorDecl>(method))
    return method->getParent()->isAbstract() ? "Unreachable" : "Constructor";
  if (isa<CXXDestructorDecl>(method)) return "Destructor";
  return tagged(method->getRefQualifier() == RQ_RValue ? "RvalueMethod" : "Method", text(name));
}

// A call by the linker's name needs no declaration of the user's, if all that it passes is scalar.
Json FunctionExporter::symbolSyntax() const {
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const Spelling symbol = tables.symbol(function);
  const bool isEmitted =
      !function->isDefined() || context.GetGVALinkageForFunction(function) == GVA_StrongExternal;
  const auto isObject = [](QualType type) { return type->isRecordType() || type->isMemberPointerType(); };
  const bool passesObject =
      isObject(function->getReturnType()) ||
      llvm::any_of(function->parameters(), [&](const ParmVarDecl* own) { return isObject(own->getType()); });
  const bool isInLibrary = isStandard(function) && !function->isDefined() && function->getBuiltinID() == 0;
  if ((!options.isDetached && !isInLibrary) || !symbol || !isEmitted || passesObject ||
      isHiddenFromLinker(function) ||
      (method && (method->isVirtual() || method->getParent()->getNumVBases() > 0)))
    return "Unreachable";
  return tagged("Linked", Object{{"symbol", text(symbol)},
                                 {"is_variadic", function->isVariadic() || !function->hasPrototype()}});
}

// The plain name of a function of the C or C++ library, by which lowering knows `sin` or `malloc`.
Json FunctionExporter::libraryName() const {
  const DeclContext* scope = function->getDeclContext()->getRedeclContext();
  if (isInEigensInternals(function) && !function->getPrimaryTemplate() && scope->isNamespace())
    return text("Eigen::" + function->getNameAsString());
  if (function->getPrimaryTemplate() && function->getQualifiedNameAsString() == "gradsmith::detach")
    return "gradsmith::detach";
  if (isIntrinsic(function)) return text("gradsmith::" + function->getNameAsString());
  if (const auto* record = dyn_cast<CXXRecordDecl>(scope); record && !function->isDefined()) {
    const std::string name = record->getQualifiedNameAsString();
    if (llvm::StringRef(name).starts_with("google::")) return text(name + "::*");
  }
  if (!scope->isTranslationUnit() && !scope->isStdNamespace()) return nullptr;
  if (!isStandard(function) && !function->isReplaceableGlobalAllocationFunction()) return nullptr;
  const std::string name = function->getNameAsString();
  llvm::StringRef plain = name;
  plain.consume_front("__builtin_");
  return text(plain);
}

// Without inline namespaces and template arguments, as in `std::basic_ostream::flush`.
Json FunctionExporter::standardName() const {
  if (!isStandard(function)) return nullptr;
  const bool hasClassesName = isa<CXXConstructorDecl, CXXDestructorDecl, CXXConversionDecl>(function);
  const std::string own = hasClassesName ? ruleStem(function) : function->getNameAsString();
  llvm::StringRef plain = own;
  plain.consume_front("__builtin_");
  std::string name = isa<CXXDestructorDecl>(function) ? "destructor" : plain.str();
  for (const DeclContext* scope = function->getDeclContext(); scope; scope = scope->getParent())
    if (const auto* named = dyn_cast<NamedDecl>(scope);
        named && named->getIdentifier() && !scope->isInlineNamespace())
      name = named->getName().str() + "::" + name;
  return text(name);
}

bool FunctionExporter::staysCompiled() const {
  if (!isStandard(function)) return false;
  if (function->isExternC()) return true;
  // Clang's versions of CUDA's functions are built on others that nvcc does not have.
  if (function->hasAttr<CUDADeviceAttr>() && !function->hasAttr<CUDAHostAttr>() &&
      function->getDeclContext()->getRedeclContext()->isTranslationUnit())
    return true;
  std::vector<QualType> types = {function->getReturnType()};
  for (const ParmVarDecl* parameter : function->parameters()) types.push_back(parameter->getType());
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  // In libstdc++'s debug mode, these walk the list of a container's iterators.
  if (method && method->getParent()->getName() == "_Safe_sequence" && method->getPrimaryTemplate())
    return true;
  if (method && method->isInstance()) return isCompiledClass(method->getThisType());
  // Helpers such as std::swap or std::construct_at are generic, and may reach floating-point members.
  const bool isGeneric = function->getPrimaryTemplate() && !function->isOverloadedOperator();
  return !method && !isGeneric && llvm::any_of(types, isCompiledClass);
}

Json FunctionExporter::body() {
  if (standIn) return callOfStandIn();
  if (version == Version::Compiled || version == Version::Execution) return nullptr;
  if (std::optional<Json> ruled = bodyForBoost()) return std::move(*ruled);
  if (!function->doesThisDeclarationHaveABody() || !function->getBody() || staysCompiled()) return nullptr;
  if (const auto excess = excessOf(function)) return unsupportedStatement(excess->at, excess->what);
  // A stand-in that did not compile may have left it behind.
  if (function->isInvalidDecl() || hasErrors(function->getBody()))
    return unsupportedStatement(function->getLocation(), "this use of the library");
  const SourceLocation at = function->getLocation();
  if (!function->hasWrittenPrototype() && function->getNumParams() > 0 && !context.getLangOpts().CPlusPlus)
    return unsupportedStatement(at, "a K&R function definition");
  if (context.getTypeSize(context.VoidPtrTy) != 64)
    return unsupportedStatement(at, "code for a target whose pointers do not have 64 bits");
  if (function->isVariadic() && !ignoresVarargs(function))
    return unsupportedStatement(at, "a C variable argument list");
  for (const ParmVarDecl* parameter : function->parameters())
    if (hasEffectInLength(parameter->getOriginalType(), context))
      return unsupportedStatement(parameter->getLocation(), kEffectInLength);
  if (isa<CXXConstructorDecl, CXXDestructorDecl>(function) && isa<CXXTryStmt>(function->getBody()))
    return unsupportedStatement(function->getBody()->getBeginLoc(),
                                "a `try` around a whole constructor or destructor");
  Array statements;
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  if (method && method->isLambdaStaticInvoker()) {
    const CXXMethodDecl* target = method->getParent()->getLambdaCallOperator();
    if (method->getParent()->isGenericLambda())
      return unsupportedStatement(at, "a pointer to a generic lambda");
    Json closure = node(typeOf(method->getParent()), true, at,
                        tagged("Deref", node(target->getThisType(), false, at, "Zero")));
    const QualType result = function->getReturnType();
    return tagged("Return", node(result.getNonReferenceType(), result->isReferenceType(), at,
                                 tagged("Call", Object{{"function", tables.function(target)},
                                                       {"object", std::move(closure)},
                                                       {"arguments", forwardedParameters()}})));
  }
  if (const auto* constructor = dyn_cast<CXXConstructorDecl>(function)) initialisers(constructor, statements);
  if (isa<CXXDestructorDecl>(function)) {
    // Only code of its own could notice that the object is now of this class.
    if (!function->hasTrivialBody() || method->getParent()->getNumVBases() > 0)
      installVtables(method->getParent(), statements);
    memberDestructors(method->getParent(), statements);
  }
  statements.push_back(statement(function->getBody()));
  return tagged("Block", std::move(statements));
}

void FunctionExporter::initialisers(const CXXConstructorDecl* constructor, Array& out) {
  bool hasVtables = constructor->isDelegatingConstructor();
  // Setting one reads those that share its bytes.
  for (const FieldDecl* member : constructor->getParent()->fields())
    if (const SourceLocation at = constructor->getLocation();
        member->isBitField() && !constructor->isDelegatingConstructor()) {
      Json bytes = tagged("Field", Object{{"object", self(at)}, {"index", tables.fieldIndex(member)}});
      out.push_back(
          tagged("Initialise", Object{{"place", node(storageOf(member), true, at, std::move(bytes))},
                                      {"value", node(storageOf(member), false, at, "Zero")}}));
    }
  for (const CXXCtorInitializer* initialiser : constructor->inits()) {
    const bool isVirtual = initialiser->isBaseInitializer() && initialiser->isBaseVirtual();
    if (isVirtual && tablesParameter) continue;
    if (!initialiser->isBaseInitializer() && !std::exchange(hasVtables, true))
      installVtables(constructor->getParent(), out);
    const SourceLocation at = initialiser->getSourceLocation().isValid() ? initialiser->getSourceLocation()
                                                                         : constructor->getLocation();
    Json target = self(at);
    Json baseTables = nullptr;
    if (initialiser->isBaseInitializer()) {
      target = ownBase(QualType(initialiser->getBaseClass(), 0), isVirtual, at);
      baseTables = tablesFor(initialiser->getBaseClass()->getAsCXXRecordDecl(), isVirtual);
    } else if (initialiser->isDelegatingInitializer() && tablesParameter) {
      baseTables = givenTables(0);
    } else if (initialiser->isMemberInitializer()) {
      target = field(std::move(target), initialiser->getMember(), at);
    } else if (initialiser->isIndirectMemberInitializer()) {
      for (const NamedDecl* link : initialiser->getIndirectMember()->chain())
        target = field(std::move(target), llvm::cast<FieldDecl>(link), at);
    }
    const Expr* init = initialiser->getInit();
    if (const auto* defaulted = dyn_cast<CXXDefaultInitExpr>(init->IgnoreImplicit()))
      init = defaulted->getExpr();
    baseInitialiser = {init->IgnoreImplicit(), baseTables};
    out.push_back(tagged("Initialise", Object{{"place", target}, {"value", expression(init)}}));
    const QualType type = initialiser->isAnyMemberInitializer() ? initialiser->getAnyMember()->getType()
                                                                : initialiser->getTypeSourceInfo()->getType();
    if (!neverThrows(constructor) && !constructor->getParent()->isUnion() &&
        !initialiser->isIndirectMemberInitializer())
      destroyAtExit(std::move(target), type, "OnException", out, std::move(baseTables));
  }
  if (!hasVtables) installVtables(constructor->getParent(), out);
}

void FunctionExporter::memberDestructors(const CXXRecordDecl* record, Array& out) {
  if (record->isUnion()) return;
  const SourceLocation at = function->getLocation();
  const auto endBase = [&](QualType type, bool isVirtual) {
    if (!type.isDestructedType()) return;
    destroyAtExit(ownBase(type, isVirtual, at), type, "Always", out,
                  tablesFor(type->getAsCXXRecordDecl(), isVirtual));
  };
  for (const CXXBaseSpecifier& specifier : record->vbases())
    if (!tablesParameter) endBase(specifier.getType(), true);
  for (const CXXBaseSpecifier& specifier : record->bases())
    if (!specifier.isVirtual()) endBase(specifier.getType(), false);
  for (const FieldDecl* member : record->fields())
    if (!member->isAnonymousStructOrUnion())
      destroyAtExit(field(self(at), member, at), member->getType(), "Always", out);
}

// The function's own parameters, as the arguments of a call that takes the same ones.
Array FunctionExporter::forwardedParameters() {
  Array forwarded;
  for (const ParmVarDecl* parameter : function->parameters()) {
    const QualType type = parameter->getType();
    const SourceLocation at = function->getLocation();
    Json argument = node(type, true, at, tagged("Local", local(parameter)));
    if (passing(type) != llvm::StringRef("Object"))
      argument = node(type, false, at, tagged("Load", std::move(argument)));
    forwarded.push_back(std::move(argument));
  }
  return forwarded;
}

int64_t FunctionExporter::local(const VarDecl* variable) {
  const auto [entry, isNew] = localIds.try_emplace(variable, locals.size());
  if (isNew)
    locals.push_back(Object{{"name", text(variable->isImplicit() ? "" : variable->getName())},
                            {"ty", tables.type(variable->getType())}});
  const QualType type = variable->getType().getCanonicalType();
  if (!type->isReferenceType() && !type->isIncompleteType() && !isa<ParmVarDecl>(variable))
    if (const CharUnits asked = context.getDeclAlign(variable, true);
        asked > context.getTypeAlignInChars(type))
      localAlignment = std::max(localAlignment, asked.getQuantity());
  return entry->second;
}

int64_t FunctionExporter::madeUpLocal(llvm::StringRef name, QualType type) {
  locals.push_back(Object{{"name", text(name)}, {"ty", tables.type(type)}});
  return locals.size() - 1;
}

void FunctionExporter::destroyAtExit(Json place, QualType type, llvm::StringRef when, Array& out,
                                     Json baseTables) {
  Json destructor = destructorOf(type, baseTables == nullptr ? Version::Usual : Version::OfBase);
  if (destructor != nullptr)
    out.push_back(tagged("DestroyAtExit", Object{{"place", std::move(place)},
                                                 {"destructor", std::move(destructor)},
                                                 {"tables", std::move(baseTables)},
                                                 {"when", when.str()}}));
}

Json FunctionExporter::destructorOf(QualType type, Version wanted) {
  if (type->isReferenceType()) return nullptr;
  const CXXRecordDecl* record = type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
  if (!record || !record->hasDefinition() || record->hasTrivialDestructor() || !record->getDestructor())
    return nullptr;
  return tables.function(record->getDestructor(), wanted);
}

}  // namespace gradsmith
