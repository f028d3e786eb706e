#include "inputs.h"

#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"
#include "stand_ins.h"

namespace gradsmith {
namespace {

// A file that has been read already, so that what Clang sees is what was hashed.
class ReadFile : public llvm::vfs::File {
 public:
  ReadFile(llvm::vfs::Status status, std::string contents) : known(status), contents(std::move(contents)) {}

  llvm::ErrorOr<llvm::vfs::Status> status() override {
    return llvm::vfs::Status::copyWithNewSize(known, contents.size());
  }
  llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> getBuffer(const llvm::Twine& name, int64_t, bool,
                                                               bool) override {
    return llvm::MemoryBuffer::getMemBufferCopy(contents, name);
  }
  std::error_code close() override { return {}; }

 private:
  llvm::vfs::Status known;
  std::string contents;
};

llvm::vfs::Status preambleStatus(const std::string& path) {
  return llvm::vfs::Status(path, llvm::sys::fs::UniqueID(~0ull, 1), {}, 0, 0, options.preambleBytes,
                           llvm::sys::fs::file_type::regular_file, llvm::sys::fs::all_read);
}

// Clang numbers the source's bytes before it waits for a save, so that is padded with empty lines.
constexpr size_t kRoomToGrow = 16 << 10;

constexpr llvm::StringLiteral kPreambleName = "<gradsmith preamble>";

bool holds(SourceRange range, SourceLocation location, const SourceManager& sources) {
  if (range.isInvalid()) return false;
  const CharSourceRange written = sources.getExpansionRange(range);
  const auto [file, offset] = sources.getDecomposedLoc(location);
  return sources.getFileID(written.getBegin()) == file &&
         sources.getFileOffset(written.getBegin()) <= offset &&
         offset <= sources.getFileOffset(written.getEnd());
}

}  // namespace

RecordingFileSystem::RecordingFileSystem(std::string source)
    : ProxyFileSystem(llvm::vfs::getRealFileSystem()), source(std::move(source)) {}

std::string RecordingFileSystem::preamblePath() const {
  llvm::SmallString<128> path(llvm::sys::path::parent_path(source));
  llvm::sys::path::append(path, kPreambleName);
  return path.str().str();
}

llvm::ErrorOr<llvm::vfs::Status> RecordingFileSystem::status(const llvm::Twine& twine) {
  const std::string path = twine.str();
  if (llvm::sys::path::filename(path) == kPreambleName) return preambleStatus(path);
  auto found = ProxyFileSystem::status(isStandInFile(path) ? placeOfStandIn(path) : path);
  if (!found && !isStandInFile(path)) absent.insert(path);
  if (!found || !found->isRegularFile() || (!isStandInFile(path) && !isAdapted(path))) return found;
  // Clang rejects a precompiled header if a file's size is not that of what it has read.
  auto file = openFileForRead(path);
  return file ? (*file)->status() : file.getError();
}

llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> RecordingFileSystem::openFileForRead(
    const llvm::Twine& twine) {
  const std::string path = twine.str();
  if (isStandInFile(path)) {
    const auto known = ProxyFileSystem::status(placeOfStandIn(path));
    const auto buffer = llvm::MemoryBuffer::getFile(placeOfStandIn(path));
    if (!known || !buffer) return known ? buffer.getError() : known.getError();
    return std::make_unique<ReadFile>(llvm::vfs::Status::copyWithNewName(*known, path),
                                      shieldedFromMacros((*buffer)->getBuffer()));
  }
  const bool isPreamble = llvm::sys::path::filename(path) == kPreambleName;
  auto file = ProxyFileSystem::openFileForRead(isPreamble ? source : path);
  if (!file) absent.insert(path);
  if (!file || llvm::sys::path::extension(path) == ".pch") return file;
  auto known = (*file)->status();
  if (!known || !known->isRegularFile()) return file;
  auto buffer = (*file)->getBuffer(path, -1, /*RequiresNullTerminator=*/false, /*IsVolatile=*/true);
  if (!buffer) return buffer.getError();

  std::string contents = (*buffer)->getBuffer().str();
  hashes.emplace(isPreamble ? source : path, llvm::xxHash64(contents));
  adaptHeader(path, contents);
  // CMake's precompiled header would make the user's own headers pass for the system's.
  if (llvm::sys::path::stem(path) == "cmake_pch")
    if (const size_t at = contents.find(" system_header"); at != std::string::npos) contents[at + 1] = '_';
  if (isPreamble)
    return std::make_unique<ReadFile>(preambleStatus(path), contents.substr(0, options.preambleBytes));
  for (size_t at = 0; path == source && at < std::min(options.preambleBytes, contents.size()); ++at)
    if (contents[at] != '\n' && contents[at] != '\r') contents[at] = ' ';
  if (path == source && options.waitsForSave) {
    if (sourceRoom == 0) sourceRoom = contents.size() + kRoomToGrow;
    if (contents.size() >= sourceRoom) return std::make_error_code(std::errc::file_too_large);
    contents.resize(sourceRoom, '\n');
  }
  return std::make_unique<ReadFile>(*known, std::move(contents));
}

std::unique_ptr<llvm::MemoryBuffer> RecordingFileSystem::readSourceAgain() {
  hashes.erase(source);
  auto buffer = getBufferForFile(source);
  return buffer ? std::move(*buffer) : nullptr;
}

Object RecordingFileSystem::describe() const {
  Array read, missing;
  for (const auto& [path, hash] : hashes) read.push_back(Array{text(path), hash});
  for (const std::string& path : absent) missing.push_back(text(path));
  return Object{{"read", std::move(read)}, {"absent", std::move(missing)}};
}

Array filesWithLinesInUse(llvm::ArrayRef<SourceLocation> expansions,
                          llvm::ArrayRef<const FunctionDecl*> exported, const Survey& found,
                          const SourceManager& sources) {
  std::set<std::string> paths;
  for (SourceLocation location : expansions) {
    const std::string path = sources.getFilename(location).str();
    if (paths.count(path) > 0) continue;
    const auto isExported = [&](const FunctionDecl* function) {
      return function->getDefinition() &&
             holds(function->getDefinition()->getSourceRange(), location, sources);
    };
    const auto keepsItToItself = [&](const FunctionDecl* function) {
      return !function->isConstexpr() && holds(function->getBody()->getSourceRange(), location, sources);
    };
    if (llvm::any_of(exported, isExported) || llvm::none_of(found.definitions, keepsItToItself))
      paths.insert(path);
  }
  Array listed;
  for (const std::string& path : paths) listed.push_back(text(path));
  return listed;
}

bool isInSourceItself(SourceLocation location, const SourceManager& sources) {
  const llvm::StringRef name = llvm::sys::path::filename(sources.getBufferName(location));
  return sources.getIncludeLoc(sources.getFileID(location)).isInvalid() || name == kPreambleName ||
         name == "<built-in>";
}

Array systemIncludes(const SourceManager& sources) {
  Array spelled;
  for (unsigned index = 0; index < sources.local_sloc_entry_size(); ++index) {
    const SrcMgr::SLocEntry& entry = sources.getLocalSLocEntry(index);
    if (!entry.isFile() || !SrcMgr::isSystem(entry.getFile().getFileCharacteristic())) continue;
    const SourceLocation directive = entry.getFile().getIncludeLoc();
    if (directive.isInvalid() || sources.isInSystemHeader(directive)) continue;
    const char* name = sources.getCharacterData(directive);
    // Clang's way into the CUDA runtime. nvcc has its own.
    if (strncmp(name + 1, "__clang_cuda", strlen("__clang_cuda")) == 0) continue;
    if (*name == '<' || *name == '"')
      spelled.push_back(text(llvm::StringRef(name + 1, strcspn(name + 1, ">\"\n"))));
  }
  return spelled;
}

}  // namespace gradsmith
