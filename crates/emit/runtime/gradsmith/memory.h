// The containers that a tape is made of. Each keeps its memory when it is cleared.
#ifndef GRADSMITH_MEMORY_H
#define GRADSMITH_MEMORY_H

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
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

#ifdef __GNUC__
#define GRADSMITH_RARE __attribute__((noinline, cold))
#define GRADSMITH_NOT_INLINED __attribute__((noinline))
#else
#define GRADSMITH_RARE
#define GRADSMITH_NOT_INLINED
#endif

// At -O3, Clang 19 may pass a recursive function the value behind a pointer in place of the pointer, though
// the function writes there by another name. It leaves a function that is `used` as it is declared.
#if defined(__clang__) && __clang_major__ >= 19
#define GRADSMITH_RECURSIVE __attribute__((used))
#else
#define GRADSMITH_RECURSIVE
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

// A growing array of plain values. Counts and indices may be of any integer type.
template <class Item>
class List {
 public:
  Item* begin() const { return static_cast<Item*>(static_cast<void*>(block_.room().next)); }
  Item* end() const { return end_; }
  std::size_t size() const { return static_cast<std::size_t>(end_ - begin()); }
  template <class Index>
  Item& operator[](Index index) const {
    return begin()[index];
  }

  void clear() { end_ = begin(); }
  void truncate(std::size_t count) { end_ = begin() + count; }
  Item pop() { return *--end_; }

  // For so many more, which `commit` then counts in.
  template <class Count>
  Item* room(Count count) {
    if (limit_ - end_ <= static_cast<std::ptrdiff_t>(count)) grow(static_cast<std::size_t>(count));
    return end_;
  }
  void commit(std::ptrdiff_t count) { end_ += count; }

  template <class Count>
  Item* extend(Count count) {
    Item* const first = room(count);
    end_ += count;
    return first;
  }

  // Leaves the items undefined.
  template <class Count>
  void resize(Count count) {
    clear();
    extend(count);
  }

  template <class Count>
  void assign(Count count, Item item) {
    clear();
    for (Item *next = extend(count), *const last = end_; next != last; ++next) *next = item;
  }

 private:
  GRADSMITH_RARE void grow(std::size_t more) {
    const std::size_t count = size(), capacity = 2 * count + more + 8;
    if (capacity > PTRDIFF_MAX / sizeof(Item)) Block::out_of_memory();
    block_.resize(capacity * sizeof(Item));
    end_ = begin() + count;
    limit_ = begin() + capacity;
  }

  Block block_;
  Item *end_ = nullptr, *limit_ = nullptr;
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

  void assign(std::uintptr_t address, void* value) {
    if (!find(address)) return insert(address, value);
    entry_for(address).value = value;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    if (count_ == 0) return;
    for (const Entry *entry = first_in(entries_), *end = entry + capacity(); entry != end; ++entry)
      if (entry->value) visit(entry->address, entry->value);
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

// Heap blocks that are still to be freed, each with the function that does it.
class OwnedBlocks {
 public:
  using Release = void (*)(void*);

  void add(void* block, Release release) {
    if (block) table_.assign(number(block), reinterpret_cast<void*>(number(release)));
  }

  void remove(void* block) {
    if (table_.find(number(block))) table_.assign(number(block), this);
  }

  void free_all() {
    table_.for_each([this](std::uintptr_t block, void* release) {
      if (release != this) reinterpret_cast<Release>(number(release))(reinterpret_cast<void*>(block));
    });
    table_.clear();
  }

 private:
  template <class Pointer>
  static std::uintptr_t number(Pointer pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
  }

  // `this` marks a block that has been freed.
  AddressTable table_;
};

// Blocks that never move, and are given back last first.
class Arena {
 public:
  GRADSMITH_FRESH_BLOCK void* uninitialised(std::size_t bytes) { return take(bytes, 0); }

  // With its size stored ahead of it.
  GRADSMITH_FRESH_BLOCK void* zeroed(std::size_t bytes) {
    char* block = take(bytes, sizeof bytes);
    std::memcpy(block - sizeof bytes, &bytes, sizeof bytes);
    return std::memset(block, 0, bytes);
  }

  void* mark() const { return unused_.next; }

  std::size_t bytes_in_use() const {
    std::size_t bytes = 0;
    for (std::size_t index = 0; index < used_chunks_; ++index) bytes += chunks_[index].room().bytes();
    return bytes - unused_.bytes();
  }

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

  void clear() {
    used_chunks_ = 0;
    unused_ = {nullptr, nullptr};
  }

 private:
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
  GRADSMITH_RARE void start_chunk(std::size_t bytes) {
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
}  // namespace gradsmith

#endif
