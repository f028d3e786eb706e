#include "packed.h"

namespace gradsmith {
namespace {

constexpr llvm::StringLiteral kPackedKey = "packed JSON";

void writeUnpacked(llvm::json::OStream& out, const llvm::json::Value& value) {
  if (const llvm::json::Array* array = value.getAsArray())
    return out.array([&] {
      for (const llvm::json::Value& element : *array) writeUnpacked(out, element);
    });
  const llvm::json::Object* object = value.getAsObject();
  if (!object) return out.value(value);
  if (const auto text = object->getString(kPackedKey)) return out.rawValue(*text);
  llvm::SmallVector<llvm::StringRef> keys;
  for (const auto& entry : *object) keys.push_back(entry.first);
  llvm::sort(keys);
  out.object([&] {
    for (const llvm::StringRef key : keys) {
      out.attributeBegin(key);
      writeUnpacked(out, *object->get(key));
      out.attributeEnd();
    }
  });
}

}  // namespace

llvm::json::Value packed(const llvm::json::Value& part) {
  std::string text;
  llvm::raw_string_ostream out(text);
  writeJson(out, part);
  return llvm::json::Object{{kPackedKey, std::move(text)}};
}

void writeJson(llvm::raw_ostream& out, const llvm::json::Value& whole) {
  llvm::json::OStream stream(out);
  writeUnpacked(stream, whole);
}

}  // namespace gradsmith
