// The calls of clad::gradient and its kin.
#include "clang/Lex/Preprocessor.h"
#include "exporter.h"
#include "llvm/ADT/StringExtras.h"
#include "list_constants.h"
#include "pragmas.h"
#include "signatures.h"

namespace gradsmith {
namespace {

const CXXMethodDecl* callOperator(const CXXRecordDecl* record) {
  if (!record || !record->hasDefinition()) return nullptr;
  const auto found = record->lookup(record->getASTContext().DeclarationNames.getCXXOperatorName(OO_Call));
  if (!found.empty())
    return found.isSingleResult() ? dyn_cast<CXXMethodDecl>(found.front()->getUnderlyingDecl()) : nullptr;
  for (const CXXBaseSpecifier& base : record->bases())
    if (const CXXMethodDecl* inherited = callOperator(base.getType()->getAsCXXRecordDecl())) return inherited;
  return nullptr;
}

// `execute` would pass the derivative other arguments than it takes.
bool isCastToOtherSignature(QualType requested, const FunctionDecl* function) {
  const QualType pointee = requested->getPointeeType();
  const auto* signature = (pointee.isNull() ? requested : pointee)->getAs<FunctionProtoType>();
  const auto* own = function->getType()->getAs<FunctionProtoType>();
  const auto isSame = [&](QualType one, QualType other) {
    return function->getASTContext().hasSameUnqualifiedType(one, other);
  };
  return signature && own &&
         !(isSame(signature->getReturnType(), own->getReturnType()) &&
           std::equal(signature->param_type_begin(), signature->param_type_end(), own->param_type_begin(),
                      own->param_type_end(), isSame));
}

// Several for a pointer that is chosen at run time.
std::vector<const FunctionDecl*> requestedFunctions(const Expr* argument, const Survey& found,
                                                    const ASTContext& context) {
  const QualType type = argument->getType();
  if (const CXXMethodDecl* call =
          callOperator((type->isPointerType() ? type->getPointeeType() : type)->getAsCXXRecordDecl()))
    return {call};
  const auto* name = dyn_cast<DeclRefExpr>(origin(argument));
  std::vector<const FunctionDecl*> functions;
  if (const auto* function = name ? dyn_cast<FunctionDecl>(name->getDecl()) : nullptr) {
    if (!isCastToOtherSignature(type, function)) functions.push_back(function);
    return functions;
  }
  for (const FunctionDecl* target : found.addressTaken)
    if (type->isFunctionPointerType() && !target->isCXXInstanceMember() &&
        context.hasSameFunctionTypeIgnoringExceptionSpec(target->getType(), type->getPointeeType()))
      functions.push_back(target);
  return functions;
}

Spelling spellParameters(const FunctionDecl* function, bool withNames) {
  std::vector<std::string> parameters;
  for (const ParmVarDecl* parameter : function->parameters()) {
    const Spelling type = spellType(parameter->getType().getUnqualifiedType(), function->getASTContext());
    if (!type) return std::nullopt;
    parameters.push_back(*type + (withNames ? " a" + std::to_string(parameters.size()) : ""));
  }
  if (function->isVariadic()) parameters.push_back("...");
  const auto* prototype = function->getType()->castAs<FunctionProtoType>();
  const RefQualifierKind reference = prototype->getRefQualifier();
  return "(" + llvm::join(parameters, ", ") + ")" + (prototype->isConst() ? " const" : "") +
         (prototype->isVolatile() ? " volatile" : "") +
         (reference == RQ_LValue   ? " &"
          : reference == RQ_RValue ? " &&"
                                   : "");
}

Json linesOf(const CallExpr* call, int64_t size, const std::string& signature, Tables& tables) {
  tables.usesSourceLocation = true;
  const SourceManager& sources = tables.context.getSourceManager();
  const CharSourceRange range = sources.getExpansionRange(call->getSourceRange());
  return tagged("Lines", Object{{"first", sources.getPresumedLineNumber(range.getBegin())},
                                {"last", sources.getPresumedLineNumber(range.getEnd())},
                                {"size", size},
                                {"signature", text(signature)}});
}

// How the unit recognises a request on a member function: by its address, or else by its line and its
// object's size.
Json memberIdentity(const CXXMethodDecl* method, const CallExpr* call, Tables& tables) {
  const ASTContext& context = tables.context;
  const Spelling owner = spellName(method->getParent()), name = spellName(method);
  const Spelling result = spellType(method->getReturnType(), context),
                 parameters = spellParameters(method, false);
  if (!result || !parameters) return nullptr;
  if (owner && name)
    return tagged("Address", text("static_cast<" + *result + " (" + *owner + "::*)" + *parameters + ">(&" +
                                  *name + ")"));
  return linesOf(call, context.getTypeSize(typeOf(method->getParent())) / 8,
                 *result + parameters->substr(0, parameters->rfind(')') + 1), tables);
}

std::string openingOf(const DeclContext* scope) {
  if (scope->isTranslationUnit()) return "";
  const auto* space = dyn_cast<NamespaceDecl>(scope);
  return openingOf(scope->getParent()) + (space && space->isInline() ? "inline " : "") +
         (space ? "namespace " + space->getName().str() + " { " : "");
}

// The user's declarations of `f_grad` and the like, as the heads of definitions.
Array namedDerivatives(const FunctionDecl* function, const Survey& found) {
  const ASTContext& context = function->getASTContext();
  Array named;
  for (const FunctionDecl* declared : found.namedDerivatives) {
    const DeclContext* scope = declared->getDeclContext()->getRedeclContext();
    const Spelling result = spellType(declared->getReturnType(), context),
                   parameters = spellParameters(declared, true);
    const Spelling name =
        scope->isTranslationUnit() ? "::" + declared->getNameAsString() : spellName(declared);
    if (!scope->Equals(function->getDeclContext()->getRedeclContext()) ||
        !isDerivativeOf(declared, function) || !result || !parameters || !name)
      continue;
    const bool reopens = declared->isInAnonymousNamespace() && scope->isNamespace();
    const std::string head =
        (reopens                           ? openingOf(scope)
         : declared->isExternallyVisible() ? "__attribute__((weak)) "
                                           : "") +
        *result + " " + (reopens ? declared->getNameAsString() : name->substr(2)) + *parameters +
        (declared->getType()->castAs<FunctionProtoType>()->isNothrow() ? " noexcept" : "");
    named.push_back(Object{
        {"name", text(declared->getName())}, {"head", text(head)}, {"parameters", declared->getNumParams()}});
  }
  return named;
}

Json target(const FunctionDecl* function, const CallExpr* call, Tables& tables, const Survey& found) {
  tables.takeMentions();
  const auto* method = dyn_cast<CXXMethodDecl>(function);
  const bool hasObject = method && method->isInstance();
  Object described{
      {"function", tables.function(function)},
      {"member", hasObject ? memberIdentity(method, call, tables)
                 : isImmediate(call)
                     ? linesOf(call, 0, function->getType().getCanonicalType().getAsString(), tables)
                     : nullptr},
      {"is_lambda", hasObject && method->getParent()->isLambda()},
      {"copies", describeCopies(function, tables)},
      {"containers", describeContainers(function)},
      {"named", namedDerivatives(function, found)}};
  if (hasObject && method->isVirtual()) tables.noteVirtualCall(method);
  Array rules;
  for (const FunctionDecl* rule : wholeRules(function))
    rules.push_back(tagged("WholeRule", tables.function(rule)));
  Array mentions = tables.takeMentions();
  mentions.insert(mentions.end(), rules.begin(), rules.end());
  described["mentions"] = std::move(mentions);
  return described;
}

std::optional<llvm::StringRef> textOf(const Json& list) {
  return list.getAsObject() ? list.getAsObject()->getString("Text") : std::nullopt;
}

Json argumentList(const Expr* argument, const ASTContext& context) {
  if (isa<CXXDefaultArgExpr>(argument)) return "All";
  if (const auto* converted = dyn_cast<CXXConstructExpr>(argument->IgnoreImplicit()))
    return converted->getNumArgs() == 0 ? "All" : argumentList(converted->getArg(0), context);
  if (const auto* literal = dyn_cast<StringLiteral>(origin(argument));
      literal && literal->getCharByteWidth() == 1)
    return tagged("Text", text(literal->getString()));
  Expr::EvalResult index;
  if (argument->getType()->isIntegralOrEnumerationType() && argument->EvaluateAsInt(index, context))
    return tagged("Index", index.Val.getInt().getExtValue());
  return "NotConstant";
}

// A request of ours for a Jacobian has the outputs as its third argument.
bool listsOutputs(const CallExpr* request) {
  return request->getNumArgs() > 2 && request->getArg(2)->getType()->isPointerType();
}

// The outputs follow an arrow.
Json argumentLists(const CallExpr* request, const ASTContext& context) {
  Json inputs = argumentList(request->getArg(1), context);
  if (!listsOutputs(request) || isa<CXXDefaultArgExpr>(request->getArg(2))) return inputs;
  const Json outputs = argumentList(request->getArg(2), context);
  const std::optional<llvm::StringRef> first = inputs == Json("All") ? "" : textOf(inputs),
                                       second = textOf(outputs);
  return first && second ? tagged("Text", (*first + "->" + *second).str()) : "NotConstant";
}

std::string modeOf(const CallExpr* request) {
  const std::string name = request->getDirectCallee()->getName().str();
  return name == "jacobian" && listsOutputs(request) ? "block_jacobian" : name;
}

int64_t writtenOptions(const CallExpr* request) {
  int64_t bits = 0;
  const TemplateArgument& first = request->getDirectCallee()->getTemplateSpecializationArgs()->get(0);
  if (first.getKind() == TemplateArgument::Pack)
    for (const TemplateArgument& option : first.pack_elements()) bits |= option.getAsIntegral().getExtValue();
  return bits;
}

int64_t optionBits(const CallExpr* request, Tables& tables) {
  Preprocessor& preprocessor = tables.sema.getPreprocessor();
  return writtenOptions(request) | int64_t{preprocessor.isMacroDefined("GRADSMITH_CHECK")} << 32 |
         int64_t{isSwitchedOff(request, preprocessor)} << 33;
}

}  // namespace

bool isImmediate(const CallExpr* request) { return writtenOptions(request) >> 15 & 1; }

Json describeRequest(const CallExpr* call, bool forDevice, Tables& tables, const Survey& found) {
  Array targets;
  const Json lists = argumentLists(call, tables.context);
  for (const FunctionDecl* function : requestedFunctions(call->getArg(0), found, tables.context)) {
    targets.push_back(target(function, call, tables, found));
    (*targets.back().getAsObject())["constants"] =
        listConstants(textOf(lists).value_or(""), function, call->getBeginLoc(),
                      found.requesters.lookup(call), tables.sema);
  }
  return Object{{"mode", text(modeOf(call))},    {"options", optionBits(call, tables)},
                {"targets", std::move(targets)}, {"arguments", lists},
                {"is_on_device", forDevice},     {"at", tables.position(call->getBeginLoc())}};
}

Array exportRequests(Tables& tables, const Survey& found) {
  Array requests;
  for (const CallExpr* call : found.requests) {
    const FunctionDecl* around = found.requesters.lookup(call);
    const auto* device = around ? around->getAttr<CUDADeviceAttr>() : nullptr;
    const bool isOnDevice =
        (device && !device->isImplicit()) || (around && around->hasAttr<CUDAGlobalAttr>());
    // A function for both the host and the GPU makes its request in each.
    for (const bool forDevice : {false, true}) {
      if (forDevice ? !isOnDevice : isOnDevice && !around->hasAttr<CUDAHostAttr>()) continue;
      requests.push_back(describeRequest(call, forDevice, tables, found));
    }
  }
  return requests;
}

}  // namespace gradsmith
