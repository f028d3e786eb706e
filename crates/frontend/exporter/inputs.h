// Everything on disk that a parse depends on: the files that it read, and those that it looked for in vain.
#pragma once

#include <map>
#include <set>

#include "exporter.h"
#include "llvm/Support/VirtualFileSystem.h"

namespace gradsmith {

class RecordingFileSystem : public llvm::vfs::ProxyFileSystem {
 public:
  explicit RecordingFileSystem(std::string source);

  llvm::ErrorOr<llvm::vfs::Status> status(const llvm::Twine& path) override;
  llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(const llvm::Twine& path) override;
  // Virtual only in newer versions of LLVM.
  bool exists(const llvm::Twine& path) { return static_cast<bool>(status(path)); }

  // A file beside the source that holds its preamble, and exists only here.
  std::string preamblePath() const;
  // The driver's search for a toolchain has no bearing on the result.
  void forgetMisses() { absent.clear(); }
  Object describe() const;
  // After a wait. It is as long as it was before, or null.
  std::unique_ptr<llvm::MemoryBuffer> readSourceAgain();

 private:
  std::string source;
  size_t sourceRoom = 0;
  std::map<std::string, uint64_t> hashes;
  std::set<std::string> absent;
};

// The files whose line numbers reach exported code, given where `__LINE__` was expanded.
Array filesWithLinesInUse(llvm::ArrayRef<SourceLocation> expansions,
                          llvm::ArrayRef<const FunctionDecl*> exported, const Survey& found,
                          const SourceManager& sources);
// The system headers that the user's code includes, as it spells them.
Array systemIncludes(const SourceManager& sources);

// As opposed to a header. The source's preamble and the command line count as the source.
bool isInSourceItself(SourceLocation location, const SourceManager& sources);

}  // namespace gradsmith
