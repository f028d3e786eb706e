// A type is declared ahead where the language allows, as that works wherever it is defined. Otherwise its
// header is included.
#include "inputs.h"
#include "signatures.h"

namespace gradsmith {
namespace {

bool isInUnnamedNamespaceOrClass(const Decl* decl) {
  return decl->isInAnonymousNamespace() || !decl->getDeclContext()->getRedeclContext()->isFileContext();
}

bool isLikeC(const TagDecl* tag) {
  const auto* cxx = dyn_cast<CXXRecordDecl>(tag);
  if (!tag->getASTContext().getLangOpts().CPlusPlus) return true;
  if (!cxx || cxx->isClass() || isa<ClassTemplateSpecializationDecl>(cxx)) return false;
  return cxx->getDeclContext()->getRedeclContext()->isTranslationUnit() &&
         (!cxx->hasDefinition() || (cxx->isStandardLayout() && cxx->isTriviallyCopyable()));
}

}  // namespace

void Prerequisites::add(QualType type) {
  type = type.getCanonicalType();
  if (type->isVariablyModifiedType()) {
    obstacle = "it takes an array of variable length";
  } else if (const TagDecl* tag = type->getAsTagDecl()) {
    add(tag);
  } else if (const ArrayType* array = context.getAsArrayType(type)) {
    add(array->getElementType());
  } else if (const auto* function = type->getAs<FunctionProtoType>()) {
    suitsC &= !function->hasExceptionSpec();
    for (QualType part : function->param_types()) suitsC &= !part->isReferenceType(), add(part);
    suitsC &= !function->getReturnType()->isReferenceType();
    add(function->getReturnType());
  } else if (type->isPointerType() || type->isReferenceType()) {
    add(type->getPointeeType());
  } else {
    suitsC &= type->isVoidType() || type->isRealFloatingType() ||
              (type->isIntegerType() && (type->isCharType() || !type->isAnyCharacterType()));
  }
}

void Prerequisites::add(const TemplateArgument& argument) {
  if (argument.getKind() == TemplateArgument::Type) add(argument.getAsType());
  if (argument.getKind() == TemplateArgument::Integral) add(argument.getIntegralType());
  if (argument.getKind() == TemplateArgument::Declaration) include(argument.getAsDecl());
  if (argument.getKind() == TemplateArgument::Template)
    if (const TemplateDecl* decl = argument.getAsTemplate().getAsTemplateDecl()) include(decl);
  if (argument.getKind() == TemplateArgument::Pack)
    for (const TemplateArgument& element : argument.pack_elements()) add(element);
}

void Prerequisites::add(const TagDecl* tag) {
  suitsC &= isLikeC(tag);
  if (const auto* instance = dyn_cast<ClassTemplateSpecializationDecl>(tag)) {
    const CXXRecordDecl* pattern = instance->getSpecializedTemplate()->getTemplatedDecl();
    include(pattern->getDefinition() ? pattern->getDefinition() : pattern);
    for (const TemplateArgument& argument : instance->getTemplateArgs().asArray()) add(argument);
  } else if (!declareAhead(tag)) {
    include(tag);
  }
  if (const auto* outer = dyn_cast<TagDecl>(tag->getDeclContext())) add(outer);
}

bool Prerequisites::declareAhead(const TagDecl* tag) {
  const auto* enumeration = dyn_cast<EnumDecl>(tag);
  if (!tag->getIdentifier() || isSystem(tag) || isInUnnamedNamespaceOrClass(tag) ||
      (enumeration && !enumeration->isFixed()))
    return false;
  std::string declaration = tag->getKindName().str() + " ";
  if (enumeration && enumeration->isScoped()) declaration += "class ";
  declaration += tag->getName();
  if (enumeration) declaration += " : " + declarator(enumeration->getIntegerType(), "", false, context);
  declaration += ";";
  for (const DeclContext* scope = tag->getDeclContext(); scope; scope = scope->getParent())
    if (const auto* space = dyn_cast<NamespaceDecl>(scope))
      declaration = (space->isInline() ? "inline namespace " : "namespace ") + space->getNameAsString() +
                    " { " + declaration + " }";
  declarations.push_back(text(declaration));
  return true;
}

// A library's inner headers do not stand alone, so this goes out to the one that the user's code names.
void Prerequisites::include(const NamedDecl* decl) {
  const SourceManager& sources = context.getSourceManager();
  SourceLocation inside = sources.getExpansionLoc(decl->getLocation());
  if (isInSourceItself(inside, sources)) {
    const auto* tag = dyn_cast<TagDecl>(decl);
    if (tag && tag->getTypedefNameForAnonDecl()) decl = tag->getTypedefNameForAnonDecl();
    obstacle = "only its source knows `" + decl->getNameAsString() + "`";
    return;
  }
  for (;;) {
    const SourceLocation directive = sources.getIncludeLoc(sources.getFileID(inside));
    const char* name = sources.getCharacterData(directive);
    const bool isLibrary = sources.isInSystemHeader(inside);
    if (isInSourceItself(directive, sources) ||
        (!sources.isInSystemHeader(directive) && (isLibrary || *name == '<'))) {
      suitsC &= !context.getLangOpts().CPlusPlus || decl->getDeclContext()->isExternCContext() ||
                sources.getBufferData(sources.getFileID(inside)).contains("__cplusplus");
      return includes.push_back(
          isLibrary && (*name == '<' || *name == '"')
              ? tagged("Library", text(llvm::StringRef(name + 1, strcspn(name + 1, ">\"\n"))))
              : tagged("File", text(sources.getFilename(inside))));
    }
    inside = directive;
  }
}

Json Prerequisites::finish() {
  return Object{{"declarations", std::move(declarations)},
                {"includes", std::move(includes)},
                {"suits_c", suitsC},
                {"obstacle", text(obstacle)}};
}

}  // namespace gradsmith
