// The functions that the build asks for by name, described for ../src/signature.rs.
#pragma once

#include "exporter.h"

namespace gradsmith {

// What a header must hold before it can declare a function with these types.
class Prerequisites {
 public:
  explicit Prerequisites(const ASTContext& context) : context(context) {}

  void add(QualType type);
  Json finish();

 private:
  void add(const TemplateArgument& argument);
  void add(const TagDecl* tag);
  bool declareAhead(const TagDecl* tag);
  void include(const NamedDecl* decl);

  const ASTContext& context;
  Array declarations, includes;
  bool suitsC = true;
  Spelling obstacle;
};

// How values lie in memory, for callers that cannot see the user's declarations.
class Shapes {
 public:
  explicit Shapes(const ASTContext& context) : context(context) {}

  Json of(QualType type);
  Array finish();

 private:
  int64_t record(QualType type);
  bool isPlain(const RecordDecl* record);

  const ASTContext& context;
  llvm::DenseMap<const Decl*, int64_t> ids;
  llvm::DenseSet<const RecordDecl*> plain;
  std::deque<Json> records;
};

// The canonical type around `name`, as in `double (*name)[3]`.
std::string declarator(QualType type, llvm::StringRef name, bool asC, const ASTContext& context);

// The parameters that own memory, and that can be copied once more without anyone noticing.
Array describeCopies(const FunctionDecl* function, Tables& tables);

struct Signatures {
  Array described;
  // Errors elsewhere in the source do not matter to a search for signatures.
  bool areUsable = false;
};

// Of all functions whose own name is that of one in `options.sought`, whatever their scope.
Signatures exportSignatures(Tables& tables);

}  // namespace gradsmith
