#include "deep_stack.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>

#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/Scope.h"
#include "clang/Sema/Sema.h"
#include "llvm/Support/thread.h"

namespace gradsmith {
namespace {

constexpr unsigned kStackBytes = 512u << 20;
// Clang has frames that would step over the system's guard of one page.
constexpr uintptr_t kGuardBytes = 4u << 20;
constexpr unsigned kDeepestScope = 5'000;

uintptr_t guardStart = 0;
const clang::SourceManager* followedSources = nullptr;
clang::SourceLocation lastToken;

// An overflow may come inside `malloc`, so nothing here allocates. Clang's own line numbers would.
[[noreturn]] void refuseNesting() {
  const clang::SourceLocation written = followedSources->getExpansionLoc(lastToken);
  const auto [file, offset] = followedSources->getDecomposedLoc(written);
  const llvm::StringRef name = followedSources->getFilename(written);
  const llvm::StringRef before = followedSources->getBufferData(file).take_front(offset);
  static char message[8192];
  const int length = std::snprintf(message, sizeof message,
                                   "%.*s:%zu:%zu: error: this is nested too deeply to be read\n"
                                   "help: split it into several statements or functions\n",
                                   static_cast<int>(std::min<size_t>(name.size(), 4096)), name.data(),
                                   before.count('\n') + 1, before.size() - before.rfind('\n'));
  _exit(write(STDERR_FILENO, message, length) == length ? 1 : 2);
}

// Any other fault comes again on return, and is then a crash.
void onFault(int, siginfo_t* fault, void*) {
  const auto address = reinterpret_cast<uintptr_t>(fault->si_addr);
  if (address - guardStart < kGuardBytes && lastToken.isValid()) refuseNesting();
}

void guardStack() {
  const auto top = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  guardStart = (top - kStackBytes + 2 * kGuardBytes) / kGuardBytes * kGuardBytes;
  mprotect(reinterpret_cast<void*>(guardStart), kGuardBytes, PROT_NONE);

  static char handlerStack[1 << 16];
  stack_t spare = {};
  spare.ss_sp = handlerStack;
  spare.ss_size = sizeof handlerStack;
  sigaltstack(&spare, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = onFault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace

void runOnDeepStack(llvm::function_ref<void()> work) {
  llvm::thread(std::optional<unsigned>(kStackBytes), [&] {
    guardStack();
    work();
  }).join();
}

void followTokens(clang::CompilerInstance& compiler, std::function<void(const clang::Token&)> alsoSee) {
  followedSources = &compiler.getSourceManager();
  compiler.getPreprocessor().setTokenWatcher([&compiler, alsoSee](const clang::Token& token) {
    alsoSee(token);
    if (token.is(clang::tok::eof)) return;
    lastToken = token.getLocation();
    const clang::Scope* scope = compiler.hasSema() ? compiler.getSema().getCurScope() : nullptr;
    if (scope && scope->getDepth() > kDeepestScope) refuseNesting();
  });
}

}  // namespace gradsmith
