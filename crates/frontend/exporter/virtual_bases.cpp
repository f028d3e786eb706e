// Where the parts of an object lie, and how one with virtual bases is built and ended.
//
// The constructor and the destructor of such a class have a second version, for when it is a base. That
// leaves the virtual bases out, and is given the virtual tables to install, which know the whole object's
// layout.
#include "clang/AST/RecordLayout.h"
#include "clang/AST/VTableBuilder.h"
#include "exporter.h"

namespace gradsmith {
namespace {

const ASTRecordLayout& layoutOf(const CXXRecordDecl* record) {
  return record->getASTContext().getASTRecordLayout(record);
}

void addParts(const Part& part, std::vector<Part>& parts) {
  parts.push_back(part);
  for (const CXXBaseSpecifier& specifier : part.record->bases()) {
    if (specifier.isVirtual()) continue;
    const CXXRecordDecl* base = specifier.getType()->getAsCXXRecordDecl();
    const CharUnits offset = layoutOf(part.record).getBaseClassOffset(base);
    addParts({base, part.offset + offset, part.root, part.inRoot + offset}, parts);
  }
}

std::vector<Part> dynamicParts(const CXXRecordDecl* whole, const Subobject& built) {
  std::vector<Part> parts = partsOf(whole, built);
  llvm::erase_if(parts, [](const Part& part) { return !part.record->isDynamicClass(); });
  return parts;
}

// The direct bases that its version as a base passes tables on to.
std::vector<const CXXRecordDecl*> basesTakingTables(const CXXRecordDecl* record) {
  std::vector<const CXXRecordDecl*> bases;
  for (const CXXBaseSpecifier& specifier : record->bases())
    if (const CXXRecordDecl* base = specifier.getType()->getAsCXXRecordDecl();
        !specifier.isVirtual() && base->getNumVBases() > 0)
      bases.push_back(base);
  return bases;
}

// A base takes a table for each of its dynamic parts, and then those that it passes on.
int64_t tableCount(const CXXRecordDecl* record) {
  int64_t count = dynamicParts(record, {record, CharUnits::Zero()}).size();
  for (const CXXRecordDecl* base : basesTakingTables(record)) count += tableCount(base);
  return count;
}

void addTables(Tables& tables, const CXXRecordDecl* whole, const Subobject& built,
               std::vector<int64_t>& ids) {
  tables.underConstruction.insert({whole, {built.record, built.offset.getQuantity()}});
  for (const Part& part : dynamicParts(whole, built)) ids.push_back(tables.vtable(whole, built, part));
  for (const CXXRecordDecl* base : basesTakingTables(built.record))
    addTables(tables, whole, {base, built.offset + layoutOf(built.record).getBaseClassOffset(base)}, ids);
}

}  // namespace

std::vector<Part> partsOf(const CXXRecordDecl* whole, const Subobject& subobject) {
  std::vector<Part> parts;
  addParts({subobject.record, subobject.offset, nullptr, CharUnits::Zero()}, parts);
  for (const CXXBaseSpecifier& specifier : subobject.record->vbases()) {
    const CXXRecordDecl* base = specifier.getType()->getAsCXXRecordDecl();
    addParts({base, layoutOf(whole).getVBaseClassOffset(base), base, CharUnits::Zero()}, parts);
  }
  return parts;
}

int64_t slotOfVirtualBase(const CXXRecordDecl* derived, const CXXRecordDecl* base) {
  auto* tables = llvm::cast<ItaniumVTableContext>(derived->getASTContext().getVTableContext());
  return tables->getVirtualBaseOffsetOffset(derived, base).getQuantity();
}

Array virtualBaseOffsets(const CXXRecordDecl* whole, const Subobject& built, CharUnits offset) {
  // The type's information and the offset to the top come between these and the address point.
  constexpr int64_t kNearest = -3;
  std::vector<int64_t> nearestFirst;
  for (const Part& part : partsOf(whole, built)) {
    if (part.offset != offset) continue;
    for (const CXXBaseSpecifier& specifier : part.record->vbases()) {
      const CXXRecordDecl* base = specifier.getType()->getAsCXXRecordDecl();
      const size_t index = kNearest - slotOfVirtualBase(part.record, base) / 8;
      nearestFirst.resize(std::max(nearestFirst.size(), index + 1));
      nearestFirst[index] = (layoutOf(whole).getVBaseClassOffset(base) - offset).getQuantity();
    }
  }
  return Array(llvm::reverse(nearestFirst));
}

Json FunctionExporter::virtualBase(Json object, const CXXRecordDecl* derived, QualType base,
                                   SourceLocation at) {
  return node(
      base, true, at,
      tagged("VirtualBase", Object{{"object", std::move(object)},
                                   {"slot", slotOfVirtualBase(derived, base->getAsCXXRecordDecl())}}));
}

Json FunctionExporter::viewOf(Json object, CharUnits offset, QualType type) {
  return node(type, true, function->getLocation(),
              tagged("View", Object{{"object", std::move(object)}, {"bytes", offset.getQuantity()}}));
}

// In a constructor or a destructor, which knows where its own class has them.
Json FunctionExporter::ownBase(QualType type, bool isVirtual, SourceLocation at) {
  const CXXRecordDecl* own = llvm::cast<CXXMethodDecl>(function)->getParent();
  if (!isVirtual) return base(self(at), own, type, at);
  return viewOf(self(at), layoutOf(own).getVBaseClassOffset(type->getAsCXXRecordDecl()), type);
}

Json FunctionExporter::givenTables(int64_t first) {
  const SourceLocation at = function->getLocation();
  const QualType type = context.getPointerType(context.VoidPtrTy);
  Json given = node(type, false, at, tagged("Load", node(type, true, at, tagged("Local", *tablesParameter))));
  Json skipped = node(context.LongTy, false, at, tagged("Int", first));
  return node(
      type, false, at,
      tagged("Binary", Object{{"op", "+"}, {"left", std::move(given)}, {"right", std::move(skipped)}}));
}

Json FunctionExporter::tablesFor(const CXXRecordDecl* base, bool isVirtual) {
  const CXXRecordDecl* own = llvm::cast<CXXMethodDecl>(function)->getParent();
  if (base->getNumVBases() == 0) return nullptr;
  if (tablesParameter) {
    int64_t first = dynamicParts(own, {own, CharUnits::Zero()}).size();
    for (const CXXRecordDecl* earlier : basesTakingTables(own)) {
      if (declaresSameEntity(earlier, base)) break;
      first += tableCount(earlier);
    }
    return givenTables(first);
  }
  const ASTRecordLayout& layout = layoutOf(own);
  std::vector<int64_t> ids;
  addTables(tables, own,
            {base, isVirtual ? layout.getVBaseClassOffset(base) : layout.getBaseClassOffset(base)}, ids);
  const SourceLocation at = function->getLocation();
  Array listed;
  for (const int64_t id : ids) listed.push_back(node(context.VoidPtrTy, false, at, tagged("Vtable", id)));
  const QualType array =
      context.getConstantArrayType(context.VoidPtrTy, llvm::APInt(64, ids.size()), nullptr, {}, 0);
  Json elements = node(array, false, at, tagged("Elements", Object{{"listed", std::move(listed)}}));
  Json place =
      node(array, true, at, tagged("Temporary", Object{{"value", std::move(elements)}, {"extended", true}}));
  return node(context.getPointerType(context.VoidPtrTy), false, at, tagged("Decay", std::move(place)));
}

void FunctionExporter::installVtables(const CXXRecordDecl* record, Array& out) {
  if (!record->isDynamicClass()) return;
  const SourceLocation at = function->getLocation();
  const Subobject all{record, CharUnits::Zero()};
  if (!tablesParameter) tables.constructed.insert(record);
  // Where a virtual base shares the address of another part depends on the whole object.
  llvm::DenseSet<std::pair<const CXXRecordDecl*, int64_t>> installed;
  for (const auto& [index, part] : llvm::enumerate(dynamicParts(record, all))) {
    const CXXRecordDecl* root = tablesParameter ? part.root : nullptr;
    const CharUnits offset = root ? part.inRoot : part.offset;
    if (!installed.insert({root, offset.getQuantity()}).second) continue;
    Json table = tablesParameter
                     ? tagged("Load", node(context.VoidPtrTy, true, at, tagged("Deref", givenTables(index))))
                     : tagged("Vtable", tables.vtable(record, all, part));
    Json place =
        viewOf(root ? virtualBase(self(at), record, typeOf(root), at) : self(at), offset, context.VoidPtrTy);
    out.push_back(
        tagged("Initialise", Object{{"place", std::move(place)},
                                    {"value", node(context.VoidPtrTy, false, at, std::move(table))}}));
  }
}

Array FunctionExporter::zeroedParts(const CXXRecordDecl* record, bool isBase) {
  if (record->getNumVBases() == 0) return Array{Array{0, tables.type(typeOf(record))}};
  Array zeroed;
  for (const Part& part : partsOf(record))
    for (const FieldDecl* member : part.record->fields())
      if (!(isBase && part.root))
        zeroed.push_back(Array{part.offset.getQuantity() + context.getFieldOffset(member) / 8,
                               tables.type(storageOf(member))});
  return zeroed;
}

}  // namespace gradsmith
