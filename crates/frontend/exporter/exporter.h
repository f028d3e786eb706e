// Writes the typed tree of the functions that derivative requests reach, with everything implicit made
// explicit. The format is read by ../src/tree.rs, which documents each node.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "clang/AST/ASTContext.h"
#include "clang/AST/DeclCXX.h"
#include "clang/AST/DeclOpenMP.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/StmtOpenMP.h"
#include "clang/AST/Mangle.h"
#include "clang/AST/StmtCXX.h"
#include "clang/AST/TypeOrdering.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Basic/Version.h"
#include "clang/Sema/Sema.h"
#include "habits.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"
#include "provenance.h"

namespace gradsmith {

using namespace clang;
using Json = llvm::json::Value;
using Array = llvm::json::Array;
using Object = llvm::json::Object;

struct Options {
  // The symbols whose definitions other sources need.
  llvm::StringSet<> wanted;
  // The qualified names of the functions that the build asks for.
  std::vector<std::string> sought;
  // Bodies are skipped, and so are errors that do not touch those functions.
  bool onlySignatures = false;
  // Errors are skipped, and only the requests with `immediate_mode` are exported.
  bool onlyImmediates = false;
  bool waitsForSave = false;
  // The derivatives for those.
  std::string immediates;
  // Generated code will not include the source, so it can name only what system headers declare.
  bool isDetached = false;
  // Generated code will be outside the source's shared library, so it cannot link to what that hides.
  bool isSharedLibrary = false;
  // So many bytes at the start of the source are, or are to be, in a precompiled header.
  size_t preambleBytes = 0;
  std::string preambleOutput;
  // The folder that holds the stand-ins. Sources see it under a name that is the same everywhere.
  std::string standIns;
};
inline Options options;

// Clang 22 has no such function for a class or an enum in particular.
inline QualType typeOf(const TypeDecl* decl) { return decl->getASTContext().getTypeDeclType(decl); }

bool isInEigensInternals(const Decl* decl);
inline bool isHiddenFromLinker(const NamedDecl* decl) {
  return options.isSharedLibrary && decl->getVisibility() == HiddenVisibility && !isSystem(decl);
}

// How generated code can write an entity, if it can: not a local, private or unnamed one.
using Spelling = std::optional<std::string>;
Spelling spellType(QualType type, const ASTContext& context);
Spelling spellName(const NamedDecl* decl);
Spelling spellMemberName(const CXXMethodDecl* method);
// The type of a pointer to the member function, and that pointer, whatever the function's access.
Spelling spellMemberPointer(const CXXMethodDecl* method);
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
// Whether it holds floating-point numbers, or leads to some.
bool isNumeric(QualType type);
// Two equal containers of these kinds need not be laid out alike.
bool isNodeContainer(const RecordDecl* record);
// Whether it takes or gives floating-point numbers, directly or not.
bool isNumeric(const FunctionDecl* function);

// The bytes that a bit-field lies in, or else the member's own type.
QualType storageOf(const FieldDecl* field);
// The first of a bit-field's bits in those bytes, and their number.
Json bitsOf(const FieldDecl* field);
// The argument for a `void*`, as it was before that conversion.
const Expr* beforeCastToVoid(const Expr* pointer);
// Along the path of a cast that passes no virtual base.
CharUnits baseOffset(const CastExpr* cast, const CXXRecordDecl* derived);

// An object of a class, at its offset in a whole object.
struct Subobject {
  const CXXRecordDecl* record;
  CharUnits offset;
};

struct Part {
  const CXXRecordDecl* record;
  CharUnits offset;
  // The virtual base that it is, or lies in, and its offset from that.
  const CXXRecordDecl* root;
  CharUnits inRoot;
};
// The subobject itself, and each of its bases.
std::vector<Part> partsOf(const CXXRecordDecl* whole, const Subobject& subobject);
inline std::vector<Part> partsOf(const CXXRecordDecl* whole) {
  return partsOf(whole, {whole, CharUnits::Zero()});
}
// Where a virtual table has the base's offset, in bytes from its address point.
int64_t slotOfVirtualBase(const CXXRecordDecl* derived, const CXXRecordDecl* base);
// What the table at this offset starts with, while `built` is being made or is the whole object.
Array virtualBaseOffsets(const CXXRecordDecl* whole, const Subobject& built, CharUnits offset);

// One function may have several entries in the tree.
enum class Version {
  Usual,
  // Its sealed stand-in is its body.
  Sealed,
  // A constructor or destructor, for a base that has virtual bases.
  OfBase,
  // It has no body, and passes on no derivative.
  Compiled,
  // Its own body, through which no derivative passes.
  Solver,
  // It has no body, and stands for a request's derivative.
  Execution,
  // It counts as marked `non_differentiable`.
  Annotated,
};

// The tables of one translation unit. Asking for an id adds the entity.
class Tables {
 public:
  explicit Tables(Sema& sema)
      : sema(sema), context(sema.getASTContext()), symbols(context), mangler(context.createMangleContext()) {}

  int64_t position(SourceLocation location);
  int64_t type(QualType type);
  int64_t global(const VarDecl* variable);
  // The global that says whether a static local has been made, if generated code can reach that.
  std::optional<int64_t> guard(const VarDecl* variable);
  int64_t function(const FunctionDecl* function, Version version = Version::Usual);
  // A version of `execute` for one request.
  int64_t execution(const FunctionDecl* execute, const CallExpr* request);
  int64_t fieldIndex(const FieldDecl* field) const;
  int64_t baseIndex(const CXXRecordDecl* derived, const CXXRecordDecl* base) const;
  // What the linker knows it by, if other sources can refer to it.
  Spelling symbol(const NamedDecl* decl, Version version = Version::Usual);
  std::string mangled(const NamedDecl* decl) { return symbols.getName(decl); }
  // The global that stands for a part's virtual table, while `built` is being made or is the whole object.
  int64_t vtable(const CXXRecordDecl* whole, const Subobject& built, const Part& part);
  // Equal in two sources if they mean the same type.
  Json typeKey(QualType type);
  int64_t typeInfo(const CXXRecordDecl* record);
  void noteVirtualCall(const CXXMethodDecl* method);
  // What has been mentioned since the last call.
  Array takeMentions();
  // Of the functions that a pointer to this type of function may lead to.
  Json signature(QualType function);
  void noteAddressTaken(const FunctionDecl* function);
  void noteIndirectCall(QualType function);
  bool isCalledIndirectly(QualType function) const;

  // Exports every function asked for so far, and all that those reach. Returns how many are exported by now.
  size_t exportPending();
  llvm::ArrayRef<const FunctionDecl*> exported() const { return wanted; }
  Object finish();

  bool usesSourceLocation = false;
  llvm::SetVector<const CXXRecordDecl*> constructed;
  // Each whole class with one of its bases that has virtual bases, and the offset of that.
  llvm::SetVector<std::pair<const CXXRecordDecl*, std::pair<const CXXRecordDecl*, int64_t>>>
      underConstruction;
  llvm::DenseSet<const Decl*> calledVirtually;
  Sema& sema;
  ASTContext& context;

 private:
  Json describeType(QualType type);
  Json describeRecord(const RecordDecl* record);
  Json describeComplex(QualType type);
  Json describeMemberPointer(QualType type);
  Json describeEnum(const EnumDecl* decl);
  Json staticAccess(const VarDecl* variable, bool isGuard);
  int64_t intern(QualType type);
  int64_t classTable(const CXXRecordDecl* record, const char* suffix, const std::string& symbol, int64_t slot,
                     Array offsets = {});
  int64_t mention(llvm::StringRef kind, int64_t id);

  ASTNameGenerator symbols;
  std::unique_ptr<MangleContext> mangler;
  // What the function that is being exported refers to, in the order of first use.
  Array mentions;
  llvm::DenseSet<std::pair<llvm::StringRef, int64_t>> mentioned;
  Array files, positions, globals, functions;
  std::deque<Json> types;
  llvm::DenseMap<FileID, int64_t> fileIds;
  llvm::DenseMap<SourceLocation, int64_t> positionIds;
  llvm::DenseMap<QualType, int64_t> typeIds;
  llvm::DenseMap<const Decl*, int64_t> globalIds, guardIds;
  llvm::DenseMap<std::pair<const Decl*, int>, int64_t> functionIds;
  std::vector<const FunctionDecl*> wanted;
  std::vector<Version> versions;
  llvm::DenseMap<std::pair<const Decl*, const CallExpr*>, int64_t> executionIds;
  llvm::DenseMap<int64_t, const CallExpr*> executed;
  llvm::DenseSet<QualType> calledIndirectly;
  llvm::StringMap<int64_t> vtableIds;
};

// What the user's code in one translation unit holds.
struct Survey {
  llvm::SetVector<const CallExpr*> requests;
  // The function that each of those stands in.
  llvm::DenseMap<const CallExpr*, const FunctionDecl*> requesters;
  llvm::SetVector<const FunctionDecl*> addressTaken;
  // Templates' patterns too.
  std::vector<const FunctionDecl*> definitions;
  // Declared with a name such as `f_grad`, and not defined.
  llvm::SetVector<const FunctionDecl*> namedDerivatives;
  llvm::SetVector<const CXXRecordDecl*> dynamicClasses;
  // As `non_differentiable`.
  llvm::SetVector<const NamedDecl*> annotated;
};

Survey survey(ASTContext& context);
// The expression without casts, `&` and `*`, or what the variable that it names was initialised with.
const Expr* origin(const Expr* expr, int variablesLeft = 8);
Array exportRequests(Tables& tables, const Survey& found);
Array exportDefinitions(Tables& tables, const Survey& found);
Array exportAddressTaken(Tables& tables, const Survey& found);
Array exportStoredCallables(Tables& tables);
// The indices of the parameters that hold containers, counting `this`, each with the runtime's way through
// it.
Array describeContainers(const FunctionDecl* function);
bool isRequest(const FunctionDecl* callee);
bool isImmediate(const CallExpr* request);
// Null unless it is a call of `execute`, for one known request on a free function.
const CallExpr* requestExecutedBy(const CallExpr* call);
Json describeRequest(const CallExpr* call, bool forDevice, Tables& tables, const Survey& found);
// Those that other sources can refer to without seeing the mark.
Array exportAnnotations(Tables& tables, const Survey& found);
Array ruleNames(const ASTContext& context);
// What the names of its rules start with.
std::string ruleStem(const FunctionDecl* function);
Json exportRule(Tables& tables, const FunctionDecl* function);
// The rules that are named as a whole derivative of it is.
std::vector<const FunctionDecl*> wholeRules(const FunctionDecl* function);
// By its name, such as `f_grad`, and its first parameters.
bool isDerivativeOf(const FunctionDecl* derivative, const FunctionDecl* function);
// Whether a path of members and elements leads from something that is marked `non_differentiable` to this
// place.
bool isBehindAnnotation(const Expr* place);

// Fills `unexported` with the methods that have overrides here which nobody has asked for.
Array exportOverrides(Tables& tables, const Survey& found, Array& unexported);

// Makes a library's header easier to differentiate, without changing any layout or result.
void adaptHeader(llvm::StringRef path, std::string& contents);
bool isAdapted(llvm::StringRef path);

// The first use of a variable that is `thread_local` or `threadprivate`.
const Stmt* firstThreadLocal(const Stmt* stmt);
// `threadIdx.x` and its kin, as an intrinsic of that name.
std::optional<Json> cudaCoordinate(const Expr* expr);

// A thread's own versions of the variables that the clauses of an OpenMP directive name.
struct Privates {
  // The place that each variable does not stand for just now: its copy, or else what it stood for before.
  llvm::MapVector<const ValueDecl*, std::optional<Json>> others;
  llvm::DenseMap<const ValueDecl*, int64_t> copies;
  Array declarations, merges, sums;
  // For the thread that has the last iteration.
  Array last;
  // No thread may write an original before all have read it.
  bool startsWithBarrier = false;
};

class FunctionExporter {
 public:
  FunctionExporter(Tables& tables, const FunctionDecl* function, Version version);
  Json run();

 private:
  // functions.cpp
  Json callSyntax() const;
  Json symbolSyntax() const;
  Json libraryName() const;
  Json standardName() const;
  bool staysCompiled() const;
  Json body();
  Json callOfStandIn();
  Json seal();
  void initialisers(const CXXConstructorDecl* constructor, Array& out);
  void memberDestructors(const CXXRecordDecl* record, Array& out);
  Array forwardedParameters();
  int64_t local(const VarDecl* variable);
  int64_t madeUpLocal(llvm::StringRef name, QualType type);
  Json destructorOf(QualType type, Version version = Version::Usual);
  // With `baseTables`, it is a base that has virtual bases.
  void destroyAtExit(Json place, QualType type, llvm::StringRef when, Array& out, Json baseTables = nullptr);

  // virtual_bases.cpp
  Json virtualBase(Json object, const CXXRecordDecl* derived, QualType base, SourceLocation at);
  Json viewOf(Json object, CharUnits offset, QualType type);
  Json ownBase(QualType type, bool isVirtual, SourceLocation at);
  Json givenTables(int64_t first);
  // What the constructor or the destructor of one of its own class's bases takes, or null.
  Json tablesFor(const CXXRecordDecl* base, bool isVirtual);
  void installVtables(const CXXRecordDecl* record, Array& out);
  // The offsets and types of what value-initialisation clears.
  Array zeroedParts(const CXXRecordDecl* record, bool isBase);

  // member_pointers.cpp
  std::optional<Json> onMemberPointer(const Expr* expr);
  Json callOfMember(const CallExpr* expr, const BinaryOperator* access);

  // static_locals.cpp
  void makeOnce(const VarDecl* variable, Array& out);

  // handlers.cpp
  Json tryStatement(const CXXTryStmt* stmt);
  Json handlersFrom(const CXXTryStmt* stmt, unsigned index);
  Json handlerBody(const CXXCatchStmt* handler, const std::string& type);
  Json caughtException(SourceLocation at);

  // boost.cpp
  std::optional<Json> bodyForBoost();
  Json callOf(const FunctionDecl* callee, Version wanted, Array passed);

  // messages.cpp
  std::optional<Json> message(const CallExpr* expr);

  // sorting.cpp
  std::optional<Json> sorting(const CallExpr* expr);

  // statements.cpp
  Json statement(const Stmt* stmt);
  Json scoped(std::initializer_list<const Stmt*> preamble, Json last);
  Json loop(const Stmt* declaration, const Expr* condition, const Expr* step, Json body, bool testFirst,
            const Stmt* stmt);
  Json switchStatement(const SwitchStmt* stmt);
  Json statementExpression(const StmtExpr* expr);
  void declare(const VarDecl* variable, Array& out);
  Json unsupportedStatement(SourceLocation location, llvm::StringRef what);

  // openmp.cpp
  Json directive(const OMPExecutableDirective* stmt);
  Json openMp(llvm::StringRef construct, Object parts, SourceLocation at);
  Json work(const OMPExecutableDirective* stmt, Privates& privates);
  Json sharedLoop(const OMPLoopDirective* stmt, Privates& privates);
  Json atomicStatement(const OMPAtomicDirective* stmt);

  // privates.cpp
  // Returns the clause that it cannot follow, if there is one.
  const OMPClause* makePrivates(const OMPExecutableDirective* stmt, Privates& privates);
  bool makePrivate(const Expr* item, const Expr* copy, const Expr* source, Privates& privates);
  bool makeLastPrivates(const OMPLastprivateClause* clause, const OMPExecutableDirective* stmt,
                        Privates& privates);
  bool makeReductions(const OMPReductionClause* clause, bool mayCarrySums, Privates& privates);
  bool makeDeclaredReduction(const Expr* item, const VarDecl* copy, const OMPDeclareReductionDecl* declared,
                             Privates& privates);
  void exchange(Privates& privates);
  Json original(const Expr* item);

  // threads.cpp
  Json threading();
  Json launch(const CUDAKernelCallExpr* expr);

  // expressions.cpp
  Json expression(const Expr* expr);
  Json kind(const Expr* expr);
  Json optional(const Expr* expr) { return expr ? expression(expr) : nullptr; }
  Json discarded(const Expr* expr);
  // `kind`, for `expr`, once `first` has had its effects. That may be null.
  Json after(const Expr* first, const Expr* expr, Json kind);
  Json truth(const Expr* expr);
  std::optional<Json> asInCxx(const Expr* expr);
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
  int64_t newSharedId();
  // A call of the function with this name, below `gradsmith`, that the runtime has.
  Json intrinsic(const std::string& name, QualType result, SourceLocation at, Array arguments);

  // variable_arrays.cpp
  std::optional<Json> onVariableArray(const Expr* expr);
  // `count` times the number of fixed elements in `type`.
  Json timesLength(Json count, QualType type, SourceLocation at);
  Json declaredLength(QualType array, SourceLocation at);

  // objects.cpp
  Json call(const CallExpr* expr);
  Json indirectCall(Json target, QualType type, Array passed, Order order);
  Array arguments(llvm::ArrayRef<const Expr*> args);
  Json atomic(const AtomicExpr* expr);
  Json threeWay(const BinaryOperator* expr);
  Json view(const CastExpr* expr, const CXXRecordDecl* derived, int direction);
  Json thrown(const Expr* value);
  Json typeInformation(const CXXTypeidExpr* expr);
  Json dynamicCast(const CastExpr* expr);
  std::optional<Json> complex(const Expr* expr);
  Json detached(const Expr* place, Json value, QualType type);
  Json temporary(const Expr* init, bool extended);
  Json construct(const CXXConstructExpr* expr);
  Object construction(const Expr* expr, const CXXConstructorDecl* constructor, Array passed);
  Json aggregate(const Expr* expr, llvm::ArrayRef<Expr*> inits, const Expr* filler,
                 const FieldDecl* unionField);
  Json closure(const LambdaExpr* expr);
  bool hasPlainCookie(QualType element) const;
  Json allocation(const CXXNewExpr* expr);
  Json deallocation(const CXXDeleteExpr* expr);

  Tables& tables;
  ASTContext& context;
  const FunctionDecl* function;
  Version version;
  // Null if the function's own body counts.
  const FunctionDecl* standIn;
  // The locals that hold the tables of a version for a base, and the exception that a handler has caught.
  std::optional<int64_t> tablesParameter, exceptionInHand;
  // The initialiser of a base that has virtual bases, and the tables for that.
  std::pair<const Expr*, Json> baseInitialiser{nullptr, nullptr};
  // The keys of the classes whose factors it reads or writes.
  llvm::SetVector<const CXXRecordDecl*> exposed;
  Array locals;
  llvm::DenseMap<const VarDecl*, int64_t> localIds;
  llvm::DenseMap<const OpaqueValueExpr*, int64_t> sharedIds;
  llvm::DenseMap<const ValueDecl*, FieldDecl*> captures;
  // The places that variables stand for under an OpenMP directive.
  llvm::DenseMap<const ValueDecl*, std::optional<Json>> substitutes;
  FieldDecl* capturedThis = nullptr;
  Habits habits;
  int64_t localAlignment = 0;
  size_t unpackedExpressions = 0;
};

// The type without its variable dimensions.
QualType fixedElement(QualType type, const ASTContext& context);
bool hasEffectInLength(QualType type, const ASTContext& context);
constexpr const char* kEffectInLength = "a side effect or a call in the length of this array type";

inline Json unsupported(llvm::StringRef what) { return tagged("Unsupported", what.str()); }

}  // namespace gradsmith
