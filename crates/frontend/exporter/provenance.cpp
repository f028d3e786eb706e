#include "provenance.h"

#include "exporter.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "stand_ins.h"

namespace gradsmith {
namespace {

// One of the implementation's include folders, which is known by headers that no other folder has.
struct Home {
  llvm::StringLiteral landmarks;
  // Where other libraries are installed beside it: its own headers and folders, without their extensions.
  llvm::StringLiteral members = "";
};

constexpr Home kHomes[] = {
    {"condition_variable type_traits cstddef"},
    {"bits/c++config.h"},
    {"__config_site"},
    {"varargs.h iso646.h unwind.h"},
    {"gradsmith/nvcc_host.h", "gradsmith/nvcc_host"},
    {"sys/types.h sys/wait.h", "asm bits gnu sys fpu_control ieee754"},
    {"stdio.h stdlib.h setjmp.h",
     "aio alloca arpa asm-generic assert byteswap complex ctype dirent dlfcn endian err errno error execinfo "
     "fcntl features fenv float fnmatch getopt glob iconv inttypes langinfo libgen libintl limits linux "
     "locale "
     "malloc math memory net netdb netinet nl_types poll pthread pwd regex sched search semaphore setjmp "
     "signal spawn stdarg stdatomic stdc-predef stddef stdint stdio stdio_ext stdlib string strings syslog "
     "termios "
     "tgmath "
     "threads time uchar ucontext unistd values wchar wctype"},
    {"omp-tools.h", "omp"},
    {"cuda_runtime.h",
     "builtin_types cccl channel_descriptor common_functions cooperative_groups crt cub cuComplex cuda "
     "cuda_bf16 cuda_device_runtime_api cuda_fp16 cuda_fp4 cuda_fp6 cuda_fp8 cuda_runtime cuda_runtime_api "
     "device_atomic_functions device_double_functions device_functions device_launch_parameters device_types "
     "driver_functions driver_types library_types math_functions nv sm_20_atomic_functions sm_20_intrinsics "
     "sm_30_intrinsics sm_32_atomic_functions sm_32_intrinsics sm_35_atomic_functions sm_35_intrinsics "
     "sm_60_atomic_functions sm_61_intrinsics surface_functions surface_indirect_functions surface_types "
     "texture_fetch_functions texture_indirect_functions texture_types thrust vector_functions vector_types"},
};

bool holds(const Home& home, llvm::StringRef folder, llvm::StringRef below) {
  const auto isIt = [&](llvm::StringRef member) {
    llvm::StringRef rest = below;
    return rest.consume_front(member) && (rest.take_front() == "/" || rest == ".h" || rest == ".hpp");
  };
  const auto isThere = [&](llvm::StringRef name) { return llvm::sys::fs::exists(folder + "/" + name); };
  return (home.members.empty() || llvm::any_of(llvm::split(home.members, ' '), isIt)) &&
         llvm::all_of(llvm::split(home.landmarks, ' '), isThere);
}

bool isImplementations(llvm::StringRef header) {
  llvm::SmallString<128> path;
  if (llvm::sys::fs::real_path(llvm::sys::path::parent_path(header), path)) return false;
  llvm::sys::path::append(path, llvm::sys::path::filename(header));
  for (llvm::StringRef folder = path; (folder = llvm::sys::path::parent_path(folder)).size() > 1;)
    for (const Home& home : kHomes)
      if (holds(home, folder, path.substr(folder.size() + 1))) return true;
  return false;
}

bool isLocatedInStandard(const Decl* decl) {
  return decl->getLocation().isInvalid() ||
         isStandard(decl->getLocation(), decl->getASTContext().getSourceManager());
}

}  // namespace

bool isSystem(const Decl* decl) {
  const SourceManager& sources = decl->getASTContext().getSourceManager();
  return decl->getLocation().isInvalid() ||
         sources.isInSystemHeader(sources.getExpansionLoc(decl->getLocation()));
}

bool isStandard(SourceLocation location, const SourceManager& sources) {
  // A process reads one source.
  static llvm::DenseMap<FileID, bool> known;
  location = sources.getExpansionLoc(location);
  if (location.isInvalid()) return false;
  const auto [entry, isNew] = known.try_emplace(sources.getFileID(location));
  if (isNew) entry->second = isImplementations(sources.getFilename(location));
  return entry->second;
}

bool isStandard(const Decl* decl) {
  const auto* function = dyn_cast<FunctionDecl>(decl);
  if (!function) return isLocatedInStandard(decl);
  if (const FunctionDecl* definition = function->getDefinition()) return isLocatedInStandard(definition);
  return function->getBuiltinID() != 0 || llvm::any_of(function->redecls(), isLocatedInStandard);
}

bool isWorthSurveying(const Decl* decl) {
  if (isLocatedInStandard(decl)) return isa<TranslationUnitDecl>(decl);
  const DeclContext* scope = isa<NamespaceDecl>(decl) ? cast<NamespaceDecl>(decl) : decl->getDeclContext();
  while (scope->getParent() && !scope->getParent()->getRedeclContext()->isTranslationUnit())
    scope = scope->getParent();
  const auto* outermost = dyn_cast<NamespaceDecl>(scope);
  return !(outermost && outermost->getName() == "Eigen" && isSystem(decl)) && !isOfStandIns(decl);
}

}  // namespace gradsmith
