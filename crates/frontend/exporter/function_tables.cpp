// Tables of functions, with which C writes classes. The functions are mostly `static`, so other sources can
// learn their addresses only by reading the table.
#include "clang/AST/RecordLayout.h"
#include "statics.h"

namespace gradsmith {
namespace {

// From the variable to a function: a pointer to a table, and perhaps a list of those.
constexpr size_t kPointersToFunction = 3;

bool leadsToFunctions(QualType type, size_t pointersLeft) {
  const Type* element = type->getBaseElementTypeUnsafe();
  if (element->isFunctionType()) return true;
  if (element->isPointerType())
    return pointersLeft > 0 && leadsToFunctions(element->getPointeeType(), pointersLeft - 1);
  const RecordDecl* record = element->getAsRecordDecl();
  return record && !isStandard(record) && (record = record->getDefinition()) &&
         llvm::any_of(record->fields(), [&](const FieldDecl* field) {
           return leadsToFunctions(field->getType(), pointersLeft);
         });
}

class TableReader {
 public:
  explicit TableReader(Tables& tables) : tables(tables), context(tables.context) {}

  void read(const VarDecl* variable, int64_t offset) {
    const Expr* init = variable->getAnyInitializer();
    const bool isStatic = !context.getLangOpts().CPlusPlus ||
                          (init && variable->getInitializingDeclaration()->hasConstantInitialization());
    if (init && isStatic && offsets.size() < kPointersToFunction) read(init, offset, nullptr);
  }

  Array entries;
  const FunctionDecl* any = nullptr;

 private:
  void read(const Expr* init, int64_t offset, const FieldDecl* holder) {
    if (!leadsToFunctions(init->getType(), kPointersToFunction)) return;
    if (const auto* list = dyn_cast<InitListExpr>(init->IgnoreImplicit())) return read(list, offset, holder);
    Expr::EvalResult pointer;
    if (!init->getType()->isPointerType() || !init->EvaluateAsRValue(pointer, context) ||
        !pointer.Val.isLValue())
      return;
    const auto* target = pointer.Val.getLValueBase().dyn_cast<const ValueDecl*>();
    offsets.push_back(offset);
    if (const auto* function = dyn_cast_or_null<FunctionDecl>(target)) {
      any = function;
      entries.push_back(Object{{"function", tables.function(function)},
                               {"offsets", Array(offsets)},
                               {"member", holder ? text(holder->getName()) : nullptr}});
    } else if (const auto* table = dyn_cast_or_null<VarDecl>(target)) {
      read(table, -pointer.Val.getLValueOffset().getQuantity());
    }
    offsets.pop_back();
  }

  void read(const InitListExpr* list, int64_t offset, const FieldDecl* holder) {
    const RecordDecl* record = list->getType()->getAsRecordDecl();
    if (!record) {
      for (const auto& [index, init] : llvm::enumerate(list->inits()))
        read(init, offset + index * context.getTypeSizeInChars(init->getType()).getQuantity(), holder);
      return;
    }
    if (record->isUnion() ||
        llvm::any_of(record->fields(), [](const FieldDecl* one) { return one->isBitField(); }))
      return;
    for (const FieldDecl* field : record->fields())
      if (tables.fieldIndex(field) < list->getNumInits())
        read(list->getInit(tables.fieldIndex(field)), offset + context.getFieldOffset(field) / 8, field);
  }

  Tables& tables;
  const ASTContext& context;
  std::vector<int64_t> offsets;
};

void exportTablesIn(const DeclContext* scope, Tables& tables, Array& definitions) {
  for (const Decl* decl : scope->decls()) {
    if (isa<NamespaceDecl, LinkageSpecDecl>(decl) && isWorthSurveying(decl))
      exportTablesIn(cast<DeclContext>(decl), tables, definitions);
    const auto* variable = dyn_cast<VarDecl>(decl);
    if (!variable || !variable->hasInit() || !isFunctionTable(variable) || variable->isInline()) continue;
    const Spelling symbol = tables.symbol(variable);
    TableReader reader(tables);
    const bool isWanted = options.wanted.contains(*symbol);
    if (isWanted) reader.read(variable, 0);
    if (isWanted && !reader.any) continue;
    definitions.push_back(Object{{"symbol", text(symbol)},
                                 {"strength", "Strong"},
                                 {"function", reader.any ? Json(tables.function(reader.any)) : nullptr},
                                 {"entries", std::move(reader.entries)}});
  }
}

}  // namespace

bool isFunctionTable(const VarDecl* variable) {
  return variable->isFileVarDecl() && variable->isExternallyVisible() && !isStandard(variable) &&
         !variable->isTemplated() && variable->getTLSKind() == VarDecl::TLS_None &&
         !isHiddenFromLinker(variable) && leadsToFunctions(variable->getType(), kPointersToFunction);
}

void exportFunctionTables(Tables& tables, Array& definitions) {
  exportTablesIn(tables.context.getTranslationUnitDecl(), tables, definitions);
}

}  // namespace gradsmith
