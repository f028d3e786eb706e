// Static and thread-local variables of functions. Generated code shares them with the original, by their
// symbols.
#include "clang/AST/Attr.h"
#include "stand_ins.h"
#include "statics.h"

namespace gradsmith {
namespace {

bool extendsTemporary(const Stmt* stmt) {
  const auto* temporary = dyn_cast_or_null<MaterializeTemporaryExpr>(stmt);
  return (temporary && temporary->getExtendingDecl()) ||
         (stmt && llvm::any_of(stmt->children(), extendsTemporary));
}

}  // namespace

bool isMadeAtRunTime(const VarDecl* variable) {
  return variable->getASTContext().getLangOpts().CPlusPlus && variable->isStaticLocal() &&
         !variable->hasAttr<CUDASharedAttr>() &&
         ((variable->hasInit() && !variable->hasConstantInitialization() &&
           !(isa<CXXConstructExpr>(variable->getInit()) &&
             cast<CXXConstructExpr>(variable->getInit())->getConstructor()->isTrivial() &&
             cast<CXXConstructExpr>(variable->getInit())->getNumArgs() == 0)) ||
          variable->getType().isDestructedType());
}

Json Tables::staticAccess(const VarDecl* variable, bool isGuard) {
  const auto* owner = dyn_cast_or_null<FunctionDecl>(variable->getParentFunctionOrMethod());
  if (!variable->isStaticLocal() || !owner || !context.getLangOpts().CPlusPlus) return nullptr;
  // The compilers number lambdas in their own ways, and name constructors differently.
  const std::string own = mangled(variable);
  const bool isAgreedOn = !isa<CXXConstructorDecl, CXXDestructorDecl>(owner) &&
                          !llvm::StringRef(own).contains('$') &&
                          !(isa<CXXMethodDecl>(owner) && cast<CXXMethodDecl>(owner)->getParent()->isLambda());
  // A function that is not inline keeps its variables to its own source.
  const bool isInternal = !isExternallyVisible(variable->getLinkageInternal()) ||
                          context.GetGVALinkageForVariable(variable) == GVA_Internal;
  if (!isAgreedOn || variable->getType()->isReferenceType() || extendsTemporary(variable->getInit()) ||
      owner->hasAttr<CUDADeviceAttr>() || owner->hasAttr<CUDAGlobalAttr>() || isOfStandIns(owner) ||
      !context.getTargetInfo().getTriple().isOSBinFormatELF() ||
      (isInternal ? options.isDetached : isHiddenFromLinker(owner)))
    return nullptr;
  const bool isThreadLocal = variable->getTLSKind() != VarDecl::TLS_None;
  return tagged("Static", Object{{"symbol", text(isGuard ? "_ZGV" + own.substr(2) : own)},
                                 {"is_internal", isInternal},
                                 {"is_thread_local", isThreadLocal},
                                 // GCC needs no guard where it finds a constant that Clang does not.
                                 {"may_be_absent", isGuard && !isThreadLocal}});
}

std::optional<int64_t> Tables::guard(const VarDecl* variable) {
  Json access = staticAccess(variable, true);
  if (access == nullptr) return std::nullopt;
  const auto [entry, isNew] = guardIds.try_emplace(variable, globals.size());
  if (isNew)
    globals.push_back(Object{{"name", text(variable->getName().str() + "_guard")},
                             {"access", std::move(access)},
                             {"address", intern(context.getPointerType(context.CharTy.withConst()))},
                             {"constant", true},
                             {"static_local", false}});
  return mention("Global", entry->second);
}

void FunctionExporter::makeOnce(const VarDecl* variable, Array& out) {
  const SourceLocation at = variable->getLocation();
  const QualType type = variable->getType();
  const std::optional<int64_t> guard = tables.guard(variable);
  const bool isEnded = type.isDestructedType();
  if (!guard || (isEnded && !spellType(type, context)))
    return out.push_back(unsupportedStatement(at, "this static variable, which is made at run time"));

  const std::string which = variable->getTLSKind() == VarDecl::TLS_None ? "<false>" : "<true>";
  const auto onGuard = [&](const std::string& name, QualType result) {
    Json place = node(context.CharTy, true, at, tagged("Global", *guard));
    Json address = node(context.getPointerType(context.CharTy.withConst()), false, at,
                        tagged("AddressOf", std::move(place)));
    return intrinsic("statics::" + name + which, result, at, Array{std::move(address)});
  };
  const auto place = [&] { return node(type, true, at, tagged("Global", tables.global(variable))); };
  Array making{tagged("OnException", Array{tagged("Evaluate", onGuard("abandon", context.VoidTy))})};
  if (variable->hasInit() && !variable->hasConstantInitialization())
    making.push_back(
        tagged("Initialise", Object{{"place", place()}, {"value", expression(variable->getInit())}}));
  if (isEnded) {
    // As a number, or the call would seem to use the object.
    Json address = node(context.getPointerType(type), false, at, tagged("AddressOf", place()));
    Json number = node(context.getSizeType(), false, at, tagged("Convert", std::move(address)));
    const std::string name = "statics::end_at_exit<" + *spellType(type, context) + ", " + which.substr(1);
    making.push_back(tagged("Evaluate", intrinsic(name, context.VoidTy, at, Array{std::move(number)})));
  }
  making.push_back(tagged("Evaluate", onGuard("finish", context.VoidTy)));
  Json isOurs = node(context.BoolTy, false, at,
                     tagged("Binary", Object{{"op", "&&"},
                                             {"left", onGuard("is_unmade", context.BoolTy)},
                                             {"right", onGuard("begin", context.BoolTy)}}));
  out.push_back(tagged("If", Object{{"condition", std::move(isOurs)},
                                    {"then", tagged("Block", std::move(making))},
                                    {"otherwise", statement(nullptr)}}));
}

}  // namespace gradsmith
