// Virtual tables, and which function a virtual call reaches in each class.
#include "clang/AST/RecordLayout.h"
#include "clang/AST/VTableBuilder.h"
#include "exporter.h"

namespace gradsmith {
namespace {

bool contains(const CXXRecordDecl* whole, const Part& outer, const Part& inner) {
  return llvm::any_of(partsOf(whole, {outer.record, outer.offset}), [&](const Part& part) {
    return part.offset == inner.offset && declaresSameEntity(part.record, inner.record);
  });
}

// Among `parts`, the one whose class has the last word on a method of `part`, and its method.
std::pair<Part, const CXXMethodDecl*> finalOverrider(const CXXRecordDecl* whole,
                                                     const std::vector<Part>& parts, const Part& part,
                                                     const CXXMethodDecl* method) {
  std::pair<Part, const CXXMethodDecl*> found = {part, method};
  for (const Part& other : parts)
    if (const CXXMethodDecl* own = method->getCorrespondingMethodDeclaredInClass(other.record);
        own && contains(whole, other, found.first))
      found = {other, own};
  return found;
}

// A covariant result may lie at another address than the one that the caller expects.
bool returnsSameAddress(const CXXMethodDecl* method, const CXXMethodDecl* overrider) {
  const CXXRecordDecl* expected = method->getReturnType()->getPointeeCXXRecordDecl();
  const CXXRecordDecl* given = overrider->getReturnType()->getPointeeCXXRecordDecl();
  if (!expected || declaresSameEntity(expected, given)) return true;
  return llvm::any_of(partsOf(given->getDefinition()), [&](const Part& part) {
    return declaresSameEntity(part.record, expected) && part.offset.isZero() && !part.root;
  });
}

bool isPure(const CXXMethodDecl* method) {
#if CLANG_VERSION_MAJOR >= 18
  return method->isPureVirtual();
#else
  return method->isPure();
#endif
}

void addOverrides(Tables& tables, const CXXRecordDecl* whole, const Subobject& built, Array& overrides,
                  Array& unexported) {
  const std::vector<Part> parts = partsOf(whole, built);
  for (const Part& part : parts)
    for (const CXXMethodDecl* method : part.record->methods()) {
      if (!method->isVirtual()) continue;
      const std::string key = tables.mangled(method);
      if (!tables.calledVirtually.contains(method->getCanonicalDecl()) && !options.wanted.contains(key)) {
        unexported.push_back(text(key));
        continue;
      }
      const auto [owner, overrider] = finalOverrider(whole, parts, part, method);
      if (!returnsSameAddress(method, overrider) || overrider->isDeleted() || isPure(overrider)) continue;
      overrides.push_back(
          Object{{"method", text(key)},
                 {"vtable", tables.vtable(whole, built, part)},
                 {"function", tables.function(overrider)},
                 {"shift", (owner.offset - part.offset).getQuantity()},
                 {"only_if_made", isStandard(whole) || whole->isAbstract() || built.record != whole}});
    }
}

}  // namespace

int64_t Tables::vtable(const CXXRecordDecl* whole, const Subobject& built, const Part& part) {
  std::string symbol;
  llvm::raw_string_ostream out(symbol);
  auto& itanium = llvm::cast<ItaniumMangleContext>(*mangler);
  Array offsets = virtualBaseOffsets(whole, built, part.offset);
  // The compilers lay out their own tables for a base differently, so this names none of those.
  if (built.record != whole) {
    itanium.mangleCXXCtorVTable(whole, built.offset.getQuantity(), built.record, out);
    out << "_unused";
    return classTable(whole, "_vtable", out.str(), part.offset.getQuantity(), std::move(offsets));
  }
  const VTableLayout& layout =
      llvm::cast<ItaniumVTableContext>(context.getVTableContext())->getVTableLayout(whole);
  const auto point = layout.getAddressPoint(BaseSubobject(part.record, part.offset));
  const int64_t slot = layout.getVTableOffset(point.VTableIndex) + point.AddressPointIndex;
  itanium.mangleCXXVTable(whole, out);
  return classTable(whole, "_vtable", out.str(), slot, std::move(offsets));
}

int64_t Tables::typeInfo(const CXXRecordDecl* record) {
  std::string symbol;
  llvm::raw_string_ostream out(symbol);
  mangler->mangleCXXRTTI(typeOf(record), out);
  return classTable(record, "_type", out.str(), 0);
}

// What the compiler writes out for a class, if the program needs it.
int64_t Tables::classTable(const CXXRecordDecl* record, const char* suffix, const std::string& symbol,
                           int64_t slot, Array offsets) {
  const auto [entry, isNew] = vtableIds.try_emplace(symbol + "+" + std::to_string(slot), globals.size());
  if (isNew) {
    Object access{{"symbol", text(symbol)},
                  {"slot", slot},
                  {"is_internal", !record->isExternallyVisible()},
                  {"offsets", std::move(offsets)}};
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

// A class with no spelling is thrown by its symbol, if generated code also knows how to end the object.
Json FunctionExporter::thrown(const Expr* value) {
  if (!value && exceptionInHand) return tagged("Rethrow", caughtException(function->getLocation()));
  const CXXRecordDecl* record = value ? value->getType()->getAsCXXRecordDecl() : nullptr;
  if (record && !spellName(record) && record->isExternallyVisible() && !isHiddenFromLinker(record)) {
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
  const Spelling name = spellType(type, context);
  // The standard library asks only for `std::function::target` and its kin.
  if (isStandard(function)) return "TypeInfo";
  const SourceLocation at = expr->getExprLoc();
  const QualType result = context.getPointerType(expr->getType());
  if (expr->isPotentiallyEvaluated()) {
    Json table = viewOf(expression(expr->getExprOperand()), CharUnits::Zero(), context.VoidPtrTy);
    Json read = node(context.VoidPtrTy, false, at, tagged("Load", std::move(table)));
    Json number = node(context.getSizeType(), false, at, tagged("Convert", std::move(read)));
    return tagged("Deref", intrinsic("type_in_vtable", result, at, Array{std::move(number)}));
  }
  if (!name) return unsupported("`typeid` of a private or local class");
  return tagged("Deref", intrinsic("type_of<" + *name + ">", result, at, Array{}));
}

// The compiled code says whether the object is of that class. A cast down is then a static one, and any other
// asks how far to move.
Json FunctionExporter::dynamicCast(const CastExpr* expr) {
  const SourceLocation at = expr->getExprLoc();
  const bool isPlace = expr->isGLValue();
  const auto classOf = [&](const Expr* one) {
    return (isPlace ? one->getType() : one->getType()->getPointeeType())->getAsCXXRecordDecl();
  };
  Expr* operand = const_cast<Expr*>(expr->getSubExpr());
  const CXXRecordDecl *from = classOf(operand), *to = classOf(expr);
  if (!to) return unsupported("a `dynamic_cast` to `void*`");
  std::vector<Part> parts = partsOf(to);
  llvm::erase_if(parts, [&](const Part& part) { return !declaresSameEntity(part.record, from); });
  const bool isDown = parts.size() == 1 && !parts.front().root;
  const Spelling name = spellName(to);
  if (!name || !spellName(from)) return unsupported("a `dynamic_cast` with a private or local class");

  const auto* object =
      new (context) OpaqueValueExpr(at, operand->getType(), operand->getValueKind(), OK_Ordinary, operand);
  sharedIds.try_emplace(object, sharedIds.size());
  const QualType constant = context.getPointerType(typeOf(from).withConst());
  const auto ask = [&](const std::string& question, QualType answer) {
    Json address = node(constant, false, at, tagged(isPlace ? "AddressOf" : "Same", expression(object)));
    return intrinsic(question, answer, at,
                     Array{node(constant, false, at, tagged("Convert", std::move(address)))});
  };
  const auto spelled = [](bool truth) { return truth ? ", true" : ", false"; };
  Json test = ask("is_a<" + *name + spelled(isPlace) + spelled(isDown) + ">", context.BoolTy);
  Json derived = node(
      expr->getType(), isPlace, at,
      isDown ? tagged("View",
                      Object{{"object", expression(object)}, {"bytes", -parts.front().offset.getQuantity()}})
             : tagged("Displace", Object{{"object", expression(object)},
                                         {"bytes", ask("distance_to<" + *name + ">", context.LongTy)}}));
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
    addOverrides(tables, whole, {whole, CharUnits::Zero()}, overrides, unexported);
  for (const auto& [whole, base] : tables.underConstruction)
    addOverrides(tables, whole, {base.first, CharUnits::fromQuantity(base.second)}, overrides, unexported);
  return overrides;
}

}  // namespace gradsmith
