// Eigen's code is SIMD intrinsics and cache-blocked kernels. Its plain loops compute the same, and are what
// we read.
#include "exporter.h"

namespace gradsmith {
namespace {

struct Adaptation {
  llvm::StringLiteral file, before, after;
};

// Vectorisation is switched off only after it has chosen the alignments, so that layouts stay as they are
// compiled.
constexpr Adaptation kAdaptations[] = {
    {"Eigen/src/Core/util/ConfigureVectorization.h", "#if EIGEN_MAX_ALIGN_BYTES==0", "#if 1"},
    {"Eigen/src/Core/util/ConfigureVectorization.h", "#if EIGEN_MAX_ALIGN_BYTES == 0", "#if 1"},
    {"Eigen/Core", "#if EIGEN_MAX_ALIGN_BYTES==0", "#if 1"},
    {"Eigen/src/Core/util/Memory.h", "#define EIGEN_ALLOCA alloca", ""},
    {"Eigen/src/Core/util/Macros.h", "__asm__(\"#\" X)", ""},
    {"Eigen/src/Core/GeneralProduct.h", "ret = GemmProduct", "ret = CoeffBasedProductMode"},
    {"Eigen/src/Core/GeneralProduct.h", "ret = GemvProduct", "ret = CoeffBasedProductMode"},
};

}  // namespace

bool isInEigensInternals(const Decl* decl) {
  const auto* inner = dyn_cast<NamespaceDecl>(decl->getDeclContext());
  const auto* outer = inner ? dyn_cast<NamespaceDecl>(inner->getParent()) : nullptr;
  return outer && inner->getName() == "internal" && outer->getName() == "Eigen";
}

void adaptHeader(llvm::StringRef path, std::string& contents) {
  for (const auto& [file, before, after] : kAdaptations)
    for (size_t at = 0;
         path.take_back(file.size()) == file && (at = contents.find(before, at)) != std::string::npos;)
      contents.replace(at, before.size(), after.str());
}

}  // namespace gradsmith
