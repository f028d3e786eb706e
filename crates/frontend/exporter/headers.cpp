// The changes to libraries' headers as the exporter reads them. Eigen's code is SIMD intrinsics and
// cache-blocked kernels. We read its stand-ins, and where there is none, its plain loops, which compute the
// same.
#include "exporter.h"
#include "stand_ins.h"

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
    {"Eigen/src/Core/GeneralProduct.h", "selector::ret", "GRADSMITH_PRODUCT_TYPE(int(selector :: ret))"},
    {"Eigen/src/Core/GeneralProduct.h", "#define EIGEN_GENERAL_PRODUCT_H",
     "#define  EIGEN_GENERAL_PRODUCT_H\n#include \"" GRADSMITH_STAND_INS "/eigen_version.h\""},
    // CUDA 13 has dropped a header that Clang's way into it includes, and uses a macro that this way skips.
    {"__clang_cuda_runtime_wrapper.h", "#include \"texture_fetch_functions.h\"",
     "#if CUDA_VERSION < 13000\n#include  \"texture_fetch_functions.h\"\n#endif"},
    {"crt/math_functions.hpp", "_NV_RSQRT_SPECIFIER", ""},
};

constexpr llvm::StringLiteral kImmediates = "gradsmith/immediate.h";

// Each of these files ends by including stand-ins.
constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> kSequels[] = {
    {"Eigen/Core", "eigen_products.h"},
    {"Eigen/Cholesky", "eigen_cholesky.h"},
    {"Eigen/LU", "eigen_lu.h"},
    {"Eigen/QR", "eigen_qr.h"},
    {"Eigen/Eigenvalues", "eigen_eigenvalues.h"},
    {"Eigen/SVD", "eigen_svd.h"},
    {"Eigen/SparseCore", "eigen_sparse.h"},
    {"gradsmith/implicit.h", "implicit.h"},
    {"boost/math/special_functions/math_fwd.hpp", "boost_functions.h"},
    {"boost/math/tools/roots.hpp", "boost_roots.h"},
    {"boost/math/tools/toms748_solve.hpp", "boost_roots.h"},
    {"boost/math/tools/minima.hpp", "boost_roots.h"},
    {"bits/std_thread.h", "threads.h"},
    {"/future", "futures.h"},
    {"__algorithm/sort.h", "libcxx_sort.h"},
    {"debug/macros.h", "debug_checks.h"},
    {"/mpi.h", "messages.h"},
};

}  // namespace

bool isInEigensInternals(const Decl* decl) {
  const auto* inner = dyn_cast<NamespaceDecl>(decl->getDeclContext());
  const auto* outer = inner ? dyn_cast<NamespaceDecl>(inner->getParent()) : nullptr;
  return outer && inner->getName() == "internal" && outer->getName() == "Eigen";
}

bool isAdapted(llvm::StringRef path) {
  return path.ends_with(kImmediates) ||
         llvm::any_of(kAdaptations, [&](const Adaptation& one) { return path.ends_with(one.file); }) ||
         llvm::any_of(kSequels, [&](const auto& one) { return path.ends_with(one.first); });
}

void adaptHeader(llvm::StringRef path, std::string& contents) {
  for (const auto& [file, before, after] : kAdaptations)
    for (size_t at = 0;
         path.take_back(file.size()) == file && (at = contents.find(before, at)) != std::string::npos;)
      contents.replace(at, before.size(), after.str());
  if (path.ends_with(kImmediates))
    if (const size_t end = contents.rfind("#endif  // GRADSMITH_IMMEDIATE_H"); end != std::string::npos)
      contents.insert(end, options.immediates);
  for (const auto& [file, sequel] : kSequels) {
    if (path.take_back(file.size()) != file) continue;
    // Inside its guard, since a module may be included again before it is complete. Ours ends with others.
    const size_t end =
        contents.rfind(file.starts_with("gradsmith/") ? "\n#endif  // GRADSMITH_" : "\n#endif");
    if (end != std::string::npos)
      contents.insert(end, "\n#include \"" GRADSMITH_STAND_INS "/" + sequel.str() + "\"");
  }
}

}  // namespace gradsmith
