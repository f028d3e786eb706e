// The memory of one call of a derivative: a stack of values, blocks that last until the call is over, and
// derivatives keyed by address. A thread keeps this memory for its next call, and frees it when it ends.
#ifndef GRADSMITH_TAPE_H
#define GRADSMITH_TAPE_H

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "request.h"

// A block that the compiler knows to overlap nothing lets it vectorise loops without checks.
#if defined(__clang__)
#define GRADSMITH_FRESH_BLOCK __attribute__((malloc, noinline, returns_nonnull))
#elif defined(__GNUC__)
#define GRADSMITH_FRESH_BLOCK __attribute__((malloc, noipa, returns_nonnull))
#else
#define GRADSMITH_FRESH_BLOCK
#endif

namespace gradsmith {
namespace memory {

// The unused part of a block.
struct Room {
  std::size_t bytes() const { return static_cast<std::size_t>(end - next); }

  char* next;
  char* end;
};

// Uninitialised bytes on the heap.
class Block {
 public:
  Block() = default;
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { std::free(start_); }

  Room room(std::size_t used = 0) const { return {start_ + used, start_ + bytes_}; }

  // Keeps the contents.
  void resize(std::size_t bytes) {
    void* moved = bytes <= PTRDIFF_MAX ? std::realloc(start_, bytes) : nullptr;
    if (!moved) out_of_memory();
    start_ = static_cast<char*>(moved);
    bytes_ = bytes;
  }

  void swap(Block& other) {
    std::swap(start_, other.start_);
    std::swap(bytes_, other.bytes_);
  }

  [[noreturn]] static void out_of_memory() {
#ifdef __cpp_exceptions
    throw std::bad_alloc();
#else
    fail("out of memory");
#endif
  }

 private:
  char* start_ = nullptr;
  std::size_t bytes_ = 0;
};

// Maps addresses to pointers, by open addressing.
class AddressTable {
 public:
  void* find(std::uintptr_t address) const {
    return address < lowest_ || address > highest_ ? nullptr : entry_for(address).value;
  }

  void insert(std::uintptr_t address, void* value) {
    if (2 * ++count_ > capacity()) grow();
    entry_for(address) = {address, value};
    lowest_ = address < lowest_ ? address : lowest_;
    highest_ = address > highest_ ? address : highest_;
  }

  void clear() {
    if (count_ == 0) return;
    // One large call must not make every later one slow.
    if (capacity() > 16 * count_ + 64) Block().swap(entries_);
    if (capacity() > 0) std::memset(entries_.room().next, 0, entries_.room().bytes());
    count_ = highest_ = 0;
    lowest_ = UINTPTR_MAX;
  }

 private:
  struct Entry {
    std::uintptr_t address;
    void* value;
  };

  static Entry* first_in(const Block& block) {
    return static_cast<Entry*>(static_cast<void*>(block.room().next));
  }
  std::size_t capacity() const { return entries_.room().bytes() / sizeof(Entry); }

  Entry& entry_for(std::uintptr_t address) const {
    for (std::uint64_t index = address * 0x9e3779b97f4a7c15 >> 32;; ++index) {
      Entry& entry = first_in(entries_)[index & (capacity() - 1)];
      if (entry.address == address || !entry.value) return entry;
    }
  }

  void grow() {
    const std::size_t before = capacity();
    Block old;
    old.resize((before == 0 ? 64 : 2 * before) * sizeof(Entry));
    std::memset(old.room().next, 0, old.room().bytes());
    old.swap(entries_);
    for (const Entry *entry = first_in(old), *end = entry + before; entry != end; ++entry)
      if (entry->value) entry_for(entry->address) = *entry;
  }

  Block entries_;
  std::size_t count_ = 0;
  std::uintptr_t lowest_ = UINTPTR_MAX, highest_ = 0;
};

// What a write has overwritten. The bytes follow it.
struct Overwritten {
  Overwritten* earlier;
  void* address;
  std::size_t bytes;
};

// What a `Tape` keeps on the heap, so that the rest of it can stay in registers.
class Workspace {
 public:
  // A call that starts inside another gets a workspace of its own.
  static Workspace* acquire() { return spare() ? spare().release() : new Workspace; }

  void clear() {
    used_chunks_ = 0;
    unused_ = {nullptr, nullptr};
    table.clear();
    journal = nullptr;
  }

  void release() {
    clear();
    spare().reset(this);
  }

  Room grow_stack(const char* top) {
    const std::size_t used = static_cast<std::size_t>(top - stack.room().next);
    stack.resize(used < 2048 ? 4096 : 2 * used);
    return stack.room(used);
  }

  GRADSMITH_FRESH_BLOCK void* uninitialised(std::size_t bytes) { return take(bytes, 0); }

  // With its size stored ahead of it.
  GRADSMITH_FRESH_BLOCK void* zeroed(std::size_t bytes) {
    char* block = take(bytes, sizeof bytes);
    std::memcpy(block - sizeof bytes, &bytes, sizeof bytes);
    return std::memset(block, 0, bytes);
  }

  void* mark() const { return unused_.next; }

  void release_to(void* mark) {
    const auto place = [](const void* address) { return reinterpret_cast<std::uintptr_t>(address); };
    for (; used_chunks_ > 0; --used_chunks_) {
      const Room chunk = chunks_[used_chunks_ - 1].room();
      if (place(chunk.next) < place(mark) && place(mark) <= place(chunk.end)) {
        unused_ = {static_cast<char*>(mark), chunk.end};
        return;
      }
    }
    unused_ = {nullptr, nullptr};
  }

  Block stack;
  AddressTable table;
  Overwritten* journal = nullptr;
  // Take the derivatives of memory that holds nothing active. The way back must not spoil the zero that an
  // earlier sweep's tangent reads.
  alignas(long double) unsigned char discarded[2][sizeof(long double)] = {};

 private:
  static std::unique_ptr<Workspace>& spare() {
    static thread_local std::unique_ptr<Workspace> workspace;
    return workspace;
  }

  char* take(std::size_t bytes, std::size_t header) {
    if (bytes > PTRDIFF_MAX) Block::out_of_memory();
    // No type is aligned to more than its size. A whole cache line helps vector code.
    const std::size_t alignment = bytes >= 64 ? 64 : bytes >= 32 ? 32 : 16;
    if (unused_.bytes() < bytes + alignment + header) start_chunk(bytes + alignment + header);
    char* start = unused_.next + header;
    start += (0 - reinterpret_cast<std::uintptr_t>(start)) & (alignment - 1);
    unused_.next = start + bytes;
    return start;
  }

  // Chunks only grow, so a call that repeats the last one finds each large enough.
  void start_chunk(std::size_t bytes) {
    const std::size_t usual = std::size_t{1} << (14 + (used_chunks_ < 32 ? used_chunks_ / 2 : 16));
    if (used_chunks_ == kChunks) Block::out_of_memory();
    Block& chunk = chunks_[used_chunks_++];
    if (chunk.room().bytes() < bytes) {
      Block().swap(chunk);
      chunk.resize(bytes < usual ? usual : bytes);
    }
    unused_ = chunk.room();
  }

  static constexpr std::size_t kChunks = 1024;
  Block chunks_[kChunks];
  std::size_t used_chunks_ = 0;
  Room unused_ = {nullptr, nullptr};
};

}  // namespace memory

class Tape {
 public:
  Tape() : workspace_(memory::Workspace::acquire()), stack_(workspace_->stack.room()) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape() { workspace_->release(); }

  template <class Scalar>
  void push(Scalar value) {
    if (stack_.bytes() < sizeof value) stack_ = workspace_->grow_stack(stack_.next);
    std::memcpy(stack_.next, &value, sizeof value);
    stack_.next += sizeof value;
  }

  template <class Scalar>
  Scalar pop() {
    Scalar value;
    stack_.next -= sizeof value;
    std::memcpy(&value, stack_.next, sizeof value);
    return value;
  }

  template <class Scalar, class Count>
  Scalar* reserve(Count count) {
    return static_cast<Scalar*>(allocate(static_cast<std::size_t>(count) * sizeof(Scalar)));
  }

  void* allocate(std::size_t bytes) { return workspace_->uninitialised(bytes); }
  void* shadow(std::size_t bytes) { return workspace_->zeroed(bytes); }

  void* mark() const { return workspace_->mark(); }
  void release(void* mark) { workspace_->release_to(mark); }

  static std::size_t shadow_size(const void* block) {
    std::size_t bytes = 0;
    if (block) std::memcpy(&bytes, static_cast<const char*>(block) - sizeof bytes, sizeof bytes);
    return bytes;
  }

  void* regrow(const void* old, std::size_t bytes) {
    const std::size_t before = shadow_size(old);
    return old ? std::memcpy(shadow(bytes), old, before < bytes ? before : bytes) : shadow(bytes);
  }

  void remember(const volatile void* address, std::size_t bytes) {
    auto* entry = static_cast<memory::Overwritten*>(allocate(sizeof(memory::Overwritten) + bytes));
    *entry = {workspace_->journal, const_cast<void*>(address), bytes};
    if (bytes > 0) std::memcpy(static_cast<void*>(entry + 1), entry->address, bytes);
    workspace_->journal = entry;
  }

  // Undoes the remembered writes, and gives up all blocks and derivatives.
  void restart() {
    for (const memory::Overwritten* entry = workspace_->journal; entry; entry = entry->earlier)
      if (entry->bytes > 0) std::memcpy(entry->address, entry + 1, entry->bytes);
    workspace_->clear();
  }

  template <class Real>
  Real* slot(const volatile Real* address, const volatile Real* shadow_address, unsigned level = 0) {
    if (is_storage(address, shadow_address)) return const_cast<Real*>(shadow_address);
    void* found = workspace_->table.find(key(shadow_address, level));
    if (!found) {
      found = std::memset(allocate(sizeof(long double)), 0, sizeof(long double));
      workspace_->table.insert(key(shadow_address, level), found);
    }
    return static_cast<Real*>(found);
  }

  template <class Real>
  Real* slot_if_any(const volatile Real* address, const volatile Real* shadow_address, unsigned level = 0) {
    if (is_storage(address, shadow_address)) return const_cast<Real*>(shadow_address);
    void* found = workspace_->table.find(key(shadow_address, level));
    return static_cast<Real*>(found ? found : std::memset(workspace_->discarded[level % 2], 0, sizeof(Real)));
  }

 private:
  // Memory with no shadow has its own address in place of one. An array of unknown length has that address
  // plus a multiple of 2^48, which differs for each parameter.
  static bool is_storage(const volatile void* address, const volatile void* shadow_address) {
    return (key(shadow_address, 0) - key(address, 0)) << 16 != 0;
  }

  static std::uintptr_t key(const volatile void* address, unsigned level) {
    return reinterpret_cast<std::uintptr_t>(address) + (std::uintptr_t{level} << 60);
  }

  memory::Workspace* workspace_;
  memory::Room stack_;
};

}  // namespace gradsmith

#endif
