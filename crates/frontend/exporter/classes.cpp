// Virtual tables, and which function a virtual call reaches in each class.
#include "clang/AST/RecordLayout.h"
#include "clang/AST/VTableBuilder.h"
#include "exporter.h"

namespace gradsmith {
namespace {

// The part whose class has the last word on a method of the part at `index`, and its method.
std::pair<Part, const CXXMethodDecl*> finalOverrider(const std::vector<Part>& parts, int index,
                                                     const CXXMethodDecl* method) {
  std::pair<Part, const CXXMethodDecl*> found = {parts[index], method};
  for (int at = parts[index].parent; at >= 0; at = parts[at].parent)
    if (const CXXMethodDecl* own = method->getCorrespondingMethodDeclaredInClass(parts[at].record))
      found = {parts[at], own};
  return found;
}

// A covariant result may lie at another address than the one that the caller expects.
bool returnsSameAddress(const CXXMethodDecl* method, const CXXMethodDecl* overrider) {
  const CXXRecordDecl* expected = method->getReturnType()->getPointeeCXXRecordDecl();
  const CXXRecordDecl* given = overrider->getReturnType()->getPointeeCXXRecordDecl();
  if (!expected || declaresSameEntity(expected, given)) return true;
  return given->getNumVBases() == 0 && llvm::any_of(partsOf(given->getDefinition()), [&](const Part& part) {
           return declaresSameEntity(part.record, expected) && part.offset.isZero();
         });
}

bool isPure(const CXXMethodDecl* method) {
#if CLANG_VERSION_MAJOR >= 18
  return method->isPureVirtual();
#else
  return method->isPure();
#endif
}

void addOverrides(Tables& tables, const CXXRecordDecl* whole, Array& overrides, Array& unexported) {
  const std::vector<Part> parts = partsOf(whole);
  for (size_t index = 0; index < parts.size(); ++index)
    for (const CXXMethodDecl* method : parts[index].record->methods()) {
      if (!method->isVirtual()) continue;
      const std::string key = tables.mangled(method);
      if (!tables.calledVirtually.contains(method->getCanonicalDecl()) && !options.wanted.contains(key)) {
        unexported.push_back(text(key));
        continue;
      }
      const auto [owner, overrider] = finalOverrider(parts, index, method);
      if (!returnsSameAddress(method, overrider) || overrider->isDeleted() || isPure(overrider)) continue;
      overrides.push_back(Object{{"method", text(key)},
                                 {"vtable", tables.vtable(whole, parts[index].record, parts[index].offset)},
                                 {"function", tables.function(overrider)},
                                 {"shift", (owner.offset - parts[index].offset).getQuantity()},
                                 {"only_if_made", isStandard(whole) || whole->isAbstract()}});
    }
}

}  // namespace

std::vector<Part> partsOf(const CXXRecordDecl* whole) {
  std::vector<Part> parts = {{whole, CharUnits::Zero(), -1}};
  for (size_t index = 0; index < parts.size(); ++index) {
    const Part part = parts[index];
    const ASTRecordLayout& layout = whole->getASTContext().getASTRecordLayout(part.record);
    for (const CXXBaseSpecifier& specifier : part.record->bases()) {
      const CXXRecordDecl* base = specifier.getType()->getAsCXXRecordDecl();
      parts.push_back({base, part.offset + layout.getBaseClassOffset(base), static_cast<int>(index)});
    }
  }
  return parts;
}

int64_t Tables::vtable(const CXXRecordDecl* whole, const CXXRecordDecl* part, CharUnits offset) {
  const VTableLayout& layout =
      llvm::cast<ItaniumVTableContext>(context.getVTableContext())->getVTableLayout(whole);
  const auto point = layout.getAddressPoint(BaseSubobject(part, offset));
  const int64_t slot = layout.getVTableOffset(point.VTableIndex) + point.AddressPointIndex;
  std::string symbol;
  llvm::raw_string_ostream out(symbol);
  llvm::cast<ItaniumMangleContext>(*mangler).mangleCXXVTable(whole, out);
  return classTable(whole, "_vtable", out.str(), slot);
}

int64_t Tables::typeInfo(const CXXRecordDecl* record) {
  std::string symbol;
  llvm::raw_string_ostream out(symbol);
  mangler->mangleCXXRTTI(typeOf(record), out);
  return classTable(record, "_type", out.str(), 0);
}

// What the compiler writes out for a class, if the program needs it.
int64_t Tables::classTable(const CXXRecordDecl* record, const char* suffix, const std::string& symbol,
                           int64_t slot) {
  const auto [entry, isNew] = vtableIds.try_emplace(symbol + "+" + std::to_string(slot), globals.size());
  if (isNew) {
    Object access{{"symbol", text(symbol)}, {"slot", slot}, {"is_internal", !record->isExternallyVisible()}};
    globals.push_back(Object{{"name", text(record->getName().str() + suffix)},
                             {"access", tagged("Vtable", std::move(access))},
                             {"address", intern(context.VoidPtrTy)},
                             {"constant", true},
                             {"static_local", false}});
  }
  return mention("Global", entry->second);
}

void Tables::noteVirtualCall(const CXXMethodDecl* method) {
  calledVirtually.insert(method->getCanonicalDecl());
  mention("VirtualCall", function(method));
}

void FunctionExporter::installVtables(const CXXRecordDecl* record, Array& out) {
  if (!record->isDynamicClass()) return;
  tables.constructed.insert(record);
  const std::vector<Part> parts = partsOf(record);
  for (const Part& part : parts)
    if (part.record->isDynamicClass() && (part.parent < 0 || parts[part.parent].offset != part.offset))
      out.push_back(
          tagged("InstallVtable", Object{{"offset", part.offset.getQuantity()},
                                         {"vtable", tables.vtable(record, part.record, part.offset)}}));
}

// A class with no spelling is thrown by its symbol, if generated code also knows how to end the object.
Json FunctionExporter::thrown(const Expr* value) {
  const CXXRecordDecl* record = value ? value->getType()->getAsCXXRecordDecl() : nullptr;
  if (record && !spellName(record) && record->isExternallyVisible() && !isHiddenFromLinker(record) &&
      record->getNumVBases() == 0) {
    const bool isStandard = llvm::any_of(partsOf(record), [](const Part& part) {
      return part.offset.isZero() && part.record->isInStdNamespace() && part.record->getName() == "exception";
    });
    if (isStandard || record->hasTrivialDestructor())
      return tagged("ThrowUnnamed", Object{{"value", expression(value)},
                                           {"type_info", tables.typeInfo(record)},
                                           {"is_standard", isStandard}});
  }
  return tagged("Throw", value ? discarded(value) : nullptr);
}

Json FunctionExporter::typeInformation(const CXXTypeidExpr* expr) {
  const QualType type =
      expr->isTypeOperand() ? expr->getTypeOperand(context) : expr->getExprOperand()->getType();
  const Spelling name = expr->isPotentiallyEvaluated() ? std::nullopt : spellType(type, context);
  // The standard library asks only for `std::function::target` and its kin.
  if (isStandard(function)) return "TypeInfo";
  if (!name) return unsupported("`typeid` of a polymorphic object, or of a private or local class");
  Json address = tagged("Intrinsic",
                        Object{{"name", text("gradsmith::type_of<" + *name + ">")}, {"arguments", Array{}}});
  return tagged("Deref",
                node(context.getPointerType(expr->getType()), false, expr->getExprLoc(), std::move(address)));
}

// A cast down to a derived class is a static one, once the compiled code has said that the object is of that
// class.
Json FunctionExporter::dynamicCast(const CastExpr* expr) {
  const SourceLocation at = expr->getExprLoc();
  const bool isPlace = expr->isGLValue();
  const auto classOf = [&](const Expr* one) {
    return (isPlace ? one->getType() : one->getType()->getPointeeType())->getAsCXXRecordDecl();
  };
  Expr* operand = const_cast<Expr*>(expr->getSubExpr());
  const CXXRecordDecl *from = classOf(operand), *to = classOf(expr);
  std::vector<Part> parts = to && to->getNumVBases() == 0 ? partsOf(to) : std::vector<Part>();
  llvm::erase_if(parts, [&](const Part& part) { return !declaresSameEntity(part.record, from); });
  if (parts.size() != 1)
    return unsupported("a `dynamic_cast` that is not from a unique, non-virtual base class");
  const Spelling name = spellName(to);
  if (!name || !spellName(from)) return unsupported("a `dynamic_cast` with a private or local class");

  const auto* object =
      new (context) OpaqueValueExpr(at, operand->getType(), operand->getValueKind(), OK_Ordinary, operand);
  sharedIds.try_emplace(object, sharedIds.size());
  const QualType constant = context.getPointerType(typeOf(from).withConst());
  Json address = node(constant, false, at, tagged(isPlace ? "AddressOf" : "Same", expression(object)));
  Json test = node(
      context.BoolTy, false, at,
      tagged("Intrinsic",
             Object{{"name", text("gradsmith::is_a<" + *name + (isPlace ? ", true>" : ", false>"))},
                    {"arguments", Array{node(constant, false, at, tagged("Convert", std::move(address)))}}}));
  Json derived = node(
      expr->getType(), isPlace, at,
      tagged("View", Object{{"object", expression(object)}, {"bytes", -parts.front().offset.getQuantity()}}));
  Json result = isPlace
                    ? tagged("Comma", Object{{"left", std::move(test)}, {"right", std::move(derived)}})
                    : tagged("Conditional", Object{{"condition", std::move(test)},
                                                   {"then", std::move(derived)},
                                                   {"otherwise", node(expr->getType(), false, at, "Zero")}});
  return shared(object, node(expr->getType(), isPlace, at, std::move(result)));
}

Array exportOverrides(Tables& tables, const Survey& found, Array& unexported) {
  llvm::SetVector<const CXXRecordDecl*> classes = found.dynamicClasses;
  classes.insert(tables.constructed.begin(), tables.constructed.end());
  Array overrides;
  unexported.clear();
  for (const CXXRecordDecl* whole : classes)
    if (whole->getNumVBases() == 0) addOverrides(tables, whole, overrides, unexported);
  return overrides;
}

}  // namespace gradsmith
