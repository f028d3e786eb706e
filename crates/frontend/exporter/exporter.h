// Writes the typed tree of the functions that derivative requests reach, with everything implicit made
// explicit. The format is read by ../src/tree.rs, which documents each node.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "clang/AST/ASTContext.h"
#include "clang/AST/DeclCXX.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/StmtCXX.h"
#include "clang/AST/TypeOrdering.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/JSON.h"

namespace gradsmith {

using namespace clang;
using Json = llvm::json::Value;
using Array = llvm::json::Array;
using Object = llvm::json::Object;

// How generated code can write an entity, if it can: not a local, private or unnamed one.
using Spelling = std::optional<std::string>;
Spelling spellType(QualType type, const ASTContext& context);
Spelling spellName(const NamedDecl* decl);
Spelling spellMemberName(const CXXMethodDecl* method);
Spelling spellConstant(const APValue& value, QualType type, const ASTContext& context);
std::string spellFloat(const llvm::APFloat& value);

// A variant of an enum, as serde writes it.
inline Json tagged(llvm::StringRef tag, Json payload) { return Object{{tag, std::move(payload)}}; }
inline Json text(llvm::StringRef bytes) { return llvm::json::fixUTF8(bytes); }
inline Json text(const Spelling& spelling) { return spelling ? text(llvm::StringRef(*spelling)) : nullptr; }
inline Json text(const std::string& bytes) { return text(llvm::StringRef(bytes)); }

const char* passing(QualType type);
// Also true of a constant such as `static const double pi = std::acos(-1.0)`, which can be computed again.
bool actsAsLocal(const VarDecl* variable);
bool isNonDifferentiable(const Decl* decl);

// The tables of one translation unit. Asking for an id adds the entity.
class Tables {
 public:
  explicit Tables(ASTContext& context) : context(context) {}

  int64_t position(SourceLocation location);
  int64_t type(QualType type);
  int64_t global(const VarDecl* variable);
  int64_t function(const FunctionDecl* function);
  int64_t fieldIndex(const FieldDecl* field) const;
  std::optional<int64_t> baseIndex(const CXXRecordDecl* derived, const CXXRecordDecl* base) const;
  bool isSystem(const Decl* decl) const;
  void noteAddressTaken(const FunctionDecl* function) { addressTaken.insert(function->getCanonicalDecl()); }
  void noteIndirectCall(QualType signature) { calledIndirectly.insert(signature.getCanonicalType()); }
  std::vector<const FunctionDecl*> possibleTargets(QualType signature) const;

  // Exports every function asked for so far, and all that those reach.
  Object finish();

  ASTContext& context;

 private:
  Json describeType(QualType type);
  Json describeRecord(const RecordDecl* record);
  Json describeEnum(const EnumDecl* decl);

  Array files, positions, globals, functions;
  std::deque<Json> types;
  llvm::DenseMap<FileID, int64_t> fileIds;
  llvm::DenseMap<SourceLocation, int64_t> positionIds;
  llvm::DenseMap<QualType, int64_t> typeIds;
  llvm::DenseMap<const Decl*, int64_t> declIds;
  std::vector<const FunctionDecl*> wanted;
  llvm::SetVector<const FunctionDecl*> addressTaken;
  llvm::SetVector<QualType> calledIndirectly;
};

Array exportRequests(Tables& tables);

class FunctionExporter {
 public:
  FunctionExporter(Tables& tables, const FunctionDecl* function);
  Json run();

 private:
  // functions.cpp
  Json callSyntax() const;
  Json libraryName() const;
  bool staysCompiled() const;
  bool hasCustomRule() const;
  Json body();
  void initialisers(const CXXConstructorDecl* constructor, Array& out);
  void memberDestructors(const CXXRecordDecl* record, Array& out);
  Array forwardedParameters();
  int64_t local(const VarDecl* variable);
  Json destructorOf(QualType type);

  // statements.cpp
  Json statement(const Stmt* stmt);
  Json scoped(std::initializer_list<const Stmt*> preamble, Json last);
  Json loop(const Stmt* declaration, const Expr* condition, const Expr* step, Json body, bool testFirst,
            const Stmt* stmt);
  Json switchStatement(const SwitchStmt* stmt);
  Json tryStatement(const CXXTryStmt* stmt);
  void declare(const VarDecl* variable, Array& out);
  Json unsupportedStatement(SourceLocation location, llvm::StringRef what);

  // expressions.cpp
  Json expression(const Expr* expr);
  Json kind(const Expr* expr);
  Json optional(const Expr* expr) { return expr ? expression(expr) : nullptr; }
  Json discarded(const Expr* expr);
  Json node(QualType type, bool isPlace, SourceLocation location, Json kind);
  std::optional<Json> folded(const Expr* expr);
  Json reference(const ValueDecl* decl, const Expr* expr);
  Json cast(const CastExpr* expr);
  Json unary(const UnaryOperator* expr);
  Json binary(const BinaryOperator* expr);
  Json member(const MemberExpr* expr);
  Json field(Json object, const FieldDecl* field, SourceLocation location);
  Json base(Json object, const CXXRecordDecl* derived, QualType base, SourceLocation location);
  Json pointee(const Expr* pointer);
  Json self(SourceLocation location);
  Json thisPointer(const Expr* expr);
  Json shared(const OpaqueValueExpr* value, Json body);

  // objects.cpp
  Json call(const CallExpr* expr);
  Array arguments(llvm::ArrayRef<const Expr*> args);
  Json temporary(const Expr* init, bool extended);
  Json construct(const CXXConstructExpr* expr);
  Json aggregate(const Expr* expr, llvm::ArrayRef<Expr*> inits, const Expr* filler,
                 const FieldDecl* unionField);
  Json closure(const LambdaExpr* expr);
  Json allocation(const CXXNewExpr* expr);
  Json deallocation(const CXXDeleteExpr* expr);

  Tables& tables;
  ASTContext& context;
  const FunctionDecl* function;
  Array locals;
  llvm::DenseMap<const VarDecl*, int64_t> localIds;
  llvm::DenseMap<const OpaqueValueExpr*, int64_t> sharedIds;
  llvm::DenseMap<const ValueDecl*, FieldDecl*> captures;
  FieldDecl* capturedThis = nullptr;
  const VarDecl* returnedInPlace = nullptr;
};

inline Json unsupported(llvm::StringRef what) { return tagged("Unsupported", what.str()); }

}  // namespace gradsmith
